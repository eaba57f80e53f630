//! The complex functions that loops use most, worked out in `f64`. Sums and products are written with real primitives.

use tandem_tensor::ElementType::{self, C64, C128};

use super::lanes::{Lane, in_chunks, lane, scalar};
use super::math::{WAVE_LIMIT, Wave, single};
use super::{Function, Primitive};
use crate::Isa;
use crate::isa::for_each_isa;

type Single = [f32; 2];
type Double = [f64; 2];

/// A function whose vector form holds only for ordinary operands.
trait Guarded: Lane<C = ()> {
    /// Without branches, so that it vectorises.
    fn is_ordinary(a: Self::A, b: Self::B) -> bool;
    fn at_the_edges(a: Self::A, b: Self::B) -> Self::Out;
}

for_each_isa!(fn guarded<T: Guarded>(
    count: usize, out: *mut u8, a: *const u8, b: *const u8, c: *const u8, repeats: usize
) = by_cases);

/// # Safety
/// The pointers are valid as [`Function`] describes.
#[inline(always)]
unsafe fn by_cases<G: Guarded, const FMA: bool>(
    count: usize,
    out: *mut u8,
    a: *const u8,
    b: *const u8,
    c: *const u8,
    repeats: usize,
) {
    const CHUNK: usize = super::REPEAT;
    for start in (0..count).step_by(CHUNK) {
        let length = CHUNK.min(count - start);
        let first = |bit: usize| if repeats & bit == 0 { start } else { 0 };
        // SAFETY: the chunk lies within the count, and a repeated operand is as long as a chunk.
        unsafe {
            let a = a.cast::<G::A>().add(first(1));
            let b = b.cast::<G::B>().add(first(2));
            let out = out.cast::<G::Out>().add(start);
            if length == CHUNK && (0..CHUNK).fold(true, |all, at| all & G::is_ordinary(*a.add(at), *b.add(at))) {
                in_chunks::<G, FMA>(CHUNK, out.cast(), a.cast(), b.cast(), c, 0);
                continue;
            }
            for at in 0..length {
                let (a, b) = (*a.add(at), *b.add(at));
                out.add(at).write(if G::is_ordinary(a, b) { G::apply::<FMA>(a, b, ()) } else { G::at_the_edges(a, b) });
            }
        }
    }
}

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
struct SingleExp;

impl Lane for SingleExp {
    type A = Single;
    type B = ();
    type C = ();
    type Out = Single;

    #[inline(always)]
    fn apply<const FMA: bool>([re, im]: Single, (): (), (): ()) -> Single {
        let radius = single::exp::<true>(re);
        [Wave::<true>::apply::<FMA>(im, (), ()) * radius, Wave::<false>::apply::<FMA>(im, (), ()) * radius]
    }
}

impl Guarded for SingleExp {
    #[inline(always)]
    fn is_ordinary([re, im]: Single, (): ()) -> bool {
        (re.abs() < 87.0) & (im.abs() < WAVE_LIMIT)
    }

    fn at_the_edges([re, im]: Single, (): ()) -> Single {
        let (radius, (sin, cos)) = (single::exp::<true>(re), f64::from(im).sin_cos());
        if radius.is_normal() {
            [cos, sin].map(|part| part as f32 * radius)
        } else {
            exp([re, im].map(f64::from)).map(|part| part as f32)
        }
    }
}

/// Scales by the larger part of the divisor, so that nothing overflows needlessly.
#[inline(always)]
fn quotient([a, b]: Double, [c, d]: Double) -> Double {
    let is_steep = c.abs() < d.abs();
    let (smaller, larger) = if is_steep { (c, d) } else { (d, c) };
    let ratio = smaller / larger;
    let (along, across) = if is_steep { (ratio, 1.0) } else { (1.0, ratio) };
    let scale = larger + smaller * ratio;
    [(a * along + b * across) / scale, (b * along - a * across) / scale]
}

/// With the limits of C99.
fn divide([a, b]: Double, [c, d]: Double) -> Double {
    let times_conjugate = |[a, b]: [f64; 2], [c, d]: [f64; 2]| [a * c + b * d, b * c - a * d];
    let quotient = quotient([a, b], [c, d]);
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

macro_rules! division {
    ($name:ident, $T:ty) => {
        struct $name;

        impl Lane for $name {
            type A = [$T; 2];
            type B = [$T; 2];
            type C = ();
            type Out = [$T; 2];

            #[inline(always)]
            fn apply<const FMA: bool>([a, b]: Self::A, [c, d]: Self::B, (): ()) -> Self::Out {
                let [re, im] = quotient([a.into(), b.into()], [c.into(), d.into()]);
                [re as $T, im as $T]
            }
        }

        impl Guarded for $name {
            #[inline(always)]
            fn is_ordinary([a, b]: Self::A, [c, d]: Self::B) -> bool {
                let divisor = c.abs() + d.abs();
                (divisor > 0.0) & (a.abs() + b.abs() + divisor < <$T>::INFINITY)
            }

            fn at_the_edges(a: Self::A, b: Self::B) -> Self::Out {
                divide(a.map(f64::from), b.map(f64::from)).map(|part| part as $T)
            }
        }
    };
}
division!(SingleDivision, f32);
division!(DoubleDivision, f64);

pub(super) fn function(op: Primitive, element: ElementType, isa: Isa) -> Option<Function> {
    Some(match (op, element) {
        (Primitive::Exp, C64) => guarded::<SingleExp>(isa),
        (Primitive::Exp, C128) => scalar!(|z: Double| -> Double { exp(z) }),
        (Primitive::Divide, C64) => guarded::<SingleDivision>(isa),
        (Primitive::Divide, C128) => guarded::<DoubleDivision>(isa),
        _ => return None,
    })
}
