//! Eigenvalues and eigenvectors of a general matrix, from its Schur form.

use num_complex::Complex64;

use crate::matrix::Matrix;
use crate::scalar::{Field, first_largest, largest, norm};
use crate::schur::{Schur, schur};

/// Eigenvectors have length 1, and the largest entry of a complex one is real.
pub(crate) struct Eig {
    pub(crate) values: Vec<Complex64>,
    pub(crate) left: Option<Matrix<Complex64>>,
    pub(crate) right: Option<Matrix<Complex64>>,
}

/// `None` for input that is not finite, or if the iteration does not converge.
pub(crate) fn eig<T: Field>(mut a: Matrix<T>, wants_left: bool, wants_right: bool) -> Option<Eig> {
    let scales = a.is_finite().then(|| balance(&mut a))?;
    let (size, real) = (a.rows, schur(a)?);
    let values = real.eigenvalues();
    let widened = |a: &Matrix<T>| Matrix::from_fn(size, size, |row, column| a[(row, column)].widened());
    let mut complex = Schur { form: widened(&real.form), vectors: widened(&real.vectors) };
    for at in (1..size).filter(|&at| !real.form[(at, at - 1)].is_zero()) {
        complex.rotate(at - 1, [values[at - 1] - complex.form[(at, at)], complex.form[(at, at - 1)]]);
    }
    let finish = |triangular: Matrix<Complex64>, power: i32| {
        let mut vectors = complex.vectors.times(triangular.view());
        for (at, value) in values.iter().enumerate() {
            if !T::IS_COMPLEX && value.im < 0.0 {
                (0..size).for_each(|row| vectors[(row, at)] = vectors[(row, at - 1)].conj());
                continue;
            }
            let vector = vectors.column_mut(at);
            vector.iter_mut().zip(&scales).for_each(|(entry, scale)| *entry *= scale.powi(power));
            normalise(vector, !T::IS_COMPLEX && value.im == 0.0);
        }
        vectors
    };
    // The adjoint, read backwards, is upper triangular again.
    let left = wants_left.then(|| finish(triangular_vectors(complex.form.adjoint().flipped()).flipped(), -1));
    let right = wants_right.then(|| finish(triangular_vectors(complex.form.clone()), 1));
    Some(Eig { values, left, right })
}

/// Scales by powers of two until each row is about as long as its column, which keeps small eigenvalues accurate.
fn balance<T: Field>(a: &mut Matrix<T>) -> Vec<f64> {
    const PASSES: usize = 100;
    let mut scales = vec![1.0; a.rows];
    for _ in 0..PASSES {
        let mut is_balanced = true;
        for (at, scale) in scales.iter_mut().enumerate() {
            let row: Vec<T> = (0..a.columns).map(|column| a[(at, column)]).collect();
            let (across, down) = (norm(&row), norm(a.column(at)));
            let factor = ((across.log2() - down.log2()) / 2.0).round().exp2();
            if down * factor + across / factor < 0.95 * (down + across) && (1e-100..1e100).contains(&(*scale * factor))
            {
                (0..a.columns).for_each(|column| a[(at, column)] *= T::real(1.0 / factor));
                a.column_mut(at).iter_mut().for_each(|entry| *entry *= T::real(factor));
                (*scale, is_balanced) = (*scale * factor, false);
            }
        }
        if is_balanced {
            break;
        }
    }
    scales
}

/// The right eigenvectors of an upper triangle, by back substitution.
fn triangular_vectors(mut t: Matrix<Complex64>) -> Matrix<Complex64> {
    const LARGE: f64 = 1e100;
    t.normalise();
    let mut vectors = Matrix::<Complex64>::identity(t.rows, t.rows);
    for at in 0..t.rows {
        let (value, x) = (t[(at, at)], &mut vectors.column_mut(at)[..=at]);
        // Equal eigenvalues would divide by zero.
        let least = (f64::EPSILON * value.l1_norm()).max(1.0 / LARGE);
        for row in (0..=at).rev() {
            if row < at {
                let gap = t[(row, row)] - value;
                x[row] = x[row].fdiv(if gap.l1_norm() < least { least.into() } else { gap });
            }
            if x[row].l1_norm() > LARGE {
                let unit = largest(x);
                x.iter_mut().for_each(|entry| *entry /= unit);
            }
            let known = x[row];
            x[..row].iter_mut().zip(t.column(row)).for_each(|(entry, &above)| *entry -= above * known);
        }
    }
    vectors
}

fn normalise(vector: &mut [Complex64], is_real: bool) {
    let (length, chief) = (norm(vector), first_largest(vector.iter().map(|entry| entry.norm())));
    let phase = if is_real { Complex64::ONE } else { vector[chief].conj() / vector[chief].norm() };
    for (at, entry) in vector.iter_mut().enumerate() {
        *entry *= phase / length;
        if is_real || at == chief {
            entry.im = 0.0;
        }
    }
}
