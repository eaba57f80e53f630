//! Bounds on the integers that a formula computes. They show that offsets made from data were clamped.

use tandem_ir::ElementType::{self, I32, I64, U32, U64};
use tandem_kernels::elementwise::Primitive;
use tandem_kernels::map::{Formula, Source};

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    pub const ZERO: Self = Self { low: 0, high: 0 };
    pub const ANY_I64: Self = Self { low: i64::MIN as i128, high: i64::MAX as i128 };

    /// All values of a type that offsets are computed in.
    fn of_type(element: ElementType) -> Option<Self> {
        match element {
            I32 => Some(Self { low: i32::MIN.into(), high: i32::MAX.into() }),
            U32 => Some(Self { low: 0, high: u32::MAX.into() }),
            I64 => Some(Self::ANY_I64),
            U64 => Some(Self { low: 0, high: u64::MAX.into() }),
            _ => None,
        }
    }

    pub fn of_constant(element: ElementType, bits: u128) -> Option<Self> {
        let value = match element {
            I32 => i128::from(bits as i32),
            U32 => i128::from(bits as u32),
            I64 => i128::from(bits as i64),
            U64 => i128::from(bits as u64),
            _ => return None,
        };
        Some(Self { low: value, high: value })
    }

    pub fn contains(self, other: Self) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    pub fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// For a function that takes its extremes at the corners.
    fn combined(self, other: Self, function: fn(i128, i128) -> i128) -> Self {
        let [a, b] = [other.low, other.high].map(|y| function(self.low, y));
        let [c, d] = [other.low, other.high].map(|y| function(self.high, y));
        Self { low: a.min(b).min(c).min(d), high: a.max(b).max(c).max(d) }
    }
}

/// The bounds of each term of a well-formed formula, given those of each operand that it loads.
pub fn of_terms(formula: &Formula, of_operand: impl Fn(usize) -> Option<Interval>) -> Vec<Option<Interval>> {
    let mut bounds: Vec<Option<Interval>> = Vec::with_capacity(formula.terms.len());
    for term in &formula.terms {
        let bound = Interval::of_type(term.element).map(|any| {
            let exact = match &term.source {
                Source::Load { operand, .. } => of_operand(*operand),
                Source::Constant(bits) => Interval::of_constant(term.element, *bits),
                Source::Index => Some(Interval { low: 0, high: formula.count as i128 - 1 }),
                Source::Apply(op, arguments) => applied(*op, |at| bounds[*arguments.get(at)?]),
            };
            // A result that may wrap can be anything.
            exact.filter(|&exact| any.contains(exact)).unwrap_or(any)
        });
        bounds.push(bound);
    }
    bounds
}

/// The bounds of a result before it wraps. Knowing none is always safe.
fn applied(op: Primitive, argument: impl Fn(usize) -> Option<Interval>) -> Option<Interval> {
    let function: fn(i128, i128) -> i128 = match op {
        Primitive::Copy | Primitive::Convert => return argument(0),
        Primitive::Select => return Some(argument(1)?.union(argument(2)?)),
        Primitive::Add => i128::saturating_add,
        Primitive::Multiply => i128::saturating_mul,
        Primitive::Maximum => i128::max,
        Primitive::Minimum => i128::min,
        _ => return None,
    };
    Some(argument(0)?.combined(argument(1)?, function))
}
