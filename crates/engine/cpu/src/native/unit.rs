//! One unit's instructions and control flow as a Cranelift function.

use std::collections::BTreeMap;
use std::mem::offset_of;

use cranelift_codegen::ir::{Block, Function, InstBuilder, Value, types};
use cranelift_codegen::isa::TargetFrontendConfig;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Switch, Variable};
use smallvec::{SmallVec, smallvec};

use super::cells::Cells;
use super::formula::Formulas;
use super::lanes::{ACCESS, Writer};
use crate::program::{Instruction, Program};
use crate::run::{Meters, Slot};

/// The instructions that may come next.
pub fn successors(program: &Program, at: usize) -> SmallVec<[usize; 2]> {
    use Instruction::*;
    match &program.code[at] {
        &Jump(target) => smallvec![target],
        &JumpUnless { target, .. } => smallvec![at + 1, target],
        Switch { targets, .. } => targets.clone(),
        &Repeat(index) => smallvec![program.loops[index].code.start],
        Return(_) => smallvec![],
        Run(_)
        | Acquire { .. }
        | Own { .. }
        | Release { .. }
        | Share { .. }
        | Move { .. }
        | Copy { .. }
        | Enter { .. }
        | Tick(_)
        | Evaluate(_)
        | Request(_)
        | Retype(_) => smallvec![at + 1],
    }
}

struct Translator<'p, 'f> {
    program: &'p Program,
    members: &'p [usize],
    writer: Writer<'f>,
    cells: Cells<'p>,
    formulas: Formulas,
    iterations: Value,
    /// The fields of [`Meters`] that this unit changes, by offset.
    meters: BTreeMap<i32, Variable>,
    /// The blocks that start at an instruction, and those that return to one.
    blocks: BTreeMap<usize, Block>,
    exits: BTreeMap<usize, Block>,
}

const ALLOWANCE: i32 = offset_of!(Meters, allowance) as i32;
const PICOSECONDS: i32 = offset_of!(Meters, picoseconds) as i32;

/// Where the trip of the loop at this depth is counted.
fn trip_offset(depth: usize) -> i32 {
    (depth * size_of::<u64>()) as i32
}

pub fn translate(
    program: &Program,
    start: usize,
    members: &[usize],
    function: &mut Function,
    context: &mut FunctionBuilderContext,
    config: TargetFrontendConfig,
) {
    let mut writer = Writer { builder: FunctionBuilder::new(function, context) };
    let entry = writer.builder.create_block();
    writer.builder.append_block_params_for_function_params(entry);
    writer.builder.switch_to_block(entry);
    let &[arena, slots, meters_address, iterations] = writer.builder.block_params(entry) else {
        unreachable!("a unit has four parameters")
    };
    let mut meters = BTreeMap::new();
    let mut blocks = BTreeMap::new();
    for &at in members {
        let field = match program.code[at] {
            Instruction::Repeat(_) => Some(ALLOWANCE),
            Instruction::Tick(_) => Some(PICOSECONDS),
            _ => None,
        };
        if let Some(field) = field.filter(|field| !meters.contains_key(field)) {
            let builder = &mut writer.builder;
            let variable = builder.declare_var(types::I64);
            let value = builder.ins().load(types::I64, ACCESS, meters_address, field);
            builder.def_var(variable, value);
            meters.insert(field, variable);
        }
        let jumps =
            successors(program, at).into_iter().filter(|&next| next != at + 1 && members.binary_search(&next).is_ok());
        for next in jumps {
            blocks.entry(next).or_insert_with(|| writer.builder.create_block());
        }
    }
    let cells = Cells::new(&mut writer, program, start, members, [arena, slots]);
    let formulas = Formulas::new(program.options.isa);
    let exits = BTreeMap::new();
    let mut translator = Translator { program, members, writer, cells, formulas, iterations, meters, blocks, exits };
    translator.body(start);

    let Translator { mut writer, cells, meters, exits, .. } = translator;
    for (position, block) in exits {
        writer.builder.switch_to_block(block);
        cells.spill(&mut writer, position);
        for (&field, &variable) in &meters {
            let value = writer.builder.use_var(variable);
            writer.builder.ins().store(ACCESS, value, meters_address, field);
        }
        let position = writer.constant(types::I64, position as u64);
        writer.builder.ins().return_(&[position]);
    }
    writer.builder.seal_all_blocks();
    writer.builder.finalize(config);
}

impl Translator<'_, '_> {
    fn exit(&mut self, position: usize) -> Block {
        let block = *self.exits.entry(position).or_insert_with(|| self.writer.builder.create_block());
        self.writer.builder.set_cold_block(block);
        block
    }

    fn target(&mut self, position: usize) -> Block {
        match self.members.binary_search(&position) {
            Ok(_) => *self.blocks.entry(position).or_insert_with(|| self.writer.builder.create_block()),
            Err(_) => self.exit(position),
        }
    }

    fn jump(&mut self, from: usize, to: usize) {
        self.cells.end_block(&mut self.writer, from);
        let block = self.target(to);
        self.writer.builder.ins().jump(block, &[]);
    }

    fn body(&mut self, start: usize) {
        // The instruction that the open block runs into.
        let mut open = Some(start);
        for &at in self.members {
            if let Some(next) = open.filter(|&next| next != at || self.blocks.contains_key(&at)) {
                self.jump(next, next);
                open = None;
            }
            if open.is_none() {
                let block = self.target(at);
                self.writer.builder.switch_to_block(block);
            }
            open = self.instruction(at).then_some(at + 1);
        }
        open.into_iter().for_each(|next| self.jump(next, next));
    }

    fn add_to_meter(&mut self, field: i32, amount: i64) -> Value {
        let builder = &mut self.writer.builder;
        let variable = self.meters[&field];
        let old = builder.use_var(variable);
        let new = builder.ins().iadd_imm_s(old, amount);
        builder.def_var(variable, new);
        new
    }

    /// Ends the block with a branch on a value that is not 0.
    fn branch(&mut self, at: usize, condition: Value, to: usize, otherwise: Block) {
        self.cells.end_block(&mut self.writer, at);
        let block = self.target(to);
        self.writer.builder.ins().brif(condition, block, &[], otherwise, &[]);
    }

    /// Says whether the block goes on.
    fn instruction(&mut self, at: usize) -> bool {
        let Self { writer, cells, .. } = self;
        match &self.program.code[at] {
            Instruction::Run(call) => self.formulas.translate(writer, cells, call, at),
            &Instruction::Copy { cells: pair, .. } => cells.copy(writer, pair, at),
            &Instruction::Move { from, to } => {
                for field in (0..size_of::<Slot>()).step_by(8) {
                    let (source, source_offset) = cells.slot(writer, from, field);
                    let (target, target_offset) = cells.slot(writer, to, field);
                    let word = writer.builder.ins().load(types::I64, ACCESS, source, source_offset);
                    writer.builder.ins().store(ACCESS, word, target, target_offset);
                }
            }
            &Instruction::Enter { depth } => {
                let zero = writer.constant(types::I64, 0);
                writer.builder.ins().store(ACCESS, zero, self.iterations, trip_offset(depth));
            }
            &Instruction::Tick(picoseconds) => drop(self.add_to_meter(PICOSECONDS, picoseconds as i64)),
            _ => {
                self.terminator(at);
                return false;
            }
        }
        true
    }

    fn terminator(&mut self, at: usize) {
        let Self { writer, cells, .. } = self;
        match self.program.code[at] {
            Instruction::Jump(target) => self.jump(at, target),
            Instruction::Own { slot, .. } => {
                let (entry, field) = cells.slot(writer, slot, offset_of!(Slot, is_exclusive));
                let is_exclusive = writer.builder.ins().load(types::I32, ACCESS, entry, field);
                let exit = self.exit(at);
                self.branch(at, is_exclusive, at + 1, exit);
            }
            Instruction::JumpUnless { cell, target, .. } => {
                let condition = cells.scalar(writer, cell);
                let otherwise = self.target(target);
                self.branch(at, condition, at + 1, otherwise);
            }
            Instruction::Switch { cell, ref targets, .. } => {
                let index = cells.scalar(writer, cell);
                cells.end_block(writer, at);
                let mut blocks: Vec<_> = targets.iter().map(|&target| self.target(target)).collect();
                let last = blocks.pop().expect("a branch has a block");
                let mut switch = Switch::new();
                blocks.into_iter().zip(0..).for_each(|(block, value)| switch.set_entry(value, block));
                switch.emit(&mut self.writer.builder, index, last);
            }
            Instruction::Repeat(index) => {
                let own = &self.program.loops[index];
                if own.is_counted {
                    let builder = &mut writer.builder;
                    let field = trip_offset(own.depth);
                    let trip = builder.ins().load(types::I64, ACCESS, self.iterations, field);
                    let next = builder.ins().iadd_imm_s(trip, 1);
                    builder.ins().store(ACCESS, next, self.iterations, field);
                }
                let allowance = self.add_to_meter(ALLOWANCE, -1);
                let exit = self.exit(own.code.start);
                self.branch(at, allowance, own.code.start, exit);
            }
            _ => unreachable!("a unit holds only what native code can do"),
        }
    }
}
