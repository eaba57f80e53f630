//! A planned map: the steps that it takes for each tile, and the registers that they work on.

use super::Reducer;
use super::fused::Code;
use crate::elementwise::{Fold, Function};
use crate::{Layout, Reach};

/// A strided operand, and the register that stands for its tile.
pub(super) struct Access {
    pub register: usize,
    pub operand: usize,
    pub size: usize,
    pub layout: Layout,
}

pub(super) enum Step {
    Call {
        function: Function,
        out: u32,
        arguments: [u32; 3],
        repeats: u32,
    },
    /// The generated code at this offset.
    Stretch(usize),
    /// Fills the register with the one element that the tile has.
    Repeat(Box<Access>),
    Gather(Box<Access>),
    Scatter(Box<Access>),
    Index {
        register: usize,
        size: usize,
    },
    Reduce {
        register: usize,
    },
}

/// Where a register points throughout a task.
#[derive(Clone, Copy)]
pub(super) enum Home {
    Scratch(usize),
    Constants(usize),
}

pub(super) struct Total {
    pub reducer: Reducer,
    pub operand: usize,
    pub size: usize,
    pub fold: Fold,
    pub combine: Function,
}

/// The kernel of a [`Formula`](super::Formula), with the formula's operands.
#[derive(Default)]
pub struct Map {
    pub(super) count: usize,
    /// A tile is part of a row or whole rows, and lies within one plane.
    pub(super) row: usize,
    pub(super) plane: usize,
    pub(super) tile: usize,
    pub(super) task_length: usize,
    pub(super) tasks: usize,
    pub(super) nanoseconds: usize,
    pub(super) scratch_bytes: usize,
    pub(super) constants: Vec<u128>,
    pub(super) homes: Vec<(usize, Home)>,
    /// Operands with one value, filled in once for each task.
    pub(super) uniforms: Vec<Access>,
    /// Registers that point into an operand.
    pub(super) windows: Vec<Access>,
    pub(super) steps: Vec<Step>,
    pub(super) total: Option<Total>,
    pub(super) code: Option<Code>,
    pub(super) reach: Vec<Reach>,
    /// For each dense operand, the last term that reads it or the one that writes it.
    pub(super) touches: Vec<(usize, usize)>,
}

impl Map {
    /// Whether a stored operand may be the very memory of a loaded one with elements of the same size.
    pub fn may_overwrite(&self, loaded: usize, stored: usize) -> bool {
        let touch = |operand| self.touches.iter().find(|touch| touch.0 == operand).map(|touch| touch.1);
        matches!((touch(loaded), touch(stored)), (Some(read), Some(written)) if read <= written)
    }
}
