module attributes {tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 2474 : i32}} {
  func.func @__inference_main_2233(%arg0: tensor<4xf32> {tf._user_specified_name = "args_0"}, %arg1: tensor<4xf32> {tf._user_specified_name = "args_1"}, %arg2: tensor<*x!tf_type.resource> {tf._user_specified_name = "resource"}) -> (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) attributes {allow_soft_placement = false, tf.entry_function = {control_outputs = "mul/ReadVariableOp,CrossReplicaSum,AssignVariableOp,ReadVariableOp,Read/ReadVariableOp", inputs = "args_0,args_1,mul_readvariableop_resource", outputs = "identity_2_RetVal,identity_3_RetVal,identity_4_RetVal"}} {
    %cst = "tf.Const"() <{value = dense<2.000000e+00> : tensor<f32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<f32>
    %cst_0 = "tf.Const"() <{value = dense<[[0, 1]]> : tensor<1x2xi32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<1x2xi32>
    "tf.TPUReplicateMetadata"() <{allow_soft_placement = false, computation_shape = [], device_assignment = [], host_compute_core = [], num_cores_per_replica = 1 : i64, num_replicas = 2 : i64, padding_map = [], step_marker_location = "STEP_MARK_AT_ENTRY", topology = "", tpu_compile_options_proto = "", use_shardy_partitioner = false, use_spmd_for_xla_partitioning = true, use_tpu = true}> {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_main", device = ""} : () -> ()
    %0 = "tf.TPUCompilationResult"() {_tpu_compilation_status = "cluster_main", device = ""} : () -> tensor<!tf_type.string>
    %1 = "tf.TPUReplicatedInput"(%arg0, %arg1) <{index = -1 : i64, is_mirrored_variable = false, is_packed = false}> {device = ""} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    %2 = "tf.Identity"(%1) {_tpu_input_identity = true, _tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %3 = "tf.Exp"(%2) {_tpu_replicate = "cluster_main", _xla_outside_compilation = "0", device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %4 = "tf.ReadVariableOp"(%arg2) {_tpu_replicate = "cluster_main", device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %5 = "tf.Mul"(%3, %4) {_tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>, tensor<*xf32>) -> tensor<*xf32>
    %6 = "tf.Sin"(%5) {_tpu_replicate = "cluster_main", _xla_outside_compilation = "1", device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %7 = "tf.Mul"(%6, %cst) {_tpu_replicate = "cluster_main", device = ""} : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
    %8 = "tf.CrossReplicaSum"(%7, %cst_0) {_tpu_replicate = "cluster_main", device = ""} : (tensor<*xf32>, tensor<1x2xi32>) -> tensor<*xf32>
    "tf.AssignVariableOp"(%arg2, %8) <{validate_shape = true}> {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_main", device = ""} : (tensor<*x!tf_type.resource>, tensor<*xf32>) -> ()
    %9 = "tf.ReadVariableOp"(%arg2) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %10 = "tf.Identity"(%9) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %11 = "tf.ReadVariableOp"(%arg2) {_tpu_replicate = "cluster_main", device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %12 = "tf.Mul"(%11, %2) {_tpu_replicate = "cluster_main", device = ""} : (tensor<*xf32>, tensor<4xf32>) -> tensor<*xf32>
    %13 = "tf.Tanh"(%12) {_tpu_replicate = "cluster_main", _xla_outside_compilation = "2", device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %14 = "tf.Identity"(%10) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %15 = "tf.Identity"(%13) {_tpu_output_identity = true, _tpu_replicate = "cluster_main", device = "/device:TPU_REPLICATED_CORE:0"} : (tensor<*xf32>) -> tensor<*xf32>
    %16:2 = "tf.TPUReplicatedOutput"(%15) {device = ""} : (tensor<*xf32>) -> (tensor<*xf32>, tensor<*xf32>)
    %17 = "tf.Identity"(%16#0) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %18 = "tf.Identity"(%17) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %19 = "tf.Identity"(%16#1) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %20 = "tf.Identity"(%19) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    return %18, %20, %14 : tensor<*xf32>, tensor<*xf32>, tensor<*xf32>
  }
}
