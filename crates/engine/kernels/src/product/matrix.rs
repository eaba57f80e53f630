//! Matrix times matrix, in blocks of six rows by two vectors that stay in registers.

use super::vector::{TaskFunction, Vector, VectorTask, task_function};
use crate::pool::{Operands, TASK_NANOSECONDS};
use crate::{Context, Isa, Kernel, Layout, Reach};

pub const PANEL_ROWS: usize = 6;
/// So much of the depth at a time keeps a right panel in the first-level cache.
const DEPTH_BLOCK: usize = 320;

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
}

/// Operands: the left matrices, the packed right ones, and the output as `[batch, rows, columns]`.
pub struct MatMul {
    left: Left,
    batch: usize,
    rows: usize,
    columns: usize,
    depth: usize,
    /// The bytes of an element, and the columns of a right panel.
    size: usize,
    width: usize,
    /// The rows and columns of a task.
    block: [usize; 2],
    nanoseconds: usize,
    function: TaskFunction<Self>,
}

impl MatMul {
    /// For floats of `size` bytes. No dimension is 0.
    pub fn new(left: Left, [batch, rows, columns, depth]: [usize; 4], size: usize, isa: Isa) -> Self {
        let width = panel_columns(size, isa);
        let panels = [rows.div_ceil(PANEL_ROWS), columns.div_ceil(width)];
        let tile_nanoseconds = 2 * depth + 10;
        let nanoseconds = batch * panels[0] * panels[1] * tile_nanoseconds;
        // Tasks are cut along the rows first, so that each thread keeps to the same rows in every kernel.
        let tiles = (nanoseconds / 48).max(TASK_NANOSECONDS).div_ceil(tile_nanoseconds);
        let tall = tiles.div_ceil(panels[1].min(16)).clamp(2, 16).min(panels[0]);
        let wide = tiles.div_ceil(tall).min(32);
        let wide = panels[1].div_ceil(panels[1].div_ceil(wide));
        let (block, function) = ([tall * PANEL_ROWS, wide * width], task_function(size, isa));
        Self { left, batch, rows, columns, depth, size, width, block, nanoseconds, function }
    }

    fn blocks(&self) -> [usize; 2] {
        [self.rows.div_ceil(self.block[0]), self.columns.div_ceil(self.block[1])]
    }
}

impl Kernel for MatMul {
    unsafe fn run(&self, operands: &[*mut u8], context: &mut Context) {
        let (operands, [down, across]) = (Operands(operands), self.blocks());
        // SAFETY: each task writes a block of its own.
        let task = |task, _: &mut _| unsafe { (self.function)(self, task, &operands) };
        context.for_each(self.batch * down * across, self.nanoseconds, task);
    }

    fn reach(&self) -> Vec<Reach> {
        let &Self { batch, rows, columns, depth, size, width, .. } = self;
        let left = match &self.left {
            Left::Packed => Reach::dense(0, size, &[batch, rows.next_multiple_of(PANEL_ROWS), depth]),
            Left::Rows { batch, stride } => {
                Reach::strided(0, size, &[batch, &Layout::strided(rows, *stride), &Layout::dense(depth)])
            }
        };
        let right = Reach::dense(1, size, &[batch, columns.next_multiple_of(width), depth]);
        vec![left, right, Reach::dense(2, size, &[batch, rows, columns]).written()]
    }

    fn nanoseconds(&self) -> usize {
        self.nanoseconds
    }
}

type Sums<V> = [[V; 2]; PANEL_ROWS];

/// # Safety
/// Each row holds `depth` elements `STEP` apart, and `right` two vectors for each.
#[inline(always)]
unsafe fn tile<V: Vector, const STEP: usize>(
    rows: [*const V::Element; PANEL_ROWS],
    right: *const V::Element,
    depth: usize,
) -> Sums<V> {
    // SAFETY: `k` stays below the depth.
    unsafe {
        let mut sums = [[V::zero(); 2]; PANEL_ROWS];
        for k in 0..depth {
            let (low, high) = (V::load(right.add(2 * k * V::LANES)), V::load(right.add((2 * k + 1) * V::LANES)));
            for row in 0..PANEL_ROWS {
                let a = V::splat(*rows[row].add(k * STEP));
                sums[row] = [sums[row][0].plus_product(a, low), sums[row][1].plus_product(a, high)];
            }
        }
        sums
    }
}

/// Writes the top left of a tile to `out`, or adds it to what is there.
///
/// # Safety
/// `out` is valid for that many rows, `stride` apart, and columns.
#[inline(always)]
unsafe fn write<V: Vector>(sums: Sums<V>, out: *mut V::Element, stride: usize, [rows, columns]: [usize; 2], add: bool) {
    // SAFETY: only those elements are touched.
    unsafe {
        if rows == PANEL_ROWS && columns == 2 * V::LANES {
            for (row, [low, high]) in sums.into_iter().enumerate() {
                let (left, right) = (out.add(row * stride), out.add(row * stride + V::LANES));
                (if add { low.plus(V::load(left)) } else { low }).store(left);
                (if add { high.plus(V::load(right)) } else { high }).store(right);
            }
            return;
        }
        let spilled = std::hint::black_box(sums);
        for (row, sums) in spilled.iter().enumerate().take(rows) {
            let (from, to) = (sums.as_ptr().cast::<V::Element>(), out.add(row * stride));
            if add {
                (0..columns).for_each(|at| to.add(at).write(*from.add(at) + *to.add(at)));
            } else {
                to.copy_from_nonoverlapping(from, columns);
            }
        }
    }
}

impl VectorTask for MatMul {
    #[inline(always)]
    unsafe fn task<V: Vector>(&self, task: usize, operands: &Operands) {
        let (&Self { rows, columns, depth, block, .. }, [down, across], width) = (self, self.blocks(), 2 * V::LANES);
        let (batch, top, first) = (task / (down * across), task / across % down * block[0], task % across * block[1]);
        let step = depth.div_ceil(depth.div_ceil(DEPTH_BLOCK));
        // SAFETY: packed operands are padded to whole panels, and rows in place are cut off at the last.
        unsafe {
            let left = operands.get::<V::Element>(0).cast_const().offset(match &self.left {
                Left::Packed => (batch * rows.next_multiple_of(PANEL_ROWS) * depth) as isize,
                Left::Rows { batch: layout, .. } => layout.offset(batch),
            });
            let right = operands.get::<V::Element>(1).add(batch * columns.next_multiple_of(width) * depth);
            let out = operands.get::<V::Element>(2).add(batch * rows * columns);
            for k in (0..depth).step_by(step) {
                let length = step.min(depth - k);
                for column in (first..(first + block[1]).min(columns)).step_by(width) {
                    let right = right.add(column * depth + k * width);
                    for row in (top..(top + block[0]).min(rows)).step_by(PANEL_ROWS) {
                        let sums = match self.left {
                            Left::Packed => {
                                let panel = left.add(row * depth + k * PANEL_ROWS);
                                tile::<V, PANEL_ROWS>(std::array::from_fn(|at| panel.add(at)), right, length)
                            }
                            Left::Rows { stride, .. } => {
                                let start = |at: usize| left.offset((row + at).min(rows - 1) as isize * stride).add(k);
                                tile::<V, 1>(std::array::from_fn(start), right, length)
                            }
                        };
                        let extent = [PANEL_ROWS.min(rows - row), width.min(columns - column)];
                        write(sums, out.add(row * columns + column), columns, extent, k > 0);
                    }
                }
            }
        }
    }
}
