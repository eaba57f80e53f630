//! The moments at which a fault can strike. They have the same names under every schedule.

use smallvec::SmallVec;
use tandem_ir::{OpId, Place, Side};
use tandem_machine::{Address, ChannelId, Plan};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Act {
    Launch,
    Send(ChannelId),
    Call(OpId),
    Return,
}

/// A strand does something for the nth time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Site {
    pub strand: Address,
    pub act: Act,
    pub nth: u64,
}

/// A site that a run has come to.
#[derive(Clone, Debug)]
pub(crate) struct Visit {
    pub site: Site,
    /// The trip of each loop around it, outermost first.
    pub iterations: SmallVec<[u64; 4]>,
}

impl Site {
    /// What a [`Fault`](crate::Fault) calls it.
    pub(crate) fn name<'p>(&self, plan: &'p Plan) -> &'p str {
        match self.act {
            Act::Launch => "launch",
            Act::Send(channel) => &plan.channels()[channel.0].key,
            Act::Call(op) => plan.function_name(self.strand.side, op).map_or("", |name| name),
            Act::Return => "return",
        }
    }

    pub(crate) fn place(&self, plan: &Plan) -> Option<Place> {
        let (side, op): (Side, _) = match self.act {
            Act::Send(channel) => (self.strand.side, plan.channels()[channel.0].send?),
            Act::Call(op) => (self.strand.side, op),
            Act::Launch | Act::Return => return None,
        };
        Some(plan.half(side).place(op))
    }
}

impl Visit {
    /// A sentence such as "the device sends `key` in iteration 3".
    pub(crate) fn describe(&self, plan: &Plan) -> String {
        let what = match self.site.act {
            Act::Launch => "launches the device".into(),
            Act::Send(_) => format!("sends `{}`", self.site.name(plan)),
            Act::Call(_) => format!("calls `{}`", self.site.name(plan)),
            Act::Return => "returns".into(),
        };
        format!("{} {what}{}", self.site.strand, tandem_machine::iteration_text(&self.iterations))
    }
}
