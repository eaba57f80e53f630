//! What a kernel touches, so that its caller can hold that to the memory that it passes.

use std::ops::Range;

use crate::Layout;

/// The elements that a kernel may touch through one operand.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reach {
    pub operand: usize,
    /// The bytes of an element.
    pub size: usize,
    /// From the lowest to past the highest, counted from the operand's address. Wide, so that no stride overflows it.
    pub elements: Range<i128>,
    pub is_written: bool,
    pub displacement: Displacement,
}

/// Whether data says where the elements lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Displacement {
    None,
    /// They are touched again and again, moved on by each `i64` of this operand.
    ByEach(usize),
    /// The same, but negative ones are skipped.
    ByEachUnlessNegative(usize),
}

impl Reach {
    /// Reads consecutive elements: as many as an array of this shape has.
    pub fn dense(operand: usize, size: usize, dims: &[usize]) -> Self {
        let count = dims.iter().fold(1i128, |count, &dim| count.saturating_mul(dim as i128));
        Self { operand, size, elements: 0..count, is_written: false, displacement: Displacement::None }
    }

    /// Reads at every sum of one offset from each layout.
    pub fn strided(operand: usize, size: usize, layouts: &[&Layout]) -> Self {
        let mut elements = 0..1i128;
        for axis in layouts.iter().flat_map(|layout| layout.axes()) {
            let Some(steps) = axis.size.checked_sub(1) else { return Self::dense(operand, size, &[0]) };
            let distance = steps as i128 * axis.stride as i128;
            let bound = if distance < 0 { &mut elements.start } else { &mut elements.end };
            *bound = bound.saturating_add(distance);
        }
        Self { operand, size, elements, is_written: false, displacement: Displacement::None }
    }

    pub fn written(self) -> Self {
        Self { is_written: true, ..self }
    }

    pub fn displaced(self, displacement: Displacement) -> Self {
        Self { displacement, ..self }
    }
}
