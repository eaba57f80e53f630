//! The vectors of AVX2 and AVX-512.

use std::arch::x86_64::*;
use std::ops::{Add, Div, Mul, Sub};

use super::Simd;

/// Defines a vector from its intrinsics, and from expressions for what differs between the instruction sets.
macro_rules! vector {
    (
        $name:ident($register:ty) of $T:ty, mask $mask:ty;
        $add:ident $sub:ident $mul:ident $div:ident $fmadd:ident $fnmadd:ident $sqrt:ident $and:ident $xor:ident
        $splat:ident $compare:ident;
        load($from:ident, $loaded:ident) $load:block
        store($value:ident, $to:ident, $stored:ident) $store:block
        select($chooser:ident, $on_true:ident, $on_false:ident) $select:block
        any($tested:ident) $any:block
        zip($a:ident, $b:ident) $zip:block
    ) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub(super) struct $name($register);

        vector!(operators $name: Add add $add, Sub sub $sub, Mul mul $mul, Div div $div);

        impl Simd for $name {
            type Element = $T;
            type Mask = $mask;
            const LANES: usize = size_of::<$register>() / size_of::<$T>();

            #[inline(always)]
            unsafe fn load($from: *const $T, $loaded: usize) -> Self {
                // SAFETY: the caller has the instructions, and a mask keeps the other lanes from touching memory.
                unsafe { if $loaded == Self::LANES { $from.cast::<Self>().read_unaligned() } else { Self($load) } }
            }

            #[inline(always)]
            unsafe fn store(self, $to: *mut $T, $stored: usize) {
                let $value = self.0;
                // SAFETY: `self` proves the instructions, and a mask keeps the other lanes from touching memory.
                unsafe { if $stored == Self::LANES { $to.cast::<Self>().write_unaligned(self) } else { $store } }
            }

            #[inline(always)]
            fn constant(self, value: f64) -> Self {
                // SAFETY: `self` proves the instructions.
                Self(unsafe { $splat(value as $T) })
            }

            #[inline(always)]
            fn plus_product(self, a: Self, b: Self) -> Self {
                // SAFETY: as above.
                Self(unsafe { $fmadd(a.0, b.0, self.0) })
            }

            #[inline(always)]
            fn minus_product(self, a: Self, b: Self) -> Self {
                // SAFETY: as above.
                Self(unsafe { $fnmadd(a.0, b.0, self.0) })
            }

            #[inline(always)]
            fn sqrt(self) -> Self {
                // SAFETY: as above.
                Self(unsafe { $sqrt(self.0) })
            }

            #[inline(always)]
            fn and_bits(self, other: Self) -> Self {
                // SAFETY: as above.
                Self(unsafe { $and(self.0, other.0) })
            }

            #[inline(always)]
            fn xor_bits(self, other: Self) -> Self {
                // SAFETY: as above.
                Self(unsafe { $xor(self.0, other.0) })
            }

            #[inline(always)]
            fn less(self, other: Self) -> $mask {
                // SAFETY: as above.
                unsafe { $compare::<_CMP_LT_OQ>(self.0, other.0) }
            }

            #[inline(always)]
            fn equal(self, other: Self) -> $mask {
                // SAFETY: as above.
                unsafe { $compare::<_CMP_EQ_OQ>(self.0, other.0) }
            }

            #[inline(always)]
            fn select($chooser: $mask, Self($on_true): Self, Self($on_false): Self) -> Self {
                // SAFETY: the operands prove the instructions.
                Self(unsafe { $select })
            }

            #[inline(always)]
            fn any($tested: $mask) -> bool $any

            #[inline(always)]
            fn zip(self, Self($b): Self) -> [Self; 2] {
                let $a = self.0;
                // SAFETY: `self` proves the instructions.
                let [first, second] = unsafe { $zip };
                [Self(first), Self(second)]
            }
        }
    };
    (operators $name:ident: $($operator:ident $method:ident $intrinsic:ident),*) => {$(
        impl $operator for $name {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                // SAFETY: `self` proves the instructions.
                Self(unsafe { $intrinsic(self.0, other.0) })
            }
        }
    )*};
}

/// A mask of the first `count` words of 32 bits.
///
/// # Safety
/// The machine has AVX2.
#[inline(always)]
unsafe fn first_words(count: usize) -> __m256i {
    // SAFETY: as the caller vouches.
    unsafe { _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)) }
}

#[inline(always)]
fn first_bits(count: usize) -> u16 {
    ((1u32 << count) - 1) as u16
}

vector! {
    F32x8(__m256) of f32, mask __m256;
    _mm256_add_ps _mm256_sub_ps _mm256_mul_ps _mm256_div_ps _mm256_fmadd_ps _mm256_fnmadd_ps _mm256_sqrt_ps
    _mm256_and_ps _mm256_xor_ps _mm256_set1_ps _mm256_cmp_ps;
    load(from, count) { _mm256_maskload_ps(from, first_words(count)) }
    store(value, to, count) { _mm256_maskstore_ps(to, first_words(count), value) }
    select(mask, on_true, on_false) { _mm256_blendv_ps(on_false, on_true, mask) }
    any(mask) {
        // SAFETY: a mask comes from comparing vectors, which prove the instructions.
        unsafe { _mm256_movemask_ps(mask) != 0 }
    }
    zip(a, b) {
        let (low, high) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
        [_mm256_permute2f128_ps::<0x20>(low, high), _mm256_permute2f128_ps::<0x31>(low, high)]
    }
}

vector! {
    F64x4(__m256d) of f64, mask __m256d;
    _mm256_add_pd _mm256_sub_pd _mm256_mul_pd _mm256_div_pd _mm256_fmadd_pd _mm256_fnmadd_pd _mm256_sqrt_pd
    _mm256_and_pd _mm256_xor_pd _mm256_set1_pd _mm256_cmp_pd;
    load(from, count) { _mm256_maskload_pd(from, first_words(2 * count)) }
    store(value, to, count) { _mm256_maskstore_pd(to, first_words(2 * count), value) }
    select(mask, on_true, on_false) { _mm256_blendv_pd(on_false, on_true, mask) }
    any(mask) {
        // SAFETY: a mask comes from comparing vectors, which prove the instructions.
        unsafe { _mm256_movemask_pd(mask) != 0 }
    }
    zip(a, b) {
        let (low, high) = (_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b));
        [_mm256_permute2f128_pd::<0x20>(low, high), _mm256_permute2f128_pd::<0x31>(low, high)]
    }
}

vector! {
    F32x16(__m512) of f32, mask __mmask16;
    _mm512_add_ps _mm512_sub_ps _mm512_mul_ps _mm512_div_ps _mm512_fmadd_ps _mm512_fnmadd_ps _mm512_sqrt_ps
    _mm512_and_ps _mm512_xor_ps _mm512_set1_ps _mm512_cmp_ps_mask;
    load(from, count) { _mm512_maskz_loadu_ps(first_bits(count), from) }
    store(value, to, count) { _mm512_mask_storeu_ps(to, first_bits(count), value) }
    select(mask, on_true, on_false) { _mm512_mask_blend_ps(mask, on_false, on_true) }
    any(mask) { mask != 0 }
    zip(a, b) {
        let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
        [_mm512_permutex2var_ps(a, low, b), _mm512_permutex2var_ps(a, high, b)]
    }
}

vector! {
    F64x8(__m512d) of f64, mask __mmask8;
    _mm512_add_pd _mm512_sub_pd _mm512_mul_pd _mm512_div_pd _mm512_fmadd_pd _mm512_fnmadd_pd _mm512_sqrt_pd
    _mm512_and_pd _mm512_xor_pd _mm512_set1_pd _mm512_cmp_pd_mask;
    load(from, count) { _mm512_maskz_loadu_pd(first_bits(count) as u8, from) }
    store(value, to, count) { _mm512_mask_storeu_pd(to, first_bits(count) as u8, value) }
    select(mask, on_true, on_false) { _mm512_mask_blend_pd(mask, on_false, on_true) }
    any(mask) { mask != 0 }
    zip(a, b) {
        let low = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
        let high = _mm512_add_epi64(low, _mm512_set1_epi64(4));
        [_mm512_permutex2var_pd(a, low, b), _mm512_permutex2var_pd(a, high, b)]
    }
}
