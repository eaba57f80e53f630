//! Undoes two detours that the converter takes, once the model is imported and its subgraphs are inlined.

mod requantize;
mod row_updates;

use tandem_ir::{Aliases, Module, Result, verify_after};

/// What becomes unused is left for pruning.
pub fn simplify(module: &mut Module) -> Result<()> {
    let body = module.entry()?.body;
    requantize::region(module, body, &mut Aliases::default());
    row_updates::region(module, body);
    verify_after("simplify a TFLite model", module)
}
