//! `tandem sim`

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use tandem::{Fault, Result, SimOptions};

use crate::flags::{InputFlags, MachineFlags, ProgramFlags, ReplayFlags, SplitFlags};
use crate::terminal;

#[derive(Args)]
pub(crate) struct Sim {
    #[command(flatten)]
    program: ProgramFlags,
    /// How many seeds to run [default: 100, or 1 with --seed]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    seeds: Option<u64>,
    /// The seed to run, or with --seeds the first of them [default: 0]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// delay, slow-host, host-error, device-lost, disconnect, out-of-memory or cancel: at random, or as
    /// KIND@KEY:ITERATION; may be repeated
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    fault: Vec<Fault>,
    /// Write the timeline of the seed that fails, or else of the first, for Perfetto
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    inputs: InputFlags,
    #[command(flatten)]
    replay: ReplayFlags,
    #[command(flatten)]
    splitting: SplitFlags,
    #[command(flatten)]
    machine: MachineFlags,
}

impl Sim {
    pub(crate) fn execute(self) -> Result<()> {
        let (mut options, mut sim) = (self.splitting.options()?, SimOptions::default());
        self.machine.apply(&mut options);
        sim.seeds = self.seeds.unwrap_or(if self.seed.is_some() { 1 } else { sim.seeds });
        (sim.first_seed, sim.faults) = (self.seed.unwrap_or(0), self.fault);
        (sim.queue, sim.trace) = (self.machine.queue, self.trace.is_some());

        let program = self.program.read()?;
        let (arguments, hosts) = (self.inputs.read(&program.parameters()?)?, self.replay.hosts()?);
        let start = Instant::now();
        let host = || hosts().cancel_on(terminal::interrupt().clone());
        let simulation = tandem::simulate(program, &options, &arguments, &sim, host)?;
        let took = terminal::seconds(start.elapsed().as_secs_f64());

        if let Some((path, trace)) = self.trace.as_ref().zip(simulation.trace.as_ref()) {
            tandem_files::write_bytes(path, trace.json())?;
        }
        terminal::print(format!("{simulation}\n"))?;
        simulation.into_result().map_err(|error| crate::chip::blame_precision(error, &options))?;
        eprintln!("simulated in {took}");
        Ok(())
    }
}
