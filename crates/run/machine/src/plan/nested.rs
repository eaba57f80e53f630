//! Flattens a manual computation inside another: each device already has a strand, so it slices, computes and gathers.

use rustc_hash::FxHashSet;
use tandem_ir::op::{CollectiveKind, Mesh};
use tandem_ir::{Builder, Module, OpId, OpKind, RegionId, Result, Type, ValueId, ValueMap};

use super::device_ops::{collective, own_entry};
use crate::shards::{Spread, Tiling};

pub(super) fn flatten(module: &mut Module) -> Result<()> {
    let mut visited = FxHashSet::default();
    for op in module.all_ops() {
        if let OpKind::ManualComputation(_) = module[op].kind {
            flatten_within(module, module[op].regions[0], &mut visited)?;
        }
    }
    Ok(())
}

fn flatten_within(module: &mut Module, region: RegionId, visited: &mut FxHashSet<RegionId>) -> Result<()> {
    if !visited.insert(region) {
        return Ok(());
    }
    let (mut ops, mut renamed, mut changed) = (Vec::new(), ValueMap::default(), false);
    for op in module[region].ops.clone() {
        let callee = module[op].kind.callee().and_then(|name| module.function(name)).map(|function| function.body);
        for inner in module[op].regions.clone().into_iter().chain(callee) {
            flatten_within(module, inner, visited)?;
        }
        if let OpKind::ManualComputation(manual) = &module[op].kind {
            let spread = Spread::new(module, op, manual)?;
            ops.extend(expand(module, op, &spread, &mut renamed));
            changed = true;
        } else {
            ops.push(op);
        }
    }
    if changed {
        module[region].ops = ops;
        module.rename(region, &renamed);
    }
    Ok(())
}

fn expand(module: &mut Module, op: OpId, spread: &Spread, renamed: &mut ValueMap) -> Vec<OpId> {
    let (outside, inside) = (module[op].clone(), module[module[op].regions[0]].clone());
    let mut builder = Builder::new(module, outside.location);
    let mesh = &spread.mesh;
    for ((&whole, &part), tiling) in outside.operands.iter().zip(&inside.arguments).zip(&spread.operands) {
        let (sizes, mut operands) = (builder.dims(part), vec![renamed.get(whole)]);
        for (dimension, size) in sizes.iter().enumerate() {
            let start = |device| (tiling.position(dimension, mesh.place_of(device)) * size) as i64;
            operands.push(own_entry(&mut builder, &(0..mesh.devices()).map(start).collect::<Vec<_>>()));
        }
        let slice = OpKind::DynamicSlice { sizes: sizes[..].into() };
        renamed.insert(part, builder.value(slice, &operands, builder.ty(part)));
    }
    builder.ops.extend(inside.ops);
    for ((&whole, &part), tiling) in outside.results.iter().zip(&inside.results).zip(&spread.results) {
        let gathered = gather(&mut builder, renamed.get(part), tiling, mesh);
        renamed.insert(whole, gathered);
    }
    builder.ops
}

fn gather(builder: &mut Builder, mut value: ValueId, tiling: &Tiling, mesh: &Mesh) -> ValueId {
    for (dimension, spans) in tiling.0.iter().enumerate().filter(|(_, spans)| !spans.is_empty()) {
        let mut dims = builder.dims(value);
        dims[dimension] *= tiling.count(dimension);
        let kind = collective(CollectiveKind::AllGather { dimension }, mesh, spans);
        value = builder.value(kind, &[value], Type::tensor(builder.element(value), &dims));
    }
    value
}
