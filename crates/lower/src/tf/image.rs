//! Resizing images, which is what upsampling layers do, and its gradients.

use tandem_ir::ElementType;

use super::{Call, Outcome, Rule, invalid, one};
use crate::emit::Val;

pub(super) const RULES: &[Rule] = &[
    one("ResizeBilinear", bilinear),
    one("ResizeBilinearGrad", bilinear_gradient),
    one("ResizeNearestNeighbor", nearest),
    one("ResizeNearestNeighborGrad", nearest_gradient),
];

/// The height and the width, each with its axis.
fn spatial(size: Val) -> Outcome<[(usize, usize); 2]> {
    let size = size.shaped(&[2])?.as_shape()?;
    Ok([(1, size[0]), (2, size[1])])
}

/// Where along a source dimension the centre or corner of each resized pixel lies.
fn sources(op: Call, from: usize, to: usize) -> Outcome<Val> {
    if from == 0 || to == 0 {
        return invalid("expected a positive height and width");
    }
    let aligned = usize::from(op.flag("align_corners", false)? && to > 1);
    let scale = (from - aligned) as f32 / (to - aligned) as f32;
    let offset = if op.flag("half_pixel_centers", false)? { 0.5 } else { 0.0 };
    Ok((op.out.iota(ElementType::F32, &[to], 0) + offset) * f64::from(scale))
}

fn clamped(position: Val, length: usize) -> Val {
    position.cast(ElementType::I32).max(0.0).min(length as f64 - 1.0)
}

fn nearest_source(op: Call, from: usize, to: usize) -> Outcome<Val> {
    let rounding = if op.flag("align_corners", false)? { 0.5 } else { 0.0 };
    Ok(clamped((sources(op, from, to)? + rounding).floor(), from))
}

/// The two source pixels around each resized pixel, and the weight of the second.
fn neighbours(op: Call, from: usize, to: usize) -> Outcome<[Val; 3]> {
    let position = sources(op, from, to)? - if op.flag("half_pixel_centers", false)? { 0.5 } else { 0.0 };
    Ok([clamped(position.floor(), from), clamped(position.ceil(), from), position - position.floor()])
}

/// The transpose of taking `indices` along an axis of size `length`.
fn give_back<'e>(dy: Val<'e>, axis: usize, indices: Val<'e>, length: usize) -> Val<'e> {
    let blank = dy.out.zeros(dy.element(), &[&[length], &dy.dims_without(&[axis])[..]].concat());
    blank.scatter_rows(indices, dy.move_axis(axis, 0), |a, b| a + b).move_axis(0, axis)
}

fn nearest(op: Call) -> Outcome<Val> {
    let [x, size] = op.args()?;
    let dims = x.ranked::<4>()?;
    spatial(size)?.into_iter().try_fold(x, |x, (axis, to)| Ok(x.take(nearest_source(op, dims[axis], to)?, axis, 0)))
}

fn nearest_gradient(op: Call) -> Outcome<Val> {
    let [dy, size] = op.args()?;
    let dims = dy.ranked::<4>()?;
    let step = |dy, (axis, from): (usize, usize)| Ok(give_back(dy, axis, nearest_source(op, from, dims[axis])?, from));
    spatial(size)?.into_iter().try_fold(dy, step)
}

fn bilinear(op: Call) -> Outcome<Val> {
    let [x, size] = op.args()?;
    let dims = x.ranked::<4>()?;
    spatial(size)?.into_iter().rev().try_fold(x.cast(ElementType::F32), |x, (axis, to)| {
        let [first, second, weight] = neighbours(op, dims[axis], to)?;
        let (first, second) = (x.take(first, axis, 0), x.take(second, axis, 0));
        Ok(first + (second - first) * weight.broadcast(&first.dims(), &[axis]))
    })
}

fn bilinear_gradient(op: Call) -> Outcome<Val> {
    let [mut dy, x] = op.args()?;
    let (from, to) = (x.ranked::<4>()?, dy.ranked::<4>()?);
    for axis in [1, 2] {
        let [first, second, weight] = neighbours(op, from[axis], to[axis])?;
        let weight = weight.broadcast(&dy.dims(), &[axis]);
        dy = give_back(dy * (1.0 - weight), axis, first, from[axis]) + give_back(dy * weight, axis, second, from[axis]);
    }
    Ok(dy.cast(x.element()))
}
