// State that only the host reads stays there, and the host returns it.
func.func @main(%x: tensor<16xf32>, %n: tensor<i32>) -> tensor<16xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:3 = stablehlo.while(%i = %zero, %v = %x, %sum = %x) : tensor<i32>, tensor<16xf32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %w = stablehlo.tanh %v : tensor<16xf32>
    %total = stablehlo.add %sum, %w {tandem.mark = "host"} : tensor<16xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %w, %total : tensor<i32>, tensor<16xf32>, tensor<16xf32>
  }
  return %r#2 : tensor<16xf32>
}
//> LAUNCH _func(16xf32, i32)
//> while
//>   compare
//> --
//>   add
//>   RECV host_compute_channel_0_args(16xf32)
//>   add
//> JOIN ()
//> line 5: control flow around host work
//> line 7: exact and cheap, so computed instead of sent
//> line 12: exact and cheap, so computed instead of sent
//> line 11: marked for the host
//> loop 5: i32 on both, 16xf32 on device, 16xf32 on host

// -----
// Both sides carry state that both read, and the device needs no message for its last value.
func.func @main(%x: tensor<16xf32>, %n: tensor<i32>) -> tensor<16xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %g = stablehlo.tanh %v : tensor<16xf32>
    %w = stablehlo.subtract %v, %g {tandem.mark = "host"} : tensor<16xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %w : tensor<i32>, tensor<16xf32>
  }
  %loss = stablehlo.cosine %r#1 : tensor<16xf32>
  return %loss : tensor<16xf32>
}
//> LAUNCH _func(16xf32, i32)
//> while
//>   compare
//> --
//>   add
//>   RECV host_compute_channel_0_args(16xf32)
//>   subtract
//>   SEND host_compute_channel_0_retvals(16xf32)
//> JOIN (16xf32)
//> line 5: control flow around host work
//> line 7: exact and cheap, so computed instead of sent
//> line 12: exact and cheap, so computed instead of sent
//> line 11: marked for the host
//> loop 5: i32 on both, 16xf32 on both

// -----
// State that the device reads only after the loop crosses once.
func.func @main(%x: tensor<16xf32>, %n: tensor<i32>) -> tensor<16xf32> {
  %t = stablehlo.tanh %x : tensor<16xf32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %t) : tensor<i32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %w = stablehlo.sine %v {tandem.mark = "host"} : tensor<16xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %w : tensor<i32>, tensor<16xf32>
  }
  %y = stablehlo.cosine %r#1 : tensor<16xf32>
  return %y : tensor<16xf32>
}
//> LAUNCH _func(16xf32)
//> RECV host_compute_channel_0_args(16xf32)
//> while
//>   compare
//> --
//>   sine
//>   add
//> SEND host_compute_channel_0_retvals(16xf32)
//> JOIN (16xf32)
//> line 6: control flow around host work
//> line 8: exact and cheap, so computed instead of sent
//> line 11: marked for the host
//> line 12: exact and cheap, so computed instead of sent
//> loop 6: i32 on host, 16xf32 on host

// -----
// The device's state leaves with the body's other operands, and needs no message of its own.
func.func @main(%x: tensor<16xf32>, %n: tensor<i32>) -> tensor<16xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %a = stablehlo.tanh %v : tensor<16xf32>
    %h = stablehlo.add %a, %v {tandem.mark = "host"} : tensor<16xf32>
    %w = stablehlo.cosine %h : tensor<16xf32>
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
//>   add
//>   SEND host_compute_channel_0_retvals(16xf32)
//> JOIN (16xf32)
//> line 5: control flow around host work
//> line 7: exact and cheap, so computed instead of sent
//> line 13: exact and cheap, so computed instead of sent
//> line 11: marked for the host
//> loop 5: i32 on both, 16xf32 on device

// -----
// The host carries state whose next value it is sent anyway.
func.func @main(%x: tensor<16xf32>, %n: tensor<i32>) -> tensor<16xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %w = stablehlo.tanh %v : tensor<16xf32>
    "tandem.host_call"(%v, %w) <{name = "cb0", has_effect = true}> : (tensor<16xf32>, tensor<16xf32>) -> ()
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
//> JOIN (16xf32)
//> line 5: control flow around host work
//> line 7: exact and cheap, so computed instead of sent
//> line 12: exact and cheap, so computed instead of sent
//> line 11: only the host can run it
//> loop 5: i32 on both, 16xf32 on both

// -----
// A bound that the host chose crosses once, and both sides count.
func.func @main(%x: tensor<16xf32>) -> tensor<16xf32> {
  %n = "tandem.host_call"() <{name = "cb0", has_effect = true}> : () -> tensor<i32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %w = stablehlo.tanh %v : tensor<16xf32>
    "tandem.host_call"(%i) <{name = "cb1", has_effect = true}> : (tensor<i32>) -> ()
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %w : tensor<i32>, tensor<16xf32>
  }
  return %r#1 : tensor<16xf32>
}
//> cb0
//> LAUNCH _func(16xf32, i32)
//> while
//>   compare
//> --
//>   cb1
//>   add
//> JOIN (16xf32)
//> line 3: only the host can run it
//> line 6: control flow around host work
//> line 8: exact, and its operands are on the host
//> line 12: only the host can run it
//> line 13: exact and cheap, so computed instead of sent
//> loop 6: i32 on both, 16xf32 on device
