//! Gives values their cells, and takes them back.

use cranelift_entity::EntityRef;
use tandem_ir::{Shape, Tensor};

use super::Planner;
use crate::graph::{NodeId, Op, Ty};
use crate::program::{Cell, CellId, ClassId, Instruction, Operand, Place, Port, RingId, Shift, SlotId};

/// Values up to this size live in the arena, where moving one is a copy.
const SMALL_BYTES: usize = 1024;
/// Outside loops, larger buffers are given back when they are released.
const SPARE_BYTES: usize = 4 << 20;

fn is_small(ty: Ty) -> bool {
    ty != Ty::BOXED && ty.bytes() <= SMALL_BYTES
}

fn arena_bytes(ty: Ty) -> usize {
    ty.bytes().next_multiple_of(if ty.bytes() > 16 { 64 } else { 16 })
}

impl Planner {
    pub(super) fn new_cell(&mut self, ty: Ty) -> CellId {
        let spare = if is_small(ty) { self.spare_places.get_mut(&arena_bytes(ty)).and_then(Vec::pop) } else { None };
        self.cell_at(ty, spare)
    }

    fn cell_at(&mut self, ty: Ty, spare: Option<usize>) -> CellId {
        let program = &mut self.program;
        let place = if !is_small(ty) {
            Place::Slot(program.slots.push(program.cells.next_key()))
        } else {
            Place::Arena(spare.unwrap_or_else(|| {
                let start = program.arena_bytes.next_multiple_of(arena_bytes(ty).clamp(16, 64));
                program.arena_bytes = start + arena_bytes(ty);
                start
            }))
        };
        program.cells.push(Cell { ty, place, life: program.code.len()..usize::MAX, is_constant: false })
    }

    /// The cell of a node that is not a view. A constant gets its own when first asked.
    pub(super) fn cell(&mut self, node: NodeId) -> CellId {
        if let Some(cell) = self.cells[node] {
            return cell;
        }
        let ty = self.graph[node].ty;
        let cell = self.cell_at(ty, None);
        self.program.cells[cell].is_constant = true;
        match (&self.graph[node].op, self.place(cell)) {
            (Op::Scalar(bits), Place::Arena(at)) => {
                self.program.arena_constants.push((at, bits.to_le_bytes()[..ty.bytes()].into()));
            }
            (Op::Table(table), Place::Arena(at)) => self.program.arena_constants.push((at, table.bytes().into())),
            (Op::Table(table), Place::Slot(slot)) => self.program.slot_constants.push((slot, Tensor::clone(table))),
            (op, _) => unreachable!("{op:?} is read before it has a cell"),
        }
        *self.cells[node].insert(cell)
    }

    pub(super) fn place(&self, cell: CellId) -> Place {
        self.program.cells[cell].place
    }

    pub(super) fn slot(&self, cell: CellId) -> Option<SlotId> {
        match self.place(cell) {
            Place::Slot(slot) => Some(slot),
            Place::Arena(_) => None,
        }
    }

    /// The place of a scalar.
    pub(super) fn arena_offset(&self, cell: CellId) -> usize {
        match self.place(cell) {
            Place::Arena(at) => at,
            Place::Slot(_) => unreachable!("a scalar is small"),
        }
    }

    pub(super) fn class(&mut self, ty: Ty) -> ClassId {
        *self.classes.entry((ty.element.size(), ty.count)).or_insert_with(|| self.program.classes.push(ty))
    }

    pub(super) fn release(&mut self, cell: CellId) {
        let ty = self.program.cells[cell].ty;
        match self.place(cell) {
            Place::Slot(slot) => {
                self.emit(Instruction::Release { slot, keep: self.depth > 0 || ty.bytes() <= SPARE_BYTES })
            }
            // A loop's state keeps its place from trip to trip.
            Place::Arena(_) if self.state_cells.contains(&cell) => {}
            Place::Arena(at) => {
                self.program.cells[cell].life.end = self.program.code.len();
                self.spare_places.entry(arena_bytes(ty)).or_default().push(at);
            }
        }
    }

    /// Puts the value of one cell into another that is empty. If `is_last`, the first is released.
    pub(super) fn assign(&mut self, source: CellId, target: CellId, is_last: bool) {
        match (self.place(source), self.place(target)) {
            (Place::Slot(from), Place::Slot(to)) if is_last => self.emit(Instruction::Move { from, to }),
            (Place::Slot(from), Place::Slot(to)) => self.emit(Instruction::Share { from, to }),
            _ => {
                let from = self.arena_offset(source);
                let to = self.arena_offset(target);
                let bytes = self.program.cells[source].ty.bytes();
                self.emit(Instruction::Copy { cells: [source, target], from, to, bytes });
                if is_last {
                    self.release(source);
                }
            }
        }
    }

    /// The address of a node's first element.
    pub(super) fn operand(&mut self, node: NodeId) -> Operand {
        let arguments = self.graph[node].arguments.clone();
        let Op::View(window) = &self.graph[node].op else {
            let cell = self.cell(node);
            return self.operand_in(cell, 0, None);
        };
        let offset = window.offset;
        let cell = self.cell(arguments[0]);
        self.operand_in(cell, offset, arguments.get(1).copied())
    }

    pub(super) fn operand_in(&mut self, cell: CellId, offset: isize, shift: Option<NodeId>) -> Operand {
        let element_size = self.program.cells[cell].ty.element.size() as isize;
        let shift = shift.map(|shift| {
            let cell = self.cell(shift);
            Shift { cell, at: self.arena_offset(cell), element_size }
        });
        Operand { cell, place: self.place(cell), offset: offset * element_size, shift }
    }

    pub(super) fn port(&mut self, cell: CellId, dims: &[usize], is_last: bool) -> Port {
        let ty = self.program.cells[cell].ty;
        let ring = RingId::new(self.program.rings);
        self.program.rings += 1;
        Port {
            cell,
            ty,
            bytes: ty.bytes(),
            shape: Shape::from_slice(dims),
            place: self.place(cell),
            is_last,
            ring,
            is_paired: false,
        }
    }
}
