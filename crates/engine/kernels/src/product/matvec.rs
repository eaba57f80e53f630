//! Matrix times vector, which reads the matrix once, where it lies.

use super::Matrices;
use super::vector::{TaskFunction, Vector, VectorTask, task_function};
use crate::context::{Operands, TASK_NANOSECONDS};
use crate::{Context, Isa, Kernel, Layout, Reach};

/// Operands: the matrices, the vectors as `[batch, depth]`, and the output as `[batch, lines]`.
pub struct MatVec {
    /// The bytes of an element.
    size: usize,
    batch: Layout,
    lines: usize,
    depth: usize,
    line_stride: isize,
    depth_stride: isize,
    /// A task takes some lines of one matrix, or several whole matrices.
    task_lines: usize,
    task_matrices: usize,
    /// The tasks across the lines, and in all.
    across: usize,
    tasks: usize,
    nanoseconds: usize,
    function: TaskFunction<Self>,
}

impl MatVec {
    /// Whether either the lines or the depth are consecutive, and the other has a single stride.
    pub fn accepts(matrices: &Matrices) -> bool {
        matches!((matrices.lines.stride(), matrices.depth.stride()), (Some(1), Some(_)) | (Some(_), Some(1)))
    }

    /// For matrices that it accepts, of floats of `size` bytes. No dimension is 0.
    pub fn new(matrices: &Matrices, size: usize, isa: Isa) -> Self {
        const BYTES_PER_NANOSECOND: usize = 64;
        let lines = matrices.lines.count();
        let depth = matrices.depth.count();
        let line_stride = matrices.lines.inner().stride;
        let depth_stride = matrices.depth.inner().stride;
        let bytes = matrices.batch.count() * lines * depth * size;
        let task_bytes = (TASK_NANOSECONDS * BYTES_PER_NANOSECOND).max(bytes / 64);
        let wanted_lines = task_bytes.div_ceil(depth * size);
        let task_lines = wanted_lines.next_multiple_of(if depth_stride == 1 { 4 } else { 1024 });
        let task_matrices = (wanted_lines / lines).max(1);
        let across = lines.div_ceil(task_lines);
        Self {
            size,
            across,
            tasks: matrices.batch.count().div_ceil(task_matrices) * across,
            batch: matrices.batch.clone(),
            lines,
            depth,
            line_stride,
            depth_stride,
            task_lines,
            task_matrices,
            nanoseconds: 10 + bytes / BYTES_PER_NANOSECOND,
            function: task_function(size, isa),
        }
    }
}

impl Kernel for MatVec {
    unsafe fn run(&self, operands: &[*mut u8], context: &mut Context) {
        let operands = Operands(operands);
        // SAFETY: each task writes lines of its own, and uses no scratch.
        let task = |task| unsafe { (self.function)(self, task, &operands, std::ptr::null_mut()) };
        context.for_each(self.tasks, self.nanoseconds, task);
    }

    fn reach(&self) -> Vec<Reach> {
        let lines = Layout::strided(self.lines, self.line_stride);
        let depth = Layout::strided(self.depth, self.depth_stride);
        vec![
            Reach::strided(0, self.size, &[&self.batch, &lines, &depth]),
            Reach::dense(1, self.size, &[self.batch.count(), self.depth]),
            Reach::dense(2, self.size, &[self.batch.count(), self.lines]).written(),
        ]
    }

    fn nanoseconds(&self) -> usize {
        self.nanoseconds
    }
}

impl VectorTask for MatVec {
    #[inline(always)]
    unsafe fn task<V: Vector>(&self, task: usize, operands: &Operands, _: *mut u8) {
        let group = if self.across == 1 { task } else { task / self.across };
        let part = task - group * self.across;
        let first_batch = group * self.task_matrices;
        let end_batch = (first_batch + self.task_matrices).min(self.batch.count());
        let first = part * self.task_lines;
        let lines = self.task_lines.min(self.lines - first);
        for batch in first_batch..end_batch {
            // SAFETY: these are the task's lines of one matrix, with their vector and results.
            unsafe {
                let matrix = operands.get::<V::Element>(0);
                let matrix = matrix.offset(self.batch.offset(batch) + first as isize * self.line_stride);
                let vector = operands.get::<V::Element>(1).add(batch * self.depth);
                let out = operands.get::<V::Element>(2).add(batch * self.lines + first);
                if self.depth_stride == 1 {
                    self.dot_products::<V>(matrix, vector, out, lines);
                } else {
                    self.weighted_sum::<V>(matrix, vector, out, lines);
                }
            }
        }
    }
}

impl MatVec {
    /// Along a consecutive depth, four lines at a time.
    ///
    /// # Safety
    /// The pointers are valid for `lines` lines.
    #[inline(always)]
    unsafe fn dot_products<V: Vector>(
        &self,
        matrix: *const V::Element,
        vector: *const V::Element,
        out: *mut V::Element,
        lines: usize,
    ) {
        for first in (0..lines).step_by(4) {
            // SAFETY: lines past the end repeat the last, and `k` stays below the depth.
            unsafe {
                let rows: [_; 4] =
                    std::array::from_fn(|at| matrix.offset((first + at).min(lines - 1) as isize * self.line_stride));
                let mut sums = [[V::zero(); 2]; 4];
                let mut k = 0;
                while k + 2 * V::LANES <= self.depth {
                    let low = V::load(vector.add(k));
                    let high = V::load(vector.add(k + V::LANES));
                    for at in 0..4 {
                        sums[at][0] = sums[at][0].plus_product(V::load(rows[at].add(k)), low);
                        sums[at][1] = sums[at][1].plus_product(V::load(rows[at].add(k + V::LANES)), high);
                    }
                    k += 2 * V::LANES;
                }
                let mut totals = [V::Element::default(); 4];
                for at in 0..4 {
                    totals[at] = sums[at][0].plus(sums[at][1]).sum();
                }
                for k in k..self.depth {
                    for at in 0..4 {
                        totals[at] = totals[at] + *rows[at].add(k) * *vector.add(k);
                    }
                }
                for (at, total) in totals.into_iter().enumerate() {
                    out.add((first + at).min(lines - 1)).write(total);
                }
            }
        }
    }

    /// # Safety
    /// The matrix and the vector are valid for `ROWS` places along the depth from `first`, and for `N` vectors of lines.
    #[inline(always)]
    unsafe fn add_rows<V: Vector, const N: usize, const ROWS: usize>(
        &self,
        sums: &mut [V; N],
        matrix: *const V::Element,
        vector: *const V::Element,
        first: usize,
    ) {
        for step in 0..ROWS {
            // SAFETY: as the caller vouches.
            unsafe {
                let row = matrix.offset((first + step) as isize * self.depth_stride);
                let weight = V::splat(*vector.add(first + step));
                for (at, sum) in sums.iter_mut().enumerate() {
                    *sum = sum.plus_product(weight, V::load(row.add(at * V::LANES)));
                }
            }
        }
    }

    /// Across consecutive lines.
    ///
    /// # Safety
    /// The pointers are valid for `lines` lines.
    #[inline(always)]
    unsafe fn weighted_sum<V: Vector>(
        &self,
        matrix: *const V::Element,
        vector: *const V::Element,
        out: *mut V::Element,
        lines: usize,
    ) {
        // A wide matrix is read as a few streams at a time, which the prefetcher can follow.
        let step = if lines <= 8 * V::LANES { self.depth } else { 8 };
        let mut span = 0..0;
        while span.end < self.depth {
            let start = span.end;
            let mut line = 0;
            span = start..(start + step).min(self.depth);
            // SAFETY: each pass stays below `lines`, and `k` below the depth.
            unsafe {
                macro_rules! passes {
                    ($vectors:literal) => {
                        while line + $vectors * V::LANES <= lines {
                            let mut sums = [V::zero(); $vectors];
                            for at in (0..$vectors).filter(|_| start > 0) {
                                sums[at] = V::load(out.add(line + at * V::LANES));
                            }
                            // In fours, so that the end of a short loop is predicted.
                            let mut k = start;
                            while k + 4 <= span.end {
                                self.add_rows::<V, $vectors, 4>(&mut sums, matrix.add(line), vector, k);
                                k += 4;
                            }
                            while k < span.end {
                                self.add_rows::<V, $vectors, 1>(&mut sums, matrix.add(line), vector, k);
                                k += 1;
                            }
                            for at in 0..$vectors {
                                sums[at].store(out.add(line + at * V::LANES));
                            }
                            line += $vectors * V::LANES;
                        }
                    };
                }
                passes!(8);
                passes!(4);
                passes!(1);
                for line in line..lines {
                    let before = if start > 0 { *out.add(line) } else { V::Element::default() };
                    let term = |k: usize| *matrix.offset(k as isize * self.depth_stride).add(line) * *vector.add(k);
                    out.add(line).write(span.clone().fold(before, |sum, k| sum + term(k)));
                }
            }
        }
    }
}
