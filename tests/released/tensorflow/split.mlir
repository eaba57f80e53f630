module attributes {tandem.split_version = 1 : i32, tf.devices = ["/job:localhost/replica:0/task:0/device:CPU:0", "/job:localhost/replica:0/task:0/device:TPU_SYSTEM:0", "/job:localhost/replica:0/task:0/device:TPU:0"], tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 2474 : i32}} {
  func.func public @__inference_main_412(%arg0: tensor<4xf32> {tf._user_specified_name = "args_0"}) -> (tensor<4xf32>) attributes {allow_soft_placement = false, tf.entry_function = {control_outputs = "", inputs = "args_0", outputs = "identity_1_RetVal"}} {
    %0 = "tf.Const"() <{value = dense<2> : tensor<i32>}> : () -> tensor<i32>
    %1 = "tf.Const"() <{value = dense<0.5> : tensor<f32>}> : () -> tensor<f32>
    %2 = "tf.Const"() <{value = dense<1> : tensor<i32>}> : () -> tensor<i32>
    %3 = "tf.Const"() <{value = dense<2.0> : tensor<f32>}> : () -> tensor<f32>
    %4 = "tf.Const"() <{value = dense<6> : tensor<i32>}> : () -> tensor<i32>
    %5 = "tf.Const"() <{value = dense<0> : tensor<i32>}> : () -> tensor<i32>
    %6 = "tf.Const"() <{value = dense<""> : tensor<!tf_type.string>}> : () -> tensor<!tf_type.string>
    %7 = "tf_device.parallel_execute"() ({
      "tf_device.launch"() <{device = "/job:localhost/replica:0/task:0/device:CPU:0"}> ({
        %8 = "tf._XlaCompileMlirPlaceholderProgramKey"() : () -> tensor<3x!tf_type.string>
        %9 = "tf.Const"() <{value = dense<2> : tensor<i32>}> : () -> tensor<i32>
        %10 = "tf.Const"() <{value = dense<1> : tensor<i32>}> : () -> tensor<i32>
        %11 = "tf.Const"() <{value = dense<6> : tensor<i32>}> : () -> tensor<i32>
        %12 = "tf.Const"() <{value = dense<0> : tensor<i32>}> : () -> tensor<i32>
        %13 = "tf.WhileRegion"(%12) <{is_stateless = false, parallel_iterations = 10 : i64}> ({
        ^bb0(%arg1: tensor<i32>):
          %14 = "tf.Less"(%arg1, %11) : (tensor<i32>, tensor<i32>) -> tensor<i1>
          "tf.Yield"(%14) : (tensor<i1>) -> ()
        }, {
        ^bb0(%arg2: tensor<i32>):
          %15 = "tf.AddV2"(%arg2, %10) : (tensor<i32>, tensor<i32>) -> tensor<i32>
          %16 = "tf.FloorMod"(%arg2, %9) : (tensor<i32>, tensor<i32>) -> tensor<i32>
          %17 = "tf.Equal"(%16, %12) <{incompatible_shape_error = true}> : (tensor<i32>, tensor<i32>) -> tensor<i1>
          "tf.IfRegion"(%17) <{is_stateless = false}> ({
            %18 = "tf._XlaRecvAtHost"(%8) <{device_ordinal = 0 : i64, device_type = "TPU", key = "host_compute_channel_0_args"}> {_xla_has_host_transfer = true} : (tensor<3x!tf_type.string>) -> tensor<4xf32>
            %19 = "tf.Sin"(%18) : (tensor<4xf32>) -> tensor<4xf32>
            "tf._XlaSendFromHost"(%19, %8) <{device_ordinal = 0 : i64, device_type = "TPU", key = "host_compute_channel_0_retvals"}> {_xla_has_host_transfer = true} : (tensor<4xf32>, tensor<3x!tf_type.string>) -> ()
            "tf.Yield"() : () -> ()
          }, {
            "tf.Yield"() : () -> ()
          }) : (tensor<i1>) -> ()
          "tf.Yield"(%15) : (tensor<i32>) -> ()
        }) : (tensor<i32>) -> tensor<i32>
        "tf_device.return"() : () -> ()
      }) : () -> ()
      "tf_device.return"() : () -> ()
    }, {
      %20 = "tf_device.cluster_func"(%arg0) <{func = @_func}> {_has_manual_control_dependencies = true, _replication_info = "cluster_main", _xla_compile_device_type = "TPU", allow_soft_placement = false, computation_shape = [], device = "", device_assignment = [], host_compute_core = [], input_sharding_configuration = [""], num_cores_per_replica = 1 : i64, output_sharding_configuration = [""], padding_map = [], step_marker_location = "STEP_MARK_AT_ENTRY", topology = "", tpu_compile_options_proto = "", use_shardy_partitioner = false, use_spmd_for_xla_partitioning = true, use_tpu = true} : (tensor<4xf32>) -> tensor<4xf32>
      "tf_device.return"(%20) : (tensor<4xf32>) -> ()
    }) : () -> tensor<4xf32>
    return %7 : tensor<4xf32>
  }
  func.func private @_func(%arg0: tensor<4xf32> {mhlo.sharding = ""}) -> (tensor<4xf32> {mhlo.sharding = ""}) {
    %0 = "tf.Const"() <{value = dense<2> : tensor<i32>}> : () -> tensor<i32>
    %1 = "tf.Const"() <{value = dense<0.5> : tensor<f32>}> : () -> tensor<f32>
    %2 = "tf.Const"() <{value = dense<1> : tensor<i32>}> : () -> tensor<i32>
    %3 = "tf.Const"() <{value = dense<2.0> : tensor<f32>}> : () -> tensor<f32>
    %4 = "tf.Const"() <{value = dense<6> : tensor<i32>}> : () -> tensor<i32>
    %5 = "tf.Const"() <{value = dense<0> : tensor<i32>}> : () -> tensor<i32>
    %6:2 = "tf.WhileRegion"(%5, %arg0) <{is_stateless = false, parallel_iterations = 10 : i64}> ({
    ^bb0(%arg1: tensor<i32>, %arg2: tensor<4xf32>):
      %7 = "tf.Less"(%arg1, %4) : (tensor<i32>, tensor<i32>) -> tensor<i1>
      "tf.Yield"(%7) : (tensor<i1>) -> ()
    }, {
    ^bb0(%arg3: tensor<i32>, %arg4: tensor<4xf32>):
      %8 = "tf.AddV2"(%arg3, %2) : (tensor<i32>, tensor<i32>) -> tensor<i32>
      %9 = "tf.FloorMod"(%arg3, %0) : (tensor<i32>, tensor<i32>) -> tensor<i32>
      %10 = "tf.Equal"(%9, %5) <{incompatible_shape_error = true}> : (tensor<i32>, tensor<i32>) -> tensor<i1>
      %11 = "tf.IfRegion"(%10) <{is_stateless = false}> ({
        %12 = "tf.Mul"(%arg4, %3) : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
        %13 = "tf._XlaHostComputeMlir"(%12) <{host_mlir_module = "", recv_key = "host_compute_channel_0_retvals", send_key = "host_compute_channel_0_args"}> : (tensor<4xf32>) -> tensor<4xf32>
        "tf.Yield"(%13) : (tensor<4xf32>) -> ()
      }, {
        "tf.Yield"(%arg4) : (tensor<4xf32>) -> ()
      }) : (tensor<i1>) -> tensor<4xf32>
      %14 = "tf.AddV2"(%11, %1) : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
      "tf.Yield"(%8, %14) : (tensor<i32>, tensor<4xf32>) -> ()
    }) : (tensor<i32>, tensor<4xf32>) -> (tensor<i32>, tensor<4xf32>)
    return %6#1 : tensor<4xf32>
  }
}
