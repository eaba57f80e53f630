//! Recognises a product, a softmax and a second product, which the compiler runs as one kernel, a few rows at a time.

use rustc_hash::FxHashMap;
use tandem_ir::op::Unary;
use tandem_ir::{Module, OpId, OpKind, ValueId};

use super::{Role, role};
use crate::local::is_uniform;

/// More ops than this between the products are no softmax.
const MOST_OPS: usize = 32;

/// The ops from the first product up to this one, if they have that form and nothing else reads them.
///
/// With a mask the compiler stores the scores, so a `select` does not match.
pub(super) fn before(module: &Module, last: OpId, uses: &FxHashMap<ValueId, usize>) -> Option<Vec<OpId>> {
    let OpKind::DotGeneral(dot) = &module[last].kind else { return None };
    let mut sides =
        module[last].operands.iter().zip([&dot.lhs_contracting_dimensions, &dot.rhs_contracting_dimensions]);
    sides.find_map(|(&shares, contracted)| {
        let &[dimension] = &contracted[..] else { return None };
        softmax(module, shares, *module.ty(shares).dims()?.get(dimension)?, uses)
    })
}

fn softmax(module: &Module, shares: ValueId, length: usize, uses: &FxHashMap<ValueId, usize>) -> Option<Vec<OpId>> {
    let (mut ops, mut pending, mut reads) = (Vec::new(), vec![shares], FxHashMap::<ValueId, usize>::default());
    while let Some(value) = pending.pop() {
        if module.ty(value).count() == Some(1) || is_uniform(module, value) {
            continue;
        }
        let count = reads.entry(value).or_default();
        *count += 1;
        if *count > 1 {
            continue;
        }
        let id = module.producer(value).filter(|_| ops.len() < MOST_OPS)?;
        let op = &module[id];
        ops.push(id);
        match &op.kind {
            OpKind::DotGeneral(_) => continue,
            OpKind::Reduce { dimensions } if op.results.len() == 1 && dimensions.len() == 1 => {
                module.ty(op.operands[0]).dims()?.get(dimensions[0]).filter(|&&size| size == length)?;
            }
            OpKind::Unary(_) | OpKind::Binary(_) | OpKind::Convert => {}
            OpKind::Reshape | OpKind::Transpose { .. } | OpKind::BroadcastInDim { .. } => {}
            _ => return None,
        }
        pending.extend(&op.operands);
    }
    let count = |test: fn(&OpKind) -> bool| ops.iter().filter(|&&op| test(&module[op].kind)).count();
    let has_form = count(|kind| role(kind) == Role::Product) == 1
        && count(|kind| *kind == OpKind::Unary(Unary::Exponential)) == 1
        && count(|kind| role(kind) == Role::Consumer) > 0;
    (has_form && reads.iter().all(|(value, count)| uses.get(value) == Some(count))).then_some(ops)
}
