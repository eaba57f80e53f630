//! One stretch of memory for the large values that never leave a frame.
//!
//! A freed block joins its neighbours and serves a value of any size, so the frame touches little more than is live at
//! once. When the frame ends, its stretch waits for the next frame, which then takes no page faults.

use std::ops::Range;
use std::sync::Mutex;

use memmap2::{MmapMut, MmapOptions};
use tandem_tensor::Charge;

use super::memory::Address;

const LINE_BYTES: usize = 64;
/// Blocks whose sizes are powers of two would otherwise compete for the same sets of the cache.
const STAGGER_BYTES: usize = 5 * LINE_BYTES;
/// Only address space is taken for a stretch, until it is touched.
const SMALLEST_STRETCH: usize = 64 << 20;
const LARGEST_STRETCH: usize = 64 << 30;
/// The start of a stretch has small pages, so that a small program does not pay for clearing a huge one.
const SMALL_PAGES_BYTES: usize = 2 << 20;
/// No more than this waits for later frames, in no more stretches.
const KEPT_BYTES: usize = 512 << 20;
const KEPT_STRETCHES: usize = 16;

struct Stretch {
    _memory: MmapMut,
    first: Address,
    length: usize,
    /// How much of it any frame has used.
    touched: usize,
}

/// The latest comes last. Nobody waits for the lock, since a fork could catch it held.
static KEPT: Mutex<Vec<Stretch>> = Mutex::new(Vec::new());

impl Stretch {
    fn of_at_least(bytes: usize) -> Option<Self> {
        let kept = KEPT.try_lock().ok().and_then(|mut kept| {
            let at = kept.iter().rposition(|stretch| stretch.length >= bytes)?;
            Some(kept.remove(at))
        });
        kept.or_else(|| {
            let length = bytes.max(SMALLEST_STRETCH).next_power_of_two();
            let mut memory = MmapOptions::new().len(length).no_reserve_swap().map_anon().ok()?;
            // Small pages do as well, only more slowly.
            #[cfg(target_os = "linux")]
            let _ = memory.advise_range(memmap2::Advice::HugePage, SMALL_PAGES_BYTES, length - SMALL_PAGES_BYTES);
            Some(Self { first: Address(memory.as_mut_ptr()), _memory: memory, length, touched: 0 })
        })
    }

    fn keep(self) {
        let Ok(mut kept) = KEPT.try_lock() else { return };
        kept.extend(Some(self).filter(|stretch| stretch.touched <= KEPT_BYTES));
        while kept.len() > KEPT_STRETCHES || kept.iter().map(|stretch| stretch.touched).sum::<usize>() > KEPT_BYTES {
            kept.remove(0);
        }
    }
}

/// Bytes of a heap that nothing else has, until they are given back. They start on a cache line, and hold any values.
pub struct Block(Range<usize>);

pub struct Heap {
    /// What the frame's values could come to, if none were ever freed.
    capacity: usize,
    /// Taken for the first block.
    stretch: Option<Stretch>,
    /// In order, apart from each other, and all below `top`.
    holes: Vec<Range<usize>>,
    top: usize,
    /// The highest that the top has been, all of which counts against a limit on memory.
    charged: usize,
    charges: Vec<Charge>,
}

fn block_bytes(bytes: usize) -> usize {
    bytes.next_multiple_of(LINE_BYTES) + STAGGER_BYTES
}

impl Heap {
    /// For values of these sizes.
    pub fn new(sizes: impl Iterator<Item = usize>) -> Self {
        let capacity = sizes.map(block_bytes).fold(0, usize::saturating_add).min(LARGEST_STRETCH);
        Self { capacity, stretch: None, holes: Vec::new(), top: 0, charged: 0, charges: Vec::new() }
    }

    /// The smallest hole that is large enough, or else new memory. `None` if there is no room.
    pub fn take(&mut self, bytes: usize) -> Option<(Block, *mut u8)> {
        let length = block_bytes(bytes);
        if self.stretch.is_none() {
            self.stretch = Stretch::of_at_least(self.capacity);
        }
        let stretch = self.stretch.as_mut()?;
        let fitting = (0..self.holes.len()).filter(|&at| self.holes[at].len() >= length);
        let start = if let Some(at) = fitting.min_by_key(|&at| self.holes[at].len()) {
            let start = self.holes[at].start;
            self.holes[at].start += length;
            if self.holes[at].is_empty() {
                self.holes.remove(at);
            }
            start
        } else {
            let end = Some(self.top + length).filter(|&end| end <= stretch.length)?;
            if end > self.charged {
                self.charges.push(Charge::new(end - self.charged));
                self.charged = end;
                stretch.touched = stretch.touched.max(end);
            }
            std::mem::replace(&mut self.top, end)
        };
        Some((Block(start..start + length), stretch.first.0.wrapping_add(start)))
    }

    pub fn give_back(&mut self, Block(mut hole): Block) {
        let mut at = self.holes.partition_point(|other| other.start < hole.start);
        if self.holes.get(at).is_some_and(|next| next.start == hole.end) {
            hole.end = self.holes.remove(at).end;
        }
        if at > 0 && self.holes[at - 1].end == hole.start {
            at -= 1;
            hole.start = self.holes.remove(at).start;
        }
        if hole.end == self.top {
            self.top = hole.start;
        } else {
            self.holes.insert(at, hole);
        }
    }

    /// If no block is in use, lets another frame have the memory.
    pub fn rest(&mut self) {
        if let Some(stretch) = self.stretch.take_if(|_| self.top == 0) {
            self.charges.clear();
            self.charged = 0;
            stretch.keep();
        }
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        self.top = 0;
        self.rest();
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_pcg::Pcg64;

    use super::*;

    #[test]
    fn blocks_never_overlap_and_all_of_them_join_again() {
        let mut random = Pcg64::seed_from_u64(0);
        let mut heap = Heap::new([1 << 20].into_iter());
        let mut blocks: Vec<Block> = Vec::new();
        for _ in 0..5000 {
            if blocks.len() > random.random_range(0..40) {
                heap.give_back(blocks.swap_remove(random.random_range(0..blocks.len())));
                continue;
            }
            let bytes = random.random_range(1..100_000);
            let (new, address) = heap.take(bytes).unwrap();
            assert!(new.0.len() >= bytes && address.addr().is_multiple_of(LINE_BYTES));
            assert!(blocks.iter().all(|old| old.0.end <= new.0.start || new.0.end <= old.0.start));
            blocks.push(new);
        }
        blocks.into_iter().for_each(|block| heap.give_back(block));
        assert!(heap.top == 0 && heap.holes.is_empty());
    }

    #[test]
    fn a_block_beyond_the_stretch_is_refused() {
        assert!(Heap::new([1].into_iter()).take(2 * LARGEST_STRETCH).is_none());
    }
}
