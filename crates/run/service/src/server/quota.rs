//! Things that a server has only so much of: memory, streams, sessions and connections.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use tandem_ir::{Diagnostic, ErrorKind, Result};
use tandem_tensor::Meter;

use crate::lock;

#[derive(Clone)]
pub(super) struct Quota {
    limit: u64,
    used: Arc<AtomicU64>,
}

/// A part of a quota, given back when it is dropped.
pub(super) struct Share {
    quota: Quota,
    amount: u64,
}

impl Quota {
    pub(super) fn new(limit: u64) -> Self {
        Self { limit, used: Arc::default() }
    }

    pub(super) fn limit(&self) -> u64 {
        self.limit
    }

    pub(super) fn used(&self) -> u64 {
        self.used.load(SeqCst)
    }

    pub(super) fn take(&self, amount: u64) -> Option<Share> {
        let mut share = Share { quota: self.clone(), amount: 0 };
        share.resize(amount).then_some(share)
    }
}

impl Share {
    /// Shrinking never fails.
    fn resize(&mut self, amount: u64) -> bool {
        let resized = |used: u64| (used - self.amount).checked_add(amount).filter(|&used| used <= self.quota.limit);
        let fits = self.quota.used.fetch_update(SeqCst, SeqCst, resized).is_ok();
        if fits {
            self.amount = amount;
        }
        fits
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.resize(0);
    }
}

pub(super) fn server_is_full(bytes: u64, total: &Quota) -> Diagnostic {
    let message = format!("this needs {bytes} bytes, but the server has too little left of its {}", total.limit);
    Diagnostic::new(ErrorKind::OutOfMemory, message)
        .help("free buffers, try again later, or raise the server's `Limits::total_memory`")
}

/// The memory of one call. It holds, of the server's, the more of what the call has reserved and what it uses.
pub(super) struct Account {
    limit: u64,
    state: Mutex<State>,
}

struct State {
    used: u64,
    reserved: u64,
    /// `None` once the account is closed.
    share: Option<Share>,
    refusal: Option<Diagnostic>,
}

impl Account {
    pub(super) fn new(limit: u64, total: &Quota) -> Self {
        Self { limit, state: Mutex::new(State { used: 0, reserved: 0, share: total.take(0), refusal: None }) }
    }

    fn hold(&self, state: &mut State, used: u64, reserved: u64) -> Result<()> {
        let bytes = used.max(reserved);
        if let Some(share) = &mut state.share {
            if bytes > self.limit {
                let message = format!("this needs {bytes} bytes, and the server's limit for one run is {}", self.limit);
                return Err(
                    Diagnostic::new(ErrorKind::OutOfMemory, message).help("raise the server's `Limits::run_memory`")
                );
            } else if !share.resize(bytes) {
                return Err(server_is_full(bytes, &share.quota));
            }
        }
        (state.used, state.reserved) = (used, reserved);
        Ok(())
    }

    /// Sets memory aside, so that other calls cannot take it while this one is under way.
    pub(super) fn reserve(&self, bytes: u64) -> Result<()> {
        let state = &mut *lock(&self.state);
        self.hold(state, state.used, bytes)
    }

    /// Counts memory that is not a tensor's, until the account is closed.
    pub(super) fn charge(&self, bytes: u64) -> Result<()> {
        let state = &mut *lock(&self.state);
        self.hold(state, state.used.saturating_add(bytes), state.reserved)
    }

    pub(super) fn used(&self) -> u64 {
        lock(&self.state).used
    }

    /// Why a tensor was refused, if one was.
    pub(super) fn refusal(&self) -> Option<Diagnostic> {
        lock(&self.state).refusal.clone()
    }

    /// Whoever keeps tensors of this call from now on has to count them.
    pub(super) fn close(&self) {
        lock(&self.state).share = None;
    }
}

impl Meter for Account {
    fn take(&self, bytes: usize) -> bool {
        self.charge(bytes as u64).map_err(|refusal| lock(&self.state).refusal = Some(refusal)).is_ok()
    }

    fn give_back(&self, bytes: usize) {
        let state = &mut *lock(&self.state);
        self.hold(state, state.used - bytes as u64, state.reserved).expect("less always fits");
    }
}
