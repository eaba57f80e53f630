module attributes {tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 2474 : i32}} {
  func.func @__inference_main_4789(%arg0: tensor<f32> {tf._user_specified_name = "args_0"}, %arg1: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_4"}, %arg2: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_5"}) -> tensor<f32> attributes {allow_soft_placement = false, tf.entry_function = {control_outputs = "while", inputs = "args_0,while_input_4,while_input_5", outputs = "identity_1_RetVal"}} {
    %cst = "tf.Const"() <{value = dense<-1> : tensor<i32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<i32>
    %cst_0 = "tf.Const"() <{value = dense<0> : tensor<i32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<i32>
    "tf.TPUReplicateMetadata"() <{allow_soft_placement = true, computation_shape = [], device_assignment = [], host_compute_core = [], num_cores_per_replica = 1 : i64, num_replicas = 1 : i64, padding_map = [], step_marker_location = "STEP_MARK_AT_ENTRY", topology = "", tpu_compile_options_proto = "", use_shardy_partitioner = false, use_spmd_for_xla_partitioning = true, use_tpu = true}> {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_main", device = ""} : () -> ()
    %0 = "tf.TPUCompilationResult"() {_tpu_compilation_status = "cluster_main", device = ""} : () -> tensor<!tf_type.string>
    %1 = "tf.TPUReplicatedInput"(%arg0) <{index = -1 : i64, is_mirrored_variable = false, is_packed = false}> {device = ""} : (tensor<f32>) -> tensor<f32>
    %2 = "tf.Identity"(%1) {_tpu_input_identity = true, _tpu_replicate = "cluster_main", device = ""} : (tensor<f32>) -> tensor<f32>
    %3:6 = "tf.While"(%cst_0, %cst, %cst_0, %2, %arg1, %arg2) <{body = @while_body_47340, cond = @while_cond_47330, is_stateless = false, parallel_iterations = 10 : i64, shape_invariant}> {_num_original_outputs = 6 : i64, _read_only_resource_inputs = [], _tpu_replicate = "cluster_main", _xla_propagate_compile_time_consts = true, device = ""} : (tensor<i32>, tensor<i32>, tensor<i32>, tensor<f32>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<f32>, tensor<!tf_type.resource>, tensor<!tf_type.resource>)
    %4 = "tf.Identity"(%3#3) {_tpu_output_identity = true, _tpu_replicate = "cluster_main", device = "/device:TPU_REPLICATED_CORE:0"} : (tensor<f32>) -> tensor<f32>
    %5 = "tf.TPUReplicatedOutput"(%4) {device = ""} : (tensor<f32>) -> tensor<f32>
    %6 = "tf.Identity"(%5) {device = ""} : (tensor<f32>) -> tensor<f32>
    %7 = "tf.Identity"(%6) {device = ""} : (tensor<f32>) -> tensor<f32>
    return %7 : tensor<f32>
  }
  func.func private @while_body_47340(%arg0: tensor<i32> {tf._user_specified_name = "while/loop_counter"}, %arg1: tensor<i32> {tf._user_specified_name = "while/maximum_iterations"}, %arg2: tensor<i32>, %arg3: tensor<f32>, %arg4: tensor<*x!tf_type.resource> {tf._user_specified_name = "iterator"}, %arg5: tensor<*x!tf_type.resource> {tf._user_specified_name = "writer"}) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<f32>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>) attributes {tf._construction_context = "kEagerRuntime", tf.signature.is_stateful} {
    %cst = "tf.Const"() <{value = dense<"total"> : tensor<!tf_type.string>}> {device = "/device:CPU:0"} : () -> tensor<!tf_type.string>
    %cst_0 = "tf.Const"() <{value = dense<""> : tensor<!tf_type.string>}> {device = "/device:CPU:0"} : () -> tensor<!tf_type.string>
    %cst_1 = "tf.Const"() <{value = dense<0> : tensor<1xi32>}> {device = ""} : () -> tensor<1xi32>
    %cst_2 = "tf.Const"() <{value = dense<1> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %cst_3 = "tf.Const"() <{value = dense<2.000000e+00> : tensor<f32>}> {device = ""} : () -> tensor<f32>
    %0 = "tf.Cast"(%arg2) <{Truncate = false}> {device = ""} : (tensor<i32>) -> tensor<i64>
    %1 = "tf.AddV2"(%arg2, %cst_2) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %2 = "tf.AddV2"(%arg0, %cst_2) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %3 = "tf.IteratorGetNext"(%arg4) {device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*x!tf_type.resource>) -> tensor<4xf32>
    %4 = "tf.Mul"(%3, %cst_3) {device = ""} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
    %5 = "tf.Sum"(%4, %cst_1) <{keep_dims = false}> {device = ""} : (tensor<4xf32>, tensor<1xi32>) -> tensor<f32>
    %6 = "tf.AddV2"(%arg3, %5) {device = ""} : (tensor<f32>, tensor<f32>) -> tensor<f32>
    %7 = "tf.Identity"(%6) {device = "/device:CPU:0"} : (tensor<f32>) -> tensor<f32>
    "tf.WriteSummary"(%arg5, %0, %7, %cst, %cst_0) {_has_manual_control_dependencies = true, device = "/device:CPU:0"} : (tensor<*x!tf_type.resource>, tensor<i64>, tensor<f32>, tensor<!tf_type.string>, tensor<!tf_type.string>) -> ()
    "tf.FlushSummaryWriter"(%arg5) {device = "/device:CPU:0"} : (tensor<*x!tf_type.resource>) -> ()
    %8 = "tf.Identity"(%2) {device = ""} : (tensor<i32>) -> tensor<i32>
    %9 = "tf.Identity"(%arg1) {device = ""} : (tensor<i32>) -> tensor<i32>
    %10 = "tf.Identity"(%1) {device = ""} : (tensor<i32>) -> tensor<i32>
    %11 = "tf.Identity"(%6) {device = ""} : (tensor<f32>) -> tensor<f32>
    return %8, %9, %10, %11, %arg4, %arg5 : tensor<i32>, tensor<i32>, tensor<i32>, tensor<f32>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>
  }
  func.func private @while_cond_47330(%arg0: tensor<i32> {tf._user_specified_name = "while/loop_counter"}, %arg1: tensor<i32> {tf._user_specified_name = "while/maximum_iterations"}, %arg2: tensor<i32>, %arg3: tensor<f32>, %arg4: tensor<*x!tf_type.resource>, %arg5: tensor<*x!tf_type.resource>) -> tensor<i1> attributes {tf._construction_context = "kEagerRuntime"} {
    %cst = "tf.Const"() <{value = dense<3> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %0 = "tf.Less"(%arg2, %cst) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %1 = "tf.Identity"(%0) {device = ""} : (tensor<i1>) -> tensor<i1>
    return %1 : tensor<i1>
  }
}
