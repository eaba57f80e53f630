//! Each limit is refused with its status code, and the server goes on serving.

use tandem::{Backend, Chip, ConnectOptions, ElementType};
use tandem_service::proto::{self, packet::Kind};

use crate::*;

const MEBIBYTE: u64 = 1 << 20;

fn bytes(count: u64) -> Tensor {
    Tensor::zeros(ElementType::U8, &[count as usize])
}

#[track_caller]
fn assert_still_serves(server: &Server) {
    eventually(server, is_idle);
    let raw = Raw::connect(server.url());
    let mut run = raw.execute(raw::open(&raw.load(EXCHANGE).unwrap()), raw::exchange_arguments(0)).unwrap();
    assert_eq!(run.end().unwrap(), [raw::floats(&[1.0, -3.0])]);
}

#[test]
fn program_size_and_nesting() {
    let server = serve(|options| options.limits.program_bytes = 100_000);
    let padded = format!("{EXCHANGE}{}", " ".repeat(100_000));
    assert_refused(try_load(&connect(&server), &padded, &Options::default()), Code::ResourceExhausted, "100000 bytes");
    let nested = format!("func.func @main() {{ {}", "\"acme.nest\"() ({ ".repeat(1000));
    assert_status(Raw::connect(server.url()).load(&nested), Code::ResourceExhausted, "nested");
    assert_still_serves(&server);
}

#[test]
fn message_size_and_key_queue_length() {
    let server = serve(|_| ());
    let raw = Raw::connect(server.url());
    assert_status(raw.load(&" ".repeat(5 << 20)), Code::ResourceExhausted, "too large");
    let list = proto::ListDevicesRequest { page_token: " ".repeat(5 << 20), ..Default::default() };
    assert_status(raw.call(raw.stub().list_devices(list)), Code::ResourceExhausted, "too large");
    let download = proto::DownloadBufferRequest { buffer_id: " ".repeat(5 << 20), ..Default::default() };
    assert_status(raw.call(raw.stub().download_buffer(download)), Code::ResourceExhausted, "too large");
    let open = proto::Open { queue: 5000, ..raw::device_half(&raw.load(EXCHANGE).unwrap()) };
    assert_status(raw.execute(open, Vec::new()).unwrap().end(), Code::ResourceExhausted, "4096");
    assert_still_serves(&server);
}

#[test]
fn memory_for_one_run_on_both_backends() {
    const SIZED_BY_DATA: &str = "func.func @main(%size: tensor<1xi32>) -> tensor<?xi32> {
      %0 = stablehlo.dynamic_iota %size, dim = 0 : (tensor<1xi32>) -> tensor<?xi32>
      return %0 : tensor<?xi32>
    }";
    let server = serve(|options| options.limits.run_memory = MEBIBYTE);
    let runtime = connect(&server);
    for backend in [Backend::Cpu, Backend::Tpu] {
        let mut options = Options::default();
        options.backend = backend;
        assert_refused(try_load(&runtime, &wide_exchange(1 << 20), &options), Code::ResourceExhausted, "1.00 MiB");

        // No estimate sees this one coming.
        let executable = try_load(&runtime, SIZED_BY_DATA, &options).unwrap();
        let run = |size: i32| executable.run_on_device(vec![Tensor::new(&[1], &[size]).into()], &mut Host::new());
        assert_eq!(run(1000).unwrap().0[0].ty().to_string(), "tensor<1000xi32>");
        assert_refused(run(10_000_000), Code::ResourceExhausted, "limit for one run");
    }
    assert_refused(runtime.upload(bytes(2 * MEBIBYTE)), Code::ResourceExhausted, "limit for one run");

    // A header alone must not make the server allocate.
    let raw = Raw::connect(server.url());
    let huge = proto::Tensor { remaining_bytes: 1 << 40, ..raw::tensor("i8", &[1 << 40], Vec::new()) };
    let mut run = raw.execute(raw::open(&raw.load(EXCHANGE).unwrap()), vec![huge]).unwrap();
    assert_status(run.end(), Code::ResourceExhausted, "limit for one run");
    assert_still_serves(&server);
}

#[test]
fn memory_in_total_on_both_backends() {
    let server = serve(|options| options.limits.total_memory = 4 * MEBIBYTE);
    let (hog, runtime) = (connect(&server), connect(&server));
    for backend in [Backend::Cpu, Backend::Tpu] {
        let mut options = Options::default();
        options.backend = backend;
        let executable = try_load(&runtime, &wide_exchange(100_000), &options).unwrap();
        let run = || executable.run(vec![Tensor::zeros(ElementType::F32, &[100_000]), Tensor::scalar(1)], &mut echo());
        let held = hog.upload(bytes(4 * MEBIBYTE - 200_000)).unwrap();
        assert_refused(run(), Code::ResourceExhausted, "too little left");
        assert_refused(runtime.upload(bytes(MEBIBYTE)), Code::ResourceExhausted, "too little left");
        drop(held);
        eventually(&server, is_idle);
        run().unwrap();
    }
}

#[test]
fn memory_of_a_device() {
    let server = serve(|options| {
        options.defaults.chip = Chip::from_toml("base = 'v5e'\nname = 'tiny'\nhbm_gib = 0.001").unwrap()
    });
    assert_refused(connect(&server).upload(bytes(2 * MEBIBYTE)), Code::ResourceExhausted, "device 0");
    assert_status(Raw::connect(server.url()).load(&wide_exchange(1 << 20)), Code::ResourceExhausted, "tiny");
    assert_still_serves(&server);
}

#[test]
fn run_time() {
    let server = serve(|options| options.limits.run_time = Duration::from_millis(500));
    let run = load(&connect(&server), ENDLESS).run(vec![Tensor::scalar(1f32)], &mut echo());
    assert_refused(run, Code::DeadlineExceeded, "server's limit");
    assert_still_serves(&server);
}

#[test]
fn a_clients_deadline_holds_while_running_and_while_queued() {
    let server = serve(|options| options.devices = 1);
    let mut options = ConnectOptions::default();
    options.deadline = Some(Duration::from_millis(100));
    let executable = load(&Runtime::connect_with(&[server.url()], &options).unwrap(), ENDLESS);
    assert_refused(executable.run(vec![Tensor::scalar(1f32)], &mut echo()), Code::DeadlineExceeded, "deadline");
    let raw = Raw::connect(server.url());
    let run = occupy(&raw);
    assert_refused(executable.run(vec![Tensor::scalar(1f32)], &mut echo()), Code::DeadlineExceeded, "deadline");
    drop(run);
    assert_still_serves(&server);
}

#[test]
fn queue_length() {
    let server = serve(|options| (options.devices, options.limits.queued_runs) = (1, 1));
    let raw = Raw::connect(server.url());
    let (running, loaded) = (occupy(&raw), raw.load(EXCHANGE).unwrap());
    let start = || raw.execute(raw::open(&loaded), raw::exchange_arguments(0)).unwrap();
    let mut queued = start();
    eventually(&server, |usage| usage.queued_runs == 1);
    assert_status(start().end(), Code::ResourceExhausted, "already wait");
    running.send(Kind::CallbackResult(Box::default()), vec![raw::floats(&[0.0, 0.0])]);
    assert_eq!(queued.end().unwrap(), [raw::floats(&[1.0, -3.0])]);
}

#[test]
fn streams_and_sessions() {
    let server = serve(|options| (options.limits.streams, options.limits.sessions) = (1, 1));
    let raw = Raw::connect(server.url());
    let held = (occupy(&raw), raw.session().unwrap());
    assert_status(raw.load(EXCHANGE), Code::ResourceExhausted, "streams");
    assert_status(raw.session(), Code::ResourceExhausted, "sessions");
    drop(held);
    assert_still_serves(&server);
}

#[test]
fn connections() {
    let server = serve(|options| options.limits.connections = 1);
    let first = Raw::connect(server.url());
    assert_refused(Runtime::connect(server.url()), Code::Unavailable, "cannot reach");
    drop(first);
    eventually(&server, |usage| usage.connections == 0);
    assert_still_serves(&server);
}
