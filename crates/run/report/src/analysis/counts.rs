//! How often each op of the device half runs, where the program's text alone says so.

use rustc_hash::FxHashMap;
use tandem_ir::op::{Binary, Direction};
use tandem_ir::{Module, OpId, OpKind, RegionId, Split, ValueId};

use crate::units::seconds;

#[derive(Clone, Copy)]
pub(super) struct Count {
    /// On one replica.
    pub each: u64,
    pub replicas: u64,
    /// If set, the op may run less often.
    pub is_in_branch: bool,
}

/// Every op of a device half without calls. Those in a loop of unknown length have no count.
pub(super) fn of_device(halves: &Split) -> Vec<(OpId, Option<Count>)> {
    let (mut launches, mut found) = (FxHashMap::default(), Vec::new());
    if let Ok(entry) = halves.host.entry() {
        visit(&halves.host, entry.body, Some(Count { each: 1, replicas: 1, is_in_branch: false }), &mut |op, count| {
            if let OpKind::Launch { function } = &halves.host[op].kind {
                launches.entry(function.clone()).and_modify(|known| *known = None).or_insert(count);
            }
        });
    }
    for function in halves.device.functions() {
        let count = launches.get(&function.name).copied().flatten();
        visit(&halves.device, function.body, count, &mut |op, count| found.push((op, count)));
    }
    found
}

/// The modelled seconds that the device computes outside branches.
pub(super) fn compute_seconds(device: &Module, counts: &[(OpId, Option<Count>)]) -> Option<f64> {
    counts.iter().try_fold(0.0, |sum, &(op, count)| match device[op].kind {
        OpKind::Tick { picoseconds } if !count?.is_in_branch => Some(sum + seconds(picoseconds) * count?.each as f64),
        _ => Some(sum),
    })
}

fn visit(module: &Module, region: RegionId, count: Option<Count>, found: &mut dyn FnMut(OpId, Option<Count>)) {
    for &op in &module[region].ops {
        found(op, count);
        for (index, &inner) in module[op].regions.iter().enumerate() {
            let inside = count.and_then(|count| match module[op].kind {
                OpKind::While => {
                    // The condition runs once more than the body.
                    let runs = trips(module, op)?.checked_add(u64::from(index == 0))?;
                    Some(Count { each: count.each.checked_mul(runs)?, ..count })
                }
                OpKind::If | OpKind::Case => Some(Count { is_in_branch: true, ..count }),
                _ => Some(Count { replicas: count.replicas.checked_mul(tandem_tpu::replicas(module, op))?, ..count }),
            });
            visit(module, inner, inside, found);
        }
    }
}

/// Of a loop that counts up by a constant, to a limit at a constant distance from its start.
fn trips(module: &Module, op: OpId) -> Option<u64> {
    let constant = |value: ValueId| {
        let literal = module.constant(value).filter(|it| it.is_splat() && it.data.element().is_integer())?;
        Some(literal.data.integer(0))
    };
    let (condition, body) = (&module[module[op].regions[0]], &module[module[op].regions[1]]);
    let test = &module[module.producer(*condition.results.first()?)?];
    let OpKind::Compare(Direction::Lt, _) = test.kind else { return None };
    let counter = condition.arguments.iter().position(|&argument| argument == test.operands[0])?;
    let next = &module[module.producer(body.results[counter])?];
    if next.kind != OpKind::Binary(Binary::Add) || next.operands[0] != body.arguments[counter] {
        return None;
    }
    // The limit may be state that never changes.
    let state = condition.arguments.iter().position(|&argument| argument == test.operands[1]);
    let limit = state
        .filter(|&at| body.results[at] == body.arguments[at])
        .map_or(test.operands[1], |at| module[op].operands[at]);
    let (start, step) = (module[op].operands[counter], constant(next.operands[1])?);
    let distance = match module.producer(limit).map(|sum| &module[sum]) {
        Some(sum) if sum.kind == OpKind::Binary(Binary::Add) && sum.operands[0] == start => constant(sum.operands[1])?,
        _ => constant(limit)? - constant(start)?,
    };
    u64::try_from((distance.max(0) + step - 1).checked_div(step).filter(|_| step > 0)?).ok()
}
