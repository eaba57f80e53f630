//! Which values are in the host's memory, and the moves that take them there and back.

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{Attributes, Definition, Exactness, Location, Module, OpId, OpKind, Side, ValueId};
use tandem_jax::attributes::is_on_host;

#[derive(Default)]
pub(super) struct HostMemory {
    values: FxHashSet<ValueId>,
    /// Those that the program copies from a value of the chip, with that value.
    sent: FxHashMap<ValueId, ValueId>,
}

impl HostMemory {
    /// What a program keeps there, apart from the results of marked work.
    pub(super) fn of(module: &Module) -> Option<Self> {
        let (entry, mut memory) = (module.entry().ok()?, Self::default());
        let is_pinned = |value: ValueId| match module[value].definition {
            Definition::Argument(region, at) if region == entry.body => {
                entry.argument_attributes.get(at as usize).is_some_and(is_on_host)
            }
            _ => false,
        };
        module.walk(entry.body, &mut |id| {
            let op = &module[id];
            match op.attributes.memory() {
                Some(Side::Host) => {
                    if !memory.holds(op.operands[0]) && !is_pinned(op.operands[0]) {
                        memory.sent.insert(op.results[0], op.operands[0]);
                    }
                    memory.add(op.results[0]);
                }
                Some(Side::Device) => {}
                None if matches!(op.kind, OpKind::While | OpKind::ManualComputation(_)) => memory.follow(module, id),
                None => {
                    let moves_data = matches!(module.traits(id).exactness, Exactness::Movement | Exactness::Identity);
                    if moves_data && op.mark.is_none() {
                        memory.follow(module, id);
                    }
                }
            }
        });
        Some(memory)
    }

    pub(super) fn holds(&self, value: ValueId) -> bool {
        self.values.contains(&value)
    }

    /// The chip's value that this one is a copy of.
    pub(super) fn original(&self, value: ValueId) -> Option<ValueId> {
        self.sent.get(&value).copied()
    }

    /// Their positions.
    pub(super) fn held_operands(&self, module: &Module, op: OpId) -> Vec<usize> {
        (0..module[op].operands.len()).filter(|&at| self.holds(module[op].operands[at])).collect()
    }

    pub(super) fn add(&mut self, value: ValueId) {
        self.values.insert(value);
    }

    /// Adds what an op makes of its operands, if it leaves them in the memory that they are in.
    pub(super) fn follow(&mut self, module: &Module, id: OpId) {
        let op = &module[id];
        for at in self.held_operands(module, id) {
            let inside = op.regions.iter().map(|&inner| module[inner].arguments[at]);
            match op.kind {
                OpKind::While => self.values.extend(inside.chain([op.results[at]])),
                OpKind::ManualComputation(_) => self.values.extend(inside),
                OpKind::OptimizationBarrier => self.add(op.results[at]),
                _ if at == 0 => self.values.extend(&op.results),
                _ => {}
            }
        }
    }
}

/// Adds to `ops` what `jax.device_put` to a side's memory is imported as, and returns its result.
pub(super) fn new_move(
    module: &mut Module,
    side: Side,
    value: ValueId,
    location: Location,
    ops: &mut Vec<OpId>,
) -> ValueId {
    let op = module.new_op(OpKind::Convert, &[value], [module.ty(value).clone()], &[], location);
    module[op].attributes.set(Attributes::MEMORY, Attributes::memory_of(side));
    ops.push(op);
    module[op].results[0]
}
