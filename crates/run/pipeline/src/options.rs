//! How a program is split and run.

use tandem_driver::Threading;
use tandem_tpu::{Chip, Probes};

/// What the device half runs on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// This machine's processor, in full precision.
    Cpu,
    /// The simulated [`Options::chip`]: its precision, its memory and a modelled clock.
    #[default]
    Tpu,
}

/// Who computes the ops.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    #[default]
    Compiler,
    /// Op by op after the specification: slow, and the reference for the compiler.
    Evaluator,
}

/// How a program is split and run. Start from `Options::default()` and set fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    pub backend: Backend,
    pub chip: Chip,
    pub engine: Engine,
    /// Does not split: the reference for a split run.
    pub whole: bool,
    /// If unset, gives the plain split, which sends every predicate.
    pub optimize: bool,
    /// Makes an op that the chip cannot run an error, instead of moving it to the host.
    pub strict: bool,
    /// Runs a split that the checker does not prove.
    pub unchecked: bool,
    /// Messages that each key's queue holds.
    pub queue: u32,
    /// Threads that one op may use; 0 means one for each core.
    pub threads: usize,
    pub threading: Threading,
    /// The most bytes that the tensors of a run may take; `None` means the memory of the machine.
    pub memory_limit: Option<u64>,
    /// Fails the run at the first op that gives a NaN.
    pub check_nan: bool,
    /// Records the start of each run in modelled time, on either backend.
    pub trace: bool,
    /// Measures what each product would lose on the chip.
    pub(crate) probes: Option<Probes>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            backend: Backend::default(),
            chip: Chip::default(),
            engine: Engine::default(),
            whole: false,
            optimize: true,
            strict: false,
            unchecked: false,
            queue: tandem_machine::Settings::default().queue,
            threads: 0,
            threading: Threading::default(),
            memory_limit: None,
            check_nan: false,
            trace: false,
            probes: None,
        }
    }
}
