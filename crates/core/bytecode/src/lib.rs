//! Turns MLIR bytecode, or a serialized `jax.export` that holds some, into MLIR text.
//!
//! The text is StableHLO with one op on a line, and with its locations. Every later stage quotes, stores and sends
//! text, so none of them needs to know how a program arrived, and the parser stays the one decoder of attributes.
//!
//! | Part | Specified in | Read by |
//! |---|---|---|
//! | Sections and tables | LLVM's `mlir/docs/BytecodeFormat.md` | `file` |
//! | Ops, regions and values | The same | `text` |
//! | Builtin attributes and types | LLVM's `BuiltinDialectBytecode.td` | `attributes`, `types` |
//! | VHLO, which is StableHLO with versions | StableHLO's `VhloBytecode.cpp` and `VhloOps.td` | those, and `properties` |
//! | Shardy | Its `sdy/ir/bytecode.td` | `attributes::shardy` |
//! | `jax.export` | JAX's `serialization.fbs` | `export` |

mod attributes;
mod budget;
mod cursor;
mod export;
mod file;
pub mod flatbuffer;
mod properties;
mod text;
mod types;

use tandem_ir::{Diagnostic, Result, limits};

pub use budget::Budget;
pub use cursor::invalid as damaged;
use export::Exported;
use file::File;

/// Whether the bytes begin as bytecode or a serialized `jax.export` does. Text never does.
pub fn recognises(bytes: &[u8]) -> bool {
    bytes.starts_with(file::MAGIC) || export::recognises(bytes)
}

/// The program as MLIR text. Errors call it `name`.
///
/// The `main` of a `jax.export` takes what `Exported.call` takes, flattened.
pub fn to_text(name: &str, bytes: &[u8]) -> Result<String> {
    to_text_within(name, bytes, limits::TEXT_BYTES)
}

/// Like [`to_text`], but gives up once the text would be longer than `limit` bytes.
pub fn to_text_within(name: &str, bytes: &[u8], limit: usize) -> Result<String> {
    if !export::recognises(bytes) {
        let file = File::open(bytes, 0, limit);
        return file.and_then(|file| text::write(&file, None)).map_err(in_file(name, "MLIR bytecode"));
    }
    let read = || {
        let Exported { module, convention } = Exported::read(bytes)?;
        let start = module.as_ptr().addr() - bytes.as_ptr().addr();
        text::write(&File::open(module, start, limit)?, Some(&convention))
    };
    read().map_err(in_file(name, "a serialized jax.export"))
}

/// Says in which file, and in which format, an error was met.
pub fn in_file(name: &str, format: &str) -> impl Fn(Diagnostic) -> Diagnostic {
    move |error| {
        let named = Diagnostic::new(error.kind, format!("cannot read {name} as {format}: {}", error.message));
        error.help.iter().fold(named, Diagnostic::help)
    }
}
