//! `tandem run`

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use indicatif::{HumanBytes, HumanCount};
use tandem::{Outcome, Result, Type};
use tandem_pipeline::Definition;

use crate::flags::{JobFlags, blame_precision};
use crate::options::Takes;
use crate::report::{self, Times};
use crate::terminal::{self, seconds};

/// How many results, and how much of each, the summary shows.
const RESULTS_SHOWN: usize = 8;
const CHARACTERS_SHOWN: usize = 80;

#[derive(Args)]
pub(crate) struct Run {
    /// Write the results to an npz, as result0, result1, ...
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write times and traffic as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Write the start of the run, in modelled time, as a timeline that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Also run the whole program in full precision, and say how far the results differ and which ops lost precision
    #[arg(long)]
    verify: bool,
    /// Compile once, and run this many times from the same inputs
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    #[command(flatten)]
    job: JobFlags<Self>,
    #[cfg(feature = "service")]
    #[command(flatten)]
    servers: crate::remote::ServerFlags,
}

fn timed<T>(job: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    Ok((job()?, start.elapsed().as_secs_f64()))
}

impl Takes for Run {
    fn takes(_: &Definition) -> bool {
        true
    }
}

impl Run {
    pub(crate) fn execute(self) -> Result<()> {
        #[cfg(feature = "service")]
        let runtime = self.servers.runtime()?;
        #[cfg(not(feature = "service"))]
        let runtime = tandem::Runtime::embedded();
        let mut options = self.job.options.over(runtime.default_options()?)?;
        options.trace = self.trace.is_some();

        let (program, reading) = timed(|| self.job.program.read())?;
        let reference = self.verify.then(|| program.clone());
        let (executable, loading) = timed(|| runtime.load(program, &options))?;
        let mut arguments = self.job.inputs.read(executable.parameters())?;
        let ((), preparing) = timed(|| executable.prepare(&arguments))?;
        let mut times = Times { compile: reading + loading + preparing, runs: Vec::new() };

        let reference = reference.map(|program| (program, arguments.clone()));
        let hosts = self.job.replay.hosts()?;
        let mut host = hosts().watch(terminal::watcher());
        let outcome = loop {
            let is_last = times.runs.len() + 1 == self.repeat as usize;
            let given = if is_last { std::mem::take(&mut arguments) } else { arguments.clone() };
            let (outcome, time) =
                timed(|| executable.run(given, &mut host)).map_err(|error| blame_precision(error, &options))?;
            times.runs.push(time);
            if is_last {
                break outcome;
            }
        };
        drop(host);
        terminal::print("")?;
        let verification = reference.map(|(program, arguments)| {
            let mut host = hosts().print_to(std::io::sink()).watch(terminal::watcher());
            tandem::verify(program, &options, arguments, &mut host, &outcome.results)
        });
        let verification = verification.transpose()?;

        if let Some(path) = &self.output {
            tandem::save_results(path, &outcome.results)?;
        }
        if let Some(path) = &self.trace {
            tandem_files::write_bytes(path, tandem::Trace::of(&outcome).json())?;
        }
        if let Some(path) = &self.report {
            let report = report::of_run(&outcome, &times, verification.as_ref());
            tandem_files::write_bytes(path, format!("{report:#}\n"))?;
        }
        terminal::remark(self.summary(&outcome, &times));
        outcome.tpu.iter().for_each(terminal::remark);
        verification.iter().for_each(terminal::remark);
        Ok(())
    }

    fn summary(&self, outcome: &Outcome, times: &Times) -> String {
        let mut text = String::new();
        if self.output.is_none() {
            for (at, result) in outcome.results.iter().enumerate().take(RESULTS_SHOWN) {
                let values = result.to_string();
                let cut = values.floor_char_boundary(CHARACTERS_SHOWN);
                let rest = if cut < values.len() { " ..." } else { "" };
                text += &format!("result{at}: {} = {}{rest}\n", Type::of(result), &values[..cut]);
            }
            if outcome.results.len() > RESULTS_SHOWN {
                text +=
                    &format!("and {} more; `--output FILE` saves them all\n", outcome.results.len() - RESULTS_SHOWN);
            }
        }
        let (fastest, traffic) = (times.runs.iter().copied().fold(f64::INFINITY, f64::min), outcome.traffic);
        text + &format!(
            "compiled in {}, ran in {}; {} messages, {}, {} round trips\n",
            seconds(times.compile),
            seconds(fastest),
            HumanCount(traffic.messages),
            HumanBytes(traffic.bytes),
            HumanCount(traffic.round_trips),
        )
    }
}
