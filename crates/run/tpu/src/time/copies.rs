//! Arguments and results are no messages, but they too cross the link if they are not where they are needed.
//!
//! | Value | Crosses |
//! |---|---|
//! | What the host launches the device with, if it made it or has it in its memory | Before the device starts |
//! | An argument in the chip's memory that the host reads | At once if it is read before the launch, or else after it |
//! | What the device returns, if the host reads it or keeps it | At the join |
//! | A result for the chip's memory that the host makes | Once it is made, while the host goes on |

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{Attributes, Module, OpId, OpKind, RegionId, ValueId};

use super::{Seconds, charge};
use crate::Chip;
use crate::local::Site;
use crate::ports::{Ports, original};

/// Notes on each launch and join what it copies, and charges the host with the copies that it must wait for.
///
/// Returns the bytes of the arguments that cross after the launch.
pub(super) fn charge_copies(
    host: &mut Module,
    body: RegionId,
    ports: &Ports,
    seconds: &mut Seconds,
    chip: &Chip,
) -> u64 {
    let ops = host.all_ops();
    let is_launch = |op: OpId| matches!(host[op].kind, OpKind::Launch { .. });
    if !ops.iter().any(|&op| is_launch(op)) {
        return 0;
    }
    let on_host: FxHashSet<_> = ports.on_host().collect();
    // The values that the host computes with, each with whether it does so before the launch.
    let (mut read, mut is_early) = (FxHashMap::default(), true);
    let is_launched_once =
        ops.iter().filter(|&&op| is_launch(op)).count() == 1 && host[body].ops.iter().any(|&op| is_launch(op));
    for &op in &ops {
        is_early &= !(is_launch(op) && is_launched_once);
        for &operand in host[op].operands.iter().filter(|_| computes(host, op)) {
            read.entry(original(host, operand)).or_insert(is_early);
        }
    }

    let mut copies = Vec::new();
    for &op in &ops {
        let (values, is_copied): (_, &dyn Fn(ValueId) -> bool) = match host[op].kind {
            OpKind::Launch { .. } => (&host[op].operands, &|value| on_host.contains(&value) || is_made(host, value)),
            OpKind::Join => (&host[op].results, &|value| on_host.contains(&value) || read.contains_key(&value)),
            _ => continue,
        };
        let copied = values.iter().filter(|&&value| is_copied(original(host, value)));
        copies.push((op, copied.fold(0u64, |sum, &value| sum.saturating_add(ports.bytes(host, value)))));
    }
    copies.into_iter().for_each(|(op, bytes)| host[op].attributes.set_bytes(Attributes::LINK_BYTES, bytes));
    // Around replicas, the host only deals out arguments and stacks results.
    if host[body].ops.iter().any(|&op| matches!(host[op].kind, OpKind::Replicate { .. })) {
        return 0;
    }

    let [early, late] = [true, false].map(|when| {
        let ports = ports.arguments.iter().filter(|it| !it.is_on_host() && read.get(&it.value) == Some(&when));
        ports.fold(0u64, |sum, port| sum.saturating_add(port.bytes()))
    });
    let last = results_after_the_end(host, body, ports, seconds, chip);
    let first = early as f64 * chip.seconds_per_transferred_byte();
    charge(seconds, Some(Site { region: body, op: host[body].ops.first().copied() }), first);
    charge(seconds, Some(Site { region: body, op: None }), last);
    late
}

/// Whether an op needs its operands in the host's memory. A loop that launches only hands them on.
fn computes(host: &Module, id: OpId) -> bool {
    let op = &host[id];
    let mut launches = matches!(op.kind, OpKind::Launch { .. });
    for &region in op.regions.iter().filter(|_| op.kind.is_control_flow()) {
        host.walk(region, &mut |inner| launches |= matches!(host[inner].kind, OpKind::Launch { .. }));
    }
    !launches && op.results.first().is_none_or(|&result| original(host, result) == result)
}

/// Whether a value comes from the host's own work.
fn is_made(host: &Module, value: ValueId) -> bool {
    host.producer(value)
        .is_some_and(|op| !matches!(host[op].kind, OpKind::Join | OpKind::Constant(_)) && computes(host, op))
}

/// How long the results that the host makes are still on their way to the chip once it has finished.
fn results_after_the_end(host: &Module, body: RegionId, ports: &Ports, seconds: &Seconds, chip: &Chip) -> f64 {
    let mut made = FxHashMap::<OpId, u64>::default();
    for port in ports.results.iter().filter(|port| !port.is_on_host() && is_made(host, port.value)) {
        // A result that is written piece by piece leaves piece by piece.
        let (mut value, mut left) = (port.value, port.bytes());
        let (whole, mut last) = (host.ty(value).count().unwrap_or(0).max(1), None);
        while let Some(op) = host.producer(value).filter(|_| left > 0) {
            let (next, share) = match host[op].kind {
                OpKind::DynamicUpdateSlice => (Some(host[op].operands[0]), host.ty(host[op].operands[1]).count()),
                _ => (None, None),
            };
            let bytes =
                share.map_or(left, |share| left.min((port.bytes() as f64 * share as f64 / whole as f64) as u64));
            *made.entry(op).or_default() += bytes;
            (left, last) = (left - bytes, Some(op));
            let Some(next) = next else { break };
            value = next;
        }
        last.into_iter().for_each(|op| *made.entry(op).or_default() += left);
    }
    host[body].ops.iter().fold(0.0, |backlog: f64, &op| {
        let work = seconds.get(&Site { region: body, op: Some(op) }).copied().unwrap_or(0.0);
        (backlog - work).max(0.0)
            + made.get(&op).map_or(0.0, |&bytes| bytes as f64 * chip.seconds_per_transferred_byte())
    })
}
