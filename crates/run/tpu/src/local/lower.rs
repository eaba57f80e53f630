//! Copies a program with the types of one chip's shards, spells out its collectives, and merges equal ops.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::op::{self, CollectiveKind};
use tandem_ir::{Location, Module, OpId, OpKind, RegionId, Side, Type, ValueId, ValueMap, Values};
use tandem_sharding::{At, Axis, Collective, Kind, PerChip};

use super::{Group, Local, Site, is_uniform};
use crate::chip::Layout;
use crate::device::Program;
use crate::fusion::{Role, role};
use crate::time::own_cost;

/// A gathered value serves again only within so many products. The compiler too shares only gathers that are close,
/// or an unrolled model would hold all its weights whole from the forward pass to the backward one.
const GATHER_REACH: usize = 32;

/// What makes two ops the same: their region, kind, operands, result, and the one op that a reduction applies.
type Key = (RegionId, OpKind, Values, Type, Option<OpKind>);
/// The same for implied collectives: their region, operand, kind, axes and result.
type CollectiveKey = (RegionId, ValueId, Kind, Vec<Axis>, Type);

pub(super) struct Lowering<'a> {
    pub source: &'a Module,
    per_chip: &'a PerChip,
    side: Side,
    pub local: Local,
    pub map: ValueMap,
    /// The region that is being filled, and what the next op there stands for.
    pub region: RegionId,
    site: Option<Site>,
    location: Location,
    known: FxHashMap<Key, ValueId>,
    /// With the number of products that came before each.
    exchanged: FxHashMap<CollectiveKey, (ValueId, usize)>,
    products: usize,
}

impl<'a> Lowering<'a> {
    pub fn new(source: &'a Module, per_chip: &'a PerChip, side: Side) -> Self {
        let mut module = source.empty_like();
        let body = module.new_region([]);
        let (sites, groups, copies, layouts, relaid, link_bytes, costs, sizes) = Default::default();
        let chips = per_chip.chips();
        let (is_edge, streamed) = Default::default();
        let local = Local {
            module,
            body,
            chips,
            sites,
            groups,
            copies,
            layouts,
            relaid,
            link_bytes,
            costs,
            is_edge,
            streamed,
            sizes,
        };
        let (map, location, known, exchanged) = Default::default();
        Self { source, per_chip, side, local, map, region: body, site: None, location, known, exchanged, products: 0 }
    }

    pub fn program(mut self, program: &Program) -> Local {
        let body = self.local.body;
        for (index, value) in program.inputs(self.source).into_iter().enumerate() {
            let argument = self.add_argument(body, value);
            let layout = program.arguments.get(index).and_then(|port| port.layout);
            self.local.layouts.extend(layout.map(|layout| (argument, layout)));
        }
        let mut results = self.inline(program.region);
        for (result, port) in results.iter_mut().zip(&program.results) {
            *result = port.layout.map_or(*result, |layout| self.laid_out(*result, layout));
        }
        self.local.module[body].results = results.into_vec();
        self.local.module[body].location = self.source[program.region].location;
        self.local
    }

    pub fn add_argument(&mut self, region: RegionId, like: ValueId) -> ValueId {
        let argument = self.local.module.add_argument(region, self.shard(like));
        self.bind(like, argument);
        argument
    }

    pub fn shard(&self, value: ValueId) -> Type {
        self.per_chip.ty(self.source, value)
    }

    pub fn bind(&mut self, original: ValueId, value: ValueId) {
        self.map.insert(original, value);
        if self.per_chip.copies(original) > 1 {
            self.local.copies.insert(value, self.per_chip.copies(original));
        }
    }

    /// Lowers a region, whose arguments are bound, into a new one.
    pub fn fill(&mut self, new: RegionId, original: RegionId) {
        let outside = (self.region, self.site, self.location);
        self.region = new;
        self.local.module[new].results = self.inline(original).into_vec();
        (self.region, self.site, self.location) = outside;
    }

    /// Lowers a region's ops into the current one, and gives its results.
    fn inline(&mut self, region: RegionId) -> Values {
        let source = self.source;
        for &op in &source[region].ops {
            (self.site, self.location) = (Some(Site { region, op: Some(op) }), source[op].location);
            self.op(op);
        }
        self.site = Some(Site { region, op: None });
        let mut results = self.map.all(&source[region].results);
        for collective in self.per_chip.collectives_on_exit(region) {
            let At::Result(index) = collective.at else { continue };
            let Some(&original) = source[region].results.get(index) else { continue };
            self.location = source.producer(original).map_or(source[region].location, |op| source[op].location);
            results[index] = self.exchange(results[index], collective);
        }
        results
    }

    fn op(&mut self, id: OpId) {
        let (source, per_chip) = (self.source, self.per_chip);
        let op = &source[id];
        let operand = |(index, &value): (usize, &ValueId)| {
            let exchanged = self.exchange_all(self.map.get(value), id, At::Operand(index));
            self.own_part(exchanged, per_chip.operand_ty(source, id, index))
        };
        let operands: Values = op.operands.iter().enumerate().map(operand).collect();
        let types = (0..op.results.len()).map(|index| per_chip.result_ty(source, id, index)).collect();
        let results = match &op.kind {
            OpKind::Tick { .. } => return,
            // A counter that a report put in, which is no work of the program's.
            OpKind::Native(_) if operands.is_empty() && op.results.is_empty() => return,
            OpKind::While => self.while_loop(id, &operands),
            OpKind::Cluster { .. } if self.side == Side::Host => {
                self.push(op.kind.clone(), &self.map.all(&source.inputs(id)), types, &[])
            }
            OpKind::Cluster { .. } | OpKind::ManualComputation(_) => self.bracket(op.regions[0], &operands),
            kind if kind.is_control_flow() => {
                let regions: Vec<_> = op.regions.iter().map(|&region| self.nested(region)).collect();
                self.push(kind.clone(), &operands, types, &regions)
            }
            _ => self.plain_op(id, &operands, types),
        };
        for (index, (&original, value)) in op.results.iter().zip(results).enumerate() {
            let exchanged = self.exchange_all(value, id, At::Result(index));
            let value = self.own_part(exchanged, self.shard(original));
            self.bind(original, value);
        }
    }

    /// On one chip, a manual computation is only a bracket around some ops.
    fn bracket(&mut self, region: RegionId, operands: &[ValueId]) -> Values {
        let (source, outside) = (self.source, (self.site, self.location));
        for (&argument, &operand) in source[region].arguments.iter().zip(operands) {
            let part = self.own_part(operand, self.shard(argument));
            self.map.insert(argument, part);
        }
        let results = self.inline(region);
        (self.site, self.location) = outside;
        results
    }

    fn nested(&mut self, original: RegionId) -> RegionId {
        let (source, region) = (self.source, self.local.module.new_region([]));
        for &argument in &source[original].arguments {
            self.add_argument(region, argument);
        }
        self.fill(region, original);
        region
    }

    fn plain_op(&mut self, id: OpId, operands: &[ValueId], types: Vec<Type>) -> Values {
        let source = self.source;
        let op = &source[id];
        self.products += usize::from(role(&op.kind) == Role::Product);
        if op.kind == OpKind::Convert {
            if let Some(layout) = Layout::of_constraint(&op.attributes) {
                return Values::from_slice(&[self.laid_out(operands[0], layout)]);
            } else if self.local.module.ty(operands[0]) == &types[0] {
                return Values::from_slice(operands);
            }
        }
        let kind = if only_reshapes(source, id) { OpKind::Reshape } else { op.kind.clone() };
        let key = can_merge(source, id).then(|| {
            let applied = op.regions.first().map(|&region| source[source[region].ops[0]].kind.clone());
            (self.region, kind.clone(), Values::from_slice(operands), types[0].clone(), applied)
        });
        if let Some(&known) = key.as_ref().and_then(|key| self.known.get(key)) {
            return Values::from_slice(&[known]);
        }
        let copy = |&region: &RegionId| self.local.module.copy_region(Some(source), region, &mut self.map);
        let regions: Vec<_> = op.regions.iter().map(copy).collect();
        let results = self.push(kind, operands, types, &regions);
        self.known.extend(key.map(|key| (key, results[0])));
        if self.side == Side::Device && matches!(op.kind, OpKind::Composite(_) | OpKind::CustomCall(_)) {
            self.note_cost(id);
        }
        match &op.kind {
            OpKind::Collective(collective) => self.note_written(id, collective),
            OpKind::Send { .. } => self.note_message(id, &op.operands),
            OpKind::Recv { .. } => self.note_message(id, &op.results),
            _ => {}
        }
        results
    }

    pub fn push(&mut self, kind: OpKind, operands: &[ValueId], types: Vec<Type>, regions: &[RegionId]) -> Values {
        let module = &mut self.local.module;
        let op = module.new_op(kind, operands, types, regions, self.location);
        module[self.region].ops.push(op);
        self.local.sites[op] = self.site;
        module[op].results.clone()
    }

    /// An op of one operand, unless the region has it already.
    pub fn shared(&mut self, kind: OpKind, operand: ValueId, ty: Type) -> ValueId {
        let key = (self.region, kind.clone(), Values::from_slice(&[operand]), ty.clone(), None);
        if let Some(&known) = self.known.get(&key) {
            return known;
        }
        let value = self.push(kind, &[operand], vec![ty], &[])[0];
        self.known.insert(key, value);
        value
    }

    fn laid_out(&mut self, value: ValueId, layout: Layout) -> ValueId {
        if self.local.layouts.get(&value) == Some(&layout) {
            return value;
        }
        let copy = self.push(OpKind::Convert, &[value], vec![self.local.module.ty(value).clone()], &[])[0];
        self.local.layouts.insert(copy, layout);
        copy
    }

    /// Where a value is cut further, each chip keeps its part.
    fn own_part(&mut self, value: ValueId, ty: Type) -> ValueId {
        match ty.static_dims() {
            Some(sizes) if self.local.module.ty(value).static_dims().is_some_and(|own| own != sizes) => {
                self.shared(OpKind::DynamicSlice { sizes: sizes.into() }, value, ty.clone())
            }
            _ => value,
        }
    }

    fn exchange_all(&mut self, value: ValueId, op: OpId, at: At) -> ValueId {
        let collectives = self.per_chip.collectives_at(op, at);
        // Each chip makes up its own zeros, in whatever shape.
        if is_uniform(&self.local.module, value) && !collectives.iter().any(|it| it.kind.sums()) {
            return value;
        }
        collectives.iter().fold(value, |value, collective| self.exchange(value, collective))
    }

    fn exchange(&mut self, value: ValueId, collective: &Collective) -> ValueId {
        let Collective { kind, axes, input, output, .. } = collective;
        let part = self.own_part(value, input.clone());
        let key = (self.region, part, *kind, axes.clone(), output.clone());
        let result = match self.exchanged.get(&key) {
            Some(&(known, products)) if self.products - products <= GATHER_REACH => known,
            _ => {
                let result = self.push(collective_op(*kind), &[part], vec![output.clone()], &[])[0];
                self.note_group(Group { kind: *kind, axes: axes.clone(), mesh: self.mesh(), is_implied: true });
                self.exchanged.insert(key, (result, self.products));
                result
            }
        };
        if *kind != Kind::Permute || part == value {
            return result;
        }
        // Only a halo was traded. It joins the shard.
        let ty = self.local.module.ty(value).clone();
        self.push(OpKind::Concatenate { dimension: 0 }, &[value, result], vec![ty], &[])[0]
    }

    fn mesh(&self) -> Vec<usize> {
        self.per_chip.mesh().iter().flat_map(|mesh| &mesh.axes).map(|(_, size)| *size).collect()
    }

    /// Of the op that was made last.
    fn note_group(&mut self, group: Group) {
        self.local.groups.extend(self.local.module[self.region].ops.last().map(|&op| (op, group)));
    }

    /// Of the op that was made last, from its own shards and the attributes of its original.
    fn note_cost(&mut self, original: OpId) {
        let module = &mut self.local.module;
        let Some(&op) = module[self.region].ops.last() else { return };
        module[op].attributes = self.source[original].attributes.clone();
        self.local.costs.extend(own_cost(module, op).map(|cost| (op, cost)));
    }

    fn note_written(&mut self, id: OpId, collective: &op::Collective) {
        let (axes, mesh) = match self.per_chip.collectives_at(id, At::Itself).first() {
            Some(along_mesh) => (along_mesh.axes.clone(), self.mesh()),
            None => among_replicas(collective),
        };
        self.note_group(Group { kind: Kind::of(collective), axes, mesh, is_implied: false });
    }

    fn note_message(&mut self, id: OpId, tensors: &[ValueId]) {
        if tensors.iter().any(|&value| !self.per_chip.sharding(value).is_empty()) {
            let add = |sum: u64, &value: &ValueId| Some(sum.saturating_add(self.shard(value).bytes()? as u64));
            let bytes = tensors.iter().try_fold(0, add);
            self.local.link_bytes.extend(bytes.map(|bytes| (id, bytes)));
        }
    }
}

/// The axis of a collective that has no mesh, and the number of replicas.
fn among_replicas(collective: &op::Collective) -> (Vec<Axis>, Vec<usize>) {
    let replicas: FxHashSet<_> = collective.groups.iter().flatten().collect();
    // Without groups, all replicas take part, and there are at least two.
    let replicas = if replicas.is_empty() { 2 } else { replicas.len() };
    let (size, stride) = match collective.groups.first().map(Vec::as_slice) {
        Some(group @ [first, second, ..]) if collective.kind != CollectiveKind::Permute => {
            (group.len(), (first.abs_diff(*second) as usize).clamp(1, (replicas / group.len()).max(1)))
        }
        Some([_]) => (1, 1),
        _ => (replicas, 1),
    };
    let axis = Axis { name: "replicas".into(), size, stride };
    (Vec::from_iter((size > 1).then_some(axis)), vec![replicas])
}

/// An op with the name of an implied collective. What else there is to know is in its [`Group`].
fn collective_op(kind: Kind) -> OpKind {
    let kind = match kind {
        Kind::AllGather => CollectiveKind::AllGather { dimension: 0 },
        Kind::AllReduce => CollectiveKind::AllReduce,
        Kind::ReduceScatter => CollectiveKind::ReduceScatter { dimension: 0 },
        Kind::AllToAll => CollectiveKind::AllToAll { split_dimension: 0, concat_dimension: 0, split_count: 1 },
        Kind::Permute => CollectiveKind::Permute,
    };
    let collective = op::Collective { kind, groups: Vec::new(), channel: None, use_global_device_ids: false };
    OpKind::Collective(Arc::new(collective))
}

/// Whether an op only adds or moves dimensions of size 1.
fn only_reshapes(module: &Module, id: OpId) -> bool {
    let op = &module[id];
    let keeps_order = |order: &[usize], sized: ValueId| {
        let sizes = module.ty(sized).dims().unwrap_or_default();
        order.iter().zip(sizes).filter(|(_, size)| **size != 1).map(|(place, _)| place).is_sorted()
    };
    let keeps_count =
        || module.ty(op.operands[0]).count().is_some_and(|it| module.ty(op.results[0]).count() == Some(it));
    match &op.kind {
        OpKind::BroadcastInDim { dimensions } => keeps_count() && keeps_order(dimensions, op.operands[0]),
        OpKind::Transpose { permutation } => keeps_count() && keeps_order(permutation, op.results[0]),
        _ => false,
    }
}

/// Whether a [`Key`] says all about an op.
fn can_merge(module: &Module, id: OpId) -> bool {
    let op = &module[id];
    let is_simple =
        |&region: &RegionId| matches!(module[region].ops[..], [only] if matches!(module[only].kind, OpKind::Binary(_)));
    role(&op.kind) != Role::Alone && op.results.len() == 1 && op.regions.iter().all(is_simple)
}
