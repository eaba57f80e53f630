//! Types, whether VHLO's or builtin. Each is decoded once.

use tandem_ir::{ElementClass, ElementType, Result, limits};
use tandem_syntax::write::{float, number};

use crate::cursor::{Cursor, invalid, too_deep, unknown};
use crate::file::{File, TypeId};
use crate::text::separated;

/// The size of a dimension that is not known.
const DYNAMIC: i64 = i64::MIN;

pub struct Type {
    pub text: String,
    pub kind: Kind,
}

/// As much of a type as it takes to read a value of it.
pub enum Kind {
    Scalar(ElementType),
    /// One that a constant can have.
    Tensor(Vec<usize>, ElementType),
    Function {
        results: Vec<TypeId>,
    },
    Other,
}

impl Type {
    fn named(name: &str) -> Self {
        let stored_as = if name == "index" { "i64" } else { name.strip_prefix('s').unwrap_or(name) };
        let element = ElementType::from_name(stored_as).filter(|element| element.size() > 0);
        Self { text: name.into(), kind: element.map_or(Kind::Other, Kind::Scalar) }
    }
}

/// The types that a code alone stands for.
fn plain_type(dialect: &str, code: u64) -> Option<&'static str> {
    Some(match (dialect, code) {
        ("vhlo", 0) => "i1",
        ("vhlo", 31) => "i2",
        ("vhlo", 10) => "i4",
        ("vhlo", 11) => "i8",
        ("vhlo", 12) => "i16",
        ("vhlo", 13) => "i32",
        ("vhlo", 14) => "i64",
        ("vhlo", 32) => "ui2",
        ("vhlo", 15) => "ui4",
        ("vhlo", 16) => "ui8",
        ("vhlo", 17) => "ui16",
        ("vhlo", 18) => "ui32",
        ("vhlo", 19) => "ui64",
        ("vhlo", 37) | ("builtin", 29) => "f4E2M1FN",
        ("vhlo", 38) | ("builtin", 30) => "f6E2M3FN",
        ("vhlo", 39) | ("builtin", 31) => "f6E3M2FN",
        ("vhlo", 36) | ("builtin", 28) => "f8E3M4",
        ("vhlo", 35) | ("builtin", 23) => "f8E4M3",
        ("vhlo", 6) | ("builtin", 24) => "f8E4M3FN",
        ("vhlo", 27) | ("builtin", 26) => "f8E4M3FNUZ",
        ("vhlo", 29) | ("builtin", 27) => "f8E4M3B11FNUZ",
        ("vhlo", 7) | ("builtin", 22) => "f8E5M2",
        ("vhlo", 28) | ("builtin", 25) => "f8E5M2FNUZ",
        ("vhlo", 40) | ("builtin", 32) => "f8E8M0FNU",
        ("vhlo", 2) | ("builtin", 3) => "bf16",
        ("vhlo", 3) | ("builtin", 4) => "f16",
        ("vhlo", 34) | ("builtin", 21) => "tf32",
        ("vhlo", 4) | ("builtin", 5) => "f32",
        ("vhlo", 5) | ("builtin", 6) => "f64",
        ("builtin", 7) => "f80",
        ("builtin", 8) => "f128",
        ("vhlo", 9) | ("builtin", 1) => "index",
        ("vhlo", 33) | ("builtin", 12) => "none",
        ("vhlo", 22) | ("stablehlo", 0) => "!stablehlo.token",
        ("vhlo", 26) => "!shape.witness",
        _ => return None,
    })
}

/// A size, or `?`.
pub fn write_size(out: &mut String, size: i64) {
    if size == DYNAMIC { out.push('?') } else { number(out, size) }
}

impl File<'_> {
    /// `depth` counts the types and attributes that it is inside.
    pub fn ty(&self, id: TypeId, depth: usize) -> Result<&Type> {
        let (entry, decoded) = &self.types[id.0];
        if let Some(ty) = decoded.get() {
            return Ok(ty);
        }
        let mut cursor = entry.bytes;
        if depth >= limits::NESTING {
            return Err(too_deep(cursor.offset, "types"));
        }
        let ty = if entry.is_encoded {
            self.decode_type(entry.dialect, &mut cursor, depth + 1)?
        } else {
            Type::named(cursor.terminated()?)
        };
        cursor.end("a type")?;
        Ok(decoded.get_or_init(|| Box::new(ty)))
    }

    pub fn write_type(&self, out: &mut String, id: TypeId, depth: usize) -> Result<()> {
        let text = &self.ty(id, depth)?.text;
        self.budget.spend(text.len() + ", ".len(), self.types[id.0].0.bytes.offset)?;
        out.push_str(text);
        Ok(())
    }

    pub fn write_types(&self, out: &mut String, ids: impl IntoIterator<Item = TypeId>, depth: usize) -> Result<()> {
        separated(out, ids, |out, id| self.write_type(out, id, depth))
    }

    fn decode_type(&self, dialect: &str, cursor: &mut Cursor, depth: usize) -> Result<Type> {
        let (start, code) = (cursor.offset, cursor.unsigned()?);
        if let Some(name) = plain_type(dialect, code) {
            return Ok(Type::named(name));
        }
        let enclosed = |open: &str, ids: &[TypeId], close: &str| -> Result<String> {
            let mut text = String::from(open);
            self.write_types(&mut text, ids.iter().copied(), depth)?;
            Ok(text + close)
        };
        let text = match (dialect, code) {
            ("builtin", 0) => {
                let width_and_sign = cursor.unsigned()?;
                let prefix = ["i", "si", "ui"][cursor.within(width_and_sign as usize & 3, 3, "kinds of integer")?];
                format!("{prefix}{}", width_and_sign >> 2)
            }
            ("vhlo", 1) | ("builtin", 9) => enclosed("complex<", &[self.type_id(cursor)?], ">")?,
            ("vhlo", 8) | ("builtin", 2) => {
                let (inputs, results) = (self.type_ids(cursor)?, self.type_ids(cursor)?);
                let text = enclosed("(", &inputs, ") -> ")? + &enclosed("(", &results, ")")?;
                return Ok(Type { text, kind: Kind::Function { results } });
            }
            ("vhlo", 20) | ("builtin", 13) => return self.shaped("tensor<", cursor, ">", depth),
            ("vhlo", 21) | ("builtin", 14) => {
                let mut encoding = String::from(", ");
                self.write_attribute(&mut encoding, self.attribute_id(cursor)?, depth)?;
                return self.shaped("tensor<", cursor, &(encoding + ">"), depth);
            }
            ("vhlo", 25) | ("builtin", 18) => enclosed("tensor<*x", &[self.type_id(cursor)?], ">")?,
            ("vhlo", 23) | ("builtin", 15) => enclosed("tuple<", &self.type_ids(cursor)?, ">")?,
            ("vhlo", 24) => self.quantized(cursor, false, depth)?,
            ("vhlo", 30) => self.quantized(cursor, true, depth)?,
            ("vhlo", 41) => self.shaped("memref<", cursor, ">", depth)?.text,
            ("vhlo", 42) | ("stablehlo", 1) => enclosed("!stablehlo.future<", &self.type_ids(cursor)?, ">")?,
            ("builtin", 10 | 11 | 16 | 17) => return Err(unknown(start, "a `memref` outside VHLO")),
            ("builtin", 19 | 20) => return Err(unknown(start, "a `vector`")),
            _ => return Err(unknown(start, format!("type {code} of the dialect `{dialect}`"))),
        };
        Ok(Type::named(&text))
    }

    fn shaped(&self, open: &str, cursor: &mut Cursor, close: &str, depth: usize) -> Result<Type> {
        let (start, sizes) = (cursor.offset, cursor.list(Cursor::signed)?);
        let mut text = String::from(open);
        for &size in &sizes {
            if size < 0 && size != DYNAMIC {
                return Err(invalid(start, format!("a dimension has the size {size}")));
            }
            write_size(&mut text, size);
            text.push('x');
        }
        let element = self.type_id(cursor)?;
        self.write_type(&mut text, element, depth)?;
        let dims: Option<Vec<usize>> = sizes.iter().map(|&size| size.try_into().ok()).collect();
        let kind = match (dims, &self.ty(element, depth)?.kind) {
            (Some(dims), Kind::Scalar(element)) if dims.len() <= limits::RANK => Kind::Tensor(dims, *element),
            _ => Kind::Other,
        };
        Ok(Type { text: text + close, kind })
    }

    /// `!quant.uniform<i8<-127:127>:f32:1, {0.5:3, 0.25}>`
    fn quantized(&self, cursor: &mut Cursor, per_axis: bool, depth: usize) -> Result<String> {
        let (start, is_signed) = (cursor.offset, cursor.unsigned()? & 1 != 0);
        let (storage, expressed) = (self.type_id(cursor)?, self.type_id(cursor)?);
        let width = match self.ty(storage, depth)?.kind {
            Kind::Scalar(element) if matches!(element.class(), ElementClass::Signed | ElementClass::Unsigned) => {
                element.bits()
            }
            _ => return Err(unknown(start, "a quantized type that is not stored as integers")),
        };
        let scale = |cursor: &mut Cursor| cursor.bits(ElementType::F64.bits());
        let (axis, range, scales, zero_points);
        if per_axis {
            axis = Some(cursor.unsigned()?);
            range = (cursor.signed()?, cursor.signed()?);
            (scales, zero_points) = (cursor.list(scale)?, cursor.list(Cursor::signed)?);
        } else {
            axis = None;
            (scales, zero_points) = (vec![scale(cursor)?], vec![cursor.signed()?]);
            range = (cursor.signed()?, cursor.signed()?);
        }
        if scales.len() != zero_points.len() {
            return Err(invalid(start, "expected a zero point for each scale of this quantized type"));
        }

        let mut text = format!("!quant.uniform<{}{width}", if is_signed { 'i' } else { 'u' });
        let lowest = if is_signed { -(1i128 << (width - 1)) } else { 0 };
        if (range.0.into(), range.1.into()) != (lowest, lowest + (1 << width) - 1) {
            text += &format!("<{}:{}>", range.0, range.1);
        }
        text.push(':');
        self.write_type(&mut text, expressed, depth)?;
        text += &axis.map_or(", ".into(), |axis| format!(":{axis}, {{"));
        separated(&mut text, scales.into_iter().zip(zero_points), |out, (scale, zero_point)| {
            float(out, ElementType::F64, scale);
            out.push(':');
            number(out, zero_point);
            Ok(())
        })?;
        Ok(text + if per_axis { "}>" } else { ">" })
    }
}
