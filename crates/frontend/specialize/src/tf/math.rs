//! Elementwise arithmetic, comparisons and conversions.

use std::f64::consts::{SQRT_2, TAU};

use tandem_ir::op::{Binary, Direction, Unary};
use tandem_ir::{ElementClass, ElementType, OpKind, Shape};

use super::{Call, Outcome, Rule, invalid, one, strings};
use crate::emit::{Merge, Val};

pub(super) const RULES: &[Rule] = &[
    one("Abs", |op| op.arg().map(|x| if is_unsigned(x) { x } else { x.abs() })),
    one("Acos", |op| unary(op, Unary::Acos)),
    one("Acosh", |op| unary(op, Unary::Acosh)),
    one("Angle", |op| Ok(op.arg()?.unary(Unary::Imag).binary(Binary::Atan2, op.arg()?.unary(Unary::Real)))),
    one("Asin", |op| unary(op, Unary::Asin)),
    one("Asinh", |op| unary(op, Unary::Asinh)),
    one("Atan", |op| unary(op, Unary::Atan)),
    one("Atanh", |op| unary(op, Unary::Atanh)),
    one("Ceil", |op| unary(op, Unary::Ceil)),
    one("ComplexAbs", |op| unary(op, Unary::Abs)),
    one("Conj", |op| Ok(op.arg()?.conj())),
    one("Cos", |op| unary(op, Unary::Cosine)),
    one("Cosh", |op| unary(op, Unary::Cosh)),
    one("Digamma", |op| op.arg().map(|x| x.ne(0.0).select(x.unary(Unary::Digamma), f64::NEG_INFINITY))),
    one("Erf", |op| unary(op, Unary::Erf)),
    one("Erfc", |op| unary(op, Unary::Erfc)),
    one("Erfinv", |op| unary(op, Unary::ErfInv)),
    one("Exp", |op| unary(op, Unary::Exponential)),
    one("Expm1", |op| unary(op, Unary::ExponentialMinusOne)),
    one("Floor", |op| unary(op, Unary::Floor)),
    one("Imag", |op| unary(op, Unary::Imag)),
    one("Inv", |op| Ok(1.0 / op.arg()?)),
    one("Invert", |op| unary(op, Unary::Not)),
    one("IsFinite", |op| unary(op, Unary::IsFinite)),
    one("IsInf", |op| Ok(op.arg()?.floating()?.abs().eq(f64::INFINITY))),
    one("IsNan", |op| op.arg().map(|x| x.ne(x))),
    one("Lgamma", |op| unary(op, Unary::Lgamma)),
    one("Log", |op| unary(op, Unary::Log)),
    one("Log1p", |op| unary(op, Unary::LogPlusOne)),
    one("LogicalNot", |op| unary(op, Unary::Not)),
    one("Ndtri", |op| Ok(normal_quantile(op.arg()?.floating()?))),
    one("Neg", |op| unary(op, Unary::Negate)),
    one("OnesLike", |op| Ok(op.arg()?.full(1.0))),
    one("PopulationCount", |op| Ok(unary(op, Unary::Popcnt)?.cast(ElementType::U8))),
    one("Real", |op| unary(op, Unary::Real)),
    one("Reciprocal", |op| Ok(1.0 / op.arg()?)),
    one("Rint", |op| unary(op, Unary::RoundNearestEven)),
    one("Round", |op| op.arg().map(|x| if x.element().is_integer() { x } else { x.round() })),
    one("Rsqrt", |op| unary(op, Unary::Rsqrt)),
    one("Sigmoid", |op| unary(op, Unary::Logistic)),
    one("Sign", |op| op.arg().map(|x| if is_unsigned(x) { x.min(1.0) } else { x.sign() })),
    one("Sin", |op| unary(op, Unary::Sine)),
    one("Sinh", |op| unary(op, Unary::Sinh)),
    one("Sqrt", |op| unary(op, Unary::Sqrt)),
    one("Square", |op| Ok(op.arg()?.square())),
    one("Tan", |op| unary(op, Unary::Tan)),
    one("Tanh", |op| unary(op, Unary::Tanh)),
    one("ZerosLike", |op| Ok(op.arg()?.full(0.0))),
    one("Add", add),
    one("AddV2", add),
    one("Atan2", |op| binary(op, Binary::Atan2)),
    one("BitwiseAnd", |op| binary(op, Binary::And)),
    one("BitwiseOr", |op| binary(op, Binary::Or)),
    one("BitwiseXor", |op| binary(op, Binary::Xor)),
    one("Complex", |op| binary(op, Binary::Complex)),
    one("Div", |op| division(op, |x, y| x / y)),
    one("DivNoNan", |op| pair(op, |x, y| (x / y).zero_where(y.eq(0.0)))),
    one("FloorDiv", |op| division(op, floor_div)),
    one("FloorMod", |op| division(op, floor_mod)),
    one("LeftShift", |op| shift(op, Binary::ShiftLeft, Binary::ShiftLeft)),
    one("LogicalAnd", |op| binary(op, Binary::And)),
    one("LogicalOr", |op| binary(op, Binary::Or)),
    one("Maximum", |op| binary(op, Binary::Maximum)),
    one("Minimum", |op| binary(op, Binary::Minimum)),
    one("Mod", |op| division(op, |x, y| x % y)),
    one("Mul", |op| binary(op, Binary::Multiply)),
    one("MulNoNan", |op| pair(op, |x, y| (x * y).zero_where(y.eq(0.0)))),
    one("NextAfter", |op| binary(op, Binary::NextAfter)),
    one("Polygamma", |op| binary(op, Binary::Polygamma)),
    one("Pow", power),
    one("RealDiv", |op| division(op, |x, y| x / y)),
    one("RightShift", |op| shift(op, Binary::ShiftRightArithmetic, Binary::ShiftRightLogical)),
    one("SquaredDifference", |op| pair(op, |x, y| x - y).map(|gap| gap.conj() * gap)),
    one("Sub", |op| binary(op, Binary::Subtract)),
    one("TruncateDiv", |op| division(op, truncate_div)),
    one("TruncateMod", |op| division(op, |x, y| x % y)),
    one("Xdivy", |op| pair(op, |x, y| (x / y).zero_where(x.eq(0.0)))),
    one("Xlog1py", |op| pair(op, |x, y| (x * y.log1p()).zero_where(x.eq(0.0)))),
    one("Xlogy", |op| pair(op, |x, y| (x * y.log()).zero_where(x.eq(0.0)))),
    one("Zeta", |op| binary(op, Binary::Zeta)),
    one("InvGrad", |op| pair(op, reciprocal_gradient)),
    one("ReciprocalGrad", |op| pair(op, reciprocal_gradient)),
    one("RsqrtGrad", |op| pair(op, |y, dy| (-0.5 * (dy * y.conj()) * y.conj().square()).zero_where(dy.eq(0.0)))),
    one("SigmoidGrad", |op| pair(op, |y, dy| dy * y * (1.0 - y))),
    one("SqrtGrad", |op| pair(op, |y, dy| (0.5 * dy / y.conj()).zero_where(dy.eq(0.0)))),
    one("TanhGrad", |op| pair(op, |y, dy| dy * (1.0 - y.square()))),
    one("ApproximateEqual", |op| Ok(pair(op, |x, y| (x - y).abs())?.lt(op.float("tolerance", 1e-5)?))),
    one("Equal", |op| equality(op, Direction::Eq)),
    one("Greater", |op| pair(op, |x, y| x.gt(y))),
    one("GreaterEqual", |op| pair(op, |x, y| x.ge(y))),
    one("Less", |op| pair(op, |x, y| x.lt(y))),
    one("LessEqual", |op| pair(op, |x, y| x.le(y))),
    one("NotEqual", |op| equality(op, Direction::Ne)),
    one("AddN", add_n),
    one("Bitcast", bitcast),
    one("Bucketize", bucketize),
    one("Cast", cast),
    one("CheckNumerics", check_numerics),
    one("ClipByValue", |op| op.args().map(|[x, low, high]| x.min(high).max(low))),
    one("Select", select),
    one("SelectV2", |op| op.args().map(|[condition, x, y]| condition.select(x, y))),
    one("ToBool", to_bool),
];

fn is_unsigned(x: Val) -> bool {
    x.element().class() == ElementClass::Unsigned
}

fn unary(op: Call, function: Unary) -> Outcome<Val> {
    Ok(op.arg()?.unary(function))
}

fn binary(op: Call, function: Binary) -> Outcome<Val> {
    op.args().map(|[x, y]| x.binary(function, y))
}

pub(super) fn pair(op: Call, function: Merge) -> Outcome<Val> {
    op.args().map(|[x, y]| function(x, y))
}

fn add(op: Call) -> Outcome<Val> {
    let [x, y] = op.args()?;
    if x.element() == ElementType::String { strings::join(op, b"") } else { Ok(x + y) }
}

/// Zero where `dy` is, even at a pole, so that a `where` around the op keeps NaNs out of a gradient.
fn reciprocal_gradient<'e>(y: Val<'e>, dy: Val<'e>) -> Val<'e> {
    (-dy * y.conj().square()).zero_where(dy.eq(0.0))
}

/// `2p - 1` loses the digits of a small `p`, so the tails take Newton's steps on the logarithm of the distribution.
fn normal_quantile(narrow: Val) -> Val {
    let p = narrow.widened();
    let tail = p.min(1.0 - p);
    let square = -2.0 * tail.log();
    let mut x = -(square - (square * TAU).log()).sqrt();
    for _ in 0..4 {
        let below = (x / -SQRT_2).unary(Unary::Erfc) * 0.5;
        let density = (x.square() * -0.5).exp() / TAU.sqrt();
        x = x - (below / tail).log() * (below / density);
    }
    let central = (p * 2.0 - 1.0).unary(Unary::ErfInv) * SQRT_2;
    (tail.gt(0.0) & tail.lt(0.02)).select(p.lt(0.5).select(x, -x), central).cast(narrow.element())
}

fn add_n(op: Call) -> Outcome<Val> {
    let first = op.list()?[0];
    op.operands[1..].iter().try_fold(first, |sum, term| Ok(sum + term.shaped(&first.dims())?))
}

fn division(op: Call, divide: Merge) -> Outcome<Val> {
    let [x, y] = op.args()?;
    if y.element().is_integer() && x.count() > 0 {
        op.out.require(y.ne(0.0), &[], |_| "integer division by zero".into());
    }
    Ok(divide(x, y))
}

/// Whether truncation went the other way from flooring.
fn rounded_up<'e>(remainder: Val<'e>, y: Val<'e>) -> Val<'e> {
    remainder.ne(0.0) & remainder.lt(0.0).ne(y.lt(0.0))
}

fn floor_div<'e>(x: Val<'e>, y: Val<'e>) -> Val<'e> {
    if x.element().is_integer() { x / y - rounded_up(x % y, y).cast(x.element()) } else { (x / y).floor() }
}

pub(super) fn floor_mod<'e>(x: Val<'e>, y: Val<'e>) -> Val<'e> {
    let remainder = x % y;
    rounded_up(remainder, y).select(remainder + y, remainder)
}

fn truncate_div<'e>(x: Val<'e>, y: Val<'e>) -> Val<'e> {
    let quotient = x / y;
    if x.element().is_integer() { quotient } else { quotient.lt(0.0).select(quotient.ceil(), quotient.floor()) }
}

fn power(op: Call) -> Outcome<Val> {
    let [x, y] = op.args()?;
    if y.element().is_integer() {
        op.out.require(y.ge(0.0), &[], |_| "integers cannot be raised to negative powers".into());
    }
    Ok(x.pow(y))
}

fn shift(op: Call, signed: Binary, unsigned: Binary) -> Outcome<Val> {
    let [x, by] = op.args()?;
    let by = by.whole()?.max(0.0).min(f64::from(by.element().bits() - 1));
    Ok(x.binary(if is_unsigned(x) { unsigned } else { signed }, by))
}

fn equality(op: Call, direction: Direction) -> Outcome<Val> {
    let [x, y] = op.args()?;
    let clash = x.dims().iter().rev().zip(y.dims().iter().rev()).any(|(&a, &b)| a != b && a != 1 && b != 1);
    if clash && !op.flag("incompatible_shape_error", true)? {
        return Ok(op.out.splat(ElementType::Bool, &[], f64::from(direction == Direction::Ne)));
    }
    if x.element() == ElementType::String {
        return Ok(strings::equal(x, y.text()?).eq(f64::from(direction == Direction::Eq)));
    }
    Ok(x.compare(direction, y))
}

fn select(op: Call) -> Outcome<Val> {
    let [condition, x, y] = op.args()?;
    // Unlike in SelectV2, a vector chooses rows.
    let condition = if condition.rank() == 1 { condition.broadcast(&x.dims(), &[0]) } else { condition };
    Ok(condition.select(x, y.shaped(&x.dims())?))
}

fn cast(op: Call) -> Outcome<Val> {
    let (x, to) = (op.arg()?, op.element(0)?);
    let formats = x.element().float_format().zip(to.float_format());
    let dropped = formats.map_or(0, |(from, to)| from.mantissa_bits.saturating_sub(to.mantissa_bits));
    if dropped == 0 || !op.flag("Truncate", false)? {
        return Ok(x.cast(to));
    }
    let word = match x.element().size() {
        8 => ElementType::I64,
        4 => ElementType::I32,
        2 => ElementType::I16,
        _ => ElementType::I8,
    };
    let bits =
        op.out.value(OpKind::BitcastConvert, &[x], word, &x.dims()) & op.out.integers(word, &[], &[-1 << dropped]);
    Ok(x.ne(x).select(x, op.out.value(OpKind::BitcastConvert, &[bits], x.element(), &x.dims())).cast(to))
}

fn bitcast(op: Call) -> Outcome<Val> {
    let (x, to) = (op.arg()?, op.element(0)?);
    let (from_size, to_size) = (x.element().size(), to.size());
    let dims: Shape = match x.dims().split_last() {
        _ if from_size == 0 || to_size == 0 => return invalid("strings have no bits to cast"),
        _ if from_size == to_size => x.dims(),
        _ if from_size > to_size => x.dims().into_iter().chain([from_size / to_size]).collect(),
        Some((&last, leading)) if last * from_size == to_size => leading.into(),
        _ => return invalid(format!("expected a last dimension of {}, found {}", to_size / from_size, x.ty())),
    };
    Ok(op.out.value(OpKind::BitcastConvert, &[x], to, &dims))
}

fn bucketize(op: Call) -> Outcome<Val> {
    let x = op.arg()?.real()?.cast(ElementType::F64);
    let boundaries = op.floats("boundaries")?;
    let boundaries = op.out.constant(tandem_ir::Tensor::new(&[boundaries.len()], &boundaries));
    Ok((!x.expand(x.rank()).lt(boundaries)).cast(ElementType::I32).sum(&[x.rank()]))
}

fn check_numerics(op: Call) -> Outcome<Val> {
    let (x, message) = (op.arg()?, String::from_utf8_lossy(op.bytes("message", "")?).into_owned());
    op.out.require(x.unary(Unary::IsFinite), &[], move |_| format!("{message}: the tensor has NaN or infinite values"));
    Ok(x)
}

/// Python's truth: a scalar is true unless it is zero or an empty string, and anything else unless it is empty.
fn to_bool(op: Call) -> Outcome<Val> {
    let x = op.arg()?;
    Ok(match x.element() {
        _ if x.rank() > 0 => op.out.splat(ElementType::Bool, &[], f64::from(x.count() > 0)),
        ElementType::Bool => x,
        ElementType::String => !strings::equal(x, x.full(0.0)),
        _ => x.ne(0.0),
    })
}
