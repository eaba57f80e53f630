// A function with host work is inlined at each call, and a mark on a call covers its callee.
func.func @main(%x: tensor<16xf32>) -> tensor<16xf32> {
  %a = call @mixed(%x) : (tensor<16xf32>) -> tensor<16xf32>
  %b = call @plain(%a) {tandem.mark = "host"} : (tensor<16xf32>) -> tensor<16xf32>
  %c = call @mixed(%b) : (tensor<16xf32>) -> tensor<16xf32>
  %d = call @plain(%c) : (tensor<16xf32>) -> tensor<16xf32>
  return %d : tensor<16xf32>
}
func.func private @mixed(%x: tensor<16xf32>) -> tensor<16xf32> {
  %a = stablehlo.tanh %x : tensor<16xf32>
  %b = stablehlo.sine %a {tandem.mark = "host"} : tensor<16xf32>
  return %b : tensor<16xf32>
}
func.func private @plain(%x: tensor<16xf32>) -> tensor<16xf32> {
  %a = stablehlo.cosine %x : tensor<16xf32>
  return %a : tensor<16xf32>
}
//> LAUNCH _func(16xf32)
//> RECV host_compute_channel_0_args(16xf32)
//> sine
//> cosine
//> SEND host_compute_channel_0_retvals(16xf32)
//> RECV host_compute_channel_1_args(16xf32)
//> sine
//> SEND host_compute_channel_1_retvals(16xf32)
//> JOIN (16xf32)
//> line 11: marked for the host
//> line 15: marked for the host
//> line 11: marked for the host

// -----
// Dead host work, an unused pure callback and unused loop state are dropped, and the loop stays whole.
func.func @main(%x: tensor<16xf32>, %n: tensor<i32>) -> tensor<16xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:3 = stablehlo.while(%i = %zero, %v = %x, %w = %x) : tensor<i32>, tensor<16xf32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %a = stablehlo.tanh %v : tensor<16xf32>
    %b = stablehlo.sine %w {tandem.mark = "host"} : tensor<16xf32>
    %c = "tandem.host_call"(%a) <{name = "cb0", has_effect = false}> : (tensor<16xf32>) -> tensor<16xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %a, %b : tensor<i32>, tensor<16xf32>, tensor<16xf32>
  }
  return %r#1 : tensor<16xf32>
}
//> LAUNCH _func(16xf32, i32)
//> JOIN (16xf32)

// -----
// State that never changes is read where it was made, even through an identity.
func.func @main(%x: tensor<16xf32>, %n: tensor<i32>) -> tensor<16xf32> {
  %t = stablehlo.tanh %x : tensor<16xf32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %t) : tensor<i32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    "tandem.host_call"(%v) <{name = "cb0", has_effect = true}> : (tensor<16xf32>) -> ()
    %same = stablehlo.convert %v : tensor<16xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %same : tensor<i32>, tensor<16xf32>
  }
  return %x : tensor<16xf32>
}
//> LAUNCH _func(16xf32)
//> JOIN (16xf32)
//> while
//>   compare
//> --
//>   cb0
//>   add
//> line 6: control flow around host work
//> line 8: exact and cheap, so computed instead of sent
//> line 11: only the host can run it
//> line 13: exact and cheap, so computed instead of sent
//> loop 6: i32 on host

// -----
// A tensor without elements never crosses.
func.func @main(%x: tensor<0xf32>) -> tensor<0xf32> {
  %a = stablehlo.tanh %x : tensor<0xf32>
  %b = "tandem.host_call"(%a) <{name = "cb0", has_effect = true}> : (tensor<0xf32>) -> tensor<0xf32>
  %c = stablehlo.cosine %b : tensor<0xf32>
  return %c : tensor<0xf32>
}
//> LAUNCH _func()
//> cb0
//> JOIN (0xf32)
//> line 4: only the host can run it
