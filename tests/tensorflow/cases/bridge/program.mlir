module attributes {tf.devices = ["/job:localhost/replica:0/task:0/device:CPU:0", "/job:localhost/replica:0/task:0/device:TPU_SYSTEM:0", "/job:localhost/replica:0/task:0/device:TPU:0"], tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 2474 : i32}} {
  func.func @__inference_main_764(%arg0: tensor<4xf32> {tf._user_specified_name = "args_0"}) -> tensor<4xf32> attributes {allow_soft_placement = false, tf.entry_function = {control_outputs = "", inputs = "args_0", outputs = "identity_1_RetVal"}} {
    %0 = "tf.TPUCompilationResult"() {_tpu_compilation_status = "cluster_main", device = ""} : () -> tensor<!tf_type.string>
    %1 = "tf_device.parallel_execute"() ({
      "tf_device.launch"() <{device = "/job:localhost/replica:0/task:0/device:CPU:0"}> ({
        %4 = "tf._XlaCompileMlirPlaceholderProgramKey"() : () -> tensor<3x!tf_type.string>
        "tf.WhileRegion"() <{is_stateless = false, parallel_iterations = 10 : i64}> ({
          %5 = "tf._XlaRecvAtHost"(%4) <{device_ordinal = 0 : i64, device_type = "TPU", key = "while_condition_channel_1"}> {_xla_has_host_transfer = true} : (tensor<3x!tf_type.string>) -> tensor<i1>
          "tf.Yield"(%5) : (tensor<i1>) -> ()
        }, {
          %5 = "tf._XlaRecvAtHost"(%4) <{device_ordinal = 0 : i64, device_type = "TPU", key = "if_predicate_channel_2"}> {_xla_has_host_transfer = true} : (tensor<3x!tf_type.string>) -> tensor<i1>
          "tf.IfRegion"(%5) <{_else_func_name = "while_cond_false_7350", _then_func_name = "while_cond_true_7340", is_stateless = false}> ({
            %6 = "tf._XlaRecvAtHost"(%4) <{device_ordinal = 0 : i64, device_type = "TPU", key = "host_compute_channel_0_args"}> {_xla_has_host_transfer = true} : (tensor<3x!tf_type.string>) -> tensor<4xf32>
            %7 = "tf.Sin"(%6) : (tensor<4xf32>) -> tensor<4xf32>
            "tf._XlaSendFromHost"(%7, %4) <{device_ordinal = 0 : i64, device_type = "TPU", key = "host_compute_channel_0_retvals"}> {_xla_has_host_transfer = true} : (tensor<4xf32>, tensor<3x!tf_type.string>) -> ()
            "tf.Yield"() : () -> ()
          }, {
            "tf.Yield"() : () -> ()
          }) : (tensor<i1>) -> ()
          "tf.Yield"() : () -> ()
        }) : () -> ()
        tf_device.return
      }) : () -> ()
      tf_device.return
    }, {
      %4 = "tf_device.cluster_func"(%arg0) <{func = @_func}> {_dynamic_arg_index = [], _has_manual_control_dependencies = true, _replication_info = "cluster_main", _xla_compile_device_type = "TPU", allow_soft_placement = false, computation_shape = [], device = "", device_assignment = [], host_compute_core = [], input_sharding_configuration = [""], num_cores_per_replica = 1 : i64, output_sharding_configuration = [""], padding_map = [], step_marker_location = "STEP_MARK_AT_ENTRY", topology = "", tpu_compile_options_proto = "", use_shardy_partitioner = false, use_spmd_for_xla_partitioning = true, use_tpu = true} : (tensor<4xf32>) -> tensor<4xf32>
      tf_device.return %4 : tensor<4xf32>
    }) : () -> tensor<4xf32>
    %2 = "tf.Identity"(%1) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %3 = "tf.Identity"(%2) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    return %3 : tensor<4xf32>
  }
  func.func private @_func(%arg0: tensor<4xf32> {mhlo.sharding = ""}) -> (tensor<4xf32> {mhlo.sharding = ""}) {
    %cst = "tf.Const"() <{value = dense<5.000000e-01> : tensor<f32>}> : () -> tensor<f32>
    %cst_0 = "tf.Const"() <{value = dense<2.000000e+00> : tensor<f32>}> : () -> tensor<f32>
    %cst_1 = "tf.Const"() <{value = dense<0> : tensor<i32>}> : () -> tensor<i32>
    %cst_2 = "tf.Const"() <{value = dense<2> : tensor<i32>}> : () -> tensor<i32>
    %cst_3 = "tf.Const"() <{value = dense<1> : tensor<i32>}> : () -> tensor<i32>
    %cst_4 = "tf.Const"() <{value = dense<6> : tensor<i32>}> : () -> tensor<i32>
    %0:3 = "tf.WhileRegion"(%cst_1, %cst_1, %arg0) <{is_stateless = false, parallel_iterations = 10 : i64}> ({
    ^bb0(%arg1: tensor<i32>, %arg2: tensor<i32>, %arg3: tensor<4xf32>):
      %1 = "tf.Less"(%arg2, %cst_4) : (tensor<i32>, tensor<i32>) -> tensor<i1>
      "tf.XlaSendToHost"(%1) <{key = "while_condition_channel_1"}> : (tensor<i1>) -> ()
      "tf.Yield"(%1) : (tensor<i1>) -> ()
    }, {
    ^bb0(%arg1: tensor<i32>, %arg2: tensor<i32>, %arg3: tensor<4xf32>):
      %1 = "tf.AddV2"(%arg2, %cst_3) : (tensor<i32>, tensor<i32>) -> tensor<i32>
      %2 = "tf.FloorMod"(%arg2, %cst_2) : (tensor<i32>, tensor<i32>) -> tensor<i32>
      %3 = "tf.Equal"(%2, %cst_1) <{incompatible_shape_error = true}> : (tensor<i32>, tensor<i32>) -> tensor<i1>
      "tf._XlaHostComputeMlir"(%3) <{host_mlir_module = "", recv_key = "host_compute_channel_2_retvals", send_key = "if_predicate_channel_2"}> : (tensor<i1>) -> ()
      %4 = "tf.IfRegion"(%3) <{_else_func_name = "while_cond_false_7350", _then_func_name = "while_cond_true_7340", is_stateless = false}> ({
        %7 = "tf.Mul"(%arg3, %cst_0) : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
        %8 = "tf._XlaHostComputeMlir"(%7) <{host_mlir_module = "", recv_key = "host_compute_channel_0_retvals", send_key = "host_compute_channel_0_args"}> : (tensor<4xf32>) -> tensor<4xf32>
        "tf.Yield"(%8) : (tensor<4xf32>) -> ()
      }, {
        "tf.Yield"(%arg3) : (tensor<4xf32>) -> ()
      }) {_read_only_resource_inputs = [], _xla_propagate_compile_time_consts = true} : (tensor<i1>) -> tensor<4xf32>
      %5 = "tf.AddV2"(%4, %cst) : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
      %6 = "tf.AddV2"(%arg1, %cst_3) : (tensor<i32>, tensor<i32>) -> tensor<i32>
      "tf.Yield"(%6, %1, %5) : (tensor<i32>, tensor<i32>, tensor<4xf32>) -> ()
    }) {_num_original_outputs = 4 : i64, _read_only_resource_inputs = [], _xla_propagate_compile_time_consts = true} : (tensor<i32>, tensor<i32>, tensor<4xf32>) -> (tensor<i32>, tensor<i32>, tensor<4xf32>)
    return %0#2 : tensor<4xf32>
  }
}
