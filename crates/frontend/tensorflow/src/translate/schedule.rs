//! Gathers the ops that share a cluster mark, and orders a block so that each cluster runs in one piece.
//!
//! TensorFlow prints a graph in any order that its edges allow, so clusters interleave with each other and with the
//! ops around them. It prints no control edges in the functional form; they follow from the resources that ops share.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{Attribute, Diagnostic, Module, Op, OpId, RegionId, Result, Symbol, ValueId, Values};

use crate::dialect::classes::Class;
use crate::dialect::{self, types};

pub const METADATA: &str = "tf.TPUReplicateMetadata";
pub const REPLICATED_INPUT: &str = "tf.TPUReplicatedInput";

pub enum Step {
    Op(OpId),
    Cluster(Group),
}

pub struct Group {
    pub name: Symbol,
    pub first: OpId,
    pub metadata: Option<OpId>,
    pub members: Vec<OpId>,
    /// The `TPUReplicatedInput` ops that members read.
    pub inputs: Vec<OpId>,
    /// What members define and others read.
    pub escaping: Vec<ValueId>,
}

struct Node {
    step: Step,
    /// Where in the text it would best stand: for a cluster, at its first effect.
    position: usize,
    has_effect: bool,
    /// The nodes whose values it reads.
    sources: Vec<usize>,
    /// The nodes that wait for it, and whether for a value or only for an effect.
    followers: Vec<(usize, bool)>,
    awaited_values: usize,
    awaited: usize,
}

/// The last node to change a resource, and those that have read it since.
#[derive(Default)]
struct Uses {
    writer: Option<usize>,
    readers: Vec<usize>,
}

struct Graph<'m> {
    module: &'m Module,
    nodes: Vec<Node>,
    clusters: FxHashMap<Symbol, usize>,
    definers: FxHashMap<ValueId, usize>,
    /// The cluster inputs and escaping values already listed, with their nodes.
    listed: FxHashSet<(usize, ValueId)>,
    /// The resources that a handle may be another name for.
    aliases: FxHashMap<ValueId, Values>,
    /// By resource; effects on no resource are ordered under `None`.
    uses: FxHashMap<Option<ValueId>, Uses>,
}

/// `clusters` has the cluster of each op of the region.
pub fn schedule(module: &Module, region: RegionId, clusters: Vec<Option<Symbol>>) -> Result<Vec<Step>> {
    let mut graph = Graph {
        module,
        nodes: Vec::new(),
        clusters: FxHashMap::default(),
        definers: FxHashMap::default(),
        listed: FxHashSet::default(),
        aliases: FxHashMap::default(),
        uses: FxHashMap::default(),
    };
    for (position, (&op, cluster)) in module[region].ops.iter().zip(clusters).enumerate() {
        let node = graph.add(op, cluster, position)?;
        let inputs = module.inputs(op);
        inputs.iter().for_each(|&value| graph.read(Some(node), value));
        if graph.order_effects(node, &module[op], &inputs)
            && !std::mem::replace(&mut graph.nodes[node].has_effect, true)
        {
            graph.nodes[node].position = position;
        }
        graph.definers.extend(module[op].results.iter().map(|&result| (result, node)));
    }
    module[region].results.iter().for_each(|&value| graph.read(None, value));
    graph.sorted()
}

impl Graph<'_> {
    fn add(&mut self, op: OpId, cluster: Option<Symbol>, position: usize) -> Result<usize> {
        let next = self.nodes.len();
        let at = cluster.clone().map_or(next, |name| *self.clusters.entry(name).or_insert(next));
        if at == next {
            let step = cluster.map_or(Step::Op(op), |name| {
                Step::Cluster(Group {
                    name,
                    first: op,
                    metadata: None,
                    members: vec![],
                    inputs: vec![],
                    escaping: vec![],
                })
            });
            let (sources, followers) = (Vec::new(), Vec::new());
            self.nodes.push(Node {
                step,
                position,
                has_effect: false,
                sources,
                followers,
                awaited_values: 0,
                awaited: 0,
            });
        }
        if let Step::Cluster(group) = &mut self.nodes[at].step {
            if self.module[op].kind.name() != METADATA {
                group.members.push(op);
            } else if let Some(first) = group.metadata.replace(op) {
                return Err(Diagnostic::invalid(format!("the cluster `{}` has two `{METADATA}` ops", group.name))
                    .at(self.module.place(op))
                    .label(self.module.place(first), "the first")
                    .help("give each call of tpu.rewrite or tpu.replicate a name of its own"));
            }
        }
        Ok(at)
    }

    /// `reader` is `None` for the block's results.
    fn read(&mut self, reader: Option<usize>, value: ValueId) {
        let module = self.module;
        if let Some(reader) = reader
            && let Step::Cluster(group) = &mut self.nodes[reader].step
            && let Some(input) = module.producer(value).filter(|&op| module[op].kind.name() == REPLICATED_INPUT)
            && self.listed.insert((reader, value))
        {
            group.inputs.push(input);
        }
        let Some(&definer) = self.definers.get(&value).filter(|&&definer| Some(definer) != reader) else { return };
        if let Step::Cluster(group) = &mut self.nodes[definer].step
            && self.listed.insert((definer, value))
        {
            group.escaping.push(value);
        }
        if let Some(reader) = reader {
            self.nodes[reader].sources.push(definer);
            self.edge(definer, reader, true);
        }
    }

    fn edge(&mut self, from: usize, to: usize, carries_value: bool) {
        if from != to {
            self.nodes[from].followers.push((to, carries_value));
            self.nodes[to].awaited += 1;
            self.nodes[to].awaited_values += usize::from(carries_value);
        }
    }

    /// Says whether the op has an effect.
    fn order_effects(&mut self, node: usize, op: &Op, inputs: &[ValueId]) -> bool {
        let (module, name) = (self.module, op.kind.name());
        let handles: Vec<_> =
            inputs.iter().enumerate().filter(|&(_, &value)| types::is_resource(module.ty(value))).collect();
        let only_renames = name == REPLICATED_INPUT || name == "tf.Cast" || Class::of(name) == Class::Identity;
        let resources =
            |graph: &Self, handle| graph.aliases.get(&handle).cloned().unwrap_or(Values::from_slice(&[handle]));
        for &(at, &handle) in &handles {
            let result = op.results.get(if name == REPLICATED_INPUT { 0 } else { at });
            if let Some(&result) = result.filter(|_| only_renames || name.contains("While")) {
                let resources = resources(self, handle);
                self.aliases.entry(result).or_default().extend(resources);
            }
        }
        if only_renames || (handles.is_empty() && !is_ordered(op)) {
            return false;
        }
        if handles.is_empty() {
            self.touch(node, None, true);
        }
        for (at, &handle) in handles {
            for resource in resources(self, handle) {
                self.touch(node, Some(resource), !only_reads(op, at));
            }
        }
        true
    }

    fn touch(&mut self, node: usize, resource: Option<ValueId>, writes: bool) {
        let uses = self.uses.entry(resource).or_default();
        let mut earlier = Vec::from_iter(uses.writer);
        if writes {
            earlier.append(&mut uses.readers);
            uses.writer = Some(node);
        } else {
            uses.readers.push(node);
        }
        earlier.into_iter().for_each(|earlier| self.edge(earlier, node, false));
    }

    /// Effects that the text interleaves had no order in the graph, so there the earliest node with its values goes next.
    fn sorted(mut self) -> Result<Vec<Step>> {
        let (mut ready, mut possible) = (BinaryHeap::new(), BinaryHeap::new());
        for (at, node) in self.nodes.iter().enumerate().filter(|(_, node)| node.awaited_values == 0) {
            if node.awaited == 0 { &mut ready } else { &mut possible }.push(Reverse((node.position, at)));
        }
        let (mut ranks, mut count) = (vec![None; self.nodes.len()], 0);
        while let Some(Reverse((_, at))) = ready.pop().or_else(|| possible.pop()) {
            if ranks[at].is_some() {
                continue;
            }
            ranks[at] = Some(count);
            count += 1;
            for (follower, carries_value) in std::mem::take(&mut self.nodes[at].followers) {
                let node = &mut self.nodes[follower];
                node.awaited -= 1;
                node.awaited_values -= usize::from(carries_value);
                if node.awaited_values == 0 {
                    if node.awaited == 0 { &mut ready } else { &mut possible }.push(Reverse((node.position, follower)));
                }
            }
        }
        if count < self.nodes.len() {
            return Err(self.cycle(&ranks));
        }
        let mut steps: Vec<_> = ranks.into_iter().zip(self.nodes).collect();
        steps.sort_by_key(|&(rank, _)| rank);
        Ok(steps.into_iter().map(|(_, node)| node.step).collect())
    }

    fn cycle(&self, ranks: &[Option<usize>]) -> Diagnostic {
        let is_stuck = |at: &usize| ranks[*at].is_none();
        let back = |at: usize| self.nodes[at].sources.iter().copied().find(is_stuck).expect("it waits for a value");
        let (mut at, mut seen) = ((0..ranks.len()).find(is_stuck).expect("a node is left"), FxHashSet::default());
        while seen.insert(at) {
            at = back(at);
        }
        // Every cycle passes through a cluster, since the text itself is in order.
        loop {
            if let Step::Cluster(group) = &self.nodes[at].step {
                let outside = match &self.nodes[back(at)].step {
                    Step::Op(op) => *op,
                    Step::Cluster(other) => other.first,
                };
                return Diagnostic::invalid(format!(
                    "an op outside the cluster `{}` both follows and feeds it",
                    group.name
                ))
                .at(self.module.place(outside))
                .label(self.module.place(group.first), "the cluster starts here")
                .help("create the op inside the cluster, under outside_compilation if it has to run on the host");
            }
            at = back(at);
        }
    }
}

fn is_ordered(op: &Op) -> bool {
    match (op.kind.name(), dialect::flag(op, "is_stateless")) {
        (_, Some(is_stateless)) => !is_stateless,
        ("tf.Const" | "tf.NoOp" | "tf.PartitionedCall" | "tf.VarHandleOp", _) => false,
        ("tf.TPUCompilationResult" | "tf.TPUReplicatedOutput" | METADATA, _) => false,
        (name, _) => Class::of(name).is_ordered(),
    }
}

fn only_reads(op: &Op, operand: usize) -> bool {
    let listed = op.attributes.get("_read_only_resource_inputs").and_then(Attribute::as_array).unwrap_or_default();
    crate::variables::only_reads(op.kind.name())
        || (op.regions.is_empty() && listed.iter().any(|index| index.as_integer() == Some(operand as i64)))
}
