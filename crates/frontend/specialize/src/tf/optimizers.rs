//! Updates of variables, from plain assignment to whole optimizer steps. Each gives the variables' new values.

use rustc_hash::FxHashMap;
use tandem_tensorflow::optimizers::{Flags, Optimizer, Term, decayed};

use super::{Call, Outcome, Rule, Site, invalid, many, one};
use crate::emit::Val;

/// An optimizer that the importer can also lift out of a cluster, so that both use one formula.
macro_rules! shared {
    ($name:ident) => {
        many(concat!("ResourceApply", stringify!($name)), |op| step(op, Optimizer::$name))
            .writing(Optimizer::$name.variables())
    };
}

pub(super) const RULES: &[Rule] = &[
    one("AssignAddVariableOp", |op| op.args().and_then(|[var, x]| Ok(var + x.shaped(&var.dims())?))).writing(1),
    one("AssignSubVariableOp", |op| op.args().and_then(|[var, x]| Ok(var - x.shaped(&var.dims())?))).writing(1),
    shared!(AdaMax),
    shared!(Adadelta),
    shared!(Adagrad),
    shared!(AdagradV2),
    shared!(Adam),
    shared!(CenteredRMSProp),
    shared!(GradientDescent),
    shared!(KerasMomentum),
    shared!(Momentum),
    shared!(RMSProp),
    many("ResourceApplyAdamWithAmsgrad", amsgrad).writing(4),
    many("ResourceApplyAddSign", |op| signed(op, |alpha, agreement| alpha + agreement)).writing(2),
    many("ResourceApplyFtrl", |op| {
        let [var, total, linear, grad, rate, l1, l2, power] = op.args()?;
        ftrl(op, [var, total, linear, grad, rate, l1, l2, l2.scalar(0.0), power])
    })
    .writing(3),
    many("ResourceApplyFtrlV2", |op| ftrl(op, op.args()?)).writing(3),
    many("ResourceApplyPowerSign", |op| signed(op, |log_base, agreement| (log_base * agreement).exp())).writing(2),
    many("ResourceApplyProximalAdagrad", |op| {
        let [var, total, rate, l1, l2, grad] = op.args()?;
        let total = total + grad.square();
        Ok(vec![proximal([var, rate * total.rsqrt(), l1, l2, grad]), total])
    })
    .writing(2),
    one("ResourceApplyProximalGradientDescent", |op| op.args().map(proximal)).writing(1),
    many("ResourceSparseApplyAdadelta", |op| sparse(op, "ResourceApplyAdadelta", 7)).writing(3),
    many("ResourceSparseApplyAdagrad", |op| sparse(op, "ResourceApplyAdagrad", 4)).writing(2),
    many("ResourceSparseApplyAdagradV2", |op| sparse(op, "ResourceApplyAdagradV2", 5)).writing(2),
    many("ResourceSparseApplyCenteredRMSProp", |op| sparse(op, "ResourceApplyCenteredRMSProp", 9)).writing(4),
    many("ResourceSparseApplyFtrl", |op| sparse(op, "ResourceApplyFtrl", 4)).writing(3),
    many("ResourceSparseApplyFtrlV2", |op| sparse(op, "ResourceApplyFtrlV2", 4)).writing(3),
    many("ResourceSparseApplyKerasMomentum", |op| sparse(op, "ResourceApplyKerasMomentum", 4)).writing(2),
    many("ResourceSparseApplyMomentum", |op| sparse(op, "ResourceApplyMomentum", 4)).writing(2),
    many("ResourceSparseApplyProximalAdagrad", |op| sparse(op, "ResourceApplyProximalAdagrad", 6)).writing(2),
    many("ResourceSparseApplyRMSProp", |op| sparse(op, "ResourceApplyRMSProp", 8)).writing(3),
];

/// Applies a dense step to the rows that operand `at` names. The gradient comes just before that operand.
fn sparse<'e>(op: Call<'e>, dense: &'static str, at: usize) -> Outcome<Vec<Val<'e>>> {
    let Some(&indices) = op.operands.get(at) else { return invalid(format!("expected more than {at} operands")) };
    indices.whole()?.shaped(&[op.operands[at - 1].size(0)])?.require_index(op.operands[0].size(0));
    // A row that is named several times takes one step after another, each in a round of its own.
    let (mut rounds, mut visits) = (Vec::<Vec<usize>>::new(), FxHashMap::default());
    for (position, row) in indices.ints()?.into_iter().enumerate() {
        let round = *visits.entry(row).and_modify(|round| *round += 1).or_insert(0);
        rounds.resize(rounds.len().max(round + 1), Vec::new());
        rounds[round].push(position);
    }
    let dense = super::builtin(dense);
    let mut variables = op.operands[..dense.writes].to_vec();
    for positions in rounds {
        let mut operands = op.operands.to_vec();
        let rows = operands.remove(at).take_at(0, positions.iter().copied());
        operands[at - 1] = operands[at - 1].take_at(0, positions.into_iter());
        operands.iter_mut().zip(&variables).for_each(|(operand, variable)| *operand = variable.take(rows, 0, 0));
        let results = operands[..dense.writes].iter().map(|rows| rows.ty()).collect();
        let stepped = dense.run(op.out, &Site { results, ..op.site.clone() }, &operands)?;
        for (variable, stepped) in variables.iter_mut().zip(stepped) {
            *variable = variable.scatter_rows(rows, stepped, |_, new| new);
        }
    }
    Ok(variables)
}

fn step(op: Call, optimizer: Optimizer) -> Outcome<Vec<Val>> {
    if op.operands.len() != optimizer.operands() {
        return invalid(format!("expected {} operands, found {}", optimizer.operands(), op.operands.len()));
    }
    let flags = Flags { use_nesterov: op.flag("use_nesterov", false)?, update_slots: op.flag("update_slots", true)? };
    Ok(optimizer.step(op.operands, flags))
}

impl Term for Val<'_> {
    fn one(self) -> Self {
        self.scalar(1.0)
    }

    fn sqrt(self) -> Self {
        Val::sqrt(self)
    }

    fn abs(self) -> Self {
        Val::abs(self)
    }

    fn max(self, other: Self) -> Self {
        Val::max(self, other)
    }
}

fn amsgrad(op: Call) -> Outcome<Vec<Val>> {
    let [var, m, v, peak, beta1_power, beta2_power, rate, beta1, beta2, epsilon, grad] = op.args()?;
    let (m, v) = (decayed(m, grad, beta1), decayed(v, grad.square(), beta2));
    let (peak, rate) = (peak.max(v), rate * (1.0 - beta2_power).sqrt() / (1.0 - beta1_power));
    Ok(vec![var - m * rate / (peak.sqrt() + epsilon), m, v, peak])
}

fn ftrl<'e>(op: Call<'e>, operands: [Val<'e>; 9]) -> Outcome<Vec<Val<'e>>> {
    let [var, old_total, linear, grad, rate, l1, l2, shrinkage, power] = operands;
    let total = old_total + grad.square();
    // The linear term is kept either as it is or multiplied by the rate.
    // The second form never divides by the rate, so that may be zero.
    let one = rate.scalar(1.0);
    let (unit, divisor) = if op.flag("multiply_linear_by_lr", false)? { (rate, one) } else { (one, rate) };
    let growth = (total.pow(-power) - old_total.pow(-power)) / divisor;
    let linear = linear + ((grad + var * shrinkage * 2.0) * unit - growth * var);
    let (bound, quadratic) = (l1 * unit, total.pow(-power) / divisor + l2 * 2.0 * unit);
    Ok(vec![linear.abs().gt(bound).select((bound * linear.sign() - linear) / quadratic, 0.0), total, linear])
}

fn proximal([var, rate, l1, l2, grad]: [Val; 5]) -> Val {
    let moved = var - grad * rate;
    moved.sign() * (moved.abs() - rate * l1.max(0.0)).max(0.0) / (rate * l2 + 1.0)
}

/// Scales the step by whether the gradient agrees with its average.
fn signed(op: Call, scale: crate::emit::Merge) -> Outcome<Vec<Val>> {
    let [var, m, rate, parameter, sign_decay, beta, grad] = op.args()?;
    let m = decayed(m, grad, beta);
    Ok(vec![var - rate * scale(parameter, sign_decay * grad.sign() * m.sign()) * grad, m])
}
