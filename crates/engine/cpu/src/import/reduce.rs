//! `reduce`: a kernel for a sum and its kin, and for any other body a tree of elementwise steps.

use tandem_ir::ElementType::{F32, F64, I32, I64};
use tandem_ir::op::Binary;
use tandem_ir::{Op, OpKind, RegionId};
use tandem_kernels::elementwise::{self, Primitive};

use super::convert::working_type;
use super::elementwise::binary_primitive;
use super::{Importer, count, others};
use crate::graph::{NodeId, Strided, Ty};

/// So few elements are combined from left to right.
pub(super) const SHORT: usize = 9;

/// What a region does with an old value and a new one, when that is simple.
#[derive(Clone, Copy)]
pub(super) enum Combiner {
    Replace,
    Apply(Primitive),
}

impl Importer<'_> {
    /// For one result of a region that takes all old values and then all new ones, each of the result's type.
    pub(super) fn combiner(&self, body: RegionId, at: usize) -> Option<Combiner> {
        use Binary::*;
        let region = &self.module[body];
        let (old, new) = (region.arguments[at], region.arguments[region.results.len() + at]);
        if region.results[at] == new {
            return region.ops.is_empty().then_some(Combiner::Replace);
        }
        let op = &self.module[self.producer_in(body, region.results[at])?];
        let OpKind::Binary(binary @ (Add | Subtract | Multiply | Maximum | Minimum | And | Or | Xor)) = op.kind else {
            return None;
        };
        let direct = op.operands[..] == [old, new] || (op.operands[..] == [new, old] && binary != Subtract);
        let primitive = binary_primitive(binary, self.ty(old).element)?;
        (direct && region.ops.len() == region.results.len()).then_some(Combiner::Apply(primitive))
    }

    /// The primitive of a body that a kernel can fold these inputs with.
    pub(super) fn foldable(&self, body: RegionId, inputs: &[NodeId]) -> Option<Primitive> {
        let (&[input], Combiner::Apply(op)) = (inputs, self.combiner(body, 0)?) else { return None };
        let element = self.graph.element(input);
        elementwise::fold(op, working_type(element)?.real(), self.graph.isa)?;
        (!element.is_complex() || op == Primitive::Add).then_some(op)
    }

    /// The inputs and the initial values, in the types that the body takes.
    pub(super) fn promoted(&mut self, op: &Op) -> Option<(Vec<NodeId>, Vec<NodeId>)> {
        let types = op.results.iter().cycle();
        let convert = |(&operand, &result)| match self.ty(operand).count {
            0 => Some(self.values[operand]),
            _ => self.convert(self.values[operand], self.ty(result).element),
        };
        let mut inputs = op.operands.iter().zip(types).map(convert).collect::<Option<Vec<_>>>()?;
        let starts = inputs.split_off(op.results.len());
        Some((inputs, starts))
    }

    pub(super) fn reduce(&mut self, op: &Op, dimensions: &[usize]) -> Option<Vec<NodeId>> {
        let (mut inputs, starts) = self.promoted(op)?;
        let body = op.regions[0];
        let dims = self.dims(op.operands[0]);
        let results = self.ty(op.results[0]).count;
        if dims.contains(&0) {
            return Some(starts.iter().map(|&start| self.graph.splat(start, results)).collect());
        }
        let length = count(dims) / results;
        let narrow = |element| working_type(element) != Some(element);
        if let Some(primitive) = self.foldable(body, &inputs)
            && (length > SHORT || !narrow(self.graph.element(inputs[0])))
        {
            return Some(vec![self.fold(primitive, inputs[0], starts[0], dims, dimensions)?]);
        }
        if let (&[x, indices], &[dimension], true) = (&inputs[..], dimensions, length > SHORT)
            && let Some(results) = self.arg_extreme(op, [x, indices], &starts, dimension)
        {
            return Some(results);
        }
        let kept = others(dims.len(), &[dimensions]);
        let order = [&kept[..], &others(dims.len(), &[&kept])].concat();
        for input in &mut inputs {
            let view = self.graph.strided(*input, dims).picked(order.iter().copied());
            *input = self.graph.view(&view);
        }
        self.reduce_rows(body, inputs, starts, results, length)
    }

    /// Whether the body is that of `argmax` or `argmin`, in which NaN wins and then the lower index.
    fn extreme_of(&mut self, body: RegionId, types: [Ty; 2]) -> Option<Primitive> {
        use Primitive::*;
        let [a, i, b, j] = [0, 1, 0, 1].map(|at| self.graph.placeholder(Ty { count: 1, ..types[at] }));
        let found = self.lanewise(body, &[a, i, b, j])?;
        let x = self.widened(a)?;
        let y = self.widened(b)?;
        let graph = &mut self.graph;
        let matches = |&(_, pair): &(Primitive, [NodeId; 2])| {
            let beats = graph.apply(Less, &pair);
            let is_nan = graph.apply(NotEqual, &[x, x]);
            let is_equal = graph.apply(Equal, &[x, y]);
            let is_earlier = graph.apply(Less, &[i, j]);
            let wins = graph.apply(Or, &[beats, is_nan]);
            let ties = graph.apply(And, &[is_equal, is_earlier]);
            let stays = graph.apply(Or, &[wins, ties]);
            found == [graph.apply(Select, &[wins, a, b]), graph.apply(Select, &[stays, i, j])]
        };
        [(Maximum, [y, x]), (Minimum, [x, y])].into_iter().find(matches).map(|(op, _)| op)
    }

    /// `argmax` or `argmin` as two plain reductions: the extreme, and then the first place that has it.
    fn arg_extreme(
        &mut self,
        op: &Op,
        [x, indices]: [NodeId; 2],
        starts: &[NodeId],
        dimension: usize,
    ) -> Option<Vec<NodeId>> {
        use Primitive::*;
        let dims = self.dims(op.operands[0]);
        let types = [x, indices].map(|node| self.graph[node].ty);
        let element = working_type(types[0].element)?;
        let index = types[1].element;
        let plain = matches!((element, index), (F32 | F64 | I32 | I64, I32 | I64)) && self.readers(op.results[0]) == 0;
        if !plain || indices != self.graph.iota(index, dims, dimension) || self.graph.known_bits(starts[1]) != Some(0) {
            return None;
        }
        let extreme = self.extreme_of(op.regions[0], types)?;
        let x = self.widened(x)?;
        let start = self.widened(starts[0])?;
        if self.graph.known_bits(start)? != elementwise::identity(extreme, element).into() {
            return None;
        }
        let shape = [count(&dims[..dimension]), dims[dimension], count(&dims[dimension + 1..])];
        let graph = &mut self.graph;
        let best = graph.reduce(extreme, x, start, shape);
        let mut spread = graph.strided(best, &[shape[0], 1, shape[2]]);
        spread.axes[1].size = shape[1];
        let spread = graph.view(&spread);
        let tests = [graph.apply(Equal, &[x, spread]), graph.apply(NotEqual, &[x, x])];
        let has_it = graph.apply(Or, &tests);
        let nowhere = graph.scalar(index, elementwise::identity(Minimum, index).into());
        let places = graph.apply(Select, &[has_it, indices, nowhere]);
        let first = graph.reduce(Minimum, places, nowhere, shape);
        Some(vec![self.convert(best, types[0].element)?, first])
    }

    /// Like [`Self::fold`], on an array for each index of the last dimension.
    fn fold_components(
        &mut self,
        op: Primitive,
        components: &[NodeId],
        start: NodeId,
        dims: &[usize],
        reduced: &[usize],
    ) -> Option<NodeId> {
        let last = dims.len() - 1;
        if reduced.contains(&last) {
            let combined = components.iter().copied().reduce(|sum, next| self.graph.apply(op, &[sum, next]))?;
            return self.fold(op, combined, start, &dims[..last], reduced);
        }
        let mut result = None;
        for (index, &component) in components.iter().enumerate() {
            let totals = self.fold(op, component, start, &dims[..last], reduced)?;
            let shape = [self.graph.count(totals), components.len()];
            let place = Strided::dense(totals, &shape).sliced(1, index, 1, 1);
            result = Some(self.graph.write(result, count(&shape), &place, totals));
        }
        result
    }

    /// Reduces with a primitive that is [`Self::foldable`], one run of adjacent dimensions at a time.
    pub(super) fn fold(
        &mut self,
        op: Primitive,
        x: NodeId,
        start: NodeId,
        dims: &[usize],
        reduced: &[usize],
    ) -> Option<NodeId> {
        let element = self.graph.element(x);
        if element.is_complex() {
            let x = self.parts(x);
            let start = self.parts(start);
            let parts = [self.fold(op, x.0, start.0, dims, reduced)?, self.fold(op, x.1, start.1, dims, reduced)?];
            return Some(self.graph.apply(Primitive::Complex, &parts));
        }
        let mut x = self.widened(x)?;
        let start = self.widened(start)?;
        if let Some(components) = self.graph.components(x, dims) {
            let totals = self.fold_components(op, &components, start, dims, reduced)?;
            return self.convert(totals, element);
        }
        let identity =
            self.graph.scalar(self.graph.element(x), elementwise::identity(op, self.graph.element(x)).into());
        // Each run is the number of kept elements before it, and its own length.
        let mut runs = Vec::new();
        let mut outer = 1;
        let mut length = 1;
        for (at, &size) in dims.iter().enumerate().filter(|(_, size)| **size > 1) {
            if reduced.contains(&at) {
                length *= size;
            } else {
                runs.extend((length > 1).then_some((outer, length)));
                outer *= size;
                length = 1;
            }
        }
        runs.extend((length > 1 || runs.is_empty()).then_some((outer, length)));
        for (at, &(outer, length)) in runs.iter().enumerate() {
            let start = if at + 1 == runs.len() { start } else { identity };
            x = self.graph.reduce(op, x, start, [outer, length, self.graph.count(x) / (outer * length)]);
        }
        self.convert(x, element)
    }

    /// Reduces each of `rows` rows with any elementwise body. Neighbours are paired, so the order is kept.
    pub(super) fn reduce_rows(
        &mut self,
        body: RegionId,
        mut inputs: Vec<NodeId>,
        starts: Vec<NodeId>,
        rows: usize,
        mut length: usize,
    ) -> Option<Vec<NodeId>> {
        let mut leftovers = Vec::new();
        loop {
            let views: Vec<Strided> = inputs.iter().map(|&input| self.graph.strided(input, &[rows, length])).collect();
            let mut columns = |start, size| -> Vec<NodeId> {
                views.iter().map(|view| self.graph.view(&view.clone().sliced(1, start, size, 2))).collect()
            };
            if length <= SHORT {
                leftovers.extend((0..length).rev().map(|at| columns(at, 1)));
                return leftovers
                    .into_iter()
                    .rev()
                    .try_fold(starts, |sums, next| self.lanewise(body, &[sums, next].concat()));
            }
            leftovers.extend((length % 2 == 1).then(|| columns(length - 1, 1)));
            length /= 2;
            let pairs = [columns(0, length), columns(1, length)].concat();
            inputs = self.lanewise(body, &pairs)?;
        }
    }
}
