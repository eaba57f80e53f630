//! The attributes of ops whose meaning lies elsewhere.

use std::{fmt, hash::Hash, sync::Arc};

use crate::{Attribute, Attributes, Result, Symbol, Tensor, Traits};

/// Layouts, aliases, `api_version` and `mhlo.backend_config` stay among the op's attributes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CustomCall {
    pub target: Symbol,
    pub has_side_effect: bool,
    pub backend_config: Option<Attribute>,
    pub called_computations: Vec<Symbol>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Composite {
    pub name: Symbol,
    pub decomposition: Symbol,
}

/// A call of a function that the embedding program binds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostCall {
    /// What it is bound by: `cb0` for a callback, `ch2` for a channel that JAX wrote.
    pub name: Symbol,
    pub has_effect: bool,
    /// The op that this was imported from, for writing it back.
    pub original: Option<super::OpKind>,
}

/// An op that is kept as written. A dialect that knows it fills in its traits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Opaque {
    pub name: Symbol,
    /// What stood in `<{...}>`.
    pub properties: Attributes,
    pub traits: Traits,
}

/// It owns its operands, so it may change in place one that nobody else holds.
pub type NativeFunction = dyn Fn(Vec<Tensor>) -> Result<Vec<Tensor>> + Send + Sync;

/// An op that a lowering implements itself, since no core op can: formatting a string, say. It has no text form.
pub struct Native {
    pub name: Symbol,
    pub traits: Traits,
    pub function: Arc<NativeFunction>,
}

impl fmt::Debug for Native {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for Native {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.function, &other.function)
    }
}

impl Eq for Native {}

impl Hash for Native {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}
