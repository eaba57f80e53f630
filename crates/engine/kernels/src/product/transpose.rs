//! Turns a square of words, so that its rows become columns.

use crate::Isa;
use crate::context::Operands;
use crate::simd::transpose::{Rows, transpose};
use crate::simd::{Simd, SimdFunction, SimdTask, simd_function};

pub(super) const SIDE: usize = 16;

pub(super) struct Turner(SimdFunction<Square>);

/// Its operands are the square and the first word of the result.
struct Square {
    /// The words from one row of the result to the next.
    stride: usize,
}

impl Turner {
    /// For words of 4 or 8 bytes.
    pub fn new(word_bytes: usize, isa: Isa) -> Self {
        Self(simd_function(word_bytes, isa))
    }

    /// # Safety
    /// `from` is a dense square of words, and `to` has room for its rows, which are `stride` words apart.
    #[inline(always)]
    pub unsafe fn turn(&self, from: *mut u8, to: *mut u8, stride: usize) {
        // SAFETY: as the caller vouches, and the task takes no scratch.
        unsafe { (self.0)(&Square { stride }, 0, &Operands(&[from, to]), std::ptr::null_mut()) }
    }
}

impl SimdTask for Square {
    #[inline(always)]
    unsafe fn task<V: Simd>(&self, _: usize, operands: &Operands, _: *mut u8) {
        let from = Rows { first: operands.get(0), stride: SIDE as isize };
        let to = Rows { first: operands.get(1), stride: self.stride as isize };
        // SAFETY: as the caller of `turn` vouches.
        unsafe { transpose::<V>(from, to, [SIDE; 2], SIDE) }
    }
}
