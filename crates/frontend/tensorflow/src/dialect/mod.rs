//! Facts about TensorFlow's ops, attributes and types.

mod attributes;
pub mod classes;
pub mod types;

use std::sync::Arc;

pub use attributes::{require_known_attributes, unknown_attribute};
use tandem_ir::op::Opaque;
use tandem_ir::{Attribute, Attributes, ElementType, Op, OpKind, Symbol, Terminator, Traits};

/// On the assignment that gives a SavedModel's variable its saved value, and on the guard that the export puts around it.
pub const INITIALIZER: &str = "_tandem_initializer";
/// On an op that applies functions, such as a reducer: their names, one for each of the op's regions.
pub const APPLIED: &str = "_tandem_functions";
/// On an op that is left to TensorFlow's own kernel: the host function that calls that.
const KERNEL: &str = "_tandem_kernel";
/// On a stateful random op: the `shared_name` of the variable that counts what it has drawn, over all runs.
const STREAM: &str = "_tandem_stream";

pub fn kernel_of(op: &Op) -> Option<&str> {
    op.attributes.get(KERNEL)?.as_str()
}

pub fn stream_of(op: &Op) -> Option<&str> {
    op.attributes.get(STREAM)?.as_str()
}

/// TensorFlow prints an attribute as a property only if it has registered the op.
pub fn attribute<'m>(op: &'m Op, name: &str) -> Option<&'m Attribute> {
    properties(op).and_then(|properties| properties.get(name)).or_else(|| op.attributes.get(name))
}

pub fn text<'m>(op: &'m Op, name: &str) -> Option<&'m str> {
    attribute(op, name)?.as_str()
}

pub fn integer(op: &Op, name: &str) -> Option<i64> {
    attribute(op, name)?.as_integer()
}

pub fn flag(op: &Op, name: &str) -> Option<bool> {
    attribute(op, name)?.as_bool()
}

pub fn properties(op: &Op) -> Option<&Attributes> {
    match &op.kind {
        OpKind::Opaque(opaque) => Some(&opaque.properties),
        _ => None,
    }
}

/// Every function that an op names.
pub fn callees(op: &Op) -> Vec<&str> {
    fn gather<'m>(attribute: &'m Attribute, found: &mut Vec<&'m str>) {
        match attribute {
            Attribute::Array(items) => items.iter().for_each(|item| gather(item, found)),
            single => found.extend(function_name(single)),
        }
    }
    let mut found: Vec<&str> = op.kind.callee().map(|callee| &**callee).into_iter().collect();
    for attributes in properties(op).into_iter().chain([&op.attributes]) {
        attributes.entries().iter().for_each(|(_, attribute)| gather(attribute, &mut found));
    }
    found
}

/// Of `@name` or `#tf_type.func<@name, {...}>`.
pub fn function_name(attribute: &Attribute) -> Option<&str> {
    match attribute {
        Attribute::Symbol(name) => Some(name),
        Attribute::Opaque(text) => Some(text.strip_prefix("#tf_type.func<@")?.split(',').next()?.trim_matches('"')),
        _ => None,
    }
}

pub fn dictionary<'a>(entries: impl IntoIterator<Item = (&'a str, Attribute)>) -> Attributes {
    entries.into_iter().map(|(name, value)| (Symbol::from(name), value)).collect()
}

pub fn int64(value: i64) -> Attribute {
    Attribute::integer(value, ElementType::I64)
}

/// An op that tandem writes itself.
pub fn kind(name: &str, properties: Attributes, traits: Traits) -> OpKind {
    OpKind::Opaque(Arc::new(Opaque { name: name.into(), properties, traits }))
}

pub fn terminator(name: &str) -> Terminator {
    Terminator::Named(name.into(), Attributes::default())
}
