//! The rule that *the next trip's operands are fetched during this one*.
//!
//! A host that only sends runs ahead by itself. One that also waits for the device in each trip cannot, so the fetch
//! moves one trip back, and its value becomes loop state:
//!
//! ```text
//! for i in 0..n:                  w = fetch(weights[0])
//!     w = fetch(weights[i])       for i in 0..n:
//!     store(layer(w))                 store(layer(w))
//!                                     w = fetch(weights[i + 1])
//! ```
//!
//! The last trip fetches one slice too many. That is harmless, since an index is clamped.

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{Aliases, EntitySet, Exactness, Module, OpId, RegionId, Side, ValueId, ValueMap};

use super::memory::{destination, side_of};
use crate::Sizes;
use crate::flow::{Flow, Slot};

/// No longer computation of an index is repeated.
const MOST_OPS: usize = 64;
/// What one loop may hold early, in pieces.
const MOST_PIECES: u64 = 16;

/// Returns whether any fetch moved. It leaves dead ops.
pub fn prefetch(module: &mut Module, region: RegionId, resident: &EntitySet<ValueId>, sizes: Sizes) -> bool {
    let (mut ops, mut changed) = (Vec::new(), false);
    for op in std::mem::take(&mut module[region].ops) {
        if let Some(flow) = Flow::of(module, op) {
            for inner in module[op].regions.clone() {
                changed |= prefetch(module, inner, resident, sizes);
            }
            if let Flow::Loop { body, .. } = flow
                && host_waits(module, body, resident)
            {
                let fetches = movable_fetches(module, op, body, sizes);
                changed |= !fetches.is_empty();
                move_back(module, op, &fetches, &mut ops);
            }
        }
        ops.push(op);
    }
    module[region].ops = ops;
    changed
}

/// Whether an op of the host's reads an array or a float that is not in its memory.
fn host_waits(module: &Module, body: RegionId, resident: &EntitySet<ValueId>) -> bool {
    let is_index = |value: ValueId| {
        module.ty(value).dims() == Some(&[]) && module.ty(value).element().is_some_and(|it| it.is_integer())
    };
    module[body].ops.iter().any(|&op| {
        (side_of(module, op) == Side::Host || module.traits(op).only_on == Some(Side::Host))
            && module[op].operands.iter().any(|&value| !resident.contains(value) && !is_index(value))
    })
}

/// For each, the ops of the body that it needs, in their order. The last is the fetch's op on the device.
fn movable_fetches(module: &Module, op: OpId, body: RegionId, sizes: Sizes) -> Vec<Vec<OpId>> {
    let places: FxHashMap<OpId, usize> = module[body].ops.iter().copied().zip(0..).collect();
    let state: FxHashMap<ValueId, Slot> = Slot::all(module, op).map(|slot| (slot.in_body, slot)).collect();
    // The exact ops and the state that a value is computed from, unless it needs anything else.
    let sources = |value: ValueId| {
        let (mut ops, mut slots, mut pending) = (FxHashSet::default(), Vec::new(), vec![value]);
        while let Some(value) = pending.pop() {
            slots.extend(state.get(&value));
            let Some(op) = module.producer(value).filter(|op| places.contains_key(op)) else { continue };
            let traits = module.traits(op);
            let is_exact = !matches!(traits.exactness, Exactness::Inexact | Exactness::Division);
            if !is_exact || traits.has_effect || traits.can_fail || ops.len() > MOST_OPS {
                return None;
            }
            if ops.insert(op) {
                pending.extend(&module[op].operands);
            }
        }
        Some((ops, slots))
    };
    let is_counter = |slot: &Slot| {
        module.ty(slot.in_body).dims() == Some(&[])
            && sources(slot.next).is_some_and(|(_, slots)| slots.iter().all(|it: &Slot| it.in_body == slot.in_body))
    };

    let (mut fetches, mut room) = (Vec::new(), sizes.piece_bytes.saturating_mul(MOST_PIECES));
    for &fetch in module[body].ops.iter().filter(|&&op| destination(module, op) == Some(Side::Device)) {
        let value = module[fetch].results[0];
        let bytes = module.ty(value).bytes().unwrap_or(0) as u64;
        if let Some((ops, slots)) = sources(value).filter(|_| (sizes.large_bytes..=room).contains(&bytes))
            && !slots.is_empty()
            && slots.iter().all(is_counter)
        {
            let mut ops: Vec<_> = ops.into_iter().collect();
            ops.sort_unstable_by_key(|op| places[op]);
            fetches.push(ops);
            room -= bytes;
        }
    }
    fetches
}

/// Adds the first trip's fetches to `before`.
fn move_back(module: &mut Module, op: OpId, fetches: &[Vec<OpId>], before: &mut Vec<OpId>) {
    if fetches.is_empty() {
        return;
    }
    let body = module[op].regions[1];
    let (mut first, mut next, mut aliases) = (ValueMap::default(), ValueMap::default(), Aliases::default());
    first.bind(&module[body].arguments, &module[op].operands);
    next.bind(&module[body].arguments, &module[body].results);
    let mut copied = FxHashSet::default();
    for ops in fetches {
        for &old in ops.iter().filter(|&&old| copied.insert(old)) {
            before.push(module.copy_op(None, old, &mut first));
            let again = module.copy_op(None, old, &mut next);
            module[body].ops.push(again);
        }
        let value = module[ops[ops.len() - 1]].results[0];
        let carried = module.add_loop_state(op, first.get(value), module.ty(value).clone());
        module[body].results.push(next.get(value));
        aliases.set(value, carried.in_body);
    }
    aliases.apply(module, body);
}
