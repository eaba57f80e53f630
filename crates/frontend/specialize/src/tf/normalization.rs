//! Fused batch normalisation and local response normalisation, with their gradients.

use tandem_ir::op::Binary;
use tandem_ir::{ElementType, Shape};

use super::call::size;
use super::convolution::channel_axis;
use super::pooling::plain_window;
use super::reductions::mean;
use super::{Call, Outcome, Rule, invalid, many, one};
use crate::emit::Val;

pub(super) const RULES: &[Rule] = &[
    many("FusedBatchNorm", batch_norm),
    many("FusedBatchNormGrad", batch_norm_grad),
    many("FusedBatchNormGradV2", batch_norm_grad),
    many("FusedBatchNormGradV3", batch_norm_grad),
    many("FusedBatchNormV2", batch_norm),
    many("FusedBatchNormV3", |op| Ok([batch_norm(op)?, vec![op.out.zeros(ElementType::F32, &[])]].concat())),
    one("LRN", |op| Ok(op.arg()? * Response::new(op, op.arg()?)?.factor())),
    one("LRNGrad", response_grad),
];

/// Goes between a tensor and vectors with one element for each of its channels.
struct Channels {
    dims: Shape,
    axis: usize,
    others: Shape,
}

impl Channels {
    fn of(op: Call, x: Val) -> Outcome<Self> {
        let axis = channel_axis(op, x.rank())?;
        Ok(Self { dims: x.dims(), axis, others: (0..x.rank()).filter(|&other| other != axis).collect() })
    }

    fn spread<'e>(&self, vector: Val<'e>) -> Val<'e> {
        vector.broadcast(&self.dims, &[self.axis])
    }

    fn members(&self) -> f64 {
        self.others.iter().map(|&axis| self.dims[axis] as f64).product()
    }
}

/// The two reserved results are the mean and the variance that were used, as on TensorFlow's CPU.
fn batch_norm(op: Call) -> Outcome<Vec<Val>> {
    let [input, scale, offset, old_mean, old_variance] = op.args()?;
    let (x, channels) = (input.floating()?.cast(scale.element()), Channels::of(op, input)?);
    let is_training = op.flag("is_training", true)?;
    let centre = if is_training { mean(x, &channels.others) } else { old_mean };
    let centred = x - channels.spread(centre);
    let variance = if is_training { mean(centred.square(), &channels.others) } else { old_variance };
    let gain = scale * (variance + op.float("epsilon", 1e-4)?).rsqrt();
    let y = (centred * channels.spread(gain) + channels.spread(offset)).cast(input.element());
    if !is_training {
        return Ok(vec![y, centre, variance, centre, variance]);
    }
    let unbiased = variance * (channels.members() / (channels.members() - 1.0).max(1.0));
    let rate = op.float("exponential_avg_factor", 1.0)?;
    let [new_mean, new_variance] = [(old_mean, centre), (old_variance, unbiased)]
        .map(|(old, new)| if rate == 1.0 { new } else { old * (1.0 - rate) + new * rate });
    Ok(vec![y, new_mean, new_variance, centre, variance])
}

fn batch_norm_grad(op: Call) -> Outcome<Vec<Val>> {
    let &[dy, input, scale, centre, variance, ..] = op.operands else {
        return invalid("expected five or six operands");
    };
    let (dy, channels) = (dy.shaped(&input.dims())?.cast(scale.element()), Channels::of(op, input)?);
    let precision = (variance + op.float("epsilon", 1e-4)?).rsqrt();
    let normalised = (input.cast(scale.element()) - channels.spread(centre)) * channels.spread(precision);
    let (d_scale, d_offset) = ((dy * normalised).sum(&channels.others), dy.sum(&channels.others));
    let through_statistics =
        || channels.spread(d_offset / channels.members()) + normalised * channels.spread(d_scale / channels.members());
    let direct = if op.flag("is_training", true)? { dy - through_statistics() } else { dy };
    let (dx, unused) = (direct * channels.spread(scale * precision), op.out.zeros(scale.element(), &[0]));
    Ok(vec![dx.cast(input.element()), d_scale, d_offset, unused, unused])
}

struct Response<'e> {
    radius: usize,
    alpha: f64,
    beta: f64,
    norm: Val<'e>,
}

impl<'e> Response<'e> {
    fn new(op: Call<'e>, x: Val<'e>) -> Outcome<Self> {
        let [.., depth] = x.floating()?.ranked::<4>()?;
        let (radius, alpha) = (size(op.integer("depth_radius", 5)?)?.min(depth), op.float("alpha", 1.0)?);
        let norm = neighbourhood(x.square(), radius) * alpha + op.float("bias", 1.0)?;
        Ok(Self { radius, alpha, beta: op.float("beta", 0.5)?, norm })
    }

    fn factor(&self) -> Val<'e> {
        self.norm.pow(-self.beta)
    }
}

/// The sum over nearby channels.
fn neighbourhood(x: Val, radius: usize) -> Val {
    let padding = vec![(0, 0), (0, 0), (0, 0), (radius as i64, radius as i64)];
    x.reduce_window(Binary::Add, plain_window([1, 1, 1, 2 * radius + 1].into(), [1; 4].into(), padding))
}

fn response_grad(op: Call) -> Outcome<Val> {
    let [dy, x, y] = op.args()?;
    let response = Response::new(op, x)?;
    let through_norm = neighbourhood(dy * y / response.norm, response.radius);
    Ok(dy * response.factor() - x * through_norm * (2.0 * response.alpha * response.beta))
}
