//! The clients of one process share a connection, and outlive a restart of their server.

use tandem::{Buffer, ConnectOptions, ErrorKind};

use crate::*;

fn restart(server: Server) -> Server {
    let address = server.address();
    drop(server);
    serve(|options| options.listen = address)
}

fn pair() -> Tensor {
    Tensor::new(&[2], &[1f32, -3.0])
}

fn double(executable: &Executable, x: &Buffer) -> tandem::Result<Vec<f32>> {
    let (results, _) = executable.run_on_device(vec![x.clone(), Tensor::scalar(1).into()], &mut echo())?;
    Ok(results[0].download()?.values::<f32>().to_vec())
}

#[test]
fn runtimes_share_one_connection_and_its_buffers_until_the_last_is_dropped() {
    let (server, other_server) = (serve(|options| options.limits.connections = 1), serve(|_| ()));
    let _other = connect(&other_server);
    let runtimes: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|_| scope.spawn(|| connect(&server))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let without_scheme = Runtime::connect(&server.address().to_string()).unwrap();
    let buffer = runtimes[0].upload(pair()).unwrap();
    drop(runtimes);
    assert_eq!(double(&load(&without_scheme, EXCHANGE), &buffer).unwrap(), [2.0, -6.0]);
    assert_eq!((server.usage().connections, server.usage().sessions), (1, 1));
    drop((buffer, without_scheme));
    eventually(&server, |usage| is_idle(usage) && (usage.connections, usage.sessions) == (0, 0));
}

#[test]
fn other_credentials_get_a_connection_of_their_own() {
    let server = serve(|_| ());
    let with_token = |token: &str| {
        let mut options = ConnectOptions::default();
        options.token = Some(token.into());
        Runtime::connect_with(&[server.url()], &options).unwrap()
    };
    let (first, second) = (with_token("first"), with_token("second"));
    assert_eq!(server.usage().sessions, 2);
    let foreign = first.upload(pair()).unwrap();
    assert_refused(double(&load(&second, EXCHANGE), &foreign), Code::InvalidArgument, "another connection");
}

#[test]
fn every_call_works_as_the_first_after_a_restart() {
    let mut server = serve(|_| ());
    let runtime = connect(&server);
    let executable = load(&runtime, EXCHANGE);
    let calls: [&dyn Fn(); 5] = [
        &|| assert_eq!(executable.run(exchange_arguments(0), &mut echo()).unwrap().results, [pair()]),
        &|| assert_eq!(double(&executable, &pair().into()).unwrap(), [2.0, -6.0]),
        &|| assert_eq!(runtime.upload(pair()).unwrap().download().unwrap(), pair()),
        &|| assert_eq!(runtime.devices().unwrap().len(), 8),
        &|| drop(load(&runtime, SHARDS)),
    ];
    for call in calls {
        server = restart(server);
        call();
        eventually(&server, |usage| is_idle(usage) && usage.connections == 1);
    }
}

#[test]
fn a_buffer_that_a_restart_took_says_so() {
    let server = serve(|_| ());
    let runtime = connect(&server);
    let (executable, buffer) = (load(&runtime, EXCHANGE), runtime.upload(pair()).unwrap());
    let _server = restart(server);
    assert_refused(double(&executable, &buffer), Code::Unavailable, "tensor<2xf32> is lost");
    assert_refused(buffer.download(), Code::Unavailable, "restarted");
}

#[test]
fn a_kept_buffer_is_uploaded_again_once_after_a_restart() {
    let server = serve(|_| ());
    let runtime = connect(&server);
    let (executable, kept) = (load(&runtime, EXCHANGE), runtime.keep(pair()).unwrap());
    let server = restart(server);
    for _ in 0..2 {
        assert_eq!(double(&executable, &kept).unwrap(), [2.0, -6.0]);
        eventually(&server, |usage| usage.buffers == 1);
    }
    drop(kept);
    eventually(&server, is_idle);
}

#[test]
fn a_run_fails_with_its_server_and_is_not_repeated() {
    let server = serve(|_| ());
    let (executable, address) = (load(&connect(&server), EXCHANGE), server.address());
    let (mut server, mut calls) = (Some(server), 0);
    let mut host = Host::new().bind("cb0", |call| {
        calls += 1;
        server = server.take().map(restart);
        Ok(call.operands.to_vec())
    });
    assert_eq!(executable.run(exchange_arguments(2), &mut host).unwrap_err().kind, ErrorKind::Unavailable);
    drop(host);
    assert_eq!(calls, 1);

    drop(server);
    assert_refused(double(&executable, &pair().into()), Code::Unavailable, "cannot reach");
    let _server = serve(|options| options.listen = address);
    assert_eq!(double(&executable, &pair().into()).unwrap(), [2.0, -6.0]);
}
