//! JAX's conventions.

use tandem_ir::{Diagnostic, Module, OpId, Result, Split};

pub fn import(_module: Module) -> Result<Module> {
    Err(Diagnostic::unsupported("importing is not implemented yet"))
}

pub fn export(_split: &Split) -> Result<Split> {
    Err(Diagnostic::unsupported("exporting is not implemented yet"))
}

pub fn import_split(_split: Split) -> Result<Split> {
    Err(Diagnostic::unsupported("importing is not implemented yet"))
}

pub fn refusal(_module: &Module, _op: OpId) -> Option<String> {
    None
}
