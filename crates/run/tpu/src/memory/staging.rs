//! The memory that a chip sets aside for large messages that are under way.

use tandem_ir::{Module, OpKind, RegionId, limits};

use super::total;
use crate::Chip;

/// For the messages to the device, and from it: twice what the busiest block passes, so that the next trips' operands
/// can cross during this one. A chip that is nearly full sets less aside, and so hides less.
pub(crate) fn staging(device: &Module, peak_bytes: u64, chip: &Chip) -> [u64; 2] {
    let mut most = [0; 2];
    device.functions().iter().for_each(|function| measure(device, function.body, &mut most));
    let share = (chip.memory_bytes() as f64 * chip.staging_share) as u64;
    most.map(|bytes| bytes.saturating_mul(2).min(share).min(chip.memory_bytes().saturating_sub(peak_bytes) / 4))
}

fn measure(device: &Module, region: RegionId, most: &mut [u64; 2]) {
    let mut sums = [0u64; 2];
    for op in device[region].ops.iter().map(|&op| &device[op]) {
        op.regions.iter().for_each(|&inner| measure(device, inner, most));
        let (sum, tensors) = match op.kind {
            OpKind::Recv { .. } => (&mut sums[0], &op.results),
            OpKind::Send { .. } => (&mut sums[1], &op.operands),
            _ => continue,
        };
        let whole = || total(tensors.iter().map(|&value| device.ty(value).bytes().unwrap_or(0) as u64));
        let bytes = op.attributes.link_bytes().unwrap_or_else(whole);
        *sum = sum.saturating_add(if bytes >= limits::LARGE_MESSAGE { bytes } else { 0 });
    }
    *most = [most[0].max(sums[0]), most[1].max(sums[1])];
}
