module attributes {tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 2474 : i32}} {
  func.func @__inference_main_77(%arg0: tensor<4xf32> {tf._user_specified_name = "args_0"}, %arg1: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_4"}) -> (tensor<f32>, tensor<*xf32>) attributes {allow_soft_placement = false, tf.entry_function = {control_outputs = "while,Read/ReadVariableOp", inputs = "args_0,while_input_4", outputs = "identity_1_RetVal,identity_2_RetVal"}} {
    %cst = "tf.Const"() <{value = dense<0> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %cst_0 = "tf.Const"() <{value = dense<0.000000e+00> : tensor<f32>}> {device = ""} : () -> tensor<f32>
    %cst_1 = "tf.Const"() <{value = dense<-1> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %0:6 = "tf.While"(%cst, %cst_1, %cst, %cst_0, %arg1, %arg0) <{body = @while_body_100, cond = @while_cond_90, is_stateless = false, parallel_iterations = 10 : i64, shape_invariant}> {_lower_using_switch_merge = true, _num_original_outputs = 6 : i64, _read_only_resource_inputs = [], device = ""} : (tensor<i32>, tensor<i32>, tensor<i32>, tensor<f32>, tensor<*x!tf_type.resource>, tensor<4xf32>) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<f32>, tensor<!tf_type.resource>, tensor<4xf32>)
    %1 = "tf.ReadVariableOp"(%arg1) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %2 = "tf.Identity"(%1) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %3 = "tf.Identity"(%0#3) {device = ""} : (tensor<f32>) -> tensor<f32>
    %4 = "tf.Identity"(%2) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    return %3, %4 : tensor<f32>, tensor<*xf32>
  }
  func.func private @while_body_100(%arg0: tensor<i32> {tf._user_specified_name = "while/loop_counter"}, %arg1: tensor<i32> {tf._user_specified_name = "while/maximum_iterations"}, %arg2: tensor<i32>, %arg3: tensor<f32>, %arg4: tensor<*x!tf_type.resource> {tf._user_specified_name = "48"}, %arg5: tensor<4xf32> {tf._user_specified_name = "args_0"}) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<*xf32>, tensor<*x!tf_type.resource>, tensor<4xf32>) attributes {tf._construction_context = "kEagerRuntime", tf.signature.is_stateful} {
    %cst = "tf.Const"() <{value = dense<1> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %cst_0 = "tf.Const"() <{value = dense<2.000000e+00> : tensor<f32>}> {device = ""} : () -> tensor<f32>
    %0 = "tf.StatefulPartitionedCall"(%arg5, %arg4) <{config = "", config_proto = "", executor_type = "", f = @__inference_launch_470}> {_collective_manager_ids = [], _read_only_resource_inputs = [], device = ""} : (tensor<4xf32>, tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %1 = "tf.Mul"(%arg5, %cst_0) {device = ""} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
    %2 = "tf.StatefulPartitionedCall"(%1, %arg4) <{config = "", config_proto = "", executor_type = "", f = @__inference_launch_470}> {_collective_manager_ids = [], _read_only_resource_inputs = [], device = ""} : (tensor<4xf32>, tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %3 = "tf.AddV2"(%arg2, %cst) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %4 = "tf.Identity"(%3) {device = ""} : (tensor<i32>) -> tensor<i32>
    %5 = "tf.AddV2"(%arg3, %0) {device = ""} : (tensor<f32>, tensor<*xf32>) -> tensor<*xf32>
    %6 = "tf.AddV2"(%5, %2) {device = ""} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %7 = "tf.Identity"(%6) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %8 = "tf.AddV2"(%arg0, %cst) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %9 = "tf.Identity"(%8) {device = ""} : (tensor<i32>) -> tensor<i32>
    %10 = "tf.Identity"(%arg1) {device = ""} : (tensor<i32>) -> tensor<i32>
    return %9, %10, %4, %7, %arg4, %arg5 : tensor<i32>, tensor<i32>, tensor<i32>, tensor<*xf32>, tensor<*x!tf_type.resource>, tensor<4xf32>
  }
  func.func private @while_cond_90(%arg0: tensor<i32> {tf._user_specified_name = "while/loop_counter"}, %arg1: tensor<i32> {tf._user_specified_name = "while/maximum_iterations"}, %arg2: tensor<i32>, %arg3: tensor<f32>, %arg4: tensor<*x!tf_type.resource>, %arg5: tensor<4xf32>) -> tensor<i1> attributes {tf._construction_context = "kEagerRuntime"} {
    %cst = "tf.Const"() <{value = dense<3> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %0 = "tf.Less"(%arg2, %cst) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %1 = "tf.Identity"(%0) {device = ""} : (tensor<i1>) -> tensor<i1>
    return %1 : tensor<i1>
  }
  func.func private @__inference_launch_470(%arg0: tensor<4xf32> {tf._user_specified_name = "x"}, %arg1: tensor<*x!tf_type.resource> {tf._user_specified_name = "resource"}) -> tensor<*xf32> attributes {tf._construction_context = "kEagerRuntime", tf.signature.is_stateful} {
    %cst = "tf.Const"() <{value = dense<1.000000e+02> : tensor<f32>}> {_tpu_replicate = "cluster_launch", device = ""} : () -> tensor<f32>
    %cst_0 = "tf.Const"() <{value = dense<2.500000e-01> : tensor<f32>}> {_tpu_replicate = "cluster_launch", device = ""} : () -> tensor<f32>
    %cst_1 = "tf.Const"() <{value = dense<0> : tensor<1xi32>}> {_tpu_replicate = "cluster_launch", device = ""} : () -> tensor<1xi32>
    "tf.TPUReplicateMetadata"() <{allow_soft_placement = true, computation_shape = [], device_assignment = [], host_compute_core = [], num_cores_per_replica = 1 : i64, num_replicas = 1 : i64, padding_map = [], step_marker_location = "STEP_MARK_AT_ENTRY", topology = "", tpu_compile_options_proto = "", use_shardy_partitioner = false, use_spmd_for_xla_partitioning = true, use_tpu = true}> {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_launch", device = ""} : () -> ()
    %0 = "tf.TPUCompilationResult"() {_tpu_compilation_status = "cluster_launch", device = ""} : () -> tensor<!tf_type.string>
    %1 = "tf.TPUReplicatedInput"(%arg0) <{index = -1 : i64, is_mirrored_variable = false, is_packed = false}> {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %2 = "tf.Identity"(%1) {_tpu_input_identity = true, _tpu_replicate = "cluster_launch", device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %3 = "tf.Mul"(%2, %cst_0) {_tpu_replicate = "cluster_launch", device = ""} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
    "tf.AssignSubVariableOp"(%arg1, %3) {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_launch", device = ""} : (tensor<*x!tf_type.resource>, tensor<4xf32>) -> ()
    %4 = "tf.ReadVariableOp"(%arg1) {_tpu_replicate = "cluster_launch", device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %5 = "tf.Sum"(%4, %cst_1) <{keep_dims = false}> {_tpu_replicate = "cluster_launch", device = ""} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    %6 = "tf.Mul"(%5, %cst) {_tpu_replicate = "cluster_launch", device = ""} : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
    %7 = "tf.Cast"(%6) <{Truncate = false}> {_tpu_replicate = "cluster_launch", device = ""} : (tensor<*xf32>) -> tensor<*xi32>
    %8 = "tf.StringFormat"(%7) <{placeholder = "{}", strtemplate = "%s", summarize = 3 : i64}> {_tpu_replicate = "cluster_launch", device = "", template = "total {}"} : (tensor<*xi32>) -> tensor<!tf_type.string>
    "tf.PrintV2"(%8) <{end = "\0A", output_stream = "stdout"}> {_tpu_replicate = "cluster_launch", device = ""} : (tensor<!tf_type.string>) -> ()
    %9 = "tf.Identity"(%5) {_tpu_output_identity = true, _tpu_replicate = "cluster_launch", device = "/device:TPU_REPLICATED_CORE:0"} : (tensor<*xf32>) -> tensor<*xf32>
    %10 = "tf.TPUReplicatedOutput"(%9) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %11 = "tf.Identity"(%10) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %12 = "tf.Identity"(%11) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    return %12 : tensor<*xf32>
  }
}
