//! Dropping a host mark.
//!
//! JAX lets only marked work read what is in the host's memory, so such operands then have to be fetched.

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{Definition, Exactness, Module, OpId, OpKind, RegionId, Side, ValueId, ValueMap};
use tandem_jax::attributes::is_on_host;
use tandem_pipeline::internals::refusal;

use super::Change;
use super::offload::{FETCH, new_move};
use crate::advice::host_work::{Cause, Site, Stretch, copy_ops};
use crate::units::first_of;

const LINES_SHOWN: usize = 3;

pub(in crate::advice) fn propose(module: &Module, site: &Site) -> Option<Change> {
    of_sites(module, &[site])
}

/// Where several marks share a round trip, dropping one of them saves little.
pub(in crate::advice) fn all(module: &Module, sites: &[Site]) -> Option<Change> {
    let marked: Vec<_> = sites.iter().filter(|site| site.stretches.iter().any(|it| can_move(module, it))).collect();
    (marked.len() > 1).then(|| of_sites(module, &marked))?
}

/// Whether it is on the host for its mark alone.
fn can_move(module: &Module, stretch: &Stretch) -> bool {
    let chip_can_run = |&op: &OpId| {
        let traits = module.traits(op);
        traits.only_on != Some(Side::Host) && !traits.data_dependent_shape && refusal(module, op).is_none()
    };
    stretch.cause == Cause::Marked && stretch.ops.iter().all(chip_can_run)
}

fn of_sites(module: &Module, sites: &[&Site]) -> Option<Change> {
    let stretches: Vec<_> =
        sites.iter().flat_map(|site| &site.stretches).filter(|it| can_move(module, it)).cloned().collect();
    if stretches.is_empty() {
        return None;
    }
    let memory = HostMemory::of(module, module.entry().ok()?.body);
    let fetches = stretches.iter().any(|it| it.inputs(module).iter().any(|value| memory.values.contains(value)));

    let lines = first_of(sites.iter().map(|site| site.line.clone()), LINES_SHOWN);
    let marks = if sites.len() == 1 { "mark on the work" } else { "marks on all the work" };
    let sentence = format!("Drop the host {marks} at {lines}, so that the chip does it.");
    let change = Change::new("unmark", sentence, move |module| {
        stretches.iter().try_for_each(|stretch| unmark(module, stretch, &memory))
    });
    let change = if let [only] = sites { change.at(&only.line) } else { change };
    Some(if fetches {
        change.noting(format!("Send no operand to the host, and read those there with {FETCH}."))
    } else {
        change
    })
}

fn unmark(module: &mut Module, stretch: &Stretch, memory: &HostMemory) -> Option<()> {
    let (location, mut ops, mut map) = (stretch.location(module), Vec::new(), ValueMap::default());
    for input in stretch.inputs(module).into_iter().filter(|input| memory.values.contains(input)) {
        match memory.sent.get(&input) {
            Some(&original) => map.insert(input, original),
            None => map.insert(input, new_move(module, Side::Device, input, location, &mut ops)),
        }
    }
    let work = copy_ops(module, &stretch.ops, &mut map);
    clear_marks(module, &work);
    ops.extend(work);

    // Loop state that was in the host's memory stays there.
    let (outputs, mut renamed) = (stretch.outputs(module), ValueMap::default());
    renamed.bind(&outputs, &map.all(&outputs));
    for (slot, next) in module[stretch.region].results.clone().into_iter().enumerate() {
        let is_state = stretch.in_loop.is_some() && memory.values.contains(&module[stretch.region].arguments[slot]);
        if is_state && outputs.contains(&next) {
            module[stretch.region].results[slot] = new_move(module, Side::Host, map.get(next), location, &mut ops);
        }
    }
    stretch.replace(module, ops)?;
    module.rename(stretch.region, &renamed);
    Some(())
}

/// JAX marks the ops of a marked call too. Another marked call of the same function still has its own mark.
fn clear_marks(module: &mut Module, ops: &[OpId]) {
    let (mut pending, mut seen) = (ops.to_vec(), FxHashSet::default());
    while let Some(op) = pending.pop() {
        module[op].mark.take_if(|side| *side == Side::Host);
        let callees = module[op].kind.functions().filter_map(|name| Some(module.function(name)?.body));
        for region in module[op].regions.iter().copied().chain(callees).filter(|&region| seen.insert(region)) {
            pending.extend(&module[region].ops);
        }
    }
}

/// What a program keeps in the host's memory, apart from the results of marked work.
#[derive(Default)]
struct HostMemory {
    values: FxHashSet<ValueId>,
    /// Those that are copies of a value of the chip, with that value.
    sent: FxHashMap<ValueId, ValueId>,
}

impl HostMemory {
    fn of(module: &Module, entry: RegionId) -> Self {
        let mut memory = Self::default();
        let pinned = |value: ValueId| match module[value].definition {
            Definition::Argument(region, at) if region == entry => is_pinned_argument(module, at as usize),
            _ => false,
        };
        module.walk(entry, &mut |id| {
            let op = &module[id];
            let held: Vec<_> = (0..op.operands.len()).filter(|&at| memory.values.contains(&op.operands[at])).collect();
            match op.attributes.memory() {
                Some(Side::Host) => {
                    memory.values.insert(op.results[0]);
                    if held.is_empty() && !pinned(op.operands[0]) {
                        memory.sent.insert(op.results[0], op.operands[0]);
                    }
                }
                Some(Side::Device) => {}
                None if matches!(op.kind, OpKind::While | OpKind::ManualComputation(_)) => {
                    for at in held {
                        memory.values.extend(op.regions.iter().map(|&inner| module[inner].arguments[at]));
                        memory.values.extend(op.results.get(at).filter(|_| op.kind == OpKind::While));
                    }
                }
                None => {
                    let moves_data = matches!(module.traits(id).exactness, Exactness::Movement | Exactness::Identity);
                    if moves_data && op.mark.is_none() && held.first() == Some(&0) {
                        memory.values.extend(&op.results);
                    }
                }
            }
        });
        memory
    }
}

fn is_pinned_argument(module: &Module, at: usize) -> bool {
    let attributes = module.entry().ok().and_then(|entry| entry.argument_attributes.get(at));
    attributes.is_some_and(is_on_host)
}
