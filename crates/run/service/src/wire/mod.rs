//! Tandem's values as protobuf messages and back. Nothing that is read is trusted.

pub(crate) mod errors;
pub(crate) mod packets;
pub(crate) mod programs;
pub(crate) mod stats;
pub(crate) mod tensors;

/// The most data that tandem puts in one message.
pub(crate) const CHUNK_BYTES: usize = 256 << 10;

/// HTTP/2 flow control. A connection's window is several streams', so a stalled stream does not stop the others.
pub(crate) const STREAM_WINDOW: u32 = 4 << 20;
pub(crate) const CONNECTION_WINDOW: u32 = 64 << 20;
pub(crate) const FRAME_BYTES: u32 = 1 << 20;

/// Both ends of a run must number its ops alike, which only the same version promises.
pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");
