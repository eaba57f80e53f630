//! The few fields of XLA's messages that the plugin reads or writes, and its own form of a stored executable.

use std::collections::BTreeMap;

use prost::Message;

/// `xla.CompileOptionsProto`
#[derive(Message)]
pub(crate) struct CompileOptions {
    #[prost(message, optional, tag = "3")]
    pub build: Option<BuildOptions>,
    /// The `compiler_options` of `jax.jit`, with their values left encoded.
    #[prost(btree_map = "string, bytes", tag = "7")]
    pub overrides: BTreeMap<String, Vec<u8>>,
}

/// `xla.ExecutableBuildOptionsProto`
#[derive(Message)]
pub(crate) struct BuildOptions {
    #[prost(int64, tag = "4")]
    pub replicas: i64,
    #[prost(int64, tag = "5")]
    pub partitions: i64,
    #[prost(message, optional, tag = "9")]
    pub assignment: Option<DeviceAssignment>,
}

/// `xla.DeviceAssignmentProto`
#[derive(Message)]
pub(crate) struct DeviceAssignment {
    #[prost(int32, tag = "1")]
    pub replica_count: i32,
    #[prost(int32, tag = "2")]
    pub partition_count: i32,
    #[prost(message, repeated, tag = "3")]
    pub partitions: Vec<PartitionDevices>,
}

#[derive(Message)]
pub(crate) struct PartitionDevices {
    /// One for each replica.
    #[prost(int64, repeated, tag = "1")]
    pub ids: Vec<i64>,
}

/// `xla.OpSharding`. The default says that every device has the whole.
#[derive(Message, PartialEq)]
pub(crate) struct OpSharding {
    #[prost(int32, tag = "1")]
    pub kind: i32,
    /// How many tiles lie along each dimension.
    #[prost(int64, repeated, tag = "3")]
    pub tiles: Vec<i64>,
    /// The device of each tile, in row-major order.
    #[prost(int64, repeated, tag = "4")]
    pub devices: Vec<i64>,
    /// What the entries of `tiles` that follow the array's dimensions count.
    #[prost(int32, repeated, tag = "8")]
    pub last_tile_dims: Vec<i32>,
}

impl OpSharding {
    pub(crate) const REPLICATED: i32 = 0;
    pub(crate) const TILED: i32 = 3;
    pub(crate) const UNREDUCED: i32 = 6;
}

/// What JAX's persistent cache keeps. It is compiled again when it is loaded, so no version of tandem makes it stale.
#[derive(Message)]
pub(crate) struct StoredExecutable {
    #[prost(string, tag = "1")]
    pub format: String,
    #[prost(bytes = "vec", tag = "2")]
    pub code: Vec<u8>,
    #[prost(bytes = "vec", tag = "3")]
    pub compile_options: Vec<u8>,
}

impl StoredExecutable {
    pub(crate) const FORMAT: &str = "tandem.pjrt.v1";
}
