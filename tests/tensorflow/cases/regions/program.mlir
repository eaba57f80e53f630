module attributes {tf.devices = ["/job:localhost/replica:0/task:0/device:CPU:0", "/job:localhost/replica:0/task:0/device:TPU_SYSTEM:0", "/job:localhost/replica:0/task:0/device:TPU:0"], tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 2474 : i32}} {
  func.func @__inference_main_412(%arg0: tensor<4xf32> {tf._user_specified_name = "args_0"}) -> tensor<4xf32> attributes {allow_soft_placement = false, tf.entry_function = {control_outputs = "", inputs = "args_0", outputs = "identity_1_RetVal"}} {
    %cst = "tf.Const"() <{value = dense<2> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %cst_0 = "tf.Const"() <{value = dense<5.000000e-01> : tensor<f32>}> {device = ""} : () -> tensor<f32>
    %cst_1 = "tf.Const"() <{value = dense<1> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %cst_2 = "tf.Const"() <{value = dense<2.000000e+00> : tensor<f32>}> {device = ""} : () -> tensor<f32>
    %cst_3 = "tf.Const"() <{value = dense<6> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %cst_4 = "tf.Const"() <{value = dense<0> : tensor<i32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<i32>
    "tf.TPUReplicateMetadata"() <{allow_soft_placement = false, computation_shape = [], device_assignment = [], host_compute_core = [], num_cores_per_replica = 1 : i64, num_replicas = 1 : i64, padding_map = [], step_marker_location = "STEP_MARK_AT_ENTRY", topology = "", tpu_compile_options_proto = "", use_shardy_partitioner = false, use_spmd_for_xla_partitioning = true, use_tpu = true}> {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_main", device = ""} : () -> ()
    %0 = "tf.TPUCompilationResult"() {_tpu_compilation_status = "cluster_main", device = ""} : () -> tensor<!tf_type.string>
    %1 = "tf.TPUReplicatedInput"(%arg0) <{index = -1 : i64, is_mirrored_variable = false, is_packed = false}> {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %2 = "tf.Identity"(%1) {_tpu_input_identity = true, _tpu_replicate = "cluster_main", device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %3:3 = "tf.WhileRegion"(%cst_4, %cst_4, %2) <{is_stateless = true, parallel_iterations = 10 : i64, shape_invariant}> ({
    ^bb0(%arg1: tensor<i32>, %arg2: tensor<i32>, %arg3: tensor<4xf32>):
      %8 = "tf.Less"(%arg2, %cst_3) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i1>
      %9 = "tf.Identity"(%8) {device = ""} : (tensor<i1>) -> tensor<i1>
      "tf.Yield"(%9) : (tensor<i1>) -> ()
    }, {
    ^bb0(%arg1: tensor<i32>, %arg2: tensor<i32>, %arg3: tensor<4xf32>):
      %8 = "tf.AddV2"(%arg2, %cst_1) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
      %9 = "tf.Identity"(%8) {device = ""} : (tensor<i32>) -> tensor<i32>
      %10 = "tf.FloorMod"(%arg2, %cst) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
      %11 = "tf.Equal"(%10, %cst_4) <{incompatible_shape_error = true}> {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i1>
      %12 = "tf.IfRegion"(%11) <{_else_func_name = "while_cond_false_3830", _then_func_name = "while_cond_true_3820", is_stateless = true}> ({
        %18 = "tf.Mul"(%arg3, %cst_2) {device = ""} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
        %19 = "tf.Sin"(%18) {_xla_outside_compilation = "0", device = ""} : (tensor<4xf32>) -> tensor<4xf32>
        %20 = "tf.Identity"(%19) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
        "tf.Yield"(%20) : (tensor<4xf32>) -> ()
      }, {
        %18 = "tf.Identity"(%arg3) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
        "tf.Yield"(%18) : (tensor<4xf32>) -> ()
      }) {_read_only_resource_inputs = [], _xla_propagate_compile_time_consts = true, device = ""} : (tensor<i1>) -> tensor<4xf32>
      %13 = "tf.Identity"(%12) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
      %14 = "tf.AddV2"(%13, %cst_0) {device = ""} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
      %15 = "tf.Identity"(%14) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
      %16 = "tf.AddV2"(%arg1, %cst_1) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
      %17 = "tf.Identity"(%16) {device = ""} : (tensor<i32>) -> tensor<i32>
      "tf.Yield"(%17, %9, %15) : (tensor<i32>, tensor<i32>, tensor<4xf32>) -> ()
    }) {_num_original_outputs = 4 : i64, _read_only_resource_inputs = [], _tpu_replicate = "cluster_main", _xla_propagate_compile_time_consts = true, device = ""} : (tensor<i32>, tensor<i32>, tensor<4xf32>) -> (tensor<i32>, tensor<i32>, tensor<4xf32>)
    %4 = "tf.Identity"(%3#2) {_tpu_output_identity = true, _tpu_replicate = "cluster_main", device = "/device:TPU_REPLICATED_CORE:0"} : (tensor<4xf32>) -> tensor<4xf32>
    %5 = "tf.TPUReplicatedOutput"(%4) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %6 = "tf.Identity"(%5) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %7 = "tf.Identity"(%6) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    return %7 : tensor<4xf32>
  }
}
