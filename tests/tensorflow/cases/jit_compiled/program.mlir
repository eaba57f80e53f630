module attributes {tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 2474 : i32}} {
  func.func @__inference_main_2136(%arg0: tensor<4xf32> {tf._user_specified_name = "args_0"}) -> tensor<4xf32> attributes {allow_soft_placement = false, tf.entry_function = {control_outputs = "StatefulPartitionedCall", inputs = "args_0", outputs = "identity_RetVal"}} {
    %cst = "tf.Const"() <{value = dense<2.000000e+00> : tensor<f32>}> {device = ""} : () -> tensor<f32>
    %cst_0 = "tf.Const"() <{value = dense<1.000000e+00> : tensor<f32>}> {device = ""} : () -> tensor<f32>
    %0 = "tf.AddV2"(%arg0, %cst_0) {device = ""} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
    %1 = "tf.StatefulPartitionedCall"(%0) <{config = "", config_proto = "", executor_type = "", f = @"__inference_<lambda>_21310"}> {_XlaMustCompile = true, _collective_manager_ids = [], _read_only_resource_inputs = [], device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %2 = "tf.Mul"(%1, %cst) {device = ""} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
    %3 = "tf.Identity"(%2) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    return %3 : tensor<4xf32>
  }
  func.func private @"__inference_<lambda>_21310"(%arg0: tensor<4xf32> {tf._user_specified_name = "x"}) -> tensor<4xf32> attributes {tf._XlaMustCompile = true, tf._construction_context = "kEagerRuntime", tf._noinline = true, tf.signature.is_stateful} {
    %cst = "tf.Const"() <{value = dense<0> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %cst_0 = "tf.Const"() <{value = dense<-1> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %0:4 = "tf.While"(%cst, %cst_0, %cst, %arg0) <{body = @while_body_20950, cond = @while_cond_20940, is_stateless = false, parallel_iterations = 10 : i64, shape_invariant}> {_num_original_outputs = 4 : i64, _read_only_resource_inputs = [], _xla_propagate_compile_time_consts = true, device = ""} : (tensor<i32>, tensor<i32>, tensor<i32>, tensor<4xf32>) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<4xf32>)
    %1 = "tf.Identity"(%0#3) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    return %1 : tensor<4xf32>
  }
  func.func private @while_body_20950(%arg0: tensor<i32> {tf._user_specified_name = "while/loop_counter"}, %arg1: tensor<i32> {tf._user_specified_name = "while/maximum_iterations"}, %arg2: tensor<i32>, %arg3: tensor<4xf32>) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<4xf32>) attributes {tf._construction_context = "kEagerRuntime", tf.signature.is_stateful} {
    %cst = "tf.Const"() <{value = dense<0> : tensor<1xi32>}> {device = ""} : () -> tensor<1xi32>
    %cst_0 = "tf.Const"() <{value = dense<1> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %cst_1 = "tf.Const"() <{value = dense<1.000000e+02> : tensor<f32>}> {device = ""} : () -> tensor<f32>
    %0 = "tf.AddV2"(%arg2, %cst_0) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %1 = "tf.Cos"(%arg3) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %2 = "tf.Max"(%arg3, %cst) <{keep_dims = false}> {device = ""} : (tensor<4xf32>, tensor<1xi32>) -> tensor<f32>
    %3 = "tf.Mul"(%2, %cst_1) {device = ""} : (tensor<f32>, tensor<f32>) -> tensor<f32>
    %4 = "tf.Cast"(%3) <{Truncate = false}> {device = ""} : (tensor<f32>) -> tensor<i32>
    %5 = "tf.StringFormat"(%arg2, %4) <{placeholder = "{}", strtemplate = "%s", summarize = 3 : i64}> {device = "", template = "step {} {}"} : (tensor<i32>, tensor<i32>) -> tensor<!tf_type.string>
    "tf.PrintV2"(%5) <{end = "\0A", output_stream = "stdout"}> {device = ""} : (tensor<!tf_type.string>) -> ()
    %6 = "tf.Identity"(%0) {device = ""} : (tensor<i32>) -> tensor<i32>
    %7 = "tf.Identity"(%1) {device = ""} : (tensor<4xf32>) -> tensor<4xf32>
    %8 = "tf.AddV2"(%arg0, %cst_0) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %9 = "tf.Identity"(%8) {device = ""} : (tensor<i32>) -> tensor<i32>
    %10 = "tf.Identity"(%arg1) {device = ""} : (tensor<i32>) -> tensor<i32>
    return %9, %10, %6, %7 : tensor<i32>, tensor<i32>, tensor<i32>, tensor<4xf32>
  }
  func.func private @while_cond_20940(%arg0: tensor<i32> {tf._user_specified_name = "while/loop_counter"}, %arg1: tensor<i32> {tf._user_specified_name = "while/maximum_iterations"}, %arg2: tensor<i32>, %arg3: tensor<4xf32>) -> tensor<i1> attributes {tf._construction_context = "kEagerRuntime"} {
    %cst = "tf.Const"() <{value = dense<3> : tensor<i32>}> {device = ""} : () -> tensor<i32>
    %0 = "tf.Less"(%arg2, %cst) {device = ""} : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %1 = "tf.Identity"(%0) {device = ""} : (tensor<i1>) -> tensor<i1>
    return %1 : tensor<i1>
  }
}
