//! The attributes of ops that involve several devices.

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
