//! Arguments for someone who has only a program.

use rand::Rng;
use rand_pcg::Pcg64;
use tandem_ir::{ElementClass, Tensor, Type};

/// Integers are mostly counts and indices, so they stay small enough for a loop to end.
const LARGEST_INTEGER: u64 = 8;

/// Floats are uniform, with the variance of one over the leading size so that products stay in range.
pub(super) fn tensor(ty: &Type, seed: u64, index: usize) -> Option<Tensor> {
    let (element, dims) = (ty.element()?, ty.static_dims()?);
    let mut rng = Pcg64::new(seed.into(), index as u128);
    if element.class() == ElementClass::String {
        let word = |_| format!("s{}", rng.random_range(0..100)).into_bytes();
        return Some(Tensor::from_strings(dims, (0..ty.count()?).map(word).collect()));
    }
    let spread = if dims.len() > 1 { (3.0 / dims[dims.len() - 2].max(1) as f64).sqrt().min(1.0) } else { 1.0 };
    let (mut tensor, real) = (Tensor::zeros(element, dims), element.real());
    for slot in tensor.bytes_mut().chunks_exact_mut(real.size()) {
        let bits = match real.float_format() {
            // A scalar is mostly a rate or a tolerance.
            Some(format) if dims.is_empty() => format.encode(rng.random_range(0.01..0.1)),
            Some(format) => format.encode(rng.random_range(-spread..spread)),
            None if dims.is_empty() && real.bits() >= 8 => rng.random_range(1..=LARGEST_INTEGER),
            None => rng.random_range(0..LARGEST_INTEGER.min(1 << (real.bits() - 1).max(1))),
        };
        slot.copy_from_slice(&bits.to_le_bytes()[..real.size()]);
    }
    Some(tensor)
}
