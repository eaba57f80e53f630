//! `reduce` and `map`.

use std::ops::Range;

use smallvec::SmallVec;
use tandem_ir::{ElementType, Result, Tensor};

use super::body::Body;
use super::elementwise::require_one_shape;
use super::movement::transpose;
use super::strided::{count, others, pick, require_memory};
use crate::number::{Number, Rows};

/// Longer runs are reduced as a tree, which keeps the rounding error of long sums small.
const RUN: usize = 128;

/// `operands` are the inputs, then the initial values.
pub(crate) fn reduce(body: &mut Body, operands: &[Tensor], dimensions: &[usize]) -> Result<Vec<Tensor>> {
    let (inputs, init_values) = operands.split_at(operands.len() / 2);
    require_one_shape(inputs)?;
    let from = inputs[0].shape();
    let kept = others(from.len(), &[dimensions]);
    let reduced = others(from.len(), &[&kept]);
    let (shape, length, order) = (pick(from, &kept), count(&pick(from, &reduced)), [&kept[..], &reduced].concat());
    require_memory(&shape, size_of::<Number>())?;

    let inputs = inputs.iter().map(|input| transpose(input, &order)).collect::<Result<Vec<_>>>()?;
    let rows = Rows::of(&body.promote(&inputs)?);
    let mut results = Rows::repeated(Rows::of(&body.promote(init_values)?).row(0), count(&shape));
    for at in 0..count(&shape) {
        fold(body, results.row_mut(at), &rows, at * length..(at + 1) * length)?;
    }
    Ok(results.into_tensors(&body.elements[..inputs.len()], &shape))
}

fn fold(body: &mut Body, accumulator: &mut [Number], rows: &Rows, mut range: Range<usize>) -> Result<()> {
    if range.len() <= RUN {
        return range.try_for_each(|at| body.fold(accumulator, rows.row(at)));
    }
    let middle = range.start + range.len() / 2;
    let mut second_half = SmallVec::<[Number; 2]>::from_slice(rows.row(middle));
    fold(body, accumulator, rows, range.start..middle)?;
    fold(body, &mut second_half, rows, middle + 1..range.end)?;
    body.fold(accumulator, &second_half)
}

pub(crate) fn map(body: &mut Body, inputs: &[Tensor], element: ElementType) -> Result<Vec<Tensor>> {
    require_one_shape(inputs)?;
    let (rows, length) = (Rows::of(inputs), inputs[0].len());
    let mut results = Rows::repeated(&[Number::default()], length);
    for at in 0..length {
        results.row_mut(at).copy_from_slice(body.call(rows.row(at), &[])?);
    }
    Ok(results.into_tensors(&[element], inputs[0].shape()))
}
