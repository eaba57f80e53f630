//! Copying an array between two arrangements of its elements in memory.

/// Where each element of an array lies in some bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Arrangement {
    /// Of the first element.
    pub offset: usize,
    /// In bytes, for each dimension. NumPy's may be zero or negative.
    pub strides: Vec<isize>,
}

impl Arrangement {
    pub(crate) fn row_major(shape: &[usize], element_size: usize) -> Self {
        Self::dense(shape, element_size, (0..shape.len()).rev())
    }

    /// Without gaps, with the dimensions in this order from the fastest to the slowest.
    pub(crate) fn dense(shape: &[usize], element_size: usize, minor_to_major: impl Iterator<Item = usize>) -> Self {
        let mut strides = vec![0; shape.len()];
        let mut stride = element_size;
        for dimension in minor_to_major {
            strides[dimension] = stride as isize;
            stride *= shape[dimension];
        }
        Self { offset: 0, strides }
    }

    /// Of the part of the same array that begins at this index.
    pub(crate) fn starting_at(mut self, index: &[usize]) -> Self {
        let skipped = index.iter().zip(&self.strides).map(|(&position, &stride)| position as isize * stride).sum();
        self.offset = self.offset.wrapping_add_signed(skipped);
        self
    }
}

/// Copies each element of an array of this shape. Panics if an element lies outside either slice.
pub(crate) fn copy(
    shape: &[usize],
    element_size: usize,
    (source, from): (&[u8], &Arrangement),
    (target, to): (&mut [u8], &Arrangement),
) {
    if shape.contains(&0) {
        return;
    }
    // The innermost dimensions that have no gaps on either side are copied as one run.
    let mut run = element_size;
    let mut outer = shape.len();
    while let Some(last) = outer.checked_sub(1) {
        let is_gapless = from.strides[last] == run as isize && to.strides[last] == run as isize;
        if !is_gapless && shape[last] != 1 {
            break;
        }
        run *= shape[last];
        outer = last;
    }

    let mut index = vec![0; outer];
    let mut read = from.offset;
    let mut write = to.offset;
    loop {
        target[write..][..run].copy_from_slice(&source[read..][..run]);
        let Some(advanced) = (0..outer).rfind(|&dimension| index[dimension] + 1 < shape[dimension]) else { return };
        for (dimension, position) in index.iter_mut().enumerate().skip(advanced) {
            let next = if dimension == advanced { *position + 1 } else { 0 };
            let steps = next as isize - *position as isize;
            read = read.wrapping_add_signed(steps * from.strides[dimension]);
            write = write.wrapping_add_signed(steps * to.strides[dimension]);
            *position = next;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gathered(shape: &[usize], offset: usize, strides: &[isize]) -> Vec<u8> {
        let source: Vec<u8> = (0..24).collect();
        let mut target = vec![0; shape.iter().product()];
        let from = Arrangement { offset, strides: strides.into() };
        copy(shape, 1, (&source, &from), (&mut target, &Arrangement::row_major(shape, 1)));
        target
    }

    #[test]
    fn views_are_read_in_their_own_order() {
        assert_eq!(gathered(&[2, 3], 0, &[3, 1]), [0, 1, 2, 3, 4, 5]);
        assert_eq!(gathered(&[2, 3], 0, &[1, 2]), [0, 2, 4, 1, 3, 5]);
        assert_eq!(gathered(&[2, 3], 5, &[-3, -1]), [5, 4, 3, 2, 1, 0]);
        assert_eq!(gathered(&[2, 1, 2], 7, &[0, 99, 1]), [7, 8, 7, 8]);
        assert_eq!(gathered(&[], 9, &[]), [9]);
        assert_eq!(gathered(&[2, 0], 0, &[1, 1]), [0u8; 0]);
    }
}
