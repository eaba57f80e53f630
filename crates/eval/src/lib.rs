//! The plain evaluator: op by op, after the StableHLO specification. It is the oracle for the compiler.

mod frame;

pub use frame::{Frame, Routine, Step};
