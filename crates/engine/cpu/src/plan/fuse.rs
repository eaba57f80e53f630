//! Orders a block into steps, each one kernel or one other node.
//!
//! Going backwards, an elementwise node joins the first step that reads it, if that step reads it element by element.
//! So nothing is computed twice, and a value that later steps read too becomes another output of its step.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};
use tandem_kernels::elementwise::Primitive;

use crate::graph::{BlockId, Graph, NodeId, Op};

/// Unrelated work on arrays this small shares a step, since starting one costs more than the work.
const SIBLING_COUNT: usize = 256;

#[derive(Clone, Copy)]
pub struct Member {
    pub node: NodeId,
    /// Whether anything outside the step reads it.
    pub is_needed: bool,
}

/// In order.
pub type Step = Vec<Member>;

#[derive(Clone, Copy)]
struct Uses {
    first: usize,
    last: usize,
    /// Whether the first step to read it does so only element by element.
    is_direct: bool,
}

pub fn fuse(graph: &mut Graph, block: BlockId, captures: &SecondaryMap<BlockId, Vec<NodeId>>) -> Vec<Step> {
    let pinned = read_before_overwriting(graph, block);
    let nodes = &graph.blocks[block].nodes;
    let mut uses = FxHashMap::<NodeId, Uses>::with_capacity_and_hasher(nodes.len(), Default::default());
    let note = |uses: &mut FxHashMap<NodeId, Uses>, node: NodeId, new: Uses| {
        let old = uses.entry(node).or_insert(new);
        let is_direct = (old.is_direct || new.first < old.first) && (new.is_direct || old.first < new.first);
        *old = Uses { first: old.first.min(new.first), last: old.last.max(new.last), is_direct };
    };
    let at = |step: usize, is_direct: bool| Uses { first: step, last: step, is_direct };
    graph.blocks[block].results.iter().for_each(|&result| note(&mut uses, result, at(nodes.len(), false)));

    let mut steps = vec![Step::new(); nodes.len()];
    let mut siblings = FxHashMap::<usize, usize>::default();
    for (position, &id) in nodes.iter().enumerate().rev() {
        let node = &graph[id];
        let own = uses.get(&id).copied();
        let mut step = position;
        match (&node.op, own) {
            (Op::View(_), _) => {
                let through = own.map(|own| Uses { is_direct: false, ..own });
                through.into_iter().for_each(|own| node.arguments.iter().for_each(|&x| note(&mut uses, x, own)));
                continue;
            }
            (Op::Apply(_) | Op::Index, Some(own)) if !pinned.contains(&id) => {
                if own.is_direct {
                    step = own.first;
                } else if node.ty.count <= SIBLING_COUNT {
                    step = siblings
                        .get(&node.ty.count)
                        .copied()
                        .filter(|&sibling| sibling < own.first)
                        .unwrap_or(position);
                    siblings.insert(node.ty.count, step);
                }
            }
            // Work is not put off past anything that waits or runs for long.
            (Op::Request(_) | Op::Loop { .. } | Op::Branch(_), _) => siblings.clear(),
            _ => {}
        }
        steps[step].push(Member { node: id, is_needed: own.is_none_or(|own| own.last != step) });
        for (index, &argument) in node.arguments.iter().enumerate() {
            let is_direct = matches!((&node.op, index), (Op::Apply(_), _) | (Op::Reduce(_) | Op::Write(_), 0));
            note(&mut uses, argument, at(step, is_direct));
        }
        for inner in graph.inner_blocks(id) {
            captures[inner].iter().for_each(|&captured| note(&mut uses, captured, at(step, false)));
        }
    }
    steps.retain(|step| !step.is_empty());
    steps.iter_mut().for_each(|step| step.reverse());
    steps
}

/// The order of the nodes that want the same position in a block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    View,
    Copy,
    Unmoved,
}

/// Turns small views of an array that is changed in place into copies made before the change, and returns them.
/// Otherwise a view read late would keep the old array alive, and every trip would copy all of it.
fn read_before_overwriting(graph: &mut Graph, block: BlockId) -> FxHashSet<NodeId> {
    let nodes = std::mem::take(&mut graph.blocks[block].nodes);
    // The position of the first node that changes each array.
    let mut overwritten = FxHashMap::default();
    let positions: FxHashMap<_, _> = nodes.iter().copied().zip(0usize..).collect();
    for (position, &id) in nodes.iter().enumerate().rev() {
        overwritten.extend(graph.consumed(id).into_iter().map(|array| (array, position)));
    }
    let mut addressed = FxHashSet::default();
    if !overwritten.is_empty() {
        // Kernels other than maps have the strides of their operands built in.
        let is_nested = |node: &&crate::graph::Node| node.block >= block && matches!(node.op, Op::Special(_));
        let oldest = nodes.iter().min().map_or(0, |first| first.index());
        let span = oldest..nodes.iter().max().map_or(0, |last| last.index() + 1);
        addressed.extend(
            graph.nodes.as_values_slice()[span]
                .iter()
                .filter(is_nested)
                .flat_map(|node| node.arguments.iter().copied()),
        );
    }
    let mut pinned = FxHashSet::default();
    let mut order = Vec::with_capacity(nodes.len());
    for (position, &id) in nodes.iter().enumerate() {
        if let Op::View(window) = &graph[id].op
            && let source = graph[id].arguments[0]
            && let Some(&change) = overwritten.get(&source)
            && window.layout.footprint() * 4 <= graph.count(source)
            && graph.count(id) < graph.count(source)
            && (window.layout.is_dense() || !addressed.contains(&id))
            && graph[id].arguments.get(1).is_none_or(|&shift| is_ready(graph, shift, change, &positions))
        {
            let view = graph.nodes.push(graph[id].clone());
            graph.nodes[id].op = Op::Apply(Primitive::Copy);
            graph.nodes[id].arguments = [view][..].into();
            pinned.insert(id);
            order.push((position.min(change), Rank::View, view));
            order.push((position.min(change), Rank::Copy, id));
        } else {
            order.push((position, Rank::Unmoved, id));
        }
    }
    order.sort_by_key(|&(position, rank, _)| (position, rank));
    graph.blocks[block].nodes = order.into_iter().map(|(.., node)| node).collect();
    pinned
}

/// Whether a node has its value before this position of the block.
fn is_ready(graph: &Graph, node: NodeId, position: usize, positions: &FxHashMap<NodeId, usize>) -> bool {
    let producer = if graph[node].op == Op::Result { graph[node].arguments[0] } else { node };
    positions.get(&producer).is_none_or(|&own| own < position)
}
