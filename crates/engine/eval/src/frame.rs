//! What the machine asks of whoever computes for it: the evaluator here, or the compiler.

use std::sync::Arc;

use tandem_ir::{OpId, Result, Tensor};

/// Why a frame stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The region has returned.
    Done,
    /// It ran for a while (about a millisecond), and stopped so that it can be cancelled.
    Paused,
    /// It has reached an op that it cannot do alone: see [`is_request`](crate::is_request).
    Request(OpId),
}

/// A region of a module, ready to run. It takes the region's arguments, then its captures.
pub trait Routine: Send + Sync {
    fn frame(self: Arc<Self>) -> Box<dyn Frame>;

    /// How many ops inside loops were left to the plain evaluator.
    fn evaluated_ops_in_loops(&self) -> usize;
}

/// One execution of a [`Routine`]. It does no I/O and never blocks.
pub trait Frame: Send {
    /// Runs on. It drains `values`, and refills them according to the step it returns:
    ///
    /// | After | It takes | When it returns that step, it leaves |
    /// |---|---|---|
    /// | nothing yet, or `Done` | the arguments, and starts afresh | the results |
    /// | `Paused` | nothing | nothing |
    /// | `Request(op)` | the op's results | `Module::inputs(op)` |
    ///
    /// The caller has checked the types of what it passes. A tensor that nobody else holds may be overwritten.
    /// An error names its op, and the frame must not be resumed after one.
    fn resume(&mut self, values: &mut Vec<Tensor>) -> Result<Step>;

    /// After a request or an error: the trip, from 0, of each loop around the op, outermost first.
    fn iterations(&self) -> &[u64];

    /// The trips that all loops have made so far, for showing progress. May lag.
    fn trips(&self) -> u64;

    /// The sum of the `Tick` ops run since the last call.
    fn take_picoseconds(&mut self) -> u64;
}
