//! Elementwise work on broadcasts with a short last dimension, as one array for each index of that dimension.
//!
//! Pairwise distances are the usual case. In `((x[:, None] - x) ** 2).sum(-1)`, the rows are as short as the points have
//! coordinates, which leaves nothing to vectorise. Taken one coordinate at a time, the rows run across all the points.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use tandem_kernels::Axis;
use tandem_kernels::elementwise::Primitive;

use super::{Arguments, Graph, NodeId, Op, Strided};

const SHORT: RangeInclusive<usize> = 2..=8;
/// Less work than this, or shorter rows, gain too little for the longer program.
const LEAST_COUNT: usize = 1 << 13;
const LEAST_ROW: usize = 32;
const MOST_NODES: usize = 32;
/// An operand that varies along the last dimension is copied, so it must be this many times smaller than the result.
const LEAST_REPEATS: usize = 8;

impl Graph {
    /// For each index of the last dimension, the array of the other dimensions.
    ///
    /// The work is cheap, so these share none of it with any other reader, and need not be stored for one.
    pub fn components(&mut self, x: NodeId, dims: &[usize]) -> Option<Vec<NodeId>> {
        let &[.., row, last] = dims else { return None };
        if !SHORT.contains(&last) || row < LEAST_ROW || self.count(x) < LEAST_COUNT {
            return None;
        }
        let mut nodes = Vec::new();
        let mut budget = MOST_NODES;
        self.list_work(x, dims, &mut nodes, &mut budget)?;

        let known = std::mem::take(&mut self.known);
        let mut components = FxHashMap::<NodeId, Vec<NodeId>>::default();
        for node in nodes {
            let own = match self[node].op {
                Op::Apply(op) => {
                    let (arguments, element) = (self[node].arguments.clone(), self.element(node));
                    let at = |index: usize| arguments.iter().map(|x| components[x][index]).collect::<Arguments>();
                    (0..last).map(|index| self.apply_as(op, &at(index), element)).collect()
                }
                _ => self.components_of_view(node, dims),
            };
            components.insert(node, own);
        }
        self.known = known;
        components.remove(&x)
    }

    /// Lists the nodes behind `x`, each after its arguments, if they are cheap work on broadcasts.
    fn list_work(&self, x: NodeId, dims: &[usize], nodes: &mut Vec<NodeId>, budget: &mut usize) -> Option<()> {
        if nodes.contains(&x) {
            return Some(());
        }
        *budget = budget.checked_sub(1)?;
        let element = self.element(x);
        match &self[x].op {
            Op::Apply(op) if op.picoseconds(element) <= Primitive::Sqrt.picoseconds(element) => {
                for &argument in &self[x].arguments {
                    self.list_work(argument, dims, nodes, budget)?;
                }
            }
            Op::View(window) => {
                let varies = window.layout.split(dims)?.last()?.stride != 0;
                if varies && window.layout.footprint() * LEAST_REPEATS > self.count(x) {
                    return None;
                }
            }
            _ => return None,
        }
        nodes.push(x);
        Some(())
    }

    fn components_of_view(&mut self, view: NodeId, dims: &[usize]) -> Vec<NodeId> {
        let mut view = self.strided(view, dims);
        let last = dims.len() - 1;
        if view.axes[last].stride != 0 {
            // A copy with the last dimension first, and without the repeats, has consecutive rows.
            let order: Vec<_> = [last].into_iter().chain(0..last).filter(|&at| view.axes[at].stride != 0).collect();
            let turned = self.view(&view.picked(order.iter().copied()));
            let turned_dims: Vec<_> = order.iter().map(|&at| dims[at]).collect();
            let copy = Strided::dense(self.whole(turned), &turned_dims);
            view = copy.with_axes(dims.iter().map(|&size| Axis { size, stride: 0 }));
            order.iter().zip(copy.axes).for_each(|(&at, axis)| view.axes[at] = axis);
        }
        (0..dims[last]).map(|index| self.view(&view.clone().sliced(last, index, 1, 1))).collect()
    }
}
