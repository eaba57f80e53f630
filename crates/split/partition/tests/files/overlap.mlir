// options: tiny
// A host that waits in each trip sends the next trip's slice first.
func.func @main(%all: tensor<64xf32>, %x: tensor<16xf32>, %n: tensor<i32>) -> (tensor<64xf32>) {
  %kept = stablehlo.convert %all {tandem.memory = "host"} : tensor<64xf32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:3 = stablehlo.while(%i = %zero, %v = %x, %stack = %all) : tensor<i32>, tensor<16xf32>, tensor<64xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<i32>
    %s = stablehlo.dynamic_slice %kept, %i, sizes = [16] : (tensor<64xf32>, tensor<i32>) -> tensor<16xf32>
    %w = stablehlo.convert %s {tandem.memory = "device"} : tensor<16xf32>
    %u = stablehlo.multiply %v, %w : tensor<16xf32>
    %saved = stablehlo.convert %u {tandem.memory = "host"} : tensor<16xf32>
    %new = stablehlo.dynamic_update_slice %stack, %saved, %i : (tensor<64xf32>, tensor<16xf32>, tensor<i32>) -> tensor<64xf32>
    stablehlo.return %next, %u, %new : tensor<i32>, tensor<16xf32>, tensor<64xf32>
  }
  return %r#2 : tensor<64xf32>
}
//> convert
//> dynamic_slice
//> convert
//> LAUNCH _func(16xf32, i32, 16xf32)
//> while
//>   compare
//> --
//>   add
//>   dynamic_slice
//>   convert
//>   SEND host_compute_channel_0_retvals(16xf32)
//>   RECV host_compute_channel_1_args(16xf32)
//>   convert
//>   dynamic_update_slice
//> JOIN ()
//> line 4: its value is in the host's memory
//> line 13: exact, and its operands are on the host
//> line 14: its value is in the host's memory
//> line 7: control flow around host work
//> line 9: exact and cheap, so computed instead of sent
//> line 12: exact and cheap, so computed instead of sent
//> line 13: exact, and its operands are on the host
//> line 14: its value is in the host's memory
//> line 16: its value is in the host's memory
//> line 17: exact, and its operands are on the host
//> loop 7: i32 on both, 16xf32 on device, 64xf32 on host, 16xf32 on device

// -----
// options: tiny
// State that is copied in and out goes in pieces, and the host sends all before it waits for the first.
func.func @main(%m: tensor<64xf32>, %g: tensor<64xf32>) -> tensor<64xf32> {
  %kept = stablehlo.convert %m {tandem.memory = "host"} : tensor<64xf32>
  %a = stablehlo.convert %kept {tandem.memory = "device"} : tensor<64xf32>
  %b = stablehlo.add %a, %g : tensor<64xf32>
  %c = stablehlo.convert %b {tandem.memory = "host"} : tensor<64xf32>
  return %c : tensor<64xf32>
}
//> LAUNCH _func(64xf32)
//> convert
//> slice
//> convert
//> SEND host_compute_channel_0_retvals(32xf32)
//> slice
//> convert
//> SEND host_compute_channel_1_retvals(32xf32)
//> RECV host_compute_channel_2_args(32xf32)
//> convert
//> dynamic_update_slice
//> RECV host_compute_channel_3_args(32xf32)
//> convert
//> dynamic_update_slice
//> JOIN ()
//> line 4: its value is in the host's memory
//> line 5: exact, and its operands are on the host
//> line 5: its value is in the host's memory
//> line 5: exact, and its operands are on the host
//> line 5: its value is in the host's memory
//> line 7: its value is in the host's memory
//> line 5: exact, and its operands are on the host
//> line 7: its value is in the host's memory
//> line 5: exact, and its operands are on the host

// -----
// options: tiny
// The host answers each piece of an update before it takes the next.
func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> {
  %g = stablehlo.tanh %x : tensor<64xf32>
  %step = stablehlo.sine %g {tandem.mark = "host"} : tensor<64xf32>
  %y = stablehlo.add %x, %step : tensor<64xf32>
  return %y : tensor<64xf32>
}
//> LAUNCH _func(64xf32)
//> RECV host_compute_channel_0_args(32xf32)
//> sine
//> SEND host_compute_channel_1_retvals(32xf32)
//> RECV host_compute_channel_2_args(32xf32)
//> sine
//> SEND host_compute_channel_3_retvals(32xf32)
//> JOIN (64xf32)
//> line 5: marked for the host
//> line 5: marked for the host

// -----
// options: tiny
// The host takes large values in the order in which the device makes them, and not as written.
func.func @main(%x: tensor<16xf32>) -> tensor<16xf32> {
  %first = stablehlo.tanh %x : tensor<16xf32>
  %second = stablehlo.cosine %first : tensor<16xf32>
  %a = stablehlo.exponential %second {tandem.mark = "host"} : tensor<16xf32>
  %b = stablehlo.sine %first {tandem.mark = "host"} : tensor<16xf32>
  %y = stablehlo.add %a, %b : tensor<16xf32>
  return %y : tensor<16xf32>
}
//> LAUNCH _func(16xf32)
//> RECV host_compute_channel_0_args(16xf32)
//> sine
//> SEND host_compute_channel_1_retvals(16xf32)
//> RECV host_compute_channel_2_args(16xf32)
//> exponential
//> SEND host_compute_channel_3_retvals(16xf32)
//> JOIN (16xf32)
//> line 7: marked for the host
//> line 6: marked for the host
