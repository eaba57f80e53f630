//! Maximum and average pooling, and their gradients.

use tandem_ir::op::{Binary, Slice, Window};
use tandem_ir::{Diagnostic, ElementType, Shape};

use super::convolution::{fit, steps};
use super::{Call, Outcome, Rule, one};
use crate::emit::Val;

/// Each element of a window takes a few ops of its own in the gradient of a pooling in three dimensions.
const MAX_TAPS: usize = 1 << 15;

pub(super) const RULES: &[Rule] = &[
    one("AvgPool", average),
    one("AvgPool3D", average),
    one("AvgPool3DGrad", average_gradient),
    one("AvgPoolGrad", average_gradient),
    one("MaxPool", maximum),
    one("MaxPool3D", maximum),
    one("MaxPool3DGrad", |op| match op.flag("_tandem_first_maximum", false)? {
        true => maximum_gradient(op),
        false => tied_maxima_gradient(op),
    }),
    one("MaxPoolGrad", maximum_gradient),
    one("MaxPoolGradV2", |op| {
        let [x, _, dy, size, strides] = op.args()?;
        Ok(x.scatter_to_maxima(dy, window(op, &x.dims(), &size.ints()?, &strides.ints()?)?))
    }),
    one("MaxPoolV2", |op| {
        let [x, size, strides] = op.args()?;
        Ok(x.reduce_window(Binary::Maximum, window(op, &x.dims(), &size.ints()?, &strides.ints()?)?))
    }),
];

/// A window without dilations.
pub(super) fn plain_window(window_dimensions: Shape, window_strides: Shape, padding: Vec<(i64, i64)>) -> Window {
    let ones = Shape::from_elem(1, padding.len());
    Window { window_dimensions, window_strides, base_dilations: ones.clone(), window_dilations: ones, padding }
}

/// The sizes and strides are in the order of the input's dimensions, whatever the data format.
fn window(op: Call, dims: &[usize], size: &[i64], strides: &[i64]) -> Outcome<Window> {
    let (size, strides) = (steps(size, dims.len())?, steps(strides, dims.len())?);
    let padding = (0..dims.len()).map(|axis| Ok(fit(op, axis, dims[axis], size[axis], strides[axis])?.0));
    let padding = padding.collect::<Outcome<_>>()?;
    Ok(plain_window(size, strides, padding))
}

fn declared_window(op: Call, dims: &[usize]) -> Outcome<Window> {
    window(op, dims, &op.integers("ksize")?, &op.integers("strides")?)
}

fn maximum(op: Call) -> Outcome<Val> {
    let x = op.arg()?;
    Ok(x.reduce_window(Binary::Maximum, declared_window(op, &x.dims())?))
}

fn maximum_gradient(op: Call) -> Outcome<Val> {
    let [x, _, dy] = op.args()?;
    Ok(x.scatter_to_maxima(dy, declared_window(op, &x.dims())?))
}

/// Unlike in two dimensions, every element that is about as large as its window's maximum gets the gradient.
fn tied_maxima_gradient(op: Call) -> Outcome<Val> {
    const TIE: f64 = 1e-5;
    let [x, y, dy] = op.args()?;
    let window = declared_window(op, &x.floating()?.dims())?;
    let pooled = x.reduce_window(Binary::Maximum, window.clone()).dims();
    let (y, dy) = (y.shaped(&pooled)?, dy.shaped(&pooled)?);
    if y.count() == 0 {
        return Ok(x.full(0.0));
    }
    let taps = crate::emit::product(&window.window_dimensions);
    if taps > MAX_TAPS {
        return Err(Diagnostic::limit(format!("a window of {taps} elements is over the limit of {MAX_TAPS}")).into());
    }
    let margins: Vec<_> = window.padding.iter().map(|&(low, high)| (low, high, 0)).collect();
    let padded = x.pad(x.scalar(f64::NEG_INFINITY), &margins);
    let mut total = x.full(0.0).widened();
    for mut tap in 0..taps {
        let (mut start_indices, mut limit_indices, mut amounts) = (Shape::new(), Shape::new(), Vec::new());
        for (axis, &size) in window.window_dimensions.iter().enumerate() {
            let (start, stride, low) = (tap % size, window.window_strides[axis], window.padding[axis].0);
            let limit = start + (pooled[axis] - 1) * stride + 1;
            tap /= size;
            start_indices.push(start);
            limit_indices.push(limit);
            amounts.push((start as i64 - low, x.size(axis) as i64 + low - limit as i64, stride - 1));
        }
        let seen = padded.slice(Slice { start_indices, limit_indices, strides: window.window_strides.clone() });
        let share = (seen - y).abs().lt(TIE).select(dy, 0.0).widened();
        total = total + share.pad(share.scalar(0.0), &amounts);
    }
    Ok(total.cast(x.element()))
}

/// How many elements each window has, without the padding, in a shape that broadcasts against the result.
fn coverage<'e>(op: Call<'e>, element: ElementType, dims: &[usize], window: &Window) -> Val<'e> {
    if window.padding.iter().all(|&margins| margins == (0, 0)) {
        return op.out.splat(element, &[], crate::emit::product(&window.window_dimensions) as f64);
    }
    let sizes = dims.iter().zip(&window.window_dimensions).map(|(&length, &size)| if size == 1 { 1 } else { length });
    op.out.splat(element, &sizes.collect::<Shape>(), 1.0).reduce_window(Binary::Add, window.clone())
}

fn average(op: Call) -> Outcome<Val> {
    let x = op.arg()?.floating()?;
    let (wide, window) = (x.widened(), declared_window(op, &x.dims())?);
    let coverage = coverage(op, wide.element(), &x.dims(), &window);
    Ok((wide.reduce_window(Binary::Add, window) / coverage).cast(x.element()))
}

fn average_gradient(op: Call) -> Outcome<Val> {
    let [shape, dy] = op.args()?;
    let (dims, wide) = (shape.as_shape()?, dy.floating()?.widened());
    let window = declared_window(op, &dims)?;
    let (mut output, mut amounts) = (Shape::new(), Vec::new());
    for (axis, &length) in dims.iter().enumerate() {
        let (size, stride) = (window.window_dimensions[axis], window.window_strides[axis]);
        let ((low, _), count) = fit(op, axis, length, size, stride)?;
        let last_start = count.saturating_sub(1) * stride + usize::from(count > 0);
        output.push(count);
        amounts.push((size as i64 - 1 - low, length as i64 + low - last_start as i64, stride - 1));
    }
    let shares = wide.shaped(&output)? / coverage(op, wide.element(), &dims, &window);
    let gathering = plain_window(window.window_dimensions, Shape::from_elem(1, dims.len()), vec![(0, 0); dims.len()]);
    Ok(shares.pad(wide.scalar(0.0), &amounts).reduce_window(Binary::Add, gathering).cast(dy.element()))
}
