// Counts the true elements of its argument, and those of what callback 0 returns.
func.func @main(%mask: tensor<3xi1>) -> (tensor<i32>, tensor<i32>) {
  %answer = stablehlo.custom_call @xla_ffi_python_cpu_callback() {has_side_effect = true, mhlo.backend_config = {index = 0 : ui64}} : () -> tensor<3xi1>
  %0 = call @count(%mask) : (tensor<3xi1>) -> tensor<i32>
  %1 = call @count(%answer) : (tensor<3xi1>) -> tensor<i32>
  return %0, %1 : tensor<i32>, tensor<i32>
}

func.func private @count(%mask: tensor<3xi1>) -> tensor<i32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %ones = stablehlo.convert %mask : (tensor<3xi1>) -> tensor<3xi32>
  %sum = stablehlo.reduce(%ones init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<3xi32>, tensor<i32>) -> tensor<i32>
  return %sum : tensor<i32>
}
