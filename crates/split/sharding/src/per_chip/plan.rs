//! Fills in [`PerChip`] from a graph that propagation is done with.

use tandem_ir::op::FactorRole;
use tandem_ir::{Module, OpId, OpKind, Type};

use super::choose::choose;
use super::halo::shifts;
use super::reshard::{Spread, reshard};
use super::{At, Axis, Collective, Kind, PerChip, written};
use crate::factors::ByFactor;
use crate::graph::{Graph, Link, NodeId, Site, Source};
use crate::spans::{self, Spans};
use crate::tiling::{MeshId, rank};

fn spread(graph: &Graph, node: NodeId) -> Spread {
    match graph.tiling(node) {
        Some(tiling) => Spread::new(graph.meshes.get(tiling.mesh), tiling),
        None => Spread::whole(rank(&graph.nodes[node].ty)),
    }
}

impl PerChip {
    pub(super) fn fill(&mut self, module: &Module, graph: &Graph) {
        for (value, node) in graph.node_of.iter().filter_map(|(value, &node)| Some((value, node?))) {
            let spread = spread(graph, node);
            let parts = spread.parts().saturating_mul(graph.nodes[node].instances);
            if parts > 1 {
                self.values.insert(value, (spread, parts));
            }
        }
        for link in graph.links.values() {
            match &link.site {
                // Its callee's ops do the work.
                &Site::Op(op) if module[op].kind.callee().is_some() => {}
                &Site::Op(op) => self.op(module, graph, link, op),
                Site::Edge(sources) => self.edge(module, graph, link, sources),
            }
        }
        graph.collectives.iter().for_each(|&(op, mesh)| self.written(module, graph, op, mesh));
    }

    /// What an earlier call of the same function left there is replaced.
    fn set(list: &mut Vec<Collective>, at: At, collectives: Vec<Collective>) {
        let earlier = list.partition_point(|it| it.at < at)..list.partition_point(|it| it.at <= at);
        list.splice(earlier, collectives);
    }

    fn set_for_op(&mut self, op: OpId, at: At, collectives: Vec<Collective>) {
        if !collectives.is_empty() || self.of_ops.contains_key(&op) {
            Self::set(self.of_ops.entry(op).or_default(), at, collectives);
        }
    }

    fn set_computed(&mut self, module: &Module, op: OpId, at: At, ty: Type) {
        let value = match at {
            At::Operand(index) => module[op].operands[index],
            At::Result(index) => module[op].results[index],
            At::Itself => return,
        };
        if ty == self.ty(module, value) {
            self.computed.remove(&(op, at));
        } else {
            self.computed.insert((op, at), ty);
        }
    }

    fn edge(&mut self, module: &Module, graph: &Graph, link: &Link, sources: &[Source]) {
        let target = spread(graph, link.nodes[link.rule.operand_count]);
        for (&source, &node) in sources.iter().zip(&link.nodes) {
            let (whole, own) = (&graph.nodes[node].ty, spread(graph, node));
            match source {
                Source::Operand(op, index) => {
                    self.set_for_op(op, At::Operand(index), reshard(whole, &own, &target, At::Operand(index)));
                    self.set_computed(module, op, At::Operand(index), target.shard(whole));
                }
                Source::Returned(region, index) => {
                    let collectives = reshard(whole, &own, &target, At::Result(index));
                    Self::set(self.on_exit.entry(region).or_default(), At::Result(index), collectives);
                }
            }
        }
    }

    fn op(&mut self, module: &Module, graph: &Graph, link: &Link, op: OpId) {
        let rule = &*link.rule;
        let (chosen, summed) = choice(graph, link);
        let stored: Vec<_> = link.nodes.iter().map(|&node| spread(graph, node)).collect();
        // Partial sums pass through an op whose result is meant to be unreduced.
        let stays_unreduced = |axis: &&Axis| stored[rule.operand_count..].iter().any(|it| it.unreduced.contains(axis));

        for (tensor, &node) in link.nodes.iter().enumerate() {
            let (whole, stored) = (&graph.nodes[node].ty, &stored[tensor]);
            let dimensions = rule.tensors[tensor].iter().map(|factors| chosen.of_dimension(graph, factors)).collect();
            let unreduced = stored.unreduced.iter().filter(stays_unreduced).cloned().collect();
            let mut computed = Spread { dimensions, unreduced };
            let at = tensor.checked_sub(rule.operand_count).map_or(At::Operand(tensor), At::Result);
            let collectives = if let At::Result(_) = at {
                computed.unreduced.retain(|axis| !summed.contains(axis));
                computed.unreduced.extend(summed.iter().cloned());
                reshard(whole, &computed, stored, at)
            } else {
                let mut collectives = reshard(whole, stored, &computed, at);
                collectives.extend(shifts(module, op, rule, tensor, &computed));
                collectives
            };
            self.set_for_op(op, at, collectives);
            self.set_computed(module, op, at, computed.shard(whole));
        }
    }

    fn written(&mut self, module: &Module, graph: &Graph, op: OpId, mesh: MeshId) {
        let (OpKind::Collective(collective), mesh) = (&module[op].kind, graph.meshes.get(mesh)) else { return };
        let (kind, axes) = (Kind::of(collective), Axis::of(mesh, &written::spans(collective, mesh)));
        let of_tensor = |index| {
            let (input, output) = (self.operand_ty(module, op, index), self.result_ty(module, op, index));
            Collective { kind, axes: axes.clone(), at: At::Itself, input, output }
        };
        let collectives = (0..module[op].results.len()).filter(|_| !axes.is_empty()).map(of_tensor).collect();
        self.set_for_op(op, At::Itself, collectives);
    }
}

/// The axes of each factor of an op.
struct Choice {
    /// `None` if no tensor is cut.
    mesh: Option<MeshId>,
    factors: Vec<Spans>,
}

impl Choice {
    fn of_dimension(&self, graph: &Graph, factors: &[usize]) -> Vec<Axis> {
        let Some(mesh) = self.mesh else { return Vec::new() };
        let mut joined = Spans::new();
        factors.iter().flat_map(|&factor| &self.factors[factor]).for_each(|&span| spans::push(&mut joined, span));
        Axis::of(graph.meshes.get(mesh), &joined)
    }
}

/// Also gives the axes along which the results are then partial sums.
fn choice(graph: &Graph, link: &Link) -> (Choice, Vec<Axis>) {
    let rule = &*link.rule;
    let cut = |node: NodeId| graph.tiling(node).filter(|tiling| tiling.shards() > 1);
    // If there are several meshes, the op runs on its result's.
    let Some(mesh) = link.nodes.iter().rev().find_map(|&node| cut(node)).map(|tiling| tiling.mesh) else {
        return (Choice { mesh: None, factors: Vec::new() }, Vec::new());
    };
    let by_factor = |(tensor, &node)| ByFactor::new(rule, tensor, cut(node).filter(|tiling| tiling.mesh == mesh));
    let tensors: Vec<_> = link.nodes.iter().enumerate().map(by_factor).collect();
    let sizes: Vec<_> = link.nodes.iter().map(|&node| graph.nodes[node].ty.count().unwrap_or(0)).collect();
    let choice = Choice { mesh: Some(mesh), factors: choose(rule, &tensors, &sizes) };
    let reduced = (0..rule.factors.len()).filter(|&factor| rule.factors[factor].role == FactorRole::Reduction);
    let summed = choice.of_dimension(graph, &reduced.collect::<Vec<_>>());
    (choice, summed)
}
