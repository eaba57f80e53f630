//! Writes one side's share of the schedule. The same code writes both.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tandem_ir::op::{ManualComputation, Sharding};
use tandem_ir::{
    Builder, EntityRef, Function, Location, Module, OpId, OpKind, RegionId, Result, SecondaryMap, Side, Symbol, Type,
    ValueId, Values,
};

use crate::contents::for_each_function;
use crate::flow::Flow;
use crate::rules::Plan;
use crate::schedule::{Message, Schedule, Step};

pub fn project(plan: &Plan, schedule: &Schedule, side: Side) -> Result<Module> {
    let source = &plan.module;
    let mut map = SecondaryMap::with_default(ValueId::new(0));
    map.resize(source.value_count());
    let names = plan.clusters.iter().copied().zip(function_names(plan)).collect();
    let (named, pending, types) = Default::default();
    let mut half = source.empty_like();
    half.reserve(source.op_count());
    let mut projector = Projector { plan, schedule, side, half, map, names, named, pending, types, predicate: None };
    projector.half.globals = source.globals.iter().map(|&op| projector.copy_op(op)).collect();
    let entry = &source.entry()?.name;
    match side {
        Side::Host => projector.require(entry),
        Side::Device => plan.clusters.iter().for_each(|&cluster| projector.device_function(cluster)),
    }
    let mut bodies = FxHashMap::default();
    while let Some(function) = projector.pending.pop().and_then(|name| source.function(&name)) {
        bodies.insert(&function.name, projector.copy_region(function.body));
    }
    for function in source.functions() {
        if let Some(&body) = bodies.get(&function.name) {
            let public = side == Side::Host && function.name == *entry;
            projector.half.add_function(Function { body, public, ..function.clone() });
        }
    }
    Ok(projector.half)
}

/// A name for each cluster's function that no other function has.
pub fn function_names(plan: &Plan) -> impl Iterator<Item = Symbol> {
    let names = (0..).map(|number| if number == 0 { "_func".into() } else { format!("_func_{number}") });
    names.filter(|name| plan.module.function(name).is_none()).map(Symbol::from)
}

struct Projector<'a> {
    plan: &'a Plan,
    schedule: &'a Schedule,
    side: Side,
    half: Module,
    /// What stands for each value in this half.
    map: SecondaryMap<ValueId, ValueId>,
    names: FxHashMap<OpId, Symbol>,
    /// The functions that this half needs, and those among them that it does not have yet.
    named: FxHashSet<Symbol>,
    pending: Vec<Symbol>,
    types: OwnTypes,
    /// A predicate that was received for the control flow that comes next.
    predicate: Option<ValueId>,
}

/// A copy of each type, by its address: two threads that write the halves must not count references to the same one.
#[derive(Default)]
struct OwnTypes(FxHashMap<usize, Type>);

impl OwnTypes {
    fn own(&mut self, ty: &Type) -> Type {
        self.0.entry(std::ptr::from_ref(ty.kind()).addr()).or_insert_with(|| Type::new(ty.kind().clone())).clone()
    }
}

impl Projector<'_> {
    fn require(&mut self, function: &Symbol) {
        if self.named.insert(function.clone()) {
            self.pending.push(function.clone());
        }
    }

    fn mapped(&self, values: &[ValueId]) -> Values {
        let mut mapped = Values::from_slice(values);
        mapped.iter_mut().for_each(|value| *value = self.map[*value]);
        mapped
    }

    /// Makes an op whose results stand for `results`.
    fn emit(
        &mut self,
        kind: OpKind,
        operands: &[ValueId],
        results: &[ValueId],
        regions: &[RegionId],
        at: Location,
    ) -> OpId {
        let types = results.iter().map(|&result| self.types.own(self.plan.module.ty(result)));
        let op = self.half.new_op(kind, operands, types, regions, at);
        results.iter().zip(&self.half[op].results).for_each(|(&old, &new)| self.map[old] = new);
        op
    }

    /// Makes an empty region like `old`, whose arguments stand for `arguments`.
    fn open(&mut self, old: RegionId, arguments: &[ValueId]) -> RegionId {
        let source = &self.plan.module;
        let region = self.half.new_region(arguments.iter().map(|&argument| self.types.own(source.ty(argument))));
        arguments.iter().zip(&self.half[region].arguments).for_each(|(&old, &new)| self.map[old] = new);
        self.half[region].terminator = source[old].terminator.clone();
        self.half[region].location = source[old].location;
        region
    }

    fn copy_op(&mut self, id: OpId) -> OpId {
        let (source, old) = (&self.plan.module, &self.plan.module[id]);
        for_each_function(source, id, &mut |name| self.require(name));
        let regions: SmallVec<[RegionId; 2]> = old.regions.iter().map(|&inner| self.copy_region(inner)).collect();
        let new = self.emit(old.kind.clone(), &self.mapped(&old.operands), &old.results, &regions, old.location);
        self.half[new].attributes = old.attributes.clone();
        new
    }

    fn copy_region(&mut self, old: RegionId) -> RegionId {
        let source = &self.plan.module;
        let region = self.open(old, &source[old].arguments);
        let mut ops = Vec::with_capacity(source[old].ops.len());
        for &op in &source[old].ops {
            match source[op].kind {
                OpKind::Cluster { .. } => self.host_work(op, &mut ops),
                _ => ops.push(self.copy_op(op)),
            }
        }
        self.half[region].ops = ops;
        self.half[region].results = self.mapped(&source[old].results).into_vec();
        region
    }

    fn host_work(&mut self, cluster: OpId, ops: &mut Vec<OpId>) {
        let (source, op) = (&self.plan.module, &self.plan.module[cluster]);
        let body = op.regions[0];
        source[body].arguments.iter().zip(&op.operands).for_each(|(&inner, &outer)| self.map[inner] = self.map[outer]);
        self.steps(body, ops);
        op.results.iter().zip(&source[body].results).for_each(|(&outer, &inner)| self.map[outer] = self.map[inner]);
    }

    fn device_function(&mut self, cluster: OpId) {
        let body = self.plan.module[cluster].regions[0];
        let (mut arguments, mut results) = Default::default();
        for step in self.schedule[body].iter() {
            match step {
                Step::Launch(head) => arguments = self.launched(body, head),
                Step::Join(tail) => results = self.joined(body, tail),
                _ => {}
            }
        }
        let (region, mut ops) = (self.open(body, &arguments), Vec::new());
        self.steps(body, &mut ops);
        self.half[region].ops = ops;
        self.half[region].results = self.mapped(&results).into_vec();
        self.half.define(&self.names[&cluster], true, region);
    }

    fn launched(&self, body: RegionId, head: &[ValueId]) -> Values {
        let inputs = self.plan.module[body].arguments.iter();
        inputs.filter(|&&input| self.plan.demand.has[input].has(Side::Device)).chain(head).copied().collect()
    }

    fn joined(&self, body: RegionId, tail: &[ValueId]) -> Values {
        let results = self.plan.module[body].results.iter();
        let values = results.filter(|&&result| self.plan.returned_by(result) == Side::Device).chain(tail);
        let mut seen = FxHashSet::default();
        values.copied().filter(|&value| seen.insert(value)).collect()
    }

    fn steps(&mut self, region: RegionId, ops: &mut Vec<OpId>) {
        let (plan, schedule) = (self.plan, self.schedule);
        let owner = plan.nest.blocks[region].owner;
        let at = plan.module[owner].location;
        ops.reserve(schedule[region].len());
        for step in schedule[region].iter() {
            match step {
                &Step::Run(op, sides) if sides.has(self.side) => {
                    let new = match plan.shared(op) {
                        Some(flow) => self.twin(op, flow, ops),
                        None => self.copy_op(op),
                    };
                    ops.push(new);
                }
                Step::Message(message) if !(message.is_read_later && message.to == self.side) => {
                    ops.push(self.message(message));
                }
                &Step::Receive(sent_at) => match &schedule[region][sent_at] {
                    Step::Message(message) if message.to == self.side => ops.push(self.message(message)),
                    _ => {}
                },
                Step::Launch(head) if self.side == Side::Host => {
                    let kind = OpKind::Launch { function: self.names[&owner].clone() };
                    let launch = self.emit(kind, &self.mapped(&self.launched(region, head)), &[], &[], at);
                    self.half[launch].attributes = plan.module[owner].attributes.clone();
                    ops.push(launch);
                }
                Step::Join(tail) if self.side == Side::Host => {
                    ops.push(self.emit(OpKind::Join, &[], &self.joined(region, tail), &[], at));
                }
                _ => {}
            }
        }
    }

    fn message(&mut self, message: &Message) -> OpId {
        let (key, values, at) = (message.key.clone(), &message.values, self.plan.module[message.cause].location);
        if message.to != self.side {
            return self.emit(OpKind::Send { key }, &self.mapped(values), &[], &[], at);
        }
        let known = self.map[values[0]];
        let receive = self.emit(OpKind::Recv { key }, &[], values, &[], at);
        if message.steers {
            self.predicate = Some(std::mem::replace(&mut self.map[values[0]], known));
        }
        receive
    }

    /// This side's copy of a shared op.
    fn twin(&mut self, id: OpId, flow: Flow, before: &mut Vec<OpId>) -> OpId {
        let (plan, side) = (self.plan, self.side);
        let (source, old) = (&plan.module, &plan.module[id]);
        let mut operands = self.mapped(&plan.operands(id, flow, side));
        operands.extend(self.predicate.take());
        let kind = match &old.kind {
            OpKind::ManualComputation(manual) => {
                let kept = |shardings: &[Sharding], ports: &[ValueId]| {
                    let pairs = shardings.iter().zip(ports);
                    pairs.filter(|&(_, &port)| plan.demand.ports[port].has(side)).map(|(it, _)| it.clone()).collect()
                };
                OpKind::ManualComputation(Arc::new(ManualComputation {
                    in_shardings: kept(&manual.in_shardings, &source[old.regions[0]].arguments),
                    out_shardings: kept(&manual.out_shardings, &old.results),
                    manual_axes: manual.manual_axes.clone(),
                }))
            }
            kind => kind.clone(),
        };
        let new = self.emit(kind, &operands, &plan.kept(&old.results, &old.results, side), &[], old.location);
        self.half[new].attributes = old.attributes.clone();
        for &inner in &old.regions {
            let arguments = &source[inner].arguments;
            let ports = if matches!(flow, Flow::Loop { .. }) { &old.results[..] } else { arguments };
            let (region, mut ops) = (self.open(inner, &plan.kept(arguments, ports, side)), Vec::new());
            self.steps(inner, &mut ops);
            let results = self.mapped(&plan.yielded(id, inner, side)).into_iter().chain(self.predicate.take());
            (self.half[region].ops, self.half[region].results) = (ops, results.collect());
            self.half[new].regions.push(region);
        }
        if let OpKind::ManualComputation(manual) = &old.kind
            && let Some(mesh) = manual.mesh()
        {
            let mut builder = Builder::new(&mut self.half, old.location);
            builder.name_mesh(new, mesh);
            before.append(&mut builder.ops);
        }
        new
    }
}
