//! Copies of transposed views.

use crate::{Array, check, ty};

#[test]
fn transposed_matrices_are_copied_exactly() {
    for (batch, rows, columns) in [(1, 16, 16), (3, 17, 35), (2, 150, 130)] {
        let [whole, part, turned] =
            [[batch, rows, columns + 3], [batch, rows, columns], [batch, columns, rows]].map(|shape| ty(&shape, "$F"));
        let text = format!(
            "func.func @main(%x: {whole}) -> {turned} {{
              %part = stablehlo.slice %x [0:{batch}, 0:{rows}, 3:{}] : ({whole}) -> {part}
              %backwards = stablehlo.reverse %part, dims = [0, 1] : {part}
              %turned = stablehlo.transpose %backwards, dims = [0, 2, 1] : ({part}) -> {turned}
              return %turned : {turned}
            }}",
            columns + 3
        );
        check(&text, &[Array::random(&[batch, rows, columns + 3], false)], 0.0);
    }
}
