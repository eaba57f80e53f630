//! The precision that a product asks for, as the number of bf16 parts that each operand is cut into.

use tandem_ir::op::Precision;
use tandem_ir::{Attribute, ElementType, Module, OpId, OpKind};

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

/// For the two operands of a matrix product or a convolution.
pub(super) fn parts(module: &Module, id: OpId) -> Option<[Parts; 2]> {
    let op = &module[id];
    let stated = match &op.kind {
        OpKind::DotGeneral(dot) => &dot.precision_config,
        OpKind::RaggedDot(ragged) => &ragged.dot.precision_config,
        OpKind::Convolution(convolution) | OpKind::DynamicConv(convolution) => &convolution.precision_config,
        _ => return None,
    };
    let algorithm = match op.attributes.get("algorithm") {
        Some(Attribute::Opaque(text)) => Some(precision_of_algorithm(&text.replace(' ', ""))),
        _ => None,
    };
    Some([0, 1].map(|index| match module.ty(op.operands[index]).element().map(ElementType::real) {
        Some(ElementType::F32) => match algorithm.or(stated.get(index).copied()).unwrap_or(Precision::Default) {
            Precision::Default => Parts::One,
            Precision::High => Parts::Two,
            Precision::Highest => Parts::All,
        },
        Some(element) if element.bits() <= 16 => Parts::Narrow,
        _ => Parts::All,
    }))
}

fn precision_of_algorithm(text: &str) -> Precision {
    let says = |field: &str| text.split(['<', ',', '>']).any(|it| it == field);
    match says("lhs_precision_type=bf16") {
        true if says("num_primitive_operations=1") => Precision::Default,
        true if says("num_primitive_operations=3") => Precision::High,
        _ => Precision::Highest,
    }
}

/// How often a product goes through the matrix unit: 1, 3 or 6 when both operands are alike.
pub(crate) fn passes(module: &Module, op: OpId) -> u32 {
    let count = |parts| match parts {
        Parts::Narrow | Parts::One => 1,
        Parts::Two => 2,
        Parts::All => 3,
    };
    let [lhs, rhs] = parts(module, op).map_or([1, 1], |parts| parts.map(count));
    // Products of two low parts are too small to matter, and are left out.
    (0..lhs).map(|part: u32| rhs.min(lhs.max(rhs) - part)).sum()
}
