//! The inner loop of a matrix product: a tile of six rows by two vectors, whose sums stay in registers.

use super::vector::Vector;

pub const PANEL_ROWS: usize = 6;

type Sums<V> = [[V; 2]; PANEL_ROWS];

/// # Safety
/// For each `k` below `depth`, each row has an element at `offset(k)`, and `right` has two vectors.
#[inline(always)]
pub(super) unsafe fn multiply<V: Vector>(
    rows: [*const V::Element; PANEL_ROWS],
    offset: impl Fn(usize) -> isize,
    right: *const V::Element,
    depth: usize,
) -> Sums<V> {
    // SAFETY: `k` stays below the depth.
    unsafe {
        let mut sums = [[V::zero(); 2]; PANEL_ROWS];
        for k in 0..depth {
            let low = V::load(right.add(2 * k * V::LANES));
            let high = V::load(right.add((2 * k + 1) * V::LANES));
            let offset = offset(k);
            for row in 0..PANEL_ROWS {
                let a = V::splat(*rows[row].offset(offset));
                sums[row] = [sums[row][0].plus_product(a, low), sums[row][1].plus_product(a, high)];
            }
        }
        sums
    }
}

/// Writes the top left of a tile to `out`, or adds it to what is there.
///
/// # Safety
/// `out` is valid for that many rows, `stride` apart, and columns.
#[inline(always)]
pub(super) unsafe fn write<V: Vector>(
    sums: Sums<V>,
    out: *mut V::Element,
    stride: usize,
    [rows, columns]: [usize; 2],
    add: bool,
) {
    // SAFETY: only those elements are touched.
    unsafe {
        if rows == PANEL_ROWS && columns == 2 * V::LANES {
            for (row, [low, high]) in sums.into_iter().enumerate() {
                let left = out.add(row * stride);
                let right = left.add(V::LANES);
                (if add { low.plus(V::load(left)) } else { low }).store(left);
                (if add { high.plus(V::load(right)) } else { high }).store(right);
            }
            return;
        }
        let spilled = std::hint::black_box(sums);
        for (row, sums) in spilled.iter().enumerate().take(rows) {
            let from = sums.as_ptr().cast::<V::Element>();
            let to = out.add(row * stride);
            if add {
                (0..columns).for_each(|at| to.add(at).write(*from.add(at) + *to.add(at)));
            } else {
                to.copy_from_nonoverlapping(from, columns);
            }
        }
    }
}
