//! Modules and functions, in their pretty forms, where a signature shows the name and attributes of each argument.

use tandem_ir::{Diagnostic, Result};
use tandem_syntax::write::symbol;

use super::Writer;
use super::ops::Op;
use super::regions::Block;
use crate::attributes::{Attribute, Named};
use crate::cursor::{Cursor, invalid};
use crate::export::{Convention, Parameter};
use crate::file::{AttributeId, TypeId};
use crate::properties::take;
use crate::types::Kind;

/// The properties and attributes of a module or a function, as one dictionary.
fn entries(mut op: Op<'_>) -> Result<Vec<Named<'_>>> {
    if op.region_count != 1 || !op.operands.is_empty() || !op.results.is_empty() {
        return Err(invalid(op.offset, "expected a module or a function to have one region and no values"));
    }
    op.description.properties.append(&mut op.description.attributes);
    Ok(op.description.properties)
}

impl<'a> Writer<'a> {
    pub(super) fn module(&mut self, op: Op<'a>, cursor: &mut Cursor<'a>) -> Result<()> {
        let (offset, mut entries) = (op.offset, entries(op)?);
        self.out.push_str("module");
        if let Some(name) = take(&mut entries, "sym_name") {
            self.out.push(' ');
            symbol(&mut self.out, self.file.name(name, 0)?);
        }
        let block = self.begin_region(cursor)?.filter(|block| block.arguments.is_empty());
        let block = block.ok_or_else(|| invalid(offset, "expected a module to have a block without arguments"))?;
        self.open_body(&entries)?;
        self.finish_region(cursor, &block, false)
    }

    pub(super) fn function(&mut self, op: Op<'a>, cursor: &mut Cursor<'a>) -> Result<()> {
        let (file, offset, mut entries) = (self.file, op.offset, entries(op)?);
        let lacks = |what: &str| invalid(offset, format!("this function has no {what}"));
        let name = file.name(take(&mut entries, "sym_name").ok_or_else(|| lacks("name"))?, 0)?;
        let results = self.result_types(take(&mut entries, "function_type").ok_or_else(|| lacks("type"))?)?;
        self.out.push_str("func.func ");
        if let Some(visibility) = take(&mut entries, "sym_visibility") {
            match file.name(visibility, 0)? {
                "" => {}
                known @ ("public" | "private" | "nested") => self.out.extend([known, " "]),
                _ => return Err(file.expected("a visibility", visibility)),
            }
        }
        symbol(&mut self.out, name);

        (self.scope.arguments, self.scope.results) = (0, 0);
        let block = self.begin_region(cursor)?.ok_or_else(|| {
            Diagnostic::unsupported(format!("at byte {offset}, @{} has no body", name.escape_debug()))
                .help("define the function, or use a custom call and bind a host function to its name")
        })?;
        let convention = self.convention.take_if(|_| name == "main");
        let attributes = self.dictionaries(take(&mut entries, "arg_attrs"), block.arguments.len())?;
        self.parameters(&block, &attributes, convention, offset)?;
        let attributes = self.dictionaries(take(&mut entries, "res_attrs"), results.len())?;
        self.results(results, &attributes)?;
        self.open_body(&entries)?;
        if let Some(platform) = convention.and_then(|convention| convention.platform) {
            self.define_platform(&block, platform)?;
        }
        self.finish_region(cursor, &block, true)
    }

    fn result_types(&self, signature: AttributeId) -> Result<&'a [TypeId]> {
        let file = self.file;
        if let Attribute::Type(ty) = file.attribute(signature, 0)?
            && let Kind::Function { results } = &file.ty(ty, 0)?.kind
        {
            return Ok(results);
        }
        Err(file.expected("the type of a function", signature))
    }

    /// The attributes of each argument or result, or of none.
    fn dictionaries(&self, list: Option<AttributeId>, count: usize) -> Result<Vec<AttributeId>> {
        let Some(list) = list else { return Ok(Vec::new()) };
        match self.file.array(list, 0)? {
            each if each.is_empty() || each.len() == count => Ok(each),
            _ => Err(self.file.expected(&format!("a list of {count} dictionaries"), list)),
        }
    }

    fn parameters(
        &mut self,
        block: &Block,
        attributes: &[AttributeId],
        convention: Option<&Convention>,
        offset: usize,
    ) -> Result<()> {
        let parameters = match convention {
            Some(convention) => convention.parameters(block.arguments.len(), offset)?,
            None => (0..block.arguments.len()).map(Parameter::Argument).collect(),
        };
        self.out.push('(');
        for (position, parameter) in parameters.into_iter().enumerate() {
            self.out.push_str(if position == 0 { "" } else { ", " });
            match parameter {
                Parameter::Unused(ty) => self.out.push_str(&format!("%unused{position}: {ty}")),
                Parameter::Argument(index) => {
                    let (value, location) = block.arguments[index];
                    self.declare(value)?;
                    self.optional_dictionary(attributes.get(index))?;
                    self.locations.refer_by_name(self.file, &mut self.out, location)?;
                }
            }
        }
        self.out.push(')');
        Ok(())
    }

    fn results(&mut self, results: &[TypeId], attributes: &[AttributeId]) -> Result<()> {
        self.out.push_str(" -> (");
        for (index, &ty) in results.iter().enumerate() {
            self.out.push_str(if index == 0 { "" } else { ", " });
            self.file.write_type(&mut self.out, ty, 0)?;
            self.optional_dictionary(attributes.get(index))?;
        }
        self.out.push(')');
        Ok(())
    }

    fn optional_dictionary(&mut self, dictionary: Option<&AttributeId>) -> Result<()> {
        let entries = dictionary.map_or(Ok(Vec::new()), |&id| self.file.dictionary(id))?;
        if entries.is_empty() {
            return Ok(());
        }
        self.out.push(' ');
        self.file.write_dictionary(&mut self.out, &entries, 0)
    }

    /// ` attributes {...} {`
    fn open_body(&mut self, attributes: &[Named]) -> Result<()> {
        if !attributes.is_empty() {
            self.out.push_str(" attributes ");
            self.file.write_dictionary(&mut self.out, attributes, 0)?;
        }
        self.out.push_str(" {\n");
        Ok(())
    }

    /// Makes a constant of the first argument, by which an export for several platforms is told the one to run as.
    fn define_platform(&mut self, block: &Block, platform: usize) -> Result<()> {
        let (value, _) = block.arguments[0];
        let ty = &self.file.ty(value.ty, 0)?.text;
        self.indent(self.depth + 1);
        value.name.write(&mut self.out);
        self.out.push_str(&format!(" = stablehlo.constant dense<{platform}> : {ty}\n"));
        Ok(())
    }
}
