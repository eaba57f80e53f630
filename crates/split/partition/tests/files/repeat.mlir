// The host counts for itself, and takes its own branches. JAX's guard on a constant divisor is folded.
func.func @main(%x: tensor<16xf32>, %n: tensor<i32>) -> tensor<16xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %ten = stablehlo.constant dense<10> : tensor<i32>
    %is_zero = stablehlo.compare EQ, %ten, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %safe = stablehlo.select %is_zero, %one, %ten : tensor<i1>, tensor<i32>
    %phase = stablehlo.remainder %i, %safe : tensor<i32>
    %due = stablehlo.compare EQ, %phase, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
    "stablehlo.if"(%due) ({
      "tandem.host_call"(%i) <{name = "cb0", has_effect = true}> : (tensor<i32>) -> ()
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
//> LAUNCH _func(16xf32, i32)
//> while
//>   compare
//> --
//>   remainder
//>   compare
//>   if
//>     cb0
//>   --
//>   add
//> JOIN (16xf32)
//> line 5: control flow around host work
//> line 7: exact and cheap, so computed instead of sent
//> line 13: exact and cheap, so computed instead of sent
//> line 14: exact and cheap, so computed instead of sent
//> line 15: control flow around host work
//> line 16: only the host can run it
//> line 22: exact and cheap, so computed instead of sent
//> loop 5: i32 on both, 16xf32 on device

// -----
// A divisor that may be 0 is not repeated.
func.func @main(%x: tensor<16xf32>, %n: tensor<i32>) -> tensor<16xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %phase = stablehlo.remainder %i, %n : tensor<i32>
    %due = stablehlo.compare EQ, %phase, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
    "stablehlo.if"(%due) ({
      "tandem.host_call"(%i) <{name = "cb0", has_effect = true}> : (tensor<i32>) -> ()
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
//> LAUNCH _func(16xf32, i32)
//> while
//>   compare
//> --
//>   add
//>   RECV if_predicate_channel_0(i1)
//>   if
//>     cb0
//>   --
//> JOIN (16xf32)
//> line 5: control flow around host work
//> line 7: exact and cheap, so computed instead of sent
//> line 19: exact and cheap, so computed instead of sent
//> line 12: control flow around host work
//> line 13: only the host can run it
//> loop 5: i32 on both, 16xf32 on device

// -----
// Nor is one that is -1.
func.func @main(%x: tensor<16xf32>, %n: tensor<i32>) -> tensor<16xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %minus = stablehlo.constant dense<-1> : tensor<i32>
    %phase = stablehlo.remainder %i, %minus : tensor<i32>
    %due = stablehlo.compare EQ, %phase, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
    "stablehlo.if"(%due) ({
      "tandem.host_call"(%i) <{name = "cb0", has_effect = true}> : (tensor<i32>) -> ()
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
//> LAUNCH _func(16xf32, i32)
//> while
//>   compare
//> --
//>   add
//>   RECV if_predicate_channel_0(i1)
//>   if
//>     cb0
//>   --
//> JOIN (16xf32)
//> line 5: control flow around host work
//> line 7: exact and cheap, so computed instead of sent
//> line 20: exact and cheap, so computed instead of sent
//> line 13: control flow around host work
//> line 14: only the host can run it
//> loop 5: i32 on both, 16xf32 on device

// -----
// Nor is a comparison of floats, though both sides have them.
func.func @main(%x: tensor<f32>, %y: tensor<f32>) {
  %p = stablehlo.compare LT, %x, %y : (tensor<f32>, tensor<f32>) -> tensor<i1>
  "stablehlo.if"(%p) ({
    "tandem.host_call"() <{name = "cb0", has_effect = true}> : () -> ()
    stablehlo.return
  }, {
    stablehlo.return
  }) : (tensor<i1>) -> ()
  return
}
//> LAUNCH _func(f32, f32)
//> JOIN (i1)
//> if
//>   cb0
//> --
//> line 4: control flow around host work
//> line 5: only the host can run it

// -----
// Nor is integer arithmetic on a large tensor.
func.func @main(%x: tensor<16xi32>) {
  %a = stablehlo.add %x, %x : tensor<16xi32>
  "tandem.host_call"(%a) <{name = "cb0", has_effect = true}> : (tensor<16xi32>) -> ()
  return
}
//> LAUNCH _func(16xi32)
//> JOIN (16xi32)
//> cb0
//> line 4: only the host can run it

// -----
// What the host is sent anyway spares it what follows from that.
func.func @main(%x: tensor<f32>, %n: tensor<i32>) {
  %a = stablehlo.convert %x : (tensor<f32>) -> tensor<i32>
  %b = stablehlo.compare LT, %a, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
  "tandem.host_call"(%a, %b) <{name = "cb0", has_effect = true}> : (tensor<i32>, tensor<i1>) -> ()
  return
}
//> LAUNCH _func(f32)
//> JOIN (i32)
//> compare
//> cb0
//> line 4: exact and cheap, so computed instead of sent
//> line 5: only the host can run it
