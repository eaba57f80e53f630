//! Modelled time: a roofline for each fused kernel, summed into `Tick` ops.

mod total;
mod work;

use tandem_eval::is_request;
use tandem_ir::op::{Collective, CollectiveKind};
use tandem_ir::{Location, Module, OpId, OpKind, RegionId, Type, ValueId};

pub use self::total::{Work, work};
use self::work::{Product, flops};
use crate::Chip;
use crate::fusion::{self, Kernel};

/// Times the host's own ops. Clusters are the device's.
pub(crate) fn tick_host(module: &mut Module, chip: &Chip) {
    for body in module.functions().iter().map(|function| function.body).collect::<Vec<_>>() {
        tick(module, body, &|module, kernel| host_seconds(module, kernel, chip), false);
    }
}

pub(crate) fn tick_device(module: &mut Module, region: RegionId, chip: &Chip) {
    tick(module, region, &|module, kernel| device_seconds(module, kernel, chip), true);
}

type Cost<'a> = &'a dyn Fn(&Module, &Kernel) -> f64;

/// Only requests look at the clock, so time is saved up until one, or until the region ends. Says whether it met any.
fn tick(module: &mut Module, region: RegionId, cost: Cost, enters_clusters: bool) -> bool {
    let mut kernels = fusion::fused(module, region).into_iter().peekable();
    let (mut ops, mut seconds, mut has_request) = (Vec::new(), 0.0, false);
    for op in module[region].ops.clone() {
        let kind = &module[op].kind;
        let is_skipped = !enters_clusters && matches!(kind, OpKind::Cluster { .. });
        let (is_control_flow, is_call) = (kind.is_control_flow(), kind.callee().is_some());
        let mut looks = is_request(kind) || is_call || is_skipped;
        if let Some(kernel) = kernels.next_if(|kernel| kernel.root == op).filter(|_| !is_control_flow && !is_call) {
            seconds += cost(module, &kernel);
        }
        for inner in module[op].regions.clone().into_iter().filter(|_| is_control_flow && !is_skipped) {
            looks |= tick(module, inner, cost, enters_clusters);
        }
        if looks {
            ops.extend(new_tick(module, std::mem::take(&mut seconds), module[op].location));
            has_request = true;
        }
        ops.push(op);
    }
    ops.extend(new_tick(module, seconds, module[region].location));
    module[region].ops = ops;
    has_request
}

fn new_tick(module: &mut Module, seconds: f64, location: Location) -> Option<OpId> {
    let picoseconds = (seconds * 1e12).round() as u64;
    (picoseconds > 0).then(|| module.new_op(OpKind::Tick { picoseconds }, &[], [], &[], location))
}

fn device_seconds(module: &Module, kernel: &Kernel, chip: &Chip) -> f64 {
    match &module[kernel.root].kind {
        OpKind::Collective(collective) => return collective_seconds(module, kernel.root, collective, chip),
        kind if is_free(kind) => return 0.0,
        _ => {}
    }
    let (mut matrix, mut vector) = (0.0, 0.0);
    for &op in &kernel.ops {
        match Product::of(module, op) {
            Some(product) => matrix += product.seconds_on(chip),
            None => vector += flops(module, op) / (chip.vector_tflops * 1e12),
        }
    }
    let memory = moved_bytes(module, kernel, &|ty| chip.padded_bytes(ty)) / (chip.hbm_gb_per_second * 1e9);
    start_seconds(module, kernel, chip.kernel_us) + memory.max(matrix).max(vector)
}

fn host_seconds(module: &Module, kernel: &Kernel, chip: &Chip) -> f64 {
    if is_free(&module[kernel.root].kind) {
        return 0.0;
    }
    let compute = kernel.ops.iter().map(|&op| flops(module, op)).sum::<f64>() / (chip.host_gflops * 1e9);
    let memory = moved_bytes(module, kernel, &|ty| Some(ty.bytes()? as u64)) / (chip.host_gb_per_second * 1e9);
    start_seconds(module, kernel, chip.host_op_us) + compute.max(memory)
}

/// The machine times requests itself.
fn is_free(kind: &OpKind) -> bool {
    is_request(kind) || matches!(kind, OpKind::Constant(_) | OpKind::OptimizationBarrier | OpKind::Tick { .. })
}

/// Scalar arithmetic is done in line, and starts no kernel.
fn start_seconds(module: &Module, kernel: &Kernel, microseconds: f64) -> f64 {
    let mut values = kernel.reads.iter().map(|(value, _)| value).chain(&module[kernel.root].results);
    if values.all(|&value| module.ty(value).count() == Some(1)) { 0.0 } else { microseconds * 1e-6 }
}

fn moved_bytes(module: &Module, kernel: &Kernel, size: &dyn Fn(&Type) -> Option<u64>) -> f64 {
    let op = &module[kernel.root];
    let count = |value: ValueId| module.ty(value).count();
    let bytes = |value: ValueId, elements: Option<usize>| {
        let share = elements.zip(count(value)).map_or(1.0, |(some, all)| (some as f64 / all.max(1) as f64).min(1.0));
        share * size(module.ty(value)).unwrap_or(0) as f64
    };
    // These touch only a part of their first operand, and the updates are made in place.
    let (read, written) = match op.kind {
        OpKind::Gather(_) => (count(op.results[0]), None),
        OpKind::DynamicUpdateSlice => (Some(0), count(op.operands[1])),
        OpKind::Scatter(_) => (count(op.operands[op.operands.len() - 1]), count(op.operands[op.operands.len() - 1])),
        _ => (None, None),
    };
    let reads = kernel.reads.iter().map(|&(value, elements)| {
        bytes(value, if op.operands.first() == Some(&value) { read.or(elements) } else { elements })
    });
    reads.chain(op.results.iter().map(|&result| bytes(result, written))).sum()
}

/// On a ring with links both ways.
fn collective_seconds(module: &Module, op: OpId, collective: &Collective, chip: &Chip) -> f64 {
    let bytes =
        |values: &[ValueId]| values.iter().filter_map(|&it| module.ty(it).bytes()).map(|it| it as f64).sum::<f64>();
    let whole = bytes(&module[op].operands).max(bytes(&module[op].results));
    let members = collective.groups.iter().map(Vec::len).max().unwrap_or(2).max(1) as f64;
    let (round_hops, round_bytes) = ((members / 2.0).floor(), whole * (members - 1.0) / members / 2.0);
    let (hops, over_one_link) = match collective.kind {
        CollectiveKind::Permute => (1.0, whole),
        CollectiveKind::AllReduce => (2.0 * round_hops, 2.0 * round_bytes),
        CollectiveKind::AllToAll { .. } => (round_hops, round_bytes * (members / 4.0).max(1.0)),
        CollectiveKind::AllGather { .. } | CollectiveKind::ReduceScatter { .. } => (round_hops, round_bytes),
        CollectiveKind::Broadcast | CollectiveKind::Reduce => (round_hops, round_bytes),
    };
    hops * chip.ici_hop_us * 1e-6 + over_one_link / (chip.ici_gb_per_second * 1e9)
}
