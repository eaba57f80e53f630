module attributes {tandem.split_version = 1 : i32} {
  func.func public @main(%arg0: tensor<2x2xf32> {tandem.name = "x"}, %arg1: tensor<i32> {tandem.name = "steps"}) -> (tensor<2x2xf32>) {
    %0 = stablehlo.create_token : !stablehlo.token
    %1 = stablehlo.custom_call @tandem.launch(%arg0, %arg1, %0) {has_side_effect = true} : (tensor<2x2xf32>, tensor<i32>, !stablehlo.token) -> !stablehlo.token
    %2 = stablehlo.constant dense<0> : tensor<i32>
    %3 = stablehlo.constant dense<1> : tensor<i32>
    %4:2 = stablehlo.while(%arg2 = %2, %arg3 = %1) : tensor<i32>, !stablehlo.token
    cond {
      %5 = stablehlo.compare LT, %arg2, %arg1, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %5 : tensor<i1>
    } do {
      %6 = stablehlo.add %arg2, %3 : tensor<i32>
      %7:2 = stablehlo.custom_call @tandem.recv(%arg3) {backend_config = "host_compute_channel_0_args", has_side_effect = true} : (!stablehlo.token) -> (tensor<2x2xf32>, !stablehlo.token)
      %8 = stablehlo.custom_call @xla_ffi_python_cpu_callback(%7#0) {has_side_effect = true, mhlo.backend_config = {index = 0 : ui64}} : (tensor<2x2xf32>) -> tensor<2x2xf32>
      %9 = stablehlo.custom_call @tandem.send(%8, %7#1) {backend_config = "host_compute_channel_0_retvals", has_side_effect = true} : (tensor<2x2xf32>, !stablehlo.token) -> !stablehlo.token
      stablehlo.return %6, %9 : tensor<i32>, !stablehlo.token
    }
    %10:2 = stablehlo.custom_call @tandem.join(%4#1) {has_side_effect = true} : (!stablehlo.token) -> (tensor<2x2xf32>, !stablehlo.token)
    return %10#0 : tensor<2x2xf32>
  }
}
