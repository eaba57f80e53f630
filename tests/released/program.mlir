// Passes x through callback 0 `steps` times, doubling it before each, and then squares it as a matrix.
func.func @main(%x0: tensor<2x2xf32> loc("x"), %steps: tensor<i32> loc("steps")) -> tensor<2x2xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %end:2 = stablehlo.while(%i = %zero, %x = %x0) : tensor<i32>, tensor<2x2xf32>
  cond {
    %more = stablehlo.compare LT, %i, %steps, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %doubled = stablehlo.add %x, %x : tensor<2x2xf32>
    %answer = stablehlo.custom_call @xla_ffi_python_cpu_callback(%doubled) {has_side_effect = true, mhlo.backend_config = {index = 0 : ui64}} : (tensor<2x2xf32>) -> tensor<2x2xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %answer : tensor<i32>, tensor<2x2xf32>
  }
  %square = stablehlo.dot_general %end#1, %end#1, contracting_dims = [1] x [0] : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return %square : tensor<2x2xf32>
}
