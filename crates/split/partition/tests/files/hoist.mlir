// What is the same in every trip crosses before the loop, in both directions.
func.func @main(%x: tensor<16xf32>, %n: tensor<i32>) -> tensor<16xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %a = stablehlo.cosine %x : tensor<16xf32>
    %b = stablehlo.tanh %a : tensor<16xf32>
    %w = stablehlo.add %v, %b {tandem.mark = "host"} : tensor<16xf32>
    %c = stablehlo.sine %x {tandem.mark = "host"} : tensor<16xf32>
    %u = stablehlo.multiply %w, %c : tensor<16xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %u : tensor<i32>, tensor<16xf32>
  }
  return %r#1 : tensor<16xf32>
}
//> sine
//> LAUNCH _func(16xf32, i32, 16xf32)
//> RECV host_compute_channel_1_args(16xf32)
//> while
//>   compare
//> --
//>   add
//>   RECV host_compute_channel_0_args(16xf32)
//>   add
//>   SEND host_compute_channel_0_retvals(16xf32)
//> JOIN (16xf32)
//> line 13: marked for the host
//> line 5: control flow around host work
//> line 7: exact and cheap, so computed instead of sent
//> line 15: exact and cheap, so computed instead of sent
//> line 12: marked for the host
//> loop 5: i32 on both, 16xf32 on device

// -----
// A host call stays in its loop, though it is pure and its operand never changes.
func.func @main(%x: tensor<16xf32>, %n: tensor<i32>) -> tensor<16xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %h = "tandem.host_call"(%x) <{name = "cb0", has_effect = false}> : (tensor<16xf32>) -> tensor<16xf32>
    %w = stablehlo.add %v, %h : tensor<16xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %w : tensor<i32>, tensor<16xf32>
  }
  return %r#1 : tensor<16xf32>
}
//> LAUNCH _func(16xf32, i32)
//> while
//>   compare
//> --
//>   cb0
//>   add
//>   SEND host_compute_channel_0_retvals(16xf32)
//> JOIN (16xf32)
//> line 5: control flow around host work
//> line 7: exact and cheap, so computed instead of sent
//> line 10: only the host can run it
//> line 12: exact and cheap, so computed instead of sent
//> loop 5: i32 on both, 16xf32 on device

// -----
// Nothing leaves a branch.
func.func @main(%p: tensor<i1>, %n: tensor<i32>, %x: tensor<16xf32>) {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r = stablehlo.while(%i = %zero) : tensor<i32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    "stablehlo.if"(%p) ({
      %a = stablehlo.tanh %x : tensor<16xf32>
      "tandem.host_call"(%a) <{name = "cb0", has_effect = true}> : (tensor<16xf32>) -> ()
      stablehlo.return
    }, {
      stablehlo.return
    }) : (tensor<i1>) -> ()
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next : tensor<i32>
  }
  return
}
//> LAUNCH _func(i1, i32, 16xf32)
//> while
//>   compare
//> --
//>   if
//>     RECV host_compute_channel_0_args(16xf32)
//>     cb0
//>   --
//>   add
//> JOIN ()
//> line 5: control flow around host work
//> line 7: exact and cheap, so computed instead of sent
//> line 10: control flow around host work
//> line 12: only the host can run it
//> line 17: exact and cheap, so computed instead of sent
//> loop 5: i32 on both
