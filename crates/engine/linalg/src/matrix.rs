//! A column-major matrix of real or complex doubles.

use std::ops::{Index, IndexMut};

use faer::{Accum, MatMut, MatRef, Par, traits::ComplexField};
use num_complex::{Complex64, ComplexFloat};
use num_traits::NumAssign;
use tandem_tensor::Counted;

pub(crate) trait Field: ComplexField<Real = f64> + ComplexFloat<Real = f64> + NumAssign + 'static {
    const IS_COMPLEX: bool;

    /// A real type takes the real part.
    fn of(value: Complex64) -> Self;

    fn real(value: f64) -> Self {
        Self::of(value.into())
    }

    fn widened(self) -> Complex64 {
        Complex64::new(self.re(), self.im())
    }
}

impl Field for f64 {
    const IS_COMPLEX: bool = false;

    fn of(value: Complex64) -> Self {
        value.re
    }
}

impl Field for Complex64 {
    const IS_COMPLEX: bool = true;

    fn of(value: Complex64) -> Self {
        value
    }
}

#[derive(Clone)]
pub(crate) struct Matrix<T> {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) data: Counted<T>,
}

impl<T: Field> Matrix<T> {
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
        Self::from_fn(rows, columns, |row, column| T::real((row == column).into()))
    }

    pub(crate) fn adjoint(&self) -> Self {
        Self::from_fn(self.columns, self.rows, |row, column| self[(column, row)].conj())
    }

    /// Rows and columns both in reverse order.
    pub(crate) fn flipped(mut self) -> Self {
        self.data.reverse();
        self
    }

    /// The Hermitian matrix that has this one's lower or upper triangle.
    pub(crate) fn hermitian(&self, lower: bool) -> Self {
        Self::from_fn(self.rows, self.rows, |row, column| match row == column {
            true => T::real(self[(row, row)].re()),
            false if (row > column) == lower => self[(row, column)],
            false => self[(column, row)].conj(),
        })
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
        self.data.iter().all(|value| value.is_finite())
    }

    pub(crate) fn scale(&mut self, factor: f64) {
        self.data.iter_mut().for_each(|value| *value *= T::real(factor));
    }

    /// Divides by a power of two near the largest entry, so that no square overflows, and returns it.
    pub(crate) fn normalise(&mut self) -> f64 {
        let largest = largest(&self.data);
        let unit = if largest > 0.0 { 2f64.powi((largest.log2() as i32).clamp(-1000, 1000)) } else { 1.0 };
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
        add_product(product.view_mut(), self.view(), rhs, 1.0);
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

pub(crate) fn add_product<T: Field>(sum: MatMut<'_, T>, lhs: MatRef<'_, T>, rhs: MatRef<'_, T>, factor: f64) {
    faer::linalg::matmul::matmul(sum, Accum::Add, lhs, rhs, T::real(factor), Par::Seq);
}

/// Of the real and imaginary parts.
pub(crate) fn largest<T: Field>(values: &[T]) -> f64 {
    values.iter().fold(0.0, |largest: f64, value| largest.max(value.re().abs()).max(value.im().abs()))
}

/// The Euclidean length, free of overflow and underflow.
pub(crate) fn norm<T: Field>(values: &[T]) -> f64 {
    let squares = |unit: f64| values.iter().map(|value| (value.widened() / unit).norm_sqr()).sum::<f64>();
    match largest(values) {
        0.0 | 1e-100..1e100 => squares(1.0).sqrt(),
        unit => unit * squares(unit).sqrt(),
    }
}

/// The position of the first of the largest sizes.
pub(crate) fn first_largest(sizes: &mut dyn Iterator<Item = f64>) -> usize {
    sizes.enumerate().reduce(|best, next| if next.1 > best.1 { next } else { best }).map_or(0, |(at, _)| at)
}

/// `1 / value`, which stays finite where the square of a complex number's size would not.
pub(crate) fn inverse<T: Field>(value: T) -> T {
    T::of(if T::IS_COMPLEX { value.widened().finv() } else { value.re().recip().into() })
}
