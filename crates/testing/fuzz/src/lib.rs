//! Seeded random programs, and the properties that their splits must have. Nothing that ships depends on this crate.
//!
//! A program is a function of a tape of random bytes, in which smaller bytes choose simpler things. So a failure
//! shrinks by editing its tape, and comes out as a file that [`examine`] takes as it is.

mod damage;
mod edit;
mod program;
mod properties;
mod run;
mod shrink;
mod tally;
mod tape;
mod waste;

use std::fmt;

pub use properties::{Property, Violation, examine};
pub use tally::Tally;
use tape::Tape;

/// A property that does not hold, with a small program that shows it.
pub struct Failure {
    pub seed: u64,
    pub violation: Violation,
    pub program: String,
}

/// Tries the program of each seed, and stops at the first failure.
pub fn try_seeds(seeds: impl Iterator<Item = u64>, tally: &mut Tally) -> Result<(), Failure> {
    for seed in seeds {
        let mut tape = Tape::random(seed);
        let program = program::generate(&mut tape, tally);
        if let Err(violation) = examine(&program, tally) {
            let (program, violation) = shrink::shrink(tape.used(), program, violation);
            return Err(Failure { seed, violation, program });
        }
    }
    Ok(())
}

/// A test file.
impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "// Shrunk from seed {}. Save it in crates/testing/fuzz/tests/programs to keep it as a test.",
            self.seed
        )?;
        self.violation.to_string().lines().try_for_each(|line| writeln!(f, "// {line}"))?;
        f.write_str(&self.program)
    }
}
