module attributes {tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 2474 : i32}} {
  func.func @__inference_main_3799(%arg0: tensor<4xf32> {tf._user_specified_name = "args_0"}, %arg1: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_4"}, %arg2: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_5"}) -> (tensor<4xf32>, tensor<*xf32>, tensor<*xf32>) attributes {allow_soft_placement = false, tf.entry_function = {control_outputs = "while,Read/ReadVariableOp,Read_1/ReadVariableOp", inputs = "args_0,while_input_4,while_input_5", outputs = "identity_3_RetVal,identity_4_RetVal,identity_5_RetVal"}} {
    %cst = "tf.Const"() <{value = dense<-1> : tensor<i32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<i32>
    %cst_0 = "tf.Const"() <{value = dense<0> : tensor<i32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<i32>
    "tf.TPUReplicateMetadata"() <{allow_soft_placement = false, computation_shape = [], device_assignment = [], host_compute_core = [], num_cores_per_replica = 1 : i64, num_replicas = 1 : i64, padding_map = [], step_marker_location = "STEP_MARK_AT_ENTRY", topology = "", tpu_compile_options_proto = "", use_shardy_partitioner = false, use_spmd_for_xla_partitioning = true, use_tpu = true}> {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_main", device = ""} : () -> ()
    %0 = "tf.TPUCompilationResult"() {_tpu_compilation_status = "cluster_main", device = ""} : () -> tensor<!tf_type.string>
    %1 = "tf.TPUReplicatedInput"(%arg0) <{index = -1 : i64, is_mirrored_variable = false, is_packed = false}> {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %2 = "tf.Identity"(%1) {_tpu_input_identity = true, _tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %3:6 = "tf.While"(%cst_0, %cst, %cst_0, %2, %arg1, %arg2) <{body = @while_body_37460, cond = @while_cond_37450, is_stateless = false, parallel_iterations = 10 : i64, shape_invariant}> {_num_original_outputs = 6 : i64, _read_only_resource_inputs = [], _tpu_replicate = "cluster_main", _xla_propagate_compile_time_consts = true, device = ""} : (tensor<i32>, tensor<i32>, tensor<i32>, tensor<4xf32>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<4xf32>, tensor<!tf_type.resource>, tensor<!tf_type.resource>)
    %4 = "tf.ReadVariableOp"(%arg2) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %5 = "tf.Identity"(%4) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %6 = "tf.ReadVariableOp"(%arg1) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %7 = "tf.Identity"(%6) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %8 = "tf.Identity"(%5) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %9 = "tf.Identity"(%7) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %10 = "tf.Identity"(%3#3) {_tpu_output_identity = true, _tpu_replicate = "cluster_main", device = "/device:TPU_REPLICATED_CORE:0"} : (tensor<4xf32>) -> tensor<4xf32>
    %11 = "tf.TPUReplicatedOutput"(%10) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %12 = "tf.Identity"(%11) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %13 = "tf.Identity"(%12) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    return %13, %8, %9 : tensor<4xf32>, tensor<*xf32>, tensor<*xf32>
  }
  func.func private @while_body_37460(%arg0: tensor<i32> {tf._user_specified_name = "while/loop_counter"}, %arg1: tensor<i32> {tf._user_specified_name = "while/maximum_iterations"}, %arg2: tensor<i32>, %arg3: tensor<4xf32>, %arg4: tensor<*x!tf_type.resource> {tf._user_specified_name = "resource"}, %arg5: tensor<*x!tf_type.resource> {tf._user_specified_name = "resource"}) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<*xf32>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>) attributes {tf._construction_context = "kEagerRuntime", tf.signature.is_stateful} {
    %cst = "tf.Const"() <{value = dense<0> : tensor<1xi32>}> {_xla_outside_compilation = "0", device = ""} : () -> tensor<1xi32>
    %cst_0 = "tf.Const"() <{value = dense<1> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %0 = "tf.ReadVariableOp"(%arg4) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %1 = "tf.AddV2"(%arg2, %cst_0) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %2 = "tf.Mul"(%arg3, %0) {device = ""} : (tensor<4xf32>, tensor<*xf32>) -> tensor<*xf32>
    %3 = "tf.Tanh"(%2) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    "tf.AssignAddVariableOp"(%arg5, %3) {_xla_outside_compilation = "0", device = ""} : (tensor<*x!tf_type.resource>, tensor<*xf32>) -> ()
    %4 = "tf.Sin"(%3) {_xla_outside_compilation = "0", device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %5 = "tf.Mean"(%4, %cst) <{keep_dims = false}> {_xla_outside_compilation = "0", device = ""} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    "tf.AssignAddVariableOp"(%arg4, %5) {_xla_outside_compilation = "0", device = ""} : (tensor<*x!tf_type.resource>, tensor<*xf32>) -> ()
    %6 = "tf.Identity"(%1) {device = ""} : (tensor<i32>) -> tensor<i32>
    %7 = "tf.Identity"(%3) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %8 = "tf.AddV2"(%arg0, %cst_0) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %9 = "tf.Identity"(%8) {device = ""} : (tensor<i32>) -> tensor<i32>
    %10 = "tf.Identity"(%arg1) {device = ""} : (tensor<i32>) -> tensor<i32>
    return %9, %10, %6, %7, %arg4, %arg5 : tensor<i32>, tensor<i32>, tensor<i32>, tensor<*xf32>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>
  }
  func.func private @while_cond_37450(%arg0: tensor<i32> {tf._user_specified_name = "while/loop_counter"}, %arg1: tensor<i32> {tf._user_specified_name = "while/maximum_iterations"}, %arg2: tensor<i32>, %arg3: tensor<4xf32>, %arg4: tensor<*x!tf_type.resource>, %arg5: tensor<*x!tf_type.resource>) -> tensor<i1> attributes {tf._construction_context = "kEagerRuntime"} {
    %cst = "tf.Const"() <{value = dense<3> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %0 = "tf.Less"(%arg2, %cst) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %1 = "tf.Identity"(%0) {device = ""} : (tensor<i1>) -> tensor<i1>
    return %1 : tensor<i1>
  }
}
