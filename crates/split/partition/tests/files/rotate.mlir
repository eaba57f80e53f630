// A condition shares the body's exchange, and the first test runs before the launch.
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %r = stablehlo.while(%v = %x) : tensor<f32>
  cond {
    %more = stablehlo.compare LT, %v, %x {tandem.mark = "host"} : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %a = stablehlo.tanh %v : tensor<f32>
    %b = stablehlo.sine %a {tandem.mark = "host"} : tensor<f32>
    stablehlo.return %b : tensor<f32>
  }
  return %r : tensor<f32>
}
//> compare
//> LAUNCH _func(f32, i1)
//> while
//> --
//>   RECV host_compute_channel_0_args(f32)
//>   sine
//>   compare
//>   SEND host_compute_channel_0_retvals(f32, i1)
//> JOIN ()
//> line 5: marked for the host
//> line 3: control flow around host work
//> line 9: marked for the host
//> line 5: marked for the host
//> loop 3: f32 on both, i1 on both

// -----
// A condition with a host call stays where it is.
func.func @main(%x: tensor<16xf32>) -> tensor<16xf32> {
  %r = stablehlo.while(%v = %x) : tensor<16xf32>
  cond {
    %more = "tandem.host_call"(%v) <{name = "cb0", has_effect = false}> : (tensor<16xf32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %a = stablehlo.tanh %v : tensor<16xf32>
    %b = stablehlo.sine %a {tandem.mark = "host"} : tensor<16xf32>
    stablehlo.return %b : tensor<16xf32>
  }
  return %r : tensor<16xf32>
}
//> LAUNCH _func(16xf32)
//> while
//>   cb0
//>   SEND host_compute_channel_0_retvals(i1)
//> --
//>   RECV host_compute_channel_1_args(16xf32)
//>   sine
//>   SEND host_compute_channel_1_retvals(16xf32)
//> JOIN ()
//> line 3: control flow around host work
//> line 5: only the host can run it
//> line 9: marked for the host
//> loop 3: 16xf32 on both
