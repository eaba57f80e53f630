//! Between an op's generic properties and its [`OpKind`](tandem_ir::OpKind).

mod decode;
mod encode;
mod leftovers;
mod reader;

use std::sync::Arc;

use tandem_ir::{Attribute, Attributes, Diagnostic, ElementType, Result, Side, Tensor};

pub use decode::decode;
pub use encode::encode;
pub use reader::numbers;

/// The attribute that spells [`Op::mark`](tandem_ir::Op::mark).
pub const MARK: &str = "tandem.mark";

/// How replica groups begin that are given as axes of a mesh.
pub const GROUPS_BY_AXES: &str = "#stablehlo.replica_group_mesh_axes";
/// Where a collective keeps those until the meshes have been read.
pub const UNRESOLVED_GROUPS: &str = "tandem.unresolved_groups";

pub fn take_mark(attributes: &mut Attributes) -> Result<Option<Side>> {
    match attributes.remove(MARK).as_ref().map(Attribute::as_str) {
        None => Ok(None),
        Some(Some("host")) => Ok(Some(Side::Host)),
        Some(Some("device")) => Ok(Some(Side::Device)),
        Some(_) => Err(Diagnostic::invalid(format!(r#"expected "host" or "device" for `{MARK}`"#))),
    }
}

/// Both dictionaries as one; the first wins.
pub fn merged(first: &Attributes, second: &Attributes) -> Attributes {
    if first.is_empty() {
        return second.clone();
    }
    let is_new = |name: &str| first.entries().binary_search_by(|(key, _)| (**key).cmp(name)).is_err();
    first.entries().iter().chain(second.entries().iter().filter(|(name, _)| is_new(name))).cloned().collect()
}

pub fn integer(value: i64) -> Attribute {
    Attribute::integer(value, ElementType::I64)
}

pub fn integers(values: &[i64]) -> Attribute {
    Attribute::DenseArray(Arc::new(Tensor::new(&[values.len()], values)))
}

/// A member of one of StableHLO's enumerations.
pub fn member(enumeration: &str, name: &str) -> Attribute {
    Attribute::Opaque(format!("#stablehlo<{enumeration} {name}>").into())
}

/// The `LT` of `#stablehlo<comparison_direction LT>`.
pub fn member_name(attribute: &Attribute) -> Option<&str> {
    match attribute {
        Attribute::Opaque(text) => text.strip_suffix('>')?.trim_end().rsplit([' ', '<', '\n']).next(),
        _ => None,
    }
}
