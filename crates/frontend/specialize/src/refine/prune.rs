//! Drops what folding and repeated walks have left unused.

use rustc_hash::FxHashSet;
use tandem_ir::{EntitySet, Module, OpId, OpKind, RegionId, Split, ValueId};

pub(super) fn pruned(mut split: Split) -> Split {
    let launched = |op: OpId| match &split.host[op].kind {
        OpKind::Launch { function } => Some(function.clone()),
        _ => None,
    };
    let launched: FxHashSet<_> = split.host.all_ops().into_iter().filter_map(launched).collect();
    split.device.retain_functions(|function| !function.public || launched.contains(&function.name));
    for module in [&mut split.host, &mut split.device] {
        let (bodies, mut used): (Vec<_>, _) =
            (module.functions().iter().map(|each| each.body).collect(), EntitySet::new());
        bodies.into_iter().for_each(|body| prune(module, body, &mut used));
    }
    split
}

fn prune(module: &mut Module, region: RegionId, used: &mut EntitySet<ValueId>) {
    module[region].results.iter().for_each(|&result| _ = used.insert(result));
    let mut kept = Vec::new();
    for id in std::mem::take(&mut module[region].ops).into_iter().rev() {
        let op = &module[id];
        let is_observed =
            op.kind.is_control_flow() || matches!(op.kind, OpKind::HostCall(_)) || module.traits(id).has_effect;
        if is_observed || op.results.iter().any(|&result| used.contains(result)) {
            op.operands.iter().for_each(|&operand| _ = used.insert(operand));
            op.regions.clone().into_iter().for_each(|inner| prune(module, inner, used));
            kept.push(id);
        }
    }
    kept.reverse();
    module[region].ops = kept;
}
