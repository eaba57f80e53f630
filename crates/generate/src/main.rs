//! Tries many generated programs on all cores.

use std::{num::NonZero, process::ExitCode, thread, time::Instant};

use clap::Parser;
use tandem_generate::{Tally, try_seeds};

/// Splits random programs and tests each split. Failures go to standard output as test files.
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
    let threads = thread::available_parallelism().map_or(1, NonZero::get) as u64;
    let border = |thread: u64| u64::from(seed) + programs.div_ceil(threads).saturating_mul(thread).min(programs);
    let workers: Vec<_> = (0..threads)
        .map(|thread| border(thread)..border(thread + 1))
        .map(|seeds| {
            thread::spawn(|| {
                let mut tally = Tally::default();
                (try_seeds(seeds, &mut tally), tally)
            })
        })
        .collect();
    let (mut total, mut status) = (Tally::default(), ExitCode::SUCCESS);
    for worker in workers {
        let (outcome, tally) = worker.join().expect("the generator itself does not panic");
        total.merge(tally);
        if let Err(failure) = outcome {
            println!("{failure}");
            status = ExitCode::FAILURE;
        }
    }
    eprintln!("{total}in {:.1} s", start.elapsed().as_secs_f64());
    status
}
