//! Lets the embedding language stop a run, for which the C API has no call.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use tandem::HostError;

/// Looking may take a lock, such as Python's, that another thread is slow to give up.
pub(crate) const INTERVAL: Duration = Duration::from_millis(50);

type Check = fn() -> Result<(), HostError>;

static CHECK: OnceLock<Check> = OnceLock::new();

/// From now on, each run calls `check` on its caller's thread a few times a second, and ends if that fails.
pub fn watch_for_interrupts(check: Check) {
    CHECK.get_or_init(|| check);
}

pub(crate) fn check() -> Result<(), HostError> {
    CHECK.get().map_or(Ok(()), |check| check())
}

/// Like [`check`], but cheap enough to call all the time.
pub(crate) fn paced() -> impl FnMut() -> Result<(), HostError> {
    let mut checked = None;
    move || {
        if checked.get_or_insert_with(Instant::now).elapsed() < INTERVAL {
            return Ok(());
        }
        checked = None;
        check()
    }
}
