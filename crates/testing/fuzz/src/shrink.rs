//! Makes a failing program smaller by cutting and zeroing the bytes of its tape, and then by taking out ops.

use tandem_ir::{Module, Source};
use tandem_syntax::{parse, print};

use crate::{Tally, Tape, Violation, edit, examine, program};

const TAPE_ATTEMPTS: usize = 1000;

struct Shrinker {
    bytes: Vec<u8>,
    program: String,
    violation: Violation,
    attempts: usize,
}

pub fn shrink(bytes: Vec<u8>, program: String, violation: Violation) -> (String, Violation) {
    let mut shrinker = Shrinker { bytes, program, violation, attempts: 0 };
    while shrinker.sweep() {}
    while shrinker.prune() {}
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

    fn attempt(&mut self, bytes: Vec<u8>) -> bool {
        if self.attempts == TAPE_ATTEMPTS {
            return false;
        }
        let mut tape = Tape::new(bytes);
        let program = program::generate(&mut tape, &mut Tally::default());
        if program.len() >= self.program.len() {
            return false;
        }
        self.attempts += 1;
        let is_kept = self.keep(program);
        if is_kept {
            self.bytes = tape.used();
        }
        is_kept
    }

    /// Returns whether an op or a function could go.
    fn prune(&mut self) -> bool {
        let Ok(module) = parse(Source::new("program.mlir", self.program.as_str())) else { return false };
        let without_function = module.functions().iter().filter(|function| !function.public).map(|function| {
            let mut smaller = module.clone();
            smaller.retain_functions(|other| other.name != function.name);
            smaller
        });
        let without_op = edit::sites(&module).into_iter().map(|(op, region, at)| {
            let mut smaller = module.clone();
            edit::remove(&mut smaller, op, region, at);
            smaller
        });
        let size = |module: &Module| {
            let ops = module.all_ops();
            (ops.iter().map(|&op| module[op].operands.len()).sum::<usize>(), ops.len(), module.functions().len())
        };
        without_function.chain(without_op).any(|smaller| size(&smaller) < size(&module) && self.keep(print(&smaller)))
    }

    /// Keeps a program if it breaks the same property.
    fn keep(&mut self, program: String) -> bool {
        match examine(&program, &mut Tally::default()) {
            Err(violation) if violation.property == self.violation.property => {
                (self.program, self.violation) = (program, violation);
                true
            }
            _ => false,
        }
    }
}
