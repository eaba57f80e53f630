//! Triangular solves and Cholesky's factorisation, in place on views of any layout.

use faer::linalg::matmul::triangular::{BlockStructure, matmul_with_conj};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place_with_conj, solve_unit_lower_triangular_in_place_with_conj,
};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Conj, MatMut, MatRef, Par};

use crate::Triangle;
use crate::matrix::{strips, subtract_product};
use crate::scalar::{Scalar, divide, subtract_multiple, vectorised};
use crate::threads::{Threads, product_nanoseconds, share, strip_width};

/// Matrices up to this size are factored one column at a time.
const SMALL: usize = 16;
const WIDEST_STRIP: usize = 192;

/// Overwrites `b` with the solution. Each strip of right-hand sides is a task.
pub(crate) fn solve<T: Scalar>(a: MatRef<'_, T>, b: MatMut<'_, T>, form: Triangle, threads: &mut dyn Threads) {
    // Transposing and reversing the views turns every form into a lower triangle on the left.
    let is_transposed = form.transpose == form.left_side;
    let a = if is_transposed { a.transpose() } else { a };
    let b = if form.left_side { b } else { b.transpose_mut() };
    let (a, b) = if form.lower == is_transposed { (a.reverse_rows_and_cols(), b.reverse_rows_mut()) } else { (a, b) };
    let conjugate = if form.conjugate { Conj::Yes } else { Conj::No };
    let (size, columns) = b.shape();
    let nanoseconds = product_nanoseconds::<T>([size, size, columns]);
    share(threads, strips(b, strip_width(columns, WIDEST_STRIP)), nanoseconds, |(_, strip)| {
        if form.unit_diagonal {
            solve_unit_lower_triangular_in_place_with_conj(a, conjugate, strip, Par::Seq);
        } else {
            solve_lower_triangular_in_place_with_conj(a, conjugate, strip, Par::Seq);
        }
    });
}

/// Overwrites the lower triangle of a Hermitian matrix with its factor, by halves, so that most work is in products. The
/// error is the size of the first leading minor that is not positive.
pub(crate) fn cholesky<T: Scalar>(a: MatMut<'_, T>, threads: &mut dyn Threads) -> Result<(), usize> {
    if a.nrows() <= SMALL {
        return vectorised(
            #[inline(always)]
            || cholesky_by_columns(a),
        );
    }
    let half = (a.nrows() / 2).next_multiple_of(SMALL);
    let (mut first, _, mut below, mut last) = a.split_at_mut(half, half);
    cholesky(first.rb_mut(), threads)?;
    let form = Triangle { left_side: false, lower: true, unit_diagonal: false, transpose: true, conjugate: true };
    solve(first.rb(), below.rb_mut(), form, threads);
    subtract_square(last.rb_mut(), below.rb(), threads);
    cholesky(last, threads).map_err(|minor| half + minor)
}

/// Subtracts `x x*` from the lower triangle of `a`.
fn subtract_square<T: Scalar>(a: MatMut<'_, T>, x: MatRef<'_, T>, threads: &mut dyn Threads) {
    use BlockStructure::{Rectangular, TriangularLower};
    let (size, depth) = x.shape();
    let nanoseconds = product_nanoseconds::<T>([size, size, depth]) / 2;
    // The strips are of unequal length, so they are narrow enough to even out.
    let width = strip_width(size, (size / 4).clamp(1, WIDEST_STRIP));
    share(threads, strips(a, width), nanoseconds, |(first, strip)| {
        let (corner, below) = strip.get_mut(first.., ..).split_at_row_mut(width.min(size - first));
        let (own, later) = x.get(first.., ..).split_at_row(corner.nrows());
        let (rhs, factor) = (own.transpose(), -T::one());
        #[rustfmt::skip]
        matmul_with_conj(
            corner, TriangularLower, Accum::Add, own, Rectangular, Conj::No, rhs, Rectangular, Conj::Yes, factor, Par::Seq,
        );
        subtract_product(below, later, rhs, Conj::Yes);
    });
}

#[inline(always)]
fn cholesky_by_columns<T: Scalar>(mut a: MatMut<'_, T>) -> Result<(), usize> {
    let size = a.nrows();
    let mut columns = [[T::zero(); SMALL]; SMALL];
    for step in 0..size {
        let mut column = [T::zero(); SMALL];
        (step..size).for_each(|row| column[row] = a[(row, step)]);
        columns[..step].iter().for_each(|earlier| subtract_multiple(&mut column, earlier, earlier[step].conj()));
        let square = column[step].widened().re;
        if square <= 0.0 || square.is_nan() {
            return Err(step + 1);
        }
        let root = square.sqrt();
        divide(&mut column, T::real(root));
        column[step] = T::real(root);
        (step..size).for_each(|row| a[(row, step)] = column[row]);
        columns[step] = column;
    }
    Ok(())
}
