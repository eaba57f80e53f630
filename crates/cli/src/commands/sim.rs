//! `tandem sim`

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use tandem::{Fault, Result, SimOptions};
use tandem_pipeline::Definition;

use crate::flags::{JobFlags, blame_precision};
use crate::options::Takes;
use crate::terminal;

#[derive(Args)]
pub(crate) struct Sim {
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
    job: JobFlags<Self>,
}

impl Takes for Sim {
    fn takes(option: &Definition) -> bool {
        // The simulator runs both halves on one thread.
        !matches!(option.name, "whole" | "threads" | "threading")
    }
}

impl Sim {
    pub(crate) fn execute(self) -> Result<()> {
        let (options, mut sim) = (self.job.options.options()?, SimOptions::default());
        sim.seeds = self.seeds.unwrap_or(if self.seed.is_some() { 1 } else { sim.seeds });
        (sim.first_seed, sim.faults) = (self.seed.unwrap_or(0), self.fault);
        sim.queue = self.job.options.has("queue").then_some(options.queue);
        sim.trace = self.trace.is_some();

        let program = self.job.program.read()?;
        let (arguments, hosts) = (self.job.inputs.read(&program.parameters()?)?, self.job.replay.hosts()?);
        let start = Instant::now();
        let host = || hosts().cancel_on(terminal::interrupt().clone());
        let simulation = tandem::simulate(program, &options, &arguments, &sim, host)?;
        let took = terminal::seconds(start.elapsed().as_secs_f64());

        if let Some((path, trace)) = self.trace.as_ref().zip(simulation.trace.as_ref()) {
            tandem_files::write_bytes(path, trace.json())?;
        }
        terminal::print(format!("{simulation}\n"))?;
        simulation.into_result().map_err(|error| blame_precision(error, &options))?;
        terminal::remark(format!("simulated in {took}"));
        Ok(())
    }
}
