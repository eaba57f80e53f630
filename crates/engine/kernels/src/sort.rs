//! The order that sorts each row.

use std::slice;

use crate::context::{Operands, TASK_NANOSECONDS};
use crate::{Context, Kernel, Reach};

/// A stable sort by unsigned keys, the first deciding. Operands: each key as `[rows, length]`, then the output, which
/// gets the flat `i64` offsets of the `keep` least elements of each row.
pub struct ArgSort {
    /// The bytes of each key: 4 or 8.
    pub key_sizes: Vec<usize>,
    pub rows: usize,
    /// Fits 32 bits.
    pub length: usize,
    pub keep: usize,
}

/// From this length, counting passes beat comparisons.
const RADIX_LENGTH: usize = 256;

fn least<T: Copy>(entries: &mut [T], keep: usize, order: impl Fn(&T, &T) -> std::cmp::Ordering + Copy) {
    if keep < entries.len() {
        entries.select_nth_unstable_by(keep, order);
    }
    entries[..keep].sort_unstable_by(order);
}

/// A stable sort by the high halves.
fn radix_sort<'a>(mut entries: &'a mut [u64], mut spare: &'a mut [u64]) {
    let digit = |entry: u64, pass: usize| usize::from((entry >> (32 + 8 * pass)) as u8);
    let mut counts = [[0u32; 256]; 4];
    for &entry in entries.iter() {
        (0..4).for_each(|pass| counts[pass][digit(entry, pass)] += 1);
    }
    for (pass, places) in counts.iter_mut().enumerate() {
        places.iter_mut().fold(0, |start, place| start + std::mem::replace(place, start));
        for &entry in entries.iter() {
            let place = &mut places[digit(entry, pass)];
            spare[*place as usize] = entry;
            *place += 1;
        }
        std::mem::swap(&mut entries, &mut spare);
    }
}

impl ArgSort {
    fn row_nanoseconds(&self) -> usize {
        self.length * (2 + self.keep.max(1).ilog2() as usize)
    }

    /// # Safety
    /// As for [`Kernel::run`], and `scratch` is two words for each element of a row, which no other task has.
    unsafe fn row(&self, row: usize, operands: &Operands, scratch: *mut u64) {
        let length = self.length;
        let start = row * length;
        // SAFETY: every key holds this row, and the output has `keep` places for it.
        unsafe {
            let key = |which: usize, at: u64| match self.key_sizes[which] {
                4 => u64::from(*operands.get::<u32>(which).add(start + at as usize)),
                _ => *operands.get::<u64>(which).add(start + at as usize),
            };
            let out = operands.get::<u64>(self.key_sizes.len()).add(row * self.keep);
            let out = slice::from_raw_parts_mut(out, self.keep);
            let words = slice::from_raw_parts_mut(scratch, 2 * length);
            if self.key_sizes == [4] {
                // An entry is a key above its position, so equal keys keep their order.
                let (entries, spare) = words.split_at_mut(length);
                let keys = operands.get::<u32>(0).add(start);
                (0..length).for_each(|at| entries[at] = u64::from(*keys.add(at)) << 32 | at as u64);
                match length >= RADIX_LENGTH && self.keep > length / 2 {
                    true => radix_sort(entries, spare),
                    false => least(entries, self.keep, u64::cmp),
                }
                out.iter_mut().zip(entries).for_each(|(out, entry)| *out = start as u64 + (*entry & 0xffff_ffff));
            } else {
                let entries = words.as_chunks_mut::<2>().0;
                entries.iter_mut().zip(0..).for_each(|(entry, at)| *entry = [key(0, at), at]);
                least(entries, self.keep, |a, b| {
                    let mut later = (1..self.key_sizes.len()).map(|which| key(which, a[1]).cmp(&key(which, b[1])));
                    a[0].cmp(&b[0]).then_with(|| later.find(|order| order.is_ne()).unwrap_or(a[1].cmp(&b[1])))
                });
                out.iter_mut().zip(entries).for_each(|(out, entry)| *out = start as u64 + entry[1]);
            }
        }
    }
}

impl Kernel for ArgSort {
    unsafe fn run(&self, operands: &[*mut u8], context: &mut Context) {
        let operands = Operands(operands);
        let each = TASK_NANOSECONDS.div_ceil(self.row_nanoseconds());
        let scratch_bytes = 2 * self.length * size_of::<u64>();
        context.for_each_with_scratch(self.rows.div_ceil(each), self.nanoseconds(), scratch_bytes, |task, scratch| {
            for row in task * each..((task + 1) * each).min(self.rows) {
                // SAFETY: each task has rows of its own.
                unsafe { self.row(row, &operands, scratch.cast()) }
            }
        });
    }

    fn reach(&self) -> Vec<Reach> {
        let key = |(operand, &size): (usize, &usize)| Reach::dense(operand, size, &[self.rows, self.length]);
        let order = Reach::dense(self.key_sizes.len(), size_of::<i64>(), &[self.rows, self.keep]).written();
        self.key_sizes.iter().enumerate().map(key).chain([order]).collect()
    }

    fn nanoseconds(&self) -> usize {
        self.rows * self.row_nanoseconds()
    }
}
