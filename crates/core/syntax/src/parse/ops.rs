//! What all ops share: the generic form, and the step from what was written to an op of the module.

use std::sync::Arc;

use smallvec::SmallVec;
use tandem_ir::op::Opaque;
use tandem_ir::{Attribute, Attributes, Location, OpId, OpKind, RegionId, Result, Side, Terminator, Traits};
use tandem_ir::{Type, ValueId, Values};

use super::Parser;
use crate::properties;

/// A longer line is not worth looking up.
const CACHED_BYTES: usize = 512;

pub enum Statement {
    Op(OpId),
    End(Terminator, Values, Location),
}

/// An op as its generic form would have it.
#[derive(Default)]
pub struct Draft<'a> {
    pub name: &'a str,
    pub start: usize,
    pub operands: Values,
    pub properties: Attributes,
    pub attributes: Attributes,
    pub regions: SmallVec<[RegionId; 2]>,
    pub results: Vec<Type>,
}

impl Draft<'_> {
    pub fn set(&mut self, property: &str, value: Attribute) {
        self.properties.set(property, value);
    }
}

/// All of an op but its operands and its location.
pub struct Signature {
    kind: OpKind,
    attributes: Attributes,
    mark: Option<Side>,
    inputs: Vec<Type>,
    results: Vec<Type>,
}

fn is_terminator(name: &str) -> bool {
    matches!(name.as_bytes().last_chunk(), Some(b".yield" | b".Yield" | b".fetch")) || name.ends_with(".return")
}

impl<'a> Parser<'a> {
    /// An op from its name on. Its statement began at `start`.
    pub(super) fn operation(&mut self, start: usize) -> Result<Statement> {
        if self.peek() == b'"' {
            return self.generic(start);
        }
        let name = match self.word() {
            "" => return Err(self.expected("an op")),
            "return" => "func.return",
            "call" => "func.call",
            name => name,
        };
        let mut draft = Draft { name, start, ..Draft::default() };
        match name {
            _ if is_terminator(name) => self.pretty_terminator(&mut draft)?,
            _ if name.starts_with("tf_") => self.tensorflow(&mut draft)?,
            _ if name.starts_with("sdy.") => self.shardy(&mut draft)?,
            _ => self.stablehlo(&mut draft)?,
        }
        self.finish(draft)
    }

    fn generic(&mut self, start: usize) -> Result<Statement> {
        let name = self.quoted()?;
        let operands = self.bracketed_operands()?;
        let line = self.rest_of_op();
        if let Some(known) = self.signatures.get(&(name, line)) {
            self.check_types(&operands, &known.inputs, start)?;
            let results = known.results.iter().cloned();
            let op = self.module.new_op(known.kind.clone(), &operands, results, &[], Location::default());
            (self.module[op].attributes, self.module[op].mark) = (known.attributes.clone(), known.mark);
            self.at += line.len();
            self.module[op].location = self.location(start)?;
            return Ok(Statement::Op(op));
        }
        let (line_end, expanded) = (self.at + line.len(), self.expanded);
        let mut draft = Draft { name, start, operands, ..Draft::default() };
        draft.properties = self.generic_properties()?;
        if self.peek() == b'(' {
            draft.regions = self.regions()?;
        }
        self.attributes_and_function_type(&mut draft)?;
        let repeatable =
            self.at == line_end && draft.regions.is_empty() && self.may_recur(line_end - line.len(), expanded);
        let statement = self.finish(draft)?;
        if let (true, Statement::Op(op)) = (repeatable, &statement) {
            let op = &self.module[*op];
            let (inputs, results) = (self.module.types(&op.operands), self.module.types(&op.results));
            let (kind, attributes) = (op.kind.clone(), op.attributes.clone());
            self.signatures.insert((name, line), Signature { kind, attributes, mark: op.mark, inputs, results });
        }
        Ok(statement)
    }

    /// The rest of the line without its location, or nothing if it is long.
    fn rest_of_op(&self) -> &'a str {
        let near = &self.rest()[..self.rest().len().min(CACHED_BYTES)];
        let line = &self.text[self.at..self.at + memchr::memchr(b'\n', near).unwrap_or(0)];
        if !line.ends_with(')') {
            return line;
        }
        let location = memchr::memrchr_iter(b'(', line.as_bytes()).find_map(|open| line[..open].strip_suffix(" loc"));
        location.unwrap_or(line)
    }

    /// `<{...}>`, if it is next.
    pub(super) fn generic_properties(&mut self) -> Result<Attributes> {
        if !self.eat(b'<') {
            return Ok(Attributes::default());
        }
        let properties = self.dictionary()?;
        self.expect(b'>')?;
        Ok(properties)
    }

    /// `({...}, {...})`
    pub(super) fn regions(&mut self) -> Result<SmallVec<[RegionId; 2]>> {
        Ok(SmallVec::from_slice(&self.list(b'(', b')', &mut |parser| parser.region(Vec::new()))?))
    }

    /// `{attributes} : (operands) -> results`
    pub(super) fn attributes_and_function_type(&mut self, draft: &mut Draft) -> Result<()> {
        draft.attributes = self.optional_dictionary()?;
        self.expect(b':')?;
        self.op_type(draft)
    }

    /// `(operands) -> results`
    pub(super) fn op_type(&mut self, draft: &mut Draft) -> Result<()> {
        let inputs;
        (inputs, draft.results) = self.function_type()?;
        self.check_types(&draft.operands, &inputs, draft.start)
    }

    /// Compares the types that an op states for its operands with those that they have.
    pub(super) fn check_types(&self, operands: &[ValueId], stated: &[Type], start: usize) -> Result<()> {
        if operands.len() != stated.len() {
            let message = format!("expected types for {} operands, found {}", operands.len(), stated.len());
            return Err(self.error(start, message));
        }
        let Some(index) = operands.iter().zip(stated).position(|(&value, ty)| self.module.ty(value) != ty) else {
            return Ok(());
        };
        let (expected, found) = (&stated[index], self.module.ty(operands[index]));
        let error = self.error(start, format!("expected {expected} for operand {index}, found {found}"));
        Err(match self.module.producer(operands[index]) {
            Some(op) => error.label(self.place(self.module[op].location.offset as usize), "defined here"),
            None => error,
        })
    }

    fn pretty_terminator(&mut self, draft: &mut Draft) -> Result<()> {
        let before = self.optional_dictionary()?;
        draft.operands = self.operands()?;
        let between = self.optional_dictionary()?;
        if !draft.operands.is_empty() {
            self.expect(b':')?;
            let types = self.type_list()?;
            self.check_types(&draft.operands, &types, draft.start)?;
        }
        let places = [before, between, self.optional_dictionary()?];
        draft.attributes = places.into_iter().find(|attributes| !attributes.is_empty()).unwrap_or_default();
        Ok(())
    }

    fn finish(&mut self, draft: Draft<'a>) -> Result<Statement> {
        let Draft { name, start, operands, properties, mut attributes, regions, results } = draft;
        let location = self.location(start)?;
        if is_terminator(name) && results.is_empty() && regions.is_empty() && properties.is_empty() {
            if self.peek() != b'}' {
                return Err(self.expected(&format!("`}}` after {name}")));
            }
            return Ok(Statement::End(Terminator::Named(self.intern(name), attributes), operands, location));
        }
        let ranks = |index: usize| self.module.ty(*operands.get(index)?).dims().map(<[_]>::len);
        let decoded = properties::decode(name, &properties, &mut attributes, [ranks(0), ranks(1)]);
        let kind = match decoded.map_err(|error| error.at(self.place(start)))? {
            Some(kind) => {
                regions.iter().try_for_each(|&region| self.expect_return(region))?;
                kind
            }
            None => self.opaque_kind(name, properties),
        };
        let mark = properties::take_mark(&mut attributes).map_err(|error| error.at(self.place(start)))?;
        let op = self.module.new_op(kind, &operands, results, &regions, location);
        (self.module[op].attributes, self.module[op].mark) = (attributes, mark);
        Ok(Statement::Op(op))
    }

    fn opaque_kind(&mut self, name: &'a str, properties: Attributes) -> OpKind {
        let symbol = self.intern(name);
        let entry = self.opaque.entry((name, properties.identity()));
        entry
            .or_insert_with(|| OpKind::Opaque(Arc::new(Opaque { name: symbol, properties, traits: Traits::UNKNOWN })))
            .clone()
    }

    /// For an op whose name has just been taken.
    pub(super) fn unknown_form(&self, draft: &Draft) -> tandem_ir::Diagnostic {
        self.error(self.at - draft.name.len(), format!("expected an op, found `{}`", draft.name)).help(
            "check the spelling; an op that tandem does not know must be in generic form, \
             as `module.operation.get_asm(print_generic_op_form=True)` prints it",
        )
    }
}
