//! The ops by which JAX says where or how a value is stored. None changes a value.

use super::OpKind;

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
}

impl Annotation {
    pub fn of_custom_call(target: &str) -> Option<Self> {
        Some(match target {
            "annotate_device_placement" | "MoveToHost" | "MoveToDevice" => Self::Memory,
            "LayoutConstraint" => Self::Layout,
            "Sharding" | "xla.sdy.FuncResultSharding" => Self::GspmdSharding,
            _ => return None,
        })
    }
}

impl OpKind {
    pub fn annotation(&self) -> Option<Annotation> {
        match self {
            Self::CustomCall(call) => Annotation::of_custom_call(&call.target),
            Self::Opaque(opaque) => match &*opaque.name {
                "sdy.sharding_constraint" | "sdy.reshard" | "sdy.propagation_barrier" => Some(Annotation::Sharding),
                "sdy.sharding_group" => Some(Annotation::ShardingGroup),
                _ => None,
            },
            _ => None,
        }
    }
}
