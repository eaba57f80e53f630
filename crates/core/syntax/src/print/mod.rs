//! Writes a module as text that MLIR accepts.

pub mod attributes;
mod ops;
pub mod sharding;

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use tandem_ir::{
    Attributes, EntityRef, Function, Location, Module, OpId, RegionId, Terminator, Type, ValueId, threads,
};

pub use attributes::attribute_text;
use attributes::{dictionary, number, string, symbol};

const END: &str = "\n}\n";
const REMEMBERED: usize = 1024;
/// Of a text that is remembered.
const LONGEST_BYTES: usize = 1024;
/// Text is passed on in pieces of about this size, which stay in the cache.
const PIECE_BYTES: usize = 128 << 10;

/// The module as text, with its Python origins as locations. The same module always gives the same bytes.
pub fn print(module: &Module) -> String {
    const BYTES_PER_OP: usize = 192;
    let mut text = String::with_capacity(module.op_count() * BYTES_PER_OP);
    let mut aliases = Aliases::default();
    print_part(module, true, &mut aliases, &mut |piece| text.push_str(piece));
    text.extend([END, &aliases.definitions]);
    text
}

/// Passes on, a piece at a time, what [`print`] gives for a module with the functions of all the parts. They have one
/// source, and the first has the name, the attributes and the globals. Each is freed once it has been printed.
pub fn print_parts(parts: impl IntoIterator<Item = Module>, sink: &mut dyn FnMut(&str)) {
    let mut aliases = Aliases::default();
    for (index, part) in parts.into_iter().enumerate() {
        print_part(&part, index == 0, &mut aliases, sink);
        threads::discard(part.op_count(), part);
    }
    sink(END);
    sink(&aliases.definitions);
}

fn print_part(module: &Module, is_first: bool, aliases: &mut Aliases, sink: &mut dyn FnMut(&str)) {
    aliases.numbers.resize(module.source.origins.len() + 1, 0);
    let mut printer = Printer {
        module,
        sink,
        out: String::new(),
        indent: 1,
        names: vec![Name::Undefined; module.value_count()],
        next: Counters::default(),
        texts: vec![(0, String::new()); REMEMBERED],
        aliases,
    };
    if is_first {
        printer.head();
    }
    module.functions().iter().for_each(|function| printer.function(function));
    (printer.sink)(&printer.out);
}

/// The names of the locations, which are defined after the module.
#[derive(Default)]
struct Aliases {
    /// Of each origin, or 0 until it is used.
    numbers: Vec<u32>,
    count: u32,
    definitions: String,
}

#[derive(Clone, Copy)]
enum Name {
    Undefined,
    Argument(u32),
    Only(u32),
    OneOf(u32, u32),
}

#[derive(Clone, Copy, Default)]
struct Counters {
    arguments: u32,
    ops: u32,
}

struct Printer<'m> {
    module: &'m Module,
    sink: &'m mut dyn FnMut(&str),
    /// What the sink has not had yet.
    out: String,
    indent: usize,
    names: Vec<Name>,
    next: Counters,
    /// The text of a type or a dictionary of the module, by its address. Each address has one place here, and takes it
    /// from whatever had it, so the many that are written only once cost no memory.
    texts: Vec<(usize, String)>,
    aliases: &'m mut Aliases,
}

impl<'m> Printer<'m> {
    fn head(&mut self) {
        let module = self.module;
        self.text("module");
        if let Some(name) = &module.name {
            self.text(" ");
            symbol(&mut self.out, name);
        }
        self.dictionary(" attributes ", &module.attributes);
        self.text(" {");
        module.globals.iter().for_each(|&op| self.statement(op));
    }

    fn function(&mut self, function: &'m Function) {
        self.next = Counters::default();
        self.line();
        self.text(if function.public { "func.func public " } else { "func.func private " });
        symbol(&mut self.out, &function.name);
        self.arguments(function.body, &function.argument_attributes);
        if !function.result_types.is_empty() {
            self.text(" -> (");
            for (index, ty) in function.result_types.iter().enumerate() {
                self.comma(index);
                self.ty(ty);
                function.result_attributes.get(index).into_iter().for_each(|entries| self.dictionary(" ", entries));
            }
            self.text(")");
        }
        self.dictionary(" attributes ", &function.attributes);
        self.text(" {");
        self.block(function.body, "return");
        self.location(function.location);
    }

    /// `(%arg0: type, ...)`
    fn arguments(&mut self, region: RegionId, attributes: &'m [Attributes]) {
        let module = self.module;
        self.text("(");
        for (index, &argument) in module[region].arguments.iter().enumerate() {
            self.comma(index);
            self.define_argument(argument);
            self.text(": ");
            self.ty(module.ty(argument));
            attributes.get(index).into_iter().for_each(|entries| self.dictionary(" ", entries));
        }
        self.text(")");
    }

    fn define_argument(&mut self, argument: ValueId) {
        self.names[argument.index()] = Name::Argument(self.next.arguments);
        self.next.arguments += 1;
        self.value(argument);
    }

    /// The ops of a region, its terminator and the closing brace.
    fn block(&mut self, region: RegionId, usual: &str) {
        let region = &self.module[region];
        self.indent += 1;
        region.ops.iter().for_each(|&op| self.statement(op));
        match &region.terminator {
            Terminator::Absent => {}
            Terminator::Usual if usual.ends_with("return") => {
                self.line();
                self.text(usual);
                if !region.results.is_empty() {
                    self.text(" ");
                    self.values(&region.results);
                    self.text(" : ");
                    self.types(&region.results);
                }
                self.location(region.location);
            }
            Terminator::Usual => self.generic_terminator(usual, None, &region.results, region.location),
            Terminator::Named(name, attributes) => {
                self.generic_terminator(name, Some(attributes), &region.results, region.location);
            }
        }
        self.indent -= 1;
        self.line();
        self.text("}");
    }

    fn generic_terminator(&mut self, name: &str, attributes: Option<&'m Attributes>, values: &[ValueId], at: Location) {
        self.line();
        self.out.extend(["\"", name, "\""]);
        self.bracketed_values(values);
        attributes.into_iter().for_each(|attributes| self.dictionary(" ", attributes));
        self.function_type(values, &[]);
        self.location(at);
    }

    fn statement(&mut self, id: OpId) {
        if self.out.len() >= PIECE_BYTES {
            (self.sink)(&self.out);
            self.out.clear();
        }
        let op = &self.module[id];
        self.line();
        if !op.results.is_empty() {
            let name = self.next.ops;
            self.next.ops += 1;
            self.text("%");
            number(&mut self.out, name);
            if let [only] = op.results[..] {
                self.names[only.index()] = Name::Only(name);
            } else {
                op.results.iter().zip(0..).for_each(|(result, at)| self.names[result.index()] = Name::OneOf(name, at));
                self.text(":");
                number(&mut self.out, op.results.len());
            }
            self.text(" = ");
        }
        self.op(op);
        self.location(op.location);
    }

    #[inline]
    fn text(&mut self, text: &str) {
        self.out.push_str(text);
    }

    fn line(&mut self) {
        const DEEPEST: &str = "\n                                                                ";
        self.text(&DEEPEST[..DEEPEST.len().min(1 + 2 * self.indent)]);
    }

    #[inline]
    fn comma(&mut self, index: usize) {
        if index > 0 {
            self.text(", ");
        }
    }

    fn value(&mut self, value: ValueId) {
        let name = self.names[value.index()];
        self.text(match name {
            Name::Undefined => "%undefined",
            Name::Argument(_) => "%arg",
            _ => "%",
        });
        if let Name::Argument(name) | Name::Only(name) | Name::OneOf(name, _) = name {
            number(&mut self.out, name);
        }
        if let Name::OneOf(_, index) = name {
            self.text("#");
            number(&mut self.out, index);
        }
    }

    fn values(&mut self, values: &[ValueId]) {
        for (index, &value) in values.iter().enumerate() {
            self.comma(index);
            self.value(value);
        }
    }

    fn bracketed_values(&mut self, values: &[ValueId]) {
        self.text("(");
        self.values(values);
        self.text(")");
    }

    /// Copies what was written for this address before, or else writes it.
    #[inline]
    fn once(&mut self, address: usize, write: impl FnOnce(&mut String)) {
        let (known, text) = &mut self.texts[FxBuildHasher.hash_one(address) as usize % REMEMBERED];
        if *known == address {
            return self.out.push_str(text);
        }
        let start = self.out.len();
        write(&mut self.out);
        if self.out.len() - start <= LONGEST_BYTES {
            *known = address;
            self.out[start..].clone_into(text);
        }
    }

    fn ty(&mut self, ty: &'m Type) {
        self.once(std::ptr::from_ref(ty.kind()).addr(), |out| out.push_str(&ty.to_string()));
    }

    fn types(&mut self, values: &[ValueId]) {
        for (index, &value) in values.iter().enumerate() {
            self.comma(index);
            self.ty(self.module.ty(value));
        }
    }

    fn function_type(&mut self, operands: &[ValueId], results: &[ValueId]) {
        self.text(" : (");
        self.types(operands);
        let is_bare = matches!(results, [only] if !matches!(self.module.ty(*only).kind(),
            tandem_ir::TypeKind::Opaque(text) if text.starts_with('(')));
        self.text(if is_bare { ") -> " } else { ") -> (" });
        self.types(results);
        self.text(if is_bare { "" } else { ")" });
    }

    /// Nothing if it is empty.
    fn dictionary(&mut self, before: &str, entries: &'m Attributes) {
        if !entries.is_empty() {
            self.text(before);
            self.once(entries.identity(), |out| dictionary(out, entries.entries()));
        }
    }

    fn location(&mut self, location: Location) {
        let Some(origin) = self.module.source.origin(location) else { return };
        let (has_name, has_file) = (!origin.name.is_empty(), !origin.file.is_empty());
        if !has_name && !has_file {
            return;
        }
        let alias = &mut self.aliases.numbers[location.origin as usize];
        if *alias == 0 {
            self.aliases.count += 1;
            *alias = self.aliases.count;
            let out = &mut self.aliases.definitions;
            out.push_str(&format!("#loc{alias} = loc("));
            if has_name {
                string(out, origin.name.as_bytes());
            }
            if has_file {
                out.push_str(if has_name { "(" } else { "" });
                string(out, origin.file.as_bytes());
                out.push_str(&format!(":{}:{}{}", origin.line, origin.column, if has_name { ")" } else { "" }));
            }
            out.push_str(")\n");
        }
        self.out.push_str(" loc(#loc");
        number(&mut self.out, *alias);
        self.out.push(')');
    }
}
