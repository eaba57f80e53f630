//! Transcendental functions without branches, so that they vectorise.
//!
//! The tests hold each to its error: 1 ULP for sin and cos; 2 for exp, log, log1p, erf and hypot; 3 for logistic,
//! erf_inv, acosh and atanh; 6 for tanh and expm1; 6 + |x| for sinh and cosh. Where XLA:CPU approximates, the same steps
//! are taken, so that answers match JAX's. Infinities, NaN and signed zeros are as in IEEE 754.

use tandem_tensor::ElementType::{self, F32, F64};

use super::lanes::{Lane, in_chunks, lane, vector};
use super::{Function, Primitive};
use crate::Isa;
use crate::isa::for_each_isa;

/// The functions that have the same form at both precisions.
macro_rules! precision {
    ($T:ident, $Bits:ty) => {
        const FRACTION_BITS: u32 = $T::MANTISSA_DIGITS - 1;
        /// Adding this rounds to an integer, which is then in the low bits.
        pub const ROUNDER: $T = ((3 as $Bits) << (FRACTION_BITS - 1)) as $T;
        const ONE: $Bits = (1.0 as $T).to_bits();

        #[inline(always)]
        pub(super) fn fma<const FMA: bool>(a: $T, b: $T, c: $T) -> $T {
            if FMA { a.mul_add(b, c) } else { a * b + c }
        }

        /// The constant term comes first.
        #[inline(always)]
        pub fn polynomial<const FMA: bool, const N: usize>(x: $T, coefficients: [$T; N]) -> $T {
            let (mut sum, mut at) = (coefficients[N - 1], N - 1);
            while at > 0 {
                at -= 1;
                sum = fma::<FMA>(sum, x, coefficients[at]);
            }
            sum
        }

        /// Keeps NaN.
        #[inline(always)]
        pub(super) fn at_most(x: $T, limit: $T) -> $T {
            if limit < x { limit } else { x }
        }

        #[inline(always)]
        fn at_least(x: $T, limit: $T) -> $T {
            if limit > x { limit } else { x }
        }

        /// `n` in the low bits of a word, and `p`, such that e^x = 2^n (1 + p).
        #[inline(always)]
        fn split_exp<const FMA: bool>(x: $T) -> ($Bits, $T) {
            let rounded = fma::<FMA>(x, std::$T::consts::LOG2_E, ROUNDER);
            let n = rounded - ROUNDER;
            let r = fma::<FMA>(n, -LN_2_LOW, fma::<FMA>(n, -LN_2_HIGH, x));
            (rounded.to_bits(), fma::<FMA>(r * r, polynomial::<FMA, _>(r, EXP), r))
        }

        #[inline(always)]
        fn power_of_two(n: $Bits) -> $T {
            $T::from_bits((n << FRACTION_BITS).wrapping_add(ONE))
        }

        #[inline(always)]
        pub(crate) fn exp<const FMA: bool>(x: $T) -> $T {
            let (n, p) = split_exp::<FMA>(at_most(at_least(x, -EXP_LIMIT), EXP_LIMIT));
            // Two factors, since 2^n itself may be out of range.
            let half = power_of_two(n >> 1);
            fma::<FMA>(p, half, half) * power_of_two(n.wrapping_sub(n >> 1))
        }

        #[inline(always)]
        pub(super) fn logistic<const FMA: bool>(x: $T) -> $T {
            1.0 / (1.0 + exp::<FMA>(-x))
        }

        /// log(x) + `extra`, which is tiny, for positive finite x.
        #[inline(always)]
        fn log_plus<const FMA: bool>(x: $T, extra: $T) -> $T {
            const HALF_ROOT: $Bits = std::$T::consts::FRAC_1_SQRT_2.to_bits();
            let subnormal = x < $T::MIN_POSITIVE;
            let bits = (if subnormal { x * (1u64 << 60) as $T } else { x }).to_bits();
            let biased = bits.wrapping_add(ONE - HALF_ROOT) >> FRACTION_BITS;
            let bias = ROUNDER + (ONE >> FRACTION_BITS) as $T;
            let n = $T::from_bits(ROUNDER.to_bits() + biased) - if subnormal { bias + 60.0 } else { bias };
            let f = $T::from_bits(bits.wrapping_sub(biased << FRACTION_BITS).wrapping_add(ONE)) - 1.0;
            // log(1 + f) = 2 atanh(s) = f - s (f - tail)
            let s = f / (2.0 + f);
            let tail = s * s * polynomial::<FMA, _>(s * s, ATANH);
            fma::<FMA>(n, LN_2_HIGH, f + fma::<FMA>(s, tail - f, fma::<FMA>(n, LN_2_LOW, extra)))
        }

        #[inline(always)]
        fn log_edges(x: $T, usual: $T) -> $T {
            let low = if x == 0.0 { $T::NEG_INFINITY } else { $T::NAN };
            if x > 0.0 { if x == $T::INFINITY { x } else { usual } } else { low }
        }

        #[inline(always)]
        pub fn log<const FMA: bool>(x: $T) -> $T {
            log_edges(x, log_plus::<FMA>(x, -0.0))
        }

        #[inline(always)]
        pub(super) fn log1p<const FMA: bool>(x: $T) -> $T {
            let sum = 1.0 + x;
            let lost = if x.abs() < LOG1P_CORRECTED { (x - (sum - 1.0)) / sum } else { 0.0 };
            if x == 0.0 { x } else { log_edges(sum, log_plus::<FMA>(sum, lost)) }
        }

        #[inline(always)]
        fn acosh<const FMA: bool>(x: $T) -> $T {
            let (below, above) = ((x - 1.0).sqrt(), (x + 1.0).sqrt());
            let is_vast = x > 1.0 / ($T::EPSILON * $T::EPSILON);
            let log = log1p::<FMA>(if is_vast { x } else { below * (above + below) });
            if is_vast { log + std::$T::consts::LN_2 } else { log }
        }

        /// e^x / 2 and e^-x / 2, neither of which overflows too early.
        #[inline(always)]
        fn halves<const FMA: bool>(x: $T) -> ($T, $T) {
            (exp::<FMA>(x - std::$T::consts::LN_2), exp::<FMA>(-x - std::$T::consts::LN_2))
        }

        #[inline(always)]
        fn cosh<const FMA: bool>(x: $T) -> $T {
            let (rising, falling) = halves::<FMA>(x);
            at_least(rising + falling, 1.0)
        }

        #[inline(always)]
        fn sinh<const FMA: bool>(x: $T) -> $T {
            let ((rising, falling), t) = (halves::<FMA>(x), expm1::<FMA>(x));
            if x.abs() < 1.0 { 0.5 * (t + t / (t + 1.0)) } else { rising - falling }
        }

        #[inline(always)]
        fn hypot<const FMA: bool>(a: $T, b: $T) -> $T {
            let (large, small) = if a.abs() < b.abs() { (b.abs(), a.abs()) } else { (a.abs(), b.abs()) };
            let ratio = if small == 0.0 { 0.0 } else { small / large };
            if a.is_infinite() | b.is_infinite() { $T::INFINITY } else { large * fma::<FMA>(ratio, ratio, 1.0).sqrt() }
        }

        pub(super) fn function(op: Primitive, isa: Isa) -> Option<Function> {
            Some(match op {
                Primitive::Exp => vector!(isa, |x: $T| -> $T { exp::<FMA>(x) }),
                Primitive::Expm1 => vector!(isa, |x: $T| -> $T { expm1::<FMA>(x) }),
                Primitive::Tanh => vector!(isa, |x: $T| -> $T { tanh::<FMA>(x) }),
                Primitive::Logistic => vector!(isa, |x: $T| -> $T { logistic::<FMA>(x) }),
                Primitive::Log => vector!(isa, |x: $T| -> $T { log::<FMA>(x) }),
                Primitive::Log1p => vector!(isa, |x: $T| -> $T { log1p::<FMA>(x) }),
                Primitive::Cosh => vector!(isa, |x: $T| -> $T { cosh::<FMA>(x) }),
                Primitive::Sinh => vector!(isa, |x: $T| -> $T { sinh::<FMA>(x) }),
                Primitive::Acosh => vector!(isa, |x: $T| -> $T { acosh::<FMA>(x) }),
                Primitive::Atanh => vector!(isa, |x: $T| -> $T { (log1p::<FMA>(x) - log1p::<FMA>(-x)) * 0.5 }),
                Primitive::Hypot => vector!(isa, |a: $T, b: $T| -> $T { hypot::<FMA>(a, b) }),
                _ => return None,
            })
        }
    };
}

/// `numerator / k!` for k = `first`, `first + step`, ..., with the numerator multiplied by `ratio` each time.
const fn taylor<const N: usize>(first: usize, step: usize, mut numerator: f64, ratio: f64) -> [f64; N] {
    let (mut terms, mut at, mut k, mut factorial) = ([0.0; N], 0, 1, 1.0);
    while at < N {
        factorial *= k as f64;
        if k == first + at * step {
            (terms[at], numerator, at) = (numerator / factorial, numerator * ratio, at + 1);
        }
        k += 1;
    }
    terms
}

/// Generated code takes the same steps for exp, logistic and tanh, with these constants.
pub(crate) mod single {
    use super::*;

    pub const LN_2_HIGH: f32 = 355.0 / 512.0;
    pub const LN_2_LOW: f32 = (std::f64::consts::LN_2 - 355.0 / 512.0) as f32;
    pub const EXP_LIMIT: f32 = 105.0;
    const LOG1P_CORRECTED: f32 = std::f32::consts::SQRT_2 - 1.0;
    /// The Cephes polynomial for (e^r - 1 - r) / r².
    pub const EXP: [f32; 6] = [0.5, 0.16666666, 0.041665796, 0.008333452, 0.0013981999, 0.00019875691];
    const ATANH: [f32; 4] = [2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0, 2.0 / 9.0];
    pub const TANH_ABOVE: [f32; 7] =
        [4.8935246e-3, 6.3726195e-4, 1.48572235e-5, 5.1222973e-8, -8.604672e-11, 2.000188e-13, -2.7607684e-16];
    pub const TANH_BELOW: [f32; 4] = [4.893525e-3, 2.2684347e-3, 1.1853471e-4, 1.1982584e-6];
    pub const TANH_SATURATED: f32 = 7.9988117;
    pub const TANH_LINEAR: f32 = 4e-4;
    precision!(f32, u32);

    /// A rational function, up to where it reaches 1.
    #[inline(always)]
    fn tanh<const FMA: bool>(x: f32) -> f32 {
        let saturated = if FMA { TANH_SATURATED } else { 7.905311 };
        let inside = at_most(at_least(x, -saturated), saturated);
        let ratio = inside * polynomial::<FMA, _>(inside * inside, TANH_ABOVE)
            / polynomial::<FMA, _>(inside * inside, TANH_BELOW);
        if x.abs() < TANH_LINEAR { x } else { ratio }
    }

    #[inline(always)]
    fn expm1<const FMA: bool>(x: f32) -> f32 {
        let exp = exp::<FMA>(x);
        let near = if x.abs() < 1e-20 { x } else { tanh::<FMA>(x * 0.5) * (exp + 1.0) };
        if x.abs() <= 0.5 { near } else { exp - 1.0 }
    }
}

mod double {
    use super::*;

    const LN_2_HIGH: f64 = 2977044471.0 / 4294967296.0;
    const LN_2_LOW: f64 = 1.9082149292705877e-10;
    const EXP_LIMIT: f64 = 750.0;
    const LOG1P_CORRECTED: f64 = f64::INFINITY;
    const EXP: [f64; 12] = taylor(2, 1, 1.0, 1.0);
    const ATANH: [f64; 10] =
        [2. / 3., 2. / 5., 2. / 7., 2. / 9., 2. / 11., 2. / 13., 2. / 15., 2. / 17., 2. / 19., 2. / 21.];
    precision!(f64, u64);

    #[inline(always)]
    fn tanh<const FMA: bool>(x: f64) -> f64 {
        let is_near = x.abs() < 1.0;
        let t = expm1::<FMA>(if is_near { -2.0 } else { 2.0 } * x.abs());
        let quotient = if is_near { -t } else { 2.0 } / (t + 2.0);
        (if is_near { quotient } else { 1.0 - quotient }).copysign(x)
    }

    #[inline(always)]
    fn expm1<const FMA: bool>(x: f64) -> f64 {
        const SERIES: [f64; 14] = taylor(2, 1, 1.0, 1.0);
        let (n, p) = split_exp::<FMA>(at_most(at_least(x, -40.0), EXP_LIMIT));
        let (half, rest) = (power_of_two(n >> 1), n.wrapping_sub(n >> 1));
        let far = fma::<FMA>(p, half, half - power_of_two(rest.wrapping_neg())) * power_of_two(rest);
        if x.abs() <= 0.5 { fma::<FMA>(x * x, polynomial::<FMA, _>(x, SERIES), x).copysign(x) } else { far }
    }
}

/// The polynomials are least-squares fits at Chebyshev points.
#[inline(always)]
fn erf<const FMA: bool>(x: f32) -> f32 {
    use single::{at_most, exp, fma, polynomial};
    const NEAR: [f32; 7] = [0.12837917, -0.3761263, 0.11283618, -0.026855124, 0.005190726, -0.0008030654, 7.919902e-5];
    const LOG_ERFC: [f32; 8] =
        [-1.8496056, -2.6389658, -0.843122, -0.041508835, 0.009950787, -0.001928219, 0.00025459533, -1.6224805e-5];
    let near = fma::<FMA>(x, polynomial::<FMA, _>(x * x, NEAR), x);
    let far = 1.0 - exp::<FMA>(polynomial::<FMA, _>(at_most(x.abs(), 4.0) - 1.0, LOG_ERFC));
    if x.abs() < 1.0 { near } else { far.copysign(x) }
}

/// Sine, or cosine, of an `f32` below [`WAVE_LIMIT`], worked out in `f64`.
pub(super) struct Wave<const COSINE: bool>;

pub(super) const WAVE_LIMIT: f32 = 1e6;

trait Periodic: Lane<A = f32, B = (), C = (), Out = f32> {
    fn far_out(x: f64) -> f64;
}

impl<const COSINE: bool> Periodic for Wave<COSINE> {
    fn far_out(x: f64) -> f64 {
        if COSINE { x.cos() } else { x.sin() }
    }
}

impl<const COSINE: bool> Lane for Wave<COSINE> {
    type A = f32;
    type B = ();
    type C = ();
    type Out = f32;

    #[inline(always)]
    fn apply<const FMA: bool>(x: f32, (): (), (): ()) -> f32 {
        use double::{ROUNDER, fma, polynomial};
        use std::f64::consts::{FRAC_1_PI, PI};
        const PI_HIGH: f64 = f64::from_bits(PI.to_bits() >> 22 << 22);
        const PI_LOW: f64 = (PI - PI_HIGH) + 1.2246467991473532e-16;
        const SINE: [f64; 7] = taylor(1, 2, 1.0, -1.0);
        let x = f64::from(x);
        let rounded = if COSINE { fma::<FMA>(x, FRAC_1_PI, 0.5) + ROUNDER } else { fma::<FMA>(x, FRAC_1_PI, ROUNDER) };
        let turns = if COSINE { rounded - ROUNDER - 0.5 } else { rounded - ROUNDER };
        let r = fma::<FMA>(turns, -PI_LOW, fma::<FMA>(turns, -PI_HIGH, x));
        let signed = f64::from_bits(r.to_bits() ^ rounded.to_bits() << 63);
        (signed * polynomial::<FMA, _>(r * r, SINE)) as f32
    }
}

for_each_isa!(fn periodic<T: Periodic>(
    count: usize, out: *mut u8, x: *const u8, b: *const u8, c: *const u8, repeats: usize
) = wave);

/// # Safety
/// The pointers are valid as [`Function`] describes.
#[inline(always)]
unsafe fn wave<W: Periodic, const FMA: bool>(
    count: usize,
    out: *mut u8,
    x: *const u8,
    b: *const u8,
    c: *const u8,
    repeats: usize,
) {
    // SAFETY: only elements below the count are touched, and only the first of a repeated operand.
    unsafe {
        let distinct = std::slice::from_raw_parts(x.cast::<f32>(), if repeats & 1 == 0 { count } else { count.min(1) });
        let mut far = false;
        for x in distinct {
            far |= x.abs() >= WAVE_LIMIT;
        }
        if !far {
            return in_chunks::<W, FMA>(count, out, x, b, c, repeats);
        }
        for at in 0..count {
            let x = *x.cast::<f32>().add(if repeats & 1 == 0 { at } else { 0 });
            let y = if x.abs() >= WAVE_LIMIT { W::far_out(x.into()) as f32 } else { W::apply::<FMA>(x, (), ()) };
            out.cast::<f32>().add(at).write(y);
        }
    }
}

pub(super) fn function(op: Primitive, element: ElementType, isa: Isa) -> Option<Function> {
    match (op, element) {
        (Primitive::Sin, F32) => Some(periodic::<Wave<false>>(isa)),
        (Primitive::Cos, F32) => Some(periodic::<Wave<true>>(isa)),
        (Primitive::Erf, F32) => Some(vector!(isa, |x: f32| -> f32 { erf::<FMA>(x) })),
        (Primitive::ErfInv, F32) => Some(super::erf_inv::function(isa)),
        (_, F32) => single::function(op, isa),
        (_, F64) => double::function(op, isa),
        _ => None,
    }
}
