// A value that only a branch needs is sent in that branch.
func.func @main(%x: tensor<16xf32>, %n: tensor<i32>, %p: tensor<i1>) -> tensor<16xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %w = stablehlo.tanh %v : tensor<16xf32>
    "stablehlo.if"(%p) ({
      "tandem.host_call"(%w) <{name = "cb0", has_effect = true}> : (tensor<16xf32>) -> ()
      stablehlo.return
    }, {
      stablehlo.return
    }) : (tensor<i1>) -> ()
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %w : tensor<i32>, tensor<16xf32>
  }
  return %r#1 : tensor<16xf32>
}
//> LAUNCH _func(16xf32, i32, i1)
//> while
//>   compare
//> --
//>   if
//>     RECV host_compute_channel_0_args(16xf32)
//>     cb0
//>   --
//>   add
//> JOIN (16xf32)
//> line 5: control flow around host work
//> line 7: exact and cheap, so computed instead of sent
//> line 11: control flow around host work
//> line 12: only the host can run it
//> line 17: exact and cheap, so computed instead of sent
//> loop 5: i32 on both, 16xf32 on device

// -----
// So is loop state.
func.func @main(%x: tensor<16xf32>, %n: tensor<i32>, %p: tensor<i1>) -> tensor<16xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    "stablehlo.if"(%p) ({
      "tandem.host_call"(%v) <{name = "cb0", has_effect = true}> : (tensor<16xf32>) -> ()
      stablehlo.return
    }, {
      stablehlo.return
    }) : (tensor<i1>) -> ()
    %w = stablehlo.tanh %v : tensor<16xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %w : tensor<i32>, tensor<16xf32>
  }
  return %r#1 : tensor<16xf32>
}
//> LAUNCH _func(16xf32, i32, i1)
//> while
//>   compare
//> --
//>   if
//>     RECV host_compute_channel_0_args(16xf32)
//>     cb0
//>   --
//>   add
//> JOIN (16xf32)
//> line 5: control flow around host work
//> line 7: exact and cheap, so computed instead of sent
//> line 10: control flow around host work
//> line 11: only the host can run it
//> line 17: exact and cheap, so computed instead of sent
//> loop 5: i32 on both, 16xf32 on device

// -----
// A value is sent in each of the branches that need it.
func.func @main(%x: tensor<16xf32>, %n: tensor<i32>) -> tensor<16xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %w = stablehlo.tanh %v : tensor<16xf32>
    "stablehlo.case"(%i) ({
      "tandem.host_call"(%w) <{name = "cb0", has_effect = true}> : (tensor<16xf32>) -> ()
      stablehlo.return
    }, {
      stablehlo.return
    }, {
      "tandem.host_call"(%w) <{name = "cb1", has_effect = true}> : (tensor<16xf32>) -> ()
      stablehlo.return
    }) : (tensor<i32>) -> ()
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %w : tensor<i32>, tensor<16xf32>
  }
  return %r#1 : tensor<16xf32>
}
//> LAUNCH _func(16xf32, i32)
//> while
//>   compare
//> --
//>   case
//>     RECV host_compute_channel_0_args(16xf32)
//>     cb0
//>   --
//>   --
//>     RECV host_compute_channel_1_args(16xf32)
//>     cb1
//>   add
//> JOIN (16xf32)
//> line 5: control flow around host work
//> line 7: exact and cheap, so computed instead of sent
//> line 11: control flow around host work
//> line 12: only the host can run it
//> line 17: only the host can run it
//> line 20: exact and cheap, so computed instead of sent
//> loop 5: i32 on both, 16xf32 on device

// -----
// Two branches that may both run do not make it cross twice.
func.func @main(%x: tensor<16xf32>, %n: tensor<i32>, %p: tensor<i1>) -> tensor<16xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %w = stablehlo.tanh %v : tensor<16xf32>
    "stablehlo.if"(%p) ({
      "tandem.host_call"(%w) <{name = "cb0", has_effect = true}> : (tensor<16xf32>) -> ()
      stablehlo.return
    }, {
      stablehlo.return
    }) : (tensor<i1>) -> ()
    "stablehlo.if"(%p) ({
      "tandem.host_call"(%w) <{name = "cb0", has_effect = true}> : (tensor<16xf32>) -> ()
      stablehlo.return
    }, {
      stablehlo.return
    }) : (tensor<i1>) -> ()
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
//>   if
//>     cb0
//>   --
//>   if
//>     cb0
//>   --
//> JOIN (16xf32)
//> line 5: control flow around host work
//> line 7: exact and cheap, so computed instead of sent
//> line 23: exact and cheap, so computed instead of sent
//> line 11: control flow around host work
//> line 12: only the host can run it
//> line 17: control flow around host work
//> line 18: only the host can run it
//> loop 5: i32 on both, 16xf32 on device

// -----
// Nothing sinks into a loop.
func.func @main(%x: tensor<16xf32>, %n: tensor<i32>, %p: tensor<i1>) -> tensor<16xf32> {
  %w = stablehlo.tanh %x : tensor<16xf32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %u = stablehlo.tanh %v : tensor<16xf32>
    "stablehlo.if"(%p) ({
      "tandem.host_call"(%w) <{name = "cb0", has_effect = true}> : (tensor<16xf32>) -> ()
      stablehlo.return
    }, {
      stablehlo.return
    }) : (tensor<i1>) -> ()
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %u : tensor<i32>, tensor<16xf32>
  }
  return %r#1 : tensor<16xf32>
}
//> LAUNCH _func(16xf32, i32)
//> RECV host_compute_channel_0_args(16xf32)
//> while
//>   compare
//> --
//>   if
//>     cb0
//>   --
//>   add
//> JOIN (16xf32)
//> line 6: control flow around host work
//> line 8: exact and cheap, so computed instead of sent
//> line 12: control flow around host work
//> line 13: only the host can run it
//> line 18: exact and cheap, so computed instead of sent
//> loop 6: i32 on both, 16xf32 on device

// -----
// The device does not wait for a predicate in order to save a message.
func.func @main(%x: tensor<16xf32>, %n: tensor<i32>) -> tensor<16xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %w = stablehlo.tanh %v : tensor<16xf32>
    %p = "tandem.host_call"() <{name = "cb1", has_effect = true}> : () -> tensor<i1>
    "stablehlo.if"(%p) ({
      "tandem.host_call"(%w) <{name = "cb0", has_effect = true}> : (tensor<16xf32>) -> ()
      stablehlo.return
    }, {
      stablehlo.return
    }) : (tensor<i1>) -> ()
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %w : tensor<i32>, tensor<16xf32>
  }
  return %r#1 : tensor<16xf32>
}
//> LAUNCH _func(16xf32, i32)
//> while
//>   compare
//> --
//>   cb1
//>   add
//>   RECV host_compute_channel_0_args(16xf32)
//>   if
//>     cb0
//>   --
//> JOIN (16xf32)
//> line 5: control flow around host work
//> line 7: exact and cheap, so computed instead of sent
//> line 11: only the host can run it
//> line 18: exact and cheap, so computed instead of sent
//> line 12: control flow around host work
//> line 13: only the host can run it
//> loop 5: i32 on both, 16xf32 on device
