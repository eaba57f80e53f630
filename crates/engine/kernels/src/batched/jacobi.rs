//! Eigenvalues and singular values by Jacobi's rotations, which take the same steps for every matrix.
//!
//! A lane that has converged turns by an angle of zero, so it does not matter how long the others take. Each routine
//! gives an `info` of 1, and results of NaN, for a matrix that is not finite.

use super::grid::{Grid, Space};
use super::householder;
use crate::simd::Simd;

/// Convergence is quadratic and takes under ten sweeps. Later ones could only move rounding errors about.
const MOST_SWEEPS: usize = 30;

struct Rotation<V> {
    tangent: V,
    sine: V,
    /// With this in place of the cosine, a small angle does not lengthen what it turns.
    half_tangent: V,
}

impl<V: Simd> Rotation<V> {
    /// The smallest that makes `[[first, coupling], [coupling, second]]` diagonal, if the coupling is above `least`.
    #[inline(always)]
    fn new(first: V, second: V, coupling: V, least: V) -> Option<Self> {
        let is_coupled = least.less(coupling.abs());
        if !V::any(is_coupled) {
            return None;
        }
        let one = first.constant(1.0);
        let ratio = (second - first) / (coupling + coupling);
        let tangent = one.times_sign_of(ratio) / (ratio.abs() + one.plus_product(ratio, ratio).sqrt());
        let tangent = V::select(is_coupled, tangent, first.constant(0.0));
        let secant = one.plus_product(tangent, tangent).sqrt();
        Some(Self { tangent, sine: tangent / secant, half_tangent: tangent / (one + secant) })
    }

    #[inline(always)]
    fn turn(&self, x: V, y: V) -> (V, V) {
        let towards_y = y.plus_product(self.half_tangent, x);
        let towards_x = x.minus_product(self.half_tangent, y);
        (x.minus_product(self.sine, towards_y), y.plus_product(self.sine, towards_x))
    }

    #[inline(always)]
    fn turn_columns(&self, a: &mut Grid<V>, p: usize, q: usize) {
        for row in 0..a.rows {
            (a[(row, p)], a[(row, q)]) = self.turn(a[(row, p)], a[(row, q)]);
        }
    }
}

/// Divides by a power of two near the largest entry, so that no square overflows. Gives that, and `info`.
#[inline(always)]
fn normalise<V: Simd>(a: &mut Grid<V>) -> (V, V) {
    let zero = a.constant(0.0);
    let mut largest = zero;
    let mut zero_if_finite = zero;
    for row in 0..a.rows {
        for column in 0..a.columns {
            largest = largest.max(a[(row, column)].abs());
            zero_if_finite = zero_if_finite.plus_product(a[(row, column)], zero);
        }
    }
    let unit = largest.power_of_two();
    let scale = a.constant(1.0) / unit;
    for row in 0..a.rows {
        for column in 0..a.columns {
            a[(row, column)] = a[(row, column)] * scale;
        }
    }
    (unit, V::select(zero_if_finite.is_zero(), zero, a.constant(1.0)))
}

/// A stable sort of the values, which takes along the columns of each matrix.
#[inline(always)]
fn sort<V: Simd>(values: &mut Grid<V>, ascending: bool, matrices: &mut [&mut Grid<V>]) {
    for end in (1..values.rows).rev() {
        for at in 0..end {
            let (first, second) = (values[(at, 0)], values[(at + 1, 0)]);
            let is_inverted = if ascending { second.less(first) } else { first.less(second) };
            values.swap_where(is_inverted, (at, 0), (at + 1, 0));
            for matrix in matrices.iter_mut() {
                for row in 0..matrix.rows {
                    matrix.swap_where(is_inverted, (row, at), (row, at + 1));
                }
            }
        }
    }
}

/// Of the symmetric matrix that has this lower triangle.
#[inline(always)]
pub(super) fn eigh<V: Simd>(lower: &Grid<V>, mut vectors: Grid<V>, mut values: Grid<V>, mut space: Space<V>) -> V {
    let size = lower.rows;
    let mut a = space.dense([size, size]);
    for row in 0..size {
        for column in 0..size {
            a[(row, column)] = lower[(row.max(column), row.min(column))];
        }
    }
    let (unit, info) = normalise(&mut a);
    vectors.set_to_identity();
    let zero = a.constant(0.0);
    let epsilon = zero.epsilon();
    for _ in 0..MOST_SWEEPS {
        let mut has_turned = false;
        for p in 0..size {
            for q in p + 1..size {
                let (first, second, coupling) = (a[(p, p)], a[(q, q)], a[(q, p)]);
                let least = epsilon * (a.constant(0.25) * (first * second).abs().sqrt()).max(epsilon);
                let Some(rotation) = Rotation::new(first, second, coupling, least) else { continue };
                has_turned = true;
                rotation.turn_columns(&mut a, p, q);
                rotation.turn_columns(&mut vectors, p, q);
                a[(p, p)] = first.minus_product(rotation.tangent, coupling);
                a[(q, q)] = second.plus_product(rotation.tangent, coupling);
                a[(q, p)] = V::select(rotation.tangent.is_zero(), coupling, zero);
                a[(p, q)] = a[(q, p)];
                for column in 0..size {
                    a[(p, column)] = a[(column, p)];
                    a[(q, column)] = a[(column, q)];
                }
            }
        }
        if !has_turned {
            break;
        }
    }
    for at in 0..size {
        values[(at, 0)] = a[(at, at)] * unit;
    }
    sort(&mut values, true, &mut [&mut vectors]);
    vectors.spoil(info);
    values.spoil(info);
    info
}

#[inline(always)]
fn dot<V: Simd>(a: &Grid<V>, p: usize, q: usize) -> V {
    let mut sum = a.constant(0.0);
    for row in 0..a.rows {
        sum = sum.plus_product(a[(row, p)], a[(row, q)]);
    }
    sum
}

/// Of a column, however short it is.
#[inline(always)]
fn length<V: Simd>(a: &Grid<V>, column: usize) -> V {
    let mut largest = a.constant(0.0);
    for row in 0..a.rows {
        largest = largest.max(a[(row, column)].abs());
    }
    let unit = largest.power_of_two();
    let mut squares = a.constant(0.0);
    for row in 0..a.rows {
        let entry = a[(row, column)] / unit;
        squares = squares.plus_product(entry, entry);
    }
    squares.sqrt() * unit
}

/// Of a matrix with no more columns than rows. `u` and `v` have no columns if they are not wanted.
///
/// Its columns are turned until they are orthogonal, which gives `v`, and their lengths are the values. `u` is the `q` of
/// their QR factorisation, which is orthogonal even where a length is zero.
#[inline(always)]
pub(super) fn svd<V: Simd>(
    tall: &Grid<V>,
    mut values: Grid<V>,
    mut u: Grid<V>,
    mut v: Grid<V>,
    mut space: Space<V>,
) -> V {
    let size = tall.columns;
    let wants_vectors = v.columns > 0;
    let mut a = space.dense([tall.rows, size]).copied_from(tall);
    let mut turns = space.dense([if wants_vectors { size } else { 0 }, size]);
    let (unit, info) = normalise(&mut a);
    turns.set_to_identity();
    let epsilon = unit.epsilon();
    for _ in 0..MOST_SWEEPS {
        let mut has_turned = false;
        for p in 0..size {
            for q in p + 1..size {
                let (first, second) = (dot(&a, p, p), dot(&a, q, q));
                let (p_length, q_length) = (first.sqrt(), second.sqrt());
                // A column that is only rounding error would shrink for ever, so a coupling that small is left.
                let least = epsilon * (p_length * q_length).max(epsilon * epsilon * p_length.max(q_length));
                let least = least.max(epsilon * epsilon * epsilon * epsilon);
                let Some(rotation) = Rotation::new(first, second, dot(&a, p, q), least) else { continue };
                has_turned |= V::any(a.constant(0.0).less(rotation.tangent.abs()));
                rotation.turn_columns(&mut a, p, q);
                rotation.turn_columns(&mut turns, p, q);
            }
        }
        if !has_turned {
            break;
        }
    }
    for at in 0..size {
        values[(at, 0)] = length(&a, at) * unit;
    }
    sort(&mut values, false, &mut [&mut a, &mut turns]);
    values.spoil(info);
    if !wants_vectors {
        return info;
    }

    let mut taus = space.dense([size, 1]);
    householder::qr(&mut a, &mut taus);
    householder::product(&a, &taus, &mut u);
    for column in 0..size {
        for row in 0..u.rows {
            u[(row, column)] = u[(row, column)].times_sign_of(a[(column, column)]);
        }
    }
    v = v.copied_from(&turns);
    u.spoil(info);
    v.spoil(info);
    info
}
