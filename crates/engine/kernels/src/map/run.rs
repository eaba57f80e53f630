//! Runs a planned map.

use std::ops::Range;

use super::steps::{Access, Home, Map, Step, Total};
use crate::context::Operands;
use crate::elementwise::REPEAT;
use crate::layout::with_word;
use crate::{Context, Kernel, Reach};

impl Kernel for Map {
    unsafe fn run(&self, operands: &[*mut u8], context: &mut Context) {
        let operands = Operands(operands);
        // SAFETY: tasks cover different indices and different results of the reduction.
        let task = |task, scratch| unsafe { self.task(task, &operands, scratch) };
        context.for_each_with_scratch(self.tasks, self.nanoseconds, self.scratch_bytes, task);
    }

    fn reach(&self) -> Vec<Reach> {
        self.reach.clone()
    }

    fn nanoseconds(&self) -> usize {
        self.nanoseconds
    }
}

/// # Safety
/// `to` has room for `count` elements of `size` bytes, and `from` holds one.
#[inline(always)]
unsafe fn fill(to: *mut u8, from: *const u8, size: usize, count: usize) {
    // SAFETY: as the caller vouches.
    with_word!(size, Word => unsafe {
        let value = from.cast::<Word>().read_unaligned();
        if count == REPEAT {
            to.cast::<[Word; REPEAT]>().write([value; REPEAT]);
        } else {
            (0..count).for_each(|at| to.cast::<Word>().add(at).write(value));
        }
    })
}

impl Access {
    #[inline(always)]
    fn at(&self, index: usize, operands: &Operands) -> *mut u8 {
        let offset = if index == 0 { 0 } else { self.layout.offset(index) };
        operands.get::<u8>(self.operand).wrapping_offset(offset * self.size as isize)
    }
}

impl Map {
    /// The rows of the tile at `start` and their length, for at most `limit` elements.
    #[inline(always)]
    fn rows(&self, start: usize, limit: usize) -> (usize, usize) {
        if self.row == self.plane {
            return (1, limit);
        }
        match start % self.row {
            0 if limit >= self.row => (limit / self.row, self.row),
            column => (1, limit.min(self.row - column)),
        }
    }

    /// The indices of a task, and the results of the reduction that they go to.
    #[inline(always)]
    fn span(&self, task: usize) -> (Range<usize>, Range<usize>) {
        let whole = task * self.task_length..((task + 1) * self.task_length).min(self.count);
        let Some(Total { reducer, .. }) = &self.total else { return (whole, 0..0) };
        if reducer.chunk >= reducer.length {
            let results = whole.start / reducer.length..whole.end / reducer.length;
            return (whole, results);
        }
        let outer = task / reducer.parts();
        let part = task % reducer.parts();
        let first_index = |part: usize| {
            let along = (part * reducer.chunk).min(reducer.length);
            (outer * reducer.length + along) * reducer.inner
        };
        let results = task * reducer.inner..(task + 1) * reducer.inner;
        (first_index(part)..first_index(part + 1), results)
    }

    /// # Safety
    /// As for [`Kernel::run`], and `memory` is `scratch_bytes` that no other task has.
    #[inline]
    unsafe fn task(&self, task: usize, operands: &Operands, memory: *mut u8) {
        let (span, results) = self.span(task);
        // SAFETY: the plan gave each register a place in the table and room for a tile, and set it before its use.
        unsafe {
            let table = memory.cast::<*mut u8>();
            for &(register, home) in &self.homes {
                table.add(register).write(match home {
                    Home::Scratch(offset) => memory.add(offset),
                    Home::Constants(index) => self.constants.as_ptr().add(index).cast_mut().cast(),
                });
            }
            for access in &self.uniforms {
                fill(*table.add(access.register), operands.get(access.operand), access.size, REPEAT);
            }
            let mut totals = std::ptr::null_mut();
            if let Some(total) = &self.total {
                totals = operands.get::<u8>(total.operand).add(results.start * total.size);
                fill(totals, total.reducer.start.to_le_bytes().as_ptr(), total.size, results.len());
            }

            let mut start = span.start;
            let mut plane_end = self.plane;
            if start >= plane_end {
                plane_end = (start + 1).next_multiple_of(self.plane);
            }
            while start < span.end {
                let left = span.end.min(plane_end) - start;
                let (rows, length) = self.rows(start, self.tile.min(left));
                let count = rows * length;
                for access in &self.windows {
                    table.add(access.register).write(access.at(start, operands));
                }
                for step in &self.steps {
                    let register = |index: usize| *table.add(index);
                    if let &Step::Call { function, out, arguments, repeats } = step {
                        let [a, b, c] = arguments.map(|index| register(index as usize));
                        function(count, register(out as usize), a, b, c, repeats as usize);
                    } else if let (&Step::Stretch(offset), Some(code)) = (step, &self.code) {
                        code.call(offset, table, rows, length);
                    } else if let (Step::Reduce { register: index }, Some(total)) = (step, &self.total) {
                        total.add(register(*index), start - span.start, count, totals);
                    } else {
                        step.move_data(table, start, count, operands);
                    }
                }
                start += count;
                if start == plane_end {
                    plane_end += self.plane;
                }
            }
        }
    }
}

impl Step {
    /// # Safety
    /// The table and operands are those of a task that holds this tile.
    unsafe fn move_data(&self, table: *mut *mut u8, start: usize, count: usize, operands: &Operands) {
        // SAFETY: a register has room for a tile, or if it repeats for `REPEAT` elements.
        unsafe {
            match self {
                Step::Repeat(from) => fill(*table.add(from.register), from.at(start, operands), from.size, REPEAT),
                Step::Gather(from) => {
                    from.layout.gather(from.size, start, count, operands.get(from.operand), *table.add(from.register));
                }
                Step::Scatter(to) => {
                    to.layout.scatter(to.size, start, count, *table.add(to.register), operands.get(to.operand));
                }
                &Step::Index { register, size: 4 } => {
                    let out = (*table.add(register)).cast::<u32>();
                    (0..count).for_each(|at| out.add(at).write((start + at) as u32));
                }
                &Step::Index { register, .. } => {
                    let out = (*table.add(register)).cast::<u64>();
                    (0..count).for_each(|at| out.add(at).write((start + at) as u64));
                }
                Step::Call { .. } | Step::Stretch(_) | Step::Reduce { .. } => {}
            }
        }
    }
}

impl Total {
    /// Combines a tile that starts `at` elements into its task with the task's results.
    ///
    /// # Safety
    /// The tile holds `count` elements, and `totals` the task's results.
    unsafe fn add(&self, mut tile: *const u8, mut at: usize, count: usize, totals: *mut u8) {
        let inner = self.reducer.inner;
        let end = at + count;
        // A segment is the elements that go to one row of `inner` results.
        let segment = self.reducer.chunk * inner;
        // Most tasks are one tile, and need no division.
        let mut index = if at == 0 { 0 } else { at / segment };
        let mut within = at - index * segment;
        let mut column = if inner == 1 { 0 } else { within % inner };
        while at < end {
            // SAFETY: each pass takes no more than is left of the tile, and of a segment's row.
            unsafe {
                let out = totals.add((index * inner + column) * self.size);
                let left_of_row = if inner == 1 { segment - within } else { inner - column };
                let mut length = left_of_row.min(end - at);
                if inner > 1 && length == inner {
                    let rows = (segment - within).min(end - at) / inner;
                    (self.fold.columns)(rows, inner, out, tile);
                    length = rows * inner;
                } else if inner > 1 {
                    (self.combine)(length, out, out, tile, tile, 0);
                    column = 0;
                } else if length == segment && end - at >= 2 * segment {
                    let rows = (end - at) / segment;
                    (self.fold.total)(rows, segment, out, tile);
                    length = rows * segment;
                    index += rows - 1;
                } else {
                    (self.fold.total)(1, length, out, tile);
                }
                tile = tile.add(length * self.size);
                at += length;
                within += length;
            }
            if within >= segment {
                index += 1;
                within = 0;
            }
        }
    }
}
