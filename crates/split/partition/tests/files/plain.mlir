// Every predicate is sent, and each result travels alone. options: plain
func.func @main(%x: tensor<16xf32>, %n: tensor<i32>, %p: tensor<i1>) -> tensor<16xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<16xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %a = stablehlo.tanh %v : tensor<16xf32>
    %b = stablehlo.sine %a {tandem.mark = "host"} : tensor<16xf32>
    %c = stablehlo.cosine %a {tandem.mark = "host"} : tensor<16xf32>
    %w = stablehlo.add %b, %c : tensor<16xf32>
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
//>   RECV while_condition_channel_0(i1)
//> --
//>   RECV host_compute_channel_1_args(16xf32)
//>   sine
//>   SEND host_compute_channel_1_retvals(16xf32)
//>   cosine
//>   SEND host_compute_channel_2_retvals(16xf32)
//>   RECV host_compute_channel_3_args(16xf32)
//>   RECV if_predicate_channel_4(i1)
//>   if
//>     cb0
//>   --
//> JOIN (16xf32)
//> line 5: control flow around host work
//> line 11: marked for the host
//> line 12: marked for the host
//> line 14: control flow around host work
//> line 15: only the host can run it
//> loop 5: i32 on device, 16xf32 on device

// -----
// There is no head and no tail. options: plain
func.func @main(%x: tensor<16xf32>) -> tensor<16xf32> {
  %a = stablehlo.sine %x {tandem.mark = "host"} : tensor<16xf32>
  %b = stablehlo.tanh %a : tensor<16xf32>
  %c = stablehlo.cosine %b {tandem.mark = "host"} : tensor<16xf32>
  return %c : tensor<16xf32>
}
//> LAUNCH _func()
//> sine
//> SEND host_compute_channel_0_retvals(16xf32)
//> RECV host_compute_channel_1_args(16xf32)
//> cosine
//> JOIN ()
//> line 3: marked for the host
//> line 5: marked for the host
