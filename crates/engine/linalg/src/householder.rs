//! Factorisations by Householder reflectors, stored as LAPACK stores them: `H = I - tau v v*`, where `v` starts with an
//! implied 1 and goes on in the entries that the reflector zeroed.

use std::ops::Range;

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Conj, MatMut, MatRef};
use tandem_tensor::Counted;

use crate::matrix::{Matrix, slice_of, strips, subtract_product};
use crate::scalar::{Field, Scalar, divide, dot, first_largest, norm, subtract_multiple, vectorised};
use crate::threads::{Alone, Threads, product_nanoseconds, share, strip_width};

/// How many reflectors are applied at once, through matrix products.
const BLOCK: usize = 64;
/// So few reflectors, or so few columns, are taken one at a time.
const FEW: usize = 16;
const WIDEST_STRIP: usize = 128;

/// Gives the tau of the reflector whose adjoint leaves only a real first entry of `x`. That entry and the rest of the
/// vector replace `x`.
#[inline(always)]
pub(crate) fn zero_below<T: Scalar>(x: &mut [T]) -> T {
    let first = x[0].widened();
    if first.im == 0.0 && x[1..].iter().all(|value| value.is_zero()) {
        return T::zero();
    }
    // Near the ends of the range, the divisor would overflow or have too few bits for an orthogonal reflector.
    let mut size = norm(x);
    let far = 2f64.powi(T::SAFE_EXPONENT * 3 / 4);
    let mut unit = 1.0;
    if size < far.recip() || size > far {
        unit = if size < 1.0 { far.recip() } else { far };
        x.iter_mut().for_each(|value| *value = T::of(value.widened() / unit));
        size = norm(x);
    }
    let first = first / unit;
    let length = -size.copysign(first.re);
    divide(&mut x[1..], T::of(first - length));
    x[0] = T::real(length * unit);
    T::of((length - first) / length)
}

/// Multiplies `x` by the reflector that has this tau, and these entries after its 1.
#[inline(always)]
fn reflect<T: Scalar>(x: &mut [T], tau: T, below: &[T]) {
    if !tau.is_zero() {
        let weight = tau * (x[0] + dot(below, &x[1..]));
        x[0] -= weight;
        subtract_multiple(&mut x[1..], below, weight);
    }
}

pub(crate) struct Reflector<T> {
    tau: T,
    /// With its leading 1.
    vector: Counted<T>,
}

impl<T: Field> Reflector<T> {
    /// The reflector whose adjoint leaves only a real first entry of `x`. That entry and the vector replace `x`.
    pub(crate) fn zeroing(x: &mut [T]) -> Self {
        let tau = zero_below(x);
        let mut vector = Counted::copy_of(x);
        vector[0] = T::one();
        Self { tau, vector }
    }

    /// Multiplies these columns, from row `start` on, by the reflector or its adjoint.
    pub(crate) fn apply_left(&self, a: &mut Matrix<T>, start: usize, columns: Range<usize>, adjoint: bool) {
        let tau = if adjoint { self.tau.conj() } else { self.tau };
        for column in columns {
            reflect(&mut a.column_mut(column)[start..][..self.vector.len()], tau, &self.vector[1..]);
        }
    }

    /// Multiplies the first `rows` rows, from column `start` on, by the reflector on their right.
    pub(crate) fn apply_right(&self, a: &mut Matrix<T>, start: usize, rows: usize) {
        if self.tau.is_zero() {
            return;
        }
        let mut weights = Counted::filled(rows, T::zero());
        for (column, &v) in (start..).zip(self.vector.iter()) {
            weights.iter_mut().zip(a.column(column)).for_each(|(weight, &x)| *weight += x * v);
        }
        for (column, v) in (start..).zip(self.vector.iter()) {
            let factor = self.tau * v.conj();
            a.column_mut(column).iter_mut().zip(weights.iter()).for_each(|(x, &weight)| *x -= weight * factor);
        }
    }
}

/// Multiplies `c` by the product of the reflectors under the diagonal of `stored`, or by its adjoint.
fn apply_block<T: Scalar>(
    stored: MatRef<'_, T>,
    taus: &[T],
    c: MatMut<'_, T>,
    adjoint: bool,
    threads: &mut dyn Threads,
) {
    let (rows, columns) = c.shape();
    let count = taus.len();
    if count.min(columns) < FEW / 2 || rows <= FEW {
        return apply_each(stored, taus, c, adjoint);
    }
    let mut v = Matrix::copy_of(stored.subcols(0, count), &mut Alone);
    for step in 0..count {
        v.column_mut(step)[..step].fill(T::zero());
        v[(step, step)] = T::one();
    }
    // The product is `I - V T V*` for an upper triangular `T`.
    let v_adjoint = v.adjoint();
    let overlaps = v_adjoint.times(v.view());
    let mut t = Matrix::filled(count, count, T::zero());
    vectorised(
        #[inline(always)]
        || {
            for (step, &tau) in taus.iter().enumerate() {
                let (earlier, rest) = t.data.split_at_mut(step * count);
                for (at, column) in earlier.chunks_exact(count).enumerate() {
                    subtract_multiple(&mut rest[..=at], column, tau * overlaps[(at, step)]);
                }
                rest[step] = tau;
            }
        },
    );
    let t = if adjoint { t.adjoint() } else { t };
    let nanoseconds = product_nanoseconds::<T>([rows, columns, 2 * count]);
    share(threads, strips(c, strip_width(columns, WIDEST_STRIP)), nanoseconds, |(_, strip)| {
        let weights = t.times(v_adjoint.times(strip.rb()).view());
        subtract_product(strip, v.view(), weights.view(), Conj::No);
    });
}

/// Like [`apply_block`], one reflector at a time.
fn apply_each<T: Scalar>(stored: MatRef<'_, T>, taus: &[T], c: MatMut<'_, T>, adjoint: bool) {
    vectorised(
        #[inline(always)]
        || {
            for column in c.col_iter_mut().map(slice_of) {
                for turn in 0..taus.len() {
                    let step = if adjoint { turn } else { taus.len() - 1 - turn };
                    let tau = if adjoint { taus[step].conj() } else { taus[step] };
                    let vector = stored.col(step).try_as_col_major().expect("the matrix is column-major").as_slice();
                    reflect(&mut column[step..], tau, &vector[step + 1..]);
                }
            }
        },
    );
}

/// QR in place, with a tau for each row or column, whichever are fewer.
pub(crate) fn qr<T: Scalar>(mut a: MatMut<'_, T>, taus: &mut [T], threads: &mut dyn Threads) {
    let (rows, columns) = a.shape();
    if columns <= FEW {
        return qr_by_columns(a, taus);
    }
    let width = if columns > 2 * BLOCK { BLOCK } else { FEW };
    for (start, taus) in (0..).step_by(width).zip(taus.chunks_mut(width)) {
        let rest = a.rb_mut().submatrix_mut(start, start, rows - start, columns - start);
        let (mut panel, right) = rest.split_at_col_mut(taus.len());
        qr(panel.rb_mut(), taus, threads);
        apply_block(panel.rb(), taus, right, true, threads);
    }
}

fn qr_by_columns<T: Scalar>(mut a: MatMut<'_, T>, taus: &mut [T]) {
    vectorised(
        #[inline(always)]
        || {
            for (step, tau) in taus.iter_mut().enumerate() {
                let (done, rest) = a.rb_mut().split_at_col_mut(step + 1);
                let vector = &mut slice_of(done.col_mut(step))[step..];
                *tau = zero_below(vector);
                for column in rest.col_iter_mut().map(slice_of) {
                    reflect(&mut column[step..], tau.conj(), &vector[1..]);
                }
            }
        },
    );
}

/// QR in place that takes the `leading` columns first and then always the longest: the taus and the columns' order.
pub(crate) fn pivoted_qr<T: Field>(a: &mut Matrix<T>, leading: &[bool]) -> (Vec<T>, Counted<usize>) {
    let mut order = Counted::collect(0..a.columns);
    let mut taus = Vec::new();
    let mut fixed = 0;
    for column in (0..a.columns).filter(|&column| leading[column]) {
        a.swap_columns(fixed, column);
        order.swap(fixed, column);
        fixed += 1;
    }
    for step in 0..a.rows.min(a.columns) {
        if step >= fixed {
            let longest = step + first_largest((step..a.columns).map(|column| norm(&a.column(column)[step..])));
            a.swap_columns(step, longest);
            order.swap(step, longest);
        }
        let reflector = Reflector::zeroing(&mut a.column_mut(step)[step..]);
        reflector.apply_left(a, step, step + 1..a.columns, true);
        taus.push(reflector.tau);
    }
    (taus, order)
}

/// The reflectors of each block, from the first block or from the last.
fn blocks(reflectors: usize, forwards: bool) -> impl Iterator<Item = Range<usize>> {
    let width = if reflectors > 2 * BLOCK { BLOCK } else { FEW };
    let count = reflectors.div_ceil(width);
    let starts = (0..count).map(move |at| width * if forwards { at } else { count - 1 - at });
    starts.map(move |start| start..reflectors.min(start + width))
}

/// Multiplies `c` on the left by the product of the reflectors under `a`'s diagonal, or by its adjoint.
pub(crate) fn multiply<T: Scalar>(
    a: MatRef<'_, T>,
    taus: &[T],
    mut c: MatMut<'_, T>,
    adjoint: bool,
    threads: &mut dyn Threads,
) {
    for block in blocks(taus.len(), adjoint) {
        let start = block.start;
        apply_block(a.get(start.., start..), &taus[block], c.rb_mut().get_mut(start.., ..), adjoint, threads);
    }
}

/// The product of the reflectors under `a`'s diagonal, cut to the shape of `a`.
pub(crate) fn basis<T: Scalar>(a: MatRef<'_, T>, taus: &[T], threads: &mut dyn Threads) -> Matrix<T> {
    let mut q = Matrix::identity(a.nrows(), a.ncols());
    for block in blocks(taus.len(), false) {
        // The columns before are still the identity's, which these reflectors leave alone.
        let start = block.start;
        apply_block(a.get(start.., start..), &taus[block], q.view_mut().get_mut(start.., start..), false, threads);
    }
    q
}

/// Reduces the rows and columns in `range` to upper Hessenberg form in place, returning the taus.
pub(crate) fn hessenberg<T: Field>(a: &mut Matrix<T>, range: Range<usize>) -> Vec<T> {
    let mut taus = vec![T::zero(); a.rows.saturating_sub(1)];
    for (step, tau) in taus.iter_mut().enumerate().take(range.end.saturating_sub(1)).skip(range.start) {
        let reflector = Reflector::zeroing(&mut a.column_mut(step)[step + 1..range.end]);
        reflector.apply_right(a, step + 1, range.end);
        reflector.apply_left(a, step + 1, step + 1..a.columns, true);
        *tau = reflector.tau;
    }
    taus
}
