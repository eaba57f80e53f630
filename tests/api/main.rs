//! The `tandem` crate, as an embedding program uses it.

mod advice;
mod algorithms;
mod capacity;
mod clock;
mod collectives;
mod edge;
mod first_screen;
mod host_functions;
mod inputs;
mod memory;
mod migration;
mod offload;
mod options;
mod protocol;
mod quotes;
mod replicas;
mod report;
mod sharding;
mod simulator;
mod tpu;

use tandem::{Backend, Engine, Executable, Options, Program, Runtime, Tensor, Threading};

const EXCHANGE: &str = include_str!("../programs/exchange.mlir");

fn cpu() -> Options {
    let mut options = Options::default();
    options.backend = Backend::Cpu;
    options
}

/// Both engines, on one thread and on two, with the smallest queue and the usual one.
fn every_way() -> Vec<Options> {
    let ways = [
        (Engine::Compiler, Threading::Auto, 16),
        (Engine::Compiler, Threading::Separate, 1),
        (Engine::Evaluator, Threading::Separate, 16),
        (Engine::Evaluator, Threading::Shared, 1),
    ];
    let options = |way| {
        let mut options = cpu();
        (options.engine, options.threading, options.queue) = way;
        options
    };
    ways.map(options).into()
}

fn load(text: &str, options: &Options) -> Executable {
    Runtime::embedded().load(Program::parse(text).unwrap(), options).unwrap()
}

fn exchange_arguments(steps: i32) -> Vec<Tensor> {
    vec![Tensor::new(&[2], &[1.0f32, -3.0]), Tensor::scalar(steps)]
}

#[track_caller]
fn assert_mentions(error: &tandem::Error, parts: &[&str]) {
    for part in parts {
        assert!(error.to_string().contains(part), "no {part:?} in:\n{error}");
    }
}
