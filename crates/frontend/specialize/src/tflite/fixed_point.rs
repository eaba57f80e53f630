//! Scaling integers as TFLite's reference kernels do: by a multiplier of 31 bits and a shift, with a rounding after each.
//!
//! The numbers are whole, but held in `f64`, which is wide enough for that and which vector units multiply quickly.

use tandem_ir::ElementType;

use super::numbers::{along, rounded};
use crate::emit::Val;

const FRACTION_BITS: i32 = 31;

/// Stands for `fraction * 2^(shift - 31)`.
#[derive(Clone, Copy)]
pub(super) struct Multiplier {
    fraction: i64,
    shift: i32,
    /// Whether the product is rounded before the shift too.
    rounds_twice: bool,
}

impl Multiplier {
    pub fn nearest(real: f64) -> Self {
        let (fraction, shift) = libm::frexp(real);
        let fraction = (fraction * 2f64.powi(FRACTION_BITS)).round() as i64;
        let (fraction, shift) = match fraction {
            _ if shift < -FRACTION_BITS => (0, 0),
            _ if fraction == 1 << FRACTION_BITS => (fraction / 2, shift + 1),
            _ => (fraction, shift),
        };
        Self { fraction, shift, rounds_twice: true }
    }

    /// For sums of 64 bits, which leave room for only 15 bits of the fraction.
    pub fn shortened(self) -> Self {
        const DROPPED: i32 = 16;
        let kept = ((self.fraction + (1 << (DROPPED - 1))) >> DROPPED).min(i16::MAX.into());
        Self { fraction: kept << DROPPED, rounds_twice: false, ..self }
    }

    /// The fraction as a number below one, and the shift.
    pub fn parts(self) -> (f64, i32) {
        (self.fraction as f64 * 2f64.powi(-FRACTION_BITS), self.shift)
    }

    /// The part of the shift that follows the first rounding.
    fn late_shift(&self) -> i32 {
        if self.rounds_twice { self.shift.min(0) } else { 0 }
    }

    /// As a mean divides: the fraction is widened by the count's bits first, so that it loses few of its own.
    pub fn divided_by(self, count: usize) -> Self {
        let count = count.max(1) as i64;
        let widening = (count.ilog2() as i32).min(32).min(FRACTION_BITS + self.shift);
        Self { fraction: (self.fraction << widening) / count, shift: self.shift - widening, ..self }
    }
}

/// Takes one multiplier, or one for each position along the last axis.
pub(super) fn scaled<'e>(x: Val<'e>, multipliers: &[Multiplier]) -> Val<'e> {
    let factors = |factor: fn(&Multiplier) -> f64| {
        along(x, x.rank().checked_sub(1), &multipliers.iter().map(factor).collect::<Vec<_>>(), ElementType::F64)
    };
    let fraction = factors(|it| it.fraction as f64 * 2f64.powi(it.shift - it.late_shift() - FRACTION_BITS));
    let halvings = factors(|it| 2f64.powi(it.late_shift()));
    rounded((x.cast(ElementType::F64) * fraction + 0.5).floor() * halvings)
}

pub(super) fn scaled_by(x: Val, real: f64) -> Val {
    scaled(x, &[Multiplier::nearest(real)])
}
