//! A vector register of each instruction set, for kernels that must keep their sums in registers.

use std::num::Wrapping;
use std::ops::{Add, Mul};

use super::stored::Stored;
use crate::Isa;
use crate::isa::Level;
use crate::simd::MOST_LANES;

/// # Safety
/// Every method needs the instruction set, and pointers are valid for `LANES` elements.
pub(super) trait Vector: Copy {
    type Element: Copy + Default + Add<Output = Self::Element> + Mul<Output = Self::Element>;
    const LANES: usize;
    /// How many registers the instruction set has.
    const REGISTERS: usize;

    unsafe fn splat(value: Self::Element) -> Self;
    unsafe fn plus(self, other: Self) -> Self;
    /// `self + a * b`
    unsafe fn plus_product(self, a: Self, b: Self) -> Self;

    #[inline(always)]
    unsafe fn zero() -> Self {
        // SAFETY: the caller has the instruction set.
        unsafe { Self::splat(Self::Element::default()) }
    }

    #[inline(always)]
    unsafe fn load(from: *const Self::Element) -> Self {
        // SAFETY: a vector is its lanes.
        unsafe { from.cast::<Self>().read_unaligned() }
    }

    #[inline(always)]
    unsafe fn load_widened<S: Stored<Self::Element>>(from: *const S) -> Self {
        let mut lanes = [Self::Element::default(); MOST_LANES];
        // SAFETY: the caller vouches for `LANES` elements, and no vector has more than `MOST_LANES`.
        unsafe {
            let mut at = 0;
            while at < Self::LANES {
                lanes[at] = (*from.add(at)).widened();
                at += 1;
            }
            Self::load(lanes.as_ptr())
        }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut Self::Element) {
        // SAFETY: a vector is its lanes.
        unsafe { to.cast::<Self>().write_unaligned(self) }
    }

    /// The sum of the lanes.
    #[inline(always)]
    unsafe fn sum(self) -> Self::Element {
        let mut lanes = [Self::Element::default(); MOST_LANES];
        let mut half = Self::LANES / 2;
        // SAFETY: no vector has more than `MOST_LANES`.
        unsafe { self.store(lanes.as_mut_ptr()) };
        while half > 0 {
            for at in 0..half {
                lanes[at] = lanes[at] + lanes[at + half];
            }
            half /= 2;
        }
        lanes[0]
    }
}

/// Implements [`Vector`] from what look like three closures, whose bodies may use the instruction set.
macro_rules! vector {
    (
        $V:ty: $T:ty, $registers:literal,
        |$value:ident| $splat:expr, |$x:ident, $y:ident| $plus:expr, |$sum:ident, $a:ident, $b:ident| $product:expr
    ) => {
        #[allow(unused_unsafe)]
        impl $crate::product::vector::Vector for $V {
            type Element = $T;
            const LANES: usize = size_of::<$V>() / size_of::<$T>();
            const REGISTERS: usize = $registers;

            #[inline(always)]
            unsafe fn splat($value: $T) -> Self {
                // SAFETY: the caller has the instruction set.
                unsafe { $splat }
            }

            #[inline(always)]
            unsafe fn plus(self, $y: Self) -> Self {
                let $x = self;
                // SAFETY: as above.
                unsafe { $plus }
            }

            #[inline(always)]
            unsafe fn plus_product(self, $a: Self, $b: Self) -> Self {
                let $sum = self;
                // SAFETY: as above.
                unsafe { $product }
            }
        }
    };
}
#[cfg(target_arch = "x86_64")]
pub(super) use vector;

#[cfg(not(target_arch = "aarch64"))]
mod baseline {
    use std::array::from_fn;
    use std::num::Wrapping;

    pub type F32 = [f32; 4];
    pub type F64 = [f64; 2];
    pub type I32 = [Wrapping<i32>; 4];

    macro_rules! arrays {
        ($($V:ty: $T:ty),*) => {$(
            vector!($V: $T, 16, |x| from_fn(|_| x), |x, y| from_fn(|at| x[at] + y[at]),
                |sum, a, b| from_fn(|at| sum[at] + a[at] * b[at]));
        )*};
    }
    arrays!(F32: f32, F64: f64, I32: Wrapping<i32>);
}

#[cfg(target_arch = "aarch64")]
mod baseline {
    use std::arch::aarch64::*;
    use std::num::Wrapping;

    pub type F32 = float32x4_t;
    pub type F64 = float64x2_t;
    pub type I32 = int32x4_t;

    vector!(F32: f32, 32, |x| vdupq_n_f32(x), |x, y| vaddq_f32(x, y), |sum, a, b| vfmaq_f32(sum, a, b));
    vector!(F64: f64, 32, |x| vdupq_n_f64(x), |x, y| vaddq_f64(x, y), |sum, a, b| vfmaq_f64(sum, a, b));
    vector!(I32: Wrapping<i32>, 32, |x| vdupq_n_s32(x.0), |x, y| vaddq_s32(x, y), |sum, a, b| vmlaq_s32(sum, a, b));
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;
    use std::num::Wrapping;

    vector!(__m256: f32, 16, |x| _mm256_set1_ps(x), |x, y| _mm256_add_ps(x, y),
        |sum, a, b| _mm256_fmadd_ps(a, b, sum));
    vector!(__m256d: f64, 16, |x| _mm256_set1_pd(x), |x, y| _mm256_add_pd(x, y),
        |sum, a, b| _mm256_fmadd_pd(a, b, sum));
    vector!(__m256i: Wrapping<i32>, 16, |x| _mm256_set1_epi32(x.0), |x, y| _mm256_add_epi32(x, y),
        |sum, a, b| _mm256_add_epi32(sum, _mm256_mullo_epi32(a, b)));
    vector!(__m512: f32, 32, |x| _mm512_set1_ps(x), |x, y| _mm512_add_ps(x, y),
        |sum, a, b| _mm512_fmadd_ps(a, b, sum));
    vector!(__m512d: f64, 32, |x| _mm512_set1_pd(x), |x, y| _mm512_add_pd(x, y),
        |sum, a, b| _mm512_fmadd_pd(a, b, sum));
    vector!(__m512i: Wrapping<i32>, 32, |x| _mm512_set1_epi32(x.0), |x, y| _mm512_add_epi32(x, y),
        |sum, a, b| _mm512_add_epi32(sum, _mm512_mullo_epi32(a, b)));
}

/// A type that sums are made in, with its vector in each instruction set.
pub(super) trait Sum: Sized {
    type Baseline: Vector<Element = Self>;
    #[cfg(target_arch = "x86_64")]
    type Avx2: Vector<Element = Self>;
    #[cfg(target_arch = "x86_64")]
    type Avx512: Vector<Element = Self>;
}

macro_rules! sums {
    ($($T:ty: $baseline:ident, $avx2:ident, $avx512:ident;)*) => {$(
        impl Sum for $T {
            type Baseline = baseline::$baseline;
            #[cfg(target_arch = "x86_64")]
            type Avx2 = std::arch::x86_64::$avx2;
            #[cfg(target_arch = "x86_64")]
            type Avx512 = std::arch::x86_64::$avx512;
        }
    )*};
}

sums! {
    f32: F32, __m256, __m512;
    f64: F64, __m256d, __m512d;
    Wrapping<i32>: I32, __m256i, __m512i;
}

/// Code that is written once for every vector of `E`s.
pub(super) trait VectorCode<E> {
    type Argument;

    /// # Safety
    /// The machine has `V`, and the argument's pointers are valid as its type describes.
    unsafe fn run<V: Vector<Element = E>>(argument: &Self::Argument);
}

/// The code for one instruction set.
pub(super) fn compiled<E: Sum, C: VectorCode<E>>(isa: Isa) -> unsafe fn(&C::Argument) {
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn avx2<E: Sum, C: VectorCode<E>>(argument: &C::Argument) {
        // SAFETY: an `Isa` exists only if the machine has it.
        unsafe { C::run::<E::Avx2>(argument) }
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma,avx512f,avx512bw,avx512dq,avx512vl")]
    unsafe fn avx512<E: Sum, C: VectorCode<E>>(argument: &C::Argument) {
        // SAFETY: as above.
        unsafe { C::run::<E::Avx512>(argument) }
    }

    match isa.0 {
        Level::Baseline => C::run::<E::Baseline>,
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 => avx2::<E, C>,
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 => avx512::<E, C>,
    }
}
