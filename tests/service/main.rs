//! The gRPC service, on loopback: through the `tandem` crate, and as a client made from the proto alone sees it.

mod clients;
mod compiling;
mod lifecycle;
mod limits;
mod raw;
mod runs;
mod security;
mod soak;
mod tools;

use std::time::{Duration, Instant};

use raw::{EXCHANGE, Raw};
use tandem::{Executable, Host, Options, Program, Runtime, Server, ServerOptions, Tensor, Usage};
use tandem_service::status_code;
use tonic::Code;

const ENDLESS: &str = include_str!("../programs/endless.mlir");
const SHARDS: &str = include_str!("../programs/shards.mlir");

fn serve(set_up: impl FnOnce(&mut ServerOptions)) -> Server {
    let mut options = ServerOptions::default();
    set_up(&mut options);
    Server::start(&options).unwrap()
}

fn connect(server: &Server) -> Runtime {
    Runtime::connect(server.url()).unwrap()
}

fn try_load(runtime: &Runtime, text: &str, options: &Options) -> tandem::Result<Executable> {
    runtime.load(Program::parse(text)?, options)
}

fn load(runtime: &Runtime, text: &str) -> Executable {
    try_load(runtime, text, &Options::default()).unwrap()
}

fn echo() -> Host<'static> {
    Host::new().bind("cb0", |call| Ok(call.operands[..call.result_types().len()].to_vec()))
}

fn exchange_arguments(steps: i32) -> Vec<Tensor> {
    vec![Tensor::new(&[2], &[1.0f32, -3.0]), Tensor::scalar(steps)]
}

/// The exchange loop, on vectors of another length.
fn wide_exchange(length: usize) -> String {
    EXCHANGE.replace("<2xf32>", &format!("<{length}xf32>"))
}

/// A run that keeps a device until it is dropped, because its callback is never answered.
fn occupy(raw: &Raw) -> raw::Execution<'_> {
    let mut run = raw.execute(raw::open(&raw.load(EXCHANGE).unwrap()), raw::exchange_arguments(1)).unwrap();
    run.opened();
    run
}

/// The time is only a bound on a test that fails.
#[track_caller]
fn eventually(server: &Server, holds: impl Fn(Usage) -> bool) {
    let start = Instant::now();
    while !holds(server.usage()) {
        assert!(start.elapsed() < Duration::from_secs(20), "{:?}", server.usage());
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn is_idle(usage: Usage) -> bool {
    (usage.busy_devices, usage.queued_runs, usage.streams, usage.buffers, usage.memory_bytes) == (0, 0, 0, 0, 0)
}

#[track_caller]
fn assert_refused<T>(result: tandem::Result<T>, code: Code, part: &str) {
    let error = result.err().expect("it is refused");
    assert!(status_code(&error) == code && error.to_string().contains(part), "{:?}: {error}", status_code(&error));
}

#[track_caller]
fn assert_status<T>(result: Result<T, tonic::Status>, code: Code, part: &str) {
    let status = result.err().expect("it is refused");
    assert!(status.code() == code && status.message().contains(part), "{status}");
}

#[test]
fn many_clients_some_of_them_faulty_leave_nothing_behind() {
    let server = serve(|_| ());
    let tally = soak::run(server.url(), 16, 20);
    assert_eq!((tally.right, tally.killed + tally.cancelled + tally.malformed), (288, 32));
    eventually(&server, |usage| is_idle(usage) && (usage.sessions, usage.connections) == (0, 0));
}
