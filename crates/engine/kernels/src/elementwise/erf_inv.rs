//! The inverse error function in `f32`, which every normal sample goes through.
//!
//! It is a polynomial in w = -log(1 - x²), or for the tails in the root of w, as M. Giles proposed. The coefficients are
//! least-squares fits at Chebyshev points.

use super::Function;
use super::lanes::{Lane, in_chunks, lane};
use super::math::single::{log, polynomial};
use crate::Isa;
use crate::isa::for_each_isa;

#[rustfmt::skip]
const CENTRE: [f32; 10] = [
    1.5014094, 0.2466403, -0.0041775, -0.0012527597, 0.00021841053, -4.953298e-6, -3.476942e-6, 4.640617e-7,
    2.4252822e-8, -8.643e-9,
];
#[rustfmt::skip]
const TAILS: [f32; 10] = [
    2.8329768, 1.0016751, 0.009445347, -0.0076398007, 0.005684607, -0.0035859875, 0.0014934855, -7.737632e-5,
    -0.0003173538, 0.00012895449,
];
const TAILS_START: f32 = 5.0;
const BLOCK: usize = 256;

#[inline(always)]
fn spread<const FMA: bool>(x: f32) -> f32 {
    -log::<FMA>(if FMA { x.mul_add(-x, 1.0) } else { (1.0 - x) * (1.0 + x) })
}

#[inline(always)]
fn in_centre<const FMA: bool>(x: f32, w: f32) -> f32 {
    x * polynomial::<FMA, _>(w - 2.5, CENTRE)
}

#[inline(always)]
fn in_tails<const FMA: bool>(x: f32, w: f32) -> f32 {
    x * polynomial::<FMA, _>(w.sqrt() - 3.0, TAILS)
}

pub(super) fn of_scalar(x: f32) -> f32 {
    let w = spread::<false>(x);
    if w < TAILS_START { in_centre::<false>(x, w) } else { in_tails::<false>(x, w) }
}

for_each_isa!(fn with_centre<T: Lane>(
    count: usize, out: *mut u8, x: *const u8, b: *const u8, c: *const u8, repeats: usize
) = in_passes);

/// Short passes overlap better than one long chain, and only one sample in 300 is in the tails.
///
/// # Safety
/// The pointers are valid as [`Function`] describes.
#[inline(always)]
unsafe fn in_passes<Centre: Lane, const FMA: bool>(
    count: usize,
    out: *mut u8,
    x: *const u8,
    b: *const u8,
    c: *const u8,
    repeats: usize,
) {
    let mut room = std::mem::MaybeUninit::<[[f32; BLOCK]; 2]>::uninit();
    let repeats = repeats & 1;
    let spreads = room.as_mut_ptr().cast::<f32>();
    for start in (0..count).step_by(BLOCK) {
        let length = BLOCK.min(count - start);
        let step = 1 - repeats;
        // SAFETY: each pass fills the first `length` of a block before the next reads them.
        unsafe {
            let x = x.cast::<f32>().add(start * step);
            let results = spreads.add(BLOCK);
            lane!(in_chunks::<Op, FMA>(length, spreads.cast(), x.cast(), b, c, repeats), false, |x: f32| -> f32 {
                spread::<FMA>(x)
            });
            in_chunks::<Centre, FMA>(length, results.cast(), x.cast(), spreads.cast(), c, repeats);
            let (groups, rest) = std::slice::from_raw_parts(spreads, length).as_chunks::<16>();
            let mend = |first: usize, group: &[f32]| {
                for (at, &w) in (first..).zip(group).filter(|(_, w)| **w >= TAILS_START) {
                    results.add(at).write(in_tails::<false>(*x.add(at * step), w));
                }
            };
            for (index, group) in groups.iter().enumerate() {
                if group.iter().fold(false, |any, &w| any | (w >= TAILS_START)) {
                    mend(16 * index, group);
                }
            }
            mend(length - rest.len(), rest);
            out.cast::<f32>().add(start).copy_from_nonoverlapping(results, length);
        }
    }
}

pub(super) fn function(isa: Isa) -> Function {
    lane!(with_centre::<Op>(isa), false, |x: f32, w: f32| -> f32 { in_centre::<FMA>(x, w) })
}
