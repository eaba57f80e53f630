//! `gather` and `scatter`: the indices become flat offsets, and a kernel moves a window at each.

use tandem_ir::ElementType::{Bool, I64, U64};
use tandem_ir::op::{Gather, Scatter};
use tandem_ir::{Op, RegionId, ValueId};
use tandem_kernels::elementwise::Primitive::{And, LessOrEqual, Minimum, Select};
use tandem_kernels::{Axis, Layout};

use super::reduce::Combiner;
use super::{Importer, count, others};
use crate::graph::{NodeId, Special, Strided};

/// How an array of indices says where windows start.
struct Starts<'a> {
    indices: ValueId,
    index_vector_dim: usize,
    index_map: &'a [usize],
    operand_batching: &'a [usize],
    indices_batching: &'a [usize],
}

impl Importer<'_> {
    /// The shape of the batch, and the start of each of its windows along each operand dimension that has one.
    fn starts(&mut self, starts: &Starts) -> (Vec<usize>, Vec<(usize, NodeId)>) {
        let indices = self.strided(starts.indices);
        let vector = starts.index_vector_dim;
        let batch_dims = others(indices.axes.len(), &[&[vector]]);
        let batch: Vec<_> = batch_dims.iter().map(|&at| indices.axes[at].size).collect();
        let mut found = Vec::new();
        for (component, &dimension) in starts.index_map.iter().enumerate() {
            let one = if vector < indices.axes.len() {
                indices.clone().sliced(vector, component, 1, 1)
            } else {
                indices.clone()
            };
            found.push((dimension, self.graph.view(&one)));
        }
        for (&dimension, &at) in starts.operand_batching.iter().zip(starts.indices_batching) {
            found.push((dimension, self.graph.iota(I64, &batch, at - usize::from(at > vector))));
        }
        (batch, found)
    }

    /// The window of a view at each offset, one after another.
    pub(super) fn take(&mut self, window: Strided, offsets: NodeId) -> NodeId {
        if self.graph.count(offsets) == 1 {
            let shifted = self.graph.shifted(window, offsets);
            return self.graph.view(&shifted);
        }
        // The kernel reads all over the source, so it gets the whole of it.
        let moved = self.graph.offset(window.offset);
        let offsets = window.shift.into_iter().chain([moved]).fold(offsets, |sum, shift| self.advanced(sum, shift, 1));
        let offsets = self.graph.consecutive(offsets);
        let layout = window.layout();
        let element = self.graph.element(window.source);
        let total = self.graph.count(offsets) * layout.count();
        self.graph.special(Special::Take(layout), &[window.source, offsets], element, total)
    }

    pub(super) fn gather(&mut self, op: &Op, gather: &Gather) -> Option<NodeId> {
        let (batch, starts) = self.starts(&Starts {
            indices: op.operands[1],
            index_vector_dim: gather.index_vector_dim,
            index_map: &gather.start_index_map,
            operand_batching: &gather.operand_batching_dims,
            indices_batching: &gather.start_indices_batching_dims,
        });
        let operand = self.strided(op.operands[0]);
        let mut offsets = self.graph.offset(0);
        for (dimension, start) in starts {
            let axis = operand.axes[dimension];
            let start = self.clamped(start, axis.size - gather.slice_sizes[dimension].max(1))?;
            offsets = self.advanced(offsets, start, axis.stride);
        }
        let kept = others(operand.axes.len(), &[&gather.collapsed_slice_dims, &gather.operand_batching_dims]);
        let window =
            operand.with_axes(kept.iter().map(|&at| Axis { size: gather.slice_sizes[at], ..operand.axes[at] }));
        let dims: Vec<_> = batch.iter().copied().chain(window.axes.iter().map(|axis| axis.size)).collect();
        let offsets = self.graph.splat(offsets, count(&batch));
        let taken = self.take(window, offsets);

        let mut batches = 0..batch.len();
        let mut windows = batch.len()..dims.len();
        let order = (0..dims.len())
            .filter_map(|at| if gather.offset_dims.contains(&at) { windows.next() } else { batches.next() });
        let result = self.graph.strided(taken, &dims).picked(order);
        Some(self.graph.view(&result))
    }

    /// A window that sticks out is skipped whole.
    pub(super) fn scatter(&mut self, op: &Op, scatter: &Scatter) -> Option<Vec<NodeId>> {
        let (inputs, rest) = op.operands.split_at(op.operands.len() / 2);
        let (batch, starts) = self.starts(&Starts {
            indices: rest[0],
            index_vector_dim: scatter.index_vector_dim,
            index_map: &scatter.scatter_dims_to_operand_dims,
            operand_batching: &scatter.input_batching_dims,
            indices_batching: &scatter.scatter_indices_batching_dims,
        });
        let dims = self.dims(inputs[0]);
        let update_dims = self.dims(rest[1]);
        let mut window = Strided::dense(self.values[inputs[0]], dims);
        let mut sizes = scatter.update_window_dims.iter().map(|&at| update_dims[at]);
        for (at, axis) in window.axes.iter_mut().enumerate() {
            let dropped = scatter.inserted_window_dims.contains(&at) || scatter.input_batching_dims.contains(&at);
            axis.size = if dropped { 1 } else { sizes.next()? };
        }
        let mut offsets = self.graph.offset(0);
        let mut inside = self.graph.scalar(Bool, 1);
        for (dimension, start) in starts {
            let axis = window.axes[dimension];
            let limit = dims[dimension].checked_sub(axis.size)? as u128;
            // Taken as unsigned, a negative start is past the limit too.
            let start = self.index(start)?;
            let start = self.graph.bitcast(start, U64);
            let fits = self.graph.with_bits(LessOrEqual, start, limit);
            inside = self.graph.apply(And, &[inside, fits]);
            // This changes no offset that is used. It lets the verifier see that they all lie inside.
            let start = self.graph.with_bits(Minimum, start, limit);
            let start = self.graph.bitcast(start, I64);
            offsets = self.advanced(offsets, start, axis.stride);
        }

        let order =
            [&others(update_dims.len(), &[&scatter.update_window_dims]), &scatter.update_window_dims[..]].concat();
        // The body may work in wider types than the inputs have, and the results are of those.
        let mut bases = Vec::new();
        let mut updates = Vec::new();
        for ((&input, &update), &result) in inputs.iter().zip(&rest[1..]).zip(&op.results) {
            let element = self.ty(result).element;
            bases.push(self.convert(self.values[input], element)?);
            let view = self.strided(update).picked(order.iter().copied());
            let update = self.graph.view(&view);
            updates.push(self.convert(update, element)?);
        }
        let body = op.regions[0];
        if count(&batch) == 1 {
            return self.scatter_one(body, &bases, &updates, window, [offsets, inside]);
        }
        let skipped = self.graph.offset(-1);
        let offsets = self.graph.apply(Select, &[inside, offsets, skipped]);
        let offsets = self.graph.splat(offsets, count(&batch));
        let layout = window.layout();
        (0..bases.len())
            .map(|at| self.put(self.combiner(body, at)?, bases[at], offsets, &layout, updates[at]))
            .collect()
    }

    fn scatter_one(
        &mut self,
        body: RegionId,
        bases: &[NodeId],
        updates: &[NodeId],
        window: Strided,
        [offset, inside]: [NodeId; 2],
    ) -> Option<Vec<NodeId>> {
        let zero = self.graph.offset(0);
        let place = Strided { shift: Some(self.graph.apply(Select, &[inside, offset, zero])), ..window };
        let mut arguments = Vec::new();
        for &base in bases {
            // A gradient scatters into zeros, which need not exist to be read.
            arguments.push(match self.graph.uniform(base) {
                Some(element) => self.graph.splat(element, place.layout().count()),
                None => {
                    let source = self.graph.whole(base);
                    self.graph.view(&Strided { source, ..place.clone() })
                }
            });
        }
        arguments.extend(updates);
        let combined = self.lanewise(body, &arguments)?;
        let write = |at: usize| {
            let value = self.graph.apply(Select, &[inside, combined[at], arguments[at]]);
            self.graph.write(Some(bases[at]), self.graph.count(bases[at]), &place, value)
        };
        Some((0..bases.len()).map(write).collect())
    }

    /// Combines a window of updates with `base` at each offset that is not negative.
    pub(super) fn put(
        &mut self,
        combiner: Combiner,
        base: NodeId,
        offsets: NodeId,
        window: &Layout,
        updates: NodeId,
    ) -> Option<NodeId> {
        let element = self.graph.element(base);
        let offsets = self.graph.consecutive(offsets);
        let (base, updates, op) = match combiner {
            Combiner::Replace => (base, updates, None),
            Combiner::Apply(op) if element.is_float() && op.function(element, element, self.graph.isa).is_some() => {
                (base, updates, Some(op))
            }
            Combiner::Apply(op) => (self.widened(base)?, self.widened(updates)?, Some(op)),
        };
        let wide = self.graph[base].ty;
        if op.is_some_and(|op| op.function(wide.element, wide.element, self.graph.isa).is_none()) {
            return None;
        }
        let arguments = [offsets, self.graph.consecutive(updates), self.graph.whole(base)];
        let result = self.graph.special(Special::Put(window.clone(), op), &arguments, wide.element, wide.count);
        self.convert(result, element)
    }
}
