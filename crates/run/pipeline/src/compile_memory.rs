//! The memory that it takes to read, split, check and compile a program, counted against this thread's meter.
//!
//! Tensors and modules count themselves as they are made. The rest is counted here before it is taken, from the size of
//! the program, at rates that `bench/service_memory.py` holds against the real peak.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tandem_ir::{Diagnostic, ErrorKind, InlinedSizes, Module, Result, Side, Source, Split};
use tandem_tensor::{Budget, Charge, current_meter};
use tandem_tpu::Size;

const BYTES_PER_TEXT_BYTE: usize = 8;
/// An entry of a list can be two bytes of text, and is a whole attribute or type in memory.
const BYTES_PER_LIST_ENTRY: usize = 64;
/// For the tables of the partitioner and the terms of the checker.
const SPLITTING_BYTES_PER_OP: usize = 512;
/// For the compiler's forms and its code.
const COMPILING_BYTES_PER_OP: usize = 4096;
/// Compiling may take this much under any limit. The process takes about as much before it has read a program.
const ALLOWANCE: u64 = 32 << 20;

/// What reading this text, or this part of one, is counted as.
pub fn reading_bytes(text: &[u8]) -> usize {
    let list_entries = text.iter().filter(|byte| matches!(byte, b',' | b'[')).count();
    text.len() * BYTES_PER_TEXT_BYTE + list_entries * BYTES_PER_LIST_ENTRY
}

pub(crate) fn charge_splitting(halves: &Split) -> Result<Charge> {
    charge(halves, &[Side::Host, Side::Device], SPLITTING_BYTES_PER_OP)
}

pub(crate) fn charge_compiling(halves: &Split, sides: &[Side]) -> Result<Charge> {
    charge(halves, sides, COMPILING_BYTES_PER_OP)
}

/// Unwinds if the meter refuses.
fn charge(halves: &Split, sides: &[Side], bytes_per_op: usize) -> Result<Charge> {
    if current_meter().is_none() {
        return Ok(Charge::default());
    }
    let ops = sides.iter().map(|&side| inlined_weight(halves.half(side))).sum::<Result<usize>>()?;
    Ok(Charge::new(ops.saturating_mul(bytes_per_op)))
}

/// Of all functions that no other calls.
fn inlined_weight(module: &Module) -> Result<usize> {
    let mut called = FxHashSet::default();
    for function in module.functions() {
        module.walk(function.body, &mut |op| called.extend(module[op].kind.functions()));
    }
    let mut sizes = InlinedSizes::default();
    let roots = module.functions().iter().filter(|function| !called.contains(&function.name));
    roots.map(|function| sizes.weight_of(module, function.body)).sum()
}

/// Holds a stage of compiling these texts to `Options::memory_limit`. A thread that has a meter already, as a server's
/// has, is held to that instead.
pub fn compile_within<T>(limit: Option<u64>, texts: &[Arc<Source>], stage: impl FnOnce() -> Result<T>) -> Result<T> {
    let Some(limit) = limit.filter(|_| current_meter().is_none()) else { return stage() };
    let budget = Budget::new(usize::try_from(limit.max(ALLOWANCE)).unwrap_or(usize::MAX), 0);
    let outcome = budget.spend(|| {
        let _texts = Charge::new(texts.iter().map(|source| reading_bytes(source.text.as_bytes())).sum());
        stage()
    });
    match (outcome, budget.refused()) {
        (Some(Ok(value)), _) => Ok(value),
        (Some(Err(error)), None) => Err(error),
        (_, needed) => {
            let (needed, limit) = (Size(needed.unwrap_or_default() as u64), Size(limit));
            let message = format!("out of memory: compiling needs at least {needed}, but the limit is {limit}");
            Err(Diagnostic::new(ErrorKind::OutOfMemory, message)
                .note(WHAT_COUNTS)
                .help("write repeated calls as a loop, or raise `Options::memory_limit`"))
        }
    }
}

/// The note for a compilation that a meter has refused.
pub const WHAT_COUNTS: &str = "compiling takes memory for a program's text, and for each op once its calls are inlined";
