//! Triangular solves and the factorisations that lead to them. Each halves its matrix, so most work is in products.

use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_unit_lower_triangular_in_place};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, Par};

use crate::matrix::{Field, Matrix, add_product, first_largest, inverse};

/// Panels of at most this many columns are factored one column at a time.
const PANEL: usize = 16;

/// How a triangular solve reads its matrix `a`.
#[derive(Clone, Copy, Debug)]
pub struct Triangle {
    /// Solves `a x = b` if set, else `x a = b`.
    pub left_side: bool,
    pub lower: bool,
    pub unit_diagonal: bool,
    pub transpose: bool,
    pub conjugate: bool,
}

/// Overwrites `b` with the solution.
pub(crate) fn triangular<T: Field>(a: &mut Matrix<T>, b: &mut Matrix<T>, form: Triangle) {
    if form.conjugate {
        a.data.iter_mut().for_each(|value| *value = value.conj());
    }
    // Transposing and reversing the views turns every form into a lower triangle on the left.
    let is_transposed = form.transpose == form.left_side;
    let a = if is_transposed { a.view().transpose() } else { a.view() };
    let b = if form.left_side { b.view_mut() } else { b.view_mut().transpose_mut() };
    let (a, b) = if form.lower == is_transposed { (a.reverse_rows_and_cols(), b.reverse_rows_mut()) } else { (a, b) };
    if form.unit_diagonal {
        solve_unit_lower_triangular_in_place(a, b, Par::Seq);
    } else {
        solve_lower_triangular_in_place(a, b, Par::Seq);
    }
}

/// LU with partial pivoting, in place: the row that each step swapped with. As in LAPACK, and not in faer, a zero pivot
/// leaves its column as it is, so a singular matrix still has finite factors and a determinant of 0.
pub(crate) fn lu<T: Field>(a: &mut Matrix<T>) -> Vec<usize> {
    let (mut pivots, steps) = (Vec::new(), a.rows.min(a.columns));
    lu_columns(a, 0, steps, &mut pivots);
    eliminate(a.view_mut(), steps);
    pivots
}

fn lu_columns<T: Field>(a: &mut Matrix<T>, start: usize, end: usize, pivots: &mut Vec<usize>) {
    if end - start > PANEL {
        let (middle, rows) = (start.midpoint(end), a.rows);
        lu_columns(a, start, middle, pivots);
        eliminate(a.view_mut().submatrix_mut(start, start, rows - start, end - start), middle - start);
        return lu_columns(a, middle, end, pivots);
    }
    for step in start..end {
        let pivot = step + first_largest(&mut a.column(step)[step..].iter().map(|value| value.l1_norm()));
        pivots.push(pivot);
        a.swap_rows(step, pivot);
        let (rows, diagonal) = (a.rows, a[(step, step)]);
        let (done, rest) = a.data[..end * rows].split_at_mut((step + 1) * rows);
        let multipliers = &mut done[step * rows + step + 1..];
        if !diagonal.is_zero() {
            let factor = inverse(diagonal);
            multipliers
                .iter_mut()
                .for_each(|value| *value = if T::IS_COMPLEX { *value * factor } else { *value / diagonal });
        }
        for column in rest.chunks_exact_mut(rows) {
            let factor = column[step];
            column[step + 1..]
                .iter_mut()
                .zip(&*multipliers)
                .for_each(|(value, &multiplier)| *value -= multiplier * factor);
        }
    }
}

/// Carries the first `done` steps of an LU factorisation over to the columns after them.
fn eliminate<T: Field>(a: MatMut<'_, T>, done: usize) {
    let (factored, mut right, below, rest) = a.split_at_mut(done, done);
    if right.ncols() > 0 {
        solve_unit_lower_triangular_in_place(factored.rb(), right.rb_mut(), Par::Seq);
        add_product(rest, below.rb(), right.rb(), -1.0);
    }
}

/// The Cholesky factor of the Hermitian matrix that has `a`'s lower or upper triangle, with zeros in the other; or else
/// the size of the first leading minor that is not positive.
pub(crate) fn cholesky<T: Field>(a: &Matrix<T>, lower: bool) -> Result<Matrix<T>, usize> {
    let mut factor = a.hermitian(lower);
    cholesky_columns(&mut factor, 0, a.rows)?;
    (0..a.rows).for_each(|column| factor.column_mut(column)[..column].fill(T::zero()));
    Ok(if lower { factor } else { factor.adjoint() })
}

fn cholesky_columns<T: Field>(a: &mut Matrix<T>, start: usize, end: usize) -> Result<(), usize> {
    let size = a.rows;
    if end - start > PANEL {
        let middle = start.midpoint(end);
        cholesky_columns(a, start, middle)?;
        let adjoint =
            Matrix::from_fn(middle - start, end - middle, |row, column| a[(middle + column, start + row)].conj());
        let both = a.view_mut().submatrix_mut(middle, start, size - middle, end - start);
        let (done, rest) = both.split_at_col_mut(middle - start);
        add_product(rest, done.rb(), adjoint.view(), -1.0);
        return cholesky_columns(a, middle, end);
    }
    for step in start..end {
        let square = a[(step, step)].re();
        if square <= 0.0 || square.is_nan() {
            return Err(step + 1);
        }
        let (done, rest) = a.data[..end * size].split_at_mut((step + 1) * size);
        let (pivot, root) = (&mut done[step * size..], square.sqrt());
        pivot[step + 1..].iter_mut().for_each(|value| *value = T::of(value.widened() / root));
        pivot[step] = T::real(root);
        for (at, column) in (step + 1..).zip(rest.chunks_exact_mut(size)) {
            let factor = pivot[at].conj();
            column[at..].iter_mut().zip(&pivot[at..]).for_each(|(value, &entry)| *value -= entry * factor);
        }
    }
    Ok(())
}
