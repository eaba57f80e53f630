module attributes {tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 2474 : i32}} {
  func.func @__inference_main_60(%arg0: tensor<4xf32> {tf._user_specified_name = "args_0"}) -> tensor<4xf32> attributes {allow_soft_placement = false, tf.entry_function = {control_outputs = "", inputs = "args_0", outputs = "identity_1_RetVal"}} {
    %cst = "tf.Const"() <{value = dense<-1> : tensor<i32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<i32>
    %cst_0 = "tf.Const"() <{value = dense<0> : tensor<i32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<i32>
    "tf.TPUReplicateMetadata"() <{allow_soft_placement = false, computation_shape = [], device_assignment = [], host_compute_core = [], num_cores_per_replica = 1 : i64, num_replicas = 1 : i64, padding_map = [], step_marker_location = "STEP_MARK_AT_ENTRY", topology = "", tpu_compile_options_proto = "", use_shardy_partitioner = false, use_spmd_for_xla_partitioning = true, use_tpu = true}> {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_main", device = ""} : () -> ()
    %0 = "tf.TPUCompilationResult"() {_tpu_compilation_status = "cluster_main", device = ""} : () -> tensor<!tf_type.string>
    %1 = "tf.TPUReplicatedInput"(%arg0) <{index = -1 : i64, is_mirrored_variable = false, is_packed = false}> {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %2 = "tf.Identity"(%1) {_tpu_input_identity = true, _tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %3:4 = "tf.While"(%cst_0, %cst, %cst_0, %2) <{body = @while_body_80, cond = @while_cond_70, is_stateless = true, parallel_iterations = 10 : i64, shape_invariant}> {T = [i32, i32, i32, f32], _num_original_outputs = 4 : i64, _read_only_resource_inputs = [], _tpu_replicate = "cluster_main", _xla_propagate_compile_time_consts = true, device = "", output_shapes = [#tf_type.shape<>, #tf_type.shape<>, #tf_type.shape<>, #tf_type.shape<4>]} : (tensor<i32>, tensor<i32>, tensor<i32>, tensor<4xf32>) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<4xf32>)
    %4 = "tf.Identity"(%3#3) {_tpu_output_identity = true, _tpu_replicate = "cluster_main", device = "/device:TPU_REPLICATED_CORE:0"} : (tensor<4xf32>) -> tensor<4xf32>
    %5 = "tf.TPUReplicatedOutput"(%4) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %6 = "tf.Identity"(%5) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %7 = "tf.Identity"(%6) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    return %7 : tensor<4xf32>
  }
  func.func private @while_body_80(%arg0: tensor<i32> {tf._user_specified_name = "while/loop_counter"}, %arg1: tensor<i32> {tf._user_specified_name = "while/maximum_iterations"}, %arg2: tensor<i32>, %arg3: tensor<4xf32>) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<4xf32>) attributes {tf._construction_context = "kEagerRuntime"} {
    %cst = "tf.Const"() <{value = dense<0> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %cst_0 = "tf.Const"() <{value = dense<1> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %cst_1 = "tf.Const"() <{value = dense<5.000000e-01> : tensor<f32>}> {device = ""} : () -> tensor<f32>
    %cst_2 = "tf.Const"() <{value = dense<2> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %0 = "tf.AddV2"(%arg2, %cst_0) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %1 = "tf.Identity"(%0) {device = ""} : (tensor<i32>) -> tensor<i32>
    %2 = "tf.FloorMod"(%arg2, %cst_2) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %3 = "tf.Equal"(%2, %cst) <{incompatible_shape_error = true}> {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %4 = "tf.If"(%3, %arg3) <{else_branch = @while_cond_false_310, is_stateless = true, then_branch = @while_cond_true_300}> {Tcond = i1, Tin = [f32], Tout = [f32], _read_only_resource_inputs = [], _xla_propagate_compile_time_consts = true, device = ""} : (tensor<i1>, tensor<4xf32>) -> tensor<4xf32>
    %5 = "tf.Identity"(%4) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %6 = "tf.AddV2"(%5, %cst_1) {device = ""} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
    %7 = "tf.Identity"(%6) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %8 = "tf.AddV2"(%arg0, %cst_0) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %9 = "tf.Identity"(%8) {device = ""} : (tensor<i32>) -> tensor<i32>
    %10 = "tf.Identity"(%arg1) {device = ""} : (tensor<i32>) -> tensor<i32>
    return %9, %10, %1, %7 : tensor<i32>, tensor<i32>, tensor<i32>, tensor<4xf32>
  }
  func.func private @while_cond_70(%arg0: tensor<i32> {tf._user_specified_name = "while/loop_counter"}, %arg1: tensor<i32> {tf._user_specified_name = "while/maximum_iterations"}, %arg2: tensor<i32>, %arg3: tensor<4xf32>) -> tensor<i1> attributes {tf._construction_context = "kEagerRuntime"} {
    %cst = "tf.Const"() <{value = dense<6> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %0 = "tf.Less"(%arg2, %cst) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %1 = "tf.Identity"(%0) {device = ""} : (tensor<i1>) -> tensor<i1>
    return %1 : tensor<i1>
  }
  func.func private @while_cond_false_310(%arg0: tensor<4xf32> {tf._user_specified_name = "while/Placeholder_1"}) -> tensor<4xf32> attributes {tf._construction_context = "kEagerRuntime"} {
    %0 = "tf.Identity"(%arg0) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    return %0 : tensor<4xf32>
  }
  func.func private @while_cond_true_300(%arg0: tensor<4xf32> {tf._user_specified_name = "while/Placeholder_1"}) -> tensor<4xf32> attributes {tf._construction_context = "kEagerRuntime"} {
    %cst = "tf.Const"() <{value = dense<2.000000e+00> : tensor<f32>}> {device = ""} : () -> tensor<f32>
    %0 = "tf.Mul"(%arg0, %cst) {device = ""} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
    %1 = "tf.Sin"(%0) {_xla_outside_compilation = "0", device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %2 = "tf.Identity"(%1) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    return %2 : tensor<4xf32>
  }
}
