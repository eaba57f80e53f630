//! The state of one strand.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tandem_eval::{Frame, Grid, Step};
use tandem_ir::{Diagnostic, OpId, Result, Side, Tensor};

use crate::link::{ChipLink, Staging};
use crate::{Address, ChannelId, Latencies, Tensors, UnitId, Wait};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    /// Not started, or finished.
    Vacant,
    /// It can run on with `values`.
    Ready,
    /// The request is tried again when something changes: a send, a receive, a join or the end of its replicas.
    Blocked(OpId),
    /// The request is with somebody else, who will answer it: a collective or a call.
    Asked(OpId),
}

/// What a strand that this one started has come to.
#[derive(Default)]
pub(super) enum Child {
    #[default]
    Absent,
    Running,
    Returned(Tensors, u64),
}

pub(super) struct Strand {
    pub state: State,
    /// Whether it is in the machine's list of strands to step.
    pub scheduled: bool,
    pub unit: UnitId,
    pub parent: Address,
    pub grid: Grid,
    pub frame: Option<Box<dyn Frame>>,
    /// Frames of other units, kept for their buffers.
    pub spare_frames: FxHashMap<UnitId, Box<dyn Frame>>,
    pub values: Vec<Tensor>,
    /// Modelled picoseconds.
    pub time: u64,
    /// Only a device uses its own.
    pub link: ChipLink,
    pub last_channel: Option<ChannelId>,
    /// The loops around the op that started it, as far as this node knows them.
    pub outer_iterations: SmallVec<[u64; 4]>,
    pub launched: Child,
    /// The op and the time of the launch.
    pub launch: Option<(OpId, u64)>,
    pub replicas: Vec<Child>,
}

impl Default for Strand {
    fn default() -> Self {
        Self {
            state: State::Vacant,
            scheduled: false,
            unit: UnitId(0),
            parent: Address::HOST,
            grid: Grid { replicas: 1, partitions: 1 },
            frame: None,
            spare_frames: FxHashMap::default(),
            values: Vec::new(),
            time: 0,
            link: ChipLink::default(),
            last_channel: None,
            outer_iterations: SmallVec::new(),
            launched: Child::Absent,
            launch: None,
            replicas: Vec::new(),
        }
    }
}

impl Strand {
    /// The caller must be [`guarded`].
    #[inline(always)]
    pub(super) fn resume(&mut self) -> Result<Step> {
        let frame = self.frame.as_mut().expect("a strand that is ready has a frame");
        let step = frame.resume(&mut self.values)?;
        self.time = self.time.saturating_add(frame.take_picoseconds());
        Ok(step)
    }

    /// Sends a message once there is `room` in its queue. Gives the message's time, and how long a device had to wait.
    #[inline]
    pub(super) fn depart(&mut self, side: Side, room: u64, bytes: u64, model: (&Latencies, Staging)) -> (u64, u64) {
        let (asked, ready) = (self.time, self.time.max(room));
        if side == Side::Host {
            self.time = ready;
            return (ready, 0);
        }
        let sent;
        (sent, self.time) = self.link.send(model.0, model.1, ready, bytes);
        (sent, self.time - asked)
    }

    /// Waits for a message. Gives the times at which it starts to cross and arrives.
    #[inline]
    pub(super) fn arrive(&mut self, side: Side, sent: u64, bytes: u64, model: (&Latencies, Staging)) -> (u64, u64) {
        let (start, arrived) = match side {
            Side::Host => (sent, sent.saturating_add(model.0.transfer(bytes))),
            Side::Device => self.link.receive(model.0, model.1, sent, self.time, bytes),
        };
        self.time = self.time.max(arrived);
        (start, arrived)
    }

    pub(super) fn iterations(&self) -> SmallVec<[u64; 4]> {
        self.outer_iterations.iter().chain(self.frame.iter().flat_map(|frame| frame.iterations())).copied().collect()
    }

    pub(super) fn wait(&self, strand: Address, op: OpId) -> Wait {
        Wait { strand, op, iterations: self.iterations(), last_channel: self.last_channel }
    }
}

/// A panic in a kernel must end the run like any failure, or the other half would wait for ever.
pub(super) fn guarded(resume: impl FnOnce() -> Result<Step>) -> Result<Step> {
    catch_unwind(AssertUnwindSafe(resume))
        .unwrap_or_else(|panic| Err(Diagnostic::internal(format!("an op panicked: {}", panic_text(&*panic)))))
}

/// The message of a caught panic.
pub fn panic_text(panic: &(dyn std::any::Any + Send)) -> &str {
    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}
