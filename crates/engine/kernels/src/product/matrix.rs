//! Matrix times matrix. A task makes a block of the output, tile by tile, from one stretch of the depth at a time.

use std::array::from_fn;
use std::ops::Range;

use super::Matrices;
use super::tile::{self, PANEL_ROWS};
use super::vector::{TaskFunction, Vector, VectorTask, task_function};
use crate::context::{Operands, TASK_NANOSECONDS};
use crate::{Context, Isa, Kernel, Layout, Reach};

/// So much of the depth at a time keeps a right panel in the first-level cache.
const DEPTH_BLOCK: usize = 320;
/// The most panels down a task's block, and across it.
const TALLEST: usize = 16;
const WIDEST: usize = 32;
/// The most columns of a right panel.
const MOST_COLUMNS: usize = 32;

/// The width that the right operand is packed with.
pub fn panel_columns(size: usize, isa: Isa) -> usize {
    2 * isa.vector_bytes() / size
}

/// How the left operand lies.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Left {
    Packed,
    /// In place, with consecutive elements along the depth.
    Rows {
        batch: Layout,
        stride: isize,
    },
    /// In place with any strides, such as those of a convolution's windows, which overlap.
    Strided(Matrices),
}

/// How the right operand lies.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Right {
    Packed,
    /// In place with any strides. Each task packs the piece of a panel that it is about to read.
    Strided(Matrices),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sides {
    pub left: Left,
    pub right: Right,
}

/// Operands: the left matrices, the right ones, and the output as `[batch, rows, columns]`.
pub struct MatMul {
    left: Left,
    right: Right,
    batch: usize,
    rows: usize,
    columns: usize,
    depth: usize,
    /// The bytes of an element, and the columns of a right panel.
    size: usize,
    width: usize,
    /// The size of a task's block, in whole panels' worth of rows and columns.
    block_rows: usize,
    block_columns: usize,
    /// The length of a stretch, at most `DEPTH_BLOCK`.
    block_depth: usize,
    nanoseconds: usize,
    function: TaskFunction<Self>,
}

/// Where a task finds the elements of strided operands. Its scratch holds this, and then a stretch of a right panel.
#[repr(C, align(64))]
struct Offsets {
    rows: [isize; TALLEST * PANEL_ROWS],
    left_depth: [isize; DEPTH_BLOCK],
    right_depth: [isize; DEPTH_BLOCK],
}

/// The part of the output that a task makes.
struct Block {
    batch: usize,
    rows: Range<usize>,
    columns: Range<usize>,
}

impl MatMul {
    /// For floats of `size` bytes. No dimension is 0.
    pub fn new(Sides { left, right }: Sides, [batch, rows, columns, depth]: [usize; 4], size: usize, isa: Isa) -> Self {
        // `reach` answers for the indices that the layouts have, and the tasks go by the dimensions.
        let counts = |matrices: &Matrices| [&matrices.batch, &matrices.lines, &matrices.depth].map(Layout::count);
        match &left {
            Left::Packed => {}
            Left::Rows { batch: layout, .. } => assert_eq!(layout.count(), batch, "the left operand's batch"),
            Left::Strided(matrices) => assert_eq!(counts(matrices), [batch, rows, depth], "the left operand"),
        }
        if let Right::Strided(matrices) = &right {
            assert_eq!(counts(matrices), [batch, columns, depth], "the right operand");
        }

        let width = panel_columns(size, isa);
        let panels_down = rows.div_ceil(PANEL_ROWS);
        let panels_across = columns.div_ceil(width);
        let tile_nanoseconds = 2 * depth + 10;
        let nanoseconds = batch * panels_down * panels_across * tile_nanoseconds;
        let task_nanoseconds = (nanoseconds / 48).max(TASK_NANOSECONDS);
        let tiles = task_nanoseconds.div_ceil(tile_nanoseconds);
        let tall = match right {
            // Tasks are cut along the rows first, so that each thread keeps to the same rows in every kernel.
            Right::Packed => tiles.div_ceil(panels_across.min(16)).clamp(2, TALLEST),
            // Each block down packs the same pieces again.
            Right::Strided(_) => TALLEST,
        };
        let tall = tall.min(panels_down);
        let blocks_across = panels_across.div_ceil(tiles.div_ceil(tall).min(WIDEST));
        let wide = panels_across.div_ceil(blocks_across);
        let stretches = depth.div_ceil(DEPTH_BLOCK);
        Self {
            left,
            right,
            batch,
            rows,
            columns,
            depth,
            size,
            width,
            block_rows: tall * PANEL_ROWS,
            block_columns: wide * width,
            block_depth: depth.div_ceil(stretches),
            nanoseconds,
            function: task_function(size, isa),
        }
    }

    fn scratch_bytes(&self) -> usize {
        match (&self.left, &self.right) {
            (_, Right::Strided(_)) => size_of::<Offsets>() + self.block_depth * self.width * self.size,
            (Left::Strided(_), Right::Packed) => size_of::<Offsets>(),
            (Left::Packed | Left::Rows { .. }, Right::Packed) => 0,
        }
    }

    fn blocks_down(&self) -> usize {
        self.rows.div_ceil(self.block_rows)
    }

    fn blocks_across(&self) -> usize {
        self.columns.div_ceil(self.block_columns)
    }

    /// Tasks go across, then down, then through the batch.
    #[inline(always)]
    fn block(&self, task: usize) -> Block {
        let band = task / self.blocks_across();
        let first_row = band % self.blocks_down() * self.block_rows;
        let first_column = task % self.blocks_across() * self.block_columns;
        Block {
            batch: band / self.blocks_down(),
            rows: first_row..self.rows.min(first_row + self.block_rows),
            columns: first_column..self.columns.min(first_column + self.block_columns),
        }
    }

    /// The offsets of one member of the batch in the two operands.
    #[inline(always)]
    fn starts(&self, batch: usize) -> [isize; 2] {
        let packed = |lines: usize, width: usize| (batch * lines.next_multiple_of(width) * self.depth) as isize;
        let left = match &self.left {
            Left::Packed => packed(self.rows, PANEL_ROWS),
            Left::Rows { batch: layout, .. } => layout.offset(batch),
            Left::Strided(matrices) => matrices.batch.offset(batch),
        };
        let right = match &self.right {
            Right::Packed => packed(self.columns, self.width),
            Right::Strided(matrices) => matrices.batch.offset(batch),
        };
        [left, right]
    }
}

impl Kernel for MatMul {
    unsafe fn run(&self, operands: &[*mut u8], context: &mut Context) {
        let operands = Operands(operands);
        let tasks = self.batch * self.blocks_down() * self.blocks_across();
        // SAFETY: each task writes a block of its own.
        let task = |task, scratch| unsafe { (self.function)(self, task, &operands, scratch) };
        context.for_each_with_scratch(tasks, self.nanoseconds, self.scratch_bytes(), task);
    }

    fn reach(&self) -> Vec<Reach> {
        let &Self { batch, rows, columns, depth, size, width, .. } = self;
        let strided = |operand, of: &Matrices| Reach::strided(operand, size, &[&of.batch, &of.lines, &of.depth]);
        let left = match &self.left {
            Left::Packed => Reach::dense(0, size, &[batch, rows.next_multiple_of(PANEL_ROWS), depth]),
            Left::Rows { batch, stride } => {
                Reach::strided(0, size, &[batch, &Layout::strided(rows, *stride), &Layout::dense(depth)])
            }
            Left::Strided(matrices) => strided(0, matrices),
        };
        let right = match &self.right {
            Right::Packed => Reach::dense(1, size, &[batch, columns.next_multiple_of(width), depth]),
            Right::Strided(matrices) => strided(1, matrices),
        };
        vec![left, right, Reach::dense(2, size, &[batch, rows, columns]).written()]
    }

    fn nanoseconds(&self) -> usize {
        self.nanoseconds
    }
}

/// Copies some columns of a matrix, at each offset along its depth, to the start of a line of `width` elements.
///
/// # Safety
/// The matrix has those elements, and `panel` has room for those lines.
#[inline(never)]
unsafe fn pack_stretch<T: Copy>(
    matrix: *const T,
    lines: &Layout,
    columns: Range<usize>,
    depth: &[isize],
    panel: *mut T,
    width: usize,
) {
    let mut offsets = [0; MOST_COLUMNS];
    let offsets = &mut offsets[..columns.len()];
    lines.list_offsets(columns.start, offsets);
    for (k, &along) in depth.iter().enumerate() {
        for (column, &across) in offsets.iter().enumerate() {
            // SAFETY: as the caller vouches.
            unsafe { panel.add(k * width + column).write(*matrix.offset(along + across)) };
        }
    }
}

impl VectorTask for MatMul {
    #[inline(always)]
    unsafe fn task<V: Vector>(&self, task: usize, operands: &Operands, scratch: *mut u8) {
        let &Self { rows, columns, depth, .. } = self;
        let width = 2 * V::LANES;
        let block = self.block(task);
        let [left_start, right_start] = self.starts(block.batch);
        let offsets = scratch.cast::<Offsets>();
        let own_panel = scratch.wrapping_add(size_of::<Offsets>()).cast::<V::Element>();
        // SAFETY: packed operands are padded to whole panels. Of an operand in place, only rows and columns that exist
        // are read: a tile that hangs over the last row repeats it. `offsets` and `own_panel` are touched only for a
        // strided side, for which `scratch_bytes` has room.
        unsafe {
            let left = operands.get::<V::Element>(0).cast_const().offset(left_start);
            let right = operands.get::<V::Element>(1).cast_const().offset(right_start);
            let out = operands.get::<V::Element>(2).add(block.batch * rows * columns);
            if let Left::Strided(matrices) = &self.left {
                matrices.lines.list_offsets(block.rows.start, &mut (&mut (*offsets).rows)[..block.rows.len()]);
            }
            if let Right::Strided(_) = &self.right {
                // Sums of unused columns are dropped, but stale bits there could be subnormals, which are slow.
                own_panel.write_bytes(0, self.block_depth * width);
            }
            for k in (0..depth).step_by(self.block_depth) {
                let length = self.block_depth.min(depth - k);
                if let Left::Strided(matrices) = &self.left {
                    matrices.depth.list_offsets(k, &mut (&mut (*offsets).left_depth)[..length]);
                }
                if let Right::Strided(matrices) = &self.right {
                    matrices.depth.list_offsets(k, &mut (&mut (*offsets).right_depth)[..length]);
                }
                for column in block.columns.clone().step_by(width) {
                    let tile_columns = width.min(columns - column);
                    let panel = match &self.right {
                        Right::Packed => right.add(column * depth + k * width),
                        Right::Strided(matrices) => {
                            let along = &(&(*offsets).right_depth)[..length];
                            pack_stretch(
                                right,
                                &matrices.lines,
                                column..column + tile_columns,
                                along,
                                own_panel,
                                width,
                            );
                            own_panel
                        }
                    };
                    for row in block.rows.clone().step_by(PANEL_ROWS) {
                        let existing = |at: usize| (row + at).min(rows - 1);
                        let sums = match self.left {
                            Left::Packed => {
                                let first = left.add(row * depth + k * PANEL_ROWS);
                                let offset = |step| (step * PANEL_ROWS) as isize;
                                tile::multiply::<V>(from_fn(|at| first.add(at)), offset, panel, length)
                            }
                            Left::Rows { stride, .. } => {
                                let start = |at| left.offset(existing(at) as isize * stride).add(k);
                                tile::multiply::<V>(from_fn(start), |step| step as isize, panel, length)
                            }
                            Left::Strided(_) => {
                                let offsets = &*offsets;
                                let start = |at| left.offset(offsets.rows[existing(at) - block.rows.start]);
                                let along = &offsets.left_depth[..length];
                                tile::multiply::<V>(from_fn(start), |step| along[step], panel, length)
                            }
                        };
                        let extent = [PANEL_ROWS.min(rows - row), tile_columns];
                        tile::write(sums, out.add(row * columns + column), columns, extent, k > 0);
                    }
                }
            }
        }
    }
}
