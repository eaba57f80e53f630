//! The stated limits on a program. Input past one is refused with [`ErrorKind::Limit`](crate::ErrorKind::Limit).

/// Bytes of program text.
pub const TEXT_BYTES: usize = 2 << 30;
/// Regions inside regions, calls included. Passes recurse this deep on an ordinary thread's stack.
pub const NESTING: usize = 100;
/// Levels that passes may add to those: a cluster, its replicas, and the regions of the ops that stand for one op.
pub const ADDED_NESTING: usize = 8;
/// Ops in a program once its calls are inlined.
pub const INLINED_OPS: usize = 4_000_000;
/// Dimensions of a tensor.
pub const RANK: usize = 64;
/// Replicas of one program.
pub const REPLICAS: usize = 4096;
/// Elements of a tensor, leaving out dimensions of size 0. Below it, no count of elements or bytes overflows.
pub const ELEMENTS: usize = 1 << 48;
/// Bytes of one constant, were a splat expanded.
pub const CONSTANT_BYTES: usize = 64 << 30;
/// Bytes of text that all uses of type and attribute aliases stand for.
pub const ALIAS_BYTES: usize = 32 << 20;
/// Locations inside locations, which is how a Python stack is written.
pub const LOCATION_NESTING: usize = 400;

/// The bytes from which a message is large: it is on the link for about as long as its latency, and its memory counts.
pub const LARGE_MESSAGE: u64 = 256 << 10;
