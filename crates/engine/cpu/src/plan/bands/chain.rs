//! Finds the nodes that can go through a band together.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::cut::{Cut, cut};
use crate::graph::{Graph, NodeId, Op};

/// A chain lies within so many nodes of its product, on either side.
const REACH: usize = 256;

pub struct Member {
    pub node: NodeId,
    pub cut: Cut,
    /// Whether anything outside the chain reads it.
    pub is_needed: bool,
}

pub struct Chain {
    pub bands: usize,
    /// By their positions in the block.
    pub members: BTreeMap<usize, Member>,
}

/// The array behind an argument.
fn source(graph: &Graph, node: NodeId) -> NodeId {
    if matches!(graph[node].op, Op::View(_)) { graph[node].arguments[0] } else { node }
}

/// `None` unless the chain keeps every array that is as large as the product's to itself.
pub fn find(graph: &Graph, product: NodeId, bands: usize, uses: &SecondaryMap<NodeId, u32>) -> Option<Chain> {
    let nodes = &graph.blocks[graph[product].block].nodes;
    let start = nodes.iter().position(|&node| node == product)?;
    let is_large = |node: NodeId| 2 * graph.count(node) > graph.count(product);
    let mut candidates = candidates(graph, nodes, start, bands, is_large)?;
    let candidate_nodes: FxHashSet<_> = candidates.keys().map(|&position| nodes[position]).collect();
    let end = *candidates.last_key_value()?.0;

    // Going backwards, how often the members read each node. A view counts for its source once they alone read it.
    let mut reads = FxHashMap::<NodeId, u32>::default();
    let mut wanted = FxHashSet::default();
    let mut members = BTreeMap::new();
    for position in (start.saturating_sub(REACH)..=end).rev() {
        let id = nodes[position];
        let is_private = reads.get(&id) == Some(&uses[id]);
        let mut sources = graph[id].arguments.iter().map(|&argument| source(graph, argument));
        let cut = match (&graph[id].op, candidates.remove(&position)) {
            (Op::View(_), _) => {
                *reads.entry(source(graph, id)).or_default() += u32::from(is_private);
                continue;
            }
            (_, Some(cut)) => {
                let shrinks = sources.any(|source| candidate_nodes.contains(&source) && is_large(source));
                Some(cut).filter(|_| shrinks || wanted.contains(&id))
            }
            // Such as a mask, which would otherwise be written whole for the loop to read.
            (Op::Apply(_), None) if is_private && is_large(id) && is_read_locally(graph, &members, id) => {
                cut(graph, id, bands)
            }
            _ => None,
        };
        let Some(cut) = cut else { continue };
        if is_large(id) && !is_private {
            return None;
        }
        for &argument in &graph[id].arguments {
            *reads.entry(argument).or_default() += 1;
            wanted.insert(source(graph, argument));
        }
        members.insert(position, Member { node: id, cut, is_needed: !is_private });
    }
    members.contains_key(&start).then_some(Chain { bands, members })
}

fn is_read_locally(graph: &Graph, members: &BTreeMap<usize, Member>, node: NodeId) -> bool {
    let parts = members.values().flat_map(|member| &member.cut.parts);
    parts.filter(|part| part.view.source == node).all(|part| part.is_local(graph))
}

/// The product at `start`, and what follows from it band by band.
fn candidates(
    graph: &Graph,
    nodes: &[NodeId],
    start: usize,
    bands: usize,
    is_large: impl Fn(NodeId) -> bool,
) -> Option<BTreeMap<usize, Cut>> {
    let mut cuts = BTreeMap::from([(start, cut(graph, nodes[start], bands)?)]);
    let mut inside = FxHashSet::from_iter([nodes[start]]);
    // What needs the whole of something inside, and so has to wait until the loop is over.
    let mut later = FxHashSet::default();
    for (position, &id) in nodes.iter().enumerate().skip(start + 1).take(REACH) {
        let node = &graph[id];
        let reads_inside = node.arguments.iter().any(|&argument| inside.contains(&source(graph, argument)));
        match node.op {
            Op::Loop { .. } | Op::Branch(_) | Op::Evaluate(_) | Op::Request(_) | Op::Retype(..) => break,
            _ if node.arguments.iter().any(|argument| later.contains(argument)) => {
                later.insert(id);
                continue;
            }
            Op::View(_) => continue,
            _ if !reads_inside => continue,
            _ => {}
        }
        let is_local =
            |cut: &Cut| cut.parts.iter().all(|part| !inside.contains(&part.view.source) || part.is_local(graph));
        // A product that makes a large array again starts a chain of its own.
        let is_next_start = matches!(node.op, Op::Special(_)) && is_large(id);
        match cut(graph, id, bands).filter(|cut| is_local(cut) && !is_next_start) {
            Some(cut) => {
                cuts.insert(position, cut);
                inside.insert(id);
            }
            None => drop(later.insert(id)),
        }
    }
    Some(cuts)
}
