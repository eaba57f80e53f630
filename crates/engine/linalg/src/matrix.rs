//! A column-major matrix, and what is done with views of any layout.

use std::ops::{Index, IndexMut};

use faer::linalg::matmul::matmul_with_conj;
use faer::{Accum, Conj, MatMut, MatRef, Par};
use tandem_tensor::Counted;

use crate::scalar::{Scalar, lanes, largest};
use crate::threads::{Alone, Threads, share};

/// A copy that transposes writes strips of this many columns, and reads so many rows of one at a time.
const STRIP: usize = 64;
const BAND: usize = 16;

#[derive(Clone)]
pub(crate) struct Matrix<T> {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) data: Counted<T>,
}

impl<T: Scalar> Matrix<T> {
    pub(crate) fn filled(rows: usize, columns: usize, value: T) -> Self {
        Self { rows, columns, data: Counted::filled(rows * columns, value) }
    }

    pub(crate) fn from_fn(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> T) -> Self {
        let data = Counted::new(rows * columns, || {
            let mut data = Vec::with_capacity(rows * columns);
            for column in 0..columns {
                for row in 0..rows {
                    data.push(entry(row, column));
                }
            }
            data
        });
        Self { rows, columns, data }
    }

    pub(crate) fn identity(rows: usize, columns: usize) -> Self {
        let mut identity = Self::filled(rows, columns, T::zero());
        (0..rows.min(columns)).for_each(|at| identity[(at, at)] = T::one());
        identity
    }

    pub(crate) fn copy_of(view: MatRef<'_, T>, threads: &mut dyn Threads) -> Self {
        let mut matrix = Self::filled(view.nrows(), view.ncols(), T::zero());
        copy(matrix.view_mut(), view, threads);
        matrix
    }

    pub(crate) fn adjoint(&self) -> Self {
        let mut adjoint = Self::copy_of(self.view().transpose(), &mut Alone);
        if T::IS_COMPLEX {
            adjoint.data.iter_mut().for_each(|value| *value = value.conj());
        }
        adjoint
    }

    /// Rows and columns both in reverse order.
    pub(crate) fn flipped(mut self) -> Self {
        self.data.reverse();
        self
    }

    /// The Hermitian matrix that has this one's lower or upper triangle.
    pub(crate) fn into_hermitian(self, lower: bool) -> Self {
        let mut full = self.adjoint();
        for at in 0..self.rows {
            let own = if lower { at..self.rows } else { 0..at };
            full.column_mut(at)[own.clone()].copy_from_slice(&self.column(at)[own]);
            full[(at, at)] = T::real(self[(at, at)].widened().re);
        }
        full
    }

    pub(crate) fn converted<U: Scalar>(&self) -> Matrix<U> {
        let data = Counted::collect(self.data.iter().map(|value| U::of(value.widened())));
        Matrix { rows: self.rows, columns: self.columns, data }
    }

    pub(crate) fn column(&self, column: usize) -> &[T] {
        &self.data[column * self.rows..][..self.rows]
    }

    pub(crate) fn column_mut(&mut self, column: usize) -> &mut [T] {
        &mut self.data[column * self.rows..][..self.rows]
    }

    pub(crate) fn swap_rows(&mut self, a: usize, b: usize) {
        (0..self.columns).for_each(|column| self.column_mut(column).swap(a, b));
    }

    pub(crate) fn swap_columns(&mut self, a: usize, b: usize) {
        (0..self.rows).for_each(|row| self.data.swap(a * self.rows + row, b * self.rows + row));
    }

    pub(crate) fn is_finite(&self) -> bool {
        self.data.iter().fold(true, |all, value| all & value.is_finite())
    }

    pub(crate) fn scale(&mut self, factor: f64) {
        self.data.iter_mut().for_each(|value| *value *= T::real(factor));
    }

    /// Divides by a power of two near the largest entry, so that no square overflows, and returns it.
    pub(crate) fn normalise(&mut self) -> f64 {
        let largest = largest(&self.data);
        let exponent = if largest > 0.0 { largest.log2() as i32 } else { 0 };
        let unit = 2f64.powi(exponent.clamp(-T::SAFE_EXPONENT, T::SAFE_EXPONENT));
        self.scale(1.0 / unit);
        unit
    }

    pub(crate) fn view(&self) -> MatRef<'_, T> {
        MatRef::from_column_major_slice(&self.data, self.rows, self.columns)
    }

    pub(crate) fn view_mut(&mut self) -> MatMut<'_, T> {
        MatMut::from_column_major_slice_mut(&mut self.data, self.rows, self.columns)
    }

    pub(crate) fn times(&self, rhs: MatRef<'_, T>) -> Self {
        let mut product = Self::filled(self.rows, rhs.ncols(), T::zero());
        matmul_with_conj(product.view_mut(), Accum::Replace, self.view(), Conj::No, rhs, Conj::No, T::one(), Par::Seq);
        product
    }
}

impl<T> Index<(usize, usize)> for Matrix<T> {
    type Output = T;

    fn index(&self, (row, column): (usize, usize)) -> &T {
        &self.data[column * self.rows + row]
    }
}

impl<T> IndexMut<(usize, usize)> for Matrix<T> {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut T {
        &mut self.data[column * self.rows + row]
    }
}

/// Subtracts `lhs` times `rhs`, or times its conjugate.
pub(crate) fn subtract_product<T: Scalar>(
    from: MatMut<'_, T>,
    lhs: MatRef<'_, T>,
    rhs: MatRef<'_, T>,
    conjugate: Conj,
) {
    matmul_with_conj(from, Accum::Add, lhs, Conj::No, rhs, conjugate, -T::one(), Par::Seq);
}

/// Strips of at most `width` columns, each with the index of its first.
pub(crate) fn strips<T>(matrix: MatMut<'_, T>, width: usize) -> impl Iterator<Item = (usize, MatMut<'_, T>)> {
    let columns = matrix.ncols();
    let mut rest = Some(matrix);
    (0..columns).step_by(width).map_while(move |first| {
        let (strip, later) = rest.take()?.split_at_col_mut(width.min(columns - first));
        rest = Some(later);
        Some((first, strip))
    })
}

pub(crate) fn copy<T: Scalar>(to: MatMut<'_, T>, from: MatRef<'_, T>, threads: &mut dyn Threads) {
    let (mut to, from) = if to.row_stride() == 1 { (to, from) } else { (to.transpose_mut(), from.transpose()) };
    let (rows, columns) = from.shape();
    let from = match from.try_as_row_major() {
        Some(from) if rows >= BAND && columns > 1 && to.row_stride() == 1 => from,
        _ => return to.copy_from(from),
    };
    share(threads, strips(to, STRIP), rows * columns / 2, |(left, strip)| {
        let mut columns: Vec<_> = strip.col_iter_mut().map(slice_of).collect();
        let width = columns.len();
        for top in (0..rows).step_by(BAND) {
            // The last band overlaps the one before it.
            let top = top.min(rows - BAND);
            let band: [&[T]; BAND] = lanes(|row| &from.row(top + row).as_slice()[left..][..width]);
            for (at, column) in columns.iter_mut().enumerate() {
                column[top..][..BAND].copy_from_slice(&lanes::<T, BAND>(|row| band[row][at]));
            }
        }
    });
}

/// A column of a column-major view.
#[inline(always)]
pub(crate) fn slice_of<T>(column: faer::ColMut<'_, T>) -> &mut [T] {
    column.try_as_col_major_mut().expect("the matrix is column-major").as_slice_mut()
}
