//! Moves small reads of an array ahead of the node that changes it.
//!
//! A program may read the old array after making the new one: the gradient of `table.at[i].set(row)` clears the row, and
//! then gathers it from the old table. In that order the change could not be made in place.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Graph, NodeId, Op};

/// The most nodes that move for one read.
const MOVED_NODES: usize = 64;
/// A node is small if it has at most this part of the array's elements.
const LARGEST_SHARE: usize = 4;

/// The old position in its block of each node that has no new one yet.
type Waiting = SecondaryMap<NodeId, Option<u32>>;

impl Graph {
    /// The arrays that a node may change in place, or hand on to be changed.
    pub fn consumed(&self, node: NodeId) -> SmallVec<[NodeId; 3]> {
        match &self[node].op {
            Op::Loop { .. } => self[node].arguments.clone(),
            Op::Branch(blocks) => {
                let results = blocks.iter().flat_map(|&block| self.blocks[block].results.iter().copied());
                results.filter(|&result| self.depth(result) <= self.depth(node)).collect()
            }
            _ => self.overwritten(node).into_iter().collect(),
        }
    }

    /// For a graph that has been pruned.
    pub fn read_early(&mut self) {
        let mut waiting = Waiting::with_capacity(self.nodes.len());
        for block in self.blocks.keys() {
            let nodes = std::mem::take(&mut self.blocks[block].nodes);
            let mut readers = self.readers_of_consumed(&nodes);
            nodes.iter().zip(0..).for_each(|(&node, position)| waiting[node] = Some(position));
            let mut order = Vec::with_capacity(nodes.len());
            for &node in &nodes {
                if waiting[node].is_none() {
                    continue;
                }
                for array in self.consumed(node) {
                    for reader in readers.remove(&array).into_iter().flatten() {
                        let limit = self.count(array) / LARGEST_SHARE;
                        let moved = self.movable(reader, node, limit, &waiting).unwrap_or_default();
                        moved.iter().for_each(|&moved| waiting[moved] = None);
                        order.extend(moved);
                    }
                }
                waiting[node] = None;
                order.push(node);
            }
            self.blocks[block].nodes = order;
        }
    }

    fn readers_of_consumed(&self, nodes: &[NodeId]) -> FxHashMap<NodeId, Vec<NodeId>> {
        let consumed = nodes.iter().flat_map(|&node| self.consumed(node));
        let mut readers: FxHashMap<_, _> = consumed.map(|array| (array, Vec::new())).collect();
        for &node in nodes {
            for argument in &self[node].arguments {
                readers.get_mut(argument).into_iter().for_each(|readers| readers.push(node));
            }
        }
        readers
    }

    /// The reader and all that it still waits for, in order, if those are small and pure and do not need `change`.
    fn movable(&self, reader: NodeId, change: NodeId, limit: usize, waiting: &Waiting) -> Option<Vec<NodeId>> {
        let mut found = Vec::new();
        let mut pending = vec![reader];
        while let Some(id) = pending.pop() {
            let node = &self[id];
            if node.op == Op::Result {
                pending.push(node.arguments[0]);
            } else if waiting[id].is_some() && !found.contains(&id) {
                let is_pure = matches!(
                    node.op,
                    Op::View(_) | Op::Index | Op::Apply(_) | Op::Reduce(_) | Op::Write(_) | Op::Special(_)
                );
                if id == change || !is_pure || node.ty.count > limit || found.len() == MOVED_NODES {
                    return None;
                }
                found.push(id);
                pending.extend(&node.arguments);
            }
        }
        found.sort_unstable_by_key(|&node| waiting[node]);
        Some(found)
    }
}
