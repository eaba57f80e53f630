//! The Hermitian eigenproblem and the singular value decomposition, by faer.
//!
//! Each gives `None` for input that is not finite, on which an iteration need not end, or if it does not converge.

use faer::Par;
use faer::diag::DiagMut;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::linalg::svd::{ComputeSvdVectors, svd_scratch};
use tandem_tensor::Charge;

use crate::matrix::{Field, Matrix};

/// The eigenvectors and the ascending eigenvalues of the Hermitian matrix that has `a`'s lower or upper triangle.
pub(crate) fn eigh<T: Field>(a: &Matrix<T>, lower: bool) -> Option<(Matrix<T>, Vec<T>)> {
    let size = a.rows;
    let mut a = Some(a.hermitian(lower)).filter(Matrix::is_finite)?;
    let unit = a.normalise();
    let mut vectors = Matrix::identity(size, size);
    let mut values = Matrix::filled(size, 1, T::zero());
    if size > 0 {
        let scratch = self_adjoint_evd_scratch::<T>(size, ComputeEigenvectors::Yes, Par::Seq, Default::default());
        let _charge = Charge::new(scratch.size_bytes());
        let mut memory = MemBuffer::new(scratch);
        let diagonal = DiagMut::from_slice_mut(&mut values.data);
        let stack = MemStack::new(&mut memory);
        self_adjoint_evd(a.view(), diagonal, Some(vectors.view_mut()), Par::Seq, stack, Default::default()).ok()?;
    }
    values.scale(unit);
    Some((vectors, values.data.to_vec()))
}

/// Like [`eigh`], but a row with only its diagonal keeps its place, as in the TPU's Jacobi iteration. JAX pads blocks
/// with zeros and counts on that.
pub(crate) fn unsorted_eigh<T: Field>(a: &Matrix<T>, lower: bool) -> Option<(Matrix<T>, Vec<T>)> {
    let (size, a) = (a.rows, Some(a.hermitian(lower)).filter(Matrix::is_finite)?);
    let is_coupled = |&column: &usize| (0..size).any(|row| row != column && !a[(row, column)].is_zero());
    let coupled: Vec<usize> = (0..size).filter(is_coupled).collect();
    let inner = Matrix::from_fn(coupled.len(), coupled.len(), |row, column| a[(coupled[row], coupled[column])]);
    let (inner_vectors, inner_values) = eigh(&inner, true)?;
    let (mut vectors, mut values) = (Matrix::identity(size, size), Vec::from_iter((0..size).map(|at| a[(at, at)])));
    for (at, &column) in coupled.iter().enumerate() {
        values[column] = inner_values[at];
        coupled.iter().zip(inner_vectors.column(at)).for_each(|(&row, &entry)| vectors[(row, column)] = entry);
    }
    Some((vectors, values))
}

/// `a = u diag(values) v*`, with the values descending.
pub(crate) struct Svd<T> {
    pub(crate) values: Vec<T>,
    pub(crate) u: Matrix<T>,
    pub(crate) v: Matrix<T>,
}

pub(crate) fn svd<T: Field>(mut a: Matrix<T>, vectors: ComputeSvdVectors) -> Option<Svd<T>> {
    let (rows, columns, count) = (a.rows, a.columns, a.rows.min(a.columns));
    let basis = |size: usize| match vectors {
        ComputeSvdVectors::No => Matrix::identity(size, 0),
        ComputeSvdVectors::Thin => Matrix::identity(size, count),
        ComputeSvdVectors::Full => Matrix::identity(size, size),
    };
    let (mut u, mut v, mut values) = (basis(rows), basis(columns), Matrix::filled(count, 1, T::zero()));
    let unit = a.is_finite().then(|| a.normalise())?;
    if count > 0 {
        let scratch = svd_scratch::<T>(rows, columns, vectors, vectors, Par::Seq, Default::default());
        let _charge = Charge::new(scratch.size_bytes());
        let mut memory = MemBuffer::new(scratch);
        let stack = MemStack::new(&mut memory);
        let diagonal = DiagMut::from_slice_mut(&mut values.data);
        let (left, right) = (vectors != ComputeSvdVectors::No).then(|| (u.view_mut(), v.view_mut())).unzip();
        faer::linalg::svd::svd(a.view(), diagonal, left, right, Par::Seq, stack, Default::default()).ok()?;
    }
    values.scale(unit);
    Some(Svd { values: values.data.to_vec(), u, v })
}
