// Each cluster has a function and keys of its own, and its own copy of a constant.
func.func @main(%x: tensor<16xf32>, %n: tensor<i32>) -> tensor<16xf32> {
  %two = stablehlo.constant dense<2.0> : tensor<16xf32>
  %first = "tandem.cluster"() <{soft_placement = false}> ({
    %a = stablehlo.multiply %x, %two : tensor<16xf32>
    %b = stablehlo.sine %a {tandem.mark = "host"} : tensor<16xf32>
    %c = stablehlo.tanh %b : tensor<16xf32>
    stablehlo.return %c : tensor<16xf32>
  }) : () -> tensor<16xf32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %first) : tensor<i32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %w = "tandem.cluster"() <{soft_placement = false}> ({
      %a = stablehlo.multiply %v, %two : tensor<16xf32>
      %b = stablehlo.sine %a {tandem.mark = "host"} : tensor<16xf32>
      %c = stablehlo.tanh %b : tensor<16xf32>
      stablehlo.return %c : tensor<16xf32>
    }) : () -> tensor<16xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %w : tensor<i32>, tensor<16xf32>
  }
  return %r#1 : tensor<16xf32>
}
//> LAUNCH _func(16xf32)
//> RECV host_compute_channel_0_args(16xf32)
//> sine
//> SEND host_compute_channel_0_retvals(16xf32)
//> JOIN (16xf32)
//> while
//>   compare
//> --
//>   LAUNCH _func_1(16xf32)
//>   RECV host_compute_channel_0_args(16xf32)
//>   sine
//>   SEND host_compute_channel_0_retvals(16xf32)
//>   JOIN (16xf32)
//>   add
//> line 6: marked for the host
//> line 19: marked for the host

// -----
// Each shard has its own host work.
sdy.mesh @mesh = <["d"=2]>
func.func @main(%x: tensor<16xf32>) -> tensor<16xf32> {
  %r = sdy.manual_computation(%x) in_shardings=[<@mesh, [{"d"}]>] out_shardings=[<@mesh, [{"d"}]>] manual_axes={"d"} (%part: tensor<8xf32>) {
    %a = stablehlo.tanh %part : tensor<8xf32>
    "tandem.host_call"(%a) <{name = "cb0", has_effect = true}> : (tensor<8xf32>) -> ()
    sdy.return %a : tensor<8xf32>
  } : (tensor<16xf32>) -> tensor<16xf32>
  return %r : tensor<16xf32>
}
//> LAUNCH _func(16xf32)
//> sdy.manual_computation
//>   RECV host_compute_channel_0_args(8xf32)
//>   cb0
//> JOIN (16xf32)
//> line 4: control flow around host work
//> line 6: only the host can run it
