func.func @elementwise(%x: tensor<4xf32>, %n: tensor<4xi32>, %p: tensor<i1>) -> tensor<4xf32> {
  %0 = stablehlo.add %x, %x {mhlo.frontend_attributes = {_xla_compute_type = "host"}} : tensor<4xf32>
  %1 = stablehlo.compare LT, %0, %x, TOTALORDER : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  %2 = stablehlo.select %p, %0, %x : tensor<i1>, tensor<4xf32>
  %3 = stablehlo.clamp %x, %2, %0 : tensor<4xf32>
  %4 = stablehlo.complex %3, %x : tensor<4xcomplex<f32>>
  %5 = stablehlo.abs %4 : (tensor<4xcomplex<f32>>) -> tensor<4xf32>
  %6 = stablehlo.bitcast_convert %n : (tensor<4xi32>) -> tensor<4x4xui8>
  %7 = stablehlo.reduce_precision %5, format = e5m10 : tensor<4xf32>
  %8 = chlo.tan %7 : tensor<4xf32> -> tensor<4xf32>
  %9 = chlo.next_after %8, %x : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  %values, %indices = chlo.top_k(%9, k = 2) : tensor<4xf32> -> (tensor<2xf32>, tensor<2xi32>)
  %q = stablehlo.uniform_quantize %x : (tensor<4xf32>) -> tensor<4x!quant.uniform<u8<1:200>:f32:0, {0.5:3, 2.0, 1.0e-3, 4.0:9}>>
  %r = stablehlo.uniform_quantize %x : (tensor<4xf32>) -> tensor<4x!quant.uniform<i8:f32, 0.25:-128>>
  %s = stablehlo.uniform_dequantize %r : (tensor<4x!quant.uniform<i8:f32, 0.25:-128>>) -> tensor<4xf32>
  return %s : tensor<4xf32>
}
// -----
func.func @constants() {
  %0 = stablehlo.constant dense<[[1.5, -0.0], [0x7F800000, 1.0e-45]]> : tensor<2x2xf32>
  %1 = stablehlo.constant dense<"0x0100FFFF"> : tensor<2xi16>
  %2 = chlo.constant dense<[(1.0, -2.0), (0x7FF8000000000001, 0.1)]> : tensor<2xcomplex<f64>>
  %3 = stablehlo.constant dense<[true, false]> : tensor<2xi1>
  %4 = stablehlo.constant dense<[-8, 7]> : tensor<2xi4>
  %5 = stablehlo.constant dense<> : tensor<3x0xbf16>
  %6 = "stablehlo.constant"() <{value = dense<18446744073709551615> : tensor<ui64>}> : () -> tensor<ui64>
  %7 = stablehlo.constant dense<0.4375> : tensor<100x100xf8E4M3FN>
  return
}
// -----
func.func @movement(%x: tensor<2x3xf32>, %s: tensor<f32>, %i: tensor<i32>) {
  %0 = stablehlo.iota dim = 1 : tensor<2x3xi32>
  %1 = stablehlo.broadcast_in_dim %x, dims = [0, 2] : (tensor<2x3xf32>) -> tensor<2x5x3xf32>
  %2 = stablehlo.broadcast %x, sizes = [4] : (tensor<2x3xf32>) -> tensor<4x2x3xf32>
  %3 = stablehlo.reshape %x : (tensor<2x3xf32>) -> tensor<6xf32>
  %4 = stablehlo.transpose %x, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %5 = stablehlo.reverse %x, dims = [1] : tensor<2x3xf32>
  %6 = stablehlo.slice %x [0:1, 0:3:2] : (tensor<2x3xf32>) -> tensor<1x2xf32>
  %7 = stablehlo.concatenate %x, %5, dim = 0 : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<4x3xf32>
  %8 = stablehlo.pad %x, %s, low = [-1, 1], high = [2, 0], interior = [0, 1] : (tensor<2x3xf32>, tensor<f32>) -> tensor<3x6xf32>
  %9 = stablehlo.dynamic_slice %x, %i, %i, sizes = [1, 2] : (tensor<2x3xf32>, tensor<i32>, tensor<i32>) -> tensor<1x2xf32>
  %10 = stablehlo.dynamic_update_slice %x, %9, %i, %i : (tensor<2x3xf32>, tensor<1x2xf32>, tensor<i32>, tensor<i32>) -> tensor<2x3xf32>
  return
}
// -----
func.func @dynamic(%x: tensor<?x3xf32>, %s: tensor<f32>, %n: tensor<2xi32>) {
  %0 = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x3xf32>) -> tensor<i32>
  %1 = stablehlo.dynamic_iota %n, dim = 0 : (tensor<2xi32>) -> tensor<?x3xi32>
  %2 = stablehlo.dynamic_broadcast_in_dim %s, %n, dims = [] : (tensor<f32>, tensor<2xi32>) -> tensor<?x3xf32>
  %3 = stablehlo.dynamic_reshape %x, %n : (tensor<?x3xf32>, tensor<2xi32>) -> tensor<3x?xf32>
  %4 = stablehlo.dynamic_pad %x, %s, %n, %n, %n : (tensor<?x3xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<?x?xf32>
  %5 = stablehlo.real_dynamic_slice %x, %n, %n, %n : (tensor<?x3xf32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<?x3xf32>
  %6 = stablehlo.concatenate %x, %2, dim = 0 : (tensor<?x3xf32>, tensor<?x3xf32>) -> tensor<?x3xf32>
  return
}
// -----
func.func @indexing(%x: tensor<5x4xf32>, %at: tensor<3x1xi32>) {
  %0 = "stablehlo.gather"(%x, %at) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 4>}> : (tensor<5x4xf32>, tensor<3x1xi32>) -> tensor<3x4xf32>
  %1 = "stablehlo.scatter"(%x, %at, %0) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    stablehlo.return %b : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>, unique_indices = true} : (tensor<5x4xf32>, tensor<3x1xi32>, tensor<3x4xf32>) -> tensor<5x4xf32>
  return
}
// -----
func.func @reductions(%x: tensor<4x6xf32>, %s: tensor<f32>) {
  %0 = stablehlo.reduce(%x init: %s) applies stablehlo.add across dimensions = [1] : (tensor<4x6xf32>, tensor<f32>) -> tensor<4xf32>
  %1:2 = stablehlo.reduce(%x init: %s), (%x init: %s) across dimensions = [0] : (tensor<4x6xf32>, tensor<4x6xf32>, tensor<f32>, tensor<f32>) -> (tensor<6xf32>, tensor<6xf32>)
   reducer(%a: tensor<f32>, %b: tensor<f32>) (%c: tensor<f32>, %d: tensor<f32>) {
    stablehlo.return %b, %c : tensor<f32>, tensor<f32>
  }
  %2 = "stablehlo.reduce_window"(%x, %s) <{padding = dense<[[0, 0], [1, 1]]> : tensor<2x2xi64>, window_dimensions = array<i64: 2, 2>, window_strides = array<i64: 2, 2>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    stablehlo.return %a : tensor<f32>
  }) : (tensor<4x6xf32>, tensor<f32>) -> tensor<2x4xf32>
  %3 = "stablehlo.select_and_scatter"(%x, %2, %s) <{padding = dense<[[0, 0], [1, 1]]> : tensor<2x2xi64>, window_dimensions = array<i64: 2, 2>, window_strides = array<i64: 2, 2>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %p = stablehlo.compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %p : tensor<i1>
  }, {
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    stablehlo.return %b : tensor<f32>
  }) : (tensor<4x6xf32>, tensor<2x4xf32>, tensor<f32>) -> tensor<4x6xf32>
  %4 = "stablehlo.sort"(%x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %p = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %p : tensor<i1>
  }) : (tensor<4x6xf32>) -> tensor<4x6xf32>
  %5 = "stablehlo.map"(%0) <{dimensions = array<i64: 0>}> ({
  ^bb0(%a: tensor<f32>):
    stablehlo.return %a : tensor<f32>
  }) : (tensor<4xf32>) -> tensor<4xf32>
  %6:3 = "stablehlo.batch_norm_training"(%x, %0, %5) <{epsilon = 1.0e-03 : f32, feature_index = 0 : i64}> : (tensor<4x6xf32>, tensor<4xf32>, tensor<4xf32>) -> (tensor<4x6xf32>, tensor<4xf32>, tensor<4xf32>)
  return
}
// -----
func.func @linear(%a: tensor<2x4x4xf32>, %k: tensor<3x4x6xf32>, %m: tensor<4x4xf32>, %g: tensor<3xi32>, %state: tensor<2xui64>) {
  %0 = stablehlo.dot_general %a, %a, batching_dims = [0] x [0], contracting_dims = [2] x [1], precision = [HIGH, DEFAULT] : (tensor<2x4x4xf32>, tensor<2x4x4xf32>) -> tensor<2x4x4xf32>
  %1 = stablehlo.dot %m, %m : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %2 = stablehlo.dot_general %m, %m, contracting_dims = [1] x [0], algorithm = <lhs_precision_type = tf32, rhs_precision_type = tf32, accumulation_type = f32, lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 1, allow_imprecise_accumulation = false> : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %3 = stablehlo.convolution(%a, %k) dim_numbers = [b, 0, f]x[0, i, o]->[f, 0, b], window = {stride = [2], pad = [[1, 1]], reverse = [true]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x4x4xf32>, tensor<3x4x6xf32>) -> tensor<6x2x2xf32>
  %4 = stablehlo.fft %m, type = RFFT, length = [4] : (tensor<4x4xf32>) -> tensor<4x3xcomplex<f32>>
  %5 = stablehlo.cholesky %m, lower = true : tensor<4x4xf32>
  %6 = "stablehlo.triangular_solve"(%5, %m) <{left_side = true, lower = true, transpose_a = #stablehlo<transpose ADJOINT>, unit_diagonal = false}> : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %7 = "chlo.ragged_dot"(%m, %k, %g) <{ragged_dot_dimension_numbers = #chlo.ragged_dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1], lhs_ragged_dimensions = [0], rhs_group_dimensions = [0]>}> : (tensor<4x4xf32>, tensor<3x4x6xf32>, tensor<3xi32>) -> tensor<4x6xf32>
  %8:2 = stablehlo.rng_bit_generator %state, algorithm = THREE_FRY : (tensor<2xui64>) -> (tensor<2xui64>, tensor<8xui32>)
  return
}
// -----
#frame = loc("train.py":7:4 to :20)
!int = tensor<i32>
#note = {origin = "by \22alias\22\0A", weights = [1 : ui64, 2.5 : f16, unit, @step]}
module @control attributes {mhlo.num_replicas = 1 : i32} {
  func.func public @main(%n: !int {jax.buffer_donor = true} loc("n"), %p: tensor<i1>) -> (!int {jax.result_info = "result"}) {
    %0:2 = stablehlo.while(%i = %n, %go = %p) : !int, tensor<i1> attributes {test.note = #note}
    cond {
      stablehlo.return %go : tensor<i1>
    } do {
      %next = call @step(%i) : (!int) -> !int loc(#call)
      stablehlo.return %next, %p : !int, tensor<i1>
    } loc(#frame)
    %1 = "stablehlo.case"(%0#0) ({
      stablehlo.return %n : !int
    }, {
      %2 = stablehlo.composite "test.step" %n {decomposition = @step, version = 1 : i32} : (!int) -> !int
      stablehlo.return %2 : !int
    }) : (!int) -> !int
    %3 = stablehlo.tuple %1, %p : tuple<!int, tensor<i1>>
    %4 = stablehlo.get_tuple_element %3[0] : (tuple<!int, tensor<i1>>) -> !int
    %5:2 = stablehlo.optimization_barrier %4, %p : !int, tensor<i1>
    stablehlo.custom_call @"my.call"(%5#0) {backend_config = "\00", called_computations = [@step], has_side_effect = true} : (!int) -> ()
    return %4 : !int
  }
  "func.func"() <{function_type = (!int) -> !int, sym_name = "step", sym_visibility = "private"}> ({
  ^bb0(%i: !int):
    "func.return"(%i) : (!int) -> ()
  }) : () -> ()
}
#call = loc("jit(f)/step"(callsite("inner"("/venv/site-packages/optax/base.py":3:1) at callsite(#frame at "main.py":1:1))))
// -----
module attributes {mhlo.num_partitions = 4 : i32} {
  sdy.mesh @mesh = <["x"=2, "y"=2]>
  func.func @parallel(%x: tensor<8x2xf32>) {
    %0 = sdy.sharding_constraint %x <@mesh, [{"x"}, {?}]> : tensor<8x2xf32>
    %1 = sdy.manual_computation(%0) in_shardings=[<@mesh, [{"x", "y"}, {}]>] out_shardings=[<@mesh, [{}, {}]>] manual_axes={"x", "y"} (%part: tensor<2x2xf32>) {
      %2 = "stablehlo.all_gather"(%part) <{all_gather_dim = 0 : i64, channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, replica_groups = dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>, use_global_device_ids}> : (tensor<2x2xf32>) -> tensor<8x2xf32>
      %3 = "stablehlo.collective_permute"(%2) <{channel_handle = #stablehlo.channel_handle<handle = 2, type = 1>, source_target_pairs = dense<[[0, 1], [1, 0]]> : tensor<2x2xi64>}> : (tensor<8x2xf32>) -> tensor<8x2xf32>
      %4 = "stablehlo.all_reduce"(%3) <{replica_groups = dense<[[0, 1, 2], [3, -1, -1]]> : tensor<2x3xi64>}> ({
      ^bb0(%a: tensor<f32>, %b: tensor<f32>):
        stablehlo.return %a : tensor<f32>
      }) : (tensor<8x2xf32>) -> tensor<8x2xf32>
      %5 = "stablehlo.all_to_all"(%4) <{concat_dimension = 1 : i64, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>, split_count = 2 : i64, split_dimension = 0 : i64}> : (tensor<8x2xf32>) -> tensor<4x4xf32>
      sdy.return %4 : tensor<8x2xf32>
    } : (tensor<8x2xf32>) -> tensor<8x2xf32>
    %start = stablehlo.create_token : !stablehlo.token
    %sent = "stablehlo.send"(%1, %start) <{channel_handle = #stablehlo.channel_handle<handle = 3, type = 2>, is_host_transfer = true}> : (tensor<8x2xf32>, !stablehlo.token) -> !stablehlo.token
    %both = stablehlo.after_all %start, %sent : !stablehlo.token
    %fed:2 = "stablehlo.infeed"(%both) : (!stablehlo.token) -> (tensor<f32>, !stablehlo.token)
    return
  }
}
// -----
func.func @neutral(%x: tensor<f32>) {
  %0 = "tandem.cluster"() <{soft_placement = true}> ({
    %1 = stablehlo.tanh %x {tandem.mark = "host"} : tensor<f32>
    %2 = "tandem.host_call"(%1) <{has_effect = true, name = "cb0"}> : (tensor<f32>) -> tensor<f32>
    stablehlo.return %2 : tensor<f32>
  }) : () -> tensor<f32>
  "tandem.launch"(%0) <{function = @device}> : (tensor<f32>) -> ()
  "tandem.send"(%x) <{key = "k"}> : (tensor<f32>) -> ()
  %3 = "tandem.join"() : () -> tensor<f32>
  %4 = "other.op"(%3) <{mode = #other<mode fast>}> ({
  ^bb0(%a: !other.handle<3>):
    "other.yield"(%a) {why = "kept"} : (!other.handle<3>) -> ()
  }, {
  }) : (tensor<f32>) -> tensor<*xf32>
  return
}
