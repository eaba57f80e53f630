//! Flattens a manual computation inside another: each device already has a strand, so it slices, computes and gathers.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tandem_ir::op::{ChannelHandle, Collective, CollectiveKind};
use tandem_ir::{Builder, ElementType, Module, OpId, OpKind, RegionId, Result, Tensor, Type, ValueId, ValueMap};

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
    let device = builder.value(OpKind::PartitionId, &[], Type::tensor(ElementType::U32, &[]));
    for ((&whole, &part), tiling) in outside.operands.iter().zip(&inside.arguments).zip(&spread.operands) {
        let (sizes, mut operands) = (builder.dims(part), vec![renamed.get(whole)]);
        for (dimension, size) in sizes.iter().enumerate() {
            let starts: Vec<_> = (0..spread.devices).map(|at| (tiling.position(dimension, at) * size) as i64).collect();
            let starts = builder.constant(Tensor::new(&[spread.devices], &starts));
            let one = OpKind::DynamicSlice { sizes: [1].into() };
            let start = builder.value(one, &[starts, device], Type::tensor(ElementType::I64, &[1]));
            operands.push(builder.reshape(start, &[]));
        }
        let slice = OpKind::DynamicSlice { sizes: sizes[..].into() };
        renamed.insert(part, builder.value(slice, &operands, builder.ty(part)));
    }
    builder.ops.extend(inside.ops);
    for ((&whole, &part), tiling) in outside.results.iter().zip(&inside.results).zip(&spread.results) {
        let gathered = gather(&mut builder, renamed.get(part), tiling, spread.devices);
        renamed.insert(whole, gathered);
    }
    builder.ops
}

fn gather(builder: &mut Builder, mut value: ValueId, tiling: &Tiling, devices: usize) -> ValueId {
    for (dimension, axes) in tiling.0.iter().enumerate() {
        for axis in axes.iter().rev() {
            let groups = (0..devices)
                .filter(|&first| axis.position(first) == 0)
                .map(|first| (0..axis.size).map(|step| (first + step * axis.stride) as i64).collect())
                .collect();
            let (kind, channel) = (CollectiveKind::AllGather { dimension }, Some(ChannelHandle { handle: 1, kind: 1 }));
            let collective = Arc::new(Collective { kind, groups, channel, use_global_device_ids: true });
            let mut dims = builder.dims(value);
            dims[dimension] *= axis.size;
            value =
                builder.value(OpKind::Collective(collective), &[value], Type::tensor(builder.element(value), &dims));
        }
    }
    value
}
