//! The complex functions that loops use most, worked out in `f64`. Sums and products are written with real primitives.

use tandem_tensor::ElementType::{self, C64, C128};

use super::lanes::{lane, scalar};
use super::{Function, Primitive};

fn exp([re, im]: [f64; 2]) -> [f64; 2] {
    if im == 0.0 {
        return [re.exp(), im];
    }
    if re == f64::NEG_INFINITY && !im.is_finite() {
        return [0.0; 2];
    }
    // The radius may overflow where its products do not.
    let factors = if re > 700.0 { [(re / 2.0).exp(); 2] } else { [re.exp(), 1.0] };
    [im.cos(), im.sin()].map(|part| part * factors[0] * factors[1])
}

/// In single precision, as XLA has it, unless the radius is out of range.
fn single_exp([re, im]: [f32; 2]) -> [f32; 2] {
    let (radius, (sin, cos)) = (super::math::single::exp::<true>(re), f64::from(im).sin_cos());
    if radius.is_normal() {
        [cos, sin].map(|part| part as f32 * radius)
    } else {
        exp([re, im].map(f64::from)).map(|part| part as f32)
    }
}

/// Scales by the larger part of the divisor, so that nothing overflows needlessly. The limits are those of C99.
fn divide([a, b]: [f64; 2], [c, d]: [f64; 2]) -> [f64; 2] {
    let (along, across, scale) =
        if c.abs() < d.abs() { (c / d, 1.0, d + c * (c / d)) } else { (1.0, d / c, c + d * (d / c)) };
    let times_conjugate = |[a, b]: [f64; 2], [c, d]: [f64; 2]| [a * c + b * d, b * c - a * d];
    let quotient = times_conjugate([a, b], [along, across]).map(|part| part / scale);
    let is_infinite = |z: [f64; 2]| z.iter().any(|part| part.is_infinite());
    let is_finite = |z: [f64; 2]| z.iter().all(|part| part.is_finite());
    let heading = |z: [f64; 2]| z.map(|part| if part.is_infinite() { part.signum() } else { 0f64.copysign(part) });
    if !quotient.iter().all(|part| part.is_nan()) {
        quotient
    } else if [c, d] == [0.0; 2] {
        [a, b].map(|part| part * f64::INFINITY.copysign(c))
    } else if is_infinite([a, b]) && is_finite([c, d]) {
        times_conjugate(heading([a, b]), [c, d]).map(|part| part * f64::INFINITY)
    } else if is_infinite([c, d]) && is_finite([a, b]) {
        times_conjugate([a, b], heading([c, d])).map(|part| part * 0.0)
    } else {
        quotient
    }
}

pub(super) fn function(op: Primitive, element: ElementType) -> Option<Function> {
    type Single = [f32; 2];
    type Double = [f64; 2];
    Some(match (op, element) {
        (Primitive::Exp, C64) => scalar!(|z: Single| -> Single { single_exp(z) }),
        (Primitive::Exp, C128) => scalar!(|z: Double| -> Double { exp(z) }),
        (Primitive::Divide, C64) => scalar!(|a: Single, b: Single| -> Single {
            divide(a.map(f64::from), b.map(f64::from)).map(|part| part as f32)
        }),
        (Primitive::Divide, C128) => scalar!(|a: Double, b: Double| -> Double { divide(a, b) }),
        _ => return None,
    })
}
