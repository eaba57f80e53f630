//! The `ResourceApply*` ops as arithmetic. Each rule takes the op's operands, with values in place of the variables.

use tandem_ir::{Op, ValueId, Values};

use super::writer::Writer;
use crate::dialect;

#[derive(Clone, Copy)]
pub struct Optimizer {
    /// How many of the first operands are variables.
    pub variables: usize,
    pub operands: usize,
    rule: fn(&mut Writer, &Op, &[ValueId]) -> Vec<ValueId>,
}

impl Optimizer {
    pub fn named(name: &str) -> Option<Self> {
        let optimizer = |variables, operands, rule| Some(Self { variables, operands, rule });
        match name {
            "GradientDescent" => optimizer(1, 3, |w, _, x| vec![descend(w, x[0], x[1], x[2])]),
            "Momentum" => optimizer(2, 5, momentum),
            "KerasMomentum" => optimizer(2, 5, keras_momentum),
            "Adagrad" => optimizer(2, 4, adagrad),
            "AdagradV2" => optimizer(2, 5, adagrad),
            "Adadelta" => optimizer(3, 7, adadelta),
            "Adam" => optimizer(3, 10, adam),
            "AdaMax" => optimizer(3, 9, ada_max),
            "RMSProp" => optimizer(3, 8, rms_prop),
            "CenteredRMSProp" => optimizer(4, 9, centered_rms_prop),
            _ => None,
        }
    }

    /// The new value of each variable.
    pub fn apply(self, writer: &mut Writer, op: &Op, values: &[ValueId]) -> Values {
        (self.rule)(writer, op, &[values, &op.operands[self.variables..]].concat()).into()
    }
}

fn operands<const N: usize>(all: &[ValueId]) -> [ValueId; N] {
    all.try_into().expect("`Access::of` counts the operands")
}

fn is_nesterov(op: &Op) -> bool {
    dialect::flag(op, "use_nesterov") == Some(true)
}

/// `x - rate * step`
fn descend(w: &mut Writer, x: ValueId, rate: ValueId, step: ValueId) -> ValueId {
    let scaled = w.mul(step, rate);
    w.sub(x, scaled)
}

/// `x * factor + y`
fn scale_add(w: &mut Writer, x: ValueId, factor: ValueId, y: ValueId) -> ValueId {
    let scaled = w.mul(x, factor);
    w.add(scaled, y)
}

/// `average + (sample - average) * (1 - decay)`
fn moving_average(w: &mut Writer, average: ValueId, sample: ValueId, decay: ValueId) -> ValueId {
    let (gap, weight) = (w.sub(sample, average), w.complement(decay));
    scale_add(w, gap, weight, average)
}

fn mean_square(w: &mut Writer, average: ValueId, sample: ValueId, decay: ValueId) -> ValueId {
    let squared = w.square(sample);
    moving_average(w, average, squared, decay)
}

/// `sqrt(x + epsilon)`
fn soft_root(w: &mut Writer, x: ValueId, epsilon: ValueId) -> ValueId {
    let sum = w.add(x, epsilon);
    w.sqrt(sum)
}

fn momentum(w: &mut Writer, op: &Op, all: &[ValueId]) -> Vec<ValueId> {
    let [var, accum, lr, grad, momentum] = operands(all);
    let accum = scale_add(w, accum, momentum, grad);
    let step = if is_nesterov(op) { scale_add(w, accum, momentum, grad) } else { accum };
    vec![descend(w, var, lr, step), accum]
}

fn keras_momentum(w: &mut Writer, op: &Op, all: &[ValueId]) -> Vec<ValueId> {
    let [var, accum, lr, grad, momentum] = operands(all);
    let advance = |w: &mut Writer, accum| {
        let kept = w.mul(accum, momentum);
        descend(w, kept, lr, grad)
    };
    let accum = advance(w, accum);
    let step = if is_nesterov(op) { advance(w, accum) } else { accum };
    vec![w.add(var, step), accum]
}

/// The second version has an epsilon before the gradient.
fn adagrad(w: &mut Writer, op: &Op, all: &[ValueId]) -> Vec<ValueId> {
    let ([var, mut accum, lr], grad) = (operands(&all[..3]), all[all.len() - 1]);
    if dialect::flag(op, "update_slots") != Some(false) {
        let squared = w.square(grad);
        accum = w.add(accum, squared);
    }
    let root = w.sqrt(accum);
    let scale = all[3..all.len() - 1].iter().fold(root, |root, &epsilon| w.add(root, epsilon));
    let step = w.div(grad, scale);
    vec![descend(w, var, lr, step), accum]
}

fn adadelta(w: &mut Writer, _: &Op, all: &[ValueId]) -> Vec<ValueId> {
    let [var, accum, accum_update, lr, rho, epsilon, grad] = operands(all);
    let accum = mean_square(w, accum, grad, rho);
    let (above, below) = (soft_root(w, accum_update, epsilon), soft_root(w, accum, epsilon));
    let ratio = w.div(above, below);
    let step = w.mul(ratio, grad);
    vec![descend(w, var, lr, step), accum, mean_square(w, accum_update, step, rho)]
}

fn adam(w: &mut Writer, op: &Op, all: &[ValueId]) -> Vec<ValueId> {
    let [var, m, v, beta1_power, beta2_power, lr, beta1, beta2, epsilon, grad] = operands(all);
    let (m, v) = (moving_average(w, m, grad, beta1), mean_square(w, v, grad, beta2));
    let (bias1, bias2) = (w.complement(beta1_power), w.complement(beta2_power));
    let (root_bias2, root_v) = (w.sqrt(bias2), w.sqrt(v));
    let (scaled_lr, scale) = (w.mul(lr, root_bias2), w.add(root_v, epsilon));
    let direction = if is_nesterov(op) { moving_average(w, m, grad, beta1) } else { m };
    let (rate, step) = (w.div(scaled_lr, bias1), w.div(direction, scale));
    vec![descend(w, var, rate, step), m, v]
}

fn ada_max(w: &mut Writer, _: &Op, all: &[ValueId]) -> Vec<ValueId> {
    let [var, m, v, beta1_power, lr, beta1, beta2, epsilon, grad] = operands(all);
    let (m, decayed, size) = (moving_average(w, m, grad, beta1), w.mul(v, beta2), w.each("tf.Abs", &[grad]));
    let v = w.each("tf.Maximum", &[decayed, size]);
    let (bias, scale) = (w.complement(beta1_power), w.add(v, epsilon));
    let (rate, step) = (w.div(lr, bias), w.div(m, scale));
    vec![descend(w, var, rate, step), m, v]
}

/// `mom * momentum + lr * grad / sqrt(variance + epsilon)`, from the last five operands of either RMSProp.
fn rms_step(w: &mut Writer, mom: ValueId, variance: ValueId, last: &[ValueId]) -> ValueId {
    let [lr, _, momentum, epsilon, grad] = operands(last);
    let (scaled, scale) = (w.mul(grad, lr), soft_root(w, variance, epsilon));
    let step = w.div(scaled, scale);
    scale_add(w, mom, momentum, step)
}

fn rms_prop(w: &mut Writer, _: &Op, all: &[ValueId]) -> Vec<ValueId> {
    let [var, ms, mom, _, rho, _, _, grad] = operands(all);
    let ms = mean_square(w, ms, grad, rho);
    let mom = rms_step(w, mom, ms, &all[3..]);
    vec![w.sub(var, mom), ms, mom]
}

fn centered_rms_prop(w: &mut Writer, _: &Op, all: &[ValueId]) -> Vec<ValueId> {
    let [var, mg, ms, mom, _, rho, _, _, grad] = operands(all);
    let (mg, ms) = (moving_average(w, mg, grad, rho), mean_square(w, ms, grad, rho));
    let variance = descend(w, ms, mg, mg);
    let mom = rms_step(w, mom, variance, &all[4..]);
    vec![w.sub(var, mom), mg, ms, mom]
}
