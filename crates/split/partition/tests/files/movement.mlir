// A scalar crosses before it is broadcast, in both directions.
func.func @main(%x: tensor<16xf32>, %n: tensor<i32>) -> tensor<16xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %s = stablehlo.dot_general %v, %v, contracting_dims = [0] x [0] : (tensor<16xf32>, tensor<16xf32>) -> tensor<f32>
    %wide = stablehlo.broadcast_in_dim %s, dims = [] : (tensor<f32>) -> tensor<16xf32>
    %h = "tandem.host_call"(%wide) <{name = "cb0", has_effect = false}> : (tensor<16xf32>) -> tensor<f32>
    %back = stablehlo.broadcast_in_dim %h, dims = [] {tandem.mark = "host"} : (tensor<f32>) -> tensor<16xf32>
    %w = stablehlo.multiply %v, %back : tensor<16xf32>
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
//>   RECV host_compute_channel_0_args(f32)
//>   broadcast_in_dim
//>   cb0
//>   SEND host_compute_channel_0_retvals(f32)
//> JOIN (16xf32)
//> line 5: control flow around host work
//> line 7: exact and cheap, so computed instead of sent
//> line 15: exact and cheap, so computed instead of sent
//> line 11: exact and cheap, so computed instead of sent
//> line 12: only the host can run it
//> loop 5: i32 on both, 16xf32 on device
//> note 13: it is marked for the host, but its operands are smaller than its result, so they cross

// -----
// A slice is taken before it crosses.
func.func @main(%x: tensor<16x16xf32>) -> tensor<1x16xf32> {
  %a = stablehlo.tanh %x : tensor<16x16xf32>
  %row = stablehlo.slice %a [0:1, 0:16] : (tensor<16x16xf32>) -> tensor<1x16xf32>
  %b = stablehlo.sine %row {tandem.mark = "host"} : tensor<1x16xf32>
  return %b : tensor<1x16xf32>
}
//> LAUNCH _func(16x16xf32)
//> JOIN (1x16xf32)
//> sine
//> line 5: marked for the host

// -----
// A scan stacks host results on the host.
func.func @main(%x: tensor<16xf32>, %stack: tensor<16x16xf32>, %n: tensor<i32>) -> tensor<16x16xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:3 = stablehlo.while(%i = %zero, %v = %x, %s = %stack) : tensor<i32>, tensor<16xf32>, tensor<16x16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %w = stablehlo.tanh %v : tensor<16xf32>
    %h = stablehlo.sine %w {tandem.mark = "host"} : tensor<16xf32>
    %row = stablehlo.reshape %h : (tensor<16xf32>) -> tensor<1x16xf32>
    %t = stablehlo.dynamic_update_slice %s, %row, %i, %zero : (tensor<16x16xf32>, tensor<1x16xf32>, tensor<i32>, tensor<i32>) -> tensor<16x16xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %w, %t : tensor<i32>, tensor<16xf32>, tensor<16x16xf32>
  }
  return %r#2 : tensor<16x16xf32>
}
//> LAUNCH _func(16xf32, i32)
//> while
//>   compare
//> --
//>   add
//>   RECV host_compute_channel_0_args(16xf32)
//>   sine
//>   reshape
//>   dynamic_update_slice
//> JOIN ()
//> line 5: control flow around host work
//> line 7: exact and cheap, so computed instead of sent
//> line 14: exact and cheap, so computed instead of sent
//> line 11: marked for the host
//> line 12: exact, and its operands are on the host
//> line 13: exact, and its operands are on the host
//> loop 5: i32 on both, 16xf32 on device, 16x16xf32 on host

// -----
// A device loop that reads what the host made row by row gets it once.
func.func @main(%x: tensor<1x16xf32>, %table: tensor<16x16xf32>, %n: tensor<i32>) -> tensor<1x16xf32> {
  %t = stablehlo.sine %table {tandem.mark = "host"} : tensor<16x16xf32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<1x16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %row = stablehlo.dynamic_slice %t, %i, %zero, sizes = [1, 16] : (tensor<16x16xf32>, tensor<i32>, tensor<i32>) -> tensor<1x16xf32>
    %w = stablehlo.add %v, %row : tensor<1x16xf32>
    "tandem.host_call"(%i) <{name = "cb0", has_effect = true}> : (tensor<i32>) -> ()
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %w : tensor<i32>, tensor<1x16xf32>
  }
  return %r#1 : tensor<1x16xf32>
}
//> sine
//> LAUNCH _func(1x16xf32, i32, 16x16xf32)
//> while
//>   compare
//> --
//>   cb0
//>   add
//> JOIN (1x16xf32)
//> line 3: marked for the host
//> line 6: control flow around host work
//> line 8: exact and cheap, so computed instead of sent
//> line 13: only the host can run it
//> line 14: exact and cheap, so computed instead of sent
//> loop 6: i32 on both, 1x16xf32 on device

// -----
// A marked slice keeps its table off the device.
func.func @main(%x: tensor<1x16xf32>, %table: tensor<16x16xf32>, %n: tensor<i32>) -> tensor<1x16xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<1x16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %row = stablehlo.dynamic_slice %table, %i, %zero, sizes = [1, 16] {tandem.mark = "host"} : (tensor<16x16xf32>, tensor<i32>, tensor<i32>) -> tensor<1x16xf32>
    %w = stablehlo.add %v, %row : tensor<1x16xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %w : tensor<i32>, tensor<1x16xf32>
  }
  return %r#1 : tensor<1x16xf32>
}
//> LAUNCH _func(1x16xf32, i32)
//> while
//>   compare
//> --
//>   dynamic_slice
//>   add
//>   SEND host_compute_channel_0_retvals(1x16xf32)
//> JOIN (1x16xf32)
//> line 5: control flow around host work
//> line 7: exact and cheap, so computed instead of sent
//> line 10: marked for the host
//> line 12: exact and cheap, so computed instead of sent
//> loop 5: i32 on both, 1x16xf32 on device
