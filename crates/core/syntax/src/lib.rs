//! MLIR text in and out, as JAX and TensorFlow write it.
//!
//! Every op, whether written in its pretty or its generic form, is first read as a name with generic properties.
//! `properties` then decodes those that have an [`OpKind`](tandem_ir::OpKind); any other is kept as an opaque op.
//!
//! The neutral ops have a generic form only, such as `"tandem.send"(%x) <{key = "k"}> : (tensor<f32>) -> ()`. Their
//! regions end in `stablehlo.return`, and a mark is the attribute `tandem.mark = "host"` or `"device"`.

mod foreign;
mod forms;
mod parse;
mod print;
mod properties;

use tandem_ir::{Diagnostic, Location, Module, Result, Source, limits};

pub use print::{attribute_text, print, print_parts};

/// The smallest pieces of text, for whoever writes some without a module.
pub mod write {
    pub use crate::print::attributes::{float, hex, name, number, string, symbol};
}

/// Reads a module and verifies it.
pub fn parse(mut source: Source) -> Result<Module> {
    if source.text.len() > limits::TEXT_BYTES {
        let (name, size) = (&source.name, source.text.len());
        return Err(Diagnostic::limit(format!("{name} has {size} bytes, and the limit is {}", limits::TEXT_BYTES))
            .help("pass large arrays as arguments, so that they do not become constants"));
    }
    let text = source.text.trim_start_matches('\u{feff}');
    if text.len() != source.text.len() || memchr::memchr(b'\r', text.as_bytes()).is_some() {
        source = Source::new(source.name.as_str(), text.replace("\r\n", "\n"));
    }
    foreign::refuse(&source.name, source.text.as_bytes())?;
    let module = parse::module(source)?;
    tandem_ir::verify(&module)?;
    Ok(module)
}

/// Like [`parse`], for the contents of a file that may not be text at all.
pub fn parse_bytes(name: impl Into<String>, bytes: Vec<u8>) -> Result<Module> {
    let name = name.into();
    match String::from_utf8(bytes) {
        Ok(text) => parse(Source::new(name, text)),
        Err(error) => {
            foreign::refuse(&name, error.as_bytes())?;
            let offset = error.utf8_error().valid_up_to().min(limits::TEXT_BYTES);
            let source = Source::new(name, String::from_utf8_lossy(&error.as_bytes()[..offset]));
            Err(Diagnostic::invalid("expected MLIR text, found bytes that are not UTF-8")
                .at(source.place(Location { offset: offset as u32, origin: 0 }))
                .help(foreign::HOW_TO_EXPORT))
        }
    }
}
