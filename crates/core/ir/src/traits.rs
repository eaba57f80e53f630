//! What passes may ask about an op without knowing which op it is.

use crate::op::{Binary, ShardingOp, Unary};
use crate::{Module, OpId, OpKind, Side};

/// Whether two machines are sure to compute the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Exactness {
    /// They are not.
    Inexact,
    /// Integer or boolean arithmetic that is fully defined.
    Arithmetic,
    /// Integer division: exact if the second operand holds no 0 and no -1.
    Division,
    /// Moves, selects or makes elements without computing on them, so exact at any type.
    Movement,
    /// Result i is operand i.
    Identity,
}

/// The properties of one op, apart from what its regions and callees hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Traits {
    /// It must run even if unused, and in order with the other effects of its side.
    pub has_effect: bool,
    /// It may fail or be observed, so it is never repeated, merged or moved out of its branch or loop.
    pub can_fail: bool,
    pub exactness: Exactness,
    /// The only side that can run it.
    pub only_on: Option<Side>,
    /// A result's shape depends on the operands' elements.
    pub data_dependent_shape: bool,
}

impl Traits {
    pub const PURE: Self = Self {
        has_effect: false,
        can_fail: false,
        exactness: Exactness::Inexact,
        only_on: None,
        data_dependent_shape: false,
    };

    /// An unknown op may do anything.
    pub const UNKNOWN: Self = Self { has_effect: true, can_fail: true, ..Self::PURE };

    pub const fn exact(exactness: Exactness) -> Self {
        Self { exactness, ..Self::PURE }
    }

    pub const fn on(self, side: Side) -> Self {
        Self { only_on: Some(side), ..self }
    }
}

impl Module {
    #[deny(clippy::wildcard_enum_match_arm)]
    pub fn traits(&self, id: OpId) -> Traits {
        use OpKind as K;
        let op = &self[id];
        let on_integers = |exactness: Exactness| {
            let whole =
                |value| self.ty(value).element().is_some_and(|e| e.is_integer() || e == crate::ElementType::Bool);
            if op.operands.iter().chain(&op.results).copied().all(whole) {
                Traits::exact(exactness)
            } else {
                Traits::PURE
            }
        };
        match &op.kind {
            K::Opaque(opaque) => opaque.traits,
            K::Native(native) => native.traits,
            K::Constant(_) | K::BroadcastInDim { .. } | K::Reshape | K::Transpose { .. } | K::Slice(_) => MOVEMENT,
            K::Concatenate { .. } | K::Pad(_) | K::Reverse { .. } | K::Select | K::Gather(_) => MOVEMENT,
            K::DynamicSlice { .. } | K::DynamicUpdateSlice | K::Tuple | K::GetTupleElement { .. } => MOVEMENT,
            K::Convert if self.ty(op.operands[0]) == self.ty(op.results[0]) => Traits::exact(Exactness::Identity),
            K::Sharding(ShardingOp::Group(_)) => Traits::UNKNOWN,
            K::Sharding(_) => Traits::exact(Exactness::Identity),
            K::Binary(Binary::Divide | Binary::Remainder) => on_integers(Exactness::Division),
            K::Binary(Binary::Power) => Traits::PURE,
            K::Unary(Unary::Abs | Unary::Negate | Unary::Not | Unary::Sign | Unary::Square) => on_integers(ARITHMETIC),
            K::Unary(Unary::Popcnt | Unary::CountLeadingZeros) | K::Binary(_) | K::Clamp => on_integers(ARITHMETIC),
            K::Compare(..) | K::Convert | K::BitcastConvert | K::Iota { .. } => on_integers(ARITHMETIC),
            K::Collective(_) => Traits::UNKNOWN.on(Side::Device),
            K::ReplicaId | K::PartitionId => Traits::PURE.on(Side::Device),
            K::CustomCall(call) => Traits { has_effect: call.has_side_effect, ..Traits::UNKNOWN },
            K::HostCall(call) => Traits { has_effect: call.has_effect, ..Traits::UNKNOWN }.on(Side::Host),
            K::Rng(_) | K::Infeed { .. } | K::Outfeed { .. } | K::ChannelSend(_) | K::ChannelRecv(_) => Traits::UNKNOWN,
            K::Send { .. } | K::Recv { .. } | K::Launch { .. } | K::Join | K::Tick { .. } => Traits::UNKNOWN,
            K::Unary(_) | K::ReducePrecision { .. } | K::UniformQuantize | K::UniformDequantize => Traits::PURE,
            K::GetDimensionSize { .. } | K::DynamicIota { .. } | K::DynamicBroadcastInDim { .. } => Traits::PURE,
            K::DynamicReshape | K::DynamicPad | K::RealDynamicSlice | K::DynamicGather(_) => Traits::PURE,
            K::DotGeneral(_) | K::RaggedDot(_) | K::Convolution(_) | K::DynamicConv(_) => Traits::PURE,
            K::Fft { .. } | K::Cholesky { .. } | K::TriangularSolve(_) | K::TopK { .. } => Traits::PURE,
            K::BatchNormInference(_) | K::BatchNormTraining(_) | K::BatchNormGrad(_) => Traits::PURE,
            K::RngBitGenerator(_) | K::OptimizationBarrier | K::CreateToken | K::AfterAll | K::Mesh(_) => Traits::PURE,
            // These do nothing but run their regions or callees.
            K::Map { .. } | K::Scatter(_) | K::Reduce { .. } | K::ReduceWindow(_) => Traits::PURE,
            K::SelectAndScatter(_) | K::Sort { .. } | K::AsyncStart | K::AsyncDone => Traits::PURE,
            K::While | K::If | K::Case | K::Call { .. } | K::Composite(_) => Traits::PURE,
            K::ManualComputation(_) | K::Cluster { .. } | K::Replicate { .. } => Traits::PURE,
        }
    }
}

const MOVEMENT: Traits = Traits::exact(Exactness::Movement);
const ARITHMETIC: Exactness = Exactness::Arithmetic;
