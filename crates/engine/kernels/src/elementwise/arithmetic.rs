//! Arithmetic, logic and comparison, whose results are exactly specified.

use tandem_tensor::ElementType::{self, *};

use super::lanes::{lane, scalar, vector};
use super::{Function, Primitive, Primitive::*};
use crate::Isa;

/// IEEE 754's maximum and minimum: NaN wins, and -0 is below +0.
pub(super) trait Extremes {
    fn greater(self, other: Self) -> Self;
    fn lesser(self, other: Self) -> Self;
}

macro_rules! extremes {
    ($($T:ty),*) => {$(
        // Each choice is one instruction, and they differ only for two zeros or a NaN.
        impl Extremes for $T {
            #[inline(always)]
            fn greater(self, other: Self) -> Self {
                let x = if self > other { self } else { other };
                let y = if other > self { other } else { self };
                if self.is_nan() | other.is_nan() { Self::NAN } else { Self::from_bits(x.to_bits() & y.to_bits()) }
            }

            #[inline(always)]
            fn lesser(self, other: Self) -> Self {
                let x = if self < other { self } else { other };
                let y = if other < self { other } else { self };
                if self.is_nan() | other.is_nan() { Self::NAN } else { Self::from_bits(x.to_bits() | y.to_bits()) }
            }
        }
    )*};
}
extremes!(f32, f64);

macro_rules! floats {
    ($op:expr, $isa:expr, $T:ty) => {
        match $op {
            Add => vector!($isa, |a: $T, b: $T| -> $T { a + b }),
            Subtract => vector!($isa, |a: $T, b: $T| -> $T { a - b }),
            Multiply => vector!($isa, |a: $T, b: $T| -> $T { a * b }),
            Divide => vector!($isa, |a: $T, b: $T| -> $T { a / b }),
            Remainder => scalar!(|a: $T, b: $T| -> $T { a % b }),
            Maximum => vector!($isa, |a: $T, b: $T| -> $T { a.greater(b) }),
            Minimum => vector!($isa, |a: $T, b: $T| -> $T { a.lesser(b) }),
            Equal => vector!($isa, |a: $T, b: $T| -> u8 { u8::from(a == b) }),
            NotEqual => vector!($isa, |a: $T, b: $T| -> u8 { u8::from(a != b) }),
            Less => vector!($isa, |a: $T, b: $T| -> u8 { u8::from(a < b) }),
            LessOrEqual => vector!($isa, |a: $T, b: $T| -> u8 { u8::from(a <= b) }),
            Negate => vector!($isa, |a: $T| -> $T { -a }),
            Abs => vector!($isa, |a: $T| -> $T { a.abs() }),
            Sqrt => vector!($isa, |a: $T| -> $T { a.sqrt() }),
            Floor => vector!($isa, |a: $T| -> $T { a.floor() }),
            Ceil => vector!($isa, |a: $T| -> $T { a.ceil() }),
            RoundEven => vector!($isa, |a: $T| -> $T { a.round_ties_even() }),
            // With the number just below a half, the sum cannot round up to a whole number that `a` is not nearest to.
            RoundAway => vector!($isa, |a: $T| -> $T { (a + <$T>::next_down(0.5).copysign(a)).trunc() }),
            _ => return None,
        }
    };
}

/// What does not depend on the sign.
macro_rules! words {
    ($op:expr, $isa:expr, $T:ty, $Signed:ty) => {
        match $op {
            Add => vector!($isa, |a: $T, b: $T| -> $T { a.wrapping_add(b) }),
            Subtract => vector!($isa, |a: $T, b: $T| -> $T { a.wrapping_sub(b) }),
            Multiply => vector!($isa, |a: $T, b: $T| -> $T { a.wrapping_mul(b) }),
            And => vector!($isa, |a: $T, b: $T| -> $T { a & b }),
            Or => vector!($isa, |a: $T, b: $T| -> $T { a | b }),
            Xor => vector!($isa, |a: $T, b: $T| -> $T { a ^ b }),
            ShiftLeft => vector!($isa, |a: $T, b: $T| -> $T { if b < <$T>::BITS as $T { a << b } else { 0 } }),
            ShiftRightLogical => vector!($isa, |a: $T, b: $T| -> $T { if b < <$T>::BITS as $T { a >> b } else { 0 } }),
            ShiftRightArithmetic => vector!($isa, |a: $Signed, b: $T| -> $Signed { a >> b.min(<$T>::BITS as $T - 1) }),
            RotateLeft => vector!($isa, uniform |a: $T, b: $T| -> $T { a.rotate_left(b as u32) }),
            Popcnt => scalar!(|a: $T| -> $T { a.count_ones() as $T }),
            CountLeadingZeros => scalar!(|a: $T| -> $T { a.leading_zeros() as $T }),
            Equal => vector!($isa, |a: $T, b: $T| -> u8 { u8::from(a == b) }),
            NotEqual => vector!($isa, |a: $T, b: $T| -> u8 { u8::from(a != b) }),
            _ => return None,
        }
    };
}

macro_rules! integers {
    ($op:expr, $isa:expr, $T:ty, $words:ident) => {
        match $op {
            Divide => scalar!(|a: $T, b: $T| -> $T { if b == 0 { !0 } else { a.wrapping_div(b) } }),
            Remainder => scalar!(|a: $T, b: $T| -> $T { if b == 0 { a } else { a.wrapping_rem(b) } }),
            Maximum => vector!($isa, |a: $T, b: $T| -> $T { a.max(b) }),
            Minimum => vector!($isa, |a: $T, b: $T| -> $T { a.min(b) }),
            Less => vector!($isa, |a: $T, b: $T| -> u8 { u8::from(a < b) }),
            LessOrEqual => vector!($isa, |a: $T, b: $T| -> u8 { u8::from(a <= b) }),
            _ => $words($op, $isa)?,
        }
    };
}

fn words_32(op: Primitive, isa: Isa) -> Option<Function> {
    Some(words!(op, isa, u32, i32))
}

fn words_64(op: Primitive, isa: Isa) -> Option<Function> {
    Some(words!(op, isa, u64, i64))
}

macro_rules! movement {
    ($op:expr, $isa:expr, $T:ty) => {
        match $op {
            Select => vector!($isa, |on: u8, a: $T, b: $T| -> $T { if on != 0 { a } else { b } }),
            _ => vector!($isa, |a: $T| -> $T { a }),
        }
    };
}

pub(super) fn function(op: Primitive, element: ElementType, isa: Isa) -> Option<Function> {
    Some(match (op, element) {
        (Copy | Select, _) => match (op, element.size()) {
            (_, 1) => movement!(op, isa, u8),
            (_, 2) => movement!(op, isa, u16),
            (_, 4) => movement!(op, isa, u32),
            (_, 8) => movement!(op, isa, u64),
            (Select, _) => scalar!(|on: u8, a: [u64; 2], b: [u64; 2]| -> [u64; 2] { if on != 0 { a } else { b } }),
            _ => scalar!(|a: [u64; 2]| -> [u64; 2] { a }),
        },
        (And, Bool) => vector!(isa, |a: u8, b: u8| -> u8 { a & b }),
        (Or, Bool) => vector!(isa, |a: u8, b: u8| -> u8 { a | b }),
        (Xor, Bool) => vector!(isa, |a: u8, b: u8| -> u8 { a ^ b }),
        (_, F32) => floats!(op, isa, f32),
        (_, F64) => floats!(op, isa, f64),
        (_, I32) => integers!(op, isa, i32, words_32),
        (_, U32) => integers!(op, isa, u32, words_32),
        (_, I64) => integers!(op, isa, i64, words_64),
        (_, U64) => integers!(op, isa, u64, words_64),
        _ => return None,
    })
}

/// `outer(inner(a, b), c)` in one pass, or `outer(c, inner(a, b))` if `swapped`. Both roundings are kept.
pub(crate) fn pair(
    inner: Primitive,
    outer: Primitive,
    swapped: bool,
    element: ElementType,
    isa: Isa,
) -> Option<Function> {
    macro_rules! float_pairs {
        ($T:ty) => {
            match (inner, outer, swapped) {
                (Multiply, Add, _) => vector!(isa, |a: $T, b: $T, c: $T| -> $T { a * b + c }),
                (Multiply, Subtract, false) => vector!(isa, |a: $T, b: $T, c: $T| -> $T { a * b - c }),
                (Multiply, Subtract, true) => vector!(isa, |a: $T, b: $T, c: $T| -> $T { c - a * b }),
                (Multiply, Multiply, _) => vector!(isa, |a: $T, b: $T, c: $T| -> $T { a * b * c }),
                (Add, Add, _) => vector!(isa, |a: $T, b: $T, c: $T| -> $T { a + b + c }),
                (Add, Multiply, _) => vector!(isa, |a: $T, b: $T, c: $T| -> $T { (a + b) * c }),
                (Subtract, Multiply, _) => vector!(isa, |a: $T, b: $T, c: $T| -> $T { (a - b) * c }),
                _ => return None,
            }
        };
    }
    Some(match (element, inner, outer) {
        (F32, ..) => float_pairs!(f32),
        (F64, ..) => float_pairs!(f64),
        // The rounds of threefry and of most hashes.
        (U32, RotateLeft, Xor) => vector!(isa, uniform |a: u32, b: u32, c: u32| -> u32 { a.rotate_left(b) ^ c }),
        (U32 | I32, Add, Add) => vector!(isa, |a: u32, b: u32, c: u32| -> u32 { a.wrapping_add(b).wrapping_add(c) }),
        _ => return None,
    })
}
