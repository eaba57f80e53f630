func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = stablehlo.sine %x {mhlo.frontend_attributes = {_xla_compute_type = "host"}} : tensor<4xf32>
  %1 = stablehlo.cosine %0 {mhlo.frontend_attributes = {_xla_compute_type = "dense"}} : tensor<4xf32>
  %2 = stablehlo.tanh %1 {mhlo.frontend_attributes = {_xla_outside_compilation = "a", other = "kept"}} : tensor<4xf32>
  %3 = stablehlo.custom_call @annotate_device_placement(%2) {has_side_effect = true, mhlo.frontend_attributes = {_xla_buffer_placement = "pinned_host"}} : (tensor<4xf32>) -> tensor<4xf32>
  %4 = stablehlo.custom_call @xla_ffi_python_cpu_callback(%3) {mhlo.backend_config = {index = 7 : ui64}} : (tensor<4xf32>) -> tensor<4xf32>
  return %4 : tensor<4xf32>
}
