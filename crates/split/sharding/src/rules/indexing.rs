//! The rules of `gather` and `scatter`. Both relate a large tensor, its indices and a stack of slices.

use tandem_ir::op::FactorRole::{self, NeedReplication, PassThrough, Reduction};
use tandem_ir::op::{Gather, Scatter};

use super::Draft;

/// Which tensors of the op play each part, and its dimension numbers under `gather`'s names.
struct Parts<'a> {
    large: Vec<usize>,
    indices: usize,
    slices: Vec<usize>,
    offset_dims: &'a [usize],
    collapsed_dims: &'a [usize],
    large_batching_dims: &'a [usize],
    indices_batching_dims: &'a [usize],
    index_vector_dim: usize,
    is_scatter: bool,
}

/// A dimension in each part, where it has one.
#[derive(Default)]
struct Dimensions {
    large: Option<usize>,
    indices: Option<usize>,
    slices: Option<usize>,
}

impl Draft<'_> {
    pub(super) fn gather(&mut self, op: &Gather) {
        self.index(&Parts {
            large: vec![0],
            indices: 1,
            slices: vec![2],
            offset_dims: &op.offset_dims,
            collapsed_dims: &op.collapsed_slice_dims,
            large_batching_dims: &op.operand_batching_dims,
            indices_batching_dims: &op.start_indices_batching_dims,
            index_vector_dim: op.index_vector_dim,
            is_scatter: false,
        });
    }

    pub(super) fn scatter(&mut self, op: &Scatter) {
        let (count, first_result) = (self.rule.operand_count / 2, self.result_index(0));
        self.index(&Parts {
            large: (0..count).chain(first_result..first_result + count).collect(),
            indices: count,
            slices: (count + 1..first_result).collect(),
            offset_dims: &op.update_window_dims,
            collapsed_dims: &op.inserted_window_dims,
            large_batching_dims: &op.input_batching_dims,
            indices_batching_dims: &op.scatter_indices_batching_dims,
            index_vector_dim: op.index_vector_dim,
            is_scatter: true,
        });
    }

    fn index(&mut self, parts: &Parts) {
        let large = self.operand(parts.large[0]);
        let is_sliced = |dimension: &usize| {
            !parts.collapsed_dims.contains(dimension) && !parts.large_batching_dims.contains(dimension)
        };
        let mut sliced = (0..large.len()).filter(is_sliced);
        let mut batch = (0..).filter(|&dimension| dimension != parts.index_vector_dim);
        for (dimension, &size) in self.operand(parts.slices[0]).iter().enumerate() {
            if !parts.offset_dims.contains(&dimension) {
                self.batch_dimension(parts, batch.next().unwrap_or_default(), dimension, size);
            } else if let Some(in_large) = sliced.next() {
                self.offset_dimension(parts, in_large, dimension, size);
            }
        }
        // Each device scatters into its own rows. It gathers from them too, and zeros for the rest, to be summed.
        for &dimension in parts.collapsed_dims {
            let role = if parts.is_scatter { PassThrough } else { Reduction };
            self.relate(parts, large[dimension], role, Dimensions { large: Some(dimension), ..Dimensions::default() });
        }
    }

    fn batch_dimension(&mut self, parts: &Parts, in_indices: usize, in_slices: usize, size: usize) {
        let batching = parts.indices_batching_dims.iter().position(|&dimension| dimension == in_indices);
        let large = batching.map(|at| parts.large_batching_dims[at]);
        let role = if parts.is_scatter && large.is_none() { Reduction } else { PassThrough };
        self.relate(parts, size, role, Dimensions { large, indices: Some(in_indices), slices: Some(in_slices) });
    }

    fn offset_dimension(&mut self, parts: &Parts, in_large: usize, in_slices: usize, size: usize) {
        let whole = self.operand(parts.large[0])[in_large];
        let only_large = Dimensions { large: Some(in_large), ..Dimensions::default() };
        if size == whole {
            self.relate(parts, whole, PassThrough, Dimensions { slices: Some(in_slices), ..only_large });
        } else {
            let role = if size == 1 && !parts.is_scatter { Reduction } else { NeedReplication };
            self.relate(parts, whole, role, only_large);
        }
    }

    fn relate(&mut self, parts: &Parts, size: usize, role: FactorRole, at: Dimensions) {
        let large = parts.large.iter().filter_map(|&tensor| Some((tensor, at.large?)));
        let slices = parts.slices.iter().filter_map(|&tensor| Some((tensor, at.slices?)));
        self.factor(size, role, large.chain(slices).chain(at.indices.map(|dimension| (parts.indices, dimension))));
    }
}
