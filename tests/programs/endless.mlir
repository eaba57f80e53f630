// Prints once, and then never ends.
func.func @main(%x0: tensor<f32>) -> tensor<f32> {
  stablehlo.custom_call @xla_ffi_python_cpu_callback(%x0) {has_side_effect = true, mhlo.backend_config = {index = 0 : ui64}} : (tensor<f32>) -> ()
  %end = stablehlo.while(%x = %x0) : tensor<f32>
  cond {
    %more = stablehlo.compare EQ, %x, %x, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.cosine %x : tensor<f32>
    stablehlo.return %next : tensor<f32>
  }
  return %end : tensor<f32>
}
