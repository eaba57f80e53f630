//! Vectors of floats as plain numbers, for kernels that choose between lanes or move them about.
//!
//! Only loading is unsafe. A value proves that the machine has its instructions, so arithmetic on it is safe.

mod portable;
pub(crate) mod transpose;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::ops::{Add, Div, Mul, Sub};

use crate::Isa;
use crate::context::Operands;
use crate::isa::Level;

pub(crate) const MOST_LANES: usize = 16;

pub(crate) trait Simd:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    type Element: Copy;
    /// A boolean for each lane.
    type Mask: Copy;
    const LANES: usize;

    /// The other lanes are zero.
    ///
    /// # Safety
    /// The machine has this type's instructions, and `from` has `count` elements, at most `LANES`.
    unsafe fn load(from: *const Self::Element, count: usize) -> Self;

    /// # Safety
    /// `to` has room for `count` elements, at most `LANES`.
    unsafe fn store(self, to: *mut Self::Element, count: usize);

    /// `value` in every lane, whatever `self` holds.
    fn constant(self, value: f64) -> Self;
    /// `self + a * b`
    fn plus_product(self, a: Self, b: Self) -> Self;
    /// `self - a * b`
    fn minus_product(self, a: Self, b: Self) -> Self;
    fn sqrt(self) -> Self;
    fn and_bits(self, other: Self) -> Self;
    fn xor_bits(self, other: Self) -> Self;
    fn less(self, other: Self) -> Self::Mask;
    fn equal(self, other: Self) -> Self::Mask;
    fn select(mask: Self::Mask, on_true: Self, on_false: Self) -> Self;
    fn any(mask: Self::Mask) -> bool;
    /// The lanes of the two in turn.
    fn zip(self, other: Self) -> [Self; 2];

    /// Negated in the lanes where `sign` has its sign bit.
    #[inline(always)]
    fn times_sign_of(self, sign: Self) -> Self {
        self.xor_bits(sign.and_bits(self.constant(-0.0)))
    }

    #[inline(always)]
    fn negated(self) -> Self {
        self.xor_bits(self.constant(-0.0))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        self.times_sign_of(self)
    }

    /// A NaN in `other` is passed over.
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self::select(self.less(other), other, self)
    }

    #[inline(always)]
    fn is_zero(self) -> Self::Mask {
        self.equal(self.constant(0.0))
    }

    /// The distance from 1 to the next number.
    #[inline(always)]
    fn epsilon(self) -> Self {
        self.constant(if size_of::<Self::Element>() == 4 { f32::EPSILON.into() } else { f64::EPSILON })
    }

    /// The greatest power of two that is no larger in size, or else the least that is normal. Dividing by it is exact.
    #[inline(always)]
    fn power_of_two(self) -> Self {
        let least = if size_of::<Self::Element>() == 4 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
        self.and_bits(self.constant(f64::INFINITY)).max(self.constant(least))
    }
}

/// A kernel's task, written once for every vector type. All that it calls on vectors must be inlined into it.
pub(crate) trait SimdTask {
    /// # Safety
    /// As for [`Kernel::run`](crate::Kernel::run), on a machine that has `V`, with the scratch that the kernel asks for.
    unsafe fn task<V: Simd>(&self, task: usize, operands: &Operands, scratch: *mut u8);
}

pub(crate) type SimdFunction<K> = unsafe fn(&K, usize, &Operands, *mut u8);

/// `K`'s task for lanes of `size` bytes.
pub(crate) fn simd_function<K: SimdTask>(size: usize, isa: Isa) -> SimdFunction<K> {
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn avx2<K: SimdTask, V: Simd>(kernel: &K, task: usize, operands: &Operands, scratch: *mut u8) {
        // SAFETY: an `Isa` exists only if the machine has it.
        unsafe { kernel.task::<V>(task, operands, scratch) }
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma,avx512f,avx512dq")]
    unsafe fn avx512<K: SimdTask, V: Simd>(kernel: &K, task: usize, operands: &Operands, scratch: *mut u8) {
        // SAFETY: as above.
        unsafe { kernel.task::<V>(task, operands, scratch) }
    }

    match (isa.0, size) {
        (Level::Baseline, 4) => K::task::<portable::F32x4>,
        (Level::Baseline, _) => K::task::<portable::F64x2>,
        #[cfg(target_arch = "x86_64")]
        (Level::Avx2, 4) => avx2::<K, x86::F32x8>,
        #[cfg(target_arch = "x86_64")]
        (Level::Avx2, _) => avx2::<K, x86::F64x4>,
        #[cfg(target_arch = "x86_64")]
        (Level::Avx512, 4) => avx512::<K, x86::F32x16>,
        #[cfg(target_arch = "x86_64")]
        (Level::Avx512, _) => avx512::<K, x86::F64x8>,
    }
}
