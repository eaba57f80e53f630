//! Drives the machine in this process, with the host half on the caller's thread.

mod driver;
mod host;
mod overlap;
mod recording;
mod thread;

pub use driver::{Threading, run};
pub use host::{CancelToken, Host, HostCall, HostError, Progress};
pub use recording::{Recording, Tolerance};
