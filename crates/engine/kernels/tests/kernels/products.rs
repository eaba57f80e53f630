//! Products of small whole numbers, which are exact in any order, in every form and at sizes with ragged edges.

use tandem_kernels::product::{Arithmetic, MatMul, MatVec, Matrices, Pack, Product};
use tandem_kernels::{Axis, Isa, Layout};
use tandem_tensor::ElementType::{self, *};
use tandem_tensor::Tensor;

use crate::run;

const BATCH: usize = 2;

/// The left operand's type, the right one's, and that of the sums.
const TYPES: [[ElementType; 3]; 10] = [
    [F32, F32, F32],
    [F64, F64, F64],
    [BF16, BF16, F32],
    [BF16, I8, F32],
    [F32, F16, F32],
    [U8, F32, F32],
    [I32, I32, I32],
    [I8, I8, I32],
    [U8, I16, I32],
    [I16, I32, I32],
];

type Operand = (Matrices, Tensor);

fn operand(element: ElementType, lines: usize, depth: usize, transposed: bool) -> Operand {
    let (line_stride, depth_stride) = if transposed { (1, lines) } else { (depth, 1) };
    let matrices = Matrices {
        element,
        batch: Layout::strided(BATCH, (lines * depth) as isize),
        lines: Layout::strided(lines, line_stride as isize),
        depth: Layout::strided(depth, depth_stride as isize),
    };
    let choices = if element == U8 { [0, 1, 2, 7, 128, 200, 255] } else { [-128, -5, -1, 0, 2, 3, 127] };
    let choices = choices.map(|value| Tensor::filled(element, &[], value.into()));
    let count = BATCH * lines * depth;
    let bytes: Vec<u8> = (0..count).flat_map(|at| choices[at * at % 1009 % 7].bytes()).copied().collect();
    (matrices, Tensor::from_raw(element, &[count], &bytes))
}

/// `offset` is what the kernel adds to each element on the right.
#[track_caller]
fn assert_product(found: &Tensor, left: &Operand, right: &Operand, offset: f64) {
    let line = |(matrices, tensor): &Operand, batch, line| -> Vec<f64> {
        let start = matrices.batch.offset(batch) + matrices.lines.offset(line);
        (0..matrices.depth.count()).map(|k| tensor.number((start + matrices.depth.offset(k)) as usize)).collect()
    };
    let (rows, columns) = (left.0.lines.count(), right.0.lines.count());
    for batch in 0..BATCH {
        let rights: Vec<_> = (0..columns).map(|column| line(right, batch, column)).collect();
        for row in 0..rows {
            let a = line(left, batch, row);
            for (column, b) in rights.iter().enumerate() {
                let expected: f64 = a.iter().zip(b).map(|(a, b)| a * (b + offset)).sum();
                let found = found.number((batch * rows + row) * columns + column);
                assert_eq!(found, expected, "at {batch}, {row}, {column} of {:?} and {:?}", left.0, right.0);
            }
        }
    }
}

fn variants() -> impl Iterator<Item = (Isa, [ElementType; 3])> {
    Isa::available().into_iter().flat_map(|isa| TYPES.map(|types| (isa, types)))
}

/// With the right operand as it lies, and packed.
#[track_caller]
fn check(left: &Operand, right: &Operand, sum: ElementType, isa: Isa) {
    let arithmetic = Arithmetic::choose([left.0.element, right.0.element], sum, isa);
    let mut packing = [right.1.clone(), Tensor::filled(sum, &[Pack::words(&right.0, arithmetic, isa)], 99.0)];
    run(&Pack::new(right.0.clone(), arithmetic, isa), &mut packing, 2);
    let [as_it_lies, packed] = packing;

    let [plain, from_panels] = [(false, as_it_lies), (true, packed)].map(|(is_packed, b)| {
        let product = Product { left: left.0.clone(), right: right.0.clone(), arithmetic, is_packed };
        let shape = [BATCH, left.0.lines.count(), right.0.lines.count()];
        let mut operands = [left.1.clone(), b, Tensor::filled(sum, &shape, 99.0)];
        run(&MatMul::new(product, isa), &mut operands, 2);
        operands[2].clone()
    });
    assert_product(&plain, left, right, if arithmetic == Arithmetic::I8Quads { 128.0 } else { 0.0 });
    assert_eq!(plain, from_panels);
}

#[test]
fn matrix_times_matrix() {
    for (isa, [a, b, sum]) in variants() {
        for (at, [rows, columns, depth]) in [[2, 3, 5], [10, 32, 8], [51, 70, 19], [7, 37, 133]].into_iter().enumerate()
        {
            for transposed in [false, true] {
                let left = operand(a, rows, depth, transposed == (at % 2 == 0));
                check(&left, &operand(b, columns, depth, transposed), sum, isa);
            }
        }
    }
}

#[test]
fn a_depth_of_several_stretches() {
    for (isa, [a, b, sum]) in variants() {
        let depth = if a == I8 { 1603 } else { 790 };
        check(&operand(a, 3, depth, false), &operand(b, 17, depth, false), sum, isa);
        check(&operand(a, 5, depth, true), &operand(b, 16, depth, true), sum, isa);
    }
}

#[test]
fn a_left_operand_that_is_spread_out_is_packed() {
    for isa in Isa::available() {
        let mut left = operand(F32, 4000, 9, true);
        left.0.lines = Layout::dense(53);
        check(&left, &operand(F32, 70, 9, true), F32, isa);
    }
}

#[test]
fn overlapping_windows_on_either_side() {
    let axis = |size, stride: usize| Axis { size, stride: stride as isize };
    for (isa, [a, b, sum]) in variants() {
        // Windows of `taps` by `features`, at each of 2 by `places` places.
        for [places, others, taps, features] in [[1, 2, 3, 2], [26, 3, 3, 5], [4, 19, 2, 68]] {
            let pitch = features + 1;
            let windows = |element| {
                let mut windows = operand(element, 2, (places + taps) * pitch, false);
                windows.0.lines = Layout::new([axis(2, (places + taps) * pitch), axis(places, pitch)]);
                windows.0.depth = Layout::new([axis(taps, pitch), axis(features, 1)]);
                windows
            };
            check(&windows(a), &operand(b, others, taps * features, true), sum, isa);
            check(&operand(a, others, taps * features, false), &windows(b), sum, isa);
            // A filter's gradient sums over the places.
            let mut turned = windows(b);
            std::mem::swap(&mut turned.0.lines, &mut turned.0.depth);
            check(&operand(a, others, 2 * places, false), &turned, sum, isa);
        }
    }
}

#[test]
fn matrix_times_vector() {
    for (isa, [_, stored, sum]) in variants() {
        for ([lines, depth], transposed) in [[3, 5], [213, 37]].into_iter().flat_map(|it| [(it, false), (it, true)]) {
            let (matrix, vector) = (operand(stored, lines, depth, transposed), operand(sum, 1, depth, false));
            let mut operands = [matrix.1.clone(), vector.1.clone(), Tensor::filled(sum, &[BATCH, lines], 99.0)];
            run(&MatVec::new(matrix.0.clone(), sum, isa), &mut operands, 2);
            assert_product(&operands[2], &matrix, &vector, 0.0);
        }
    }
}

#[test]
fn a_matrix_that_is_streamed_in_several_tasks_forwards_and_then_backwards() {
    for transposed in [false, true] {
        let (matrix, vector) = (operand(I8, 4300, 45, transposed), operand(F32, 1, 45, false));
        let mut operands = [matrix.1.clone(), vector.1.clone(), Tensor::filled(F32, &[BATCH, 4300], f64::NAN)];
        let kernel = MatVec::new(matrix.0.clone(), F32, Isa::default());
        for _ in 0..2 {
            operands[2].values_mut::<f32>().fill(f32::NAN);
            run(&kernel, &mut operands, 2);
            assert_product(&operands[2], &matrix, &vector, 0.0);
        }
    }
}
