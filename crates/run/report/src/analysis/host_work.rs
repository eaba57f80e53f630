//! The work that has to be on the host, by line, with the reason and the mark behind it.

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{Location, Module, OpKind, Side, Split};
use tandem_partition::{Explanation, HostOp, Reason};
use tandem_tpu::{Chip, Spending, SpentOn};

use super::callers::{self, Context};
use super::uses::Uses;
use crate::model::HostLine;
use crate::source::{Mark, SourceLine};
use crate::units::op_name;

/// The mark of each op that is under one for the host.
pub(super) type Marks = FxHashMap<Location, Mark>;

/// Takes the program before it is split.
pub(super) fn marks(program: &Module) -> Marks {
    let stack = |location| {
        let origin = program.source.origin(location).filter(|origin| !origin.file.is_empty());
        let callers = origin.and_then(|origin| origin.callers.as_deref()).unwrap_or_default();
        let own = origin.map(|origin| SourceLine::python(&origin.file, origin.line));
        own.into_iter().chain(callers.iter().map(|(file, number)| SourceLine::python(file, *number)))
    };
    let mut marks = Marks::default();
    callers::walk(program, &mut |_, Context { location, mark }| {
        let Some((mark, line)) = mark.and_then(|mark| Some((mark, stack(mark).next()?))) else { return };
        let outer = stack(mark).filter(|_| mark != location);
        marks.entry(location).or_insert_with(|| Mark { line, stack: stack(location).chain(outer).collect() });
    });
    marks
}

/// Whether an op has to be on the host, and is not there only to save traffic.
pub(crate) fn has_own_reason(reason: &Reason) -> bool {
    !matches!(reason, Reason::Repeated | Reason::FollowsOperands | Reason::Surrounds)
}

/// Without the words that all refusals share.
pub(crate) fn own_reason(reason: &Reason) -> String {
    if let Reason::Refused(why) = reason { why.clone() } else { reason.to_string() }
}

/// The host's modelled seconds for the ops at each location, over the whole step.
///
/// If the step `is_timed`, one trip cannot stand in for a loop of unknown length, so its ops get NaN.
pub(super) fn seconds(
    halves: &Split,
    spending: &[Spending],
    uses: &Uses,
    is_timed: bool,
    chip: &Chip,
) -> FxHashMap<Location, f64> {
    let (host, mut seconds) = (&halves.host, FxHashMap::default());
    let mut add = |region, location, each: f64| {
        let count = uses.count(Side::Host, region);
        *seconds.entry(location).or_default() +=
            if is_timed && !count.is_known { f64::NAN } else { each * count.times };
    };
    spending.iter().filter(|it| it.on == SpentOn::Host).for_each(|it| add(it.region, it.location, it.seconds));
    let bodies = host.functions().iter().map(|function| function.body);
    for region in bodies.chain(host.all_ops().into_iter().flat_map(|op| host[op].regions.iter().copied())) {
        let callbacks =
            host[region].ops.iter().map(|&op| &host[op]).filter(|op| matches!(op.kind, OpKind::HostCall(_)));
        callbacks.for_each(|op| add(region, op.location, chip.callback_seconds()));
    }
    seconds
}

/// Costliest first, but after the first line on which the chip refuses an op: the others often only inherit its type.
///
/// Without Python lines, the ops of one reason make one row.
pub(super) fn by_line(
    host: &Module,
    explanation: &Explanation,
    marks: &Marks,
    mut seconds: FxHashMap<Location, f64>,
) -> Vec<HostLine> {
    let (mut rows, mut index, mut first_refused) = (Vec::<HostLine>::new(), FxHashMap::default(), FxHashMap::default());
    for HostOp { site, reason, .. } in explanation.host_ops.iter().filter(|op| has_own_reason(&op.reason)) {
        let (line, seconds) =
            (SourceLine::at(&host.source, site.location), seconds.remove(&site.location).unwrap_or(0.0));
        // Such as an argument in the host's memory, which is no work and has no line.
        if *reason == Reason::HostMemory && !line.is_python && seconds == 0.0 {
            continue;
        }
        let mark = marks.get(&site.location).filter(|_| *reason == Reason::Marked).cloned();
        let at = *index
            .entry((line.is_python.then(|| line.clone()), reason.to_string(), mark.clone()))
            .or_insert(rows.len());
        if at == rows.len() {
            if let Reason::Refused(why) = reason {
                first_refused.entry(why).or_insert(at);
            }
            rows.push(HostLine { line, reason: own_reason(reason), mark, ops: Vec::new(), seconds: 0.0 });
        }
        let name = match op_name(&site.name) {
            "convert" if *reason == Reason::HostMemory => "move",
            name => name,
        };
        if !rows[at].ops.iter().any(|known| known == name) {
            rows[at].ops.push(name.into());
        }
        rows[at].seconds += seconds;
    }
    for row in rows.iter_mut().filter(|row| row.ops.iter().any(|op| !is_incidental(op))) {
        row.ops.retain(|op| !is_incidental(op));
    }
    let first_refused: FxHashSet<_> = first_refused.into_values().collect();
    let mut rows: Vec<_> = rows.into_iter().enumerate().map(|(at, row)| (first_refused.contains(&at), row)).collect();
    rows.sort_by(|(a_leads, a), (b_leads, b)| b_leads.cmp(a_leads).then(b.seconds.total_cmp(&a.seconds)));
    rows.into_iter().map(|(_, row)| row).collect()
}

/// Whether a framework makes such ops unasked, around those that the user wrote.
fn is_incidental(op: &str) -> bool {
    matches!(op, "broadcast_in_dim" | "convert" | "reshape" | "tf.Identity" | "tf.Cast")
}
