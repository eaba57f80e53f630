//! The types that no TPU holds.

use tandem_ir::{ElementType, Module, OpId};

/// Why a TPU cannot run an op, going by the types that it reads and makes.
pub fn refusal(module: &Module, op: OpId) -> Option<String> {
    let mut elements = module[op].operands.iter().chain(&module[op].results).map(|&value| module.ty(value).element());
    elements.find_map(|element| match element? {
        ElementType::C128 => Some("a TPU has no complex128".into()),
        ElementType::String => Some("a TPU has no strings".into()),
        _ => None,
    })
}
