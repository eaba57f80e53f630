//! How the Python package lends the command TensorFlow, to read saved models and to run their ops.

use std::path::Path;
use std::sync::OnceLock;

use tandem::{Host, HostCall, HostError, Program, ReadOptions, Result, Tensor};

pub type Function = Box<dyn Fn(&HostCall) -> Result<Vec<Tensor>, HostError> + Send + Sync>;

/// A program, with the host functions that it calls.
pub type Converted = (Program, Vec<(String, Function)>);

/// Gives nothing for a path that is not its to read.
type Converter = Box<dyn Fn(&Path, &ReadOptions) -> Result<Option<Converted>> + Send + Sync>;

// A process runs one command, on one program.
static CONVERTER: OnceLock<Converter> = OnceLock::new();
static FUNCTIONS: OnceLock<Vec<(String, Function)>> = OnceLock::new();

/// Has the command offer its program's path to `converter` first.
pub fn convert_with(converter: Converter) {
    CONVERTER.get_or_init(|| converter);
}

pub(crate) fn open(path: &Path, options: &ReadOptions) -> Result<Program> {
    let Some((program, functions)) = CONVERTER.get().map_or(Ok(None), |convert| convert(path, options))? else {
        return Program::open_with(path, options);
    };
    FUNCTIONS.get_or_init(|| functions);
    Ok(program)
}

/// A host with the functions of the converted program, if there is one.
pub(crate) fn host() -> Host<'static> {
    FUNCTIONS.get().into_iter().flatten().fold(Host::new(), |host, (name, function)| host.bind(name, function))
}
