//! Types.

use std::sync::Arc;

use tandem_ir::{DYNAMIC, ElementType, Quantization, Result, Scalar, Shape, TensorType, Type, TypeKind, limits};

use super::{Nesting, Parser};

/// A longer type is not worth looking up.
const CACHED_BYTES: usize = 256;

impl Parser<'_> {
    pub(super) fn ty(&mut self) -> Result<Type> {
        let start = self.start();
        if !self.rest().starts_with(b"tensor<") {
            return self.nested(Nesting::TypesAndAttributes, Self::uncached_type);
        }
        self.at += "tensor".len();
        if let Some(end) = self.closing(CACHED_BYTES)
            && let Some(ty) = self.types.get(&self.text[start..end])
        {
            self.at = end;
            return Ok(ty.clone());
        }
        let expanded = self.expanded;
        let ty = self.nested(Nesting::TypesAndAttributes, Self::tensor_type)?;
        if self.expanded == expanded {
            self.types.insert(&self.text[start..self.at], ty.clone());
        }
        Ok(ty)
    }

    fn uncached_type(&mut self) -> Result<Type> {
        let start = self.start();
        let kind = if self.byte() == b'(' {
            let (inputs, results) = self.function_type()?;
            let list = |types: Vec<Type>| types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
            TypeKind::Opaque(format!("({}) -> ({})", list(inputs), list(results)).into())
        } else if self.eat_token("tensor") {
            return self.tensor_type();
        } else if self.eat_token("tuple") {
            TypeKind::Tuple(self.list(b'<', b'>', &mut Self::ty)?)
        } else if self.eat_token("!stablehlo.token") {
            TypeKind::Token
        } else if let Some(ty) = self.type_alias()? {
            return Ok(ty);
        } else {
            match self.scalar()? {
                Scalar::Opaque(text) if text.starts_with('!') || text.ends_with('>') => TypeKind::Opaque(text),
                scalar => TypeKind::Scalar(scalar),
            }
        };
        Ok(self.types.entry(&self.text[start..self.at]).or_insert_with(|| Type::new(kind)).clone())
    }

    fn type_alias(&mut self) -> Result<Option<Type>> {
        let start = self.start();
        if self.byte() == b'!' {
            let name = self.prefixed(b'!', "a type")?;
            if !name.contains('.') && self.byte() != b'<' {
                return self.expand(name, Self::ty).map(Some);
            }
        }
        self.at = start;
        Ok(None)
    }

    /// From the `<` on.
    fn tensor_type(&mut self) -> Result<Type> {
        let start = self.start();
        self.expect(b'<')?;
        let mut shape = (!self.eat(b'*')).then(Shape::new);
        match &mut shape {
            None => self.expect(b'x')?,
            Some(dims) => {
                while matches!(self.peek(), b'0'..=b'9' | b'?') {
                    if dims.len() == limits::RANK {
                        return Err(
                            self.past_limit(start, format!("a tensor has more than {} dimensions", limits::RANK))
                        );
                    }
                    dims.push(if self.eat(b'?') { DYNAMIC } else { self.size()? });
                    self.expect(b'x')?;
                }
                let sizes = dims.iter().filter(|&&size| size != DYNAMIC && size != 0);
                if sizes.fold(1usize, |count, &size| count.saturating_mul(size)) > limits::ELEMENTS {
                    return Err(self.past_limit(start, format!("a tensor has more than {} elements", limits::ELEMENTS)));
                }
            }
        }
        let element = self.start();
        let scalar = match self.type_alias()?.as_ref().map(Type::kind) {
            None => self.scalar()?,
            Some(TypeKind::Scalar(scalar)) => scalar.clone(),
            Some(TypeKind::Opaque(text)) => Scalar::Opaque(text.clone()),
            Some(_) => return Err(self.expected_at(element, "an element type")),
        };
        if let Scalar::Quantized(quantization) = &scalar
            && let Some(axis) = quantization.dimension
            && shape.as_ref().and_then(|dims| dims.get(axis)) != Some(&quantization.scales.len())
        {
            return Err(self.error(element, format!("expected a scale for each index of dimension {axis}")));
        }
        let encoding =
            if self.eat(b',') { Some(crate::print::attribute_text(&self.attribute()?).into()) } else { None };
        self.expect(b'>')?;
        Ok(Type::new(TypeKind::Tensor(TensorType { shape, scalar, encoding })))
    }

    fn scalar(&mut self) -> Result<Scalar> {
        let start = self.start();
        if self.eat_token("!quant.uniform") {
            return Ok(Scalar::Quantized(Arc::new(self.quantization()?)));
        }
        let name = if self.byte() == b'!' { self.prefixed(b'!', "a type")? } else { self.word() };
        let width = ["i", "si", "ui"].iter().find_map(|prefix| name.strip_prefix(prefix));
        let takes_parameters = name.starts_with('!') || matches!(name, "complex" | "vector" | "memref");
        if takes_parameters && self.byte() == b'<' {
            self.bracketed(b'<')?;
        }
        let text = &self.text[start..self.at];
        if let Some(element) = ElementType::from_name(text) {
            Ok(Scalar::Plain(element))
        } else if takes_parameters
            || matches!(name, "index" | "none" | "tf32" | "f80" | "f128")
            || width.is_some_and(|width| width.parse::<u16>().is_ok())
        {
            Ok(Scalar::Opaque(self.intern(text)))
        } else {
            Err(self.expected_at(start, "a type"))
        }
    }

    fn quantization(&mut self) -> Result<Quantization> {
        self.expect(b'<')?;
        let start = self.start();
        let name = self.word().replace("ui", "u").replace('u', "ui").replace("si", "i");
        let storage = ElementType::from_name(&name).filter(|storage| storage.is_integer() && storage.bits() <= 32);
        let storage = storage.ok_or_else(|| self.expected_at(start, "an integer type of at most 32 bits"))?;
        let whole = super::dense::integer_range(storage);
        let mut range = None;
        if self.eat(b'<') {
            let min = self.integer()?;
            self.expect(b':')?;
            let max = self.integer()?;
            self.expect(b'>')?;
            if min >= max || !whole.contains(&min.into()) || !whole.contains(&max.into()) {
                return Err(self.error(start, format!("{min} to {max} is not a range of {storage}")));
            }
            range = Some((min, max));
        }
        self.expect(b':')?;
        let start = self.start();
        let expressed = ElementType::from_name(self.word()).filter(|expressed| expressed.is_float());
        let expressed = expressed.ok_or_else(|| self.expected_at(start, "a float type"))?;
        let dimension = if self.eat(b':') { Some(self.size()?) } else { None };
        self.expect(b',')?;
        let mut parameters = |parser: &mut Self| {
            let start = parser.start();
            let scale = parser.float(ElementType::F64)?;
            if !(f64::MIN_POSITIVE..=f64::MAX).contains(&f64::from_bits(scale)) {
                return Err(parser.expected_at(start, "a positive scale"));
            }
            Ok((scale, if parser.eat(b':') { parser.integer()? } else { 0 }))
        };
        let pairs = if dimension.is_some() { self.list(b'{', b'}', &mut parameters)? } else { vec![parameters(self)?] };
        self.expect(b'>')?;
        let (scales, zero_points) = pairs.into_iter().unzip();
        Ok(Quantization { storage, range, expressed, dimension, scales, zero_points })
    }

    /// One or more, without brackets.
    pub(super) fn type_list(&mut self) -> Result<Vec<Type>> {
        let mut types = vec![self.ty()?];
        while self.eat(b',') {
            types.push(self.ty()?);
        }
        Ok(types)
    }

    /// What follows an arrow.
    pub(super) fn result_types(&mut self) -> Result<Vec<Type>> {
        if self.peek() == b'(' { self.list(b'(', b')', &mut Self::ty) } else { Ok(vec![self.ty()?]) }
    }

    pub(super) fn function_type(&mut self) -> Result<(Vec<Type>, Vec<Type>)> {
        let inputs = self.list(b'(', b')', &mut Self::ty)?;
        self.expect_token("->")?;
        Ok((inputs, self.result_types()?))
    }
}
