//! Resizing, warping and cutting up images, as upsampling and augmentation layers do.

use tandem_ir::ElementType;
use tandem_ir::op::Unary;

use super::convolution::{fit, steps};
use super::{Call, Outcome, Rule, invalid, one};
use crate::emit::Val;

pub(super) const RULES: &[Rule] = &[
    one("ExtractImagePatches", patches),
    one("ImageProjectiveTransformV3", warp),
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

fn patches(op: Call) -> Outcome<Val> {
    let mut x = op.arg()?;
    let [.., depth] = x.ranked::<4>()?;
    let list = |name| steps(&op.integers(name)?, 4);
    let (sizes, strides, rates) = (list("ksizes")?, list("strides")?, list("rates")?);
    // Each spatial dimension becomes two: the patch, and the place in it.
    for axis in [2, 1] {
        let reach = super::call::size((sizes[axis] as i64 - 1).saturating_mul(rates[axis] as i64))? + 1;
        let ((low, high), count) = fit(op, axis, x.size(axis), reach, strides[axis])?;
        let [patch, place] = super::diagonals::grid(op, [count, sizes[axis]]);
        x = x.pad_axis(x.scalar(0.0), axis, low, high).take(
            patch * strides[axis] as f64 + place * rates[axis] as f64,
            axis,
            0,
        );
    }
    Ok(x.move_axis(2, 3).reshape(&[x.size(0), x.size(1), x.size(3), (sizes[1] * sizes[2]).saturating_mul(depth)]))
}

/// Brings a coordinate back into the image, as the fill mode says.
fn folded<'e>(at: Val<'e>, length: usize, mode: &str) -> Val<'e> {
    let (length, last) = (length as f64, length as f64 - 1.0);
    let (below, above) = match mode {
        "CONSTANT" => return at,
        "REFLECT" => {
            let within = at % (2.0 * length);
            let below = within.lt(-length).select(within + 2.0 * length, -within - 1.0);
            (below, within.ge(length).select(2.0 * length - within - 1.0, within))
        }
        "WRAP" if last > 0.0 => (at + ((-at / last).floor() + 1.0) * length, at - (at / last).floor() * length),
        _ => (at, at),
    };
    at.lt(0.0).select(below, at.gt(last).select(above, at)).max(0.0).min(last)
}

fn warp<'e>(op: Call<'e>) -> Outcome<Val<'e>> {
    let [images, transforms, size, fill] = op.args()?;
    let ([batch, height, width, depth], [(_, rows), (_, columns)]) = (images.real()?.ranked()?, spatial(size)?);
    let (transforms, fill) = (transforms.broadcast_to(&[batch, 8]), fill.single()?.cast(images.element()));
    let [y, x] = [1, 2].map(|axis| op.out.iota(ElementType::F32, &[batch, rows, columns, 1], axis));
    let entry = |at: usize| transforms.at(1, at).reshape(&[batch, 1, 1, 1]);
    let scale = entry(6) * x + entry(7) * y + 1.0;
    let mode = op.choice("fill_mode", &["CONSTANT", "REFLECT", "WRAP", "NEAREST"])?;
    let source = |at: usize, length| folded((entry(at) * x + entry(at + 1) * y + entry(at + 2)) / scale, length, mode);
    let (y, x, pixels) = (source(3, height), source(0, width), images.reshape(&[batch, height * width, depth]));
    let pixel = |y: Val<'e>, x: Val<'e>| {
        let flat = y.cast(ElementType::I64) * width as f64 + x.cast(ElementType::I64);
        (y.ge(0.0) & y.lt(height as f64) & x.ge(0.0) & x.lt(width as f64))
            .select(pixels.take(flat.at(3, 0), 1, 1), fill)
    };
    let warped = if op.choice("interpolation", &["NEAREST", "BILINEAR"])? == "NEAREST" {
        pixel(y.unary(Unary::RoundNearestAfz), x.unary(Unary::RoundNearestAfz))
    } else {
        let between = |at: Val<'e>, value: &dyn Fn(Val<'e>) -> Val<'e>| {
            let (low, high) = (at.floor(), at.floor() + 1.0);
            (high - at) * value(low) + (at - low) * value(high)
        };
        between(y, &|y| between(x, &|x| pixel(y, x).cast(ElementType::F32))).cast(images.element())
    };
    Ok(scale.eq(0.0).select(fill, warped))
}
