//! Reductions, running totals and ranking.

use tandem_ir::op::Binary;
use tandem_ir::{ElementType, OpKind, Shape, Type};

use super::pooling::plain_window;
use super::{Call, Outcome, Rule, invalid, many, one};
use crate::emit::Val;

pub(super) const RULES: &[Rule] = &[
    one("All", |op| reduce(op, |x, axes| x.reduce(Binary::And, axes))),
    one("Any", |op| reduce(op, |x, axes| x.reduce(Binary::Or, axes))),
    one("ArgMax", |op| position_of(op, Binary::Maximum)),
    one("ArgMin", |op| position_of(op, Binary::Minimum)),
    one("Cumprod", running_product),
    one("Cumsum", |op| scan(op, Binary::Add, |a, b| a + b)),
    one("CumulativeLogsumexp", |op| scan(op, Binary::Maximum, log_add_exp)),
    one("EuclideanNorm", |op| reduce(op, norm)),
    one("InTopKV2", in_top_k),
    one("L2Loss", |op| Ok(op.arg()?.square().reduce_all(Binary::Add) * 0.5)),
    one("LowerBound", |op| search_sorted(op, |sorted, value| sorted.lt(value))),
    one("Max", |op| reduce(op, |x, axes| x.reduce(Binary::Maximum, axes))),
    one("Mean", |op| reduce(op, mean)),
    one("Min", |op| reduce(op, |x, axes| x.reduce(Binary::Minimum, axes))),
    one("Prod", |op| reduce(op, |x, axes| x.reduce(Binary::Multiply, axes))),
    one("Sum", |op| reduce(op, |x, axes| x.sum(axes))),
    many("TopKV2", top_k),
    one("UpperBound", |op| search_sorted(op, |sorted, value| sorted.le(value))),
];

fn reduce<'e>(op: Call<'e>, reduce: fn(Val<'e>, &[usize]) -> Val<'e>) -> Outcome<Val<'e>> {
    let [x, axes] = op.args()?;
    let axes = axes.as_axes(x)?;
    let result = reduce(x, &axes);
    Ok(if op.flag("keep_dims", false)? { result.reshape(&x.dims_keeping(&axes)) } else { result })
}

pub(super) fn mean<'e>(x: Val<'e>, axes: &[usize]) -> Val<'e> {
    let count: usize = axes.iter().map(|&axis| x.size(axis)).product();
    match x.element() {
        element if !element.is_integer() => (x.widened().sum(axes) / count as f64).cast(element),
        ElementType::U64 => x.sum(axes) / count.max(1) as f64,
        element => (x.cast(ElementType::I64).sum(axes) / count.max(1) as f64).cast(element),
    }
}

fn norm<'e>(x: Val<'e>, axes: &[usize]) -> Val<'e> {
    let wide = if x.element().is_integer() { x.cast(ElementType::F64) } else { x.widened() };
    (wide * wide.conj()).sum(axes).sqrt().cast(x.element())
}

/// The first position of the extreme, passing over NaNs.
fn position_of(op: Call, extreme: Binary) -> Outcome<Val> {
    let [x, axis] = op.args()?;
    let axis = axis.as_axis(x)?;
    if x.size(axis) == 0 {
        return invalid(format!("dimension {axis} of {} is empty", x.ty()));
    }
    let x = if x.element().is_float() { x.eq(x).select(x, op.out.identity(extreme, x.element())) } else { x };
    let positions = op.out.iota(ElementType::I32, &x.dims(), axis);
    let found = x.eq(x.reduce_keeping(extreme, &[axis])).select(positions, x.size(axis) as f64);
    Ok(found.reduce(Binary::Minimum, &[axis]).cast(op.element(0)?))
}

fn log_add_exp<'e>(a: Val<'e>, b: Val<'e>) -> Val<'e> {
    let (high, low) = (a.max(b), a.min(b));
    high.abs().eq(f64::INFINITY).select(high, high + (low - high).exp().log1p())
}

/// Doubles the reach of each element until it covers the axis. `like` gives the identity.
fn scan(op: Call, like: Binary, combine: crate::emit::Merge) -> Outcome<Val> {
    let [x, axis] = op.args()?;
    let (axis, reverse) = (axis.as_axis(x)?, op.flag("reverse", false)?);
    let mut total = x.widened();
    let identity = op.out.identity(like, total.element());
    let (low, high) = if reverse { (-1, 1) } else { (1, -1) };
    if op.flag("exclusive", false)? && x.size(axis) > 0 {
        total = total.pad_axis(identity, axis, low, high);
    }
    for reach in (0..i64::BITS - 1).map(|step| 1 << step).take_while(|&reach| reach < x.size(axis) as i64) {
        total = combine(total.pad_axis(identity, axis, low * reach, high * reach), total);
    }
    Ok(total.cast(x.element()))
}

/// In order, since a product of later factors alone may overflow where the whole does not.
fn running_product(op: Call) -> Outcome<Val> {
    let [x, axis] = op.args()?;
    let axis = axis.as_axis(x)?;
    if x.count() == 0 {
        return Ok(x);
    }
    let reversed: &[usize] = if op.flag("reverse", false)? { &[axis] } else { &[] };
    let mut factors = x.widened().reverse(reversed);
    if op.flag("exclusive", false)? {
        factors = factors.pad_axis(factors.scalar(1.0), axis, 1, -1);
    }
    let ones = Shape::from_elem(1, x.rank());
    let mut window = plain_window(ones.clone(), ones, vec![(0, 0); x.rank()]);
    window.window_dimensions[axis] = x.size(axis);
    window.padding[axis].0 = x.size(axis) as i64 - 1;
    Ok(factors.reduce_window(Binary::Multiply, window).reverse(reversed).cast(x.element()))
}

fn top_k(op: Call) -> Outcome<Vec<Val>> {
    let [x, k] = op.args()?;
    let ((leading, [width]), k) = (x.real()?.trailing()?, k.as_size()?);
    if k > width {
        return invalid(format!("expected k to be at most {width}, found {k}"));
    }
    let dims: Shape = leading.into_iter().chain([k]).collect();
    let types = vec![Type::tensor(x.element(), &dims), Type::tensor(ElementType::I32, &dims)];
    // The core op tells the two zeros apart, but for TensorFlow they tie.
    let positions = op.out.op(OpKind::TopK { k }, &[x.zero_where(x.eq(0.0))], types, &[])[1];
    let last = x.rank() - 1;
    Ok(vec![x.take(positions, last, last), positions.cast(op.element(1)?)])
}

fn in_top_k(op: Call) -> Outcome<Val> {
    let [scores, targets, k] = op.args()?;
    let [batch, classes] = scores.floating()?.ranked()?;
    let own = scores.take(targets.whole()?.shaped(&[batch])?, 1, 1);
    let better = scores.gt(own.expand(1)).cast(k.element()).sum(&[1]);
    let finite = scores.unary(tandem_ir::op::Unary::IsFinite).reduce(Binary::And, &[1]);
    Ok(better.lt(k.single()?) & finite & targets.ge(0.0) & targets.lt(classes as f64))
}

/// A binary search of each row, for all of its values at once.
fn search_sorted(op: Call, before: crate::emit::Merge) -> Outcome<Val> {
    let [sorted, values] = op.args()?;
    let ([_, length], _) = (sorted.ranked()?, values.ranked::<2>()?);
    let mut found = op.out.zeros(op.element(0)?, &values.dims());
    for step in (0..usize::BITS - length.leading_zeros()).rev() {
        let next = found + (1u64 << step) as f64;
        found = (next.le(length as f64) & before(sorted.take(next - 1.0, 1, 1), values)).select(next, found);
    }
    Ok(found)
}
