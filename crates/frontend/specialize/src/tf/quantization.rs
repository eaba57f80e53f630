//! Rounding to a grid of floats, as quantization-aware training does, and its straight-through gradients.

use tandem_ir::{ElementType, Shape};

use super::{Call, Outcome, Rule, invalid, many, one};
use crate::emit::Val;

pub(super) const RULES: &[Rule] = &[
    one("FakeQuantWithMinMaxArgs", |op| Ok(Grid::of_attributes(op)?.round_without_division(op.arg()?))),
    one("FakeQuantWithMinMaxArgsGradient", |op| {
        let [dy, x] = op.args()?;
        Ok(Grid::of_attributes(op)?.gradients(dy, x)?[0])
    }),
    one("FakeQuantWithMinMaxVars", |op| {
        let [x, low, high] = op.args()?;
        let (low, high) = (low.single()?, high.single()?);
        Ok(Grid::new(op, low, high)?.round(x).zero_where(is_unset(low, high)))
    }),
    many("FakeQuantWithMinMaxVarsGradient", |op| {
        let [dy, x, low, high] = op.args()?;
        let (low, high) = (low.single()?, high.single()?);
        let ([to_x, to_low, to_high], unset) = (Grid::new(op, low, high)?.gradients(dy, x)?, is_unset(low, high));
        Ok(vec![unset.select(dy, to_x), to_low.zero_where(unset), to_high.zero_where(unset)])
    }),
    one("FakeQuantWithMinMaxVarsPerChannel", |op| {
        let [x, low, high] = op.args()?;
        let channels = x.trailing::<1>()?.1;
        let grid = Grid::new(op, low.shaped(&channels)?, high.shaped(&channels)?)?;
        Ok(grid.round_without_division(x).zero_where(is_unset(low, high)))
    }),
    many("FakeQuantWithMinMaxVarsPerChannelGradient", |op| {
        let [dy, x, low, high] = op.args()?;
        let channels = x.trailing::<1>()?.1;
        let grid = Grid::new(op, low.shaped(&channels)?, high.shaped(&channels)?)?;
        let ([to_x, to_low, to_high], unset) = (grid.gradients(dy, x)?, is_unset(low, high));
        Ok(vec![unset.select(dy, to_x), to_low.zero_where(unset), to_high.zero_where(unset)])
    }),
];

/// A range that has not been learnt yet.
fn is_unset<'e>(low: Val<'e>, high: Val<'e>) -> Val<'e> {
    low.eq(0.0) & high.eq(0.0)
}

/// Evenly spaced numbers, moved so that zero is one of them.
struct Grid<'e> {
    low: Val<'e>,
    high: Val<'e>,
    step: Val<'e>,
    /// Steps for each unit.
    density: Val<'e>,
}

impl<'e> Grid<'e> {
    fn of_attributes(op: Call<'e>) -> Outcome<Self> {
        let (low, high) = (op.float("min", -6.0)?, op.float("max", 6.0)?);
        if low >= high {
            return invalid(format!("expected min below max, found {low} and {high}"));
        }
        Self::new(op, op.out.splat(ElementType::F32, &[], low), op.out.splat(ElementType::F32, &[], high))
    }

    fn new(op: Call<'e>, low: Val<'e>, high: Val<'e>) -> Outcome<Self> {
        let bits = op.integer("num_bits", 8)?;
        if !(2..=16).contains(&bits) {
            return invalid(format!("expected from 2 to 16 bits, found {bits}"));
        }
        let (first, last) = (f64::from(op.flag("narrow_range", false)?), f64::from((1 << bits) - 1));
        let width = high.floating()? - low.floating()?;
        let step = width / (last - first);
        let zero = ((first - low / step).max(first).min(last) + 0.5).floor();
        Ok(Self { low: (first - zero) * step, high: (last - zero) * step, step, density: (last - first) / width })
    }

    fn round(&self, x: Val<'e>) -> Val<'e> {
        (self.above_low(x) / self.step + 0.5).floor() * self.step + self.low
    }

    /// The kernels for a fixed range and for channels take other steps, and so break ties in another way.
    fn round_without_division(&self, x: Val<'e>) -> Val<'e> {
        let zero = (-self.low * self.density + 0.5).floor();
        (self.above_low(x) * self.density - zero + 0.5).floor() * self.step
    }

    fn above_low(&self, x: Val<'e>) -> Val<'e> {
        x.min(self.high).max(self.low) - self.low
    }

    /// For the input and the two ends: each gets the gradient of the elements that it decides.
    fn gradients(&self, dy: Val<'e>, x: Val<'e>) -> Outcome<[Val<'e>; 3]> {
        let dy = dy.shaped(&x.dims())?;
        let leading: Shape = (0..x.rank().saturating_sub(self.low.rank())).collect();
        let part = |decides: Val<'e>| dy * decides.cast(dy.element());
        let inside = x.ge(self.low) & x.le(self.high);
        Ok([part(inside), part(x.lt(self.low)).sum(&leading), part(x.gt(self.high)).sum(&leading)])
    }
}
