//! Turns a TFLite model into MLIR text in TensorFlow's dialect. From there on it is a TensorFlow program.
//!
//! | In the file | In the text |
//! |---|---|
//! | A signature | A public function, whose body is one cluster |
//! | A builtin op | `tfl.` and its name, with its options as attributes |
//! | A quantized tensor | Its plain integers. Each op that meets it states the scales and zero points |
//! | Control flow, variables and `Flex` ops | TensorFlow's own ops |
//! | A StableHLO op | Itself |
//! | Any other custom op | `tfl.custom`, which calls a host function |
//!
//! `read` knows the file's schema, and `write` the text. `simplify` improves the program once it has been imported.

mod read;
mod signature;
mod simplify;
mod write;

use tandem_bytecode::{Budget, in_file};
use tandem_ir::{Module, Result};

pub use signature::Signature;
pub use simplify::simplify;

/// On the module.
const MARK: &str = "tandem.tflite";

/// Whether the bytes begin as a TFLite model does.
pub fn recognises(bytes: &[u8]) -> bool {
    bytes.get(4..8) == Some(b"TFL3")
}

/// The model as MLIR text, unless that would be much longer than `limit` bytes. Errors call it `name`.
pub fn to_text(name: &str, bytes: &[u8], limit: usize) -> Result<String> {
    let budget = Budget::new(bytes.len(), limit);
    let module = read::Model::read(bytes, &budget).and_then(|model| write::module(&model, &budget));
    Ok(tandem_syntax::print(&module.map_err(in_file(name, "a TFLite model"))?))
}

/// Whether a module, or a half of it, was made from a TFLite model.
pub fn is_model(module: &Module) -> bool {
    module.attributes.get(MARK).is_some()
}
