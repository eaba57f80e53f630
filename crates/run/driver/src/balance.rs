//! Deciding, from how long the halves wait, whether a thread for each has stopped paying.
//!
//! While neither half waits, two threads gain time. While both do, a message is on its way or its receiver has no core,
//! and that time is lost: on one thread, one half would be running.

use std::time::Duration;

/// Gains beyond this are forgotten, so that a change in the program or in the machine's load is soon noticed.
const MOST_CREDIT: Duration = Duration::from_millis(50);
/// The loss that is put up with. A wait is reported when it ends, so this is well above the longest one.
const OVERDRAFT: Duration = Duration::from_millis(25);

pub(crate) struct Balance {
    /// Until the overdraft is used up.
    left: Duration,
    /// The totals at the last look.
    elapsed: Duration,
    waited: Duration,
}

impl Balance {
    pub(crate) fn new() -> Self {
        Self { left: OVERDRAFT, elapsed: Duration::ZERO, waited: Duration::ZERO }
    }

    /// Takes the time since the halves parted, and the sum of both halves' waits in it.
    pub(crate) fn is_overdrawn(&mut self, elapsed: Duration, waited: Duration) -> bool {
        let left = (self.left + (elapsed - self.elapsed)).saturating_sub(waited - self.waited);
        *self = Self { left: left.min(OVERDRAFT + MOST_CREDIT), elapsed, waited };
        left.is_zero()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step takes 5 ms, in which the halves together wait for so many.
    fn steps_until_overdrawn(waits: impl IntoIterator<Item = u64>) -> Option<usize> {
        let mut balance = Balance::new();
        let (mut elapsed, mut waited) = (Duration::ZERO, Duration::ZERO);
        waits.into_iter().position(|wait| {
            elapsed += Duration::from_millis(5);
            waited += Duration::from_millis(wait);
            balance.is_overdrawn(elapsed, waited)
        })
    }

    #[test]
    fn halves_that_both_wait_move_back_however_long_they_overlapped() {
        assert_eq!(steps_until_overdrawn([10; 100]), Some(4));
        assert_eq!(steps_until_overdrawn([[0; 1000], [10; 1000]].concat()), Some(1014));
    }

    #[test]
    fn halves_stay_apart_while_one_of_them_works() {
        assert_eq!(steps_until_overdrawn([5; 1000]), None);
        // Waits are reported late, and losses alternate with gains.
        assert_eq!(steps_until_overdrawn([0, 0, 15].repeat(1000)), None);
        assert_eq!(steps_until_overdrawn([8, 8, 8, 0, 0].repeat(1000)), None);
    }
}
