//! The work of a whole device program, counted as XLA's cost analysis counts it.

use tandem_ir::{Module, RegionId, Result, Split};

use super::{device_seconds, flops, is_free, moved_bytes};
use crate::{Chip, device, fusion};

/// The work of one chip. Each loop counts as one trip, and each branch as taken.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Work {
    pub flops: f64,
    /// Read and written by the fused kernels, unpadded.
    pub bytes: f64,
    /// Modelled, and so an estimate.
    pub seconds: f64,
}

/// Of the device code of a split of core ops, whose calls it inlines.
pub fn work(split: &mut Split, chip: &Chip) -> Result<Work> {
    let mut total = Work::default();
    for program in device::programs(split)? {
        add(program.module(split), program.region, chip, &mut total);
    }
    Ok(total)
}

fn add(module: &Module, region: RegionId, chip: &Chip, total: &mut Work) {
    for kernel in fusion::fused(module, region) {
        let root = &module[kernel.root];
        if root.kind.is_control_flow() {
            root.regions.iter().for_each(|&inner| add(module, inner, chip, total));
            continue;
        }
        total.seconds += device_seconds(module, &kernel, chip);
        if !is_free(&root.kind) {
            total.flops += kernel.ops.iter().map(|&op| flops(module, op)).sum::<f64>();
            total.bytes += moved_bytes(module, &kernel, &|ty| Some(ty.bytes()? as u64));
        }
    }
}
