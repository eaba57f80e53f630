//! The attributes of the TensorFlow op that a `Flex` op holds.
//!
//! Its options are a FlexBuffer of two strings: the op's name, and its `NodeDef` as a protocol buffer.

use std::collections::BTreeMap;

use prost::{Message, Oneof};
use tandem_bytecode::damaged;
use tandem_ir::{Attribute, Attributes, Result, Type, TypeKind};

use super::operator::{float, long};
use super::tensor::scalar_named;
use super::unsupported;

/// TensorFlow's `DataType`s, by their numbers.
const DATA_TYPES: [&str; 24] = [
    "none",
    "f32",
    "f64",
    "i32",
    "ui8",
    "i16",
    "i8",
    "!tf_type.string",
    "complex<f32>",
    "i64",
    "i1",
    "!tf_type.qint8",
    "!tf_type.quint8",
    "!tf_type.qint32",
    "bf16",
    "!tf_type.qint16",
    "!tf_type.quint16",
    "ui16",
    "complex<f64>",
    "f16",
    "!tf_type.resource",
    "!tf_type.variant",
    "ui32",
    "ui64",
];

#[derive(Message)]
struct NodeDef {
    #[prost(btree_map = "string, message", tag = "5")]
    attributes: BTreeMap<String, AttrValue>,
}

#[derive(PartialEq, Message)]
struct AttrValue {
    /// `None` for a tensor or a function.
    #[prost(oneof = "Value", tags = "1, 2, 3, 4, 5, 6, 7")]
    value: Option<Value>,
}

#[derive(PartialEq, Oneof)]
enum Value {
    #[prost(message, tag = "1")]
    List(ListValue),
    #[prost(bytes, tag = "2")]
    Text(Vec<u8>),
    #[prost(int64, tag = "3")]
    Integer(i64),
    #[prost(float, tag = "4")]
    Float(f32),
    #[prost(bool, tag = "5")]
    Flag(bool),
    #[prost(int32, tag = "6")]
    Type(i32),
    #[prost(message, tag = "7")]
    Shape(TensorShape),
}

#[derive(PartialEq, Message)]
struct ListValue {
    #[prost(bytes, repeated, tag = "2")]
    texts: Vec<Vec<u8>>,
    #[prost(int64, repeated, tag = "3")]
    integers: Vec<i64>,
    #[prost(float, repeated, tag = "4")]
    floats: Vec<f32>,
    #[prost(bool, repeated, tag = "5")]
    flags: Vec<bool>,
    #[prost(int32, repeated, tag = "6")]
    types: Vec<i32>,
    #[prost(message, repeated, tag = "7")]
    shapes: Vec<TensorShape>,
    #[prost(bytes, repeated, tag = "8")]
    tensors: Vec<Vec<u8>>,
    #[prost(bytes, repeated, tag = "9")]
    functions: Vec<Vec<u8>>,
}

#[derive(PartialEq, Message)]
struct TensorShape {
    #[prost(message, repeated, tag = "2")]
    dimensions: Vec<Dimension>,
    #[prost(bool, tag = "3")]
    unknown_rank: bool,
}

#[derive(PartialEq, Message)]
struct Dimension {
    #[prost(int64, tag = "1")]
    size: i64,
}

/// TensorFlow's ops are named like classes.
pub(super) fn is_op_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_uppercase())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

pub(super) fn attributes(options: &[u8], offset: usize) -> Result<Attributes> {
    let node = second_string(options).ok_or_else(|| damaged(offset, "a Flex op holds no TensorFlow op"))?;
    let node = NodeDef::decode(node).map_err(|error| damaged(offset, format!("a Flex op is damaged: {error}")))?;
    // TensorFlow's passes leave notes whose names start with `_`. Here they could be taken for tandem's marks.
    let stated = node.attributes.into_iter().filter(|(name, _)| !name.starts_with('_'));
    let converted = |(name, AttrValue { value }): (String, AttrValue)| match value.and_then(attribute) {
        Some(value) => Ok((name.into(), value)),
        None => Err(unsupported(offset, format!("the attribute {name:?} of a Flex op"))),
    };
    stated.map(converted).collect()
}

fn attribute(value: Value) -> Option<Attribute> {
    Some(match value {
        Value::Text(bytes) => Attribute::String(bytes.into()),
        Value::Integer(value) => long(value),
        Value::Float(value) => float(value),
        Value::Flag(value) => Attribute::Bool(value),
        Value::Type(number) => {
            let name = *DATA_TYPES.get(usize::try_from(number).ok()?)?;
            Attribute::Type(Type::new(TypeKind::Scalar(scalar_named(name))))
        }
        Value::Shape(TensorShape { unknown_rank: true, .. }) => Attribute::Opaque("#tf_type.shape<*>".into()),
        Value::Shape(TensorShape { dimensions, .. }) => {
            let size = |dimension: &Dimension| if dimension.size < 0 { "?".into() } else { dimension.size.to_string() };
            let sizes: Vec<String> = dimensions.iter().map(size).collect();
            Attribute::Opaque(format!("#tf_type.shape<{}>", sizes.join("x")).into())
        }
        Value::List(list) if !list.tensors.is_empty() || !list.functions.is_empty() => return None,
        Value::List(list) => {
            let items = (list.texts.into_iter().map(Value::Text))
                .chain(list.integers.into_iter().map(Value::Integer))
                .chain(list.floats.into_iter().map(Value::Float))
                .chain(list.flags.into_iter().map(Value::Flag))
                .chain(list.types.into_iter().map(Value::Type))
                .chain(list.shapes.into_iter().map(Value::Shape));
            Attribute::Array(items.map(attribute).collect::<Option<_>>()?)
        }
    })
}

/// Of a FlexBuffer whose root is a vector. The `flexbuffers` crate reads only strings in UTF-8, which this is not.
///
/// A FlexBuffer is read from its end. Each offset points backwards, a count stands before its items, and the lowest two
/// bits of a type give the width of those numbers.
fn second_string(bytes: &[u8]) -> Option<&[u8]> {
    let number = |at: usize, width: usize| {
        let digits = bytes.get(at..at.checked_add(width)?).filter(|_| width <= size_of::<usize>())?;
        Some(digits.iter().rev().fold(0, |high, &byte| high << 8 | usize::from(byte)))
    };
    let follow = |at: usize, width: usize| at.checked_sub(number(at, width)?);
    let width_of = |packed_type: u8| 1usize << (packed_type & 3);

    let (before, &[root_type, root_width]) = bytes.split_last_chunk()?;
    let vector = follow(before.len().checked_sub(root_width.into())?, root_width.into())?;
    let item_width = width_of(root_type);
    let count = number(vector.checked_sub(item_width)?, item_width).filter(|&count| count == 2)?;
    let string = follow(vector + item_width, item_width)?;
    // The type of each item follows the last.
    let length_width = width_of(*bytes.get(vector + count * item_width + 1)?);
    let length = number(string.checked_sub(length_width)?, length_width)?;
    bytes.get(string..string.checked_add(length)?)
}
