//! From when each buffer is live to the most that is live at once.

use tandem_ir::ValueId;

const BUFFERS_KEPT: usize = 10;

#[derive(Clone, Default)]
pub(super) struct Peak {
    pub bytes: u64,
    /// The largest buffers that are live then, with their sizes.
    pub largest: Vec<(u64, ValueId)>,
}

/// A buffer is live during the steps `start..end`.
pub(super) struct Life {
    pub value: ValueId,
    pub bytes: u64,
    pub start: usize,
    pub end: usize,
}

impl Peak {
    /// `inner` has an entry for each step: what the regions that run then need besides.
    pub fn of(lives: &[Life], inner: &[Option<&Peak>]) -> Self {
        let mut changes = vec![0i128; inner.len() + 1];
        for life in lives {
            changes[life.start] += i128::from(life.bytes);
            changes[life.end] -= i128::from(life.bytes);
        }
        let (mut live, mut most, mut when) = (0, 0, 0);
        for (step, (change, inner)) in changes.into_iter().zip(inner).enumerate() {
            live += change;
            let total = live + inner.map_or(0, |peak| i128::from(peak.bytes));
            if total > most {
                (most, when) = (total, step);
            }
        }
        let largest = inner.get(when).copied().flatten().map(|peak| peak.largest.clone()).unwrap_or_default();
        let mut peak = Self { bytes: u64::try_from(most).unwrap_or(u64::MAX), largest };
        peak.list(lives.iter().filter(|it| (it.start..it.end).contains(&when)).map(|it| (it.bytes, it.value)));
        peak
    }

    /// Adds to the largest buffers, but not to the sum.
    pub fn list(&mut self, buffers: impl Iterator<Item = (u64, ValueId)>) {
        self.largest.extend(buffers.filter(|&(bytes, _)| bytes > 0));
        self.largest.sort_by_key(|&(bytes, value)| (std::cmp::Reverse(bytes), value));
        self.largest.truncate(BUFFERS_KEPT);
    }
}
