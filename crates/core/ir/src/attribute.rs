//! Constant data on ops, kept as written unless an [`OpKind`](crate::OpKind) decodes it.

use std::sync::Arc;

use crate::op::{Sharding, ShardingRule};
use crate::{ElementType, Quantization, Scalar, Side, Symbol, Tensor, Type, TypeKind};

/// A constant tensor. A splat stays unexpanded.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Literal {
    pub ty: Type,
    /// The whole tensor, or a scalar that every element equals. Quantized types hold their storage, `index` holds i64.
    pub data: Tensor,
}

impl Literal {
    pub fn new(data: Tensor) -> Self {
        Self { ty: Type::of(&data), data }
    }

    pub fn splat(scalar: Tensor, dims: &[usize]) -> Self {
        Self { ty: Type::tensor(scalar.element(), dims), data: scalar }
    }

    pub fn is_splat(&self) -> bool {
        self.data.len() == 1
    }

    /// The whole tensor.
    pub fn expanded(&self) -> Tensor {
        let (dims, count) = (self.ty.dims().unwrap_or_default(), self.ty.count().unwrap_or(1));
        if self.data.len() == count {
            return self.data.clone().reshaped(dims);
        }
        if self.data.element() == ElementType::String {
            return Tensor::from_strings(dims, vec![self.data.strings()[0].clone(); count]);
        }
        let (mut whole, scalar) = (Tensor::zeros(self.data.element(), dims), self.data.bytes());
        if scalar.iter().any(|&byte| byte != 0) {
            whole.bytes_mut().chunks_exact_mut(scalar.len()).for_each(|slot| slot.copy_from_slice(scalar));
        }
        whole
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Attribute {
    Unit,
    Bool(bool),
    /// The value (a `ui64` wraps) and its type, if one was written.
    Integer(i64, Option<Type>),
    /// The bits of an `f64`, and the type.
    Float(u64, ElementType),
    /// Not always UTF-8: serialised protos travel in strings.
    String(Arc<[u8]>),
    /// `@name`
    Symbol(Symbol),
    Array(Arc<[Attribute]>),
    Dictionary(Attributes),
    /// `dense<...>`
    Dense(Arc<Literal>),
    /// `array<i64: ...>`, as a vector.
    DenseArray(Arc<Tensor>),
    Type(Type),
    Sharding(Arc<Sharding>),
    /// One for each result of an op.
    Shardings(Arc<[Sharding]>),
    ShardingRule(Arc<ShardingRule>),
    /// Any other attribute, as written.
    Opaque(Symbol),
}

impl Attribute {
    pub fn string(text: &str) -> Self {
        Self::String(text.as_bytes().into())
    }

    pub fn integer(value: i64, element: ElementType) -> Self {
        Self::Integer(value, Some(Type::new(TypeKind::Scalar(Scalar::Plain(element)))))
    }

    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(value) => Some(*value),
            Self::Unit => Some(true),
            _ => None,
        }
    }

    pub fn as_integer(&self) -> Option<i64> {
        match self {
            Self::Integer(value, _) => Some(*value),
            _ => None,
        }
    }

    pub fn as_float(&self) -> Option<f64> {
        match self {
            Self::Float(bits, _) => Some(f64::from_bits(*bits)),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(bytes) => std::str::from_utf8(bytes).ok(),
            _ => None,
        }
    }

    pub fn as_symbol(&self) -> Option<&Symbol> {
        match self {
            Self::Symbol(name) => Some(name),
            _ => None,
        }
    }

    pub fn as_array(&self) -> Option<&[Attribute]> {
        match self {
            Self::Array(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_shardings(&self) -> Option<&[Sharding]> {
        match self {
            Self::Sharding(one) => Some(std::slice::from_ref(one)),
            Self::Shardings(each) => Some(each),
            _ => None,
        }
    }

    pub fn as_dictionary(&self) -> Option<&Attributes> {
        match self {
            Self::Dictionary(entries) => Some(entries),
            _ => None,
        }
    }
}

/// Named attributes, sorted by name as MLIR prints them; cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attributes(Option<Arc<Vec<(Symbol, Attribute)>>>);

impl Attributes {
    /// On an identity: text that tells the user what an importer made of the op that it stands for.
    pub const NOTE: &str = "tandem.note";
    /// On an op of a split: a fault that only the dialect's importer could see, for the checker to report.
    pub const FAULT: &str = "tandem.fault";
    /// On a function's argument: the name that the framework recorded.
    pub const NAME: &str = "tandem.name";
    /// On an identity: whose memory its result is in.
    pub const MEMORY: &str = "tandem.memory";
    /// On the device's send or receive of sharded tensors: the bytes that cross one chip's link to the host. On a launch
    /// or a join: those of its tensors that have to be copied.
    pub const LINK_BYTES: &str = "tandem.link_bytes";
    /// On a device half, in bytes: the chip's memory for messages under way to it and from it, and the arguments that
    /// the host reads from it after the launch.
    pub const STAGING: [&str; 3] = ["tandem.inbound_bytes", "tandem.outbound_bytes", "tandem.argument_bytes"];
    /// On an op whose tensors hold quantized numbers as plain integers: a `!quant.uniform` or `unit` for each operand,
    /// and then for each result.
    pub const QUANTIZATION: &str = "quantization";
    /// On a function's argument with an open shape: the type to assume where no input gives one.
    pub const USUAL_TYPE: &str = "tandem.usual_type";

    #[inline]
    pub fn entries(&self) -> &[(Symbol, Attribute)] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    #[inline]
    pub fn get(&self, name: &str) -> Option<&Attribute> {
        self.entries().iter().find(|(key, _)| **key == *name).map(|(_, value)| value)
    }

    /// See [`Attributes::LINK_BYTES`].
    pub fn link_bytes(&self) -> Option<u64> {
        self.bytes(Self::LINK_BYTES)
    }

    pub fn bytes(&self, name: &str) -> Option<u64> {
        self.get(name)?.as_integer()?.try_into().ok()
    }

    pub fn set_bytes(&mut self, name: &str, bytes: u64) {
        self.set(name, Attribute::integer(bytes.try_into().unwrap_or(i64::MAX), ElementType::I64));
    }

    /// See [`Attributes::MEMORY`].
    #[inline]
    pub fn memory(&self) -> Option<Side> {
        match self.get(Self::MEMORY)?.as_str()? {
            "host" => Some(Side::Host),
            "device" => Some(Side::Device),
            _ => None,
        }
    }

    /// The value of [`Attributes::MEMORY`] for a side.
    pub fn memory_of(side: Side) -> Attribute {
        Attribute::string(&side.to_string())
    }

    /// See [`Attributes::QUANTIZATION`]. An op's results are numbered on from its operands.
    pub fn quantization(&self, position: usize) -> Option<&Quantization> {
        let Attribute::Type(ty) = self.get(Self::QUANTIZATION)?.as_array()?.get(position)? else { return None };
        match ty.kind() {
            TypeKind::Scalar(Scalar::Quantized(quantization)) => Some(quantization),
            _ => None,
        }
    }

    pub fn set(&mut self, name: &str, value: Attribute) {
        let entries = Arc::make_mut(self.0.get_or_insert_default());
        match entries.binary_search_by(|(key, _)| (**key).cmp(name)) {
            Ok(at) => entries[at].1 = value,
            Err(at) => entries.insert(at, (name.into(), value)),
        }
    }

    pub fn with(mut self, name: &str, value: Attribute) -> Self {
        self.set(name, value);
        self
    }

    pub fn remove(&mut self, name: &str) -> Option<Attribute> {
        let at = self.entries().iter().position(|(key, _)| **key == *name)?;
        let (_, value) = Arc::make_mut(self.0.as_mut()?).remove(at);
        self.0.take_if(|entries| entries.is_empty());
        Some(value)
    }

    /// Equal for clones of one dictionary, so a pass can rewrite each distinct dictionary once.
    #[inline]
    pub fn identity(&self) -> usize {
        self.0.as_ref().map_or(0, |entries| Arc::as_ptr(entries).addr())
    }
}

impl FromIterator<(Symbol, Attribute)> for Attributes {
    fn from_iter<I: IntoIterator<Item = (Symbol, Attribute)>>(entries: I) -> Self {
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        Self((!entries.is_empty()).then(|| Arc::new(entries)))
    }
}
