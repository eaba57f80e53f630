//! A remote run is an embedded run with one line changed.

use tandem::{Backend, Buffer, Chip, ConnectOptions, ElementType, ErrorKind, ReadOptions};
use tandem_service::proto::{self, packet::Kind};

use crate::*;

const TENSORFLOW: &str = include_str!("../tensorflow/cases/function/program.mlir");

fn spread(servers: &[Server]) -> Runtime {
    Runtime::connect_with(&servers.iter().map(Server::url).collect::<Vec<_>>(), &ConnectOptions::default()).unwrap()
}

#[test]
fn results_traffic_and_modelled_time_are_those_of_an_embedded_run() {
    let servers = [serve(|_| ()), serve(|_| ())];
    let four = || vec![Tensor::new(&[4], &[1f32, 10.0, 100.0, 1000.0])];
    for (text, arguments) in [(EXCHANGE, exchange_arguments(40)), (SHARDS, four()), (TENSORFLOW, four())] {
        for (backend, queue, whole) in [(Backend::Cpu, 1, false), (Backend::Tpu, 16, false), (Backend::Cpu, 16, true)] {
            let mut options = Options::default();
            (options.backend, options.queue, options.whole) = (backend, queue, whole);
            options.chip = Chip::named("v4").unwrap();
            let run = |runtime: &Runtime| {
                let executable = try_load(runtime, text, &options).unwrap();
                let outcome = executable.run(arguments.clone(), &mut echo()).unwrap();
                let buffers = arguments.iter().map(|argument| runtime.upload(argument.clone()).unwrap()).collect();
                let (kept, resident) = executable.run_on_device(buffers, &mut echo()).unwrap();
                assert_eq!((&kept[0].download().unwrap(), resident.traffic), (&outcome.results[0], outcome.traffic));
                (outcome.results, outcome.traffic, outcome.tpu, resident.tpu)
            };
            let expected = run(&Runtime::embedded());
            assert_eq!(run(&spread(&servers[..1])), expected);
            assert_eq!(run(&spread(&servers)), expected);
        }
    }
    servers.iter().for_each(|server| eventually(server, is_idle));
}

#[test]
fn replicas_that_no_one_server_has_room_for_are_spread() {
    let servers = [(); 2].map(|()| serve(|options| options.devices = 2));
    let arguments = |third: f32| vec![Tensor::new(&[4], &[1f32, 2.0, third, 4.0])];
    assert_refused(
        load(&connect(&servers[0]), SHARDS).run(arguments(3.0), &mut echo()),
        Code::FailedPrecondition,
        "needs 4",
    );

    let executable = load(&spread(&servers), SHARDS);
    let mut host = Host::new().bind("cb0", |call| {
        assert!(servers.iter().all(|server| server.usage().busy_devices == 2));
        Ok(call.operands.to_vec())
    });
    assert_eq!(executable.run(arguments(3.0), &mut host).unwrap().results[0].values::<f32>(), [20.0; 4]);
    assert_refused(executable.run(arguments(-3.0), &mut host), Code::Aborted, "replicas disagree");
}

#[test]
fn runs_that_name_two_servers_in_opposite_orders_do_not_block_each_other() {
    let servers = [(); 2].map(|()| serve(|options| options.devices = 2));
    std::thread::scope(|scope| {
        for urls in [[servers[0].url(), servers[1].url()], [servers[1].url(), servers[0].url()]] {
            scope.spawn(move || {
                let executable = load(&Runtime::connect_with(&urls, &ConnectOptions::default()).unwrap(), SHARDS);
                for _ in 0..10 {
                    let outcome = executable.run(vec![Tensor::new(&[4], &[1f32; 4])], &mut echo()).unwrap();
                    assert_eq!(outcome.results[0].values::<f32>(), [8.0; 4]);
                }
            });
        }
    });
}

#[test]
fn programs_messages_and_buffers_may_be_larger_than_a_grpc_message() {
    const LENGTH: usize = 1_200_000;
    let server = serve(|_| ());
    let runtime = connect(&server);
    let executable = load(&runtime, &format!("// {}\n{}", "é".repeat(2_200_000), wide_exchange(LENGTH)));
    let x = Tensor::new(&[LENGTH], &(0..LENGTH).map(|at| at as f32).collect::<Vec<_>>());
    let doubled = Tensor::new(&[LENGTH], &(0..LENGTH).map(|at| 2.0 * at as f32).collect::<Vec<_>>());
    assert!(executable.run(vec![x.clone(), Tensor::scalar(1)], &mut echo()).unwrap().results[0] == doubled);
    let (kept, _) =
        executable.run_on_device(vec![runtime.upload(x).unwrap(), Tensor::scalar(1).into()], &mut echo()).unwrap();
    assert!(kept[0].download().unwrap() == doubled);
}

#[test]
fn a_buffer_stays_unchanged_on_its_device_until_it_is_dropped() {
    let server = serve(|_| ());
    let runtime = connect(&server);
    let executable = load(&runtime, &wide_exchange(1000));
    let first = runtime.upload(Tensor::filled(ElementType::F32, &[1000], 1.0)).unwrap();
    let step =
        |x: Buffer, _| executable.run_on_device(vec![x, Tensor::scalar(1).into()], &mut echo()).unwrap().0.remove(0);
    let last = (0..3).fold(first.clone(), step);
    assert_eq!([&first, &last].map(|buffer| buffer.download().unwrap().number(999)), [1.0, 8.0]);
    eventually(&server, |usage| usage.buffers == 2);
    assert_eq!(runtime.devices().unwrap().iter().map(|device| device.used_bytes).sum::<u64>(), 8000);
    drop((first, last));
    eventually(&server, is_idle);
}

#[test]
fn the_error_of_a_host_function_comes_back_untouched_with_its_place() {
    let server = serve(|_| ());
    let executable = load(&connect(&server), EXCHANGE);
    let mut host = Host::new().bind("cb0", |call| {
        if call.iteration() == 2 { Err(std::fmt::Error.into()) } else { Ok(call.operands.to_vec()) }
    });
    let here = executable.run(exchange_arguments(5), &mut host).unwrap_err();
    let there =
        executable.run_on_device(exchange_arguments(5).into_iter().map(Buffer::from).collect(), &mut host).unwrap_err();
    for error in [here, there] {
        assert!(error.cause.as_deref().is_some_and(|cause| cause.is::<std::fmt::Error>()));
        assert!(error.labels[0].place.line == 11 && error.to_string().contains("iteration 2"), "{error}");
    }
    eventually(&server, is_idle);
}

#[test]
fn a_deadlock_across_the_wire_is_found_without_a_time_out() {
    let server = serve(|_| ());
    let mut options = Options::default();
    options.unchecked = true;
    let mut files = Program::parse(EXCHANGE).unwrap().split(&options).unwrap().files().unwrap();
    files.sort_by_key(|(name, _)| *name != "host.mlir");
    files[0].1 = files[0].1.replace("channel_0_args", "channel_7_args");
    let files = files.into_iter().map(|(name, text)| (name.into(), text.into_bytes())).collect();
    let executable = connect(&server)
        .load(tandem_pipeline::internals::program_from_files(files, &ReadOptions::default()).unwrap(), &options)
        .unwrap();
    let error = executable.run(exchange_arguments(3), &mut echo()).unwrap_err();
    assert!(error.kind == ErrorKind::Deadlock && error.labels.len() == 2, "{error}");
}

#[test]
fn a_host_function_may_launch_on_another_device_but_not_on_its_own() {
    for devices in [1, 2] {
        let server = serve(|options| options.devices = devices);
        let (outer, inner) = (load(&connect(&server), EXCHANGE), load(&connect(&server), EXCHANGE));
        let mut host = Host::new()
            .bind("cb0", |call| Ok(inner.run(vec![call.operands[0].clone(), Tensor::scalar(1)], &mut echo())?.results));
        match outer.run(exchange_arguments(1), &mut host) {
            Ok(outcome) => assert_eq!((devices, outcome.results[0].values::<f32>()), (2, &[4.0, -12.0][..])),
            Err(error) => assert!(devices == 1 && error.message.contains("a device that is waiting for it"), "{error}"),
        }
    }
}

#[test]
fn a_run_takes_only_devices_that_match_its_selectors() {
    let server = serve(|options| options.labels = vec!["5-6:pool=ci".parse().unwrap()]);
    let mut options = ConnectOptions::default();
    (options.label_selector, options.field_selector) = ("pool=ci".into(), "id!=5".into());
    let (watcher, mut busy) = (connect(&server), Vec::new());
    let mut host = Host::new().bind("cb0", |call| {
        busy.extend(
            watcher.devices()?.into_iter().filter(|device| device.state.name() == "busy").map(|device| device.id),
        );
        Ok(call.operands.to_vec())
    });
    load(&Runtime::connect_with(&[server.url()], &options).unwrap(), EXCHANGE)
        .run(exchange_arguments(1), &mut host)
        .unwrap();
    drop(host);
    assert_eq!(busy, ["6"]);
}

#[test]
fn programs_are_cached_by_content_and_loaded_again_when_forgotten() {
    let server = serve(|options| options.limits.cache_bytes = 1);
    let (raw, executable) = (Raw::connect(server.url()), load(&connect(&server), EXCHANGE));
    let (first, again) = (raw.load(SHARDS).unwrap(), raw.load(SHARDS).unwrap());
    assert_eq!(
        (first.cached, again.cached, &first.program_key, first.device_count),
        (false, true, &again.program_key, 4)
    );
    assert_eq!(executable.run(exchange_arguments(1), &mut echo()).unwrap().results[0].values::<f32>(), [2.0, -6.0]);
    assert_status(raw.execute(raw::open(&first), Vec::new()).unwrap().end(), Code::NotFound, "no program");
    assert_eq!(server.usage().programs, 1);
}

#[test]
fn the_client_works_on_a_thread_of_another_runtime() {
    let result = tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let server = serve(|_| ());
        load(&connect(&server), EXCHANGE).run(exchange_arguments(3), &mut echo()).unwrap().results.remove(0)
    });
    assert_eq!(result.values::<f32>(), [8.0, -24.0]);
}

#[test]
fn one_way_sends_wait_for_credit_and_for_nothing_else() {
    let one_way = raw::one_way_exchange();
    let server = serve(|_| ());
    let raw = Raw::connect(server.url());
    let loaded = raw.load(&one_way).unwrap();
    let mut run = raw.execute(proto::Open { queue: 3, ..raw::device_half(&loaded) }, Vec::new()).unwrap();
    run.opened();
    let code = Some(proto::start::Code::Function(loaded.launched_functions[0].clone()));
    let mut arguments = raw::exchange_arguments(5);
    let split = Program::parse(&*one_way).unwrap().split(&Options::default()).unwrap();
    let device = &tandem_pipeline::internals::halves_of(&split).device;
    if device.ty(device[device.entry().unwrap().body].arguments[0]).dims() == Some(&[]) {
        arguments.reverse();
    }
    run.send(Kind::Start(proto::Start { code, ..Default::default() }), arguments);

    // The server says when it can do no more, which shows that no further message is on its way.
    let count_until_stop = |run: &mut raw::Execution, packets_sent| {
        let mut messages = 0;
        loop {
            match run.receive().unwrap() {
                (Kind::KeyedMessage(_), _) => messages += 1,
                (Kind::Idle(idle), _) if idle.received < packets_sent => {}
                (_, tensors) => return (messages, tensors),
            }
        }
    };
    assert_eq!(count_until_stop(&mut run, 1), (3, Vec::new()));
    run.send(
        Kind::Credit(proto::Credit { key: loaded.keys[0].name.clone(), count: 3, ..Default::default() }),
        Vec::new(),
    );
    assert_eq!(count_until_stop(&mut run, 2), (2, vec![raw::floats(&[32.0, -96.0])]));
    run.send(Kind::Close(proto::Close {}), Vec::new());
    run.end().unwrap();

    // With both halves on the server, the same goes for callbacks without results.
    let mut run = raw.execute(raw::open(&loaded), raw::exchange_arguments(5)).unwrap();
    run.opened();
    assert!((0..5).all(|_| matches!(run.receive(), Ok((Kind::Callback(_), _)))));
    (0..5).for_each(|_| run.send(Kind::CallbackResult(Box::default()), Vec::new()));
    assert_eq!(run.end().unwrap(), [raw::floats(&[32.0, -96.0])]);
}
