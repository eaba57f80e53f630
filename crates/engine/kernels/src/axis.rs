//! Applies a function of whole lines, such as a Fourier transform, along one axis of an array.

use std::slice::{from_raw_parts, from_raw_parts_mut};

use crate::context::{Operands, TASK_NANOSECONDS};
use crate::scratch::LINE_BYTES;
use crate::simd::transpose::{Rows, transpose};
use crate::simd::{Simd, SimdFunction, SimdTask, simd_function};
use crate::{Context, Isa, Kernel, Reach};

/// Lines that are not consecutive are gathered in blocks of about this size, which stay in the cache.
const BLOCK_BYTES: usize = 32 << 10;
/// A block has at least so many bytes of each row, which is a line of the cache.
const NARROWEST_BYTES: usize = 64;

/// Makes each line of its result from one line of its operand.
pub trait LineFunction: Sync {
    fn scratch_bytes(&self) -> usize;

    /// Both sides have the same number of lines, one after another. The scratch is aligned for any element.
    fn apply(&self, from: &[u8], to: &mut [u8], scratch: &mut [u8]);
}

/// The lines of an array of shape `[outer, length, inner]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lines {
    pub outer: usize,
    pub inner: usize,
    /// For the operand and for the result. Unless `inner` is 1, the two are alike, with elements of 8 or 16 bytes.
    pub lengths: [usize; 2],
    pub sizes: [usize; 2],
}

/// Operands: the array, and the result.
pub struct AlongAxis<F> {
    lines: Lines,
    /// Called for each run, so that a function's tables are neither made while compiling nor kept with the program.
    prepare: Box<dyn Fn() -> F + Send + Sync>,
    line_nanoseconds: usize,
    /// The lines of a block.
    width: usize,
    transposition: SimdFunction<Transposition>,
}

/// Operands: a matrix of elements of 8 or 16 bytes, and its transpose.
struct Transposition {
    size: usize,
    shape: [usize; 2],
    strides: [usize; 2],
}

impl SimdTask for Transposition {
    #[inline(always)]
    unsafe fn task<V: Simd>(&self, _: usize, operands: &Operands, _: *mut u8) {
        let [rows, columns] = self.shape;
        let [from_stride, to_stride] = self.strides;
        // SAFETY: the operands have these shapes and strides.
        unsafe {
            if self.size == size_of::<V::Element>() {
                let from = Rows { first: operands.get(0), stride: from_stride as isize };
                let to = Rows { first: operands.get(1), stride: to_stride as isize };
                return transpose::<V>(from, to, self.shape, rows);
            }
            let (from, to) = (operands.get::<[u64; 2]>(0), operands.get::<[u64; 2]>(1));
            for band in (0..rows).step_by(4) {
                for column in 0..columns {
                    for row in band..rows.min(band + 4) {
                        to.add(column * to_stride + row).write(*from.add(row * from_stride + column));
                    }
                }
            }
        }
    }
}

impl<F: LineFunction> AlongAxis<F> {
    /// No dimension is 0.
    pub fn new(
        lines: Lines,
        line_nanoseconds: usize,
        prepare: impl Fn() -> F + Send + Sync + 'static,
        isa: Isa,
    ) -> Self {
        let Lines { inner, lengths, sizes, .. } = lines;
        let can_be_gathered = lengths[0] == lengths[1] && matches!(sizes, [8, 8] | [16, 16]);
        assert!(inner == 1 || can_be_gathered, "{lines:?} cannot be gathered");
        let narrowest = NARROWEST_BYTES / sizes[0];
        let width = (BLOCK_BYTES / (lengths[0] * NARROWEST_BYTES)).max(1) * narrowest;
        Self {
            lines,
            prepare: Box::new(prepare),
            line_nanoseconds: line_nanoseconds.max(1),
            width: width.min(inner),
            transposition: simd_function(8, isa),
        }
    }

    fn line_bytes(&self, operand: usize) -> usize {
        self.lines.lengths[operand] * self.lines.sizes[operand]
    }

    /// # Safety
    /// As for [`Kernel::run`].
    unsafe fn consecutive(&self, function: &F, operands: &Operands, context: &mut Context) {
        let outer = self.lines.outer;
        let each = TASK_NANOSECONDS.div_ceil(self.line_nanoseconds);
        let scratch_bytes = function.scratch_bytes();
        context.for_each_with_scratch(outer.div_ceil(each), self.nanoseconds(), scratch_bytes, |task, scratch| {
            let first = task * each;
            let count = each.min(outer - first);
            let start = |operand| operands.get::<u8>(operand).wrapping_add(first * self.line_bytes(operand));
            // SAFETY: each task has lines of its own, and the scratch that was asked for.
            unsafe {
                let from = from_raw_parts(start(0), count * self.line_bytes(0));
                let to = from_raw_parts_mut(start(1), count * self.line_bytes(1));
                function.apply(from, to, from_raw_parts_mut(scratch, scratch_bytes));
            }
        });
    }

    /// # Safety
    /// As for [`Kernel::run`].
    unsafe fn gathered(&self, function: &F, operands: &Operands, context: &mut Context) {
        let Lines { outer, inner, lengths: [length, _], sizes: [size, _] } = self.lines;
        let blocks_across = inner.div_ceil(self.width);
        let blocks = outer * blocks_across;
        let each = TASK_NANOSECONDS.div_ceil(self.width * self.line_nanoseconds);
        let block_bytes = (self.width * length * size).next_multiple_of(LINE_BYTES);
        let scratch_bytes = 2 * block_bytes + function.scratch_bytes();
        context.for_each_with_scratch(blocks.div_ceil(each), self.nanoseconds(), scratch_bytes, |task, scratch| {
            let [before, after, rest] = [0, 1, 2].map(|part| scratch.wrapping_add(part * block_bytes));
            for block in task * each..blocks.min((task + 1) * each) {
                let column = block % blocks_across * self.width;
                let width = self.width.min(inner - column);
                let offset = (block / blocks_across * length * inner + column) * size;
                let bytes = width * length * size;
                let gather = Transposition { size, shape: [length, width], strides: [inner, length] };
                let scatter = Transposition { size, shape: [width, length], strides: [length, inner] };
                // SAFETY: each block has columns of its own, and the three parts of the scratch do not overlap.
                unsafe {
                    (self.transposition)(&gather, 0, &Operands(&[operands.get::<u8>(0).add(offset), before]), rest);
                    let own_scratch = from_raw_parts_mut(rest, function.scratch_bytes());
                    function.apply(from_raw_parts(before, bytes), from_raw_parts_mut(after, bytes), own_scratch);
                    (self.transposition)(&scatter, 0, &Operands(&[after, operands.get::<u8>(1).add(offset)]), rest);
                }
            }
        });
    }
}

impl<F: LineFunction> Kernel for AlongAxis<F> {
    unsafe fn run(&self, operands: &[*mut u8], context: &mut Context) {
        let function = (self.prepare)();
        // SAFETY: the contract is the same.
        unsafe {
            match self.lines.inner {
                1 => self.consecutive(&function, &Operands(operands), context),
                _ => self.gathered(&function, &Operands(operands), context),
            }
        }
    }

    fn reach(&self) -> Vec<Reach> {
        let Lines { outer, inner, lengths, sizes } = self.lines;
        let whole = |operand: usize| Reach::dense(operand, sizes[operand], &[outer, lengths[operand], inner]);
        vec![whole(0), whole(1).written()]
    }

    fn nanoseconds(&self) -> usize {
        self.lines.outer * self.lines.inner * self.line_nanoseconds
    }
}
