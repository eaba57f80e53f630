//! Binding, failing, recording and cancelling.

use std::error::Error;
use std::time::Duration;

use tandem::{CancelToken, ErrorKind, Host, HostCall, HostError, Recording, Tensor, Tolerance};

use crate::{EXCHANGE, assert_mentions, cpu, every_way, exchange_arguments, load};

fn echo(call: &HostCall) -> Result<Vec<Tensor>, HostError> {
    Ok(call.operands.to_vec())
}

#[test]
fn a_counted_loop_sends_no_predicate_and_calls_on_the_callers_thread() {
    for options in every_way() {
        let (caller, mut iterations) = (std::thread::current().id(), Vec::new());
        let mut host = Host::new().bind("cb0", |call| {
            assert_eq!(std::thread::current().id(), caller);
            iterations.push(call.iteration());
            echo(call)
        });
        let outcome = load(EXCHANGE, &options).run(exchange_arguments(4), &mut host).unwrap();
        drop(host);
        assert_eq!(outcome.results[0].values::<f32>(), [16.0, -48.0]);
        assert_eq!((outcome.traffic.messages, outcome.traffic.bytes, outcome.traffic.round_trips), (8, 64, 4));
        assert_eq!(iterations, [0, 1, 2, 3]);
    }
}

#[test]
fn a_whole_run_gives_the_same_without_traffic() {
    let mut options = cpu();
    options.whole = true;
    let outcome = load(EXCHANGE, &options).run(exchange_arguments(4), &mut Host::new().bind("cb0", echo)).unwrap();
    assert_eq!(outcome.results[0].values::<f32>(), [16.0, -48.0]);
    assert_eq!(outcome.traffic.messages, 0);
}

#[test]
fn an_error_comes_back_untouched_with_its_key_iteration_and_line() {
    for options in every_way() {
        let mut host = Host::new().bind("cb0", |call| match call.iteration() {
            2 => Err(std::io::Error::other("disk full").into()),
            _ => echo(call),
        });
        let error = load(EXCHANGE, &options).run(exchange_arguments(4), &mut host).unwrap_err();
        assert_eq!(error.kind, ErrorKind::HostFunction);
        assert!(error.source().unwrap().is::<std::io::Error>());
        assert_mentions(&error, &["disk full", "host_compute_channel_0_args", "iteration 2", "program.mlir:11"]);
    }
}

#[test]
fn a_panic_a_wrong_result_and_no_binding_each_end_the_run() {
    for options in every_way() {
        let executable = load(EXCHANGE, &options);
        let failure = |mut host| executable.run(exchange_arguments(4), &mut host).unwrap_err();
        assert_mentions(&failure(Host::new().bind("cb0", |_| panic!("oops"))), &["panicked: oops", "iteration 0"]);
        let wrong = failure(Host::new().bind("cb0", |_| Ok(vec![Tensor::scalar(1)])));
        assert_mentions(&wrong, &["returned (tensor<i32>)", "(tensor<2xf32>) is expected"]);
        assert_mentions(&failure(Host::new()), &["nothing is bound to `cb0`", "`Host::replay`", "`Host::bind`"]);
    }
}

#[test]
fn an_endless_loop_prints_and_is_cancelled() {
    for options in every_way() {
        let (token, mut printed) = (CancelToken::default(), Vec::new());
        let ours = token.clone();
        let mut host = Host::new().cancel_on(token).print_to(&mut printed).watch(|progress| {
            if progress.iterations > 0 {
                ours.cancel();
            }
            Ok(())
        });
        let executable = load(include_str!("../programs/endless.mlir"), &options);
        let error = executable.run(vec![Tensor::scalar(0.5f32)], &mut host).unwrap_err();
        drop(host);
        assert_eq!((error.kind, &printed[..]), (ErrorKind::Cancelled, &b"cb0: 0.5\n"[..]));
    }
}

#[test]
fn a_recording_replays_and_notices_every_difference() {
    let (executable, folder) = (load(EXCHANGE, &cpu()), tempfile::tempdir().unwrap());
    let mut host = Host::new().bind("cb0", echo).record();
    let recorded = executable.run(exchange_arguments(3), &mut host).unwrap();
    host.take_recording().unwrap().save(folder.path().join("calls.npz")).unwrap();

    let recording = Recording::open(folder.path().join("calls.npz")).unwrap();
    let replay =
        |arguments| executable.run(arguments, &mut Host::new().replay(recording.clone(), Tolerance::default()));
    assert_eq!(replay(exchange_arguments(3)).unwrap().results, recorded.results);
    assert_mentions(&replay(exchange_arguments(4)).unwrap_err(), &["a call too many", "cb0_call3"]);
    assert_mentions(&replay(exchange_arguments(2)).unwrap_err(), &["a call too few", "cb0_call2"]);
    let other = vec![Tensor::new(&[2], &[1.0f32, 3.0]), Tensor::scalar(3)];
    assert_mentions(&replay(other).unwrap_err(), &["cb0_call0_arg0 differs", "6, not -6"]);
}

#[test]
fn slow_host_work_that_nobody_waits_for_keeps_its_order() {
    let text =
        EXCHANGE.replace("%answer = stablehlo.custom_call", "stablehlo.custom_call").replace("%answer", "%doubled");
    let text = text.replace("(tensor<2xf32>) -> tensor<2xf32>\n", "(tensor<2xf32>) -> ()\n");
    for options in every_way() {
        let mut seen = Vec::new();
        let mut host = Host::new().bind("cb0", |call| {
            std::thread::sleep(Duration::from_micros(200));
            seen.push(call.operands[0].values::<f32>()[0]);
            Ok(Vec::new())
        });
        let outcome = load(&text, &options).run(exchange_arguments(60), &mut host).unwrap();
        drop(host);
        assert_eq!(seen, (1..=60).map(|power| 2f32.powi(power)).collect::<Vec<_>>());
        assert_eq!((outcome.traffic.messages, outcome.traffic.round_trips), (60, 0));
    }
}

#[test]
fn an_unknown_custom_call_stays_on_the_device_and_runs_once_it_is_bound() {
    let text = EXCHANGE.replace("@xla_ffi_python_cpu_callback", "@my_kernel");
    for options in every_way() {
        let executable = load(&text, &options);
        let outcome = executable.run(exchange_arguments(2), &mut Host::new().bind("my_kernel", echo)).unwrap();
        assert_eq!((outcome.results[0].values::<f32>(), outcome.traffic.messages), (&[4.0, -12.0][..], 0));
        assert_mentions(&executable.run(exchange_arguments(2), &mut Host::new()).unwrap_err(), &["`my_kernel`"]);
    }
}
