//! Regions, and the names of the values in them.

use smallvec::SmallVec;
use tandem_ir::{Diagnostic, EntityRef, OpId, RegionId, Result, Terminator, Type, ValueId, Values};

use super::{Nesting, Parser, ops::Statement};

/// A region's argument, before the region exists.
pub type Argument<'a> = (&'a str, Type);

impl<'a> Parser<'a> {
    fn bind(&mut self, name: &'a str, first: ValueId, count: usize) -> Result<()> {
        if !self.scope.define(name, first, count as u32) {
            let offset = name.as_ptr().addr() - self.text.as_ptr().addr();
            return Err(self.error(offset, format!("`{name}` is already defined")));
        }
        Ok(())
    }

    pub(super) fn value_name(&mut self) -> Result<&'a str> {
        self.prefixed(b'%', "a value")
    }

    pub(super) fn operand(&mut self) -> Result<ValueId> {
        let start = self.start();
        let name = self.value_name()?;
        let Some((first, count)) = self.scope.get(name) else {
            return Err(self.error(start, format!("`{name}` is not defined here")));
        };
        if self.byte() != b'#' {
            return Ok(first);
        }
        self.at += 1;
        match self.size()? {
            index if index < count as usize => Ok(ValueId::new(first.index() + index)),
            index => Err(self.error(start, format!("`{name}` has {count} results, so there is no `{name}#{index}`"))),
        }
    }

    /// Any number, without brackets. Takes a comma after the last.
    pub(super) fn operands(&mut self) -> Result<Values> {
        let mut operands = Values::new();
        while self.peek() == b'%' {
            operands.push(self.operand()?);
            if !self.eat(b',') {
                break;
            }
        }
        Ok(operands)
    }

    pub(super) fn bracketed_operands(&mut self) -> Result<Values> {
        self.expect(b'(')?;
        let mut operands = Values::new();
        while self.more(b')', operands.is_empty())? {
            operands.push(self.operand()?);
        }
        Ok(operands)
    }

    /// `%name: type`
    pub(super) fn bare_argument(&mut self) -> Result<Argument<'a>> {
        let name = self.value_name()?;
        self.expect(b':')?;
        Ok((name, self.ty()?))
    }

    /// The same, with the location that may follow it.
    pub(super) fn argument(&mut self) -> Result<Argument<'a>> {
        let argument = self.bare_argument()?;
        self.skip_location()?;
        Ok(argument)
    }

    pub(super) fn skip_location(&mut self) -> Result<()> {
        if self.eat_token("loc") {
            self.bracketed(b'(')?;
        }
        Ok(())
    }

    /// `{ ... }`, whose arguments the op has already named, or else its block does.
    pub(super) fn region(&mut self, arguments: Vec<Argument<'a>>) -> Result<RegionId> {
        self.nested(Nesting::Regions, |parser| parser.block(arguments))
    }

    fn block(&mut self, mut arguments: Vec<Argument<'a>>) -> Result<RegionId> {
        let (start, outer_names, outer_ops) = (self.start(), self.scope.height(), self.open_ops.len());
        self.expect(b'{')?;
        if self.peek() == b'^' && arguments.is_empty() {
            self.prefixed(b'^', "the name of a block")?;
            if self.peek() == b'(' {
                arguments = self.list(b'(', b')', &mut Self::argument)?;
            }
            self.expect(b':')?;
        }
        let region = self.module.new_region([]);
        for (name, ty) in arguments {
            let value = self.module.add_argument(region, ty);
            self.bind(name, value, 1)?;
        }
        self.module[region].terminator = Terminator::Absent;
        self.module[region].location.offset = start as u32;
        while !self.eat(b'}') {
            match self.statement()? {
                Statement::Op(op) => self.open_ops.push(op),
                Statement::End(terminator, results, location) => {
                    let region = &mut self.module[region];
                    (region.terminator, region.results, region.location) = (terminator, results.into_vec(), location);
                }
            }
        }
        self.module[region].ops = self.open_ops.drain(outer_ops..).collect();
        self.scope.forget_above(outer_names);
        Ok(region)
    }

    /// An op, with the names of its results.
    fn statement(&mut self) -> Result<Statement> {
        let start = self.start();
        if self.byte() == b'^' {
            return Err(Diagnostic::unsupported("this region has more than one block")
                .at(self.place(start))
                .help("write control flow with while, if and case ops"));
        }
        let mut names = SmallVec::<[_; 2]>::new();
        if self.byte() == b'%' {
            while self.more(b'=', names.is_empty())? {
                names.push((self.value_name()?, if self.eat(b':') { self.size()? } else { 1 }));
            }
        }
        let statement = self.operation(start)?;
        match statement {
            _ if names.is_empty() => {}
            Statement::Op(op) => self.bind_results(op, &names, start)?,
            Statement::End(..) => return Err(self.error(start, "the op that ends a region has no results to name")),
        }
        Ok(statement)
    }

    fn bind_results(&mut self, op: OpId, names: &[(&'a str, usize)], start: usize) -> Result<()> {
        let named = names.iter().fold(0usize, |sum, (_, count)| sum.saturating_add(*count));
        let results = self.module[op].results.len();
        if named != results || names.iter().any(|(_, count)| *count == 0) {
            return Err(self.error(start, format!("expected names for {results} results, found {named}")));
        }
        let mut next = 0;
        for &(name, count) in names {
            self.bind(name, self.module[op].results[next], count)?;
            next += count;
        }
        Ok(())
    }

    /// Makes sure that a region of an op that tandem understands ends in a plain return.
    pub(super) fn expect_return(&mut self, region: RegionId) -> Result<()> {
        match std::mem::take(&mut self.module[region].terminator) {
            Terminator::Usual => Ok(()),
            Terminator::Named(name, _) if name.ends_with(".return") => Ok(()),
            _ => Err(self.error(self.module[region].location.offset as usize, "this region does not end in a return")),
        }
    }
}
