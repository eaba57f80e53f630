//! Conversions, and the wider types that narrow ones are computed in.

use tandem_ir::ElementClass as Class;
use tandem_ir::ElementType::{self, *};
use tandem_kernels::elementwise::Primitive::{self, *};

use super::Importer;
use crate::graph::NodeId;

/// The type whose primitives stand in for this one's. There is none for integers of less than a byte.
pub(super) fn working_type(element: ElementType) -> Option<ElementType> {
    match element {
        I2 | I4 | U2 | U4 | String => None,
        I8 | I16 => Some(I32),
        U8 | U16 => Some(U32),
        _ if element.is_float() && element != F64 => Some(F32),
        _ => Some(element),
    }
}

/// An integer of less than a byte is stored in a byte of its own, which has the same value.
fn holding_byte(element: ElementType) -> Option<ElementType> {
    match element {
        I2 | I4 => Some(I8),
        U2 | U4 => Some(U8),
        _ => None,
    }
}

/// The integer types as wide as `f32` or `f64`: unsigned, then signed.
pub(super) fn words(element: ElementType) -> (ElementType, ElementType) {
    if element.size() == 8 { (U64, I64) } else { (U32, I32) }
}

impl Importer<'_> {
    pub(super) fn widened(&mut self, x: NodeId) -> Option<NodeId> {
        self.convert(x, working_type(self.graph.element(x))?)
    }

    /// Floats saturate on their way to an integer, and NaN becomes 0.
    pub(super) fn convert(&mut self, x: NodeId, to: ElementType) -> Option<NodeId> {
        let from = self.graph.element(x);
        if from == to {
            return Some(x);
        }
        if let Some(byte) = holding_byte(from) {
            let byte = self.graph.bitcast(x, byte);
            return self.convert(byte, to);
        }
        if let Some(byte) = holding_byte(to) {
            let wide = working_type(byte)?;
            let whole = self.convert(x, wide)?;
            let fitted = if from.real().is_float() { self.saturated(whole, to) } else { self.wrapped(whole, to) };
            let byte = self.convert(fitted, byte)?;
            return Some(self.graph.bitcast(byte, to));
        }
        let wide_to = working_type(to)?;
        let wide_from = working_type(from)?;
        if Convert.function(from, to, self.graph.isa).is_some() {
            return Some(self.graph.apply_as(Convert, &[x], to));
        }
        let step = match (from.class(), to.class()) {
            (_, Class::Complex) => {
                // A real number is converted before it gets its imaginary part, since `f8E8M0FNU` has no zero.
                let x = if from.is_complex() { x } else { self.convert(x, to.real())? };
                let (re, im) = self.parts(x);
                let parts = [self.convert(re, to.real())?, self.convert(im, to.real())?];
                self.graph.apply(Complex, &parts)
            }
            (Class::Complex, _) => self.graph.apply(Real, &[x]),
            (Class::Signed | Class::Unsigned, Class::Signed | Class::Unsigned) if from.size() == to.size() => {
                self.graph.bitcast(x, to)
            }
            (Class::Bool, _) => self.graph.apply_as(Convert, &[x], I32),
            (Class::Float, _) if from.size() == 1 => self.coded(Decode, x, from, F64),
            _ if from != wide_from => self.convert(x, wide_from)?,
            (_, Class::Bool) => self.graph.with_number(NotEqual, x, 0.0),
            (Class::Float, Class::Float) if from == F64 => self.coded(Encode, x, to, to),
            (Class::Float, Class::Float) => self.convert(x, F64)?,
            (Class::Float, _) => {
                let whole = self.convert(x, wide_to)?;
                self.saturated(whole, to)
            }
            _ => self.convert(x, wide_to)?,
        };
        self.convert(step, to)
    }

    /// The nearest value of a narrower integer type. `whole` has 32 bits and that type's signedness.
    fn saturated(&mut self, whole: NodeId, narrow: ElementType) -> NodeId {
        let is_signed = narrow.class() == Class::Signed;
        let bits = narrow.bits() - u32::from(is_signed);
        let capped = self.graph.with_bits(Minimum, whole, (1 << bits) - 1);
        if is_signed { self.graph.with_bits(Maximum, capped, !0 << bits) } else { capped }
    }

    /// The value of that type which has the same low bits.
    fn wrapped(&mut self, whole: NodeId, narrow: ElementType) -> NodeId {
        let spare = u128::from(32 - narrow.bits());
        let back = if narrow.class() == Class::Signed { ShiftRightArithmetic } else { ShiftRightLogical };
        let raised = self.graph.with_bits(ShiftLeft, whole, spare);
        self.graph.with_bits(back, raised, spare)
    }

    fn coded(&mut self, op: Primitive, x: NodeId, format: ElementType, to: ElementType) -> NodeId {
        let index = self.graph.scalar(U32, format as u128);
        self.graph.apply_as(op, &[x, index], to)
    }

    /// The real and imaginary parts of any number.
    pub(super) fn parts(&mut self, x: NodeId) -> (NodeId, NodeId) {
        if self.graph.element(x).is_complex() {
            return (self.graph.apply(Real, &[x]), self.graph.apply(Imag, &[x]));
        }
        let zero = self.graph.scalar(self.graph.element(x), 0);
        (x, self.graph.splat(zero, self.graph.count(x)))
    }

    /// Rounds the mantissa to even, then flushes what the smaller exponent cannot hold to zero or infinity.
    pub(super) fn reduce_precision(&mut self, x: NodeId, exponent_bits: u32, mantissa_bits: u32) -> Option<NodeId> {
        let element = self.graph.element(x);
        let graph = &mut self.graph;
        let format = element.float_format().filter(|_| matches!(element, F32 | F64))?;
        if (element, exponent_bits, mantissa_bits) == (F32, 8, 7) {
            return Some(graph.apply(RoundToBf16, &[x]));
        }
        let mut bits = graph.bitcast(x, words(element).0);
        let sign = 1 << (element.bits() - 1);
        let dropped = format.mantissa_bits.saturating_sub(mantissa_bits);
        if dropped > 0 {
            let shifted = graph.with_bits(ShiftRightLogical, bits, dropped.into());
            let odd = graph.with_bits(And, shifted, 1);
            let nudged = graph.with_bits(Add, bits, (1 << (dropped - 1)) - 1);
            let rounded = graph.apply(Add, &[nudged, odd]);
            bits = graph.with_bits(And, rounded, !0 << dropped);
        }
        if exponent_bits < format.exponent_bits {
            let bias = (1 << exponent_bits.saturating_sub(1)) - 1;
            let [smallest, too_large, infinity] =
                [2f64.powi(1 - bias), 2f64.powi(bias + 1), f64::INFINITY].map(|limit| format.encode(limit).into());
            let magnitude = graph.with_bits(And, bits, sign - 1);
            let zero = graph.with_bits(And, bits, sign);
            let under = graph.with_bits(Less, magnitude, smallest);
            let fits = graph.with_bits(Less, magnitude, too_large);
            let infinite = graph.with_bits(Or, zero, infinity);
            bits = graph.apply(Select, &[fits, bits, infinite]);
            bits = graph.apply(Select, &[under, zero, bits]);
        }
        let reduced = graph.bitcast(bits, element);
        let is_nan = graph.apply(NotEqual, &[x, x]);
        let for_nan = if mantissa_bits > 0 { x } else { graph.number(element, f64::INFINITY) };
        Some(graph.apply(Select, &[is_nan, for_nan, reduced]))
    }

    /// A signed integer that orders floats of a working type as TOTALORDER does.
    pub(super) fn total_order(&mut self, x: NodeId) -> NodeId {
        let element = self.graph.element(x);
        let graph = &mut self.graph;
        let bits = graph.bitcast(x, words(element).1);
        let sign = graph.with_bits(ShiftRightArithmetic, bits, (element.bits() - 1).into());
        let flipped = graph.with_bits(ShiftRightLogical, sign, 1);
        graph.apply(Xor, &[bits, flipped])
    }
}
