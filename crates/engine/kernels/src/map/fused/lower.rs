//! Primitives as AVX2 instructions on numbered values, which `wide` can turn into AVX-512.
//!
//! Only the sign bit of a boolean's lane counts.

use std::ops::Range;

use iced_x86::Code::{self, *};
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

/// Which way a shift moves bits. Zeros come in.
#[derive(Clone, Copy)]
pub enum Direction {
    Left,
    Right,
}

/// The immediate operand of `vcmpps` and `vcmppd`.
#[derive(Clone, Copy)]
enum Predicate {
    Equal = 0,
    Less = 1,
    LessOrEqual = 2,
    Unordered = 3,
    NotEqual = 4,
}

/// The immediate operand of `vroundps` and `vroundpd`, with the bit that silences the inexact exception.
#[derive(Clone, Copy)]
enum Rounding {
    Even = 8,
    Down = 9,
    Up = 10,
    TowardsZero = 11,
}

/// An operation's instructions for lanes of 4 and of 8 bytes.
type Forms = [Code; 2];

#[derive(Clone, Copy)]
pub enum Instruction {
    Load(Value),
    Store(usize, Stream),
    /// Into this slot.
    Spill(usize, usize),
    /// `first` is in a register. A blend's mask is too.
    Compute {
        code: Code,
        first: Option<usize>,
        second: Value,
        immediate: Option<u8>,
        mask: Option<usize>,
    },
    /// `a * b + c` on `f32`, rounded once.
    Fma(usize, usize, Value),
    /// By this many bits.
    Shift(usize, Code, u8),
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
    /// Whether it is for AVX-512.
    pub is_wide: bool,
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
        (Divide | Negate | Abs | Sqrt | RoundToBf16 | FlushToBf16, F32 | F64) => true,
        (Floor | Ceil | RoundEven | RoundAway, F32 | F64) => true,
        (And | Or | Xor | ShiftLeft | ShiftRightLogical, _) => true,
        (Exp | Logistic | Tanh, F32) => true,
        (RotateLeft, _) => known,
        (Convert, I32) => output == F32,
        _ => false,
    }
}

pub fn lower(
    staged: &Staged,
    stretch: Range<usize>,
    original: &[usize],
    streams: &[Option<Stream>],
    is_wide: bool,
) -> Listing {
    let formula = &staged.formula;
    // For each term of the stretch, the instruction that gives it.
    let mut made = vec![None; stretch.len()];
    let mut listing = Listing { lane: staged.lane, is_wide, instructions: Vec::new(), constants: Vec::new() };
    for index in stretch.clone().filter(|&index| staged.is_simple[index]) {
        let Source::Apply(op, arguments) = &formula.terms[index].source else { continue };
        let value = |&argument: &usize| {
            let at = original[argument];
            let term = &formula.terms[at];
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

const AND: Code = VEX_Vpand_ymm_ymm_ymmm256;
const OR: Code = VEX_Vpor_ymm_ymm_ymmm256;
const XOR: Code = VEX_Vpxor_ymm_ymm_ymmm256;
pub(super) const FLOAT_MINIMUM: Forms = [VEX_Vminps_ymm_ymm_ymmm256, VEX_Vminpd_ymm_ymm_ymmm256];
pub(super) const FLOAT_MAXIMUM: Forms = [VEX_Vmaxps_ymm_ymm_ymmm256, VEX_Vmaxpd_ymm_ymm_ymmm256];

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
            self.shift(Value::Stream(stream), Direction::Left, 8 * self.lane as u8 - 1)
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

    /// The instruction for this width of lane.
    pub(super) fn form(&self, [narrow, wide]: Forms) -> Code {
        if self.lane == 8 { wide } else { narrow }
    }

    pub(super) fn shift(&mut self, x: Value, direction: Direction, amount: u8) -> Value {
        let code = self.form(match direction {
            Direction::Left => [VEX_Vpslld_ymm_ymm_imm8, VEX_Vpsllq_ymm_ymm_imm8],
            Direction::Right => [VEX_Vpsrld_ymm_ymm_imm8, VEX_Vpsrlq_ymm_ymm_imm8],
        });
        let x = self.in_register(x);
        self.push(Instruction::Shift(x, code, amount))
    }

    fn compute(&mut self, code: Code, first: Option<Value>, second: Value, immediate: Option<u8>) -> Value {
        let first = first.map(|first| self.in_register(first));
        self.push(Instruction::Compute { code, first, second, immediate, mask: None })
    }

    fn binary(&mut self, code: Code, a: Value, b: Value) -> Value {
        self.compute(code, Some(a), b, None)
    }

    pub(super) fn lanewise(&mut self, forms: Forms, a: Value, b: Value) -> Value {
        self.binary(self.form(forms), a, b)
    }

    fn compare(&mut self, predicate: Predicate, a: Value, b: Value) -> Value {
        let code = self.form([VEX_Vcmpps_ymm_ymm_ymmm256_imm8, VEX_Vcmppd_ymm_ymm_ymmm256_imm8]);
        self.compute(code, Some(a), b, Some(predicate as u8))
    }

    fn round(&mut self, rounding: Rounding, x: Value) -> Value {
        let code = self.form([VEX_Vroundps_ymm_ymmm256_imm8, VEX_Vroundpd_ymm_ymmm256_imm8]);
        self.compute(code, None, x, Some(rounding as u8))
    }

    fn with_bits(&mut self, code: Code, x: Value, bits: u64) -> Value {
        let constant = self.constant(bits);
        self.binary(code, x, constant)
    }

    pub(super) fn choose(&mut self, mask: Value, on_true: Value, on_false: Value) -> Value {
        let code = self.form([VEX_Vblendvps_ymm_ymm_ymmm256_ymm, VEX_Vblendvpd_ymm_ymm_ymmm256_ymm]);
        let mask = Some(self.in_register(mask));
        let first = Some(self.in_register(on_false));
        self.push(Instruction::Compute { code, first, second: on_true, immediate: None, mask })
    }

    fn sign_bit(&self) -> u64 {
        1 << (8 * self.lane - 1)
    }

    fn apply(&mut self, op: Primitive, element: ElementType, operands: &[Value]) -> Value {
        let mut a = operands[0];
        let mut b = operands[operands.len() - 1];
        // Only the second operand can be in memory.
        if matches!((op, b), (Add | Multiply | And | Or | Xor, Value::Made(_))) {
            std::mem::swap(&mut a, &mut b);
        }
        match op {
            Select => self.choose(a, operands[1], b),
            _ if element.is_float() => self.on_floats(op, a, b),
            _ => self.on_integers(op, matches!(element, I32 | I64), a, b),
        }
    }

    pub(super) fn on_floats(&mut self, op: Primitive, a: Value, b: Value) -> Value {
        match op {
            Add => self.lanewise([VEX_Vaddps_ymm_ymm_ymmm256, VEX_Vaddpd_ymm_ymm_ymmm256], a, b),
            Multiply => self.lanewise([VEX_Vmulps_ymm_ymm_ymmm256, VEX_Vmulpd_ymm_ymm_ymmm256], a, b),
            Subtract => self.lanewise([VEX_Vsubps_ymm_ymm_ymmm256, VEX_Vsubpd_ymm_ymm_ymmm256], a, b),
            Divide => self.lanewise([VEX_Vdivps_ymm_ymm_ymmm256, VEX_Vdivpd_ymm_ymm_ymmm256], a, b),
            Sqrt => self.compute(self.form([VEX_Vsqrtps_ymm_ymmm256, VEX_Vsqrtpd_ymm_ymmm256]), None, a, None),
            RoundEven => self.round(Rounding::Even, a),
            RoundAway => self.round_away(a),
            Floor => self.round(Rounding::Down, a),
            Ceil => self.round(Rounding::Up, a),
            Negate => self.with_bits(XOR, a, self.sign_bit()),
            Abs => self.with_bits(AND, a, self.sign_bit() - 1),
            Equal => self.compare(Predicate::Equal, a, b),
            Less => self.compare(Predicate::Less, a, b),
            LessOrEqual => self.compare(Predicate::LessOrEqual, a, b),
            NotEqual => self.compare(Predicate::NotEqual, a, b),
            Maximum => self.extreme(FLOAT_MAXIMUM, AND, a, b),
            Minimum => self.extreme(FLOAT_MINIMUM, OR, a, b),
            Exp => self.exp(a),
            Logistic => self.logistic(a),
            Tanh => self.tanh(a),
            RoundToBf16 => self.round_to_bf16(a, false),
            FlushToBf16 => self.round_to_bf16(a, true),
            _ => unreachable!("{op:?} of floats is not supported"),
        }
    }

    /// The instructions give their second operand for two zeros or a NaN. Joining both orders gets a zero's sign right.
    fn extreme(&mut self, forms: Forms, join: Code, a: Value, b: Value) -> Value {
        let [a, b] = [a, b].map(|x| Value::Made(self.in_register(x)));
        let one_way = self.lanewise(forms, a, b);
        let other_way = self.lanewise(forms, b, a);
        let usual = self.binary(join, one_way, other_way);
        let unordered = self.compare(Predicate::Unordered, a, b);
        let nan = self.constant(if self.lane == 8 { f64::NAN.to_bits() } else { f32::NAN.to_bits().into() });
        self.choose(unordered, nan, usual)
    }

    /// By the same formula as the primitive's function.
    fn round_away(&mut self, x: Value) -> Value {
        let x = Value::Made(self.in_register(x));
        let below_half =
            if self.lane == 8 { 0.5f64.next_down().to_bits() } else { 0.5f32.next_down().to_bits().into() };
        let sign = self.with_bits(AND, x, self.sign_bit());
        let nudge = self.with_bits(OR, sign, below_half);
        let nudged = self.on_floats(Add, x, nudge);
        self.round(Rounding::TowardsZero, nudged)
    }

    fn round_to_bf16(&mut self, x: Value, flush: bool) -> Value {
        let x = Value::Made(self.in_register(x));
        let kept = self.shift(x, Direction::Right, 16);
        let odd = self.with_bits(AND, kept, 1);
        let nudged = self.with_bits(VEX_Vpaddd_ymm_ymm_ymmm256, x, 0x7fff);
        let rounded = self.binary(VEX_Vpaddd_ymm_ymm_ymmm256, odd, nudged);
        let quiet = self.with_bits(OR, x, 0x0040_0000);
        let is_nan = self.compare(Predicate::Unordered, x, x);
        let chosen = self.choose(is_nan, quiet, rounded);
        let result = self.with_bits(AND, chosen, 0xffff_0000);
        if !flush {
            return result;
        }
        let size = self.with_bits(AND, x, 0x7fff_ffff);
        let is_normal = self.with_bits(VEX_Vpcmpgtd_ymm_ymm_ymmm256, size, 0x007f_ffff);
        self.binary(AND, result, is_normal)
    }

    pub(super) fn on_integers(&mut self, op: Primitive, signed: bool, a: Value, b: Value) -> Value {
        match op {
            Add => self.lanewise([VEX_Vpaddd_ymm_ymm_ymmm256, VEX_Vpaddq_ymm_ymm_ymmm256], a, b),
            Subtract => self.lanewise([VEX_Vpsubd_ymm_ymm_ymmm256, VEX_Vpsubq_ymm_ymm_ymmm256], a, b),
            Multiply => self.binary(VEX_Vpmulld_ymm_ymm_ymmm256, a, b),
            And => self.binary(AND, a, b),
            Or => self.binary(OR, a, b),
            Xor => self.binary(XOR, a, b),
            Maximum if signed => self.binary(VEX_Vpmaxsd_ymm_ymm_ymmm256, a, b),
            Maximum => self.binary(VEX_Vpmaxud_ymm_ymm_ymmm256, a, b),
            Minimum if signed => self.binary(VEX_Vpminsd_ymm_ymm_ymmm256, a, b),
            Minimum => self.binary(VEX_Vpminud_ymm_ymm_ymmm256, a, b),
            Equal => self.lanewise([VEX_Vpcmpeqd_ymm_ymm_ymmm256, VEX_Vpcmpeqq_ymm_ymm_ymmm256], a, b),
            Less => {
                // AVX2 compares only signed integers. Flipping the top bit gives unsigned ones the same order.
                let [a, b] = [a, b].map(|x| if signed { x } else { self.with_bits(XOR, x, self.sign_bit()) });
                self.lanewise([VEX_Vpcmpgtd_ymm_ymm_ymmm256, VEX_Vpcmpgtq_ymm_ymm_ymmm256], b, a)
            }
            NotEqual | LessOrEqual => {
                let opposite = self.on_integers(if op == NotEqual { Equal } else { Less }, signed, b, a);
                self.with_bits(XOR, opposite, u64::MAX)
            }
            Convert => self.compute(VEX_Vcvtdq2ps_ymm_ymmm256, None, a, None),
            ShiftLeft => self.lanewise([VEX_Vpsllvd_ymm_ymm_ymmm256, VEX_Vpsllvq_ymm_ymm_ymmm256], a, b),
            ShiftRightLogical => self.lanewise([VEX_Vpsrlvd_ymm_ymm_ymmm256, VEX_Vpsrlvq_ymm_ymm_ymmm256], a, b),
            ShiftRightArithmetic => self.binary(VEX_Vpsravd_ymm_ymm_ymmm256, a, b),
            RotateLeft => self.rotate_left(a, b),
            _ => unreachable!("{op:?} of integers is not supported"),
        }
    }

    fn rotate_left(&mut self, x: Value, by: Value) -> Value {
        let Value::Constant(at) = by else { unreachable!("only a rotation by a constant is supported") };
        let bits = 8 * self.lane as u8;
        let amount = self.constants[at] as u8 % bits;
        let x = self.in_register(x);
        if self.is_wide {
            let code = self.form([EVEX_Vprold_zmm_k1z_zmmm512b32_imm8, EVEX_Vprolq_zmm_k1z_zmmm512b64_imm8]);
            return self.push(Instruction::Shift(x, code, amount));
        }
        let x = Value::Made(x);
        let high = self.shift(x, Direction::Left, amount);
        let low = self.shift(x, Direction::Right, bits - amount);
        self.binary(OR, high, low)
    }
}
