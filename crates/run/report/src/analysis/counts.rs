//! How often each op of the device half runs, where the program's text alone says so.

use rustc_hash::FxHashMap;
use tandem_ir::{Module, OpId, OpKind, RegionId, Split};
use tandem_machine::counted_trips;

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

fn visit(module: &Module, region: RegionId, count: Option<Count>, found: &mut dyn FnMut(OpId, Option<Count>)) {
    for &op in &module[region].ops {
        found(op, count);
        for (index, &inner) in module[op].regions.iter().enumerate() {
            let inside = count.and_then(|count| match module[op].kind {
                OpKind::While => {
                    // The condition runs once more than the body.
                    let runs = counted_trips(module, op, &|_| None)?.checked_add(u64::from(index == 0))?;
                    Some(Count { each: count.each.checked_mul(runs)?, ..count })
                }
                OpKind::If | OpKind::Case => Some(Count { is_in_branch: true, ..count }),
                _ => Some(Count { replicas: count.replicas.checked_mul(tandem_tpu::replicas(module, op))?, ..count }),
            });
            visit(module, inner, inside, found);
        }
    }
}
