//! Locations. Python stacks share their outer frames, so each location is written once, as an alias at the end.

use tandem_ir::Result;
use tandem_syntax::write::{number, string};

use super::separated;
use crate::attributes::{Attribute, Encoded};
use crate::cursor::{Cursor, invalid};
use crate::file::{AttributeId, File};

enum Location<'a> {
    Unknown,
    /// A file, with a line, a column, and the end of a range, as far as they are known.
    Place(&'a [u8], Vec<u64>),
    Named(&'a [u8], AttributeId),
    Call {
        callee: AttributeId,
        caller: AttributeId,
    },
    Fused {
        parts: Vec<AttributeId>,
        metadata: Option<AttributeId>,
    },
}

impl<'a> Location<'a> {
    fn read(file: &File<'a>, id: AttributeId) -> Result<Self> {
        let Attribute::Dialect(Encoded { dialect: "builtin", code, mut fields }) = file.attribute(id, 0)? else {
            return Err(file.expected("a location", id));
        };
        let fields = &mut fields;
        let string = |fields: &mut Cursor| file.bytes(file.attribute_id(fields)?, 0);
        let location = match code {
            10 => Self::Call { callee: file.attribute_id(fields)?, caller: file.attribute_id(fields)? },
            11 => Self::Place(string(fields)?, vec![fields.unsigned()?, fields.unsigned()?]),
            12 => Self::Fused { parts: file.attribute_ids(fields)?, metadata: None },
            13 => Self::Fused { parts: file.attribute_ids(fields)?, metadata: Some(file.attribute_id(fields)?) },
            14 => Self::Named(string(fields)?, file.attribute_id(fields)?),
            15 => Self::Unknown,
            22 => Self::Place(string(fields)?, fields.list(Cursor::unsigned)?),
            _ => return Err(file.expected("a location", id)),
        };
        fields.end("a location")?;
        Ok(location)
    }

    fn parts(&self) -> Vec<AttributeId> {
        match self {
            Self::Unknown | Self::Place(..) => Vec::new(),
            Self::Named(_, inner) => vec![*inner],
            Self::Call { callee, caller } => vec![*callee, *caller],
            Self::Fused { parts, .. } => parts.clone(),
        }
    }

    fn write(&self, file: &File, out: &mut String, offset: usize) -> Result<()> {
        match self {
            Self::Unknown => out.push_str("unknown"),
            Self::Place(name, numbers) => {
                string(out, name);
                let separators: &[&str] = match numbers.len() {
                    0 => &[],
                    1..=3 => &[":", ":", " to :"],
                    4 => &[":", ":", " to ", ":"],
                    _ => return Err(invalid(offset, "expected a range of lines and columns")),
                };
                for (separator, &value) in separators.iter().zip(numbers) {
                    out.push_str(separator);
                    number(out, value);
                }
                out.extend(std::iter::repeat_n(":0", 2usize.saturating_sub(numbers.len())));
            }
            Self::Named(name, inner) => {
                string(out, name);
                out.push('(');
                write_alias(out, *inner);
                out.push(')');
            }
            Self::Call { callee, caller } => {
                out.push_str("callsite(");
                write_alias(out, *callee);
                out.push_str(" at ");
                write_alias(out, *caller);
                out.push(')');
            }
            Self::Fused { parts, metadata } => {
                out.push_str("fused");
                if let Some(metadata) = metadata {
                    out.push('<');
                    file.write_attribute(out, *metadata, 0)?;
                    out.push('>');
                }
                out.push('[');
                separated(out, parts, |out, &part| {
                    write_alias(out, part);
                    Ok(())
                })?;
                out.push(']');
            }
        }
        Ok(())
    }
}

fn write_alias(out: &mut String, id: AttributeId) {
    out.push_str("#loc");
    number(out, id.0);
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unused,
    Used,
    /// Its parts are being defined.
    Waiting,
    Defined,
}

/// What has become of each attribute that may be a location.
pub struct Locations(Vec<State>);

impl Locations {
    pub fn new(file: &File) -> Self {
        Self(vec![State::Unused; file.attributes.len()])
    }

    /// ` loc(#loc1)`
    pub fn refer(&mut self, out: &mut String, id: Option<AttributeId>) {
        let Some(id) = id else { return out.push_str(" loc(unknown)") };
        self.0[id.0] = State::Used;
        out.push_str(" loc(");
        write_alias(out, id);
        out.push(')');
    }

    /// ` loc("x")` if it is only a name, as a parameter's is. The parser needs those before it has seen the aliases.
    pub fn refer_by_name(&mut self, file: &File, out: &mut String, id: Option<AttributeId>) -> Result<()> {
        if let Some(id) = id
            && let Location::Named(name, inner) = Location::read(file, id)?
            && let Location::Unknown = Location::read(file, inner)?
        {
            out.push_str(" loc(");
            string(out, name);
            out.push(')');
        } else {
            self.refer(out, id);
        }
        Ok(())
    }

    /// Defines each alias after those that it uses. A stack may be deep, so this does not recurse.
    pub fn define(mut self, file: &File, out: &mut String) -> Result<()> {
        let used = (0..self.0.len()).rev().filter(|&index| self.0[index] == State::Used);
        // A location is read when it is first met, and written when it is met again, above its parts.
        let mut stack: Vec<_> = used.map(|index| (AttributeId(index), None::<Location>)).collect();
        while let Some((id, location)) = stack.pop() {
            let offset = file.offset_of(id);
            match (location, self.0[id.0]) {
                (Some(location), _) => {
                    write_alias(out, id);
                    out.push_str(" = loc(");
                    location.write(file, out, offset)?;
                    out.push_str(")\n");
                    file.budget.allow(out.len(), offset)?;
                    self.0[id.0] = State::Defined;
                }
                (None, State::Defined) => {}
                (None, State::Waiting) => return Err(invalid(offset, "this location is a part of itself")),
                (None, State::Unused | State::Used) => {
                    let location = Location::read(file, id)?;
                    let parts = location.parts();
                    stack.push((id, Some(location)));
                    stack.extend(parts.into_iter().map(|part| (part, None)));
                    self.0[id.0] = State::Waiting;
                }
            }
        }
        Ok(())
    }
}
