//! Ops that move elements without looking at them.

use tandem_ir::op::{Pad, Slice};
use tandem_ir::{ElementType, Result, Shape, Tensor};

use super::elementwise::convert;
use super::strided::{Block, Strides, allocate, count, offset, pick, require_memory, strides, view};
use crate::number::integers;
use crate::require;

pub(crate) fn iota(element: ElementType, shape: &[usize], dimension: usize) -> Result<Tensor> {
    require_memory(shape, size_of::<u64>())?;
    let size = if count(shape) == 0 { 0 } else { shape[dimension] };
    let line = convert(&Tensor::new(&[size], &(0..size as u64).collect::<Vec<_>>()), element)?;
    let steps: Strides = (0..shape.len()).map(|axis| (axis == dimension).into()).collect();
    view(&line, shape, 0, &steps)
}

pub(crate) fn broadcast_in_dim(operand: &Tensor, shape: &[usize], dimensions: &[usize]) -> Result<Tensor> {
    let from = operand.shape();
    let fits = |(&size, &axis): (&usize, &usize)| shape.get(axis).is_some_and(|&to| size == 1 || size == to);
    require!(
        from.len() == dimensions.len() && from.iter().zip(dimensions).all(fits),
        "shape {from:?} cannot be broadcast to {shape:?} along dimensions {dimensions:?}"
    );
    let mut steps = Strides::from_elem(0, shape.len());
    for ((&size, stride), &axis) in from.iter().zip(strides(from)).zip(dimensions) {
        steps[axis] = if size == 1 { 0 } else { stride };
    }
    view(operand, shape, 0, &steps)
}

pub(crate) fn reshape(operand: &Tensor, shape: &[usize]) -> Result<Tensor> {
    require!(operand.len() == count(shape), "shape {:?} cannot be reshaped to {shape:?}", operand.shape());
    Ok(operand.clone().reshaped(shape))
}

pub(crate) fn transpose(operand: &Tensor, permutation: &[usize]) -> Result<Tensor> {
    let shape = operand.shape();
    require!(shape.len() == permutation.len(), "expected rank {}, found shape {shape:?}", permutation.len());
    view(operand, &pick(shape, permutation), 0, &pick(&strides(shape), permutation))
}

pub(crate) fn reverse(operand: &Tensor, dimensions: &[usize]) -> Result<Tensor> {
    if operand.is_empty() {
        return Ok(operand.clone());
    }
    let (mut steps, mut start) = (strides(operand.shape()), 0);
    for &axis in dimensions {
        start += (operand.shape()[axis] - 1) * steps[axis] as usize;
        steps[axis] = -steps[axis];
    }
    view(operand, operand.shape(), start, &steps)
}

pub(crate) fn slice(operand: &Tensor, slice: &Slice) -> Result<Tensor> {
    let (Slice { start_indices: starts, limit_indices: limits, strides: steps }, from) = (slice, operand.shape());
    let fits = |axis: usize| starts[axis] <= limits[axis] && limits[axis] <= from[axis] && steps[axis] > 0;
    require!(
        [starts.len(), limits.len(), steps.len()] == [from.len(); 3] && (0..from.len()).all(fits),
        "the slice from {starts:?} to {limits:?} by {steps:?} does not lie in shape {from:?}"
    );
    let dense = strides(from);
    let shape: Shape = (0..from.len()).map(|axis| (limits[axis] - starts[axis]).div_ceil(steps[axis])).collect();
    let steps: Strides = dense.iter().zip(steps).map(|(stride, &step)| stride.wrapping_mul(step as isize)).collect();
    view(operand, &shape, offset(starts, &dense), &steps)
}

/// The part from `start` to `limit` along one dimension.
pub(crate) fn slice_along(operand: &Tensor, dimension: usize, start: usize, limit: usize) -> Result<Tensor> {
    let (mut shape, dense) = (Shape::from_slice(operand.shape()), strides(operand.shape()));
    shape[dimension] = limit - start;
    view(operand, &shape, start * dense[dimension] as usize, &dense)
}

pub(crate) fn concatenate(parts: &[Tensor], dimension: usize) -> Result<Tensor> {
    let first = parts[0].shape();
    for part in parts.iter().map(Tensor::shape) {
        let agrees = part.len() == first.len() && (0..part.len()).all(|at| at == dimension || part[at] == first[at]);
        require!(agrees && dimension < part.len(), "shapes {first:?} and {part:?} cannot be joined along {dimension}");
    }
    let mut shape = Shape::from_slice(first);
    shape[dimension] = parts.iter().map(|part| part.shape()[dimension]).sum();
    let (mut result, dense, mut start) = (allocate(parts[0].element(), &shape)?, strides(&shape), 0);
    for part in parts {
        Block::new(part.shape(), &dense, &strides(part.shape())).copy(result.bytes_mut(), start, part, 0);
        start += part.shape()[dimension] * dense[dimension] as usize;
    }
    Ok(result)
}

pub(crate) fn pad(operand: &Tensor, padding_value: &Tensor, pad: &Pad) -> Result<Tensor> {
    let from = operand.shape();
    let lengths = [pad.edge_padding_low.len(), pad.edge_padding_high.len(), pad.interior_padding.len()];
    require!(lengths == [from.len(); 3], "expected padding for {} dimensions, found {lengths:?}", from.len());
    // Negative padding cuts elements off: along each dimension, `kept` of them from `first` on land from `landing` on.
    let (mut shape, mut first, mut kept, mut landing) = (Shape::new(), Shape::new(), Shape::new(), Shape::new());
    for (axis, &size) in from.iter().enumerate() {
        let (low, step) = (i128::from(pad.edge_padding_low[axis]), pad.interior_padding[axis] as i128 + 1);
        let padded = low + ((size as i128 - 1) * step + 1).max(0) + i128::from(pad.edge_padding_high[axis]);
        require!(isize::try_from(padded).is_ok_and(|size| size >= 0), "padding gives dimension {axis} size {padded}");
        let elements_before = |position: i128| (position - low + step - 1).div_euclid(step).clamp(0, size as i128);
        shape.push(padded as usize);
        first.push(elements_before(0) as usize);
        kept.push((elements_before(padded) - elements_before(0)) as usize);
        landing.push((low + elements_before(0) * step) as usize);
    }
    let mut result = broadcast_in_dim(padding_value, &shape, &[])?;
    let (to, dense) = (strides(&shape), strides(from));
    let spread = to.iter().zip(&pad.interior_padding).map(|(stride, &gap)| stride.wrapping_mul((gap + 1) as isize));
    let block = Block::new(&kept, &spread.collect::<Strides>(), &dense);
    block.copy(result.bytes_mut(), offset(&landing, &to), operand, offset(&first, &dense));
    Ok(result)
}

/// Where a box of these sizes starts, once it is pushed back inside the shape.
fn clamped_start(shape: &[usize], sizes: &[usize], starts: &[Tensor]) -> Result<usize> {
    let fits = [sizes.len(), starts.len()] == [shape.len(); 2] && sizes.iter().zip(shape).all(|(a, b)| a <= b);
    require!(fits, "a slice of shape {sizes:?} does not fit in shape {shape:?}");
    let clamp = |axis: usize| integers(&starts[axis])[0].clamp(0, (shape[axis] - sizes[axis]) as i64) as usize;
    Ok(offset(&(0..shape.len()).map(clamp).collect::<Shape>(), &strides(shape)))
}

pub(crate) fn dynamic_slice(operand: &Tensor, starts: &[Tensor], sizes: &[usize]) -> Result<Tensor> {
    view(operand, sizes, clamped_start(operand.shape(), sizes, starts)?, &strides(operand.shape()))
}

pub(crate) fn dynamic_update_slice(mut operand: Tensor, update: &Tensor, starts: &[Tensor]) -> Result<Tensor> {
    let start = clamped_start(operand.shape(), update.shape(), starts)?;
    let block = Block::new(update.shape(), &strides(operand.shape()), &strides(update.shape()));
    block.copy(operand.bytes_mut(), start, update, 0);
    Ok(operand)
}
