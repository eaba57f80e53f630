//! Fourier transforms over the last dimensions of a tensor, by rustfft.

use std::cell::RefCell;

use num_complex::Complex64;
use rustfft::{FftDirection, FftPlanner};
use tandem_tensor::{ElementType, Shape, Tensor};

use crate::Result;
use crate::batch::{read, write};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transform {
    Forward,
    Inverse,
    /// From real numbers to the first half of their spectrum.
    Real,
    InverseReal,
}

thread_local! {
    /// It keeps its plans, which loops use again.
    static PLANNER: RefCell<FftPlanner<f64>> = RefCell::new(FftPlanner::new());
}

/// StableHLO's `fft`. `lengths` are the sizes of the transformed dimensions on the side that is not halved.
pub fn fft(operand: &Tensor, transform: Transform, lengths: &[usize]) -> Result<Tensor> {
    let mut shape = Shape::from_slice(operand.shape());
    let (Some(first), Some(&full)) = (shape.len().checked_sub(lengths.len()), lengths.last()) else {
        return Err(format!("shape {shape:?} cannot be transformed over {lengths:?}"));
    };
    let (last, half) = (shape.len() - 1, if full == 0 { 0 } else { full / 2 + 1 });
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

    let mut values = read(operand, 0, operand.len())?;
    let is_inverse = matches!(transform, Transform::Inverse | Transform::InverseReal);
    let direction = if is_inverse { FftDirection::Inverse } else { FftDirection::Forward };
    if transform == Transform::Real {
        transform_lines(&mut values, full, 1, direction);
        values = values.chunks_exact(full).flat_map(|line| &line[..half]).copied().collect();
    }
    let mut stride = if transform == Transform::InverseReal { half } else { given };
    for &size in shape[first..last].iter().rev() {
        transform_lines(&mut values, size, stride, direction);
        stride *= size;
    }
    if transform == Transform::InverseReal {
        let mirrored = |line: &[Complex64], at: usize| if at < half { line[at] } else { line[full - at].conj() };
        values = values.chunks_exact(half).flat_map(|line| (0..full).map(move |at| mirrored(line, at))).collect();
    }
    if transform != Transform::Real {
        transform_lines(&mut values, given, 1, direction);
    }
    if is_inverse {
        let count = shape[first..].iter().product::<usize>() as f64;
        values.iter_mut().for_each(|value| *value /= count);
    }
    write(&mut result, 0, &values)?;
    Ok(result)
}

/// Transforms every line of `size` elements that lie `stride` apart.
fn transform_lines(values: &mut [Complex64], size: usize, stride: usize, direction: FftDirection) {
    let plan = PLANNER.with_borrow_mut(|planner| planner.plan_fft(size, direction));
    if stride == 1 {
        return plan.process(values);
    }
    let mut lines = vec![Complex64::ZERO; size * stride];
    for block in values.chunks_exact_mut(size * stride) {
        transpose(block, &mut lines, stride);
        plan.process(&mut lines);
        transpose(&lines, block, size);
    }
}

fn transpose(from: &[Complex64], to: &mut [Complex64], columns: usize) {
    let rows = from.len() / columns;
    for (row, values) in from.chunks_exact(columns).enumerate() {
        to[row..].iter_mut().step_by(rows).zip(values).for_each(|(slot, &value)| *slot = value);
    }
}
