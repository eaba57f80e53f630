//! Fast code for a region and its control flow.
//!
//! `import` inlines the region into a `graph` of a few primitives on flat arrays, which simplifies and hoists as it
//! grows. `plan` fuses that into kernels and gives every value its place, which makes a `program`. `run` steps through
//! the program, and has `native` turn the small work of a loop into machine code once the loop is hot.

mod graph;
mod import;
mod native;
mod plan;
mod program;
mod run;

use std::sync::Arc;

use tandem_eval::Routine;
use tandem_ir::{Module, RegionId, Result};
pub use tandem_kernels::Isa;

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

/// Compiles a region of a module that is verified and has been through [`tandem_eval::to_core`].
pub fn routine(module: Arc<Module>, region: RegionId, options: &Options) -> Result<Arc<dyn Routine>> {
    let graph = import::import(&module, region, options.isa)?;
    Ok(Arc::new(plan::plan(graph, module, region, options)))
}
