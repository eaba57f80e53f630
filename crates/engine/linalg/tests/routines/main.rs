//! The routines against JAX's recorded answers, and against their own definitions on larger and harder matrices.

mod dense;
mod identities;
mod recorded;
