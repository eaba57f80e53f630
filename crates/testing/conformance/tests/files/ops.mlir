// Ops that JAX seldom writes, on values that can be worked out by hand.

func.func @batch_norm() {
  %x = stablehlo.constant dense<[[1.0, 10.0], [3.0, 18.0]]> : tensor<2x2xf32>
  %scale = stablehlo.constant dense<[2.0, 1.0]> : tensor<2xf32>
  %offset = stablehlo.constant dense<[0.0, 5.0]> : tensor<2xf32>
  %0:3 = "stablehlo.batch_norm_training"(%x, %scale, %offset) {epsilon = 0.0 : f32, feature_index = 1 : i64}
    : (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>)
  check.expect_eq_const %0#0, dense<[[-2.0, 4.0], [2.0, 6.0]]> : tensor<2x2xf32>
  check.expect_eq_const %0#2, dense<[1.0, 16.0]> : tensor<2xf32>
  %1 = "stablehlo.batch_norm_inference"(%x, %scale, %offset, %0#1, %0#2) {epsilon = 0.0 : f32, feature_index = 1 : i64}
    : (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<2x2xf32>
  check.expect_eq %1, %0#0 : tensor<2x2xf32>
  %2:3 = "stablehlo.batch_norm_grad"(%x, %scale, %0#1, %0#2, %x) {epsilon = 0.0 : f32, feature_index = 1 : i64}
    : (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>, tensor<2xf32>)
  check.expect_eq_const %2#0, dense<0.0> : tensor<2x2xf32>
  check.expect_eq_const %2#1, dense<[2.0, 8.0]> : tensor<2xf32>
  check.expect_eq_const %2#2, dense<[4.0, 28.0]> : tensor<2xf32>
  return
}

// -----

func.func @cholesky() {
  %a = stablehlo.constant dense<[[4.0, 99.0], [2.0, 10.0]]> : tensor<2x2xbf16>
  %0 = stablehlo.cholesky %a, lower = true : tensor<2x2xbf16>
  check.expect_eq_const %0, dense<[[2.0, 0.0], [1.0, 3.0]]> : tensor<2x2xbf16>
  return
}

// -----

func.func @rng_stays_in_its_interval() {
  %low = stablehlo.constant dense<2.0> : tensor<bf16>
  %high = stablehlo.constant dense<3.0> : tensor<bf16>
  %shape = stablehlo.constant dense<1000> : tensor<1xi64>
  %0 = stablehlo.rng %low, %high, %shape, distribution = UNIFORM : (tensor<bf16>, tensor<bf16>, tensor<1xi64>) -> tensor<1000xbf16>
  %1 = stablehlo.floor %0 : tensor<1000xbf16>
  check.expect_eq_const %1, dense<2.0> : tensor<1000xbf16>
  %2 = stablehlo.reduce(%0 init: %low) applies stablehlo.maximum across dimensions = [0] : (tensor<1000xbf16>, tensor<bf16>) -> tensor<bf16>
  check.expect_eq_const %2, dense<2.984375> : tensor<bf16>
  return
}

// -----

func.func @region_with_control_flow_and_a_capture() {
  %x = stablehlo.constant dense<[5, 20, 7]> : tensor<3xi32>
  %limit = stablehlo.constant dense<10> : tensor<i32>
  %0 = "stablehlo.map"(%x) ({
  ^bb0(%a: tensor<i32>):
    %small = stablehlo.compare LT, %a, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %1 = "stablehlo.if"(%small) ({ stablehlo.return %a : tensor<i32> }, { stablehlo.return %limit : tensor<i32> }) : (tensor<i1>) -> tensor<i32>
    stablehlo.return %1 : tensor<i32>
  }) {dimensions = array<i64: 0>} : (tensor<3xi32>) -> tensor<3xi32>
  check.expect_eq_const %0, dense<[5, 10, 7]> : tensor<3xi32>
  return
}

// -----

func.func private @share(%x: tensor<2xi32>) -> (tensor<1xi32>, tensor<2xi32>) {
  %0 = "stablehlo.reduce_scatter"(%x) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %difference = stablehlo.subtract %a, %b : tensor<i32>
    stablehlo.return %difference : tensor<i32>
  }) {scatter_dimension = 0 : i64, replica_groups = dense<[[1, 0]]> : tensor<1x2xi64>} : (tensor<2xi32>) -> tensor<1xi32>
  %1 = "stablehlo.collective_permute"(%x) {source_target_pairs = dense<[[0, 1]]> : tensor<1x2xi64>} : (tensor<2xi32>) -> tensor<2xi32>
  return %0, %1 : tensor<1xi32>, tensor<2xi32>
}
func.func @main() {
  %x = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
  %y = stablehlo.constant dense<[10, 30]> : tensor<2xi32>
  %0:4 = "interpreter.run_parallel"(%x, %y) {programs = [[@share], [@share]]}
    : (tensor<2xi32>, tensor<2xi32>) -> (tensor<1xi32>, tensor<2xi32>, tensor<1xi32>, tensor<2xi32>)
  check.expect_eq_const %0#0, dense<28> : tensor<1xi32>
  check.expect_eq_const %0#1, dense<0> : tensor<2xi32>
  check.expect_eq_const %0#2, dense<9> : tensor<1xi32>
  check.expect_eq %0#3, %x : tensor<2xi32>
  return
}
