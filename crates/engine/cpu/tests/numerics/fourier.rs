//! Every kind of transform, and complex division.

use crate::{Array, check, compiled, evaluated, ty};

fn transform(kind: &str, shape: &[usize], axes: usize) {
    let mut halved = shape.to_vec();
    halved[shape.len() - 1] = shape[shape.len() - 1] / 2 + 1;
    let (operand, from, to) = match kind {
        "RFFT" => (Array::random(shape, false), ty(shape, "$F"), ty(&halved, "$C")),
        "IRFFT" => (Array::random(&halved, true), ty(&halved, "$C"), ty(shape, "$F")),
        _ => (Array::random(shape, true), ty(shape, "$C"), ty(shape, "$C")),
    };
    let lengths = &shape[shape.len() - axes..];
    let text = format!(
        "func.func @main(%x: {from}) -> {to} {{
          %y = stablehlo.fft %x, type = {kind}, length = {lengths:?} : ({from}) -> {to}
          return %y : {to}
        }}"
    );
    check(&text, &[operand], 8.0);
}

#[test]
fn transforms_of_any_length_over_up_to_three_axes() {
    let cases: [(&[usize], usize); 11] = [
        (&[1], 1),
        (&[3, 2], 1),
        (&[4], 1),
        (&[5, 6], 1),
        (&[2, 97], 1),
        (&[2, 2 * 83], 1),
        (&[3, 7, 1], 2),
        (&[2, 1, 9], 2),
        (&[2, 5, 9, 19], 3),
        (&[300, 36], 2),
        (&[12, 16, 10], 3),
    ];
    for (shape, axes) in cases {
        ["FFT", "IFFT", "RFFT", "IRFFT"].iter().for_each(|kind| transform(kind, shape, axes));
    }
}

#[test]
fn a_quotient_at_the_edges_does_not_disturb_its_neighbours() {
    let text = "func.func @main(%a: tensor<100x$C>, %b: tensor<100x$C>) -> tensor<100x$C> {
      %c = stablehlo.divide %a, %b : tensor<100x$C>
      return %c : tensor<100x$C>
    }";
    let mut arguments = [Array::random(&[100], true), Array::random(&[100], true)];
    arguments[1].parts.reverse();
    arguments[1].parts[70..72].fill(0.0);
    arguments[1].parts[80..82].fill(f64::INFINITY);
    arguments[0].parts[90..92].fill(f64::INFINITY);
    let expected = evaluated(text, &arguments).remove(0);
    assert!(expected[70].is_infinite() && expected[80] == 0.0);
    for (results, epsilon) in compiled(text, &arguments, &tandem_cpu::Isa::available()) {
        for (found, expected) in results[0].chunks(2).zip(expected.chunks(2)) {
            crate::assert_near(found, expected, 2.0 * epsilon, text);
        }
    }
}
