//! What a host round trip costs, beside a bare crossbeam ping-pong in the same run.
//!
//! Run it with `cargo bench -p tandem --bench round_trip`.

use std::time::Instant;

use tandem::{Backend, Host, Options, Program, Runtime, Tensor, Threading};

const TRIPS: u32 = 100_000;
const ROUNDS: usize = 9;

/// One add on the device and one on the host in each trip.
const PROGRAM: &str = r#"
func.func @main(%x0: tensor<f32>, %trips: tensor<ui32>) -> tensor<f32> {
  %zero = stablehlo.constant dense<0> : tensor<ui32>
  %one = stablehlo.constant dense<1> : tensor<ui32>
  %end:2 = stablehlo.while(%i = %zero, %x = %x0) : tensor<ui32>, tensor<f32>
  cond {
    %more = stablehlo.compare LT, %i, %trips, UNSIGNED : (tensor<ui32>, tensor<ui32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %ask = stablehlo.add %x, %x0 : tensor<f32>
    %answer = stablehlo.add %ask, %x0 {mhlo.frontend_attributes = {_xla_compute_type = "host"}} : tensor<f32>
    %next = stablehlo.add %i, %one : tensor<ui32>
    stablehlo.return %next, %answer : tensor<ui32>, tensor<f32>
  }
  return %end#1 : tensor<f32>
}"#;

fn ping_pong() {
    let ((ask, asked), (answer, answered)) = (crossbeam_channel::bounded(1), crossbeam_channel::bounded(1));
    let echo = std::thread::spawn(move || asked.iter().try_for_each(|value: u32| answer.send(value)));
    assert!((0..TRIPS).all(|trip| ask.send(trip).is_ok() && answered.recv() == Ok(trip)));
    drop(ask);
    assert!(matches!(echo.join(), Ok(Ok(()))));
}

fn main() -> tandem::Result<()> {
    let halves = |threading| {
        let mut options = Options::default();
        (options.backend, options.threading) = (Backend::Cpu, threading);
        let executable = Runtime::embedded().load(Program::parse(PROGRAM)?, &options)?;
        tandem::Result::Ok(move || {
            let outcome = executable.run(vec![Tensor::scalar(1f32), Tensor::scalar(TRIPS)], &mut Host::new());
            assert_eq!(outcome.expect("the loop runs").traffic.round_trips, u64::from(TRIPS));
        })
    };
    let (shared, separate) = (halves(Threading::Shared)?, halves(Threading::Separate)?);
    let jobs: [(&str, &dyn Fn()); 3] =
        [("crossbeam ping-pong", &ping_pong), ("one thread", &shared), ("two threads", &separate)];

    let mut times = [const { Vec::new() }; 3];
    for _ in 0..ROUNDS {
        for ((_, job), times) in jobs.iter().zip(&mut times) {
            let start = Instant::now();
            job();
            times.push(start.elapsed() / TRIPS);
        }
    }
    times.iter_mut().for_each(|times| times.sort());
    for ((name, _), own) in jobs.iter().zip(&times) {
        let (median, bare) = (own[ROUNDS / 2], times[0][ROUNDS / 2]);
        println!("{name:20} {median:8.2?} a round trip, {:.2} times the ping-pong", median.div_duration_f64(bare));
    }
    Ok(())
}
