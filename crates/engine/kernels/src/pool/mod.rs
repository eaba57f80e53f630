//! Threads for large kernels: workers that spin and then park, beside a caller that takes whatever they leave.
//!
//! Each thread starts on a share of its own, so that it meets the same memory on every trip of a loop, and then takes
//! from the far end of the others'. Nobody waits for a worker that has not started. A task's panic is raised in the
//! caller, once every worker has left the job.

#[cfg(test)]
mod tests;

use std::any::Any;
use std::cell::UnsafeCell;
use std::hint::spin_loop;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize, Ordering::*};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use crossbeam_utils::atomic::AtomicCell;

use crate::scratch::{LINE_BYTES, Scratch};

const SPIN: Duration = Duration::from_micros(200);
/// A worker keeps this much scratch, which stays in its cache. For more it borrows the caller's, which is metered.
const WORKER_SCRATCH_BYTES: usize = 64 << 10;

/// Takes its index and its scratch.
pub(crate) type Task<'a> = dyn Fn(usize, *mut u8) + Sync + 'a;

type Panic = Box<dyn Any + Send>;

pub(crate) struct Job<'a> {
    pub task: &'a Task<'a>,
    /// Fits 32 bits.
    pub tasks: usize,
    /// The most that may take part, the caller among them.
    pub threads: usize,
    /// For each thread.
    pub scratch_bytes: usize,
}

/// A job as workers see it.
#[derive(Clone, Copy)]
struct Posting {
    task: *const Task<'static>,
    /// The caller's scratch, and the bytes from one thread's part to the next; those are 0 if workers use their own.
    scratch: *mut u8,
    scratch_stride: usize,
}

/// What the caller tells workers.
#[derive(Default)]
struct Board {
    /// Odd while a job is open.
    epoch: AtomicUsize,
    threads: AtomicUsize,
    posting: UnsafeCell<Option<Posting>>,
}

// SAFETY: `posting` is written only by the holder of `Pool::busy` while no job is open, and read only by workers that
// entered an open job, all of which leave before `busy` is released.
unsafe impl Sync for Board {}
// SAFETY: the task that it points to is `Sync`, and each thread keeps to its own part of the scratch.
unsafe impl Send for Board {}

/// The tasks of one thread that nobody has claimed: the first in the low half, and their end in the high half.
#[derive(Default)]
struct Share(AtomicU64);

impl Share {
    fn set(&self, first: usize, end: usize) {
        self.0.store(first as u64 | (end as u64) << 32, Relaxed);
    }

    /// The owner takes the first task, and the others the last.
    fn claim(&self, is_owner: bool) -> Option<usize> {
        let halves = |share: u64| (share as u32 as usize, (share >> 32) as usize);
        let shrink = |share: u64| {
            let (first, end) = halves(share);
            (first < end).then(|| if is_owner { share + 1 } else { share - (1 << 32) })
        };
        let (first, end) = halves(self.0.fetch_update(Relaxed, Relaxed, shrink).ok()?);
        Some(if is_owner { first } else { end - 1 })
    }
}

pub(crate) struct Pool {
    busy: CachePadded<AtomicBool>,
    board: CachePadded<Board>,
    /// Workers that may be looking at the job.
    inside: CachePadded<AtomicUsize>,
    awake: CachePadded<AtomicUsize>,
    /// A panic of a worker in the open job. The second box makes it one word, which needs no lock.
    panic: AtomicCell<Option<Box<Panic>>>,
    /// The caller's comes first.
    shares: Vec<CachePadded<Share>>,
    workers: Vec<OnceLock<Option<Thread>>>,
}

/// Null, or a pool that is never freed. No lock guards it, since a fork could catch that lock held.
static POOL: AtomicPtr<Pool> = AtomicPtr::new(std::ptr::null_mut());

/// A forked child has none of the workers, and their counts are frozen wherever they were. So it starts afresh.
#[cfg(unix)]
fn forget_pool_in_children() {
    extern "C" fn forget() {
        POOL.store(std::ptr::null_mut(), Relaxed);
    }
    // SAFETY: the handler only stores to an atomic, which is allowed after a fork.
    unsafe { libc::pthread_atfork(None, None, Some(forget)) };
}

impl Pool {
    pub(crate) fn existing() -> Option<&'static Self> {
        // SAFETY: `POOL` holds only null or a leaked pool, published after it was made.
        unsafe { POOL.load(Acquire).as_ref() }
    }

    pub(crate) fn of_process() -> &'static Self {
        Self::existing().unwrap_or_else(|| {
            #[cfg(unix)]
            forget_pool_in_children();
            let pool = Box::new(Self::new(crate::context::cores()));
            // If another thread was first, this pool never gets workers, and its few bytes are lost.
            _ = POOL.compare_exchange(std::ptr::null_mut(), Box::into_raw(pool), Release, Relaxed);
            Self::existing().expect("a pool was just published")
        })
    }

    fn new(threads: usize) -> Self {
        Self {
            busy: CachePadded::default(),
            board: CachePadded::default(),
            inside: CachePadded::default(),
            awake: CachePadded::default(),
            panic: AtomicCell::default(),
            shares: (0..threads).map(|_| CachePadded::default()).collect(),
            workers: (1..threads).map(|_| OnceLock::new()).collect(),
        }
    }

    /// Whether a caller that may use this many threads would gain by waking workers.
    pub(crate) fn is_short_of(&self, threads: usize) -> bool {
        self.awake.load(Relaxed) + 1 < threads.min(self.shares.len())
    }

    pub(crate) fn wake(&'static self, threads: usize) {
        for (worker, index) in self.workers.iter().zip(1..threads) {
            let start = || thread::Builder::new().name("tandem-worker".into()).spawn(move || self.serve(index));
            // Without a worker, the caller does it all.
            if let Some(thread) = worker.get_or_init(|| Some(start().ok()?.thread().clone())) {
                thread.unpark();
            }
        }
    }

    /// Does nothing, and says so, if another caller has the workers.
    pub(crate) fn run(&self, job: Job, scratch: &mut Scratch) -> bool {
        let threads = job.threads.min(self.shares.len()).min(job.tasks);
        let is_lent = job.scratch_bytes > WORKER_SCRATCH_BYTES;
        let scratch_stride = if is_lent { job.scratch_bytes.next_multiple_of(LINE_BYTES) } else { 0 };
        // The meter may refuse, so this comes before the pool is taken.
        let scratch = scratch.reserve(job.scratch_bytes.max(threads * scratch_stride));
        if self.busy.swap(true, Acquire) {
            return false;
        }
        let first_task = |thread: usize| (job.tasks * thread).div_ceil(threads);
        for (thread, share) in self.shares[..threads].iter().enumerate() {
            share.set(first_task(thread), first_task(thread + 1));
        }
        // SAFETY: only the lifetime changes, and nobody uses the task once `close` has returned.
        let task = unsafe { std::mem::transmute::<*const Task, *const Task<'static>>(job.task) };
        // SAFETY: `busy` is ours and no job is open.
        unsafe { *self.board.posting.get() = Some(Posting { task, scratch, scratch_stride }) };
        self.board.threads.store(threads, Relaxed);
        self.board.epoch.store(self.board.epoch.load(Relaxed) + 1, Release);

        let own_panic = self.work(0, threads, job.task, scratch);
        let workers_panic = self.close();
        if let Some(panic) = own_panic.or(workers_panic) {
            resume_unwind(panic);
        }
        true
    }

    /// Waits for the workers that joined the job, frees the pool, and gives their panic.
    fn close(&self) -> Option<Panic> {
        self.board.epoch.fetch_add(1, SeqCst);
        let mut spins = 0usize;
        while self.inside.load(SeqCst) != 0 {
            spins += 1;
            if spins.is_multiple_of(4096) { thread::yield_now() } else { spin_loop() }
        }
        let panic = self.panic.take();
        self.busy.store(false, Release);
        panic.map(|panic| *panic)
    }

    /// Runs tasks until none is left or one panics.
    fn work(&self, me: usize, threads: usize, task: &Task, scratch: *mut u8) -> Option<Panic> {
        let all = || {
            for owner in (me..threads).chain(0..me) {
                while let Some(index) = self.shares[owner].claim(owner == me) {
                    task(index, scratch);
                }
            }
        };
        catch_unwind(AssertUnwindSafe(all)).err()
    }

    fn serve(&self, me: usize) {
        let mut scratch = Scratch::default();
        let scratch = scratch.reserve(WORKER_SCRATCH_BYTES);
        let mut seen = 0;
        loop {
            self.awake.fetch_add(1, Relaxed);
            let mut idle_since = None;
            for spins in 1usize.. {
                let epoch = self.board.epoch.load(Relaxed);
                let is_new_job = epoch % 2 == 1 && std::mem::replace(&mut seen, epoch) != epoch;
                if is_new_job && self.join(me, epoch, scratch) {
                    idle_since = None;
                } else if !spins.is_multiple_of(512) {
                    spin_loop();
                } else if idle_since.get_or_insert_with(Instant::now).elapsed() < SPIN {
                    // Another half or replica may need this core.
                    thread::yield_now();
                } else {
                    break;
                }
            }
            self.awake.fetch_sub(1, Relaxed);
            thread::park();
        }
    }

    /// Helps with a job, and says whether it was meant to.
    fn join(&self, me: usize, epoch: usize, own_scratch: *mut u8) -> bool {
        self.inside.fetch_add(1, SeqCst);
        let is_open = self.board.epoch.load(SeqCst) == epoch;
        let threads = self.board.threads.load(Relaxed);
        if is_open && me < threads {
            // SAFETY: the job was open after this worker counted itself in, so its caller waits for it to leave.
            let posting = unsafe { *self.board.posting.get() }.expect("an open job is posted");
            // SAFETY: for the same reason, the task is alive.
            let task = unsafe { &*posting.task };
            let scratch = match posting.scratch_stride {
                0 => own_scratch,
                stride => posting.scratch.wrapping_add(me * stride),
            };
            if let Some(panic) = self.work(me, threads, task, scratch) {
                self.panic.store(Some(Box::new(panic)));
            }
        }
        self.inside.fetch_sub(1, Release);
        me < threads
    }
}
