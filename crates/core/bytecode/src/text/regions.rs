//! Regions, and the names of the values in them.

use tandem_ir::{Diagnostic, Result, limits};
use tandem_syntax::write::number;

use super::Writer;
use crate::cursor::{Cursor, invalid, too_deep};
use crate::file::{AttributeId, TypeId, since};

#[derive(Clone, Copy)]
pub enum Name {
    /// `%arg1`
    Argument(usize),
    /// `%1`
    Result(usize),
    /// `%1#2`
    OneOfResults(usize, usize),
}

#[derive(Clone, Copy)]
pub struct Value {
    pub name: Name,
    pub ty: TypeId,
}

impl Name {
    pub fn write(self, out: &mut String) {
        let (Self::Argument(index) | Self::Result(index) | Self::OneOfResults(index, _)) = self;
        out.push_str(if matches!(self, Self::Argument(_)) { "%arg" } else { "%" });
        number(out, index);
        if let Self::OneOfResults(_, position) = self {
            out.push('#');
            number(out, position);
        }
    }
}

/// A region says first how many values it has. Those of the regions inside it are numbered after them all.
pub struct OpenRegion {
    first: usize,
    end: usize,
    defined: Vec<Value>,
}

#[derive(Default)]
pub struct Scope {
    /// Outermost first, from the nearest op whose regions use nothing from outside.
    pub open: Vec<OpenRegion>,
    /// How many names the current function has given out.
    pub arguments: usize,
    pub results: usize,
}

impl Scope {
    pub fn define(&mut self, value: Value, offset: usize) -> Result<()> {
        let region = self.open.last_mut().filter(|region| region.first + region.defined.len() < region.end);
        region.ok_or_else(|| invalid(offset, "this region has more values than it says"))?.defined.push(value);
        Ok(())
    }

    pub fn operand(&self, cursor: &mut Cursor) -> Result<Value> {
        let (start, index) = (cursor.offset, cursor.unsigned()? as usize);
        let region = self.open.iter().rfind(|region| region.first <= index);
        let value = region.and_then(|region| region.defined.get(index - region.first));
        value.copied().ok_or_else(|| invalid(start, format!("value {index} is not defined here")))
    }
}

/// The one block of a region, whose ops come next.
pub struct Block {
    pub arguments: Vec<(Value, Option<AttributeId>)>,
    op_count: usize,
}

impl<'a> Writer<'a> {
    /// The file's own block, which holds the module.
    pub(super) fn top_level(&mut self) -> Result<()> {
        let mut cursor = self.file.ops;
        let block = self.begin_block(&mut cursor)?;
        for _ in 0..block.op_count {
            self.op(&mut cursor, false)?;
        }
        cursor.end("the ops")
    }

    /// Reads up to the region's ops. Gives nothing for a region without a block.
    pub(super) fn begin_region(&mut self, cursor: &mut Cursor<'a>) -> Result<Option<Block>> {
        let start = cursor.offset;
        match cursor.unsigned()? {
            0 => return Ok(None),
            1 => {}
            _ => {
                return Err(Diagnostic::unsupported(format!("at byte {start}, a region has more than one block"))
                    .help("write control flow with while, if and case ops"));
            }
        }
        let first = self.scope.open.last().map_or(0, |outer| outer.end);
        self.scope.open.push(OpenRegion { first, end: first + cursor.count()?, defined: Vec::new() });
        self.begin_block(cursor).map(Some)
    }

    fn begin_block(&mut self, cursor: &mut Cursor<'a>) -> Result<Block> {
        let (op_count, has_arguments) = cursor.flagged()?;
        if !has_arguments {
            return Ok(Block { arguments: Vec::new(), op_count });
        }
        let arguments = cursor.list(|cursor| self.argument(cursor))?;
        if self.file.version >= since::USE_ORDERS && cursor.byte()? != 0 {
            skip_use_orders(cursor, arguments.len())?;
        }
        Ok(Block { arguments, op_count })
    }

    fn argument(&mut self, cursor: &mut Cursor<'a>) -> Result<(Value, Option<AttributeId>)> {
        let (ty, has_location) = if self.file.version >= since::OPTIONAL_ARGUMENT_LOCATIONS {
            let (index, has_location) = cursor.flagged()?;
            (TypeId(cursor.within(index, self.file.types.len(), "types")?), has_location)
        } else {
            (self.file.type_id(cursor)?, true)
        };
        let location = if has_location { Some(self.file.attribute_id(cursor)?) } else { None };
        let value = Value { name: Name::Argument(self.scope.arguments), ty };
        self.scope.arguments += 1;
        self.scope.define(value, cursor.offset)?;
        Ok((value, location))
    }

    /// Writes the ops of the region that was begun last, and its closing brace.
    pub(super) fn finish_region(&mut self, cursor: &mut Cursor<'a>, block: &Block, is_function: bool) -> Result<()> {
        if self.depth == limits::NESTING {
            return Err(too_deep(cursor.offset, "regions"));
        }
        self.depth += 1;
        for _ in 0..block.op_count {
            self.op(cursor, is_function)?;
        }
        self.depth -= 1;
        self.scope.open.pop();
        self.indent(self.depth);
        self.out.push('}');
        Ok(())
    }

    /// `{ ^bb0(arguments): ops }`
    pub(super) fn region(&mut self, cursor: &mut Cursor<'a>) -> Result<()> {
        let Some(block) = self.begin_region(cursor)? else {
            self.out.push_str("{}");
            return Ok(());
        };
        self.out.push_str("{\n");
        if !block.arguments.is_empty() {
            self.indent(self.depth);
            for (index, &(value, location)) in block.arguments.iter().enumerate() {
                self.out.push_str(if index == 0 { "^bb0(" } else { ", " });
                self.declare(value)?;
                self.locations.refer(&mut self.out, location);
            }
            self.out.push_str("):\n");
        }
        self.finish_region(cursor, &block, false)
    }

    /// `%arg0: type`
    pub(super) fn declare(&mut self, value: Value) -> Result<()> {
        value.name.write(&mut self.out);
        self.out.push_str(": ");
        self.file.write_type(&mut self.out, value.ty, 0)
    }

    pub(super) fn indent(&mut self, depth: usize) {
        self.out.extend(std::iter::repeat_n("  ", depth));
    }
}

/// The order of a value's uses lets MLIR rebuild its own lists exactly, and means nothing to the program.
pub fn skip_use_orders(cursor: &mut Cursor, value_count: usize) -> Result<()> {
    let is_indexed = value_count > 1;
    for _ in 0..if is_indexed { cursor.count()? } else { 1 } {
        if is_indexed {
            cursor.unsigned()?;
        }
        let (length, _is_in_pairs) = cursor.flagged()?;
        for _ in 0..length {
            cursor.unsigned()?;
        }
    }
    Ok(())
}
