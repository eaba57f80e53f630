//! Encodes a listing as a loop over rows. Several vectors go through it side by side, so that their latencies overlap.
//!
//! `rdi` is the table of pointers, `rsi` the number of rows and `rdx` their length. `r8` is the row, `rcx` the column,
//! `r9` the index in the tile, `r10` the constants, `r11` the slots and `rax` the stream at hand.

use super::lower::{Instruction, Listing, Opcode, Stream, Value, Walk};
use super::spill;

/// The last vector register is kept for operands on their way from memory.
const REGISTERS: usize = 15;
const SPARE: u8 = 15;
const VECTOR_BYTES: usize = 32;
const MOST_WAYS: usize = 5;
const STACK_BYTES: i32 = ((spill::SLOTS * MOST_WAYS + 1) * VECTOR_BYTES) as i32;

#[derive(Clone, Copy)]
enum Operand {
    Register(u8),
    Constant(usize),
    /// From `r11`.
    Stack(usize),
    /// From `rax`: an index register with the log of its scale, and a displacement.
    Memory(Option<(u8, u8)>, i32),
}

struct Emitter<'a> {
    listing: &'a Listing,
    code: &'a mut Vec<u8>,
    /// The first register of each instruction's result, in units of `ways`.
    homes: Vec<u8>,
    ways: u8,
    /// Whether the body takes a single element.
    is_scalar: bool,
}

/// A register for each result, if there are enough.
fn allocate(instructions: &[Instruction]) -> Option<Vec<u8>> {
    let mut last: Vec<usize> = (0..instructions.len()).collect();
    instructions.iter().enumerate().for_each(|(at, instruction)| instruction.reads().for_each(|read| last[read] = at));
    let (mut busy_until, mut homes) = ([0; REGISTERS], Vec::<u8>::with_capacity(last.len()));
    for (at, instruction) in instructions.iter().enumerate() {
        let is_store = !instruction.has_result();
        // A multiply-add overwrites one of its operands.
        let ending = instruction.reads().find(|&read| last[read] == at).map(|read| usize::from(homes[read]));
        let home = if is_store { 0 } else { ending.or_else(|| busy_until.iter().position(|&until| until <= at))? };
        busy_until[home] = busy_until[home].max(last[at]);
        homes.push(home as u8);
    }
    Some(homes)
}

/// Appends the constants and the function, and gives the function's offset.
pub fn emit(mut listing: Listing, row: usize, code: &mut Vec<u8>) -> Option<usize> {
    // Polynomials are long chains, which only more ways can hide.
    let has_chains = listing.instructions.iter().any(|instruction| matches!(instruction, Instruction::Fma(..)));
    if has_chains || allocate(&listing.instructions).is_none() {
        listing.instructions = spill::within(&listing.instructions, REGISTERS / MOST_WAYS)?;
    }
    let (listing, homes) = (&listing, allocate(&listing.instructions)?);
    let ways =
        (REGISTERS as u8 / (homes.iter().max()? + 1)).min(if has_chains && row > 256 { MOST_WAYS as u8 } else { 4 });
    code.resize(code.len().next_multiple_of(VECTOR_BYTES), 0);
    let constants = code.len();
    code.extend(listing.constants.iter().flat_map(|bits| [bits.to_le_bytes(); VECTOR_BYTES / 8]).flatten());
    let (start, mut emitter) = (code.len(), Emitter { listing, code, homes, ways, is_scalar: false });

    emitter.code.extend([0x48, 0x81, 0xec].into_iter().chain(STACK_BYTES.to_le_bytes())); // sub rsp
    emitter.code.extend([0x4c, 0x8d, 0x5c, 0x24, 0x1f, 0x49, 0x83, 0xe3, 0xe0]); // r11 = rsp + 31 & -32
    emitter.relative(&[0x4c, 0x8d, 0x15], constants); // lea r10, constants
    emitter.code.extend([0x4d, 0x31, 0xc0, 0x4d, 0x31, 0xc9]); // r8 = r9 = 0
    let row = emitter.code.len();
    emitter.code.extend([0x31, 0xc9]); // rcx = 0
    for (ways, is_scalar) in [(ways, false), (1, false), (1, true)].into_iter().skip(usize::from(ways == 1)) {
        (emitter.ways, emitter.is_scalar) = (ways, is_scalar);
        emitter.columns();
    }
    emitter.code.extend([0x49, 0xff, 0xc0, 0x49, 0x39, 0xf0]); // inc r8; cmp r8, rsi
    emitter.relative(&[0x0f, 0x82], row); // jb
    emitter.code.extend([0x48, 0x81, 0xc4].into_iter().chain(STACK_BYTES.to_le_bytes())); // add rsp
    emitter.code.extend([0xc5, 0xf8, 0x77, 0xc3]); // vzeroupper; ret
    Some(start)
}

impl Emitter<'_> {
    /// An instruction that ends in the distance to `target`.
    fn relative(&mut self, opcode: &[u8], target: usize) {
        self.code.extend(opcode);
        let distance = target as i32 - (self.code.len() as i32 + 4);
        self.code.extend(distance.to_le_bytes());
    }

    /// Runs the body for as long as the row has enough columns left.
    fn columns(&mut self) {
        let step = if self.is_scalar { 1 } else { self.ways * (VECTOR_BYTES / self.listing.lane) as u8 };
        self.relative(&[0xe9], 0); // jmp to the test
        let body = self.code.len();
        (0..self.homes.len()).for_each(|at| self.instruction(at));
        self.code.extend([0x48, 0x83, 0xc1, step, 0x49, 0x83, 0xc1, step]); // rcx += step; r9 += step
        let distance = (self.code.len() - body) as i32;
        self.code[body - 4..body].copy_from_slice(&distance.to_le_bytes());
        self.code.extend([0x48, 0x8d, 0x41, step, 0x48, 0x39, 0xd0]); // cmp rcx + step, rdx
        self.relative(&[0x0f, 0x86], body); // jbe
    }

    /// A VEX instruction on 256 bits, or on 128 if it is a scalar store.
    fn encode(&mut self, Opcode(map, prefix, wide, opcode): Opcode, register: u8, first: u8, second: Operand) {
        let (index, base) = match second {
            Operand::Register(own) => (0, own),
            Operand::Constant(_) => (0, 10),
            Operand::Stack(_) => (0, 11),
            Operand::Memory(index, _) => (index.map_or(0, |index| index.0), 0),
        };
        let extensions = !(register >> 3 << 7 | index >> 3 << 6 | base >> 3 << 5) & 0xe0;
        let length = u8::from(prefix < 2) << 2;
        self.code.extend([0xc4, extensions | map, u8::from(wide) << 7 | (!first & 15) << 3 | length | prefix, opcode]);
        let register = (register & 7) << 3;
        let displacement = match second {
            Operand::Register(own) => return self.code.push(0xc0 | register | own & 7),
            Operand::Constant(at) | Operand::Stack(at) => (at * VECTOR_BYTES) as i32,
            Operand::Memory(_, displacement) => displacement,
        };
        let short = i8::try_from(displacement).is_ok();
        let mode = register | if short { 0x40 } else { 0x80 };
        match second {
            Operand::Memory(Some((index, scale)), _) => self.code.extend([mode | 4, scale << 6 | (index & 7) << 3]),
            _ => self.code.push(mode | base & 7),
        }
        self.code.extend(&displacement.to_le_bytes()[..if short { 1 } else { 4 }]);
    }

    /// Points `rax` at a stream's row.
    fn point(&mut self, stream: Stream) {
        match stream.walk {
            Walk::Flat | Walk::Rows(0) | Walk::Repeated(0) => self.code.extend([0x48, 0x8b, 0x87]), // mov rax, [rdi + ...]
            Walk::Rows(stride) | Walk::Repeated(stride) => {
                self.code.extend([0x49, 0x69, 0xc0].into_iter().chain(stride.to_le_bytes())); // imul rax, r8, stride
                self.code.extend([0x48, 0x03, 0x87]); // add rax, [rdi + ...]
            }
        }
        self.code.extend((8 * stream.register as i32).to_le_bytes());
    }

    fn place(&self, stream: Stream, way: u8) -> Operand {
        let size = if stream.is_bytes { 1 } else { self.listing.lane };
        let (scale, displacement) =
            (size.ilog2() as u8, i32::from(way) * (VECTOR_BYTES / self.listing.lane * size) as i32);
        match stream.walk {
            Walk::Flat => Operand::Memory(Some((9, scale)), displacement),
            Walk::Rows(_) => Operand::Memory(Some((1, scale)), displacement),
            Walk::Repeated(_) => Operand::Memory(None, 0),
        }
    }

    fn is_single(&self, stream: Stream) -> bool {
        self.is_scalar || matches!(stream.walk, Walk::Repeated(_))
    }

    fn load(&mut self, register: u8, stream: Stream, way: u8) {
        let wide = u8::from(self.listing.lane == 8);
        let opcode = match (self.is_single(stream), stream.is_bytes) {
            (true, true) => Opcode(2, 1, false, 0x78),
            (true, false) => Opcode(2, 1, false, 0x18 + wide),
            (false, true) => Opcode(2, 1, false, 0x31 + wide),
            (false, false) => Opcode(1, 0, false, 0x10),
        };
        self.encode(opcode, register, 0, self.place(stream, way));
    }

    /// The operand that may be in memory. What all ways share is loaded once.
    fn operand(&mut self, value: Value, way: u8) -> Operand {
        match value {
            Value::Made(at) => return Operand::Register(self.homes[at] * self.ways + way),
            Value::Slot(slot) => return Operand::Stack(slot * MOST_WAYS + usize::from(way)),
            Value::Stream(stream) if !self.is_single(stream) => return self.place(stream, way),
            Value::Constant(at) if self.ways == 1 => return Operand::Constant(at),
            _ if way > 0 => {}
            Value::Constant(at) => self.encode(Opcode(1, 0, false, 0x10), SPARE, 0, Operand::Constant(at)),
            Value::Stream(stream) => self.load(SPARE, stream, way),
        }
        Operand::Register(SPARE)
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
        let wide = u8::from(self.listing.lane == 8);
        for way in 0..self.ways {
            let home = |emitter: &Self, at: usize| emitter.homes[at] * emitter.ways + way;
            let own = home(self, at);
            match instruction {
                Instruction::Load(Value::Stream(stream)) => self.load(own, stream, way),
                Instruction::Load(value) => {
                    let from = self.operand(value, way);
                    self.encode(Opcode(1, 0, false, 0x10), own, 0, from);
                }
                Instruction::Spill(from, slot) => {
                    let to = self.operand(Value::Slot(slot), way);
                    self.encode(Opcode(1, 0, false, 0x11), home(self, from), 0, to);
                }
                Instruction::Store(from, stream) => {
                    let opcode = Opcode(1, if self.is_scalar { 2 + wide } else { 0 }, false, 0x11);
                    self.encode(opcode, home(self, from), 0, self.place(stream, way));
                }
                Instruction::Fma(a, b, c) => {
                    let (a, b, c) = (home(self, a), home(self, b), self.operand(c, way));
                    let (opcode, first, second) = match c {
                        _ if own == a => (0xa8, b, c),
                        _ if own == b => (0xa8, a, c),
                        Operand::Register(c) if own == c => (0xb8, a, Operand::Register(b)),
                        _ => {
                            self.encode(Opcode(1, 0, false, 0x28), own, 0, Operand::Register(a));
                            (0xa8, b, c)
                        }
                    };
                    self.encode(Opcode(2, 1, false, opcode), own, first, second);
                }
                Instruction::Shift(from, direction, amount) => {
                    self.encode(Opcode(1, 1, false, 0x72 + wide), direction, own, Operand::Register(home(self, from)));
                    self.code.push(amount);
                }
                Instruction::Compute { opcode, first, second, immediate, mask } => {
                    let second = self.operand(second, way);
                    self.encode(opcode, own, first.map_or(0, |first| home(self, first)), second);
                    let last = immediate.or(mask.map(|mask| home(self, mask) << 4));
                    self.code.extend(last);
                }
            }
        }
    }
}
