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
//! `read` knows the file's schema, and `write` the text. `requantize` improves the program once it has been imported.

mod read;
mod requantize;
mod write;

use tandem_bytecode::{Budget, in_file};
use tandem_ir::{Attribute, Module, Result, limits};

pub use requantize::remove_undone_dequantizes;

/// On the module.
const MARK: &str = "tandem.tflite";
/// On the module: the names of the variables that TFLite's interpreter keeps from one call to the next.
const VARIABLES: &str = "tandem.variables";

/// The function of the text that gives the first value of each of [`variables`].
pub const INITIAL_VARIABLES: &str = "tandem.initial_variables";

/// Whether the bytes begin as a TFLite model does.
pub fn recognises(bytes: &[u8]) -> bool {
    bytes.get(4..8) == Some(b"TFL3")
}

/// The model as MLIR text. Errors call it `name`.
pub fn to_text(name: &str, bytes: &[u8]) -> Result<String> {
    to_text_within(name, bytes, limits::TEXT_BYTES)
}

/// Like [`to_text`], but gives up once the text would be much longer than `limit` bytes.
pub fn to_text_within(name: &str, bytes: &[u8], limit: usize) -> Result<String> {
    let budget = Budget::new(bytes.len(), limit);
    let module = read::Model::read(bytes, &budget).and_then(|model| write::module(&model, &budget));
    Ok(tandem_syntax::print(&module.map_err(in_file(name, "a TFLite model"))?))
}

/// Whether a module was made from a TFLite model.
pub fn is_model(module: &Module) -> bool {
    module.attributes.get(MARK).is_some()
}

/// The names of what a model keeps from one call to the next. A signature's own function starts them afresh.
pub fn variables(module: &Module) -> Vec<&str> {
    let names = module.attributes.get(VARIABLES).and_then(Attribute::as_array).unwrap_or_default();
    names.iter().filter_map(Attribute::as_str).collect()
}

/// The function that is like a signature's, but takes the [`variables`] last and returns their new values last.
pub fn with_variables(signature: &str) -> String {
    format!("{signature}.with_variables")
}
