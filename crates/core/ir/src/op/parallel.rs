//! The attributes of ops that involve several devices.

use crate::Symbol;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ChannelHandle {
    pub handle: i64,
    pub kind: i64,
}

/// Of StableHLO's own `send` and `recv`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Transfer {
    pub channel: ChannelHandle,
    pub is_host_transfer: bool,
    pub source_target_pairs: Vec<Vec<i64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CollectiveKind {
    AllGather { dimension: usize },
    AllReduce,
    AllToAll { split_dimension: usize, concat_dimension: usize, split_count: usize },
    Broadcast,
    Permute,
    Reduce,
    ReduceScatter { dimension: usize },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Collective {
    pub kind: CollectiveKind,
    /// `replica_groups`, or `source_target_pairs` of a permute.
    pub groups: Vec<Vec<i64>>,
    pub channel: Option<ChannelHandle>,
    pub use_global_device_ids: bool,
}

/// Devices as a grid, numbered row-major.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mesh {
    pub name: Symbol,
    pub axes: Vec<(Symbol, usize)>,
    pub device_ids: Vec<i64>,
}

/// How one tensor is spread over a mesh.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sharding {
    pub mesh: Symbol,
    /// For each dimension, the axes that divide it, major first.
    pub dimensions: Vec<Vec<Symbol>>,
    /// As written, from `<` to `>`.
    pub text: Symbol,
}

/// The region runs once for each position along the manual axes, on that position's shard of each operand.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ManualComputation {
    pub in_shardings: Vec<Sharding>,
    pub out_shardings: Vec<Sharding>,
    pub manual_axes: Vec<Symbol>,
}

impl Sharding {
    /// Of a scalar or a token, which every device has whole.
    pub fn of_scalar(mesh: &Symbol) -> Self {
        Self { mesh: mesh.clone(), dimensions: Vec::new(), text: format!("<@{mesh}, []>").into() }
    }
}

impl ManualComputation {
    /// Known only if there is an operand or a result.
    pub fn mesh(&self) -> Option<&Symbol> {
        self.in_shardings.iter().chain(&self.out_shardings).next().map(|sharding| &sharding.mesh)
    }
}
