module attributes {tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 2474 : i32}} {
  func.func @__inference_main_4678(%arg0: tensor<4xf32> {tf._user_specified_name = "args_0"}) -> tensor<4xf32> attributes {allow_soft_placement = false, tf.entry_function = {control_outputs = "Assert/Assert", inputs = "args_0", outputs = "identity_1_RetVal"}} {
    %cst = "tf.Const"() <{value = dense<2.000000e+00> : tensor<f32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<f32>
    %cst_0 = "tf.Const"() <{value = dense<1.000000e+00> : tensor<f32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<f32>
    %cst_1 = "tf.Const"() <{value = dense<0.000000e+00> : tensor<f32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<f32>
    %cst_2 = "tf.Const"() <{value = dense<0> : tensor<1xi32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<1xi32>
    %cst_3 = "tf.Const"() <{value = dense<"the sum is not positive"> : tensor<!tf_type.string>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<!tf_type.string>
    "tf.TPUReplicateMetadata"() <{allow_soft_placement = false, computation_shape = [], device_assignment = [], host_compute_core = [], num_cores_per_replica = 1 : i64, num_replicas = 1 : i64, padding_map = [], step_marker_location = "STEP_MARK_AT_ENTRY", topology = "", tpu_compile_options_proto = "", use_shardy_partitioner = false, use_spmd_for_xla_partitioning = true, use_tpu = true}> {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_main", device = ""} : () -> ()
    %0 = "tf.TPUCompilationResult"() {_tpu_compilation_status = "cluster_main", device = ""} : () -> tensor<!tf_type.string>
    %1 = "tf.TPUReplicatedInput"(%arg0) <{index = -1 : i64, is_mirrored_variable = false, is_packed = false}> {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %2 = "tf.Identity"(%1) {_tpu_input_identity = true, _tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %3 = "tf.AddV2"(%2, %cst_0) {_tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
    %4 = "tf.Mul"(%2, %cst) {_tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
    %5 = "tf.Sum"(%4, %cst_2) <{keep_dims = false}> {_tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>, tensor<1xi32>) -> tensor<f32>
    %6 = "tf.Greater"(%5, %cst_1) {_tpu_replicate = "cluster_main", device = ""} : (tensor<f32>, tensor<f32>) -> tensor<i1>
    "tf.Assert"(%6, %cst_3) <{summarize = 3 : i64}> {_tpu_replicate = "cluster_main", device = ""} : (tensor<i1>, tensor<!tf_type.string>) -> ()
    %7 = "tf.Identity"(%3) {_tpu_output_identity = true, _tpu_replicate = "cluster_main", device = "/device:TPU_REPLICATED_CORE:0"} : (tensor<4xf32>) -> tensor<4xf32>
    %8 = "tf.TPUReplicatedOutput"(%7) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %9 = "tf.Identity"(%8) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %10 = "tf.Identity"(%9) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    return %10 : tensor<4xf32>
  }
}
