//! The stated limits on a program. Input past one is refused with [`ErrorKind::Limit`](crate::ErrorKind::Limit).

/// Bytes of program text.
pub const TEXT_BYTES: usize = 2 << 30;
/// Regions inside regions, calls included. Passes recurse this deep on an ordinary thread's stack.
pub const NESTING: usize = 100;
/// Ops in a program once its calls are inlined.
pub const INLINED_OPS: usize = 4_000_000;
/// Dimensions of a tensor.
pub const RANK: usize = 64;
/// Replicas of one program.
pub const REPLICAS: usize = 4096;
