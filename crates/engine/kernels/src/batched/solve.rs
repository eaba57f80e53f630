//! Triangular solves, and the factorisations that lead to them.

use super::grid::Grid;
use crate::simd::Simd;

/// Solves `a x = b`.
#[inline(always)]
pub(super) fn triangular<V: Simd>(a: &Grid<V>, b: &Grid<V>, mut x: Grid<V>, lower: bool, unit_diagonal: bool) {
    let size = a.rows;
    for step in 0..size {
        let row = if lower { step } else { size - 1 - step };
        let known = if lower { 0..row } else { row + 1..size };
        for column in 0..b.columns {
            let mut rest = b[(row, column)];
            for at in known.clone() {
                rest = rest.minus_product(a[(row, at)], x[(at, column)]);
            }
            x[(row, column)] = if unit_diagonal { rest } else { rest / a[(row, row)] };
        }
    }
}

/// `info` with a failure at this step, in the lanes that have had none.
#[inline(always)]
fn failed_at<V: Simd>(info: V, step: usize) -> V {
    V::select(info.is_zero(), info.constant((step + 1) as f64), info)
}

/// Factors the lower triangle, and gives the size of the first leading minor that is not positive.
#[inline(always)]
pub(super) fn cholesky<V: Simd>(a: &Grid<V>, mut factor: Grid<V>, clears: bool) -> V {
    let zero = a.constant(0.0);
    let mut info = zero;
    for column in 0..a.columns {
        for row in 0..column {
            factor[(row, column)] = if clears { zero } else { a[(row, column)] };
        }
        for row in column..a.rows {
            let mut rest = a[(row, column)];
            for at in 0..column {
                rest = rest.minus_product(factor[(row, at)], factor[(column, at)]);
            }
            if row == column {
                info = V::select(zero.less(rest), info, failed_at(info, column));
                factor[(row, column)] = rest.sqrt();
            } else {
                factor[(row, column)] = rest / factor[(column, column)];
            }
        }
    }
    factor.spoil(info);
    info
}

/// LU with partial pivoting, in place. Gives the first step whose pivot is zero, which leaves its column as it is.
#[inline(always)]
pub(super) fn lu<V: Simd>(mut a: Grid<V>, mut pivots: Grid<V>) -> V {
    let mut info = a.constant(0.0);
    for step in 0..pivots.rows {
        let mut largest = a[(step, step)].abs();
        let mut pivot = a.constant((step + 1) as f64);
        for row in step + 1..a.rows {
            let size = a[(row, step)].abs();
            pivot = V::select(largest.less(size), a.constant((row + 1) as f64), pivot);
            largest = largest.max(size);
        }
        pivots[(step, 0)] = pivot;
        for row in step + 1..a.rows {
            let is_pivot = pivot.equal(a.constant((row + 1) as f64));
            for column in 0..a.columns {
                a.swap_where(is_pivot, (step, column), (row, column));
            }
        }

        let is_singular = a[(step, step)].is_zero();
        info = V::select(is_singular, failed_at(info, step), info);
        let divisor = V::select(is_singular, a.constant(1.0), a[(step, step)]);
        for row in step + 1..a.rows {
            let multiplier = a[(row, step)] / divisor;
            a[(row, step)] = multiplier;
            for column in step + 1..a.columns {
                a[(row, column)] = a[(row, column)].minus_product(multiplier, a[(step, column)]);
            }
        }
    }
    info
}
