//! Smooth activations, softmax and normalisation.

use std::f64::consts::{FRAC_2_PI, SQRT_2};

use tandem_ir::op::{Binary, Unary};
use tandem_ir::{Attribute, ElementType};

use super::numbers::on_reals;
use super::tensorflow;
use crate::emit::Val;
use crate::tf::{Call, Outcome, Rule};

pub(super) const RULES: &[Rule] = &[
    adapted!(on_reals "elu", "Elu"),
    adapted!(on_reals "gelu", gelu),
    adapted!(on_reals "l2_normalization", l2_normalization),
    adapted!(on_reals "local_response_normalization", local_response),
    adapted!(on_reals "log_softmax", "LogSoftmax"),
    adapted!(on_reals "logistic", "Sigmoid"),
    adapted!(on_reals "softmax", softmax),
    adapted!(on_reals "tanh", "Tanh"),
];

fn gelu(op: Call) -> Outcome<Val> {
    let x = op.arg()?.floating()?;
    Ok(match op.flag("approximate", false)? {
        true => 0.5 * x * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x * x.square())).unary(Unary::Tanh)),
        false => 0.5 * x * (x / -SQRT_2).unary(Unary::Erfc),
    })
}

fn l2_normalization(op: Call) -> Outcome<Val> {
    const SMALLEST_NORM: f64 = 1e-6;
    let x = op.arg()?.floating()?;
    let last = x.trailing::<1>()?.0.len();
    Ok(x / x.square().reduce_keeping(Binary::Add, &[last]).sqrt().max(SMALLEST_NORM))
}

fn local_response(op: Call) -> Outcome<Val> {
    let radius = Attribute::integer(op.integer("radius", None)?, ElementType::I64);
    tensorflow(op, "LRN", op.operands, &[("depth_radius", radius)], op.element(0)?)
}

fn softmax(op: Call) -> Outcome<Val> {
    let (x, beta) = (op.arg()?, op.float("beta", 1.0)?);
    tensorflow(op, "Softmax", &[if beta == 1.0 { x } else { x * beta }], &[], x.element())
}
