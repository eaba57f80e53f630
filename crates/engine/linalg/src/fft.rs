//! Fourier transforms over the last dimensions of a tensor, for the evaluator: as complex doubles, on one thread.

use bytemuck::{cast_slice, cast_slice_mut};
use num_complex::Complex64;
use tandem_tensor::{Counted, ElementType, Shape, Tensor};

use crate::batch::{read, write};
use crate::{LineTransform, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transform {
    Forward,
    Inverse,
    /// From real numbers to the first half of their spectrum.
    Real,
    InverseReal,
}

/// StableHLO's `fft`. `lengths` are the sizes of the transformed dimensions on the side that is not halved.
pub fn fft(operand: &Tensor, transform: Transform, lengths: &[usize]) -> Result<Tensor> {
    let mut shape = Shape::from_slice(operand.shape());
    let (Some(first), Some(&full)) = (shape.len().checked_sub(lengths.len()), lengths.last()) else {
        return Err(format!("shape {shape:?} cannot be transformed over {lengths:?}"));
    };
    let last = shape.len() - 1;
    let half = if full == 0 { 0 } else { full / 2 + 1 };
    let complex = if operand.element().real() == ElementType::F64 { ElementType::C128 } else { ElementType::C64 };
    let (element, taken, given) = match transform {
        Transform::Forward | Transform::Inverse => (complex, shape[last], shape[last]),
        Transform::Real => (complex, full, half),
        Transform::InverseReal => (complex.real(), half, full),
    };
    if shape[last] != taken && full > 0 {
        return Err(format!("expected a last dimension of size {taken}, found shape {shape:?}"));
    }
    shape[last] = given;
    let mut result = Tensor::zeros(element, &shape);
    if result.is_empty() {
        return Ok(result);
    }

    let mut values = read(operand.element(), operand.bytes())?;
    let is_inverse = matches!(transform, Transform::Inverse | Transform::InverseReal);
    let direction = if is_inverse { Transform::Inverse } else { Transform::Forward };
    if transform == Transform::Real {
        transform_lines(&mut values, full, 1, direction);
        values = resized_lines(&values, full, half, |line, at| line[at]);
    }
    let mut stride = if transform == Transform::InverseReal { half } else { given };
    for &size in shape[first..last].iter().rev() {
        transform_lines(&mut values, size, stride, direction);
        stride *= size;
    }
    if transform == Transform::InverseReal {
        let mirrored = |line: &[Complex64], at: usize| if at < half { line[at] } else { line[full - at].conj() };
        values = resized_lines(&values, half, full, mirrored);
    }
    if transform != Transform::Real {
        transform_lines(&mut values, given, 1, direction);
    }
    if is_inverse {
        let count = shape[first..].iter().product::<usize>() as f64;
        values.iter_mut().for_each(|value| *value /= count);
    }
    write(element, result.bytes_mut(), &values)?;
    Ok(result)
}

/// For each line of `from` elements, a line of `to` that `element` takes from it.
fn resized_lines(
    values: &[Complex64],
    from: usize,
    to: usize,
    element: impl Fn(&[Complex64], usize) -> Complex64,
) -> Counted<Complex64> {
    let count = values.len() / from * to;
    Counted::new(count, || {
        let mut resized = Vec::with_capacity(count);
        values.chunks_exact(from).for_each(|line| resized.extend((0..to).map(|at| element(line, at))));
        resized
    })
}

/// Transforms every line of `size` elements that lie `stride` apart.
fn transform_lines(values: &mut [Complex64], size: usize, stride: usize, transform: Transform) {
    let plan = LineTransform { transform, element: ElementType::C128, length: size }.plan();
    let mut scratch = Counted::filled(plan.scratch_bytes() / size_of::<Complex64>(), Complex64::ZERO);
    let mut line = Counted::filled(size, Complex64::ZERO);
    let mut transform_each = |lines: &mut [Complex64]| {
        for result in lines.chunks_exact_mut(size) {
            line.copy_from_slice(result);
            plan.apply(cast_slice(&line), cast_slice_mut(result), cast_slice_mut(&mut scratch), 1.0);
        }
    };
    if stride == 1 {
        return transform_each(values);
    }
    let mut lines = Counted::filled(size * stride, Complex64::ZERO);
    for block in values.chunks_exact_mut(size * stride) {
        transpose(block, &mut lines, stride);
        transform_each(&mut lines);
        transpose(&lines, block, size);
    }
}

fn transpose(from: &[Complex64], to: &mut [Complex64], columns: usize) {
    let rows = from.len() / columns;
    for (row, values) in from.chunks_exact(columns).enumerate() {
        to[row..].iter_mut().step_by(rows).zip(values).for_each(|(slot, &value)| *slot = value);
    }
}
