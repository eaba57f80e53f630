//! The service over loopback: messages and a large buffer beside bare tonic, and a soak with faulty clients.
//!
//! Run it with `cargo bench -p tandem-service --bench service`; add `-- trips`, `-- buffer` or `-- soak` for one part.
//! The servers are in a child process, which ends with this one.

#[path = "service/bare.rs"]
mod bare;
#[path = "../tests/service/raw.rs"]
mod raw;
#[path = "../tests/service/soak.rs"]
mod soak;

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use tandem::{Backend, ElementType, Host, Options, Program, Runtime, Server, ServerOptions, Tensor};

/// As in the `tandem` command.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const TRIPS: i32 = 5_000;
const BUFFER_BYTES: usize = 256 << 20;
const ROUNDS: usize = 9;
const CLIENTS: usize = 64;
const RUNS_EACH: usize = 160;
/// For the server to notice who has gone, and its allocator to give memory back.
const SETTLE: Duration = Duration::from_secs(4);

/// The child: prints its three URLs, and then answers each line of its input with what it has in use.
fn serve() {
    let server = Server::start(&ServerOptions::default()).expect("the server starts");
    println!("{}\n{}\n{}", server.url(), bare::serve(bare::one_thread()), bare::serve(bare::workers()));
    for _ in std::io::stdin().lines() {
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let figures = status.lines().filter(|line| line.starts_with("VmRSS") || line.starts_with("Threads"));
        let figures: Vec<_> = figures.flat_map(str::split_whitespace).collect();
        let usage = server.usage();
        let counts = [usage.busy_devices, usage.queued_runs, usage.streams, usage.buffers, usage.sessions];
        let is_idle = counts == [0; 5] && usage.memory_bytes == 0;
        println!("{}; {}", if is_idle { "nothing in use".into() } else { format!("{usage:?}") }, figures.join(" "));
    }
}

struct Child(ChildStdin, Lines<BufReader<ChildStdout>>);

impl Child {
    fn line(&mut self) -> String {
        self.1.next().and_then(Result::ok).expect("the child answers")
    }

    fn usage(&mut self) -> String {
        writeln!(self.0).expect("the child listens");
        self.line()
    }
}

/// The median seconds of each job. They take turns, so that a busy moment hits all alike.
fn medians<const N: usize>(jobs: [&dyn Fn(); N]) -> [f64; N] {
    let mut times = [const { Vec::new() }; N];
    for _ in 0..ROUNDS {
        for (job, times) in jobs.iter().zip(&mut times) {
            let start = Instant::now();
            job();
            times.push(start.elapsed());
        }
    }
    times.map(|mut times| times.select_nth_unstable(ROUNDS / 2).1.as_secs_f64())
}

fn round_trips(runtime: &Runtime, bare: &bare::Client, plain: &bare::Client) -> tandem::Result<()> {
    let mut options = Options::default();
    options.backend = Backend::Cpu;
    let executable = runtime.load(Program::parse(raw::EXCHANGE)?, &options)?;
    let arguments = || vec![Tensor::new(&[2], &[0f32; 2]), Tensor::scalar(TRIPS)];
    let host = || Host::new().bind("cb0", |call| Ok(call.operands.to_vec()));
    let keyed =
        || assert_eq!(executable.run(arguments(), &mut host()).expect("it runs").traffic.round_trips, TRIPS as u64);
    let callback = || {
        drop(executable.run_on_device(arguments().into_iter().map(Into::into).collect(), &mut host()).expect("it runs"))
    };
    let sender = runtime.load(Program::parse(raw::one_way_exchange())?, &options)?;
    let one_way = || {
        let outcome = sender.run(arguments(), &mut Host::new().bind("cb0", |_| Ok(Vec::new()))).expect("it runs");
        assert_eq!(outcome.traffic.round_trips, 0);
    };
    let times = medians([
        &|| bare.ping_pong(TRIPS as usize, bare::ECHO),
        &|| plain.ping_pong(TRIPS as usize, bare::ECHO_FROM_THREAD),
        &keyed,
        &callback,
        &one_way,
    ]);
    let names = [
        "bare tonic ping-pong",
        "the same on plain tokio",
        "host half at the client",
        "both halves on the server",
        "a one-way message",
    ];
    for (name, time) in names.iter().zip(times) {
        println!("{name:32} {:7.1} us  {:.2} of bare", time * 1e6 / f64::from(TRIPS), time / times[0]);
    }
    Ok(())
}

fn buffers(runtime: &Runtime, bare: &bare::Client) -> tandem::Result<()> {
    let tensor = Tensor::filled(ElementType::F64, &[BUFFER_BYTES / 8], 1.5);
    let (bytes, held) = (tensor.clone().into_shared(), runtime.upload(tensor.clone())?);
    assert!(held.download()? == tensor);
    let times = medians([
        &|| bare.stream(&bytes, bare::DISCARD),
        &|| bare.stream(&bytes, bare::KEEP),
        &|| drop(runtime.upload(tensor.clone()).expect("it fits")),
        &|| drop(held.download().expect("it is there")),
    ]);
    for (name, time) in
        ["bare tonic stream, discarded", "bare tonic stream, kept", "upload", "download"].iter().zip(times)
    {
        let (speed, [discarded, kept]) =
            (BUFFER_BYTES as f64 / time / 1e9, [0, 1].map(|bare| 100.0 * times[bare] / time));
        println!("{name:32} {speed:7.2} GB/s  {discarded:3.0}% of discarded  {kept:3.0}% of kept");
    }
    Ok(())
}

/// The second soak shows whether resident memory is a level or a slope.
fn soaks(url: &str, child: &mut Child) {
    println!("before: {}", child.usage());
    for _ in 0..2 {
        let (start, tally) = (Instant::now(), soak::run(url, CLIENTS, RUNS_EACH));
        println!("{CLIENTS} clients, {} runs in {:.1?}: {tally:?}", CLIENTS * RUNS_EACH, start.elapsed());
        std::thread::sleep(SETTLE);
        let usage = child.usage();
        println!("after: {usage}");
        assert!(usage.starts_with("nothing in use"));
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let parts: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if parts == ["serve"] {
        serve();
        return Ok(());
    }
    let mut process =
        Command::new(std::env::current_exe()?).arg("serve").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let pipes = process.stdin.take().zip(process.stdout.take()).expect("both are piped");
    let mut child = Child(pipes.0, BufReader::new(pipes.1).lines());
    let [url, bare_url, plain_url] = [(); 3].map(|()| child.line());
    let connect_bare = || bare::Client::connect(&bare_url, bare::one_thread());
    let is_wanted = |part: &str| parts.is_empty() || parts.iter().any(|wanted| wanted == part);
    if is_wanted("soak") {
        soaks(&url, &mut child);
    }
    if is_wanted("trips") {
        round_trips(&Runtime::connect(&url)?, &connect_bare(), &bare::Client::connect(&plain_url, bare::workers()))?;
    }
    if is_wanted("buffer") {
        buffers(&Runtime::connect(&url)?, &connect_bare())?;
    }
    drop(child);
    process.wait()?;
    Ok(())
}
