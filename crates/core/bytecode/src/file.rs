//! The sections of a file, and the tables that its ops refer to by index.

use std::cell::OnceCell;

use tandem_ir::Result;

use crate::budget::Budget;
use crate::cursor::{Cursor, invalid, unknown};
use crate::types::Type;

pub const MAGIC: &[u8] = b"ML\xefR";

/// The versions of the format in which something was added.
pub mod since {
    pub const DIALECT_VERSIONS: u64 = 1;
    pub const REGION_SECTIONS: u64 = 2;
    pub const USE_ORDERS: u64 = 3;
    pub const OPTIONAL_ARGUMENT_LOCATIONS: u64 = 4;
    pub const OP_NAME_COUNT: u64 = 4;
    pub const PROPERTIES: u64 = 5;
    pub const NEWEST: u64 = 6;
}

/// The kinds of section.
pub mod section {
    pub const STRINGS: usize = 0;
    pub const DIALECTS: usize = 1;
    pub const ENTRIES: usize = 2;
    pub const ENTRY_SIZES: usize = 3;
    pub const OPS: usize = 4;
    pub const DIALECT_VERSION: usize = 7;
    pub const PROPERTIES: usize = 8;
    pub const NAMES: [&str; 9] = [
        "strings",
        "dialects",
        "attributes and types",
        "sizes of attributes and types",
        "ops",
        "resources",
        "sizes of resources",
        "a dialect's version",
        "properties",
    ];
}

#[derive(Clone, Copy)]
pub struct AttributeId(pub usize);

#[derive(Clone, Copy)]
pub struct TypeId(pub usize);

/// An attribute or a type, not yet decoded.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub dialect: &'a str,
    pub bytes: Cursor<'a>,
    /// Otherwise it is MLIR text, which is what a dialect writes when it has no encoding of its own.
    pub is_encoded: bool,
}

#[derive(Clone, Copy)]
pub struct OpName<'a> {
    pub dialect: &'a str,
    pub name: &'a str,
    /// Whether the producer knew the op. If not, its properties are one dictionary.
    pub is_registered: bool,
}

#[derive(Default)]
pub struct File<'a> {
    pub version: u64,
    /// Where it starts in the user's file. Sections are aligned from there.
    start: usize,
    strings: Vec<&'a [u8]>,
    pub op_names: Vec<OpName<'a>>,
    pub attributes: Vec<Entry<'a>>,
    pub types: Vec<(Entry<'a>, OnceCell<Box<Type>>)>,
    pub properties: Vec<Cursor<'a>>,
    pub ops: Cursor<'a>,
    pub budget: Budget,
}

impl<'a> File<'a> {
    pub fn open(bytes: &'a [u8], start: usize, limit: usize) -> Result<Self> {
        let mut cursor = Cursor { rest: bytes, offset: start };
        if cursor.take(MAGIC.len())?.rest != MAGIC {
            return Err(invalid(start, "expected the four bytes that MLIR bytecode begins with"));
        }
        let version = cursor.unsigned()?;
        if version > since::NEWEST {
            let what = format!("version {version} of the format, only those up to {}", since::NEWEST);
            return Err(unknown(start + MAGIC.len(), what));
        }
        let _producer = cursor.terminated()?;
        let mut file = Self { version, start, budget: Budget::new(bytes.len(), limit), ..Self::default() };

        let mut sections = [None; section::NAMES.len()];
        while !cursor.rest.is_empty() {
            let (kind, contents) = file.any_section(&mut cursor)?;
            if sections[kind].replace(contents).is_some() {
                return Err(invalid(contents.offset, format!("there is a second section of {}", section::NAMES[kind])));
            }
        }
        let required = |kind: usize| {
            let message = || format!("the file ends without a section of {}", section::NAMES[kind]);
            sections[kind].ok_or_else(|| invalid(cursor.offset, message()))
        };
        file.read_strings(required(section::STRINGS)?)?;
        let dialects = file.read_dialects(required(section::DIALECTS)?)?;
        file.read_entries(&dialects, required(section::ENTRY_SIZES)?, required(section::ENTRIES)?)?;
        if version >= since::PROPERTIES {
            file.properties = required(section::PROPERTIES)?.list(Cursor::blob)?;
        }
        file.ops = required(section::OPS)?;
        Ok(file)
    }

    fn any_section(&self, cursor: &mut Cursor<'a>) -> Result<(usize, Cursor<'a>)> {
        const IS_ALIGNED: u8 = 0x80;
        let header = cursor.byte()?;
        let kind = cursor.within((header & !IS_ALIGNED).into(), section::NAMES.len(), "kinds of section")?;
        let length = cursor.unsigned()? as usize;
        if header & IS_ALIGNED != 0 {
            let alignment = cursor.unsigned()? as usize;
            if !alignment.is_power_of_two() {
                return Err(invalid(cursor.offset, format!("an alignment of {alignment} is not a power of two")));
            }
            let position = cursor.offset - self.start;
            cursor.take(position.next_multiple_of(alignment) - position)?;
        }
        Ok((kind, cursor.take(length)?))
    }

    /// A section inside another.
    pub fn section(&self, cursor: &mut Cursor<'a>, kind: usize) -> Result<Cursor<'a>> {
        let start = cursor.offset;
        match self.any_section(cursor)? {
            (found, contents) if found == kind => Ok(contents),
            _ => Err(invalid(start, format!("expected a section of {}", section::NAMES[kind]))),
        }
    }

    /// The lengths come first, in reverse, and count a zero at the end of each string.
    fn read_strings(&mut self, mut cursor: Cursor<'a>) -> Result<()> {
        for length in cursor.list(Cursor::unsigned)?.into_iter().rev() {
            let string = cursor.take(length as usize)?;
            let text = string.rest.strip_suffix(b"\0");
            self.strings.push(text.ok_or_else(|| invalid(string.offset, "this string does not end in a zero"))?);
        }
        cursor.end("the strings")
    }

    /// Reads the names of the ops, and gives those of the dialects.
    fn read_dialects(&mut self, mut cursor: Cursor<'a>) -> Result<Vec<&'a str>> {
        let dialects = cursor.list(|cursor| {
            let (name, has_version) = self.identifier(cursor, since::DIALECT_VERSIONS)?;
            if has_version == Some(true) {
                self.section(cursor, section::DIALECT_VERSION)?;
            }
            Ok(name)
        })?;
        if self.version >= since::OP_NAME_COUNT {
            cursor.count()?;
        }
        while !cursor.rest.is_empty() {
            let dialect = dialects[cursor.index(dialects.len(), "dialects")?];
            for _ in 0..cursor.count()? {
                let (name, is_registered) = self.identifier(&mut cursor, since::PROPERTIES)?;
                self.op_names.push(OpName { dialect, name, is_registered: is_registered.unwrap_or(true) });
            }
        }
        Ok(dialects)
    }

    /// The name of a dialect or an op, with the flag that it has from some version on.
    fn identifier(&self, cursor: &mut Cursor<'a>, flagged_since: u64) -> Result<(&'a str, Option<bool>)> {
        const LONGEST: usize = 256;
        let start = cursor.offset;
        let (index, flag) = if self.version >= flagged_since {
            cursor.flagged().map(|(index, flag)| (index, Some(flag)))?
        } else {
            (cursor.unsigned()? as usize, None)
        };
        let name = self.strings[cursor.within(index, self.strings.len(), "strings")?];
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_$.-".contains(byte);
        if name.len() > LONGEST || !name.iter().all(is_plain) {
            return Err(invalid(start, "expected the name of a dialect or an op"));
        }
        Ok((str::from_utf8(name).expect("it is ASCII"), flag))
    }

    /// Attributes come first and then types, each in runs of one dialect.
    fn read_entries(&mut self, dialects: &[&'a str], mut sizes: Cursor<'a>, mut data: Cursor<'a>) -> Result<()> {
        let (attribute_count, type_count) = (sizes.count()?, sizes.count()?);
        let mut entries = Vec::with_capacity(attribute_count + type_count);
        while !sizes.rest.is_empty() {
            let dialect = dialects[sizes.index(dialects.len(), "dialects")?];
            for _ in 0..sizes.count()? {
                let (size, is_encoded) = sizes.flagged()?;
                entries.push(Entry { dialect, bytes: data.take(size)?, is_encoded });
            }
        }
        if entries.len() != attribute_count + type_count {
            let (expected, found) = (attribute_count + type_count, entries.len());
            return Err(invalid(sizes.offset, format!("expected {expected} attributes and types, found {found}")));
        }
        self.types = entries.drain(attribute_count..).map(|entry| (entry, OnceCell::new())).collect();
        self.attributes = entries;
        Ok(())
    }

    pub fn string(&self, cursor: &mut Cursor) -> Result<&'a [u8]> {
        let string = self.strings[cursor.index(self.strings.len(), "strings")?];
        self.budget.spend(string.len(), cursor.offset)?;
        Ok(string)
    }

    pub fn attribute_id(&self, cursor: &mut Cursor) -> Result<AttributeId> {
        cursor.index(self.attributes.len(), "attributes").map(AttributeId)
    }

    pub fn optional_attribute_id(&self, cursor: &mut Cursor) -> Result<Option<AttributeId>> {
        match cursor.flagged()? {
            (_, false) => Ok(None),
            (index, true) => Ok(Some(AttributeId(cursor.within(index, self.attributes.len(), "attributes")?))),
        }
    }

    pub fn attribute_ids(&self, cursor: &mut Cursor) -> Result<Vec<AttributeId>> {
        cursor.list(|cursor| self.attribute_id(cursor))
    }

    pub fn type_id(&self, cursor: &mut Cursor) -> Result<TypeId> {
        cursor.index(self.types.len(), "types").map(TypeId)
    }

    pub fn type_ids(&self, cursor: &mut Cursor) -> Result<Vec<TypeId>> {
        cursor.list(|cursor| self.type_id(cursor))
    }
}
