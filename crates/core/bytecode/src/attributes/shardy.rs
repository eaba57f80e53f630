//! Shardy's attributes: meshes, shardings and their parts.

use tandem_ir::Result;
use tandem_syntax::write::{number, string};

use super::stablehlo::write_integers;
use super::{Attribute, Encoded};
use crate::cursor::Cursor;
use crate::file::{AttributeId, File};
use crate::text::separated;

const MANUAL_AXES: u64 = 0;
const MESH_AXIS: u64 = 1;
const MESH: u64 = 2;
const PART_OF_AXIS: u64 = 3;
const AXIS: u64 = 4;
const DIMENSION: u64 = 5;
const SHARDING: u64 = 6;
const SHARDINGS: u64 = 7;
const DIMENSION_FACTORS: u64 = 8;
const TENSOR_FACTORS: u64 = 9;
const RULE: u64 = 10;
const AXES: u64 = 11;
const LISTS_OF_AXES: u64 = 12;
const ALL_TO_ALL_MOVE: u64 = 13;
const ALL_TO_ALL_MOVES: u64 = 14;
const UNREDUCED_SHARDING: u64 = 15;
const UNREDUCED_SHARDINGS: u64 = 16;
const SHARDING_WITH_REDUCTION: u64 = 17;

/// The factors of a sharding rule are called `i` to `z`, and then `z_1` and so on.
fn write_factor(out: &mut String, index: i64) {
    const LAST_LETTER: i64 = (b'z' - b'i') as i64;
    match index {
        0..=LAST_LETTER => out.push((b'i' + index as u8).into()),
        _ => out.push_str(&format!("z_{}", index.saturating_sub(LAST_LETTER))),
    }
}

impl File<'_> {
    pub(super) fn write_shardy(&self, out: &mut String, encoded: Encoded, depth: usize) -> Result<()> {
        let (opening, closing) = match encoded.code {
            MESH => ("#sdy.mesh", ""),
            SHARDING | UNREDUCED_SHARDING | SHARDING_WITH_REDUCTION => ("#sdy.sharding", ""),
            SHARDINGS | UNREDUCED_SHARDINGS => ("#sdy.sharding_per_value", ""),
            RULE => ("#sdy.op_sharding_rule", ""),
            MANUAL_AXES => ("#sdy<manual_axes", ">"),
            AXES => ("#sdy<axis_ref_list", ">"),
            LISTS_OF_AXES => ("#sdy<list_of_axis_ref_lists", ">"),
            ALL_TO_ALL_MOVES => ("#sdy<all_to_all_param_list", ">"),
            _ => return Err(encoded.unknown()),
        };
        out.push_str(opening);
        self.write_body(out, encoded, depth)?;
        out.push_str(closing);
        Ok(())
    }

    /// An attribute inside another of Shardy's is written without its dialect and kind.
    fn write_part(&self, out: &mut String, id: AttributeId, depth: usize) -> Result<()> {
        match self.attribute(id, depth)? {
            Attribute::Dialect(encoded) if encoded.dialect == "sdy" => self.write_body(out, encoded, depth + 1),
            _ => self.write_attribute(out, id, depth),
        }
    }

    fn write_parts(&self, out: &mut String, brackets: [&str; 2], fields: &mut Cursor, depth: usize) -> Result<()> {
        out.push_str(brackets[0]);
        separated(out, self.attribute_ids(fields)?, |out, id| self.write_part(out, id, depth))?;
        out.push_str(brackets[1]);
        self.budget.allow(out.len(), fields.offset)
    }

    fn write_body(&self, out: &mut String, encoded: Encoded, depth: usize) -> Result<()> {
        let fields = &mut { encoded.fields };
        match encoded.code {
            MANUAL_AXES | AXES => self.write_parts(out, ["{", "}"], fields, depth)?,
            TENSOR_FACTORS | LISTS_OF_AXES | ALL_TO_ALL_MOVES => self.write_parts(out, ["[", "]"], fields, depth)?,
            SHARDINGS | UNREDUCED_SHARDINGS => self.write_parts(out, ["<[", "]>"], fields, depth)?,
            MESH_AXIS => {
                string(out, self.string(fields)?);
                out.push('=');
                number(out, fields.signed()?);
            }
            MESH => {
                self.write_parts(out, ["<[", "]"], fields, depth)?;
                let devices = fields.list(Cursor::signed)?;
                if !devices.is_empty() {
                    out.push_str(", device_ids=[");
                    write_integers(out, &devices, number);
                    out.push(']');
                }
                out.push('>');
            }
            PART_OF_AXIS => out.push_str(&format!("({}){}", fields.signed()?, fields.signed()?)),
            AXIS => {
                string(out, self.string(fields)?);
                if let Some(part) = self.optional_attribute_id(fields)? {
                    out.push(':');
                    self.write_part(out, part, depth)?;
                }
            }
            DIMENSION => {
                self.write_parts(out, ["{", ""], fields, depth)?;
                let is_open = fields.byte()? == 0;
                if is_open {
                    out.push_str(if out.ends_with('{') { "?" } else { ", ?" });
                }
                out.push('}');
                if let (priority, true) = fields.flagged()? {
                    out.push('p');
                    number(out, priority);
                }
            }
            SHARDING | UNREDUCED_SHARDING | SHARDING_WITH_REDUCTION => {
                self.write_sharding(out, encoded.code, fields, depth)?;
            }
            DIMENSION_FACTORS => fields.list(Cursor::signed)?.into_iter().for_each(|index| write_factor(out, index)),
            RULE => self.write_rule(out, fields, depth)?,
            ALL_TO_ALL_MOVE => {
                self.write_parts(out, ["{", "}"], fields, depth)?;
                out.push_str(&format!(": {}->{}", fields.signed()?, fields.signed()?));
            }
            _ => return Err(encoded.unknown()),
        }
        fields.end("an attribute")
    }

    /// `<@mesh, [{"x"}, {}], replicated={"y"}, unreduced=max{"z"}>`
    fn write_sharding(&self, out: &mut String, code: u64, fields: &mut Cursor, depth: usize) -> Result<()> {
        let mesh = self.attribute_id(fields)?;
        out.push_str(if matches!(self.attribute(mesh, depth)?, Attribute::Symbol(_)) { "<" } else { "<mesh" });
        self.write_part(out, mesh, depth)?;
        self.write_parts(out, [", [", "]"], fields, depth)?;

        let replicated = self.attribute_ids(fields)?;
        let unreduced = if code == SHARDING { Vec::new() } else { self.attribute_ids(fields)? };
        let reduction = if code == SHARDING_WITH_REDUCTION { fields.signed()? as usize } else { 0 };
        let reduction = ["", "max", "min"][fields.within(reduction, 3, "reductions")?];
        for (keyword, reduction, axes) in [("replicated", "", replicated), ("unreduced", reduction, unreduced)] {
            if !axes.is_empty() {
                out.extend([", ", keyword, "=", reduction, "{"]);
                separated(out, axes, |out, axis| self.write_part(out, axis, depth))?;
                out.push('}');
            }
        }
        out.push('>');
        Ok(())
    }

    /// `<([i, j])->([i]) {i=8, j=4} reduction={j}, custom>`
    fn write_rule(&self, out: &mut String, fields: &mut Cursor, depth: usize) -> Result<()> {
        let sizes = fields.list(Cursor::signed)?;
        self.write_parts(out, ["<(", ")"], fields, depth)?;
        self.write_parts(out, ["->(", ")"], fields, depth)?;
        if !sizes.is_empty() {
            out.push_str(" {");
            separated(out, (0..).zip(sizes), |out, (factor, size)| {
                write_factor(out, factor);
                out.push('=');
                number(out, size);
                Ok(())
            })?;
            out.push('}');
        }
        for role in ["reduction", "need_replication", "permutation", "blocked_propagation"] {
            let factors = fields.list(Cursor::signed)?;
            if !factors.is_empty() {
                out.extend([" ", role, "={"]);
                write_integers(out, &factors, write_factor);
                out.push('}');
            }
        }
        out.push_str(if fields.byte()? == 0 { ">" } else { ", custom>" });
        Ok(())
    }
}
