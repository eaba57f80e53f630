// Each of four shards doubles its element, passes it through callback 0, and sums over all shards unless it is negative.
module attributes {mhlo.num_partitions = 4 : i32} {
  sdy.mesh @mesh = <["x"=4]>
  func.func @main(%all: tensor<4xf32>) -> tensor<4xf32> {
    %out = sdy.manual_computation(%all) in_shardings=[<@mesh, [{"x"}]>] out_shardings=[<@mesh, [{"x"}]>] manual_axes={"x"} (%x: tensor<1xf32>) {
      %doubled = stablehlo.add %x, %x : tensor<1xf32>
      %answer = stablehlo.custom_call @xla_ffi_python_cpu_callback(%doubled) {has_side_effect = true, mhlo.backend_config = {index = 0 : ui64}} : (tensor<1xf32>) -> tensor<1xf32>
      %scalar = stablehlo.reshape %answer : (tensor<1xf32>) -> tensor<f32>
      %zero = stablehlo.constant dense<0.0> : tensor<f32>
      %joins = stablehlo.compare GE, %scalar, %zero, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %result = "stablehlo.if"(%joins) ({
        %sum = "stablehlo.all_reduce"(%answer) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, replica_groups = dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>, use_global_device_ids}> ({
        ^bb0(%a: tensor<f32>, %b: tensor<f32>):
          %c = stablehlo.add %a, %b : tensor<f32>
          stablehlo.return %c : tensor<f32>
        }) : (tensor<1xf32>) -> tensor<1xf32>
        stablehlo.return %sum : tensor<1xf32>
      }, {
        stablehlo.return %answer : tensor<1xf32>
      }) : (tensor<i1>) -> tensor<1xf32>
      sdy.return %result : tensor<1xf32>
    } : (tensor<4xf32>) -> tensor<4xf32>
    return %out : tensor<4xf32>
  }
}
