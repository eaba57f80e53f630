//! How long one kernel takes: as long as the slowest of its arithmetic and its memory traffic.

use tandem_eval::is_request;
use tandem_ir::{Module, OpKind, ValueId};

use super::opaque;
use super::work::{Product, flops};
use crate::Chip;
use crate::fusion::Kernel;
use crate::local::Local;
use crate::memory::weight_bytes;

/// The seconds that each unit of the chip would need for a kernel, and those that it takes to start.
#[derive(Default)]
pub(super) struct Bounds {
    pub start: f64,
    pub matrix: f64,
    pub vector: f64,
    pub memory: f64,
}

pub(super) fn on_chip(local: &Local, kernel: &Kernel, chip: &Chip) -> f64 {
    let Bounds { start, matrix, vector, memory } = bounds(local, kernel, chip);
    start + memory.max(matrix).max(vector)
}

pub(super) fn bounds(local: &Local, kernel: &Kernel, chip: &Chip) -> Bounds {
    let own = local.costs.get(&kernel.root).copied();
    if is_free(local, kernel) && opaque::unknown(&local.module, kernel.root).is_none() {
        return Bounds::default();
    }
    let (module, own) = (&local.module, own.unwrap_or_default());
    let mut matrix = own.matrix_flops / (chip.bf16_tflops * 1e12);
    let mut vector = own.vector_flops / (chip.vector_tflops * 1e12);
    for &op in &kernel.ops {
        match Product::of(module, op) {
            Some(product) => matrix += product.seconds_on(chip),
            // The rescaling around an op is done as its elements pass, so only its largest step counts.
            None if local.is_edge => vector = vector.max(flops(module, op) / (chip.vector_tflops * 1e12)),
            None => vector += flops(module, op) / (chip.vector_tflops * 1e12),
        }
    }
    let memory =
        moved_bytes(module, kernel, &|value| local.bytes(value)).max(own.bytes) / (chip.hbm_gb_per_second * 1e9);
    let memory = memory + streamed_bytes(local, kernel) * chip.seconds_per_transferred_byte();
    Bounds { start: start_seconds(module, kernel, chip.kernel_us), matrix, vector, memory }
}

fn streamed_bytes(local: &Local, kernel: &Kernel) -> f64 {
    let streamed = kernel.reads.iter().filter(|read| local.streamed.contains(&read.value));
    streamed.map(|read| weight_bytes(local.module.ty(read.value)) as f64).sum()
}

pub(super) fn on_host(local: &Local, kernel: &Kernel, chip: &Chip) -> f64 {
    if is_free(local, kernel) {
        return 0.0;
    }
    let (flops, bytes) = flops_and_bytes(local, kernel);
    let (compute, memory) = (flops / (chip.host_gflops * 1e9), bytes / (chip.host_gb_per_second * 1e9));
    start_seconds(&local.module, kernel, chip.host_op_us) + compute.max(memory)
}

/// The bytes are unpadded.
pub(super) fn flops_and_bytes(local: &Local, kernel: &Kernel) -> (f64, f64) {
    if is_free(local, kernel) {
        return (0.0, 0.0);
    }
    let module = &local.module;
    let bytes = moved_bytes(module, kernel, &|value| module.ty(value).bytes().unwrap_or(0) as u64);
    match local.costs.get(&kernel.root) {
        Some(own) => (own.matrix_flops, bytes.max(own.bytes)),
        None => (kernel.ops.iter().map(|&op| flops(module, op)).sum(), bytes),
    }
}

/// The machine times requests itself, and regions and callees have kernels of their own.
fn is_free(local: &Local, kernel: &Kernel) -> bool {
    let kind = &local.module[kernel.root].kind;
    let runs_others = kind.is_control_flow() || kind.callee().is_some();
    let does_nothing = matches!(kind, OpKind::Constant(_) | OpKind::OptimizationBarrier);
    let is_free = is_request(kind) || runs_others || does_nothing || kernel.reshaped(local).is_some();
    is_free && !local.costs.contains_key(&kernel.root)
}

/// Scalar arithmetic is done in line, and starts no kernel.
fn start_seconds(module: &Module, kernel: &Kernel, microseconds: f64) -> f64 {
    let mut values = kernel.reads.iter().map(|read| &read.value).chain(&module[kernel.root].results);
    if values.all(|&value| module.ty(value).count() == Some(1)) { 0.0 } else { microseconds * 1e-6 }
}

fn moved_bytes(module: &Module, kernel: &Kernel, size: &dyn Fn(ValueId) -> u64) -> f64 {
    let op = &module[kernel.root];
    let count = |value: ValueId| module.ty(value).count();
    let bytes = |value: ValueId, elements: Option<usize>| {
        let share = elements.zip(count(value)).map_or(1.0, |(some, all)| (some as f64 / all.max(1) as f64).min(1.0));
        share * size(value) as f64
    };
    // These touch only a part of their first operand, and the updates are made in place, unless it is made up here.
    let is_stored = kernel.reads.iter().any(|read| op.operands.first() == Some(&read.value));
    let (read, written) = match op.kind {
        OpKind::Gather(_) => (count(op.results[0]), None),
        OpKind::DynamicUpdateSlice if is_stored => (Some(0), count(op.operands[1])),
        OpKind::Scatter(_) if is_stored => {
            let updates = count(op.operands[op.operands.len() - 1]);
            (updates, updates)
        }
        _ => (None, None),
    };
    let reads = kernel
        .reads
        .iter()
        .map(|it| bytes(it.value, read.filter(|_| op.operands.first() == Some(&it.value)).or(Some(it.elements))));
    reads.chain(op.results.iter().map(|&result| bytes(result, written))).sum()
}
