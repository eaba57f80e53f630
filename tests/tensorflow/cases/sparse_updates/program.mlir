module attributes {tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 2474 : i32}} {
  func.func @__inference_main_3552(%arg0: tensor<2x2xf32> {tf._user_specified_name = "args_0"}, %arg1: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_4"}) -> (tensor<2x2xf32>, tensor<*xf32>) attributes {allow_soft_placement = false, tf.entry_function = {control_outputs = "while,Read/ReadVariableOp", inputs = "args_0,while_input_4", outputs = "identity_2_RetVal,identity_3_RetVal"}} {
    %cst = "tf.Const"() <{value = dense<-1> : tensor<i32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<i32>
    %cst_0 = "tf.Const"() <{value = dense<0> : tensor<i32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<i32>
    "tf.TPUReplicateMetadata"() <{allow_soft_placement = false, computation_shape = [], device_assignment = [], host_compute_core = [], num_cores_per_replica = 1 : i64, num_replicas = 1 : i64, padding_map = [], step_marker_location = "STEP_MARK_AT_ENTRY", topology = "", tpu_compile_options_proto = "", use_shardy_partitioner = false, use_spmd_for_xla_partitioning = true, use_tpu = true}> {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_main", device = ""} : () -> ()
    %0 = "tf.TPUCompilationResult"() {_tpu_compilation_status = "cluster_main", device = ""} : () -> tensor<!tf_type.string>
    %1 = "tf.TPUReplicatedInput"(%arg0) <{index = -1 : i64, is_mirrored_variable = false, is_packed = false}> {device = ""} : (tensor<2x2xf32>) -> tensor<2x2xf32>
    %2 = "tf.Identity"(%1) {_tpu_input_identity = true, _tpu_replicate = "cluster_main", device = ""} : (tensor<2x2xf32>) -> tensor<2x2xf32>
    %3:5 = "tf.While"(%cst_0, %cst, %cst_0, %2, %arg1) <{body = @while_body_34710, cond = @while_cond_34700, is_stateless = false, parallel_iterations = 10 : i64, shape_invariant}> {_num_original_outputs = 5 : i64, _read_only_resource_inputs = [], _tpu_replicate = "cluster_main", _xla_propagate_compile_time_consts = true, device = ""} : (tensor<i32>, tensor<i32>, tensor<i32>, tensor<2x2xf32>, tensor<*x!tf_type.resource>) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<2x2xf32>, tensor<!tf_type.resource>)
    %4 = "tf.ReadVariableOp"(%arg1) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %5 = "tf.Identity"(%4) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %6 = "tf.Identity"(%5) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %7 = "tf.Identity"(%3#3) {_tpu_output_identity = true, _tpu_replicate = "cluster_main", device = "/device:TPU_REPLICATED_CORE:0"} : (tensor<2x2xf32>) -> tensor<2x2xf32>
    %8 = "tf.TPUReplicatedOutput"(%7) {device = ""} : (tensor<2x2xf32>) -> tensor<2x2xf32>
    %9 = "tf.Identity"(%8) {device = ""} : (tensor<2x2xf32>) -> tensor<2x2xf32>
    %10 = "tf.Identity"(%9) {device = ""} : (tensor<2x2xf32>) -> tensor<2x2xf32>
    return %10, %6 : tensor<2x2xf32>, tensor<*xf32>
  }
  func.func private @while_body_34710(%arg0: tensor<i32> {tf._user_specified_name = "while/loop_counter"}, %arg1: tensor<i32> {tf._user_specified_name = "while/maximum_iterations"}, %arg2: tensor<i32>, %arg3: tensor<2x2xf32>, %arg4: tensor<*x!tf_type.resource> {tf._user_specified_name = "resource"}) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<*xf32>, tensor<*x!tf_type.resource>) attributes {tf._construction_context = "kEagerRuntime", tf.signature.is_stateful} {
    %cst = "tf.Const"() <{value = dense<0> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %cst_0 = "tf.Const"() <{value = dense<[2, 1]> : tensor<2xi32>}> {device = ""} : () -> tensor<2xi32>
    %cst_1 = "tf.Const"() <{value = dense<3> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %cst_2 = "tf.Const"() <{value = dense<1> : tensor<1xi32>}> {device = ""} : () -> tensor<1xi32>
    %cst_3 = "tf.Const"() <{value = dense<1.250000e-01> : tensor<f32>}> {device = ""} : () -> tensor<f32>
    %cst_4 = "tf.Const"() <{value = dense<1> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %cst_5 = "tf.Const"() <{value = dense<0> : tensor<2xi32>}> {device = ""} : () -> tensor<2xi32>
    %cst_6 = "tf.Const"() <{value = dense<1> : tensor<2xi32>}> {device = ""} : () -> tensor<2xi32>
    %cst_7 = "tf.Const"() <{value = dense<[2, 0]> : tensor<2xi32>}> {device = ""} : () -> tensor<2xi32>
    %0 = "tf.Pack"(%cst, %arg2) <{axis = 0 : i64}> {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<2xi32>
    %1 = "tf.Greater"(%arg2, %cst) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %2 = "tf.Pack"(%arg2, %cst_1) <{axis = 0 : i64}> {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<2xi32>
    %3 = "tf.AddV2"(%arg2, %cst_4) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %4 = "tf.StridedSlice"(%arg3, %cst_6, %cst_7, %cst_6) <{begin_mask = 0 : i64, ellipsis_mask = 0 : i64, end_mask = 2 : i64, new_axis_mask = 0 : i64, shrink_axis_mask = 1 : i64}> {device = ""} : (tensor<2x2xf32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<1xf32>
    "tf.ResourceScatterAdd"(%arg4, %2, %arg3) {device = ""} : (tensor<*x!tf_type.resource>, tensor<2xi32>, tensor<2x2xf32>) -> ()
    %5 = "tf.If"(%1, %arg4, %arg2) <{else_branch = @while_cond_false_34950, is_stateless = false, then_branch = @while_cond_true_34940}> {_read_only_resource_inputs = [], _xla_propagate_compile_time_consts = true, device = ""} : (tensor<i1>, tensor<*x!tf_type.resource>, tensor<i32>) -> tensor<*xf32>
    "tf.ResourceScatterMax"(%arg4, %cst_2, %cst_3) {device = ""} : (tensor<*x!tf_type.resource>, tensor<1xi32>, tensor<f32>) -> ()
    "tf.ResourceStridedSliceAssign"(%arg4, %cst_5, %cst_6, %cst_6, %4) <{begin_mask = 2 : i64, ellipsis_mask = 0 : i64, end_mask = 0 : i64, new_axis_mask = 0 : i64, shrink_axis_mask = 1 : i64}> {device = ""} : (tensor<*x!tf_type.resource>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<1xf32>) -> ()
    %6 = "tf.ResourceGather"(%arg4, %0) <{batch_dims = 0 : i64, validate_indices = true}> {device = ""} : (tensor<*x!tf_type.resource>, tensor<2xi32>) -> tensor<*xf32>
    %7 = "tf.ResourceGatherNd"(%arg4, %cst_0) {device = ""} : (tensor<*x!tf_type.resource>, tensor<2xi32>) -> tensor<*xf32>
    %8 = "tf.Identity"(%7) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %9 = "tf.AddV2"(%6, %8) {device = ""} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %10 = "tf.Identity"(%3) {device = ""} : (tensor<i32>) -> tensor<i32>
    %11 = "tf.Identity"(%9) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %12 = "tf.AddV2"(%arg0, %cst_4) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %13 = "tf.Identity"(%12) {device = ""} : (tensor<i32>) -> tensor<i32>
    %14 = "tf.Identity"(%arg1) {device = ""} : (tensor<i32>) -> tensor<i32>
    return %13, %14, %10, %11, %arg4 : tensor<i32>, tensor<i32>, tensor<i32>, tensor<*xf32>, tensor<*x!tf_type.resource>
  }
  func.func private @while_cond_34700(%arg0: tensor<i32> {tf._user_specified_name = "while/loop_counter"}, %arg1: tensor<i32> {tf._user_specified_name = "while/maximum_iterations"}, %arg2: tensor<i32>, %arg3: tensor<2x2xf32>, %arg4: tensor<*x!tf_type.resource>) -> tensor<i1> attributes {tf._construction_context = "kEagerRuntime"} {
    %cst = "tf.Const"() <{value = dense<3> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %0 = "tf.Less"(%arg2, %cst) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %1 = "tf.Identity"(%0) {device = ""} : (tensor<i1>) -> tensor<i1>
    return %1 : tensor<i1>
  }
  func.func private @while_cond_false_34950(%arg0: tensor<*x!tf_type.resource> {tf._user_specified_name = "resource"}, %arg1: tensor<i32>) -> tensor<*xf32> attributes {tf._construction_context = "kEagerRuntime", tf.signature.is_stateful} {
    %0 = "tf.ReadVariableOp"(%arg0) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %1 = "tf.Identity"(%0) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %2 = "tf.Identity"(%1) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    return %2 : tensor<*xf32>
  }
  func.func private @while_cond_true_34940(%arg0: tensor<*x!tf_type.resource> {tf._user_specified_name = "ref"}, %arg1: tensor<i32> {tf._user_specified_name = "while/Placeholder"}) -> tensor<*xf32> attributes {tf._construction_context = "kEagerRuntime", tf.signature.is_stateful} {
    %cst = "tf.Const"() <{value = dense<7.000000e+00> : tensor<1xf32>}> {device = ""} : () -> tensor<1xf32>
    %cst_0 = "tf.Const"() <{value = dense<0> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %0 = "tf.Pack"(%arg1, %cst_0) <{axis = 0 : i64}> {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<2xi32>
    %1 = "tf.Pack"(%0) <{axis = 0 : i64}> {device = ""} : (tensor<2xi32>) -> tensor<1x2xi32>
    "tf.ResourceScatterNdUpdate"(%arg0, %1, %cst) <{bad_indices_policy = "", use_locking = true}> {_has_manual_control_dependencies = true, device = ""} : (tensor<*x!tf_type.resource>, tensor<1x2xi32>, tensor<1xf32>) -> ()
    %2 = "tf.ReadVariableOp"(%arg0) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %3 = "tf.Identity"(%2) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    return %3 : tensor<*xf32>
  }
}
