//! How a matrix product is cut up: the depth into stretches, and the output into the blocks that tasks make.
//!
//! Only the stretches decide how sums are rounded, and they follow from the depth alone.

use std::ops::Range;

use super::Arithmetic;
use super::packing::Widths;
use super::tile::{TILE_ROWS, tile_vectors};
use crate::Isa;
use crate::context::{PARALLEL_NANOSECONDS, TASK_NANOSECONDS, cores};

/// In words. A longer stretch would add to the output less often, but leave room for fewer columns.
const LONGEST_STRETCH: usize = 384;
const MOST_COLUMNS: usize = 1024;
/// Each block packs its columns for itself, which is little work beside so many rows.
const ROWS_WORTH_PACKING: usize = 96;
/// A long product has several tasks for each core, in case one core is busy.
const LONG_TASK_NANOSECONDS: usize = 200_000;
const MOST_TASKS_PER_CORE: usize = 8;

/// Of the right operand's panels, which are as wide as a tile.
pub(super) fn tile_widths(arithmetic: Arithmetic, isa: Isa) -> Widths {
    let unit = isa.vector_bytes() / arithmetic.word_bytes();
    Widths { full: unit * tile_vectors(isa.registers()), unit }
}

/// The elements of each stretch but the last, which are whole words.
pub(super) fn stretch_length(depth: usize, arithmetic: Arithmetic) -> usize {
    let words = depth.div_ceil(arithmetic.group());
    words.div_ceil(words.div_ceil(LONGEST_STRETCH)) * arithmetic.group()
}

/// Cuts a range into pieces of this length.
pub(super) fn pieces(range: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(length).map(move |start| start..range.end.min(start + length))
}

/// The part of the output that a task makes.
pub(super) struct Block {
    pub batch: Range<usize>,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

/// Along the batch, the rows and the columns.
pub(super) struct Blocks {
    whole: [usize; 3],
    pub each: [usize; 3],
    counts: [usize; 3],
}

impl Blocks {
    /// A column of a stretch takes `column_bytes`, which each block has to pack if `packs`.
    pub fn new(
        whole: [usize; 3],
        width: usize,
        column_bytes: usize,
        packs: bool,
        nanoseconds: usize,
        isa: Isa,
    ) -> Self {
        let [batch, rows, columns] = whole;
        // A block's columns stay in the second-level cache, which is larger on machines with wider vectors.
        let cached_bytes = if isa.vector_bytes() == 64 { 384 << 10 } else { 256 << 10 };
        let panels = columns.div_ceil(width);
        let mut across = panels.div_ceil(((cached_bytes / column_bytes).min(MOST_COLUMNS) / width).max(1));

        let cores = cores().min(nanoseconds / (PARALLEL_NANOSECONDS / 2)).max(1);
        let wanted = cores * (nanoseconds / cores / LONG_TASK_NANOSECONDS).clamp(1, MOST_TASKS_PER_CORE);
        let is_even = |tasks: usize| tasks >= wanted && (tasks.is_multiple_of(cores) || tasks >= 4 * cores);
        // Rows are cut first, so that each thread keeps to the same rows in every kernel.
        let fewest_rows = if packs { ROWS_WORTH_PACKING } else { TILE_ROWS };
        let mut down = (cores / batch).min(rows / fewest_rows).max(1);
        while !is_even(batch * down * across) {
            let can_cut_rows = |fewest: usize| rows / (down + 1) >= fewest;
            if can_cut_rows(fewest_rows) {
                down += 1;
            } else if across < panels {
                across += 1;
            } else if can_cut_rows(2 * TILE_ROWS) && batch * down * across < cores {
                down += 1;
            } else {
                break;
            }
        }

        let members = (TASK_NANOSECONDS * batch / nanoseconds).clamp(1, batch.div_ceil(cores));
        let each = [members, rows.div_ceil(down).next_multiple_of(TILE_ROWS), panels.div_ceil(across) * width];
        Self { whole, each, counts: [0, 1, 2].map(|at| whole[at].div_ceil(each[at])) }
    }

    pub fn tasks(&self) -> usize {
        self.counts.iter().product()
    }

    /// Tasks go across, then down, then through the batch.
    pub fn block(&self, task: usize) -> Block {
        let range = |at: usize, index: usize| index * self.each[at]..self.whole[at].min((index + 1) * self.each[at]);
        let [_, down, across] = self.counts;
        let band = task / across;
        Block { batch: range(0, band / down), rows: range(1, band % down), columns: range(2, task % across) }
    }
}
