//! The numbers of a product with weights, whatever its shape: in floats, in integers, or *hybrid*.
//!
//! A hybrid product has integer weights, and quantizes its float input anew on each call.

use tandem_ir::ElementType::{F32, F64, I8, I32};
use tandem_ir::op::Binary;
use tandem_ir::{Diagnostic, ElementType, Quantization, Shape, Tensor};

use super::fixed_point::{Multiplier, scaled};
use super::numbers::{Operand, activated, along, of_result, rounded, scales, stored, uniform};
use crate::emit::{Val, product};
use crate::tf::{Call, Outcome, invalid};

/// Multiplies an input by weights, with the channels last in the result. The third argument stands for 0 in the input.
pub(super) type Contract<'c, 'e> = &'c dyn Fn(Val<'e>, Val<'e>, f64) -> Outcome<Val<'e>>;

/// Of a product with this factor.
pub(super) fn sum_type(factor: Val) -> ElementType {
    if factor.element() == I8 { I32 } else { factor.element() }
}

pub(super) struct Product<'c, 'e> {
    pub x: Operand<'e>,
    pub weights: Operand<'e>,
    /// The dimension of the weights that has the result's channels.
    pub channels: usize,
    pub kind: Kind,
    /// Whether a hybrid product gives its input a zero point.
    pub is_asymmetric: bool,
    pub contract: Contract<'c, 'e>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Dense,
    BatchedMatrices,
    Convolution,
    TransposedConvolution,
}

impl<'e> Product<'_, 'e> {
    /// With the op's bias and activation.
    pub fn result(&self, op: Call<'e>, bias: Option<Operand<'e>>) -> Outcome<Val<'e>> {
        let bias = bias.map(|bias| bias.value.flatten());
        let Some(from) = self.x.quantization else {
            let product = self.on_floats()?;
            return activated(op, bias.map_or(product, |bias| product + bias));
        };
        let (Some(weights), Some(to)) = (self.weights.quantization, of_result(op, 0)) else {
            return Err(Diagnostic::unsupported("its input is quantized, but its weights or its result are not").into());
        };
        let ((x_scale, x_zero), (scale, zero)) = (uniform(from)?, uniform(to)?);
        let sums = self.on_integers(weights, x_zero, bias)?;
        let factors: Vec<_> = self.scales(weights)?.into_iter().map(|own| x_scale * own / scale).collect();
        let steps = match self.kind {
            // The reference kernel of a dense layer rounds only once.
            Kind::Dense => rounded(sums.cast(F64) * along(sums, sums.rank().checked_sub(1), &factors, F64)),
            _ => {
                let has_wide_sums = from.storage.bits() > 8 && bias.is_none_or(|bias| bias.element() != I32);
                let multipliers = factors.into_iter().map(Multiplier::nearest);
                scaled(sums, &multipliers.map(|it| if has_wide_sums { it.shortened() } else { it }).collect::<Vec<_>>())
            }
        };
        stored(op, steps + zero, to)
    }

    /// One, or one for each channel of the result.
    fn scales(&self, weights: &Quantization) -> Outcome<Vec<f64>> {
        match weights.dimension {
            Some(other) if other != self.channels => {
                invalid(format!("expected scales along dimension {} of the weights, found {other}", self.channels))
            }
            _ => Ok(scales(weights)),
        }
    }

    /// The sums with the bias, as if every zero point were 0.
    fn on_integers(&self, weights: &Quantization, x_zero: f64, bias: Option<Val<'e>>) -> Outcome<Val<'e>> {
        // Sums of 16-bit inputs need more than 32 bits.
        let wide = if self.x.value.element().bits() > 8 { F64 } else { I32 };
        let bias = bias.map_or_else(|| Ok(self.x.value.out.zeros(wide, &[])), |bias| bias.whole())?.cast(wide);
        let meets_every_weight = matches!(self.kind, Kind::Dense | Kind::Convolution);
        let is_plain = self.x.value.element() == I8 && weights.zero_points.iter().all(|&zero| zero == 0);
        let w = self.weights.value;
        let Some(totals) = (meets_every_weight && is_plain).then(|| channel_totals(w, self.channels)).flatten() else {
            return Ok((self.contract)(self.x.centred(wide), self.weights.centred(wide), 0.0)? + bias);
        };
        // The input stays in 8 bits, which is quickest, and its zero point goes into the bias.
        let bias = w.out.ahead(|| bias - totals * x_zero);
        Ok((self.contract)(self.x.value, w.cast(I8), x_zero)? + bias)
    }

    /// Without a bias.
    pub fn on_floats(&self) -> Outcome<Val<'e>> {
        let (x, w) = (self.x.value, self.weights.value);
        let Some(weights) = self.weights.quantization else { return (self.contract)(x, w.cast(x.element()), 0.0) };
        if weights.zero_points.iter().any(|&zero| zero != 0) || w.element().class() != I8.class() {
            return Err(Diagnostic::unsupported("a hybrid op needs signed weights whose zero point is 0").into());
        }
        let together: Shape = match self.kind {
            Kind::Dense | Kind::BatchedMatrices => (x.rank().saturating_sub(1)..x.rank()).collect(),
            Kind::Convolution | Kind::TransposedConvolution => (1..x.rank()).collect(),
        };
        let quantize = if self.is_asymmetric { between_extremes } else { around_zero };
        let (steps, step) = quantize(x.floating()?.cast(F32), &together);
        let sums = (self.contract)(steps, w.cast(F32), 0.0)?;
        Ok((sums * (step * along(sums, sums.rank().checked_sub(1), &self.scales(weights)?, F32))).cast(x.element()))
    }
}

/// The sum of each channel's weights, if they are a constant with a signed byte for each.
fn channel_totals(weights: Val, axis: usize) -> Option<Val> {
    let (dims, element) = (weights.dims(), weights.element());
    let literal = weights.literal().filter(|_| element.size() == 1 && element.class() == I8.class())?;
    if literal.data.len() != weights.count() || weights.count() == 0 {
        return None;
    }
    let mut totals = vec![0i32; *dims.get(axis)?];
    for (at, run) in literal.data.bytes().chunks(product(&dims[axis + 1..])).enumerate() {
        let total = &mut totals[at % dims[axis]];
        *total = run.iter().fold(*total, |total, &weight| total.wrapping_add((weight as i8).into()));
    }
    Some(weights.out.constant(Tensor::new(&[totals.len()], &totals)))
}

/// Whole numbers from -127 to 127, and what 1 stands for in each slice along the other axes.
fn around_zero<'e>(x: Val<'e>, axes: &[usize]) -> (Val<'e>, Val<'e>) {
    let reach = x.abs().reduce_keeping(Binary::Maximum, axes);
    (rounded(x * reach.gt(0.0).select(127.0 / reach, 0.0)), reach / 127.0)
}

/// Likewise with all 256 values, from the lowest element to the highest.
fn between_extremes<'e>(x: Val<'e>, axes: &[usize]) -> (Val<'e>, Val<'e>) {
    let lowest = x.reduce_keeping(Binary::Minimum, axes).min(0.0);
    let step = (x.reduce_keeping(Binary::Maximum, axes).max(0.0) - lowest) / 255.0;
    let step = step.gt(0.0).select(step, 1.0);
    let zero = rounded(-128.0 - lowest / step);
    (rounded(zero + x * (1.0 / step)).max(-128.0).min(127.0) - zero, step)
}
