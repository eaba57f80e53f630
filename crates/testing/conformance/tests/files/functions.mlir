// Special and complex functions. JAX 0.10.2 wrote the programs, and XLA:CPU the expected values.

func.func @special() {
  %cst = stablehlo.constant dense<[-2.500000e+00, -3.000000e-01, 1.000000e-02, 9.000000e-01, 7.000000e+00, 3.150000e+01]> : tensor<6xf64>
  %cst_0 = stablehlo.constant dense<[-0.99899999999999999, 1.000000e-03, 6.000000e-01, 1.000000e+00, 2.000000e+00]> : tensor<5xf64>
  %cst_1 = stablehlo.constant dense<[2.000000e+00, 3.500000e+00, 3.000000e+00]> : tensor<3xf64>
  %cst_2 = stablehlo.constant dense<[1.000000e+00, 0.69999999999999996, -2.500000e+00]> : tensor<3xf64>
  %cst_3 = stablehlo.constant dense<[1.000000e+00, 2.000000e+00]> : tensor<2xf64>
  %cst_4 = stablehlo.constant dense<[5.000000e-01, 4.000000e+00]> : tensor<2xf64>
  %0 = chlo.digamma %cst : tensor<6xf64> -> tensor<6xf64>
  %1 = chlo.lgamma %cst : tensor<6xf64> -> tensor<6xf64>
  %2 = chlo.bessel_i1e %cst : tensor<6xf64> -> tensor<6xf64>
  %3 = chlo.erf_inv %cst_0 : tensor<5xf64> -> tensor<5xf64>
  %4 = chlo.zeta %cst_1, %cst_2 : tensor<3xf64>, tensor<3xf64> -> tensor<3xf64>
  %5 = chlo.polygamma %cst_3, %cst_4 : tensor<2xf64>, tensor<2xf64> -> tensor<2xf64>
  check.expect_almost_eq_const %0, dense<[1.10315664065, 2.11330977964, -100.560885458, -0.754926949947, 1.8727843351, 3.43403055421]> : tensor<6xf64> {tolerance = 1.0e-8 : f64}
  check.expect_almost_eq_const %1, dense<[-0.0562437164977, 1.46484005086, 4.59947987804, 0.0663762397347, 6.57925121201, 76.3711978678]> : tensor<6xf64> {tolerance = 1.0e-8 : f64}
  check.expect_almost_eq_const %2, dense<[-0.206584649531, -0.11237756064, 0.00495031104712, 0.202116530877, 0.14228923471, 0.0702263621903]> : tensor<6xf64> {tolerance = 1.0e-8 : f64}
  check.expect_almost_eq_const %3, dense<[-2.32675376551, 0.000886227157467, 0.59511608145, 0x7FF0000000000000, 0x7FF8000000000000]> : tensor<5xf64> {tolerance = 1.0e-8 : f64}
  check.expect_almost_eq_const %4, dense<[1.64493406685, 3.69276806469, 0.0541020258209]> : tensor<3xf64> {tolerance = 1.0e-8 : f64}
  check.expect_almost_eq_const %5, dense<[4.93480220054, -0.0800397322451]> : tensor<2xf64> {tolerance = 1.0e-8 : f64}
  return
}

// -----

func.func @complex() {
  %cst = stablehlo.constant dense<[(5.000000e-01,2.500000e-01), (-3.000000e+00,1.000000e-03), (2.000000e+00,-4.000000e+00)]> : tensor<3xcomplex<f64>>
  %cst_0 = stablehlo.constant dense<[(5.000000e-01,-1.000000e+00), (-7.500000e-01,2.500000e-04), (1.250000e-01,6.250000e-02)]> : tensor<3xcomplex<f64>>
  %cst_1 = stablehlo.constant dense<[(2.000000e+00,-4.000000e+00), (-3.000000e+00,1.000000e-03), (5.000000e-01,2.500000e-01)]> : tensor<3xcomplex<f64>>
  %0 = stablehlo.sqrt %cst : tensor<3xcomplex<f64>>
  %1 = stablehlo.rsqrt %cst : tensor<3xcomplex<f64>>
  %2 = stablehlo.log %cst : tensor<3xcomplex<f64>>
  %3 = stablehlo.log_plus_one %cst : tensor<3xcomplex<f64>>
  %4 = stablehlo.exponential_minus_one %cst : tensor<3xcomplex<f64>>
  %5 = stablehlo.tanh %cst : tensor<3xcomplex<f64>>
  %6 = stablehlo.tan %cst : tensor<3xcomplex<f64>>
  %7 = chlo.asin %cst : tensor<3xcomplex<f64>> -> tensor<3xcomplex<f64>>
  %8 = chlo.acosh %cst : tensor<3xcomplex<f64>> -> tensor<3xcomplex<f64>>
  %9 = chlo.atanh %cst : tensor<3xcomplex<f64>> -> tensor<3xcomplex<f64>>
  %10 = stablehlo.sign %cst : tensor<3xcomplex<f64>>
  %11 = stablehlo.power %cst, %cst_0 : tensor<3xcomplex<f64>>
  %12 = stablehlo.divide %cst, %cst_1 : tensor<3xcomplex<f64>>
  check.expect_almost_eq_const %0, dense<[(0.727673345113, 0.171780374861), (0.000288675130585, 1.73205083163), (1.79890743995, -1.1117859405)]> : tensor<3xcomplex<f64>> {tolerance = 1.0e-9 : f64}
  check.expect_almost_eq_const %1, dense<[(1.30170165207, -0.307290076312), (9.62250381826e-05, -0.577350245133), (0.402247932095, 0.248602893939)]> : tensor<3xcomplex<f64>> {tolerance = 1.0e-9 : f64}
  check.expect_almost_eq_const %2, dense<[(-0.581575404903, 0.463647609001), (1.09861234422, 3.14125932027), (1.49786613678, -1.10714871779)]> : tensor<3xcomplex<f64>> {tolerance = 1.0e-9 : f64}
  check.expect_almost_eq_const %3, dense<[(0.419164595202, 0.165148677415), (0.69314730556, 3.14109265363), (1.60943791243, -0.927295218002)]> : tensor<3xcomplex<f64>> {tolerance = 1.0e-9 : f64}
  check.expect_almost_eq_const %4, dense<[(0.59746651912, 0.407900170078), (-0.950212956526, 4.978706007e-05), (-5.82980938327, 5.59205609364)]> : tensor<3xcomplex<f64>> {tolerance = 1.0e-9 : f64}
  check.expect_almost_eq_const %5, dense<[(0.485487281024, 0.198055449951), (-0.995054763504, 9.86603068542e-06), (1.00468231219, -0.0364233692474)]> : tensor<3xcomplex<f64>> {tolerance = 1.0e-9 : f64}
  check.expect_almost_eq_const %6, dense<[(0.504500702699, 0.312420692503), (0.142546397631, 0.0010203191561), (-0.00050798062347, -1.0004385132)]> : tensor<3xcomplex<f64>> {tolerance = 1.0e-9 : f64}
  check.expect_almost_eq_const %7, dense<[(0.501608853276, 0.281396056245), (-1.57044277342, 1.76274724033), (0.453870209963, -2.19857302792)]> : tensor<3xcomplex<f64>> {tolerance = 1.0e-9 : f64}
  check.expect_almost_eq_const %8, dense<[(0.281396056245, 1.06918747352), (1.76274724033, 3.14123910022), (2.19857302792, -1.11692611683)]> : tensor<3xcomplex<f64>> {tolerance = 1.0e-9 : f64}
  check.expect_almost_eq_const %9, dense<[(0.500370000053, 0.314398143208), (-0.346573543405, 1.57067132681), (0.096415620203, -1.37153510396)]> : tensor<3xcomplex<f64>> {tolerance = 1.0e-9 : f64}
  check.expect_almost_eq_const %10, dense<[(0.894427191, 0.4472135955), (-0.999999944444, 0.000333333314815), (0.4472135955, -0.894427191)]> : tensor<3xcomplex<f64>> {tolerance = 1.0e-9 : f64}
  check.expect_almost_eq_const %11, dense<[(0.816675174605, 0.863740883354), (-0.309795433361, -0.310120674284), (1.29101307405, -0.0578463011521)]> : tensor<3xcomplex<f64>> {tolerance = 1.0e-9 : f64}
  check.expect_almost_eq_const %12, dense<[(-0.0, 0.125), (1.0, -0.0), (0.0, -8.0)]> : tensor<3xcomplex<f64>> {tolerance = 1.0e-9 : f64}
  return
}
