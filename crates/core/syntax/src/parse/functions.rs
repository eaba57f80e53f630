//! The top level: aliases, modules, functions and global ops.

use tandem_ir::{Attribute, Attributes, Diagnostic, Function, Result, Symbol, TypeKind};

use super::{Nesting, Parser, fragment, ops::Statement};

impl Parser<'_> {
    pub(super) fn file(&mut self) -> Result<()> {
        while self.start() < self.text.len() {
            match self.byte() {
                prefix @ (b'#' | b'!') => self.alias(prefix)?,
                // Resources that no attribute refers to.
                b'{' if self.rest().starts_with(b"{-#") => drop(self.bracketed(b'{')?),
                _ => self.item()?,
            }
        }
        Ok(())
    }

    fn alias(&mut self, prefix: u8) -> Result<()> {
        let start = self.start();
        let name = self.prefixed(prefix, "an alias")?;
        self.expect(b'=')?;
        if self.eat_token("loc") {
            return self.location_alias(name);
        }
        let definition = self.start();
        if prefix == b'!' {
            self.ty()?;
        } else {
            self.attribute()?;
        }
        match self.aliases.insert(name, definition) {
            Some(_) => Err(self.error(start, format!("`{name}` is already defined"))),
            None => Ok(()),
        }
    }

    pub(super) fn item(&mut self) -> Result<()> {
        let start = self.start();
        if self.eat_token("func.func") {
            self.pretty_function(start)
        } else if self.eat_token("\"func.func\"") {
            self.generic_function(start)
        } else if self.eat_token("module") || self.eat_token("builtin.module") {
            let name = if self.peek() == b'@' { Some(self.symbol()?) } else { None };
            let attributes = self.keyword_dictionary()?;
            self.nested(Nesting::Modules, Self::items)?;
            self.end_module(name, attributes)
        } else if self.eat_token("\"builtin.module\"") {
            let (_, mut attributes) = self.generic_symbol(|parser| parser.nested(Nesting::Modules, Self::items))?;
            let name = attributes.remove("sym_name").and_then(|name| name.as_str().map(Symbol::from));
            self.end_module(name, attributes)
        } else if self.byte() == b'"' || self.rest().starts_with(b"sdy.") {
            match self.operation(start)? {
                Statement::Op(op) => self.module.globals.push(op),
                Statement::End(..) => return Err(self.expected_at(start, "a function")),
            }
            Ok(())
        } else if self.at == self.text.len() || self.depths[Nesting::Modules as usize] > 0 {
            Err(self.expected("`func.func` or `}`"))
        } else {
            Err(self.expected("`module` or `func.func`").help(crate::foreign::HOW_TO_EXPORT))
        }
    }

    fn items(&mut self) -> Result<()> {
        self.expect(b'{')?;
        if self.peek() == b'^' {
            self.prefixed(b'^', "the name of a block")?;
            self.expect(b':')?;
        }
        while !self.eat(b'}') {
            if self.module.functions().is_empty() && self.is_at_function() {
                self.functions_in_halves()?;
            } else {
                self.item()?;
            }
        }
        Ok(())
    }

    /// Modules inside modules are read as one, which has the innermost name and attributes.
    fn end_module(&mut self, name: Option<Symbol>, attributes: Attributes) -> Result<()> {
        self.module.name = self.module.name.take().or(name);
        if self.module.attributes.is_empty() {
            self.module.attributes = attributes;
        }
        self.skip_location()
    }

    /// `() <{properties}> (body) {attributes} : () -> ()`, with both dictionaries as one.
    fn generic_symbol<T>(&mut self, body: fn(&mut Self) -> Result<T>) -> Result<(T, Attributes)> {
        self.expect(b'(')?;
        self.expect(b')')?;
        let properties = self.generic_properties()?;
        self.expect(b'(')?;
        let body = body(self)?;
        self.expect(b')')?;
        let attributes = self.optional_dictionary()?;
        self.expect(b':')?;
        self.function_type()?;
        Ok((body, crate::properties::merged(&properties, &attributes)))
    }

    fn generic_function(&mut self, start: usize) -> Result<()> {
        let (body, mut attributes) = self.generic_symbol(|parser| parser.region(Vec::new()))?;
        let lacks = |what: &str| self.error(start, format!("this function needs {what}"));
        let name = attributes.remove("sym_name").and_then(|name| name.as_str().map(Symbol::from));
        let name = name.ok_or_else(|| lacks("a `sym_name`"))?;
        let signature = match attributes.remove("function_type") {
            Some(Attribute::Type(ty)) => match ty.kind() {
                TypeKind::Opaque(text) => fragment(text, |parser| parser.function_type()).ok(),
                _ => None,
            },
            _ => None,
        };
        let (inputs, result_types) = signature.ok_or_else(|| lacks("a `function_type`"))?;
        self.check_types(&self.module[body].arguments, &inputs, start)?;
        let mut dictionaries = |key: &str, count: usize| {
            let Some(list) = attributes.remove(key) else { return Ok(Vec::new()) };
            let list = list.as_array().filter(|list| list.len() == count);
            let list = list.and_then(|list| list.iter().map(|item| item.as_dictionary().cloned()).collect());
            list.ok_or_else(|| lacks(&format!("{count} dictionaries in `{key}`")))
        };
        let argument_attributes = dictionaries("arg_attrs", inputs.len())?;
        let result_attributes = dictionaries("res_attrs", result_types.len())?;
        let public = attributes.remove("sym_visibility").is_none_or(|visibility| visibility.as_str() == Some("public"));
        let location = self.location(start)?;
        self.add(Function {
            name,
            public,
            body,
            result_types,
            attributes,
            argument_attributes,
            result_attributes,
            location,
        })
    }

    fn pretty_function(&mut self, start: usize) -> Result<()> {
        let public = self.eat_token("public") || !(self.eat_token("private") || self.eat_token("nested"));
        let name = self.symbol()?;
        let (mut argument_attributes, mut result_attributes) = (Vec::new(), Vec::new());
        let arguments = self.list(b'(', b')', &mut |parser| {
            if parser.peek().is_ascii_alphabetic() {
                return Err(parser.only_declared(&name, start));
            }
            let argument = parser.bare_argument()?;
            let mut attributes = parser.optional_dictionary()?;
            if let Some(name) = parser.location_name()?.filter(|_| public) {
                attributes.set(Attributes::NAME, Attribute::string(&name));
            }
            argument_attributes.push(attributes);
            Ok(argument)
        })?;
        let result_types = if !self.eat_token("->") {
            Vec::new()
        } else if self.peek() == b'(' {
            self.list(b'(', b')', &mut |parser| {
                let ty = parser.ty()?;
                result_attributes.push(parser.optional_dictionary()?);
                Ok(ty)
            })?
        } else {
            vec![self.ty()?]
        };
        let attributes = self.keyword_dictionary()?;
        if matches!(self.peek(), b'f' | b'}') {
            return Err(self.only_declared(&name, start));
        }
        let body = self.region(arguments)?;
        let location = self.location(start)?;
        self.add(Function {
            name,
            public,
            body,
            result_types,
            attributes,
            argument_attributes,
            result_attributes,
            location,
        })
    }

    fn only_declared(&self, name: &str, start: usize) -> Diagnostic {
        Diagnostic::unsupported(format!("@{} has no body", name.escape_debug()))
            .at(self.place(start))
            .help("define the function, or use a custom call and bind a host function to its name")
    }

    fn add(&mut self, mut function: Function) -> Result<()> {
        if let Some(earlier) = self.module.function(&function.name) {
            return Err(self
                .error(function.location.offset as usize, format!("@{} is defined twice", function.name.escape_debug()))
                .label(self.place(earlier.location.offset as usize), "first here"));
        }
        self.expect_return(function.body)?;
        for list in [&mut function.argument_attributes, &mut function.result_attributes] {
            if list.iter().all(Attributes::is_empty) {
                *list = Vec::new();
            }
        }
        self.module.add_function(function);
        Ok(())
    }
}
