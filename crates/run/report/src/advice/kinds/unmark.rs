//! Dropping a host mark.
//!
//! JAX lets only marked work read what is in the host's memory, so such operands then have to be fetched.

use rustc_hash::FxHashSet;
use tandem_ir::{Module, OpId, Side, ValueMap};
use tandem_pipeline::internals::refusal;

use super::Change;
use super::offload::FETCH;
use crate::advice::host_memory::{HostMemory, new_move};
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
    let memory = HostMemory::of(module)?;
    let fetches = stretches.iter().any(|it| it.inputs(module).iter().any(|&value| memory.holds(value)));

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
    for input in stretch.inputs(module).into_iter().filter(|&input| memory.holds(input)) {
        match memory.original(input) {
            Some(original) => map.insert(input, original),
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
        let is_state = stretch.in_loop.is_some() && memory.holds(module[stretch.region].arguments[slot]);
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
