//! A second thread for passes over large programs. What a pass gives never depends on whether it got one.

use std::thread;

use tandem_tensor::{current_meter, meter_this_thread};

/// Fewer ops take less time than is worth a thread.
const LARGE: usize = 20_000;

/// Runs two passes over a program of this many ops, at once if it is large.
pub fn both<A, B: Send>(ops: usize, first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    if ops < LARGE {
        return (first(), second());
    }
    thread::scope(|scope| {
        let second = scope.spawn(metered(second));
        (first(), second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// Makes a job for a new thread count its memory as this thread does.
pub fn metered<T>(job: impl FnOnce() -> T + Send) -> impl FnOnce() -> T + Send {
    let meter = current_meter();
    move || {
        meter.into_iter().for_each(meter_this_thread);
        job()
    }
}

/// Frees what a pass over this many ops leaves behind, without making the next pass wait.
pub fn discard(ops: usize, leftovers: impl Send + 'static) {
    if ops >= LARGE {
        // If no thread can be had, the closure is dropped here.
        _ = thread::Builder::new().spawn(move || drop(leftovers));
    }
}

/// Runs a job on a program of this many ops, if a check passes. If it is large they run at once, so the job has to end
/// even where the check fails.
pub fn checked<T, E: Send>(
    ops: usize,
    check: impl FnOnce() -> Result<(), E> + Send,
    job: impl FnOnce() -> Result<T, E>,
) -> Result<T, E> {
    if ops < LARGE {
        return check().and_then(|()| job());
    }
    let (outcome, verdict) = both(ops, job, check);
    verdict.and(outcome)
}
