// Independent host work shares one exchange.
func.func @main(%x: tensor<16xf32>, %n: tensor<i32>) -> tensor<16xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %a = stablehlo.tanh %v : tensor<16xf32>
    %b = stablehlo.sine %a {tandem.mark = "host"} : tensor<16xf32>
    %c = stablehlo.add %b, %v : tensor<16xf32>
    %d = stablehlo.cosine %v : tensor<16xf32>
    %e = stablehlo.exponential %d {tandem.mark = "host"} : tensor<16xf32>
    %w = stablehlo.add %c, %e : tensor<16xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %w : tensor<i32>, tensor<16xf32>
  }
  return %r#1 : tensor<16xf32>
}
//> LAUNCH _func(16xf32, i32)
//> while
//>   compare
//> --
//>   add
//>   RECV host_compute_channel_0_args(16xf32, 16xf32)
//>   sine
//>   exponential
//>   SEND host_compute_channel_0_retvals(16xf32, 16xf32)
//> JOIN (16xf32)
//> line 5: control flow around host work
//> line 7: exact and cheap, so computed instead of sent
//> line 16: exact and cheap, so computed instead of sent
//> line 11: marked for the host
//> line 14: marked for the host
//> loop 5: i32 on both, 16xf32 on device

// -----
// The order of host calls may cost an exchange.
func.func @main(%x: tensor<16xf32>, %n: tensor<i32>) -> tensor<16xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %a = stablehlo.tanh %v : tensor<16xf32>
    %b = "tandem.host_call"(%a) <{name = "cb0", has_effect = true}> : (tensor<16xf32>) -> tensor<16xf32>
    %c = stablehlo.cosine %b : tensor<16xf32>
    "tandem.host_call"(%c) <{name = "cb1", has_effect = true}> : (tensor<16xf32>) -> ()
    %e = "tandem.host_call"(%a) <{name = "cb2", has_effect = true}> : (tensor<16xf32>) -> tensor<16xf32>
    %w = stablehlo.add %c, %e : tensor<16xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %w : tensor<i32>, tensor<16xf32>
  }
  return %r#1 : tensor<16xf32>
}
//> LAUNCH _func(16xf32, i32)
//> while
//>   compare
//> --
//>   add
//>   RECV host_compute_channel_0_args(16xf32)
//>   cb0
//>   SEND host_compute_channel_0_retvals(16xf32)
//>   RECV host_compute_channel_1_args(16xf32)
//>   cb1
//>   cb2
//>   SEND host_compute_channel_1_retvals(16xf32)
//> JOIN (16xf32)
//> line 5: control flow around host work
//> line 7: exact and cheap, so computed instead of sent
//> line 16: exact and cheap, so computed instead of sent
//> line 11: only the host can run it
//> line 13: only the host can run it
//> line 14: only the host can run it
//> loop 5: i32 on both, 16xf32 on device

// -----
// The host sends unasked what it can, and one-way values wait for each other.
func.func @main(%x: tensor<16xf32>, %n: tensor<i32>) -> tensor<16xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %a = stablehlo.tanh %v : tensor<16xf32>
    "tandem.host_call"(%a) <{name = "cb0", has_effect = true}> : (tensor<16xf32>) -> ()
    %rate = stablehlo.convert %i {tandem.mark = "host"} : (tensor<i32>) -> tensor<f32>
    %wide = stablehlo.broadcast_in_dim %rate, dims = [] : (tensor<f32>) -> tensor<16xf32>
    %w = stablehlo.multiply %a, %wide : tensor<16xf32>
    "tandem.host_call"(%w) <{name = "cb1", has_effect = true}> : (tensor<16xf32>) -> ()
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %w : tensor<i32>, tensor<16xf32>
  }
  return %r#1 : tensor<16xf32>
}
//> LAUNCH _func(16xf32, i32)
//> while
//>   compare
//> --
//>   convert
//>   add
//>   SEND host_compute_channel_0_retvals(f32)
//>   RECV host_compute_channel_1_args(16xf32, 16xf32)
//>   cb0
//>   cb1
//> JOIN (16xf32)
//> line 5: control flow around host work
//> line 7: exact and cheap, so computed instead of sent
//> line 12: marked for the host
//> line 16: exact and cheap, so computed instead of sent
//> line 11: only the host can run it
//> line 15: only the host can run it
//> loop 5: i32 on both, 16xf32 on device
