//! Finds loop state that never changes, and branch results that are the same whichever branch runs.
//!
//! Their readers read the original instead, so that it crosses at most once, where it was made.

use tandem_ir::{Aliases, Exactness, Module, RegionId, ValueId};

use crate::flow::{Flow, Slot, yields};

/// Adds what it finds to `aliases`. `copies` holds the same, and also sees through identities, which stay.
pub fn forward(module: &Module, region: RegionId, aliases: &mut Aliases, copies: &mut Aliases) {
    for &op in &module[region].ops {
        let Some(flow) = Flow::of(module, op) else {
            let traits = module.traits(op);
            if traits.exactness == Exactness::Identity && module[op].mark.is_none() && !traits.has_effect {
                copies.bind(&module[op].results, &module[op].operands);
            }
            continue;
        };
        module[op].regions.iter().for_each(|&inner| forward(module, inner, aliases, copies));
        let mut found: Vec<(ValueId, ValueId)> = Vec::new();
        match flow {
            Flow::Loop { .. } => {
                for slot in Slot::all(module, op) {
                    let next = copies.resolve(slot.next);
                    if next == slot.in_body || next == copies.resolve(slot.initial) {
                        found.extend([slot.in_condition, slot.in_body, slot.result].map(|old| (old, slot.initial)));
                    }
                }
            }
            // A value that two branches give is from outside both.
            Flow::Branch if module[op].regions.len() > 1 => {
                for (index, &result) in module[op].results.iter().enumerate() {
                    let mut given = yields(module, op, index).map(|value| copies.resolve(value));
                    let first = given.next().filter(|&first| given.all(|other| other == first));
                    found.extend(first.map(|first| (result, first)));
                }
            }
            Flow::Branch | Flow::Shards { .. } => {}
        }
        for (old, new) in found.into_iter().filter(|&(old, new)| module.ty(old) == module.ty(new)) {
            aliases.set(old, new);
            copies.set(old, new);
        }
    }
}
