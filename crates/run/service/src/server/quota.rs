//! Things that a server has only so much of: memory, streams, sessions and connections.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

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
    pub(super) fn amount(&self) -> u64 {
        self.amount
    }

    /// Shrinking never fails.
    pub(super) fn resize(&mut self, amount: u64) -> bool {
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
