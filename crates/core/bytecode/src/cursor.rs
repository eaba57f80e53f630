//! Bytes, variable-length integers and lists, and errors that say at which byte.

use std::fmt::Display;

use tandem_ir::{Diagnostic, Result};

pub const DAMAGED: &str = "check that the file was written and copied whole, in binary mode";
const AS_TEXT: &str = "pass the program as text: `jax.jit(f).lower(*args).as_text(debug_info=True)`, \
    or `exported.mlir_module()` for a `jax.export`";

#[cold]
pub fn invalid(offset: usize, message: impl Display) -> Diagnostic {
    Diagnostic::invalid(format!("at byte {offset}, {message}")).help(DAMAGED)
}

/// For what a newer or another producer may well have written.
#[cold]
pub fn unknown(offset: usize, what: impl Display) -> Diagnostic {
    Diagnostic::unsupported(format!("at byte {offset}, tandem does not read {what}")).help(AS_TEXT)
}

#[cold]
pub fn too_deep(offset: usize, what: &str) -> Diagnostic {
    Diagnostic::limit(format!("at byte {offset}, {what} are nested more than {} deep", tandem_ir::limits::NESTING))
}

/// What is left of one section or entry.
#[derive(Clone, Copy, Default)]
pub struct Cursor<'a> {
    pub rest: &'a [u8],
    /// Of the next byte, in the user's file.
    pub offset: usize,
}

impl<'a> Cursor<'a> {
    pub fn take(&mut self, length: usize) -> Result<Self> {
        let Some((taken, rest)) = self.rest.split_at_checked(length) else {
            return Err(invalid(self.offset, format!("expected {length} more bytes, found {}", self.rest.len())));
        };
        let taken = Self { rest: taken, offset: self.offset };
        *self = Self { rest, offset: self.offset + length };
        Ok(taken)
    }

    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?.rest[0])
    }

    /// The trailing zeros of the first byte count the bytes that follow it.
    pub fn unsigned(&mut self) -> Result<u64> {
        let first = self.byte()?;
        let more = first.trailing_zeros() as usize;
        let high = self.take(more)?.rest.iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte));
        Ok(if first == 0 { high } else { (high << 8 | u64::from(first)) >> (more + 1) })
    }

    /// The lowest bit is the sign.
    pub fn signed(&mut self) -> Result<i64> {
        let zigzag = self.unsigned()?;
        Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// A number whose lowest bit is a flag.
    pub fn flagged(&mut self) -> Result<(usize, bool)> {
        let both = self.unsigned()?;
        Ok(((both >> 1) as usize, both & 1 != 0))
    }

    /// The bits of an integer or a float of a known width.
    pub fn bits(&mut self, width: u32) -> Result<u64> {
        if width <= 8 { Ok(self.byte()?.into()) } else { Ok(self.signed()? as u64) }
    }

    /// How many items follow. Each takes at least a byte, so a false count is refused before it is allocated for.
    pub fn count(&mut self) -> Result<usize> {
        let (start, count) = (self.offset, self.unsigned()? as usize);
        if count > self.rest.len() {
            return Err(invalid(start, format!("expected {count} items, found only {} bytes", self.rest.len())));
        }
        Ok(count)
    }

    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.count()?).map(|_| item(self)).collect()
    }

    pub fn blob(&mut self) -> Result<Self> {
        let length = self.unsigned()?;
        self.take(length as usize)
    }

    /// Checks an index, which has just been read, into a table of this many items.
    pub fn within(&self, index: usize, count: usize, what: &str) -> Result<usize> {
        if index >= count {
            return Err(invalid(self.offset, format!("there are {count} {what}, so none has the index {index}")));
        }
        Ok(index)
    }

    pub fn index(&mut self, count: usize, what: &str) -> Result<usize> {
        let index = self.unsigned()?;
        self.within(index as usize, count, what)
    }

    /// Text that ends in a zero byte.
    pub fn terminated(&mut self) -> Result<&'a str> {
        let length = self.rest.iter().position(|&byte| byte == 0).unwrap_or(self.rest.len());
        let text = self.take(length + 1)?;
        str::from_utf8(&text.rest[..length]).map_err(|_| invalid(text.offset, "expected text in UTF-8"))
    }

    /// Anything left over would be something that was not understood.
    pub fn end(&self, what: &str) -> Result<()> {
        match self.rest.len() {
            0 => Ok(()),
            left => Err(invalid(self.offset, format!("expected the end of {what}, found {left} more bytes"))),
        }
    }
}
