//! Constants, elementwise ops and random numbers.

use super::site::*;
use crate::op::{Binary, CompareType, RngAlgorithm, RngDistribution, Unary};
use crate::{ElementClass, ElementType, Literal, OpKind, Result, Scalar, Shape, Type};

impl Site<'_> {
    pub fn constant(&self, literal: &Literal) -> Result<Inferred> {
        self.takes(0, 0)?;
        let is_filled = literal.ty.count().is_some_and(|count| count == literal.data.len() || literal.is_splat());
        self.require("", is_filled, "one element, or all of a static type", &literal.ty)?;
        // The value of a quantized constant may be written as its storage.
        let result = self.result(0)?;
        if matches!(result.scalar, Scalar::Quantized(quantized) if literal.ty.element() == Some(quantized.storage)) {
            return Ok(Inferred::one("C1", result.with_dims(self.ranked(&literal.ty)?.dims)));
        }
        Ok(Inferred::one("C1", literal.ty.clone()))
    }

    pub fn unary(&self, op: Unary) -> Result<Inferred> {
        use Unary::*;
        let [x] = self.operands()?;
        let kinds = match op {
            Abs | Sign => SIGNED,
            Negate | Square => NUMBERS,
            Not => BITS,
            Popcnt | CountLeadingZeros => INTEGERS,
            Ceil | Floor | RoundNearestAfz | RoundNearestEven | IsFinite | IsInf | IsNegInf | IsPosInf => FLOATS,
            BesselI1e | Digamma | Erf | ErfInv | Erfc | Lgamma => FLOATS,
            _ => INEXACT,
        };
        self.holds(x, kinds)?;
        Ok(match (op, x.element()) {
            (IsFinite | IsInf | IsNegInf | IsPosInf, _) => Inferred::one("C1", Type::tensor(ElementType::Bool, x.dims)),
            (Abs | Real | Imag, Some(element)) if element.is_complex() => {
                Inferred::one("C2", Type::tensor(element.real(), x.dims))
            }
            _ => Inferred::one("C1", x.ty.clone()),
        })
    }

    pub fn binary(&self, op: Binary) -> Result<Inferred> {
        use Binary::*;
        let [lhs, rhs] = self.operands()?;
        let kinds = match op {
            Add | Multiply | Maximum | Minimum => VALUES,
            Subtract | Divide | Remainder | Power => NUMBERS,
            And | Or | Xor => BITS,
            ShiftLeft | ShiftRightArithmetic | ShiftRightLogical | MulHi => INTEGERS,
            Atan2 => INEXACT,
            Complex | NextAfter | Polygamma | Zeta => FLOATS,
        };
        self.holds(lhs, kinds)?;
        self.same_elements("C1", lhs, rhs)?;
        let dims = self.same_shape("C1", lhs.dims, rhs.dims)?;
        if op == Add && lhs.is_quantized() {
            let axis =
                |x: Ranked| if let Scalar::Quantized(quantization) = x.scalar { quantization.dimension } else { None };
            let axes @ [of_lhs, of_rhs, of_result] = [lhs, rhs, self.result(0)?].map(axis);
            let agree = of_lhs.or(of_rhs) == of_result && of_rhs.or(of_lhs) == of_result;
            self.require("C5, C6, C7", agree, "the result quantized along the operands' dimension", &axes)?;
        }
        Ok(match (op, lhs.ty.element()) {
            (Complex, Some(ElementType::F32)) => Inferred::one("C3", Type::tensor(ElementType::C64, &dims)),
            (Complex, Some(ElementType::F64)) => Inferred::one("C3", Type::tensor(ElementType::C128, &dims)),
            (Complex, _) => return Err(self.violates("", format!("expected f32 or f64, found {}", lhs.ty))),
            _ if *dims == *lhs.dims => Inferred::one("C1", lhs.ty.clone()),
            _ => Inferred::one("C1", lhs.with_dims(&dims)),
        })
    }

    pub fn compare(&self, compare_type: CompareType) -> Result<Inferred> {
        let [lhs, rhs] = self.operands()?;
        self.holds(lhs, VALUES)?;
        self.same_elements("C1", lhs, rhs)?;
        let suits = match compare_type {
            CompareType::Unstated => true,
            CompareType::Float => lhs.is(INEXACT),
            CompareType::TotalOrder => lhs.is(FLOATS),
            CompareType::Signed => lhs.element().is_some_and(|element| element.class() == ElementClass::Signed),
            CompareType::Unsigned => lhs.is(BITS) && !lhs.is(SIGNED),
        };
        if !suits {
            return Err(self.violates("C3", format!("{} does not apply to {}", compare_type.name(), lhs.ty)));
        }
        Ok(Inferred::one("C2", Type::tensor(ElementType::Bool, &self.same_shape("C2", lhs.dims, rhs.dims)?)))
    }

    /// The shape of the result, given an operand that may also be a scalar.
    fn scalar_or_shaped(&self, constraint: &str, operand: Ranked, dims: Shape) -> Result<Shape> {
        if operand.rank() == 0 { Ok(dims) } else { self.same_shape(constraint, operand.dims, &dims) }
    }

    pub fn select(&self) -> Result<Inferred> {
        let [pred, on_true, on_false] = self.operands()?;
        self.holds(pred, BOOLEANS)?;
        self.same_elements("C2", on_true, on_false)?;
        let dims = self.scalar_or_shaped("C1", pred, self.same_shape("C2", on_true.dims, on_false.dims)?)?;
        Ok(Inferred::one("C2", on_true.with_dims(&dims)))
    }

    pub fn clamp(&self) -> Result<Inferred> {
        let [min, operand, max] = self.operands()?;
        self.holds(operand, VALUES)?;
        self.same_elements("C3", min, operand)?;
        self.same_elements("C3", max, operand)?;
        let dims = self.scalar_or_shaped("C2", max, self.scalar_or_shaped("C1", min, operand.dims.into())?)?;
        Ok(Inferred::one("C4", operand.with_dims(&dims)))
    }

    pub fn convert(&self) -> Result<Inferred> {
        let ([operand], result) = (self.operands()?, self.result(0)?);
        self.holds(operand, VALUES)?;
        self.holds(result, VALUES)?;
        if self.op.kind != OpKind::Convert {
            let quantized = if self.op.kind == OpKind::UniformQuantize { result } else { operand };
            self.require("", quantized.is_quantized(), "a quantized tensor", quantized.ty)?;
            let agree = operand.element() == result.element()
                && (self.op.kind == OpKind::UniformQuantize) == result.is_quantized();
            self.require("C2", agree, "the float type that the quantized one expresses", &[operand.ty, result.ty])?;
        }
        Ok(Inferred::one("C1", result.with_dims(operand.dims)))
    }

    pub fn bitcast_convert(&self) -> Result<Inferred> {
        let ([operand], result) = (self.operands()?, self.result(0)?);
        self.holds(operand, VALUES)?;
        self.holds(result, VALUES)?;
        let types = [operand.ty, result.ty];
        self.require("C2", operand.is(COMPLEX) == result.is(COMPLEX), "both types complex, or neither", &types)?;
        let [from, to] = [operand, result].map(|x| match x.scalar {
            Scalar::Quantized(quantization) => quantization.storage.bits() as usize,
            _ => x.element().map_or(1, |element| element.bits() as usize),
        });
        self.require("C1", from.max(to) % from.min(to) == 0, "one width to be a multiple of the other", &types)?;
        let mut dims = Shape::from_slice(operand.dims);
        if to < from {
            dims.push(from / to);
        } else if to > from {
            self.equal("C1", "the operand's last dimension", to / from, dims.pop().unwrap_or(1))?;
        }
        Ok(Inferred::one("C1", result.with_dims(&dims)))
    }

    pub fn reduce_precision(&self, exponent_bits: u32) -> Result<Inferred> {
        let [operand] = self.operands()?;
        self.holds(operand, FLOATS)?;
        self.require("C2", exponent_bits >= 1, "at least 1 exponent bit", &exponent_bits)?;
        Ok(Inferred::one("C1", operand.ty.clone()))
    }

    pub fn rng(&self, distribution: RngDistribution) -> Result<Inferred> {
        let ([a, b, _], result) = (self.operands()?, self.result(0)?);
        self.holds(a, REALS)?;
        self.require("C2", distribution == RngDistribution::Uniform || a.is(FLOATS), "floats", a.ty)?;
        self.same_elements("C1", a, b)?;
        self.is_scalar("", a)?;
        self.is_scalar("", b)?;
        self.shape_operand("C3", 2, result.dims)?;
        Ok(Inferred::one("C1", a.with_dims(result.dims)))
    }

    pub fn rng_bit_generator(&self, algorithm: RngAlgorithm) -> Result<Inferred> {
        let ([state], output) = (self.operands()?, self.result(1)?);
        self.holds(state, INTEGERS)?;
        self.holds(output, REALS)?;
        self.require("", state.rank() == 1, "a vector as the state", state.ty)?;
        let suits = match (algorithm, state.ty.bytes()) {
            (RngAlgorithm::Default, _) | (_, None) => true,
            (_, Some(bytes)) => bytes == 16 || (bytes == 24 && algorithm == RngAlgorithm::Philox),
        };
        self.require("C2", suits, "a state of 128 bits, or of 192 for PHILOX", state.ty)?;
        Ok(Inferred { constraint: "C1", types: vec![state.ty.clone(), output.ty.clone()] })
    }
}
