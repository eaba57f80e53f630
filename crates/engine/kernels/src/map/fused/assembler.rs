//! Appends named x86 instructions to a buffer, through `iced_x86`'s encoder. An address is an offset in the buffer.

use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, OpKind, Register};

/// An operand that may be in memory.
#[derive(Clone, Copy)]
pub enum Operand {
    Register(Register),
    Memory(MemoryOperand),
}

/// The operand that ends some vector instructions.
#[derive(Clone, Copy)]
pub enum Last {
    Immediate(u8),
    Mask(Register),
}

/// A jump whose target is not known yet, with its address.
pub struct ForwardJump(Code, usize);

pub struct Assembler {
    encoder: Encoder,
    length: usize,
}

impl Default for Assembler {
    fn default() -> Self {
        Self { encoder: Encoder::new(64), length: 0 }
    }
}

impl Assembler {
    /// The address of what comes next.
    pub fn here(&self) -> usize {
        self.length
    }

    pub fn data(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.encoder.write_u8(byte));
        self.length += bytes.len();
    }

    pub fn align(&mut self, bytes: usize) {
        while !self.length.is_multiple_of(bytes) {
            self.data(&[0]);
        }
    }

    /// Takes what the constructors of `Instruction` give.
    pub fn add(&mut self, instruction: Result<Instruction, IcedError>) {
        let encoded = instruction.and_then(|instruction| self.encoder.encode(&instruction, self.length as u64));
        self.length += encoded.expect("the operands suit the instruction");
    }

    /// Like `add`, for only the lanes that a mask register has. The others stay in memory, and become 0 in a register.
    pub fn add_masked(&mut self, instruction: Result<Instruction, IcedError>, mask: Register) {
        self.add(instruction.map(|mut instruction| {
            instruction.set_op_mask(mask);
            instruction.set_zeroing_masking(instruction.op0_kind() == OpKind::Register);
            instruction
        }));
    }

    /// Takes `on_true` in the lanes that a mask register has.
    pub fn blend(&mut self, code: Code, out: Register, mask: Register, on_false: Register, on_true: Operand) {
        let instruction = match on_true {
            Operand::Register(register) => Instruction::with3(code, out, on_false, register),
            Operand::Memory(memory) => Instruction::with3(code, out, on_false, memory),
        };
        self.add(instruction.map(|mut instruction| {
            instruction.set_op_mask(mask);
            instruction
        }));
    }

    /// A vector instruction. One that has a single source has no `first`.
    pub fn vector(&mut self, code: Code, out: Register, first: Option<Register>, second: Operand, last: Option<Last>) {
        // The constructors are overloaded by type, so each kind of `second` needs its own copy of this match.
        macro_rules! with_second {
            ($second:expr) => {
                match (first, last) {
                    (None, None) => Instruction::with2(code, out, $second),
                    (None, Some(Last::Immediate(value))) => Instruction::with3(code, out, $second, u32::from(value)),
                    (None, Some(Last::Mask(_))) => unreachable!("a blend has two sources"),
                    (Some(first), None) => Instruction::with3(code, out, first, $second),
                    (Some(first), Some(Last::Immediate(value))) => {
                        Instruction::with4(code, out, first, $second, u32::from(value))
                    }
                    (Some(first), Some(Last::Mask(mask))) => Instruction::with4(code, out, first, $second, mask),
                }
            };
        }
        self.add(match second {
            Operand::Register(register) => with_second!(register),
            Operand::Memory(memory) => with_second!(memory),
        });
    }

    pub fn jump(&mut self, code: Code, target: usize) {
        self.add(Instruction::with_branch(code, target as u64));
    }

    pub fn jump_forward(&mut self, code: Code) -> ForwardJump {
        let address = self.here();
        self.jump(code, address);
        ForwardJump(code, address)
    }

    /// Makes the jump go to what comes next.
    pub fn land(&mut self, ForwardJump(code, address): ForwardJump) {
        let mut patch = Self { length: address, ..Self::default() };
        patch.jump(code, self.here());
        let mut bytes = self.encoder.take_buffer();
        bytes[address..patch.length].copy_from_slice(&patch.encoder.take_buffer());
        self.encoder.set_buffer(bytes);
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.encoder.take_buffer()
    }
}
