//! Faults that show in the keys alone, wherever their transfers stand.

use rustc_hash::FxHashSet;
use tandem_ir::{OpId, OpKind, Side};

use crate::findings::{Finding, quoted};
use crate::survey::Survey;

/// A key that one half uses, and for which the other has no counterpart. `halves` are the ops of one launch.
pub fn unmatched(survey: &Survey, halves: [&[OpId]; 2]) -> Option<Box<Finding>> {
    let mut uses = Vec::new();
    for side in [Side::Device, Side::Host] {
        for (op, key) in survey.transfers(side, halves[side as usize]) {
            uses.push((op, (&**key, side, matches!(survey.module(side)[op].kind, OpKind::Send { .. }))));
        }
    }
    let ends: FxHashSet<_> = uses.iter().map(|(_, end)| *end).collect();
    let &(op, (key, side, sends)) =
        uses.iter().find(|(_, (key, side, sends))| !ends.contains(&(key, side.other(), !sends)))?;
    let (does, should) = if sends { ("sends", "receives") } else { ("receives", "sends") };
    let mut finding =
        Finding::wrong(format!("the {side} {does} {}, which the {} never {should}", quoted(key), side.other()))
            .showing(survey, side, op);
    // The transfer that is on the wrong side, or else the other half's nearest, which may have the wrong key.
    let misplaced = uses.iter().find(|(other, end)| end.0 == key && (*other, end.1) != (op, side));
    if let Some(&(other, (_, side, _))) = misplaced.or_else(|| uses.iter().find(|(_, end)| end.1 != side)) {
        finding = finding.showing(survey, side, other);
    }
    Some(finding)
}

/// Also points at the other half's transfer of the op's key, or at its first transfer if the op has no key.
pub fn with_counterpart(survey: &Survey, finding: Box<Finding>, side: Side, op: OpId) -> Box<Finding> {
    let (key, other) = (survey.first_key(side, op), side.other());
    let transfers = survey.transfers(other, &survey.module(other).all_ops());
    match transfers.into_iter().find(|(_, found)| key.as_ref().is_none_or(|key| key == *found)) {
        Some((counterpart, _)) => finding.showing(survey, other, counterpart),
        None => finding,
    }
}
