//! The test simulator, as a user's test would call it.

use std::cell::Cell;

use tandem::{ErrorKind, Fault, FaultKind, Host, Program, Result, SimOptions, Simulation, Tensor};

use crate::protocol::damaged;
use crate::{EXCHANGE, assert_mentions, cpu, exchange_arguments};

const SHARDS: &str = include_str!("../programs/shards.mlir");

fn echo() -> Host<'static> {
    Host::new().bind("cb0", |call| Ok(call.operands.to_vec()))
}

fn sweep(first_seed: u64, seeds: u64, faults: &[&str]) -> SimOptions {
    let mut sim = SimOptions::default();
    (sim.first_seed, sim.seeds, sim.trace) = (first_seed, seeds, true);
    sim.faults = faults.iter().map(|fault| fault.parse().unwrap()).collect();
    sim
}

fn exchange(sim: &SimOptions) -> Result<Simulation> {
    tandem::simulate(Program::parse(EXCHANGE)?, &cpu(), &exchange_arguments(8), sim, echo)?.into_result()
}

fn shards<'h>(sim: &SimOptions, hosts: impl FnMut() -> Host<'h>) -> Simulation {
    let arguments = [Tensor::new(&[4], &[1.0f32, 2.0, 3.0, 4.0])];
    tandem::simulate(Program::parse(SHARDS).unwrap(), &cpu(), &arguments, sim, hosts).unwrap()
}

#[test]
fn every_fault_fires_and_ends_as_it_must() {
    for kind in FaultKind::ALL {
        let sim = sweep(0, 40, &[kind.name()]);
        for simulation in [exchange(&sim).unwrap(), shards(&sim, echo).into_result().unwrap()] {
            let expected = if kind.error().is_some() { (0, 40) } else { (40, 0) };
            assert_eq!((simulation.completed, simulation.aborted), expected, "{kind}");
            assert!(simulation.fired[&kind] >= 40, "{simulation}");
        }
    }
    let all = sweep(0, 200, &FaultKind::ALL.map(FaultKind::name));
    assert_eq!(shards(&all, echo).into_result().unwrap().aborted, 200);
    assert_eq!(exchange(&sweep(0, 40, &[])).unwrap().results[0].values::<f32>(), [256.0, -768.0]);
}

#[test]
fn a_seed_fixes_the_trace() {
    let trace = |seed, seeds| exchange(&sweep(seed, seeds, &["delay", "disconnect"])).unwrap().trace.unwrap().json();
    assert_eq!(trace(7, 1), trace(7, 3));
    assert_ne!(trace(7, 1), trace(8, 1));
    assert!(trace(7, 1).contains("fault disconnect"));
}

#[test]
fn a_fault_strikes_at_the_key_and_iteration_that_it_names() {
    let mut sim = sweep(0, 5, &[]);
    for (name, text) in [("cb0", "calls `cb0`"), ("host_compute_channel_0_args", "sends `host_compute_channel_0_args`")]
    {
        sim.faults = vec![Fault::at(FaultKind::HostError, name, 5)];
        let trace = exchange(&sim).unwrap().trace.unwrap().json();
        assert!(trace.contains(&format!("{text} in iteration 5")) && !trace.contains("iteration 6"), "{trace}");
    }
    assert_mentions(
        &exchange(&sweep(0, 1, &["cancel@cb0:8"])).unwrap_err(),
        &["never used in iteration 8", "iteration 7"],
    );
    assert_mentions(&exchange(&sweep(0, 1, &["delay@nothing"])).unwrap_err(), &["host_compute_channel_0_retvals"]);
    assert_mentions(&"quake".parse::<Fault>().unwrap_err(), &["slow-host"]);
}

#[test]
fn a_mock_that_depends_on_the_schedule_is_caught_and_its_seed_replays() {
    let racy = || {
        let mut calls = 0.0f32;
        Host::new().bind("cb0", move |call| {
            calls += 1.0;
            Ok(vec![Tensor::new(&[1], &[calls * call.operands[0].values::<f32>()[0]])])
        })
    };
    let found = shards(&sweep(0, 100, &["delay"]), racy);
    let failure = found.failure.unwrap();
    assert_mentions(&failure.error, &["result0 differs", &format!("first_seed = {}", failure.seed), "shortest trace"]);
    assert_eq!(shards(&sweep(failure.seed, 1, &["delay"]), racy).trace.unwrap().json(), found.trace.unwrap().json());
}

#[test]
fn a_host_function_that_fails_by_itself_fails_the_simulation() {
    let runs = Cell::new(0);
    let flaky = || {
        let fails = runs.replace(runs.get() + 1) == 3;
        Host::new().bind("cb0", move |call| if fails { Err("disk full".into()) } else { Ok(call.zeros()) })
    };
    let failure = shards(&sweep(0, 10, &[]), flaky).failure.unwrap();
    assert_eq!((failure.seed, failure.error.kind), (2, ErrorKind::HostFunction));
    assert_mentions(&failure.error, &["disk full", "keeps state between runs"]);
}

#[test]
fn a_deadlock_is_caught_with_what_each_half_waits_for() {
    let (program, mut options) = (damaged("host_compute_channel_0_args", "host_compute_channel_7_args"), cpu());
    options.unchecked = true;
    let simulation = tandem::simulate(program, &options, &exchange_arguments(4), &sweep(3, 9, &[]), echo).unwrap();
    assert_mentions(
        &simulation.into_result().unwrap_err(),
        &["the host waits to", "the device waits to", "first_seed = 3"],
    );
}

#[test]
fn a_failure_is_shrunk_to_what_it_needs() {
    // Every run after the fault-free one fails, whatever its faults and its schedule.
    let is_first = Cell::new(true);
    let broken = || if is_first.replace(false) { echo() } else { Host::new().bind("cb0", |_| Err("gone".into())) };
    let found = shards(&sweep(0, 1, &["delay@launch", "slow-host@launch"]), broken);
    assert_eq!(found.fired.into_values().collect::<Vec<_>>(), [1, 1]);
    let trace = found.trace.unwrap().json();
    assert!(trace.contains("gone") && !trace.contains("fault"), "{trace}");
}
