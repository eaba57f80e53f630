//! Finds the host's work in a program that is not split yet, and has the edits that several kinds make to it.

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::op::Binary;
use tandem_ir::{
    Builder, ElementType, Exactness, Location, Module, Op, OpId, OpKind, RegionId, Side, Type, ValueId, ValueMap,
};
use tandem_partition::{Explanation, Reason};

use super::subject::line_of;

/// No longer computation of an index is followed.
const MOST_INDEX_VALUES: usize = 256;

/// The host work that one line of the program stands for, wherever it is called.
pub(super) struct Site {
    pub line: String,
    pub stretches: Vec<Stretch>,
}

/// One callback, or ops for the host that follow each other in a region.
#[derive(Clone)]
pub(super) struct Stretch {
    pub cause: Cause,
    pub region: RegionId,
    pub ops: Vec<OpId>,
    /// The loop whose body is the region.
    pub in_loop: Option<Loop>,
    /// How many loops are around it.
    pub depth: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    Callback,
    Marked,
    /// The chip cannot run it.
    Refused,
}

#[derive(Clone, Copy)]
pub(super) struct Loop {
    pub op: OpId,
    pub parent: RegionId,
}

/// In the program's order.
pub(super) fn stretches(module: &Module, explanation: &Explanation) -> Vec<Stretch> {
    let is_refusal = |reason: &Reason| {
        matches!(reason, Reason::HostOnly | Reason::Refused(_) | Reason::DataDependentShape | Reason::Tied(_))
    };
    let refused = explanation.host_ops.iter().filter(|op| is_refusal(&op.reason)).map(|op| op.site.location.offset);
    let mut search = Search { module, refused: refused.collect(), found: Vec::new() };
    module.entry().into_iter().for_each(|entry| search.region(entry.body, None, None));
    search.found
}

/// Those in the most loops first.
pub(super) fn sites(module: &Module, stretches: &[Stretch]) -> Vec<Site> {
    let (mut sites, mut index) = (Vec::new(), FxHashMap::default());
    for stretch in stretches {
        let line = line_of(module, stretch.ops[0]);
        let at = *index.entry(line.clone()).or_insert(sites.len());
        if at == sites.len() {
            sites.push(Site { line, stretches: Vec::new() });
        }
        sites[at].stretches.push(stretch.clone());
    }
    sites.sort_by_key(|site| std::cmp::Reverse(site.stretches.iter().map(|stretch| stretch.depth).max()));
    sites
}

struct Search<'a> {
    module: &'a Module,
    /// Offsets in the text.
    refused: FxHashSet<u32>,
    found: Vec<Stretch>,
}

impl Search<'_> {
    /// `depth` is `None` outside clusters, where all work is the host's anyway.
    fn region(&mut self, region: RegionId, in_loop: Option<Loop>, depth: Option<usize>) {
        let (module, mut previous, mut constants) = (self.module, None, FxHashSet::default());
        for &op in &module[region].ops {
            let cause = self.cause(op).filter(|_| depth.is_some());
            // The frameworks write unmarked constants, and broadcasts of them, in the midst of marked ops.
            let is_constant = |value: &ValueId| constants.contains(value) || module.constant(*value).is_some();
            if cause.is_none() && module[op].regions.is_empty() && module[op].operands.iter().all(is_constant) {
                constants.extend(module[op].results.iter().copied());
                continue;
            }
            match (cause, self.found.last_mut()) {
                (Some(Cause::Marked | Cause::Refused), Some(last)) if cause == previous => last.ops.push(op),
                (Some(Cause::Callback), Some(last)) if cause == previous && continues(module, last, op) => {
                    last.ops.push(op)
                }
                (Some(cause), _) => {
                    self.found.push(Stretch { cause, region, ops: vec![op], in_loop, depth: depth.unwrap_or(0) });
                }
                (None, _) => self.enter(op, region, depth),
            }
            previous = cause;
        }
    }

    fn enter(&mut self, op: OpId, parent: RegionId, depth: Option<usize>) {
        let module = self.module;
        for (index, &inner) in module[op].regions.iter().enumerate() {
            match module[op].kind {
                OpKind::While => {
                    self.region(inner, (index == 1).then_some(Loop { op, parent }), depth.map(|it| it + 1))
                }
                OpKind::Cluster { .. } => self.region(inner, None, depth.or(Some(0))),
                ref kind if kind.is_control_flow() => self.region(inner, None, depth),
                _ => {}
            }
        }
    }

    fn cause(&self, id: OpId) -> Option<Cause> {
        let op = &self.module[id];
        match op.kind {
            OpKind::HostCall(_) => Some(Cause::Callback),
            _ if self.refused.contains(&op.location.offset) && !op.kind.is_control_flow() => Some(Cause::Refused),
            _ => (op.mark == Some(Side::Host)).then_some(Cause::Marked),
        }
    }
}

/// For a TPU, JAX writes one callback as a transfer for each operand, and then one for each result.
fn continues(module: &Module, callback: &Stretch, next: OpId) -> bool {
    let is_transfer =
        |op: &Op| matches!(&op.kind, OpKind::HostCall(call) if tandem_jax::channel_of(&call.name).is_some());
    let (last, next) = (&module[callback.ops[callback.ops.len() - 1]], &module[next]);
    let starts_another = !last.results.is_empty() && !next.operands.is_empty();
    is_transfer(last) && is_transfer(next) && last.location.origin == next.location.origin && !starts_another
}

impl Stretch {
    pub(super) fn noun(&self) -> &'static str {
        if self.cause == Cause::Callback { "the callback" } else { "the host's work" }
    }

    /// What it reads of other ops.
    pub(super) fn inputs(&self, module: &Module) -> Vec<ValueId> {
        let mut seen: FxHashSet<_> = self.results(module).collect();
        self.ops.iter().flat_map(|&op| module.inputs(op)).filter(|&value| seen.insert(value)).collect()
    }

    /// What other ops read of it.
    pub(super) fn outputs(&self, module: &Module) -> Vec<ValueId> {
        let own: FxHashSet<_> = self.ops.iter().collect();
        let others = module[self.region].ops.iter().filter(|op| !own.contains(op));
        let mut read: FxHashSet<_> = others.flat_map(|&op| module.inputs(op)).collect();
        read.extend(&module[self.region].results);
        self.results(module).filter(|value| read.contains(value)).collect()
    }

    pub(super) fn results(&self, module: &Module) -> impl Iterator<Item = ValueId> {
        self.ops.iter().flat_map(|&op| module[op].results.iter().copied())
    }

    pub(super) fn location(&self, module: &Module) -> Location {
        module[self.ops[0]].location
    }

    /// Puts these ops in its place.
    pub(super) fn replace(&self, module: &mut Module, ops: Vec<OpId>) -> Option<()> {
        let (listed, own): (_, FxHashSet<_>) = (&mut module[self.region].ops, self.ops.iter().collect());
        let last = listed.iter().rposition(|op| own.contains(op))?;
        listed.splice(last..=last, ops);
        listed.retain(|op| !own.contains(op));
        Some(())
    }
}

pub(super) fn copy_ops(module: &mut Module, ops: &[OpId], map: &mut ValueMap) -> Vec<OpId> {
    ops.iter().map(|&op| module.copy_op(None, op, map)).collect()
}

impl Loop {
    pub(super) fn body(self, module: &Module) -> RegionId {
        module[self.op].regions[1]
    }

    pub(super) fn run_first(self, module: &mut Module, ops: Vec<OpId>) {
        let listed = &mut module[self.parent].ops;
        let at = listed.iter().position(|&op| op == self.op).expect("a loop is in its parent");
        listed.splice(at..at, ops);
    }

    /// Adds state, and returns its value in the body. The caller adds its next value to the body's results.
    pub(super) fn add_state(self, module: &mut Module, initial: ValueId) -> ValueId {
        module.add_loop_state(self.op, initial, module.ty(initial).clone()).in_body
    }

    /// Like [`Loop::add_state`], starting from zeros. `None` for a type that has none.
    pub(super) fn add_zeroed_state(self, module: &mut Module, ty: &Type) -> Option<ValueId> {
        let (element, dims) = (ty.element().filter(|&it| it != ElementType::String)?, ty.static_dims()?);
        let mut builder = Builder::new(module, module[self.op].location);
        let zero = builder.splat(element, &[], 0.0);
        let zeros = if dims.is_empty() { zero } else { builder.broadcast(zero, dims, &[]) };
        let ops = builder.ops;
        self.run_first(module, ops);
        Some(self.add_state(module, zeros))
    }

    /// Adds state that counts the trips from 0, and returns its value in the body.
    pub(super) fn add_counter(self, module: &mut Module) -> ValueId {
        let counter = self.add_zeroed_state(module, &Type::tensor(ElementType::I32, &[])).expect("an i32 has a zero");
        let (body, location) = (self.body(module), module[self.op].location);
        let mut builder = Builder::new(module, location);
        let one = builder.splat_like(counter, 1.0);
        let next = builder.binary(Binary::Add, counter, one);
        let ops = builder.ops;
        module[body].ops.extend(ops);
        module[body].results.push(next);
        counter
    }

    /// If these values follow from the loop's counters alone, and so are known for any trip in advance: the ops of the
    /// body that compute them and the counters' next values, in order.
    pub(super) fn index_ops(self, module: &Module, values: &[ValueId]) -> Option<Vec<OpId>> {
        let body = &module[self.body(module)];
        let inside: FxHashSet<_> = body.ops.iter().collect();
        let (mut pending, mut seen, mut needed) = (values.to_vec(), FxHashSet::default(), FxHashSet::default());
        while let Some(value) = pending.pop() {
            if !seen.insert(value) {
                continue;
            }
            if let Some(slot) = body.arguments.iter().position(|&argument| argument == value) {
                let ty = module.ty(value);
                let is_counter = ty.dims() == Some(&[]) && ty.element().is_some_and(|element| element.is_integer());
                if !is_counter && body.results[slot] != value {
                    return None;
                }
                pending.push(body.results[slot]);
            } else if let Some(op) = module.producer(value).filter(|op| inside.contains(op)) {
                let traits = module.traits(op);
                if traits.exactness == Exactness::Inexact || traits.has_effect || seen.len() > MOST_INDEX_VALUES {
                    return None;
                }
                needed.insert(op);
                pending.extend(&module[op].operands);
            }
        }
        Some(body.ops.iter().copied().filter(|op| needed.contains(op)).collect())
    }
}
