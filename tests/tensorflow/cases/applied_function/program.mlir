module attributes {tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 2474 : i32}} {
  func.func @__inference_main_4811(%arg0: tensor<4xf32> {tf._user_specified_name = "args_0"}) -> tensor<4xf32> attributes {allow_soft_placement = false, tf.entry_function = {control_outputs = "", inputs = "args_0", outputs = "identity_1_RetVal"}} {
    %cst = "tf.Const"() <{value = dense<2.000000e+00> : tensor<f32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<f32>
    %cst_0 = "tf.Const"() <{value = dense<0> : tensor<i32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<i32>
    "tf.TPUReplicateMetadata"() <{allow_soft_placement = false, computation_shape = [], device_assignment = [], host_compute_core = [], num_cores_per_replica = 1 : i64, num_replicas = 1 : i64, padding_map = [], step_marker_location = "STEP_MARK_AT_ENTRY", topology = "", tpu_compile_options_proto = "", use_shardy_partitioner = false, use_spmd_for_xla_partitioning = true, use_tpu = true}> {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_main", device = ""} : () -> ()
    %0 = "tf.TPUCompilationResult"() {_tpu_compilation_status = "cluster_main", device = ""} : () -> tensor<!tf_type.string>
    %1 = "tf.TPUReplicatedInput"(%arg0) <{index = -1 : i64, is_mirrored_variable = false, is_packed = false}> {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %2 = "tf.Identity"(%1) {_tpu_input_identity = true, _tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %3 = "tf.XlaVariadicSort"(%2, %cst_0) <{comparator = @"__inference_<lambda>_47950", is_stable = true}> {_tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>, tensor<i32>) -> tensor<4xf32>
    %4 = "tf.Sin"(%3) {_tpu_replicate = "cluster_main", _xla_outside_compilation = "0", device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %5 = "tf.Mul"(%4, %cst) {_tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
    %6 = "tf.Identity"(%5) {_tpu_output_identity = true, _tpu_replicate = "cluster_main", device = "/device:TPU_REPLICATED_CORE:0"} : (tensor<4xf32>) -> tensor<4xf32>
    %7 = "tf.TPUReplicatedOutput"(%6) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %8 = "tf.Identity"(%7) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %9 = "tf.Identity"(%8) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    return %9 : tensor<4xf32>
  }
  func.func private @"__inference_<lambda>_47950"(%arg0: tensor<f32> {tf._user_specified_name = "a"}, %arg1: tensor<f32> {tf._user_specified_name = "b"}) -> tensor<i1> attributes {tf._construction_context = "kEagerRuntime"} {
    %0 = "tf.Greater"(%arg0, %arg1) {device = ""} : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %1 = "tf.Identity"(%0) {device = ""} : (tensor<i1>) -> tensor<i1>
    return %1 : tensor<i1>
  }
}
