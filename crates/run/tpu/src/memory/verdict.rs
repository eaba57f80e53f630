//! Whether a program fits a chip, given how far the model may be from the compiler.

use std::fmt;
use std::ops::RangeInclusive;

use tandem_ir::Result;

use super::Footprint;
use crate::Chip;

/// What the compiler needs for temporaries, as a multiple of the model's. `docs/tpu.md` has the measurements.
const LEAST: f64 = 0.8;
const MOST: f64 = 1.8;
/// A v5e gives a program 15.75 of its 16 GiB.
const USABLE: f64 = 63.0 / 64.0;

/// Whether a program fits a chip's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    Fits,
    /// The chip's memory is within the model's error.
    TooCloseToCall,
    DoesNotFit,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Fits => "fits",
            Self::TooCloseToCall => "too close to call",
            Self::DoesNotFit => "does not fit",
        })
    }
}

impl Footprint {
    /// What the real compiler is likely to need. Arguments and results are exact, so only temporaries are in doubt.
    pub fn range(&self) -> RangeInclusive<u64> {
        let temporary = self.temporary_bytes();
        let with = |factor: f64| (self.peak_bytes - temporary).saturating_add((temporary as f64 * factor) as u64);
        with(LEAST)..=with(MOST)
    }

    pub fn verdict(&self, chip: &Chip) -> Verdict {
        let (range, memory) = (self.range(), chip.memory_bytes());
        if *range.start() > memory {
            Verdict::DoesNotFit
        } else if *range.end() as f64 > memory as f64 * USABLE {
            Verdict::TooCloseToCall
        } else {
            Verdict::Fits
        }
    }

    /// Fails, with the largest buffers, if the chip clearly has too little memory.
    pub fn require_fit(&self, chip: &Chip) -> Result<()> {
        if self.verdict(chip) != Verdict::DoesNotFit {
            return Ok(());
        }
        Err(self.out_of_memory(chip.memory_bytes(), &format!("a {} has", chip.name())).help(
            "mark large state for the host, shard it over more chips, or choose a larger chip with `Options::chip`",
        ))
    }
}
