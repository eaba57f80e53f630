//! Reducing a Hermitian matrix to three diagonals, and solving with three diagonals.

use tandem_tensor::Charge;

use crate::householder::hessenberg;
use crate::matrix::Matrix;
use crate::scalar::{Field, inverse, largest};

/// Replaces one triangle of `a` by the diagonals and the reflectors. Returns the diagonal, its neighbour and the taus.
pub(crate) fn reduce<T: Field>(a: &mut Matrix<T>, lower: bool) -> [Vec<T>; 3] {
    if !lower {
        // From the upper triangle, the same steps start at the last column.
        let mut flipped = a.clone().flipped();
        let mut vectors = reduce(&mut flipped, true);
        vectors.iter_mut().for_each(|vector| vector.reverse());
        *a = flipped.flipped();
        return vectors;
    }
    let (size, mut full) = (a.rows, a.clone().into_hermitian(true));
    let taus = hessenberg(&mut full, 0..size);
    for column in 0..size {
        a.column_mut(column)[column..].copy_from_slice(&full.column(column)[column..]);
        a[(column, column)] = T::real(full[(column, column)].re());
    }
    let diagonal = |below: usize| (below..size).map(|row| a[(row, row - below)]).collect();
    [diagonal(0), diagonal(1), taus]
}

/// Overwrites `b` with the solution, by elimination with partial pivoting. The first entry of `lower` and the last of
/// `upper` are not used. Returns the row, from 1, of a zero pivot, or else 0.
///
/// With an `epsilon`, pivots that are that small beside the largest entry are raised, so that the solution is finite.
pub(crate) fn solve<T: Field>([lower, diagonal, upper]: [&[T]; 3], b: &mut Matrix<T>, epsilon: Option<f64>) -> usize {
    let size = b.rows;
    let _charge = Charge::of::<[T; 3]>(size);
    // Each row of U, from its diagonal on.
    let mut rows: Vec<[T; 3]> = Vec::with_capacity(size);
    let right_of = |row: usize| if row + 1 < size { upper[row] } else { T::zero() };
    let Some(mut current) = diagonal.first().map(|&first| [first, right_of(0), T::zero()]) else { return 0 };
    for row in 1..size {
        let mut next = [lower[row], diagonal[row], right_of(row)];
        if next[0].l1_norm() > current[0].l1_norm() {
            std::mem::swap(&mut current, &mut next);
            b.swap_rows(row - 1, row);
        }
        let factor = if next[0].is_zero() { T::zero() } else { next[0] / current[0] };
        for column in 0..b.columns {
            let above = b[(row - 1, column)];
            b[(row, column)] -= factor * above;
        }
        rows.push(current);
        current = [next[1] - factor * current[1], next[2] - factor * current[2], T::zero()];
    }
    rows.push(current);

    if let Some(epsilon) = epsilon {
        let least = (epsilon * largest(rows.as_flattened())).max(f64::from(f32::MIN_POSITIVE) / epsilon);
        for [pivot, ..] in rows.iter_mut().filter(|row| row[0].abs() < least) {
            *pivot += T::real(least.copysign(pivot.re()));
        }
    } else if let Some(row) = rows.iter().position(|row| row[0].is_zero()) {
        return row + 1;
    }
    for column in 0..b.columns {
        let mut later = [T::zero(); 2];
        for (x, row) in b.column_mut(column).iter_mut().zip(&rows).rev() {
            *x = (*x - row[1] * later[0] - row[2] * later[1]) * inverse(row[0]);
            later = [*x, later[0]];
        }
    }
    0
}
