//! Walks a function, and makes the nodes and links of its plain ops.

use std::rc::Rc;

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tandem_ir::op::{Sharding, ShardingOp, ShardingRule};
use tandem_ir::{Function, Module, OpId, OpKind, RegionId, Result, SecondaryMap, Type, ValueId};

use super::{Class, Direction, Graph, Link, LinkId, Node, NodeId, Site, Source};
use crate::rules;
use crate::tiling::{MeshId, Meshes, Tiling, dims, rank};

/// A larger expression of constants is shared by its users like any other, so that copying it stays cheap.
const COPIED_OPS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct SlotId(u32);
entity_impl!(SlotId, "slot");

/// A value as its users see it. A loop's state is one node, but has a slot in each region and one after the loop.
pub(super) struct Slot {
    pub node: NodeId,
    pub uses: usize,
}

pub(super) type Slots = SmallVec<[SlotId; 4]>;

#[derive(Clone, Copy, Default)]
struct Binding {
    /// `None` if each user gets a copy of the op that makes the value.
    slot: Option<SlotId>,
    /// If it depends on constants alone, how many ops it takes.
    constant_ops: Option<usize>,
}

/// The manual computations around an op.
#[derive(Clone, Copy)]
pub(super) struct Scope {
    pub mesh: Option<MeshId>,
    pub instances: usize,
}

pub(super) struct Builder<'m> {
    pub module: &'m Module,
    pub graph: Graph<'m>,
    pub slots: PrimaryMap<SlotId, Slot>,
    /// What each link reads. A link's own nodes are only its results, until the slots are settled.
    pub operands: SecondaryMap<LinkId, Slots>,
    /// The links whose one result has a sharding that is also meant for their one operand.
    pub constraints: Vec<LinkId>,
    pub group_members: Vec<(i64, SlotId)>,
    pub scope: Scope,
    bindings: SecondaryMap<ValueId, Binding>,
    /// Layers repeat, and so do their rules.
    rules: FxHashSet<Rc<ShardingRule>>,
    identities: FxHashMap<(Type, usize), Rc<ShardingRule>>,
}

impl<'m> Graph<'m> {
    pub fn new(module: &'m Module, function: &Function) -> Result<Self> {
        module.inlined_size(function.body)?;
        let mut builder = Builder::new(module);
        let body = &module[function.body];
        for (index, &argument) in body.arguments.iter().enumerate() {
            let tiling = builder.stated_for_port(function, &function.argument_attributes, index, argument)?;
            let node = builder.node(argument, tiling);
            builder.define(argument, node);
            builder.graph.parameters.push(node);
        }
        for (index, slot) in builder.region(function.body)?.into_iter().enumerate() {
            let value = body.results[index];
            let tiling = builder.stated_for_port(function, &function.result_attributes, index, value)?;
            let node = builder.node(value, tiling);
            let link = builder.edge(&[(slot, Source::Returned(function.body, index))], node);
            builder.graph.links[link].class = Class::Returning;
            builder.graph.results.push(node);
        }
        builder.apply_constraints();
        builder.form_groups();
        Ok(builder.finish())
    }
}

impl<'m> Builder<'m> {
    fn new(module: &'m Module) -> Self {
        let graph = Graph {
            meshes: Meshes::of(module),
            nodes: PrimaryMap::new(),
            links: PrimaryMap::new(),
            parameters: Vec::new(),
            results: Vec::new(),
            node_of: SecondaryMap::new(),
            groups: Vec::new(),
            collectives: Vec::new(),
        };
        Self {
            module,
            graph,
            slots: PrimaryMap::new(),
            operands: SecondaryMap::new(),
            constraints: Vec::new(),
            group_members: Vec::new(),
            scope: Scope { mesh: None, instances: 1 },
            bindings: SecondaryMap::new(),
            rules: FxHashSet::default(),
            identities: FxHashMap::default(),
        }
    }

    fn finish(mut self) -> Graph<'m> {
        let nodes = &mut self.graph.nodes;
        for (id, link) in self.graph.links.iter_mut() {
            let slots = || self.operands[id].iter().map(|&slot| &self.slots[slot]);
            link.nodes.iter().for_each(|&result| nodes[result].makers.push(id));
            link.nodes.insert_many(0, slots().map(|slot| slot.node));
            link.reads_alone = slots().all(|slot| slot.uses == 1 || rank(&nodes[slot.node].ty) == 0);
            slots().for_each(|slot| nodes[slot.node].readers.push(id));
        }
        self.graph
    }

    /// A node of the value's type.
    pub fn node(&mut self, like: ValueId, tiling: Option<Tiling>) -> NodeId {
        self.graph.nodes.push(Node::new(self.module.ty(like).clone(), tiling, self.scope.instances))
    }

    pub fn define(&mut self, value: ValueId, node: NodeId) {
        let slot = self.slots.push(Slot { node, uses: 0 });
        self.bind(value, slot);
    }

    pub fn bind(&mut self, value: ValueId, slot: SlotId) {
        self.bindings[value] = Binding { slot: Some(slot), constant_ops: None };
        self.graph.node_of[value] = Some(self.slots[slot].node);
    }

    /// Counts a use of each value.
    pub fn read(&mut self, values: &[ValueId]) -> Result<Slots> {
        let mut slots = Slots::new();
        for &value in values {
            let slot = self.slot(value)?;
            self.slots[slot].uses += 1;
            slots.push(slot);
        }
        Ok(slots)
    }

    pub fn slot(&mut self, value: ValueId) -> Result<SlotId> {
        if let Some(slot) = self.bindings[value].slot {
            return Ok(slot);
        }
        let node = self.plain_op(self.module.producer(value).expect("only an op's result is copied"))?[0];
        self.graph.node_of[value] = Some(node);
        Ok(self.slots.push(Slot { node, uses: 0 }))
    }

    /// Gives what it returns. Its arguments must be bound.
    pub fn region(&mut self, region: RegionId) -> Result<Slots> {
        self.ops(region)?;
        self.read(&self.module[region].results)
    }

    pub fn ops(&mut self, region: RegionId) -> Result<()> {
        self.module[region].ops.iter().try_for_each(|&op| self.op(op))
    }

    fn op(&mut self, id: OpId) -> Result<()> {
        let op = &self.module[id];
        if let OpKind::Sharding(ShardingOp::Group(group)) = op.kind {
            let slot = self.slot(op.operands[0])?;
            self.bind(op.operands[0], slot);
            self.group_members.push((group, slot));
            return Ok(());
        }
        if self.control_flow(id)? {
            return Ok(());
        }
        let constant_ops = self.constant_ops(id);
        let is_scalar = |value: ValueId| rank(self.module.ty(value)) == 0;
        let expands_scalar = matches!(op.kind, OpKind::BroadcastInDim { .. }) && is_scalar(op.operands[0]);
        if (constant_ops.is_some() || expands_scalar) && !is_scalar(op.results[0]) {
            self.bindings[op.results[0]] = Binding { slot: None, constant_ops };
            return Ok(());
        }
        for (&result, node) in op.results.iter().zip(self.plain_op(id)?) {
            self.define(result, node);
            // A scalar is never copied, so it adds nothing to what is.
            self.bindings[result].constant_ops = constant_ops.map(|_| 0);
        }
        Ok(())
    }

    fn constant_ops(&self, id: OpId) -> Option<usize> {
        use OpKind as K;
        let op = &self.module[id];
        let keeps_constants = match &op.kind {
            K::Constant(_) | K::Iota { .. } | K::BroadcastInDim { .. } | K::Reshape | K::Slice(_) => true,
            K::Sharding(_) => false,
            kind => rules::is_elementwise(kind),
        };
        if !keeps_constants {
            return None;
        }
        let before: Option<usize> = op.operands.iter().map(|&operand| self.bindings[operand].constant_ops).sum();
        Some(before? + 1).filter(|&count| count <= COPIED_OPS)
    }

    /// Gives the nodes of its results, and leaves it to the caller to bind them.
    pub fn plain_op(&mut self, id: OpId) -> Result<SmallVec<[NodeId; 4]>> {
        let op = &self.module[id];
        let operands = self.read(&op.operands)?;
        let tilings = self.stated_for_results(id)?;
        let results: SmallVec<_> = op.results.iter().zip(tilings).map(|(&it, tiling)| self.node(it, tiling)).collect();
        if let (OpKind::Collective(_), Some(mesh)) = (&op.kind, self.scope.mesh) {
            self.graph.collectives.push((id, mesh));
        }
        let Some(rule) = self.stated_rule(id)?.or_else(|| rules::rule(self.module, id)) else { return Ok(results) };
        let rule = self.rules.get(&rule).cloned().unwrap_or_else(|| Rc::new(rule));
        self.rules.insert(rule.clone());

        let (class, allowed) = (class(self.module, id), allowed(&op.kind));
        let link = Link { rule, nodes: results.clone(), class, allowed, reads_alone: false, site: Site::Op(id) };
        let link = self.graph.links.push(link);
        self.operands[link] = operands;
        // That conversion is what `to_core` leaves of a constraint.
        let was_constraint = op.kind == OpKind::Convert && op.attributes.get(Sharding::STATED).is_some();
        if was_constraint || matches!(op.kind, OpKind::Sharding(ShardingOp::Constraint(_))) {
            self.constraints.push(link);
        }
        Ok(results)
    }

    /// Links the values that may be carried to a node with that node.
    pub fn edge(&mut self, sources: &[(SlotId, Source)], target: NodeId) -> LinkId {
        let ty = &self.graph.nodes[target].ty;
        let has_rank = |&&(slot, _): &&(SlotId, _)| rank(&self.graph.nodes[self.slots[slot].node].ty) == rank(ty);
        let (slots, sources): (Slots, _) = sources.iter().filter(has_rank).copied().unzip();
        let identity = || Rc::new(rules::identity(dims(ty), slots.len()));
        let rule = self.identities.entry((ty.clone(), slots.len())).or_insert_with(identity).clone();
        let link = self.graph.links.push(Link {
            rule,
            nodes: [target].into_iter().collect(),
            class: Class::Carrying,
            allowed: Direction::BOTH,
            reads_alone: false,
            site: Site::Edge(sources),
        });
        self.operands[link] = slots;
        self.graph.nodes[target].is_carried = true;
        link
    }
}

fn class(module: &Module, id: OpId) -> Class {
    let op = &module[id];
    match &op.kind {
        OpKind::Sharding(ShardingOp::Barrier { .. }) => Class::Barrier,
        OpKind::Reshape | OpKind::Transpose { .. } => Class::Rearranging,
        OpKind::DynamicSlice { .. } | OpKind::DynamicUpdateSlice => Class::DynamicSlicing,
        OpKind::BroadcastInDim { .. } => Class::Broadcast,
        OpKind::BitcastConvert if module.ty(op.operands[0]).dims() == module.ty(op.results[0]).dims() => {
            Class::Elementwise
        }
        kind if rules::is_elementwise(kind) => Class::Elementwise,
        _ => Class::Other,
    }
}

fn allowed(kind: &OpKind) -> Direction {
    match *kind {
        OpKind::Sharding(ShardingOp::Barrier { forward, backward }) => Direction { forward, backward },
        OpKind::Sharding(ShardingOp::Reshard(_)) => Direction::NONE,
        _ => Direction::BOTH,
    }
}
