//! Applies the links until no sharding grows.
//!
//! Where shardings conflict, the first to arrive wins, so the order matters, and it is Shardy's. The user's priorities
//! come first. Within each, the ops that cost no communication settle what they can before the others have a say.

mod step;

use std::collections::BTreeMap;
use std::rc::Rc;

use tandem_ir::op::{Factor, FactorRole};
use tandem_ir::{Function, Module, Result, SecondaryMap};

use crate::graph::{Class, Direction, Graph, Link, LinkId, NodeId};
use crate::tiling::{Cut, Tiling};

/// Each stage allows all that the one before it does.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    /// Ops that only pass elements on, and whose operands no other op reads.
    SoleReaders,
    /// All ops that only pass elements on.
    PassingOps,
    /// The factors of any op that need no communication.
    FreeFactors,
    /// All but going forward through a broadcast, where a small tensor would decide for a large one.
    AllFactors,
    Everything,
}

const STAGES: [Stage; 5] =
    [Stage::SoleReaders, Stage::PassingOps, Stage::FreeFactors, Stage::AllFactors, Stage::Everything];

/// The graph of a function, with the sharding of every node that gets one.
pub(crate) fn propagate<'m>(module: &'m Module, function: &Function) -> Result<Graph<'m>> {
    let mut graph = Graph::new(module, function)?;
    let held_back = hold_back(&mut graph);
    let mut solver = Solver { graph, pending: Vec::new(), is_pending: SecondaryMap::new() };
    solver.run();
    for dimensions in held_back.into_values() {
        dimensions.into_iter().for_each(|dimension| release(&mut solver.graph, dimension));
        solver.run();
    }
    Ok(solver.graph)
}

/// A dimension whose priority has not come yet.
struct HeldBack {
    node: NodeId,
    dimension: usize,
    cut: Cut,
}

/// Until its turn, such a dimension is closed and whole, and no other dimension of its tensor may take its axes.
fn hold_back(graph: &mut Graph) -> BTreeMap<usize, Vec<HeldBack>> {
    let mut by_priority = BTreeMap::<_, Vec<_>>::new();
    for (node, it) in graph.nodes.iter_mut() {
        let has_priority = |tiling: &&mut Rc<Tiling>| tiling.dimensions.iter().any(|cut| cut.priority > 0);
        let Some(tiling) = it.tiling.as_mut().filter(has_priority).map(Rc::make_mut) else { continue };
        for (dimension, cut) in tiling.dimensions.iter_mut().enumerate().filter(|(_, cut)| cut.priority > 0) {
            let cut = std::mem::take(cut);
            tiling.replicated.extend_from_slice(&cut.spans);
            by_priority.entry(cut.priority).or_default().push(HeldBack { node, dimension, cut });
        }
    }
    by_priority
}

fn release(graph: &mut Graph, HeldBack { node, dimension, cut }: HeldBack) {
    if let Some(tiling) = graph.nodes[node].tiling.as_mut().map(Rc::make_mut) {
        tiling.replicated.retain(|span| !cut.spans.contains(span));
        tiling.dimensions[dimension] = Cut { priority: 0, ..cut };
    }
}

fn direction(link: &Link, stage: Stage, factor: &Factor) -> Direction {
    let passes_on = link.reads_alone || stage >= Stage::PassingOps;
    let is_due = stage >= if factor.role == FactorRole::PassThrough { Stage::FreeFactors } else { Stage::AllFactors };
    let by_stage = match link.class {
        _ if factor.is_blocked => Direction::NONE,
        Class::Carrying | Class::Returning | Class::Barrier => Direction::BOTH,
        Class::Elementwise | Class::Rearranging if passes_on => Direction::BOTH,
        Class::Broadcast if is_due && stage < Stage::Everything => Direction::BACKWARD,
        _ if is_due => Direction::BOTH,
        Class::DynamicSlicing if passes_on => Direction::FORWARD,
        _ => Direction::NONE,
    };
    Direction {
        forward: by_stage.forward && link.allowed.forward,
        backward: by_stage.backward && link.allowed.backward,
    }
}

struct Solver<'m> {
    graph: Graph<'m>,
    /// A stack: what a change touches is looked at before the walk through the program goes on.
    pending: Vec<LinkId>,
    is_pending: SecondaryMap<LinkId, bool>,
}

impl Solver<'_> {
    fn run(&mut self) {
        let (returning, others): (Vec<_>, Vec<_>) =
            self.graph.links.keys().partition(|&link| self.graph.links[link].class == Class::Returning);
        for stage in STAGES {
            others.iter().rev().for_each(|&link| self.schedule(link));
            returning.iter().for_each(|&link| self.apply(link, stage));
            while let Some(link) = self.pending.pop() {
                self.apply(link, stage);
                self.is_pending[link] = false;
            }
            returning.iter().for_each(|&link| self.apply(link, stage));
            self.pending.drain(..).for_each(|link| self.is_pending[link] = false);
        }
    }

    fn schedule(&mut self, link: LinkId) {
        if self.graph.links[link].class != Class::Returning && !std::mem::replace(&mut self.is_pending[link], true) {
            self.pending.push(link);
        }
    }

    fn apply(&mut self, id: LinkId, stage: Stage) {
        let link = &self.graph.links[id];
        for (node, tiling) in step::grown(&self.graph, link, |factor| direction(link, stage, factor)) {
            let tiling = Rc::new(tiling);
            self.grow(node, &tiling);
            if let Some(group) = self.graph.nodes[node].group {
                self.graph.groups[group].clone().into_iter().for_each(|member| self.grow(member, &tiling));
            }
        }
    }

    /// A node only ever gets more shards, so it changes a few times at most, and propagation ends.
    fn grow(&mut self, id: NodeId, tiling: &Rc<Tiling>) {
        let node = &mut self.graph.nodes[id];
        if tiling.shards() <= node.tiling.as_ref().map_or(1, |old| old.shards()) {
            return;
        }
        node.tiling = Some(tiling.clone());
        let twin = node.twin.clone();
        self.wake(id);

        let Some(twin) = twin else { return };
        let other = &mut self.graph.nodes[twin.node];
        let (Some(own), Some(mirrored)) = (&other.twin, other.tiling.as_mut().map(Rc::make_mut)) else { return };
        for (dimension, cut) in mirrored.dimensions.iter_mut().enumerate() {
            let free = tiling.dimensions[dimension].spans.iter().skip(own.manual[dimension].len());
            cut.spans = twin.manual[dimension].iter().chain(free).copied().collect();
        }
        self.wake(twin.node);
    }

    fn wake(&mut self, node: NodeId) {
        let node = &self.graph.nodes[node];
        let links: Vec<_> = node.makers.iter().chain(node.readers.iter().rev()).copied().collect();
        links.into_iter().for_each(|link| self.schedule(link));
    }
}
