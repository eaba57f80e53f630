//! Copies a batch of matrices so that their rows become columns.

use crate::context::{Operands, TASK_NANOSECONDS};
use crate::simd::transpose::{Rows, transpose};
use crate::simd::{Simd, SimdFunction, SimdTask, simd_function};
use crate::{Axis, Context, Isa, Kernel, Layout, Reach};

/// A task goes through squares of this many rows and columns.
const BLOCK: usize = 64;
/// Thinner matrices leave too much of each vector empty.
const THINNEST: usize = 16;

/// Writes the elements of a layout one after another. Operands: its source, and the output.
pub struct Transpose {
    layout: Layout,
    batch: Layout,
    /// Of the output. Its rows are consecutive in the source.
    rows: usize,
    columns: Axis,
    size: usize,
    blocks_per_task: usize,
    function: SimdFunction<Self>,
}

impl Transpose {
    /// Whether the layout is a batch of transposed matrices, of elements of a size that this kernel has.
    pub fn accepts(layout: &Layout, size: usize) -> bool {
        let [.., rows, columns] = layout.axes() else { return false };
        let is_turned = rows.stride == 1 && columns.stride.unsigned_abs() >= rows.size;
        is_turned && rows.size.min(columns.size) >= THINNEST && matches!(size, 4 | 8)
    }

    pub fn new(layout: Layout, size: usize, isa: Isa) -> Self {
        assert!(Self::accepts(&layout, size), "{layout:?} is no transposition");
        let (batch, matrix) = layout.axes().split_at(layout.axes().len() - 2);
        let block_nanoseconds = matrix[0].size.min(BLOCK) * matrix[1].size.min(BLOCK) / 4;
        Self {
            batch: Layout::new(batch.iter().copied()),
            rows: matrix[0].size,
            columns: matrix[1],
            size,
            blocks_per_task: TASK_NANOSECONDS.div_ceil(block_nanoseconds),
            function: simd_function(size, isa),
            layout,
        }
    }

    fn blocks(&self) -> usize {
        self.batch.count() * self.rows.div_ceil(BLOCK) * self.columns.size.div_ceil(BLOCK)
    }
}

impl SimdTask for Transpose {
    #[inline(always)]
    unsafe fn task<V: Simd>(&self, task: usize, operands: &Operands, _: *mut u8) {
        let Axis { size: columns, stride } = self.columns;
        let blocks_down = self.rows.div_ceil(BLOCK);
        let blocks_across = columns.div_ceil(BLOCK);
        for block in task * self.blocks_per_task..self.blocks().min((task + 1) * self.blocks_per_task) {
            let band = block / blocks_across;
            let member = band / blocks_down;
            let top = band % blocks_down * BLOCK;
            let left = block % blocks_across * BLOCK;
            let shape = [BLOCK.min(columns - left), BLOCK.min(self.rows - top)];
            // SAFETY: the block is cut to its matrix, and no other task writes it.
            unsafe {
                let source = operands.get::<V::Element>(0).offset(self.batch.offset(member) + left as isize * stride);
                let output = operands.get::<V::Element>(1).add((member * self.rows + top) * columns + left);
                let from = Rows { first: source.add(top), stride };
                transpose::<V>(from, Rows { first: output, stride: columns as isize }, shape, shape[0]);
            }
        }
    }
}

impl Kernel for Transpose {
    unsafe fn run(&self, operands: &[*mut u8], context: &mut Context) {
        let operands = Operands(operands);
        // SAFETY: the contract is the same, and the task needs no scratch.
        let task = |task| unsafe { (self.function)(self, task, &operands, std::ptr::null_mut()) };
        context.for_each(self.blocks().div_ceil(self.blocks_per_task), self.nanoseconds(), task);
    }

    fn reach(&self) -> Vec<Reach> {
        vec![
            Reach::strided(0, self.size, &[&self.layout]),
            Reach::dense(1, self.size, &[self.layout.count()]).written(),
        ]
    }

    fn nanoseconds(&self) -> usize {
        10 + self.layout.count() / 4
    }
}
