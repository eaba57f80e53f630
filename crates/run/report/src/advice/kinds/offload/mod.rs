//! Keeping in the host's memory what the chip needs only now and then: an optimizer's state, the weights of layers that
//! are scanned, and the inputs of layers under `jax.checkpoint`.

mod moves;

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{Attribute, Definition, ElementType, Module, OpId, OpKind, RegionId, ValueId};
use tandem_jax::attributes::{ALIAS, MEMORY_KIND};

use self::moves::Moves;
use super::Change;
use crate::advice::arguments::{Port, Signature, set_on_argument, set_on_result};
use crate::advice::subject::{Readers, line_of};
use crate::units::short;

const PINNED: &str = "`memory_kind=\"pinned_host\"`";
pub(super) const FETCH: &str = "`jax.device_put(x, jax.memory.Space.Device)`";
/// No longer update of an argument is followed.
const MOST_UPDATE_VALUES: usize = 512;
/// Smaller activations stay on the chip.
const LARGE_BYTES: usize = 1 << 20;

pub(in crate::advice) fn propose(signature: &Signature) -> Vec<Change> {
    let readers = Readers::within(signature.module, signature.cluster);
    let changes = [state(signature, &readers), weights(signature, &readers), activations(signature, &readers)];
    changes.into_iter().flatten().collect()
}

/// The arrays that the user passes in the chip's memory.
fn arrays<'s>(signature: &'s Signature) -> impl Iterator<Item = (usize, &'s Port)> {
    let ports = signature.pytrees().into_iter().flatten().map(|at| (at, &signature.arguments[at]));
    ports.filter(|(_, port)| !port.is_on_host() && port.ty.count().is_some_and(|count| count > 1))
}

fn state(signature: &Signature, readers: &Readers) -> Option<Change> {
    let mut free: FxHashMap<_, _> = signature.results.iter().map(|result| result.value).zip(0..).collect();
    let mut pairs = Vec::new();
    for (at, port) in arrays(signature) {
        // The nearest result of its type is its own next value. The weights that it updates are further on.
        let reached = update_of(signature.module, readers, port.value).unwrap_or_default();
        let mut alike = reached.iter().filter(|&&value| *signature.module.ty(value) == port.ty);
        pairs.extend(alike.find_map(|value| free.remove(value)).map(|result| (at, result)));
    }
    let chosen: Vec<_> = pairs.iter().map(|&(at, _)| at).collect();
    let names = signature.describe(Some(&chosen).filter(|it| !it.is_empty())?, |_| true);
    let sentence = format!("Offload {names}: {PINNED} going in and in `out_shardings`, and {FETCH} to read.");
    let donated: Vec<_> = signature.arguments.iter().map(Port::is_donated).collect();
    Some(Change::new("offload", sentence, move |module| {
        let mut moves = Moves::new(module)?;
        for &(at, result) in &pairs {
            pin_argument(&mut moves, at)?;
            set_on_result(moves.module, result, MEMORY_KIND, Attribute::string("pinned_host"))?;
            if donated[at] {
                set_on_argument(moves.module, at, ALIAS, Attribute::integer(result as i64, ElementType::I32))?;
            }
        }
        moves.finish(&pairs.iter().map(|&(_, result)| result).collect())
    }))
}

/// All that follows from an argument, the nearest first, unless some product or other heavy op reads any of it.
fn update_of(module: &Module, readers: &Readers, argument: ValueId) -> Option<Vec<ValueId>> {
    use OpKind as K;
    let (mut pending, mut seen, mut reached) = (VecDeque::from([argument]), FxHashSet::default(), Vec::new());
    while let Some(value) = pending.pop_front() {
        for &(reader, index) in readers.of(value) {
            let op = &module[reader];
            let next = match op.kind {
                K::While => vec![op.results[index], module[op.regions[1]].arguments[index]],
                K::Unary(_) | K::Binary(_) | K::Compare(..) | K::Select | K::Clamp | K::Convert => op.results.to_vec(),
                K::Sharding(_) | K::Reduce { .. } | K::BroadcastInDim { .. } => op.results.to_vec(),
                _ => return None,
            };
            let fresh: Vec<_> = next.into_iter().filter(|&value| seen.insert(value)).collect();
            reached.extend(&fresh);
            pending.extend(fresh);
        }
        if reached.len() > MOST_UPDATE_VALUES {
            return None;
        }
    }
    Some(reached)
}

fn weights(signature: &Signature, readers: &Readers) -> Option<Change> {
    let module = signature.module;
    let scanned: Vec<_> =
        arrays(signature).filter_map(|(at, port)| Some((at, scan_of(module, readers, port.value)?))).collect();
    let (line, chosen) = (line_of(module, scanned.first()?.1), Vec::from_iter(scanned.iter().map(|&(at, _)| at)));
    let names = signature.describe(&chosen, |_| true);
    let sentence = format!("Offload {names} with {PINNED}, and read each slice in the loop at {line} with {FETCH}.");
    let change = Change::new("offload", sentence, move |module| {
        let mut moves = Moves::new(module)?;
        chosen.iter().try_for_each(|&at| pin_argument(&mut moves, at))?;
        moves.finish(&FxHashSet::default())
    });
    Some(change.at(&line))
}

/// A loop that reads an array one slice at a time, if nothing else is done with the array.
fn scan_of(module: &Module, readers: &Readers, array: ValueId) -> Option<OpId> {
    let mut found = None;
    for &(reader, index) in readers.of(array) {
        let body = &module[*module[reader].regions.get(1).filter(|_| module[reader].kind == OpKind::While)?];
        let inside = body.arguments[index];
        let is_slice =
            |&(op, index): &(OpId, usize)| matches!(module[op].kind, OpKind::DynamicSlice { .. }) && index == 0;
        if body.results[index] != inside {
            return None;
        }
        let is_sliced = !readers.of(inside).is_empty() && readers.of(inside).iter().all(is_slice);
        found = found.or(Some(if is_sliced { reader } else { scan_of(module, readers, inside)? }));
    }
    found
}

fn pin_argument(moves: &mut Moves, at: usize) -> Option<()> {
    set_on_argument(moves.module, at, MEMORY_KIND, Attribute::string("pinned_host"))?;
    moves.argument(at)
}

/// An operand of an op in a region.
type Use = (RegionId, OpId, usize);

fn activations(signature: &Signature, readers: &Readers) -> Option<Change> {
    let (module, mut uses) = (signature.module, Vec::new());
    saved_inputs(module, readers, signature.cluster, &mut uses);
    let &(_, first, index) = uses.first()?;
    let (line, ty) = (line_of(module, first), short(module.ty(module[first].operands[index])));
    let sentence = format!(
        "Offload the layers' inputs ({ty}) that are saved at {line}: name them with `checkpoint_name`, and give \
         `jax.checkpoint` the policy `save_and_offload_only_these_names`."
    );
    let change = Change::new("offload", sentence, move |module| {
        let mut moves = Moves::new(module)?;
        uses.iter().try_for_each(|&(region, op, index)| moves.operand(region, op, index))?;
        moves.finish(&FxHashSet::default())
    });
    Some(change.at(&line))
}

/// What `jax.checkpoint` keeps for the backward pass: in a scan as a stack, and otherwise as an operand of a barrier.
fn saved_inputs(module: &Module, readers: &Readers, region: RegionId, found: &mut Vec<Use>) {
    let is_large = |value: ValueId| module.ty(value).bytes().is_some_and(|bytes| bytes >= LARGE_BYTES);
    // Values of the backward pass, as far as barriers tell.
    let mut backward = FxHashSet::default();
    for &id in &module[region].ops {
        let op = &module[id];
        if op.kind == OpKind::While {
            let is_stack = |&at: &usize| is_large(op.results[at]) && scan_of(module, readers, op.results[at]).is_some();
            let stacks: Vec<_> = (0..op.results.len()).filter(is_stack).collect();
            // If the loop saves more than its state, it has no checkpoint, or one with a policy of its own.
            if stacks.iter().all(|&at| stacks_state(module, op.regions[1], at)) {
                found.extend(stacks.into_iter().map(|at| (region, id, at)));
            }
            saved_inputs(module, readers, op.regions[1], found);
        } else if op.kind == OpKind::OptimizationBarrier {
            let is_saved = |&(_, &value): &(usize, &ValueId)| {
                let is_computed = module.producer(value).is_some_and(|op| module[op].attributes.memory().is_none());
                is_large(value) && is_computed && readers.of(value)[0].0 != id && !backward.contains(&value)
            };
            found.extend(op.operands.iter().enumerate().filter(is_saved).map(|(at, _)| (region, id, at)));
        }
        if op.kind == OpKind::OptimizationBarrier || op.operands.iter().any(|value| backward.contains(value)) {
            backward.extend(op.results.iter().copied());
        }
    }
}

/// Whether each trip writes into this piece of a loop's state the value that another piece had.
fn stacks_state(module: &Module, body: RegionId, slot: usize) -> bool {
    let update = module.producer(module[body].results[slot]).map(|op| &module[op]);
    let Some(update) = update.filter(|op| op.kind == OpKind::DynamicUpdateSlice) else { return false };
    let mut value = update.operands[1];
    while let Some(op) = module.producer(value).map(|op| &module[op])
        && matches!(op.kind, OpKind::Reshape | OpKind::BroadcastInDim { .. })
    {
        value = op.operands[0];
    }
    matches!(module[value].definition, Definition::Argument(region, _) if region == body)
}
