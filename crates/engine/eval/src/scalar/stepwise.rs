//! Functions that are computed by the same steps as on XLA:CPU, in the element's own precision.
//!
//! Each is as near to the true value as a few roundings of its operand allow, and nearly always within one unit in
//! the last place of JAX's answer, which the correctly rounded value is not.

use num_complex::Complex;
use num_traits::{Float, FloatConst};

pub(super) trait Real: Float + FloatConst + Into<f64> {
    fn of(value: f64) -> Self;

    fn exponential(self) -> Self;
}

impl Real for f64 {
    fn of(value: f64) -> Self {
        value
    }

    fn exponential(self) -> Self {
        self.exp()
    }
}

impl Real for f32 {
    fn of(value: f64) -> Self {
        value as f32
    }

    /// `2^n e^r`, with the Cephes polynomial for `e^r`.
    fn exponential(self) -> Self {
        const LN_2_HIGH: f32 = 355.0 / 512.0;
        const SERIES: [f32; 6] = [1.987_569_1e-4, 1.398_199_9e-3, 8.333_452e-3, 4.166_579_6e-2, 0.166_666_66, 0.5];
        let x = self.clamp(-105.0, 105.0);
        let n = x.mul_add(f32::LOG2_E(), 0.5).floor();
        let r = n.mul_add(2.121_944_4e-4, n.mul_add(-LN_2_HIGH, x));
        (f64::from(1.0 + polynomial(r, &SERIES).mul_add(r * r, r)) * f64::from(n).exp2()) as f32
    }
}

/// The highest power comes first.
fn polynomial(x: f32, coefficients: &[f32]) -> f32 {
    coefficients.iter().fold(0.0, |sum, &coefficient| sum.mul_add(x, coefficient))
}

/// A rational function, up to where it reaches 1.
pub(super) fn tanh(x: f32) -> f32 {
    const ABOVE: [f32; 7] = [
        -2.760_768_4e-16,
        2.000_188e-13,
        -8.604_672e-11,
        5.122_297_3e-8,
        1.485_722_35e-5,
        6.372_619_5e-4,
        4.893_524_6e-3,
    ];
    const BELOW: [f32; 4] = [1.198_258_4e-6, 1.185_347_1e-4, 2.268_434_7e-3, 4.893_525e-3];
    const SATURATED: f32 = 7.998_811_7;
    let inside = x.clamp(-SATURATED, SATURATED);
    if x.abs() < 4e-4 { x } else { inside * polynomial(inside * inside, &ABOVE) / polynomial(inside * inside, &BELOW) }
}

pub(super) fn exp_m1(x: f32) -> f32 {
    match x.abs() {
        ..1e-20 => x,
        ..=0.5 => tanh(x / 2.0) * (x.exponential() + 1.0),
        _ => x.exponential() - 1.0,
    }
}

/// `e^x / 2`, which does not overflow too early.
fn half_exponential<T: Real>(x: T) -> T {
    (x - T::LN_2()).exponential()
}

pub(super) fn cosh<T: Real>(x: T) -> T {
    num_traits::clamp_min(half_exponential(x) + half_exponential(-x), T::one())
}

pub(super) fn sinh<T: Real>(x: T) -> T {
    if x.abs() < T::one() { x.sinh() } else { half_exponential(x) - half_exponential(-x) }
}

pub(super) fn ln_1p<T: Real>(x: T) -> T {
    if x.abs() < T::SQRT_2() - T::one() { x.ln_1p() } else { (T::one() + x).ln() }
}

/// Whether adding 1 to it, or to its root, is lost in rounding.
fn is_vast<T: Real>(x: T) -> bool {
    x > T::epsilon().powi(-2)
}

pub(super) fn acosh<T: Real>(x: T) -> T {
    let (below, above) = ((x - T::one()).sqrt(), (x + T::one()).sqrt());
    if is_vast(x) { x.ln() + T::LN_2() } else { ln_1p(below * (above + below)) }
}

pub(super) fn atanh<T: Real>(x: T) -> T {
    (ln_1p(x) - ln_1p(-x)) * T::of(0.5)
}

pub(super) fn hypot<T: Real>(a: T, b: T) -> T {
    let (large, small) = if a.abs() < b.abs() { (b.abs(), a.abs()) } else { (a.abs(), b.abs()) };
    let ratio = small / large;
    if ratio.is_nan() { a.hypot(b) } else { large * ratio.mul_add(ratio, T::one()).sqrt() }
}

pub(super) fn multiply<T: Real>(a: Complex<T>, b: Complex<T>) -> Complex<T> {
    Complex::new(a.re.mul_add(b.re, -(a.im * b.im)), a.im.mul_add(b.re, a.re * b.im))
}

pub(super) fn sign<T: Real>(z: Complex<T>) -> Complex<T> {
    let size = hypot(z.re, z.im);
    if size.is_zero() { z } else { z.unscale(size) }
}

/// After Hull, Fairgrieve and Tang: `(d, y)` such that `asin(z)` is `atan2(re z, d) + iy`. `None` where squares would
/// overflow or vanish.
pub(super) fn inverse_sine<T: Real>(z: Complex<T>) -> Option<(T, T)> {
    let (x, y, one, half) = (z.re.abs(), z.im.abs(), T::one(), T::of(0.5));
    if !(x + y).is_finite() || is_vast(x + y) || is_vast(y.recip()) {
        return None;
    }
    let (far, near) = (hypot(x + one, y), hypot(x - one, y));
    let (mean, yy, far_sum) = (half * (far + near), y * y, far + x + one);
    let (centre, near_sum) = (half * (mean + x), near + (x - one).abs());
    let adjacent = match x <= one {
        true => (centre * (yy / far_sum + near_sum)).sqrt(),
        false => y * (centre / far_sum + centre / near_sum).sqrt(),
    };
    let excess = match () {
        _ if x >= one => half * yy / far_sum + half * near_sum,
        _ if mean <= T::of(1.5) => half * yy / far_sum + half * yy / near_sum,
        _ => mean - one,
    };
    Some((adjacent, ln_1p(excess + (excess * (mean + one)).sqrt()).copysign(z.im)))
}
