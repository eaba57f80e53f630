//! Whether a program fits a chip, given how far the model may be from the compiler.

use std::fmt;
use std::ops::RangeInclusive;

use tandem_ir::{Diagnostic, ErrorKind, Result};

use super::{Footprint, Size};
use crate::{Chip, is_edge};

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
    /// What the real compiler is likely to need. Only the temporaries that it makes itself are in doubt.
    pub fn range(&self) -> RangeInclusive<u64> {
        let temporary = self.temporary_bytes().saturating_sub(self.staging_bytes);
        let with = |factor: f64| (self.peak_bytes - temporary).saturating_add((temporary as f64 * factor) as u64);
        with(LEAST)..=with(MOST)
    }

    /// For the chip's memory and the host's together.
    pub fn verdict(&self, chip: &Chip) -> Verdict {
        if self.host_bytes > chip.host_memory_bytes() { Verdict::DoesNotFit } else { self.verdict_on_chip(chip) }
    }

    /// As in `6.15 GiB of 48.00 GiB: fits`.
    pub fn host_verdict(&self, chip: &Chip) -> String {
        let verdict = if self.host_bytes > chip.host_memory_bytes() { Verdict::DoesNotFit } else { Verdict::Fits };
        format!("{} of {}: {verdict}", Size(self.host_bytes), Size(chip.host_memory_bytes()))
    }

    pub fn verdict_on_chip(&self, chip: &Chip) -> Verdict {
        let (range, memory) = (self.range(), chip.memory_bytes());
        if *range.start() > memory {
            Verdict::DoesNotFit
        } else if *range.end() as f64 > memory as f64 * USABLE {
            Verdict::TooCloseToCall
        } else {
            Verdict::Fits
        }
    }

    /// Fails, with the largest buffers, if the chip or its host clearly has too little memory.
    pub fn require_fit(&self, chip: &Chip) -> Result<()> {
        if self.verdict(chip) != Verdict::DoesNotFit {
            return Ok(());
        }
        if self.verdict_on_chip(chip) != Verdict::DoesNotFit {
            let (needed, available) = (Size(self.host_bytes), Size(chip.host_memory_bytes()));
            let message = format!(
                "out of memory: the program keeps {needed} for each chip in the host's memory, but the host of a {} has {available}",
                chip.name()
            );
            return Err(Diagnostic::new(ErrorKind::OutOfMemory, message)
                .help("offload less, shard it over more chips, or raise the chip's figure `host_gib`"));
        }
        if is_edge(chip) {
            let error = self.out_of_memory(chip.memory_bytes(), &format!("the chip {} has", chip.name()));
            return Err(error.help("use a smaller batch or smaller inputs, since only weights can be streamed"));
        }
        Err(self.out_of_memory(chip.memory_bytes(), &format!("a {} has", chip.name())).help(
            "keep large arrays in the host's memory, shard them over more chips, or choose a larger chip with `Options::chip`",
        ))
    }
}
