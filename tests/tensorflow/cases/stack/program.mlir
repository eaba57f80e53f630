module attributes {tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 2474 : i32}} {
  func.func @__inference_main_4489(%arg0: tensor<4xf32> {tf._user_specified_name = "args_0"}) -> tensor<4xf32> attributes {allow_soft_placement = false, tf.entry_function = {control_outputs = "StackV2,while,while_1", inputs = "args_0", outputs = "identity_1_RetVal"}} {
    %cst = "tf.Const"() <{value = dense<-1> : tensor<i32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<i32>
    %cst_0 = "tf.Const"() <{value = dense<3> : tensor<i32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<i32>
    %cst_1 = "tf.Const"() <{value = dense<0> : tensor<i32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<i32>
    "tf.TPUReplicateMetadata"() <{allow_soft_placement = false, computation_shape = [], device_assignment = [], host_compute_core = [], num_cores_per_replica = 1 : i64, num_replicas = 1 : i64, padding_map = [], step_marker_location = "STEP_MARK_AT_ENTRY", topology = "", tpu_compile_options_proto = "", use_shardy_partitioner = false, use_spmd_for_xla_partitioning = true, use_tpu = true}> {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_main", device = ""} : () -> ()
    %0 = "tf.TPUCompilationResult"() {_tpu_compilation_status = "cluster_main", device = ""} : () -> tensor<!tf_type.string>
    %1 = "tf.TPUReplicatedInput"(%arg0) <{index = -1 : i64, is_mirrored_variable = false, is_packed = false}> {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %2 = "tf.StackV2"(%cst_0) <{elem_type = f32, stack_name = ""}> {_tpu_replicate = "cluster_main", device = ""} : (tensor<i32>) -> tensor<2x!tf_type.resource>
    %3 = "tf.Identity"(%1) {_tpu_input_identity = true, _tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %4:5 = "tf.While"(%cst_1, %cst, %cst_1, %3, %2) <{body = @while_body_44130, cond = @while_cond_44120, is_stateless = false, parallel_iterations = 10 : i64, shape_invariant}> {_num_original_outputs = 5 : i64, _read_only_resource_inputs = [], _tpu_replicate = "cluster_main", _xla_propagate_compile_time_consts = true, device = ""} : (tensor<i32>, tensor<i32>, tensor<i32>, tensor<4xf32>, tensor<2x!tf_type.resource>) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<4xf32>, tensor<2x!tf_type.resource>)
    %5:5 = "tf.While"(%cst_1, %cst, %cst_1, %4#3, %2) <{body = @while_1_body_44480, cond = @while_1_cond_44470, is_stateless = false, parallel_iterations = 10 : i64, shape_invariant}> {_num_original_outputs = 5 : i64, _read_only_resource_inputs = [], _tpu_replicate = "cluster_main", _xla_propagate_compile_time_consts = true, device = ""} : (tensor<i32>, tensor<i32>, tensor<i32>, tensor<4xf32>, tensor<2x!tf_type.resource>) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<4xf32>, tensor<2x!tf_type.resource>)
    %6 = "tf.Identity"(%5#3) {_tpu_output_identity = true, _tpu_replicate = "cluster_main", device = "/device:TPU_REPLICATED_CORE:0"} : (tensor<4xf32>) -> tensor<4xf32>
    %7 = "tf.TPUReplicatedOutput"(%6) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %8 = "tf.Identity"(%7) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %9 = "tf.Identity"(%8) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    return %9 : tensor<4xf32>
  }
  func.func private @while_body_44130(%arg0: tensor<i32> {tf._user_specified_name = "while/loop_counter"}, %arg1: tensor<i32> {tf._user_specified_name = "while/maximum_iterations"}, %arg2: tensor<i32>, %arg3: tensor<4xf32>, %arg4: tensor<2x!tf_type.resource> {tf._user_specified_name = "StackV2"}) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<4xf32>, tensor<2x!tf_type.resource>) attributes {tf._construction_context = "kEagerRuntime", tf.signature.is_stateful} {
    %cst = "tf.Const"() <{value = dense<1> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %0 = "tf.AddV2"(%arg2, %cst) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %1 = "tf.StackPushV2"(%arg4, %arg3) <{swap_memory = false}> {device = ""} : (tensor<2x!tf_type.resource>, tensor<4xf32>) -> tensor<4xf32>
    %2 = "tf.Cos"(%1) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %3 = "tf.Identity"(%0) {device = ""} : (tensor<i32>) -> tensor<i32>
    %4 = "tf.Identity"(%2) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %5 = "tf.AddV2"(%arg0, %cst) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %6 = "tf.Identity"(%5) {device = ""} : (tensor<i32>) -> tensor<i32>
    %7 = "tf.Identity"(%arg1) {device = ""} : (tensor<i32>) -> tensor<i32>
    return %6, %7, %3, %4, %arg4 : tensor<i32>, tensor<i32>, tensor<i32>, tensor<4xf32>, tensor<2x!tf_type.resource>
  }
  func.func private @while_cond_44120(%arg0: tensor<i32> {tf._user_specified_name = "while/loop_counter"}, %arg1: tensor<i32> {tf._user_specified_name = "while/maximum_iterations"}, %arg2: tensor<i32>, %arg3: tensor<4xf32>, %arg4: tensor<2x!tf_type.resource>) -> tensor<i1> attributes {tf._construction_context = "kEagerRuntime"} {
    %cst = "tf.Const"() <{value = dense<3> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %0 = "tf.Less"(%arg2, %cst) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %1 = "tf.Identity"(%0) {device = ""} : (tensor<i1>) -> tensor<i1>
    return %1 : tensor<i1>
  }
  func.func private @while_1_body_44480(%arg0: tensor<i32> {tf._user_specified_name = "while_1/loop_counter"}, %arg1: tensor<i32> {tf._user_specified_name = "while_1/maximum_iterations"}, %arg2: tensor<i32>, %arg3: tensor<4xf32>, %arg4: tensor<2x!tf_type.resource> {tf._user_specified_name = "StackV2"}) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<4xf32>, tensor<2x!tf_type.resource>) attributes {tf._construction_context = "kEagerRuntime", tf.signature.is_stateful} {
    %cst = "tf.Const"() <{value = dense<1> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %cst_0 = "tf.Const"() <{value = dense<5.000000e-01> : tensor<f32>}> {device = ""} : () -> tensor<f32>
    %0 = "tf.AddV2"(%arg2, %cst) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %1 = "tf.Mul"(%arg3, %cst_0) {device = ""} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
    %2 = "tf.StackPopV2"(%arg4) {device = ""} : (tensor<2x!tf_type.resource>) -> tensor<*xf32>
    %3 = "tf.EnsureShape"(%2) <{shape = #tf_type.shape<4>}> {device = ""} : (tensor<*xf32>) -> tensor<4xf32>
    %4 = "tf.AddV2"(%1, %3) {device = ""} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    %5 = "tf.Identity"(%0) {device = ""} : (tensor<i32>) -> tensor<i32>
    %6 = "tf.Identity"(%4) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %7 = "tf.AddV2"(%arg0, %cst) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %8 = "tf.Identity"(%7) {device = ""} : (tensor<i32>) -> tensor<i32>
    %9 = "tf.Identity"(%arg1) {device = ""} : (tensor<i32>) -> tensor<i32>
    return %8, %9, %5, %6, %arg4 : tensor<i32>, tensor<i32>, tensor<i32>, tensor<4xf32>, tensor<2x!tf_type.resource>
  }
  func.func private @while_1_cond_44470(%arg0: tensor<i32> {tf._user_specified_name = "while_1/loop_counter"}, %arg1: tensor<i32> {tf._user_specified_name = "while_1/maximum_iterations"}, %arg2: tensor<i32>, %arg3: tensor<4xf32>, %arg4: tensor<2x!tf_type.resource>) -> tensor<i1> attributes {tf._construction_context = "kEagerRuntime"} {
    %cst = "tf.Const"() <{value = dense<3> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %0 = "tf.Less"(%arg2, %cst) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %1 = "tf.Identity"(%0) {device = ""} : (tensor<i1>) -> tensor<i1>
    return %1 : tensor<i1>
  }
}
