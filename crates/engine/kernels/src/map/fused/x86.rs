//! Assembles a listing as a loop over rows. Several vectors, the *ways*, go through it side by side, so that their
//! latencies overlap.

use iced_x86::Code::{self, *};
use iced_x86::{Instruction as X86, MemoryOperand, Register};

use super::assembler::{Assembler, Last, Operand};
use super::lower::{Instruction, Listing, Stream, Value, Walk};
use super::spill;
use super::wide::{widened, widened_comparison};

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

/// With AVX-512: a comparison on its way to or from a vector, and the lanes of a row's last vector.
const CONDITION: Register = Register::K1;
const LAST_LANES: Register = Register::K2;

/// The stack grows by no more than this without being touched, so that it cannot step over its guard page.
const STACK_STEP: usize = 4000;

/// The vector registers of an instruction set.
#[derive(Clone, Copy)]
struct Vectors {
    first: Register,
    /// Without the last, which is kept for operands on their way from memory.
    count: usize,
    bytes: usize,
    most_ways: usize,
}

const AVX2: Vectors = Vectors { first: Register::YMM0, count: 15, bytes: 32, most_ways: 5 };
const AVX512: Vectors = Vectors { first: Register::ZMM0, count: 31, bytes: 64, most_ways: 4 };

/// How much of a row one pass through the body takes.
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    /// One for each way.
    Vectors,
    /// What is left, which is less than a vector.
    Masked,
    Element,
}

struct Emitter<'a> {
    listing: &'a Listing,
    code: &'a mut Assembler,
    vectors: Vectors,
    /// The first register of each instruction's result, in units of `ways`.
    homes: Vec<usize>,
    ways: usize,
    pass: Pass,
}

/// A register for each result, if there are enough.
fn allocate(instructions: &[Instruction], registers: usize) -> Option<Vec<usize>> {
    let mut last_read: Vec<usize> = (0..instructions.len()).collect();
    for (at, instruction) in instructions.iter().enumerate() {
        instruction.reads().for_each(|read| last_read[read] = at);
    }
    let mut busy_until = vec![0; registers];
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
    let vectors = if listing.is_wide { AVX512 } else { AVX2 };
    if has_chains || allocate(&listing.instructions, vectors.count).is_none() {
        listing.instructions = spill::within(&listing.instructions, vectors.count / vectors.most_ways)?;
    }
    let homes = allocate(&listing.instructions, vectors.count)?;
    let registers_per_way = homes.iter().max()? + 1;
    let wanted_ways = if has_chains && row > 256 { vectors.most_ways } else { 4 };
    let vectors_in_row = (row * listing.lane / vectors.bytes).max(1);
    let ways = wanted_ways.min(vectors.count / registers_per_way).min(vectors_in_row);

    code.align(vectors.bytes);
    let constants = code.here();
    for bits in &listing.constants {
        (0..vectors.bytes / 8).for_each(|_| code.data(&bits.to_le_bytes()));
    }
    // One more constant numbers the lanes.
    (0..vectors.bytes as u32 / 4).for_each(|lane| code.data(&lane.to_le_bytes()));
    let start = code.here();
    Emitter { listing: &listing, code, vectors, homes, ways, pass: Pass::Vectors }.function(constants);
    Some(start)
}

fn memory(base: Register, displacement: usize) -> MemoryOperand {
    MemoryOperand::with_base_displ(base, displacement as i64)
}

impl Emitter<'_> {
    fn function(&mut self, constants: usize) {
        // The slots, and one vector more to align them.
        let stack_bytes = (spill::SLOTS * self.vectors.most_ways + 1) * self.vectors.bytes;
        for done in (0..stack_bytes).step_by(STACK_STEP) {
            if done > 0 {
                self.code.add(X86::with2(Mov_rm64_r64, memory(Register::RSP, 0), POINTER));
            }
            self.code.add(X86::with2(Sub_rm64_imm32, Register::RSP, STACK_STEP.min(stack_bytes - done) as i32));
        }
        self.code.add(X86::with2(Lea_r64_m, SLOTS, memory(Register::RSP, self.vectors.bytes - 1)));
        self.code.add(X86::with2(And_rm64_imm8, SLOTS, -(self.vectors.bytes as i32)));
        // The encoder takes the address itself here, and works out its distance.
        self.code.add(X86::with2(Lea_r64_m, CONSTANTS, memory(Register::RIP, constants)));
        self.clear(ROW);
        self.clear(INDEX_IN_TILE);

        let next_row = self.code.here();
        self.clear(COLUMN);
        // All the ways first, then single vectors, then what is left.
        if self.ways > 1 {
            self.columns();
        }
        self.ways = 1;
        self.columns();
        if self.listing.is_wide {
            self.pass = Pass::Masked;
            self.last_columns();
        } else {
            self.pass = Pass::Element;
            self.columns();
        }
        self.code.add(X86::with1(Inc_rm64, ROW));
        self.code.add(X86::with2(Cmp_rm64_r64, ROW, ROWS));
        self.code.jump(Jb_rel32_64, next_row);

        self.code.add(X86::with2(Add_rm64_imm32, Register::RSP, stack_bytes as i32));
        self.code.add(Ok(X86::with(VEX_Vzeroupper)));
        self.code.add(Ok(X86::with(Retnq)));
    }

    fn clear(&mut self, register: Register) {
        self.code.add(X86::with2(Xor_rm64_r64, register, register));
    }

    fn lanes(&self) -> usize {
        self.vectors.bytes / self.listing.lane
    }

    /// Runs the body for as long as the row has enough columns left.
    fn columns(&mut self) {
        let step = if self.pass == Pass::Element { 1 } else { self.ways * self.lanes() };
        let to_test = self.code.jump_forward(Jmp_rel32_64);
        let body = self.code.here();
        (0..self.homes.len()).for_each(|at| self.instruction(at));
        self.code.add(X86::with2(Add_rm64_imm8, COLUMN, step as i32));
        self.code.add(X86::with2(Add_rm64_imm8, INDEX_IN_TILE, step as i32));

        self.code.land(to_test);
        self.code.add(X86::with2(Lea_r64_m, POINTER, memory(COLUMN, step)));
        self.code.add(X86::with2(Cmp_rm64_r64, POINTER, ROW_LENGTH));
        self.code.jump(Jbe_rel32_64, body);
    }

    /// Runs the body once more, if any column is left.
    fn last_columns(&mut self) {
        self.code.add(X86::with2(Mov_r64_rm64, POINTER, ROW_LENGTH));
        self.code.add(X86::with2(Sub_r64_rm64, POINTER, COLUMN));
        let to_end = self.code.jump_forward(Je_rel32_64);
        let lane_numbers = self.constant(self.listing.constants.len());
        self.code.add(X86::with2(EVEX_Vpbroadcastd_zmm_k1z_r32, self.spare(), Register::EAX));
        self.code.vector(EVEX_Vpcmpgtd_kr_k1_zmm_zmmm512b32, LAST_LANES, Some(self.spare()), lane_numbers, None);
        (0..self.homes.len()).for_each(|at| self.instruction(at));
        self.code.add(X86::with2(Add_r64_rm64, INDEX_IN_TILE, ROW_LENGTH));
        self.code.add(X86::with2(Sub_r64_rm64, INDEX_IN_TILE, COLUMN));
        self.code.land(to_end);
    }

    /// The instruction for this width of vector.
    fn sized(&self, code: Code) -> Code {
        if self.listing.is_wide { widened(code) } else { code }
    }

    fn spare(&self) -> Register {
        self.vectors.first + self.vectors.count as u32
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

    fn slot(&self, slot: usize, way: usize) -> MemoryOperand {
        memory(SLOTS, (slot * self.vectors.most_ways + way) * self.vectors.bytes)
    }

    fn constant(&self, index: usize) -> Operand {
        Operand::Memory(memory(CONSTANTS, index * self.vectors.bytes))
    }

    /// The number of the register that holds an instruction's result for one way.
    fn number(&self, at: usize, way: usize) -> u32 {
        (self.homes[at] * self.ways + way) as u32
    }

    fn home(&self, at: usize, way: usize) -> Register {
        self.vectors.first + self.number(at, way)
    }

    /// Whether one element of the stream fills every lane.
    fn is_single(&self, stream: Stream) -> bool {
        self.pass == Pass::Element || matches!(stream.walk, Walk::Repeated(_))
    }

    fn copy(&mut self, to: Register, from: Operand) {
        self.code.vector(self.sized(VEX_Vmovups_ymm_ymmm256), to, None, from, None);
    }

    fn load(&mut self, register: Register, stream: Stream, way: usize) {
        let code = match (self.is_single(stream), stream.is_bytes) {
            (true, true) => VEX_Vpbroadcastb_ymm_xmmm8,
            (true, false) => self.listing.form([VEX_Vbroadcastss_ymm_m32, VEX_Vbroadcastsd_ymm_m64]),
            (false, true) => self.listing.form([VEX_Vpmovzxbd_ymm_xmmm64, VEX_Vpmovzxbq_ymm_xmmm32]),
            (false, false) => self.listing.form([VEX_Vmovups_ymm_ymmm256, VEX_Vmovupd_ymm_ymmm256]),
        };
        let instruction = X86::with2(self.sized(code), register, self.place(stream, way));
        if self.pass == Pass::Masked && !self.is_single(stream) {
            self.code.add_masked(instruction, LAST_LANES);
        } else {
            self.code.add(instruction);
        }
    }

    fn store(&mut self, from: usize, stream: Stream, way: usize) {
        let place = self.place(stream, way);
        let whole = self.sized(self.listing.form([VEX_Vmovups_ymmm256_ymm, VEX_Vmovupd_ymmm256_ymm]));
        match self.pass {
            Pass::Vectors => self.code.add(X86::with2(whole, place, self.home(from, way))),
            Pass::Masked => self.code.add_masked(X86::with2(whole, place, self.home(from, way)), LAST_LANES),
            Pass::Element => {
                let code = self.listing.form([VEX_Vmovss_m32_xmm, VEX_Vmovsd_m64_xmm]);
                self.code.add(X86::with2(code, place, Register::XMM0 + self.number(from, way)));
            }
        }
    }

    /// The operand that may be in memory. What all ways share is loaded once, by the first.
    fn operand(&mut self, value: Value, way: usize) -> Operand {
        match value {
            Value::Made(at) => return Operand::Register(self.home(at, way)),
            Value::Slot(slot) => return Operand::Memory(self.slot(slot, way)),
            Value::Stream(stream) if self.pass == Pass::Vectors && !self.is_single(stream) => {
                return Operand::Memory(self.place(stream, way));
            }
            Value::Constant(index) if self.ways == 1 => return self.constant(index),
            Value::Constant(_) | Value::Stream(_) if way > 0 => {}
            Value::Constant(index) => self.copy(self.spare(), self.constant(index)),
            Value::Stream(stream) => self.load(self.spare(), stream, way),
        }
        Operand::Register(self.spare())
    }

    /// `out = a * b + c`, by instructions that overwrite one of their three operands.
    fn multiply_add(&mut self, out: Register, a: Register, b: Register, c: Operand) {
        let out_is_factor = self.sized(VEX_Vfmadd213ps_ymm_ymm_ymmm256);
        let out_is_addend = self.sized(VEX_Vfmadd231ps_ymm_ymm_ymmm256);
        if out == a {
            self.code.vector(out_is_factor, out, Some(b), c, None);
        } else if out == b {
            self.code.vector(out_is_factor, out, Some(a), c, None);
        } else if matches!(c, Operand::Register(c) if c == out) {
            self.code.vector(out_is_addend, out, Some(a), Operand::Register(b), None);
        } else {
            self.copy(out, Operand::Register(a));
            self.code.vector(out_is_factor, out, Some(b), c, None);
        }
    }

    /// A boolean is a vector, as in AVX2. AVX-512 compares into a mask register and blends by one, so it passes through.
    fn compute(&mut self, code: Code, out: Register, first: Option<Register>, second: Operand, last: Option<Last>) {
        if !self.listing.is_wide {
            self.code.vector(code, out, first, second, last);
        } else if let (Some(Last::Mask(mask)), Some(on_false)) = (last, first) {
            let to_mask = self.listing.form([EVEX_Vpmovd2m_kr_zmm, EVEX_Vpmovq2m_kr_zmm]);
            self.code.add(X86::with2(to_mask, CONDITION, mask));
            self.code.blend(widened(code), out, CONDITION, on_false, second);
        } else if let Some(comparison) = widened_comparison(code) {
            let to_vector = self.listing.form([EVEX_Vpmovm2d_zmm_kr, EVEX_Vpmovm2q_zmm_kr]);
            self.code.vector(comparison, CONDITION, first, second, last);
            self.code.add(X86::with2(to_vector, out, CONDITION));
        } else {
            self.code.vector(widened(code), out, first, second, last);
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
                    let code = self.sized(VEX_Vmovups_ymmm256_ymm);
                    self.code.add(X86::with2(code, self.slot(slot, way), self.home(from, way)));
                }
                Instruction::Store(from, stream) => self.store(from, stream, way),
                Instruction::Fma(a, b, c) => {
                    let c = self.operand(c, way);
                    self.multiply_add(out, self.home(a, way), self.home(b, way), c);
                }
                Instruction::Shift(from, code, amount) => {
                    self.code.add(X86::with3(self.sized(code), out, self.home(from, way), u32::from(amount)));
                }
                Instruction::Compute { code, first, second, immediate, mask } => {
                    let first = first.map(|first| self.home(first, way));
                    let second = self.operand(second, way);
                    let mask = mask.map(|mask| Last::Mask(self.home(mask, way)));
                    self.compute(code, out, first, second, immediate.map(Last::Immediate).or(mask));
                }
            }
        }
    }
}
