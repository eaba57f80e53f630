//! The ops by which JAX says where or how a value is stored. None changes a value.

use super::{OpKind, ShardingOp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Annotation {
    /// Which memory holds it.
    Memory,
    /// The order of its dimensions in memory.
    Layout,
    /// How Shardy is to spread it over a mesh.
    Sharding,
    /// The same for GSPMD, which needs the annotation to stay beside the ops around it.
    GspmdSharding,
    /// That it is spread like some other values. This one has no result; the others return their operand.
    ShardingGroup,
    /// That the user wants to be told its sharding.
    Inspection,
}

impl Annotation {
    pub fn of_custom_call(target: &str) -> Option<Self> {
        Some(match target {
            "annotate_device_placement" | "MoveToHost" | "MoveToDevice" => Self::Memory,
            "LayoutConstraint" => Self::Layout,
            "Sharding" | "xla.sdy.FuncResultSharding" => Self::GspmdSharding,
            "InspectSharding" => Self::Inspection,
            _ => return None,
        })
    }
}

impl OpKind {
    pub fn annotation(&self) -> Option<Annotation> {
        match self {
            Self::CustomCall(call) => Annotation::of_custom_call(&call.target),
            Self::Sharding(ShardingOp::Group(_)) => Some(Annotation::ShardingGroup),
            Self::Sharding(_) => Some(Annotation::Sharding),
            _ => None,
        }
    }
}
