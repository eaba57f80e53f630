//! Flags that several commands share.

use std::io::Read;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use tandem::{
    Backend, Engine, Host, Inputs, Options, Parameter, Program, ReadOptions, Recording, Result, Tensor, Tolerance,
};

use crate::chip::ChipFlags;

#[derive(Args)]
pub(crate) struct ProgramFlags {
    /// MLIR text from JAX or TensorFlow (`-` for standard input), or a folder that `split` wrote
    program: PathBuf,
    /// The function to run, or a name that a SavedModel exports
    #[arg(long, value_name = "NAME", help_heading = "Reading")]
    entry: Option<String>,
    /// A tensor of a TensorFlow graph that becomes an argument
    #[arg(long, value_name = "NODE", value_delimiter = ',', help_heading = "Reading")]
    feed: Vec<String>,
    /// A tensor of a TensorFlow graph that becomes a result
    #[arg(long, value_name = "NODE", value_delimiter = ',', help_heading = "Reading")]
    fetch: Vec<String>,
}

impl ProgramFlags {
    pub(crate) fn read(&self) -> Result<Program> {
        let mut options = ReadOptions::default();
        (options.entry, options.feeds, options.fetches) = (self.entry.clone(), self.feed.clone(), self.fetch.clone());
        if self.program != Path::new("-") {
            return Program::open_with(&self.program, &options);
        }
        let mut bytes = Vec::new();
        let read = std::io::stdin().take(tandem_ir::limits::TEXT_BYTES as u64 + 1).read_to_end(&mut bytes);
        read.map_err(|error| tandem_files::io_error("read", Path::new("standard input"), error))?;
        Program::from_bytes("<stdin>", bytes, &options)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Splitting")]
pub(crate) struct SplitFlags {
    /// Make the plain split, which sends every predicate
    #[arg(long)]
    no_optimize: bool,
    /// Fail on an op that the chip cannot run, instead of moving it to the host
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    chip: ChipFlags,
}

impl SplitFlags {
    pub(crate) fn options(&self) -> Result<Options> {
        self.options_from(Options::default())
    }

    pub(crate) fn options_from(&self, mut options: Options) -> Result<Options> {
        (options.optimize, options.strict) = (!self.no_optimize, self.strict);
        options.chip = self.chip.read_or(options.chip.clone())?;
        Ok(options)
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum BackendName {
    /// Full precision
    Cpu,
    /// The simulated chip
    Tpu,
}

impl From<BackendName> for Backend {
    fn from(name: BackendName) -> Self {
        match name {
            BackendName::Cpu => Self::Cpu,
            BackendName::Tpu => Self::Tpu,
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Running")]
pub(crate) struct MachineFlags {
    /// What the device half runs on [default: tpu]
    #[arg(long)]
    backend: Option<BackendName>,
    /// Run a split that the checker does not prove
    #[arg(long)]
    unchecked: bool,
    /// Messages that each key's queue holds
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) queue: Option<u32>,
    /// Use the plain evaluator instead of the compiler
    #[arg(long)]
    evaluate: bool,
    /// Stop at the first op that gives a NaN
    #[arg(long)]
    check_nan: bool,
    /// Refuse a run whose tensors need more than this, such as 512M or 8G [default: this machine's memory]
    #[arg(long, value_name = "BYTES", value_parser = byte_count)]
    memory_limit: Option<u64>,
}

/// A number of bytes, with K, M, G or T for powers of 1024.
pub(crate) fn byte_count(text: &str) -> Result<u64, &'static str> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.trim_end_matches('B').trim_end_matches('i');
    let power = ["", "K", "M", "G", "T"].iter().position(|known| known.eq_ignore_ascii_case(unit));
    let bytes = power.zip(number.trim().parse::<f64>().ok()).map(|(power, number)| number * 1024f64.powi(power as i32));
    bytes.filter(|&bytes| bytes >= 1.0).map(|bytes| bytes as u64).ok_or("expected a size such as 512M or 8G")
}

impl MachineFlags {
    pub(crate) fn apply(&self, options: &mut Options) {
        options.backend = self.backend.map_or(options.backend, Into::into);
        options.unchecked = self.unchecked;
        (options.check_nan, options.memory_limit) = (self.check_nan, self.memory_limit);
        options.queue = self.queue.unwrap_or(options.queue);
        options.engine = if self.evaluate { Engine::Evaluator } else { Engine::Compiler };
    }
}

#[derive(Args)]
#[command(next_help_heading = "Inputs")]
pub(crate) struct InputFlags {
    /// An npz, npy or safetensors file of arguments, or `random` for all that are not given; may be repeated
    #[arg(long, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// A scalar argument, by its name or as `arg2=100`; may be repeated
    #[arg(long = "arg", value_name = "NAME=VALUE", value_parser = assignment)]
    scalars: Vec<(String, String)>,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("expected NAME=VALUE, as in arg2=100")
}

impl InputFlags {
    pub(crate) fn are_given(&self) -> bool {
        !self.inputs.is_empty() || !self.scalars.is_empty()
    }

    pub(crate) fn read(&self, parameters: &[Parameter]) -> Result<Vec<Tensor>> {
        let mut inputs = Inputs::new(parameters);
        let (random, files): (Vec<_>, Vec<_>) = self.inputs.iter().partition(|path| path.as_os_str() == "random");
        files.into_iter().try_for_each(|file| inputs.add_file(file))?;
        self.scalars.iter().try_for_each(|(name, value)| inputs.set_text(name, value))?;
        if !random.is_empty() {
            inputs.fill_at_random(0)?;
        }
        inputs.notes().iter().for_each(|note| eprintln!("note: {note}"));
        inputs.finish()
    }
}

#[derive(Args)]
#[command(next_help_heading = "Callbacks")]
pub(crate) struct ReplayFlags {
    /// Answer callbacks from a recording, and compare their operands with it
    #[arg(long, value_name = "FILE")]
    replay: Option<PathBuf>,
    /// The relative tolerance of that comparison
    #[arg(long, value_name = "X", requires = "replay", default_value_t = Tolerance::default().rtol)]
    replay_rtol: f64,
    /// Its absolute tolerance
    #[arg(long, value_name = "X", requires = "replay", default_value_t = Tolerance::default().atol)]
    replay_atol: f64,
    /// Answer callbacks with zeros, and print nothing
    #[arg(long, conflicts_with = "replay")]
    mock: bool,
}

impl ReplayFlags {
    /// Reads the recording once, and gives a maker of hosts that replay it.
    pub(crate) fn hosts(&self) -> Result<impl Fn() -> Host<'static> + use<>> {
        let recording = self.replay.as_ref().map(Recording::open).transpose()?;
        let tolerance = Tolerance { rtol: self.replay_rtol, atol: self.replay_atol };
        let mock = self.mock;
        let new = move || if mock { Host::new().bind_others(|call| Ok(call.zeros())) } else { Host::new() };
        Ok(move || recording.iter().fold(new(), |host, recording| host.replay(recording.clone(), tolerance)))
    }
}
