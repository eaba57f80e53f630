//! TensorFlow's conventions: marks and clusters in, the split form of TensorFlow's own bridge out.
//!
//! - `prepare` makes any exported form one entry function without executor graphs.
//! - `translate` inlines that into the neutral form, whether or not it is already split.
//! - `variables` turns the variables of each cluster into plain values.
//! - `export` writes two neutral halves as one TensorFlow module.

mod dialect;
mod export;
mod form;
mod growth;
pub mod optimizers;
mod prepare;
mod translate;
mod variables;

use tandem_ir::{Module, Result, Split, threads, verify_after};

pub use dialect::types::unranked;
pub use dialect::{kernel_of, require_known_attributes, stream_of};
pub use export::export_in_parts;
pub use form::{is_split, recognises};
pub use growth::refusal;

/// Which part of a module is the program.
#[derive(Clone, Debug, Default)]
pub struct ImportOptions {
    /// A function, or a name that a SavedModel exports.
    pub entry: Option<String>,
    /// Tensors of a graph, as `node` or `node:index`, that become the arguments.
    pub feeds: Vec<String>,
    /// Tensors of a graph that become the results, and nodes without outputs to run.
    pub fetches: Vec<String>,
}

/// Makes an unsplit TensorFlow module neutral: one function, with its device programs in `Cluster` ops.
pub fn import(mut module: Module, options: &ImportOptions) -> Result<Module> {
    let entry = prepare::prepare(&mut module, options)?;
    let mut neutral = translate::whole(&module, &entry)?;
    threads::discard(module.op_count(), module);
    verify_after("import TensorFlow", &neutral)?;
    variables::lift(&mut neutral)?;
    verify_after("lift variables", &neutral)?;
    Ok(neutral)
}

/// Reads a module that [`export_in_parts`] or TensorFlow's bridge has split.
pub fn import_split(mut module: Module) -> Result<Split> {
    form::require_known_version(&module)?;
    let entry = prepare::prepare(&mut module, &ImportOptions::default())?;
    let split = translate::halves(&module, &entry)?;
    split.verify_after("import a TensorFlow split")?;
    Ok(split)
}
