//! Finds traffic that no split needs, from the halves alone.

use std::collections::BTreeSet;

use tandem_ir::{Module, OpKind, RegionId, ValueId};

/// The first message of a half that holds a value which has crossed before, or which its loop does not change.
pub fn waste(half: &Module) -> Option<String> {
    half.functions().iter().find_map(|function| find(half, function.body, &BTreeSet::new(), None))
}

/// `crossed` has the values that are sure to have crossed by now, and `fresh` those of the innermost loop.
fn find(
    half: &Module,
    region: RegionId,
    crossed: &BTreeSet<ValueId>,
    fresh: Option<&BTreeSet<ValueId>>,
) -> Option<String> {
    let mut crossed = crossed.clone();
    for op in half[region].ops.iter().map(|&op| &half[op]) {
        match &op.kind {
            OpKind::Send { key } if fresh.is_some_and(|fresh| op.operands.iter().any(|it| !fresh.contains(it))) => {
                return Some(format!("{key} holds a value from outside its loop"));
            }
            OpKind::Send { key } if !op.operands.iter().all(|&value| crossed.insert(value)) => {
                return Some(format!("{key} holds a value that the other side has"));
            }
            OpKind::Recv { .. } => crossed.extend(&op.results),
            _ => {}
        }
        for &inner in &op.regions {
            let own = (op.kind == OpKind::While).then(|| defined_in(half, inner));
            if let Some(found) = find(half, inner, &crossed, own.as_ref().or(fresh)) {
                return Some(found);
            }
        }
    }
    None
}

fn defined_in(half: &Module, region: RegionId) -> BTreeSet<ValueId> {
    let mut values: BTreeSet<_> = half[region].arguments.iter().copied().collect();
    half.walk(region, &mut |op| values.extend(&half[op].results));
    values
}
