//! The plain evaluator: op by op, after the StableHLO specification. It is the oracle for the compiler.
//!
//! It takes a module that has been through `to_core`, whose values are all plain tensors. [`apply`] computes one op of
//! it, [`routine`] runs a region with its control flow, and [`collective`] computes what a group of processes exchange.
//! Shapes come from the tensors themselves, so dynamic shapes need nothing special. Where the specification leaves
//! room, XLA:CPU decides.

mod collective;
mod combine;
mod frame;
mod interpreter;
mod number;
mod ops;
mod plan;
mod scalar;

pub use collective::{Grid, collective, process_groups};
pub use frame::{Frame, Routine, Step};
pub use interpreter::{routine, run_region};
pub use ops::library::{library_routine, transform_of};
pub use ops::{
    apply, apply_leaf, apply_leaf_with, is_library_call, is_request, random::philox, strided::require_memory,
};
pub use plan::require_runnable;

/// Fails the op unless a condition holds that types with dynamic sizes could not promise.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(tandem_ir::Diagnostic::failed(format!($($message)*)));
        }
    };
}
pub(crate) use require;
