//! The product of two grids, in tiles whose sums stay in registers.

use super::grid::Grid;
use crate::simd::Simd;

#[inline(always)]
pub(super) fn multiply<V: Simd>(a: &Grid<V>, b: &Grid<V>, product: &mut Grid<V>) {
    for row in (0..a.rows / 2).map(|pair| 2 * pair) {
        band::<V, 2>(a, b, product, row);
    }
    if a.rows % 2 == 1 {
        band::<V, 1>(a, b, product, a.rows - 1);
    }
}

#[inline(always)]
fn band<V: Simd, const ROWS: usize>(a: &Grid<V>, b: &Grid<V>, product: &mut Grid<V>, top: usize) {
    for left in (0..b.columns / 4).map(|tile| 4 * tile) {
        tile::<V, ROWS, 4>(a, b, product, top, left);
    }
    for left in b.columns / 4 * 4..b.columns {
        tile::<V, ROWS, 1>(a, b, product, top, left);
    }
}

#[inline(always)]
fn tile<V: Simd, const ROWS: usize, const COLUMNS: usize>(
    a: &Grid<V>,
    b: &Grid<V>,
    product: &mut Grid<V>,
    top: usize,
    left: usize,
) {
    assert!(top + ROWS <= a.rows && left + COLUMNS <= b.columns && a.columns == b.rows);
    let mut sums = [[a.constant(0.0); COLUMNS]; ROWS];
    for step in 0..a.columns {
        for (row, sums) in sums.iter_mut().enumerate() {
            for (column, sum) in sums.iter_mut().enumerate() {
                // SAFETY: the assertion covers these indices.
                let (x, y) = unsafe { (a.get_unchecked(top + row, step), b.get_unchecked(step, left + column)) };
                *sum = sum.plus_product(x, y);
            }
        }
    }
    for (row, sums) in sums.iter().enumerate() {
        for (column, &sum) in sums.iter().enumerate() {
            product[(top + row, left + column)] = sum;
        }
    }
}
