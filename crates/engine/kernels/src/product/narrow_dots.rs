//! The tile of a matrix product, on the instructions that multiply several narrow elements in each lane.
#![cfg(target_arch = "x86_64")]

use std::arch::x86_64::*;
use std::mem::transmute;
use std::num::Wrapping;

use super::Arithmetic;
use super::tile::{Tile, multiply};
use super::vector::vector;
use crate::Isa;

/// Each of these holds sums, or the words of an operand.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Bf16Pairs(__m512);

#[derive(Clone, Copy)]
#[repr(transparent)]
struct I8Quads(__m512i);

#[derive(Clone, Copy)]
#[repr(transparent)]
struct I16Pairs<V>(V);

vector!(Bf16Pairs: f32, 32, |x| Self(_mm512_set1_ps(x)), |x, y| Self(_mm512_add_ps(x.0, y.0)),
    |sum, a, b| Self(_mm512_dpbf16_ps(sum.0, transmute::<Self, __m512bh>(b), transmute::<Self, __m512bh>(a))));
vector!(I8Quads: Wrapping<i32>, 32, |x| Self(_mm512_set1_epi32(x.0)), |x, y| Self(_mm512_add_epi32(x.0, y.0)),
    |sum, signed, unsigned| Self(_mm512_dpbusd_epi32(sum.0, unsigned.0, signed.0)));
vector!(I16Pairs<__m512i>: Wrapping<i32>, 32, |x| Self(_mm512_set1_epi32(x.0)), |x, y| Self(_mm512_add_epi32(x.0, y.0)),
    |sum, a, b| Self(_mm512_add_epi32(sum.0, _mm512_madd_epi16(a.0, b.0))));
vector!(I16Pairs<__m256i>: Wrapping<i32>, 16, |x| Self(_mm256_set1_epi32(x.0)), |x, y| Self(_mm256_add_epi32(x.0, y.0)),
    |sum, a, b| Self(_mm256_add_epi32(sum.0, _mm256_madd_epi16(a.0, b.0))));

/// `None` if the arithmetic is plain, or the machine lacks it.
pub(super) fn function(arithmetic: Arithmetic, isa: Isa) -> Option<unsafe fn(&Tile)> {
    macro_rules! with {
        ($features:literal, $V:ty) => {{
            #[target_feature(enable = $features)]
            unsafe fn function(tile: &Tile) {
                // SAFETY: the match below has asked for these features, and the caller vouches for the tile.
                unsafe { multiply::<$V>(tile) }
            }
            Some(function)
        }};
    }
    match arithmetic {
        Arithmetic::Bf16Pairs if isa.has_bf16_dots() => with!("avx512f,avx512bw,avx512bf16", Bf16Pairs),
        Arithmetic::I8Quads if isa.has_i8_dots() => with!("avx512f,avx512bw,avx512vnni", I8Quads),
        Arithmetic::I16Pairs if isa.vector_bytes() == 64 => with!("avx512f,avx512bw", I16Pairs<__m512i>),
        Arithmetic::I16Pairs if isa.has_i16_dots() => with!("avx2", I16Pairs<__m256i>),
        _ => None,
    }
}
