//! The Hermitian eigenproblem and the singular value decomposition.
//!
//! faer solves small ones. It cannot use the caller's threads, so a large one takes LAPACK's three steps here: `reduce`
//! leaves a real band, `divide` solves that from small pieces, and the reflectors carry its vectors back.
//!
//! Each gives `None` for input that is not finite, on which an iteration need not end, or if it does not converge.

mod divide;
mod merge;
mod reduce;
mod secular;
mod small;

use tandem_tensor::Counted;

use crate::householder::{multiply, qr};
use crate::matrix::{Matrix, slice_of};
use crate::scalar::Scalar;
use crate::{Threads, Vectors};

/// Up to this size, a matrix goes to faer whole.
const SMALL: usize = 32;

/// `a = vectors diag(values) vectors*`, with the values ascending.
pub(crate) struct Eigh<T> {
    pub(crate) values: Counted<f64>,
    pub(crate) vectors: Matrix<T>,
}

/// `a = u diag(values) v*`, with the values descending.
pub(crate) struct Svd<T> {
    pub(crate) values: Counted<f64>,
    pub(crate) u: Matrix<T>,
    pub(crate) v: Matrix<T>,
}

/// Of the Hermitian matrix that has `a`'s lower or upper triangle.
pub(crate) fn eigh<T: Scalar>(a: Matrix<T>, lower: bool, threads: &mut dyn Threads) -> Option<Eigh<T>> {
    let size = a.rows;
    let mut a = Some(a.into_hermitian(lower)).filter(Matrix::is_finite)?;
    if size <= SMALL {
        let Eigh { values, vectors } = small::eigh(a.converted::<T::Double>())?;
        return Some(Eigh { values, vectors: vectors.converted() });
    }
    let unit = a.normalise();
    let (band, reflectors) = reduce::to_tridiagonal(a, threads);
    let (values, basis) = divide::eigh::<T::Part>(band, threads)?;
    let order = sorted(&values, |a, b| a.total_cmp(&b));
    let mut vectors = in_order(basis, &order, size, size);
    let stored = reflectors.stored.view().subrows(1, size - 1);
    multiply(stored, &reflectors.taus, vectors.view_mut().subrows_mut(1, size - 1), false, threads);
    Some(Eigh { values: Counted::collect(order.iter().map(|&at| values[at] * unit)), vectors })
}

/// Like [`eigh`], but a row with only its diagonal keeps its place, as in the TPU's Jacobi iteration. JAX pads blocks
/// with zeros and counts on that.
pub(crate) fn unsorted_eigh<T: Scalar>(a: Matrix<T>, lower: bool, threads: &mut dyn Threads) -> Option<Eigh<T>> {
    let (size, a) = (a.rows, Some(a.into_hermitian(lower)).filter(Matrix::is_finite)?);
    let is_coupled = |&column: &usize| (0..size).any(|row| row != column && !a[(row, column)].is_zero());
    let coupled: Vec<usize> = (0..size).filter(is_coupled).collect();
    let inner = Matrix::from_fn(coupled.len(), coupled.len(), |row, column| a[(coupled[row], coupled[column])]);
    let inner = eigh(inner, true, threads)?;
    let mut vectors = Matrix::identity(size, size);
    let mut values = Counted::collect((0..size).map(|at| a[(at, at)].widened().re));
    for (at, &column) in coupled.iter().enumerate() {
        values[column] = inner.values[at];
        coupled.iter().zip(inner.vectors.column(at)).for_each(|(&row, &entry)| vectors[(row, column)] = entry);
    }
    Some(Eigh { values, vectors })
}

/// `u` and `v` have no columns if they are not wanted.
pub(crate) fn svd<T: Scalar>(a: Matrix<T>, wanted: Vectors, threads: &mut dyn Threads) -> Option<Svd<T>> {
    let mut a = Some(a).filter(Matrix::is_finite)?;
    if a.rows.max(a.columns) <= SMALL || a.data.is_empty() {
        let Svd { values, u, v } = small::svd(a.converted::<T::Double>(), wanted)?;
        return Some(Svd { values, u: u.converted(), v: v.converted() });
    }
    if a.rows < a.columns {
        a = a.adjoint();
        let Svd { values, u, v } = svd(a, wanted, threads)?;
        return Some(Svd { values, u: v, v: u });
    }
    let unit = a.normalise();
    // Products make a tall matrix square much faster than the reduction would get through its rows.
    let is_tall = 2 * a.rows >= 3 * a.columns || a.columns <= SMALL;
    let mut found = if is_tall { svd_after_qr(a, wanted, threads) } else { svd_of_band(a, wanted, threads) }?;
    found.values.iter_mut().for_each(|value| *value *= unit);
    Some(found)
}

/// The columns of `u`, for a matrix with no more columns than rows.
fn left_columns<T>(a: &Matrix<T>, wanted: Vectors) -> usize {
    match wanted {
        Vectors::None => 0,
        Vectors::Thin => a.columns,
        Vectors::Full => a.rows,
    }
}

fn svd_after_qr<T: Scalar>(mut a: Matrix<T>, wanted: Vectors, threads: &mut dyn Threads) -> Option<Svd<T>> {
    let size = a.columns;
    let mut taus = Counted::filled(size, T::zero());
    qr(a.view_mut(), &mut taus, threads);
    let mut r = Matrix::filled(size, size, T::zero());
    (0..size).for_each(|at| r.column_mut(at)[..=at].copy_from_slice(&a.column(at)[..=at]));
    let inner = svd(r, wanted, threads)?;
    let mut u = Matrix::identity(a.rows, left_columns(&a, wanted));
    if wanted != Vectors::None {
        u.view_mut().get_mut(..size, ..size).copy_from(inner.u.view());
        multiply(a.view(), &taus, u.view_mut(), false, threads);
    }
    Some(Svd { u, ..inner })
}

fn svd_of_band<T: Scalar>(a: Matrix<T>, wanted: Vectors, threads: &mut dyn Threads) -> Option<Svd<T>> {
    let (rows, size, u_columns) = (a.rows, a.columns, left_columns(&a, wanted));
    let (band, [left, right]) = reduce::to_bidiagonal(a, threads);
    let (values, [u, v]) = divide::svd::<T::Part>(&band, threads)?;
    let order = sorted(&values, |a, b| b.total_cmp(&a));
    let values = Counted::collect(order.iter().map(|&at| values[at]));
    if wanted == Vectors::None {
        return Some(Svd { values, u: Matrix::identity(rows, 0), v: Matrix::identity(size, 0) });
    }
    let mut u = in_order(u, &order, rows, u_columns);
    multiply(left.stored.view().subrows(0, rows), &left.taus, u.view_mut(), false, threads);
    let mut v = in_order(v, &order, size, size);
    let stored = right.stored.view().subrows(1, size - 1);
    multiply(stored, &right.taus, v.view_mut().subrows_mut(1, size - 1), false, threads);
    Some(Svd { values, u, v })
}

/// The indices of the values in this order.
fn sorted(values: &[f64], compare: impl Fn(f64, f64) -> std::cmp::Ordering) -> Counted<usize> {
    let mut order = Counted::collect(0..values.len());
    order.sort_unstable_by(|&a, &b| compare(values[a], values[b]).then(a.cmp(&b)));
    order
}

/// An identity of this size, with the columns of `basis` in its corner.
fn in_order<T: Scalar>(basis: Matrix<T::Part>, order: &[usize], rows: usize, columns: usize) -> Matrix<T> {
    let mut whole = Matrix::identity(rows, columns);
    for (column, &at) in whole.view_mut().col_iter_mut().map(slice_of).zip(order) {
        column.iter_mut().zip(basis.column(at)).for_each(|(slot, entry)| *slot = T::of(entry.widened()));
    }
    whole
}
