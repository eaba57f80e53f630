//! The server's memory, and each call's account of it. Cached programs give way to whatever else needs the room.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, Weak};

use tandem_ir::{Diagnostic, ErrorKind, Result};
use tandem_machine::panic_text;
use tandem_tensor::{Meter, current_meter, meter_this_thread};

use super::Limits;
use super::cache::Cache;
use super::quota::{Quota, Share};
use crate::lock;

#[derive(Clone)]
pub(super) struct Memory {
    total: Quota,
    run_limit: u64,
    /// Weak, since its programs hold accounts.
    cache: Weak<Cache>,
}

impl Memory {
    pub(super) fn new(limits: &Limits, cache: &Arc<Cache>) -> Self {
        Self { total: Quota::new(limits.total_memory), run_limit: limits.run_memory, cache: Arc::downgrade(cache) }
    }

    /// With the cached programs.
    pub(super) fn used(&self) -> u64 {
        self.total.used()
    }

    pub(super) fn take(&self, bytes: u64) -> Result<Share> {
        loop {
            match self.total.take(bytes) {
                Some(share) => return Ok(share),
                None => self.make_room(bytes, bytes)?,
            }
        }
    }

    /// Forgets programs so that `more` bytes are free, for something that needs `needed` in all.
    fn make_room(&self, more: u64, needed: u64) -> Result<()> {
        let missing = more.saturating_sub(self.total.limit() - self.total.used());
        if missing == 0 || self.cache.upgrade().is_some_and(|cache| cache.forget(missing)) {
            return Ok(());
        }
        let limit = self.total.limit();
        let message = format!("this needs {needed} bytes, but the server has too little left of its {limit}");
        Err(Diagnostic::new(ErrorKind::OutOfMemory, message)
            .help("free buffers, try again later, or raise the server's `Limits::total_memory`"))
    }

    pub(super) fn open_account(&self) -> Arc<Account> {
        let state = State { used: 0, reserved: 0, share: self.total.take(0), refusal: None };
        Arc::new(Account { memory: self.clone(), state: Mutex::new(state) })
    }
}

/// The memory of one call or one compilation. It holds, of the server's, the more of what it has reserved and what it uses.
pub(super) struct Account {
    memory: Memory,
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
    /// `change` gives the new used and reserved bytes.
    fn hold(&self, change: impl Fn(&State) -> (u64, u64)) -> Result<()> {
        loop {
            let mut state = lock(&self.state);
            let (used, reserved) = change(&state);
            let (bytes, limit) = (used.max(reserved), self.memory.run_limit);
            if let Some(share) = &mut state.share {
                if bytes > limit {
                    let message = format!("this needs {bytes} bytes, and the server's limit for one run is {limit}");
                    return Err(Diagnostic::new(ErrorKind::OutOfMemory, message)
                        .help("raise the server's `Limits::run_memory`"));
                } else if !share.resize(bytes) {
                    let more = bytes - share.amount();
                    // The cache looks at accounts, so it is never called with one locked.
                    drop(state);
                    self.memory.make_room(more, bytes)?;
                    continue;
                }
            }
            (state.used, state.reserved) = (used, reserved);
            return Ok(());
        }
    }

    /// Sets memory aside, so that other calls cannot take it while this one is under way.
    pub(super) fn reserve(&self, bytes: u64) -> Result<()> {
        self.hold(|state| (state.used, bytes))
    }

    /// Counts memory that does not count itself, until the account is closed.
    pub(super) fn charge(&self, bytes: u64) -> Result<()> {
        self.hold(|state| (state.used.saturating_add(bytes), state.reserved))
    }

    pub(super) fn used(&self) -> u64 {
        lock(&self.state).used
    }

    /// Does work with this as the thread's meter. If the work fails after a refusal, the refusal is its error.
    pub(super) fn meter<T>(self: &Arc<Self>, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let outer = current_meter();
        meter_this_thread(self.clone());
        let result = catch_unwind(AssertUnwindSafe(work))
            .unwrap_or_else(|panic| Err(Diagnostic::internal(format!("a call panicked: {}", panic_text(&*panic)))));
        outer.into_iter().for_each(meter_this_thread);
        result.map_err(|error| match lock(&self.state).refusal.clone() {
            Some(refusal) => {
                let placed =
                    error.labels.iter().fold(refusal, |refusal, label| refusal.label(label.place.clone(), &label.text));
                error.notes.iter().fold(placed, Diagnostic::note)
            }
            None => error,
        })
    }

    pub(super) fn has_refused(&self) -> bool {
        lock(&self.state).refusal.is_some()
    }

    /// Whoever keeps tensors of this account from now on has to count them.
    pub(super) fn close(&self) {
        lock(&self.state).share = None;
    }
}

impl Meter for Account {
    fn take(&self, bytes: usize) -> bool {
        self.charge(bytes as u64).map_err(|refusal| lock(&self.state).refusal = Some(refusal)).is_ok()
    }

    fn give_back(&self, bytes: usize) {
        self.hold(|state| (state.used - bytes as u64, state.reserved)).expect("less always fits");
    }
}
