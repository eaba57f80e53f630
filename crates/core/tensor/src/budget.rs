//! A limit on the memory of one job.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::meter::{Meter, REFUSAL, current_meter, replace_meter};

/// A meter with a limit. What it grants also counts for the meter of the thread that made it.
pub struct Budget {
    limit: usize,
    outer: Option<Arc<dyn Meter>>,
    used: AtomicUsize,
    peak: AtomicUsize,
    /// What the last refused request would have brought the total to, or 0.
    refused: AtomicUsize,
}

impl Budget {
    /// `used` bytes are taken from the start, and never given back.
    pub fn new(limit: usize, used: usize) -> Arc<Self> {
        Arc::new(Self { limit, outer: current_meter(), used: used.into(), peak: used.into(), refused: 0.into() })
    }

    /// Runs a job with this as the thread's meter. None if this budget's refusal cut it short.
    pub fn spend<T>(self: &Arc<Self>, job: impl FnOnce() -> T) -> Option<T> {
        let before = replace_meter(Some(self.clone()));
        let outcome = catch_unwind(AssertUnwindSafe(job));
        replace_meter(before);
        match outcome {
            Ok(value) => Some(value),
            Err(cause) if cause.downcast_ref() == Some(&REFUSAL) && self.refused().is_some() => None,
            Err(cause) => resume_unwind(cause),
        }
    }

    /// The most bytes that were taken at once.
    pub fn peak(&self) -> usize {
        self.peak.load(Relaxed)
    }

    /// If a request was over the limit, the bytes that granting it would have come to.
    pub fn refused(&self) -> Option<usize> {
        Some(self.refused.load(Relaxed)).filter(|&bytes| bytes > 0)
    }
}

impl Meter for Budget {
    fn take(&self, bytes: usize) -> bool {
        let grow = |used: usize| used.checked_add(bytes).filter(|&total| total <= self.limit);
        match self.used.fetch_update(Relaxed, Relaxed, grow) {
            Err(used) => {
                self.refused.store(used.saturating_add(bytes), Relaxed);
                false
            }
            Ok(_) if self.outer.as_ref().is_some_and(|outer| !outer.take(bytes)) => {
                self.used.fetch_sub(bytes, Relaxed);
                false
            }
            Ok(used) => {
                self.peak.fetch_max(used + bytes, Relaxed);
                true
            }
        }
    }

    fn give_back(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Relaxed);
        if let Some(outer) = &self.outer {
            outer.give_back(bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Counted, ElementType, Tensor};

    #[test]
    fn what_is_freed_can_be_taken_again() {
        let budget = Budget::new(10_000, 1000);
        let job = || (0..5).for_each(|_| drop((Tensor::zeros(ElementType::F32, &[1000]), Counted::filled(500, 0u64))));
        assert_eq!(budget.spend(job), Some(()));
        assert_eq!((budget.peak(), budget.refused()), (9000, None));
        assert!(current_meter().is_none());
    }

    #[test]
    fn a_refusal_ends_the_job_of_the_budget_that_refused() {
        let outer = Budget::new(5000, 0);
        let inner = |limit| Budget::new(limit, 0).spend(|| Counted::filled(6000, 0u8).len());
        assert_eq!(outer.spend(|| inner(2000)), Some(None));
        assert_eq!(outer.refused(), None);
        assert_eq!(outer.spend(|| inner(9000)), None);
        assert_eq!(outer.refused(), Some(6000));
    }
}
