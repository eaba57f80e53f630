//! The suite's `check` ops.

use tandem_ir::{Attribute, Attributes, Diagnostic, ElementType, Result, Tensor, Type};

/// What a check allows if it states no tolerance of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerances {
    absolute: f64,
    ulps: i64,
}

impl Tolerances {
    /// The defaults in the definitions of the `check` ops.
    pub const STRICT: Self = Self { absolute: 1e-4, ulps: 1 };
    /// What StableHLO's own runner gives to `@check.expect_close` and `@check.expect_almost_eq` as custom calls.
    pub const UPSTREAM: Self = Self { absolute: 1e-3, ulps: 3 };

    /// The attribute that gives these tolerances to a custom call.
    pub(crate) fn attribute(self, target: &str) -> Option<(&'static str, Attribute)> {
        match target {
            "check.expect_close" => Some(("max_ulp_difference", Attribute::Integer(self.ulps, None))),
            "check.expect_almost_eq" => {
                Some(("tolerance", Attribute::Float(self.absolute.to_bits(), ElementType::F64)))
            }
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
enum Criterion {
    Exact,
    Within(f64),
    /// The least and the most steps between representable numbers.
    Ulps(u64, u64),
}

pub(crate) fn value(attributes: &Attributes) -> Option<Tensor> {
    match attributes.get("value")? {
        Attribute::Dense(literal) => Some(literal.expanded()),
        _ => None,
    }
}

/// Fails unless the check called `name` holds.
pub(crate) fn check(name: &str, attributes: &Attributes, operands: &[Tensor]) -> Result<()> {
    let (actual, expected) = match (operands, value(attributes)) {
        ([actual], Some(expected)) => (actual, expected),
        ([actual, expected], None) => (actual, expected.clone()),
        _ => return Err(Diagnostic::invalid(format!("{name} needs two tensors to compare"))),
    };
    let ulps =
        |name: &str, default: i64| attributes.get(name).and_then(Attribute::as_integer).unwrap_or(default) as u64;
    let criterion = match name {
        "check.expect_eq" | "check.expect_eq_const" => Criterion::Exact,
        "check.eq" | "check.expect_almost_eq" | "check.expect_almost_eq_const" => Criterion::Within(
            attributes.get("tolerance").and_then(Attribute::as_float).unwrap_or(Tolerances::STRICT.absolute),
        ),
        "check.expect_close" => {
            Criterion::Ulps(ulps("min_ulp_difference", 0), ulps("max_ulp_difference", Tolerances::STRICT.ulps))
        }
        _ => return Err(Diagnostic::unsupported(format!("{name} is not a check that tandem knows"))),
    };
    if Type::of(actual) != Type::of(&expected) {
        return Err(Diagnostic::failed(format!(
            "{name}: expected {}, found {}",
            Type::of(&expected),
            Type::of(actual)
        )));
    }
    let (found, wanted) = (parts(actual), parts(&expected));
    let mut wrong = (0..found.len()).filter(|&at| !criterion.holds(&found, &wanted, at));
    let Some(first) = wrong.next() else { return Ok(()) };
    let show = |tensor: &Tensor| match tensor.element().is_float() {
        true => format!("{:?}", tensor.number(first)),
        false => tensor.integer(first).to_string(),
    };
    let distance = match criterion {
        Criterion::Ulps(..) => ulp_distance(&found, &wanted, first).map(|ulps| format!(", {ulps} ulp away")),
        _ => None,
    };
    Err(Diagnostic::failed(format!(
        "{name} fails for {} of {} numbers; in element {}, expected {}, found {}{}",
        wrong.count() + 1,
        found.len(),
        first * actual.len() / found.len(),
        show(&wanted),
        show(&found),
        distance.unwrap_or_default()
    )))
}

/// Complex numbers are compared part by part.
fn parts(tensor: &Tensor) -> Tensor {
    match tensor.element().is_complex() {
        true => Tensor::from_raw(tensor.element().real(), &[2 * tensor.len()], tensor.bytes()),
        false => tensor.clone(),
    }
}

impl Criterion {
    fn holds(self, a: &Tensor, b: &Tensor, at: usize) -> bool {
        if !a.element().is_float() {
            return a.integer(at) == b.integer(at);
        }
        let (x, y) = (a.number(at), b.number(at));
        match self {
            Self::Exact => x == y || x.to_bits() == y.to_bits(),
            Self::Within(tolerance) => x == y || (x.is_nan() && y.is_nan()) || (x - y).abs() <= tolerance,
            Self::Ulps(least, most) => ulp_distance(a, b, at).is_some_and(|ulps| (least..=most).contains(&ulps)),
        }
    }
}

/// `None` between a number that is not finite and any other.
fn ulp_distance(a: &Tensor, b: &Tensor, at: usize) -> Option<u64> {
    let (format, x, y) = (a.element().float_format()?, a.number(at), b.number(at));
    if !(x.is_finite() && y.is_finite()) {
        return (x == y || (x.is_nan() && y.is_nan())).then_some(0);
    }
    let rank = |value: f64| format.encode(value.abs()) as i64 * if value < 0.0 { -1 } else { 1 };
    Some(rank(x).abs_diff(rank(y)))
}
