//! Numbers, and constants made of them.

use std::borrow::Cow;

use tandem_ir::{ElementClass, ElementType, Result};
use tandem_syntax::write::{float, hex, number};

use super::Attribute;
use crate::cursor::{Cursor, invalid, unknown};
use crate::file::{AttributeId, File, TypeId};
use crate::types::Kind;

/// A constant with more elements than this is written in hex, as MLIR does.
const LISTED_ELEMENTS: usize = 100;

pub struct Dense<'a> {
    ty: TypeId,
    dims: Vec<usize>,
    element: ElementType,
    pub count: usize,
    /// Every element in whole bytes, or the one element of a splat.
    data: Cow<'a, [u8]>,
}

impl Dense<'_> {
    /// Whether it holds integers that are all this one.
    pub fn is_all(&self, value: i128) -> bool {
        let is_whole = self.element.is_integer() || self.element == ElementType::Bool;
        is_whole && self.data.chunks(self.element.size()).all(|bytes| integer(self.element, bits(bytes)) == value)
    }
}

/// The value of an integer, whatever the bits above its width.
pub fn integer(element: ElementType, bits: u64) -> i128 {
    let unused = 64 - element.bits();
    match element.class() {
        ElementClass::Signed => ((bits << unused) as i64 >> unused).into(),
        _ => (bits << unused >> unused).into(),
    }
}

fn bits(little_endian: &[u8]) -> u64 {
    little_endian.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

pub fn write_number(out: &mut String, element: ElementType, bits: u64) {
    let value = integer(element, bits);
    match element.class() {
        ElementClass::Bool => out.push_str(if value == 0 { "false" } else { "true" }),
        ElementClass::Float => float(out, element, value as u64),
        _ => number(out, value),
    }
}

fn write_element(out: &mut String, element: ElementType, bytes: &[u8]) {
    if element.is_complex() {
        out.push('(');
        write_elements(out, element.real(), bytes);
        out.push(')');
    } else {
        write_number(out, element, bits(bytes));
    }
}

fn write_elements(out: &mut String, element: ElementType, data: &[u8]) {
    for (index, bytes) in data.chunks(element.size()).enumerate() {
        out.push_str(if index == 0 { "" } else { ", " });
        write_element(out, element, bytes);
    }
}

/// No dimension may be empty.
fn write_rows(out: &mut String, element: ElementType, dims: &[usize], data: &[u8]) {
    let Some((&rows, inner)) = dims.split_first() else { return write_element(out, element, data) };
    for (index, row) in data.chunks(data.len() / rows).enumerate() {
        out.push_str(if index == 0 { "[" } else { ", " });
        write_rows(out, element, inner, row);
    }
    out.push(']');
}

/// `array<i64: 1, 2>`
pub fn write_array(out: &mut String, element: ElementType, data: &[u8]) {
    out.extend(["array<", element.name(), if data.is_empty() { "" } else { ": " }]);
    write_elements(out, element, data);
    out.push('>');
}

/// A byte for each boolean. They are usually packed into bits, but some producers did not pack them.
fn unpacked(data: &[u8], count: usize) -> Cow<'_, [u8]> {
    match data {
        [0] => Cow::Borrowed(&[0]),
        [0xff] => Cow::Borrowed(&[1]),
        _ if data.len() == count.div_ceil(8) => (0..count).map(|index| data[index / 8] >> (index % 8) & 1).collect(),
        _ => data.iter().map(|&byte| byte.min(1)).collect(),
    }
}

impl<'a> File<'a> {
    pub(super) fn dense(&self, cursor: &mut Cursor<'a>, depth: usize) -> Result<Dense<'a>> {
        let (ty, blob) = (self.type_id(cursor)?, cursor.blob()?);
        let decoded = self.ty(ty, depth)?;
        let shown = || format!("{:.80}", decoded.text.escape_debug().to_string());
        let Kind::Tensor(ref dims, element) = decoded.kind else {
            return Err(unknown(blob.offset, format!("a constant of type {}", shown())));
        };
        let count = dims.iter().fold(1usize, |count, &size| count.saturating_mul(size));
        let data = if element == ElementType::Bool { unpacked(blob.rest, count) } else { blob.rest.into() };
        if data.len() != element.size() && data.len() != count.saturating_mul(element.size()) {
            return Err(invalid(blob.offset, format!("{} bytes are not a constant of {}", blob.rest.len(), shown())));
        }
        Ok(Dense { ty, dims: dims.clone(), element, count, data })
    }

    pub(super) fn write_dense(&self, out: &mut String, dense: &Dense, depth: usize) -> Result<()> {
        let Dense { ty, dims, element, count, data } = dense;
        out.push_str("dense<");
        if *count == 0 {
            // Nothing stands between the brackets.
        } else if data.len() == element.size() {
            write_element(out, *element, data);
        } else if *count <= LISTED_ELEMENTS {
            write_rows(out, *element, dims, data);
        } else {
            self.budget.add_constant(2 * data.len());
            self.budget.allow(out.len() + 2 * data.len(), self.types[ty.0].0.bytes.offset)?;
            hex(out, data);
        }
        out.push_str("> : ");
        self.write_type(out, *ty, depth)
    }

    /// The elements of a tensor that VHLO has where StableHLO has a list, with a splat expanded.
    fn listed(&self, id: AttributeId) -> Result<(ElementType, Vec<u8>)> {
        match self.attribute(id, 0)? {
            Attribute::Dense(Dense { dims, element, count, data, .. })
                if dims.len() == 1 && matches!(element, ElementType::I64 | ElementType::Bool) =>
            {
                self.budget.spend(count.saturating_mul(size_of::<i64>()), self.offset_of(id))?;
                Ok((element, if data.len() == element.size() { data.repeat(count) } else { data.into() }))
            }
            _ => Err(self.expected("a list of integers or booleans", id)),
        }
    }

    /// `array<i64: 1, 2>`
    pub fn write_as_array(&self, out: &mut String, id: AttributeId) -> Result<()> {
        let (element, data) = self.listed(id)?;
        write_array(out, element, &data);
        Ok(())
    }

    /// `[1, 2]`
    pub fn write_as_list(&self, out: &mut String, id: AttributeId) -> Result<()> {
        let (element, data) = self.listed(id)?;
        out.push('[');
        write_elements(out, element, &data);
        out.push(']');
        Ok(())
    }
}
