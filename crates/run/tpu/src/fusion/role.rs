//! How each op takes part in fusion.

use tandem_ir::OpKind;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// Only re-indexes or makes up elements.
    View,
    Elementwise,
    /// A kernel has room for one.
    Product,
    /// Takes in what feeds it, but its own results are written out.
    Consumer,
    Alone,
}

#[deny(clippy::wildcard_enum_match_arm)]
pub(crate) fn role(kind: &OpKind) -> Role {
    use OpKind as K;
    match kind {
        K::Constant(literal) if literal.is_splat() => Role::View,
        K::Iota { .. } | K::BroadcastInDim { .. } | K::Reshape | K::Transpose { .. } | K::Reverse { .. } => Role::View,
        K::Slice(_) | K::DynamicSlice { .. } => Role::View,
        K::Unary(_) | K::Binary(_) | K::Compare(..) | K::Select | K::Clamp | K::Convert => Role::Elementwise,
        K::BitcastConvert | K::ReducePrecision { .. } | K::Pad(_) | K::Concatenate { .. } => Role::Elementwise,
        K::DotGeneral(_) | K::Convolution(_) => Role::Product,
        K::Reduce { .. } | K::ReduceWindow(_) | K::DynamicUpdateSlice => Role::Consumer,
        K::Constant(_) | K::UniformQuantize | K::UniformDequantize | K::Map { .. } | K::Gather(_) => Role::Alone,
        K::Scatter(_) | K::SelectAndScatter(_) | K::Sort { .. } | K::TopK { .. } | K::RaggedDot(_) => Role::Alone,
        K::GetDimensionSize { .. } | K::DynamicIota { .. } | K::DynamicBroadcastInDim { .. } => Role::Alone,
        K::DynamicReshape | K::DynamicPad | K::RealDynamicSlice | K::DynamicGather(_) | K::DynamicConv(_) => {
            Role::Alone
        }
        K::Fft { .. } | K::Cholesky { .. } | K::TriangularSolve(_) | K::Rng(_) | K::RngBitGenerator(_) => Role::Alone,
        K::BatchNormInference(_) | K::BatchNormTraining(_) | K::BatchNormGrad(_) => Role::Alone,
        K::While | K::If | K::Case | K::Call { .. } | K::Composite(_) | K::OptimizationBarrier => Role::Alone,
        K::AsyncStart | K::AsyncDone | K::Tuple | K::GetTupleElement { .. } | K::CustomCall(_) => Role::Alone,
        K::CreateToken | K::AfterAll | K::Infeed { .. } | K::Outfeed { .. } | K::ChannelSend(_) => Role::Alone,
        K::ChannelRecv(_) | K::ReplicaId | K::PartitionId | K::Collective(_) | K::Mesh(_) => Role::Alone,
        K::Sharding(_) => Role::Alone,
        K::ManualComputation(_) | K::Cluster { .. } | K::Replicate { .. } | K::Launch { .. } | K::Join => Role::Alone,
        K::Send { .. } | K::Recv { .. } | K::HostCall(_) | K::Tick { .. } | K::Native(_) | K::Opaque(_) => Role::Alone,
    }
}
