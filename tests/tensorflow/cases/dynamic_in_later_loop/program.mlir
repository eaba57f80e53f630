module attributes {tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 2474 : i32}} {
  func.func @__inference_main_1643(%arg0: tensor<4xf32> {tf._user_specified_name = "args_0"}) -> tensor<f32> attributes {allow_soft_placement = false, tf.entry_function = {control_outputs = "", inputs = "args_0", outputs = "identity_1_RetVal"}} {
    %cst = "tf.Const"() <{value = dense<-1> : tensor<i32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<i32>
    %cst_0 = "tf.Const"() <{value = dense<0.000000e+00> : tensor<f32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<f32>
    %cst_1 = "tf.Const"() <{value = dense<0> : tensor<i32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<i32>
    "tf.TPUReplicateMetadata"() <{allow_soft_placement = false, computation_shape = [], device_assignment = [], host_compute_core = [], num_cores_per_replica = 1 : i64, num_replicas = 1 : i64, padding_map = [], step_marker_location = "STEP_MARK_AT_ENTRY", topology = "", tpu_compile_options_proto = "", use_shardy_partitioner = false, use_spmd_for_xla_partitioning = true, use_tpu = true}> {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_main", device = ""} : () -> ()
    %0 = "tf.TPUCompilationResult"() {_tpu_compilation_status = "cluster_main", device = ""} : () -> tensor<!tf_type.string>
    %1 = "tf.TPUReplicatedInput"(%arg0) <{index = -1 : i64, is_mirrored_variable = false, is_packed = false}> {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %2 = "tf.Identity"(%1) {_tpu_input_identity = true, _tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %3 = "tf.Tanh"(%2) {_tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %4 = "tf.Greater"(%3, %cst_0) {_tpu_replicate = "cluster_main", _xla_outside_compilation = "0", device = ""} : (tensor<4xf32>, tensor<f32>) -> tensor<4xi1>
    %5 = "tf.Where"(%4) {_tpu_replicate = "cluster_main", _xla_outside_compilation = "0", device = ""} : (tensor<4xi1>) -> tensor<?x1xi64>
    %6 = "tf.Squeeze"(%5) <{squeeze_dims = [1]}> {_tpu_replicate = "cluster_main", _xla_outside_compilation = "0", device = ""} : (tensor<?x1xi64>) -> tensor<?xi64>
    %7 = "tf.GatherV2"(%3, %6, %cst_1) <{batch_dims = 0 : i64}> {_tpu_replicate = "cluster_main", _xla_outside_compilation = "0", device = ""} : (tensor<4xf32>, tensor<?xi64>, tensor<i32>) -> tensor<?xf32>
    %8:5 = "tf.While"(%cst_1, %cst, %cst_1, %cst_0, %7) <{body = @while_body_16020, cond = @while_cond_16010, is_stateless = true, parallel_iterations = 10 : i64, shape_invariant}> {T = [i32, i32, i32, f32, f32], _num_original_outputs = 5 : i64, _read_only_resource_inputs = [], _tpu_replicate = "cluster_main", _xla_propagate_compile_time_consts = true, device = "", output_shapes = [#tf_type.shape<>, #tf_type.shape<>, #tf_type.shape<>, #tf_type.shape<>, #tf_type.shape<?>]} : (tensor<i32>, tensor<i32>, tensor<i32>, tensor<f32>, tensor<?xf32>) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<f32>, tensor<?xf32>)
    %9 = "tf.Identity"(%8#3) {_tpu_output_identity = true, _tpu_replicate = "cluster_main", device = "/device:TPU_REPLICATED_CORE:0"} : (tensor<f32>) -> tensor<f32>
    %10 = "tf.TPUReplicatedOutput"(%9) {device = ""} : (tensor<f32>) -> tensor<f32>
    %11 = "tf.Identity"(%10) {device = ""} : (tensor<f32>) -> tensor<f32>
    %12 = "tf.Identity"(%11) {device = ""} : (tensor<f32>) -> tensor<f32>
    return %12 : tensor<f32>
  }
  func.func private @while_body_16020(%arg0: tensor<i32> {tf._user_specified_name = "while/loop_counter"}, %arg1: tensor<i32> {tf._user_specified_name = "while/maximum_iterations"}, %arg2: tensor<i32>, %arg3: tensor<f32>, %arg4: tensor<?xf32> {tf._user_specified_name = "boolean_mask/GatherV2"}) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<f32>, tensor<?xf32>) attributes {tf._construction_context = "kEagerRuntime"} {
    %cst = "tf.Const"() <{value = dense<0> : tensor<1xi32>}> {_xla_outside_compilation = "1", device = ""} : () -> tensor<1xi32>
    %cst_0 = "tf.Const"() <{value = dense<1> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %cst_1 = "tf.Const"() <{value = dense<5.000000e-01> : tensor<f32>}> {device = ""} : () -> tensor<f32>
    %0 = "tf.AddV2"(%arg2, %cst_0) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %1 = "tf.Identity"(%0) {device = ""} : (tensor<i32>) -> tensor<i32>
    %2 = "tf.AddV2"(%arg4, %arg3) {_xla_outside_compilation = "1", device = ""} : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
    %3 = "tf.Sum"(%2, %cst) <{keep_dims = false}> {_xla_outside_compilation = "1", device = ""} : (tensor<?xf32>, tensor<1xi32>) -> tensor<f32>
    %4 = "tf.Mul"(%3, %cst_1) {device = ""} : (tensor<f32>, tensor<f32>) -> tensor<f32>
    %5 = "tf.Identity"(%4) {device = ""} : (tensor<f32>) -> tensor<f32>
    %6 = "tf.AddV2"(%arg0, %cst_0) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %7 = "tf.Identity"(%6) {device = ""} : (tensor<i32>) -> tensor<i32>
    %8 = "tf.Identity"(%arg1) {device = ""} : (tensor<i32>) -> tensor<i32>
    return %7, %8, %1, %5, %arg4 : tensor<i32>, tensor<i32>, tensor<i32>, tensor<f32>, tensor<?xf32>
  }
  func.func private @while_cond_16010(%arg0: tensor<i32> {tf._user_specified_name = "while/loop_counter"}, %arg1: tensor<i32> {tf._user_specified_name = "while/maximum_iterations"}, %arg2: tensor<i32>, %arg3: tensor<f32>, %arg4: tensor<?xf32>) -> tensor<i1> attributes {tf._construction_context = "kEagerRuntime"} {
    %cst = "tf.Const"() <{value = dense<3> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %0 = "tf.Less"(%arg2, %cst) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %1 = "tf.Identity"(%0) {device = ""} : (tensor<i1>) -> tensor<i1>
    return %1 : tensor<i1>
  }
}
