//! Working memory for tasks.

use tandem_tensor::Counted;

/// Two lines of the cache, since processors fetch them in pairs.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct Line([u8; LINE_BYTES]);

pub(crate) const LINE_BYTES: usize = 128;

/// Counts for the meter of the thread that makes it grow.
#[derive(Default)]
pub(crate) struct Scratch(Counted<Line>);

impl Scratch {
    /// At least `bytes`, starting on a line. They hold zeros, or what was last written there.
    #[inline]
    pub(crate) fn reserve(&mut self, bytes: usize) -> *mut u8 {
        let lines = bytes.div_ceil(LINE_BYTES);
        if self.0.len() < lines {
            self.grow(lines);
        }
        self.0.as_mut_ptr().cast()
    }

    #[cold]
    fn grow(&mut self, lines: usize) {
        // The old block goes first, so that the two never count together.
        self.0 = Counted::default();
        self.0 = Counted::filled(lines, Line([0; LINE_BYTES]));
    }
}
