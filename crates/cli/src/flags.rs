//! Flags that several commands share.

use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;
use tandem::{Backend, Error, Host, Inputs, Options, Parameter, Program, ReadOptions, Recording};
use tandem::{Result, Tensor, Tolerance};

use crate::options::{OptionFlags, Takes};
use crate::{converter, terminal};

/// What `run`, `sim` and `explain` all take: a program, its arguments, the answers to its callbacks, and options.
#[derive(Args)]
pub(crate) struct JobFlags<C: Takes> {
    #[command(flatten)]
    pub program: ProgramFlags,
    #[command(flatten)]
    pub inputs: InputFlags,
    #[command(flatten)]
    pub replay: ReplayFlags,
    #[command(flatten)]
    pub options: OptionFlags<C>,
}

#[derive(Args)]
pub(crate) struct ProgramFlags {
    /// MLIR text from JAX or TensorFlow (`-` for standard input), a .tflite file, a saved split, or a saved model
    program: PathBuf,
    /// The function to run, or a signature of a SavedModel or a TFLite model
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
            return converter::open(&self.program, &options);
        }
        let mut bytes = Vec::new();
        let read = std::io::stdin().take(tandem_ir::limits::TEXT_BYTES as u64 + 1).read_to_end(&mut bytes);
        read.map_err(|error| tandem_files::io_error("read", Path::new("standard input"), error))?;
        Program::from_bytes("<stdin>", bytes, &options)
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
        inputs.notes().iter().for_each(|note| terminal::remark(format!("note: {note}")));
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
        let new = move || if mock { Host::new().bind_others(|call| Ok(call.zeros())) } else { converter::host() };
        Ok(move || recording.iter().fold(new(), |host, recording| host.replay(recording.clone(), tolerance)))
    }
}

/// A recording made on a CPU rarely matches the chip's products, which is worth saying when it does not.
pub(crate) fn blame_precision(error: Error, options: &Options) -> Error {
    if options.backend == Backend::Tpu && error.message.contains("differs from the recording") {
        return error.note("the simulated chip multiplies matrices in bf16; `--backend cpu` keeps full precision");
    }
    error
}
