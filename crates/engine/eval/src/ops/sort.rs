//! `sort` and its partial forms. All are stable.

use tandem_ir::op::CompareType;
use tandem_ir::{Result, Shape, Tensor};
use tandem_tensor::{Charge, Counted};

use super::body::Body;
use super::elementwise::require_one_shape;
use super::strided::{count, strides, take};
use crate::number::{Rows, load_all};
use crate::{require, scalar};

/// Whether the element at the first flat position must come before that at the second.
type Precedes<'a> = dyn FnMut(usize, usize) -> Result<bool> + 'a;

/// The first `keep` of each line along `dimension`, or all.
pub(crate) fn sort(body: &mut Body, inputs: &[Tensor], dimension: usize, keep: Option<usize>) -> Result<Vec<Tensor>> {
    require_one_shape(inputs)?;
    let (rows, mut arguments) = (Rows::of(inputs), Vec::new());
    let (shape, positions) = sorted_positions(inputs[0].shape(), dimension, keep, &mut |a, b| {
        arguments.clear();
        arguments.extend(rows.row(a).iter().zip(rows.row(b)).flat_map(|(&a, &b)| [a, b]));
        Ok(body.call(&arguments, &[])?[0].is_true())
    })?;
    Ok(inputs.iter().map(|input| take(input, &shape, &positions)).collect())
}

pub(crate) fn top_k(operand: &Tensor, k: usize) -> Result<Vec<Tensor>> {
    let (numbers, order) = (load_all(operand), scalar::order(operand.element(), CompareType::TotalOrder));
    let last = operand.shape().len().saturating_sub(1);
    let (shape, positions) = sorted_positions(operand.shape(), last, Some(k), &mut |a, b| {
        Ok(order(numbers[a], numbers[b]).is_some_and(|order| order.is_gt()))
    })?;
    let indices = Counted::collect(positions.iter().map(|position| (position % operand.shape()[last]) as i32));
    Ok(vec![take(operand, &shape, &positions), Tensor::new(&shape, &indices)])
}

/// The result's shape, and for each of its elements the flat position that it comes from.
fn sorted_positions(
    from: &[usize],
    dimension: usize,
    keep: Option<usize>,
    precedes: &mut Precedes,
) -> Result<(Shape, Counted<usize>)> {
    require!(dimension < from.len(), "shape {from:?} has no dimension {dimension}");
    let (size, stride) = (from[dimension], strides(from)[dimension] as usize);
    let keep = keep.unwrap_or(size);
    require!(keep <= size, "cannot take the top {keep} of {size} elements");
    let mut shape = Shape::from_slice(from);
    shape[dimension] = keep;
    let mut positions = Counted::filled(count(&shape), 0);
    let _line_and_spare = Charge::of::<usize>(if positions.is_empty() { 0 } else { 2 * size });
    let (mut line, mut spare) = (Vec::new(), Vec::new());
    for at in 0..positions.len() / keep.max(1) {
        let (outer, inner) = (at / stride * stride, at % stride);
        line.clear();
        line.extend((0..size).map(|step| outer * size + inner + step * stride));
        merge_sort(&mut line, &mut spare, precedes)?;
        for (step, &position) in line[..keep].iter().enumerate() {
            positions[outer * keep + inner + step * stride] = position;
        }
    }
    Ok((shape, positions))
}

/// Unlike the standard library's sorts, this accepts a comparator that fails or is no total order.
fn merge_sort(items: &mut [usize], spare: &mut Vec<usize>, precedes: &mut Precedes) -> Result<()> {
    let middle = items.len() / 2;
    if middle == 0 {
        return Ok(());
    }
    merge_sort(&mut items[..middle], spare, precedes)?;
    merge_sort(&mut items[middle..], spare, precedes)?;
    spare.clear();
    spare.extend_from_slice(&items[..middle]);
    let mut right = middle;
    for (left, &item) in spare.iter().enumerate() {
        while right < items.len() && precedes(items[right], item)? {
            items[left + right - middle] = items[right];
            right += 1;
        }
        items[left + right - middle] = item;
    }
    Ok(())
}
