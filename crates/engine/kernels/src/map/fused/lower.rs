//! Primitives as AVX2 instructions on numbered values. Only the sign bit of a boolean's lane counts.

use std::ops::Range;

use tandem_tensor::ElementType::{self, *};

use super::Staged;
use crate::elementwise::Primitive::{self, *};
use crate::map::Source;

/// How a tile lies behind a pointer.
#[derive(Clone, Copy, PartialEq)]
pub enum Walk {
    /// Row follows row.
    Flat,
    /// Rows of consecutive elements, this many bytes apart.
    Rows(i32),
    /// One element for each row, this many bytes apart.
    Repeated(i32),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Stream {
    /// The place of its pointer in the table.
    pub register: usize,
    pub walk: Walk,
    /// Whether it holds booleans of one byte.
    pub is_bytes: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Value {
    /// The result of this instruction.
    Made(usize),
    Stream(Stream),
    /// An index into the constants.
    Constant(usize),
    /// Set aside on the stack.
    Slot(usize),
}

/// The opcode map (1 for 0F, 2 for 0F38, 3 for 0F3A), the prefix (1 for 66), the W bit and the opcode.
#[derive(Clone, Copy)]
pub struct Opcode(pub u8, pub u8, pub bool, pub u8);

#[derive(Clone, Copy)]
pub enum Instruction {
    Load(Value),
    Store(usize, Stream),
    /// Into this slot.
    Spill(usize, usize),
    /// `first` is in a register. A blend's mask is too.
    Compute {
        opcode: Opcode,
        first: Option<usize>,
        second: Value,
        immediate: Option<u8>,
        mask: Option<usize>,
    },
    /// `a * b + c` on `f32`, rounded once.
    Fma(usize, usize, Value),
    /// With the opcode's extension and the amount.
    Shift(usize, u8, u8),
}

impl Instruction {
    /// Those that must be in registers, and the one that may be anywhere.
    pub fn operands(&mut self) -> ([Option<&mut usize>; 2], Option<&mut Value>) {
        match self {
            Self::Load(_) => ([None, None], None),
            Self::Store(at, _) | Self::Spill(at, _) | Self::Shift(at, ..) => ([Some(at), None], None),
            Self::Fma(a, b, c) => ([Some(a), Some(b)], Some(c)),
            Self::Compute { first, second, mask, .. } => ([first.as_mut(), mask.as_mut()], Some(second)),
        }
    }

    /// The instructions whose results it reads.
    pub fn reads(mut self) -> impl Iterator<Item = usize> {
        let ([first, second], other) = self.operands();
        let other = if let Some(Value::Made(at)) = other { Some(*at) } else { None };
        [first.copied(), second.copied(), other].into_iter().flatten()
    }

    pub fn has_result(self) -> bool {
        !matches!(self, Self::Store(..) | Self::Spill(..))
    }
}

pub struct Listing {
    pub lane: usize,
    pub instructions: Vec<Instruction>,
    pub constants: Vec<u64>,
}

/// `known` says whether the last operand is a constant.
pub fn supports(op: Primitive, input: ElementType, output: ElementType, lane: usize, known: bool) -> bool {
    match (op, input) {
        (And | Or | Xor, Bool) => true,
        _ if input.size() != lane => false,
        (Select | Add | Subtract | Equal | NotEqual | Less | LessOrEqual, F32 | F64 | I32 | U32 | I64 | U64) => true,
        (Multiply | Maximum | Minimum, F32 | F64 | I32 | U32) | (ShiftRightArithmetic, I32 | U32) => true,
        (Divide | Negate | Abs | Sqrt | Floor | Ceil | RoundEven | RoundToBf16 | FlushToBf16, F32 | F64) => true,
        (And | Or | Xor | ShiftLeft | ShiftRightLogical, _) => true,
        (Exp | Logistic | Tanh, F32) => true,
        (RotateLeft, _) => known,
        (Convert, I32) => output == F32,
        _ => false,
    }
}

pub fn lower(staged: &Staged, stretch: Range<usize>, original: &[usize], streams: &[Option<Stream>]) -> Listing {
    let (formula, mut made) = (&staged.formula, vec![None; stretch.len()]);
    let mut listing = Listing { lane: staged.lane, instructions: Vec::new(), constants: Vec::new() };
    for index in stretch.clone().filter(|&index| staged.is_simple[index]) {
        let Source::Apply(op, arguments) = &formula.terms[index].source else { continue };
        let value = |&argument: &usize| {
            let (at, term) = (original[argument], &formula.terms[original[argument]]);
            match (&term.source, at.checked_sub(stretch.start).and_then(|at| made[at])) {
                (_, Some(made)) => Value::Made(made),
                (&Source::Constant(bits), _) if term.element == Bool => listing.constant((bits as u64).wrapping_neg()),
                (&Source::Constant(bits), _) => listing.constant(bits as u64),
                _ => listing.read(streams[at].expect("what a stretch reads has a stream")),
            }
        };
        let operands: Vec<_> = arguments.iter().map(value).collect();
        let result = listing.apply(*op, formula.input_element(*op, arguments), &operands);
        let result = listing.in_register(result);
        listing.instructions.extend(streams[index].map(|stream| Instruction::Store(result, stream)));
        made[index - stretch.start] = Some(result);
    }
    listing
}

const AND: u8 = 0xdb;
const OR: u8 = 0xeb;
const XOR: u8 = 0xef;
pub const LEFT: u8 = 6;
pub const RIGHT: u8 = 2;
pub const LESS: u8 = 1;
const UNORDERED: u8 = 3;

impl Listing {
    pub(super) fn push(&mut self, instruction: Instruction) -> Value {
        self.instructions.push(instruction);
        Value::Made(self.instructions.len() - 1)
    }

    pub(super) fn constant(&mut self, bits: u64) -> Value {
        let bits = if self.lane == 4 { (bits & 0xffff_ffff) * 0x1_0000_0001 } else { bits };
        Value::Constant(self.constants.iter().position(|&known| known == bits).unwrap_or_else(|| {
            self.constants.push(bits);
            self.constants.len() - 1
        }))
    }

    fn read(&mut self, stream: Stream) -> Value {
        if stream.is_bytes {
            self.shift(Value::Stream(stream), LEFT, 8 * self.lane as u8 - 1)
        } else {
            Value::Stream(stream)
        }
    }

    pub(super) fn in_register(&mut self, value: Value) -> usize {
        if let Value::Made(at) = value {
            return at;
        }
        self.push(Instruction::Load(value));
        self.instructions.len() - 1
    }

    pub(super) fn shift(&mut self, x: Value, direction: u8, amount: u8) -> Value {
        let x = self.in_register(x);
        self.push(Instruction::Shift(x, direction, amount))
    }

    fn compute(&mut self, opcode: Opcode, first: Option<Value>, second: Value, immediate: Option<u8>) -> Value {
        let first = first.map(|first| self.in_register(first));
        self.push(Instruction::Compute { opcode, first, second, immediate, mask: None })
    }

    /// The form for this width of float.
    fn float_code(&self, opcode: u8) -> Opcode {
        Opcode(1, u8::from(self.lane == 8), false, opcode)
    }

    pub(super) fn float(&mut self, opcode: u8, a: Value, b: Value) -> Value {
        self.compute(self.float_code(opcode), Some(a), b, None)
    }

    pub(super) fn compare(&mut self, predicate: u8, a: Value, b: Value) -> Value {
        self.compute(self.float_code(0xc2), Some(a), b, Some(predicate))
    }

    fn integer(&mut self, (map, opcode): (u8, u8), a: Value, b: Value) -> Value {
        self.compute(Opcode(map, 1, false, opcode), Some(a), b, None)
    }

    fn with_bits(&mut self, opcode: u8, x: Value, bits: u64) -> Value {
        let constant = self.constant(bits);
        self.integer((1, opcode), x, constant)
    }

    pub(super) fn choose(&mut self, mask: Value, on_true: Value, on_false: Value) -> Value {
        let (opcode, mask) =
            (Opcode(3, 1, false, if self.lane == 8 { 0x4b } else { 0x4a }), Some(self.in_register(mask)));
        let first = Some(self.in_register(on_false));
        self.push(Instruction::Compute { opcode, first, second: on_true, immediate: None, mask })
    }

    fn apply(&mut self, op: Primitive, element: ElementType, operands: &[Value]) -> Value {
        let (mut a, mut b) = (operands[0], operands[operands.len() - 1]);
        // Only the second operand can be in memory.
        if matches!((op, b), (Add | Multiply | And | Or | Xor, Value::Made(_))) {
            (a, b) = (b, a);
        }
        match op {
            Select => self.choose(a, operands[1], b),
            _ if element.is_float() => self.on_floats(op, a, b),
            _ => self.on_integers(op, matches!(element, I32 | I64), a, b),
        }
    }

    pub(super) fn on_floats(&mut self, op: Primitive, a: Value, b: Value) -> Value {
        let (sign, round) = (1 << (8 * self.lane - 1), Opcode(3, 1, false, if self.lane == 8 { 9 } else { 8 }));
        match op {
            Add => self.float(0x58, a, b),
            Multiply => self.float(0x59, a, b),
            Subtract => self.float(0x5c, a, b),
            Divide => self.float(0x5e, a, b),
            Sqrt => self.compute(self.float_code(0x51), None, a, None),
            RoundEven => self.compute(round, None, a, Some(8)),
            Floor => self.compute(round, None, a, Some(9)),
            Ceil => self.compute(round, None, a, Some(10)),
            Negate => self.with_bits(XOR, a, sign),
            Abs => self.with_bits(AND, a, sign - 1),
            Equal => self.compare(0, a, b),
            Less => self.compare(LESS, a, b),
            LessOrEqual => self.compare(2, a, b),
            NotEqual => self.compare(4, a, b),
            Maximum | Minimum => {
                let (opcode, join) = if op == Maximum { (0x5f, AND) } else { (0x5d, OR) };
                let [a, b] = [a, b].map(|x| Value::Made(self.in_register(x)));
                let (x, y) = (self.float(opcode, a, b), self.float(opcode, b, a));
                let (usual, unordered) = (self.integer((1, join), x, y), self.compare(UNORDERED, a, b));
                let nan = self.constant(if self.lane == 8 { f64::NAN.to_bits() } else { f32::NAN.to_bits().into() });
                self.choose(unordered, nan, usual)
            }
            Exp => self.exp(a),
            Logistic => self.logistic(a),
            Tanh => self.tanh(a),
            _ => self.round_to_bf16(a, op == FlushToBf16),
        }
    }

    fn round_to_bf16(&mut self, x: Value, flush: bool) -> Value {
        let x = Value::Made(self.in_register(x));
        let kept = self.shift(x, RIGHT, 16);
        let (odd, nudged) = (self.with_bits(AND, kept, 1), self.with_bits(0xfe, x, 0x7fff));
        let rounded = self.integer((1, 0xfe), odd, nudged);
        let (quiet, is_nan) = (self.with_bits(OR, x, 0x0040_0000), self.compare(UNORDERED, x, x));
        let chosen = self.choose(is_nan, quiet, rounded);
        let result = self.with_bits(AND, chosen, 0xffff_0000);
        if !flush {
            return result;
        }
        let (size, limit) = (self.with_bits(AND, x, 0x7fff_ffff), self.constant(0x007f_ffff));
        let is_normal = self.integer((1, 0x66), size, limit);
        self.integer((1, AND), result, is_normal)
    }

    pub(super) fn on_integers(&mut self, op: Primitive, signed: bool, a: Value, b: Value) -> Value {
        let (wide, bits) = (self.lane == 8, 8 * self.lane as u8);
        let code = match op {
            Add => (1, if wide { 0xd4 } else { 0xfe }),
            Subtract => (1, if wide { 0xfb } else { 0xfa }),
            Multiply => (2, 0x40),
            And => (1, AND),
            Or => (1, OR),
            Xor => (1, XOR),
            Maximum => (2, if signed { 0x3d } else { 0x3f }),
            Minimum => (2, if signed { 0x39 } else { 0x3b }),
            Equal if wide => (2, 0x29),
            Equal => (1, 0x76),
            Less => {
                let [a, b] = [a, b].map(|x| if signed { x } else { self.with_bits(XOR, x, 1 << (bits - 1)) });
                return self.integer(if wide { (2, 0x37) } else { (1, 0x66) }, b, a);
            }
            NotEqual | LessOrEqual => {
                let opposite = self.on_integers(if op == NotEqual { Equal } else { Less }, signed, b, a);
                return self.with_bits(XOR, opposite, u64::MAX);
            }
            Convert => return self.compute(Opcode(1, 0, false, 0x5b), None, a, None),
            ShiftLeft => return self.compute(Opcode(2, 1, wide, 0x47), Some(a), b, None),
            ShiftRightLogical => return self.compute(Opcode(2, 1, wide, 0x45), Some(a), b, None),
            ShiftRightArithmetic => (2, 0x46),
            _ => {
                let Value::Constant(at) = b else { unreachable!("only a rotation by a constant is left") };
                let (amount, a) = (self.constants[at] as u8 % bits, Value::Made(self.in_register(a)));
                let (high, low) = (self.shift(a, LEFT, amount), self.shift(a, RIGHT, bits - amount));
                return self.integer((1, OR), high, low);
            }
        };
        self.integer(code, a, b)
    }
}
