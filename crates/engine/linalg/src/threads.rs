//! Sharing work with threads that the caller owns.

use std::sync::Mutex;

use tandem_tensor::{Budget, current_meter, meter_this_thread};

/// Shorter jobs are not worth listing their parts.
const SHARED_NANOSECONDS: usize = 5_000;
/// Strips are a multiple of this wide, which is whole vectors.
const STRIP_UNIT: usize = 16;

pub trait Threads {
    /// Runs every task below `tasks` once. Together they take about `nanoseconds`. A task's panic is raised here.
    fn for_each(&mut self, tasks: usize, nanoseconds: usize, task: &(dyn Fn(usize) + Sync));
}

/// The calling thread and no other.
pub struct Alone;

impl Threads for Alone {
    fn for_each(&mut self, tasks: usize, _: usize, task: &(dyn Fn(usize) + Sync)) {
        (0..tasks).for_each(task);
    }
}

/// Runs the job on each part. The memory that it takes counts for the caller's meter.
pub(crate) fn share<P: Send>(
    threads: &mut dyn Threads,
    parts: impl Iterator<Item = P>,
    nanoseconds: usize,
    job: impl Fn(P) + Sync,
) {
    if nanoseconds < SHARED_NANOSECONDS {
        return parts.for_each(job);
    }
    let parts: Vec<_> = parts.map(|part| Mutex::new(Some(part))).collect();
    let meter = current_meter();
    threads.for_each(parts.len(), nanoseconds, &|task| {
        let part = parts[task].lock().ok().and_then(|mut part| part.take()).expect("each task runs once");
        let Some(meter) = &meter else { return job(part) };
        // Spending a budget puts the thread's own meter back afterwards.
        Budget::new(usize::MAX, 0).spend(|| {
            meter_this_thread(meter.clone());
            job(part);
        });
    });
}

/// The width that cuts `columns` into an even number of strips, none wider than `widest`.
pub(crate) fn strip_width(columns: usize, widest: usize) -> usize {
    let strips = columns.div_ceil(widest).max(1).next_multiple_of(2);
    columns.div_ceil(strips).next_multiple_of(STRIP_UNIT).max(2 * STRIP_UNIT)
}

/// A rough time for so many multiplications in matrix products.
pub(crate) fn product_nanoseconds<T>(dimensions: [usize; 3]) -> usize {
    dimensions.into_iter().fold(size_of::<T>(), usize::saturating_mul) / 128
}
