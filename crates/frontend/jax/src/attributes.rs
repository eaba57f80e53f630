//! What JAX states in the attributes of a module, and in those of its arguments and results, which are its *ports*.

use tandem_ir::{Attribute, Attributes, Module, Side};

/// On a donated argument: the index of the result that takes its memory.
pub const ALIAS: &str = "tf.aliasing_output";
/// On a donated argument whose memory any result may take.
pub(crate) const DONOR: &str = "jax.buffer_donor";
pub const MEMORY_KIND: &str = "mhlo.memory_kind";
pub(crate) const LAYOUT: &str = "mhlo.layout_mode";

pub fn is_donated(port: &Attributes) -> bool {
    port.get(ALIAS).or(port.get(DONOR)).is_some()
}

/// Whether it is in the host's memory.
pub fn is_on_host(port: &Attributes) -> bool {
    port.get(MEMORY_KIND).and_then(memory_of_kind) == Some(Side::Host)
}

pub(crate) fn memory_of_kind(kind: &Attribute) -> Option<Side> {
    match kind.as_str()? {
        "pinned_host" | "unpinned_host" => Some(Side::Host),
        "device" => Some(Side::Device),
        _ => None,
    }
}

/// In XLA's notation. `None` if the port has the default layout, or leaves it to the compiler.
pub(crate) fn layout(port: &Attributes) -> Option<&str> {
    port.get(LAYOUT)?.as_str().filter(|mode| !matches!(*mode, "auto" | "default"))
}

/// How many devices the module says that its arrays are sharded over.
pub fn partitions(module: &Module) -> usize {
    let stated = module.attributes.get("mhlo.num_partitions").and_then(Attribute::as_integer);
    stated.map_or(1, |count| usize::try_from(count).unwrap_or(0))
}
