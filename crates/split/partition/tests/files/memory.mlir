// Only the slice that a trip reads crosses, and the host counts for itself.
func.func @main(%all: tensor<64xf32>, %x: tensor<16xf32>, %n: tensor<i32>) -> (tensor<16xf32>) {
  %kept = stablehlo.convert %all {tandem.memory = "host"} : tensor<64xf32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<i32>
    %s = stablehlo.dynamic_slice %kept, %i, sizes = [16] : (tensor<64xf32>, tensor<i32>) -> tensor<16xf32>
    %w = stablehlo.convert %s {tandem.memory = "device"} : tensor<16xf32>
    %u = stablehlo.multiply %v, %w : tensor<16xf32>
    stablehlo.return %next, %u : tensor<i32>, tensor<16xf32>
  }
  return %r#1 : tensor<16xf32>
}
//> LAUNCH _func(16xf32, i32)
//> convert
//> while
//>   compare
//> --
//>   add
//>   dynamic_slice
//>   convert
//>   SEND host_compute_channel_0_retvals(16xf32)
//> JOIN (16xf32)
//> line 3: its value is in the host's memory
//> line 6: control flow around host work
//> line 8: exact and cheap, so computed instead of sent
//> line 11: exact and cheap, so computed instead of sent
//> line 12: exact, and its operands are on the host
//> line 13: its value is in the host's memory
//> loop 6: i32 on both, 16xf32 on device

// -----
// The same if the device reads the slice without a move.
func.func @main(%all: tensor<64xf32>, %x: tensor<16xf32>, %n: tensor<i32>) -> (tensor<16xf32>) {
  %kept = stablehlo.convert %all {tandem.memory = "host"} : tensor<64xf32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<i32>
    %s = stablehlo.dynamic_slice %kept, %i, sizes = [16] : (tensor<64xf32>, tensor<i32>) -> tensor<16xf32>
    %u = stablehlo.multiply %v, %s : tensor<16xf32>
    stablehlo.return %next, %u : tensor<i32>, tensor<16xf32>
  }
  return %r#1 : tensor<16xf32>
}
//> LAUNCH _func(16xf32, i32)
//> convert
//> while
//>   compare
//> --
//>   add
//>   dynamic_slice
//>   SEND host_compute_channel_0_retvals(16xf32)
//> JOIN (16xf32)
//> line 3: its value is in the host's memory
//> line 6: control flow around host work
//> line 8: exact and cheap, so computed instead of sent
//> line 11: exact and cheap, so computed instead of sent
//> line 12: exact, and its operands are on the host
//> loop 6: i32 on both, 16xf32 on device

// -----
// An array in the host's memory is updated there.
func.func @main(%all: tensor<64xf32>, %x: tensor<16xf32>, %n: tensor<i32>) -> (tensor<64xf32>) {
  %kept = stablehlo.convert %all {tandem.memory = "host"} : tensor<64xf32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:3 = stablehlo.while(%i = %zero, %v = %x, %stack = %kept) : tensor<i32>, tensor<16xf32>, tensor<64xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<i32>
    %u = stablehlo.tanh %v : tensor<16xf32>
    %new = stablehlo.dynamic_update_slice %stack, %u, %i : (tensor<64xf32>, tensor<16xf32>, tensor<i32>) -> tensor<64xf32>
    stablehlo.return %next, %u, %new : tensor<i32>, tensor<16xf32>, tensor<64xf32>
  }
  return %r#2 : tensor<64xf32>
}
//> LAUNCH _func(16xf32, i32)
//> convert
//> while
//>   compare
//> --
//>   add
//>   RECV host_compute_channel_0_args(16xf32)
//>   dynamic_update_slice
//> JOIN ()
//> line 3: its value is in the host's memory
//> line 6: control flow around host work
//> line 8: exact and cheap, so computed instead of sent
//> line 11: exact and cheap, so computed instead of sent
//> line 13: exact, and its operands are on the host
//> loop 6: i32 on both, 16xf32 on device, 64xf32 on host

// -----
// State in the host's memory is fetched where it is read, and the device does not carry it.
func.func @main(%all: tensor<64xf32>, %x: tensor<16xf32>, %n: tensor<i32>) -> (tensor<64xf32>) {
  %kept = stablehlo.convert %all {tandem.memory = "host"} : tensor<64xf32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %m = %kept) : tensor<i32>, tensor<64xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<i32>
    %a = stablehlo.convert %m {tandem.memory = "device"} : tensor<64xf32>
    %b = stablehlo.tanh %a : tensor<64xf32>
    %c = stablehlo.convert %b {tandem.memory = "host"} : tensor<64xf32>
    stablehlo.return %next, %c : tensor<i32>, tensor<64xf32>
  }
  return %r#1 : tensor<64xf32>
}
//> LAUNCH _func(i32)
//> convert
//> while
//>   compare
//> --
//>   add
//>   convert
//>   SEND host_compute_channel_0_retvals(64xf32)
//>   RECV host_compute_channel_1_args(64xf32)
//>   convert
//> JOIN ()
//> line 3: its value is in the host's memory
//> line 6: control flow around host work
//> line 8: exact and cheap, so computed instead of sent
//> line 11: exact and cheap, so computed instead of sent
//> line 12: its value is in the host's memory
//> line 14: its value is in the host's memory
//> loop 6: i32 on both, 64xf32 on host

// -----
// A barrier does not bring the host's values to the device, and a result for the chip's memory is no message.
func.func @main(%all: tensor<64xf32>, %x: tensor<16xf32>) -> (tensor<64xf32>, tensor<16xf32>) {
  %kept = stablehlo.convert %all {tandem.memory = "host"} : tensor<64xf32>
  %b:2 = stablehlo.optimization_barrier %kept, %x : tensor<64xf32>, tensor<16xf32>
  %y = stablehlo.tanh %b#0 {tandem.mark = "host"} : tensor<64xf32>
  %z = stablehlo.convert %y {tandem.memory = "device"} : tensor<64xf32>
  return %z, %b#1 : tensor<64xf32>, tensor<16xf32>
}
//> LAUNCH _func(16xf32)
//> convert
//> tanh
//> JOIN (16xf32)
//> line 3: its value is in the host's memory
//> line 5: marked for the host

// -----
// options: tiny
// A large value that the loop fetches is off the chip between trips, though it never changes.
func.func @main(%all: tensor<16xf32>, %x: tensor<16xf32>, %n: tensor<i32>) -> (tensor<16xf32>) {
  %s = stablehlo.convert %all {tandem.memory = "host"} : tensor<16xf32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<i32>
    %w = stablehlo.convert %s {tandem.memory = "device"} : tensor<16xf32>
    %u = stablehlo.multiply %v, %w : tensor<16xf32>
    stablehlo.return %next, %u : tensor<i32>, tensor<16xf32>
  }
  return %r#1 : tensor<16xf32>
}
//> LAUNCH _func(16xf32, i32)
//> convert
//> while
//>   compare
//> --
//>   add
//>   convert
//>   SEND host_compute_channel_0_retvals(16xf32)
//> JOIN (16xf32)
//> line 4: its value is in the host's memory
//> line 7: control flow around host work
//> line 9: exact and cheap, so computed instead of sent
//> line 12: exact and cheap, so computed instead of sent
//> line 13: its value is in the host's memory
//> loop 7: i32 on both, 16xf32 on device
