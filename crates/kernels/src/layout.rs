//! Where the elements of a strided view lie, and copies to and from one.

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
        let (mut rest, mut current) = (self.0.iter().rev(), UNIT);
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

    /// Visits `count` indices from `start` in runs along the inner axis: the number before the run, its offset, its length.
    #[inline(always)]
    pub(crate) fn runs(&self, start: usize, count: usize, mut visit: impl FnMut(usize, isize, usize)) {
        let (middle, inner) = match self.0[..] {
            [.., middle, inner] => (middle, inner),
            _ => (UNIT, self.inner()),
        };
        let mut done = 0;
        while done < count {
            let (row, mut column) = ((start + done) / inner.size, (start + done) % inner.size);
            let mut offset = self.offset(start + done - column);
            for _ in row % middle.size..middle.size {
                let length = (inner.size - column).min(count - done);
                visit(done, offset + column as isize * inner.stride, length);
                (done, column, offset) = (done + length, 0, offset + middle.stride);
                if done == count {
                    break;
                }
            }
        }
    }

    /// Copies `count` elements of `size` bytes, from index `start` of this view of `from`, to consecutive places.
    ///
    /// # Safety
    /// Both sides are valid for those elements, and do not overlap.
    pub(crate) unsafe fn gather(&self, size: usize, start: usize, count: usize, from: *const u8, to: *mut u8) {
        let stride = self.inner().stride;
        with_word!(size, Word => self.runs(start, count, |done, offset, length| {
            // SAFETY: the run lies among the elements that the caller vouches for.
            unsafe { copy_run(from.cast::<Word>().offset(offset), stride, to.cast::<Word>().add(done), 1, length) }
        }))
    }

    /// The reverse of [`Layout::gather`].
    ///
    /// # Safety
    /// As for that.
    pub(crate) unsafe fn scatter(&self, size: usize, start: usize, count: usize, from: *const u8, to: *mut u8) {
        let stride = self.inner().stride;
        with_word!(size, Word => self.runs(start, count, |done, offset, length| {
            // SAFETY: the run lies among the elements that the caller vouches for.
            unsafe { copy_run(from.cast::<Word>().add(done), 1, to.cast::<Word>().offset(offset), stride, length) }
        }))
    }
}

/// # Safety
/// Both sides are valid for `length` elements, at least one, at their strides and do not overlap.
#[inline(always)]
unsafe fn copy_run<T: Copy>(from: *const T, from_stride: isize, to: *mut T, to_stride: isize, length: usize) {
    // SAFETY: each arm touches exactly those elements.
    unsafe {
        match (from_stride, to_stride) {
            (1, 1) if length >= 8 => to.copy_from_nonoverlapping(from, length),
            (0, 1) => {
                let value = *from;
                (0..length).for_each(|at| to.add(at).write(value));
            }
            (2, 1) => (0..length).for_each(|at| to.add(at).write(*from.add(2 * at))),
            _ => (0..length as isize).for_each(|at| to.offset(at * to_stride).write(*from.offset(at * from_stride))),
        }
    }
}
