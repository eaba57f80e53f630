//! One chip's share of the host's memory, and what the chip holds only for the host's sake.

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{Module, OpKind, RegionId, Side, ValueId};

use super::plain::peak_of;
use super::{Footprint, total};
use crate::Chip;
use crate::ports::{EntryPort, Ports, original};

/// Counts the arguments and results in the host's memory, and what the host keeps for later while the program runs.
pub(crate) fn count_host(host: &Module, ports: &Ports, footprint: &mut Footprint) {
    let Ok(entry) = host.entry() else { return };
    // A donated argument is counted as the result that it becomes.
    let arguments = ports.arguments.iter().filter(|port| port.becomes.is_none());
    let fixed = total(arguments.chain(&ports.results).filter(|port| port.is_on_host()).map(EntryPort::bytes));

    let mut kept = Kept {
        host,
        ports,
        counted: ports.on_host().collect(),
        sizes: FxHashMap::default(),
        returned: FxHashMap::default(),
    };
    host.functions().iter().for_each(|function| kept.find(function.body));
    let carried = if kept.sizes.is_empty() { 0 } else { peak_of(host, entry.body, &kept.sizes) };
    footprint.host_temporary_bytes = total(kept.returned.into_values().chain([carried]));
    footprint.host_bytes = fixed.saturating_add(footprint.host_temporary_bytes);
}

/// Adds the arguments and results that the program puts in the chip's memory, but that the device half never sees.
pub(crate) fn count_unseen(host: &Module, ports: &Ports, chip: &Chip, footprint: &mut Footprint) {
    let mut seen = FxHashSet::default();
    for op in host.all_ops() {
        if matches!(host[op].kind, OpKind::Launch { .. } | OpKind::Join | OpKind::Cluster { .. }) {
            seen.extend(host.inputs(op).iter().chain(&host[op].results).map(|&value| original(host, value)));
        }
    }
    let is_unseen = |port: &EntryPort| port.memory == Some(Side::Device) && !seen.contains(&port.value);
    let bytes = |port: &EntryPort| chip.padded_bytes(&port.shard).unwrap_or(0);
    let donors = ports.arguments.iter().filter(|port| port.memory == Some(Side::Device));
    let aliased = donors.filter_map(|port| ports.results.get(port.becomes?));
    let [arguments, outputs] =
        [&ports.arguments, &ports.results].map(|all| total(all.iter().filter(|it| is_unseen(it)).map(bytes)));
    let aliased = total(aliased.filter(|port| is_unseen(port)).map(bytes));
    footprint.argument_bytes = footprint.argument_bytes.saturating_add(arguments);
    footprint.output_bytes = footprint.output_bytes.saturating_add(outputs);
    footprint.aliased_bytes = footprint.aliased_bytes.saturating_add(aliased);
    footprint.peak_bytes = total([footprint.peak_bytes, arguments, outputs.saturating_sub(aliased)]);
}

/// The arrays that the host carries through a loop, or receives and later sends back.
struct Kept<'a> {
    host: &'a Module,
    ports: &'a Ports,
    /// The arguments and results in the host's memory, and the loop state that has their place.
    counted: FxHashSet<ValueId>,
    /// Of the loop state.
    sizes: FxHashMap<ValueId, u64>,
    /// Of what is sent back. However early that is, it waits in the host's memory until the chip has room.
    returned: FxHashMap<ValueId, u64>,
}

impl Kept<'_> {
    fn find(&mut self, region: RegionId) {
        let host = self.host;
        for op in host[region].ops.iter().map(|&op| &host[op]) {
            match op.kind {
                OpKind::Cluster { .. } => continue,
                OpKind::While => {
                    for (index, &result) in op.results.iter().enumerate() {
                        let state = op.regions.iter().map(|&inner| host[inner].arguments[index]).chain([result]);
                        let initial = original(host, op.operands[index]);
                        if self.counted.contains(&initial) || self.counted.contains(&result) {
                            self.counted.extend(state);
                        } else if host.ty(result).dims() != Some(&[]) {
                            self.sizes.extend(state.map(|value| (value, self.ports.bytes(host, result))));
                        }
                    }
                }
                OpKind::Send { .. } => op.operands.iter().for_each(|&sent| self.note_if_received(sent)),
                _ => {}
            }
            op.regions.iter().for_each(|&inner| self.find(inner));
        }
    }

    fn note_if_received(&mut self, sent: ValueId) {
        let (host, first) = (self.host, original(self.host, sent));
        let is_received = host.producer(first).is_some_and(|op| matches!(host[op].kind, OpKind::Recv { .. }));
        if is_received && !self.counted.contains(&first) {
            self.returned.insert(first, self.ports.bytes(host, sent));
        }
    }
}
