//! `gather` and `scatter`, which move the same windows in opposite directions.

use smallvec::SmallVec;
use tandem_ir::op::{Gather, Scatter};
use tandem_ir::{Result, Shape, Tensor};

use super::body::Body;
use super::elementwise::{convert, require_one_shape};
use super::strided::{Block, allocate, for_each_index, offset, others, pick, strides};
use crate::number::{Number, Rows, integers, load, store};
use crate::require;

type Visit<'a> = dyn FnMut(&[usize], &[i64]) -> Result<()> + 'a;

/// How a tensor of indices names places in an operand.
struct Starts<'a> {
    indices: &'a Tensor,
    index_vector_dim: usize,
    index_map: &'a [usize],
    operand_batching: &'a [usize],
    indices_batching: &'a [usize],
}

impl Starts<'_> {
    fn batch_dimensions(&self) -> Shape {
        others(self.indices.shape().len(), &[&[self.index_vector_dim]])
    }

    fn batch_shape(&self) -> Shape {
        pick(self.indices.shape(), &self.batch_dimensions())
    }

    /// Visits each index of the batch with the place in the operand that it names, which may lie outside.
    fn for_each(&self, operand: &[usize], visit: &mut Visit) -> Result<()> {
        let (shape, dense) = (self.indices.shape(), strides(self.indices.shape()));
        require!(
            shape.get(self.index_vector_dim).copied().unwrap_or(1) == self.index_map.len()
                && pick(operand, self.operand_batching) == pick(shape, self.indices_batching),
            "indices of shape {shape:?} do not fit an operand of shape {operand:?}"
        );
        let (values, batch_strides) = (integers(self.indices), pick(&dense, &self.batch_dimensions()));
        let vector_stride = dense.get(self.index_vector_dim).map_or(0, |&stride| stride as usize);
        let mut start = vec![0; operand.len()];
        for_each_index(&self.batch_shape(), &mut |batch| {
            let vector = offset(batch, &batch_strides);
            for (at, &axis) in self.index_map.iter().enumerate() {
                start[axis] = values[vector + at * vector_stride];
            }
            for (&axis, &dimension) in self.operand_batching.iter().zip(self.indices_batching) {
                start[axis] = batch[dimension - usize::from(dimension > self.index_vector_dim)] as i64;
            }
            visit(batch, &start)
        })
    }
}

pub(crate) fn gather(operand: &Tensor, indices: &Tensor, gather: &Gather, slice_sizes: &[usize]) -> Result<Tensor> {
    let from = operand.shape();
    let dropped = [&gather.collapsed_slice_dims[..], &gather.operand_batching_dims];
    require!(
        slice_sizes.len() == from.len()
            && slice_sizes.iter().zip(from).all(|(a, b)| a <= b)
            && dropped.concat().iter().all(|&axis| slice_sizes[axis] <= 1),
        "a slice of shape {slice_sizes:?} cannot be gathered from shape {from:?}"
    );
    let starts = Starts {
        indices,
        index_vector_dim: gather.index_vector_dim,
        index_map: &gather.start_index_map,
        operand_batching: &gather.operand_batching_dims,
        indices_batching: &gather.start_indices_batching_dims,
    };
    let kept = others(from.len(), &dropped);
    let (window, batch) = (pick(slice_sizes, &kept), starts.batch_shape());
    let mut shape = Shape::from_elem(0, window.len() + batch.len());
    let batch_dims = others(shape.len(), &[&gather.offset_dims]);
    let sizes = gather.offset_dims.iter().zip(&window).chain(batch_dims.iter().zip(&batch));
    sizes.for_each(|(&axis, &size)| shape[axis] = size);

    let mut result = allocate(operand.element(), &shape)?;
    if result.is_empty() || operand.is_empty() {
        return Ok(result);
    }
    let (to, dense, bytes) = (strides(&shape), strides(from), result.bytes_mut());
    let block = Block::new(&window, &pick(&to, &gather.offset_dims), &pick(&dense, &kept));
    let batch_strides = pick(&to, &batch_dims);
    starts.for_each(from, &mut |batch, start| {
        let clamped = |axis: usize| start[axis].clamp(0, (from[axis] - slice_sizes[axis].max(1)) as i64);
        let source: i64 = (0..from.len()).map(|axis| clamped(axis) * dense[axis] as i64).sum();
        block.copy(bytes, offset(batch, &batch_strides), operand, source as usize);
        Ok(())
    })?;
    Ok(result)
}

/// `operands` are the inputs, the indices and the updates. As in XLA, a window that sticks out is skipped whole.
pub(crate) fn scatter(body: &mut Body, mut operands: Vec<Tensor>, scatter: &Scatter) -> Result<Vec<Tensor>> {
    let rest = operands.split_off(operands.len() / 2);
    let (indices, updates) = (&rest[0], body.promote(&rest[1..])?);
    let promoted = operands.into_iter().zip(&body.elements).map(|(input, &element)| convert(&input, element));
    let mut results = promoted.collect::<Result<Vec<_>>>()?;
    require_one_shape(&results)?;
    require_one_shape(&updates)?;

    let starts = Starts {
        indices,
        index_vector_dim: scatter.index_vector_dim,
        index_map: &scatter.scatter_dims_to_operand_dims,
        operand_batching: &scatter.input_batching_dims,
        indices_batching: &scatter.scatter_indices_batching_dims,
    };
    let (shape, from) = (Shape::from_slice(results[0].shape()), updates[0].shape());
    let batch_dims = others(from.len(), &[&scatter.update_window_dims]);
    let fits = pick(from, &batch_dims) == starts.batch_shape();
    require!(fits, "updates of shape {from:?} do not fit indices of shape {:?}", indices.shape());
    let kept = others(shape.len(), &[&scatter.inserted_window_dims, &scatter.input_batching_dims]);
    let (window, mut extent) = (pick(from, &scatter.update_window_dims), Shape::from_elem(1, shape.len()));
    kept.iter().zip(&window).for_each(|(&axis, &size)| extent[axis] = size);

    let (to, dense) = (strides(&shape), strides(from));
    let (to_steps, from_steps) = (pick(&to, &kept), pick(&dense, &scatter.update_window_dims));
    let (batch_strides, block) = (pick(&dense, &batch_dims), Block::new(&window, &to_steps, &from_steps));
    let rows = (!body.overwrites()).then(|| Rows::of(&updates));
    let mut current = SmallVec::<[Number; 2]>::from_elem(Number::default(), results.len());
    starts.for_each(&shape, &mut |batch, start| {
        if (0..shape.len()).any(|axis| start[axis] < 0 || start[axis] > shape[axis] as i64 - extent[axis] as i64) {
            return Ok(());
        }
        let target = start.iter().zip(&to).map(|(&at, &stride)| at as usize * stride as usize).sum();
        let source = offset(batch, &batch_strides);
        let Some(rows) = &rows else {
            let pairs = results.iter_mut().zip(&updates);
            pairs.for_each(|(result, update)| block.copy(result.bytes_mut(), target, update, source));
            return Ok(());
        };
        for_each_index(&window, &mut |index| {
            let at = target + offset(index, &to_steps);
            results.iter().zip(current.chunks_mut(1)).for_each(|(result, number)| load(result, at, number));
            body.fold(&mut current, rows.row(source + offset(index, &from_steps)))?;
            results.iter_mut().zip(current.chunks(1)).for_each(|(result, number)| store(result, at, number));
            Ok(())
        })
    })?;
    Ok(results)
}
