//! What the fuzz targets share. A finding is a panic, a sanitizer's report, or an error that calls itself our bug.

mod exactness;
mod mutate;
mod run;

use std::sync::Arc;

pub use mutate::replace_word;
use tandem_cpu::{Isa, Native, Options};
use tandem_ir::{ErrorKind, Module, OpKind, RegionId, Result};

/// The most regions of one module that are compiled.
const REGIONS: usize = 4;

/// Bad input may be refused for any reason but a bug.
pub fn unless_refused<T>(outcome: Result<T>) -> Option<T> {
    outcome.inspect_err(|error| assert_ne!(error.kind, ErrorKind::Internal, "{error}")).ok()
}

/// Compiles a verified module. If it is small, the code runs too, and must agree with the evaluator.
pub fn compile_and_compare(mut module: Module) {
    if unless_refused(tandem_specialize::to_core(&mut module)).is_none() {
        return;
    }
    let module = Arc::new(module);
    let is_small = run::is_small(&module);
    let isas = Isa::available();
    let options = Options { threads: 1, native: Native::Always, isa: isas[module.op_count() % isas.len()] };
    for region in regions_that_run_alone(&module).into_iter().take(REGIONS) {
        let Some(compiled) = unless_refused(tandem_cpu::routine(module.clone(), region, &options)) else { continue };
        if is_small && let Some(plain) = unless_refused(tandem_eval::routine(module.clone(), region)) {
            let expected = run::trace(&module, region, plain);
            let found = run::trace(&module, region, compiled);
            if exactness::is_exact(&module) {
                run::assert_agree(&found, &expected);
            }
        }
    }
}

/// The entry, or else each function; and the bodies that a machine compiles on their own, with their captures.
fn regions_that_run_alone(module: &Module) -> Vec<RegionId> {
    let mut regions = match module.entry() {
        Ok(entry) => vec![entry.body],
        Err(_) => module.functions().iter().map(|function| function.body).collect(),
    };
    for op in module.all_ops() {
        if matches!(module[op].kind, OpKind::ManualComputation(_) | OpKind::Replicate { .. }) {
            regions.extend(&module[op].regions);
        }
    }
    regions
}
