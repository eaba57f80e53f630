//! What the partitioner may assume about a TensorFlow op, from its name and its types.

mod table;
mod tflite;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use tandem_ir::{ElementType, Exactness, Module, Scalar, Side, Traits, ValueId};

use super::types;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Broadcasts its operands, and is exact on integers.
    IntegerElementwise,
    /// Broadcasts its operands, and divides.
    Division,
    /// Broadcasts its operands, and rounds or is not defined for all of them.
    Elementwise,
    /// Exact on integers.
    Integer,
    Movement,
    /// Picks elements of its first operand, and fails on an index out of range.
    Indexing,
    Identity,
    Pure,
    /// Pure, but refuses some values.
    Fallible,
    DataDependent,
    /// Draws from hidden state.
    Random,
    Effect,
    /// Talks to other replicas or to the chip's queues.
    Device,
    HostPure,
    HostEffect,
    Unknown,
}

fn by_name(table: &[(Class, &'static str)]) -> FxHashMap<&'static str, Class> {
    table.iter().flat_map(|&(class, names)| names.split(' ').map(move |name| (name, class))).collect()
}

impl Class {
    pub fn of(name: &str) -> Self {
        static BY_NAME: LazyLock<FxHashMap<&str, Class>> = LazyLock::new(|| by_name(table::TABLE));
        static OF_TFLITE: LazyLock<FxHashMap<&str, Class>> = LazyLock::new(|| by_name(tflite::TABLE));
        let Some(name) = name.strip_prefix("tf.") else {
            return name.strip_prefix("tfl.").and_then(|name| OF_TFLITE.get(name).copied()).unwrap_or(Self::Unknown);
        };
        let made_for_xla = || name.trim_start_matches('_').starts_with("Xla") || name.contains("TPU");
        BY_NAME.get(name).copied().unwrap_or_else(|| if made_for_xla() { Self::Effect } else { Self::Unknown })
    }

    pub fn broadcasts(self) -> bool {
        matches!(self, Self::IntegerElementwise | Self::Division | Self::Elementwise)
    }

    /// Whether TensorFlow runs ops of this class in program order, even if they share no resource.
    pub fn is_ordered(self) -> bool {
        matches!(self, Self::Effect | Self::HostEffect | Self::Unknown)
    }

    /// Of an op of this class with these operands and results. Under soft placement the host takes unknown ops,
    /// since TensorFlow has no XLA kernel for them.
    #[deny(clippy::wildcard_enum_match_arm)]
    pub fn traits(self, module: &Module, operands: &[ValueId], results: &[ValueId], soft_placement: bool) -> Traits {
        const FALLIBLE: Traits = Traits { can_fail: true, ..Traits::PURE };
        let (mut whole, mut plain, mut strings) = (true, true, false);
        for ty in operands.iter().chain(results).map(|&value| module.ty(value)) {
            match ty.as_tensor().map(|tensor| &tensor.scalar) {
                Some(&Scalar::Plain(element)) => {
                    whole &= element.is_integer() || element == ElementType::Bool;
                    strings |= element == ElementType::String;
                }
                _ if types::is_resource(ty) => return Traits::UNKNOWN.on(Side::Host),
                _ => (whole, plain) = (false, false),
            }
        }
        let traits = match self {
            Self::IntegerElementwise | Self::Integer if whole => Traits::exact(Exactness::Arithmetic),
            // TensorFlow's kernels fail on a division by zero.
            Self::Division if whole => {
                let divisor = operands.get(1).and_then(|&divisor| module.constant(divisor));
                let is_safe = divisor.is_some_and(|it| (0..it.data.len()).all(|at| it.data.integer(at) != 0));
                Traits { can_fail: !is_safe, ..Traits::exact(Exactness::Division) }
            }
            Self::Movement if plain => Traits::exact(Exactness::Movement),
            Self::Identity if plain => Traits::exact(Exactness::Identity),
            Self::Indexing => {
                let fixed = operands.iter().skip(1).all(|&index| module.constant(index).is_some());
                Traits { can_fail: !fixed, ..Traits::exact(Exactness::Movement) }
            }
            Self::Fallible => FALLIBLE,
            Self::DataDependent => Traits { data_dependent_shape: true, ..Traits::PURE },
            Self::Device => Traits::UNKNOWN.on(Side::Device),
            Self::HostPure => FALLIBLE.on(Side::Host),
            Self::HostEffect => Traits::UNKNOWN.on(Side::Host),
            Self::Unknown if soft_placement => Traits::UNKNOWN.on(Side::Host),
            Self::Random | Self::Effect | Self::Unknown => Traits::UNKNOWN,
            Self::IntegerElementwise | Self::Integer | Self::Division | Self::Movement | Self::Identity => Traits::PURE,
            Self::Elementwise | Self::Pure => Traits::PURE,
        };
        if strings { traits.on(Side::Host) } else { traits }
    }
}
