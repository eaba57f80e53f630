//! The memory behind a tensor.

use bytes::Bytes;

use crate::meter::Charge;

const ALIGNMENT: usize = 64;

/// Bytes that start on a cache line.
pub(crate) struct Aligned {
    // A plain vector with slack, because the allocator hands out large zeroed blocks without touching them.
    memory: Vec<u8>,
    start: usize,
    _charge: Charge,
}

impl Aligned {
    pub(crate) fn zeroed(len: usize) -> Self {
        let _charge = Charge::new(len);
        let mut memory = vec![0; len + ALIGNMENT];
        let start = memory.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        memory.truncate(start + len);
        Self { memory, start, _charge }
    }

    pub(crate) fn copy_of(bytes: &[u8]) -> Self {
        let _charge = Charge::new(bytes.len());
        let mut memory = Vec::<u8>::with_capacity(bytes.len() + ALIGNMENT);
        let start = memory.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        memory.resize(start, 0);
        memory.extend_from_slice(bytes);
        Self { memory, start, _charge }
    }

    #[inline]
    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.memory[self.start..]
    }
}

pub(crate) enum Buffer {
    Owned(Aligned),
    /// Somebody else's memory, aligned for the element type and never written.
    Borrowed(Bytes),
    Strings {
        strings: Vec<Vec<u8>>,
        _charge: Charge,
    },
}

impl Buffer {
    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        match self {
            Self::Owned(aligned) => &aligned.memory[aligned.start..],
            Self::Borrowed(bytes) => bytes,
            Self::Strings { .. } => &[],
        }
    }
}
