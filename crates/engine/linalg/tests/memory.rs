//! What the meter is told against what the allocator hands out.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::panic::resume_unwind;

use tandem_linalg::{Alone, Routine, Threads, Transform};
use tandem_tensor::ElementType::{C64, F32, I32};
use tandem_tensor::{Budget, Shape, Tensor};

/// For blocks too small to be metered.
const SLACK: isize = 16 << 10;

thread_local! {
    static HELD: Cell<isize> = const { Cell::new(0) };
    static PEAK: Cell<isize> = const { Cell::new(0) };
}

struct Measuring;

#[global_allocator]
static ALLOCATOR: Measuring = Measuring;

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for Measuring {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD.set(HELD.get() + layout.size() as isize);
        PEAK.set(PEAK.get().max(HELD.get()));
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        HELD.set(HELD.get() - layout.size() as isize);
        // SAFETY: as above.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[track_caller]
fn assert_metered(name: &str, job: impl FnOnce()) {
    let budget = Budget::new(usize::MAX, 0);
    let before = HELD.get();
    PEAK.set(before);
    budget.spend(job);
    let allocated = PEAK.get() - before;
    let metered = budget.peak() as isize;
    assert!(allocated <= metered + SLACK && metered <= 3 * allocated, "{name}: {allocated} bytes, {metered} metered");
}

fn transform(shape: &[usize]) {
    tandem_linalg::fft(&Tensor::zeros(C64, shape), Transform::Forward, shape).unwrap();
}

#[test]
fn transforms_count_their_plans_and_copies() {
    // A power of two, small factors, primes for Rader's and for Bluestein's algorithm, and products with them.
    for shape in [&[8192][..], &[6300], &[7681], &[4099], &[8219], &[2 * 4127], &[83 * 107], &[90, 100]] {
        assert_metered(&format!("{shape:?}"), || transform(shape));
    }
}

#[test]
fn plans_do_not_pile_up() {
    let held_after = |lengths: std::ops::Range<usize>| {
        lengths.for_each(|length| transform(&[length]));
        HELD.get()
    };
    let start = HELD.get();
    let some = held_after(500..570) - start;
    let more = held_after(290..500) - start;
    assert!(more <= some, "{some} bytes, then {more}");
}

#[test]
fn factorisations_count_their_copies_and_workspaces() {
    const SIZE: usize = 64;
    let values: Vec<f32> = (0..SIZE * SIZE).map(|at| (at * at % 101) as f32).collect();
    let operands = [Tensor::new(&[SIZE, SIZE], &values)];
    let [matrix, vector, pivots, info] = [(F32, &[SIZE, SIZE][..]), (F32, &[SIZE]), (I32, &[SIZE]), (I32, &[])]
        .map(|(ty, dims)| (ty, Shape::from(dims)));
    for (target, results) in [
        ("lapack_sgetrf_ffi", vec![&matrix, &pivots, &info]),
        ("lapack_sgeqrf_ffi", vec![&matrix, &vector]),
        ("lapack_ssyevd_ffi", vec![&matrix, &vector, &info]),
        ("lapack_sgesdd_ffi", vec![&matrix, &vector, &matrix, &matrix, &info]),
    ] {
        let results: Vec<_> = results.into_iter().cloned().collect();
        let routine = Routine::of_call(target, &|_| None).unwrap();
        let call = || drop(tandem_linalg::call(routine, operands.to_vec(), &results, &mut Alone).unwrap());
        // On first use, faer gives the thread one buffer for all its products, whose size follows the processor's cache.
        call();
        assert_metered(target, call);
    }
}

/// Runs each task on a thread of its own, which has no meter.
struct Strangers;

impl Threads for Strangers {
    fn for_each(&mut self, tasks: usize, _: usize, task: &(dyn Fn(usize) + Sync)) {
        for index in 0..tasks {
            std::thread::scope(|scope| scope.spawn(|| task(index)).join()).unwrap_or_else(|cause| resume_unwind(cause));
        }
    }
}

#[test]
fn other_threads_count_for_the_callers_meter() {
    let operands = [Tensor::filled(F32, &[2, 40, 40], 1.0)];
    let results = [(F32, &[2, 40, 40][..]), (F32, &[2, 40]), (I32, &[2])].map(|(ty, dims)| (ty, Shape::from(dims)));
    let spend = |limit: usize, threads: &mut dyn Threads| {
        let budget = Budget::new(limit, 0);
        let call = || tandem_linalg::call(Routine::Syevd { lower: true }, operands.to_vec(), &results, threads);
        budget.spend(call).map(|_| budget.peak())
    };
    let peak = spend(usize::MAX, &mut Alone).unwrap();
    assert_eq!(spend(peak, &mut Strangers), Some(peak));
    assert_eq!(spend(peak - 1, &mut Strangers), None);
}
