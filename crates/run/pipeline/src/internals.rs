//! What tandem's other crates need of the public types. These are not methods, since users would see those too.

use std::path::Path;
use std::sync::Arc;

use tandem_ir::{OpId, Result, Side, Source, Type};
use tandem_machine::{Plan, Stats};
use tandem_partition::Explanation;
pub use tandem_specialize::{supported_ops as tensorflow_ops, taken_type};

pub use crate::backend::{Times, forecast, tpu_figures};
pub use crate::inputs::{Argument, bind_arguments, positional_names};
use crate::program::Dialect;
pub use crate::program::binary_as_text;
use crate::split::Reasons;
pub use crate::split::refusal;
use crate::{Options, Outcome, Parameter, Program, ReadOptions, Split};

/// Reads the named texts of one module, or of a StableHLO host half and device half in that order.
pub fn program_from_files(files: Vec<(String, Vec<u8>)>, options: &ReadOptions) -> Result<Program> {
    Program::from_files(files, options)
}

/// What [`program_from_files`] needs to read this program again.
pub fn files_of(program: &Program) -> (&[Arc<Source>], &ReadOptions) {
    (&program.sources, &program.read_options)
}

/// The program as it was imported, with its marks and its calls. If it was read as halves, this is the host's.
pub fn module_of(program: &Program) -> &tandem_ir::Module {
    &program.halves.host
}

/// For rewriting a program. `None` if it was read as halves.
pub fn whole_module_mut(program: &mut Program) -> Option<&mut tandem_ir::Module> {
    (!program.is_split).then_some(&mut program.halves.host)
}

/// How many ops it has once its calls are inlined. Those of a device half count once each.
pub fn inlined_ops(program: &Program) -> Result<usize> {
    let tandem_ir::Split { host, device } = &program.halves;
    Ok(host.inlined_size(host.entry()?.body)? + device.op_count())
}

pub fn is_tensorflow(program: &Program) -> bool {
    program.dialect == Dialect::TensorFlow
}

/// `None` unless it is a TFLite model that has not been split.
pub fn tflite_signature(program: &Program) -> Option<tandem_tflite::Signature> {
    tandem_tflite::Signature::of(&program.halves.host).filter(|_| !program.is_split)
}

/// For a parameter with an open shape, the type that the program suggests where no input gives one.
pub fn usual_type(parameter: &Parameter) -> Option<&Type> {
    parameter.usual.as_ref()
}

pub fn halves_of(split: &Split) -> &tandem_ir::Split {
    &split.halves
}

/// The half and the op behind each of [`Split::keys_by_place`].
pub fn sends_by_place(split: &Split) -> Vec<(Side, OpId)> {
    split.sends_by_place()
}

/// [`Split::save`], with a job that runs while the files are written.
pub fn save_and<T: Send>(split: &Split, folder: &Path, job: impl FnOnce() -> T + Send) -> Result<T> {
    split.save_and(folder, job)
}

/// Like [`Program::split`], keeping what [`explanation_of`] gives.
pub fn explained_split(program: Program, options: &Options) -> Result<Split> {
    program.split_with(options, Reasons::Kept)
}

/// For an [`explained_split`]. `None` if the program was read as halves.
pub fn explanation_of(split: &Split) -> Option<&Explanation> {
    split.explanation.as_ref()
}

/// What ran, and all that was counted.
pub fn measurements_of(outcome: &Outcome) -> (&Plan, &Stats) {
    (&outcome.plan, &outcome.stats)
}

/// What JAX expects of the arguments and results of a StableHLO program that has not been split.
pub fn jax_signature(program: &Program) -> Result<tandem_jax::Signature> {
    let module = &program.halves.host;
    // JAX states every sharding that it does not leave to the compiler.
    let tandem_sharding::Boundary { parameters, results, inspections } = &tandem_sharding::boundary(module, &|_| true)?;
    tandem_jax::signature(module, &tandem_jax::Found { parameters, results, inspections })
}
