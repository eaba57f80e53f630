//! Drops what nothing needs, loop state included, and finds what each block reads from outside.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashSet;
use tandem_ir::Module;

use crate::graph::{BlockId, Graph, NodeId, Op};

/// Whether each node is needed. Those that are not leave their blocks.
pub fn prune(graph: &mut Graph, module: &Module) -> SecondaryMap<NodeId, bool> {
    let live = liveness(graph, module);
    graph.blocks.values_mut().for_each(|block| block.nodes.retain(|&node| live[node]));
    for id in graph.nodes.keys().filter(|&id| live[id]) {
        drop_unused_results(graph, id, &live);
    }
    live
}

/// Of a graph that has not been pruned.
pub fn liveness(graph: &Graph, module: &Module) -> SecondaryMap<NodeId, bool> {
    let mut owners = SecondaryMap::<BlockId, Option<NodeId>>::new();
    let mut pending = graph.blocks[BlockId::ENTRY].results.clone();
    for (id, node) in &graph.nodes {
        graph.inner_blocks(id).into_iter().for_each(|block| owners[block] = Some(id));
        let must_run = match node.op {
            Op::Evaluate(op) => module.traits(op).has_effect || module.traits(op).can_fail,
            Op::Request(_) | Op::Tick(_) | Op::Loop { .. } => true,
            Op::Parameter
            | Op::Result
            | Op::Scalar(_)
            | Op::Table(_)
            | Op::View(_)
            | Op::Index
            | Op::Apply(_)
            | Op::Reduce(_)
            | Op::Write(_)
            | Op::Special(_)
            | Op::Retype(..) => false,
            // A branch stays if anything in its blocks does.
            Op::Branch(_) => false,
        };
        pending.extend(must_run.then_some(id));
    }

    let mut live = SecondaryMap::<NodeId, bool>::with_capacity(graph.nodes.len());
    while let Some(id) = pending.pop() {
        if std::mem::replace(&mut live[id], true) {
            continue;
        }
        let node = &graph[id];
        pending.extend(owners[node.block]);
        match (&node.op, owners[node.block]) {
            (&Op::Loop { condition, .. }, _) => pending.extend(&graph.blocks[condition].results),
            (Op::Parameter, Some(owner)) => {
                let Op::Loop { condition, body } = graph[owner].op else { continue };
                let at = id.index() - graph.blocks[condition].parameters[0].index();
                pending.extend([graph[owner].arguments[at], graph.blocks[body].results[at]]);
            }
            (Op::Result, _) => {
                let producer = node.arguments[0];
                let at = id.index() - producer.index() - 1;
                pending.push(producer);
                match &graph[producer].op {
                    &Op::Loop { condition, .. } => pending.push(graph.blocks[condition].parameters[at]),
                    Op::Branch(blocks) => pending.extend(blocks.iter().map(|&block| graph.blocks[block].results[at])),
                    _ => {}
                }
            }
            _ => pending.extend(&node.arguments),
        }
    }
    live
}

/// Afterwards, a loop has state for each live parameter, and a branch's blocks a result for each live result.
fn drop_unused_results(graph: &mut Graph, id: NodeId, live: &SecondaryMap<NodeId, bool>) {
    let kept = |nodes: &[NodeId], by: &[NodeId]| -> Vec<NodeId> {
        nodes.iter().zip(by).filter(|(_, by)| live[**by]).map(|(&node, _)| node).collect()
    };
    match graph[id].op {
        Op::Loop { condition, body } => {
            let parameters = &graph.blocks[condition].parameters;
            graph.nodes[id].arguments = kept(&graph.nodes[id].arguments, parameters).into();
            graph.blocks[body].results = kept(&graph.blocks[body].results, parameters);
        }
        Op::Branch(_) => {
            let results: Vec<_> = graph.results(id).collect();
            for block in graph.inner_blocks(id) {
                graph.blocks[block].results = kept(&graph.blocks[block].results, &results);
            }
        }
        _ => {}
    }
}

/// For each block, the nodes from outside its loop or branch that it reads.
pub fn captures(graph: &Graph) -> SecondaryMap<BlockId, Vec<NodeId>> {
    let mut captures = SecondaryMap::<BlockId, Vec<NodeId>>::new();
    // Inner blocks come first, and nothing is outside the entry.
    for block in graph.blocks.keys().skip(1).rev() {
        let mut found = Vec::new();
        let mut seen = FxHashSet::default();
        let mut note = |nodes: &[NodeId]| {
            found.extend(nodes.iter().filter(|&&node| is_outside(graph, node, block) && seen.insert(node)));
        };
        for &node in &graph.blocks[block].nodes {
            note(&graph[node].arguments);
            graph.inner_blocks(node).into_iter().for_each(|inner| note(&captures[inner]));
        }
        note(&graph.blocks[block].results);
        captures[block] = found;
    }
    captures
}

fn is_outside(graph: &Graph, node: NodeId, block: BlockId) -> bool {
    graph.depth(node) < graph.blocks[block].depth
}
