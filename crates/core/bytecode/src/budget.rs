//! Keeps the text, and the time that it takes, in proportion to the file.
//!
//! A file names a type or an attribute in a byte or two, and text spells it out each time. So a few entries that each
//! refer twice to the next could stand for more text than any machine holds.

use std::cell::Cell;

use tandem_ir::{Diagnostic, Result, limits};

/// The bytes of text that each byte of a file may stand for, on top of [`limits::ALIAS_BYTES`].
const EXPANSION: usize = 64;
/// The same, with large constants counted. A model may well have the same mask or table in each of its layers.
const EXPANSION_WITH_CONSTANTS: usize = 1024;
/// Defaults are read but not written, so more may be read than there is text.
const WORK_PER_BYTE: usize = 2;

#[derive(Default)]
pub struct Budget {
    /// The most bytes of text. It grows with each large constant, up to the ceiling.
    limit: Cell<usize>,
    ceiling: usize,
    /// The bytes of entries and strings that were looked at, each as often as it was.
    work: Cell<usize>,
}

impl Budget {
    pub fn new(file_bytes: usize, most_text_bytes: usize) -> Self {
        let expanded = |factor: usize| (limits::ALIAS_BYTES + factor * file_bytes).min(most_text_bytes);
        Self { limit: expanded(EXPANSION).into(), ceiling: expanded(EXPANSION_WITH_CONSTANTS), work: 0.into() }
    }

    pub fn limit(&self) -> usize {
        self.limit.get()
    }

    pub fn add_constant(&self, text_bytes: usize) {
        self.limit.set((self.limit() + text_bytes).min(self.ceiling));
    }

    /// Counts bytes that are read for the entry or op at `offset`.
    pub fn spend(&self, bytes: usize, offset: usize) -> Result<()> {
        self.work.set(self.work.get().saturating_add(bytes));
        self.allow(self.work.get() / WORK_PER_BYTE, offset)
    }

    /// Checks a length of text.
    pub fn allow(&self, text_bytes: usize, offset: usize) -> Result<()> {
        if text_bytes > self.limit() {
            let message = format!("at byte {offset}, it expands to more than the limit of {} bytes", self.limit());
            return Err(
                Diagnostic::limit(message).help("pass large arrays as arguments, so that they do not become constants")
            );
        }
        Ok(())
    }
}
