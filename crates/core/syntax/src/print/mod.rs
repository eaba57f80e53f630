//! Writes a module as text that MLIR accepts.

pub mod attributes;
mod ops;
pub mod sharding;

use std::{hash::BuildHasher, ops::Range};

use rustc_hash::FxBuildHasher;
use tandem_ir::{Attributes, EntityRef, Function, Location, Module, OpId, RegionId, Terminator, Type, ValueId};

pub use attributes::attribute_text;
use attributes::{dictionary, number, string, symbol};

const REMEMBERED: usize = 1024;

/// The module as text, with its Python origins as locations. The same module always gives the same bytes.
pub fn print(module: &Module) -> String {
    const BYTES_PER_OP: usize = 192;
    let mut printer = Printer {
        module,
        out: String::with_capacity(module.op_count() * BYTES_PER_OP),
        indent: 0,
        names: vec![Name::Undefined; module.value_count()],
        next: Counters::default(),
        texts: vec![(0, 0..0); REMEMBERED],
        aliases: vec![0; module.source.origins.len() + 1],
        alias_definitions: String::new(),
        alias_count: 0,
    };
    printer.module();
    printer.out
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
    out: String,
    indent: usize,
    names: Vec<Name>,
    next: Counters,
    /// Where in `out` a type or a dictionary of the module was written, by its address. Each address has one place
    /// here, and takes it from whatever had it, so the many that are written only once cost no memory.
    texts: Vec<(usize, Range<usize>)>,
    /// The number of each origin's alias, or 0 until it is used.
    aliases: Vec<u32>,
    alias_definitions: String,
    alias_count: u32,
}

impl<'m> Printer<'m> {
    fn module(&mut self) {
        let module = self.module;
        self.text("module");
        if let Some(name) = &module.name {
            self.text(" ");
            symbol(&mut self.out, name);
        }
        self.dictionary(" attributes ", &module.attributes);
        self.text(" {");
        self.indent += 1;
        module.globals.iter().for_each(|&op| self.statement(op));
        module.functions().iter().for_each(|function| self.function(function));
        self.out.extend(["\n}\n", &self.alias_definitions]);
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
        let (known, range) = &mut self.texts[FxBuildHasher.hash_one(address) as usize % REMEMBERED];
        if *known == address {
            return self.out.extend_from_within(range.clone());
        }
        let start = self.out.len();
        write(&mut self.out);
        (*known, *range) = (address, start..self.out.len());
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
        let alias = &mut self.aliases[location.origin as usize];
        if *alias == 0 {
            self.alias_count += 1;
            *alias = self.alias_count;
            let out = &mut self.alias_definitions;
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
