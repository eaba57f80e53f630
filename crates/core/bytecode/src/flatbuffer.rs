//! The tables of a flatbuffer, read through `planus` without generated code, and with errors that say at which byte.

use planus::errors::ErrorKind;
use planus::table_reader::Table;
use planus::{SliceWithStartOffset, TableRead, Vector};
use tandem_ir::{Diagnostic, Result};

use crate::cursor::invalid;

/// The position and name of a field in its table.
pub type Field = (usize, &'static str);

/// A table. Each access checks its bounds.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    table: Table<'a>,
    pub offset: usize,
}

impl<'a> TableRead<'a> for Record<'a> {
    fn from_buffer(buffer: SliceWithStartOffset<'a>, at: usize) -> Result<Self, ErrorKind> {
        let offset = buffer.offset_from_start + at + u32::from_buffer(buffer, at)? as usize;
        Ok(Self { table: Table::from_buffer(buffer, at)?, offset })
    }
}

impl<'a> Record<'a> {
    pub fn root(bytes: &'a [u8]) -> Result<Self> {
        let root = Self::from_buffer(SliceWithStartOffset { buffer: bytes, offset_from_start: 0 }, 0);
        root.map_err(|error| invalid(0, format!("its root table is damaged: {error}")))
    }

    pub(crate) fn damaged(&self, field: Field, error: planus::Error) -> Diagnostic {
        invalid(self.offset, format!("the field `{}` is damaged: {}", field.1, error.error_kind))
    }

    pub fn optional<T: TableRead<'a>>(&self, field: Field) -> Result<Option<T>> {
        self.table.access(field.0, "a table", field.1).map_err(|error| self.damaged(field, error))
    }

    pub fn required<T: TableRead<'a>>(&self, field: Field) -> Result<T> {
        self.optional(field)?.ok_or_else(|| invalid(self.offset, format!("the field `{}` is missing", field.1)))
    }

    /// For a field that is left out when it is zero or empty.
    pub fn or_default<T: TableRead<'a> + Default>(&self, field: Field) -> Result<T> {
        Ok(self.optional(field)?.unwrap_or_default())
    }

    pub fn numbers<T: planus::VectorRead<'a>>(&self, field: Field) -> Result<Vec<T>> {
        Ok(self.optional::<Vector<T>>(field)?.map_or_else(Vec::new, |numbers| numbers.iter().collect()))
    }
}

/// A vector of tables.
#[derive(Clone, Copy)]
pub struct Records<'a> {
    offsets: SliceWithStartOffset<'a>,
    pub count: usize,
}

impl Default for Records<'_> {
    fn default() -> Self {
        Self { offsets: SliceWithStartOffset { buffer: &[], offset_from_start: 0 }, count: 0 }
    }
}

impl<'a> TableRead<'a> for Records<'a> {
    fn from_buffer(buffer: SliceWithStartOffset<'a>, at: usize) -> Result<Self, ErrorKind> {
        let count = Vector::<u32>::from_buffer(buffer, at)?.len();
        let length = at + u32::from_buffer(buffer, at)? as usize;
        Ok(Self { offsets: buffer.advance(length + size_of::<u32>())?, count })
    }
}

impl<'a> Records<'a> {
    pub fn get(&self, index: usize) -> Result<Record<'a>> {
        let offset = self.offsets.offset_from_start;
        if index >= self.count {
            return Err(invalid(offset, format!("this list has no item {index}")));
        }
        let record = Record::from_buffer(self.offsets, index * size_of::<u32>());
        record.map_err(|error| invalid(offset, format!("item {index} of this list is damaged: {error}")))
    }

    pub fn map<T>(&self, mut read: impl FnMut(Record<'a>) -> Result<T>) -> Result<Vec<T>> {
        (0..self.count).map(|index| read(self.get(index)?)).collect()
    }
}
