//! Finds the round trip that keeps the device waiting longest, and says what would remove it.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{Definition, Module, OpId, Side, Split};
use tandem_partition::{Explanation, HostOp, Reason, Site};
use tandem_tpu::Chip;

use super::keys::Keys;
use crate::model::Run;
use crate::units::{line, percent, time};

const CONTROL_FLOW: [&str; 4] = ["stablehlo.while", "stablehlo.if", "stablehlo.case", "tandem.cluster"];

pub(super) fn costliest(
    halves: &Split,
    explanation: Option<&Explanation>,
    keys: &Keys,
    device_seconds: Option<f64>,
    run: Option<&Run>,
    chip: &Chip,
) -> Vec<String> {
    // Where the uses are not known, a key in a loop is taken to be used often.
    let cost = |at: usize| {
        let depth = keys.origins[at].0.map_or(0, |origin| origin.loop_depth);
        keys.rows[at]
            .waiting
            .unwrap_or_else(|| chip.transfer_seconds(keys.rows[at].bytes_each.unwrap_or(0)) * 100f64.powi(depth as i32))
    };
    let received = (0..keys.rows.len()).rev().filter(|&at| keys.rows[at].to == Side::Device);
    let Some(at) = received.max_by(|&a, &b| cost(a).total_cmp(&cost(b))) else {
        return vec!["There is none: the device never waits for a message from the host.".into()];
    };
    let (key, (origin, send)) = (&keys.rows[at], keys.origins[at]);
    let mut sentences = vec![match (key.waiting, device_seconds) {
        (Some(0.0), Some(_)) => return vec!["The device never has to wait for a message from the host.".into()],
        (Some(waiting), Some(device)) => {
            let (waiting, share) = (time(waiting), percent(waiting, device));
            format!("The device waits an estimated {waiting} ({share} of its time) for {}, at {}.", key.name, key.place)
        }
        _ => format!("The device is likely to wait longest for {}, at {}.", key.name, key.place),
    }];
    if let (Some(waiting), Some(uses), Some(bytes), Some(run)) = (key.waiting, key.uses, key.bytes, run) {
        let there_and_back = chip.transfer_seconds(0) + chip.transfer_seconds(bytes / uses.max(1));
        let link = waiting.min(there_and_back * uses as f64 / run.devices as f64);
        sentences[0] +=
            &format!(" The link's latency and this key's bytes account for {} of that.", percent(link, waiting));
    }
    let site = |site: &Site| format!("{} at {}", site.name, line(&halves.host.source.place(site.location)));
    if let Some(cause) = explanation.zip(send).and_then(|(explanation, send)| cause(&halves.host, explanation, send)) {
        let (why, remedy) = match &cause.reason {
            Reason::Marked => ("which is marked for the host".into(), "Drop that mark, and the device computes it"),
            Reason::HostMemory => ("whose value is in the host's memory".into(), "Offload less, or compute it again"),
            Reason::Refused(why) => (format!("since {why}"), "Use an op that the chip has, or move it out of the loop"),
            Reason::DataDependentShape => ("whose shape depends on data".into(), "Pad it to a fixed size"),
            _ => ("which only the host can run".into(), "If the device ignored its result, the send would be one-way"),
        };
        sentences.push(format!("It waits for {}, {why}. {remedy}.", site(&cause.site)));
    }
    // Loop state and results are read by nothing that could be marked.
    let readers = origin.iter().flat_map(|origin| &origin.values).map(|crossing| &crossing.needed_by);
    if let Some(reader) = readers.map(site).find(|reader| !CONTROL_FLOW.iter().any(|name| reader.starts_with(name))) {
        sentences
            .push(format!("Or mark its reader, {reader}, for the host too, if the device can do without its result."));
    }
    if origin.is_some_and(|origin| origin.loop_depth > 0) {
        sentences.push("Or do the host's work once every k iterations, which divides the waiting by k.".into());
    }
    sentences
}

/// Whether an op has to be on the host, and is not there only to save traffic.
pub(super) fn has_own_reason(op: &HostOp) -> bool {
    !matches!(op.reason, Reason::Repeated | Reason::FollowsOperands | Reason::Surrounds)
}

/// The nearest op before a send that has to be on the host.
fn cause<'e>(host: &Module, explanation: &'e Explanation, send: OpId) -> Option<&'e HostOp> {
    let bound: FxHashMap<_, _> =
        explanation.host_ops.iter().filter(|op| has_own_reason(op)).map(|op| (op.site.location, op)).collect();
    let (mut pending, mut seen) = (host[send].operands.iter().copied().collect::<VecDeque<_>>(), FxHashSet::default());
    while let Some(value) = pending.pop_front() {
        let Definition::Result(op, index) = host[value].definition else { continue };
        if let Some(cause) = bound.get(&host[op].location) {
            return Some(cause);
        }
        let yielded = host[op].regions.iter().filter_map(|&region| host[region].results.get(index as usize));
        pending.extend(yielded.chain(&host[op].operands).filter(|&&value| seen.insert(value)));
    }
    None
}
