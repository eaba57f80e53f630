//! Reductions of pairwise work on points with few coordinates.

use crate::{Array, check, ty};

#[test]
fn pairwise_work_reduces_over_any_dimensions() {
    let dims = [70, 50, 3];
    let cases: [(&str, &[usize]); 6] =
        [("add", &[2]), ("add", &[1]), ("add", &[0, 1]), ("maximum", &[0, 2]), ("add", &[0, 1, 2]), ("minimum", &[0])];
    for (op, reduced) in cases {
        let kept: Vec<_> = (0..3).filter(|at| !reduced.contains(at)).map(|at| dims[at]).collect();
        let (all, result) = (ty(&dims, "$F"), ty(&kept, "$F"));
        let text = format!(
            "func.func @main(%x: tensor<70x3x$F>, %y: tensor<3x50x$F>, %w: tensor<70x50x$F>) -> {result} {{
              %a = stablehlo.broadcast_in_dim %x, dims = [0, 2] : (tensor<70x3x$F>) -> {all}
              %b = stablehlo.broadcast_in_dim %y, dims = [2, 1] : (tensor<3x50x$F>) -> {all}
              %c = stablehlo.broadcast_in_dim %w, dims = [0, 1] : (tensor<70x50x$F>) -> {all}
              %difference = stablehlo.subtract %a, %b : {all}
              %square = stablehlo.multiply %difference, %difference : {all}
              %term = stablehlo.add %square, %c : {all}
              %start = stablehlo.constant dense<0.5> : tensor<$F>
              %r = stablehlo.reduce(%term init: %start) applies stablehlo.{op} across dimensions = {reduced:?}
                : ({all}, tensor<$F>) -> {result}
              return %r : {result}
            }}"
        );
        check(&text, &[&[70, 3], &[3, 50], &[70, 50]].map(|shape| Array::random(shape, false)), 32.0);
    }
}
