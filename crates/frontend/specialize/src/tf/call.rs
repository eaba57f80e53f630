//! One use of an op as its rule sees it: operands, attributes and declared results, each checked as it is read.

use tandem_ir::{Attribute, Attributes, DYNAMIC, Diagnostic, ElementType, Shape, Tensor, Type, limits};

use crate::emit::{Emitter, MAX_ELEMENTS, Val, require_room};

/// Why a rule gave no results.
pub(crate) enum Stop {
    /// It needs the elements of an operand that is not a constant.
    NeedsValue,
    Error(Diagnostic),
}

pub(crate) type Outcome<T> = Result<T, Stop>;

impl From<Diagnostic> for Stop {
    fn from(error: Diagnostic) -> Self {
        Self::Error(error)
    }
}

pub(crate) fn invalid<T, E: From<Diagnostic>>(message: impl Into<String>) -> Result<T, E> {
    Err(Diagnostic::invalid(message).into())
}

/// What the text says about an op, apart from its operands.
#[derive(Clone, Default)]
pub(crate) struct Site {
    pub properties: Attributes,
    pub attributes: Attributes,
    pub results: Vec<Type>,
}

type Decoded<T> = tandem_ir::Result<T>;

impl Site {
    pub fn giving(results: Vec<Type>) -> Self {
        Self { results, ..Self::default() }
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.properties.get(name).or_else(|| self.attributes.get(name))
    }

    fn decoded<'a, T>(
        &'a self,
        (name, what): (&str, &str),
        default: Option<T>,
        decode: impl Fn(&'a Attribute) -> Option<T>,
    ) -> Decoded<T> {
        let value = self.attribute(name).map_or(default, decode);
        value.ok_or_else(|| Diagnostic::invalid(format!("expected the attribute `{name}` to be {what}")))
    }

    pub fn flag(&self, name: &str, default: bool) -> Decoded<bool> {
        self.decoded((name, "a boolean"), Some(default), Attribute::as_bool)
    }

    pub fn integer(&self, name: &str, default: impl Into<Option<i64>>) -> Decoded<i64> {
        self.decoded((name, "an integer"), default.into(), Attribute::as_integer)
    }

    pub fn float(&self, name: &str, default: f64) -> Decoded<f64> {
        self.decoded((name, "a float"), Some(default), Attribute::as_float)
    }

    pub fn bytes<'a>(&'a self, name: &str, default: &'a str) -> Decoded<&'a [u8]> {
        self.decoded((name, "a string"), Some(default.as_bytes()), |attribute| match attribute {
            Attribute::String(bytes) => Some(&bytes[..]),
            _ => None,
        })
    }

    /// One of some words; the first if it is absent.
    pub fn choice(&self, name: &str, words: &[&'static str]) -> Decoded<&'static str> {
        let known = |attribute: &Attribute| words.iter().copied().find(|&word| attribute.as_str() == Some(word));
        self.decoded((name, &format!("one of {words:?}")), words.first().copied(), known)
    }

    /// Empty if it is absent.
    pub fn integers(&self, name: &str) -> Decoded<Vec<i64>> {
        let decode = |attribute: &Attribute| attribute.as_array()?.iter().map(Attribute::as_integer).collect();
        self.decoded((name, "a list of integers"), Some(Vec::new()), decode)
    }

    /// Empty if it is absent.
    pub fn floats(&self, name: &str) -> Decoded<Vec<f64>> {
        let decode = |attribute: &Attribute| attribute.as_array()?.iter().map(Attribute::as_float).collect();
        self.decoded((name, "a list of floats"), Some(Vec::new()), decode)
    }

    /// A `#tf_type.shape`, which is `None` if even its rank is unknown.
    pub fn shape(&self, name: &str) -> Decoded<Option<Shape>> {
        self.decoded((name, "a shape"), Some(None), |attribute| {
            let Attribute::Opaque(text) = attribute else { return None };
            let size = |size: &str| if size == "?" { Some(DYNAMIC) } else { size.parse().ok() };
            match text.strip_prefix("#tf_type.shape<")?.strip_suffix('>')?.trim() {
                "*" => Some(None),
                sizes => sizes.split_terminator('x').map(size).collect::<Option<_>>().map(Some),
            }
        })
    }

    /// The declared element type of a result.
    pub fn element(&self, result: usize) -> Decoded<ElementType> {
        let element = self.results.get(result).and_then(Type::element);
        element.ok_or_else(|| Diagnostic::invalid(format!("expected a tensor as result {result}")))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Call<'e> {
    pub out: &'e Emitter,
    pub site: &'e Site,
    pub operands: &'e [Val<'e>],
}

impl std::ops::Deref for Call<'_> {
    type Target = Site;

    fn deref(&self) -> &Site {
        self.site
    }
}

impl<'e> Call<'e> {
    /// Exactly `N` operands.
    pub fn args<const N: usize>(self) -> Outcome<[Val<'e>; N]> {
        self.operands.try_into().or_else(|_| invalid(format!("expected {N} operands, found {}", self.operands.len())))
    }

    /// The only operand.
    pub fn arg(self) -> Outcome<Val<'e>> {
        Ok(self.args::<1>()?[0])
    }

    /// One operand or more.
    pub fn list(self) -> Outcome<&'e [Val<'e>]> {
        if self.operands.is_empty() { invalid("expected at least one operand") } else { Ok(self.operands) }
    }
}

/// A dimension that may be counted from the end.
pub(super) fn axis(axis: i64, rank: usize) -> Outcome<usize> {
    match usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }) {
        Ok(axis) if axis < rank => Ok(axis),
        _ => invalid(format!("expected an axis in [-{rank}, {rank}), found {axis}")),
    }
}

pub(super) fn size(size: i64) -> Outcome<usize> {
    match usize::try_from(size) {
        Ok(size) if size <= MAX_ELEMENTS => Ok(size),
        _ => invalid(format!("expected a size from 0 to {MAX_ELEMENTS}, found {size}")),
    }
}

pub(super) fn sizes(sizes: &[i64]) -> Outcome<Shape> {
    let dims: Shape = sizes.iter().map(|&each| size(each)).collect::<Outcome<_>>()?;
    let count = dims.iter().fold(1usize, |count, &size| count.saturating_mul(size.max(1)));
    if dims.len() > limits::RANK || count > MAX_ELEMENTS {
        return Err(Diagnostic::limit(format!("the shape {sizes:?} is too large")).into());
    }
    Ok(dims)
}

impl<'e> Val<'e> {
    /// The elements, which have to be known.
    pub(crate) fn tensor(self) -> Outcome<Tensor> {
        let literal = self.literal().ok_or(Stop::NeedsValue)?;
        require_room(self.element(), &self.dims())?;
        Ok(literal.expanded())
    }

    /// Itself, if `test` accepts its element type.
    pub(super) fn of(self, what: &str, test: fn(ElementType) -> bool) -> Outcome<Self> {
        if test(self.element()) { Ok(self) } else { invalid(format!("expected {what}, found {}", self.ty())) }
    }

    pub(crate) fn whole(self) -> Outcome<Self> {
        self.of("integers", ElementType::is_integer)
    }

    pub(crate) fn floating(self) -> Outcome<Self> {
        self.of("floats", ElementType::is_float)
    }

    pub(super) fn real(self) -> Outcome<Self> {
        self.of("integers or floats", |element| element.is_integer() || element.is_float())
    }

    pub(crate) fn text(self) -> Outcome<Self> {
        self.of("strings", |element| element == ElementType::String)
    }

    pub(crate) fn ints(self) -> Outcome<Vec<i64>> {
        let tensor = self.whole()?.tensor()?;
        Ok((0..tensor.len()).map(|at| tensor.integer(at) as i64).collect())
    }

    /// The one element, as a scalar.
    pub(crate) fn single(self) -> Outcome<Self> {
        if self.count() == 1 {
            Ok(self.reshape(&[]))
        } else {
            invalid(format!("expected a scalar, found {}", self.ty()))
        }
    }

    pub(crate) fn int(self) -> Outcome<i64> {
        Ok(self.single()?.ints()?[0])
    }

    pub(super) fn as_size(self) -> Outcome<usize> {
        size(self.int()?)
    }

    pub(crate) fn as_shape(self) -> Outcome<Shape> {
        sizes(&self.ints()?)
    }

    /// The dimension of `of` that this names.
    pub(super) fn as_axis(self, of: Self) -> Outcome<usize> {
        axis(self.int()?, of.rank())
    }

    /// The distinct dimensions of `of` that this names, in order.
    pub(super) fn as_axes(self, of: Self) -> Outcome<Shape> {
        let mut axes: Shape = self.ints()?.into_iter().map(|each| axis(each, of.rank())).collect::<Outcome<_>>()?;
        axes.sort_unstable();
        axes.dedup();
        Ok(axes)
    }

    /// The sizes of a tensor of exactly `N` dimensions.
    pub(crate) fn ranked<const N: usize>(self) -> Outcome<[usize; N]> {
        self.dims()[..].try_into().or_else(|_| invalid(format!("expected {N} dimensions, found {}", self.ty())))
    }

    /// The sizes before the last `N`, and the last `N`.
    pub(crate) fn trailing<const N: usize>(self) -> Outcome<(Shape, [usize; N])> {
        match self.dims().split_last_chunk() {
            Some((leading, last)) => Ok((Shape::from_slice(leading), *last)),
            None => invalid(format!("expected at least {N} dimensions, found {}", self.ty())),
        }
    }

    /// Itself, if it has this shape.
    pub(crate) fn shaped(self, dims: &[usize]) -> Outcome<Self> {
        if *self.dims() == *dims { Ok(self) } else { invalid(format!("expected shape {dims:?}, found {}", self.ty())) }
    }

    /// Element `index` of a vector. It is a constant if it was one before the vector was put together.
    pub(crate) fn component(self, index: usize) -> Self {
        let (mut vector, mut index) = (self, index);
        loop {
            let parts = {
                let module = self.out.module();
                let op = module.producer(vector.id).map(|op| &module[op]);
                op.filter(|op| matches!(op.kind, tandem_ir::OpKind::Concatenate { .. })).map(|op| op.operands.clone())
            };
            let Some(parts) = parts.filter(|_| index < vector.count()) else { return vector.at(0, index) };
            for part in self.out.vals(&parts) {
                vector = part;
                if index < part.count() {
                    break;
                }
                index -= part.count();
            }
        }
    }
}
