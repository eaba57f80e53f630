//! Moving an element from one type to another.

use tandem_ir::{ElementClass, ElementType};
use tandem_tensor::FloatFormat;

use super::Function;
use crate::number::Number;

/// Floats saturate on their way to an integer, and NaN becomes 0.
pub(crate) fn convert(from: ElementType, to: ElementType) -> Function {
    use ElementClass as C;
    let (is_double, unused) = (to.real() == ElementType::F64, 64u32.saturating_sub(to.bits()));
    match (from.class(), to.class()) {
        (C::Float | C::Complex, C::Bool) => Box::new(|x, _| (x.float() != 0.0).into()),
        (C::Float | C::Complex, C::Signed) => {
            Box::new(move |x, _| (x.float() as i64).clamp(i64::MIN >> unused, i64::MAX >> unused).into())
        }
        (C::Float | C::Complex, C::Unsigned) => Box::new(move |x, _| (x.float() as u64).min(u64::MAX >> unused).into()),
        (C::Complex, C::Float) => Box::new(|x, _| x.float().into()),
        (C::Float | C::Complex, _) => Box::new(|x, _| x),
        (_, C::Bool) => Box::new(|x, _| x.is_true().into()),
        // Rounding to f64 first would round twice.
        (C::Signed, C::Float | C::Complex) if is_double => Box::new(|x, _| (x.signed() as f64).into()),
        (C::Signed, C::Float | C::Complex) => Box::new(|x, _| (x.signed() as f32).into()),
        (_, C::Float | C::Complex) if is_double => Box::new(|x, _| (x.unsigned() as f64).into()),
        (_, C::Float | C::Complex) => Box::new(|x, _| (x.unsigned() as f32).into()),
        _ => Box::new(|x, _| x),
    }
}

/// Between real types of one width.
pub(super) fn bitcast(from: ElementType, to: ElementType) -> Option<Function> {
    if from.bits() != to.bits() || from.is_complex() || to.is_complex() {
        return None;
    }
    let mask = u64::MAX >> (64 - from.bits());
    Some(Box::new(move |x, _| {
        let bits = from.float_format().map_or(x.unsigned() & mask, |format| format.encode(x.float()));
        to.float_format().map_or(bits.into(), |format| format.decode(bits).into())
    }))
}

/// Rounds the mantissa to even, then flushes what the smaller exponent cannot hold to zero or infinity.
pub(super) fn reduce_precision(format: FloatFormat, exponent_bits: u32, mantissa_bits: u32) -> Function {
    let dropped = format.mantissa_bits.saturating_sub(mantissa_bits);
    let range = (exponent_bits < format.exponent_bits).then(|| {
        let bias = (1 << exponent_bits.saturating_sub(1)) - 1;
        (2f64.powi(1 - bias), 2f64.powi(bias + 1))
    });
    Box::new(move |x, _| {
        if x.float().is_nan() {
            return if mantissa_bits > 0 { x } else { f64::INFINITY.into() };
        }
        let mut bits = format.encode(x.float().abs());
        if dropped > 0 {
            bits = (bits + (1 << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped << dropped;
        }
        let magnitude = match (format.decode(bits), range) {
            (magnitude, Some((smallest, _))) if magnitude < smallest => 0.0,
            (magnitude, Some((_, too_large))) if magnitude >= too_large => f64::INFINITY,
            (magnitude, _) => magnitude,
        };
        Number::from(magnitude.copysign(x.float()))
    })
}
