use std::sync::Mutex;

use tandem_tensor::Budget;

use super::*;

fn pool_of(threads: usize) -> &'static Pool {
    Box::leak(Box::new(Pool::new(threads)))
}

/// Runs one task on each of a pool's threads: none starts before all have been claimed.
fn on_every_thread(pool: &'static Pool, scratch_bytes: usize, task: &Task) {
    let threads = pool.shares.len();
    let claimed = AtomicUsize::new(0);
    let together = |index, scratch| {
        claimed.fetch_add(1, SeqCst);
        while claimed.load(SeqCst) < threads {
            pool.wake(threads);
            thread::yield_now();
        }
        task(index, scratch);
    };
    assert!(pool.run(Job { task: &together, tasks: threads, threads, scratch_bytes }, &mut Scratch::default()));
}

#[test]
fn a_panic_reaches_the_caller_after_all_have_left_and_the_pool_goes_on() {
    let pool = pool_of(3);
    // Task 0 is the caller's.
    for failing in [&[1][..], &[0], &[0, 2], &[1, 2]] {
        let finished = AtomicUsize::new(0);
        let task = |index, _| {
            assert!(!failing.contains(&index), "planted");
            if index > 0 {
                thread::sleep(Duration::from_millis(20));
            }
            finished.fetch_add(1, SeqCst);
        };
        let panic = catch_unwind(AssertUnwindSafe(|| on_every_thread(pool, 0, &task))).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&"planted"));
        assert_eq!(finished.load(SeqCst), 3 - failing.len());
        on_every_thread(pool, 0, &|_, _| {});
    }
}

#[test]
fn large_scratch_counts_for_the_caller() {
    const BYTES: usize = 2 * WORKER_SCRATCH_BYTES;
    let pool = pool_of(3);
    let starts = Mutex::new(Vec::new());
    let note = |_, scratch: *mut u8| starts.lock().unwrap().push(scratch.addr());
    assert_eq!(Budget::new(3 * BYTES - 1, 0).spend(|| on_every_thread(pool, BYTES, &note)), None);
    assert_eq!(Budget::new(3 * BYTES, 0).spend(|| on_every_thread(pool, BYTES, &note)), Some(()));
    let mut starts = starts.into_inner().unwrap();
    starts.sort_unstable();
    assert_eq!([starts[1] - starts[0], starts[2] - starts[1]], [BYTES; 2]);
}

#[cfg(unix)]
#[test]
fn a_forked_child_gets_workers_of_its_own() {
    on_every_thread(Pool::of_process(), 0, &|_, _| {});
    // As if the fork caught a worker looking at a job. No other test here uses this pool.
    Pool::of_process().inside.fetch_add(1, SeqCst);
    // SAFETY: the child runs only the pool and the allocator, which the C library keeps usable, and never returns.
    let status = unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(30);
            let outcome = catch_unwind(|| on_every_thread(Pool::of_process(), 0, &|_, _| {}));
            libc::_exit(outcome.is_err().into());
        }
        let mut status = -1;
        libc::waitpid(child, &mut status, 0);
        status
    };
    Pool::of_process().inside.fetch_sub(1, SeqCst);
    assert_eq!(status, 0);
}
