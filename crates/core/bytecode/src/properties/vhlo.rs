//! From the properties of a VHLO op to those of the StableHLO op that it stands for.
//!
//! VHLO spells out every default, flattens records such as dimension numbers into one property for each field, and
//! has tensors and strings where StableHLO has lists and symbols.

use tandem_ir::Result;
use tandem_syntax::write::{number, symbol};

use super::take;
use crate::attributes::stablehlo::{CHANNEL, CONVOLUTION, DOT, DOT_ALGORITHM, Field, GATHER, Record, SCATTER};
use crate::attributes::{Attribute, Named, integer};
use crate::file::{AttributeId, File};
use crate::text::separated;

/// The records whose fields an op has, by the name of the property that each becomes.
fn records(op: &str) -> &'static [(&'static str, Record)] {
    match op {
        "convolution" | "dynamic_conv" => &[("dimension_numbers", CONVOLUTION)],
        "dot_general" => &[("algorithm", DOT_ALGORITHM), ("dot_dimension_numbers", DOT)],
        "gather" | "dynamic_gather" => &[("dimension_numbers", GATHER)],
        "scatter" => &[("scatter_dimension_numbers", SCATTER)],
        _ => &[],
    }
}

fn is_list(property: &str) -> bool {
    matches!(
        property,
        "base_dilations"
            | "broadcast_dimensions"
            | "broadcast_sizes"
            | "dimensions"
            | "edge_padding_high"
            | "edge_padding_low"
            | "fft_length"
            | "interior_padding"
            | "known_expanding_dimensions"
            | "known_nonexpanding_dimensions"
            | "lhs_dilation"
            | "limit_indices"
            | "permutation"
            | "rhs_dilation"
            | "slice_sizes"
            | "start_indices"
            | "strides"
            | "window_dilations"
            | "window_dimensions"
            | "window_reversal"
            | "window_strides"
    )
}

impl File<'_> {
    /// Writes `name = value, ` for each property that does not have its default.
    pub fn write_versioned(&self, out: &mut String, op: &str, mut properties: Vec<Named>) -> Result<()> {
        for (name, record) in records(op) {
            self.write_gathered(out, name, record, &mut properties)?;
        }
        if let Some(handle) = take(&mut properties, "channel_id") {
            let kind = take(&mut properties, "channel_type").map(|kind| self.integer(kind)).transpose()?;
            let handle = self.integer(handle)?;
            // A collective has no kind, and says with 0 that it has no channel.
            if handle != 0 || kind.is_some() {
                let kind = kind.unwrap_or(0);
                out.push_str(&format!("channel_handle = {}handle = {handle}, type = {kind}>, ", CHANNEL.opening));
            }
        }
        let mut has_layouts = false;
        for &(name, value) in &properties {
            has_layouts |= matches!(name, "operand_layouts" | "result_layouts") && !self.is_empty(value)?;
        }
        for (name, value) in properties {
            let is_default = match name {
                "operand_layouts" | "result_layouts" => !has_layouts,
                _ => self.is_default(op, name, value)?,
            };
            if !is_default {
                out.extend([name, " = "]);
                self.write_value(out, name, value)?;
                out.push_str(", ");
            }
        }
        Ok(())
    }

    /// Takes the fields of a record out of the properties. Those that an older version lacks are empty.
    fn write_gathered(&self, out: &mut String, name: &str, record: &Record, properties: &mut Vec<Named>) -> Result<()> {
        let mut fields = Vec::new();
        for &(name, field) in record.fields {
            if let Some(value) = take(properties, name)
                && !self.is_empty(value)?
            {
                fields.push((name, field, value));
            }
        }
        if name == "algorithm" && fields.is_empty() {
            return Ok(());
        }
        out.extend([name, " = ", record.opening]);
        separated(out, fields, |out, (name, field, value)| {
            out.extend([name, " = "]);
            match field {
                Field::Integer => number(out, self.integer(value)?),
                Field::Integers => self.write_as_list(out, value)?,
                Field::Bool | Field::Type => self.write_attribute(out, value, 0)?,
            }
            Ok(())
        })?;
        out.push_str(">, ");
        Ok(())
    }

    fn write_value(&self, out: &mut String, name: &str, value: AttributeId) -> Result<()> {
        let write_symbol = |out: &mut String, id| self.name(id, 0).map(|name| symbol(out, name));
        match name {
            "callee" | "decomposition" => write_symbol(out, value)?,
            "called_computations" => {
                out.push('[');
                separated(out, self.array(value, 0)?, write_symbol)?;
                out.push(']');
            }
            "use_global_device_ids" | "has_dynamic_root" => match self.attribute(value, 0)? {
                Attribute::Bool(true) => out.push_str("unit"),
                _ => return Err(self.expected("a boolean", value)),
            },
            _ if is_list(name) => self.write_as_array(out, value)?,
            _ => self.write_attribute(out, value, 0)?,
        }
        Ok(())
    }

    fn is_default(&self, op: &str, name: &str, value: AttributeId) -> Result<bool> {
        let is_all = |element| -> Result<bool> {
            Ok(matches!(self.attribute(value, 0)?, Attribute::Dense(dense) if dense.is_all(element)))
        };
        Ok(match (op, name) {
            ("cholesky", "lower")
            | (_, "has_dynamic_root" | "has_side_effect" | "indices_are_sorted" | "is_host_transfer")
            | (_, "is_stable" | "unique_indices" | "use_global_device_ids") => {
                matches!(self.attribute(value, 0)?, Attribute::Bool(false))
            }
            ("send" | "recv", "source_target_pairs")
            | (_, "backend_config" | "called_computations" | "composite_attributes" | "infeed_config" | "layout")
            | (_, "known_expanding_dimensions" | "known_nonexpanding_dimensions" | "outfeed_config")
            | (_, "output_operand_aliases" | "result_tilings") => self.is_empty(value)?,
            ("composite", "version") => self.integer(value)? == 0,
            ("sort", "dimension") => self.integer(value)? == -1,
            // Its first version has this property without a meaning: the padding is an operand.
            ("dynamic_conv", "padding") => true,
            (_, "padding" | "window_reversal") => is_all(0)?,
            (_, "base_dilations" | "lhs_dilation" | "rhs_dilation" | "window_dilations" | "window_strides") => {
                is_all(1)?
            }
            (_, "api_version" | "compare_type" | "result_accuracy") => self.is_default_member(value, 0)?,
            (_, "precision_config") => {
                let each = self.array(value, 0)?.into_iter().map(|precision| self.is_default_member(precision, 0));
                !each.collect::<Result<Vec<_>>>()?.contains(&false)
            }
            _ => false,
        })
    }

    /// Whether it is one of the ways in which VHLO says that a property is absent.
    fn is_empty(&self, id: AttributeId) -> Result<bool> {
        Ok(match self.attribute(id, 0)? {
            Attribute::String(bytes) => bytes.is_empty(),
            Attribute::Array(items) => items.is_empty(),
            Attribute::Dictionary(entries) => entries.is_empty(),
            Attribute::Dense(dense) => dense.count == 0,
            Attribute::Type(ty) => self.ty(ty, 0)?.text == "none",
            _ => false,
        })
    }

    fn integer(&self, id: AttributeId) -> Result<i128> {
        match self.attribute(id, 0)? {
            Attribute::Number(bits, element, _) if element.is_integer() => Ok(integer(element, bits)),
            _ => Err(self.expected("an integer", id)),
        }
    }
}
