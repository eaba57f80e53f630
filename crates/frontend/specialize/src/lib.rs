//! Lowers TensorFlow ops to the core ops, and refines shapes from the types of the actual arguments.
//!
//! `refine` walks both halves and knows control flow, variables, lists and messages. `tf` says what each TensorFlow op
//! computes on tensors of known shape, and `tflite` does so for TFLite's. All write through `emit`, which checks and folds
//! each op.
//! Every module, whether it needed that or not, then goes through `to_core` on its way to an engine.

mod emit;
mod refine;
mod tf;
mod tflite;
mod to_core;

pub use emit::require_room;
pub use refine::{
    input_types, lower, lower_for_types, needs_lowering, supported_ops, supported_tflite_ops, taken_type,
};
pub use to_core::to_core;
