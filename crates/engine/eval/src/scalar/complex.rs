//! Elementwise ops on complex numbers, in forms that avoid cancellation and needless overflow.
//!
//! Branch cuts follow C99: the sign of a zero part says which side of a cut a number is on.

use std::cmp::Ordering;
use std::f64::consts::{FRAC_PI_2, LN_2};

use num_complex::{Complex, Complex64 as C};
use tandem_ir::ElementType;
use tandem_ir::op::{Binary, Unary};

use super::Function;
use super::stepwise::{self, Real};

const ONE: C = C::new(1.0, 0.0);
/// Past this, squares overflow and adding 1 changes nothing.
const HUGE: f64 = 1e150;

pub(super) fn unary(op: Unary, element: ElementType) -> Option<Function> {
    let function = if element == ElementType::C64 { function::<f32>(op) } else { function::<f64>(op) }?;
    Some(Box::new(move |z, _| function(z.complex()).into()))
}

fn narrowed<T: Real>(z: C) -> Complex<T> {
    Complex::new(T::of(z.re), T::of(z.im))
}

fn widened<T: Real>(z: Complex<T>) -> C {
    C::new(z.re.into(), z.im.into())
}

/// `T` is the type of the parts.
fn function<T: Real>(op: Unary) -> Option<fn(C) -> C> {
    let function: fn(C) -> C = match op {
        Unary::Abs => |z| C::new(stepwise::hypot(T::of(z.re), T::of(z.im)).into(), 0.0),
        Unary::Real => |z| z.re.into(),
        Unary::Imag => |z| z.im.into(),
        Unary::Conj => |z| z.conj(),
        Unary::Negate => |z| -z,
        Unary::Sign => |z| widened(stepwise::sign::<T>(narrowed(z))),
        Unary::Square => |z| C::new((z.re - z.im) * (z.re + z.im), 2.0 * z.re * z.im),
        Unary::Sqrt => sqrt,
        Unary::Rsqrt => |z| if z == C::ZERO { C::new(f64::INFINITY, f64::NAN) } else { divide(ONE, sqrt(z)) },
        Unary::Cbrt => |z| C::from_polar(z.norm().cbrt(), z.arg() / 3.0),
        Unary::Exponential => stepwise_exp::<T>,
        Unary::ExponentialMinusOne => exp_m1,
        Unary::Log => log,
        Unary::LogPlusOne => log_1p,
        Unary::Logistic => |z| divide(ONE, ONE + exp(-z)),
        Unary::Sinh => sinh,
        Unary::Cosh => cosh,
        Unary::Tanh => tanh,
        Unary::Sine => |z| over_i(sinh(times_i(z))),
        Unary::Cosine => |z| cosh(times_i(z)),
        Unary::Tan => |z| over_i(tanh(times_i(z))),
        Unary::Asin => asin::<T>,
        Unary::Acos => acos::<T>,
        Unary::Atanh => atanh,
        Unary::Asinh => |z| times_i(asin::<T>(over_i(z))),
        Unary::Acosh => |z| {
            let angle = acos::<T>(z);
            C::new(angle.im.abs(), angle.re.copysign(z.im))
        },
        Unary::Atan => |z| over_i(atanh(times_i(z))),
        _ => return None,
    };
    Some(function)
}

pub(super) fn binary(op: Binary, element: ElementType) -> Option<Function> {
    let function: fn(C, C) -> C = match op {
        Binary::Multiply if element == ElementType::C64 => {
            |a, b| widened(stepwise::multiply::<f32>(narrowed(a), narrowed(b)))
        }
        Binary::Add => |a, b| a + b,
        Binary::Subtract => |a, b| a - b,
        Binary::Multiply => stepwise::multiply,
        Binary::Divide => divide,
        Binary::Maximum => |a, b| if order(a, b) == Some(Ordering::Greater) || a.is_nan() { a } else { b },
        Binary::Minimum => |a, b| if order(a, b) == Some(Ordering::Less) || a.is_nan() { a } else { b },
        Binary::Power => power,
        Binary::Atan2 => |y, x| over_i(log(divide(x + times_i(y), sqrt(x * x + y * y)))),
        _ => return None,
    };
    Some(Box::new(move |a, b| function(a.complex(), b.complex()).into()))
}

pub(super) fn order(a: C, b: C) -> Option<Ordering> {
    (a.re, a.im).partial_cmp(&(b.re, b.im))
}

fn times_i(z: C) -> C {
    C::new(-z.im, z.re)
}

fn over_i(z: C) -> C {
    C::new(z.im, -z.re)
}

/// A product in which an exact zero wins over an overflow.
fn scaled(factor: f64, x: f64) -> f64 {
    if x == 0.0 { x * 1f64.copysign(factor) } else { factor * x }
}

/// Smith's method, with the limits at zero and infinity restored.
fn divide(a: C, b: C) -> C {
    let quotient = if b.re.abs() < b.im.abs() {
        let ratio = b.re / b.im;
        C::new(a.re * ratio + a.im, a.im * ratio - a.re) / (b.im + b.re * ratio)
    } else {
        let ratio = b.im / b.re;
        C::new(a.re + a.im * ratio, a.im - a.re * ratio) / (b.re + b.im * ratio)
    };
    let unit = |x: f64| f64::from(x.is_infinite()).copysign(x);
    let direction = |z: C| C::new(unit(z.re), unit(z.im));
    match () {
        _ if !(quotient.re.is_nan() && quotient.im.is_nan()) => quotient,
        _ if b == C::ZERO => a * f64::INFINITY.copysign(b.re),
        _ if (a.re.is_infinite() || a.im.is_infinite()) && b.is_finite() => direction(a) * b.conj() * f64::INFINITY,
        _ if (b.re.is_infinite() || b.im.is_infinite()) && a.is_finite() => a * direction(b).conj() * 0.0,
        _ => quotient,
    }
}

fn sqrt(z: C) -> C {
    let largest = z.re.abs().max(z.im.abs());
    let scale = match () {
        _ if z.im.is_infinite() => return C::new(f64::INFINITY, z.im),
        _ if z == C::ZERO => return C::new(0.0, z.im),
        _ if largest > HUGE => 0.5,
        _ if largest < 1.0 / HUGE => 2f64.powi(100),
        _ => 1.0,
    };
    let inner = z * (scale * scale);
    let major = ((inner.re.abs() + inner.norm()) / 2.0).sqrt() / scale;
    let minor = z.im.abs() / (2.0 * major);
    if z.re >= 0.0 { C::new(major, minor.copysign(z.im)) } else { C::new(minor, major.copysign(z.im)) }
}

fn exp(z: C) -> C {
    let (sin, cos) = z.im.sin_cos();
    match z.re.exp() {
        _ if z.re == f64::NEG_INFINITY && !z.im.is_finite() => C::ZERO,
        f64::INFINITY => {
            let root = (z.re / 2.0).exp();
            C::new(root * cos * root, scaled(root, scaled(root, sin)))
        }
        radius => C::new(radius * cos, scaled(radius, sin)),
    }
}

fn stepwise_exp<T: Real>(z: C) -> C {
    match T::of(z.re).exponential() {
        radius if radius.is_normal() => widened(narrowed::<T>(C::cis(z.im)).scale(radius)),
        _ => exp(z),
    }
}

fn exp_m1(z: C) -> C {
    if z.re.abs() > 1.0 {
        return exp(z) - 1.0;
    }
    let half_sin = (z.im / 2.0).sin();
    C::new(z.re.exp_m1() * z.im.cos() - 2.0 * half_sin * half_sin, scaled(z.re.exp(), z.im.sin()))
}

/// `offset + x² + y²`, without losing what cancels.
fn offset_squares(offset: f64, x: f64, y: f64) -> f64 {
    let (xx, yy) = (x * x, y * y);
    let (mut sum, mut error) = (offset, x.mul_add(x, -xx) + y.mul_add(y, -yy));
    for term in [xx, yy] {
        let next = sum + term;
        error += if sum.abs() >= term { (sum - next) + term } else { (term - next) + sum };
        sum = next;
    }
    sum + error
}

fn log(z: C) -> C {
    let magnitude = match z.norm() {
        0.7..1.5 => offset_squares(-1.0, z.re, z.im).ln_1p() / 2.0,
        f64::INFINITY => (z / 2.0).norm().ln() + LN_2,
        radius => radius.ln(),
    };
    C::new(magnitude, z.arg())
}

fn log_1p(z: C) -> C {
    let shifted = C::new(z.re + 1.0, z.im);
    match shifted.norm() {
        0.7..1.5 => C::new(offset_squares(2.0 * z.re, z.re, z.im).ln_1p() / 2.0, shifted.arg()),
        _ => log(shifted),
    }
}

fn power(base: C, exponent: C) -> C {
    match () {
        _ if exponent == C::ZERO || base == ONE => ONE,
        _ if base == C::ZERO && exponent.re > 0.0 && exponent.im == 0.0 => C::ZERO,
        _ if base == C::new(f64::INFINITY, 0.0) && exponent.im == 0.0 => base.re.powf(exponent.re).into(),
        _ => {
            let (radius, angle) = base.to_polar();
            let length = radius.powf(exponent.re) * (-exponent.im * angle).exp();
            C::from_polar(length, exponent.re * angle + exponent.im * radius.ln())
        }
    }
}

fn sinh(z: C) -> C {
    C::new(z.re.sinh() * z.im.cos(), scaled(z.re.cosh(), z.im.sin()))
}

fn cosh(z: C) -> C {
    C::new(z.re.cosh() * z.im.cos(), scaled(z.re.sinh(), z.im.sin()))
}

fn tanh(z: C) -> C {
    let (sin, cos) = z.im.sin_cos();
    if z.re.abs() > 40.0 {
        let tail = if z.im.is_finite() { 4.0 * sin * cos * (-2.0 * z.re.abs()).exp() } else { 0.0 };
        return C::new(z.re.signum(), tail);
    }
    let sinh = z.re.sinh();
    C::new(sinh * z.re.cosh(), sin * cos) / (sinh * sinh + cos * cos)
}

/// `(d, y)` such that `asin(z)` is `atan2(re z, d) + iy`. At the extremes, by Kahan's formula and by the limit.
fn inverse_sine<T: Real>(z: C) -> (f64, f64) {
    if let Some((adjacent, imaginary)) = stepwise::inverse_sine::<T>(narrowed(z)) {
        return (adjacent.into(), imaginary.into());
    }
    if is_huge(z) {
        return (z.im.abs(), (log(z).re + LN_2).copysign(z.im));
    }
    let (below, above) = (sqrt(C::new(1.0 - z.re, -z.im)), sqrt(C::new(1.0 + z.re, z.im)));
    ((below * above).re, libm::asinh(below.re * above.im - below.im * above.re))
}

fn is_huge(z: C) -> bool {
    z.re.abs() > HUGE || z.im.abs() > HUGE
}

fn asin<T: Real>(z: C) -> C {
    let (adjacent, imaginary) = inverse_sine::<T>(z);
    C::new(z.re.atan2(adjacent), imaginary)
}

fn acos<T: Real>(z: C) -> C {
    let (adjacent, imaginary) = inverse_sine::<T>(z);
    C::new(adjacent.atan2(z.re), -imaginary)
}

fn atanh(z: C) -> C {
    if is_huge(z) {
        return C::new(divide(ONE, z).re, FRAC_PI_2.copysign(z.im));
    }
    let (x, y) = (z.re.abs(), z.im);
    let real = match x {
        1.0 => (y.hypot(2.0).ln() - y.abs().ln()) / 2.0,
        _ => (4.0 * x / ((1.0 - x) * (1.0 - x) + y * y)).ln_1p() / 4.0,
    };
    C::new(real.copysign(z.re), (2.0 * y).atan2((1.0 - x) * (1.0 + x) - y * y) / 2.0)
}
