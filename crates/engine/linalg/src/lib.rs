//! Dense linear algebra and Fourier transforms on batches of row-major tensors.
//!
//! Results follow LAPACK's conventions: its pivots, its Householder reflectors, its `info`. The routines that spend their
//! time in matrix products work in the precision of their operands. The others, and small
//! eigenproblems, work in double precision and round once.
//! No function here is generic, so that the code of faer and rustfft is instantiated in this crate alone.
//!
//! How work is cut into tasks depends on its sizes alone, so results do not depend on the [`Threads`]. Copies, workspaces
//! and plans count for the caller's meter, as tensors do.

mod batch;
mod calls;
mod eig;
mod fft;
mod householder;
mod lines;
mod lu;
mod matrix;
mod plans;
mod routine;
mod scalar;
mod schur;
mod spectral;
mod threads;
mod triangle;
mod tridiagonal;

pub use calls::call;
pub use fft::{Transform, fft};
pub use lines::{LinePlan, LineTransform};
pub use routine::{Routine, Settings, Triangle, Vectors};
pub use threads::{Alone, Threads};

/// What was expected of the operands, and what was found.
pub type Result<T> = std::result::Result<T, String>;
