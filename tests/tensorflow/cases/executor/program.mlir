module attributes {tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 2474 : i32}} {
  func.func @__inference_main_236(%arg0: tensor<4xf32> {tf._user_specified_name = "args_0"}) -> tensor<*xf32> attributes {allow_soft_placement = false, tf.entry_function = {control_outputs = "", inputs = "args_0", outputs = "identity_1_RetVal"}} {
    %0 = tf_executor.graph {
      %outputs, %control = tf_executor.island wraps "tf.TPUReplicatedInput"(%arg0) <{index = -1 : i64, is_mirrored_variable = false, is_packed = false}> {device = ""} : (tensor<4xf32>) -> tensor<*xf32>
      %control_0 = tf_executor.island wraps "tf.NoOp"() {_pivot_for_cluster = "cluster_main", device = ""} : () -> ()
      %control_1 = tf_executor.island(%control_0) wraps "tf.NoOp"() {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_main", device = ""} : () -> ()
      %control_2 = tf_executor.island(%control_0) wraps "tf.TPUReplicateMetadata"() <{allow_soft_placement = false, computation_shape = [], device_assignment = [], host_compute_core = [], num_cores_per_replica = 1 : i64, num_replicas = 1 : i64, padding_map = [], step_marker_location = "STEP_MARK_AT_ENTRY", topology = "", tpu_compile_options_proto = "", use_shardy_partitioner = false, use_spmd_for_xla_partitioning = true, use_tpu = true}> {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_main", device = ""} : () -> ()
      %outputs_3, %control_4 = tf_executor.island(%control_2) wraps "tf.Const"() <{value = dense<0> : tensor<i32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<i32>
      %outputs_5, %control_6 = tf_executor.island(%control_2) wraps "tf.TPUCompilationResult"() {_tpu_compilation_status = "cluster_main", device = ""} : () -> tensor<!tf_type.string>
      %outputs_7, %control_8 = tf_executor.island(%control_2) wraps "tf.Identity"(%outputs) {_tpu_input_identity = true, _tpu_replicate = "cluster_main", device = ""} : (tensor<*xf32>) -> tensor<*xf32>
      %outputs_9, %control_10 = tf_executor.island(%control_2) wraps "tf.Const"() <{value = dense<0> : tensor<i32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<i32>
      %outputs_11, %control_12 = tf_executor.island(%control_2) wraps "tf.Const"() <{value = dense<-1> : tensor<i32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<i32>
      %outputs_13:4, %control_14 = tf_executor.island wraps "tf.While"(%outputs_9, %outputs_11, %outputs_3, %outputs_7) <{body = @while_body_1840, cond = @while_cond_1830, is_stateless = true, parallel_iterations = 10 : i64, shape_invariant}> {T = [i32, i32, i32, f32], _num_original_outputs = 4 : i64, _read_only_resource_inputs = [], _tpu_replicate = "cluster_main", _xla_propagate_compile_time_consts = true, device = "", output_shapes = [#tf_type.shape<>, #tf_type.shape<>, #tf_type.shape<>, #tf_type.shape<4>]} : (tensor<i32>, tensor<i32>, tensor<i32>, tensor<*xf32>) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<4xf32>)
      %outputs_15, %control_16 = tf_executor.island wraps "tf.Identity"(%outputs_13#3) {_tpu_output_identity = true, _tpu_replicate = "cluster_main", device = "/device:TPU_REPLICATED_CORE:0"} : (tensor<4xf32>) -> tensor<*xf32>
      %outputs_17, %control_18 = tf_executor.island wraps "tf.TPUReplicatedOutput"(%outputs_15) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
      %outputs_19, %control_20 = tf_executor.island(%control_1) wraps "tf.Identity"(%outputs_17) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
      %outputs_21, %control_22 = tf_executor.island wraps "tf.Identity"(%outputs_19) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
      tf_executor.fetch %outputs_21 : tensor<*xf32>
    }
    return %0 : tensor<*xf32>
  }
  func.func private @while_body_1840(%arg0: tensor<i32> {tf._user_specified_name = "while/loop_counter"}, %arg1: tensor<i32> {tf._user_specified_name = "while/maximum_iterations"}, %arg2: tensor<i32>, %arg3: tensor<4xf32>) -> (tensor<*xi32>, tensor<*xi32>, tensor<*xi32>, tensor<*xf32>) attributes {tf._construction_context = "kEagerRuntime"} {
    %0:4 = tf_executor.graph {
      %outputs, %control = tf_executor.island wraps "tf.Const"() <{value = dense<0> : tensor<i32>}> {device = ""} : () -> tensor<i32>
      %outputs_0, %control_1 = tf_executor.island wraps "tf.Const"() <{value = dense<1> : tensor<i32>}> {device = ""} : () -> tensor<i32>
      %outputs_2, %control_3 = tf_executor.island wraps "tf.Const"() <{value = dense<5.000000e-01> : tensor<f32>}> {device = ""} : () -> tensor<f32>
      %outputs_4, %control_5 = tf_executor.island wraps "tf.Const"() <{value = dense<1> : tensor<i32>}> {device = ""} : () -> tensor<i32>
      %outputs_6, %control_7 = tf_executor.island wraps "tf.Const"() <{value = dense<2> : tensor<i32>}> {device = ""} : () -> tensor<i32>
      %outputs_8, %control_9 = tf_executor.island wraps "tf.AddV2"(%arg2, %outputs_0) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<*xi32>
      %outputs_10, %control_11 = tf_executor.island wraps "tf.Identity"(%outputs_8) {device = ""} : (tensor<*xi32>) -> tensor<*xi32>
      %outputs_12, %control_13 = tf_executor.island wraps "tf.FloorMod"(%arg2, %outputs_6) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<*xi32>
      %outputs_14, %control_15 = tf_executor.island wraps "tf.Equal"(%outputs_12, %outputs) <{incompatible_shape_error = true}> {device = ""} : (tensor<*xi32>, tensor<i32>) -> tensor<*xi1>
      %outputs_16, %control_17 = tf_executor.island wraps "tf.If"(%outputs_14, %arg3) <{else_branch = @while_cond_false_2070, is_stateless = true, then_branch = @while_cond_true_2060}> {Tcond = i1, Tin = [f32], Tout = [f32], _read_only_resource_inputs = [], _xla_propagate_compile_time_consts = true, device = "", output_shapes = [#tf_type.shape<4>]} : (tensor<*xi1>, tensor<4xf32>) -> tensor<*xf32>
      %outputs_18, %control_19 = tf_executor.island wraps "tf.Identity"(%outputs_16) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
      %outputs_20, %control_21 = tf_executor.island wraps "tf.AddV2"(%outputs_2, %outputs_18) {device = ""} : (tensor<f32>, tensor<*xf32>) -> tensor<*xf32>
      %outputs_22, %control_23 = tf_executor.island wraps "tf.Identity"(%outputs_20) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
      %outputs_24, %control_25 = tf_executor.island wraps "tf.AddV2"(%arg0, %outputs_4) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<*xi32>
      %outputs_26, %control_27 = tf_executor.island wraps "tf.Identity"(%outputs_24) {device = ""} : (tensor<*xi32>) -> tensor<*xi32>
      %outputs_28, %control_29 = tf_executor.island wraps "tf.Identity"(%arg1) {device = ""} : (tensor<i32>) -> tensor<*xi32>
      tf_executor.fetch %outputs_26, %outputs_28, %outputs_10, %outputs_22 : tensor<*xi32>, tensor<*xi32>, tensor<*xi32>, tensor<*xf32>
    }
    return %0#0, %0#1, %0#2, %0#3 : tensor<*xi32>, tensor<*xi32>, tensor<*xi32>, tensor<*xf32>
  }
  func.func private @while_cond_1830(%arg0: tensor<i32> {tf._user_specified_name = "while/loop_counter"}, %arg1: tensor<i32> {tf._user_specified_name = "while/maximum_iterations"}, %arg2: tensor<i32>, %arg3: tensor<4xf32>) -> tensor<*xi1> attributes {tf._construction_context = "kEagerRuntime"} {
    %0 = tf_executor.graph {
      %outputs, %control = tf_executor.island wraps "tf.Const"() <{value = dense<6> : tensor<i32>}> {device = ""} : () -> tensor<i32>
      %outputs_0, %control_1 = tf_executor.island wraps "tf.Less"(%arg2, %outputs) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<*xi1>
      %outputs_2, %control_3 = tf_executor.island wraps "tf.Identity"(%outputs_0) {device = ""} : (tensor<*xi1>) -> tensor<*xi1>
      tf_executor.fetch %outputs_2 : tensor<*xi1>
    }
    return %0 : tensor<*xi1>
  }
  func.func private @while_cond_false_2070(%arg0: tensor<4xf32> {tf._user_specified_name = "while/Placeholder_1"}) -> tensor<*xf32> attributes {tf._construction_context = "kEagerRuntime"} {
    %0 = tf_executor.graph {
      %outputs, %control = tf_executor.island wraps "tf.Identity"(%arg0) {device = ""} : (tensor<4xf32>) -> tensor<*xf32>
      tf_executor.fetch %outputs : tensor<*xf32>
    }
    return %0 : tensor<*xf32>
  }
  func.func private @while_cond_true_2060(%arg0: tensor<4xf32> {tf._user_specified_name = "while/Placeholder_1"}) -> tensor<*xf32> attributes {tf._construction_context = "kEagerRuntime"} {
    %0 = tf_executor.graph {
      %outputs, %control = tf_executor.island wraps "tf.Const"() <{value = dense<2.000000e+00> : tensor<f32>}> {device = ""} : () -> tensor<f32>
      %outputs_0, %control_1 = tf_executor.island wraps "tf.Mul"(%arg0, %outputs) {device = ""} : (tensor<4xf32>, tensor<f32>) -> tensor<*xf32>
      %outputs_2, %control_3 = tf_executor.island wraps "tf.Sin"(%outputs_0) {_xla_outside_compilation = "0", device = ""} : (tensor<*xf32>) -> tensor<*xf32>
      %outputs_4, %control_5 = tf_executor.island wraps "tf.Identity"(%outputs_2) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
      tf_executor.fetch %outputs_4 : tensor<*xf32>
    }
    return %0 : tensor<*xf32>
  }
}
