//! The lowering against answers recorded from TensorFlow and JAX (see `record/`), and against small programs.

mod answers;
mod attributes;
mod halves;
mod host;
mod kernels;
mod programs;
mod running;
mod updates;
