//! Which programs leave two engines no room to differ.

use tandem_ir::op::{Binary, CompareType, Direction, Unary};
use tandem_ir::{ElementType, Module, Op, OpKind, RegionId};

/// Whether nothing depends on rounding, on the order of a sum or of comparisons, or on the bits of a NaN.
pub fn is_exact(module: &Module) -> bool {
    module.all_ops().into_iter().all(|op| is_exact_op(module, &module[op]))
}

fn is_exact_op(module: &Module, op: &Op) -> bool {
    use {Binary as B, OpKind as K, Unary as U};
    let elements = || op.operands.iter().chain(&op.results).filter_map(|&value| module.ty(value).element());
    let is_real = !elements().any(ElementType::is_complex);
    let is_whole = is_real && !elements().any(ElementType::is_float);
    match &op.kind {
        K::Unary(U::Abs | U::Ceil | U::Floor | U::Negate | U::Sign | U::Sqrt | U::IsFinite) => is_real,
        K::Binary(B::Add | B::Subtract | B::Multiply | B::Divide | B::Maximum | B::Minimum) => is_real,
        K::Unary(U::Real | U::Imag | U::RoundNearestAfz | U::RoundNearestEven) | K::Binary(B::Complex) => true,
        K::Unary(_) | K::Binary(_) | K::BitcastConvert | K::Compare(_, CompareType::TotalOrder) => is_whole,
        K::DotGeneral(_) | K::Convolution(_) | K::TopK { .. } => is_whole,
        K::Reduce { .. } | K::ReduceWindow(_) => match only_op(module, op.regions[0]) {
            Some(K::Binary(B::Maximum | B::Minimum)) => is_real,
            Some(K::Binary(B::Add | B::Multiply | B::And | B::Or | B::Xor)) => is_whole,
            _ => false,
        },
        // Updates of one element may be combined in any order, and narrow floats in f32.
        K::Scatter(_) => is_whole || module[op.regions[0]].ops.is_empty(),
        K::Sort { is_stable, .. } => {
            let is_strict =
                matches!(only_op(module, op.regions[0]), Some(K::Compare(Direction::Lt | Direction::Gt, _)));
            is_whole && is_strict && *is_stable
        }
        K::Rng(_) => false,
        _ => true,
    }
}

/// The op of a region that does nothing but apply it to its first two arguments.
fn only_op(module: &Module, region: RegionId) -> Option<&OpKind> {
    let region = &module[region];
    let &[op] = &region.ops[..] else { return None };
    let is_plain = module[op].operands[..] == *region.arguments.get(..2)? && module[op].results[..] == region.results;
    is_plain.then_some(&module[op].kind)
}
