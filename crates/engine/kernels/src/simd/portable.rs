//! Vectors of 16 bytes as arrays, which the Rust compiler keeps in the baseline's registers.

use std::array::from_fn;
use std::ops::{Add, Div, Mul, Sub};

use super::Simd;
use crate::isa::BASELINE_FMA;

macro_rules! vector {
    ($name:ident, $T:ty, $lanes:literal) => {
        #[derive(Clone, Copy)]
        #[repr(C, align(16))]
        pub(super) struct $name([$T; $lanes]);

        vector!(operators $name: Add add, Sub sub, Mul mul, Div div);

        impl Simd for $name {
            type Element = $T;
            type Mask = [bool; $lanes];
            const LANES: usize = $lanes;

            #[inline(always)]
            unsafe fn load(from: *const $T, count: usize) -> Self {
                // SAFETY: only lanes below the count are read.
                Self(from_fn(|at| if at < count { unsafe { *from.add(at) } } else { 0.0 }))
            }

            #[inline(always)]
            unsafe fn store(self, to: *mut $T, count: usize) {
                for at in (0..$lanes).filter(|&at| at < count) {
                    // SAFETY: only lanes below the count are written.
                    unsafe { to.add(at).write(self.0[at]) };
                }
            }

            #[inline(always)]
            fn constant(self, value: f64) -> Self {
                Self([value as $T; $lanes])
            }

            #[inline(always)]
            fn plus_product(self, a: Self, b: Self) -> Self {
                if BASELINE_FMA { Self(from_fn(|at| a.0[at].mul_add(b.0[at], self.0[at]))) } else { self + a * b }
            }

            #[inline(always)]
            fn minus_product(self, a: Self, b: Self) -> Self {
                self.plus_product(Self(a.0.map(|lane| -lane)), b)
            }

            #[inline(always)]
            fn sqrt(self) -> Self {
                Self(self.0.map(<$T>::sqrt))
            }

            #[inline(always)]
            fn and_bits(self, other: Self) -> Self {
                Self(from_fn(|at| <$T>::from_bits(self.0[at].to_bits() & other.0[at].to_bits())))
            }

            #[inline(always)]
            fn xor_bits(self, other: Self) -> Self {
                Self(from_fn(|at| <$T>::from_bits(self.0[at].to_bits() ^ other.0[at].to_bits())))
            }

            #[inline(always)]
            fn less(self, other: Self) -> Self::Mask {
                from_fn(|at| self.0[at] < other.0[at])
            }

            #[inline(always)]
            fn equal(self, other: Self) -> Self::Mask {
                from_fn(|at| self.0[at] == other.0[at])
            }

            #[inline(always)]
            fn select(mask: Self::Mask, on_true: Self, on_false: Self) -> Self {
                Self(from_fn(|at| if mask[at] { on_true.0[at] } else { on_false.0[at] }))
            }

            #[inline(always)]
            fn any(mask: Self::Mask) -> bool {
                mask != [false; $lanes]
            }

            #[inline(always)]
            fn zip(self, other: Self) -> [Self; 2] {
                from_fn(|half| Self(from_fn(|at| [self, other][at % 2].0[(half * $lanes + at) / 2])))
            }
        }
    };
    (operators $name:ident: $($operator:ident $method:ident),*) => {$(
        impl $operator for $name {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(from_fn(|at| self.0[at].$method(other.0[at])))
            }
        }
    )*};
}

vector!(F32x4, f32, 4);
vector!(F64x2, f64, 2);
