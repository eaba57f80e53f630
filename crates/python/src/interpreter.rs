//! Leaving Python for a long job and coming back, in a way that Ctrl-C and the interpreter's exit can cut short.
//!
//! Once Python has begun to finalize, it kills any other thread that asks for the GIL, which Rust's frames do not
//! survive. So just before that, [`stop_other_threads`] ends the jobs of daemon threads with `SystemExit`.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, OnceLock};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use pyo3::exceptions::PySystemExit;
use pyo3::prelude::*;
use tandem::{Error, ErrorKind};

use crate::errors::raise;

/// Looking for a signal takes the GIL, which another thread may be slow to give up.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);
/// How long the exit waits for a job that is in a slow op or a slow callback.
const EXIT_WAIT: Duration = Duration::from_secs(1);
/// As much as a main thread has, since the passes recurse over nested regions.
const STACK_BYTES: usize = 8 << 20;

static JOBS: AtomicUsize = AtomicUsize::new(0);
static EXITING_THREAD: OnceLock<ThreadId> = OnceLock::new();
static EXIT_HAS_GONE_ON: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// It belongs to the thread, since one call may be many short runs.
    static LAST_SIGNAL_CHECK: Cell<Instant> = Cell::new(Instant::now());
}

fn another_thread_exits() -> bool {
    EXITING_THREAD.get().is_some_and(|&exiting| exiting != thread::current().id())
}

/// A thread that the exit has not waited for must never ask for the GIL again.
fn sleep_if_left_behind() {
    while EXIT_HAS_GONE_ON.load(SeqCst) && another_thread_exits() {
        thread::park();
    }
}

/// For `atexit`.
#[pyfunction]
pub(crate) fn stop_other_threads(py: Python) {
    EXITING_THREAD.get_or_init(|| thread::current().id());
    let start = Instant::now();
    while JOBS.load(SeqCst) > 0 && start.elapsed() < EXIT_WAIT {
        py.detach(|| thread::sleep(Duration::from_millis(1)));
    }
    EXIT_HAS_GONE_ON.store(true, SeqCst);
}

/// Counts in [`JOBS`] while it lives.
struct Job;

impl Job {
    fn begin() -> PyResult<Self> {
        if another_thread_exits() {
            return Err(PySystemExit::new_err(()));
        }
        JOBS.fetch_add(1, SeqCst);
        Ok(Self)
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        JOBS.fetch_sub(1, SeqCst);
    }
}

/// Does a job without the GIL.
pub(crate) fn released<T: Send>(py: Python, job: impl Send + FnOnce() -> tandem::Result<T>) -> PyResult<T> {
    let _counted = Job::begin()?;
    let result = py.detach(|| {
        let result = job();
        sleep_if_left_behind();
        result
    });
    result.map_err(raise)
}

/// Takes the GIL inside a job.
pub(crate) fn attached<T>(work: impl FnOnce(Python) -> PyResult<T>) -> PyResult<T> {
    if another_thread_exits() {
        sleep_if_left_behind();
        return Err(PySystemExit::new_err(()));
    }
    Python::attach(work)
}

/// Inside a job, fails if it is to stop. It is cheap enough to call often.
pub(crate) fn check_signals() -> PyResult<()> {
    if LAST_SIGNAL_CHECK.get().elapsed() > SIGNAL_INTERVAL {
        attached(|py| py.check_signals())?;
        LAST_SIGNAL_CHECK.set(Instant::now());
    }
    Ok(())
}

/// Like [`released`], for a job that never looks for signals, such as compiling.
///
/// It runs on another thread. After Ctrl-C the caller goes on at once, and that thread finishes unheeded.
pub(crate) fn interruptible<T: Send + 'static>(
    py: Python,
    job: impl Send + 'static + FnOnce() -> tandem::Result<T>,
) -> PyResult<T> {
    released(py, || {
        let (sender, receiver) = channel();
        let worker = thread::Builder::new().name("tandem-worker".into()).stack_size(STACK_BYTES);
        let worker = (worker.spawn(move || drop(sender.send(job()))))
            .map_err(|error| Error::new(ErrorKind::Unavailable, format!("cannot start a thread: {error}")))?;
        loop {
            match receiver.recv_timeout(SIGNAL_INTERVAL) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) => check_signals()
                    .map_err(|cause| Error::new(ErrorKind::Cancelled, "interrupted").caused_by(Arc::new(cause)))?,
                Err(RecvTimeoutError::Disconnected) => {
                    std::panic::resume_unwind(worker.join().expect_err("only a panic sends no result"))
                }
            }
        }
    })
}
