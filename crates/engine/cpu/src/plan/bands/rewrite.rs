//! Puts a loop over the bands in the place of a chain.

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::ElementType::I64;
use tandem_kernels::elementwise::Primitive::{Add, Copy, Divide, Less, Maximum, Minimum, Multiply, Remainder};
use tandem_kernels::{Layout, Reach};

use super::chain::{Chain, Member};
use crate::graph::{Graph, NodeId, Op, Strided, Ty};

pub fn as_loop(graph: &mut Graph, chain: &Chain) {
    let Some((&last_position, last)) = chain.members.last_key_value() else { return };
    let block = graph[last.node].block;
    let old = std::mem::take(&mut graph.blocks[block].nodes);
    graph.reopen(block);
    let needed: Vec<_> = chain.members.values().filter(|member| member.is_needed).map(|member| member.node).collect();
    let results = write_loop(graph, chain, &needed);
    let new = std::mem::take(&mut graph.blocks[block].nodes);

    // What the chain reads comes before the loop, and what reads the chain comes after it.
    let mut dependent: FxHashSet<_> = chain.members.values().map(|member| member.node).collect();
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for &node in &old[..=last_position] {
        if dependent.contains(&node) || graph[node].arguments.iter().any(|argument| dependent.contains(argument)) {
            dependent.insert(node);
            after.push(node);
        } else {
            before.push(node);
        }
    }
    let replaced: FxHashSet<_> = chain.members.values().filter(|it| !it.is_needed).map(|it| it.node).collect();
    after.retain(|node| !replaced.contains(node));
    graph.blocks[block].nodes = [&before, &new, &after, &old[last_position + 1..]].concat();
    for (node, result) in needed.into_iter().zip(results) {
        graph.nodes[node].op = Op::Apply(Copy);
        graph.nodes[node].arguments = [result][..].into();
    }
}

/// Gives the whole of each needed member.
fn write_loop(graph: &mut Graph, chain: &Chain, needed: &[NodeId]) -> Vec<NodeId> {
    let mut first = vec![graph.offset(0)];
    for &node in needed {
        // The bands write all the rest.
        let zero = graph.scalar(graph.element(node), 0);
        first.push(graph.write(None, graph.count(node), &Strided::dense(zero, &[]), zero));
    }
    let types: Vec<_> = first.iter().map(|&node| graph[node].ty).collect();

    graph.open(false);
    let state: Vec<_> = types.iter().map(|&ty| graph.parameter(ty)).collect();
    let band = state[0];
    let goes_on = graph.with_bits(Less, band, chain.bands as u128);
    let condition = graph.close(&[goes_on]);

    graph.open(false);
    let mut made = FxHashMap::default();
    for member in chain.members.values() {
        let node = one_band(graph, member, chain.bands, band, &made);
        made.insert(member.node, node);
    }
    let mut next = vec![graph.with_bits(Add, band, 1)];
    for (node, &whole) in needed.iter().zip(&state[1..]) {
        let count = graph.count(made[node]);
        let shift = offset_at(graph, &Layout::strided(chain.bands, count as isize), band);
        let place = graph.shifted(Strided::dense(whole, &[count]), shift);
        next.push(graph.write(Some(whole), graph.count(whole), &place, made[node]));
    }
    let body = graph.close(&next);
    graph.ordered(Op::Loop { condition, body }, &first, &types).split_off(1)
}

fn one_band(
    graph: &mut Graph,
    member: &Member,
    bands: usize,
    band: NodeId,
    made: &FxHashMap<NodeId, NodeId>,
) -> NodeId {
    let mut arguments = Vec::new();
    for part in &member.cut.parts {
        let view = match made.get(&part.view.source) {
            Some(&source) => Strided { source, ..part.view.clone() },
            None => {
                let shift = offset_at(graph, &part.moves, band);
                graph.shifted(part.view.clone(), shift)
            }
        };
        arguments.push(graph.view(&view));
    }
    let ty = graph[member.node].ty;
    graph.pure(member.cut.op.clone(), &arguments, Ty { count: ty.count / bands, ..ty })
}

/// A layout's offset for an index that is known only when the program runs.
fn offset_at(graph: &mut Graph, layout: &Layout, index: NodeId) -> NodeId {
    let (mut offset, mut rest) = (graph.scalar(I64, 0), index);
    for axis in layout.axes().iter().rev() {
        if axis.stride != 0 {
            let along = graph.with_bits(Remainder, rest, axis.size as u128);
            let distance = graph.with_bits(Multiply, along, axis.stride as u128);
            offset = graph.apply(Add, &[offset, distance]);
        }
        rest = graph.with_bits(Divide, rest, axis.size as u128);
    }
    // This changes no offset. It lets the verifier see that they all lie inside.
    let offsets = Reach::strided(0, 1, &[layout]).elements;
    let raised = graph.with_bits(Maximum, offset, offsets.start as u128);
    graph.with_bits(Minimum, raised, (offsets.end - 1) as u128)
}
