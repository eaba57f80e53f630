//! The attributes of ops that involve several devices.

use crate::{Module, OpKind, Symbol};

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
    /// The axes along which each device holds one term of a sum that has yet to be taken.
    pub unreduced: Vec<Symbol>,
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

impl Mesh {
    /// Saturates.
    pub fn devices(&self) -> usize {
        self.axes.iter().fold(1, |count, (_, size)| count.saturating_mul(*size))
    }

    pub fn axis_size(&self, axis: &str) -> Option<usize> {
        self.axes.iter().find(|(name, _)| **name == *axis).map(|(_, size)| *size)
    }
}

impl Sharding {
    /// Of a scalar or a token, which every device has whole.
    pub fn of_scalar(mesh: &Symbol) -> Self {
        Self {
            mesh: mesh.clone(),
            dimensions: Vec::new(),
            unreduced: Vec::new(),
            text: format!("<@{mesh}, []>").into(),
        }
    }
}

impl ManualComputation {
    /// Known only if there is an operand or a result.
    pub fn mesh(&self) -> Option<&Symbol> {
        self.in_shardings.iter().chain(&self.out_shardings).next().map(|sharding| &sharding.mesh)
    }

    /// Into how many shards the manual ones among these axes cut a dimension.
    pub fn shards(&self, mesh: &Mesh, axes: &[Symbol]) -> usize {
        let manual = axes.iter().filter(|axis| self.manual_axes.contains(axis));
        manual.filter_map(|axis| mesh.axis_size(axis)).fold(1, usize::saturating_mul)
    }
}

impl Module {
    pub fn meshes(&self) -> impl Iterator<Item = &Mesh> {
        self.globals.iter().filter_map(|&op| if let OpKind::Mesh(mesh) = &self[op].kind { Some(&**mesh) } else { None })
    }

    /// The mesh that its shardings name. Without any, the first mesh that has all its manual axes.
    pub fn mesh_of(&self, manual: &ManualComputation) -> Option<&Mesh> {
        self.meshes().find(|mesh| match manual.mesh() {
            Some(name) => mesh.name == *name,
            None => manual.manual_axes.iter().all(|axis| mesh.axis_size(axis).is_some()),
        })
    }
}
