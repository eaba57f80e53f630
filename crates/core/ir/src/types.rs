//! The types of values.

use std::{fmt, sync::Arc};

use crate::{ElementType, Shape, Symbol, Tensor};

/// The size of a dimension that is known only at run time.
pub const DYNAMIC: usize = usize::MAX;

/// A type; cheap to clone.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Type(Arc<TypeKind>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TypeKind {
    Tensor(TensorType),
    Token,
    Tuple(Vec<Type>),
    /// A bare element type, as in `1 : i32`.
    Scalar(Scalar),
    /// Any other type, as written.
    Opaque(Symbol),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorType {
    /// `None` if even the rank is unknown.
    pub shape: Option<Shape>,
    pub scalar: Scalar,
    /// What follows the element type, such as bounds, as written.
    pub encoding: Option<Symbol>,
}

/// What a tensor type holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Plain(ElementType),
    Quantized(Arc<Quantization>),
    /// As written: `index`, a resource or a variant, say.
    Opaque(Symbol),
}

/// `!quant.uniform`: an integer `q` stands for `(q - zero_point) * scale`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Quantization {
    pub storage: ElementType,
    /// Set if it was written; otherwise the whole range of `storage`.
    pub range: Option<(i64, i64)>,
    pub expressed: ElementType,
    /// The dimension along which the parameters vary, if they do.
    pub dimension: Option<usize>,
    /// Bits of `f64`s, so that types can be hashed.
    pub scales: Vec<u64>,
    pub zero_points: Vec<i64>,
}

impl Type {
    pub fn new(kind: TypeKind) -> Self {
        Self(Arc::new(kind))
    }

    pub fn tensor(element: ElementType, dims: &[usize]) -> Self {
        let shape = Some(Shape::from_slice(dims));
        Self::new(TypeKind::Tensor(TensorType { shape, scalar: Scalar::Plain(element), encoding: None }))
    }

    pub fn of(tensor: &Tensor) -> Self {
        Self::tensor(tensor.element(), tensor.shape())
    }

    pub fn token() -> Self {
        Self::new(TypeKind::Token)
    }

    #[inline]
    pub fn kind(&self) -> &TypeKind {
        &self.0
    }

    pub fn is_token(&self) -> bool {
        matches!(*self.0, TypeKind::Token)
    }

    #[inline]
    pub fn as_tensor(&self) -> Option<&TensorType> {
        match &*self.0 {
            TypeKind::Tensor(tensor) => Some(tensor),
            _ => None,
        }
    }

    /// The element type of a tensor that is neither quantized nor opaque.
    #[inline]
    pub fn element(&self) -> Option<ElementType> {
        match self.as_tensor()?.scalar {
            Scalar::Plain(element) => Some(element),
            _ => None,
        }
    }

    /// The sizes of a ranked tensor, some of which may be [`DYNAMIC`].
    #[inline]
    pub fn dims(&self) -> Option<&[usize]> {
        self.as_tensor()?.shape.as_deref()
    }

    /// The sizes of a tensor, if all are known.
    #[inline]
    pub fn static_dims(&self) -> Option<&[usize]> {
        self.dims().filter(|dims| !dims.contains(&DYNAMIC))
    }

    /// The number of elements, if known. Saturates.
    pub fn count(&self) -> Option<usize> {
        Some(self.static_dims()?.iter().fold(1, |count, &size| count.saturating_mul(size)))
    }

    /// The unpadded size, if known. Saturates.
    pub fn bytes(&self) -> Option<usize> {
        let element = match &self.as_tensor()?.scalar {
            Scalar::Plain(element) => *element,
            Scalar::Quantized(quantization) => quantization.storage,
            Scalar::Opaque(_) => return None,
        };
        Some(self.count()?.saturating_mul(element.size()))
    }

    /// Whether a tensor can be a value of this type.
    #[inline]
    pub fn admits(&self, tensor: &Tensor) -> bool {
        self.allows(tensor.element(), tensor.shape())
    }

    /// Whether a tensor of a type with a known shape can be a value of this type.
    pub fn covers(&self, other: &Self) -> bool {
        other.element().zip(other.static_dims()).is_some_and(|(element, shape)| self.allows(element, shape))
    }

    #[inline]
    fn allows(&self, element: ElementType, shape: &[usize]) -> bool {
        let fits =
            |dims: &[usize]| dims.len() == shape.len() && dims.iter().zip(shape).all(|(&a, &b)| a == b || a == DYNAMIC);
        self.element() == Some(element) && self.dims().is_none_or(fits)
    }
}

/// As in MLIR text.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            TypeKind::Tensor(TensorType { shape, scalar, encoding }) => {
                f.write_str(if shape.is_some() { "tensor<" } else { "tensor<*x" })?;
                for &size in shape.iter().flatten() {
                    if size == DYNAMIC { f.write_str("?x")? } else { write!(f, "{size}x")? }
                }
                write!(f, "{scalar}")?;
                encoding.iter().try_for_each(|encoding| write!(f, ", {encoding}"))?;
                f.write_str(">")
            }
            TypeKind::Token => f.write_str("!stablehlo.token"),
            TypeKind::Tuple(members) => {
                write!(f, "tuple<{}>", members.iter().map(Type::to_string).collect::<Vec<_>>().join(", "))
            }
            TypeKind::Scalar(scalar) => scalar.fmt(f),
            TypeKind::Opaque(text) => f.write_str(text),
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain(element) => element.fmt(f),
            Self::Opaque(text) => f.write_str(text),
            Self::Quantized(quantization) => quantization.fmt(f),
        }
    }
}

impl fmt::Display for Quantization {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "!quant.uniform<{}", self.storage.name().replace("ui", "u"))?;
        self.range.iter().try_for_each(|(min, max)| write!(f, "<{min}:{max}>"))?;
        let pairs = self.scales.iter().zip(&self.zero_points);
        let pairs: Vec<_> = pairs.map(|(&scale, zero)| format!("{:.17e}:{zero}", f64::from_bits(scale))).collect();
        match self.dimension {
            Some(dimension) => write!(f, ":{}:{dimension}, {{{}}}>", self.expressed, pairs.join(",")),
            None => write!(f, ":{}, {}>", self.expressed, pairs.join(",")),
        }
    }
}
