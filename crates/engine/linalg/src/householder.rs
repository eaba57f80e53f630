//! Factorisations by Householder reflectors, stored as LAPACK stores them: `H = I - tau v v*`, where `v` starts with an
//! implied 1 and goes on in the entries that the reflector zeroed.

use std::ops::Range;

use tandem_tensor::Counted;

use crate::matrix::{Field, Matrix, add_product, first_largest, inverse, norm};

/// How many reflectors are applied at once, through matrix products.
const BLOCK: usize = 32;

pub(crate) struct Reflector<T> {
    tau: T,
    /// With its leading 1.
    vector: Counted<T>,
}

impl<T: Field> Reflector<T> {
    /// The reflector whose adjoint leaves only a real first entry of `x`. That entry and the vector replace `x`.
    pub(crate) fn zeroing(x: &mut [T]) -> Self {
        let (first, mut tau) = (x[0], T::zero());
        if first.im() != 0.0 || x[1..].iter().any(|value| !value.is_zero()) {
            let length = -norm(x).copysign(first.re());
            let factor = inverse(first - T::real(length));
            x[1..].iter_mut().for_each(|value| *value *= factor);
            (x[0], tau) = (T::real(length), T::of((length - first.widened()) / length));
        }
        Self::stored(x, tau)
    }

    fn stored(x: &[T], tau: T) -> Self {
        let mut vector = Counted::copy_of(x);
        vector[0] = T::one();
        Self { tau, vector }
    }

    /// Multiplies these columns, from row `start` on, by the reflector or its adjoint.
    pub(crate) fn apply_left(&self, a: &mut Matrix<T>, start: usize, columns: Range<usize>, adjoint: bool) {
        let tau = if adjoint { self.tau.conj() } else { self.tau };
        for column in columns.filter(|_| !tau.is_zero()) {
            let column = &mut a.column_mut(column)[start..];
            let weight = tau * column.iter().zip(self.vector.iter()).fold(T::zero(), |sum, (&x, v)| sum + v.conj() * x);
            column.iter_mut().zip(self.vector.iter()).for_each(|(x, &v)| *x -= v * weight);
        }
    }

    /// Multiplies the first `rows` rows, from column `start` on, by the reflector on their right.
    pub(crate) fn apply_right(&self, a: &mut Matrix<T>, start: usize, rows: usize) {
        if self.tau.is_zero() {
            return;
        }
        let mut weights = Counted::filled(rows, T::zero());
        for (column, &v) in (start..).zip(self.vector.iter()) {
            weights.iter_mut().zip(a.column(column)).for_each(|(weight, &x)| *weight += x * v);
        }
        for (column, v) in (start..).zip(self.vector.iter()) {
            let factor = self.tau * v.conj();
            a.column_mut(column).iter_mut().zip(weights.iter()).for_each(|(x, &weight)| *x -= weight * factor);
        }
    }
}

/// Multiplies the columns of `c` from `first` on by the product of reflectors that start at rows `start`, `start + 1`,
/// ..., or by its adjoint.
fn apply_block<T: Field>(block: &[Reflector<T>], start: usize, c: &mut Matrix<T>, first: usize, adjoint: bool) {
    let (count, rows, columns) = (block.len(), c.rows - start, c.columns - first);
    if count < BLOCK / 4 || columns < BLOCK / 4 {
        for step in (0..count).map(|step| if adjoint { step } else { count - 1 - step }) {
            block[step].apply_left(c, start + step, first..first + columns, adjoint);
        }
        return;
    }
    // The product is `I - V T V*` for an upper triangular `T`.
    let v =
        Matrix::from_fn(rows, count, |row, step| row.checked_sub(step).map_or(T::zero(), |at| block[step].vector[at]));
    let v_adjoint = v.adjoint();
    let (overlaps, mut t) = (v_adjoint.times(v.view()), Matrix::filled(count, count, T::zero()));
    for (step, Reflector { tau, .. }) in block.iter().enumerate() {
        for row in 0..step {
            t[(row, step)] = -*tau * (row..step).fold(T::zero(), |sum, at| sum + t[(row, at)] * overlaps[(at, step)]);
        }
        t[(step, step)] = *tau;
    }
    let weights = v_adjoint.times(c.view().submatrix(start, first, rows, columns));
    let weights = if adjoint { t.adjoint() } else { t }.times(weights.view());
    add_product(c.view_mut().submatrix_mut(start, first, rows, columns), v.view(), weights.view(), -1.0);
}

/// QR in place, returning the taus.
pub(crate) fn qr<T: Field>(a: &mut Matrix<T>) -> Vec<T> {
    let (steps, mut taus) = (a.rows.min(a.columns), Vec::new());
    for start in (0..steps).step_by(BLOCK) {
        let (end, mut block) = (steps.min(start + BLOCK), Vec::new());
        for step in start..end {
            let reflector = Reflector::zeroing(&mut a.column_mut(step)[step..]);
            reflector.apply_left(a, step, step + 1..end, true);
            taus.push(reflector.tau);
            block.push(reflector);
        }
        apply_block(&block, start, a, end, true);
    }
    taus
}

/// QR in place that takes the `leading` columns first and then always the longest: the taus and the columns' order.
pub(crate) fn pivoted_qr<T: Field>(a: &mut Matrix<T>, leading: &[bool]) -> (Vec<T>, Counted<usize>) {
    let mut order = Counted::collect(0..a.columns);
    let mut taus = Vec::new();
    let mut fixed = 0;
    for column in (0..a.columns).filter(|&column| leading[column]) {
        a.swap_columns(fixed, column);
        order.swap(fixed, column);
        fixed += 1;
    }
    for step in 0..a.rows.min(a.columns) {
        if step >= fixed {
            let longest = step + first_largest(&mut (step..a.columns).map(|column| norm(&a.column(column)[step..])));
            a.swap_columns(step, longest);
            order.swap(step, longest);
        }
        let reflector = Reflector::zeroing(&mut a.column_mut(step)[step..]);
        reflector.apply_left(a, step, step + 1..a.columns, true);
        taus.push(reflector.tau);
    }
    (taus, order)
}

/// Multiplies `c` on the left by the product of the reflectors stored `below` rows under `a`'s diagonal, or its adjoint.
pub(crate) fn multiply<T: Field>(a: &Matrix<T>, taus: &[T], below: usize, c: &mut Matrix<T>, adjoint: bool) {
    let blocks = taus.len().div_ceil(BLOCK);
    for start in (0..blocks).map(|at| BLOCK * if adjoint { at } else { blocks - 1 - at }) {
        let steps = start..taus.len().min(start + BLOCK);
        let block: Vec<_> = steps.map(|step| Reflector::stored(&a.column(step)[step + below..], taus[step])).collect();
        apply_block(&block, start + below, c, 0, adjoint);
    }
}

/// Reduces the rows and columns in `range` to upper Hessenberg form in place, returning the taus.
pub(crate) fn hessenberg<T: Field>(a: &mut Matrix<T>, range: Range<usize>) -> Vec<T> {
    let mut taus = vec![T::zero(); a.rows.saturating_sub(1)];
    for (step, tau) in taus.iter_mut().enumerate().take(range.end.saturating_sub(1)).skip(range.start) {
        let reflector = Reflector::zeroing(&mut a.column_mut(step)[step + 1..range.end]);
        reflector.apply_right(a, step + 1, range.end);
        reflector.apply_left(a, step + 1, step + 1..a.columns, true);
        *tau = reflector.tau;
    }
    taus
}
