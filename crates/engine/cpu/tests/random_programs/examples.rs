//! Programs of shapes that chance seldom gives, each of which the compiler must treat as the evaluator does.

use std::sync::Arc;

use tandem_cpu::{Native, Options};
use tandem_ir::{Source, Tensor};

use crate::compare;

/// Runs `@main` on arguments that count up from 0.
#[track_caller]
fn assert_agrees(text: &str) {
    let mut module = tandem_syntax::parse(Source::new("example.mlir", text)).unwrap();
    tandem_specialize::to_core(&mut module).unwrap();
    let counting = |&argument| {
        let ty = module.ty(argument);
        let element = ty.element().unwrap();
        let scalar = |at: usize| Tensor::filled(element, &[], (at % 7) as f64).bytes().to_vec();
        Tensor::from_raw(element, ty.dims().unwrap(), &(0..ty.count().unwrap()).flat_map(scalar).collect::<Vec<_>>())
    };
    let arguments: Vec<_> = module[module.entry().unwrap().body].arguments.iter().map(counting).collect();
    let options = [Native::Never, Native::Always].map(|native| Options { native, ..Options::default() });
    compare(&Arc::new(module), &arguments, &options);
}

#[test]
fn a_product_is_transposed_in_a_region_that_is_compiled_alone() {
    assert_agrees(
        r#"sdy.mesh @mesh = <["d"=1]>
        func.func @main(%a: tensor<2x3xf32>, %b: tensor<3x2xf32>, %x: tensor<2x2xf32>) -> tensor<2x2xf32> {
          %p = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<3x2xf32>) -> tensor<2x2xf32>
          %r = sdy.manual_computation(%x) in_shardings=[<@mesh, [{"d"}, {}]>] out_shardings=[<@mesh, [{"d"}, {}]>] manual_axes={"d"} (%part: tensor<2x2xf32>) {
            %t = stablehlo.transpose %p, dims = [1, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
            sdy.return %t : tensor<2x2xf32>
          } : (tensor<2x2xf32>) -> tensor<2x2xf32>
          return %r : tensor<2x2xf32>
        }"#,
    );
}

#[test]
fn native_code_reads_a_constant_that_follows_an_empty_one() {
    assert_agrees(
        r#"func.func @main(%x: tensor<2xi32>) -> tensor<2xi32> {
          %empty = stablehlo.constant dense<> : tensor<0xi32>
          %table = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
          %zero = stablehlo.constant dense<0> : tensor<i32>
          %last:2 = stablehlo.while(%i = %zero, %y = %x) : tensor<i32>, tensor<2xi32> cond {
            %end = stablehlo.constant dense<3> : tensor<i32>
            %more = stablehlo.compare LT, %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
            stablehlo.return %more : tensor<i1>
          } do {
            %z = "tandem.host_call"(%y, %empty) <{name = "cb0", has_effect = true}> : (tensor<2xi32>, tensor<0xi32>) -> tensor<2xi32>
            %next = stablehlo.add %z, %table : tensor<2xi32>
            %one = stablehlo.constant dense<1> : tensor<i32>
            %j = stablehlo.add %i, %one : tensor<i32>
            stablehlo.return %j, %next : tensor<i32>, tensor<2xi32>
          }
          return %last#1 : tensor<2xi32>
        }"#,
    );
}

#[test]
fn a_scatter_has_the_wider_type_of_its_body() {
    let text = r#"func.func @main(%x: tensor<6xi8>, %at: tensor<$Nx1xi32>, %new: tensor<$Nxi8>) -> tensor<6xi32> {
      %r = "stablehlo.scatter"(%x, %at, %new) <{scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
      ^bb0(%a: tensor<i32>, %b: tensor<i32>):
        %sum = stablehlo.add %a, %b : tensor<i32>
        stablehlo.return %sum : tensor<i32>
      }) : (tensor<6xi8>, tensor<$Nx1xi32>, tensor<$Nxi8>) -> tensor<6xi32>
      return %r : tensor<6xi32>
    }"#;
    // With 700 updates, the sums pass what the inputs' type holds.
    ["1", "700"].into_iter().for_each(|updates| assert_agrees(&text.replace("$N", updates)));
}

#[test]
fn a_type_without_a_zero_gains_true_zeros() {
    assert_agrees(
        "func.func @main(%x: tensor<1x1x4xf32>) -> (tensor<1x1x4xcomplex<f32>>, tensor<1x1x9xf32>) {
          %powers = stablehlo.convert %x : (tensor<1x1x4xf32>) -> tensor<1x1x4xf8E8M0FNU>
          %z = stablehlo.convert %powers : (tensor<1x1x4xf8E8M0FNU>) -> tensor<1x1x4xcomplex<f32>>
          %ones = stablehlo.constant dense<1.0> : tensor<1x1x4xf8E8M0FNU>
          %huge = stablehlo.constant dense<1.7014118e38> : tensor<1x1x1xf8E8M0FNU>
          %padded = stablehlo.convolution(%ones, %huge) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0],
            window = {pad = [[1, 1]], lhs_dilate = [2]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
            : (tensor<1x1x4xf8E8M0FNU>, tensor<1x1x1xf8E8M0FNU>) -> tensor<1x1x9xf32>
          return %z, %padded : tensor<1x1x4xcomplex<f32>>, tensor<1x1x9xf32>
        }",
    );
}
