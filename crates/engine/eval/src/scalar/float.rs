//! Elementwise ops on real floats.

use num_complex::Complex64;
use tandem_ir::ElementType;
use tandem_ir::op::{Binary, Unary};

use super::stepwise::{self, Real};
use super::{Function, special};

pub(super) fn unary(op: Unary, element: ElementType) -> Option<Function> {
    if let Some(function) = single(op).filter(|_| element != ElementType::F64) {
        return Some(Box::new(move |x, _| function(x.float() as f32).into()));
    }
    let test = |holds: fn(f64) -> bool| -> Option<Function> { Some(Box::new(move |x, _| holds(x.float()).into())) };
    let function: fn(f64) -> f64 = match op {
        Unary::IsFinite => return test(f64::is_finite),
        Unary::IsInf => return test(f64::is_infinite),
        Unary::IsNegInf => return test(|x| x == f64::NEG_INFINITY),
        Unary::IsPosInf => return test(|x| x == f64::INFINITY),
        Unary::CountLeadingZeros | Unary::Not | Unary::Popcnt => return None,
        Unary::Abs => f64::abs,
        Unary::Cbrt => f64::cbrt,
        Unary::Ceil => f64::ceil,
        Unary::Cosine => f64::cos,
        Unary::Exponential => f64::exp,
        Unary::ExponentialMinusOne => f64::exp_m1,
        Unary::Floor => f64::floor,
        Unary::Imag => |_| 0.0,
        Unary::Log => f64::ln,
        Unary::LogPlusOne => f64::ln_1p,
        Unary::Logistic => |x| 1.0 / (1.0 + (-x).exp()),
        Unary::Negate => |x| -x,
        Unary::Real | Unary::Conj => |x| x,
        Unary::RoundNearestAfz => f64::round,
        Unary::RoundNearestEven => f64::round_ties_even,
        Unary::Rsqrt => |x| 1.0 / x.sqrt(),
        Unary::Sign => |x| if x == 0.0 { x } else { x.signum() },
        Unary::Sine => f64::sin,
        Unary::Sqrt => f64::sqrt,
        Unary::Tan => f64::tan,
        Unary::Tanh => f64::tanh,
        Unary::Acos => f64::acos,
        Unary::Acosh => stepwise::acosh,
        Unary::Asin => f64::asin,
        Unary::Asinh => libm::asinh,
        Unary::Atan => f64::atan,
        Unary::Atanh => libm::atanh,
        Unary::BesselI1e => special::bessel_i1e,
        Unary::Cosh => stepwise::cosh,
        Unary::Digamma => special::digamma,
        Unary::Erf => libm::erf,
        Unary::ErfInv => special::erf_inv,
        Unary::Erfc => libm::erfc,
        Unary::Lgamma => libm::lgamma,
        Unary::Sinh => stepwise::sinh,
        Unary::Square => |x| x * x,
    };
    Some(Box::new(move |x, _| function(x.float()).into()))
}

/// The functions that types narrower than `f64` compute in `f32`.
fn single(op: Unary) -> Option<fn(f32) -> f32> {
    Some(match op {
        Unary::Exponential => Real::exponential,
        Unary::ExponentialMinusOne => stepwise::exp_m1,
        Unary::LogPlusOne => stepwise::ln_1p,
        Unary::Tanh => stepwise::tanh,
        Unary::Acosh => stepwise::acosh,
        Unary::Atanh => stepwise::atanh,
        Unary::Cosh => stepwise::cosh,
        Unary::Sinh => stepwise::sinh,
        _ => return None,
    })
}

pub(super) fn binary(op: Binary, element: ElementType) -> Option<Function> {
    let function: fn(f64, f64) -> f64 = match op {
        Binary::Complex => return Some(Box::new(|a, b| Complex64::new(a.float(), b.float()).into())),
        Binary::NextAfter => return next_after(element),
        Binary::Add => |a, b| a + b,
        Binary::Subtract => |a, b| a - b,
        Binary::Multiply => |a, b| a * b,
        Binary::Divide => |a, b| a / b,
        Binary::Remainder => |a, b| a % b,
        Binary::Maximum => |a, b| if a.is_nan() || a > b || (a == b && a.is_sign_positive()) { a } else { b },
        Binary::Minimum => |a, b| if a.is_nan() || a < b || (a == b && a.is_sign_negative()) { a } else { b },
        Binary::Atan2 => f64::atan2,
        Binary::Power => f64::powf,
        Binary::Polygamma => special::polygamma,
        Binary::Zeta => special::zeta,
        _ => return None,
    };
    Some(Box::new(move |a, b| function(a.float(), b.float()).into()))
}

fn next_after(element: ElementType) -> Option<Function> {
    let format = element.float_format()?;
    let step = move |from: f64, to: f64| match () {
        _ if from.is_nan() || to.is_nan() => f64::NAN,
        _ if from == to => to,
        _ if from == 0.0 => format.decode(1).copysign(to),
        _ if (to > from) == (from > 0.0) => format.decode(format.encode(from.abs()) + 1).copysign(from),
        _ => format.decode(format.encode(from.abs()).saturating_sub(1)).copysign(from),
    };
    Some(Box::new(move |a, b| step(a.float(), b.float()).into()))
}
