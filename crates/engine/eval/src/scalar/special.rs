//! The special functions of CHLO that libm lacks, from their series.

use std::f64::consts::{FRAC_2_SQRT_PI, PI};

/// B(2), B(4), ...
const BERNOULLI: [f64; 9] = [
    1.0 / 6.0,
    -1.0 / 30.0,
    1.0 / 42.0,
    -1.0 / 30.0,
    5.0 / 66.0,
    -691.0 / 2730.0,
    7.0 / 6.0,
    -3617.0 / 510.0,
    43867.0 / 798.0,
];

/// From here on, series in the Bernoulli numbers have full precision.
const ASYMPTOTIC: f64 = 16.0;

fn is_pole(x: f64) -> bool {
    x <= 0.0 && x == x.floor()
}

pub(super) fn digamma(mut x: f64) -> f64 {
    if is_pole(x) {
        return f64::NAN;
    }
    if x < 0.0 {
        return digamma(1.0 - x) - PI / (PI * (x - x.round())).tan();
    }
    let mut skipped = 0.0;
    while x < ASYMPTOTIC {
        skipped += 1.0 / x;
        x += 1.0;
    }
    let terms = BERNOULLI.iter().enumerate().rev();
    let series = terms.fold(0.0, |sum, (k, bernoulli)| (sum + bernoulli / (2 * k + 2) as f64) / (x * x));
    x.ln() - 0.5 / x - series - skipped
}

pub(super) fn polygamma(n: f64, x: f64) -> f64 {
    match () {
        _ if n == 0.0 => digamma(x),
        _ if n < 0.0 || n != n.floor() => f64::NAN,
        _ if n % 2.0 == 1.0 => libm::tgamma(n + 1.0) * zeta(n + 1.0, x),
        _ => -libm::tgamma(n + 1.0) * zeta(n + 1.0, x),
    }
}

/// Hurwitz's zeta function, by the Euler-Maclaurin formula.
pub(super) fn zeta(s: f64, q: f64) -> f64 {
    match () {
        _ if s == 1.0 => return f64::INFINITY,
        _ if s < 1.0 || s.is_nan() || q.is_nan() || (q <= 0.0 && s != s.floor()) => return f64::NAN,
        _ if is_pole(q) => return if s % 2.0 == 0.0 { f64::INFINITY } else { f64::NAN },
        _ if q < 0.0 => {
            // The terms below zero, mirrored, are a difference of two series.
            let fraction = q - q.floor();
            return zeta(s, fraction) + (-1f64).powf(s) * (zeta(s, 1.0 - fraction) - zeta(s, 1.0 - q));
        }
        _ => {}
    }
    let head: f64 = (0..ASYMPTOTIC as u32).rev().map(|k| (q + f64::from(k)).powf(-s)).sum();
    let far = q + ASYMPTOTIC;
    let first = far.powf(-s);
    if first == 0.0 {
        return head + far.powf(1.0 - s) / (s - 1.0);
    }
    let (mut tail, mut factor) = (far / (s - 1.0) + 0.5, s / (2.0 * far));
    for (k, bernoulli) in BERNOULLI.iter().enumerate() {
        let order = (2 * k + 2) as f64;
        tail += bernoulli * factor;
        factor *= (s + order - 1.0) * (s + order) / ((order + 1.0) * (order + 2.0) * far * far);
    }
    head + first * tail
}

/// Winitzki's estimate, which has three digits, then Halley's steps, each of which triples them.
pub(super) fn erf_inv(y: f64) -> f64 {
    const SHAPE: f64 = 0.147;
    let target = y.abs();
    if target >= 1.0 {
        return if target == 1.0 { y * f64::INFINITY } else { f64::NAN };
    }
    let log = (-target * target).ln_1p();
    let middle = 2.0 / (PI * SHAPE) + log / 2.0;
    let mut x =
        if target < 0.01 { target / FRAC_2_SQRT_PI } else { ((middle * middle - log / SHAPE).sqrt() - middle).sqrt() };
    for _ in 0..3 {
        let excess = if target < 0.5 { libm::erf(x) - target } else { (1.0 - target) - libm::erfc(x) };
        let step = excess / (FRAC_2_SQRT_PI * (-x * x).exp());
        x -= step / (1.0 + x * step);
    }
    x.copysign(y)
}

/// `exp(-|x|) I₁(x)`: the power series, whose terms are all positive, and then the asymptotic one.
pub(super) fn bessel_i1e(x: f64) -> f64 {
    let size = x.abs();
    let series =
        |terms: u32, ratio: &dyn Fn(f64) -> f64| (1..terms).rev().fold(1.0, |sum, k| 1.0 + ratio(k.into()) * sum);
    let value = if size < 20.0 {
        series(48, &|k| size * size / (4.0 * k * (k + 1.0))) * size / 2.0 * (-size).exp()
    } else {
        series(32, &|k| ((2.0 * k - 1.0).powi(2) - 4.0) / (8.0 * k * size)) / (2.0 * PI).sqrt() / size.sqrt()
    };
    value.copysign(x)
}
