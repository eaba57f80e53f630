//! Takes typed values out of an op's properties.

use tandem_ir::{
    Attribute, Attributes, Diagnostic, ElementType, Result, Scalar, Shape, Symbol, Tensor, TypeKind, limits, op,
};

use crate::parse::{Parser, fragment};

/// Older text has properties among the attributes, so both are searched. What is read is removed.
pub struct Reader<'a> {
    pub op: &'a str,
    pub properties: Attributes,
    pub attributes: Attributes,
}

/// A type that a property can have.
pub trait Property: Sized {
    const EXPECTED: &str;

    fn from_attribute(attribute: &Attribute) -> Option<Self>;
}

impl<'a> Reader<'a> {
    pub fn take(&mut self, name: &str) -> Option<Attribute> {
        let among_attributes = self.attributes.remove(name);
        self.properties.remove(name).or(among_attributes)
    }

    fn wrong(&self, name: &str, expected: &str, found: Option<&Attribute>) -> Diagnostic {
        const SHOWN: usize = 80;
        let found = found.map_or("nothing".into(), crate::print::attribute_text);
        let found = &found[..found.floor_char_boundary(SHOWN)];
        Diagnostic::invalid(format!("{}: expected {expected} for `{name}`, found {found}", self.op))
    }

    fn convert<T>(&mut self, name: &str, expected: &str, from: impl Fn(&Attribute) -> Option<T>) -> Result<Option<T>> {
        self.take(name).map(|found| from(&found).ok_or_else(|| self.wrong(name, expected, Some(&found)))).transpose()
    }

    pub fn optional<T: Property>(&mut self, name: &str) -> Result<Option<T>> {
        self.convert(name, T::EXPECTED, T::from_attribute)
    }

    pub fn required<T: Property>(&mut self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| self.wrong(name, T::EXPECTED, None))
    }

    pub fn or_default<T: Property + Default>(&mut self, name: &str) -> Result<T> {
        Ok(self.optional(name)?.unwrap_or_default())
    }

    /// Strides or dilations, which are 1 unless given.
    pub fn or_ones(&mut self, name: &str, count: usize) -> Result<Shape> {
        Ok(self.optional(name)?.filter(|sizes: &Shape| !sizes.is_empty()).unwrap_or_else(|| Shape::from_elem(1, count)))
    }

    pub fn padding(&mut self, count: usize) -> Result<Vec<(i64, i64)>> {
        Ok(self.optional("padding")?.filter(|pairs: &Vec<_>| !pairs.is_empty()).unwrap_or_else(|| vec![(0, 0); count]))
    }

    /// Parses a property that a dialect has its own syntax for.
    pub fn parsed<T>(&mut self, name: &str, read: impl FnOnce(&mut Parser<'_>) -> Result<T>) -> Result<T> {
        match self.take(name) {
            Some(Attribute::Opaque(text)) => fragment(&text, read)
                .map_err(|error| Diagnostic::new(error.kind, format!("{}: in `{name}`, {}", self.op, error.message))),
            other => Err(self.wrong(name, "a dialect's attribute", other.as_ref())),
        }
    }

    /// Reads a property that has fields, all of which `read` must know.
    pub fn record<T>(&mut self, name: &str, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let properties = match self.properties.get(name).and_then(Attribute::as_dictionary).cloned() {
            Some(fields) => {
                self.take(name);
                fields
            }
            None => self.parsed(name, |parser| parser.record())?,
        };
        let mut fields = Self { op: self.op, properties, attributes: Attributes::default() };
        let value = read(&mut fields)?;
        match fields.properties.entries() {
            [] => Ok(value),
            [(field, _), ..] => Err(Diagnostic::invalid(format!("{}: `{name}` has no field {field:?}", self.op))),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.properties.get(name).or(self.attributes.get(name)).is_some()
    }
}

macro_rules! properties {
    ($($ty:ty, $expected:literal, $from:expr;)*) => {$(
        impl Property for $ty {
            const EXPECTED: &str = $expected;

            fn from_attribute(attribute: &Attribute) -> Option<Self> {
                let from: fn(&Attribute) -> Option<Self> = $from;
                from(attribute)
            }
        }
    )*};
}

properties! {
    bool, "`true` or `false`", Attribute::as_bool;
    i64, "an integer", Attribute::as_integer;
    u32, "a 32-bit integer that is not negative", |found| found.as_integer()?.try_into().ok();
    usize, "an integer that is not negative", |found| found.as_integer()?.try_into().ok();
    f32, "a float", |found| Some(found.as_float()? as f32);
    Symbol, "a name", |found| found.as_symbol().cloned().or_else(|| found.as_str().map(Symbol::from));
    Vec<Symbol>, "a list of names", each;
    Vec<i64>, "a list of integers", numbers;
    Vec<bool>, "a list of booleans", |found| Some(numbers(found)?.iter().map(|&flag| flag != 0).collect());
    Shape, "a list of integers that are not negative", |found| {
        numbers(found)?.into_iter().map(|size| size.try_into().ok()).collect()
    };
    Vec<Vec<i64>>, "a matrix of integers", rows;
    Vec<(i64, i64)>, "pairs of integers", |found| {
        rows(found)?.iter().map(|row| (row.len() == 2).then(|| (row[0], row[1]))).collect()
    };
    Vec<op::Precision>, "a list of `DEFAULT`, `HIGH` or `HIGHEST`", each;
    op::ProductType, "a float type", |found| match found {
        Attribute::Type(ty) => match ty.kind() {
            TypeKind::Scalar(Scalar::Plain(element)) if element.is_float() => Some(op::ProductType::Element(*element)),
            TypeKind::Scalar(Scalar::Opaque(name)) if &**name == "tf32" => Some(op::ProductType::Tf32),
            _ => None,
        },
        _ => None,
    };
    std::sync::Arc<op::Sharding>, "`#sdy.sharding<...>`", |found| match found {
        Attribute::Sharding(sharding) => Some(sharding.clone()),
        _ => None,
    };
    Vec<op::Sharding>, "`#sdy.sharding_per_value<...>`", |found| found.as_shardings().map(<[_]>::to_vec);
    std::sync::Arc<tandem_ir::Literal>, "`dense<...>`", |found| match found {
        Attribute::Dense(literal) => Some(literal.clone()),
        _ => None,
    };
}

macro_rules! enumerations {
    ($($ty:ident $expected:literal,)*) => {
        properties! { $(op::$ty, $expected, |found| op::$ty::from_name(super::member_name(found)?);)* }
    };
}

enumerations! {
    Direction "`EQ`, `NE`, `GE`, `GT`, `LE` or `LT`",
    CompareType "`FLOAT`, `TOTALORDER`, `SIGNED` or `UNSIGNED`",
    Precision "`DEFAULT`, `HIGH` or `HIGHEST`",
    FftType "`FFT`, `IFFT`, `RFFT` or `IRFFT`",
    Transposition "`NO_TRANSPOSE`, `TRANSPOSE` or `ADJOINT`",
    RngDistribution "`UNIFORM` or `NORMAL`",
    RngAlgorithm "`DEFAULT`, `THREE_FRY` or `PHILOX`",
}

fn each<T: Property>(attribute: &Attribute) -> Option<Vec<T>> {
    attribute.as_array()?.iter().map(T::from_attribute).collect()
}

/// The elements of a list, however it is written.
pub fn numbers(attribute: &Attribute) -> Option<Vec<i64>> {
    let elements = |tensor: &Tensor| {
        let is_whole = tensor.element().is_integer() || tensor.element() == ElementType::Bool;
        is_whole.then(|| (0..tensor.len()).map(|index| tensor.integer(index) as i64).collect())
    };
    match attribute {
        Attribute::DenseArray(tensor) => elements(tensor),
        // A few bytes of splat must not become a huge list.
        Attribute::Dense(literal) if literal.ty.count()? <= literal.data.len().max(limits::REPLICAS) => {
            elements(&literal.expanded())
        }
        _ => attribute.as_array()?.iter().map(|item| item.as_integer().or(item.as_bool().map(i64::from))).collect(),
    }
}

fn rows(attribute: &Attribute) -> Option<Vec<Vec<i64>>> {
    match attribute {
        Attribute::Dense(literal) => match *literal.ty.dims()? {
            [_, width] => Some(numbers(attribute)?.chunks(width.max(1)).map(<[_]>::to_vec).collect()),
            [0] => Some(Vec::new()),
            _ => None,
        },
        _ => each(attribute),
    }
}
