//! ReLU and its relatives. On integers they round as the reference kernels do, since a deep network amplifies one step.

use tandem_ir::ElementType::{F64, I32};
use tandem_ir::Quantization;

use super::fixed_point::{Multiplier, scaled_by};
use super::numbers::{of_result, on_reals, operand, rounded, stored, stored_within, uniform};
use crate::emit::Val;
use crate::tf::{Call, Outcome, Rule, builtin, one};

pub(super) const RULES: &[Rule] = &[
    one("tfl.hard_swish", hard_swish),
    one("tfl.leaky_relu", leaky_relu),
    one("tfl.relu", |op| clipped(op, builtin("Relu"), 0.0, None)),
    one("tfl.relu6", |op| clipped(op, builtin("Relu6"), 0.0, Some(6.0))),
    one("tfl.relu_0_to_1", |op| clipped(op, one("clip", |op| Ok(op.arg()?.max(0.0).min(1.0))), 0.0, Some(1.0))),
    one("tfl.relu_n1_to_1", |op| clipped(op, one("clip", |op| Ok(op.arg()?.max(-1.0).min(1.0))), -1.0, Some(1.0))),
    adapted!(on_reals "prelu", |op| op.args().map(|[x, slope]| x.ge(0.0).select(x, x * slope))),
];

/// The operand of an op from integers to integers. The scales are `f32`, in which the interpreter divides them.
struct Integers<'e> {
    centred: Val<'e>,
    scale: f32,
    result: &'e Quantization,
    result_scale: f32,
    result_zero: f64,
}

fn integers(op: Call) -> Outcome<Option<Integers>> {
    op.arg()?;
    let x = operand(op, 0)?;
    let (Some(from), Some(result)) = (x.quantization, of_result(op, 0)) else { return Ok(None) };
    let (scale, (result_scale, result_zero)) = (uniform(from)?.0 as f32, uniform(result)?);
    Ok(Some(Integers { centred: x.centred(F64), scale, result, result_scale: result_scale as f32, result_zero }))
}

impl<'e> Integers<'e> {
    /// Times a slope, in steps of the result.
    fn times(&self, slope: f32) -> Val<'e> {
        scaled_by(self.centred, (self.scale * slope / self.result_scale).into()) + self.result_zero
    }
}

fn clipped(op: Call, in_floats: Rule, low: f64, high: Option<f64>) -> Outcome<Val> {
    let Some(x) = integers(op)? else { return Ok(on_reals(op, in_floats)?[0]) };
    stored_within(x.times(1.0), x.result, (Some(low), high))
}

fn leaky_relu(op: Call) -> Outcome<Val> {
    let Some(x) = integers(op)? else { return Ok(on_reals(op, builtin("LeakyRelu"))?[0]) };
    let alpha = op.float("alpha", 0.0)? as f32;
    stored(op, x.centred.ge(0.0).select(x.times(1.0), x.times(alpha)), x.result)
}

/// `x * relu6(x + 3) / 6`. For 8 bits, both factors are numbers of 16 bits, the second a fraction of `ONE`.
fn hard_swish<'e>(op: Call<'e>) -> Outcome<Val<'e>> {
    const ONE: f64 = 32768.0;
    const FINENESS: f32 = 128.0;
    let Some(x) = integers(op)?.filter(|x| x.result.storage.bits() == 8) else {
        return Ok(on_reals(op, one("hard_swish", |op| op.arg().map(|x| x * (x + 3.0).max(0.0).min(6.0) / 6.0)))?[0]);
    };
    let (fine, fine_scale) = (x.centred * f64::from(FINENESS), x.scale / FINENESS);
    let multiplier = |to_scale: f32| Multiplier::nearest((fine_scale / to_scale).into()).shortened().parts();
    let saturated = |x: Val<'e>| x.max(-ONE).min(ONE - 1.0);

    // A third of x, saturated, runs from -ONE at -3 to ONE at 3.
    let third = match multiplier(3.0 / ONE as f32) {
        (fraction, shift @ 1..) => saturated((saturated(fine * 2f64.powi(shift - 1)) * fraction + 0.5).floor() * 2.0),
        (fraction, shift) => rounded((fine * fraction + 0.5).floor() * 2f64.powi(shift)),
    };
    let gate = ((third + ONE) * 0.5).floor();

    let (fraction, shift) = multiplier(x.result_scale);
    let product = (fine * fraction + 0.5).floor() * gate / ONE;
    let truncated = product.cast(I32).cast(F64);
    stored(op, rounded(truncated * 2f64.powi(shift)) + x.result_zero, x.result)
}
