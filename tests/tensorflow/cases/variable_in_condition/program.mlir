module attributes {tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 2474 : i32}} {
  func.func @__inference_main_3978(%arg0: tensor<4xf32> {tf._user_specified_name = "args_0"}, %arg1: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_3"}) -> (tensor<4xf32>, tensor<*xi32>) attributes {allow_soft_placement = false, tf.entry_function = {control_outputs = "while,Read/ReadVariableOp", inputs = "args_0,while_input_3", outputs = "identity_2_RetVal,identity_3_RetVal"}} {
    %cst = "tf.Const"() <{value = dense<-1> : tensor<i32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<i32>
    %cst_0 = "tf.Const"() <{value = dense<0> : tensor<i32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<i32>
    "tf.TPUReplicateMetadata"() <{allow_soft_placement = false, computation_shape = [], device_assignment = [], host_compute_core = [], num_cores_per_replica = 1 : i64, num_replicas = 1 : i64, padding_map = [], step_marker_location = "STEP_MARK_AT_ENTRY", topology = "", tpu_compile_options_proto = "", use_shardy_partitioner = false, use_spmd_for_xla_partitioning = true, use_tpu = true}> {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_main", device = ""} : () -> ()
    %0 = "tf.TPUCompilationResult"() {_tpu_compilation_status = "cluster_main", device = ""} : () -> tensor<!tf_type.string>
    %1 = "tf.TPUReplicatedInput"(%arg0) <{index = -1 : i64, is_mirrored_variable = false, is_packed = false}> {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %2 = "tf.Identity"(%1) {_tpu_input_identity = true, _tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %3:4 = "tf.While"(%cst_0, %cst, %2, %arg1) <{body = @while_body_39390, cond = @while_cond_39380, is_stateless = false, parallel_iterations = 10 : i64, shape_invariant}> {_num_original_outputs = 4 : i64, _read_only_resource_inputs = [], _tpu_replicate = "cluster_main", _xla_propagate_compile_time_consts = true, device = ""} : (tensor<i32>, tensor<i32>, tensor<4xf32>, tensor<*x!tf_type.resource>) -> (tensor<i32>, tensor<i32>, tensor<4xf32>, tensor<!tf_type.resource>)
    %4 = "tf.ReadVariableOp"(%arg1) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xi32>
    %5 = "tf.Identity"(%4) {device = ""} : (tensor<*xi32>) -> tensor<*xi32>
    %6 = "tf.Identity"(%5) {device = ""} : (tensor<*xi32>) -> tensor<*xi32>
    %7 = "tf.Identity"(%3#2) {_tpu_output_identity = true, _tpu_replicate = "cluster_main", device = "/device:TPU_REPLICATED_CORE:0"} : (tensor<4xf32>) -> tensor<4xf32>
    %8 = "tf.TPUReplicatedOutput"(%7) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %9 = "tf.Identity"(%8) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %10 = "tf.Identity"(%9) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    return %10, %6 : tensor<4xf32>, tensor<*xi32>
  }
  func.func private @while_body_39390(%arg0: tensor<i32> {tf._user_specified_name = "while/loop_counter"}, %arg1: tensor<i32> {tf._user_specified_name = "while/maximum_iterations"}, %arg2: tensor<4xf32>, %arg3: tensor<*x!tf_type.resource> {tf._user_specified_name = "3956"}) -> (tensor<i32>, tensor<i32>, tensor<4xf32>, tensor<*x!tf_type.resource>) attributes {tf._construction_context = "kEagerRuntime"} {
    %cst = "tf.Const"() <{value = dense<1> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %cst_0 = "tf.Const"() <{value = dense<5.000000e-01> : tensor<f32>}> {device = ""} : () -> tensor<f32>
    %0 = "tf.Mul"(%arg2, %cst_0) {device = ""} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
    %1 = "tf.Identity"(%0) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %2 = "tf.AddV2"(%arg0, %cst) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %3 = "tf.Identity"(%2) {device = ""} : (tensor<i32>) -> tensor<i32>
    %4 = "tf.Identity"(%arg1) {device = ""} : (tensor<i32>) -> tensor<i32>
    return %3, %4, %1, %arg3 : tensor<i32>, tensor<i32>, tensor<4xf32>, tensor<*x!tf_type.resource>
  }
  func.func private @while_cond_39380(%arg0: tensor<i32> {tf._user_specified_name = "while/loop_counter"}, %arg1: tensor<i32> {tf._user_specified_name = "while/maximum_iterations"}, %arg2: tensor<4xf32>, %arg3: tensor<*x!tf_type.resource> {tf._user_specified_name = "resource"}) -> tensor<*xi1> attributes {tf._construction_context = "kEagerRuntime", tf.signature.is_stateful} {
    %cst = "tf.Const"() <{value = dense<1> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %cst_0 = "tf.Const"() <{value = dense<4> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    "tf.AssignAddVariableOp"(%arg3, %cst) {_has_manual_control_dependencies = true, device = ""} : (tensor<*x!tf_type.resource>, tensor<i32>) -> ()
    %0 = "tf.ReadVariableOp"(%arg3) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xi32>
    %1 = "tf.Less"(%0, %cst_0) {device = ""} : (tensor<*xi32>, tensor<i32>) -> tensor<*xi1>
    %2 = "tf.Identity"(%1) {device = ""} : (tensor<*xi1>) -> tensor<*xi1>
    return %2 : tensor<*xi1>
  }
}
