//! Recognises the things that people pass by mistake for MLIR text.

use tandem_ir::{Diagnostic, Result};

pub const HOW_TO_EXPORT: &str = "in JAX, write `jax.jit(f).lower(*args).as_text(debug_info=True)` to a file; \
    in TensorFlow, `tf.mlir.experimental.convert_function(f.get_concrete_function(*args))`";

const FROM_JAX: &str = "write `jax.jit(f).lower(*args).as_text(debug_info=True)` to a file";
const FROM_BYTECODE: &str = "write `jax.jit(f).lower(*args).as_text(debug_info=True)` to a file, \
    or `exported.mlir_module()` for a `jax.export`";
const FROM_GRAPH: &str = "write `tf.mlir.experimental.convert_graph_def(graph_def)` to a file";

pub fn refuse(name: &str, bytes: &[u8]) -> Result<()> {
    let start = bytes.trim_ascii_start();
    let starts = |prefixes: &[&[u8]]| prefixes.iter().any(|prefix| start.starts_with(prefix));
    let (what, help) = if starts(&[b"ML\xefR"]) {
        ("MLIR bytecode", FROM_BYTECODE)
    } else if starts(&[b"HloModule", b"ENTRY "]) {
        ("HLO text", FROM_JAX)
    } else if starts(&[b"{ lambda", b"let ", b"{ \x1b["]) {
        ("a jaxpr", FROM_JAX)
    } else if starts(&[b"node {", b"node: {"]) {
        ("a GraphDef", FROM_GRAPH)
    } else if starts(&[b"\xff\xfe", b"\xfe\xff"]) {
        ("UTF-16 text", "save it as UTF-8")
    } else if starts(&[b"PK\x03\x04", b"\x93NUMPY"]) {
        ("a file of arrays", "give the program here, and the arrays as its inputs")
    } else if starts(&[b"import ", b"from ", b"def "]) {
        ("Python source", HOW_TO_EXPORT)
    } else if start.is_empty() {
        ("empty", HOW_TO_EXPORT)
    } else {
        return Ok(());
    };
    Err(Diagnostic::invalid(format!("expected MLIR text, but {name} is {what}")).help(help))
}
