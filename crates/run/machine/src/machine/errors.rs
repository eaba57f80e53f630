//! Saying where a run was when it failed: the strand, the key, the iteration and the source line.

use tandem_ir::{Diagnostic, ErrorKind, OpId, Result, Side, Tensor, Type};

use super::Machine;
use crate::plan::Request;
use crate::{Address, ChannelId, Wait};

/// How many waiting strands a deadlock report shows.
const WAITS_SHOWN: usize = 8;

#[inline]
pub(super) fn require_types<'t>(
    types: impl ExactSizeIterator<Item = &'t Type> + Clone,
    tensors: &[Tensor],
    subject: impl FnOnce() -> String,
) -> Result<()> {
    if types.len() == tensors.len() && types.clone().zip(tensors).all(|(ty, tensor)| ty.admits(tensor)) {
        return Ok(());
    }
    let found: Vec<_> = tensors.iter().map(|tensor| Type::of(tensor).to_string()).collect();
    let expected: Vec<_> = types.map(Type::to_string).collect();
    Err(Diagnostic::failed(format!("{} ({}), but ({}) is expected", subject(), found.join(", "), expected.join(", "))))
}

/// Such as " in iteration 3", or nothing outside loops.
pub fn iteration_text(iterations: &[u64]) -> String {
    let trips: Vec<_> = iterations.iter().rev().map(|trip| format!("iteration {trip}")).collect();
    if trips.is_empty() { String::new() } else { format!(" in {}", trips.join(" of ")) }
}

impl Machine {
    #[inline]
    pub(super) fn require_results(
        &self,
        side: Side,
        op: OpId,
        found: &[Tensor],
        subject: impl FnOnce() -> String,
    ) -> Result<()> {
        let module = self.plan.half(side);
        require_types(module[op].results.iter().map(|&result| module.ty(result)), found, subject)
    }

    fn with_context(
        &self,
        error: Diagnostic,
        strand: Address,
        iterations: &[u64],
        last: Option<ChannelId>,
    ) -> Diagnostic {
        let key = |channel: ChannelId| &self.plan.channels()[channel.0].key;
        let after = last.map(|channel| format!(", after the key `{}`", key(channel))).unwrap_or_default();
        let error = error.note(format!("on {strand}{}{after}", iteration_text(iterations)));
        match self.waits().iter().find(|wait| wait.strand == strand.peer()) {
            Some(wait) => error.note(self.describe(wait)),
            None => error,
        }
    }

    /// For an error that already names its op.
    #[cold]
    pub(super) fn in_strand(&self, error: Diagnostic, address: Address) -> Diagnostic {
        let strand = &self.strands[address.index()];
        self.with_context(error, address, &strand.iterations(), strand.last_channel)
    }

    #[cold]
    pub(super) fn at_op(&self, error: Diagnostic, address: Address, op: OpId) -> Diagnostic {
        self.at_wait(error, &self.strands[address.index()].wait(address, op))
    }

    /// Adds to an error where the strand was.
    #[cold]
    pub fn at_wait(&self, error: Diagnostic, wait: &Wait) -> Diagnostic {
        let error =
            if error.labels.is_empty() { error.at(self.plan.half(wait.strand.side).place(wait.op)) } else { error };
        self.with_context(error, wait.strand, &wait.iterations, wait.last_channel)
    }

    /// A sentence such as "the host waits to receive `key` in iteration 3".
    pub fn describe(&self, wait: &Wait) -> String {
        let key = |channel: &ChannelId| &self.plan.channels()[channel.0].key;
        let what = match self.plan.request(wait.strand.side, wait.op) {
            Some(Request::Send(channel)) => format!("for room to send `{}`", key(channel)),
            Some(Request::Recv(channel)) => format!("to receive `{}`", key(channel)),
            Some(Request::Join) => "in `tandem.join` for the device to return".into(),
            Some(Request::Call(name)) => format!("for the host function `{name}`"),
            Some(Request::Shards(..) | Request::Replicas(..)) => "for its replicas".into(),
            _ => format!("in `{}`", self.plan.half(wait.strand.side)[wait.op].kind.name()),
        };
        format!("{} waits {what}{}", wait.strand, iteration_text(&wait.iterations))
    }

    pub(super) fn deadlock(&self, mut waits: Vec<Wait>) -> Diagnostic {
        let request = |wait: &Wait| self.plan.request(wait.strand.side, wait.op);
        waits.retain(|wait| !matches!(request(wait), Some(Request::Shards(..) | Request::Replicas(..))));
        waits.sort_by_key(|wait| (!matches!(request(wait), Some(Request::Collective)), wait.strand));
        let mut error = match waits.first().and_then(request) {
            Some(Request::Collective) => Diagnostic::new(ErrorKind::Deadlock, "replicas disagree around a collective")
                .help("every replica must take the same branches and trip counts around a collective"),
            _ => Diagnostic::new(ErrorKind::Deadlock, "deadlock: every half that is still running is waiting")
                .help("run `tandem check` on the split to see why"),
        };
        for wait in waits.iter().take(WAITS_SHOWN) {
            error = error.label(self.plan.half(wait.strand.side).place(wait.op), self.describe(wait));
        }
        if waits.len() > WAITS_SHOWN {
            error = error.note(format!("{} more are waiting", waits.len() - WAITS_SHOWN));
        }
        match waits.iter().any(|wait| wait.strand.side == Side::Device) {
            _ if waits.iter().any(|wait| matches!(request(wait), Some(Request::Collective))) => error,
            true => error,
            false if self.strands.iter().any(|strand| strand.launch.is_some()) => error.note("the device has returned"),
            false => error.note("no `tandem.launch` has started the device"),
        }
    }
}
