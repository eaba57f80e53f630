module attributes {tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 2474 : i32}} {
  func.func @__inference_main_4131(%arg0: tensor<4xf32> {tf._user_specified_name = "args_0"}) -> tensor<4xf32> attributes {allow_soft_placement = false, tf.entry_function = {control_outputs = "PrintV2", inputs = "args_0", outputs = "identity_1_RetVal"}} {
    %cst = "tf.Const"() <{value = dense<-1> : tensor<i32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<i32>
    %cst_0 = "tf.Const"() <{value = dense<0> : tensor<i32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<i32>
    %cst_1 = "tf.Const"() <{value = dense<"seen"> : tensor<!tf_type.string>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<!tf_type.string>
    "tf.TPUReplicateMetadata"() <{allow_soft_placement = false, computation_shape = [], device_assignment = [], host_compute_core = [], num_cores_per_replica = 1 : i64, num_replicas = 1 : i64, padding_map = [], step_marker_location = "STEP_MARK_AT_ENTRY", topology = "", tpu_compile_options_proto = "", use_shardy_partitioner = false, use_spmd_for_xla_partitioning = true, use_tpu = true}> {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_main", device = ""} : () -> ()
    %0 = "tf.TPUCompilationResult"() {_tpu_compilation_status = "cluster_main", device = ""} : () -> tensor<!tf_type.string>
    %1 = "tf.TPUReplicatedInput"(%arg0) <{index = -1 : i64, is_mirrored_variable = false, is_packed = false}> {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %2 = "tf.Identity"(%1) {_tpu_input_identity = true, _tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %3:5 = "tf.While"(%cst_0, %cst, %cst_0, %2, %cst_1) <{body = @while_body_40810, cond = @while_cond_40800, is_stateless = true, parallel_iterations = 10 : i64, shape_invariant}> {T = [i32, i32, i32, f32, !tf_type.string], _num_original_outputs = 5 : i64, _read_only_resource_inputs = [], _tpu_replicate = "cluster_main", _xla_propagate_compile_time_consts = true, device = "", output_shapes = [#tf_type.shape<>, #tf_type.shape<>, #tf_type.shape<>, #tf_type.shape<4>, #tf_type.shape<>]} : (tensor<i32>, tensor<i32>, tensor<i32>, tensor<4xf32>, tensor<!tf_type.string>) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<4xf32>, tensor<!tf_type.string>)
    "tf.PrintV2"(%3#4) <{end = "\0A", output_stream = "stdout"}> {_tpu_replicate = "cluster_main", device = ""} : (tensor<!tf_type.string>) -> ()
    %4 = "tf.StringLength"(%3#4) {_tpu_replicate = "cluster_main", device = "", unit = "BYTE"} : (tensor<!tf_type.string>) -> tensor<i32>
    %5 = "tf.Cast"(%4) <{Truncate = false}> {_tpu_replicate = "cluster_main", device = ""} : (tensor<i32>) -> tensor<f32>
    %6 = "tf.Mul"(%3#3, %5) {_tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
    %7 = "tf.Identity"(%6) {_tpu_output_identity = true, _tpu_replicate = "cluster_main", device = "/device:TPU_REPLICATED_CORE:0"} : (tensor<4xf32>) -> tensor<4xf32>
    %8 = "tf.TPUReplicatedOutput"(%7) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %9 = "tf.Identity"(%8) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %10 = "tf.Identity"(%9) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    return %10 : tensor<4xf32>
  }
  func.func private @while_body_40810(%arg0: tensor<i32> {tf._user_specified_name = "while/loop_counter"}, %arg1: tensor<i32> {tf._user_specified_name = "while/maximum_iterations"}, %arg2: tensor<i32>, %arg3: tensor<4xf32>, %arg4: tensor<!tf_type.string>) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<4xf32>, tensor<!tf_type.string>) attributes {tf._construction_context = "kEagerRuntime"} {
    %cst = "tf.Const"() <{value = dense<1> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %cst_0 = "tf.Const"() <{value = dense<1.000000e+02> : tensor<f32>}> {device = ""} : () -> tensor<f32>
    %cst_1 = "tf.Const"() <{value = dense<0> : tensor<1xi32>}> {device = ""} : () -> tensor<1xi32>
    %cst_2 = "tf.Const"() <{value = dense<1> : tensor<1xi32>}> {device = ""} : () -> tensor<1xi32>
    %0 = "tf.AddV2"(%arg2, %cst) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %1 = "tf.Identity"(%0) {device = ""} : (tensor<i32>) -> tensor<i32>
    %2 = "tf.Cos"(%arg3) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %3 = "tf.Identity"(%2) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %4 = "tf.StridedSlice"(%arg3, %cst_1, %cst_2, %cst_2) <{begin_mask = 0 : i64, ellipsis_mask = 0 : i64, end_mask = 0 : i64, new_axis_mask = 0 : i64, shrink_axis_mask = 1 : i64}> {device = ""} : (tensor<4xf32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<f32>
    %5 = "tf.Mul"(%4, %cst_0) {device = ""} : (tensor<f32>, tensor<f32>) -> tensor<f32>
    %6 = "tf.Cast"(%5) <{Truncate = false}> {device = ""} : (tensor<f32>) -> tensor<i32>
    %7 = "tf.AsString"(%6) <{fill = "", precision = -1 : i64, scientific = false, shortest = false, width = -1 : i64}> {device = ""} : (tensor<i32>) -> tensor<!tf_type.string>
    %8 = "tf.StringJoin"(%arg4, %7) <{separator = ","}> {device = ""} : (tensor<!tf_type.string>, tensor<!tf_type.string>) -> tensor<!tf_type.string>
    %9 = "tf.Identity"(%8) {device = ""} : (tensor<!tf_type.string>) -> tensor<!tf_type.string>
    %10 = "tf.AddV2"(%arg0, %cst) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %11 = "tf.Identity"(%10) {device = ""} : (tensor<i32>) -> tensor<i32>
    %12 = "tf.Identity"(%arg1) {device = ""} : (tensor<i32>) -> tensor<i32>
    return %11, %12, %1, %3, %9 : tensor<i32>, tensor<i32>, tensor<i32>, tensor<4xf32>, tensor<!tf_type.string>
  }
  func.func private @while_cond_40800(%arg0: tensor<i32> {tf._user_specified_name = "while/loop_counter"}, %arg1: tensor<i32> {tf._user_specified_name = "while/maximum_iterations"}, %arg2: tensor<i32>, %arg3: tensor<4xf32>, %arg4: tensor<!tf_type.string>) -> tensor<i1> attributes {tf._construction_context = "kEagerRuntime"} {
    %cst = "tf.Const"() <{value = dense<3> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %0 = "tf.Less"(%arg2, %cst) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %1 = "tf.Identity"(%0) {device = ""} : (tensor<i1>) -> tensor<i1>
    return %1 : tensor<i1>
  }
}
