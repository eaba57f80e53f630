//! Assembles a listing as a loop over rows. Several vectors, the *ways*, go through it side by side, so that their
//! latencies overlap.

use iced_x86::Code::{self, *};
use iced_x86::{Instruction as X86, MemoryOperand, Register};

use super::assembler::{Assembler, Last, Operand};
use super::lower::{Instruction, Listing, Stream, Value, Walk};
use super::spill;

// The three arguments, where the System V convention puts them.
const TABLE: Register = Register::RDI;
const ROWS: Register = Register::RSI;
const ROW_LENGTH: Register = Register::RDX;
// The convention lets a function overwrite all of these.
const ROW: Register = Register::R8;
const COLUMN: Register = Register::RCX;
const INDEX_IN_TILE: Register = Register::R9;
const CONSTANTS: Register = Register::R10;
const SLOTS: Register = Register::R11;
/// The stream at hand, and between instructions any other short-lived number.
const POINTER: Register = Register::RAX;

/// The last vector register is kept for operands on their way from memory.
const REGISTERS: usize = 15;
const SPARE: Register = Register::YMM15;
const VECTOR_BYTES: usize = 32;
const MOST_WAYS: usize = 5;
/// The slots, and one vector more to align them.
const STACK_BYTES: i32 = ((spill::SLOTS * MOST_WAYS + 1) * VECTOR_BYTES) as i32;

struct Emitter<'a> {
    listing: &'a Listing,
    code: &'a mut Assembler,
    /// The first register of each instruction's result, in units of `ways`.
    homes: Vec<usize>,
    ways: usize,
    /// Whether the body takes a single element.
    is_scalar: bool,
}

/// A register for each result, if there are enough.
fn allocate(instructions: &[Instruction]) -> Option<Vec<usize>> {
    let mut last_read: Vec<usize> = (0..instructions.len()).collect();
    for (at, instruction) in instructions.iter().enumerate() {
        instruction.reads().for_each(|read| last_read[read] = at);
    }
    let mut busy_until = [0; REGISTERS];
    let mut homes = Vec::<usize>::with_capacity(instructions.len());
    for (at, instruction) in instructions.iter().enumerate() {
        if !instruction.has_result() {
            homes.push(0);
            continue;
        }
        // A multiply-add overwrites one of its operands, so the register of one that ends here comes first.
        let ending = instruction.reads().find(|&read| last_read[read] == at).map(|read| homes[read]);
        let home = ending.or_else(|| busy_until.iter().position(|&until| until <= at))?;
        busy_until[home] = busy_until[home].max(last_read[at]);
        homes.push(home);
    }
    Some(homes)
}

/// Appends the constants and the function, and gives the function's offset.
pub fn emit(mut listing: Listing, row: usize, code: &mut Assembler) -> Option<usize> {
    // Polynomials are long chains, which only more ways can hide.
    let has_chains = listing.instructions.iter().any(|instruction| matches!(instruction, Instruction::Fma(..)));
    if has_chains || allocate(&listing.instructions).is_none() {
        listing.instructions = spill::within(&listing.instructions, REGISTERS / MOST_WAYS)?;
    }
    let homes = allocate(&listing.instructions)?;
    let registers_per_way = homes.iter().max()? + 1;
    let wanted_ways = if has_chains && row > 256 { MOST_WAYS } else { 4 };
    let ways = wanted_ways.min(REGISTERS / registers_per_way);

    code.align(VECTOR_BYTES);
    let constants = code.here();
    for bits in &listing.constants {
        code.data([bits.to_le_bytes(); VECTOR_BYTES / 8].as_flattened());
    }
    let start = code.here();
    Emitter { listing: &listing, code, homes, ways, is_scalar: false }.function(constants);
    Some(start)
}

fn memory(base: Register, displacement: usize) -> MemoryOperand {
    MemoryOperand::with_base_displ(base, displacement as i64)
}

impl Emitter<'_> {
    fn function(&mut self, constants: usize) {
        self.code.add(X86::with2(Sub_rm64_imm32, Register::RSP, STACK_BYTES));
        self.code.add(X86::with2(Lea_r64_m, SLOTS, memory(Register::RSP, VECTOR_BYTES - 1)));
        self.code.add(X86::with2(And_rm64_imm8, SLOTS, -(VECTOR_BYTES as i32)));
        // The encoder takes the address itself here, and works out its distance.
        self.code.add(X86::with2(Lea_r64_m, CONSTANTS, memory(Register::RIP, constants)));
        self.clear(ROW);
        self.clear(INDEX_IN_TILE);

        let next_row = self.code.here();
        self.clear(COLUMN);
        // All the ways first, then single vectors, then single elements.
        if self.ways > 1 {
            self.columns();
        }
        self.ways = 1;
        self.columns();
        self.is_scalar = true;
        self.columns();
        self.code.add(X86::with1(Inc_rm64, ROW));
        self.code.add(X86::with2(Cmp_rm64_r64, ROW, ROWS));
        self.code.jump(Jb_rel32_64, next_row);

        self.code.add(X86::with2(Add_rm64_imm32, Register::RSP, STACK_BYTES));
        self.code.add(Ok(X86::with(VEX_Vzeroupper)));
        self.code.add(Ok(X86::with(Retnq)));
    }

    fn clear(&mut self, register: Register) {
        self.code.add(X86::with2(Xor_rm64_r64, register, register));
    }

    fn lanes(&self) -> usize {
        VECTOR_BYTES / self.listing.lane
    }

    /// Runs the body for as long as the row has enough columns left.
    fn columns(&mut self) {
        let step = if self.is_scalar { 1 } else { self.ways * self.lanes() };
        let to_test = self.code.jump_forward();
        let body = self.code.here();
        (0..self.homes.len()).for_each(|at| self.instruction(at));
        self.code.add(X86::with2(Add_rm64_imm8, COLUMN, step as i32));
        self.code.add(X86::with2(Add_rm64_imm8, INDEX_IN_TILE, step as i32));

        self.code.land(to_test);
        self.code.add(X86::with2(Lea_r64_m, POINTER, memory(COLUMN, step)));
        self.code.add(X86::with2(Cmp_rm64_r64, POINTER, ROW_LENGTH));
        self.code.jump(Jbe_rel32_64, body);
    }

    /// Sets `POINTER` to a stream's row.
    fn point(&mut self, stream: Stream) {
        let entry = memory(TABLE, stream.register * size_of::<u64>());
        match stream.walk {
            Walk::Flat | Walk::Rows(0) | Walk::Repeated(0) => self.code.add(X86::with2(Mov_r64_rm64, POINTER, entry)),
            Walk::Rows(stride) | Walk::Repeated(stride) => {
                self.code.add(X86::with3(Imul_r64_rm64_imm32, POINTER, ROW, stride));
                self.code.add(X86::with2(Add_r64_rm64, POINTER, entry));
            }
        }
    }

    /// Where a way's elements are in the stream at hand.
    fn place(&self, stream: Stream, way: usize) -> MemoryOperand {
        let index = match stream.walk {
            Walk::Flat => INDEX_IN_TILE,
            Walk::Rows(_) => COLUMN,
            Walk::Repeated(_) => return memory(POINTER, 0),
        };
        let size = if stream.is_bytes { 1 } else { self.listing.lane };
        MemoryOperand { index, scale: size as u32, ..memory(POINTER, way * self.lanes() * size) }
    }

    fn slot(slot: usize, way: usize) -> MemoryOperand {
        memory(SLOTS, (slot * MOST_WAYS + way) * VECTOR_BYTES)
    }

    fn constant(index: usize) -> Operand {
        Operand::Memory(memory(CONSTANTS, index * VECTOR_BYTES))
    }

    /// The number of the register that holds an instruction's result for one way.
    fn number(&self, at: usize, way: usize) -> u32 {
        (self.homes[at] * self.ways + way) as u32
    }

    fn home(&self, at: usize, way: usize) -> Register {
        Register::YMM0 + self.number(at, way)
    }

    /// Whether one element of the stream fills every lane.
    fn is_single(&self, stream: Stream) -> bool {
        self.is_scalar || matches!(stream.walk, Walk::Repeated(_))
    }

    fn copy(&mut self, to: Register, from: Operand) {
        self.code.vector(VEX_Vmovups_ymm_ymmm256, to, None, from, None);
    }

    fn load(&mut self, register: Register, stream: Stream, way: usize) {
        let code = match (self.is_single(stream), stream.is_bytes) {
            (true, true) => VEX_Vpbroadcastb_ymm_xmmm8,
            (true, false) => self.listing.form([VEX_Vbroadcastss_ymm_m32, VEX_Vbroadcastsd_ymm_m64]),
            (false, true) => self.listing.form([VEX_Vpmovzxbd_ymm_xmmm64, VEX_Vpmovzxbq_ymm_xmmm32]),
            (false, false) => VEX_Vmovups_ymm_ymmm256,
        };
        self.code.add(X86::with2(code, register, self.place(stream, way)));
    }

    fn store(&mut self, from: usize, stream: Stream, way: usize) {
        let place = self.place(stream, way);
        if self.is_scalar {
            let code = self.listing.form([VEX_Vmovss_m32_xmm, VEX_Vmovsd_m64_xmm]);
            self.code.add(X86::with2(code, place, Register::XMM0 + self.number(from, way)));
        } else {
            self.code.add(X86::with2(VEX_Vmovups_ymmm256_ymm, place, self.home(from, way)));
        }
    }

    /// The operand that may be in memory. What all ways share is loaded once, by the first.
    fn operand(&mut self, value: Value, way: usize) -> Operand {
        match value {
            Value::Made(at) => return Operand::Register(self.home(at, way)),
            Value::Slot(slot) => return Operand::Memory(Self::slot(slot, way)),
            Value::Stream(stream) if !self.is_single(stream) => return Operand::Memory(self.place(stream, way)),
            Value::Constant(index) if self.ways == 1 => return Self::constant(index),
            Value::Constant(_) | Value::Stream(_) if way > 0 => {}
            Value::Constant(index) => self.copy(SPARE, Self::constant(index)),
            Value::Stream(stream) => self.load(SPARE, stream, way),
        }
        Operand::Register(SPARE)
    }

    /// `out = a * b + c`, by instructions that overwrite one of their three operands.
    fn multiply_add(&mut self, out: Register, a: Register, b: Register, c: Operand) {
        const OUT_IS_FACTOR: Code = VEX_Vfmadd213ps_ymm_ymm_ymmm256;
        const OUT_IS_ADDEND: Code = VEX_Vfmadd231ps_ymm_ymm_ymmm256;
        if out == a {
            self.code.vector(OUT_IS_FACTOR, out, Some(b), c, None);
        } else if out == b {
            self.code.vector(OUT_IS_FACTOR, out, Some(a), c, None);
        } else if matches!(c, Operand::Register(c) if c == out) {
            self.code.vector(OUT_IS_ADDEND, out, Some(a), Operand::Register(b), None);
        } else {
            self.copy(out, Operand::Register(a));
            self.code.vector(OUT_IS_FACTOR, out, Some(b), c, None);
        }
    }

    fn instruction(&mut self, at: usize) {
        let instruction = self.listing.instructions[at];
        if let Instruction::Load(Value::Stream(stream))
        | Instruction::Store(_, stream)
        | Instruction::Fma(_, _, Value::Stream(stream))
        | Instruction::Compute { second: Value::Stream(stream), .. } = instruction
        {
            self.point(stream);
        }
        for way in 0..self.ways {
            let out = self.home(at, way);
            match instruction {
                Instruction::Load(Value::Stream(stream)) => self.load(out, stream, way),
                Instruction::Load(value) => {
                    let from = self.operand(value, way);
                    self.copy(out, from);
                }
                Instruction::Spill(from, slot) => {
                    self.code.add(X86::with2(VEX_Vmovups_ymmm256_ymm, Self::slot(slot, way), self.home(from, way)));
                }
                Instruction::Store(from, stream) => self.store(from, stream, way),
                Instruction::Fma(a, b, c) => {
                    let c = self.operand(c, way);
                    self.multiply_add(out, self.home(a, way), self.home(b, way), c);
                }
                Instruction::Shift(from, code, amount) => {
                    self.code.add(X86::with3(code, out, self.home(from, way), u32::from(amount)));
                }
                Instruction::Compute { code, first, second, immediate, mask } => {
                    let first = first.map(|first| self.home(first, way));
                    let second = self.operand(second, way);
                    let mask = mask.map(|mask| Last::Mask(self.home(mask, way)));
                    self.code.vector(code, out, first, second, immediate.map(Last::Immediate).or(mask));
                }
            }
        }
    }
}
