// The result of the innermost loop seems to belong to the device until its state turns out to be the host's.
module attributes {generate.arguments = [dense<[0.0, 0.3, 0.6, 0.90000004]> : tensor<4xf32>, dense<0> : tensor<i32>, dense<0> : tensor<i32>], generate.damage = 0} {
  func.func private @f0(%arg0: tensor<i1>, %arg1: tensor<i1>) -> (tensor<i32>, tensor<i32>) {
    "stablehlo.if"(%arg1) ({
      %0 = stablehlo.custom_call @call0() {has_side_effect = true} : () -> tensor<f32>
      stablehlo.return
    }, {
      stablehlo.return
    }) : (tensor<i1>) -> ()
    %1 = stablehlo.constant dense<0> : tensor<i32>
    %2 = stablehlo.constant dense<2> : tensor<i32>
    return %1, %2 : tensor<i32>, tensor<i32>
  }
  func.func private @f1(%arg0: tensor<4xf32>) -> (tensor<i32>) {
    %0 = stablehlo.constant dense<0> : tensor<i32>
    %1 = stablehlo.constant dense<1> : tensor<i32>
    %2 = stablehlo.add %0, %1 : tensor<i32>
    %3 = stablehlo.compare EQ, %2, %2 : (tensor<i32>, tensor<i32>) -> tensor<i1>
    return %2 : tensor<i32>
  }
  func.func public @main(%arg0: tensor<4xf32>, %arg1: tensor<i32>, %arg2: tensor<i32>) -> (tensor<i32>) {
    %0 = "tandem.cluster"() <{soft_placement = false}> ({
      %1 = stablehlo.constant dense<0> : tensor<i32>
      %2 = stablehlo.constant dense<0> : tensor<i32>
      %3:2 = stablehlo.while(%arg3 = %2, %arg4 = %arg2) : tensor<i32>, tensor<i32>
      cond {
        %4 = stablehlo.compare LT, %arg3, %1 : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.return %4 : tensor<i1>
      } do {
        %5 = stablehlo.constant dense<2> : tensor<i32>
        %6 = stablehlo.constant dense<0> : tensor<i32>
        %7:5 = stablehlo.while(%arg5 = %6, %arg6 = %arg4, %arg7 = %arg4, %arg8 = %arg4, %arg9 = %arg4) : tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>
        cond {
          %8 = stablehlo.compare LT, %arg5, %5 : (tensor<i32>, tensor<i32>) -> tensor<i1>
          %9 = stablehlo.constant dense<2> : tensor<i32>
          %10 = stablehlo.constant dense<0> : tensor<i32>
          %11:4 = stablehlo.while(%arg10 = %10, %arg11 = %arg0, %arg12 = %arg9, %arg13 = %arg9) : tensor<i32>, tensor<4xf32>, tensor<i32>, tensor<i32>
          cond {
            %12 = stablehlo.compare LT, %arg10, %9 : (tensor<i32>, tensor<i32>) -> tensor<i1>
            stablehlo.return %12 : tensor<i1>
          } do {
            %13 = stablehlo.constant dense<1> : tensor<i32>
            %14 = stablehlo.add %arg10, %13 : tensor<i32>
            %15 = stablehlo.constant dense<0.6> : tensor<f32>
            %16 = stablehlo.reshape %15 : (tensor<f32>) -> tensor<1xf32>
            %17 = stablehlo.dynamic_update_slice %arg11, %16, %arg4 {tandem.mark = "host"} : (tensor<4xf32>, tensor<1xf32>, tensor<i32>) -> tensor<4xf32>
            stablehlo.return %14, %17, %arg13, %arg13 : tensor<i32>, tensor<4xf32>, tensor<i32>, tensor<i32>
          }
          "tandem.host_call"(%11#1) <{has_effect = true, name = "call1"}> : (tensor<4xf32>) -> ()
          %18 = stablehlo.compare EQ, %11#3, %11#3 : (tensor<i32>, tensor<i32>) -> tensor<i1>
          %19 = stablehlo.and %8, %18 : tensor<i1>
          stablehlo.return %19 : tensor<i1>
        } do {
          %20 = stablehlo.constant dense<1> : tensor<i32>
          %21 = stablehlo.add %arg5, %20 : tensor<i32>
          stablehlo.return %21, %arg9, %arg9, %arg9, %arg8 : tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>
        }
        %22 = stablehlo.constant dense<1> : tensor<i32>
        %23 = stablehlo.add %arg3, %22 : tensor<i32>
        stablehlo.return %23, %7#4 : tensor<i32>, tensor<i32>
      }
      stablehlo.return %3#1 : tensor<i32>
    }) : () -> tensor<i32>
    return %0 : tensor<i32>
  }
}
