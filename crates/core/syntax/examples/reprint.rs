//! Reads MLIR files and checks that each survives a round trip: `reprint [--into FOLDER] FILE...`.
//!
//! With `--into`, the printed texts are kept, so that another MLIR parser can be tried on them. Files are cut at
//! `// -----`, as MLIR's own tests are.

use std::{fs, path::PathBuf, process::ExitCode};

use tandem_ir::{Diagnostic, Result, Source};
use tandem_syntax::{parse, print};

fn reprint(name: &str, text: &str) -> Result<String> {
    let printed = print(&parse(Source::new(name, text))?);
    if print(&parse(Source::new(format!("{name} (printed)"), printed.as_str()))?) != printed {
        return Err(Diagnostic::internal(format!("{name} changes when it is printed again")));
    }
    Ok(printed)
}

fn main() -> std::io::Result<ExitCode> {
    let mut arguments = std::env::args().skip(1).peekable();
    let folder = arguments.next_if_eq("--into").and_then(|_| arguments.next()).map(PathBuf::from);
    let (mut read, mut failed) = (0, 0);
    for path in arguments {
        for (index, part) in fs::read_to_string(&path)?.split("\n// -----").enumerate() {
            match (reprint(&path, part), &folder) {
                (Ok(text), Some(folder)) => fs::write(folder.join(format!("{index}{}", path.replace('/', "_"))), text)?,
                (Ok(_), None) => {}
                (Err(error), _) => {
                    eprintln!("{error}");
                    failed += 1;
                }
            }
            read += 1;
        }
    }
    println!("{read} read, {failed} failed");
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
