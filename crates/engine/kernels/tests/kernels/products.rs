//! Products of small whole numbers, which are exact in any order, in every form and at sizes with ragged edges.

use tandem_kernels::product::{Left, MatMul, MatVec, Matrices, PANEL_ROWS, Pack, Right, Sides, panel_columns};
use tandem_kernels::{Axis, Isa, Layout};
use tandem_tensor::ElementType::{self, F32, F64};
use tandem_tensor::Tensor;

use crate::run;

const BATCH: usize = 2;

fn operand(element: ElementType, lines: usize, depth: usize, transposed: bool) -> (Matrices, Tensor) {
    let (line_stride, depth_stride) = if transposed { (1, lines) } else { (depth, 1) };
    let matrices = Matrices {
        batch: Layout::strided(BATCH, (lines * depth) as isize),
        lines: Layout::strided(lines, line_stride as isize),
        depth: Layout::strided(depth, depth_stride as isize),
    };
    let values = (0..BATCH * lines * depth).map(|at| (at * at % 13) as f32 - 6.0);
    let tensor = match element {
        F32 => Tensor::new(&[values.len()], &values.collect::<Vec<_>>()),
        _ => Tensor::new(&[values.len()], &values.map(f64::from).collect::<Vec<_>>()),
    };
    (matrices, tensor)
}

#[track_caller]
fn assert_product(found: &Tensor, left: &(Matrices, Tensor), right: &(Matrices, Tensor)) {
    let line = |(matrices, tensor): &(Matrices, Tensor), batch, line| -> Vec<f64> {
        let start = matrices.batch.offset(batch) + matrices.lines.offset(line);
        (0..matrices.depth.count()).map(|k| tensor.number((start + matrices.depth.offset(k)) as usize)).collect()
    };
    let (rows, columns) = (left.0.lines.count(), right.0.lines.count());
    for batch in 0..BATCH {
        let rights: Vec<_> = (0..columns).map(|column| line(right, batch, column)).collect();
        for row in 0..rows {
            let a = line(left, batch, row);
            for (column, b) in rights.iter().enumerate() {
                let expected: f64 = a.iter().zip(b).map(|(a, b)| a * b).sum();
                assert_eq!(
                    found.number((batch * rows + row) * columns + column),
                    expected,
                    "at {batch}, {row}, {column}"
                );
            }
        }
    }
}

fn variants() -> impl Iterator<Item = (Isa, ElementType, bool)> {
    Isa::available()
        .into_iter()
        .flat_map(|isa| [(isa, F32, false), (isa, F32, true), (isa, F64, false), (isa, F64, true)])
}

fn packed((matrices, tensor): &(Matrices, Tensor), width: usize) -> Tensor {
    let pack = Pack { matrices: matrices.clone(), width, size: tensor.element().size() };
    let mut operands = [tensor.clone(), Tensor::zeros(tensor.element(), &[pack.count()])];
    run(&pack, &mut operands, 2);
    operands[1].clone()
}

#[test]
fn matrix_times_matrix() {
    for (isa, element, transposed) in variants() {
        for [rows, columns, depth] in [[2, 3, 5], [12, 32, 8], [31, 70, 19], [7, 33, 330]] {
            let (left, right) =
                (operand(element, rows, depth, transposed), operand(element, columns, depth, !transposed));
            let (form, a) = match transposed {
                true => (Left::Packed, packed(&left, PANEL_ROWS)),
                false => (Left::Rows { batch: left.0.batch.clone(), stride: depth as isize }, left.1.clone()),
            };
            let b = packed(&right, panel_columns(element.size(), isa));
            let mut operands = [a, b, Tensor::filled(element, &[BATCH, rows, columns], f64::NAN)];
            run(
                &MatMul::new(
                    Sides { left: form, right: Right::Packed },
                    [BATCH, rows, columns, depth],
                    element.size(),
                    isa,
                ),
                &mut operands,
                2,
            );
            assert_product(&operands[2], &left, &right);
        }
    }
}

#[test]
fn operands_that_are_read_where_they_lie() {
    for (isa, element, transposed) in variants() {
        // Windows of `taps` by `features`, at each of 2 by `places` places, which overlap.
        for [places, columns, taps, features] in [[1, 2, 3, 2], [52, 3, 3, 4], [4, 35, 3, 111]] {
            let depth = taps * features;
            let pitch = features + 1;
            let axis = |size, stride: usize| Axis { size, stride: stride as isize };
            let mut left = operand(element, 2, (places + taps) * pitch, false);
            left.0.lines = Layout::new([axis(2, (places + taps) * pitch), axis(places, pitch)]);
            left.0.depth = Layout::new([axis(taps, pitch), axis(features, 1)]);
            let right = operand(element, columns, depth, transposed);
            let panels = packed(&right, panel_columns(element.size(), isa));
            for (form, b) in [(Right::Packed, panels), (Right::Strided(right.0.clone()), right.1.clone())] {
                let sides = Sides { left: Left::Strided(left.0.clone()), right: form };
                let mut operands =
                    [left.1.clone(), b, Tensor::filled(element, &[BATCH, 2 * places, columns], f64::NAN)];
                run(&MatMul::new(sides, [BATCH, 2 * places, columns, depth], element.size(), isa), &mut operands, 2);
                assert_product(&operands[2], &left, &right);
            }
        }
    }
}

#[test]
fn matrix_times_vector() {
    for (isa, element, transposed) in variants() {
        for [lines, depth] in [[3, 5], [64, 64], [213, 37], [1100, 45]] {
            let (matrix, vector) = (operand(element, lines, depth, transposed), operand(element, 1, depth, false));
            let mut operands = [matrix.1.clone(), vector.1.clone(), Tensor::filled(element, &[BATCH, lines], f64::NAN)];
            run(&MatVec::new(&matrix.0, element.size(), isa), &mut operands, 2);
            assert_product(&operands[2], &matrix, &vector);
        }
    }
}
