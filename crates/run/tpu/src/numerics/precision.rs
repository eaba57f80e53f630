//! The precision that a product asks for, as the number of bf16 parts that each operand is cut into.

use tandem_ir::op::{DotAlgorithm, Precision, ProductType};
use tandem_ir::{ElementType, Module, OpId, OpKind};

use crate::Chip;

/// What is kept of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Parts {
    /// It is narrow enough to be one part, and is not changed.
    Narrow,
    One,
    Two,
    /// Three parts hold all of an f32.
    All,
}

/// For the two operands of a matrix product or a convolution, unless it has an algorithm: `to_core` has rounded those.
pub(super) fn parts(module: &Module, id: OpId) -> Option<[Parts; 2]> {
    let op = &module[id];
    let stated = match &op.kind {
        OpKind::DotGeneral(dot) if dot.algorithm.is_none() => &dot.precision_config,
        OpKind::RaggedDot(ragged) => &ragged.dot.precision_config,
        OpKind::Convolution(convolution) | OpKind::DynamicConv(convolution) => &convolution.precision_config,
        _ => return None,
    };
    Some([0, 1].map(|index| match module.ty(op.operands[index]).element().map(ElementType::real) {
        Some(ElementType::F32) => match stated.get(index).copied().unwrap_or(Precision::Default) {
            Precision::Default => Parts::One,
            Precision::High => Parts::Two,
            Precision::Highest => Parts::All,
        },
        Some(element) if element.bits() <= 16 => Parts::Narrow,
        _ => Parts::All,
    }))
}

/// Whether it is a product with a vector, on a chip that keeps those in full precision. A single row or column counts
/// too, since XLA drops dimensions of size 1 from a product.
pub(super) fn stays_exact(module: &Module, id: OpId, chip: &Chip) -> bool {
    let OpKind::DotGeneral(dot) = &module[id].kind else { return false };
    let is_vector = |operand: usize, batching: &[usize], contracting: &[usize]| {
        let is_bound = |axis| batching.contains(&axis) || contracting.contains(&axis);
        let dims = module.ty(module[id].operands[operand]).dims();
        dims.is_some_and(|dims| dims.iter().enumerate().all(|(axis, &size)| size == 1 || is_bound(axis)))
    };
    chip.exact_matrix_vector == 1.0
        && (is_vector(0, &dot.lhs_batching_dimensions, &dot.lhs_contracting_dimensions)
            || is_vector(1, &dot.rhs_batching_dimensions, &dot.rhs_contracting_dimensions))
}

/// For the first two operands of an op, whether it is a product that sees no more of them than a bf16 holds.
pub(crate) fn reads_as_bf16(module: &Module, id: OpId, chip: &Chip) -> [bool; 2] {
    if let OpKind::DotGeneral(dot) = &module[id].kind
        && let Some(algorithm) = &dot.algorithm
    {
        let precisions = [algorithm.lhs_precision_type, algorithm.rhs_precision_type];
        return precisions
            .map(|it| it == ProductType::Element(ElementType::BF16) && algorithm.num_primitive_operations == 1);
    }
    let parts = parts(module, id).filter(|_| !stays_exact(module, id, chip));
    parts.map_or([false; 2], |parts| parts.map(|parts| parts == Parts::One))
}

/// How often a product goes through the matrix unit: 1, 3 or 6 when both operands are alike.
pub(crate) fn passes(module: &Module, op: OpId) -> u32 {
    if let OpKind::DotGeneral(dot) = &module[op].kind
        && let Some(algorithm) = &dot.algorithm
    {
        return passes_of_algorithm(algorithm);
    }
    parts(module, op).map_or(1, passes_of_parts)
}

fn passes_of_algorithm(algorithm: &DotAlgorithm) -> u32 {
    let parts = [algorithm.lhs_precision_type, algorithm.rhs_precision_type].map(|precision| match precision {
        ProductType::Element(element) if element.bits() <= 16 => Parts::Narrow,
        ProductType::Element(_) => Parts::All,
        ProductType::Tf32 => Parts::Two,
    });
    passes_of_parts(parts).saturating_mul(algorithm.num_primitive_operations.try_into().unwrap_or(u32::MAX))
}

fn passes_of_parts(parts: [Parts; 2]) -> u32 {
    let [lhs, rhs] = parts.map(|parts| match parts {
        Parts::Narrow | Parts::One => 1,
        Parts::Two => 2,
        Parts::All => 3,
    });
    // Products of two low parts are too small to matter, and are left out.
    (0..lhs).map(|part: u32| rhs.min(lhs.max(rhs) - part)).sum()
}
