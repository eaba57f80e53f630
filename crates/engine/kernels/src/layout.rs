//! Where the elements of a strided view lie, and copies to and from one.

use std::hint::black_box;

use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    pub size: usize,
    /// In elements.
    pub stride: isize,
}

/// A map from a flat index to an offset. It has the fewest axes that express it, so equal maps are equal layouts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout(SmallVec<[Axis; 3]>);

const UNIT: Axis = Axis { size: 1, stride: 1 };

/// Evaluates `$body` with `$word` as a type of `$size` bytes.
macro_rules! with_word {
    ($size:expr, $word:ident => $body:expr) => {
        with_word!($size, $word => $body, 1 u8, 2 u16, 4 u32, 8 u64, 16 [u64; 2])
    };
    ($size:expr, $word:ident => $body:expr, $($bytes:literal $ty:ty),*) => {
        match $size {
            $($bytes => { type $word = $ty; $body })*
            size => unreachable!("no element has {size} bytes"),
        }
    };
}
pub(crate) use with_word;

impl Layout {
    /// From axes, the outermost first.
    pub fn new(axes: impl IntoIterator<Item = Axis>) -> Self {
        let mut merged = SmallVec::<[Axis; 3]>::new();
        for axis in axes.into_iter().filter(|axis| axis.size != 1) {
            match merged.last_mut() {
                _ if axis.size == 0 => return Self(SmallVec::from_slice(&[Axis { size: 0, stride: 1 }])),
                Some(outer) if outer.stride == axis.stride.wrapping_mul(axis.size as isize) => {
                    *outer = Axis { size: outer.size * axis.size, stride: axis.stride };
                }
                _ => merged.push(axis),
            }
        }
        Self(merged)
    }

    pub fn strided(size: usize, stride: isize) -> Self {
        Self::new([Axis { size, stride }])
    }

    pub fn dense(count: usize) -> Self {
        Self::strided(count, 1)
    }

    pub fn axes(&self) -> &[Axis] {
        &self.0
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|axis| axis.size).product()
    }

    /// The number of elements, leaving out those that a broadcast repeats.
    pub fn footprint(&self) -> usize {
        self.0.iter().filter(|axis| axis.stride != 0).map(|axis| axis.size).product()
    }

    #[inline]
    pub fn inner(&self) -> Axis {
        self.0.last().copied().unwrap_or(UNIT)
    }

    /// The stride, if there is just one.
    pub fn stride(&self) -> Option<isize> {
        (self.0.len() <= 1).then(|| self.inner().stride)
    }

    pub fn is_dense(&self) -> bool {
        self.stride() == Some(1)
    }

    /// Whether every index has the same offset.
    pub fn is_uniform(&self) -> bool {
        self.0.iter().all(|axis| axis.stride == 0)
    }

    #[inline]
    pub fn offset(&self, mut index: usize) -> isize {
        let Some((outer, inner)) = self.0.split_first() else { return 0 };
        let mut offset = 0;
        for axis in inner.iter().rev() {
            offset += (index % axis.size) as isize * axis.stride;
            index /= axis.size;
        }
        offset + index as isize * outer.stride
    }

    /// An axis for each dimension of a shape with as many elements, unless a dimension has no single stride.
    pub fn split(&self, dims: &[usize]) -> Option<Vec<Axis>> {
        let mut axes: Vec<_> = dims.iter().map(|&size| Axis { size, stride: 0 }).collect();
        if dims.contains(&0) {
            return Some(axes);
        }
        let mut rest = self.0.iter().rev();
        let mut current = UNIT;
        for axis in axes.iter_mut().rev().filter(|axis| axis.size != 1) {
            if current.size == 1 {
                current = *rest.next()?;
            }
            if !current.size.is_multiple_of(axis.size) {
                return None;
            }
            axis.stride = current.stride;
            current = Axis { size: current.size / axis.size, stride: current.stride * axis.size as isize };
        }
        Some(axes)
    }

    /// The axis outside the inner one.
    #[inline]
    pub(crate) fn middle(&self) -> Axis {
        self.0.len().checked_sub(2).map_or(UNIT, |at| self.0[at])
    }

    /// Visits `count` indices from `start` in rectangles of the two inner axes: the number of indices before one, its
    /// offset, its rows and their length.
    #[inline(always)]
    fn blocks(&self, start: usize, count: usize, mut visit: impl FnMut(usize, isize, usize, usize)) {
        let middle = self.middle();
        let inner = self.inner();
        let mut row = start / inner.size % middle.size;
        let mut column = start % inner.size;
        // The offset of row 0, column 0.
        let mut plane = self.offset(start - row * inner.size - column);
        let mut done = 0;
        while done < count {
            if row == middle.size {
                row = 0;
                plane = self.offset(start + done);
            }
            let left = count - done;
            let length = left.min(inner.size - column);
            let rows = match middle.size - row {
                _ if length < inner.size => 1,
                rest if rest * length <= left => rest,
                _ => left / length,
            };
            let offset = plane + row as isize * middle.stride + column as isize * inner.stride;
            visit(done, offset, rows, length);
            done += rows * length;
            row += rows;
            column = 0;
        }
    }

    /// Like `blocks`, one row at a time.
    #[inline(always)]
    pub(crate) fn runs(&self, start: usize, count: usize, mut visit: impl FnMut(usize, isize, usize)) {
        let stride = self.middle().stride;
        self.blocks(start, count, |done, offset, rows, length| {
            (0..rows).for_each(|row| visit(done + row * length, offset + row as isize * stride, length));
        });
    }

    /// Fills `offsets` with those of the indices from `start` on.
    #[inline(never)]
    pub(crate) fn list_offsets(&self, start: usize, offsets: &mut [isize]) {
        let stride = self.inner().stride;
        self.runs(start, offsets.len(), |done, first, length| {
            for (step, offset) in offsets[done..][..length].iter_mut().enumerate() {
                *offset = first + step as isize * stride;
            }
        });
    }

    /// Copies `count` elements of `size` bytes, from index `start` of this view of `from`, to consecutive places.
    ///
    /// # Safety
    /// Both sides are valid for those elements, and do not overlap.
    pub(crate) unsafe fn gather(&self, size: usize, start: usize, count: usize, from: *const u8, to: *mut u8) {
        let strides = [self.middle().stride, self.inner().stride];
        with_word!(size, Word => self.blocks(start, count, |done, offset, rows, length| {
            let from = from.cast::<Word>().wrapping_offset(offset);
            let to = to.cast::<Word>().wrapping_add(done);
            // SAFETY: the block lies among the elements that the caller vouches for.
            unsafe { copy_block(from, strides, to, [length as isize, 1], [rows, length]) }
        }))
    }

    /// The reverse of [`Layout::gather`].
    ///
    /// # Safety
    /// As for that.
    pub(crate) unsafe fn scatter(&self, size: usize, start: usize, count: usize, from: *const u8, to: *mut u8) {
        let strides = [self.middle().stride, self.inner().stride];
        with_word!(size, Word => self.blocks(start, count, |done, offset, rows, length| {
            let from = from.cast::<Word>().wrapping_add(done);
            let to = to.cast::<Word>().wrapping_offset(offset);
            // SAFETY: the block lies among the elements that the caller vouches for.
            unsafe { copy_block(from, [length as isize, 1], to, strides, [rows, length]) }
        }))
    }
}

/// # Safety
/// Both sides are valid for a rectangle, which is not empty, at their strides and do not overlap.
#[inline(never)]
unsafe fn copy_block<T: Copy>(
    from: *const T,
    from_strides: [isize; 2],
    to: *mut T,
    to_strides: [isize; 2],
    sizes: [usize; 2],
) {
    const CHUNK: usize = 8;
    // Very short rows are copied column by column.
    let (outer, inner) = if sizes[1] < CHUNK && sizes[0] > sizes[1] { (1, 0) } else { (0, 1) };
    let length = sizes[inner];
    let from_step = from_strides[inner];
    let to_step = to_strides[inner];
    macro_rules! each_row {
        (|$from:ident, $to:ident| $body:expr) => {
            for row in 0..sizes[outer] as isize {
                // SAFETY: every arm below touches exactly the elements of this row.
                unsafe {
                    let $from = from.offset(row * from_strides[outer]);
                    let $to = to.offset(row * to_strides[outer]);
                    $body
                }
            }
        };
    }
    // The last chunk overlaps the one before it. The barrier keeps the loop from becoming a call.
    let chunks =
        || (0..length.div_ceil(CHUNK)).map(|chunk| (chunk * CHUNK).min(length - CHUNK)).inspect(|_| black_box(()));
    match (from_step, to_step, length) {
        (1, 1, 128..) => each_row!(|from, to| to.copy_from_nonoverlapping(from, length)),
        (1, 1, CHUNK..) => {
            each_row!(|from, to| chunks().for_each(|at| *to.add(at).cast::<[T; CHUNK]>() = *from.add(at).cast()))
        }
        (0, 1, CHUNK..) => each_row!(|from, to| {
            let repeated = [*from; CHUNK];
            chunks().for_each(|at| *to.add(at).cast() = repeated)
        }),
        (2, 1, _) => each_row!(|from, to| (0..length).for_each(|at| *to.add(at) = *from.add(2 * at))),
        _ => each_row!(
            |from, to| (0..length as isize).for_each(|at| *to.offset(at * to_step) = *from.offset(at * from_step))
        ),
    }
}
