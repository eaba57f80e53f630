//! Devices and the partitioner over gRPC: the [`Server`], and a blocking [`Client`] for it.
//!
//! This is the only crate that sees protobuf. In a run, the client is the machine's host node and each server a device
//! node; or else one server runs both halves and the client answers its callbacks.
//!
//! | Part | Job |
//! |---|---|
//! | `wire` | Values as messages, in chunks, and checked when they are read |
//! | `reactor`, `outbox` | A connection's I/O, without a change of thread for each message |
//! | `server`, `client` | The two ends |

mod client;
mod outbox;
mod reactor;
mod server;
mod wire;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use client::{Client, ConnectOptions, Device, DeviceState, Input, RemoteBuffer, RemoteExecutable};
pub use server::{DeviceLabel, Limits, Server, ServerOptions, Tls, Usage};
pub use wire::errors::status_code;

/// The messages and stubs of `proto/tandem/v1`.
#[allow(clippy::all, rustdoc::all)]
pub mod proto {
    tonic::include_proto!("tandem.v1");

    pub(crate) const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");
}

/// One call's panic must not take the lock from the others. No update here leaves its data half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
