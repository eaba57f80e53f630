//! Attributes. VHLO has its own copy of each builtin one, and both decode to the same.

mod dense;
mod shardy;
pub mod stablehlo;

use tandem_ir::{Diagnostic, ElementType, Result, limits};
use tandem_syntax::write::{name, string, symbol};

use crate::cursor::{Cursor, invalid, too_deep, unknown};
use crate::file::{AttributeId, File, TypeId};
use crate::text::separated;
use crate::types::Kind;

pub use dense::{Dense, integer};

/// What looking at an attribute counts for, besides its bytes.
const LOOK: usize = 8;

/// An entry of a dictionary.
pub type Named<'a> = (&'a str, AttributeId);

/// An attribute, without those inside it.
pub enum Attribute<'a> {
    Unit,
    Bool(bool),
    /// The bits of an integer or a float.
    Number(u64, ElementType, TypeId),
    String(&'a [u8]),
    /// The string that it names.
    Symbol(AttributeId),
    Type(TypeId),
    Array(Vec<AttributeId>),
    Dictionary(Vec<(AttributeId, AttributeId)>),
    Dense(Dense<'a>),
    DenseArray(ElementType, &'a [u8]),
    /// Already MLIR text.
    Text(&'a str),
    /// One that only its dialect knows how to go on reading.
    Dialect(Encoded<'a>),
}

#[derive(Clone, Copy)]
pub struct Encoded<'a> {
    pub dialect: &'a str,
    pub code: u64,
    pub fields: Cursor<'a>,
}

impl Encoded<'_> {
    fn unknown(&self) -> Diagnostic {
        let what = match (self.dialect, self.code) {
            ("builtin", 3) => "a string with a type".into(),
            ("builtin", 5) => "a nested symbol".into(),
            ("builtin", 10..=15 | 22) => "a location as an attribute".into(),
            ("builtin", 16) => "a `dense_resource` constant".into(),
            ("builtin", 19) => "a constant of strings".into(),
            ("builtin", 20) => "a `sparse` constant".into(),
            (dialect, code) => format!("attribute {code} of the dialect `{dialect}`"),
        };
        unknown(self.fields.offset, what)
    }
}

impl<'a> File<'a> {
    /// `depth` counts the types and attributes that it is inside.
    pub fn attribute(&self, id: AttributeId, depth: usize) -> Result<Attribute<'a>> {
        let entry = self.attributes[id.0];
        let mut cursor = entry.bytes;
        if depth >= limits::NESTING {
            return Err(too_deep(cursor.offset, "attributes"));
        }
        self.budget.spend(LOOK + cursor.rest.len(), cursor.offset)?;
        if !entry.is_encoded {
            return Ok(Attribute::Text(cursor.terminated()?));
        }
        let attribute = match (entry.dialect, cursor.unsigned()?) {
            ("builtin", 0) | ("vhlo", 1) => Attribute::Array(self.attribute_ids(&mut cursor)?),
            ("builtin", 1) | ("vhlo", 6) => Attribute::Dictionary(
                cursor.list(|cursor| Ok((self.attribute_id(cursor)?, self.attribute_id(cursor)?)))?,
            ),
            ("builtin", 2) | ("vhlo", 14) => Attribute::String(self.string(&mut cursor)?),
            ("builtin", 4) => Attribute::Symbol(self.attribute_id(&mut cursor)?),
            ("builtin", 6) | ("vhlo", 17) => Attribute::Type(self.type_id(&mut cursor)?),
            ("builtin", 7) => Attribute::Unit,
            ("vhlo", 2) => Attribute::Bool(cursor.unsigned()? != 0),
            ("builtin" | "vhlo", 8 | 9) => {
                let (ty, element) = self.scalar_type(&mut cursor, depth)?;
                match (element, cursor.bits(element.bits())?) {
                    (ElementType::Bool, bits) => Attribute::Bool(bits & 1 != 0),
                    (_, bits) => Attribute::Number(bits, element, ty),
                }
            }
            ("builtin", 17) => {
                let (_, element) = self.scalar_type(&mut cursor, depth)?;
                let (count, data) = (cursor.count()?, cursor.blob()?);
                if data.rest.len() != count * element.size() {
                    return Err(invalid(data.offset, format!("expected {count} elements of {element}")));
                }
                Attribute::DenseArray(element, data.rest)
            }
            ("builtin", 18) | ("vhlo", 15) => Attribute::Dense(self.dense(&mut cursor, depth + 1)?),
            (dialect, code) => return Ok(Attribute::Dialect(Encoded { dialect, code, fields: cursor })),
        };
        cursor.end("an attribute")?;
        Ok(attribute)
    }

    fn scalar_type(&self, cursor: &mut Cursor, depth: usize) -> Result<(TypeId, ElementType)> {
        let id = self.type_id(cursor)?;
        let ty = self.ty(id, depth + 1)?;
        match ty.kind {
            Kind::Scalar(element) if !element.is_complex() => Ok((id, element)),
            _ => Err(unknown(cursor.offset, format!("a number of type {:.80}", ty.text.escape_debug().to_string()))),
        }
    }

    pub fn offset_of(&self, id: AttributeId) -> usize {
        self.attributes[id.0].bytes.offset
    }

    pub fn expected(&self, what: &str, id: AttributeId) -> Diagnostic {
        invalid(self.offset_of(id), format!("expected this attribute to be {what}"))
    }

    pub fn bytes(&self, id: AttributeId, depth: usize) -> Result<&'a [u8]> {
        match self.attribute(id, depth)? {
            Attribute::String(bytes) => Ok(bytes),
            _ => Err(self.expected("a string", id)),
        }
    }

    pub fn name(&self, id: AttributeId, depth: usize) -> Result<&'a str> {
        str::from_utf8(self.bytes(id, depth)?).map_err(|_| self.expected("a name in UTF-8", id))
    }

    pub fn array(&self, id: AttributeId, depth: usize) -> Result<Vec<AttributeId>> {
        match self.attribute(id, depth)? {
            Attribute::Array(items) => Ok(items),
            _ => Err(self.expected("an array", id)),
        }
    }

    pub fn dictionary(&self, id: AttributeId) -> Result<Vec<Named<'a>>> {
        match self.attribute(id, 0)? {
            Attribute::Dictionary(entries) => self.named(&entries, 0),
            _ => Err(self.expected("a dictionary", id)),
        }
    }

    fn named(&self, entries: &[(AttributeId, AttributeId)], depth: usize) -> Result<Vec<Named<'a>>> {
        entries.iter().map(|&(key, value)| Ok((self.name(key, depth)?, value))).collect()
    }

    pub fn write_attribute(&self, out: &mut String, id: AttributeId, depth: usize) -> Result<()> {
        let inner = depth + 1;
        match self.attribute(id, depth)? {
            Attribute::Unit => out.push_str("unit"),
            Attribute::Bool(value) => out.push_str(if value { "true" } else { "false" }),
            Attribute::Number(bits, element, ty) => {
                dense::write_number(out, element, bits);
                out.push_str(" : ");
                self.write_type(out, ty, inner)?;
            }
            Attribute::String(bytes) => string(out, bytes),
            Attribute::Symbol(name) => symbol(out, self.name(name, inner)?),
            Attribute::Type(ty) => self.write_type(out, ty, inner)?,
            Attribute::Array(items) => {
                out.push('[');
                separated(out, items, |out, item| self.write_attribute(out, item, inner))?;
                out.push(']');
            }
            Attribute::Dictionary(entries) => self.write_dictionary(out, &self.named(&entries, inner)?, inner)?,
            Attribute::Dense(dense) => self.write_dense(out, &dense, inner)?,
            Attribute::DenseArray(element, data) => dense::write_array(out, element, data),
            Attribute::Text(text) => out.push_str(text),
            Attribute::Dialect(encoded) if encoded.dialect == "sdy" => self.write_shardy(out, encoded, inner)?,
            Attribute::Dialect(encoded) => self.write_stablehlo(out, encoded, inner)?,
        }
        self.budget.allow(out.len(), self.offset_of(id))
    }

    pub fn write_dictionary(&self, out: &mut String, entries: &[Named], depth: usize) -> Result<()> {
        out.push('{');
        separated(out, entries, |out, &(key, value)| {
            name(out, key);
            out.push_str(" = ");
            self.write_attribute(out, value, depth)
        })?;
        out.push('}');
        Ok(())
    }
}
