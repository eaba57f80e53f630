//! Products of `f32` and `f64` matrices, over strided operands.
//!
//! Packing is a kernel of its own, so that a caller can pack an operand once for many products. Where a packed copy
//! would be much larger than the operand, [`MatMul`] can read it where it lies.

mod matrix;
mod matvec;
mod pack;
mod tile;
mod vector;

pub use matrix::{Left, MatMul, Right, Sides, panel_columns};
pub use matvec::MatVec;
pub use pack::Pack;
pub use tile::PANEL_ROWS;

use crate::Layout;

/// A batch of matrices, as the lines that a product keeps and the depth that it sums over.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Matrices {
    pub batch: Layout,
    pub lines: Layout,
    pub depth: Layout,
}
