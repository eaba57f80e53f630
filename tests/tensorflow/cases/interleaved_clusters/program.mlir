module attributes {tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 2474 : i32}} {
  func.func @__inference_main_1961(%arg0: tensor<4xf32> {tf._user_specified_name = "args_0"}, %arg1: tensor<*x!tf_type.resource> {tf._user_specified_name = "resource"}, %arg2: tensor<*x!tf_type.resource> {tf._user_specified_name = "resource"}) -> (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) attributes {allow_soft_placement = false, tf.entry_function = {control_outputs = "AssignAddVariableOp,ReadVariableOp,add/ReadVariableOp,AssignVariableOp,ReadVariableOp_1,ReadVariableOp_2,AssignVariableOp_1,ReadVariableOp_3,AssignSubVariableOp,ReadVariableOp_4,Read/ReadVariableOp,Read_1/ReadVariableOp", inputs = "args_0,assignaddvariableop_resource,readvariableop_resource", outputs = "identity_4_RetVal,identity_5_RetVal,identity_6_RetVal,identity_7_RetVal,identity_8_RetVal"}} {
    %cst = "tf.Const"() <{value = dense<3.000000e+00> : tensor<f32>}> {_tpu_replicate = "cluster_main_1", device = ""} : () -> tensor<f32>
    %cst_0 = "tf.Const"() <{value = dense<2.000000e+00> : tensor<f32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<f32>
    %cst_1 = "tf.Const"() <{value = dense<1.000000e+00> : tensor<f32>}> {device = ""} : () -> tensor<f32>
    "tf.TPUReplicateMetadata"() <{allow_soft_placement = false, computation_shape = [], device_assignment = [], host_compute_core = [], num_cores_per_replica = 1 : i64, num_replicas = 1 : i64, padding_map = [], step_marker_location = "STEP_MARK_AT_ENTRY", topology = "", tpu_compile_options_proto = "", use_shardy_partitioner = false, use_spmd_for_xla_partitioning = true, use_tpu = true}> {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_main", device = ""} : () -> ()
    %0 = "tf.TPUCompilationResult"() {_tpu_compilation_status = "cluster_main", device = ""} : () -> tensor<!tf_type.string>
    "tf.TPUReplicateMetadata"() <{allow_soft_placement = false, computation_shape = [], device_assignment = [], host_compute_core = [], num_cores_per_replica = 1 : i64, num_replicas = 1 : i64, padding_map = [], step_marker_location = "STEP_MARK_AT_ENTRY", topology = "", tpu_compile_options_proto = "", use_shardy_partitioner = false, use_spmd_for_xla_partitioning = true, use_tpu = true}> {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_main_1", device = ""} : () -> ()
    %1 = "tf.TPUCompilationResult"() {_tpu_compilation_status = "cluster_main_1", device = ""} : () -> tensor<!tf_type.string>
    %2 = "tf.TPUReplicatedInput"(%arg0) <{index = -1 : i64, is_mirrored_variable = false, is_packed = false}> {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    "tf.AssignAddVariableOp"(%arg1, %arg0) {device = ""} : (tensor<*x!tf_type.resource>, tensor<4xf32>) -> ()
    %3 = "tf.ReadVariableOp"(%arg1) {_tpu_replicate = "cluster_main", device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %4 = "tf.Identity"(%2) {_tpu_input_identity = true, _tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %5 = "tf.Identity"(%2) {_tpu_input_identity = true, _tpu_replicate = "cluster_main_1", device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %6 = "tf.ReadVariableOp"(%arg2) {_tpu_replicate = "cluster_main", device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %7 = "tf.Mul"(%6, %4) {_tpu_replicate = "cluster_main", device = ""} : (tensor<*xf32>, tensor<4xf32>) -> tensor<*xf32>
    %8 = "tf.Sin"(%7) {_tpu_replicate = "cluster_main", _xla_outside_compilation = "0", device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %9 = "tf.AddV2"(%8, %3) {_tpu_replicate = "cluster_main", device = ""} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    "tf.AssignVariableOp"(%arg2, %9) <{validate_shape = true}> {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_main", device = ""} : (tensor<*x!tf_type.resource>, tensor<*xf32>) -> ()
    %10 = "tf.ReadVariableOp"(%arg2) {_tpu_replicate = "cluster_main", device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %11 = "tf.Mul"(%10, %cst_0) {_tpu_replicate = "cluster_main", device = ""} : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
    %12 = "tf.ReadVariableOp"(%arg2) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %13 = "tf.AddV2"(%12, %cst_1) {device = ""} : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
    "tf.AssignVariableOp"(%arg1, %13) <{validate_shape = true}> {device = ""} : (tensor<*x!tf_type.resource>, tensor<*xf32>) -> ()
    %14 = "tf.ReadVariableOp"(%arg1) {_tpu_replicate = "cluster_main_1", device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %15 = "tf.Mul"(%14, %5) {_tpu_replicate = "cluster_main_1", device = ""} : (tensor<*xf32>, tensor<4xf32>) -> tensor<*xf32>
    %16 = "tf.Cos"(%15) {_tpu_replicate = "cluster_main_1", _xla_outside_compilation = "0", device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %17 = "tf.Mul"(%16, %cst) {_tpu_replicate = "cluster_main_1", device = ""} : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
    "tf.AssignSubVariableOp"(%arg2, %17) {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_main_1", device = ""} : (tensor<*x!tf_type.resource>, tensor<*xf32>) -> ()
    %18 = "tf.ReadVariableOp"(%arg2) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %19 = "tf.Identity"(%18) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %20 = "tf.ReadVariableOp"(%arg2) {_tpu_replicate = "cluster_main_1", device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %21 = "tf.AddV2"(%20, %5) {_tpu_replicate = "cluster_main_1", device = ""} : (tensor<*xf32>, tensor<4xf32>) -> tensor<*xf32>
    %22 = "tf.ReadVariableOp"(%arg1) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %23 = "tf.Identity"(%22) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %24 = "tf.Identity"(%13) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %25 = "tf.Identity"(%19) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %26 = "tf.Identity"(%23) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %27 = "tf.Identity"(%21) {_tpu_output_identity = true, _tpu_replicate = "cluster_main_1", device = "/device:TPU_REPLICATED_CORE:0"} : (tensor<*xf32>) -> tensor<*xf32>
    %28 = "tf.Identity"(%11) {_tpu_output_identity = true, _tpu_replicate = "cluster_main", device = "/device:TPU_REPLICATED_CORE:0"} : (tensor<*xf32>) -> tensor<*xf32>
    %29 = "tf.TPUReplicatedOutput"(%28) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %30 = "tf.Identity"(%29) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %31 = "tf.Identity"(%30) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %32 = "tf.TPUReplicatedOutput"(%27) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %33 = "tf.Identity"(%32) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %34 = "tf.Identity"(%33) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    return %31, %24, %34, %25, %26 : tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>
  }
}
