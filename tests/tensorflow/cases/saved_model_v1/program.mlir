module attributes {tf.versions = {bad_consumers = [], min_consumer = 12 : i32, producer = 2474 : i32}, tf_saved_model.semantics} {
  "tf_saved_model.global_tensor"() <{is_mutable, sym_name = "Variable", type = tensor<f32>, value = dense<3.000000e+00> : tensor<f32>}> : () -> ()
  "tf_saved_model.global_tensor"() <{is_mutable, sym_name = "Variable_1", type = tensor<4xf32>, value = dense<[1.500000e+00, -2.500000e-01, 3.000000e+00, 2.500000e-01]> : tensor<4xf32>}> : () -> ()
  "tf_saved_model.session_initializer"() <{initializers = [@NoOp]}> : () -> ()
  func.func @NoOp() attributes {tf_saved_model.exported_names = ["__tf_saved_model_session_initializer_NoOp"], tf_saved_model.initializer_type = "init_op"} {
    return
  }
  func.func @step(%arg0: tensor<4xf32> {tf_saved_model.index_path = ["args_0"]}, %arg1: tensor<!tf_type.resource<tensor<f32>>> {tf_saved_model.bound_input = @Variable}, %arg2: tensor<!tf_type.resource<tensor<4xf32>>> {tf_saved_model.bound_input = @Variable_1}) -> (tensor<4xf32> {tf_saved_model.index_path = ["output_1"]}, tensor<4xf32> {tf_saved_model.index_path = ["output_0"]}, tensor<f32> {tf_saved_model.index_path = ["output_2"]}) attributes {tf.entry_function = {control_outputs = "", inputs = "step_args_0:0", outputs = "StatefulPartitionedCall:1,StatefulPartitionedCall:0,StatefulPartitionedCall:2"}, tf_saved_model.exported_names = ["step"]} {
    %0:3 = "tf.StatefulPartitionedCall"(%arg0, %arg1, %arg2) <{config = "", config_proto = "", executor_type = "", f = @__inference_signature_wrapper_main_5860}> {_collective_manager_ids = [], _read_only_resource_inputs = [1], device = ""} : (tensor<4xf32>, tensor<!tf_type.resource<tensor<f32>>>, tensor<!tf_type.resource<tensor<4xf32>>>) -> (tensor<4xf32>, tensor<4xf32>, tensor<f32>)
    return %0#1, %0#0, %0#2 : tensor<4xf32>, tensor<4xf32>, tensor<f32>
  }
  func.func private @__inference_main_5720(%arg0: tensor<4xf32> {tf._user_specified_name = "args_0"}, %arg1: tensor<!tf_type.resource<tensor<f32>>> {tf._user_specified_name = "resource"}, %arg2: tensor<!tf_type.resource<tensor<4xf32>>> {tf._user_specified_name = "resource"}) -> (tensor<4xf32>, tensor<4xf32>, tensor<f32>) attributes {tf._construction_context = "kEagerRuntime", tf._input_shapes = [#tf_type.shape<4>, #tf_type.shape<>, #tf_type.shape<>], tf._original_func_name = "__inference_main_572", tf.signature.is_stateful} {
    %cst = "tf.Const"() <{value = dense<2.000000e+00> : tensor<f32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<f32>
    %0 = "tf.TPUReplicatedInput"(%arg0) <{index = -1 : i64, is_mirrored_variable = false, is_packed = false}> {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    "tf.TPUReplicateMetadata"() <{allow_soft_placement = false, computation_shape = [], device_assignment = [], host_compute_core = [], num_cores_per_replica = 1 : i64, num_replicas = 1 : i64, padding_map = [], step_marker_location = "STEP_MARK_AT_ENTRY", topology = "", tpu_compile_options_proto = "", use_shardy_partitioner = false, use_spmd_for_xla_partitioning = true, use_tpu = true}> {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_main", device = ""} : () -> ()
    %1 = "tf.TPUCompilationResult"() {_tpu_compilation_status = "cluster_main", device = ""} : () -> tensor<!tf_type.string>
    %2 = "tf.Identity"(%0) {_tpu_input_identity = true, _tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %3 = "tf.ReadVariableOp"(%arg1) {device = ""} : (tensor<!tf_type.resource<tensor<f32>>>) -> tensor<f32>
    %4 = "tf.Identity"(%3) {device = ""} : (tensor<f32>) -> tensor<f32>
    %5 = "tf.ReadVariableOp"(%arg1) {_tpu_replicate = "cluster_main", device = ""} : (tensor<!tf_type.resource<tensor<f32>>>) -> tensor<f32>
    %6 = "tf.Mul"(%2, %5) {_tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
    %7 = "tf.Sin"(%6) {_tpu_replicate = "cluster_main", _xla_outside_compilation = "0", device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %8 = "tf.Mul"(%7, %cst) {_tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
    "tf.AssignAddVariableOp"(%arg2, %8) {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_main", device = ""} : (tensor<!tf_type.resource<tensor<4xf32>>>, tensor<4xf32>) -> ()
    %9 = "tf.ReadVariableOp"(%arg2) {device = ""} : (tensor<!tf_type.resource<tensor<4xf32>>>) -> tensor<4xf32>
    %10 = "tf.Identity"(%9) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %11 = "tf.ReadVariableOp"(%arg2) {_tpu_replicate = "cluster_main", device = ""} : (tensor<!tf_type.resource<tensor<4xf32>>>) -> tensor<4xf32>
    %12 = "tf.Identity"(%10) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %13 = "tf.Identity"(%4) {device = ""} : (tensor<f32>) -> tensor<f32>
    %14 = "tf.AddV2"(%11, %2) {_tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    %15 = "tf.Identity"(%14) {_tpu_output_identity = true, _tpu_replicate = "cluster_main", device = "/device:TPU_REPLICATED_CORE:0"} : (tensor<4xf32>) -> tensor<4xf32>
    %16 = "tf.TPUReplicatedOutput"(%15) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %17 = "tf.Identity"(%16) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %18 = "tf.Identity"(%17) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    return %18, %12, %13 : tensor<4xf32>, tensor<4xf32>, tensor<f32>
  }
  func.func private @__inference_signature_wrapper_main_5860(%arg0: tensor<4xf32> {tf._user_specified_name = "args_0"}, %arg1: tensor<!tf_type.resource<tensor<f32>>> {tf._user_specified_name = "576"}, %arg2: tensor<!tf_type.resource<tensor<4xf32>>> {tf._user_specified_name = "578"}) -> (tensor<4xf32>, tensor<4xf32>, tensor<f32>) attributes {tf._construction_context = "kEagerRuntime", tf._input_shapes = [#tf_type.shape<4>, #tf_type.shape<>, #tf_type.shape<>], tf._original_func_name = "__inference_signature_wrapper_main_586", tf.signature.is_stateful} {
    %0:3 = "tf.StatefulPartitionedCall"(%arg0, %arg1, %arg2) <{config = "", config_proto = "", executor_type = "", f = @__inference_main_5720}> {_collective_manager_ids = [], _read_only_resource_inputs = [1], device = ""} : (tensor<4xf32>, tensor<!tf_type.resource<tensor<f32>>>, tensor<!tf_type.resource<tensor<4xf32>>>) -> (tensor<4xf32>, tensor<4xf32>, tensor<f32>)
    %1 = "tf.Identity"(%0#0) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %2 = "tf.Identity"(%0#1) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %3 = "tf.Identity"(%0#2) {device = ""} : (tensor<f32>) -> tensor<f32>
    return %1, %2, %3 : tensor<4xf32>, tensor<4xf32>, tensor<f32>
  }
}
