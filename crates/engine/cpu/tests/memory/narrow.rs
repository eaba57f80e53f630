//! Narrow weights are never widened in memory, however the program reaches them.

use tandem_cpu::Isa;
use tandem_ir::ElementType::{self, *};
use tandem_ir::Tensor;

use crate::{compiled, evaluated, measure, operand};

const SIDE: usize = 512;

/// `prepare` makes `%w`, of the type of `%x`, from one layer of a stack of weights.
fn check(stored: ElementType, computed: ElementType, sum: ElementType, prepare: &str, rows: usize, contracted: usize) {
    let text = format!(
        "func.func @main(%x: tensor<{rows}x{SIDE}x{computed}>, %stack: tensor<2x{SIDE}x{SIDE}x{stored}>, %at: tensor<i32>) -> $R {{
          %zero = stablehlo.constant dense<0> : tensor<i32>
          %slice = stablehlo.dynamic_slice %stack, %at, %zero, %zero, sizes = [1, {SIDE}, {SIDE}] : (tensor<2x{SIDE}x{SIDE}x{stored}>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<1x{SIDE}x{SIDE}x{stored}>
          %layer = stablehlo.reshape %slice : (tensor<1x{SIDE}x{SIDE}x{stored}>) -> $L
          {prepare}
          %r = stablehlo.dot_general %x, %w, contracting_dims = [1] x [{contracted}] : (tensor<{rows}x{SIDE}x{computed}>, $W) -> $R
          return %r : $R
        }}"
    );
    let text = (text.replace("$L", &format!("tensor<{SIDE}x{SIDE}x{stored}>")))
        .replace("$W", &format!("tensor<{SIDE}x{SIDE}x{computed}>"))
        .replace("$R", &format!("tensor<{rows}x{SIDE}x{sum}>"));
    let stack = operand(if stored == U16 { BF16 } else { stored }, &[2, SIDE, SIDE]).retyped(stored);
    let arguments = [operand(computed, &[rows, SIDE]), stack, Tensor::scalar(1i32)];
    let (expected, _) = measure(evaluated(&text), &arguments);
    for isa in Isa::available() {
        let (found, peak) = measure(compiled(&text, isa), &arguments);
        assert!(found == expected, "{isa:?}: {text}\n{found:?}\n{expected:?}");
        // A matrix product has a block of the weights in the cache of each thread.
        let allowed = if rows == 1 { SIDE * SIDE / 4 } else { 3 * SIDE * SIDE };
        assert!(peak < allowed, "{isa:?} took {peak} bytes in {text}");
    }
}

const CONVERTED: &str = "%w = stablehlo.convert %layer : ($L) -> $W";

#[test]
fn a_vector_meets_narrow_weights() {
    check(I8, F32, F32, CONVERTED, 1, 0);
    check(I4, BF16, F32, CONVERTED, 1, 1);
    check(F16, F32, F32, CONVERTED, 1, 0);
    check(I8, I8, I32, CONVERTED, 1, 1);
    check(U16, BF16, F32, "%w = stablehlo.bitcast_convert %layer : ($L) -> $W", 1, 0);
}

#[test]
fn a_matrix_meets_narrow_weights() {
    let turned = "%wide = stablehlo.convert %layer : ($L) -> $W
        %w = stablehlo.transpose %wide, dims = [1, 0] : ($W) -> $W";
    check(I4, BF16, F32, CONVERTED, 3, 0);
    check(BF16, F32, F32, turned, 2, 0);
    check(I8, I8, I32, CONVERTED, 3, 0);
}

#[test]
fn a_conversion_that_rounds_is_kept() {
    let text = "func.func @main(%x: tensor<2x64xbf16>, %w: tensor<64x64xi16>) -> tensor<2x64xf32> {
      %scale = stablehlo.constant dense<257> : tensor<64x64xi16>
      %large = stablehlo.multiply %w, %scale : tensor<64x64xi16>
      %rounded = stablehlo.convert %large : (tensor<64x64xi16>) -> tensor<64x64xbf16>
      %r = stablehlo.dot_general %x, %rounded, contracting_dims = [1] x [0] : (tensor<2x64xbf16>, tensor<64x64xbf16>) -> tensor<2x64xf32>
      return %r : tensor<2x64xf32> }";
    let arguments = [operand(BF16, &[2, 64]), operand(I16, &[64, 64])];
    assert_eq!(measure(compiled(text, Isa::default()), &arguments).0, measure(evaluated(text), &arguments).0);
}

#[test]
fn a_large_operand_is_rounded_even_if_no_rounded_copy_is_made() {
    for contracted in 0..2 {
        let text = format!(
            "func.func @main(%x: tensor<3x768xbf16>, %w: tensor<768x768xf32>) -> tensor<3x768xf32> {{
              %rounded = stablehlo.convert %w : (tensor<768x768xf32>) -> tensor<768x768xbf16>
              %r = stablehlo.dot_general %x, %rounded, contracting_dims = [1] x [{contracted}] : (tensor<3x768xbf16>, tensor<768x768xbf16>) -> tensor<3x768xf32>
              return %r : tensor<3x768xf32> }}"
        );
        // Whole numbers of ten bits, which round to eight, with ties. Their sums are exact.
        let weights: Vec<_> = (0..768 * 768).map(|at| (at % 1021) as f32).collect();
        let arguments = [operand(BF16, &[3, 768]), Tensor::new(&[768, 768], &weights)];
        let (expected, _) = measure(evaluated(&text), &arguments);
        for isa in Isa::available() {
            assert!(measure(compiled(&text, isa), &arguments).0 == expected, "{isa:?}: {text}");
        }
    }
}
