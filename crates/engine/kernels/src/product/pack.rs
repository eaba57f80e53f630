//! Copies matrices into the panels that the product's inner loop reads in order.

use super::Matrices;
use crate::context::{Operands, TASK_NANOSECONDS};
use crate::{Context, Kernel, Reach};

/// Writes `[batch, panel, depth, width]`, where a panel holds `width` lines. Operands: the matrices, then the output.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pack {
    pub matrices: Matrices,
    /// `PANEL_ROWS`, or what `panel_columns` gives.
    pub width: usize,
    /// 4 or 8.
    pub size: usize,
}

impl Pack {
    fn panels(&self) -> usize {
        self.matrices.batch.count() * self.matrices.lines.count().div_ceil(self.width)
    }

    /// The elements of the output.
    pub fn count(&self) -> usize {
        self.panels() * self.matrices.depth.count() * self.width
    }

    /// # Safety
    /// As for [`Kernel::run`].
    unsafe fn panel<T: Copy, const WIDTH: usize>(&self, index: usize, operands: &Operands) {
        let Matrices { batch, lines, depth } = &self.matrices;
        let panels_per_matrix = lines.count().div_ceil(WIDTH);
        let matrix = index / panels_per_matrix;
        let first = index % panels_per_matrix * WIDTH;
        let stride = depth.inner().stride;
        // Lines past the end repeat the last; their results are dropped.
        let last = lines.count() - 1;
        let offsets: [isize; WIDTH] = std::array::from_fn(|line| lines.offset((first + line).min(last)));
        let adjacent = offsets.windows(2).all(|pair| pair[1] == pair[0] + 1);
        let from = operands.get::<T>(0).wrapping_offset(batch.offset(matrix));
        let to = operands.get::<[T; WIDTH]>(1).wrapping_add(index * depth.count());
        depth.runs(0, depth.count(), |done, offset, length| {
            let source = |at: usize| from.wrapping_offset(offset + at as isize * stride);
            // SAFETY: each read is at a sum of the three layouts' offsets, and the output has room for this panel.
            unsafe {
                if adjacent {
                    (0..length).for_each(|at| to.add(done + at).write(*source(at).wrapping_offset(offsets[0]).cast()));
                } else {
                    let turned = if stride == 1 && size_of::<T>() == 4 { length / 4 * 4 } else { 0 };
                    for at in (0..turned).step_by(4) {
                        // The last four lines overlap those before, if the width is no multiple of four.
                        for line in (0..WIDTH.div_ceil(4)).map(|group| (4 * group).min(WIDTH - 4)) {
                            let square =
                                std::array::from_fn(|row| *source(at).wrapping_offset(offsets[line + row]).cast());
                            for (step, column) in transposed(square).into_iter().enumerate() {
                                to.add(done + at + step).cast::<u32>().add(line).cast::<[u32; 4]>().write(column);
                            }
                        }
                    }
                    (turned..length)
                        .for_each(|at| to.add(done + at).write(offsets.map(|line| *source(at).wrapping_offset(line))));
                }
            }
        });
    }
}

#[inline(always)]
fn transposed(rows: [[u32; 4]; 4]) -> [[u32; 4]; 4] {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the baseline has SSE, and both types are the same 64 plain bytes.
    return unsafe {
        use std::arch::x86_64::{__m128, _MM_TRANSPOSE4_PS};
        let [mut a, mut b, mut c, mut d] = std::mem::transmute::<[[u32; 4]; 4], [__m128; 4]>(rows);
        _MM_TRANSPOSE4_PS(&mut a, &mut b, &mut c, &mut d);
        std::mem::transmute::<[__m128; 4], [[u32; 4]; 4]>([a, b, c, d])
    };
    #[cfg(not(target_arch = "x86_64"))]
    std::array::from_fn(|column| rows.map(|row| row[column]))
}

impl Kernel for Pack {
    unsafe fn run(&self, operands: &[*mut u8], context: &mut Context) {
        let panel = match (self.size, self.width) {
            (4, 6) => Self::panel::<u32, 6>,
            (4, 8) => Self::panel::<u32, 8>,
            (4, 16) => Self::panel::<u32, 16>,
            (4, 32) => Self::panel::<u32, 32>,
            (8, 4) => Self::panel::<u64, 4>,
            (8, 6) => Self::panel::<u64, 6>,
            (8, 8) => Self::panel::<u64, 8>,
            (8, 16) => Self::panel::<u64, 16>,
            (size, width) => unreachable!("no product reads panels of {width} elements of {size} bytes"),
        };
        let operands = Operands(operands);
        let panels = self.panels();
        let each = (TASK_NANOSECONDS * panels).div_ceil(self.nanoseconds());
        context.for_each(panels.div_ceil(each), self.nanoseconds(), |task| {
            for index in task * each..((task + 1) * each).min(panels) {
                // SAFETY: each task writes panels of its own.
                unsafe { panel(self, index, &operands) }
            }
        });
    }

    fn reach(&self) -> Vec<Reach> {
        let Matrices { batch, lines, depth } = &self.matrices;
        let panels = Reach::dense(1, self.size, &[self.panels(), depth.count(), self.width]).written();
        vec![Reach::strided(0, self.size, &[batch, lines, depth]), panels]
    }

    fn nanoseconds(&self) -> usize {
        10 + self.count() / 4
    }
}
