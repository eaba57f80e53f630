//! LU with partial pivoting, by halves, so that most work is in products.
//!
//! As in LAPACK, and not in faer, a zero pivot leaves its column as it is, so a singular matrix still has finite factors
//! and a determinant of 0.

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Conj, MatMut, MatRef};

use crate::Triangle;
use crate::matrix::{slice_of, strips, subtract_product};
use crate::scalar::{Scalar, divide, first_largest, subtract_multiple, vectorised};
use crate::threads::{Alone, Threads, product_nanoseconds, share, strip_width};
use crate::triangle::solve;

/// Panels of at most this many columns are factored one column at a time.
const PANEL: usize = 16;
const WIDEST_STRIP: usize = 128;

/// In place on a column-major matrix. `pivots` gets the row that each step swapped with.
pub(crate) fn lu<T: Scalar>(a: MatMut<'_, T>, pivots: &mut [usize], threads: &mut dyn Threads) {
    let steps = pivots.len();
    if a.ncols() <= PANEL || steps == 0 {
        return by_columns(a, pivots);
    }
    let half = if a.ncols() > steps { steps } else { (steps / 2).next_multiple_of(PANEL) };
    let (mut left, mut right) = a.split_at_col_mut(half);
    let (earlier, later) = pivots.split_at_mut(half);
    lu(left.rb_mut(), earlier, threads);
    eliminate(left.rb(), earlier, right.rb_mut(), threads);
    lu(right.get_mut(half.., ..), later, threads);
    let below = strips(left.get_mut(half.., ..), strip_width(half, WIDEST_STRIP));
    share(threads, below, half * later.len(), |(_, strip)| swap_rows(strip, later));
    later.iter_mut().for_each(|pivot| *pivot += half);
}

fn swap_rows<T>(a: MatMut<'_, T>, pivots: &[usize]) {
    for column in a.col_iter_mut().map(slice_of) {
        pivots.iter().enumerate().for_each(|(row, &pivot)| column.swap(row, pivot));
    }
}

/// Carries the steps that made `factored` over to the columns after it.
fn eliminate<T: Scalar>(factored: MatRef<'_, T>, pivots: &[usize], right: MatMut<'_, T>, threads: &mut dyn Threads) {
    let form = Triangle { left_side: true, lower: true, unit_diagonal: true, transpose: false, conjugate: false };
    let (corner, multipliers) = factored.split_at_row(pivots.len());
    let (rows, columns) = right.shape();
    let nanoseconds = product_nanoseconds::<T>([rows, columns, pivots.len()]);
    share(threads, strips(right, strip_width(columns, WIDEST_STRIP)), nanoseconds, |(_, mut strip)| {
        swap_rows(strip.rb_mut(), pivots);
        let (mut top, rest) = strip.split_at_row_mut(pivots.len());
        solve(corner, top.rb_mut(), form, &mut Alone);
        subtract_product(rest, multipliers, top.rb(), Conj::No);
    });
}

fn by_columns<T: Scalar>(mut a: MatMut<'_, T>, pivots: &mut [usize]) {
    vectorised(
        #[inline(always)]
        || {
            for (step, pivot) in pivots.iter_mut().enumerate() {
                let candidates = &slice_of(a.rb_mut().col_mut(step))[step..];
                *pivot = step + first_largest(candidates.iter().map(|value| value.l1_norm()));
                a.rb_mut().col_iter_mut().for_each(|column| slice_of(column).swap(step, *pivot));
                let diagonal = a[(step, step)];
                let (done, rest) = a.rb_mut().split_at_col_mut(step + 1);
                let multipliers = &mut slice_of(done.col_mut(step))[step + 1..];
                if !diagonal.is_zero() {
                    divide(multipliers, diagonal);
                }
                for column in rest.col_iter_mut().map(slice_of) {
                    let factor = column[step];
                    subtract_multiple(&mut column[step + 1..], multipliers, factor);
                }
            }
        },
    );
}
