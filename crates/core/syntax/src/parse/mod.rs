//! A recursive-descent parser that works on bytes, with no separate lexer.
//!
//! Exported programs repeat themselves, so types, dictionaries and whole op signatures are looked up by their text and
//! parsed only once. That also makes equal ones share memory, which later passes use.

mod attributes;
mod cursor;
mod dense;
mod functions;
mod halves;
mod locations;
mod meshes;
mod ops;
mod regions;
mod scope;
mod sharding;
mod stablehlo;
mod tensorflow;
mod types;

use std::{collections::BTreeMap, sync::Arc};

use rustc_hash::FxHashMap;
use tandem_ir::op::Mesh;
use tandem_ir::{Attributes, Diagnostic, Module, OpId, OpKind, Result, Source, Symbol, Type};

/// About the least text that an exported op takes.
const BYTES_PER_OP: usize = 96;

/// What can stand inside its own kind. Each has the whole limit to itself.
#[derive(Clone, Copy)]
enum Nesting {
    Modules,
    Regions,
    /// These hold one another, so they count together.
    TypesAndAttributes,
}

/// How deep the cursor is, for each kind of [`Nesting`].
type Depths = [usize; 3];

pub struct Parser<'a> {
    source: &'a Source,
    text: &'a str,
    at: usize,
    depths: Depths,
    module: Module,
    scope: scope::Scope<'a>,
    /// Of the regions that have not ended yet, outermost first.
    open_ops: Vec<OpId>,
    locations: locations::Locations<'a>,
    /// Where the definition of each type or attribute alias starts.
    aliases: FxHashMap<&'a str, usize>,
    /// The bytes that uses of aliases have stood for. Text that moved this is not cached, so that every use counts.
    expanded: usize,
    symbols: FxHashMap<&'a str, Symbol>,
    types: FxHashMap<&'a str, Type>,
    dictionaries: FxHashMap<&'a str, Attributes>,
    /// By name and the identity of the properties.
    opaque: FxHashMap<(&'a str, usize), OpKind>,
    /// By an op's name and all the text after its operands.
    signatures: FxHashMap<(&'a str, &'a str), ops::Signature>,
    /// The meshes that shardings spell out, by their text.
    inline_meshes: BTreeMap<Symbol, Mesh>,
}

pub fn module(mut source: Source) -> Result<Module> {
    let mut parser = Parser::new(&source);
    parser.reserve();
    parser.file()?;
    let origins = parser.origins()?;
    let mut module = parser.module;
    meshes::add_globals(&mut module, parser.inline_meshes.into_values());
    source.origins = origins;
    module.source = Arc::new(source);
    meshes::resolve_groups(&mut module)?;
    Ok(module)
}

/// Parses the text of an attribute that was kept as written. An error has no place: the caller knows the op.
pub fn fragment<T>(text: &str, read: impl FnOnce(&mut Parser<'_>) -> Result<T>) -> Result<T> {
    read(&mut Parser::new(&Source::new("", text))).map_err(|error| Diagnostic::new(error.kind, error.message.clone()))
}

impl<'a> Parser<'a> {
    fn new(source: &'a Source) -> Self {
        Self {
            source,
            text: &source.text,
            at: 0,
            depths: Depths::default(),
            module: Module::default(),
            scope: scope::Scope::new(&source.text),
            open_ops: Vec::new(),
            locations: Default::default(),
            aliases: Default::default(),
            expanded: 0,
            symbols: Default::default(),
            types: Default::default(),
            dictionaries: Default::default(),
            opaque: Default::default(),
            signatures: Default::default(),
            inline_meshes: Default::default(),
        }
    }

    /// Makes room for the ops still to be read, up to a point: text that is mostly constants has far fewer.
    fn reserve(&mut self) {
        const MOST_OPS: usize = 1 << 21;
        self.module.reserve((self.rest().len() / BYTES_PER_OP).min(MOST_OPS));
    }

    /// Whether the text just parsed is worth remembering. One that names a function is seldom seen again.
    fn may_recur(&self, start: usize, expanded_before: usize) -> bool {
        let text = &self.text.as_bytes()[start..self.at];
        self.expanded == expanded_before && !memchr::memchr_iter(b'@', text).any(|at| text[..at].ends_with(b"= "))
    }

    fn intern(&mut self, name: &'a str) -> Symbol {
        self.symbols.entry(name).or_insert_with(|| name.into()).clone()
    }
}
