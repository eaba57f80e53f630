//! The roots of `1 + sum(z[j]^2 / (pole[j] - x))`, one after each pole, and the vectors that belong to them.
//!
//! A root is kept as its offset from the nearer pole, so that its distance from every pole is accurate. Following Gu and
//! Eisenstat, the vectors come from the `z` for which the computed roots are exact, which keeps them orthogonal.

use tandem_tensor::Counted;

use crate::Threads;
use crate::scalar::{lanes, vectorised};
use crate::threads::share;

const LANES: usize = 4;
/// The roots of a task.
const GROUP: usize = 32;
/// After so many steps, every other one halves the bracket. That gets to any double within the most steps.
const PATIENT_STEPS: usize = 12;
const MOST_STEPS: usize = 2400;

/// If `SQUARED`, the equation is in the squares of the poles, of which the first is 0.
pub(super) struct Equation<const SQUARED: bool> {
    poles: Counted<f64>,
    z: Counted<f64>,
    roots: Counted<Root>,
}

#[derive(Clone, Copy)]
struct Root {
    origin: f64,
    offset: f64,
}

/// Some of the terms at a point.
#[derive(Clone, Copy)]
struct Terms {
    sum: f64,
    slope: f64,
}

impl<const SQUARED: bool> Equation<SQUARED> {
    /// The poles ascend strictly, no `z` is 0, and the largest of them all is near 1. A root is good enough when the
    /// function is within `tolerance` of the size of its terms.
    pub(super) fn solve(poles: Counted<f64>, z: Counted<f64>, tolerance: f64, threads: &mut dyn Threads) -> Self {
        let count = poles.len();
        let mut equation = Self { poles, z, roots: Counted::default() };
        let mut roots = Counted::filled(count, Root { origin: 0.0, offset: 0.0 });
        share(threads, (0..).step_by(GROUP).zip(roots.chunks_mut(GROUP)), 2 * count * count, |(first, roots)| {
            for (index, root) in (first..).zip(roots) {
                *root = vectorised(
                    #[inline(always)]
                    || equation.root(index, tolerance),
                );
            }
        });
        equation.roots = roots;

        let mut z = equation.z.clone();
        share(threads, (0..).step_by(GROUP).zip(z.chunks_mut(GROUP)), count * count / 2, |(first, z)| {
            vectorised(
                #[inline(always)]
                || equation.make_exact(first, z),
            );
        });
        Self { z, ..equation }
    }

    /// The pole less the point.
    #[inline(always)]
    fn gap(pole: f64, Root { origin, offset }: Root) -> f64 {
        (if SQUARED { (pole - origin) * (pole + origin) } else { pole - origin }) - offset
    }

    #[inline(always)]
    fn terms(poles: &[f64], z: &[f64], point: Root) -> Terms {
        let ((pole_chunks, other_poles), (z_chunks, other_z)) = (poles.as_chunks::<LANES>(), z.as_chunks::<LANES>());
        let (mut sums, mut slopes) = ([0.0; LANES], [0.0; LANES]);
        for (poles, z) in pole_chunks.iter().zip(z_chunks) {
            let ratios: [f64; LANES] = lanes(|at| z[at] / Self::gap(poles[at], point));
            sums = lanes(|at| sums[at] + z[at] * ratios[at]);
            slopes = lanes(|at| slopes[at] + ratios[at] * ratios[at]);
        }
        // The barrier keeps these additions from deciding how the loop is vectorised.
        let [sum, slope] = std::hint::black_box([sums, slopes]).map(|[a, b, c, d]| (a + b) + (c + d));
        other_poles.iter().zip(other_z).fold(Terms { sum, slope }, |Terms { sum, slope }, (&pole, &z)| {
            let ratio = z / Self::gap(pole, point);
            Terms { sum: sum + z * ratio, slope: slope + ratio * ratio }
        })
    }

    /// Each step models the terms on either side of the root by a constant and their nearest pole. The last root has no
    /// pole after it, so it takes the two before it.
    #[inline(always)]
    fn root(&self, index: usize, tolerance: f64) -> Root {
        let (poles, z) = (&self.poles[..], &self.z[..]);
        let is_last = index + 1 == poles.len();
        let at = |origin: f64| Root { origin, offset: 0.0 };
        if poles.len() == 1 {
            return Root { origin: poles[0], offset: z[0] * z[0] };
        }
        let split = if is_last { index } else { index + 1 };
        let mut low = 0.0;
        let mut high =
            if is_last { z.iter().map(|z| z * z).sum() } else { Self::gap(poles[split], at(poles[index])) / 2.0 };
        let mut point = Root { origin: poles[index], offset: high };
        for step in 0..MOST_STEPS {
            let before = Self::terms(&poles[..split], &z[..split], point);
            let after = Self::terms(&poles[split..], &z[split..], point);
            let value = 1.0 + before.sum + after.sum;
            if step == 0 && value < 0.0 && !is_last {
                point = Root { origin: poles[split], offset: -high };
                high = 0.0;
            }
            if value.abs() <= tolerance * (1.0 + before.sum.abs() + after.sum.abs()) {
                break;
            }
            *(if value < 0.0 { &mut low } else { &mut high }) = point.offset;

            // One of these two poles is the origin, so the model's zeros are those of `c x^2 - a x + b`.
            let [p, q] = [split - 1, split].map(|pole| Self::gap(poles[pole], at(point.origin)));
            let (p_gap, q_gap) = (p - point.offset, q - point.offset);
            let c = value - p_gap * before.slope - q_gap * after.slope;
            let (p_weight, q_weight) = (p_gap * before.slope * p_gap, q_gap * after.slope * q_gap);
            let a = c * (p + q) + p_weight + q_weight;
            let b = p_weight * q + q_weight * p;
            let root = (a * a - 4.0 * b * c).abs().sqrt() * if is_last { 1.0 } else { -1.0 };
            let modelled = if (a >= 0.0) == is_last { (a + root) / (2.0 * c) } else { 2.0 * b / (a - root) };

            let is_patient = step < PATIENT_STEPS || step % 2 == 0;
            let next = if is_patient && low < modelled && modelled < high { modelled } else { low.midpoint(high) };
            if next <= low || next >= high {
                break;
            }
            point.offset = next;
        }
        point
    }

    /// Löwner's formula, for the entries from `first` on. They keep their signs.
    #[inline(always)]
    fn make_exact(&self, first: usize, z: &mut [f64]) {
        let poles = &self.poles[first..][..z.len()];
        let mut squares = [1.0; GROUP];
        for (&other, &root) in self.poles.iter().zip(self.roots.iter()) {
            for (square, &pole) in squares.iter_mut().zip(poles) {
                let between = Self::gap(pole, Root { origin: other, offset: 0.0 });
                *square *= Self::gap(pole, root) / if pole == other { -1.0 } else { between };
            }
        }
        z.iter_mut().zip(squares).for_each(|(z, square)| *z = square.sqrt().copysign(*z));
    }

    /// The eigenvalue, or the singular value.
    pub(super) fn value(&self, root: usize) -> f64 {
        let Root { origin, offset } = self.roots[root];
        if SQUARED { (origin * origin + offset).sqrt() } else { origin + offset }
    }

    /// The eigenvector, or the right singular vector, at any length.
    pub(super) fn vector(&self, root: usize, vector: &mut [f64]) {
        let root = self.roots[root];
        let entries = self.poles.iter().zip(self.z.iter());
        vectorised(
            #[inline(always)]
            || vector.iter_mut().zip(entries).for_each(|(entry, (&pole, &z))| *entry = z / Self::gap(pole, root)),
        );
    }

    /// The matrix times the right singular vector. The equation says that `z` times that is -1.
    pub(super) fn left_vector(&self, root: usize, vector: &mut [f64]) {
        self.vector(root, vector);
        vector.iter_mut().zip(self.poles.iter()).for_each(|(entry, pole)| *entry *= pole);
        vector[0] = -1.0;
    }
}
