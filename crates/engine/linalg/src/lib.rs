//! Dense linear algebra and Fourier transforms on batches of row-major tensors.
//!
//! Results follow LAPACK's conventions: its pivots, its Householder reflectors, its `info`. Everything is computed in
//! double precision and rounded once, which halves the code that faer and rustfft instantiate. No function here is
//! generic, so that code is instantiated in this crate alone.
//!
//! Copies, workspaces and plans count for the thread's meter, as tensors do.

mod batch;
mod calls;
mod eig;
mod fft;
mod householder;
mod matrix;
mod plans;
mod schur;
mod solve;
mod spectral;
mod tridiagonal;

pub use calls::{Settings, call, cholesky, implements, triangular_solve};
pub use fft::{Transform, fft};
pub use solve::Triangle;

/// What was expected of the operands, and what was found.
pub type Result<T> = std::result::Result<T, String>;
