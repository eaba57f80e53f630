//! Lowers TensorFlow ops to the core ops, and refines shapes from the types of the actual arguments.
//!
//! `refine` walks both halves and knows control flow, variables, lists and messages. `tf` says what each TensorFlow op
//! computes on tensors of known shape. Both write through `emit`, which checks and folds each op.

mod emit;
mod refine;
mod tf;

pub use refine::{input_types, lower, lower_for_types, needs_lowering, supported_ops};
