//! One op, in MLIR's generic form.

use tandem_ir::Result;
use tandem_syntax::write::{name, number};

use super::regions::{Name, Value, skip_use_orders};
use super::{Writer, separated};
use crate::cursor::{Cursor, invalid, unknown};
use crate::file::{AttributeId, TypeId, section, since};
use crate::properties::Description;

/// The bits that say which parts an op has.
mod has {
    pub const ATTRIBUTES: u8 = 0x01;
    pub const RESULTS: u8 = 0x02;
    pub const OPERANDS: u8 = 0x04;
    pub const SUCCESSORS: u8 = 0x08;
    pub const REGIONS: u8 = 0x10;
    pub const USE_ORDERS: u8 = 0x20;
    pub const PROPERTIES: u8 = 0x40;
    pub const UNKNOWN: u8 = 0x80;
}

/// An op up to its regions.
pub struct Op<'a> {
    pub offset: usize,
    pub description: Description<'a>,
    location: AttributeId,
    pub results: Vec<TypeId>,
    pub operands: Vec<Value>,
    pub region_count: usize,
    /// Whether its regions use no value from outside, and so number theirs from 0.
    is_isolated: bool,
}

impl<'a> Writer<'a> {
    pub(super) fn op(&mut self, cursor: &mut Cursor<'a>, is_in_function: bool) -> Result<()> {
        let mut op = self.read_op(cursor)?;
        let (offset, location) = (op.offset, op.location);
        if self.is_idle_cast(&op)? {
            return self.scope.define(op.operands[0], offset);
        }
        if is_in_function && op.description.is_versioned && op.description.name == "return" {
            op.description.dialect = "func";
        }
        self.indent(self.depth);
        self.name_results(&op)?;

        let outside = op.is_isolated.then(|| std::mem::take(&mut self.scope.open));
        if op.is_isolated && self.file.version >= since::REGION_SECTIONS {
            let mut regions = self.file.section(cursor, section::OPS)?;
            self.write_op(op, &mut regions)?;
            regions.end("an op's regions")?;
        } else {
            self.write_op(op, cursor)?;
        }
        if let Some(outside) = outside {
            self.scope.open = outside;
        }

        self.locations.refer(&mut self.out, Some(location));
        self.out.push('\n');
        self.file.budget.allow(self.out.len(), offset)
    }

    fn read_op(&self, cursor: &mut Cursor<'a>) -> Result<Op<'a>> {
        let (file, offset) = (self.file, cursor.offset);
        let name = file.op_names[cursor.index(file.op_names.len(), "names of ops")?];
        let parts = cursor.byte()?;
        let has = |part: u8| parts & part != 0;
        if has(has::UNKNOWN) {
            return Err(invalid(offset, format!("{parts:#x} does not say which parts an op has")));
        }
        if has(has::SUCCESSORS) {
            return Err(unknown(offset, format!("{}.{}, which branches to another block", name.dialect, name.name))
                .help("write control flow with while, if and case ops"));
        }
        let location = file.attribute_id(cursor)?;
        let dictionary = if has(has::ATTRIBUTES) { Some(file.attribute_id(cursor)?) } else { None };
        let properties = if has(has::PROPERTIES) {
            Some(file.properties[cursor.index(file.properties.len(), "lists of properties")?])
        } else {
            None
        };
        let results = if has(has::RESULTS) { file.type_ids(cursor)? } else { Vec::new() };
        let operands = if has(has::OPERANDS) { cursor.list(|cursor| self.scope.operand(cursor))? } else { Vec::new() };
        if has(has::USE_ORDERS) {
            skip_use_orders(cursor, results.len())?;
        }
        let (region_count, is_isolated) = if has(has::REGIONS) { cursor.flagged()? } else { (0, false) };
        let description = file.describe(name, dictionary, properties, offset)?;
        let is_isolated = is_isolated && region_count > 0;
        Ok(Op { offset, description, location, results, operands, region_count, is_isolated })
    }

    /// Whether it only turns one of VHLO's types into the builtin one that it stands for, or back.
    fn is_idle_cast(&self, op: &Op) -> Result<bool> {
        let Description { dialect, name, .. } = op.description;
        match (dialect, name, &op.operands[..], &op.results[..], op.region_count) {
            ("builtin", "unrealized_conversion_cast", [operand], &[result], 0) => {
                let (from, to) = (&self.file.ty(operand.ty, 0)?.text, &self.file.ty(result, 0)?.text);
                self.file.budget.spend(from.len(), op.offset)?;
                Ok(from == to)
            }
            _ => Ok(false),
        }
    }

    /// `%1 = ` or `%1:2 = `
    fn name_results(&mut self, op: &Op) -> Result<()> {
        let (index, count) = (self.scope.results, op.results.len());
        if count == 0 {
            return Ok(());
        }
        self.scope.results += 1;
        Name::Result(index).write(&mut self.out);
        if let [ty] = op.results[..] {
            self.scope.define(Value { name: Name::Result(index), ty }, op.offset)?;
        } else {
            self.out.push(':');
            number(&mut self.out, count);
            for (position, &ty) in op.results.iter().enumerate() {
                self.scope.define(Value { name: Name::OneOfResults(index, position), ty }, op.offset)?;
            }
        }
        self.out.push_str(" = ");
        Ok(())
    }

    fn write_op(&mut self, op: Op<'a>, regions: &mut Cursor<'a>) -> Result<()> {
        match (op.description.dialect, op.description.name) {
            ("builtin", "module") => self.module(op, regions),
            ("func", "func") => self.function(op, regions),
            _ => self.generic(op, regions),
        }
    }

    /// `"name"(operands) <{properties}> (regions) {attributes} : (types) -> types`
    fn generic(&mut self, op: Op<'a>, regions: &mut Cursor<'a>) -> Result<()> {
        let Op { mut description, results, operands, region_count, .. } = op;
        self.out.extend(["\"", description.dialect, ".", description.name, "\"("]);
        separated(&mut self.out, &operands, |out, operand| {
            operand.name.write(out);
            Ok(())
        })?;
        self.out.push(')');
        self.properties(&mut description)?;
        for index in 0..region_count {
            self.out.push_str(if index == 0 { " (" } else { ", " });
            self.region(regions)?;
        }
        if region_count > 0 {
            self.out.push(')');
        }

        let (file, out) = (self.file, &mut self.out);
        if !description.attributes.is_empty() {
            out.push(' ');
            file.write_dictionary(out, &description.attributes, 0)?;
        }
        out.push_str(" : (");
        file.write_types(out, operands.iter().map(|operand| operand.ty), 0)?;
        let (open, close) = if let [_] = results[..] { (") -> ", "") } else { (") -> (", ")") };
        out.push_str(open);
        file.write_types(out, results, 0)?;
        out.push_str(close);
        Ok(())
    }

    /// ` <{name = value}>`, unless none is left once defaults are dropped.
    fn properties(&mut self, description: &mut Description) -> Result<()> {
        let (properties, out) = (std::mem::take(&mut description.properties), &mut self.out);
        let start = out.len();
        out.push_str(" <{");
        if description.is_versioned {
            self.file.write_versioned(out, description.name, properties)?;
        } else {
            for (key, value) in properties {
                name(out, key);
                out.push_str(" = ");
                self.file.write_attribute(out, value, 0)?;
                out.push_str(", ");
            }
        }
        match out.strip_suffix(", ").map(str::len) {
            Some(end) => out.replace_range(end.., "}>"),
            None => out.truncate(start),
        }
        Ok(())
    }
}
