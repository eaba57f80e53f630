//! Partial sums that enter or leave a manual computation.
//!
//! Outside one, a value is held whole, so an unreduced value is held as its sum. On the way out the shards' terms are
//! added. On the way in, the first shard along the unreduced axes gets the sum as its term, and the others get zeros.

mod linear;

use std::sync::Arc;

use tandem_ir::op::{Binary, CollectiveKind, ManualComputation, Mesh, Span};
use tandem_ir::{Builder, ElementType, Module, OpKind, RegionId, Result, ValueId};

use super::device_ops::{collective, own_entry};

pub(super) fn spell_out(module: &mut Module) -> Result<()> {
    for op in module.all_ops() {
        let OpKind::ManualComputation(manual) = &module[op].kind else { continue };
        if manual.in_shardings.iter().chain(&manual.out_shardings).all(|sharding| sharding.unreduced.is_empty()) {
            continue;
        }
        let (Some(mesh), manual) = (module.mesh_of(manual).cloned(), Arc::clone(manual)) else { continue };
        linear::require_linear(module, op, &manual, &mesh)?;
        let (body, location) = (module[op].regions[0], module[op].location);
        let mut builder = Builder::new(module, location);
        share_arguments(&mut builder, body, &manual, &mesh);
        let ops = std::mem::take(&mut builder.module[body].ops);
        builder.ops.extend(ops);
        sum_results(&mut builder, body, &manual, &mesh);
        module[body].ops = builder.ops;
    }
    Ok(())
}

fn share_arguments(builder: &mut Builder, body: RegionId, manual: &ManualComputation, mesh: &Mesh) {
    let mut arguments = builder.module[body].arguments.clone();
    for (argument, sharding) in arguments.iter_mut().zip(&manual.in_shardings) {
        let spans = manual.spans(mesh, &sharding.unreduced);
        if spans.is_empty() {
            continue;
        }
        let is_first = |device| i64::from(Span::shard(&spans, mesh.place_of(device)) == 0);
        let is_first = own_entry(builder, &(0..mesh.devices()).map(is_first).collect::<Vec<_>>());
        let is_first = builder.convert(is_first, ElementType::Bool);
        let sum = builder.module.add_argument(body, builder.ty(*argument));
        let zeros = builder.splat_like(sum, 0.0);
        let term = builder.select(is_first, sum, zeros);
        // The old argument becomes the term, so that its users need no change.
        builder.module.set_results(builder.module.producer(term).expect("`select` made it"), &[*argument]);
        *argument = sum;
    }
    builder.module.set_arguments(body, arguments);
}

fn sum_results(builder: &mut Builder, body: RegionId, manual: &ManualComputation, mesh: &Mesh) {
    for (index, sharding) in manual.out_shardings.iter().enumerate() {
        let spans = manual.spans(mesh, &sharding.unreduced);
        if !spans.is_empty() {
            let term = builder.module[body].results[index];
            builder.module[body].results[index] = sum(builder, term, mesh, &spans);
        }
    }
}

fn sum(builder: &mut Builder, term: ValueId, mesh: &Mesh, spans: &[Span]) -> ValueId {
    let add = builder.combiner(Binary::Add, builder.element(term));
    builder.op(collective(CollectiveKind::AllReduce, mesh, spans), &[term], vec![builder.ty(term)], &[add])[0]
}
