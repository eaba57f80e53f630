//! Finds the narrow array behind an operand, so that a product reads that and no widened copy of it.

use tandem_ir::ElementType::{self, *};
use tandem_kernels::elementwise::Primitive::{Convert, Copy, FlushToBf16, RoundToBf16};
use tandem_kernels::product::can_widen;

use super::Factor;
use crate::graph::{NodeId, Op, Strided};
use crate::import::Importer;

/// A smaller array that has been rounded to `bf16` stays an array of `f32`.
const WORTH_NARROWING: usize = 1024;
/// A larger one would leave the cache, so a product rounds it a block at a time.
const WORTH_NO_COPY: usize = 1 << 19;
/// No longer chain of conversions and views is followed.
const MOST_STEPS: usize = 12;

/// How a product reads an array.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    /// What its bits mean. The array may have another type of the same size.
    pub stored: ElementType,
    pub sum: ElementType,
}

#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub node: NodeId,
    pub reading: Reading,
}

/// Whether converting from one type to the other changes no value.
fn is_exact(from: ElementType, to: ElementType) -> bool {
    matches!(
        (from, to),
        (I8 | U8, I16 | I32 | BF16 | F16 | F32) | (U8, U16 | U32) | (I16, I32) | (BF16 | F16, F32) | (BF16, BF16)
    )
}

impl Importer<'_> {
    /// A real array, for a product that sums in this type.
    pub(super) fn operand(&mut self, x: NodeId, sum: ElementType) -> Option<Operand> {
        // Integers of less than a byte are stored as bytes.
        let x = if matches!(self.graph.element(x), I2 | I4 | U2 | U4) { self.convert(x, I8)? } else { x };
        let (node, stored) = self.narrowest(x, sum, MOST_STEPS);
        if can_widen(stored, sum) {
            return Some(Operand { node, reading: Reading { stored, sum } });
        }
        Some(Operand { node: self.convert(x, sum)?, reading: Reading { stored: sum, sum } })
    }

    /// Some elements of an operand, in the type of the sums.
    pub(super) fn in_full_width(&mut self, view: &Strided, reading: Reading) -> Option<NodeId> {
        let bits = self.graph.view(view);
        let stored = self.graph.bitcast(bits, reading.stored);
        self.convert(stored, reading.sum)
    }

    /// A factor that is stored in the type of the sums.
    pub(super) fn widened_factor(&mut self, factor: Factor) -> Option<Factor> {
        let Reading { stored, sum } = factor.reading;
        if stored == sum && self.graph.element(factor.view.source) == sum {
            return Some(factor);
        }
        let wide = self.in_full_width(&factor.view, factor.reading)?;
        let dims: Vec<_> = factor.view.axes.iter().map(|axis| axis.size).collect();
        Some(Factor { view: self.graph.strided(wide, &dims), reading: Reading { stored: sum, sum }, ..factor })
    }

    /// An array with the same values, and the type to read its bits as.
    fn narrowest(&mut self, x: NodeId, sum: ElementType, steps: usize) -> (NodeId, ElementType) {
        let element = self.graph.element(x);
        let (Some(&source), Some(steps)) = (self.graph[x].arguments.first(), steps.checked_sub(1)) else {
            return (x, element);
        };
        let found = match self.graph[x].op {
            Op::View(_) => {
                let (narrow, stored) = self.narrowest(source, sum, steps);
                self.same_view(x, narrow).map(|view| (view, stored))
            }
            Op::Apply(Copy) if self.graph.element(source) != element => Some((source, element)),
            Op::Apply(Convert) => self.before_widening(source, element, sum, steps),
            Op::Apply(op @ (RoundToBf16 | FlushToBf16)) if sum == F32 => {
                // A flush changes some values of `bf16`, but no integer.
                let unrounded = self.before_widening(source, BF16, sum, steps);
                unrounded.filter(|&(_, stored)| op == RoundToBf16 || stored.is_integer()).or_else(|| {
                    let is_large = self.graph.count(x) >= WORTH_NARROWING;
                    is_large.then(|| (self.graph.apply_as(Convert, &[x], BF16), BF16))
                })
            }
            _ => None,
        };
        found.unwrap_or((x, element))
    }

    /// The narrowest form of `source`, if converting it to this type changes nothing.
    fn before_widening(
        &mut self,
        source: NodeId,
        to: ElementType,
        sum: ElementType,
        steps: usize,
    ) -> Option<(NodeId, ElementType)> {
        Some(self.narrowest(source, sum, steps)).filter(|&(_, stored)| is_exact(stored, to))
    }

    /// The `f32`s in memory that a large array of `bf16` is the rounding of, if they change as often as `other` does.
    pub(super) fn before_rounding(&mut self, x: NodeId, other: NodeId) -> Option<NodeId> {
        if let Op::View(_) = self.graph[x].op {
            let wide = self.before_rounding(self.graph[x].arguments[0], other)?;
            return self.same_view(x, wide);
        }
        let rounded = self.graph.applied(x, Convert)?[0];
        let wide = self.graph.applied(rounded, RoundToBf16).map_or(rounded, |arguments| arguments[0]);
        let is_in_memory = match &self.graph[wide].op {
            Op::View(window) => window.layout.is_dense(),
            op => !matches!(op, Op::Apply(_)),
        };
        let are_types_right = [x, wide].map(|node| self.graph.element(node)) == [BF16, F32];
        let is_worth_it = self.graph.count(x) >= WORTH_NO_COPY && self.graph.depth(x) >= self.graph.depth(other);
        (is_in_memory && are_types_right && is_worth_it).then_some(wide)
    }

    /// What a view shows of its source, of another array of that length.
    fn same_view(&mut self, view: NodeId, other: NodeId) -> Option<NodeId> {
        let Op::View(window) = &self.graph[view].op else { return None };
        let (offset, axes) = (window.offset, window.layout.axes().to_vec());
        let shift = self.graph[view].arguments.get(1).copied();
        if matches!(&self.graph[other].op, Op::View(inner) if !inner.layout.is_dense()) {
            return None;
        }
        let mut moved = self.graph.strided(other, &[self.graph.count(other)]).with_axes(axes);
        moved.offset += offset;
        let moved = shift.into_iter().fold(moved, |moved, shift| self.graph.shifted(moved, shift));
        Some(self.graph.view(&moved))
    }
}
