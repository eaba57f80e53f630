//! Products of matrices, over strided operands.
//!
//! Operands stay in memory as they are stored, however narrow. [`MatVec`] widens them in registers, and [`MatMul`] as
//! it packs a block of them that fits the cache. [`Pack`] packs a whole operand, for a loop that uses it again and again.

mod blocks;
mod lanewise;
mod matrix;
mod matvec;
mod narrow_dots;
mod pack;
mod packing;
mod stored;
mod tile;
mod transpose;
mod vector;

pub use lanewise::Lanewise;
pub use matrix::{MatMul, Product};
pub use matvec::MatVec;
pub use pack::Pack;
pub use stored::{Arithmetic, can_widen};
use tandem_tensor::ElementType;

use crate::{Layout, Reach};

/// A batch of matrices, as the lines that a product keeps and the depth that it sums over.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Matrices {
    pub element: ElementType,
    pub batch: Layout,
    pub lines: Layout,
    pub depth: Layout,
}

impl Matrices {
    /// Of the batch, the lines and the depth.
    pub fn sizes(&self) -> [usize; 3] {
        [&self.batch, &self.lines, &self.depth].map(Layout::count)
    }

    fn reach(&self, operand: usize) -> Reach {
        Reach::strided(operand, self.element.size(), &[&self.batch, &self.lines, &self.depth])
    }

    /// The first element of one matrix, given that of the batch.
    #[inline(always)]
    fn member(&self, first: *const u8, index: usize) -> *const u8 {
        first.wrapping_offset(self.batch.offset(index) * self.element.size() as isize)
    }
}
