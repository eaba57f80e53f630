//! Matrices times vectors whose batch is consecutive in memory, with one member of the batch in each lane.
//!
//! A depthwise convolution and both its gradients have this form: the batch is the channels.

use std::marker::PhantomData;

use tandem_tensor::ElementType;

use super::Matrices;
use super::blocks::pieces;
use super::stored::{Stored, with_stored};
use super::vector::{Vector, VectorCode, compiled};
use crate::context::{Operands, TASK_NANOSECONDS};
use crate::simd::MOST_LANES;
use crate::{Context, Isa, Kernel, Reach};

/// The depth is summed in parts of at most this length.
const PART: usize = 256;
/// So many lines share each load of the vectors.
const TILE_LINES: usize = 6;
/// So many lines are looked up at a time.
const BAND_LINES: usize = 8 * TILE_LINES;
const PRODUCTS_PER_NANOSECOND: usize = 24;

/// Operands: the matrices, the vectors as `[depth, batch]`, and the output as `[parts, lines, batch]`. The caller adds
/// up the parts.
pub struct Lanewise {
    matrices: Matrices,
    /// The bytes of an element of the vectors and of the output.
    size: usize,
    task_lines: usize,
    function: unsafe fn(&Band),
}

/// Some lines, for one part of the depth. Offsets are in elements of the matrices.
struct Band {
    matrices: *const u8,
    starts: *const [isize],
    steps: *const [isize],
    vectors: *const u8,
    out: *mut u8,
    batch: usize,
}

impl Lanewise {
    /// Whether the batch fills a vector, and the parts take no more memory than the vectors or the sums.
    pub fn accepts(matrices: &Matrices) -> bool {
        let [batch, lines, depth] = matrices.sizes();
        matrices.batch.is_dense() && batch >= MOST_LANES && Self::parts(matrices) * lines <= depth.max(lines)
    }

    pub fn parts(matrices: &Matrices) -> usize {
        matrices.depth.count().div_ceil(PART)
    }

    /// For matrices that it accepts, and vectors of the type of the sums. No dimension is 0.
    pub fn new(matrices: Matrices, sum: ElementType, isa: Isa) -> Self {
        assert!(Self::accepts(&matrices), "{matrices:?}");
        let [batch, _, depth] = matrices.sizes();
        let wanted_lines = (TASK_NANOSECONDS * PRODUCTS_PER_NANOSECOND).div_ceil(batch * depth.min(PART));
        let function = with_stored!(matrices.element, sum, S, E => compiled::<E, Reader<S>>(isa));
        Self { matrices, size: sum.size(), task_lines: wanted_lines.next_multiple_of(BAND_LINES), function }
    }

    fn tasks_per_part(&self) -> usize {
        self.matrices.lines.count().div_ceil(self.task_lines)
    }

    /// # Safety
    /// As for [`Kernel::run`].
    unsafe fn task(&self, task: usize, operands: &Operands) {
        let [batch, lines, depth] = self.matrices.sizes();
        let part = task / self.tasks_per_part();
        let first_line = task % self.tasks_per_part() * self.task_lines;
        let steps = &mut [0; PART][..PART.min(depth - part * PART)];
        self.matrices.depth.list_offsets(part * PART, steps);
        for own in pieces(first_line..lines.min(first_line + self.task_lines), BAND_LINES) {
            let starts = &mut [0; BAND_LINES][..own.len()];
            self.matrices.lines.list_offsets(own.start, starts);
            let band = Band {
                matrices: operands.get(0),
                starts,
                steps,
                vectors: operands.get::<u8>(1).wrapping_add(part * PART * batch * self.size),
                out: operands.get::<u8>(2).wrapping_add((part * lines + own.start) * batch * self.size),
                batch,
            };
            // SAFETY: these lines and steps exist, and the batch fills any vector.
            unsafe { (self.function)(&band) };
        }
    }
}

impl Kernel for Lanewise {
    unsafe fn run(&self, operands: &[*mut u8], context: &mut Context) {
        let operands = Operands(operands);
        let tasks = Self::parts(&self.matrices) * self.tasks_per_part();
        // SAFETY: each task writes its own lines of one part.
        context.for_each(tasks, self.nanoseconds(), |task| unsafe { self.task(task, &operands) });
    }

    fn reach(&self) -> Vec<Reach> {
        let [batch, lines, depth] = self.matrices.sizes();
        let out = Reach::dense(2, self.size, &[Self::parts(&self.matrices), lines, batch]).written();
        vec![self.matrices.reach(0), Reach::dense(1, self.size, &[depth, batch]), out]
    }

    fn nanoseconds(&self) -> usize {
        10 + self.matrices.sizes().iter().product::<usize>() / PRODUCTS_PER_NANOSECOND
    }
}

/// For matrices of `S`s.
struct Reader<S>(PhantomData<S>);

impl<E, S: Stored<E>> VectorCode<E> for Reader<S> {
    type Argument = Band;

    #[inline(always)]
    unsafe fn run<V: Vector<Element = E>>(band: &Band) {
        let batch = band.batch;
        // SAFETY: the machine has `V`. Lines past the end repeat the last, and the last vector overlaps the one before
        // it, so only the band's own elements are touched.
        unsafe {
            let (starts, steps) = (&*band.starts, &*band.steps);
            for first in (0..starts.len()).step_by(TILE_LINES) {
                let lines: [_; TILE_LINES] = std::array::from_fn(|at| (first + at).min(starts.len() - 1));
                for member in (0..batch).step_by(V::LANES).map(|member| member.min(batch - V::LANES)) {
                    let rows = lines.map(|line| band.matrices.cast::<S>().add(member).wrapping_offset(starts[line]));
                    let mut sums = [V::zero(); TILE_LINES];
                    for (k, &step) in steps.iter().enumerate() {
                        let weights = V::load(band.vectors.cast::<E>().add(k * batch + member));
                        for (sum, row) in sums.iter_mut().zip(rows) {
                            *sum = sum.plus_product(weights, V::load_widened(row.wrapping_offset(step)));
                        }
                    }
                    for (sum, line) in sums.into_iter().zip(lines) {
                        sum.store(band.out.cast::<E>().add(line * batch + member));
                    }
                }
            }
        }
    }
}
