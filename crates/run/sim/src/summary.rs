//! What a sweep of seeds came to.

use std::collections::BTreeMap;
use std::fmt;

use tandem_ir::{Diagnostic, Result, Tensor};
use tandem_report::Trace;

use crate::scenario::Scenario;
use crate::{FaultKind, SimOptions};

/// How many of a trace's last events an error shows.
const EVENTS_SHOWN: usize = 16;

/// What a sweep of seeds came to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Simulation {
    /// Seeds that gave the fault-free run's results, bit for bit.
    pub completed: u64,
    /// Seeds in which every half ended with the error of a fatal fault.
    pub aborted: u64,
    /// How often each kind of fault that was asked for fired.
    pub fired: BTreeMap<FaultKind, u64>,
    /// The first seed that did neither. The sweep stops there.
    pub failure: Option<Failure>,
    /// The shortest trace found of the failure; without one, the first seed's, if it was asked for.
    pub trace: Option<Trace>,
    /// Of the fault-free run.
    pub results: Vec<Tensor>,
}

/// A seed that did not end as it must.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    pub seed: u64,
    /// It names the seed, and ends with the last events of the trace.
    pub error: Diagnostic,
}

impl Simulation {
    pub(crate) fn new(options: &SimOptions) -> Self {
        let fired = options.faults.iter().map(|fault| (fault.kind, 0)).collect();
        Self { completed: 0, aborted: 0, fired, failure: None, trace: None, results: Vec::new() }
    }

    pub(crate) fn count(&mut self, fired: &[FaultKind]) {
        fired.iter().for_each(|&kind| *self.fired.entry(kind).or_default() += 1);
    }

    pub(crate) fn fail(&mut self, scenario: &Scenario, error: Diagnostic, trace: Trace) {
        let Scenario { seed, queue, .. } = *scenario;
        let error = error
            .note(format!("seed {seed} failed, with queues of {queue}"))
            .note(format!("`SimOptions::first_seed = {seed}` and the same options replay it"))
            .note(format!("the shortest trace found ends:\n{}", trace.tail(EVENTS_SHOWN, "    ")));
        (self.failure, self.trace) = (Some(Failure { seed, error }), Some(trace));
    }

    /// Turns a failure into its error, for `?` or `unwrap` in a test.
    pub fn into_result(self) -> Result<Self> {
        match self.failure {
            Some(failure) => Err(failure.error),
            None => Ok(self),
        }
    }
}

impl fmt::Display for Simulation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (completed, aborted) = (self.completed, self.aborted);
        write!(f, "{} seeds passed: {completed} gave the fault-free results bit for bit", completed + aborted)?;
        if aborted > 0 {
            write!(f, ", {aborted} ended with the fault's error on every half")?;
        }
        self.fired.iter().try_for_each(|(kind, count)| write!(f, "\n{kind} fired {count} times"))?;
        self.failure.iter().try_for_each(|failure| write!(f, "\nseed {} failed", failure.seed))
    }
}
