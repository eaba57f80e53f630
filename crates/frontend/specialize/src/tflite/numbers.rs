//! Between quantized integers and the real numbers that they stand for, and the ways that a rule can meet them.

use tandem_ir::op::Unary;
use tandem_ir::{Attributes, Diagnostic, ElementClass, ElementType, Quantization, Tensor, Type};

use crate::emit::{Val, unranked};
use crate::tf::{Call, Outcome, Rule, invalid};

/// An operand, and what its integers stand for if it is quantized.
#[derive(Clone, Copy)]
pub(super) struct Operand<'e> {
    pub value: Val<'e>,
    pub quantization: Option<&'e Quantization>,
}

/// By its position in the file, where an optional operand may have been left out.
pub(super) fn optional(op: Call, position: usize) -> Outcome<Option<Operand>> {
    let omitted = op.integers("omitted")?;
    let before = omitted.iter().filter(|&&other| other < position as i64).count();
    let at = position.checked_sub(before).filter(|_| !omitted.contains(&(position as i64)));
    let Some(&value) = at.and_then(|at| op.operands.get(at)) else { return Ok(None) };
    let quantization = at.and_then(|at| op.site.attributes.quantization(at));
    if quantization.is_some_and(|it| it.storage != value.element()) {
        return invalid(format!("the quantization of operand {position} is not for {}", value.ty()));
    }
    Ok(Some(Operand { value, quantization }))
}

pub(super) fn operand(op: Call, position: usize) -> Outcome<Operand> {
    optional(op, position)?.map_or_else(|| invalid(format!("operand {position} is missing")), Ok)
}

pub(super) fn of_result(op: Call<'_>, result: usize) -> Option<&Quantization> {
    op.site.attributes.quantization(op.operands.len() + result)
}

pub(super) fn scales(quantization: &Quantization) -> Vec<f64> {
    quantization.scales.iter().map(|&bits| f64::from_bits(bits)).collect()
}

/// The scale and the zero point of a tensor that must have only one.
pub(super) fn uniform(quantization: &Quantization) -> Outcome<(f64, f64)> {
    match (&scales(quantization)[..], &quantization.zero_points[..]) {
        (&[scale], &[zero]) => Ok((scale, zero as f64)),
        _ => Err(Diagnostic::unsupported("only weights can have a scale for each channel").into()),
    }
}

/// One number, or one for each position along an axis of `like`, in a shape that broadcasts against it.
pub(super) fn along<'e>(like: Val<'e>, axis: Option<usize>, numbers: &[f64], element: ElementType) -> Val<'e> {
    match (numbers, axis) {
        ([first, others @ ..], _) if others.iter().all(|other| other == first) => like.out.splat(element, &[], *first),
        (_, axis) => {
            let each = like.out.ahead(|| like.out.constant(Tensor::new(&[numbers.len()], numbers)).cast(element));
            each.broadcast(&like.dims(), axis.as_slice())
        }
    }
}

fn zero_points<'e>(like: Val<'e>, quantization: &Quantization, element: ElementType) -> Val<'e> {
    let zeros: Vec<_> = quantization.zero_points.iter().map(|&zero| zero as f64).collect();
    along(like, quantization.dimension, &zeros, element)
}

impl<'e> Operand<'e> {
    /// The integers less their zero point, in a wider type.
    pub fn centred(self, element: ElementType) -> Val<'e> {
        match self.quantization.filter(|it| it.zero_points.iter().any(|&zero| zero != 0)) {
            Some(quantization) => self.value.cast(element) - zero_points(self.value, quantization, element),
            None => self.value.cast(element),
        }
    }

    /// The numbers that it stands for.
    pub fn real(self) -> Val<'e> {
        let Some(quantization) = self.quantization else { return self.value };
        self.centred(ElementType::F32)
            * along(self.value, quantization.dimension, &scales(quantization), ElementType::F32)
    }
}

/// TFLite rounds a tie away from zero.
pub(super) fn rounded(x: Val) -> Val {
    x.unary(Unary::RoundNearestAfz)
}

fn range(storage: ElementType) -> (f64, f64) {
    let values = 2f64.powi(storage.bits() as i32);
    let lowest = if storage.class() == ElementClass::Signed { -values / 2.0 } else { 0.0 };
    (lowest, lowest + values - 1.0)
}

pub(super) fn quantized<'e>(x: Val<'e>, to: &Quantization) -> Val<'e> {
    let (steps, (lowest, highest)) = (rounded(x / along(x, to.dimension, &scales(to), x.element())), range(to.storage));
    (steps + zero_points(x, to, x.element())).cast(ElementType::I32).max(lowest).min(highest).cast(to.storage)
}

/// The least and the greatest real number that an activation lets through.
type Bounds = (Option<f64>, Option<f64>);

/// The activation that is fused into an op.
fn activation(op: Call) -> Outcome<Bounds> {
    Ok(match op.choice("fused_activation_function", &["NONE", "RELU", "RELU6", "RELU_N1_TO_1"])? {
        "RELU" => (Some(0.0), None),
        "RELU6" => (Some(0.0), Some(6.0)),
        "RELU_N1_TO_1" => (Some(-1.0), Some(1.0)),
        _ => (None, None),
    })
}

pub(super) fn activated<'e>(op: Call<'e>, x: Val<'e>) -> Outcome<Val<'e>> {
    let (low, high) = activation(op)?;
    let x = low.map_or(x, |low| x.max(low));
    Ok(high.map_or(x, |high| x.min(high)))
}

/// The result's integers, from whole numbers that include its zero point: within its type and its activation's bounds.
pub(super) fn stored<'e>(op: Call<'e>, x: Val<'e>, to: &Quantization) -> Outcome<Val<'e>> {
    stored_within(x, to, activation(op)?)
}

pub(super) fn stored_within<'e>(x: Val<'e>, to: &Quantization, (low, high): Bounds) -> Outcome<Val<'e>> {
    let ((scale, zero), (lowest, highest)) = (uniform(to)?, range(to.storage));
    let integer = |real: f64| (zero + f64::from((real as f32 / scale as f32).round())).clamp(lowest, highest);
    Ok(x.cast(ElementType::I32).max(low.map_or(lowest, integer)).min(high.map_or(highest, integer)).cast(to.storage))
}

/// Runs a rule on the numbers that the operands stand for.
pub(super) fn on_reals(op: Call, rule: Rule) -> Outcome<Vec<Val>> {
    let real = |(at, &value)| Operand { value, quantization: op.site.attributes.quantization(at) }.real();
    let operands: Vec<_> = op.operands.iter().enumerate().map(real).collect();
    let mut site = op.site.clone();
    site.attributes.remove(Attributes::QUANTIZATION);
    for (_, ty) in site.results.iter_mut().enumerate().filter(|(at, _)| of_result(op, *at).is_some()) {
        *ty = ty.dims().map_or_else(|| unranked(ElementType::F32), |dims| Type::tensor(ElementType::F32, dims));
    }
    let finished = |(at, result)| {
        let result = activated(op, result)?;
        Ok(of_result(op, at).map_or(result, |to| quantized(result, to)))
    };
    rule.run(op.out, &site, &operands)?.into_iter().enumerate().map(finished).collect()
}

/// Runs a rule that joins tensors on their integers, unless their scales or zero points differ.
pub(super) fn on_one_scale(op: Call, rule: Rule) -> Outcome<Vec<Val>> {
    let is_alike = (0..op.operands.len()).all(|at| op.site.attributes.quantization(at) == of_result(op, 0));
    if is_alike { on_stored(op, rule) } else { on_reals(op, rule) }
}

/// Runs a rule that only picks elements on the integers themselves. Like the interpreter, it compares no scales.
pub(super) fn on_stored(op: Call, rule: Rule) -> Outcome<Vec<Val>> {
    let Some(to) = of_result(op, 0) else { return on_reals(op, rule) };
    let results = on_bits(op, rule)?;
    if activation(op)? == (None, None) {
        return Ok(results);
    }
    results.into_iter().map(|result| stored(op, result, to)).collect()
}

/// Runs a rule for which quantization means nothing.
pub(super) fn on_bits(op: Call, rule: Rule) -> Outcome<Vec<Val>> {
    rule.run(op.out, op.site, op.operands)
}
