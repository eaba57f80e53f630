//! How often each transfer runs, where the program's text alone says so.

use rustc_hash::FxHashMap;
use tandem_ir::op::{Binary, Direction};
use tandem_ir::{Module, OpId, OpKind, RegionId, Split, ValueId};

#[derive(Clone, Copy)]
pub(super) struct Count {
    /// On one replica.
    pub each: u64,
    pub replicas: u64,
}

/// The sends and receives of a device half without calls.
pub(super) fn transfers(halves: &Split) -> Vec<(OpId, Option<Count>)> {
    let (mut launches, mut found) = (FxHashMap::default(), Vec::new());
    let entry = halves.host.entry().ok().map(|entry| entry.body);
    visit(&halves.host, entry, Some(Count { each: 1, replicas: 1 }), &mut |op, count| {
        if let OpKind::Launch { function } = &halves.host[op].kind {
            launches.entry(function.clone()).and_modify(|known| *known = None).or_insert(count);
        }
    });
    for function in halves.device.functions() {
        visit(
            &halves.device,
            Some(function.body),
            launches.get(&function.name).copied().flatten(),
            &mut |op, count| {
                found.extend(
                    matches!(halves.device[op].kind, OpKind::Send { .. } | OpKind::Recv { .. }).then_some((op, count)),
                );
            },
        );
    }
    found
}

fn visit(module: &Module, region: Option<RegionId>, count: Option<Count>, found: &mut dyn FnMut(OpId, Option<Count>)) {
    for &op in region.iter().flat_map(|&region| &module[region].ops) {
        found(op, count);
        for (index, &inner) in module[op].regions.iter().enumerate() {
            let inside = count.and_then(|Count { each, replicas }| match module[op].kind {
                // The condition runs once more than the body.
                OpKind::While => Some(Count {
                    each: each.checked_mul(trips(module, op)?.checked_add(u64::from(index == 0))?)?,
                    replicas,
                }),
                OpKind::If | OpKind::Case => None,
                _ => Some(Count { each, replicas: replicas.checked_mul(tandem_tpu::replicas(module, op))? }),
            });
            visit(module, Some(inner), inside, found);
        }
    }
}

/// Of a loop that counts up by a constant, from a constant, while it is below a constant.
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
    let (start, limit, step) =
        (constant(module[op].operands[counter])?, constant(test.operands[1])?, constant(next.operands[1])?);
    u64::try_from(((limit - start).max(0) + step - 1).checked_div(step).filter(|_| step > 0)?).ok()
}
