//! QR by reflectors `I - tau v v'`, where `v` starts with an implied 1 and goes on in the entries that it zeroed.

use super::grid::Grid;
use crate::simd::Simd;

/// In place.
#[inline(always)]
pub(super) fn qr<V: Simd>(a: &mut Grid<V>, taus: &mut Grid<V>) {
    for step in 0..taus.rows {
        let tau = zero_below(a, step);
        taus[(step, 0)] = tau;
        for column in step + 1..a.columns {
            let weight = tau * overlap(a, step, a, column);
            a[(step, column)] = a[(step, column)] - weight;
            for row in step + 1..a.rows {
                a[(row, column)] = a[(row, column)].minus_product(a[(row, step)], weight);
            }
        }
    }
}

/// The first columns of the product of the reflectors.
#[inline(always)]
pub(super) fn product<V: Simd>(reflectors: &Grid<V>, taus: &Grid<V>, q: &mut Grid<V>) {
    q.set_to_identity();
    for step in (0..taus.rows).rev() {
        for column in step..q.columns {
            let weight = taus[(step, 0)] * overlap(reflectors, step, q, column);
            q[(step, column)] = q[(step, column)] - weight;
            for row in step + 1..q.rows {
                q[(row, column)] = q[(row, column)].minus_product(reflectors[(row, step)], weight);
            }
        }
    }
}

/// The dot product of a reflector's vector and a column of `x`.
#[inline(always)]
fn overlap<V: Simd>(reflectors: &Grid<V>, step: usize, x: &Grid<V>, column: usize) -> V {
    let mut sum = x[(step, column)];
    for row in step + 1..x.rows {
        sum = sum.plus_product(reflectors[(row, step)], x[(row, column)]);
    }
    sum
}

/// Makes the reflector of a column, and gives its tau. That is 0 if there is nothing to zero.
#[inline(always)]
fn zero_below<V: Simd>(a: &mut Grid<V>, step: usize) -> V {
    let zero = a.constant(0.0);
    let diagonal = a[(step, step)];
    let mut largest = diagonal.abs();
    let mut below = zero;
    for row in step + 1..a.rows {
        largest = largest.max(a[(row, step)].abs());
        below = below + a[(row, step)].abs();
    }
    let is_done = below.is_zero();

    // In this unit, no square overflows or vanishes.
    let unit = largest.power_of_two();
    let scale = a.constant(1.0) / unit;
    let mut squares = zero;
    for row in step..a.rows {
        let entry = a[(row, step)] * scale;
        squares = squares.plus_product(entry, entry);
    }
    let length = squares.sqrt().times_sign_of(diagonal);
    let first = diagonal * scale + length;
    for row in step + 1..a.rows {
        a[(row, step)] = V::select(is_done, a[(row, step)], a[(row, step)] * scale / first);
    }
    a[(step, step)] = V::select(is_done, diagonal, length.negated() * unit);
    V::select(is_done, zero, first / length)
}
