//! Runs files in the form of the StableHLO conformance suite, through the evaluator and through the compiler.
//!
//! A file holds modules with `// -----` between them. It passes if each module runs and all its checks hold.

mod checks;
mod grid;
mod prepare;

use std::panic::catch_unwind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::{collections::BTreeMap, fs, thread};

use tandem_ir::{Diagnostic, ErrorKind, Function, Module, Result, Source};

pub use checks::Tolerances;
use grid::{Engine, Runner};

/// Runs the files on all cores, and reports each in their order.
pub fn run_files(files: &[PathBuf], tolerances: Tolerances, report: &mut dyn FnMut(&Path, Result<()>)) {
    let (next, (sender, finished)) = (&AtomicUsize::new(0), mpsc::channel());
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from).min(files.len()) {
            let sender = sender.clone();
            scope.spawn(move || {
                let claims = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                claims
                    .map_while(|at| Some((at, run_file(files.get(at)?, tolerances))))
                    .try_for_each(|outcome| sender.send(outcome))
            });
        }
        drop(sender);
        let (mut waiting, mut reported) = (BTreeMap::new(), 0);
        for (at, outcome) in finished {
            waiting.insert(at, outcome);
            while let Some(outcome) = waiting.remove(&reported) {
                report(&files[reported], outcome);
                reported += 1;
            }
        }
    });
}

fn run_file(path: &Path, tolerances: Tolerances) -> Result<()> {
    let name = path.display().to_string();
    let text = fs::read_to_string(path)
        .map_err(|error| Diagnostic::new(ErrorKind::Io, format!("cannot read {name}: {error}")))?;
    catch_unwind(|| run_text(&name, &text, tolerances))
        .unwrap_or_else(|_| Err(Diagnostic::internal(format!("{name} caused a panic"))))
}

/// Runs the text of one file, and stops at its first failure.
pub fn run_text(name: &str, text: &str, tolerances: Tolerances) -> Result<()> {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let mut first_line = 0;
    for part in lines.split(|line| line.trim_end() == "// -----") {
        // Blank lines stand for the modules before, so that errors name the file's own lines.
        run_module(Source::new(name, "\n".repeat(first_line) + &part.concat()), tolerances)?;
        first_line += part.len() + 1;
    }
    Ok(())
}

/// Runs the entry function, or each function if there is none.
fn run_module(source: Source, tolerances: Tolerances) -> Result<()> {
    let mut module = tandem_syntax::parse(source)?;
    prepare::make_requests(&mut module, tolerances);
    tandem_specialize::to_core(&mut module)?;
    let module = Arc::new(module);
    match module.entry() {
        Err(_) if !module.functions().is_empty() => {
            module.functions().iter().try_for_each(|test| run_function(&module, test))
        }
        entry => run_function(&module, entry?),
    }
}

fn run_function(module: &Arc<Module>, function: &Function) -> Result<()> {
    let (module, entry) = (module.clone(), function.body);
    if !module[entry].arguments.is_empty() {
        let message = format!("a test runs without arguments, but @{} takes some", function.name);
        return Err(Diagnostic::invalid(message)
            .at(module.source.place(function.location))
            .help("make them constants, or use `tandem run`"));
    }
    let hidden = Arc::new(prepare::hide_constants(&module, entry));
    let compile: Engine = |module, region| tandem_cpu::routine(module, region, &Default::default());
    let runs = [
        ("the evaluator", module.clone(), tandem_eval::routine as Engine),
        ("the compiler", module, compile),
        ("the compiler, with the constants hidden from it", hidden, compile),
    ];
    for (name, module, engine) in runs {
        let outcome = Runner { module, engine, is_outermost: true }.run_alone(entry);
        outcome.map_err(|error| error.note(format!("this was run by {name}")))?;
    }
    Ok(())
}
