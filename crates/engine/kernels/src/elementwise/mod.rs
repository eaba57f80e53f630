//! Functions of one to three elements, applied along runs of them.

mod arithmetic;
mod complex;
mod convert;
mod erf_inv;
mod fold;
mod lanes;
pub(crate) mod math;
mod special;

pub(crate) use arithmetic::pair;
pub(crate) use convert::{nearest_bf16, widen_f16};
pub use fold::{Fold, SEQUENTIAL_FOLD, fold, identity};
pub use lanes::{Function, REPEAT};
use tandem_tensor::ElementType;

use crate::Isa;

/// An operation on elements. Integers wrap, and a boolean is a byte that holds 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Primitive {
    /// The same bits, as any type of that size.
    Copy,
    Convert,
    /// Rounds an `f32` to the nearest `bf16`, and keeps it as an `f32`.
    RoundToBf16,
    /// The same, but whatever is subnormal or zero becomes +0, as on a TPU.
    FlushToBf16,
    /// From or to `f64`. The second operand, a `u32`, is the float type's place in [`ElementType::ALL`].
    Encode,
    Decode,
    Select,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Maximum,
    Minimum,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRightLogical,
    ShiftRightArithmetic,
    /// By an amount that is the same for every element.
    RotateLeft,
    Popcnt,
    CountLeadingZeros,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Negate,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    RoundEven,
    RoundAway,
    Exp,
    Expm1,
    Log,
    Log1p,
    Logistic,
    Tanh,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Atan2,
    Sinh,
    Cosh,
    Asinh,
    Acosh,
    Atanh,
    Cbrt,
    Power,
    Hypot,
    Erf,
    Erfc,
    ErfInv,
    Lgamma,
    NextAfter,
    Complex,
    Real,
    Imag,
}

impl Primitive {
    /// The code for these types, if there is any. `input` is that of the first operand, or for `Select` the second.
    pub fn function(self, input: ElementType, output: ElementType, isa: Isa) -> Option<Function> {
        match self {
            Self::Convert => convert::between(input, output, isa),
            _ => arithmetic::function(self, input, isa)
                .or_else(|| math::function(self, input, isa))
                .or_else(|| convert::function(self, input, output, isa))
                .or_else(|| special::function(self, input))
                .or_else(|| complex::function(self, input, isa)),
        }
    }

    /// The result's bits for one element of each operand.
    pub fn of_scalars(self, input: ElementType, output: ElementType, operands: &[u128], isa: Isa) -> Option<u128> {
        let function = self.function(input, output, isa)?;
        let mut result = 0u128;
        let [a, b, c] = [0, 1, 2].map(|at| operands.get(at).copied().unwrap_or(0));
        // SAFETY: a `u128` has the size and alignment for any one element.
        unsafe {
            function(
                1,
                (&raw mut result).cast(),
                (&raw const a).cast(),
                (&raw const b).cast(),
                (&raw const c).cast(),
                0,
            )
        };
        Some(result)
    }

    /// A rough time for each element.
    pub fn picoseconds(self, input: ElementType) -> usize {
        use Primitive::*;
        let per_byte = match self {
            Divide | Remainder if !input.is_float() => 600,
            Divide | Sqrt | Convert | RoundToBf16 | FlushToBf16 => 35,
            Exp | Expm1 | Log | Log1p | Logistic | Tanh | Hypot => 110,
            Sin | Cos | Erf | ErfInv | Sinh | Cosh | Acosh | Atanh => 250,
            Remainder | Tan | Asin | Acos | Atan | Atan2 | Asinh => 2500,
            Cbrt | Power | Erfc | Lgamma | NextAfter | Encode | Decode => 2500,
            _ => 13,
        };
        per_byte * input.size()
    }
}
