module attributes {tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 2474 : i32}} {
  func.func @__inference_main_2766(%arg0: tensor<2xf32> {tf._user_specified_name = "args_0"}, %arg1: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_4"}, %arg2: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_5"}, %arg3: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_6"}, %arg4: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_7"}, %arg5: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_8"}, %arg6: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_9"}, %arg7: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_10"}, %arg8: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_11"}, %arg9: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_12"}, %arg10: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_13"}, %arg11: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_14"}, %arg12: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_15"}, %arg13: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_16"}, %arg14: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_17"}, %arg15: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_18"}, %arg16: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_19"}, %arg17: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_20"}, %arg18: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_21"}, %arg19: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_22"}, %arg20: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_23"}, %arg21: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_24"}, %arg22: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_25"}, %arg23: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_26"}, %arg24: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_27"}, %arg25: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_28"}, %arg26: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_29"}, %arg27: tensor<*x!tf_type.resource> {tf._user_specified_name = "input_30"}) -> (tensor<2xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) attributes {allow_soft_placement = false, tf.entry_function = {control_outputs = "while,Read/ReadVariableOp,Read_1/ReadVariableOp,Read_2/ReadVariableOp,Read_3/ReadVariableOp,Read_4/ReadVariableOp,Read_5/ReadVariableOp,Read_6/ReadVariableOp,Read_7/ReadVariableOp,Read_8/ReadVariableOp,Read_9/ReadVariableOp,Read_10/ReadVariableOp,Read_11/ReadVariableOp,Read_12/ReadVariableOp,Read_13/ReadVariableOp,Read_14/ReadVariableOp,Read_15/ReadVariableOp,Read_16/ReadVariableOp,Read_17/ReadVariableOp,Read_18/ReadVariableOp,Read_19/ReadVariableOp,Read_20/ReadVariableOp,Read_21/ReadVariableOp,Read_22/ReadVariableOp,Read_23/ReadVariableOp,Read_24/ReadVariableOp,Read_25/ReadVariableOp,Read_26/ReadVariableOp", inputs = "args_0,while_input_4,while_input_5,while_input_6,while_input_7,while_input_8,while_input_9,while_input_10,while_input_11,while_input_12,while_input_13,while_input_14,while_input_15,while_input_16,while_input_17,while_input_18,while_input_19,while_input_20,while_input_21,while_input_22,while_input_23,while_input_24,while_input_25,while_input_26,while_input_27,while_input_28,while_input_29,while_input_30", outputs = "identity_28_RetVal,identity_29_RetVal,identity_30_RetVal,identity_31_RetVal,identity_32_RetVal,identity_33_RetVal,identity_34_RetVal,identity_35_RetVal,identity_36_RetVal,identity_37_RetVal,identity_38_RetVal,identity_39_RetVal,identity_40_RetVal,identity_41_RetVal,identity_42_RetVal,identity_43_RetVal,identity_44_RetVal,identity_45_RetVal,identity_46_RetVal,identity_47_RetVal,identity_48_RetVal,identity_49_RetVal,identity_50_RetVal,identity_51_RetVal,identity_52_RetVal,identity_53_RetVal,identity_54_RetVal,identity_55_RetVal"}} {
    %cst = "tf.Const"() <{value = dense<-1> : tensor<i32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<i32>
    %cst_0 = "tf.Const"() <{value = dense<0> : tensor<i32>}> {_tpu_replicate = "cluster_main", device = ""} : () -> tensor<i32>
    "tf.TPUReplicateMetadata"() <{allow_soft_placement = false, computation_shape = [], device_assignment = [], host_compute_core = [], num_cores_per_replica = 1 : i64, num_replicas = 1 : i64, padding_map = [], step_marker_location = "STEP_MARK_AT_ENTRY", topology = "", tpu_compile_options_proto = "", use_shardy_partitioner = false, use_spmd_for_xla_partitioning = true, use_tpu = true}> {_has_manual_control_dependencies = true, _tpu_replicate = "cluster_main", device = ""} : () -> ()
    %0 = "tf.TPUCompilationResult"() {_tpu_compilation_status = "cluster_main", device = ""} : () -> tensor<!tf_type.string>
    %1 = "tf.TPUReplicatedInput"(%arg0) <{index = -1 : i64, is_mirrored_variable = false, is_packed = false}> {device = ""} : (tensor<2xf32>) -> tensor<2xf32>
    %2 = "tf.Identity"(%1) {_tpu_input_identity = true, _tpu_replicate = "cluster_main", device = ""} : (tensor<2xf32>) -> tensor<2xf32>
    %3:31 = "tf.While"(%cst_0, %cst, %cst_0, %2, %arg1, %arg2, %arg3, %arg4, %arg5, %arg6, %arg7, %arg8, %arg9, %arg10, %arg11, %arg12, %arg13, %arg14, %arg15, %arg16, %arg17, %arg18, %arg19, %arg20, %arg21, %arg22, %arg23, %arg24, %arg25, %arg26, %arg27) <{body = @while_body_25060, cond = @while_cond_25050, is_stateless = false, parallel_iterations = 10 : i64, shape_invariant}> {_num_original_outputs = 31 : i64, _read_only_resource_inputs = [], _tpu_replicate = "cluster_main", _xla_propagate_compile_time_consts = true, device = ""} : (tensor<i32>, tensor<i32>, tensor<i32>, tensor<2xf32>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<2xf32>, tensor<!tf_type.resource>, tensor<!tf_type.resource>, tensor<!tf_type.resource>, tensor<!tf_type.resource>, tensor<!tf_type.resource>, tensor<!tf_type.resource>, tensor<!tf_type.resource>, tensor<!tf_type.resource>, tensor<!tf_type.resource>, tensor<!tf_type.resource>, tensor<!tf_type.resource>, tensor<!tf_type.resource>, tensor<!tf_type.resource>, tensor<!tf_type.resource>, tensor<!tf_type.resource>, tensor<!tf_type.resource>, tensor<!tf_type.resource>, tensor<!tf_type.resource>, tensor<!tf_type.resource>, tensor<!tf_type.resource>, tensor<!tf_type.resource>, tensor<!tf_type.resource>, tensor<!tf_type.resource>, tensor<!tf_type.resource>, tensor<!tf_type.resource>, tensor<!tf_type.resource>, tensor<!tf_type.resource>)
    %4 = "tf.ReadVariableOp"(%arg1) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %5 = "tf.Identity"(%4) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %6 = "tf.ReadVariableOp"(%arg2) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %7 = "tf.Identity"(%6) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %8 = "tf.ReadVariableOp"(%arg11) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %9 = "tf.Identity"(%8) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %10 = "tf.ReadVariableOp"(%arg12) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %11 = "tf.Identity"(%10) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %12 = "tf.ReadVariableOp"(%arg13) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %13 = "tf.Identity"(%12) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %14 = "tf.ReadVariableOp"(%arg14) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %15 = "tf.Identity"(%14) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %16 = "tf.ReadVariableOp"(%arg15) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %17 = "tf.Identity"(%16) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %18 = "tf.ReadVariableOp"(%arg16) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %19 = "tf.Identity"(%18) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %20 = "tf.ReadVariableOp"(%arg17) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %21 = "tf.Identity"(%20) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %22 = "tf.ReadVariableOp"(%arg18) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %23 = "tf.Identity"(%22) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %24 = "tf.ReadVariableOp"(%arg19) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %25 = "tf.Identity"(%24) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %26 = "tf.ReadVariableOp"(%arg20) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %27 = "tf.Identity"(%26) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %28 = "tf.ReadVariableOp"(%arg3) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %29 = "tf.Identity"(%28) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %30 = "tf.ReadVariableOp"(%arg21) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %31 = "tf.Identity"(%30) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %32 = "tf.ReadVariableOp"(%arg22) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %33 = "tf.Identity"(%32) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %34 = "tf.ReadVariableOp"(%arg23) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %35 = "tf.Identity"(%34) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %36 = "tf.ReadVariableOp"(%arg24) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %37 = "tf.Identity"(%36) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %38 = "tf.ReadVariableOp"(%arg25) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %39 = "tf.Identity"(%38) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %40 = "tf.ReadVariableOp"(%arg26) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %41 = "tf.Identity"(%40) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %42 = "tf.ReadVariableOp"(%arg27) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %43 = "tf.Identity"(%42) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %44 = "tf.ReadVariableOp"(%arg4) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %45 = "tf.Identity"(%44) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %46 = "tf.ReadVariableOp"(%arg5) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %47 = "tf.Identity"(%46) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %48 = "tf.ReadVariableOp"(%arg6) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %49 = "tf.Identity"(%48) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %50 = "tf.ReadVariableOp"(%arg7) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %51 = "tf.Identity"(%50) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %52 = "tf.ReadVariableOp"(%arg8) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %53 = "tf.Identity"(%52) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %54 = "tf.ReadVariableOp"(%arg9) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %55 = "tf.Identity"(%54) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %56 = "tf.ReadVariableOp"(%arg10) {device = ""} : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
    %57 = "tf.Identity"(%56) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %58 = "tf.Identity"(%5) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %59 = "tf.Identity"(%7) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %60 = "tf.Identity"(%29) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %61 = "tf.Identity"(%45) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %62 = "tf.Identity"(%47) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %63 = "tf.Identity"(%49) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %64 = "tf.Identity"(%51) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %65 = "tf.Identity"(%53) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %66 = "tf.Identity"(%55) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %67 = "tf.Identity"(%57) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %68 = "tf.Identity"(%9) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %69 = "tf.Identity"(%11) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %70 = "tf.Identity"(%13) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %71 = "tf.Identity"(%15) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %72 = "tf.Identity"(%17) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %73 = "tf.Identity"(%19) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %74 = "tf.Identity"(%21) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %75 = "tf.Identity"(%23) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %76 = "tf.Identity"(%25) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %77 = "tf.Identity"(%27) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %78 = "tf.Identity"(%31) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %79 = "tf.Identity"(%33) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %80 = "tf.Identity"(%35) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %81 = "tf.Identity"(%37) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %82 = "tf.Identity"(%39) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %83 = "tf.Identity"(%41) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %84 = "tf.Identity"(%43) {device = ""} : (tensor<*xf32>) -> tensor<*xf32>
    %85 = "tf.Identity"(%3#3) {_tpu_output_identity = true, _tpu_replicate = "cluster_main", device = "/device:TPU_REPLICATED_CORE:0"} : (tensor<2xf32>) -> tensor<2xf32>
    %86 = "tf.TPUReplicatedOutput"(%85) {device = ""} : (tensor<2xf32>) -> tensor<2xf32>
    %87 = "tf.Identity"(%86) {device = ""} : (tensor<2xf32>) -> tensor<2xf32>
    %88 = "tf.Identity"(%87) {device = ""} : (tensor<2xf32>) -> tensor<2xf32>
    return %88, %58, %59, %60, %61, %62, %63, %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, %82, %83, %84 : tensor<2xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>
  }
  func.func private @while_body_25060(%arg0: tensor<i32> {tf._user_specified_name = "while/loop_counter"}, %arg1: tensor<i32> {tf._user_specified_name = "while/maximum_iterations"}, %arg2: tensor<i32>, %arg3: tensor<2xf32>, %arg4: tensor<*x!tf_type.resource> {tf._user_specified_name = "var"}, %arg5: tensor<*x!tf_type.resource> {tf._user_specified_name = "accum"}, %arg6: tensor<*x!tf_type.resource> {tf._user_specified_name = "var"}, %arg7: tensor<*x!tf_type.resource> {tf._user_specified_name = "accum"}, %arg8: tensor<*x!tf_type.resource> {tf._user_specified_name = "var"}, %arg9: tensor<*x!tf_type.resource> {tf._user_specified_name = "accum"}, %arg10: tensor<*x!tf_type.resource> {tf._user_specified_name = "var"}, %arg11: tensor<*x!tf_type.resource> {tf._user_specified_name = "accum"}, %arg12: tensor<*x!tf_type.resource> {tf._user_specified_name = "var"}, %arg13: tensor<*x!tf_type.resource> {tf._user_specified_name = "accum"}, %arg14: tensor<*x!tf_type.resource> {tf._user_specified_name = "accum_update"}, %arg15: tensor<*x!tf_type.resource> {tf._user_specified_name = "var"}, %arg16: tensor<*x!tf_type.resource> {tf._user_specified_name = "m"}, %arg17: tensor<*x!tf_type.resource> {tf._user_specified_name = "v"}, %arg18: tensor<*x!tf_type.resource> {tf._user_specified_name = "var"}, %arg19: tensor<*x!tf_type.resource> {tf._user_specified_name = "m"}, %arg20: tensor<*x!tf_type.resource> {tf._user_specified_name = "v"}, %arg21: tensor<*x!tf_type.resource> {tf._user_specified_name = "var"}, %arg22: tensor<*x!tf_type.resource> {tf._user_specified_name = "m"}, %arg23: tensor<*x!tf_type.resource> {tf._user_specified_name = "v"}, %arg24: tensor<*x!tf_type.resource> {tf._user_specified_name = "var"}, %arg25: tensor<*x!tf_type.resource> {tf._user_specified_name = "ms"}, %arg26: tensor<*x!tf_type.resource> {tf._user_specified_name = "mom"}, %arg27: tensor<*x!tf_type.resource> {tf._user_specified_name = "var"}, %arg28: tensor<*x!tf_type.resource> {tf._user_specified_name = "mg"}, %arg29: tensor<*x!tf_type.resource> {tf._user_specified_name = "ms"}, %arg30: tensor<*x!tf_type.resource> {tf._user_specified_name = "mom"}) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<2xf32>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>) attributes {tf._construction_context = "kEagerRuntime", tf.signature.is_stateful} {
    %cst = "tf.Const"() <{value = dense<0.899999976> : tensor<f32>}> {device = ""} : () -> tensor<f32>
    %cst_0 = "tf.Const"() <{value = dense<8.000000e-01> : tensor<f32>}> {device = ""} : () -> tensor<f32>
    %cst_1 = "tf.Const"() <{value = dense<9.900000e-01> : tensor<f32>}> {device = ""} : () -> tensor<f32>
    %cst_2 = "tf.Const"() <{value = dense<1.000000e-03> : tensor<f32>}> {device = ""} : () -> tensor<f32>
    %cst_3 = "tf.Const"() <{value = dense<1.000000e-01> : tensor<f32>}> {device = ""} : () -> tensor<f32>
    %cst_4 = "tf.Const"() <{value = dense<5.000000e-01> : tensor<f32>}> {device = ""} : () -> tensor<f32>
    %cst_5 = "tf.Const"() <{value = dense<0.699999988> : tensor<f32>}> {device = ""} : () -> tensor<f32>
    %cst_6 = "tf.Const"() <{value = dense<1> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %cst_7 = "tf.Const"() <{value = dense<-5.000000e-01> : tensor<f32>}> {device = ""} : () -> tensor<f32>
    %0 = "tf.AddV2"(%arg2, %cst_6) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %1 = "tf.Mul"(%arg3, %cst_7) {device = ""} : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
    "tf.ResourceApplyAdadelta"(%arg12, %arg13, %arg14, %cst_3, %cst, %cst_2, %arg3) <{use_locking = false}> {device = ""} : (tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<2xf32>) -> ()
    "tf.ResourceApplyAdagrad"(%arg8, %arg9, %cst_3, %arg3) <{update_slots = true, use_locking = false}> {device = ""} : (tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<f32>, tensor<2xf32>) -> ()
    "tf.ResourceApplyAdagradV2"(%arg10, %arg11, %cst_3, %cst_4, %arg3) <{update_slots = true, use_locking = false}> {device = ""} : (tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<f32>, tensor<f32>, tensor<2xf32>) -> ()
    "tf.ResourceApplyAdam"(%arg18, %arg19, %arg20, %cst_0, %cst_5, %cst_3, %cst, %cst_1, %cst_2, %arg3) <{use_locking = false, use_nesterov = true}> {device = ""} : (tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<2xf32>) -> ()
    "tf.ResourceApplyAdam"(%arg15, %arg16, %arg17, %cst_0, %cst_5, %cst_3, %cst, %cst_1, %cst_2, %arg3) <{use_locking = false, use_nesterov = false}> {device = ""} : (tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<2xf32>) -> ()
    "tf.ResourceApplyAdaMax"(%arg21, %arg22, %arg23, %cst_0, %cst_3, %cst, %cst_1, %cst_2, %arg3) <{use_locking = false}> {device = ""} : (tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<2xf32>) -> ()
    "tf.ResourceApplyCenteredRMSProp"(%arg27, %arg28, %arg29, %arg30, %cst_3, %cst, %cst_4, %cst_2, %arg3) <{use_locking = false}> {device = ""} : (tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<2xf32>) -> ()
    "tf.ResourceApplyKerasMomentum"(%arg6, %arg7, %cst_3, %arg3, %cst) <{use_locking = false, use_nesterov = true}> {device = ""} : (tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<f32>, tensor<2xf32>, tensor<f32>) -> ()
    "tf.ResourceApplyMomentum"(%arg4, %arg5, %cst_3, %arg3, %cst) <{use_locking = false, use_nesterov = true}> {device = ""} : (tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<f32>, tensor<2xf32>, tensor<f32>) -> ()
    "tf.ResourceApplyGradientDescent"(%arg4, %cst_4, %arg3) <{use_locking = false}> {device = ""} : (tensor<*x!tf_type.resource>, tensor<f32>, tensor<2xf32>) -> ()
    "tf.ResourceApplyRMSProp"(%arg24, %arg25, %arg26, %cst_3, %cst, %cst_4, %cst_2, %arg3) <{use_locking = false}> {device = ""} : (tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<2xf32>) -> ()
    %2 = "tf.Identity"(%0) {device = ""} : (tensor<i32>) -> tensor<i32>
    %3 = "tf.Identity"(%1) {device = ""} : (tensor<2xf32>) -> tensor<2xf32>
    %4 = "tf.AddV2"(%arg0, %cst_6) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %5 = "tf.Identity"(%4) {device = ""} : (tensor<i32>) -> tensor<i32>
    %6 = "tf.Identity"(%arg1) {device = ""} : (tensor<i32>) -> tensor<i32>
    return %5, %6, %2, %3, %arg4, %arg5, %arg6, %arg7, %arg8, %arg9, %arg10, %arg11, %arg12, %arg13, %arg14, %arg15, %arg16, %arg17, %arg18, %arg19, %arg20, %arg21, %arg22, %arg23, %arg24, %arg25, %arg26, %arg27, %arg28, %arg29, %arg30 : tensor<i32>, tensor<i32>, tensor<i32>, tensor<2xf32>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>, tensor<*x!tf_type.resource>
  }
  func.func private @while_cond_25050(%arg0: tensor<i32> {tf._user_specified_name = "while/loop_counter"}, %arg1: tensor<i32> {tf._user_specified_name = "while/maximum_iterations"}, %arg2: tensor<i32>, %arg3: tensor<2xf32>, %arg4: tensor<*x!tf_type.resource>, %arg5: tensor<*x!tf_type.resource>, %arg6: tensor<*x!tf_type.resource>, %arg7: tensor<*x!tf_type.resource>, %arg8: tensor<*x!tf_type.resource>, %arg9: tensor<*x!tf_type.resource>, %arg10: tensor<*x!tf_type.resource>, %arg11: tensor<*x!tf_type.resource>, %arg12: tensor<*x!tf_type.resource>, %arg13: tensor<*x!tf_type.resource>, %arg14: tensor<*x!tf_type.resource>, %arg15: tensor<*x!tf_type.resource>, %arg16: tensor<*x!tf_type.resource>, %arg17: tensor<*x!tf_type.resource>, %arg18: tensor<*x!tf_type.resource>, %arg19: tensor<*x!tf_type.resource>, %arg20: tensor<*x!tf_type.resource>, %arg21: tensor<*x!tf_type.resource>, %arg22: tensor<*x!tf_type.resource>, %arg23: tensor<*x!tf_type.resource>, %arg24: tensor<*x!tf_type.resource>, %arg25: tensor<*x!tf_type.resource>, %arg26: tensor<*x!tf_type.resource>, %arg27: tensor<*x!tf_type.resource>, %arg28: tensor<*x!tf_type.resource>, %arg29: tensor<*x!tf_type.resource>, %arg30: tensor<*x!tf_type.resource>) -> tensor<i1> attributes {tf._construction_context = "kEagerRuntime"} {
    %cst = "tf.Const"() <{value = dense<2> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %0 = "tf.Less"(%arg2, %cst) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %1 = "tf.Identity"(%0) {device = ""} : (tensor<i1>) -> tensor<i1>
    return %1 : tensor<i1>
  }
}
