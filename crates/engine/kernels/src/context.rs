//! What a caller brings to a kernel: working memory, and the choice between doing a job alone and sharing it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::pool::{Job, Pool, Task};
use crate::scratch::Scratch;

/// Shorter jobs stay on the caller's thread.
pub(crate) const PARALLEL_NANOSECONDS: usize = 4_000;
/// A job is cut into tasks of about this length.
pub(crate) const TASK_NANOSECONDS: usize = 2_500;
/// A caller starts or wakes workers only after this much work that they could have shared.
const WAKE_NANOSECONDS: usize = 150_000;

/// How many threads can run at once. A kernel may cut its work by this only where that changes no result.
pub(crate) fn cores() -> usize {
    // Asking takes tens of microseconds. Nobody waits for the answer, since a fork could catch a lock held.
    static CORES: AtomicUsize = AtomicUsize::new(0);
    if CORES.load(Relaxed) == 0 {
        CORES.store(std::thread::available_parallelism().map_or(1, usize::from), Relaxed);
    }
    CORES.load(Relaxed)
}

/// What one caller needs in order to run kernels.
pub struct Context {
    threads: usize,
    scratch: Scratch,
    /// Work done alone since workers were last woken.
    unshared_nanoseconds: usize,
}

impl Context {
    /// Uses at most this many threads, the caller's among them.
    pub fn new(threads: usize) -> Self {
        Self { threads, scratch: Scratch::default(), unshared_nanoseconds: 0 }
    }

    /// Runs every task below `tasks` once. Together they take about `nanoseconds`.
    #[inline]
    pub fn for_each(&mut self, tasks: usize, nanoseconds: usize, task: impl Fn(usize) + Sync) {
        self.for_each_with_scratch(tasks, nanoseconds, 0, |index, _| task(index));
    }

    /// Like `for_each`. A task has `scratch_bytes` to itself, which start on a cache line and hold any values.
    #[inline]
    pub(crate) fn for_each_with_scratch(
        &mut self,
        tasks: usize,
        nanoseconds: usize,
        scratch_bytes: usize,
        task: impl Fn(usize, *mut u8) + Sync,
    ) {
        if tasks < 2 || nanoseconds < PARALLEL_NANOSECONDS || !self.share(tasks, nanoseconds, scratch_bytes, &task) {
            let scratch = self.scratch.reserve(scratch_bytes);
            (0..tasks).for_each(|index| task(index, scratch));
        }
    }

    /// Does nothing, and says so, if there are no workers to be had.
    fn share(&mut self, tasks: usize, nanoseconds: usize, scratch_bytes: usize, task: &Task) -> bool {
        if self.threads < 2 || u32::try_from(tasks).is_err() {
            return false;
        }
        if Pool::existing().is_none_or(|pool| pool.is_short_of(self.threads)) {
            self.unshared_nanoseconds += nanoseconds;
            if self.unshared_nanoseconds >= WAKE_NANOSECONDS {
                self.unshared_nanoseconds = 0;
                Pool::of_process().wake(self.threads);
            }
        }
        let job = Job { task, tasks, threads: self.threads, scratch_bytes };
        Pool::existing().is_some_and(|pool| pool.run(job, &mut self.scratch))
    }
}

/// A kernel's operands, as its tasks share them.
pub(crate) struct Operands<'a>(pub &'a [*mut u8]);

// SAFETY: these are only addresses; each kernel argues that its tasks write different elements.
unsafe impl Sync for Operands<'_> {}

impl Operands<'_> {
    #[inline(always)]
    pub(crate) fn get<T>(&self, index: usize) -> *mut T {
        self.0[index].cast()
    }
}
