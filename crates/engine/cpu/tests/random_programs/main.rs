//! The compiler against the evaluator, on seeded random programs and on every elementwise op.
//!
//! `TANDEM_SEEDS=1000..9000 cargo test -p tandem-cpu --test random_programs` tries other programs.

mod captures;
mod control;
mod elementwise;
mod examples;
mod generator;
mod operators;
mod structured;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use tandem_cpu::{Isa, Native, Options};
use tandem_eval::{Frame, Routine, Step};
use tandem_ir::{Module, OpId, RegionId, Tensor};

/// What an observer of one run sees: each request with its loop trips and operands, and then the results.
type Trace = Vec<(Option<OpId>, Vec<u64>, Vec<Tensor>)>;

/// Makes the routine of a region.
type Engine<'a> = &'a dyn Fn(RegionId) -> Arc<dyn Routine>;

/// Answers a request that has a region by running that on its own, as a machine does, and any other with its own
/// operands. The trace holds on to them, so an engine that later overwrites a shared tensor shows.
fn trace(module: &Module, engine: Engine, frame: &mut dyn Frame, mut values: Vec<Tensor>) -> Trace {
    let mut trace = Trace::new();
    loop {
        match frame.resume(&mut values).unwrap() {
            Step::Paused => {}
            Step::Request(op) => {
                trace.push((Some(op), frame.iterations().to_vec(), values.clone()));
                if let [body] = module[op].regions[..] {
                    trace.extend(self::trace(module, engine, &mut *engine(body).frame(), values));
                    values = trace[trace.len() - 1].2.clone();
                }
                values.truncate(module[op].results.len());
                if trace.len().is_multiple_of(2) {
                    values = unshared(&values);
                }
            }
            Step::Done => {
                trace.push((None, Vec::new(), values));
                return trace;
            }
        }
    }
}

fn unshared(tensors: &[Tensor]) -> Vec<Tensor> {
    tensors.iter().map(|tensor| Tensor::from_raw(tensor.element(), tensor.shape(), tensor.bytes())).collect()
}

/// A complex tensor as twice as many reals.
fn parts(tensor: &Tensor) -> Tensor {
    let element = tensor.element().real();
    Tensor::from_raw(element, &[tensor.bytes().len() / element.size()], tensor.bytes())
}

/// The programs compute exactly, so only the sign of a zero may differ.
#[track_caller]
fn assert_same(found: &[Tensor], expected: &[Tensor], context: &str) {
    assert_eq!(found.len(), expected.len(), "{context}");
    for (index, (found, expected)) in found.iter().zip(expected).enumerate().filter(|(_, (a, b))| a != b) {
        assert_eq!(
            (found.element(), found.shape()),
            (expected.element(), expected.shape()),
            "{context}, tensor {index}"
        );
        let (a, b) = (parts(found), parts(expected));
        let differs = |&at: &usize| {
            if a.element().is_float() { a.number(at) != b.number(at) } else { a.integer(at) != b.integer(at) }
        };
        if let Some(at) = (0..a.len()).find(differs) {
            panic!(
                "{context}, tensor {index}, number {at}: expected {}, found {}\n{expected:?}\n{found:?}",
                b.number(at),
                a.number(at)
            );
        }
    }
}

fn compare(module: &Arc<Module>, arguments: &[Tensor], all_options: &[Options]) {
    tandem_ir::verify(module).unwrap();
    let body = module.entry().unwrap().body;
    let evaluator = |region| tandem_eval::routine(module.clone(), region).unwrap();
    let expected = trace(module, &evaluator, &mut *evaluator(body).frame(), unshared(arguments));
    for options in all_options {
        let compiler = |region| tandem_cpu::routine(module.clone(), region, options).unwrap();
        let mut frame = compiler(body).frame();
        // One frame runs twice: on arguments that the caller keeps, and on ones that it gives away.
        let kept = unshared(arguments);
        let runs =
            [kept.clone(), unshared(arguments)].map(|arguments| trace(module, &compiler, &mut *frame, arguments));
        assert_same(&kept, arguments, "the caller's arguments");
        for (run, found) in runs.iter().enumerate() {
            for (step, (found, expected)) in found.iter().zip(&expected).enumerate() {
                let context = format!("{options:?}, run {run}, step {step} of {:?}", expected.0);
                assert_eq!((found.0, &found.1), (expected.0, &expected.1), "{context}");
                assert_same(&found.2, &expected.2, &context);
            }
        }
    }
}

/// Seeds take turns through every kind of vector that this machine has, with and without threads and machine code.
fn in_turn(seed: usize) -> Vec<Options> {
    let isas = Isa::available();
    let native = [Native::Always, Native::Always, Native::Never][seed % 3];
    vec![Options { threads: 1 + seed % 2, native, isa: isas[seed / 6 % isas.len()] }]
}

/// For a test with too few seeds to take turns.
fn threads_on_every_isa(_: usize) -> Vec<Options> {
    Isa::available().into_iter().map(|isa| Options { threads: 2, native: Native::Always, isa }).collect()
}

/// Prints the shortest of the programs that fail.
fn compare_seeds(usual: Range<u64>, largest: usize, options: fn(usize) -> Vec<Options>) {
    let chosen = std::env::var("TANDEM_SEEDS").ok().map(|text| {
        let (start, end) = text.split_once("..").expect("TANDEM_SEEDS is a range");
        start.parse().unwrap()..end.parse().unwrap()
    });
    let mut failures = Vec::new();
    for seed in chosen.unwrap_or(usual) {
        let (module, arguments) = generator::program(seed, largest);
        let module = Arc::new(module);
        if catch_unwind(AssertUnwindSafe(|| compare(&module, &arguments, &options(seed as usize)))).is_err() {
            eprintln!("that was seed {seed}");
            failures.push((seed, format!("{}\narguments: {arguments:?}", tandem_syntax::print(&module))));
        }
    }
    if let Some((seed, text)) = failures.iter().min_by_key(|(_, text)| text.len()) {
        panic!("{} programs fail; seed {seed} is the shortest:\n{text}", failures.len());
    }
}

#[test]
fn programs_on_scalars_and_tiny_tensors() {
    compare_seeds(0..150, 6, in_turn);
}

#[test]
fn programs_on_small_tensors() {
    compare_seeds(0..100, 100, in_turn);
}

#[test]
fn programs_on_several_tiles() {
    compare_seeds(0..25, 5000, in_turn);
}

#[test]
fn programs_large_enough_for_threads() {
    compare_seeds(0..4, 200_000, threads_on_every_isa);
}
