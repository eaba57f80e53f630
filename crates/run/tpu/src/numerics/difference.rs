//! How far a tensor is from the one it should be.

use tandem_ir::{ElementType, Tensor};

use super::real_parts;

/// Infinite where only one of the two is finite, and for tensors that cannot be compared.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Difference {
    /// The largest difference between two elements.
    pub absolute: f64,
    /// That, over the largest magnitude in the reference.
    pub relative: f64,
}

impl Difference {
    pub fn between(found: &Tensor, reference: &Tensor) -> Self {
        let is_comparable = (found.element(), found.shape()) == (reference.element(), reference.shape());
        if found == reference {
            return Self::default();
        } else if !is_comparable || found.element() == ElementType::String {
            return Self { absolute: f64::INFINITY, relative: f64::INFINITY };
        }
        let (found, reference) = (real_parts(found), real_parts(reference));
        let (mut absolute, mut scale) = (0f64, 0f64);
        for at in 0..found.len() {
            let (a, b) = (found.number(at), reference.number(at));
            absolute = absolute.max(match (a.is_nan(), b.is_nan()) {
                _ if !found.element().is_float() => found.integer(at).abs_diff(reference.integer(at)) as f64,
                (false, false) if a != b => (a - b).abs(),
                (true, false) | (false, true) => f64::INFINITY,
                _ => 0.0,
            });
            scale = scale.max(if b.is_finite() { b.abs() } else { 0.0 });
        }
        Self { absolute, relative: if absolute == 0.0 { 0.0 } else { absolute / scale } }
    }

    pub(super) fn max(self, other: Self) -> Self {
        Self { absolute: self.absolute.max(other.absolute), relative: self.relative.max(other.relative) }
    }
}
