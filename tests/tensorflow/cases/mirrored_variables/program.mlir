module attributes {tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 2474 : i32}} {
  func.func @__inference_main_2342(%arg0: tensor<4xf32> {tf._user_specified_name = "args_0"}, %arg1: tensor<4xf32> {tf._user_specified_name = "args_1"}, %arg2: tensor<*x!tf_type.resource> {tf._user_specified_name = "inputs_0"}, %arg3: tensor<*x!tf_type.resource> {tf._user_specified_name = "inputs_1"}) -> (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) attributes {allow_soft_placement = false, tf.entry_function = {control_outputs = "ReadVariableOp,AssignAddVariableOp,Read/ReadVariableOp,Read_1/ReadVariableOp", inputs = "args_0,args_1,tpureplicatedinput_inputs_0,tpureplicatedinput_inputs_1", outputs = "identity_3_RetVal,identity_4_RetVal,identity_5_RetVal,identity_6_RetVal"}} {
    %cst = "tf.Const"() <{value = dense<2.000000e+00> : tensor<f32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<f32>
    "tf.TPUReplicateMetadata"() <{allow_soft_placement = false, computation_shape = [], device_assignment = [], host_compute_core = [], num_cores_per_replica = 1 : i64, num_replicas = 2 : i64, padding_map = [], step_marker_location = "STEP_MARK_AT_ENTRY", topology = "", tpu_compile_options_proto = "", use_shardy_partitioner = false, use_spmd_for_xla_partitioning = true, use_tpu = true}> {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_main", device = ""} : () -> ()
    %0 = "tf.TPUCompilationResult"() {_tpu_compilation_status = "cluster_main", device = ""} : () -> tensor<!tf_type.string>
    %1 = "tf.TPUReplicatedInput"(%arg0, %arg1) <{index = -1 : i64, is_mirrored_variable = false, is_packed = false}> {device = ""} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    %2 = "tf.Identity"(%1) {_tpu_input_identity = true, _tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %3 = "tf.TPUReplicatedInput"(%arg2, %arg3) <{index = -1 : i64, is_mirrored_variable = true, is_packed = false}> {device = ""} : (tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>) -> tensor<*x!tf_type.resource>
    %4 = "tf.ReadVariableOp"(%3) {_tpu_replicate = "cluster_main", device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %5 = "tf.AddV2"(%4, %2) {_tpu_replicate = "cluster_main", device = ""} : (tensor<*xf32>, tensor<4xf32>) -> tensor<*xf32>
    %6 = "tf.Mul"(%4, %2) {_tpu_replicate = "cluster_main", device = ""} : (tensor<*xf32>, tensor<4xf32>) -> tensor<*xf32>
    %7 = "tf.Sin"(%6) {_tpu_replicate = "cluster_main", _xla_outside_compilation = "0", device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %8 = "tf.Mul"(%7, %cst) {_tpu_replicate = "cluster_main", device = ""} : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
    "tf.AssignAddVariableOp"(%3, %8) {_tpu_replicate = "cluster_main", device = ""} : (tensor<*x!tf_type.resource>, tensor<*xf32>) -> ()
    %9 = "tf.ReadVariableOp"(%arg2) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %10 = "tf.Identity"(%9) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %11 = "tf.ReadVariableOp"(%arg3) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %12 = "tf.Identity"(%11) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %13 = "tf.Identity"(%10) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %14 = "tf.Identity"(%12) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %15 = "tf.Identity"(%5) {_tpu_output_identity = true, _tpu_replicate = "cluster_main", device = "/device:TPU_REPLICATED_CORE:0"} : (tensor<*xf32>) -> tensor<*xf32>
    %16:2 = "tf.TPUReplicatedOutput"(%15) {device = ""} : (tensor<*xf32>) -> (tensor<*xf32>, tensor<*xf32>)
    %17 = "tf.Identity"(%16#0) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %18 = "tf.Identity"(%17) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %19 = "tf.Identity"(%16#1) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %20 = "tf.Identity"(%19) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    return %18, %20, %13, %14 : tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>
  }
}
