//! Ops that report, make or change shapes without moving elements.

use tandem_ir::{ElementType, Shape, Type};

use super::call::{axis, size, sizes};
use super::{Call, Outcome, Rule, invalid, many, one};
use crate::emit::{Val, compatible, product};

pub(super) const RULES: &[Rule] = &[
    one("BroadcastArgs", broadcast_args),
    many("BroadcastGradientArgs", broadcast_gradient_args),
    one("BroadcastTo", |op| op.args().and_then(|[x, shape]| Ok(x.broadcast_to(&shape.as_shape()?)))),
    many("ConcatOffset", concat_offset),
    one("Empty", |op| Ok(op.out.zeros(op.element(0)?, &op.arg()?.as_shape()?))),
    one("EnsureShape", ensure_shape),
    one("ExpandDims", |op| op.args().and_then(|[x, at]| Ok(x.expand(axis(at.int()?, x.rank() + 1)?)))),
    one("FakeParam", fake_param),
    one("Fill", |op| op.args().and_then(|[shape, x]| Ok(x.single()?.broadcast_to(&shape.as_shape()?)))),
    one("InvertPermutation", invert_permutation),
    one("LinSpace", lin_space),
    one("OneHot", one_hot),
    one("Range", range),
    one("Rank", |op| Ok(op.out.index(op.arg()?.rank()))),
    one("Reshape", reshape),
    one("Shape", shape),
    many("ShapeN", |op| op.operands.iter().map(|x| Ok(op.out.sizes(op.element(0)?, &x.dims()))).collect()),
    one("Size", |op| Ok(op.out.integers(op.element(0)?, &[], &[op.arg()?.count() as i64]))),
    one("Squeeze", squeeze),
    one("UnravelIndex", unravel_index),
    one("VariableShape", shape),
];

fn shape(op: Call) -> Outcome<Val> {
    Ok(op.out.sizes(op.element(0)?, &op.arg()?.dims()))
}

fn broadcast_args(op: Call) -> Outcome<Val> {
    let [a, b] = op.args()?;
    Ok(op.out.sizes(a.element(), &op.out.common_dims(&[&a.as_shape()?, &b.as_shape()?])))
}

/// The axes along which the gradient of each operand of a broadcasting op is summed.
fn broadcast_gradient_args(op: Call) -> Outcome<Vec<Val>> {
    let [a, b] = op.args()?;
    let shapes = [a.as_shape()?, b.as_shape()?];
    let rank = op.out.common_dims(&[&shapes[0], &shapes[1]]).len();
    let summed = |dims: &Shape| {
        let added = rank - dims.len();
        let axes = (0..rank).filter(|&axis| shapes[0] != shapes[1] && (axis < added || dims[axis - added] == 1));
        op.out.sizes(a.element(), &axes.collect::<Shape>())
    };
    Ok(shapes.iter().map(summed).collect())
}

fn concat_offset(op: Call) -> Outcome<Vec<Val>> {
    let (along, mut offset) = (op.list()?[0].int()?, 0);
    let mut next = |shape: &Val| {
        let dims = shape.as_shape()?;
        let (along, mut offsets) = (axis(along, dims.len())?, Shape::from_elem(0, dims.len()));
        offsets[along] = offset;
        offset += dims[along];
        Ok(op.out.sizes(shape.element(), &offsets))
    };
    op.operands[1..].iter().map(&mut next).collect()
}

fn ensure_shape(op: Call) -> Outcome<Val> {
    let x = op.arg()?;
    match op.shape("shape")?.map(|dims| Type::tensor(x.element(), &dims)) {
        Some(expected) if !compatible(&expected, &x.ty()) => invalid(format!("expected {expected}, found {}", x.ty())),
        _ => Ok(x),
    }
}

pub(super) fn permutation(order: Val, rank: usize) -> Outcome<Shape> {
    let axes: Shape = order.ints()?.into_iter().map(|each| axis(each, rank)).collect::<Outcome<_>>()?;
    let mut sorted = axes.clone();
    sorted.sort_unstable();
    if sorted.into_iter().eq(0..rank) { Ok(axes) } else { invalid(format!("{axes:?} is not a permutation of {rank}")) }
}

fn invert_permutation(op: Call) -> Outcome<Val> {
    let order = op.arg()?.whole()?;
    let [length] = order.ranked()?;
    let positions = op.out.iota(order.element(), &[length], 0);
    let inverse = order.full(-1.0).scatter_rows(order, positions, |_, position| position);
    op.out.require(inverse.ge(0.0), &[order], |shown| format!("{} is not a permutation", shown[0]));
    Ok(inverse)
}

fn lin_space(op: Call) -> Outcome<Val> {
    let [start, stop, count] = op.args()?;
    let (start, stop, count) = (start.single()?, stop.single()?, count.as_size()?);
    if count <= 1 {
        return if count == 1 { Ok(start.expand(0)) } else { invalid("expected at least one point") };
    }
    let steps = op.out.iota(start.element(), &[count - 1], 0) * ((stop - start) / (count - 1) as f64);
    Ok(op.out.concatenate(&[start + steps, stop.expand(0)], 0))
}

fn one_hot(op: Call) -> Outcome<Val> {
    let [indices, depth, on, off] = op.args()?;
    let along = axis(op.integer("axis", -1)?, indices.rank() + 1)?;
    let mut dims = Shape::from_elem(1, indices.rank() + 1);
    dims[along] = depth.as_size()?;
    let element = if indices.whole()?.element().bits() < 32 { ElementType::I32 } else { indices.element() };
    Ok(indices.cast(element).expand(along).eq(op.out.iota(element, &dims, along)).select(on.single()?, off.single()?))
}

fn range(op: Call) -> Outcome<Val> {
    let [start, limit, delta] = op.args()?;
    let (start, limit, delta) = (start.real()?.single()?, limit.real()?.single()?, delta.real()?.single()?);
    let (from, to, step) = (start.tensor()?.number(0), limit.tensor()?.number(0), delta.tensor()?.number(0));
    if step == 0.0 || (to - from) * step < 0.0 {
        return invalid(format!("steps of {step} do not lead from {from} to {to}"));
    }
    let count = if start.element().is_integer() {
        limit.int()?.abs_diff(start.int()?).div_ceil(delta.int()?.unsigned_abs()) as i64
    } else {
        ((limit - start) / delta).tensor()?.number(0).abs().ceil() as i64
    };
    Ok(op.out.iota(start.element(), &[size(count)?], 0) * delta + start)
}

fn reshape(op: Call) -> Outcome<Val> {
    let [x, shape] = op.args()?;
    let mut wanted = shape.ints()?;
    let Some(free) = wanted.iter().position(|&size| size == -1) else { return Ok(x.reshape(&sizes(&wanted)?)) };
    wanted[free] = 1;
    let mut dims = sizes(&wanted)?;
    // With a zero on both sides, the free size comes from the other dimensions.
    let nonzero = |dims: &[usize]| dims.iter().filter(|&&size| size > 0).product::<usize>();
    dims[free] = if product(&dims) == 0 { nonzero(&x.dims()) } else { x.count() } / nonzero(&dims);
    Ok(x.reshape(&dims))
}

fn squeeze(op: Call) -> Outcome<Val> {
    let (x, named) = (op.arg()?, op.integers("squeeze_dims")?);
    let mut axes: Shape = named.iter().map(|&each| axis(each, x.rank())).collect::<Outcome<_>>()?;
    if named.is_empty() {
        axes.extend((0..x.rank()).filter(|&axis| x.size(axis) == 1));
    }
    match axes.iter().find(|&&axis| x.size(axis) != 1) {
        Some(axis) => invalid(format!("dimension {axis} of {} is not 1", x.ty())),
        None => Ok(x.reshape(&x.dims_without(&axes))),
    }
}

/// What one branch gives in place of a value that only the other computes. It is never read.
fn fake_param(op: Call) -> Outcome<Val> {
    Ok(op.out.zeros_of(&Type::tensor(op.element(0)?, &op.shape("shape")?.unwrap_or_default())))
}

fn unravel_index(op: Call) -> Outcome<Val> {
    let [flat, shape] = op.args()?;
    let dims = shape.as_shape()?;
    flat.whole()?.require_index(product(&dims));
    let strides: Shape = (1..=dims.len()).map(|axis| product(&dims[axis..])).collect();
    let result = [&[dims.len()], &flat.dims()[..]].concat();
    let [strides, dims] = [strides, dims].map(|sizes| op.out.sizes(flat.element(), &sizes).broadcast(&result, &[0]));
    Ok(flat / strides % dims)
}
