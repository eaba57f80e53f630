//! Clients that fail, and servers that stop.

use tandem::ErrorKind;
use tandem_service::proto::{self, packet::Kind};

use crate::tools::is_serving;
use crate::*;

#[test]
fn a_client_that_vanishes_frees_its_devices_its_place_in_the_queue_and_its_memory() {
    let server = serve(|options| options.devices = 1);
    let raw = Raw::connect(server.url());
    let (session, stream) = raw.session().unwrap();
    raw.upload(&session, raw::floats(&[1.0; 1000])).unwrap();
    let (loaded, one) = (raw.load(ENDLESS).unwrap(), || vec![raw::tensor("f32", &[], 1f32.to_le_bytes().into())]);
    let runs = [(); 2].map(|()| raw.execute(raw::open(&loaded), one()).unwrap().into_streams());
    eventually(&server, |usage| (usage.busy_devices, usage.queued_runs, usage.buffers) == (1, 1, 1));
    drop(raw);
    eventually(&server, |usage| is_idle(usage) && usage.sessions + usage.connections == 0);
    drop((runs, stream));
}

#[test]
fn a_client_that_stops_answering_or_reading_is_cut_off() {
    const LARGE_RESULT: &str = "func.func @main(%x: tensor<f32>) -> tensor<4000000xf32> {
      %0 = stablehlo.broadcast_in_dim %x, dims = [] : (tensor<f32>) -> tensor<4000000xf32>
      return %0 : tensor<4000000xf32>
    }";
    let server = serve(|options| options.limits.client_wait = Duration::from_millis(400));
    let raw = Raw::connect(server.url());
    let mut silent = occupy(&raw);
    let mut deaf =
        raw.execute(raw::open(&raw.load(LARGE_RESULT).unwrap()), vec![raw::tensor("f32", &[], vec![0; 4])]).unwrap();
    deaf.opened();
    assert_eq!(
        load(&connect(&server), EXCHANGE).run(exchange_arguments(9), &mut echo()).unwrap().traffic.round_trips,
        9
    );
    eventually(&server, is_idle);
    assert_status(silent.end(), Code::DeadlineExceeded, "neither sent nor read");
    assert_status(deaf.end(), Code::DeadlineExceeded, "neither sent nor read");
}

#[test]
fn a_packet_that_breaks_the_protocol_ends_only_its_own_run() {
    let server = serve(|_| ());
    let raw = Raw::connect(server.url());
    let (mut bystander, loaded) = (occupy(&raw), raw.load(EXCHANGE).unwrap());
    let two = || vec![raw::floats(&[1.0, 2.0])];
    let start = |code| Kind::Start(proto::Start { code: Some(code), ..Default::default() });
    let credit = proto::Credit { key: "host_compute_channel_0_args".into(), count: 1, ..Default::default() };
    let stray = proto::KeyedMessage { key: raw::TO_DEVICE.into(), replica: Some(u32::MAX) };
    for (kind, tensors, copies, part) in [
        (raw::keyed("absent"), two(), 1, "no key \"absent\""),
        (raw::keyed(raw::TO_DEVICE), vec![raw::floats(&[1.0])], 1, "(tensor<2xf32>) is expected"),
        (raw::keyed(raw::TO_DEVICE), two(), 17, "without a credit"),
        (Kind::KeyedMessage(stray), two(), 1, "does not have"),
        (Kind::Credit(credit), Vec::new(), 1, "more credits"),
        (start(proto::start::Code::Function("absent".into())), Vec::new(), 1, "no function"),
        (start(proto::start::Code::Unit(99)), Vec::new(), 1, "does not have"),
        (start(proto::start::Code::Function(loaded.launched_functions[0].clone())), two(), 1, "is expected"),
        (Kind::Answer(proto::Answer::default()), Vec::new(), 1, "asked nothing"),
        (Kind::Contribution(Box::default()), Vec::new(), 1, "does not have"),
        (Kind::Chunk(vec![0].into()), Vec::new(), 1, "no tensor announced"),
        (Kind::CallbackResult(Box::default()), Vec::new(), 1, "no place"),
        (Kind::Open(Box::default()), Vec::new(), 1, "no place"),
    ] {
        let mut run = raw.execute(raw::device_half(&loaded), Vec::new()).unwrap();
        (0..copies).for_each(|_| run.send(kind.clone(), tensors.clone()));
        assert_status(run.end(), Code::InvalidArgument, part);
        assert_eq!(server.usage().busy_devices, 1);
    }
    let mut run = occupy(&raw);
    run.receive().unwrap();
    run.send(Kind::CallbackResult(Box::default()), vec![raw::floats(&[1.0])]);
    assert_status(run.end(), Code::InvalidArgument, "`cb0` returned");

    bystander.send(Kind::CallbackResult(Box::default()), two());
    assert_eq!(bystander.end().unwrap(), two());
    eventually(&server, is_idle);
}

#[test]
fn a_watcher_sees_progress_and_can_stop_an_endless_loop() {
    let server = serve(|_| ());
    let executable = load(&connect(&server), ENDLESS);
    let host = || echo().watch(|progress| if progress.iterations > 0 { Err("enough".into()) } else { Ok(()) });
    assert_eq!(executable.run(vec![Tensor::scalar(1f32)], &mut host()).unwrap_err().kind, ErrorKind::Cancelled);
    let error = executable.run_on_device(vec![Tensor::scalar(1f32).into()], &mut host()).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Cancelled);
    eventually(&server, is_idle);
}

#[test]
fn a_graceful_stop_lets_runs_finish_and_refuses_the_rest() {
    let server = serve(|options| options.devices = 1);
    let raw = Raw::connect(server.url());
    let mut running = occupy(&raw);
    let mut queued = raw.execute(raw::open(&raw.load(EXCHANGE).unwrap()), raw::exchange_arguments(0)).unwrap();
    eventually(&server, |usage| usage.queued_runs == 1);
    let address = server.address();
    let stopping = std::thread::spawn(|| server.stop(Duration::from_secs(60)));

    assert_status(queued.end(), Code::Unavailable, "shutting down");
    assert_status(raw.load(EXCHANGE), Code::Unavailable, "shutting down");
    assert!((0..1000).any(|_| !is_serving(&raw)));
    running.send(Kind::CallbackResult(Box::default()), vec![raw::floats(&[5.0, 6.0])]);
    assert_eq!(running.end().unwrap(), [raw::floats(&[5.0, 6.0])]);
    stopping.join().unwrap();
    serve(|options| options.listen = address);
}

#[test]
fn a_server_that_stops_ends_its_runs() {
    let server = serve(|_| ());
    let (endless, mut server) = (load(&connect(&server), ENDLESS), Some(server));
    let mut host = Host::new().bind("cb0", |_| {
        drop(server.take());
        Ok(Vec::new())
    });
    assert_eq!(endless.run(vec![Tensor::scalar(1f32)], &mut host).unwrap_err().kind, ErrorKind::Unavailable);
}
