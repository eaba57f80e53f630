//! Prints the shardings of each program's results, one line for each file: `shardings FILE...`.

use tandem_ir::{Attribute, Result};

fn results(file: &str) -> Result<String> {
    let module = tandem_syntax::parse_bytes(file, std::fs::read(file).unwrap())?;
    let started = std::time::Instant::now();
    tandem_sharding::per_chip(&module, module.entry()?.body)?;
    let took = started.elapsed();
    let boundary = tandem_sharding::boundary(&module, &|_| true)?;
    let text = |it: &Option<tandem_ir::op::Sharding>| {
        it.clone().map_or("-".into(), |it| tandem_syntax::attribute_text(&Attribute::Sharding(it.into())))
    };
    Ok(format!(
        "{took:?}\t{}\t{}",
        boundary.results.iter().map(text).collect::<Vec<_>>().join(";"),
        boundary.parameters.iter().map(text).collect::<Vec<_>>().join(";")
    ))
}

fn main() {
    for file in std::env::args().skip(1) {
        println!("{file}\t{}", results(&file).unwrap_or_else(|error| format!("error {}", error.message)));
    }
}
