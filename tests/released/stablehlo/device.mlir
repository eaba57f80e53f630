module attributes {tandem.split_version = 1 : i32} {
  func.func public @main(%arg0: tensor<2x2xf32> {tandem.name = "x"}, %arg1: tensor<i32> {tandem.name = "steps"}) -> (tensor<2x2xf32>) {
    %0 = stablehlo.create_token : !stablehlo.token
    %1 = stablehlo.constant dense<0> : tensor<i32>
    %2 = stablehlo.constant dense<1> : tensor<i32>
    %3:3 = stablehlo.while(%arg2 = %1, %arg3 = %arg0, %arg4 = %0) : tensor<i32>, tensor<2x2xf32>, !stablehlo.token
    cond {
      %4 = stablehlo.compare LT, %arg2, %arg1, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %4 : tensor<i1>
    } do {
      %5 = stablehlo.add %arg3, %arg3 : tensor<2x2xf32>
      %6 = stablehlo.add %arg2, %2 : tensor<i32>
      %7 = "stablehlo.send"(%5, %arg4) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 2>, is_host_transfer = true}> {mhlo.frontend_attributes = {_xla_host_transfer_handler_name = "tf_rendezvous", _xla_host_transfer_rendezvous = "host_compute_channel_0_args_dtoh_0"}} : (tensor<2x2xf32>, !stablehlo.token) -> !stablehlo.token
      %8:2 = "stablehlo.recv"(%7) <{channel_handle = #stablehlo.channel_handle<handle = 2, type = 3>, is_host_transfer = true}> {mhlo.frontend_attributes = {_xla_host_transfer_handler_name = "tf_rendezvous", _xla_host_transfer_rendezvous = "host_compute_channel_0_retvals_htod_0"}} : (!stablehlo.token) -> (tensor<2x2xf32>, !stablehlo.token)
      stablehlo.return %6, %8#0, %8#1 : tensor<i32>, tensor<2x2xf32>, !stablehlo.token
    }
    %9 = stablehlo.dot_general %3#1, %3#1, contracting_dims = [1] x [0] : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
    return %9 : tensor<2x2xf32>
  }
}
