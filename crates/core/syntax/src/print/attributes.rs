//! Attributes, constants and names as text.

use std::borrow::Cow;

use tandem_ir::{Attribute, ElementClass, ElementType, Literal, Scalar, Tensor, TypeKind};

use super::sharding;

/// A constant with more elements than this is written in hex, as MLIR does.
const LISTED_ELEMENTS: usize = 100;

pub fn attribute_text(value: &Attribute) -> String {
    let mut out = String::new();
    attribute(&mut out, value);
    out
}

pub fn number(out: &mut String, value: impl itoa::Integer) {
    out.push_str(itoa::Buffer::new().format(value));
}

pub fn separated<T>(out: &mut String, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut String, T)) {
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push_str(", ");
        }
        write(out, item);
    }
}

fn hex_digits(byte: u8) -> [u8; 2] {
    [byte >> 4, byte & 15].map(|digit| digit + if digit < 10 { b'0' } else { b'A' - 10 })
}

/// `"0x00FF"`, a block at a time, since a constant may be large.
pub fn hex(out: &mut String, bytes: &[u8]) {
    out.reserve(2 * bytes.len() + 4);
    out.push_str("\"0x");
    let mut block = [[0; 2]; 1024];
    for chunk in bytes.chunks(block.len()) {
        block.iter_mut().zip(chunk).for_each(|(digits, &byte)| *digits = hex_digits(byte));
        out.push_str(str::from_utf8(block[..chunk.len()].as_flattened()).expect("hex digits are ASCII"));
    }
    out.push('"');
}

pub fn string(out: &mut String, bytes: &[u8]) {
    out.push('"');
    let is_plain = |byte: &u8| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\');
    // Without an early exit, the test is vectorised.
    if bytes.iter().fold(true, |plain, byte| plain & is_plain(byte)) {
        out.push_str(std::str::from_utf8(bytes).expect("plain bytes are ASCII"));
        return out.push('"');
    }
    for run in bytes.split_inclusive(|byte| !is_plain(byte)) {
        let escaped = run.last().filter(|byte| !is_plain(byte));
        out.push_str(std::str::from_utf8(&run[..run.len() - escaped.iter().len()]).expect("plain bytes are ASCII"));
        if let Some(&byte) = escaped {
            out.push('\\');
            out.extend(hex_digits(byte).map(char::from));
        }
    }
    out.push('"');
}

/// Bare if MLIR would read it so.
pub fn name(out: &mut String, name: &str) {
    let is_bare = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.'));
    if is_bare { out.push_str(name) } else { string(out, name.as_bytes()) }
}

pub fn symbol(out: &mut String, symbol: &str) {
    out.push('@');
    name(out, symbol);
}

pub fn dictionary<K: AsRef<str>>(out: &mut String, entries: &[(K, Attribute)]) {
    out.push('{');
    separated(out, entries, |out, (key, value)| {
        name(out, key.as_ref());
        if *value != Attribute::Unit {
            out.push_str(" = ");
            attribute(out, value);
        }
    });
    out.push('}');
}

pub fn attribute(out: &mut String, value: &Attribute) {
    match value {
        Attribute::Unit => out.push_str("unit"),
        Attribute::Bool(value) => out.push_str(if *value { "true" } else { "false" }),
        Attribute::Integer(value, None) => number(out, *value),
        Attribute::Integer(value, Some(ty)) => {
            let ty: Cow<str> = match ty.kind() {
                TypeKind::Scalar(Scalar::Plain(element)) => element.name().into(),
                _ => ty.to_string().into(),
            };
            if ty == "ui64" {
                number(out, *value as u64)
            } else {
                number(out, *value)
            }
            out.extend([" : ", &ty]);
        }
        Attribute::Float(bits, element) => {
            float(out, *element, element.float_format().map_or(*bits, |format| format.encode(f64::from_bits(*bits))));
            out.extend([" : ", element.name()]);
        }
        Attribute::String(bytes) => string(out, bytes),
        Attribute::Symbol(name) => symbol(out, name),
        Attribute::Array(items) => {
            out.push('[');
            separated(out, items.iter(), attribute);
            out.push(']');
        }
        Attribute::Dictionary(entries) => dictionary(out, entries.entries()),
        Attribute::Dense(literal) => dense(out, literal),
        Attribute::DenseArray(tensor) => {
            out.extend(["array<", tensor.element().name(), if tensor.is_empty() { "" } else { ": " }]);
            elements(out, tensor);
            out.push('>');
        }
        Attribute::Type(ty) => out.push_str(&ty.to_string()),
        Attribute::Sharding(one) => {
            out.push_str("#sdy.sharding");
            sharding::sharding(out, one);
        }
        Attribute::Shardings(each) => {
            out.push_str("#sdy.sharding_per_value<");
            sharding::shardings(out, each);
            out.push('>');
        }
        Attribute::ShardingRule(rule) => {
            out.push_str("#sdy.op_sharding_rule");
            sharding::rule(out, rule);
        }
        Attribute::Opaque(text) => out.push_str(text),
    }
}

pub fn dense(out: &mut String, Literal { ty, data }: &Literal) {
    out.push_str("dense<");
    if ty.count() == Some(0) {
        // Nothing stands between the brackets.
    } else if data.len() == 1 {
        element(out, data, 0);
    } else if data.len() > LISTED_ELEMENTS && data.element().bits() >= 8 {
        hex(out, data.bytes());
    } else {
        rows(out, data, ty.dims().unwrap_or(data.shape()), 0);
    }
    out.extend(["> : ", &ty.to_string()]);
}

fn rows(out: &mut String, data: &Tensor, dims: &[usize], row: usize) {
    let Some((&size, inner)) = dims.split_first() else { return element(out, data, row) };
    out.push('[');
    separated(out, 0..size, |out, at| rows(out, data, inner, row * size + at));
    out.push(']');
}

/// All of them, without brackets.
pub fn elements(out: &mut String, data: &Tensor) {
    separated(out, 0..data.len(), |out, index| element(out, data, index));
}

fn element(out: &mut String, data: &Tensor, index: usize) {
    let part = data.element().real();
    let bits = |index: usize| {
        let mut word = [0; 8];
        word[..part.size()].copy_from_slice(&data.bytes()[index * part.size()..][..part.size()]);
        u64::from_le_bytes(word)
    };
    match data.element().class() {
        ElementClass::Bool => out.push_str(if data.integer(index) != 0 { "true" } else { "false" }),
        ElementClass::Signed | ElementClass::Unsigned => number(out, data.integer(index)),
        ElementClass::Float => float(out, part, bits(index)),
        ElementClass::Complex => {
            out.push('(');
            separated(out, [2 * index, 2 * index + 1], |out, index| float(out, part, bits(index)));
            out.push(')');
        }
        ElementClass::String => string(out, &data.strings()[index]),
    }
}

/// The shortest decimal that reads back as these bits, or else the bits.
pub fn float(out: &mut String, element: ElementType, bits: u64) {
    if let Some(format) = element.float_format() {
        let value = format.decode(bits);
        let text = if element == ElementType::F64 { format!("{value:?}") } else { format!("{:?}", value as f32) };
        if value.is_finite() && text.parse().is_ok_and(|read| format.encode(read) == bits) {
            // MLIR takes a number without a point for an integer.
            return out.push_str(&if text.contains('.') { text } else { text.replace('e', ".0e") });
        }
    }
    out.push_str(&format!("0x{bits:0width$X}", width = 2 * element.size()));
}
