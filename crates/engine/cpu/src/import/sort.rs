//! `sort` and `top_k`. A comparator that compares keys is taken apart, and the keys are computed once for each element.

use rustc_hash::FxHashSet;
use tandem_ir::ElementType::{Bool, I32, I64, U32};
use tandem_ir::{Op, RegionId, ValueId};
use tandem_kernels::elementwise::Primitive::*;

use super::{Importer, others};
use crate::graph::{Graph, NodeId, Special, Ty};

/// The sides of each `<` in `a < b || (a == b && ...)`.
fn comparisons(graph: &Graph, node: NodeId) -> Option<Vec<[NodeId; 2]>> {
    let sides = |node, op| <[NodeId; 2]>::try_from(graph.applied(node, op)?).ok();
    if let Some(pair) = sides(node, Less) {
        return Some(vec![pair]);
    }
    let [less, tie] = sides(node, Or)?;
    let [a, b] = sides(less, Less)?;
    let [equal, rest] = sides(tie, And)?;
    if ![[a, b], [b, a]].contains(&sides(equal, Equal)?) {
        return None;
    }
    Some([vec![[a, b]], comparisons(graph, rest)?].concat())
}

/// Whether a node reads any of `placeholders`, which are older than all that is computed from them.
fn reads(graph: &Graph, node: NodeId, placeholders: &[NodeId]) -> bool {
    let mut pending = vec![node];
    let mut seen = FxHashSet::default();
    while let Some(node) = pending.pop() {
        if placeholders.contains(&node) {
            return true;
        }
        pending.extend(graph[node].arguments.iter().filter(|&&next| next >= placeholders[0] && seen.insert(next)));
    }
    false
}

impl Importer<'_> {
    /// Unsigned keys, the first deciding, that ascend in the comparator's order.
    fn sort_keys(&mut self, comparator: RegionId, inputs: &[NodeId]) -> Option<Vec<NodeId>> {
        let types: Vec<Ty> = inputs.iter().map(|&input| self.graph[input].ty).collect();
        let [xs, ys] = [(); 2].map(|()| types.iter().map(|&ty| self.graph.placeholder(ty)).collect::<Vec<_>>());
        let mut compare = |left: &[NodeId], right: &[NodeId]| {
            let arguments: Vec<_> = left.iter().zip(right).flat_map(|(&a, &b)| [a, b]).collect();
            let result = self.lanewise(comparator, &arguments)?[0];
            comparisons(&self.graph, result)
        };
        // Each side must be the same function of one element alone.
        let forward = compare(&xs, &ys)?;
        let backward = compare(&ys, &xs)?;
        let whole: Vec<_> = inputs.iter().map(|&input| self.graph.whole(input)).collect();
        let arguments: Vec<_> = whole.iter().zip(&ys).flat_map(|(&a, &b)| [a, b]).collect();
        let result = self.lanewise(comparator, &arguments)?[0];
        let actual = comparisons(&self.graph, result).filter(|actual| actual.len() == forward.len())?;
        let key = |at: usize| {
            let [a, b] = forward[at];
            let descending = reads(&self.graph, a, &ys);
            let key = actual[at][usize::from(descending)];
            let own = forward[at][usize::from(descending)];
            if backward.get(at) != Some(&[b, a]) || reads(&self.graph, own, &ys) || reads(&self.graph, key, &ys) {
                return None;
            }
            // Adding 0 makes the two zeros equal, as `<` has them.
            let key = match self.graph.element(key).is_float() {
                true => self.graph.with_number(Add, key, 0.0),
                false => key,
            };
            self.ascending(key, descending)
        };
        (0..forward.len()).map(key).collect()
    }

    fn ascending(&mut self, x: NodeId, descending: bool) -> Option<NodeId> {
        let integer = match self.graph.element(x) {
            Bool => self.convert(x, U32)?,
            element if element.is_float() => self.order_key(x)?,
            element => self.widened(x).filter(|_| element.is_integer())?,
        };
        let key = self.unsigned_order(integer);
        let key = self.graph.with_bits(Xor, key, if descending { !0 } else { 0 });
        Some(self.graph.consecutive(key))
    }

    fn order(&mut self, keys: &[NodeId], length: usize, keep: usize) -> Option<NodeId> {
        let rows = self.graph.count(keys[0]) / length;
        (length <= i32::MAX as usize).then(|| self.graph.special(Special::ArgSort { rows }, keys, I64, rows * keep))
    }

    fn permuted(&mut self, x: NodeId, order: NodeId) -> NodeId {
        let whole = self.graph.whole(x);
        self.take(crate::graph::Strided::dense(whole, &[]), order)
    }

    pub(super) fn sort(&mut self, op: &Op, dimension: usize) -> Option<Vec<NodeId>> {
        let dims = self.dims(op.operands[0]);
        let to_last = [others(dims.len(), &[&[dimension]]), vec![dimension]].concat();
        let moved: Vec<_> = to_last.iter().map(|&at| dims[at]).collect();
        let mut inputs = Vec::new();
        for &operand in &op.operands {
            let view = self.strided(operand).picked(to_last.iter().copied());
            inputs.push(self.graph.view(&view));
        }
        if dims[dimension] == 1 {
            return Some(inputs);
        }
        let keys = self.sort_keys(op.regions[0], &inputs)?;
        let order = self.order(&keys, dims[dimension], dims[dimension])?;
        let back = (0..dimension).chain([dims.len() - 1]).chain(dimension..dims.len() - 1);
        let sorted = |input| {
            let rows = self.permuted(input, order);
            let view = self.graph.strided(rows, &moved).picked(back.clone());
            self.graph.view(&view)
        };
        Some(inputs.into_iter().map(sorted).collect())
    }

    pub(super) fn top_k(&mut self, operand: ValueId, k: usize) -> Option<Vec<NodeId>> {
        let x = self.values[operand];
        let length = *self.dims(operand).last()?;
        let key = self.ascending(x, true)?;
        let order = self.order(&[key], length, k)?;
        let rows = self.graph.iota(I64, &[self.graph.count(x) / length, k], 0);
        let indices = self.advanced(order, rows, -(length as isize));
        Some(vec![self.permuted(x, order), self.convert(indices, I32)?])
    }
}
