//! Joins the decompositions of two halves.
//!
//! For eigenvalues the matrix in between is `diag(values) + z z'`. For singular values it is `diag(values)`, with `z` in
//! place of the row of one value that is zero. A column whose `z` is negligible, or can be made so by a rotation, is
//! done already: it is deflated. The others get their values from the secular equation, and their vectors by a product.

use faer::MatMut;
use faer::reborrow::ReborrowMut;
use tandem_tensor::{Charge, Counted};

use super::secular::Equation;
use super::sorted;
use crate::Threads;
use crate::matrix::{Matrix, slice_of};
use crate::scalar::{Scalar, largest, norm, vectorised};
use crate::threads::{product_nanoseconds, share, strip_width};

const WIDEST_STRIP: usize = 96;
/// The row of `z` cannot be deflated. This much in it changes nothing, and is far from underflow in the equation.
const LEAST_PIVOT: f64 = 1e-50;

pub(super) struct Coupling<'a> {
    pub(super) values: &'a mut [f64],
    pub(super) z: Counted<f64>,
    /// The first row and column of the second half.
    pub(super) split: usize,
}

/// A column that is not deflated.
#[derive(Clone, Copy)]
struct Kept {
    column: usize,
    /// Whether it may be other than zero in the rows of each half.
    halves: [bool; 2],
}

/// A power of four near `size`, by which values and their roots divide exactly.
fn unit_near(size: f64) -> f64 {
    4f64.powi(((size.log2() / 2.0) as i32).clamp(-500, 500))
}

pub(super) fn merge_eigenvalues<R: Scalar>(mut coupling: Coupling, vectors: MatMut<'_, R>, threads: &mut dyn Threads) {
    let _charge = Charge::of::<[Kept; 2]>(coupling.values.len());
    let length = norm(&coupling.z);
    let size = largest(coupling.values).max(length * length);
    let tolerance = R::EPSILON * size;
    let order = sorted(coupling.values, |a, b| a.total_cmp(&b));
    let candidates = order.iter().copied().filter(|&at| coupling.z[at].abs() * length > tolerance).collect();
    let mut bases = [vectors];
    let kept = coupling.deflate_close_values(candidates, tolerance, &mut bases);
    if kept.is_empty() {
        return;
    }

    let unit = unit_near(size);
    let equation = coupling.equation::<R, false>(&kept, [unit, unit.sqrt()], threads);
    kept.iter().enumerate().for_each(|(root, kept)| coupling.values[kept.column] = equation.value(root) * unit);
    let [vectors] = bases;
    turn(vectors, coupling.split, &kept, threads, &|root, vector| equation.vector(root, vector));
}

pub(super) fn merge_singular_values<R: Scalar>(
    mut coupling: Coupling,
    mut bases: [MatMut<'_, R>; 2],
    threads: &mut dyn Threads,
) {
    let count = coupling.values.len();
    let _charge = Charge::of::<[Kept; 2]>(count);
    let middle = coupling.split - 1;
    let size = largest(coupling.values).max(norm(&coupling.z));
    let tolerance = R::EPSILON * size;
    if coupling.z.len() > count {
        coupling.gather_z(middle, count, &mut bases[1..]);
    }
    let mut candidates = Vec::new();
    for &at in sorted(coupling.values, |a, b| a.total_cmp(&b)).iter().filter(|&&at| at != middle) {
        if coupling.z[at].abs() <= tolerance {
            continue;
        }
        if coupling.values[at] <= tolerance {
            let (cosine, _) = coupling.gather_z(middle, at, &mut bases[1..]);
            coupling.values[at] *= cosine;
        } else {
            candidates.push(at);
        }
    }
    let mut kept = coupling.deflate_close_values(candidates, tolerance, &mut bases);
    kept.insert(0, Kept { column: middle, halves: [true; 2] });

    let unit = unit_near(size);
    let pivot = coupling.z[middle];
    coupling.z.iter_mut().for_each(|entry| *entry /= unit);
    coupling.z[middle] = coupling.z[middle].abs().max(LEAST_PIVOT).copysign(pivot);
    let equation = coupling.equation::<R, true>(&kept, [unit, 1.0], threads);
    kept.iter().enumerate().for_each(|(root, kept)| coupling.values[kept.column] = equation.value(root) * unit);
    // The least value is at most the pivot as it was, so a zero stays a zero.
    coupling.values[middle] = coupling.values[middle].min(pivot.abs());
    let [u, v] = bases;
    turn(u, coupling.split, &kept, threads, &|root, vector| equation.left_vector(root, vector));
    turn(v, coupling.split, &kept, threads, &|root, vector| equation.vector(root, vector));
}

impl Coupling<'_> {
    /// Rotates two columns so that all their `z` is in the first. Gives the cosine, which is not negative, and the sine.
    fn gather_z<R: Scalar>(&mut self, to: usize, from: usize, bases: &mut [MatMut<'_, R>]) -> (f64, f64) {
        if self.z[from] == 0.0 {
            return (1.0, 0.0);
        }
        // Subnormal numbers would give a rotation that is not orthogonal.
        let larger = self.z[to].abs().max(self.z[from].abs());
        let (along, across) = (self.z[to] / larger, self.z[from] / larger);
        let length = along.hypot(across).copysign(along);
        let (cosine, sine) = (along / length, across / length);
        (self.z[to], self.z[from]) = (length * larger, 0.0);
        for basis in bases {
            let (first, second) = basis.rb_mut().two_cols_mut(to, from);
            for (x, y) in slice_of(first).iter_mut().zip(slice_of(second)) {
                let (a, b) = (x.widened().re, y.widened().re);
                (*x, *y) = (R::real(cosine * a + sine * b), R::real(cosine * b - sine * a));
            }
        }
        (cosine, sine)
    }

    /// Takes columns by ascending value, and leaves ones whose values ascend strictly.
    fn deflate_close_values<R: Scalar>(
        &mut self,
        candidates: Vec<usize>,
        tolerance: f64,
        bases: &mut [MatMut<'_, R>],
    ) -> Vec<Kept> {
        let mut kept: Vec<Kept> = Vec::with_capacity(candidates.len() + 1);
        for column in candidates {
            let mut halves = [column < self.split, column >= self.split];
            let is_close = |last: &mut Kept| {
                // The rotation leaves `gap * cosine * sine` off the diagonal.
                let ratio = (self.z[column] / self.z[last.column]).abs();
                self.values[column] - self.values[last.column] <= tolerance * (ratio + ratio.recip())
            };
            if let Some(last) = kept.pop_if(is_close) {
                let (low, high) = (self.values[last.column], self.values[column]);
                let (_, sine) = self.gather_z(column, last.column, bases);
                let shift = (high - low) * sine * sine;
                self.values[last.column] = low + shift;
                self.values[column] = (high - shift).max(low);
                halves = [0, 1].map(|half| halves[half] || last.halves[half]);
            }
            kept.push(Kept { column, halves });
        }
        kept
    }

    /// In these units of the values and of `z`.
    fn equation<R: Scalar, const SQUARED: bool>(
        &self,
        kept: &[Kept],
        [unit, z_unit]: [f64; 2],
        threads: &mut dyn Threads,
    ) -> Equation<SQUARED> {
        let poles = Counted::collect(kept.iter().map(|kept| self.values[kept.column] / unit));
        let z = Counted::collect(kept.iter().map(|kept| self.z[kept.column] / z_unit));
        Equation::solve(poles, z, (R::EPSILON / 256.0).max(2.0 * f64::EPSILON), threads)
    }
}

/// Replaces each kept column by a combination of them all, whose weights `vector` gives up to a scale.
fn turn<R: Scalar>(
    mut basis: MatMut<'_, R>,
    split: usize,
    kept: &[Kept],
    threads: &mut dyn Threads,
    vector: &(dyn Fn(usize, &mut [f64]) + Sync),
) {
    let rows = basis.nrows();
    let _charge = Charge::of::<[&[R]; 3]>(rows);
    let mut columns: Vec<_> = basis.rb_mut().col_iter_mut().map(slice_of).collect();
    let mut columns: Vec<_> = kept.iter().map(|kept| std::mem::take(&mut columns[kept.column])).collect();
    // Most columns are zero in one half, which leaves half the product.
    let halves = [(0, 0..split), (1, split..rows)].map(|(half, range)| {
        let members: Vec<usize> = (0..kept.len()).filter(|&at| kept[at].halves[half]).collect();
        let mut old = Matrix::filled(range.len(), members.len(), R::zero());
        for (place, &at) in members.iter().enumerate() {
            old.column_mut(place).copy_from_slice(&columns[at][range.clone()]);
        }
        (range, members, old)
    });

    let width = strip_width(kept.len(), WIDEST_STRIP);
    let nanoseconds = product_nanoseconds::<R>([rows / 2 + 64, kept.len(), kept.len()]);
    share(threads, (0..).step_by(width).zip(columns.chunks_mut(width)), nanoseconds, |(first, strip)| {
        let mut weights =
            halves.each_ref().map(|(_, members, _)| Matrix::filled(members.len(), strip.len(), R::zero()));
        let mut whole = Counted::filled(kept.len(), 0.0);
        for at in 0..strip.len() {
            vector(first + at, &mut whole);
            let scale = vectorised(
                #[inline(always)]
                || norm(&whole).recip(),
            );
            for (weights, (_, members, _)) in weights.iter_mut().zip(&halves) {
                let entries = members.iter().map(|&member| R::real(whole[member] * scale));
                weights.column_mut(at).iter_mut().zip(entries).for_each(|(slot, entry)| *slot = entry);
            }
        }
        for (weights, (range, _, old)) in weights.iter().zip(&halves) {
            let new = old.times(weights.view());
            strip.iter_mut().enumerate().for_each(|(at, column)| column[range.clone()].copy_from_slice(new.column(at)));
        }
    });
}
