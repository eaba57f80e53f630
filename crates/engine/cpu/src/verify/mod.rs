//! A second opinion on the importer and the planner, in every build. Kernels and native code check no bounds, so only a
//! [`Verified`] program can run. The check of a program sees its instructions and cells, never the graph behind them.
//!
//! Of a graph, it guarantees that:
//! - each argument exists before the node that reads it, in its block or one around it;
//! - a view fits its source and a write its array, and elementwise work has operands of its own length;
//! - a loop's state, and the results of a branch's blocks, keep their types.
//!
//! Of a program, on every path and for any data, it guarantees that:
//! - a small cell lies aligned in the arena, with room for whole vectors, and shares no byte with another while both live;
//! - a small cell is used only during its life, which spans every loop that it is carried through;
//! - nothing is read before it is written or after it is released, and each buffer is released once;
//! - all that a kernel [reaches](tandem_kernels::Kernel::reach) lies in the operand's cell, and so does all that native
//!   code reaches in its place. That holds for every value that a shift, or a gather's or scatter's offset, can have;
//! - a kernel writes no constant, no buffer that others may hold, and no cell that it also reads;
//! - a formula's layouts have its length, and its primitives get elements of the sizes that they read and write;
//! - ports, copies and moves have the types and places of their cells;
//! - jumps form properly nested loops and branches, and the program ends by returning.
//!
//! It trusts that a kernel keeps to the reach that it states, and that native code does what the instructions say.

mod arena;
mod calls;
mod flow;
mod formula;
mod graph;
mod instructions;
mod intervals;
#[cfg(test)]
mod tests;

use std::ops::Deref;

pub use graph::verify_graph;
use tandem_ir::{Diagnostic, Result};

use crate::print;
use crate::program::Program;

/// An error says what is wrong. Its catcher adds where.
type Check<T = ()> = std::result::Result<T, String>;

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)*));
        }
    };
}
use ensure;

/// A program that is safe to run. Only [`verify`] makes one, and nothing can change it.
pub struct Verified(Program);

impl Deref for Verified {
    type Target = Program;

    fn deref(&self) -> &Program {
        &self.0
    }
}

pub fn verify(program: Program) -> Result<Verified> {
    arena::check(&program)
        .map_err(|fault| Diagnostic::internal(format!("the compiler laid out memory wrongly: {fault}")))?;
    let mut walk = flow::Walk::new(&program);
    if let Err(fault) = walk.program() {
        let message = format!("the compiler planned instruction {} wrongly: {fault}", walk.position);
        return Err(Diagnostic::internal(message).note(print::excerpt(&program, walk.position)));
    }
    Ok(Verified(program))
}
