//! Finds the integer divisions that every machine computes alike: those whose divisor holds no 0 and no -1.
//!
//! JAX guards its divisors, as in `select(n == 0, 1, n)`. A guard on a constant is folded away here, so that whoever
//! checks the split sees the constant itself.

use tandem_ir::op::Direction;
use tandem_ir::{ElementClass, ElementType, Literal, Module, OpKind, Tensor, ValueId};

/// How many ops may lie between a constant and a divisor.
const REACH: usize = 6;

pub fn is_safe(divisor: &Tensor) -> bool {
    divisor.element().is_integer() && (0..divisor.len()).all(|index| !matches!(divisor.integer(index), 0 | -1))
}

/// A safe divisor that is computed from constants, as a constant.
pub fn folded(module: &Module, divisor: ValueId) -> Option<Literal> {
    let ty = module.ty(divisor);
    let (element, dims) = (ty.element()?, ty.static_dims()?);
    let number = splat(module, divisor, REACH).filter(|_| module.constant(divisor).is_none())?;
    let scalar = Tensor::from_raw(element, &[], &number.to_le_bytes()[..element.size()]);
    is_safe(&scalar).then(|| Literal::splat(scalar, dims))
}

/// The integer that every element of a value is known to be.
fn splat(module: &Module, value: ValueId, reach: usize) -> Option<i128> {
    let element = module.ty(value).element().filter(|&element| element.is_integer() || element == ElementType::Bool)?;
    let op = &module[module.producer(value)?];
    let operand = |index: usize| splat(module, op.operands[index], reach.checked_sub(1)?);
    match &op.kind {
        OpKind::Constant(literal) => literal.is_splat().then(|| literal.data.integer(0)),
        OpKind::BroadcastInDim { .. } | OpKind::Reshape => operand(0),
        OpKind::Convert => operand(0).filter(|&number| fits(number, element)),
        OpKind::Select => operand(if operand(0)? != 0 { 1 } else { 2 }),
        OpKind::Compare(Direction::Eq, _) => Some((operand(0)? == operand(1)?).into()),
        OpKind::Compare(Direction::Ne, _) => Some((operand(0)? != operand(1)?).into()),
        _ => None,
    }
}

fn fits(number: i128, element: ElementType) -> bool {
    let span = 1i128 << element.bits();
    let least = if element.class() == ElementClass::Signed { -span / 2 } else { 0 };
    (least..least + span).contains(&number)
}
