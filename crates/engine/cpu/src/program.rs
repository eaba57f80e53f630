//! A planned region: instructions over cells.
//!
//! A cell holds one value at a time. A small one has a fixed place in the frame's arena. Any other is a slot that names
//! a buffer, so that moving it, sharing it or handing it to the other half copies nothing.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use cranelift_entity::{EntitySet, PrimaryMap, entity_impl};
use smallvec::SmallVec;
use tandem_ir::{Module, OpId, Shape, Tensor};
use tandem_kernels::Kernel;
use tandem_kernels::map::Formula;

use crate::Options;
use crate::graph::{Special, Ty};
use crate::native::NativeLoop;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct CellId(u32);
entity_impl!(CellId, "c");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SlotId(u32);
entity_impl!(SlotId, "slot");

/// Buffers with the same size of element and number of them, which can stand in for each other.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ClassId(u32);
entity_impl!(ClassId, "class");

/// The tensors that take turns to carry a small value out of the arena.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RingId(u32);
entity_impl!(RingId, "ring");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LoopId(u32);
entity_impl!(LoopId, "loop");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// At this byte.
    Arena(usize),
    Slot(SlotId),
}

#[derive(Clone, Debug)]
pub struct Cell {
    pub ty: Ty,
    pub place: Place,
    /// From the first instruction that writes it to the last that reads it.
    pub life: Range<usize>,
    pub is_constant: bool,
}

/// An address for a kernel.
#[derive(Clone, Debug)]
pub struct Operand {
    pub cell: CellId,
    pub place: Place,
    /// In bytes, from the start of the cell.
    pub offset: isize,
    pub shift: Option<Shift>,
}

/// A small cell with a number of elements to add to an address.
#[derive(Clone, Copy, Debug)]
pub struct Shift {
    pub cell: CellId,
    pub at: usize,
    pub element_size: isize,
}

pub struct Call {
    pub kernel: Box<dyn Kernel>,
    pub operands: Vec<Operand>,
    pub nanoseconds: usize,
    pub work: Work,
}

/// What a kernel was made from.
#[expect(clippy::large_enum_variant, reason = "each is in a `Call`, which is boxed")]
pub enum Work {
    Map {
        formula: Formula,
        /// Whether it is small enough to become native code.
        is_native: bool,
    },
    Special(Special),
}

impl Call {
    pub fn native_formula(&self) -> Option<&Formula> {
        match &self.work {
            Work::Map { formula, is_native: true } => Some(formula),
            Work::Map { .. } | Work::Special(_) => None,
        }
    }
}

/// A value that leaves the frame as a tensor, or enters it as one.
#[derive(Clone, Debug)]
pub struct Port {
    pub cell: CellId,
    pub ty: Ty,
    pub shape: Shape,
    pub bytes: usize,
    pub place: Place,
    /// On the way out: whether the frame has no further use for it.
    pub is_last: bool,
    pub ring: RingId,
    /// Whether a small value of this type goes the other way in the same loop, through the same ring.
    pub is_paired: bool,
}

/// Tensors for an op that something else computes, and the tensors that come back.
pub struct Exchange {
    pub op: OpId,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    /// How many loops are around it.
    pub depth: usize,
}

pub enum Instruction {
    Run(Box<Call>),
    /// Gives an empty slot a buffer to write: the donor's if nobody else holds that, or else a spare one.
    Acquire {
        slot: SlotId,
        class: ClassId,
        donor: Option<SlotId>,
    },
    /// Copies the slot's buffer, unless nobody else holds it.
    Own {
        slot: SlotId,
        class: ClassId,
    },
    /// Empties a slot. A buffer that this frees is kept as a spare, or given back.
    Release {
        slot: SlotId,
        keep: bool,
    },
    Share {
        from: SlotId,
        to: SlotId,
    },
    /// Empties `from`.
    Move {
        from: SlotId,
        to: SlotId,
    },
    /// Within the arena.
    Copy {
        cells: [CellId; 2],
        from: usize,
        to: usize,
        bytes: usize,
    },
    Jump(usize),
    JumpUnless {
        cell: CellId,
        at: usize,
        target: usize,
    },
    /// On an `i32`; the last target takes any that is out of range.
    Switch {
        cell: CellId,
        at: usize,
        targets: SmallVec<[usize; 2]>,
    },
    /// Sets the trip of the loop at this depth to 0.
    Enter {
        depth: usize,
    },
    /// Ends a trip of this loop.
    Repeat(LoopId),
    Tick(u64),
    Evaluate(Box<Exchange>),
    Request(Box<Exchange>),
    /// An exchange whose one output is its input.
    Retype(Box<Exchange>),
    Return(Vec<Port>),
}

pub struct Loop {
    /// From the condition to the `Repeat`.
    pub code: Range<usize>,
    pub depth: usize,
    /// Whether anything in it can ask which trip it is on.
    pub is_counted: bool,
    pub trips_until_native: u64,
    pub native: OnceLock<NativeLoop>,
}

pub struct Program {
    pub module: Arc<Module>,
    pub options: Options,
    pub code: Vec<Instruction>,
    pub cells: PrimaryMap<CellId, Cell>,
    pub loops: PrimaryMap<LoopId, Loop>,
    pub parameters: Vec<Port>,
    pub classes: PrimaryMap<ClassId, Ty>,
    /// Each with its place, in the order of those.
    pub arena_constants: Vec<(usize, SmallVec<[u8; 16]>)>,
    pub slot_constants: Vec<(SlotId, Tensor)>,
    pub arena_bytes: usize,
    /// The one cell that each slot serves.
    pub slots: PrimaryMap<SlotId, CellId>,
    /// The slots whose buffers may lie in the heap, since they never become a tensor.
    pub residents: EntitySet<SlotId>,
    pub rings: usize,
    pub evaluated_ops_in_loops: usize,
}
