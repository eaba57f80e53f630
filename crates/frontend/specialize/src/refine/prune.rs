//! Drops what folding and repeated walks have left unused.

use rustc_hash::FxHashSet;
use tandem_ir::{Module, OpId, OpKind, Result, Split};

pub(super) fn prune(split: &mut Split) -> Result<()> {
    prune_functions(&mut split.host)?;
    let launched = |op: OpId| match &split.host[op].kind {
        OpKind::Launch { function } => Some(function.clone()),
        _ => None,
    };
    let launched: FxHashSet<_> = split.host.all_ops().into_iter().filter_map(launched).collect();
    split.device.retain_functions(|function| !function.public || launched.contains(&function.name));
    prune_functions(&mut split.device)
}

fn prune_functions(module: &mut Module) -> Result<()> {
    let bodies: Vec<_> = module.functions().iter().map(|function| function.body).collect();
    // Even a host call without an effect can be observed.
    module
        .prune(&bodies, |module, op| Ok(module.traits(op).has_effect || matches!(module[op].kind, OpKind::HostCall(_))))
}
