//! Prints what the compiler makes of the entry function of a file of StableHLO.
//!
//! `cargo run -p tandem-cpu --example print -- FILE`

use std::error::Error;
use std::sync::Arc;

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("give the name of an MLIR file")?;
    let mut module = tandem_syntax::parse_bytes(&path, std::fs::read(&path)?)?;
    tandem_specialize::to_core(&mut module)?;
    let body = module.entry()?.body;
    print!("{}", tandem_cpu::listing(Arc::new(module), body, &tandem_cpu::Options::default())?);
    Ok(())
}
