//! Linear algebra on batches of tiny matrices, with one member of the batch in each lane of a vector.
//!
//! A task transposes a few members into its scratch, so that each entry of a matrix is a vector. It then runs the
//! textbook algorithm, choosing by masks where that would branch, and transposes the results back. No member's result
//! depends on another's.

mod grid;
mod householder;
mod jacobi;
mod product;
mod solve;

use std::slice::from_raw_parts_mut;

use grid::{Grid, Space};

use crate::context::{Operands, TASK_NANOSECONDS};
use crate::simd::transpose::{Rows, transpose};
use crate::simd::{Simd, SimdFunction, SimdTask, simd_function};
use crate::{Context, Isa, Kernel, Layout, Reach};

/// What is computed for each member. Conventions are LAPACK's, and its integers come as floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Routine {
    Product,
    /// Of `a` and `b`, the `x` of `a x = b` or of `x a = b`.
    Solve {
        left_side: bool,
        lower: bool,
        unit_diagonal: bool,
    },
    /// Results: the factor, or NaN, and `info`. The other triangle is the operand's, unless it is cleared.
    Cholesky {
        lower: bool,
        clears: bool,
    },
    /// Results: both factors in one matrix, the pivots and `info`.
    Lu,
    /// Results: `r` above the reflectors, and their taus.
    Qr,
    /// Of the reflectors and their taus, the first columns of `q`.
    Reflectors,
    /// Results: the eigenvectors, the ascending eigenvalues and `info`.
    Eigh {
        lower: bool,
    },
    /// Results: the descending values, `u`, the transpose of `v`, and `info`.
    Svd(SingularVectors),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SingularVectors {
    /// Their matrices are empty.
    None,
    Thin,
    Full,
}

/// Where the members of an operand lie. All between a member's first and last entry is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Members {
    pub shape: [usize; 2],
    /// From one row to the next, and from one column to the next.
    pub strides: [usize; 2],
    /// From one member to the next.
    pub step: isize,
}

impl Members {
    pub fn span(&self) -> usize {
        (self.shape[0] - 1) * self.strides[0] + (self.shape[1] - 1) * self.strides[1] + 1
    }
}

impl Routine {
    /// The shapes of one member's results, if its operands fit. A vector has one column.
    pub fn results(self, operands: &[[usize; 2]]) -> Option<Vec<[usize; 2]>> {
        const INFO: [usize; 2] = [1, 1];
        let &[rows, columns] = operands.first()?;
        let steps = rows.min(columns);
        Some(match (self, &operands[1..]) {
            (Self::Product, &[[depth, across]]) if depth == columns => vec![[rows, across]],
            (Self::Solve { left_side, .. }, &[b]) if [b[usize::from(!left_side)]; 2] == [rows, columns] => vec![b],
            (Self::Cholesky { .. }, []) if rows == columns => vec![[rows, rows], INFO],
            (Self::Lu, []) => vec![[rows, columns], [steps, 1], INFO],
            (Self::Qr, []) => vec![[rows, columns], [steps, 1]],
            (Self::Reflectors, &[[taus, 1]]) if taus <= columns && columns <= rows => vec![[rows, columns]],
            (Self::Eigh { .. }, []) if rows == columns => vec![[rows, rows], [rows, 1], INFO],
            (Self::Svd(vectors), []) => {
                let [left, right] = match vectors {
                    SingularVectors::None => [0, 0],
                    SingularVectors::Thin => [steps, steps],
                    SingularVectors::Full => [rows, columns],
                };
                vec![[steps, 1], [rows, left], [right, columns], INFO]
            }
            _ => return None,
        })
    }

    /// The entries of working space, for a first operand of this shape.
    fn workspace(self, [rows, columns]: [usize; 2]) -> usize {
        match self {
            Self::Eigh { .. } => rows * columns,
            Self::Svd(_) => rows * columns + rows.min(columns) * (rows.min(columns) + 1),
            _ => 0,
        }
    }

    /// A rough number of vector operations.
    fn operations(self, operands: &[Members]) -> usize {
        let [rows, columns] = operands[0].shape;
        let cube = rows * columns * rows.min(columns);
        match self {
            Self::Product => rows * columns * operands[1].shape[1] / 2,
            Self::Solve { .. } => (rows + 10) * operands[1].shape[0] * operands[1].shape[1],
            Self::Cholesky { .. } | Self::Reflectors => cube + 30 * columns,
            Self::Lu | Self::Qr => 2 * cube + 50 * columns,
            Self::Eigh { .. } | Self::Svd(_) => 20 * cube + 200 * rows * columns,
        }
    }
}

/// A routine on `count` members.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Batch {
    pub routine: Routine,
    pub count: usize,
    pub operands: Vec<Members>,
}

/// Operands: those of the routine, and then one array that has each result of the whole batch after the one before.
pub struct Batched {
    batch: Batch,
    results: Vec<[usize; 2]>,
    size: usize,
    lanes: usize,
    /// Of the scratch, in vectors.
    entries: usize,
    /// A group is as many members as there are lanes.
    group_nanoseconds: usize,
    groups_per_task: usize,
    function: SimdFunction<Self>,
}

fn total_entries(shapes: &[[usize; 2]]) -> usize {
    shapes.iter().map(|[rows, columns]| rows * columns).sum()
}

impl Batched {
    /// For floats of `size` bytes. The operands fit the routine, and none is empty.
    pub fn new(batch: Batch, size: usize, isa: Isa) -> Self {
        let shapes: Vec<_> = batch.operands.iter().map(|members| members.shape).collect();
        let results = batch.routine.results(&shapes).expect("the operands fit the routine");
        let moved = batch.operands.iter().map(Members::span).sum::<usize>() + total_entries(&results);
        let group_nanoseconds = 20 + moved + batch.routine.operations(&batch.operands) / 3;
        Self {
            entries: moved + batch.routine.workspace(shapes[0]),
            batch,
            results,
            size,
            lanes: isa.vector_bytes() / size,
            group_nanoseconds,
            groups_per_task: TASK_NANOSECONDS.div_ceil(group_nanoseconds),
            function: simd_function(size, isa),
        }
    }

    fn groups(&self) -> usize {
        self.batch.count.div_ceil(self.lanes)
    }

    /// The scratch holds the operands, the results and then the working space.
    #[inline(always)]
    fn compute<V: Simd>(&self, scratch: &mut [V]) {
        let mut space = Space(scratch);
        let Batch { routine, operands, .. } = &self.batch;
        let a = space.operand(&operands[0]);
        let b = operands.get(1).map(|members| space.operand(members));
        let second_operand = || b.expect("the operands fit the routine");
        let mut result = |at: usize| space.dense(self.results[at]);
        match *routine {
            Routine::Product => product::multiply(&a, &second_operand(), &mut result(0)),
            Routine::Solve { left_side: true, lower, unit_diagonal } => {
                solve::triangular(&a, &second_operand(), result(0), lower, unit_diagonal);
            }
            Routine::Solve { left_side: false, lower, unit_diagonal } => {
                let [a, b, x] = [a, second_operand(), result(0)].map(Grid::transposed);
                solve::triangular(&a, &b, x, !lower, unit_diagonal);
            }
            Routine::Cholesky { lower, clears } => {
                let [a, factor] = [a, result(0)].map(|grid| if lower { grid } else { grid.transposed() });
                result(1)[(0, 0)] = solve::cholesky(&a, factor, clears);
            }
            Routine::Lu => {
                let info = solve::lu(result(0).copied_from(&a), result(1));
                result(2)[(0, 0)] = info;
            }
            Routine::Qr => householder::qr(&mut result(0).copied_from(&a), &mut result(1)),
            Routine::Reflectors => householder::product(&a, &second_operand(), &mut result(0)),
            Routine::Eigh { lower } => {
                let [vectors, values, mut info] = [0, 1, 2].map(result);
                info[(0, 0)] = jacobi::eigh(&if lower { a } else { a.transposed() }, vectors, values, space);
            }
            Routine::Svd(_) => {
                let [values, u, v_transposed, mut info] = [0, 1, 2, 3].map(result);
                let v = v_transposed.transposed();
                let (tall, u, v) = if a.rows >= a.columns { (a, u, v) } else { (a.transposed(), v, u) };
                info[(0, 0)] = jacobi::svd(&tall, values, u, v, space);
            }
        }
    }
}

impl SimdTask for Batched {
    #[inline(always)]
    unsafe fn task<V: Simd>(&self, task: usize, operands: &Operands, scratch: *mut u8) {
        let Batch { count, operands: inputs, .. } = &self.batch;
        let scratch = scratch.cast::<V>();
        let in_scratch = |entry: usize| Rows { first: scratch.wrapping_add(entry).cast(), stride: V::LANES as isize };
        for group in task * self.groups_per_task..self.groups().min((task + 1) * self.groups_per_task) {
            let first = group * V::LANES;
            let members = V::LANES.min(count - first);
            let mut entry = 0;
            // SAFETY: only members below the count are read and written, each within its span. The scratch has
            // `entries` vectors, whose bits are all initialised, and the machine has `V`.
            unsafe {
                for (at, input) in inputs.iter().enumerate() {
                    let start = operands.get::<V::Element>(at).offset(first as isize * input.step);
                    let from = Rows { first: start, stride: input.step };
                    transpose::<V>(from, in_scratch(entry), [members, input.span()], V::LANES);
                    entry += input.span();
                }
                self.compute(from_raw_parts_mut(scratch, self.entries));
                let mut result = operands.get::<V::Element>(inputs.len());
                for [rows, columns] in &self.results {
                    let span = rows * columns;
                    let to = Rows { first: result.add(first * span), stride: span as isize };
                    transpose::<V>(in_scratch(entry), to, [span, members], span);
                    entry += span;
                    result = result.add(count * span);
                }
            }
        }
    }
}

impl Kernel for Batched {
    unsafe fn run(&self, operands: &[*mut u8], context: &mut Context) {
        let operands = Operands(operands);
        let tasks = self.groups().div_ceil(self.groups_per_task);
        // SAFETY: each task writes members of its own.
        let task = |task, scratch| unsafe { (self.function)(self, task, &operands, scratch) };
        context.for_each_with_scratch(tasks, self.nanoseconds(), self.entries * self.lanes * self.size, task);
    }

    fn reach(&self) -> Vec<Reach> {
        let Batch { count, operands, .. } = &self.batch;
        let read = |(at, members): (usize, &Members)| {
            Reach::strided(at, self.size, &[&Layout::strided(*count, members.step), &Layout::dense(members.span())])
        };
        let written = Reach::dense(operands.len(), self.size, &[*count, total_entries(&self.results)]).written();
        operands.iter().enumerate().map(read).chain([written]).collect()
    }

    fn nanoseconds(&self) -> usize {
        self.groups() * self.group_nanoseconds
    }
}
