//! Threads for large kernels: workers that spin and then park, beside a caller that takes whatever they leave.
//!
//! Each thread starts on a share of its own, so that it meets the same memory on every trip of a loop, and then takes
//! from the far end of the others'. Nobody waits for a worker that has not started.

use std::cell::UnsafeCell;
use std::hint::spin_loop;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::*};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

/// Shorter jobs stay on the caller's thread.
const PARALLEL_NANOSECONDS: usize = 4_000;
/// A job is cut into tasks of about this length.
pub(crate) const TASK_NANOSECONDS: usize = 2_500;
/// A caller starts or wakes workers only after this much work that they could have shared.
const WAKE_NANOSECONDS: usize = 150_000;
const SPIN: Duration = Duration::from_micros(200);

/// A thread's working memory.
#[derive(Default)]
pub(crate) struct Scratch(Vec<CachePadded<[u8; 64]>>);

impl Scratch {
    /// At least `bytes`, starting on a cache line.
    #[inline]
    pub(crate) fn reserve(&mut self, bytes: usize) -> *mut u8 {
        let lines = bytes.div_ceil(size_of::<CachePadded<[u8; 64]>>());
        if self.0.len() < lines {
            self.0.resize(lines, CachePadded::new([0; 64]));
        }
        self.0.as_mut_ptr().cast()
    }
}

/// What one caller needs in order to run kernels.
pub struct Context {
    threads: usize,
    scratch: Scratch,
    /// Work done alone since workers were last woken.
    unshared_nanoseconds: usize,
}

type Task<'a> = dyn Fn(usize, &mut Scratch) + Sync + 'a;

impl Context {
    /// Uses at most this many threads, the caller's among them.
    pub fn new(threads: usize) -> Self {
        Self { threads, scratch: Scratch::default(), unshared_nanoseconds: 0 }
    }

    /// Runs every task below `tasks` once. Together they take about `nanoseconds`.
    #[inline]
    pub(crate) fn for_each(&mut self, tasks: usize, nanoseconds: usize, task: impl Fn(usize, &mut Scratch) + Sync) {
        if tasks < 2 || nanoseconds < PARALLEL_NANOSECONDS || !self.share(tasks, nanoseconds, &task) {
            (0..tasks).for_each(|index| task(index, &mut self.scratch));
        }
    }

    fn share(&mut self, tasks: usize, nanoseconds: usize, task: &Task) -> bool {
        static POOL: OnceLock<Pool> = OnceLock::new();
        if self.threads < 2 || u32::try_from(tasks).is_err() {
            return false;
        }
        if POOL.get().is_none_or(|pool| pool.awake.load(Relaxed) + 1 < self.threads.min(pool.shares.len())) {
            self.unshared_nanoseconds += nanoseconds;
            if self.unshared_nanoseconds >= WAKE_NANOSECONDS {
                self.unshared_nanoseconds = 0;
                POOL.get_or_init(Pool::new).wake(self.threads);
            }
        }
        POOL.get().is_some_and(|pool| pool.run(self.threads, tasks, task, &mut self.scratch))
    }
}

/// What the caller tells workers.
struct Board {
    /// Odd while a job is open.
    epoch: AtomicUsize,
    threads: AtomicUsize,
    task: UnsafeCell<Option<*const Task<'static>>>,
}

// SAFETY: `task` is written only by the holder of `Pool::busy` while no job is open and no worker is inside.
unsafe impl Sync for Board {}
// SAFETY: the task that it points to is `Sync`.
unsafe impl Send for Board {}

struct Pool {
    busy: CachePadded<AtomicBool>,
    board: CachePadded<Board>,
    /// Workers that may be looking at the job.
    inside: CachePadded<AtomicUsize>,
    awake: CachePadded<AtomicUsize>,
    /// For each thread, its first unclaimed task in the low half and the end of its share in the high half.
    shares: Vec<CachePadded<AtomicU64>>,
    workers: Vec<OnceLock<Option<Thread>>>,
}

impl Pool {
    fn new() -> Self {
        let threads = thread::available_parallelism().map_or(1, usize::from);
        let board = Board { epoch: AtomicUsize::new(0), threads: AtomicUsize::new(0), task: UnsafeCell::new(None) };
        Self {
            busy: CachePadded::default(),
            board: CachePadded::new(board),
            inside: CachePadded::default(),
            awake: CachePadded::default(),
            shares: (0..threads).map(|_| CachePadded::default()).collect(),
            workers: (1..threads).map(|_| OnceLock::new()).collect(),
        }
    }

    fn wake(&'static self, threads: usize) {
        for (worker, index) in self.workers.iter().zip(1..threads) {
            let start = || thread::Builder::new().name("tandem-worker".into()).spawn(move || self.serve(index));
            // Without a worker, the caller does it all.
            if let Some(thread) = worker.get_or_init(|| Some(start().ok()?.thread().clone())) {
                thread.unpark();
            }
        }
    }

    /// Does nothing, and says so, if another caller has the workers.
    fn run(&self, threads: usize, tasks: usize, task: &Task, scratch: &mut Scratch) -> bool {
        if self.busy.swap(true, Acquire) {
            return false;
        }
        let threads = threads.min(self.shares.len()).min(tasks);
        for (index, share) in self.shares[..threads].iter().enumerate() {
            let bound = |index: usize| (tasks * index).div_ceil(threads) as u64;
            share.store(bound(index) | bound(index + 1) << 32, Relaxed);
        }
        // SAFETY: `busy` is ours and no job is open. The task is used only until `Open` is dropped.
        unsafe { *self.board.task.get() = Some(std::mem::transmute::<*const Task, *const Task<'static>>(task)) };
        self.board.threads.store(threads, Relaxed);
        self.board.epoch.store(self.board.epoch.load(Relaxed) + 1, Release);
        let _open = Open(self);
        self.work(0, threads, task, scratch);
        true
    }

    fn work(&self, me: usize, threads: usize, task: &Task, scratch: &mut Scratch) {
        for owner in (me..threads).chain(0..me) {
            let claim = |share: u64| {
                ((share as u32) < (share >> 32) as u32).then(|| if owner == me { share + 1 } else { share - (1 << 32) })
            };
            while let Ok(share) = self.shares[owner].fetch_update(Relaxed, Relaxed, claim) {
                task(if owner == me { share as u32 as usize } else { (share >> 32) as usize - 1 }, scratch);
            }
        }
    }

    fn serve(&self, me: usize) {
        let (mut scratch, mut seen) = (Scratch::default(), 0);
        loop {
            self.awake.fetch_add(1, Relaxed);
            let mut idle_since = None;
            for spins in 1usize.. {
                let epoch = self.board.epoch.load(Relaxed);
                if epoch % 2 == 1 && std::mem::replace(&mut seen, epoch) != epoch && self.join(me, epoch, &mut scratch)
                {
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
    fn join(&self, me: usize, epoch: usize, scratch: &mut Scratch) -> bool {
        self.inside.fetch_add(1, SeqCst);
        let open = self.board.epoch.load(SeqCst) == epoch;
        let threads = self.board.threads.load(Relaxed);
        if open && me < threads {
            // SAFETY: the job was open after this worker counted itself in, so its caller waits for it to leave.
            let task = unsafe { &*(*self.board.task.get()).expect("an open job has a task") };
            self.work(me, threads, task, scratch);
        }
        self.inside.fetch_sub(1, Release);
        me < threads
    }
}

/// Closes the job when dropped, and waits for the workers that joined it.
struct Open<'a>(&'a Pool);

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.0.board.epoch.fetch_add(1, SeqCst);
        let mut spins = 0usize;
        while self.0.inside.load(SeqCst) != 0 {
            spins += 1;
            if spins.is_multiple_of(4096) { thread::yield_now() } else { spin_loop() }
        }
        self.0.busy.store(false, Release);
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
