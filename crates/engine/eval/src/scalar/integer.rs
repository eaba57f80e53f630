//! Elementwise ops on integers and booleans. Everything wraps, and nothing traps.

use tandem_ir::op::{Binary, Unary};
use tandem_ir::{ElementClass, ElementType};

use super::Function;

pub(super) fn unary(op: Unary, element: ElementType) -> Option<Function> {
    let (signed, unused) = (element.class() == ElementClass::Signed, 64 - element.bits());
    Some(match op {
        Unary::Abs if signed => Box::new(|x, _| x.signed().wrapping_abs().into()),
        Unary::Abs | Unary::Conj => Box::new(|x, _| x),
        Unary::Negate => Box::new(|x, _| x.signed().wrapping_neg().into()),
        Unary::Not => Box::new(|x, _| (!x.unsigned()).into()),
        Unary::Sign if signed => Box::new(|x, _| x.signed().signum().into()),
        Unary::Sign => Box::new(|x, _| x.is_true().into()),
        Unary::Square => Box::new(|x, _| x.signed().wrapping_mul(x.signed()).into()),
        Unary::Popcnt => Box::new(move |x, _| (x.unsigned() << unused).count_ones().into()),
        Unary::CountLeadingZeros => {
            Box::new(move |x, _| (x.unsigned() << unused).leading_zeros().min(64 - unused).into())
        }
        _ => return None,
    })
}

pub(super) fn binary(op: Binary, element: ElementType) -> Option<Function> {
    let (signed, bits) = (element.class() == ElementClass::Signed, element.bits());
    let unused = 64 - bits;
    let in_range = move |amount: u64| (amount < bits.into()).then_some(amount);
    Some(match op {
        Binary::Add if element == ElementType::Bool => return binary(Binary::Or, element),
        Binary::Add => Box::new(|a, b| a.signed().wrapping_add(b.signed()).into()),
        Binary::Subtract => Box::new(|a, b| a.signed().wrapping_sub(b.signed()).into()),
        Binary::Multiply => Box::new(|a, b| a.signed().wrapping_mul(b.signed()).into()),
        Binary::And => Box::new(|a, b| (a.unsigned() & b.unsigned()).into()),
        Binary::Or => Box::new(|a, b| (a.unsigned() | b.unsigned()).into()),
        Binary::Xor => Box::new(|a, b| (a.unsigned() ^ b.unsigned()).into()),
        Binary::Maximum if signed => Box::new(|a, b| a.signed().max(b.signed()).into()),
        Binary::Maximum => Box::new(|a, b| a.unsigned().max(b.unsigned()).into()),
        Binary::Minimum if signed => Box::new(|a, b| a.signed().min(b.signed()).into()),
        Binary::Minimum => Box::new(|a, b| a.unsigned().min(b.unsigned()).into()),
        // As in XLA, dividing by zero gives all ones and leaves the dividend as the remainder.
        Binary::Divide if signed => {
            Box::new(|a, b| if b.is_true() { a.signed().wrapping_div(b.signed()) } else { -1 }.into())
        }
        Binary::Divide => Box::new(|a, b| a.unsigned().checked_div(b.unsigned()).unwrap_or(u64::MAX).into()),
        Binary::Remainder if signed => {
            Box::new(|a, b| if b.is_true() { a.signed().wrapping_rem(b.signed()).into() } else { a })
        }
        Binary::Remainder => Box::new(|a, b| a.unsigned().checked_rem(b.unsigned()).map_or(a, Into::into)),
        Binary::Power => Box::new(move |a, b| {
            let is_fraction = signed && b.signed() < 0 && a.signed().unsigned_abs() != 1;
            if is_fraction { 0 } else { power(a.unsigned(), b.unsigned()) }.into()
        }),
        Binary::ShiftLeft => Box::new(move |a, b| in_range(b.unsigned()).map_or(0, |by| a.unsigned() << by).into()),
        Binary::ShiftRightLogical => {
            Box::new(move |a, b| in_range(b.unsigned()).map_or(0, |by| a.unsigned() << unused >> unused >> by).into())
        }
        Binary::ShiftRightArithmetic => {
            Box::new(move |a, b| (a.signed() << unused >> unused >> in_range(b.unsigned()).unwrap_or(63)).into())
        }
        Binary::MulHi if signed => {
            Box::new(move |a, b| (((i128::from(a.signed()) * i128::from(b.signed())) >> bits) as i64).into())
        }
        Binary::MulHi => {
            Box::new(move |a, b| (((u128::from(a.unsigned()) * u128::from(b.unsigned())) >> bits) as u64).into())
        }
        _ => return None,
    })
}

fn power(mut base: u64, mut exponent: u64) -> u64 {
    let mut result = 1u64;
    while exponent != 0 {
        if exponent & 1 == 1 {
            result = result.wrapping_mul(base);
        }
        (base, exponent) = (base.wrapping_mul(base), exponent >> 1);
    }
    result
}
