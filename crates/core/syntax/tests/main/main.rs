//! Tests of reading and writing text, and of the verifier and the passes of the IR.

mod limits;
mod mutation;
mod passes;
mod reading;
mod refusals;
mod sharding;

use tandem_ir::{Module, Result, Source};

fn read(text: &str) -> Result<Module> {
    tandem_syntax::parse(Source::new("test.mlir", text))
}

/// The modules of a file, which are cut apart at `// -----`.
fn parts(file: &str) -> impl Iterator<Item = &str> {
    file.split("\n// -----")
}

fn valid_programs() -> impl Iterator<Item = &'static str> {
    [include_str!("../programs/stablehlo.mlir"), include_str!("../programs/tensorflow.mlir")]
        .into_iter()
        .flat_map(parts)
}

/// The text of a function with these arguments and ops, which returns nothing.
fn function(arguments: &str, ops: &str) -> String {
    format!("func.func @main({arguments}) {{\n{ops}\nreturn\n}}")
}
