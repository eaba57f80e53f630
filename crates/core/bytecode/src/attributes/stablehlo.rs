//! The enumerations and records of StableHLO and CHLO, in their own encoding or in VHLO's.

use tandem_ir::{ElementType, Result};
use tandem_syntax::write::{float, number, string, symbol};

use super::{Attribute, Encoded};
use crate::cursor::Cursor;
use crate::file::{AttributeId, File};
use crate::text::separated;
use crate::types::write_size;

/// How a field is encoded.
#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    Integer,
    Integers,
    Bool,
    Type,
}

/// An attribute that is written as `opening` and then `name = value, ...>`.
pub struct Record {
    pub opening: &'static str,
    pub fields: &'static [(&'static str, Field)],
}

use Field::{Integer, Integers};

pub const CHANNEL: Record =
    Record { opening: "#stablehlo.channel_handle<", fields: &[("handle", Integer), ("type", Integer)] };

pub const CONVOLUTION: Record = Record {
    opening: "#stablehlo.conv<raw ",
    fields: &[
        ("input_batch_dimension", Integer),
        ("input_feature_dimension", Integer),
        ("input_spatial_dimensions", Integers),
        ("kernel_input_feature_dimension", Integer),
        ("kernel_output_feature_dimension", Integer),
        ("kernel_spatial_dimensions", Integers),
        ("output_batch_dimension", Integer),
        ("output_feature_dimension", Integer),
        ("output_spatial_dimensions", Integers),
    ],
};

pub const DOT: Record = Record {
    opening: "#stablehlo.dot<",
    fields: &[
        ("lhs_batching_dimensions", Integers),
        ("rhs_batching_dimensions", Integers),
        ("lhs_contracting_dimensions", Integers),
        ("rhs_contracting_dimensions", Integers),
    ],
};

pub const DOT_ALGORITHM: Record = Record {
    opening: "#stablehlo.dot_algorithm<",
    fields: &[
        ("lhs_precision_type", Field::Type),
        ("rhs_precision_type", Field::Type),
        ("accumulation_type", Field::Type),
        ("lhs_component_count", Integer),
        ("rhs_component_count", Integer),
        ("num_primitive_operations", Integer),
        ("allow_imprecise_accumulation", Field::Bool),
    ],
};

pub const GATHER: Record = Record {
    opening: "#stablehlo.gather<",
    fields: &[
        ("offset_dims", Integers),
        ("collapsed_slice_dims", Integers),
        ("operand_batching_dims", Integers),
        ("start_indices_batching_dims", Integers),
        ("start_index_map", Integers),
        ("index_vector_dim", Integer),
    ],
};

pub const SCATTER: Record = Record {
    opening: "#stablehlo.scatter<",
    fields: &[
        ("update_window_dims", Integers),
        ("inserted_window_dims", Integers),
        ("input_batching_dims", Integers),
        ("scatter_indices_batching_dims", Integers),
        ("scatter_dims_to_operand_dims", Integers),
        ("index_vector_dim", Integer),
    ],
};

const OUTPUT_OPERAND_ALIAS: Record = Record {
    opening: "#stablehlo.output_operand_alias<",
    fields: &[("output_tuple_indices", Integers), ("operand_index", Integer), ("operand_tuple_indices", Integers)],
};

fn record(dialect: &str, code: u64) -> Option<Record> {
    Some(match (dialect, code) {
        ("stablehlo", 1) => CHANNEL,
        ("stablehlo", 4) => CONVOLUTION,
        ("stablehlo", 5) => DOT,
        ("stablehlo", 7) => GATHER,
        ("stablehlo", 11) => SCATTER,
        ("stablehlo", 14) | ("vhlo", 10) => OUTPUT_OPERAND_ALIAS,
        ("stablehlo", 15) => DOT_ALGORITHM,
        _ => return None,
    })
}

/// The text before a member's name, and the names in order of their values.
fn enumeration(dialect: &str, code: u64) -> Option<(&'static str, &'static [&'static str])> {
    const DIRECTIONS: &[&str] = &["EQ", "NE", "GE", "GT", "LE", "LT"];
    const COMPARISONS: &[&str] = &["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"];
    Some(match (dialect, code) {
        ("vhlo", 3) | ("stablehlo", 2) => ("#stablehlo<comparison_direction ", DIRECTIONS),
        ("vhlo", 4) | ("stablehlo", 3) => ("#stablehlo<comparison_type ", COMPARISONS),
        ("vhlo", 7) | ("stablehlo", 6) => ("#stablehlo<fft_type ", &["FFT", "IFFT", "RFFT", "IRFFT"]),
        ("vhlo", 11) | ("stablehlo", 8) => ("#stablehlo<precision ", &["DEFAULT", "HIGH", "HIGHEST"]),
        ("vhlo", 12) | ("stablehlo", 9) => ("#stablehlo<rng_algorithm ", &["DEFAULT", "THREE_FRY", "PHILOX"]),
        ("vhlo", 13) | ("stablehlo", 10) => ("#stablehlo<rng_distribution ", &["INVALID", "UNIFORM", "NORMAL"]),
        ("vhlo", 16) | ("stablehlo", 12) => {
            ("#stablehlo<transpose ", &["TRANSPOSE_INVALID", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"])
        }
        ("vhlo", 19) | ("stablehlo", 16) => ("#stablehlo.result_accuracy_mode<", &["DEFAULT", "HIGHEST", "TOLERANCE"]),
        ("chlo", 0) => ("#chlo<comparison_direction ", DIRECTIONS),
        ("chlo", 1) => ("#chlo<comparison_type ", COMPARISONS),
        _ => return None,
    })
}

/// `1, 2`
pub(super) fn write_integers(out: &mut String, integers: &[i64], write: fn(&mut String, i64)) {
    for (index, &integer) in integers.iter().enumerate() {
        out.push_str(if index == 0 { "" } else { ", " });
        write(out, integer);
    }
}

/// The tolerances of an op's result, as the bits of two floats and a count of units in the last place.
struct Accuracy {
    absolute: u64,
    relative: u64,
    ulps: i64,
    mode: AttributeId,
}

impl File<'_> {
    pub(super) fn write_stablehlo(&self, out: &mut String, encoded: Encoded, depth: usize) -> Result<()> {
        let Encoded { dialect, code, mut fields } = encoded;
        if let Some((opening, members)) = enumeration(dialect, code) {
            out.extend([opening, members[fields.index(members.len(), "members of this enumeration")?], ">"]);
        } else if let Some(record) = record(dialect, code) {
            self.write_record(out, &record, &mut fields, depth)?;
        } else {
            match (dialect, code) {
                // The version of a custom call's API, which StableHLO writes as a number.
                ("vhlo", 5) => out.push_str(&format!("{} : i32", fields.unsigned()?)),
                ("vhlo", 18) | ("stablehlo", 13) => {
                    out.push_str("#stablehlo.bounds<");
                    write_integers(out, &fields.list(Cursor::signed)?, write_size);
                    out.push('>');
                }
                ("vhlo", 20) | ("stablehlo", 17) => self.write_accuracy(out, &self.accuracy(&mut fields)?, depth)?,
                ("vhlo", 21..=25) => self.write_mesh_part(out, encoded, &mut fields, depth)?,
                _ => return Err(encoded.unknown()),
            }
        }
        fields.end("an attribute")
    }

    fn write_record(&self, out: &mut String, record: &Record, fields: &mut Cursor, depth: usize) -> Result<()> {
        out.push_str(record.opening);
        separated(out, record.fields, |out, &(name, field)| {
            out.extend([name, " = "]);
            match field {
                Field::Integer => number(out, fields.signed()?),
                Field::Integers => {
                    out.push('[');
                    write_integers(out, &fields.list(Cursor::signed)?, number);
                    out.push(']');
                }
                Field::Bool => out.push_str(if fields.byte()? == 0 { "false" } else { "true" }),
                Field::Type => self.write_type(out, self.type_id(fields)?, depth)?,
            }
            Ok(())
        })?;
        out.push('>');
        Ok(())
    }

    fn accuracy(&self, fields: &mut Cursor) -> Result<Accuracy> {
        let width = ElementType::F64.bits();
        let (absolute, relative) = (fields.bits(width)?, fields.bits(width)?);
        Ok(Accuracy { absolute, relative, ulps: fields.signed()?, mode: self.attribute_id(fields)? })
    }

    fn write_accuracy(&self, out: &mut String, accuracy: &Accuracy, depth: usize) -> Result<()> {
        out.push_str("#stablehlo.result_accuracy<");
        for (name, bits) in [("atol = ", accuracy.absolute), ("rtol = ", accuracy.relative)] {
            if bits != 0 {
                out.push_str(name);
                float(out, ElementType::F64, bits);
                out.push_str(", ");
            }
        }
        if accuracy.ulps != 0 {
            out.push_str(&format!("ulps = {}, ", accuracy.ulps));
        }
        out.push_str("mode = ");
        self.write_attribute(out, accuracy.mode, depth)?;
        out.push('>');
        Ok(())
    }

    /// Whether it is the member of one of VHLO's enumerations, or the accuracy, that StableHLO leaves unsaid.
    pub fn is_default_member(&self, id: AttributeId, depth: usize) -> Result<bool> {
        let Attribute::Dialect(Encoded { dialect: "vhlo", code, mut fields }) = self.attribute(id, depth)? else {
            return Ok(false);
        };
        Ok(match code {
            // A comparison's type, a precision, and the mode of an accuracy.
            4 | 11 | 19 => fields.unsigned()? == 0,
            // The version of a custom call's API.
            5 => fields.unsigned()? == 1,
            20 => match self.accuracy(&mut fields)? {
                Accuracy { absolute: 0, relative: 0, ulps: 0, mode } => self.is_default_member(mode, depth + 1)?,
                _ => false,
            },
            _ => false,
        })
    }

    /// Replica groups that are given as axes of a mesh, or a part of such.
    fn write_mesh_part(&self, out: &mut String, part: Encoded, fields: &mut Cursor, depth: usize) -> Result<()> {
        match part.code {
            21 => out.push_str(&format!("({}){}", fields.signed()?, fields.signed()?)),
            22 => {
                out.push_str("#stablehlo.axis_ref<name = ");
                string(out, self.bytes(self.attribute_id(fields)?, depth)?);
                if fields.unsigned()? != 0 {
                    out.push_str(", sub_axis_info = ");
                    self.write_attribute(out, self.attribute_id(fields)?, depth)?;
                }
                out.push('>');
            }
            23 => {
                out.push_str("#stablehlo.replica_group_mesh_axes<mesh = ");
                let mesh = self.attribute_id(fields)?;
                match self.attribute(mesh, depth)? {
                    Attribute::String(_) => symbol(out, self.name(mesh, depth)?),
                    _ => self.write_attribute(out, mesh, depth)?,
                }
                out.push_str(", axes = ");
                self.write_attribute(out, self.attribute_id(fields)?, depth)?;
                out.push('>');
            }
            24 => {
                out.push_str("#stablehlo.mesh_axis<name = ");
                string(out, self.bytes(self.attribute_id(fields)?, depth)?);
                out.push_str(&format!(", size = {}>", fields.signed()?));
            }
            _ => {
                out.push_str("#stablehlo.mesh<axes = ");
                self.write_attribute(out, self.attribute_id(fields)?, depth)?;
                if let Some(devices) = self.optional_attribute_id(fields)? {
                    out.push_str(", device_ids = ");
                    self.write_attribute(out, devices, depth)?;
                }
                out.push('>');
            }
        }
        Ok(())
    }
}
