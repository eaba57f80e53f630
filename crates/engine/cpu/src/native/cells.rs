//! Cells in native code. A small cell that a unit writes lives in registers, and reaches the arena when the unit returns.

use std::collections::BTreeMap;
use std::mem::offset_of;

use cranelift_codegen::ir::{InstBuilder, Value, types};
use cranelift_entity::EntityRef;
use cranelift_frontend::Variable;
use rustc_hash::FxHashSet;
use tandem_kernels::Layout;

use super::MAX_COUNT;
use super::lanes::{ACCESS, Lane, Lanes, Writer, chunk_type};
use crate::program::{CellId, Instruction, Operand, Place, Program, SlotId};
use crate::run::Slot;

/// A larger value that outlives the unit stays in the arena: it would only be copied to the stack and back.
const LASTING_COUNT: usize = 16;

pub struct Cells<'p> {
    program: &'p Program,
    arena: Value,
    slots: Value,
    /// One variable for each chunk.
    registers: BTreeMap<CellId, Vec<Variable>>,
    /// What the current block has written to those.
    written: BTreeMap<CellId, Lanes>,
}

fn offsets(layout: &Layout) -> Vec<isize> {
    (0..layout.count()).map(|index| layout.offset(index)).collect()
}

impl<'p> Cells<'p> {
    /// Loads the registers that are live at `start`, where the unit with these instructions begins.
    pub fn new(
        writer: &mut Writer,
        program: &'p Program,
        start: usize,
        members: &[usize],
        [arena, slots]: [Value; 2],
    ) -> Self {
        let mut targets = Vec::new();
        // A shift picks elements at run time, which registers do not allow.
        let mut indexed = FxHashSet::default();
        for &at in members {
            match &program.code[at] {
                Instruction::Copy { cells, .. } => targets.push(cells[1]),
                Instruction::Run(call) => {
                    let formula = call.native_formula().expect("a member has a formula");
                    let outputs = formula.stores.len() + usize::from(formula.reduction.is_some());
                    targets.extend(call.operands.iter().rev().take(outputs).map(|operand| operand.cell));
                    indexed.extend(
                        call.operands.iter().filter(|operand| operand.shift.is_some()).map(|operand| operand.cell),
                    );
                }
                _ => {}
            }
        }
        let mut cells = Self { program, arena, slots, registers: BTreeMap::new(), written: BTreeMap::new() };
        for id in targets {
            let cell = &program.cells[id];
            let fits =
                cell.ty.count <= MAX_COUNT && cell.ty.element.size() <= 8 && matches!(cell.place, Place::Arena(_));
            let is_local = start <= cell.life.start && cell.life.end <= members[members.len() - 1] + 1;
            if fits
                && (is_local || cell.ty.count <= LASTING_COUNT)
                && !indexed.contains(&id)
                && !cells.registers.contains_key(&id)
            {
                let ty = chunk_type(cell.ty.element, cell.ty.count);
                let variables =
                    (0..cell.ty.count.div_ceil(ty.lane_count() as usize)).map(|_| writer.builder.declare_var(ty));
                cells.registers.insert(id, variables.collect());
            }
        }
        for (variable, ty, at) in cells.live_chunks(start) {
            let (address, at) = writer.address(arena, at);
            let value = writer.builder.ins().load(ty, ACCESS, address, at);
            writer.builder.def_var(variable, value);
        }
        cells
    }

    /// The variables that matter on coming to an instruction, with their places. The arena has room for whole vectors.
    fn live_chunks(&self, position: usize) -> Vec<(Variable, types::Type, isize)> {
        let mut chunks = Vec::new();
        for (&id, variables) in &self.registers {
            let cell = &self.program.cells[id];
            let is_live = cell.life.start < position && position < cell.life.end;
            if is_live && let Place::Arena(at) = cell.place {
                let ty = chunk_type(cell.ty.element, cell.ty.count);
                chunks.extend(
                    variables.iter().zip((at as isize..).step_by(ty.bytes() as usize)).map(|(&x, at)| (x, ty, at)),
                );
            }
        }
        chunks
    }

    /// Leaves the arena as the instruction at `position` expects it.
    pub fn spill(&self, writer: &mut Writer, position: usize) {
        for (variable, _, at) in self.live_chunks(position) {
            let value = writer.builder.use_var(variable);
            let (address, at) = writer.address(self.arena, at);
            writer.builder.ins().store(ACCESS, value, address, at);
        }
    }

    /// Hands what the block wrote on to the next, which starts at `position` or is a loop's head.
    pub fn end_block(&mut self, writer: &mut Writer, position: usize) {
        for (id, lanes) in std::mem::take(&mut self.written) {
            let cell = &self.program.cells[id];
            let ty = chunk_type(cell.ty.element, cell.ty.count);
            let chunks = lanes.chunks(ty.lane_count() as usize).zip(&self.registers[&id]);
            for (chunk, &variable) in chunks.filter(|_| position < cell.life.end) {
                let value = writer.pack(ty, chunk);
                writer.builder.def_var(variable, value);
            }
        }
    }

    /// The address of a slot's entry, or of a field in it.
    pub fn slot(&self, writer: &mut Writer, slot: SlotId, field: usize) -> (Value, i32) {
        writer.address(self.slots, (slot.index() * size_of::<Slot>() + field) as isize)
    }

    fn address(&mut self, writer: &mut Writer, operand: &Operand) -> (Value, isize) {
        let (mut base, start) = match operand.place {
            Place::Arena(at) => (self.arena, at as isize),
            Place::Slot(slot) => {
                let (entry, at) = self.slot(writer, slot, offset_of!(Slot, address));
                (writer.builder.ins().load(types::I64, ACCESS, entry, at), 0)
            }
        };
        if let Some(shift) = operand.shift {
            let elements = self.scalar(writer, shift.cell);
            let bytes = writer.builder.ins().imul_imm_s(elements, shift.element_size as i64);
            base = writer.builder.ins().iadd(base, bytes);
        }
        (base, start + operand.offset)
    }

    fn whole(&self, cell: CellId) -> (Operand, Layout) {
        let own = &self.program.cells[cell];
        (Operand { cell, place: own.place, offset: 0, shift: None }, Layout::dense(own.ty.count))
    }

    /// A cell of one element.
    pub fn scalar(&mut self, writer: &mut Writer, cell: CellId) -> Value {
        let (operand, layout) = self.whole(cell);
        let lanes = self.read(writer, &operand, &layout);
        writer.pack(chunk_type(self.program.cells[cell].ty.element, 1), &lanes)
    }

    fn in_registers(&self, writer: &mut Writer, id: CellId) -> Option<Lanes> {
        let variables = self.registers.get(&id)?;
        let count = self.program.cells[id].ty.count;
        let chunk = |&variable| {
            let value = writer.builder.use_var(variable);
            writer.unpack(value, writer.type_of(value).lane_count() as usize)
        };
        Some(self.written.get(&id).cloned().unwrap_or_else(|| variables.iter().flat_map(chunk).take(count).collect()))
    }

    pub fn read(&mut self, writer: &mut Writer, operand: &Operand, layout: &Layout) -> Lanes {
        let cell = &self.program.cells[operand.cell];
        let offsets = offsets(layout);
        let size = cell.ty.element.size() as isize;
        if let Some(lanes) = self.in_registers(writer, operand.cell) {
            return offsets.iter().map(|offset| lanes[(operand.offset / size + offset) as usize]).collect();
        }
        if cell.is_constant
            && operand.shift.is_none()
            && let Place::Arena(at) = cell.place
        {
            let constants = &self.program.arena_constants;
            // The last one at this place, since an empty constant takes no room.
            let bytes = &constants[constants.partition_point(|constant| constant.0 <= at) - 1].1;
            let element = |offset: &isize| &bytes[(operand.offset + offset * size) as usize..][..size as usize];
            return offsets
                .iter()
                .map(|offset| Lane::Constant(crate::graph::bits_of(element(offset)) as u64))
                .collect();
        }
        let address = self.address(writer, operand);
        writer.load(cell.ty.element, address, &offsets)
    }

    pub fn write(&mut self, writer: &mut Writer, operand: &Operand, layout: &Layout, lanes: &[Lane], position: usize) {
        let cell = &self.program.cells[operand.cell];
        let offsets = offsets(layout);
        if !self.registers.contains_key(&operand.cell) {
            let address = self.address(writer, operand);
            return writer.store(cell.ty.element, address, &offsets, lanes);
        }
        let is_fresh = cell.life.start == position || lanes.len() == cell.ty.count;
        let old = if is_fresh { None } else { self.in_registers(writer, operand.cell) };
        let mut all = old.unwrap_or_else(|| vec![Lane::Constant(0); cell.ty.count]);
        let start = operand.offset / cell.ty.element.size() as isize;
        offsets.iter().zip(lanes).for_each(|(offset, &lane)| all[(start + offset) as usize] = lane);
        self.written.insert(operand.cell, all);
    }

    pub fn copy(&mut self, writer: &mut Writer, [source, target]: [CellId; 2], position: usize) {
        let (from, layout) = self.whole(source);
        let (to, _) = self.whole(target);
        let ty = self.program.cells[source].ty;
        if ty.count <= MAX_COUNT && ty.element.size() <= 8 {
            let lanes = self.read(writer, &from, &layout);
            return self.write(writer, &to, &layout, &lanes, position);
        }
        // The arena has room for whole vectors, and so for whole words.
        let word = tandem_ir::ElementType::U32;
        let words = offsets(&Layout::dense(ty.bytes().div_ceil(word.size())));
        let from = self.address(writer, &from);
        let to = self.address(writer, &to);
        let lanes = writer.load(word, from, &words);
        writer.store(word, to, &words, &lanes);
    }
}
