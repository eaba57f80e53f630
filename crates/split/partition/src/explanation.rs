//! What the partitioner decided and why, for people to read. Locations refer to the source of either half.

use std::fmt;

use tandem_ir::{Location, Side, Symbol, Type};

use crate::Sides;

/// The decisions behind a split, cluster by cluster.
#[derive(Clone, Debug, Default)]
pub struct Explanation {
    /// The ops of clusters that the host runs, but for constants. A loop, branch or call that is wholly on the host is
    /// listed as one op.
    pub host_ops: Vec<HostOp>,
    pub notes: Vec<Note>,
    /// The loops that hold work of both sides.
    pub loops: Vec<Loop>,
    pub keys: Vec<Key>,
}

/// An op of the source program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// As in MLIR text.
    pub name: Symbol,
    pub location: Location,
}

#[derive(Clone, Debug)]
pub struct HostOp {
    pub site: Site,
    pub reason: Reason,
    pub stage: Stage,
}

/// Why the host runs an op.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    /// It, or a loop, branch or call around it, has a host mark.
    Marked,
    /// Only a host can run it: a callback, say.
    HostOnly,
    /// It puts a value in the host's memory, or reads it there for the device.
    HostMemory,
    /// Soft placement, with the chip's objection.
    Refused(String),
    DataDependentShape,
    /// It applies a function that holds host work, as a reduction with a marked body does.
    HoldsHostWork,
    /// It shares a value of this type, which cannot cross, with other host work.
    Tied(Type),
    /// It is exact and cheap, so the host computes what would otherwise be sent.
    Repeated,
    /// It moves data, or does a little integer arithmetic on data, that the host made.
    FollowsOperands,
    /// It is the host's copy of a loop, branch or manual computation.
    Surrounds,
}

/// When the host runs an op.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    BeforeLaunch,
    BesideDevice,
    AfterJoin,
}

/// A place where the split departs from what the program asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub site: Site,
    pub text: String,
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub location: Location,
    /// Who runs a copy of it.
    pub sides: Sides,
    /// State that is unused or never changes is not listed, since nobody carries it.
    pub state: Vec<State>,
}

#[derive(Clone, Debug)]
pub struct State {
    pub ty: Type,
    /// Where its next value is computed.
    pub updated_at: Location,
    pub carried_by: Sides,
}

#[derive(Clone, Debug)]
pub struct Key {
    pub name: Symbol,
    /// The function of the device half that uses it. Each numbers its keys from 0.
    pub function: Symbol,
    /// Who receives it.
    pub to: Side,
    /// Of its send and its receive.
    pub location: Location,
    /// How many loops of the cluster are around it.
    pub loop_depth: usize,
    pub purpose: Purpose,
    pub values: Vec<Crossing>,
}

/// Why a key exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    HostOperands,
    HostResults,
    LoopPredicate,
    BranchPredicate,
}

/// One tensor of a message.
#[derive(Clone, Debug)]
pub struct Crossing {
    pub ty: Type,
    pub made_by: Site,
    /// One of the ops that read it on the other side.
    pub needed_by: Site,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Marked => f.write_str("marked for the host"),
            Self::HostOnly => f.write_str("only the host can run it"),
            Self::HostMemory => f.write_str("its value is in the host's memory"),
            Self::Refused(why) => write!(f, "soft placement: {why}"),
            Self::DataDependentShape => f.write_str("the shape of its result depends on data"),
            Self::HoldsHostWork => f.write_str("the function that it applies holds host work"),
            Self::Tied(ty) => write!(f, "it shares a {ty}, which cannot cross, with host work"),
            Self::Repeated => f.write_str("exact and cheap, so computed instead of sent"),
            Self::FollowsOperands => f.write_str("exact, and its operands are on the host"),
            Self::Surrounds => f.write_str("control flow around host work"),
        }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::BeforeLaunch => "before the launch",
            Self::BesideDevice => "beside the device",
            Self::AfterJoin => "after the join",
        })
    }
}

impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::HostOperands => "host work reads values that the device made",
            Self::HostResults => "the device reads values that the host made",
            Self::LoopPredicate => "the device tells the host whether the loop goes on",
            Self::BranchPredicate => "the device tells the host which branch is taken",
        })
    }
}
