//! Activations, biases, softmax and cross entropy, with their gradients.

use tandem_ir::Shape;
use tandem_ir::op::Binary;

use super::convolution::channel_axis;
use super::math::pair;
use super::{Call, Outcome, Rule, many, one};
use crate::emit::Val;

const SELU_SCALE: f64 = 1.050_700_987_355_480_5;
const SELU_LIMIT: f64 = 1.758_099_340_847_376_8;

pub(super) const RULES: &[Rule] = &[
    one("BiasAdd", bias_add),
    one("BiasAddGrad", bias_add_grad),
    one("BiasAddV1", bias_add),
    one("Elu", |op| op.arg().map(|x| x.lt(0.0).select(x.expm1(), x))),
    one("EluGrad", |op| pair(op, |dy, y| y.lt(0.0).select((y + 1.0) * dy, dy))),
    one("LeakyRelu", |op| leaky(op, [op.arg()?; 2])),
    one("LeakyReluGrad", |op| leaky(op, op.args()?)),
    one("LogSoftmax", |op| Ok(Softmax::new(op.arg()?)?.log().cast(op.element(0)?))),
    one("Relu", |op| Ok(op.arg()?.max(0.0))),
    one("Relu6", |op| Ok(op.arg()?.max(0.0).min(6.0))),
    one("Relu6Grad", |op| pair(op, |dy, x| dy * (x.gt(0.0) & x.lt(6.0)).cast(dy.element()))),
    one("ReluGrad", |op| pair(op, |dy, x| dy * x.gt(0.0).cast(dy.element()))),
    one("Selu", |op| op.arg().map(|x| x.lt(0.0).select(x.expm1() * SELU_LIMIT, x * SELU_SCALE))),
    one("SeluGrad", |op| pair(op, |dy, y| dy * y.lt(0.0).select(y + SELU_LIMIT, SELU_SCALE))),
    one("Softmax", |op| Ok(Softmax::new(op.arg()?)?.probabilities().cast(op.element(0)?))),
    many("SoftmaxCrossEntropyWithLogits", cross_entropy),
    one("Softplus", |op| op.arg().map(|x| x.max(0.0) + (-x.abs()).exp().log1p())),
    one("SoftplusGrad", |op| pair(op, |dy, x| dy * x.sigmoid())),
    one("Softsign", |op| op.arg().map(|x| x / (x.abs() + 1.0))),
    one("SoftsignGrad", |op| pair(op, |dy, x| dy / (x.abs() + 1.0).square())),
    many("SparseSoftmaxCrossEntropyWithLogits", sparse_cross_entropy),
];

fn bias_add(op: Call) -> Outcome<Val> {
    let [x, bias] = op.args()?;
    let channels = channel_axis(op, x.rank())?;
    Ok(x + bias.shaped(&[x.size(channels)])?.broadcast(&x.dims(), &[channels]))
}

fn bias_add_grad(op: Call) -> Outcome<Val> {
    let dy = op.arg()?;
    let channels = channel_axis(op, dy.rank())?;
    Ok(dy.sum(&(0..dy.rank()).filter(|&axis| axis != channels).collect::<Shape>()))
}

fn leaky<'e>(op: Call<'e>, [value, x]: [Val<'e>; 2]) -> Outcome<Val<'e>> {
    Ok(x.gt(0.0).select(value, value * op.float("alpha", 0.2)?))
}

/// Over the last axis, in at least single precision.
struct Softmax<'e> {
    shifted: Val<'e>,
    weights: Val<'e>,
    total: Val<'e>,
}

impl<'e> Softmax<'e> {
    fn new(logits: Val<'e>) -> Outcome<Self> {
        let (last, logits) = ([logits.trailing::<1>()?.0.len()], logits.floating()?.widened());
        let shifted = logits - logits.reduce_keeping(Binary::Maximum, &last);
        let weights = shifted.exp();
        Ok(Self { shifted, weights, total: weights.reduce_keeping(Binary::Add, &last) })
    }

    fn probabilities(&self) -> Val<'e> {
        self.weights / self.total
    }

    fn log(&self) -> Val<'e> {
        self.shifted - self.total.log()
    }
}

fn cross_entropy(op: Call) -> Outcome<Vec<Val>> {
    let [logits, labels] = op.args()?;
    let logits = logits.broadcast_to(&op.out.common_dims(&[&logits.dims(), &labels.dims()]));
    logits.ranked::<2>()?;
    let (softmax, labels) = (Softmax::new(logits)?, labels.widened());
    let results = [(labels * -softmax.log()).sum(&[1]), softmax.probabilities() - labels];
    Ok(results.map(|result| result.cast(logits.element())).into())
}

fn sparse_cross_entropy(op: Call) -> Outcome<Vec<Val>> {
    let [logits, labels] = op.args()?;
    let [batch, classes] = logits.ranked()?;
    labels.whole()?.shaped(&[batch])?.require_index(classes);
    let (softmax, chosen) = (Softmax::new(logits)?, labels.expand(1).eq(op.out.iota(labels.element(), &[classes], 0)));
    let loss = chosen.select(-softmax.log(), 0.0).sum(&[1]);
    let gradient = softmax.probabilities() - chosen.cast(loss.element());
    Ok(vec![loss.cast(logits.element()), gradient.cast(logits.element())])
}
