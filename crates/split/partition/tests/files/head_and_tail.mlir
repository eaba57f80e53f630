// Host work at either end needs no message.
func.func @main(%x: tensor<16xf32>) -> (tensor<16xf32>, tensor<16xf32>) {
  %a = stablehlo.sine %x {tandem.mark = "host"} : tensor<16xf32>
  %b = stablehlo.tanh %a : tensor<16xf32>
  %c = stablehlo.cosine %b {tandem.mark = "host"} : tensor<16xf32>
  return %c, %x : tensor<16xf32>, tensor<16xf32>
}
//> sine
//> LAUNCH _func(16xf32)
//> JOIN (16xf32)
//> cosine
//> line 3: marked for the host
//> line 5: marked for the host

// -----
// Host work that the device does not need does not hold up the launch.
func.func @main(%x: tensor<16xf32>) -> tensor<16xf32> {
  "tandem.host_call"(%x) <{name = "cb0", has_effect = true}> : (tensor<16xf32>) -> ()
  %b = stablehlo.tanh %x : tensor<16xf32>
  "tandem.host_call"(%b) <{name = "cb1", has_effect = true}> : (tensor<16xf32>) -> ()
  return %b : tensor<16xf32>
}
//> LAUNCH _func(16xf32)
//> cb0
//> JOIN (16xf32)
//> cb1
//> line 3: only the host can run it
//> line 5: only the host can run it

// -----
// An effect is not overtaken by a later one that the launch would like.
func.func @main(%x: tensor<16xf32>) -> tensor<16xf32> {
  %a = stablehlo.tanh %x : tensor<16xf32>
  "tandem.host_call"(%a) <{name = "cb0", has_effect = true}> : (tensor<16xf32>) -> ()
  %b = "tandem.host_call"() <{name = "cb1", has_effect = true}> : () -> tensor<16xf32>
  %c = stablehlo.add %a, %b : tensor<16xf32>
  return %c : tensor<16xf32>
}
//> LAUNCH _func(16xf32)
//> RECV host_compute_channel_0_args(16xf32)
//> cb0
//> cb1
//> SEND host_compute_channel_0_retvals(16xf32)
//> JOIN (16xf32)
//> line 4: only the host can run it
//> line 5: only the host can run it
