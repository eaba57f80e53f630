//! Fast code for a region and its control flow.
//!
//! `import` inlines the region into a `graph` of a few primitives on flat arrays, which simplifies and hoists as it
//! grows. `plan` fuses that into kernels and gives every value its place, which makes a `program`. `verify` holds
//! both forms to their rules, and `print` shows them. `run` steps through the program, and has `native` turn the small
//! work of a loop into machine code once the loop is hot.

mod graph;
mod import;
mod library;
mod native;
mod plan;
mod print;
mod program;
mod run;
mod verify;

use std::sync::Arc;

use tandem_eval::Routine;
use tandem_ir::{Module, RegionId, Result};
pub use tandem_kernels::Isa;

use crate::program::Program;

/// When small work in loops becomes machine code. The results are the same either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Native {
    /// Once a loop has spent about as long without it as compiling would take.
    #[default]
    WhenHot,
    /// After a loop's first trip.
    Always,
    Never,
}

#[derive(Clone, Debug)]
pub struct Options {
    /// The most threads that one frame uses, its caller's among them.
    pub threads: usize,
    pub native: Native,
    pub isa: Isa,
}

/// Every core, and the widest vectors.
impl Default for Options {
    fn default() -> Self {
        Self { threads: usize::MAX, native: Native::default(), isa: Isa::default() }
    }
}

/// Compiles a region of a module that is verified and has been through `to_core`.
pub fn routine(module: Arc<Module>, region: RegionId, options: &Options) -> Result<Arc<dyn Routine>> {
    Ok(Arc::new(verify::verify(planned(module, region, options, |_| {})?)?))
}

/// The graph and the program that [`routine`] would make, as text for people. The program is shown even if it is wrong.
pub fn listing(module: Arc<Module>, region: RegionId, options: &Options) -> Result<String> {
    let mut graph_text = String::new();
    let program = planned(module, region, options, |graph| graph_text = graph.to_string())?;
    Ok(format!("{graph_text}\n{program}"))
}

/// `inspect` sees the graph that is about to be planned.
fn planned(
    module: Arc<Module>,
    region: RegionId,
    options: &Options,
    inspect: impl FnOnce(&graph::Graph),
) -> Result<Program> {
    let mut graph = import::import(&module, region, options.isa)?;
    plan::cut_into_bands(&mut graph, &module);
    let live = plan::prune(&mut graph, &module);
    graph.read_early();
    verify::verify_graph(&graph, &live)?;
    inspect(&graph);
    Ok(plan::plan(graph, live, module, region, options))
}
