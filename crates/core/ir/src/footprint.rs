//! The memory of a module's arenas, counted against this thread's meter as they grow.
//!
//! Reading, inlining and lowering can each make far more ops than the text has. Counting here bounds them all.

use std::fmt;

use tandem_tensor::Charge;

/// The meter is asked once for so much, so that making an op stays cheap.
const STEP: usize = 16 << 10;

#[derive(Default)]
pub(crate) struct Footprint {
    bytes: usize,
    charged_bytes: usize,
    charges: Vec<Charge>,
}

impl Footprint {
    /// Counts more entries of an arena, twice, since an arena doubles as it grows. Unwinds if the meter refuses.
    #[inline]
    pub(crate) fn add<T>(&mut self, count: usize) {
        self.bytes += 2 * count * size_of::<T>();
        if self.bytes - self.charged_bytes >= STEP {
            self.charge();
        }
    }

    /// Takes over what another module's arenas were counted as.
    pub(crate) fn absorb(&mut self, other: Self) {
        self.bytes += other.bytes;
        self.charged_bytes += other.charged_bytes;
        self.charges.extend(other.charges);
    }

    #[cold]
    fn charge(&mut self) {
        self.charges.push(Charge::new(self.bytes - self.charged_bytes));
        self.charged_bytes = self.bytes;
    }
}

impl Clone for Footprint {
    fn clone(&self) -> Self {
        let mut copy = Self { bytes: self.bytes, ..Self::default() };
        copy.charge();
        copy
    }
}

impl fmt::Debug for Footprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.bytes)
    }
}
