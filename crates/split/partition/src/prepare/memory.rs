//! The rule that *a value in the host's memory stays there*, with the slices and updates of it.
//!
//! A move to the host's memory is an identity that the host runs. A move back becomes a *fetch*: an identity on the host,
//! and then one on the device. So the value crosses exactly there, and the device never holds what it was cut from.

use rustc_hash::FxHashMap;
use tandem_ir::{Aliases, Attributes, EntitySet, Exactness, Module, OpId, OpKind, RegionId, Side, ValueId};

use crate::flow::{Flow, Slot, yields};

/// The memory that an op moves its operand to.
#[inline]
pub fn destination(module: &Module, op: OpId) -> Option<Side> {
    module[op].attributes.memory().filter(|_| module.traits(op).exactness == Exactness::Identity)
}

/// The side that an op asks for, by the memory that it writes or else by its mark.
pub fn side_of(module: &Module, op: OpId) -> Side {
    destination(module, op).or(module[op].mark).unwrap_or(Side::Device)
}

/// Adds a cluster's values that are in the host's memory to `resident`, and spells out its fetches.
pub fn settle(module: &mut Module, body: RegionId, aliases: &mut Aliases, resident: &mut EntitySet<ValueId>) {
    // Either side may return a result, so one that is bound for the chip's memory need not cross first.
    for at in 0..module[body].results.len() {
        while let Some(op) = module.producer(module[body].results[at])
            && destination(module, op) == Some(Side::Device)
        {
            module[body].results[at] = module[op].operands[0];
        }
    }
    let mut spread = Spread::default();
    spread.region(module, body);
    while let Some(value) = spread.pending.pop() {
        if resident.insert(value) {
            spread.pending.extend(spread.heirs.remove(&value).unwrap_or_default());
        }
    }
    rewrite(module, body, aliases, resident);
    aliases.apply(module, body);
}

#[derive(Default)]
struct Spread {
    pending: Vec<ValueId>,
    /// The values that are in the host's memory if the key is.
    heirs: FxHashMap<ValueId, Vec<ValueId>>,
}

impl Spread {
    fn pass(&mut self, from: ValueId, to: &[ValueId]) {
        self.heirs.entry(from).or_default().extend(to);
    }

    fn region(&mut self, module: &Module, region: RegionId) {
        for &op in &module[region].ops {
            match Flow::of(module, op) {
                Some(flow) => self.flow(module, op, flow),
                None => self.op(module, op),
            }
        }
    }

    fn flow(&mut self, module: &Module, op: OpId, flow: Flow) {
        module[op].regions.iter().for_each(|&inner| self.region(module, inner));
        if let Flow::Loop { .. } = flow {
            for slot in Slot::all(module, op) {
                self.pass(slot.initial, &[slot.in_condition, slot.in_body]);
                self.pass(slot.next, &[slot.in_condition, slot.in_body, slot.result]);
            }
            return;
        }
        for (index, &result) in module[op].results.iter().enumerate() {
            yields(module, op, index).for_each(|given| self.pass(given, &[result]));
        }
        if let Flow::Shards { body } = flow {
            module[op]
                .operands
                .iter()
                .zip(&module[body].arguments)
                .for_each(|(&whole, &part)| self.pass(whole, &[part]));
        }
    }

    fn op(&mut self, module: &Module, id: OpId) {
        let op = &module[id];
        let moves_data = matches!(module.traits(id).exactness, Exactness::Movement | Exactness::Identity);
        match destination(module, id) {
            Some(Side::Host) => self.pending.extend(&op.results),
            Some(Side::Device) => {}
            None if op.kind == OpKind::OptimizationBarrier => {
                op.operands.iter().zip(&op.results).for_each(|(&operand, &result)| self.pass(operand, &[result]));
            }
            None if op.mark.map_or(moves_data, |side| side == Side::Host) => {
                // A scalar after the first operand is an index or a filler.
                let is_data = |&(index, &value): &(usize, &ValueId)| index == 0 || module.ty(value).dims() != Some(&[]);
                op.operands.iter().enumerate().filter(is_data).for_each(|(_, &value)| self.pass(value, &op.results));
            }
            None => {}
        }
    }
}

fn rewrite(module: &mut Module, region: RegionId, aliases: &mut Aliases, resident: &mut EntitySet<ValueId>) {
    let mut ops = Vec::with_capacity(module[region].ops.len());
    for op in std::mem::take(&mut module[region].ops) {
        if Flow::of(module, op).is_some() {
            module[op].regions.clone().into_iter().for_each(|inner| rewrite(module, inner, aliases, resident));
        } else if module[op].kind == OpKind::OptimizationBarrier {
            bypass(module, op, aliases, resident);
        } else if destination(module, op) == Some(Side::Device) {
            if resident.contains(module[op].operands[0]) && module[op].mark != Some(Side::Host) {
                let read = module.copy_op(None, op, &mut Default::default());
                module[read].attributes.set(Attributes::MEMORY, Attributes::memory_of(Side::Host));
                module[op].operands[0] = module[read].results[0];
                resident.insert(module[read].results[0]);
                ops.push(read);
            } else {
                module[op].attributes.remove(Attributes::MEMORY);
            }
        }
        ops.push(op);
    }
    module[region].ops = ops;
}

/// Takes the host's values out of a barrier. The chip's compiler cannot see through their transfers anyway.
fn bypass(module: &mut Module, barrier: OpId, aliases: &mut Aliases, resident: &EntitySet<ValueId>) {
    let pairs = module[barrier].operands.iter().copied().zip(module[barrier].results.iter().copied());
    let (around, through): (Vec<_>, Vec<_>) = pairs.partition(|&(operand, _)| resident.contains(operand));
    if !around.is_empty() {
        around.into_iter().for_each(|(operand, result)| aliases.set(result, operand));
        let (operands, results): (Vec<_>, Vec<_>) = through.into_iter().unzip();
        module[barrier].operands = operands.into();
        module[barrier].attributes.remove(tandem_ir::op::Sharding::STATED);
        module.set_results(barrier, &results);
    }
}
