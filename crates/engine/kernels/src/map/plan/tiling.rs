//! Where tiles may start and end, so that each lies in every operand in a simple way.

use std::ops::Range;

use crate::Layout;
use crate::map::fused::Walk;
use crate::map::{Formula, Source};

/// Rows at least this long are worked on where they lie, a tile to a row. Shorter ones are gathered, many to a tile.
const LONG_ROW: usize = 48;
/// Generated code goes through several rows of these lengths in one tile, where they lie.
const WALKED_ROWS: Range<usize> = 8..257;

/// A tile is part of a row or whole rows, and lies within one plane. Both are lengths in elements.
#[derive(Clone, Copy)]
pub(super) struct Tiling {
    pub row: usize,
    pub plane: usize,
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// The layouts whose rows have at least `length` elements, which are consecutive or all the same.
fn with_rows_of(formula: &Formula, length: usize) -> impl Iterator<Item = &Layout> {
    let loads = formula.terms.iter().filter_map(|term| match &term.source {
        Source::Load { layout, .. } => Some(layout),
        Source::Constant(_) | Source::Index | Source::Apply(..) => None,
    });
    let stores = formula.stores.iter().map(|store| &store.layout);
    loads.chain(stores).filter(move |layout| layout.inner().size >= length && matches!(layout.inner().stride, 0 | 1))
}

/// The longest row that divides the rows of all those layouts.
fn common_row(formula: &Formula, length: usize) -> usize {
    with_rows_of(formula, length).map(|layout| layout.inner().size).fold(formula.count, gcd)
}

impl Tiling {
    pub fn of(formula: &Formula, is_generated: bool) -> Self {
        let short = common_row(formula, WALKED_ROWS.start);
        if is_generated && WALKED_ROWS.contains(&short) {
            // How far a layout goes on with one stride from row to row.
            let span = |layout: &Layout| {
                if layout.inner().size == short { short * layout.middle().size } else { layout.inner().size }
            };
            let plane = with_rows_of(formula, short).map(span).fold(formula.count, gcd);
            if plane >= LONG_ROW {
                return Self { row: short, plane };
            }
        }
        let long = common_row(formula, LONG_ROW);
        let row = if long >= LONG_ROW { long } else { formula.count };
        Self { row, plane: row }
    }

    /// How every tile lies in a layout of elements of `size` bytes, if they all do alike.
    pub fn walk(self, layout: &Layout, size: usize) -> Option<Walk> {
        let inner = layout.inner();
        let middle = layout.middle();
        let holds_planes = inner.size.is_multiple_of(self.plane);
        let holds_rows = inner.size == self.row && (inner.size * middle.size).is_multiple_of(self.plane);
        let row_bytes = i32::try_from(middle.stride * size as isize).ok().filter(|_| holds_rows);
        match (inner.stride, holds_planes) {
            (1, true) => Some(Walk::Flat),
            (0, true) => Some(Walk::Repeated(0)),
            (1, false) => row_bytes.map(Walk::Rows),
            // With a stride of 0 the two axes would have been one.
            (0, false) => row_bytes.map(Walk::Repeated),
            _ => None,
        }
    }
}
