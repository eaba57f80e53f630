// A stretch of complex128 moves to the host whole, and 64-bit arithmetic stays.
func.func @main(%x: tensor<4xf64>) -> tensor<4xf64> {
  %a = stablehlo.sine %x : tensor<4xf64>
  %z = stablehlo.complex %a, %a : tensor<4xcomplex<f64>>
  %w = stablehlo.multiply %z, %z : tensor<4xcomplex<f64>>
  %b = stablehlo.abs %w : (tensor<4xcomplex<f64>>) -> tensor<4xf64>
  %c = stablehlo.cosine %b : tensor<4xf64>
  return %c : tensor<4xf64>
}
//> LAUNCH _func(4xf64)
//> RECV host_compute_channel_0_args(4xf64)
//> complex
//> multiply
//> abs
//> SEND host_compute_channel_0_retvals(4xf64)
//> JOIN (4xf64)
//> line 4: soft placement: no complex128
//> line 5: soft placement: no complex128
//> line 6: soft placement: no complex128

// -----
// A refused op is an error unless it is marked. options: strict
func.func @main(%x: tensor<16xf32>) -> tensor<16xf32> {
  %a = stablehlo.custom_call @cpu_only(%x) {tandem.mark = "host"} : (tensor<16xf32>) -> tensor<16xf32>
  %b = stablehlo.custom_call @cpu_only(%a) : (tensor<16xf32>) -> tensor<16xf32>
  return %b : tensor<16xf32>
}
//> error at [4]: the device cannot run stablehlo.custom_call: no kernel
//> help: mark it for the host, or leave out `Options::strict` so that it moves there by itself

// -----
// A refused op is an error unless it is marked. options: hard
func.func @main(%x: tensor<16xf32>) -> tensor<16xf32> {
  %a = stablehlo.custom_call @cpu_only(%x) {tandem.mark = "host"} : (tensor<16xf32>) -> tensor<16xf32>
  %b = stablehlo.custom_call @cpu_only(%a) : (tensor<16xf32>) -> tensor<16xf32>
  return %b : tensor<16xf32>
}
//> error at [4]: the device cannot run stablehlo.custom_call: no kernel
//> help: mark it for the host, or trace it after tf.config.set_soft_device_placement(True)

// -----
// What a side cannot run overrules a mark, with a note.
func.func @main(%x: tensor<16xf32>) -> tensor<16xf32> {
  %a = stablehlo.custom_call @cpu_only(%x) {tandem.mark = "device"} : (tensor<16xf32>) -> tensor<16xf32>
  %b = "stablehlo.collective_permute"(%a) <{source_target_pairs = dense<[[0, 0]]> : tensor<1x2xi64>}> {tandem.mark = "host"} : (tensor<16xf32>) -> tensor<16xf32>
  return %b : tensor<16xf32>
}
//> custom_call
//> LAUNCH _func(16xf32)
//> JOIN (16xf32)
//> line 3: soft placement: no kernel
//> note 3: it is marked for the device, but runs on the host: soft placement: no kernel
//> note 4: it is marked for the host, but only the device can run it

// -----
// A mark inside the body of a reduction takes the reduction with it.
func.func @main(%x: tensor<16xf32>, %init: tensor<f32>) -> tensor<f32> {
  %a = stablehlo.tanh %x : tensor<16xf32>
  %b = "stablehlo.reduce"(%a, %init) <{dimensions = array<i64: 0>}> ({
  ^bb0(%p: tensor<f32>, %q: tensor<f32>):
    %sum = stablehlo.add %p, %q {tandem.mark = "host"} : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) : (tensor<16xf32>, tensor<f32>) -> tensor<f32>
  return %b : tensor<f32>
}
//> LAUNCH _func(16xf32)
//> JOIN (16xf32)
//> reduce
//> line 4: the function that it applies holds host work

// -----
// Ops that share a value which cannot cross go to one side.
func.func @main(%x: tensor<16xf32>) -> tensor<16xf32> {
  %list = "test.list"(%x) : (tensor<16xf32>) -> tensor<!tf_type.variant>
  %a = "test.read"(%list) {tandem.mark = "host"} : (tensor<!tf_type.variant>) -> tensor<16xf32>
  %other = "test.list"(%a) : (tensor<16xf32>) -> tensor<!tf_type.variant>
  %b = "test.read"(%other) : (tensor<!tf_type.variant>) -> tensor<16xf32>
  return %b : tensor<16xf32>
}
//> test.list
//> test.read
//> LAUNCH _func(16xf32)
//> JOIN (16xf32)
//> line 3: it shares a tensor<!tf_type.variant>, which cannot cross, with host work
//> line 4: marked for the host

// -----
// Loop state that the chip refuses is on the host even if no op touches it.
func.func @main(%x: tensor<4xcomplex<f64>>, %y: tensor<4xcomplex<f64>>, %n: tensor<i32>) -> tensor<4xcomplex<f64>> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:3 = stablehlo.while(%i = %zero, %a = %x, %b = %y) : tensor<i32>, tensor<4xcomplex<f64>>, tensor<4xcomplex<f64>>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %b, %a : tensor<i32>, tensor<4xcomplex<f64>>, tensor<4xcomplex<f64>>
  }
  return %r#1 : tensor<4xcomplex<f64>>
}
//> LAUNCH _func()
//> while
//>   compare
//> --
//>   add
//> JOIN ()
//> line 5: control flow around host work
//> line 7: exact and cheap, so computed instead of sent
//> line 10: exact and cheap, so computed instead of sent
//> loop 5: i32 on host, 4xcomplex<f64> on host, 4xcomplex<f64> on host

// -----
// A device mark inside a marked loop is an island, and the counter is still repeated.
func.func @main(%x: tensor<16xf32>, %n: tensor<i32>) -> tensor<16xf32> {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = "stablehlo.while"(%one, %x) ({
  ^bb0(%i: tensor<i32>, %v: tensor<16xf32>):
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  }, {
  ^bb0(%i: tensor<i32>, %v: tensor<16xf32>):
    %a = stablehlo.sine %v : tensor<16xf32>
    %b = stablehlo.tanh %a {tandem.mark = "device"} : tensor<16xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %b : tensor<i32>, tensor<16xf32>
  }) {tandem.mark = "host"} : (tensor<i32>, tensor<16xf32>) -> (tensor<i32>, tensor<16xf32>)
  return %r#1 : tensor<16xf32>
}
//> LAUNCH _func(16xf32, i32)
//> while
//>   compare
//> --
//>   add
//>   RECV host_compute_channel_0_args(16xf32)
//>   sine
//>   SEND host_compute_channel_0_retvals(16xf32)
//> JOIN (16xf32)
//> line 4: control flow around host work
//> line 6: marked for the host
//> line 12: marked for the host
//> line 10: marked for the host
//> loop 4: i32 on both, 16xf32 on device
