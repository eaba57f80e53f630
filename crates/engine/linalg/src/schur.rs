//! The Schur form, which faer keeps private, by the shifted QR iteration.
//!
//! The shifts are LAPACK's for small matrices, so eigenvalues mostly come in the order that JAX gives them.

use std::ops::Range;

use num_complex::Complex64;

use crate::householder::{Reflector, hessenberg, multiply};
use crate::matrix::Matrix;
use crate::scalar::{Field, norm};
use crate::threads::Alone;

/// `a = vectors form vectors*`. For a real matrix, each complex pair is a 2 by 2 block with an even diagonal.
pub(crate) struct Schur<T> {
    pub(crate) form: Matrix<T>,
    pub(crate) vectors: Matrix<T>,
}

/// `None` for input that is not finite, or if the iteration does not converge.
pub(crate) fn schur<T: Field>(mut a: Matrix<T>) -> Option<Schur<T>> {
    let (size, unit) = (a.rows, a.is_finite().then(|| a.normalise())?);
    let (order, coupled) = isolate(&mut a);
    let (taus, mut vectors) = (hessenberg(&mut a, coupled), Matrix::identity(size, size));
    if size > 1 {
        let rest = vectors.view_mut().subrows_mut(1, size - 1);
        multiply(a.view().subrows(1, size - 1), &taus, rest, false, &mut Alone);
    }
    (2..size).for_each(|row| a.column_mut(row - 2)[row..].fill(T::zero()));

    let mut schur = Schur { form: a, vectors };
    let (mut end, mut sweeps) = (size, 0);
    while end > 0 {
        let start = schur.deflate(end);
        if end - start > if T::IS_COMPLEX { 1 } else { 2 } {
            sweeps += 1;
            if sweeps > 30 * size.max(10) {
                return None;
            }
            schur.sweep(start..end, sweeps);
            continue;
        }
        if end - start == 2 {
            schur.standardise(start);
        }
        (end, sweeps) = (start, 0);
    }
    schur.form.scale(unit);
    let mut vectors = schur.vectors.clone();
    for (row, &original) in order.iter().enumerate() {
        (0..size).for_each(|column| vectors[(original, column)] = schur.vectors[(row, column)]);
    }
    Some(Schur { vectors, ..schur })
}

/// Moves the rows and columns that already show an eigenvalue to the ends: the new order, and the range in between.
fn isolate<T: Field>(a: &mut Matrix<T>) -> (Vec<usize>, Range<usize>) {
    let (mut order, mut range): (Vec<_>, _) = ((0..a.rows).collect(), 0..a.rows);
    loop {
        let only_diagonal =
            |at: usize, entry: &dyn Fn(usize) -> T| range.clone().all(|other| other == at || entry(other).is_zero());
        let (from, to) = if let Some(row) = range.clone().rfind(|&row| only_diagonal(row, &|column| a[(row, column)])) {
            range.end -= 1;
            (row, range.end)
        } else if let Some(column) = range.clone().find(|&column| only_diagonal(column, &|row| a[(row, column)])) {
            range.start += 1;
            (column, range.start - 1)
        } else {
            return (order, range);
        };
        a.swap_rows(from, to);
        a.swap_columns(from, to);
        order.swap(from, to);
    }
}

/// The eigenvalues of `[[a, b], [c, d]]`, the one nearer to `d` first.
fn eigenvalues([a, b, c, d]: [Complex64; 4]) -> [Complex64; 2] {
    let half = (a - d) / 2.0;
    let root = (half * half + b * c).sqrt();
    let far = if (half.conj() * root).re < 0.0 { half - root } else { half + root };
    [if far == Complex64::ZERO { d } else { d - (b * c).fdiv(far) }, d + far]
}

impl<T: Field> Schur<T> {
    /// In the order of the diagonal; of a pair, the one above the real axis first.
    pub(crate) fn eigenvalues(&self) -> Vec<Complex64> {
        let mut values: Vec<_> = (0..self.form.rows).map(|at| self.form[(at, at)].widened()).collect();
        for at in (1..values.len()).filter(|&at| !self.form[(at, at - 1)].is_zero()) {
            values[at - 1].im = self.form[(at, at - 1)].abs().sqrt() * self.form[(at - 1, at)].abs().sqrt();
            values[at].im = -values[at - 1].im;
        }
        values
    }

    fn corner(&self, at: usize) -> [T; 4] {
        [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(row, column)| self.form[(at + row, at + column)])
    }

    /// Zeroes the last negligible entry under the diagonal, and returns its row.
    fn deflate(&mut self, end: usize) -> usize {
        let size = |row: usize, column: usize| self.form[(row, column)].l1_norm();
        let is_negligible = |&row: &usize| {
            let mut beside = size(row - 1, row - 1) + size(row, row);
            if beside == 0.0 {
                beside = size(row - 1, row.saturating_sub(2)) + if row + 1 < end { size(row + 1, row) } else { 0.0 };
            }
            size(row, row - 1) <= (f64::EPSILON * beside).max(f64::MIN_POSITIVE / f64::EPSILON)
        };
        let Some(row) = (1..end).rfind(is_negligible) else { return 0 };
        self.form[(row, row - 1)] = T::zero();
        row
    }

    /// The first column of `H - s`, or for a real matrix of `(H - s)(H - conj s)`.
    fn bulge(&self, Range { start, end }: Range<usize>, sweeps: usize) -> Vec<T> {
        let entry = |row: usize, column: usize| self.form[(row, column)].widened();
        let mut corner = self.corner(end - 2).map(T::widened);
        if sweeps.is_multiple_of(10) {
            // Some matrices, such as cyclic permutations, do not move under the usual shifts.
            let size = corner[2].l1_norm() + if T::IS_COMPLEX { 0.0 } else { entry(end - 2, end - 3).l1_norm() };
            let centre = corner[3] + 0.75 * size;
            corner = [centre, (-0.4375 * size).into(), size.into(), centre];
        }
        let [shift, _] = eigenvalues(corner);
        let [a, b, c, d] = self.corner(start).map(T::widened);
        if T::IS_COMPLEX {
            return vec![T::of(a - shift), T::of(c)];
        }
        let unit = (a - shift).l1_norm() + c.l1_norm();
        let first = (a - shift) / unit * (a - shift.conj()) + c / unit * b;
        [first, c / unit * (a + d - 2.0 * shift.re), c / unit * entry(start + 2, start + 1)].map(T::of).to_vec()
    }

    /// One implicit QR step: makes a bulge at the top of the block and chases it off the bottom.
    fn sweep(&mut self, block: Range<usize>, sweeps: usize) {
        let (size, mut bulge) = (self.form.rows, self.bulge(block.clone(), sweeps));
        let width = bulge.len();
        for at in block.start..block.end - 1 {
            let height = width.min(block.end - at);
            let x = if at == block.start { &mut bulge } else { &mut self.form.column_mut(at - 1)[at..at + height] };
            let reflector = Reflector::zeroing(x);
            x[1..].fill(T::zero());
            reflector.apply_left(&mut self.form, at, at..size, true);
            reflector.apply_right(&mut self.form, at, block.end.min(at + width + 1));
            reflector.apply_right(&mut self.vectors, at, size);
        }
    }

    /// Makes a real 2 by 2 block triangular if its eigenvalues are real, and else evens its diagonal.
    fn standardise(&mut self, at: usize) {
        let [a, b, c, d] = self.corner(at).map(T::re);
        if (a - d).powi(2) / 4.0 + b * c < 0.0 {
            if a != d {
                let (sin, cos) = (((d - a) / (b + c)).atan() / 2.0).sin_cos();
                self.rotate(at, [T::real(cos), T::real(sin)]);
            }
            let mean = T::real(a.midpoint(d));
            (self.form[(at, at)], self.form[(at + 1, at + 1)]) = (mean, mean);
        }
        // Rounding may have made the eigenvalues of an evened block real.
        let [a, b, c, d] = self.corner(at).map(T::re);
        let discriminant = (a - d).powi(2) / 4.0 + b * c;
        if discriminant >= 0.0 && c != 0.0 {
            self.rotate(at, [T::real((a - d) / 2.0 + discriminant.sqrt().copysign(a - d)), T::real(c)]);
            self.form[(at + 1, at)] = T::zero();
        }
    }

    /// Turns basis vectors `at` and `at + 1` so that the first points along `direction`.
    pub(crate) fn rotate(&mut self, at: usize, direction: [T; 2]) {
        let [cos, sin] = direction.map(|part| T::of(part.widened() / norm(&direction)));
        for column in at..self.form.columns {
            let pair = &mut self.form.column_mut(column)[at..];
            (pair[0], pair[1]) = (cos.conj() * pair[0] + sin.conj() * pair[1], cos * pair[1] - sin * pair[0]);
        }
        for a in [&mut self.form, &mut self.vectors] {
            for row in 0..a.rows {
                let (x, y) = (a[(row, at)], a[(row, at + 1)]);
                (a[(row, at)], a[(row, at + 1)]) = (x * cos + y * sin, y * cos.conj() - x * sin.conj());
            }
        }
    }
}
