//! Functions without a vector form. They work in `f64`, so an `f32` result is rounded once.

use half::{bf16, f16};
use tandem_tensor::ElementType::{self, BF16, F16, F32, F64};

use super::lanes::{lane, scalar};
use super::{Function, Primitive, Primitive::*};

/// Newton's method from the `f32` approximation, on whichever of erf and erfc is the smaller.
fn erf_inv(x: f64) -> f64 {
    let (size, tail) = (x.abs(), 1.0 - x.abs());
    if size == 0.0 || tail <= 0.0 || tail.is_nan() {
        return if size == 0.0 { x } else { if tail == 0.0 { x * f64::INFINITY } else { f64::NAN } };
    }
    let mut root = match tail {
        1e-6.. => f64::from(super::erf_inv::of_scalar(size as f32)),
        _ => (-tail.ln() - 0.5 * (-tail.ln() * std::f64::consts::PI).ln()).sqrt(),
    };
    for _ in 0..5 {
        let excess = if size < 0.5 { libm::erf(root) - size } else { tail - libm::erfc(root) };
        let step = excess / (std::f64::consts::FRAC_2_SQRT_PI * (-root * root).exp());
        root -= step / (1.0 + root * step);
    }
    root.copysign(x)
}

macro_rules! functions {
    ($op:expr, $T:ty, $next_after:path) => {
        functions!($op, $T, $next_after, [
            Sin f64::sin, Cos f64::cos, Tan f64::tan, Asin f64::asin, Acos f64::acos, Atan f64::atan,
            Asinh libm::asinh, Cbrt f64::cbrt, Erf libm::erf,
            Erfc libm::erfc, ErfInv erf_inv, Lgamma libm::lgamma
        ], [Atan2 f64::atan2, Power f64::powf])
    };
    ($op:expr, $T:ty, $next_after:path, [$($unary:ident $f:path),*], [$($binary:ident $g:path),*]) => {
        match $op {
            $($unary => scalar!(|a: $T| -> $T { $f(a as f64) as $T }),)*
            $($binary => scalar!(|a: $T, b: $T| -> $T { $g(a as f64, b as f64) as $T }),)*
            NextAfter => scalar!(|a: $T, b: $T| -> $T { $next_after(a, b) }),
            _ => return None,
        }
    };
}

pub(super) fn function(op: Primitive, element: ElementType) -> Option<Function> {
    Some(match element {
        F32 => functions!(op, f32, libm::nextafterf),
        F64 => functions!(op, f64, libm::nextafter),
        // For scatters, which round after every update.
        F16 if op == Add => scalar!(|a: f16, b: f16| -> f16 { a + b }),
        BF16 if op == Add => scalar!(|a: bf16, b: bf16| -> bf16 { a + b }),
        _ => return None,
    })
}
