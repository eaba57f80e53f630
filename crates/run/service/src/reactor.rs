//! The I/O of one connection, driven by whichever thread is waiting for it.
//!
//! Handing each message to a tokio worker and back would cost more than the message itself. So a thread that waits for
//! one drives the connection's own single-threaded runtime, and leaves it again before it computes. When nobody has
//! waited for a tick, a keeper thread drives instead, so that pings and other calls are still answered.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::Notify;
use tokio::time::{Instant, Sleep};

/// How often a waiting thread looks at its limits, and the keeper at whether it is needed.
pub(crate) const TICK: Duration = Duration::from_millis(5);

/// Dropping it closes the connection.
pub(crate) struct Reactor {
    shared: Arc<Shared>,
    keeper: Thread,
    spinning: Spinning,
}

struct Shared {
    /// `None` only while it is dropped.
    runtime: Option<Runtime>,
    /// Threads that want to drive now.
    waiters: AtomicUsize,
    /// Whether any has since the keeper last looked.
    was_driven: AtomicBool,
    keeper_drives: AtomicBool,
    stopped: AtomicBool,
    /// Asks the keeper to stop driving.
    recall: Notify,
}

impl Reactor {
    pub(crate) fn new() -> io::Result<Self> {
        let shared = Arc::new(Shared {
            runtime: Some(Builder::new_current_thread().enable_all().build()?),
            waiters: AtomicUsize::new(0),
            was_driven: AtomicBool::new(false),
            keeper_drives: AtomicBool::new(false),
            stopped: AtomicBool::new(false),
            recall: Notify::new(),
        });
        let kept = shared.clone();
        let keeper = thread::Builder::new().name("tandem-io".into()).spawn(move || kept.keep())?;
        Ok(Self { shared, keeper: keeper.thread().clone(), spinning: Spinning::default() })
    }

    pub(crate) fn handle(&self) -> &Handle {
        self.shared.runtime().handle()
    }

    /// Drives the connection until the future is ready.
    pub(crate) fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let mut future = std::pin::pin!(future);
        self.wait_after(Vec::new(), |context| future.as_mut().poll(context))
    }

    /// Wakes the tasks that have something to write, and drives the connection until `poll` is ready.
    pub(crate) fn wait_after<T>(&self, mut writers: Vec<Waker>, mut poll: impl FnMut(&mut Context) -> Poll<T>) -> T {
        let (mut output, mut has_yielded) = (None, writers.is_empty());
        // Only what has just been written can have a quick answer.
        let mut spin_start = (!writers.is_empty() && self.spinning.is_worthwhile()).then(Instant::now);
        self.drive(&mut |context| {
            writers.drain(..).for_each(Waker::wake);
            if output.is_none() {
                let _ = poll(context).map(|ready| output = Some(ready));
            }
            if let Some(start) = spin_start.take() {
                let in_time = start.elapsed() < Spinning::LONGEST;
                if in_time && output.is_none() {
                    spin_start = Some(start);
                    // Has the runtime look at the socket without sleeping, and then poll this again.
                    let _ = std::pin::pin!(tokio::task::yield_now()).poll(context);
                } else {
                    self.spinning.record(in_time);
                }
            }
            // Even if there is no need to wait, the writers get their turn.
            match (std::mem::replace(&mut has_yielded, true), &output) {
                (true, Some(_)) => return Poll::Ready(()),
                (false, Some(_)) => context.waker().wake_by_ref(),
                (_, None) => {}
            }
            Poll::Pending
        });
        output.expect("the poll was ready")
    }

    fn drive(&self, poll: &mut dyn FnMut(&mut Context) -> Poll<()>) {
        if Handle::try_current().is_ok() {
            return self.wait_as_guest(poll);
        }
        let shared = &self.shared;
        shared.waiters.fetch_add(1, SeqCst);
        let _leave = Leave(shared);
        if shared.keeper_drives.load(SeqCst) {
            shared.recall.notify_one();
        }
        shared.runtime().block_on(poll_fn(poll));
    }

    /// A thread of some other runtime may not enter this one, so it sleeps while the keeper drives.
    fn wait_as_guest(&self, poll: &mut dyn FnMut(&mut Context) -> Poll<()>) {
        self.step_aside();
        let _context = self.handle().enter();
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        // The other runtime's budget for this task cannot be refilled while the task blocks.
        let mut unlimited = std::pin::pin!(tokio::task::unconstrained(poll_fn(poll)));
        while unlimited.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
            thread::park();
        }
    }

    /// Wakes a task, and sees to it that the task runs now.
    pub(crate) fn run_woken(&self, task: Waker) {
        if self.shared.keeper_drives.load(SeqCst) || Handle::try_current().is_ok() {
            return task.wake();
        }
        self.shared.runtime().block_on(async {
            // From inside the runtime, waking needs no system call.
            task.wake();
            tokio::task::yield_now().await;
        });
    }

    /// Has the keeper take over at once, because this thread will not wait again soon.
    pub(crate) fn step_aside(&self) {
        self.shared.was_driven.store(false, SeqCst);
        self.keeper.unpark();
    }

    pub(crate) fn ticker(&self) -> Ticker {
        let _context = self.handle().enter();
        Ticker(Box::pin(tokio::time::sleep(TICK)))
    }
}

impl Drop for Reactor {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
        self.shared.recall.notify_one();
        self.keeper.unpark();
    }
}

impl Shared {
    fn runtime(&self) -> &Runtime {
        self.runtime.as_ref().expect("the runtime lasts until the drop")
    }

    fn keep(&self) {
        while !self.stopped.load(SeqCst) {
            if self.was_driven.swap(false, SeqCst) || self.waiters.load(SeqCst) > 0 {
                thread::park_timeout(TICK);
                continue;
            }
            self.keeper_drives.store(true, SeqCst);
            self.runtime().block_on(async {
                while self.waiters.load(SeqCst) == 0 && !self.stopped.load(SeqCst) {
                    self.recall.notified().await;
                }
            });
            self.keeper_drives.store(false, SeqCst);
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // A plain drop would panic on a thread of another runtime.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

/// Whether to wait for an answer awake. Falling asleep and being woken costs as much as the rest of a round trip on
/// one machine. Where answers come later, or the other end needs this core, spinning is tried ever more rarely.
#[derive(Default)]
struct Spinning {
    /// Waits to sleep through before the next try.
    skips: AtomicUsize,
    /// How many to skip after a try that fails.
    penalty: AtomicUsize,
}

impl Spinning {
    const LONGEST: Duration = Duration::from_micros(100);
    const MOST_SKIPS: usize = 256;

    fn is_worthwhile(&self) -> bool {
        self.skips.fetch_update(Relaxed, Relaxed, |skips| skips.checked_sub(1)).is_err()
    }

    fn record(&self, in_time: bool) {
        let penalty = self.penalty.load(Relaxed);
        if in_time {
            self.penalty.store(penalty / 2, Relaxed);
        } else {
            self.skips.store(penalty, Relaxed);
            self.penalty.store((2 * penalty + 1).min(Self::MOST_SKIPS), Relaxed);
        }
    }
}

struct Leave<'a>(&'a Shared);

impl Drop for Leave<'_> {
    fn drop(&mut self) {
        self.0.was_driven.store(true, SeqCst);
        self.0.waiters.fetch_sub(1, SeqCst);
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Ends a wait once a [`TICK`]. One timer serves many waits, since setting one costs a system call.
pub(crate) struct Ticker(Pin<Box<Sleep>>);

impl Ticker {
    pub(crate) fn poll(&mut self, context: &mut Context) -> Poll<()> {
        self.0.as_mut().poll(context).map(|()| self.0.as_mut().reset(Instant::now() + TICK))
    }
}
