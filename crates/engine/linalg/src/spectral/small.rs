//! Small decompositions of finite matrices, by faer in double precision. Its iterations are no faster in single.

use faer::Par;
use faer::diag::DiagMut;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::linalg::svd::{ComputeSvdVectors, svd_scratch};
use tandem_tensor::{Charge, Counted};

use super::{Eigh, Svd};
use crate::Vectors;
use crate::matrix::Matrix;
use crate::scalar::Scalar;

fn scaled<T: Scalar>(values: &[T], unit: f64) -> Counted<f64> {
    Counted::collect(values.iter().map(|value| value.widened().re * unit))
}

/// Reads the lower triangle.
pub(super) fn eigh<T: Scalar>(mut a: Matrix<T>) -> Option<Eigh<T>> {
    let size = a.rows;
    let unit = a.normalise();
    let mut vectors = Matrix::identity(size, size);
    let mut values = Counted::filled(size, T::zero());
    if size > 0 {
        let scratch = self_adjoint_evd_scratch::<T>(size, ComputeEigenvectors::Yes, Par::Seq, Default::default());
        let _charge = Charge::new(scratch.size_bytes());
        let mut memory = MemBuffer::new(scratch);
        let diagonal = DiagMut::from_slice_mut(&mut values);
        let stack = MemStack::new(&mut memory);
        self_adjoint_evd(a.view(), diagonal, Some(vectors.view_mut()), Par::Seq, stack, Default::default()).ok()?;
    }
    Some(Eigh { values: scaled(&values, unit), vectors })
}

pub(super) fn svd<T: Scalar>(mut a: Matrix<T>, wanted: Vectors) -> Option<Svd<T>> {
    let (rows, columns, count) = (a.rows, a.columns, a.rows.min(a.columns));
    let (vectors, [u_columns, v_columns]) = match wanted {
        Vectors::None => (ComputeSvdVectors::No, [0, 0]),
        Vectors::Thin => (ComputeSvdVectors::Thin, [count, count]),
        Vectors::Full => (ComputeSvdVectors::Full, [rows, columns]),
    };
    let (mut u, mut v) = (Matrix::identity(rows, u_columns), Matrix::identity(columns, v_columns));
    let mut values = Counted::filled(count, T::zero());
    let unit = a.normalise();
    if count > 0 {
        let scratch = svd_scratch::<T>(rows, columns, vectors, vectors, Par::Seq, Default::default());
        let _charge = Charge::new(scratch.size_bytes());
        let mut memory = MemBuffer::new(scratch);
        let stack = MemStack::new(&mut memory);
        let diagonal = DiagMut::from_slice_mut(&mut values);
        let (left, right) = (wanted != Vectors::None).then(|| (u.view_mut(), v.view_mut())).unzip();
        faer::linalg::svd::svd(a.view(), diagonal, left, right, Par::Seq, stack, Default::default()).ok()?;
    }
    Some(Svd { values: scaled(&values, unit), u, v })
}
