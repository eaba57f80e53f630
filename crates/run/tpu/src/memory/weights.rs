//! An edge chip keeps as many weights as its activations leave room for. The host streams the rest each time.

use rustc_hash::FxHashSet;
use tandem_ir::{Type, ValueId};

use super::Footprint;
use crate::Chip;
use crate::fusion::Kernels;
use crate::local::Local;

/// A matrix or a filter of integers has 8 bits each in the model, even if lowering has widened it for its product.
pub(crate) fn weight_bytes(ty: &Type) -> u64 {
    let is_matrix = ty.dims().is_some_and(|dims| dims.iter().filter(|&&size| size > 1).count() > 1);
    let is_narrow = is_matrix && ty.element().is_some_and(|element| element.is_integer());
    (if is_narrow { ty.count() } else { ty.bytes() }).unwrap_or(0) as u64
}

/// Counts the weights in the footprint, and returns those that are streamed. The first to be needed are kept.
pub(crate) fn place_weights(
    local: &Local,
    kernels: &Kernels,
    chip: &Chip,
    footprint: &mut Footprint,
) -> FxHashSet<ValueId> {
    let (module, mut room) = (&local.module, chip.memory_bytes().saturating_sub(footprint.peak_bytes));
    let (mut seen, mut streamed) = (FxHashSet::default(), FxHashSet::default());
    let reads = local.regions().into_iter().flat_map(|region| kernels.within(region)).flat_map(|it| &it.reads);
    for weights in reads.map(|read| read.value).filter(|&value| local.is_weights(value) && seen.insert(value)) {
        let bytes = weight_bytes(module.ty(weights));
        footprint.weight_bytes += bytes;
        if bytes <= room {
            room -= bytes;
        } else {
            footprint.streamed_bytes += bytes;
            streamed.insert(weights);
        }
    }
    streamed
}
