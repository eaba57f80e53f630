//! Ops that read or write at indices that are operands.

use super::site::*;
use crate::op::{Gather, Scatter};
use crate::{DYNAMIC, Result, Shape};

/// What gather and scatter have in common, under gather's names.
struct Indexing<'a> {
    window_dims: &'a [usize],
    collapsed_dims: &'a [usize],
    batching_dims: &'a [usize],
    indices_batching_dims: &'a [usize],
    index_map: &'a [usize],
    index_vector_dim: usize,
    is_scatter: bool,
}

impl Site<'_> {
    /// The scalar operands from `first` on, one for each dimension.
    fn start_indices(&self, constraints: [&str; 2], first: usize, rank: usize) -> Result<()> {
        self.no_regions()?;
        let indices = &self.all_operands()?[first..];
        self.length(constraints[0], "start_indices", rank, indices.len())?;
        indices.iter().try_for_each(|&index| {
            self.holds(index, INTEGERS)?;
            self.is_scalar("", index)?;
            self.same_elements(constraints[1], indices[0], index)
        })
    }

    fn within(&self, constraint: &str, sizes: &[usize], dims: &[usize]) -> Result<()> {
        if sizes.iter().zip(dims).all(|(&size, &limit)| at_most(size, limit)) {
            return Ok(());
        }
        Err(self.violates(constraint, format!("expected sizes of at most {}, found {}", show(dims), show(sizes))))
    }

    pub fn dynamic_slice(&self, sizes: &[usize]) -> Result<Inferred> {
        let operand = self.operand(0)?;
        self.start_indices(["C2", "C3"], 1, operand.rank())?;
        self.length("C2", "slice_sizes", operand.rank(), sizes.len())?;
        self.within("C4", sizes, operand.dims)?;
        Ok(Inferred::one("C5", operand.with_dims(sizes)))
    }

    pub fn dynamic_update_slice(&self) -> Result<Inferred> {
        let (operand, update) = (self.operand(0)?, self.operand(1)?);
        self.same_elements("C2", operand, update)?;
        self.equal("C3", "the rank of the update", operand.rank(), update.rank())?;
        self.start_indices(["C4", "C5"], 2, operand.rank())?;
        self.within("C6", update.dims, operand.dims)?;
        Ok(Inferred::one("C1", operand.ty.clone()))
    }

    /// Gives the shape of the indices without the dimension that holds each index.
    fn indexing(&self, op: &Indexing, operand: &[usize], indices: Ranked) -> Result<Shape> {
        let either = |gather, scatter| if op.is_scatter { scatter } else { gather };
        let window = either("offset_dims", "update_window_dims");
        let collapsed = either("collapsed_slice_dims", "inserted_window_dims");
        let batching = either("operand_batching_dims", "input_batching_dims");
        let indices_batching = either("start_indices_batching_dims", "scatter_indices_batching_dims");
        let map = either("start_index_map", "scatter_dims_to_operand_dims");
        let rank = op.window_dims.len() + op.collapsed_dims.len() + op.batching_dims.len();
        self.holds(indices, INTEGERS)?;
        self.equal(either("C1", "C2"), "the rank of the operand", rank, operand.len())?;
        self.below(either("C2", "C22"), "index_vector_dim", &[op.index_vector_dim], indices.rank() + 1)?;
        let index_size = indices.dims.get(op.index_vector_dim).copied().unwrap_or(1);
        self.equal(either("C3", "C19"), "the size of each index", op.index_map.len(), index_size)?;
        let batch = without(indices.dims, &[op.index_vector_dim]);
        self.sorted(either("C4", "C7"), window, op.window_dims)?;
        self.below(either("C5", "C8"), window, op.window_dims, batch.len() + op.window_dims.len())?;
        self.unique(either("C6", "C9"), "the dimensions that a slice drops", &[op.collapsed_dims, op.batching_dims])?;
        self.sorted(either("C7", "C10"), collapsed, op.collapsed_dims)?;
        self.below(either("C8", "C11"), collapsed, op.collapsed_dims, rank)?;
        self.sorted(either("C10", "C12"), batching, op.batching_dims)?;
        self.below(either("C11", "C13"), batching, op.batching_dims, rank)?;
        self.unique(either("C13", "C14"), indices_batching, &[op.indices_batching_dims])?;
        self.below(either("C14", "C15"), indices_batching, op.indices_batching_dims, indices.rank())?;
        let is_apart = !op.indices_batching_dims.contains(&op.index_vector_dim);
        self.require(either("C15", "C16"), is_apart, "an index_vector_dim that does not batch", &op.index_vector_dim)?;
        self.length(either("C16", "C17"), indices_batching, op.batching_dims.len(), op.indices_batching_dims.len())?;
        self.same_shape(
            either("C17", "C18"),
            &pick(operand, op.batching_dims),
            &pick(indices.dims, op.indices_batching_dims),
        )?;
        self.unique(either("C18", "C20"), "the indexed and batching dimensions", &[op.index_map, op.batching_dims])?;
        self.below(either("C19", "C21"), map, op.index_map, rank)?;
        Ok(batch)
    }

    /// A third operand holds the slice sizes.
    pub fn gather(&self, op: &Gather, operands: usize) -> Result<Inferred> {
        self.takes(operands, 0)?;
        let operand = self.operand(0)?;
        let indexing = Indexing {
            window_dims: &op.offset_dims,
            collapsed_dims: &op.collapsed_slice_dims,
            batching_dims: &op.operand_batching_dims,
            indices_batching_dims: &op.start_indices_batching_dims,
            index_map: &op.start_index_map,
            index_vector_dim: op.index_vector_dim,
            is_scatter: false,
        };
        let mut dims = self.indexing(&indexing, operand.dims, self.operand(1)?)?;
        let sizes = if operands == 2 { op.slice_sizes.clone() } else { Shape::from_elem(DYNAMIC, operand.rank()) };
        (2..operands).try_for_each(|index| self.sizes_operand("C20", index, operand.rank()))?;
        self.length("C20", "slice_sizes", operand.rank(), sizes.len())?;
        self.within("C21", &sizes, operand.dims)?;
        for (constraint, axes) in [("C9", indexing.collapsed_dims), ("C12", indexing.batching_dims)] {
            self.within(constraint, &pick(&sizes, axes), &vec![1; axes.len()])?;
        }
        let offsets = without(&sizes, &[indexing.collapsed_dims, indexing.batching_dims].concat());
        op.offset_dims.iter().zip(offsets).for_each(|(&axis, size)| dims.insert(axis, size));
        Ok(Inferred::one("C22", operand.with_dims(&dims)))
    }

    pub fn scatter(&self, op: &Scatter) -> Result<Inferred> {
        let operands = self.all_operands()?;
        let count = operands.len() / 2;
        self.require("C5", count > 0 && operands.len() % 2 == 1, "an odd number of operands from 3", &operands.len())?;
        self.takes(operands.len(), 1)?;
        let (inputs, indices, updates) = (&operands[..count], operands[count], &operands[count + 1..]);
        let (dims, update_dims) = (self.common_shape("C1", inputs)?, self.common_shape("C3", updates)?);
        inputs.iter().zip(updates).try_for_each(|(&input, &update)| self.same_elements("C6", input, update))?;
        let indexing = Indexing {
            window_dims: &op.update_window_dims,
            collapsed_dims: &op.inserted_window_dims,
            batching_dims: &op.input_batching_dims,
            indices_batching_dims: &op.scatter_indices_batching_dims,
            index_map: &op.scatter_dims_to_operand_dims,
            index_vector_dim: op.index_vector_dim,
            is_scatter: true,
        };
        let batch = self.indexing(&indexing, &dims, indices)?;
        self.equal("C4", "the rank of the updates", batch.len() + op.update_window_dims.len(), update_dims.len())?;
        self.same_shape("C4", &batch, &without(&update_dims, &op.update_window_dims))?;
        let largest = without(&dims, &[indexing.collapsed_dims, indexing.batching_dims].concat());
        self.within("C4", &pick(&update_dims, &op.update_window_dims), &largest)?;
        let types = self.combiner("C23", 0, inputs)?.into_iter().map(|scalar| scalar.with_dims(&dims)).collect();
        Ok(Inferred { constraint: "C24, C25", types })
    }
}
