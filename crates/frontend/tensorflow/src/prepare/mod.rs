//! Rewrites a module as it was exported so that one function, without executor graphs, is the program.

mod executor;
mod feeds;
mod saved_model;

use tandem_ir::{Diagnostic, Function, Module, Result};

use crate::ImportOptions;

/// Gives the entry function.
pub fn prepare(module: &mut Module, options: &ImportOptions) -> Result<Function> {
    let mut entry = choose_entry(module, options.entry.as_deref())?.clone();
    feeds::apply(module, &mut entry, options)?;
    for at in 0..module.functions().len() {
        executor::flatten(module, module.functions()[at].body)?;
    }
    saved_model::bind(module, &mut entry)?;
    Ok(entry)
}

fn choose_entry<'m>(module: &'m Module, wanted: Option<&str>) -> Result<&'m Function> {
    let candidates: Vec<_> =
        module.functions().iter().filter(|f| f.public && !saved_model::is_initializer(f)).collect();
    let message = match (wanted.map(|name| name.trim_start_matches('@')), &candidates[..]) {
        (Some(name), _) => {
            let exported = candidates.iter().copied().find(|f| saved_model::exported_names(f).any(|own| own == name));
            match exported.or_else(|| module.function(name)) {
                Some(entry) => return Ok(entry),
                None => format!("{} has no function named `{name}`", module.source.name),
            }
        }
        (None, [entry]) => return Ok(entry),
        (None, []) => return module.entry(),
        (None, _) => match module.function("main") {
            Some(entry) => return Ok(entry),
            None => format!("{} has several public functions", module.source.name),
        },
    };
    let names: Vec<_> = candidates.iter().map(|f| saved_model::exported_names(f).next().unwrap_or(&f.name)).collect();
    Err(Diagnostic::invalid(message).help(format!("choose one with `ReadOptions::entry`: {}", names.join(", "))))
}
