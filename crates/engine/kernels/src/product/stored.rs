//! The types that operands are stored in, and the arithmetic that multiplies them.

use std::num::Wrapping;

use half::{bf16, f16};
use tandem_tensor::ElementType::{self, *};

use crate::Isa;
use crate::elementwise::widen_f16;

/// Whether the kernels can read an operand of one type, and sum in the other.
pub fn can_widen(stored: ElementType, sum: ElementType) -> bool {
    matches!((stored, sum), (F32 | BF16 | F16 | I8 | U8, F32) | (F64, F64) | (I32 | I16 | I8 | U8, I32))
}

/// An element in memory, each value of which an `E` holds.
pub(super) trait Stored<E>: Copy + Default {
    fn widened(self) -> E;
}

macro_rules! stored {
    ($($S:ty => $E:ty, |$x:ident| $widened:expr;)*) => {$(
        impl Stored<$E> for $S {
            #[inline(always)]
            fn widened(self) -> $E {
                let $x = self;
                $widened
            }
        }
    )*};
}

stored! {
    f64 => f64, |x| x;
    f32 => f32, |x| x;
    bf16 => f32, |x| f32::from_bits(u32::from(x.to_bits()) << 16);
    f16 => f32, |x| widen_f16(x.to_bits());
    i8 => f32, |x| x.into();
    u8 => f32, |x| x.into();
    i32 => Wrapping<i32>, |x| Wrapping(x);
    i16 => Wrapping<i32>, |x| Wrapping(x.into());
    i8 => Wrapping<i32>, |x| Wrapping(x.into());
    u8 => Wrapping<i32>, |x| Wrapping(x.into());
}

/// Evaluates `$body` with `$S` and `$E` as the types of a pair that [`can_widen`] allows.
macro_rules! with_stored {
    ($stored:expr, $sum:expr, $S:ident, $E:ident => $body:expr) => {
        with_stored!(($stored, $sum), $S, $E, $body;
            F64 F64: f64, f64; F32 F32: f32, f32; BF16 F32: half::bf16, f32; F16 F32: half::f16, f32;
            I8 F32: i8, f32; U8 F32: u8, f32;
            I32 I32: i32, std::num::Wrapping<i32>; I16 I32: i16, std::num::Wrapping<i32>;
            I8 I32: i8, std::num::Wrapping<i32>; U8 I32: u8, std::num::Wrapping<i32>)
    };
    ($pair:expr, $S:ident, $E:ident, $body:expr; $($stored:ident $sum:ident: $narrow:ty, $wide:ty);*) => {
        match $pair {
            $((ElementType::$stored, ElementType::$sum) => {
                type $S = $narrow;
                type $E = $wide;
                $body
            })*
            (stored, sum) => unreachable!("no product reads {stored} and sums in {sum}"),
        }
    };
}
pub(super) use with_stored;

/// What one lane of a matrix product's inner loop multiplies at a time. That much of an operand is a *word*.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    /// One element of this type, which the sums have too.
    Plain(ElementType),
    /// Two `bf16`, summed in `f32`. The instruction takes subnormals for zeros. An operand of `f32` is rounded.
    Bf16Pairs,
    /// Two `i16`, summed in `i32`.
    I16Pairs,
    /// Four `i8`, summed in `i32`. The instruction wants one side unsigned, so 128 is added to each element of the
    /// right operand. The caller takes that out of the sums again.
    I8Quads,
}

impl Arithmetic {
    /// The fastest that the machine has, for operands that [`can_widen`] allows.
    pub fn choose(operands: [ElementType; 2], sum: ElementType, isa: Isa) -> Self {
        match (sum, operands) {
            (F32, [BF16 | I8 | U8, BF16 | I8 | U8]) if isa.has_bf16_dots() => Self::Bf16Pairs,
            (I32, [I8, I8]) if isa.has_i8_dots() => Self::I8Quads,
            (I32, [I16 | I8 | U8, I16 | I8 | U8]) if isa.has_i16_dots() => Self::I16Pairs,
            _ => Self::Plain(sum),
        }
    }

    pub fn sum(self) -> ElementType {
        match self {
            Self::Plain(element) => element,
            Self::Bf16Pairs => F32,
            Self::I16Pairs | Self::I8Quads => I32,
        }
    }

    /// The type of the elements in a word.
    pub fn element(self) -> ElementType {
        match self {
            Self::Plain(element) => element,
            Self::Bf16Pairs => BF16,
            Self::I16Pairs => I16,
            Self::I8Quads => I8,
        }
    }

    pub(super) fn word_bytes(self) -> usize {
        self.sum().size()
    }

    /// The elements in a word.
    pub(super) fn group(self) -> usize {
        self.word_bytes() / self.element().size()
    }
}
