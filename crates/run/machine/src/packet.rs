//! All that one strand can say to another.

use smallvec::SmallVec;
use tandem_eval::Grid;
use tandem_ir::{Diagnostic, OpId, Tensor};

use crate::{Address, ChannelId, UnitId};

pub type Tensors = SmallVec<[Tensor; 2]>;

/// A strand stopped at an op.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait {
    pub strand: Address,
    /// In the strand's half of the plan.
    pub op: OpId,
    /// The trip of each loop around the op, outermost first.
    pub iterations: SmallVec<[u64; 4]>,
    /// The key that the strand used last.
    pub last_channel: Option<ChannelId>,
}

/// A strand's request for a host function.
#[derive(Clone, Debug)]
pub struct Call {
    pub from: Wait,
    pub operands: Tensors,
}

/// `time` is always the sender's modelled clock, in picoseconds.
#[derive(Clone, Debug)]
pub enum Packet {
    /// Starts a strand: a launch, or one shard.
    Start { strand: Address, parent: Address, unit: UnitId, grid: Grid, arguments: Tensors, time: u64 },
    /// A strand has returned.
    Finish { strand: Address, parent: Address, results: Tensors, time: u64 },
    /// One use of a key. A device's has the time at which it starts to cross.
    Message { channel: ChannelId, replica: Option<u32>, tensors: Tensors, time: u64 },
    /// This many messages have been read, so their sender has room for as many more. `times` says when each was read.
    Credit { channel: ChannelId, replica: Option<u32>, count: u32, times: Vec<u64> },
    /// A replica's operands for a collective, sent to the `leader` of its group.
    Contribute { leader: Address, grid: Grid, from: Wait, operands: Tensors, time: u64 },
    /// A device strand needs a function that only the host's node has.
    Call(Call),
    /// The results of a collective or a call.
    Answer { strand: Address, results: Tensors, time: u64 },
    /// A device node can do nothing more with the `received` packets it has had so far.
    Idle { received: u64, waits: Vec<Wait> },
    /// The run has failed.
    Abort(Diagnostic),
}
