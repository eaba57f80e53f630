//! Many clients at once, with every tenth run killed, cancelled or malformed. The benchmark runs a long form of it.

use tandem::{Buffer, CancelToken, ConnectOptions, ErrorKind, Executable, Host, Options, Program, Runtime, Tensor};
use tonic::Code;

use crate::raw::{self, EXCHANGE, Raw};

const SHARDS: &str = include_str!("../programs/shards.mlir");

/// How runs ended. One that ends in any other way than it should is a panic.
#[derive(Debug, Default)]
pub struct Tally {
    pub right: usize,
    pub killed: usize,
    pub cancelled: usize,
    pub malformed: usize,
}

pub fn run(url: &str, clients: usize, runs_each: usize) -> Tally {
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..clients).map(|index| scope.spawn(move || client(url, index, runs_each))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).fold(Tally::default(), |sum, one| Tally {
            right: sum.right + one.right,
            killed: sum.killed + one.killed,
            cancelled: sum.cancelled + one.cancelled,
            malformed: sum.malformed + one.malformed,
        })
    })
}

fn client(url: &str, index: usize, runs: usize) -> Tally {
    // Clients with the same token share a connection, here two and two. The server takes any token.
    let mut options = ConnectOptions::default();
    options.token = Some(format!("pair-{}", index / 2));
    let (runtime, mut tally) = (Runtime::connect_with(&[url], &options).unwrap(), Tally::default());
    let load = |text| runtime.load(Program::parse(text).unwrap(), &Options::default()).unwrap();
    let (exchange, shards) = (load(EXCHANGE), load(SHARDS));
    for number in index * runs..(index + 1) * runs {
        let count = match (number % 10, number / 10 % 3) {
            (9, 0) => {
                kill(url);
                &mut tally.killed
            }
            (9, 1) => {
                cancel(&exchange);
                &mut tally.cancelled
            }
            (9, _) => {
                malform(url, number / 30);
                &mut tally.malformed
            }
            (0 | 5, _) => {
                sum_over_shards(&shards, number as f32);
                &mut tally.right
            }
            _ => {
                double_and_add(&runtime, &exchange, number);
                &mut tally.right
            }
        };
        *count += 1;
    }
    tally
}

/// No two runs have the same answer, so one that got another's would show.
fn double_and_add(runtime: &Runtime, exchange: &Executable, number: usize) {
    let (start, steps) = ([number as f32, -1.0], 1 + number as i32 % 7);
    let mut host = Host::new().bind("cb0", |call| {
        let x = call.operands[0].values::<f32>();
        Ok(vec![Tensor::new(&[2], &[x[0] + 1.0, x[1] + 1.0])])
    });
    let (x, count) = (Tensor::new(&[2], &start), Tensor::scalar(steps));
    let result = if number.is_multiple_of(3) {
        let arguments = vec![runtime.upload(x).unwrap(), Buffer::from(count)];
        exchange.run_on_device(arguments, &mut host).unwrap().0[0].download().unwrap()
    } else {
        exchange.run(vec![x, count], &mut host).unwrap().results.remove(0)
    };
    assert_eq!(result.values::<f32>(), start.map(|x| (0..steps).fold(x, |x, _| 2.0 * x + 1.0)));
}

fn sum_over_shards(shards: &Executable, number: f32) {
    let mut host = Host::new().bind("cb0", |call| Ok(call.operands.to_vec()));
    let outcome = shards.run(vec![Tensor::new(&[4], &[number, 1.0, 2.0, 3.0])], &mut host).unwrap();
    assert_eq!(outcome.results[0].values::<f32>(), [2.0 * (number + 6.0); 4]);
}

/// Vanishes while it has a device and a buffer.
fn kill(url: &str) {
    let raw = Raw::connect(url);
    let (session, stream) = raw.session().unwrap();
    raw.upload(&session, raw::floats(&[1.0; 1 << 14])).unwrap();
    let mut run = raw.execute(raw::open(&raw.load(EXCHANGE).unwrap()), raw::exchange_arguments(5)).unwrap();
    run.opened();
    // The streams outlive the socket, so that they cannot say goodbye.
    let streams = (stream, run.into_streams());
    drop(raw);
    drop(streams);
}

fn cancel(exchange: &Executable) {
    let token = CancelToken::default();
    let mut host = Host::new().cancel_on(token.clone()).bind("cb0", |call| {
        token.cancel();
        Ok(call.operands.to_vec())
    });
    let error = exchange.run(vec![Tensor::new(&[2], &[1f32, 2.0]), Tensor::scalar(-1)], &mut host).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Cancelled);
}

fn malform(url: &str, variety: usize) {
    let raw = Raw::connect(url);
    let mut run = raw.execute(raw::device_half(&raw.load(EXCHANGE).unwrap()), Vec::new()).unwrap();
    run.opened();
    match variety % 3 {
        0 => run.send(raw::keyed("no_such_key"), vec![raw::floats(&[1.0, 2.0])]),
        1 => run.send(raw::keyed(raw::TO_DEVICE), vec![raw::floats(&[1.0, 2.0, 3.0])]),
        _ => run.send(raw::keyed(raw::TO_DEVICE), vec![raw::tensor("f32", &[2], vec![0; 3])]),
    }
    assert_eq!(run.end().unwrap_err().code(), Code::InvalidArgument);
}
