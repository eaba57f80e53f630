//! A matrix whose entries are vectors.

use std::ops::{Index, IndexMut};

use super::Members;
use crate::simd::Simd;

pub(super) struct Grid<'a, V> {
    /// Reaches to the last row and column.
    entries: &'a mut [V],
    pub rows: usize,
    pub columns: usize,
    strides: [usize; 2],
}

/// Scratch that is not yet part of a grid.
pub(super) struct Space<'a, V>(pub &'a mut [V]);

impl<'a, V> Space<'a, V> {
    #[inline(always)]
    fn take(&mut self, count: usize, [rows, columns]: [usize; 2], strides: [usize; 2]) -> Grid<'a, V> {
        let entries = self.0.split_off_mut(..count).expect("the scratch has room for every matrix");
        Grid { entries, rows, columns, strides }
    }

    #[inline(always)]
    pub fn operand(&mut self, members: &Members) -> Grid<'a, V> {
        self.take(members.span(), members.shape, members.strides)
    }

    /// Row-major.
    #[inline(always)]
    pub fn dense(&mut self, [rows, columns]: [usize; 2]) -> Grid<'a, V> {
        self.take(rows * columns, [rows, columns], [columns, 1])
    }
}

impl<V: Simd> Grid<'_, V> {
    #[inline(always)]
    pub fn transposed(self) -> Self {
        Self { rows: self.columns, columns: self.rows, strides: [self.strides[1], self.strides[0]], ..self }
    }

    /// # Safety
    /// The row and the column exist.
    #[inline(always)]
    pub unsafe fn get_unchecked(&self, row: usize, column: usize) -> V {
        // SAFETY: the entries reach to the last of them.
        unsafe { *self.entries.get_unchecked(row * self.strides[0] + column * self.strides[1]) }
    }

    /// The grid is not empty.
    #[inline(always)]
    pub fn constant(&self, value: f64) -> V {
        self.entries[0].constant(value)
    }

    #[inline(always)]
    pub fn copied_from(mut self, other: &Grid<V>) -> Self {
        for row in 0..self.rows {
            for column in 0..self.columns {
                self[(row, column)] = other[(row, column)];
            }
        }
        self
    }

    #[inline(always)]
    pub fn set_to_identity(&mut self) {
        for row in 0..self.rows {
            for column in 0..self.columns {
                self[(row, column)] = self.constant(f64::from(row == column));
            }
        }
    }

    /// Exchanges two entries in the lanes of the mask.
    #[inline(always)]
    pub fn swap_where(&mut self, mask: V::Mask, a: (usize, usize), b: (usize, usize)) {
        let (first, second) = (self[a], self[b]);
        self[a] = V::select(mask, second, first);
        self[b] = V::select(mask, first, second);
    }

    /// Puts NaN in the lanes whose `info` is not zero. The grid is dense.
    #[inline(always)]
    pub fn spoil(&mut self, info: V) {
        for entry in self.entries.iter_mut() {
            *entry = V::select(info.is_zero(), *entry, info.constant(f64::NAN));
        }
    }
}

impl<V> Index<(usize, usize)> for Grid<'_, V> {
    type Output = V;

    #[inline(always)]
    fn index(&self, (row, column): (usize, usize)) -> &V {
        &self.entries[row * self.strides[0] + column * self.strides[1]]
    }
}

impl<V> IndexMut<(usize, usize)> for Grid<'_, V> {
    #[inline(always)]
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut V {
        &mut self.entries[row * self.strides[0] + column * self.strides[1]]
    }
}
