//! Conversions. Those that are missing here are two or three of these in a row.

use half::f16;
use tandem_tensor::ElementType::{self, *};
use tandem_tensor::FloatFormat;

use super::lanes::{lane, scalar, vector};
use super::{Function, Primitive};
use crate::Isa;

/// The bits of the nearest `bf16`, in the high half.
#[inline(always)]
pub(crate) fn nearest_bf16(x: f32) -> u32 {
    let bits = x.to_bits();
    (if x.is_nan() { bits | 0x0040_0000 } else { bits.wrapping_add(0x7fff + (bits >> 16 & 1)) }) & 0xffff_0000
}

#[inline(always)]
pub(crate) fn widen_f16(bits: u16) -> f32 {
    let sign = u32::from(bits & 0x8000) << 16;
    let shifted = u32::from(bits & 0x7fff) << 13;
    let magnitude = match shifted {
        0x0f80_0000.. => shifted | 0x7f80_0000,
        0x0080_0000.. => shifted + (112 << 23),
        _ => (f32::from_bits(shifted + (113 << 23)) - f32::from_bits(113 << 23)).to_bits(),
    };
    f32::from_bits(sign | magnitude)
}

/// As `x as i32`, which compiles to one element at a time.
#[inline(always)]
fn saturating_i32(x: f64) -> i32 {
    let within = if x.is_nan() { 0.0 } else { x.clamp(i32::MIN.into(), i32::MAX.into()) };
    // SAFETY: it is a number, and in the range of an `i32`.
    unsafe { within.to_int_unchecked() }
}

fn format(index: u32) -> FloatFormat {
    ElementType::ALL[index as usize].float_format().expect("a float type")
}

pub(super) fn between(from: ElementType, to: ElementType, isa: Isa) -> Option<Function> {
    macro_rules! casts {
        ($($kind:ident $from:pat, $to:pat => $A:ty as $Out:ty;)*) => {
            match (from, to) {
                $(($from, $to) => casts!(@$kind |a: $A| -> $Out { a as $Out }),)*
                (BF16, F32) => vector!(isa, |a: u16| -> u32 { u32::from(a) << 16 }),
                (F32, BF16) => vector!(isa, |a: f32| -> u16 { (nearest_bf16(a) >> 16) as u16 }),
                (F16, F32) => vector!(isa, |a: u16| -> f32 { widen_f16(a) }),
                (F32, F16) => scalar!(|a: f32| -> f16 { f16::from_f32(a) }),
                (F32, I32) => vector!(isa, |a: f32| -> i32 { saturating_i32(a.into()) }),
                (F64, I32) => vector!(isa, |a: f64| -> i32 { saturating_i32(a) }),
                _ => return None,
            }
        };
        (@vector $($closure:tt)*) => { vector!(isa, $($closure)*) };
        (@scalar $($closure:tt)*) => { scalar!($($closure)*) };
    }
    Some(casts! {
        vector Bool | U8, I32 | U32 => u8 as u32;
        vector I8, I32 | U32 => i8 as i32;
        vector U16, I32 | U32 => u16 as u32;
        vector I16, I32 | U32 => i16 as i32;
        vector I32 | U32, I8 | U8 => u32 as u8;
        vector I32 | U32, I16 | U16 => u32 as u16;
        vector I32, I64 | U64 => i32 as i64;
        vector U32, I64 | U64 => u32 as u64;
        vector I64 | U64, I32 | U32 => u64 as u32;
        vector I32, F32 => i32 as f32;
        vector U32, F32 => u32 as f32;
        vector I32, F64 => i32 as f64;
        vector F32, F64 => f32 as f64;
        vector F64, F32 => f64 as f32;
        scalar U32, F64 => u32 as f64;
        scalar I64, F32 => i64 as f32;
        scalar U64, F32 => u64 as f32;
        scalar I64, F64 => i64 as f64;
        scalar U64, F64 => u64 as f64;
        scalar F32, U32 => f32 as u32;
        scalar F32, I64 => f32 as i64;
        scalar F32, U64 => f32 as u64;
        scalar F64, U32 => f64 as u32;
        scalar F64, I64 => f64 as i64;
        scalar F64, U64 => f64 as u64;
    })
}

pub(super) fn function(op: Primitive, input: ElementType, output: ElementType, isa: Isa) -> Option<Function> {
    use Primitive::*;
    Some(match (op, input, input.size(), output.size()) {
        (RoundToBf16, F32, ..) => vector!(isa, |a: f32| -> u32 { nearest_bf16(a) }),
        (FlushToBf16, F32, ..) => {
            vector!(isa, |a: f32| -> u32 { if a.abs() < f32::MIN_POSITIVE { 0 } else { nearest_bf16(a) } })
        }
        (Decode, _, 1, _) => scalar!(|a: u8, index: u32| -> f64 { format(index).decode(a.into()) }),
        (Encode, F64, _, 1) => scalar!(|a: f64, index: u32| -> u8 { format(index).encode(a) as u8 }),
        (Encode, F64, _, 2) => scalar!(|a: f64, index: u32| -> u16 { format(index).encode(a) as u16 }),
        (Complex, F32, ..) => vector!(isa, |re: u32, im: u32| -> u64 { u64::from(im) << 32 | u64::from(re) }),
        (Real, C64, ..) => vector!(isa, |a: u64| -> u32 { a as u32 }),
        (Imag, C64, ..) => vector!(isa, |a: u64| -> u32 { (a >> 32) as u32 }),
        (Complex, F64, ..) => vector!(isa, |re: f64, im: f64| -> [f64; 2] { [re, im] }),
        (Real, C128, ..) => vector!(isa, |a: [f64; 2]| -> f64 { a[0] }),
        (Imag, C128, ..) => vector!(isa, |a: [f64; 2]| -> f64 { a[1] }),
        _ => return None,
    })
}
