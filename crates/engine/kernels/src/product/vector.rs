//! A vector register of each instruction set, for kernels that must keep their sums in registers.

use std::ops::{Add, Mul};

use crate::context::Operands;
use crate::isa::BASELINE_FMA;

/// # Safety
/// Every method needs the instruction set, and pointers are valid for `LANES` elements.
pub(super) trait Vector: Copy {
    type Element: Copy + Default + Add<Output = Self::Element> + Mul<Output = Self::Element>;
    const LANES: usize;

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
    unsafe fn store(self, to: *mut Self::Element) {
        // SAFETY: a vector is its lanes.
        unsafe { to.cast::<Self>().write_unaligned(self) }
    }

    /// The sum of the lanes.
    #[inline(always)]
    unsafe fn sum(self) -> Self::Element {
        let mut lanes = [Self::Element::default(); 16];
        let mut half = Self::LANES / 2;
        // SAFETY: no vector has more than 16 lanes.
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

macro_rules! portable {
    ($($T:ty, $lanes:literal);*) => {$(
        impl Vector for [$T; $lanes] {
            type Element = $T;
            const LANES: usize = $lanes;

            #[inline(always)]
            unsafe fn splat(value: $T) -> Self {
                [value; $lanes]
            }

            #[inline(always)]
            unsafe fn plus(self, other: Self) -> Self {
                std::array::from_fn(|at| self[at] + other[at])
            }

            #[inline(always)]
            unsafe fn plus_product(self, a: Self, b: Self) -> Self {
                std::array::from_fn(|at| if BASELINE_FMA { a[at].mul_add(b[at], self[at]) } else { self[at] + a[at] * b[at] })
            }
        }
    )*};
}
portable!(f32, 4; f64, 2);

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    macro_rules! registers {
        ($($register:ty: $T:ty, $splat:ident, $add:ident, $fma:ident;)*) => {$(
            impl super::Vector for $register {
                type Element = $T;
                const LANES: usize = size_of::<$register>() / size_of::<$T>();

                #[inline(always)]
                unsafe fn splat(value: $T) -> Self {
                    // SAFETY: the caller has the instruction set.
                    unsafe { $splat(value) }
                }

                #[inline(always)]
                unsafe fn plus(self, other: Self) -> Self {
                    // SAFETY: as above.
                    unsafe { $add(self, other) }
                }

                #[inline(always)]
                unsafe fn plus_product(self, a: Self, b: Self) -> Self {
                    // SAFETY: as above.
                    unsafe { $fma(a, b, self) }
                }
            }
        )*};
    }

    registers! {
        __m256: f32, _mm256_set1_ps, _mm256_add_ps, _mm256_fmadd_ps;
        __m256d: f64, _mm256_set1_pd, _mm256_add_pd, _mm256_fmadd_pd;
        __m512: f32, _mm512_set1_ps, _mm512_add_ps, _mm512_fmadd_ps;
        __m512d: f64, _mm512_set1_pd, _mm512_add_pd, _mm512_fmadd_pd;
    }
}

/// A kernel's task, written once for every vector type.
pub(super) trait VectorTask {
    /// # Safety
    /// As for [`Kernel::run`](crate::Kernel::run), on a machine that has `V`, with the scratch that the kernel asks for.
    unsafe fn task<V: Vector>(&self, task: usize, operands: &Operands, scratch: *mut u8);
}

pub(super) type TaskFunction<K> = unsafe fn(&K, usize, &Operands, *mut u8);

/// `K`'s task for floats of `size` bytes.
pub(super) fn task_function<K: VectorTask>(size: usize, isa: crate::Isa) -> TaskFunction<K> {
    #[cfg(target_arch = "x86_64")]
    use std::arch::x86_64::*;

    use crate::isa::Level;

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn avx2<K: VectorTask, V: Vector>(kernel: &K, task: usize, operands: &Operands, scratch: *mut u8) {
        // SAFETY: an `Isa` exists only if the machine has it.
        unsafe { kernel.task::<V>(task, operands, scratch) }
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma,avx512f")]
    unsafe fn avx512<K: VectorTask, V: Vector>(kernel: &K, task: usize, operands: &Operands, scratch: *mut u8) {
        // SAFETY: as above.
        unsafe { kernel.task::<V>(task, operands, scratch) }
    }

    match (isa.0, size) {
        (Level::Baseline, 4) => K::task::<[f32; 4]>,
        (Level::Baseline, _) => K::task::<[f64; 2]>,
        #[cfg(target_arch = "x86_64")]
        (Level::Avx2, 4) => avx2::<K, __m256>,
        #[cfg(target_arch = "x86_64")]
        (Level::Avx2, _) => avx2::<K, __m256d>,
        #[cfg(target_arch = "x86_64")]
        (Level::Avx512, 4) => avx512::<K, __m512>,
        #[cfg(target_arch = "x86_64")]
        (Level::Avx512, _) => avx512::<K, __m512d>,
    }
}
