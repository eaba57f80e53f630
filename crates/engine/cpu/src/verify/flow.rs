//! Follows a program's control flow once, and keeps what each cell holds on every path to the current instruction.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use tandem_ir::ElementType;

use super::intervals::Interval;
use super::{Check, ensure};
use crate::graph::{Ty, bits_of};
use crate::program::{CellId, Instruction, LoopId, Place, Program};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Content {
    #[default]
    Nothing,
    /// With the bounds of all its elements, if they are known.
    Value(Option<Interval>),
    /// A buffer that a kernel may have overwritten with its result. It can only be released.
    Donated,
}

impl Content {
    /// What holds after either of two paths.
    fn join(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::Value(a), Self::Value(b)) => Some(Self::Value(a.zip(b).map(|(a, b)| a.union(b)))),
            _ => (self == other).then_some(self),
        }
    }
}

pub struct Walk<'p> {
    pub(super) program: &'p Program,
    pub position: usize,
    pub(super) contents: SecondaryMap<CellId, Content>,
    /// Each change to `contents`, with what it replaced, so that going back to a fork costs only what has changed.
    changes: Vec<(CellId, Content)>,
    /// The cells whose buffers the next kernel may write, each with its donor.
    pub(super) prepared: FxHashMap<CellId, Option<CellId>>,
    /// The code of the loops around the position, outermost first.
    pub(super) loops: Vec<Range<usize>>,
    loops_by_head: FxHashMap<usize, LoopId>,
}

impl<'p> Walk<'p> {
    pub fn new(program: &'p Program) -> Self {
        let mut contents = SecondaryMap::with_capacity(program.cells.len());
        let mut small_constants = program.arena_constants.iter();
        for (id, cell) in program.cells.iter().filter(|(_, cell)| cell.is_constant) {
            let data = if let Place::Arena(_) = cell.place { small_constants.next() } else { None };
            let scalar = data.filter(|_| cell.ty.count == 1).map(|(_, bytes)| bits_of(bytes));
            contents[id] = Content::Value(scalar.and_then(|bits| Interval::of_constant(cell.ty.element, bits)));
        }
        Self {
            program,
            position: 0,
            contents,
            changes: Vec::new(),
            prepared: FxHashMap::default(),
            loops: Vec::new(),
            loops_by_head: program.loops.iter().map(|(id, own)| (own.code.start, id)).collect(),
        }
    }

    pub(super) fn set(&mut self, cell: CellId, content: Content) {
        let old = std::mem::replace(&mut self.contents[cell], content);
        self.changes.push((cell, old));
    }

    /// What the cells that have changed since `fork` hold now.
    fn changed_since(&self, fork: usize) -> FxHashMap<CellId, Content> {
        self.changes[fork..].iter().map(|&(cell, _)| (cell, self.contents[cell])).collect()
    }

    fn go_back_to(&mut self, fork: usize) {
        for (cell, old) in self.changes.drain(fork..).rev() {
            self.contents[cell] = old;
        }
    }

    /// Paths may differ in whether they have written a small cell, which then cannot be read. They must agree on buffers.
    fn join(&self, cell: CellId, a: Content, b: Content) -> Check<Content> {
        match (a.join(b), self.program.cells[cell].place) {
            (Some(content), _) => Ok(content),
            (None, Place::Arena(_)) => Ok(Content::Nothing),
            (None, Place::Slot(_)) => Err(format!("{cell} holds a buffer on one path and not on another")),
        }
    }

    pub fn program(&mut self) -> Check {
        let program = self.program;
        ensure!(matches!(program.code.first(), Some(Instruction::Jump(1))), "the program does not start at its start");
        program.parameters.iter().try_for_each(|port| self.import(port))?;
        let Instruction::Return(ports) = self.block(1)? else {
            return Err("a jump belongs to no loop or branch".into());
        };
        ensure!(self.position + 1 == program.code.len(), "the program goes on after its return");
        ports.iter().try_for_each(|port| self.export(port))?;
        for &cell in program.slots.values() {
            let is_settled = program.cells[cell].is_constant || self.contents[cell] == Content::Nothing;
            ensure!(is_settled, "the buffer of {cell} is never released");
        }
        Ok(())
    }

    /// Goes from `start` to the instruction that ends its block, through any loops and branches on the way.
    fn block(&mut self, start: usize) -> Check<&'p Instruction> {
        use Instruction::*;
        self.position = start;
        loop {
            let instruction = self.program.code.get(self.position).ok_or("the program runs past its end")?;
            let is_preparation =
                matches!(instruction, Run(_) | Acquire { .. } | Own { .. } | Share { .. } | Copy { .. });
            ensure!(is_preparation || self.prepared.is_empty(), "a buffer was made ready, and no kernel writes it");
            match *instruction {
                Jump(_) | Repeat(_) | Return(_) => return Ok(instruction),
                JumpUnless { cell, at, target } => {
                    self.scalar(cell, at, ElementType::Bool)?;
                    if self.loops.last().is_some_and(|code| code.end == target) {
                        return Ok(instruction);
                    }
                    self.branch(&[self.position + 1, target])?;
                }
                Switch { cell, at, ref targets } => {
                    self.scalar(cell, at, ElementType::I32)?;
                    self.branch(targets)?;
                }
                Enter { depth } => self.while_loop(depth)?,
                Run(ref call) => self.call(call)?,
                Acquire { slot, class, donor } => self.acquire(slot, class, donor)?,
                Own { slot, class } => self.own(slot, class)?,
                Release { slot, .. } => self.release(self.program.slots[slot])?,
                Share { from, to } => self.share(from, to)?,
                Move { from, to } => {
                    self.share(from, to)?;
                    self.release(self.program.slots[from])?;
                }
                Copy { cells, from, to, bytes } => self.copy(cells, [from, to], bytes)?,
                Evaluate(ref exchange) | Request(ref exchange) | Retype(ref exchange) => self.exchange(exchange)?,
                Tick(_) => {}
            }
            self.position += 1;
        }
    }

    /// Reads a small cell of one element, and gives its bounds.
    pub(super) fn scalar(&self, cell: CellId, at: usize, element: ElementType) -> Check<Option<Interval>> {
        let own = &self.program.cells[cell];
        let fits = own.ty == Ty { element, count: 1 } && own.place == Place::Arena(at);
        ensure!(fits, "{cell} is not one {element} at byte {at}");
        self.read(cell)
    }

    /// Leaves the position at the last instruction of the last arm.
    fn branch(&mut self, starts: &[usize]) -> Check {
        ensure!(!starts.is_empty(), "a branch has no arms");
        let fork = self.changes.len();
        // What each cell holds after the arms that change it, and how many those are.
        let mut outcomes = FxHashMap::<CellId, (Content, usize)>::default();
        let mut ends = Vec::with_capacity(starts.len());
        for &start in starts {
            ensure!(start == self.position + 1, "an arm starts at {start}, and not after the one before");
            let &Instruction::Jump(end) = self.block(start)? else {
                return Err("an arm does not end in a jump".into());
            };
            ends.push(end);
            for (cell, content) in self.changed_since(fork) {
                let (joined, arms) = outcomes.entry(cell).or_insert((content, 0));
                *joined = self.join(cell, *joined, content)?;
                *arms += 1;
            }
            self.go_back_to(fork);
        }
        ensure!(ends.iter().all(|&end| end == self.position + 1), "the arms go on at {ends:?}, and not after the last");
        for (cell, (content, arms)) in outcomes {
            let content = if arms < starts.len() { self.join(cell, content, self.contents[cell])? } else { content };
            self.set(cell, content);
        }
        Ok(())
    }

    /// One trip stands for all, since it must leave whatever the first trip could rely on. Leaves the position at the end.
    fn while_loop(&mut self, depth: usize) -> Check {
        let head = self.position + 1;
        let id = *self.loops_by_head.get(&head).ok_or("no loop starts here")?;
        let own = &self.program.loops[id];
        ensure!(depth == self.loops.len() && own.depth == depth, "{id} is inside {} loops", self.loops.len());
        self.loops.push(own.code.clone());

        let fork = self.changes.len();
        ensure!(matches!(self.block(head)?, Instruction::JumpUnless { .. }), "{id} has no condition");
        let on_exit = self.changed_since(fork);
        let repeats = matches!(*self.block(self.position + 1)?, Instruction::Repeat(repeated) if repeated == id);
        ensure!(repeats && self.position + 1 == own.code.end, "{id} does not end here");
        let after_trip = self.changed_since(fork);
        self.go_back_to(fork);
        for (cell, content) in after_trip {
            let before = self.contents[cell];
            ensure!(self.join(cell, before, content)? == before, "a trip of {id} does not leave {cell} as it found it");
        }

        on_exit.into_iter().for_each(|(cell, content)| self.set(cell, content));
        self.loops.pop();
        Ok(())
    }
}
