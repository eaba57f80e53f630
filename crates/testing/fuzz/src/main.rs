//! Tries many generated programs on all cores.

use std::sync::atomic::{AtomicU64, Ordering};
use std::{num::NonZero, process::ExitCode, thread, time::Instant};

use clap::Parser;
use tandem_fuzz::{Tally, try_seeds};

/// Splits random programs and tests each split. The first failure goes to standard output as a test file.
#[derive(Parser)]
struct Arguments {
    /// How many programs to try.
    #[arg(long, default_value_t = 100_000)]
    programs: u64,
    /// The seed of the first; the others count up from it.
    #[arg(long, default_value_t = 0)]
    seed: u32,
}

fn main() -> ExitCode {
    let (Arguments { programs, seed }, start) = (Arguments::parse(), Instant::now());
    let (next, end) = (AtomicU64::new(seed.into()), programs.saturating_add(seed.into()));
    let work = || {
        let seeds = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&seed| seed < end);
        let mut tally = Tally::default();
        let failure = try_seeds(seeds, &mut tally).err();
        next.store(end, Ordering::Relaxed);
        (failure, tally)
    };
    let (mut total, mut failures) = (Tally::default(), Vec::new());
    thread::scope(|scope| {
        let workers: Vec<_> =
            (0..thread::available_parallelism().map_or(1, NonZero::get)).map(|_| scope.spawn(work)).collect();
        for worker in workers {
            let (failure, tally) = worker.join().expect("the generator itself does not panic");
            failures.extend(failure);
            total.merge(tally);
        }
    });
    eprintln!("{total}in {:.1} s", start.elapsed().as_secs_f64());
    let Some(first) = failures.iter().min_by_key(|failure| failure.seed) else { return ExitCode::SUCCESS };
    println!("{first}");
    ExitCode::FAILURE
}
