//! Reductions and running totals along rows. The order of combining is the same for every instruction set, and the compiler's native code keeps to it.

use std::hint::black_box;

use tandem_tensor::ElementType::{self, *};

use super::arithmetic::Extremes;
use super::lanes::{Lane, lane};
use super::{Primitive, Primitive::*};
use crate::Isa;
use crate::isa::for_each_isa;

/// Takes a number of rows, their length, the output and the rows.
pub type RowFunction = unsafe extern "C" fn(usize, usize, *mut u8, *const u8);

/// A row shorter than this is combined from left to right.
pub const SEQUENTIAL_FOLD: usize = 16;

#[derive(Clone, Copy)]
pub struct Fold {
    /// Combines each row into its own element of the output, which holds a starting value.
    pub(crate) total: RowFunction,
    /// Writes every prefix's total.
    pub(crate) running: RowFunction,
    /// Combines the rows, in order, with the one row of the output.
    pub(crate) columns: RowFunction,
    /// Takes a count, offsets into a target, an update for each, and the target. Negative offsets are skipped.
    pub(crate) scattered: unsafe fn(usize, *const i64, *const u8, *mut u8),
}

trait Closed: Lane<B = <Self as Lane>::A, C = (), Out = <Self as Lane>::A> {}
impl<L: Lane<B = <L as Lane>::A, C = (), Out = <L as Lane>::A>> Closed for L {}

for_each_isa!(fn totals<T: Closed>(rows: usize, length: usize, out: *mut u8, input: *const u8) = total);

for_each_isa!(fn all_columns<T: Closed>(rows: usize, length: usize, out: *mut u8, input: *const u8) = columns);

#[inline(always)]
fn merge<L: Closed, const N: usize>(mut a: [L::A; N], b: [L::A; N]) -> [L::A; N] {
    let mut at = 0;
    while at < N {
        a[at] = L::apply::<false>(a[at], b[at], ());
        at += 1;
    }
    a
}

/// # Safety
/// `input` holds the rows, and `out` an element for each.
#[inline(always)]
unsafe fn total<L: Closed, const FMA: bool>(rows: usize, length: usize, out: *mut u8, input: *const u8) {
    let combine = |a, b| L::apply::<false>(a, b, ());
    for row in 0..rows {
        // SAFETY: every read ends at or before `length`.
        unsafe {
            let out = out.cast::<L::A>().add(row);
            let row = input.cast::<L::A>().add(row * length);
            let eight = |at: usize| row.add(at).cast::<[L::A; 8]>().read();
            let mut sum = *out;
            let mut at = 0;
            if length >= SEQUENTIAL_FOLD {
                let mut a = eight(0);
                let mut b = eight(8);
                at = 16;
                if length >= 32 {
                    let mut c = eight(16);
                    let mut d = eight(24);
                    at = 32;
                    while at + 32 <= length {
                        a = merge::<L, 8>(a, eight(at));
                        b = merge::<L, 8>(b, eight(at + 8));
                        c = merge::<L, 8>(c, eight(at + 16));
                        d = merge::<L, 8>(d, eight(at + 24));
                        at += 32;
                    }
                    a = merge::<L, 8>(a, c);
                    b = merge::<L, 8>(b, d);
                }
                a = merge::<L, 8>(a, b);
                while at + 8 <= length {
                    a = merge::<L, 8>(a, eight(at));
                    at += 8;
                }
                // Going through memory keeps the loops above in whole vectors.
                let a = black_box(a);
                let four = merge::<L, 4>([a[0], a[1], a[2], a[3]], [a[4], a[5], a[6], a[7]]);
                sum = combine(sum, combine(combine(four[0], four[2]), combine(four[1], four[3])));
            }
            while at < length {
                sum = combine(sum, *row.add(at));
                at += 1;
                black_box(());
            }
            out.write(sum);
        }
    }
}

/// # Safety
/// `input` and `out` each hold the rows, which are not empty.
unsafe extern "C" fn running<L: Closed>(rows: usize, length: usize, out: *mut u8, input: *const u8) {
    for start in (0..rows).map(|row| row * length) {
        // SAFETY: the indices are those of one row.
        unsafe {
            let out = out.cast::<L::A>().add(start);
            let row = input.cast::<L::A>().add(start);
            let mut sum = *row;
            out.write(sum);
            for at in 1..length {
                sum = L::apply::<false>(sum, *row.add(at), ());
                out.add(at).write(sum);
            }
        }
    }
}

/// # Safety
/// `input` holds the rows, and `out` one more.
#[inline(always)]
unsafe fn columns<L: Closed, const FMA: bool>(rows: usize, length: usize, out: *mut u8, input: *const u8) {
    let out = out.cast::<L::A>();
    let input = input.cast::<L::A>();
    let mut at = 0;
    macro_rules! strips {
        ($($width:literal)*) => {$(
            while length - at >= $width {
                // SAFETY: the strip ends at or before `length`.
                unsafe {
                    let mut sums = out.add(at).cast::<[L::A; $width]>().read();
                    for row in 0..rows {
                        sums = merge::<L, $width>(sums, input.add(row * length + at).cast::<[L::A; $width]>().read());
                        black_box(());
                    }
                    out.add(at).cast::<[L::A; $width]>().write(sums);
                }
                at += $width;
            }
        )*};
    }
    strips!(32 8 2 1);
}

/// # Safety
/// The target is valid at every offset that is not negative.
unsafe fn scattered<L: Closed>(count: usize, offsets: *const i64, updates: *const u8, target: *mut u8) {
    for at in 0..count {
        // SAFETY: there is an offset and an update for each index.
        unsafe {
            if let Ok(offset) = usize::try_from(*offsets.add(at)) {
                let place = target.cast::<L::A>().add(offset);
                place.write(L::apply::<false>(*place, *updates.cast::<L::A>().add(at), ()));
            }
        }
    }
}

pub fn fold(op: Primitive, element: ElementType, isa: Isa) -> Option<Fold> {
    macro_rules! with {
        ($T:ty, $combine:path) => {
            lane!(
                Fold {
                    total: totals::<Op>(isa),
                    running: running::<Op>,
                    columns: all_columns::<Op>(isa),
                    scattered: scattered::<Op>
                },
                false,
                |a: $T, b: $T| -> $T { $combine(a, b) }
            )
        };
    }
    Some(match (op, element) {
        (Add, F32) => with!(f32, std::ops::Add::add),
        (Add, F64) => with!(f64, std::ops::Add::add),
        (Add, I32 | U32) => with!(u32, u32::wrapping_add),
        (Add, I64 | U64) => with!(u64, u64::wrapping_add),
        (Multiply, F32) => with!(f32, std::ops::Mul::mul),
        (Multiply, F64) => with!(f64, std::ops::Mul::mul),
        (Multiply, I32 | U32) => with!(u32, u32::wrapping_mul),
        (Maximum, F32) => with!(f32, Extremes::greater),
        (Maximum, F64) => with!(f64, Extremes::greater),
        (Maximum, I32) => with!(i32, Ord::max),
        (Maximum, I64) => with!(i64, Ord::max),
        (Minimum, F32) => with!(f32, Extremes::lesser),
        (Minimum, F64) => with!(f64, Extremes::lesser),
        (Minimum, I32) => with!(i32, Ord::min),
        (Minimum, I64) => with!(i64, Ord::min),
        (And, Bool) => with!(u8, std::ops::BitAnd::bitand),
        (Or, Bool) => with!(u8, std::ops::BitOr::bitor),
        _ => return None,
    })
}

/// The bits of the value that changes nothing, for an operation that has a [`fold`].
pub fn identity(op: Primitive, element: ElementType) -> u64 {
    let sign = 1 << (element.bits() - 1);
    match (op, element.float_format()) {
        (Add, Some(_)) | (Maximum, None) => sign,
        (Multiply, Some(format)) => format.encode(1.0),
        (Maximum, Some(format)) => format.encode(f64::NEG_INFINITY),
        (Minimum, Some(format)) => format.encode(f64::INFINITY),
        (Minimum, None) => sign - 1,
        (Multiply | And, _) => 1,
        _ => 0,
    }
}
