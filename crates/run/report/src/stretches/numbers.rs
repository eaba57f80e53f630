//! The kind of numbers that an op of a model computes in, which TFLite calls its inference type.

use tandem_ir::{ElementType, Module, Op, ValueId};

/// Of two that share a stretch, the later names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Numbers {
    /// Counters, shapes and the like, which join any stretch.
    Other,
    Float,
    /// Floats that are stored in 16 bits.
    F16,
    /// Floats, with quantized weights.
    Hybrid,
    Int8,
    Uint8,
    Int16,
}

impl Numbers {
    /// A conversion from floats or to them counts as float.
    pub(super) fn of(module: &Module, op: &Op) -> Self {
        let values = || op.operands.iter().chain(&op.results).copied().enumerate();
        let element = |value: ValueId| module.ty(value).element();
        if values().any(|(_, value)| element(value).is_some_and(|it| it.is_float() || it.is_complex())) {
            let makers = op.operands.iter().filter_map(|&operand| module.producer(operand)).map(|id| &module[id]);
            let widened = makers.filter(|maker| maker.kind.name() == "tfl.dequantize");
            return widened.chain([op]).map(|op| Self::of_floats(module, op)).max().unwrap_or(Self::Float);
        }
        let quantized = values().filter(|&(at, _)| op.attributes.quantization(at).is_some());
        match quantized.last().and_then(|(_, value)| element(value)) {
            Some(ElementType::I8) => Self::Int8,
            Some(ElementType::U8) => Self::Uint8,
            Some(ElementType::I16) => Self::Int16,
            _ => Self::Other,
        }
    }

    fn of_floats(module: &Module, op: &Op) -> Self {
        let of_operand = |(at, &operand): (usize, &ValueId)| match module.ty(operand).element() {
            Some(ElementType::F16) => Self::F16,
            _ if module.constant(operand).is_some() && op.attributes.quantization(at).is_some() => Self::Hybrid,
            _ => Self::Float,
        };
        op.operands.iter().enumerate().map(of_operand).max().unwrap_or(Self::Float)
    }

    /// Of a stretch with ops of both kinds, if they can share one. Floats can, however their weights are stored.
    pub(super) fn with(self, other: Self) -> Option<Self> {
        let (first, last) = (self.min(other), self.max(other));
        (first == Self::Other || first == last || last <= Self::Hybrid).then_some(last)
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Other => "other",
            Self::Float => "float",
            Self::F16 => "f16",
            Self::Hybrid => "hybrid",
            Self::Int8 => "int8",
            Self::Uint8 => "uint8",
            Self::Int16 => "int16",
        }
    }
}
