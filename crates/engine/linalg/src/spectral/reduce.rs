//! Reduces a matrix to two or three real diagonals by reflectors, which are LAPACK's.
//!
//! A step needs the rest of the matrix times its reflector, and then changes all of that rest. The change is put off
//! until the next step's product, so that each step goes through the matrix once. Columns are padded with zeros to whole
//! chunks, and vectors are zero in the rows that are done, so no loop has a remainder.

use tandem_tensor::Counted;

use crate::Threads;
use crate::householder::zero_below;
use crate::matrix::Matrix;
use crate::scalar::{Scalar, dot, lanes, norm, subtract_multiple, vectorised};
use crate::threads::share;

/// The rows of a chunk, and the columns of a block.
const CHUNK: usize = 16;
/// A task has at least so many columns at the start.
const TASK_COLUMNS: usize = 160;
const MOST_TASKS: usize = 8;

type Chunk<T> = [T; CHUNK];

pub(super) struct Band {
    pub(super) diagonal: Counted<f64>,
    /// One shorter.
    pub(super) beside: Counted<f64>,
}

pub(super) struct Reflectors<T> {
    pub(super) stored: Matrix<T>,
    pub(super) taus: Counted<T>,
}

/// A sum of columns, to which each task adds in a vector of its own.
struct Sums<T>(Matrix<T>);

impl<T: Scalar> Sums<T> {
    fn new(a: &Matrix<T>) -> Self {
        let tasks = 1 << (a.columns / TASK_COLUMNS).clamp(1, MOST_TASKS).ilog2();
        Self(Matrix::filled(a.rows, tasks, T::zero()))
    }

    /// Runs a job on each block from `first` on. Blocks are dealt in turn, so a thread keeps the same ones in its cache.
    fn of<B: Send>(
        &mut self,
        blocks: impl Iterator<Item = B>,
        first: usize,
        entries: usize,
        threads: &mut dyn Threads,
        job: impl Fn(usize, B, &mut [Chunk<T>]) + Sync,
    ) -> &mut [T] {
        let Matrix { rows, columns: tasks, data } = &mut self.0;
        let mut hands: Vec<Vec<_>> = (0..*tasks).map(|_| Vec::new()).collect();
        blocks.enumerate().skip(first).for_each(|(index, block)| hands[index % *tasks].push((index, block)));
        let nanoseconds = entries * size_of::<T>() / 40;
        share(threads, hands.into_iter().zip(data.chunks_mut(*rows)), nanoseconds, |(hand, sum)| {
            sum.fill(T::zero());
            hand.into_iter().for_each(|(index, block)| job(index, block, sum.as_chunks_mut().0));
        });
        let (total, others) = data.split_at_mut(*rows);
        for other in others.chunks(*rows) {
            total.iter_mut().zip(other).for_each(|(total, &other)| *total += other);
        }
        total
    }
}

fn padded<T: Scalar>(a: Matrix<T>) -> Matrix<T> {
    if a.rows.is_multiple_of(CHUNK) {
        return a;
    }
    let mut padded = Matrix::filled(a.rows.next_multiple_of(CHUNK), a.columns, T::zero());
    (0..a.columns).for_each(|at| padded.column_mut(at)[..a.rows].copy_from_slice(a.column(at)));
    padded
}

/// The chunks from this one on.
#[inline(always)]
fn chunks<T>(values: &[T], first: usize) -> &[Chunk<T>] {
    &values.as_chunks().0[first..]
}

/// `a + b * factor`
#[inline(always)]
fn plus_multiple<T: Scalar>(a: Chunk<T>, b: Chunk<T>, factor: T) -> Chunk<T> {
    lanes(|at| a[at] + b[at] * factor)
}

/// `sums + conj(a) * b`
#[inline(always)]
fn plus_products<T: Scalar>(sums: Chunk<T>, a: Chunk<T>, b: Chunk<T>) -> Chunk<T> {
    lanes(|at| sums[at] + a[at].conj() * b[at])
}

/// `column - (a * x + b * y)`. The order of the two terms does not matter, so a Hermitian matrix stays so exactly.
#[inline(always)]
fn changed<T: Scalar>(column: Chunk<T>, (a, x): (Chunk<T>, T), (b, y): (Chunk<T>, T)) -> Chunk<T> {
    lanes(|at| column[at] - (a[at] * x + b[at] * y))
}

#[inline(always)]
fn total<T: Scalar>(sums: Chunk<T>) -> T {
    // The barrier keeps these additions from deciding how the loop before them is vectorised.
    let sums = std::hint::black_box(sums);
    let quarter: [T; 4] = lanes(|at| (sums[at] + sums[at + 8]) + (sums[at + 4] + sums[at + 12]));
    (quarter[0] + quarter[2]) + (quarter[1] + quarter[3])
}

/// Makes the reflector of a column from row `start` on, and puts its whole vector in `vector`. Gives its tau.
#[inline(always)]
fn reflector<T: Scalar>(column: &mut [T], start: usize, vector: &mut [T]) -> T {
    let tau = zero_below(&mut column[start..]);
    vector[..start].fill(T::zero());
    vector[start] = T::one();
    vector[start + 1..].copy_from_slice(&column[start + 1..]);
    tau
}

/// Of a Hermitian matrix. The reflectors start one row below the diagonal.
pub(super) fn to_tridiagonal<T: Scalar>(a: Matrix<T>, threads: &mut dyn Threads) -> (Band, Reflectors<T>) {
    let size = a.columns;
    let mut a = padded(a);
    let rows = a.rows;
    let mut taus = Counted::filled(size - 1, T::zero());
    let mut sums = Sums::new(&a);
    // The change that is put off is `v w* + w v*`, and `u` is the new reflector.
    let [mut v, mut w, mut u] = std::array::from_fn(|_| Counted::filled(rows, T::zero()));
    for step in 0..size {
        let column = a.column_mut(step);
        subtract_multiple(&mut column[step..], &v[step..], w[step].conj());
        subtract_multiple(&mut column[step..], &w[step..], v[step].conj());
        let next = step + 1;
        if next == size {
            break;
        }
        let tau = vectorised(
            #[inline(always)]
            || reflector(column, next, &mut u),
        );
        taus[step] = tau;

        // Only the blocks on and below the diagonal are kept. Those below stand for their mirror images too.
        let multiply_block = |index: usize, block: &mut [T], product: &mut [Chunk<T>]| {
            let [v_chunks, w_chunks, u_chunks] = [&v, &w, &u].map(|vector| chunks(vector, index));
            let (own, below) = product[index..].split_first_mut().expect("a block has rows");
            vectorised(
                #[inline(always)]
                || {
                    for (at, column) in (index * CHUNK..).zip(block.chunks_exact_mut(rows)).filter(|(at, _)| *at > step)
                    {
                        let (x, y, factor) = (w[at].conj(), v[at].conj(), u[at]);
                        let (first, rest) = column.as_chunks_mut().0[index..].split_at_mut(1);
                        first[0] = changed(first[0], (v_chunks[0], x), (w_chunks[0], y));
                        let mut overlap = plus_products([T::zero(); CHUNK], first[0], u_chunks[0]);
                        let vectors = v_chunks[1..].iter().zip(&w_chunks[1..]).zip(&u_chunks[1..]);
                        for ((chunk, sum), ((&v, &w), &u)) in rest.iter_mut().zip(below.iter_mut()).zip(vectors) {
                            let new = changed(*chunk, (v, x), (w, y));
                            overlap = plus_products(overlap, new, u);
                            (*chunk, *sum) = (new, plus_multiple(*sum, new, factor));
                        }
                        own[at % CHUNK] += total(overlap);
                    }
                },
            );
        };
        let entries = (size - step).pow(2) / 2;
        let product = sums.of(a.data.chunks_mut(rows * CHUNK), next / CHUNK, entries, threads, multiply_block);

        w[..next].fill(T::zero());
        w[next..].iter_mut().zip(&product[next..]).for_each(|(w, &product)| *w = tau * product);
        let correction = T::real(0.5) * tau * dot(&w[next..], &u[next..]);
        subtract_multiple(&mut w[next..], &u[next..], correction);
        std::mem::swap(&mut v, &mut u);
    }
    let diagonal = |below: usize| Counted::collect((below..size).map(|row| a[(row, row - below)].widened().re));
    (Band { diagonal: diagonal(0), beside: diagonal(1) }, Reflectors { stored: a, taus })
}

/// What a step of [`to_bidiagonal`] finds for a column, and puts off.
#[derive(Clone, Copy)]
struct Weights<T> {
    /// How much of the left reflector it loses.
    left: T,
    /// First its entry in the step's row, and then how much of the image of the right reflector it loses.
    right: T,
}

/// Of a matrix whose largest entry is near 1, and that has at least two columns and as many rows. The upper diagonal is
/// beside the main one. The left reflectors start on the diagonal, and the right ones, stored apart, one row below it.
pub(super) fn to_bidiagonal<T: Scalar>(a: Matrix<T>, threads: &mut dyn Threads) -> (Band, [Reflectors<T>; 2]) {
    let size = a.columns;
    let mut a = padded(a);
    let rows = a.rows;
    let mut left_taus = Counted::filled(size, T::zero());
    let mut right =
        Reflectors { stored: Matrix::filled(size, size - 1, T::zero()), taus: Counted::filled(size - 1, T::zero()) };
    let mut sums = Sums::new(&a);
    // The change that is put off is in multiples of `v` and `image`, and `u` is the new left reflector.
    let [mut v, mut image, mut u] = std::array::from_fn(|_| Counted::filled(rows, T::zero()));
    let mut weights = Counted::filled(size, Weights { left: T::zero(), right: T::zero() });
    for step in 0..size {
        let column = a.column_mut(step);
        subtract_multiple(&mut column[step..], &v[step..], weights[step].left);
        subtract_multiple(&mut column[step..], &image[step..], weights[step].right);
        let tau = vectorised(
            #[inline(always)]
            || reflector(column, step, &mut u),
        );
        left_taus[step] = tau;
        let next = step + 1;
        if next == size {
            break;
        }

        // The right reflector is the step's row but for a scale and its first entry, so the product is with that row.
        let top = step / CHUNK;
        let [v_chunks, image_chunks, u_chunks] = [&v, &image, &u].map(|vector| chunks(vector, top));
        let multiply_block =
            |index: usize, (block, weights): (&mut [T], &mut [Weights<T>]), product: &mut [Chunk<T>]| {
                let columns = block.chunks_exact_mut(rows).zip(weights).skip(next.saturating_sub(index * CHUNK));
                vectorised(
                    #[inline(always)]
                    || {
                        for (column, weights) in columns {
                            let Weights { left, right } = *weights;
                            let mut overlap = [T::zero(); CHUNK];
                            let vectors = v_chunks.iter().zip(image_chunks).zip(u_chunks);
                            for (chunk, ((&v, &image), &u)) in column.as_chunks_mut().0[top..].iter_mut().zip(vectors) {
                                *chunk = changed(*chunk, (v, left), (image, right));
                                overlap = plus_products(overlap, u, *chunk);
                            }
                            let left = tau.conj() * total(overlap);
                            let entry = column[step] - left;
                            *weights = Weights { left, right: entry };
                            for (sum, &chunk) in product[top..].iter_mut().zip(chunks(column, top)) {
                                *sum = plus_multiple(*sum, chunk, entry.conj());
                                // The barrier keeps the loop from being vectorised across the chunks.
                                std::hint::black_box(());
                            }
                        }
                    },
                );
            };
        let blocks = a.data.chunks_mut(rows * CHUNK).zip(weights.chunks_mut(CHUNK));
        let product = sums.of(blocks, next / CHUNK, (rows - step) * (size - step), threads, multiply_block);

        let weights = &mut weights[next..];
        let row = &mut right.stored.column_mut(step)[next..];
        row.iter_mut().zip(&*weights).for_each(|(entry, weights)| *entry = weights.right.conj());
        // Products with a row so far below rounding may have underflowed.
        if norm(row) < T::EPSILON.powi(3) {
            row.fill(T::zero());
        }
        let first = row[0];
        let lost = weights.iter().zip(&*row).fold(T::zero(), |sum, (weights, &entry)| sum + weights.left * entry);
        let right_tau = zero_below(row);
        right.taus[step] = right_tau;
        image.fill(T::zero());
        if !right_tau.is_zero() {
            let length = row[0];
            image[next..].copy_from_slice(&product[next..]);
            subtract_multiple(&mut image[next..], &a.column(next)[next..], length);
            subtract_multiple(&mut image[next..], &u[next..], lost - length * weights[0].left);
            let factor = T::of(right_tau.widened().fdiv((first - length).widened()));
            image[next..].iter_mut().for_each(|entry| *entry *= factor);
        }
        weights.iter_mut().zip(&*row).for_each(|(weights, entry)| weights.right = entry.conj());
        weights[0].right = T::one();
        std::mem::swap(&mut v, &mut u);
    }
    let diagonal = Counted::collect((0..size).map(|at| a[(at, at)].widened().re));
    let beside = Counted::collect((1..size).map(|at| right.stored[(at, at - 1)].widened().re));
    (Band { diagonal, beside }, [Reflectors { stored: a, taus: left_taus }, right])
}
