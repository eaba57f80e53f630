func.func public @main(%token: !stablehlo.token {jax.token = true}, %x: tensor<4xf32> {tf.aliasing_output = 1 : i32}, %n: tensor<i32> loc("steps")) -> (!stablehlo.token {jax.token = true}, tensor<4xf32> {jax.result_info = "result", mhlo.memory_kind = "pinned_host"}) {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:3 = stablehlo.while(%t = %token, %i = %one, %v = %x) : !stablehlo.token, tensor<i32>, tensor<4xf32>
  cond {
    %more = stablehlo.compare LE, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %a = stablehlo.tanh %v : tensor<4xf32>
    %logged, %b = stablehlo.custom_call @xla_ffi_python_cpu_callback(%t, %a, %v) {has_side_effect = true, mhlo.backend_config = {index = 0 : ui64}} : (!stablehlo.token, tensor<4xf32>, tensor<4xf32>) -> (!stablehlo.token, tensor<4xf32>)
    %w = stablehlo.add %a, %b : tensor<4xf32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %logged, %next, %w : !stablehlo.token, tensor<i32>, tensor<4xf32>
  }
  return %r#0, %r#2 : !stablehlo.token, tensor<4xf32>
}
