//! The device's strands may move to a node of their own and back between any two steps.

use std::collections::VecDeque;

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use tandem::{Options, Program, Tensor};
use tandem_machine::{Event, Machine, Node, Packet, Stats};
use tandem_pipeline::{Executable, Prepared};

use crate::tpu::{ON_HOST, ten_trips};
use crate::{EXCHANGE, exchange_arguments};

/// The device's node, and the packets on their way to it and from it.
struct Away {
    machine: Machine,
    inbound: VecDeque<Packet>,
    outbound: VecDeque<Packet>,
}

fn step(machine: &mut Machine) -> Option<Vec<Tensor>> {
    match machine.step(machine.next_strand()?).unwrap() {
        Event::Finished(results) => Some(results),
        Event::Moved | Event::Paused => None,
    }
}

/// Takes turns at random. Every host function returns its operands. Also gives how often the strands came back.
fn run(prepared: &Prepared, arguments: &[Tensor], seed: u64, moves: bool) -> (Vec<Tensor>, Stats, usize) {
    let mut random = Pcg64::seed_from_u64(seed);
    let mut host = Machine::new(prepared.plan.clone(), Node::HOST, prepared.settings);
    host.start(arguments.to_vec()).unwrap();
    let mut away: Option<Away> = None;
    let mut returns = 0;
    for _ in 0..1_000_000 {
        match (random.random_range(0..16), &mut away) {
            (0, None) if moves => {
                let empty = VecDeque::new;
                away = host.detach_devices().map(|machine| Away { machine, inbound: empty(), outbound: empty() });
            }
            (0, Some(_)) => {
                let Away { mut machine, inbound, outbound } = away.take().unwrap();
                inbound.into_iter().for_each(|packet| machine.receive(Node::HOST, packet).unwrap());
                outbound.into_iter().for_each(|packet| host.receive(Node(1), packet).unwrap());
                host.attach_devices(machine).unwrap();
                returns += 1;
            }
            (1..4, Some(away)) => assert!(step(&mut away.machine).is_none()),
            (4, Some(away)) => away.machine.idle().unwrap(),
            (5..7, Some(away)) => away.inbound.extend(host.take_packet().map(|(_, packet)| packet)),
            (7..9, Some(away)) => away.outbound.extend(away.machine.take_packet().map(|(_, packet)| packet)),
            (9, Some(away)) => away.inbound.drain(..).for_each(|it| away.machine.receive(Node::HOST, it).unwrap()),
            (10, Some(away)) => away.outbound.drain(..).for_each(|it| host.receive(Node(1), it).unwrap()),
            (11..13, _) => {
                if let Some(call) = host.take_call() {
                    host.answer(&call, Ok(call.operands.to_vec())).unwrap();
                }
            }
            _ => {
                if let Some(results) = step(&mut host) {
                    let mut stats = host.into_stats();
                    away.into_iter().for_each(|away| stats.merge(away.machine.into_stats()));
                    return (results, stats, returns);
                }
            }
        }
    }
    panic!("no end with seed {seed}");
}

#[test]
fn moving_changes_no_result_count_or_clock() {
    // The device waits for no answer, so messages to the host queue up.
    let logged = format!(
        "%y = stablehlo.tanh %x : $T\n%seen = stablehlo.sine %y {ON_HOST} : $T
         %same = stablehlo.custom_call @xla_ffi_python_cpu_callback(%seen) {{has_side_effect = true,
           mhlo.backend_config = {{index = 0 : ui64}}}} : ($T) -> $T"
    );
    let four = vec![Tensor::new(&[4], &[1f32, 10., 100., 1000.])];
    let programs = [
        (EXCHANGE.to_owned(), exchange_arguments(20)),
        (include_str!("../programs/shards.mlir").to_owned(), four.clone()),
        (ten_trips("tensor<4xf32>", &logged), four),
    ];
    for (text, arguments) in programs {
        for queue in [1, 4] {
            let mut options = Options::default();
            options.queue = queue;
            let executable = Executable::new(Program::parse(&text).unwrap(), &options).unwrap();
            let prepared = executable.prepare(&arguments).unwrap();
            let (results, stats, _) = run(&prepared, &arguments, 0, false);
            let mut returns = 0;
            for seed in 0..100 {
                let found = run(&prepared, &arguments, seed, true);
                assert_eq!((&found.0, &found.1), (&results, &stats), "seed {seed} with a queue of {queue}:\n{text}");
                returns += found.2;
            }
            assert!(returns > 100);
        }
    }
}
