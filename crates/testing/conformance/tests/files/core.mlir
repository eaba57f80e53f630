// What is lowered away before a program runs: tuples, tokens, futures, annotations and quantized types.

func.func private @swap(%pair: tuple<tensor<i32>, tuple<!stablehlo.token, tensor<f32>>>) -> tuple<tensor<f32>, tensor<i32>> {
  %0 = stablehlo.get_tuple_element %pair[0] : (tuple<tensor<i32>, tuple<!stablehlo.token, tensor<f32>>>) -> tensor<i32>
  %1 = stablehlo.get_tuple_element %pair[1] : (tuple<tensor<i32>, tuple<!stablehlo.token, tensor<f32>>>) -> tuple<!stablehlo.token, tensor<f32>>
  %2 = stablehlo.get_tuple_element %1[1] : (tuple<!stablehlo.token, tensor<f32>>) -> tensor<f32>
  %3 = stablehlo.tuple %2, %0 : tuple<tensor<f32>, tensor<i32>>
  return %3 : tuple<tensor<f32>, tensor<i32>>
}
func.func @main() {
  %token = stablehlo.after_all : !stablehlo.token
  %seven = stablehlo.constant dense<7> : tensor<i32>
  %half = stablehlo.constant dense<0.5> : tensor<f32>
  %0 = stablehlo.tuple %token, %half : tuple<!stablehlo.token, tensor<f32>>
  %1 = stablehlo.tuple %seven, %0 : tuple<tensor<i32>, tuple<!stablehlo.token, tensor<f32>>>
  %2 = call @swap(%1) : (tuple<tensor<i32>, tuple<!stablehlo.token, tensor<f32>>>) -> tuple<tensor<f32>, tensor<i32>>
  %3 = stablehlo.get_tuple_element %2[1] : (tuple<tensor<f32>, tensor<i32>>) -> tensor<i32>
  %4 = stablehlo.custom_call @Sharding(%3) : (tensor<i32>) -> tensor<i32>
  check.expect_eq_const %4, dense<7> : tensor<i32>
  return
}

// -----

func.func @future() {
  %x = stablehlo.constant dense<[1, 2, 3]> : tensor<3xi32>
  %0 = "stablehlo.async_start"(%x) ({
  ^bb0(%y: tensor<3xi32>):
    %1 = stablehlo.slice %y [1:3] : (tensor<3xi32>) -> tensor<2xi32>
    stablehlo.return %1 : tensor<2xi32>
  }) : (tensor<3xi32>) -> !stablehlo.future<tensor<2xi32>>
  %2 = "stablehlo.async_done"(%0) : (!stablehlo.future<tensor<2xi32>>) -> tensor<2xi32>
  check.expect_eq_const %2, dense<[2, 3]> : tensor<2xi32>
  return
}

// -----

func.func @quantized() {
  %x = stablehlo.constant dense<[1.25, -100.0]> : tensor<2xf32>
  %0 = stablehlo.uniform_quantize %x : (tensor<2xf32>) -> tensor<2x!quant.uniform<i8:f32, 0.5:2>>
  %1 = stablehlo.add %0, %0 : (tensor<2x!quant.uniform<i8:f32, 0.5:2>>, tensor<2x!quant.uniform<i8:f32, 0.5:2>>) -> tensor<2x!quant.uniform<i8:f32, 2.0>>
  %2 = stablehlo.uniform_dequantize %1 : (tensor<2x!quant.uniform<i8:f32, 2.0>>) -> tensor<2xf32>
  check.expect_eq_const %2, dense<[2.0, -130.0]> : tensor<2xf32>
  %3 = stablehlo.uniform_quantize %x : (tensor<2xf32>) -> tensor<2x!quant.uniform<i8:f32:0, {0.25, 8.0:1}>>
  %4 = stablehlo.uniform_dequantize %3 : (tensor<2x!quant.uniform<i8:f32:0, {0.25, 8.0:1}>>) -> tensor<2xf32>
  check.expect_eq_const %4, dense<[1.25, -104.0]> : tensor<2xf32>
  return
}
