//! Packs the whole right operand of a matrix product.

use super::blocks::{stretch_length, tile_widths};
use super::packing::{Packer, Side};
use super::{Arithmetic, Matrices};
use crate::context::Operands;
use crate::{Context, Isa, Kernel, Reach};

/// Operands: the matrices, then their words. Those are, for each matrix and each stretch of its depth, the panels.
pub struct Pack {
    matrices: Matrices,
    arithmetic: Arithmetic,
    packer: Packer,
}

impl Pack {
    /// No dimension is 0.
    pub fn new(matrices: Matrices, arithmetic: Arithmetic, isa: Isa) -> Self {
        let packer = Packer::new(matrices.element, arithmetic, Side::Right, tile_widths(arithmetic, isa), isa);
        Self { matrices, arithmetic, packer }
    }

    /// The words of the output, each as large as a sum.
    pub fn words(matrices: &Matrices, arithmetic: Arithmetic, isa: Isa) -> usize {
        let [batch, lines, depth] = matrices.sizes();
        batch * tile_widths(arithmetic, isa).padded(lines) * depth.div_ceil(arithmetic.group())
    }

    /// Of one matrix: its padded lines, and the words along its depth.
    fn extent(&self) -> [usize; 2] {
        let [_, lines, depth] = self.matrices.sizes();
        [self.packer.widths.padded(lines), depth.div_ceil(self.arithmetic.group())]
    }
}

impl Kernel for Pack {
    unsafe fn run(&self, operands: &[*mut u8], context: &mut Context) {
        let operands = Operands(operands);
        let [batch, lines, depth] = self.matrices.sizes();
        let [padded_lines, words] = self.extent();
        let length = stretch_length(depth, self.arithmetic);
        let stretches = depth.div_ceil(length);
        context.for_each(batch * stretches, self.nanoseconds(), |task| {
            let member = task / stretches;
            let start = task % stretches * length;
            let rows_before = member * words + start / self.arithmetic.group();
            // SAFETY: each task writes the panels of a stretch of its own.
            unsafe {
                let panels = operands.get::<u8>(1).add(rows_before * padded_lines * self.arithmetic.word_bytes());
                let matrix = self.matrices.member(operands.get(0), member);
                self.packer.pack(&self.matrices, matrix, 0..lines, start..depth.min(start + length), panels);
            }
        });
    }

    fn reach(&self) -> Vec<Reach> {
        let [padded_lines, words] = self.extent();
        let dims = [self.matrices.batch.count(), padded_lines, words];
        vec![self.matrices.reach(0), Reach::dense(1, self.arithmetic.word_bytes(), &dims).written()]
    }

    fn nanoseconds(&self) -> usize {
        10 + self.matrices.sizes().iter().product::<usize>() / 8
    }
}
