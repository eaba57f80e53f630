//! Products of `f32` and `f64` matrices, over strided operands.
//!
//! Packing is a kernel of its own, so that a caller can pack an operand once for many products.

mod matrix;
mod matvec;
mod pack;
mod vector;

pub use matrix::{Left, MatMul, PANEL_ROWS, panel_columns};
pub use matvec::MatVec;
pub use pack::Pack;

use crate::Layout;

/// A batch of matrices, as the lines that a product keeps and the depth that it sums over.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Matrices {
    pub batch: Layout,
    pub lines: Layout,
    pub depth: Layout,
}
