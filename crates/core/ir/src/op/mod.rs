//! Every op that tandem understands, with its attributes decoded.
//!
//! Operands, results and regions are in the order of the StableHLO specification.

mod annotation;
mod calls;
mod elementwise;
mod mesh;
mod parallel;
mod sharding;
mod structured;

use std::sync::Arc;

pub use annotation::Annotation;
pub use calls::*;
pub use elementwise::{Binary, CompareType, Direction, Unary};
pub use mesh::{Mesh, Span};
pub use parallel::*;
pub use sharding::*;
pub use structured::*;

use crate::{Literal, Symbol};

/// Dimensions or sizes; shared, to keep an op small.
pub type Dims = Arc<[usize]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum OpKind {
    // Elementwise
    Constant(Arc<Literal>),
    Unary(Unary),
    Binary(Binary),
    Compare(Direction, CompareType),
    Select,
    Clamp,
    Convert,
    BitcastConvert,
    ReducePrecision {
        exponent_bits: u32,
        mantissa_bits: u32,
    },
    UniformQuantize,
    UniformDequantize,
    Map {
        dimensions: Dims,
    },

    // Data movement
    Iota {
        dimension: usize,
    },
    BroadcastInDim {
        dimensions: Dims,
    },
    Reshape,
    Transpose {
        permutation: Dims,
    },
    Reverse {
        dimensions: Dims,
    },
    Slice(Arc<Slice>),
    Concatenate {
        dimension: usize,
    },
    Pad(Arc<Pad>),
    DynamicSlice {
        sizes: Dims,
    },
    DynamicUpdateSlice,
    Gather(Arc<Gather>),
    Scatter(Arc<Scatter>),

    // Shapes that are operands
    GetDimensionSize {
        dimension: usize,
    },
    DynamicIota {
        dimension: usize,
    },
    DynamicBroadcastInDim {
        dimensions: Dims,
    },
    DynamicReshape,
    DynamicPad,
    RealDynamicSlice,
    DynamicGather(Arc<Gather>),
    DynamicConv(Arc<Convolution>),

    // Reductions and linear algebra
    Reduce {
        dimensions: Dims,
    },
    ReduceWindow(Arc<Window>),
    SelectAndScatter(Arc<Window>),
    Sort {
        dimension: usize,
        is_stable: bool,
    },
    TopK {
        k: usize,
    },
    DotGeneral(Arc<Dot>),
    RaggedDot(Arc<RaggedDot>),
    Convolution(Arc<Convolution>),
    Fft {
        kind: FftType,
        length: Dims,
    },
    Cholesky {
        lower: bool,
    },
    TriangularSolve(TriangularSolve),
    BatchNormInference(BatchNorm),
    BatchNormTraining(BatchNorm),
    BatchNormGrad(BatchNorm),
    Rng(RngDistribution),
    RngBitGenerator(RngAlgorithm),

    // Control flow, as StableHLO defines it, whichever dialect it came from
    While,
    If,
    Case,
    Call {
        callee: Symbol,
    },
    Composite(Arc<Composite>),
    OptimizationBarrier,
    AsyncStart,
    AsyncDone,
    Tuple,
    GetTupleElement {
        index: usize,
    },
    CustomCall(Arc<CustomCall>),

    // StableHLO's own communication
    CreateToken,
    AfterAll,
    Infeed {
        config: Symbol,
    },
    Outfeed {
        config: Symbol,
    },
    ChannelSend(Arc<Transfer>),
    ChannelRecv(Arc<Transfer>),
    ReplicaId,
    PartitionId,
    Collective(Arc<Collective>),
    Mesh(Arc<Mesh>),
    ManualComputation(Arc<ManualComputation>),
    Sharding(ShardingOp),

    // The neutral forms, which dialects import to and export from
    /// One device program before it is split. It has no operands: its region captures what it reads.
    Cluster {
        soft_placement: bool,
    },
    /// Runs the region once for each replica. Operands and results come `replicas` at a time, for each of the region's
    /// arguments and results in turn; what it captures is common to all.
    Replicate {
        replicas: usize,
    },
    /// Starts a function of the device half on the operands, and does not wait.
    Launch {
        function: Symbol,
    },
    /// Waits for the function launched last, and gives its results.
    Join,
    /// One message to the other half.
    Send {
        key: Symbol,
    },
    /// One message from the other half.
    Recv {
        key: Symbol,
    },
    HostCall(Arc<HostCall>),
    /// Moves the modelled clock on.
    Tick {
        picoseconds: u64,
    },
    Native(Arc<Native>),
    Opaque(Arc<Opaque>),
}

impl OpKind {
    /// As in MLIR text.
    #[inline]
    pub fn name(&self) -> &str {
        match self {
            Self::Unary(op) => op.name(),
            Self::Binary(op) => op.name(),
            Self::Sharding(op) => op.name(),
            Self::Native(op) => &op.name,
            Self::Opaque(op) => &op.name,
            Self::Collective(op) => match op.kind {
                CollectiveKind::AllGather { .. } => "stablehlo.all_gather",
                CollectiveKind::AllReduce => "stablehlo.all_reduce",
                CollectiveKind::AllToAll { .. } => "stablehlo.all_to_all",
                CollectiveKind::Broadcast => "stablehlo.collective_broadcast",
                CollectiveKind::Permute => "stablehlo.collective_permute",
                CollectiveKind::Reduce => "stablehlo.collective_reduce",
                CollectiveKind::ReduceScatter { .. } => "stablehlo.reduce_scatter",
            },
            Self::Constant(..) => "stablehlo.constant",
            Self::Compare(..) => "stablehlo.compare",
            Self::Select => "stablehlo.select",
            Self::Clamp => "stablehlo.clamp",
            Self::Convert => "stablehlo.convert",
            Self::BitcastConvert => "stablehlo.bitcast_convert",
            Self::ReducePrecision { .. } => "stablehlo.reduce_precision",
            Self::UniformQuantize => "stablehlo.uniform_quantize",
            Self::UniformDequantize => "stablehlo.uniform_dequantize",
            Self::Map { .. } => "stablehlo.map",
            Self::Iota { .. } => "stablehlo.iota",
            Self::BroadcastInDim { .. } => "stablehlo.broadcast_in_dim",
            Self::Reshape => "stablehlo.reshape",
            Self::Transpose { .. } => "stablehlo.transpose",
            Self::Reverse { .. } => "stablehlo.reverse",
            Self::Slice(..) => "stablehlo.slice",
            Self::Concatenate { .. } => "stablehlo.concatenate",
            Self::Pad(..) => "stablehlo.pad",
            Self::DynamicSlice { .. } => "stablehlo.dynamic_slice",
            Self::DynamicUpdateSlice => "stablehlo.dynamic_update_slice",
            Self::Gather(..) => "stablehlo.gather",
            Self::Scatter(..) => "stablehlo.scatter",
            Self::GetDimensionSize { .. } => "stablehlo.get_dimension_size",
            Self::DynamicIota { .. } => "stablehlo.dynamic_iota",
            Self::DynamicBroadcastInDim { .. } => "stablehlo.dynamic_broadcast_in_dim",
            Self::DynamicReshape => "stablehlo.dynamic_reshape",
            Self::DynamicPad => "stablehlo.dynamic_pad",
            Self::RealDynamicSlice => "stablehlo.real_dynamic_slice",
            Self::DynamicGather(..) => "stablehlo.dynamic_gather",
            Self::DynamicConv(..) => "stablehlo.dynamic_conv",
            Self::Reduce { .. } => "stablehlo.reduce",
            Self::ReduceWindow(..) => "stablehlo.reduce_window",
            Self::SelectAndScatter(..) => "stablehlo.select_and_scatter",
            Self::Sort { .. } => "stablehlo.sort",
            Self::TopK { .. } => "chlo.top_k",
            Self::DotGeneral(..) => "stablehlo.dot_general",
            Self::RaggedDot(..) => "chlo.ragged_dot",
            Self::Convolution(..) => "stablehlo.convolution",
            Self::Fft { .. } => "stablehlo.fft",
            Self::Cholesky { .. } => "stablehlo.cholesky",
            Self::TriangularSolve(..) => "stablehlo.triangular_solve",
            Self::BatchNormInference(..) => "stablehlo.batch_norm_inference",
            Self::BatchNormTraining(..) => "stablehlo.batch_norm_training",
            Self::BatchNormGrad(..) => "stablehlo.batch_norm_grad",
            Self::Rng(..) => "stablehlo.rng",
            Self::RngBitGenerator(..) => "stablehlo.rng_bit_generator",
            Self::While => "stablehlo.while",
            Self::If => "stablehlo.if",
            Self::Case => "stablehlo.case",
            Self::Call { .. } => "func.call",
            Self::Composite(..) => "stablehlo.composite",
            Self::OptimizationBarrier => "stablehlo.optimization_barrier",
            Self::AsyncStart => "stablehlo.async_start",
            Self::AsyncDone => "stablehlo.async_done",
            Self::Tuple => "stablehlo.tuple",
            Self::GetTupleElement { .. } => "stablehlo.get_tuple_element",
            Self::CustomCall(..) => "stablehlo.custom_call",
            Self::CreateToken => "stablehlo.create_token",
            Self::AfterAll => "stablehlo.after_all",
            Self::Infeed { .. } => "stablehlo.infeed",
            Self::Outfeed { .. } => "stablehlo.outfeed",
            Self::ChannelSend(..) => "stablehlo.send",
            Self::ChannelRecv(..) => "stablehlo.recv",
            Self::ReplicaId => "stablehlo.replica_id",
            Self::PartitionId => "stablehlo.partition_id",
            Self::Mesh(..) => "sdy.mesh",
            Self::ManualComputation(..) => "sdy.manual_computation",
            Self::Cluster { .. } => "tandem.cluster",
            Self::Replicate { .. } => "tandem.replicate",
            Self::Launch { .. } => "tandem.launch",
            Self::Join => "tandem.join",
            Self::Send { .. } => "tandem.send",
            Self::Recv { .. } => "tandem.recv",
            Self::HostCall(..) => "tandem.host_call",
            Self::Tick { .. } => "tandem.tick",
        }
    }

    /// The function that this op runs in its place.
    #[inline]
    pub fn callee(&self) -> Option<&Symbol> {
        match self {
            Self::Call { callee } => Some(callee),
            Self::Composite(composite) => Some(&composite.decomposition),
            _ => None,
        }
    }

    /// Its callee, or the functions that a custom call names.
    #[inline]
    pub fn functions(&self) -> impl Iterator<Item = &Symbol> {
        let named = if let Self::CustomCall(call) = self { &call.called_computations[..] } else { &[] };
        named.iter().chain(self.callee())
    }

    /// Whether the regions are stretches of the program, and not a function that the op applies to elements.
    #[inline]
    pub fn is_control_flow(&self) -> bool {
        matches!(
            self,
            Self::While
                | Self::If
                | Self::Case
                | Self::Cluster { .. }
                | Self::Replicate { .. }
                | Self::ManualComputation(_)
        )
    }
}
