//! What each elementwise op does to one element. The function is chosen once, from the op and the element type.
//!
//! Floats are computed in `f64` and rounded by the caller. For arithmetic that gives the bits of computing in the
//! narrow type; for other functions it gives the nearest number nearly always. The few in
//! `stepwise` follow XLA instead.

mod complex;
mod convert;
mod float;
mod integer;
mod special;
mod stepwise;

use std::cmp::Ordering;

use tandem_ir::op::{CompareType, Direction};
use tandem_ir::{Diagnostic, ElementClass, ElementType, OpKind, Result};

use crate::number::Number;
pub(crate) use convert::convert;

/// A function of one element ignores its second argument. The result is not yet rounded or wrapped.
pub(crate) type Function = Box<dyn Fn(Number, Number) -> Number>;

/// The function of an op on one or two elements of type `from`, whose result has type `to`.
pub(crate) fn function(kind: &OpKind, from: ElementType, to: ElementType) -> Result<Function> {
    use ElementClass as C;
    let function = match (kind, from.class()) {
        (_, C::String) => None,
        (OpKind::Unary(op), C::Float) => float::unary(*op, from),
        (OpKind::Unary(op), C::Complex) => complex::unary(*op, from),
        (OpKind::Unary(op), _) => integer::unary(*op, from),
        (OpKind::Binary(op), C::Float) => float::binary(*op, from),
        (OpKind::Binary(op), C::Complex) => complex::binary(*op, from),
        (OpKind::Binary(op), _) => integer::binary(*op, from),
        (OpKind::Compare(direction, kind), _) => Some(compare(*direction, order(from, *kind))),
        (OpKind::Convert, _) if to != ElementType::String => Some(convert(from, to)),
        (OpKind::BitcastConvert, _) => convert::bitcast(from, to),
        (&OpKind::ReducePrecision { exponent_bits, mantissa_bits }, _) => {
            from.float_format().map(|format| convert::reduce_precision(format, exponent_bits, mantissa_bits))
        }
        _ => None,
    };
    function.ok_or_else(|| Diagnostic::unsupported(format!("{} is not defined for {from}", kind.name())))
}

pub(crate) type Order = fn(Number, Number) -> Option<Ordering>;

pub(crate) fn order(element: ElementType, kind: CompareType) -> Order {
    match element.class() {
        ElementClass::Float if kind == CompareType::TotalOrder => |a, b| Some(a.float().total_cmp(&b.float())),
        ElementClass::Float => |a, b| a.float().partial_cmp(&b.float()),
        ElementClass::Complex => |a, b| complex::order(a.complex(), b.complex()),
        ElementClass::Signed => |a, b| Some(a.signed().cmp(&b.signed())),
        ElementClass::Bool | ElementClass::Unsigned | ElementClass::String => {
            |a, b| Some(a.unsigned().cmp(&b.unsigned()))
        }
    }
}

fn compare(direction: Direction, order: Order) -> Function {
    let holds: fn(Ordering) -> bool = match direction {
        Direction::Eq => Ordering::is_eq,
        Direction::Ne => Ordering::is_ne,
        Direction::Ge => Ordering::is_ge,
        Direction::Gt => Ordering::is_gt,
        Direction::Le => Ordering::is_le,
        Direction::Lt => Ordering::is_lt,
    };
    Box::new(move |a, b| order(a, b).map_or(direction == Direction::Ne, holds).into())
}
