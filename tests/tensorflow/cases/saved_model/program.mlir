module attributes {tf.versions = {bad_consumers = [], min_consumer = 12 : i32, producer = 2474 : i32}, tf_saved_model.semantics} {
  "tf_saved_model.global_tensor"() <{is_mutable, sym_name = "__sm_node5__weights.0", type = tensor<4xf32>, value = dense<[1.500000e+00, -2.500000e-01, 3.000000e+00, 2.500000e-01]> : tensor<4xf32>}> {tf_saved_model.exported_names = []} : () -> ()
  "tf_saved_model.global_tensor"() <{is_mutable, sym_name = "__sm_node6__weights.1", type = tensor<f32>, value = dense<3.000000e+00> : tensor<f32>}> {tf_saved_model.exported_names = []} : () -> ()
  func.func @__inference_main_4150(%arg0: tensor<4xf32> {tf._user_specified_name = "args_0", tf_saved_model.index_path = [0]}, %arg1: tensor<!tf_type.resource<tensor<f32>>> {tf._user_specified_name = "resource", tf_saved_model.bound_input = @__sm_node6__weights.1}, %arg2: tensor<!tf_type.resource<tensor<4xf32>>> {tf._user_specified_name = "resource", tf_saved_model.bound_input = @__sm_node5__weights.0}) -> (tensor<4xf32> {tf_saved_model.index_path = [0]}, tensor<4xf32> {tf_saved_model.index_path = [1]}, tensor<f32> {tf_saved_model.index_path = [2]}) attributes {tf._construction_context = "kEagerRuntime", tf._input_shapes = [#tf_type.shape<4>, #tf_type.shape<>, #tf_type.shape<>], tf.signature.is_stateful, tf_saved_model.exported_names = ["step"]} {
    %0 = "tf.Cast"(%arg1) <{Truncate = false}> : (tensor<!tf_type.resource<tensor<f32>>>) -> tensor<!tf_type.resource>
    %1 = "tf.Cast"(%arg2) <{Truncate = false}> : (tensor<!tf_type.resource<tensor<4xf32>>>) -> tensor<!tf_type.resource>
    %2:3 = tf_executor.graph {
      %outputs, %control = tf_executor.island wraps "tf.TPUReplicatedInput"(%arg0) <{index = -1 : i64, is_mirrored_variable = false, is_packed = false}> {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
      %control_0 = tf_executor.island wraps "tf.NoOp"() {_pivot_for_cluster = "cluster_main", device = ""} : () -> ()
      %control_1 = tf_executor.island(%control_0) wraps "tf.NoOp"() {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_main", device = ""} : () -> ()
      %control_2 = tf_executor.island(%control_0) wraps "tf.TPUReplicateMetadata"() <{allow_soft_placement = false, computation_shape = [], device_assignment = [], host_compute_core = [], num_cores_per_replica = 1 : i64, num_replicas = 1 : i64, padding_map = [], step_marker_location = "STEP_MARK_AT_ENTRY", topology = "", tpu_compile_options_proto = "", use_shardy_partitioner = false, use_spmd_for_xla_partitioning = true, use_tpu = true}> {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_main", device = ""} : () -> ()
      %outputs_3, %control_4 = tf_executor.island(%control_2) wraps "tf.TPUCompilationResult"() {_tpu_compilation_status = "cluster_main", device = ""} : () -> tensor<!tf_type.string>
      %outputs_5, %control_6 = tf_executor.island(%control_2) wraps "tf.Const"() <{value = dense<2.000000e+00> : tensor<f32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<f32>
      %outputs_7, %control_8 = tf_executor.island(%control_2) wraps "tf.Identity"(%outputs) {_tpu_input_identity = true, _tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>) -> tensor<4xf32>
      %outputs_9, %control_10 = tf_executor.island wraps "tf.ReadVariableOp"(%0) {device = ""} : (tensor<!tf_type.resource>) -> tensor<f32>
      %outputs_11, %control_12 = tf_executor.island wraps "tf.Identity"(%outputs_9) {device = ""} : (tensor<f32>) -> tensor<f32>
      %outputs_13, %control_14 = tf_executor.island(%control_2) wraps "tf.ReadVariableOp"(%0) {_tpu_replicate = "cluster_main", device = ""} : (tensor<!tf_type.resource>) -> tensor<f32>
      %outputs_15, %control_16 = tf_executor.island wraps "tf.Mul"(%outputs_7, %outputs_13) {_tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
      %outputs_17, %control_18 = tf_executor.island wraps "tf.Sin"(%outputs_15) {_tpu_replicate = "cluster_main", _xla_outside_compilation = "0", device = ""} : (tensor<4xf32>) -> tensor<4xf32>
      %outputs_19, %control_20 = tf_executor.island wraps "tf.Mul"(%outputs_17, %outputs_5) {_tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
      %control_21 = tf_executor.island wraps "tf.AssignAddVariableOp"(%1, %outputs_19) {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_main", device = ""} : (tensor<!tf_type.resource>, tensor<4xf32>) -> ()
      %outputs_22, %control_23 = tf_executor.island(%control_21) wraps "tf.ReadVariableOp"(%1) {device = ""} : (tensor<!tf_type.resource>) -> tensor<4xf32>
      %outputs_24, %control_25 = tf_executor.island wraps "tf.Identity"(%outputs_22) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
      %outputs_26, %control_27 = tf_executor.island(%control_2, %control_21) wraps "tf.ReadVariableOp"(%1) {_tpu_replicate = "cluster_main", device = ""} : (tensor<!tf_type.resource>) -> tensor<4xf32>
      %control_28 = tf_executor.island(%control_14, %control_21, %control_27, %control_23, %control_10) wraps "tf.NoOp"() {device = ""} : () -> ()
      %outputs_29, %control_30 = tf_executor.island(%control_28) wraps "tf.Identity"(%outputs_24) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
      %outputs_31, %control_32 = tf_executor.island(%control_28) wraps "tf.Identity"(%outputs_11) {device = ""} : (tensor<f32>) -> tensor<f32>
      %outputs_33, %control_34 = tf_executor.island wraps "tf.AddV2"(%outputs_26, %outputs_7) {_tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
      %outputs_35, %control_36 = tf_executor.island wraps "tf.Identity"(%outputs_33) {_tpu_output_identity = true, _tpu_replicate = "cluster_main", device = "/device:TPU_REPLICATED_CORE:0"} : (tensor<4xf32>) -> tensor<4xf32>
      %outputs_37, %control_38 = tf_executor.island wraps "tf.TPUReplicatedOutput"(%outputs_35) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
      %outputs_39, %control_40 = tf_executor.island(%control_1) wraps "tf.Identity"(%outputs_37) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
      %outputs_41, %control_42 = tf_executor.island(%control_28) wraps "tf.Identity"(%outputs_39) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
      tf_executor.fetch %outputs_41, %outputs_29, %outputs_31, %control_14, %control_21, %control_27, %control_23, %control_10 : tensor<4xf32>, tensor<4xf32>, tensor<f32>, !tf_executor.control, !tf_executor.control, !tf_executor.control, !tf_executor.control, !tf_executor.control
    }
    return %2#0, %2#1, %2#2 : tensor<4xf32>, tensor<4xf32>, tensor<f32>
  }
  func.func @"__inference_<lambda>_4360"(%arg0: tensor<!tf_type.resource<tensor<4xf32>>> {tf._user_specified_name = "resource", tf_saved_model.bound_input = @__sm_node5__weights.0}) -> (tensor<f32> {tf_saved_model.index_path = []}) attributes {tf._construction_context = "kEagerRuntime", tf._input_shapes = [#tf_type.shape<>], tf.signature.is_stateful, tf_saved_model.exported_names = ["total"]} {
    %0 = "tf.Cast"(%arg0) <{Truncate = false}> : (tensor<!tf_type.resource<tensor<4xf32>>>) -> tensor<!tf_type.resource>
    %1 = tf_executor.graph {
      %outputs, %control = tf_executor.island wraps "tf.Const"() <{value = dense<0> : tensor<1xi32>}> {device = ""} : () -> tensor<1xi32>
      %outputs_0, %control_1 = tf_executor.island wraps "tf.ReadVariableOp"(%0) {device = ""} : (tensor<!tf_type.resource>) -> tensor<4xf32>
      %control_2 = tf_executor.island(%control_1) wraps "tf.NoOp"() {device = ""} : () -> ()
      %outputs_3, %control_4 = tf_executor.island wraps "tf.Sum"(%outputs_0, %outputs) <{keep_dims = false}> {device = ""} : (tensor<4xf32>, tensor<1xi32>) -> tensor<f32>
      %outputs_5, %control_6 = tf_executor.island(%control_2) wraps "tf.Identity"(%outputs_3) {device = ""} : (tensor<f32>) -> tensor<f32>
      tf_executor.fetch %outputs_5, %control_1 : tensor<f32>, !tf_executor.control
    }
    return %1 : tensor<f32>
  }
}
