//! One chip's share of the arrays that a program says are in the host's memory.

use tandem_ir::{Attributes, Module, Result, ValueId};

use super::total;
use crate::device::ALIAS;

/// Counts the arguments and results of the whole program. What it puts there while it runs is left out.
pub(crate) fn on_host(host: &Module) -> Result<u64> {
    let Ok(entry) = host.entry() else { return Ok(0) };
    let is_on_host = |port: &Attributes| {
        port.get("mhlo.memory_kind").and_then(|kind| kind.as_str()).is_some_and(|kind| kind.ends_with("_host"))
    };
    let body = &host[entry.body];
    // A donated argument is counted as the result that it becomes.
    let arguments = body.arguments.iter().zip(&entry.argument_attributes).filter(|(_, it)| it.get(ALIAS).is_none());
    let ports = arguments.chain(body.results.iter().zip(&entry.result_attributes));
    let values: Vec<ValueId> = ports.filter(|(_, port)| is_on_host(port)).map(|(&value, _)| value).collect();
    if values.is_empty() {
        return Ok(0);
    }
    let per_chip = tandem_sharding::per_chip(host, entry.body)?;
    Ok(total(values.into_iter().map(|value| per_chip.ty(host, value).bytes().unwrap_or(0) as u64)))
}
