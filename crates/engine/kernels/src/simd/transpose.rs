//! Transposition, a square of vectors at a time. Lanes are only moved, so they may hold any bits.

use super::{MOST_LANES, Simd};

/// Rows of consecutive elements.
#[derive(Clone, Copy)]
pub(crate) struct Rows<T> {
    pub first: *mut T,
    pub stride: isize,
}

impl<T> Rows<T> {
    #[inline(always)]
    fn at(&self, row: usize, column: usize) -> *mut T {
        self.first.wrapping_offset(row as isize * self.stride).wrapping_add(column)
    }

    #[inline(always)]
    fn starting_at(&self, row: usize, column: usize) -> Self {
        Self { first: self.at(row, column), stride: self.stride }
    }
}

/// Copies a matrix of `rows` by `columns` to one of `columns` by `written`, repeating its last row to make up that many.
///
/// # Safety
/// The machine has `V`, and the two sides have those elements and do not overlap. `written` is `rows`, or that rounded
/// up to whole vectors.
#[inline(always)]
pub(crate) unsafe fn transpose<V: Simd>(
    from: Rows<V::Element>,
    to: Rows<V::Element>,
    [rows, columns]: [usize; 2],
    written: usize,
) {
    for row in (0..rows).step_by(V::LANES) {
        for column in (0..columns).step_by(V::LANES) {
            let from = from.starting_at(row, column);
            let to = to.starting_at(column, row);
            let height = V::LANES.min(rows - row);
            let width = V::LANES.min(columns - column);
            // SAFETY: the square is cut to the matrix. With constant sizes, a whole one needs no masks.
            unsafe {
                if height == V::LANES && width == V::LANES {
                    square::<V>(from, to, [V::LANES; 2], V::LANES);
                } else {
                    square::<V>(from, to, [height, width], V::LANES.min(written - row));
                }
            }
        }
    }
}

/// # Safety
/// As for [`transpose`], with no size above `V::LANES`.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "loops of constant length unroll, which keeps the array in registers")]
unsafe fn square<V: Simd>(from: Rows<V::Element>, to: Rows<V::Element>, [rows, columns]: [usize; 2], written: usize) {
    // SAFETY: only rows and columns that exist are touched.
    unsafe {
        let mut vectors = [V::load(from.first, columns); MOST_LANES];
        for row in 1..V::LANES {
            vectors[row] = V::load(from.at(row.min(rows - 1), 0), columns);
        }
        // Each round moves one bit of an element's row into its column.
        for _ in 0..V::LANES.ilog2() {
            let before = vectors;
            for row in 0..V::LANES / 2 {
                [vectors[2 * row], vectors[2 * row + 1]] = before[row].zip(before[row + V::LANES / 2]);
            }
        }
        for column in 0..V::LANES {
            if column < columns {
                vectors[column].store(to.at(column, 0), written);
            }
        }
    }
}
