//! Each test is a program, and what propagation or one chip makes of it.
//!
//! The expected shardings are those that Shardy's own pipeline gives for the same text.

mod collectives;
mod propagation;

use tandem_ir::{Module, Source};

/// `@main` has this signature and body, on a mesh of 4 × 2. `P[...]` stands for an argument's or a result's sharding.
fn read(main: &str) -> Module {
    let mut pieces = main.split("P[");
    let mut text = String::from(pieces.next().unwrap());
    for (dimensions, rest) in pieces.map(|piece| piece.split_once(']').unwrap()) {
        text += &format!("{{sdy.sharding = #sdy.sharding<@mesh, [{dimensions}]>}}{rest}");
    }
    let text = format!("sdy.mesh @mesh = <[\"x\"=4, \"y\"=2]>\nfunc.func @main{text}");
    tandem_syntax::parse(Source::new("test.mlir", text)).unwrap()
}
