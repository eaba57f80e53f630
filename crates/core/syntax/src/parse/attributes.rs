//! Attributes other than dense constants.

use tandem_ir::{Attribute, Attributes, Diagnostic, ElementType, Result, Scalar, Symbol, TypeKind};

use super::{Nesting, Parser};

/// A longer dictionary holds a large constant, and is not worth looking up.
const CACHED_BYTES: usize = 2048;

impl Parser<'_> {
    pub(super) fn attribute(&mut self) -> Result<Attribute> {
        self.nested(Nesting::TypesAndAttributes, Self::any_attribute)
    }

    fn any_attribute(&mut self) -> Result<Attribute> {
        let start = self.start();
        Ok(match self.byte() {
            b'"' => Attribute::String(self.string()?.into()),
            b'[' => Attribute::Array(self.list(b'[', b']', &mut Self::attribute)?.into()),
            b'{' => Attribute::Dictionary(self.uncached_dictionary()?),
            b'-' | b'0'..=b'9' => self.number()?,
            b'@' => {
                let mut attribute = Attribute::Symbol(self.symbol()?);
                while self.eat_token("::") {
                    self.symbol()?;
                    attribute = self.as_written(start);
                }
                attribute
            }
            b'#' => {
                let name = self.prefixed(b'#', "an attribute")?;
                if let Some(attribute) = self.shardy_attribute(name)? {
                    return Ok(attribute);
                } else if self.byte() == b'<' {
                    self.bracketed(b'<')?;
                } else if self.locations.is_alias(name) {
                    return Ok(Attribute::Opaque("loc(unknown)".into()));
                } else if !name.contains('.') {
                    return self.expand(name, Self::attribute);
                }
                self.typed_as_written(start)?
            }
            b'!' | b'(' => Attribute::Type(self.ty()?),
            _ => match self.word() {
                "true" => Attribute::Bool(true),
                "false" => Attribute::Bool(false),
                "unit" => Attribute::Unit,
                "dense" => self.dense(start)?,
                "array" => self.dense_array()?,
                "dense_resource" => {
                    return Err(Diagnostic::unsupported("the elements of this constant are not in the text")
                        .at(self.place(start))
                        .help("print the module without eliding large constants or moving them to resources"));
                }
                word @ ("affine_map" | "sparse" | "strided" | "loc") => {
                    self.bracketed(if word == "loc" { b'(' } else { b'<' })?;
                    self.typed_as_written(start)?
                }
                "" => return Err(self.expected("an attribute")),
                _ => {
                    self.at = start;
                    Attribute::Type(self.ty()?)
                }
            },
        })
    }

    pub(super) fn as_written(&mut self, start: usize) -> Attribute {
        Attribute::Opaque(self.intern(self.text[start..self.at].trim_end()))
    }

    fn typed_as_written(&mut self, start: usize) -> Result<Attribute> {
        let end = self.at;
        if self.eat(b':') {
            return Ok(Attribute::Opaque(format!("{} : {}", &self.text[start..end], self.ty()?).into()));
        }
        self.at = end;
        Ok(self.as_written(start))
    }

    fn number(&mut self) -> Result<Attribute> {
        let start = self.start();
        let digits = self.numeral();
        let ty = if self.eat(b':') { Some(self.ty()?) } else { None };
        let element = match ty.as_ref().map(|ty| ty.kind()) {
            None if digits.contains('.') => ElementType::F64,
            None | Some(TypeKind::Scalar(Scalar::Opaque(_))) => ElementType::I64,
            Some(TypeKind::Scalar(Scalar::Plain(element))) if element.size() > 0 && !element.is_complex() => *element,
            Some(_) => return Err(self.error(start, "a number needs an integer or float type")),
        };
        let end = std::mem::replace(&mut self.at, start);
        let attribute = match element.float_format() {
            Some(format) => Attribute::Float(format.decode(self.float(element)?).to_bits(), element),
            None if element == ElementType::Bool => Attribute::Bool(self.whole_number(element)? != 0),
            None => Attribute::Integer(self.whole_number(element)? as i64, ty),
        };
        self.at = end;
        Ok(attribute)
    }

    /// `{name = value, ...}`, if it is next.
    pub(super) fn optional_dictionary(&mut self) -> Result<Attributes> {
        if self.peek() == b'{' { self.dictionary() } else { Ok(Attributes::default()) }
    }

    /// `attributes {...}`, if it is next.
    pub(super) fn keyword_dictionary(&mut self) -> Result<Attributes> {
        if self.eat_token("attributes") { self.dictionary() } else { Ok(Attributes::default()) }
    }

    pub(super) fn dictionary(&mut self) -> Result<Attributes> {
        let start = self.start();
        if self.byte() == b'{'
            && let Some(end) = self.closing(CACHED_BYTES)
            && let Some(known) = self.dictionaries.get(&self.text[start..end])
        {
            self.at = end;
            return Ok(known.clone());
        }
        let expanded = self.expanded;
        let dictionary = self.uncached_dictionary()?;
        if self.at - start <= CACHED_BYTES && self.may_recur(start, expanded) {
            self.dictionaries.insert(&self.text[start..self.at], dictionary.clone());
        }
        Ok(dictionary)
    }

    fn uncached_dictionary(&mut self) -> Result<Attributes> {
        let start = self.start();
        let dictionary: Attributes = self.list(b'{', b'}', &mut Self::entry)?.into_iter().collect();
        match dictionary.entries().windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => Err(self.error(start, format!("the attribute {:?} is given twice", pair[0].0))),
            None => Ok(dictionary),
        }
    }

    fn entry(&mut self) -> Result<(Symbol, Attribute)> {
        let name = self.name("the name of an attribute")?;
        Ok((name, if self.eat(b'=') { self.attribute()? } else { Attribute::Unit }))
    }

    /// The fields of `#dialect.name<field = value, ...>`.
    pub fn record(&mut self) -> Result<Attributes> {
        let is_convolution = self.prefixed(b'#', "a dialect's attribute")? == "#stablehlo.conv";
        self.expect(b'<')?;
        if is_convolution && !self.eat_token("raw") {
            return self.convolution_dimensions();
        }
        let mut fields = Vec::new();
        while self.more(b'>', fields.is_empty())? && !self.eat(b'>') {
            fields.push(self.entry()?);
        }
        Ok(fields.into_iter().collect())
    }
}
