//! Makes a failing program smaller by cutting and lowering the bytes of its tape.

use crate::{Tally, Tape, Violation, examine, program};

const ATTEMPTS: usize = 20_000;

struct Shrinker {
    bytes: Vec<u8>,
    program: String,
    violation: Violation,
    attempts: usize,
}

pub fn shrink(bytes: Vec<u8>, program: String, violation: Violation) -> (String, Violation) {
    let mut shrinker = Shrinker { bytes, program, violation, attempts: 0 };
    while shrinker.sweep() {}
    (shrinker.program, shrinker.violation)
}

impl Shrinker {
    /// Returns whether anything shrank.
    fn sweep(&mut self) -> bool {
        let mut shrank = false;
        for width in [64usize, 16, 8, 7, 6, 5, 4, 3, 2, 1] {
            for start in (0..self.bytes.len()).step_by(width.div_ceil(8)).rev() {
                let Some((before, rest)) = self.bytes.split_at_checked(start) else { continue };
                let after = rest.get(width..).unwrap_or_default();
                let (cut, zeroed) = ([before, after].concat(), [before, &vec![0; width], after].concat());
                shrank |= self.attempt(cut) || self.attempt(zeroed);
            }
        }
        shrank
    }

    /// Keeps a tape whose program is shorter and breaks the same property.
    fn attempt(&mut self, bytes: Vec<u8>) -> bool {
        if self.attempts == ATTEMPTS {
            return false;
        }
        let (mut tape, mut tally) = (Tape::new(bytes), Tally::default());
        let program = program::generate(&mut tape, &mut tally);
        if program.len() >= self.program.len() {
            return false;
        }
        self.attempts += 1;
        match examine(&program, &mut tally) {
            Err(violation) if violation.property == self.violation.property => {
                (self.bytes, self.program, self.violation) = (tape.used(), program, violation);
                true
            }
            _ => false,
        }
    }
}
