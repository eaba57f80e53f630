//! Elementwise arithmetic, comparisons and conversions.

use tandem_ir::ElementType::{F32, F64};
use tandem_ir::Quantization;

use super::fixed_point::scaled_by;
use super::numbers::{of_result, on_bits, on_reals, on_stored, operand, quantized, stored, uniform};
use crate::emit::{Merge, Val};
use crate::tf::{Call, Outcome, Rule, builtin, invalid, one};

pub(super) const RULES: &[Rule] = &[
    one("tfl.add", |op| sum(op, "AddV2", |x, y| x + y)),
    one("tfl.sub", |op| sum(op, "Sub", |x, y| x - y)),
    one("tfl.mul", multiply),
    one("tfl.quantize", quantize),
    one("tfl.dequantize", dequantize),
    adapted!(on_reals "abs", "Abs"),
    adapted!(on_reals "add_n", "AddN"),
    adapted!(on_reals "atan2", "Atan2"),
    adapted!(on_reals "bucketize", "Bucketize"),
    adapted!(on_reals "ceil", "Ceil"),
    adapted!(on_reals "cos", "Cos"),
    adapted!(on_reals "div", "Div"),
    adapted!(on_reals "exp", "Exp"),
    adapted!(on_reals "fake_quant", "FakeQuantWithMinMaxArgs"),
    adapted!(on_reals "floor", "Floor"),
    adapted!(on_reals "floor_div", "FloorDiv"),
    adapted!(on_reals "floor_mod", "FloorMod"),
    adapted!(on_reals "log", "Log"),
    adapted!(on_reals "neg", "Neg"),
    adapted!(on_reals "pow", "Pow"),
    adapted!(on_reals "round", "Round"),
    adapted!(on_reals "rsqrt", "Rsqrt"),
    adapted!(on_reals "sign", "Sign"),
    adapted!(on_reals "sin", "Sin"),
    adapted!(on_reals "sqrt", "Sqrt"),
    adapted!(on_reals "square", "Square"),
    adapted!(on_reals "squared_difference", "SquaredDifference"),
    adapted!(on_stored "maximum", "Maximum"),
    adapted!(on_stored "minimum", "Minimum"),
    adapted!(on_reals "equal", "Equal"),
    adapted!(on_reals "greater", "Greater"),
    adapted!(on_reals "greater_equal", "GreaterEqual"),
    adapted!(on_reals "less", "Less"),
    adapted!(on_reals "less_equal", "LessEqual"),
    adapted!(on_reals "not_equal", "NotEqual"),
    adapted!(on_bits "bitcast", "Bitcast"),
    adapted!(on_bits "bitwise_xor", "BitwiseXor"),
    adapted!(on_bits "cast", "Cast"),
    adapted!(on_bits "logical_and", "LogicalAnd"),
    adapted!(on_bits "logical_not", "LogicalNot"),
    adapted!(on_bits "logical_or", "LogicalOr"),
    adapted!(on_bits "right_shift", "RightShift"),
    adapted!(on_bits "complex_abs", "ComplexAbs"),
    adapted!(on_bits "imag", "Imag"),
    adapted!(on_bits "real", "Real"),
    adapted!(on_bits "rfft2d", "RFFT2D"),
];

/// An operand less its zero point, and its scale.
type Term<'e> = (Val<'e>, f64);

/// The two operands and the result's quantization, if all three are quantized.
fn terms(op: Call<'_>) -> Outcome<Option<([Term<'_>; 2], &Quantization)>> {
    op.args::<2>()?;
    let (x, y) = (operand(op, 0)?, operand(op, 1)?);
    let (Some(of_x), Some(of_y), Some(to)) = (x.quantization, y.quantization, of_result(op, 0)) else {
        return Ok(None);
    };
    Ok(Some(([(x.centred(F64), uniform(of_x)?.0), (y.centred(F64), uniform(of_y)?.0)], to)))
}

fn like<'e>(op: Call<'e>, name: &'static str) -> Outcome<Val<'e>> {
    Ok(on_reals(op, builtin(name))?[0])
}

/// Both operands are brought to one fine scale first.
fn sum<'e>(op: Call<'e>, name: &'static str, combine: Merge) -> Outcome<Val<'e>> {
    let Some(([x, y], to)) = terms(op)? else { return like(op, name) };
    let (scale, zero) = uniform(to)?;
    let (coarse, fineness) = (2.0 * x.1.max(y.1), f64::from(if to.storage.bits() > 8 { 1 << 15 } else { 1 << 20 }));
    let [x, y] = [x, y].map(|(integers, own)| scaled_by(integers * fineness, own / coarse));
    stored(op, scaled_by(combine(x, y), coarse / (fineness * scale)) + zero, to)
}

fn multiply(op: Call) -> Outcome<Val> {
    let Some(([x, y], to)) = terms(op)? else { return like(op, "Mul") };
    let (scale, zero) = uniform(to)?;
    stored(op, scaled_by(x.0 * y.0, (x.1 as f32 * y.1 as f32 / scale as f32).into()) + zero, to)
}

fn quantize(op: Call) -> Outcome<Val> {
    let (x, Some(to)) = (operand(op, 0)?, of_result(op, 0)) else { return invalid("its result has no scale") };
    let Some(from) = x.quantization else { return Ok(quantized(x.value.floating()?.widened(), to)) };
    let (scale, zero) = uniform(to)?;
    stored(op, scaled_by(x.centred(F64), uniform(from)?.0 / scale) + zero, to)
}

/// It also widens weights that are stored in 16 bits.
fn dequantize(op: Call) -> Outcome<Val> {
    let x = operand(op, 0)?.real().floating()?;
    Ok(op.out.ahead(|| x.cast(op.element(0).unwrap_or(F32))))
}
