//! Guesses which ops a compiler would fuse into one kernel. What stays inside a kernel takes no memory or bandwidth.

use rustc_hash::FxHashMap;
use tandem_ir::{Module, OpId, OpKind, RegionId, ValueId};

/// Ops that run as one, where the last of them stands. Only that one's results are written to memory.
pub(crate) struct Kernel {
    pub root: OpId,
    /// The root among them.
    pub ops: Vec<OpId>,
    /// The buffers that it reads, each once, with the number of elements if it reads only some.
    pub reads: Vec<(ValueId, Option<usize>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// Only re-indexes or makes up elements, so each reader does it for itself.
    View,
    Elementwise,
    /// A kernel has room for one.
    Product,
    /// Takes in what feeds it, but its own results are written out.
    Consumer,
    Alone,
}

/// Who reads a value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Readers {
    Kernel(usize),
    Kernels,
    /// Something that needs it in memory.
    Buffer,
}

#[deny(clippy::wildcard_enum_match_arm)]
fn role(kind: &OpKind) -> Role {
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

/// Each op of a region as a kernel of its own.
pub(crate) fn unfused(module: &Module, region: RegionId) -> Vec<Kernel> {
    let nothing = FxHashMap::default();
    module[region].ops.iter().map(|&op| kernel(module, vec![op], &nothing)).collect()
}

/// The kernels of a region, in order. Ops whose results nobody reads are in none.
pub(crate) fn fused(module: &Module, region: RegionId) -> Vec<Kernel> {
    let mut readers: FxHashMap<_, _> = module[region].results.iter().map(|&value| (value, Readers::Buffer)).collect();
    let (mut groups, mut inside) = (Vec::<(Vec<OpId>, bool)>::new(), FxHashMap::default());
    for &op in module[region].ops.iter().rev() {
        let role = role(&module[op].kind);
        let read_by = module[op].results.iter().find_map(|result| readers.get(result)).copied();
        let reader = match (role, read_by) {
            (Role::View | Role::Elementwise | Role::Product | Role::Consumer, None) => continue,
            (Role::View, Some(several @ Readers::Kernels)) => several,
            (Role::View | Role::Elementwise, Some(Readers::Kernel(group))) => Readers::Kernel(group),
            (Role::Product, Some(Readers::Kernel(group))) if !groups[group].1 => Readers::Kernel(group),
            _ => {
                groups.push((Vec::new(), false));
                Readers::Kernel(groups.len() - 1)
            }
        };
        if !matches!(reader, Readers::Kernel(group) if groups[group].0.is_empty()) {
            inside.insert(module[op].results[0], op);
        }
        if let Readers::Kernel(group) = reader {
            groups[group].0.push(op);
            groups[group].1 |= role == Role::Product;
        }
        let updates_in_place = module[op].kind == OpKind::DynamicUpdateSlice;
        for (index, input) in module.inputs(op).into_iter().enumerate() {
            let reader = if role == Role::Alone || (updates_in_place && index == 0) { Readers::Buffer } else { reader };
            let known = readers.entry(input).or_insert(reader);
            if *known != reader {
                *known = if [*known, reader].contains(&Readers::Buffer) { Readers::Buffer } else { Readers::Kernels };
            }
        }
    }
    // Views of views are followed once each, so that a long chain of them with many readers stays cheap.
    let mut sources = FxHashMap::default();
    for &op in &module[region].ops {
        let Some(&result) = module[op].results.first().filter(|result| inside.contains_key(result)) else { continue };
        let viewed = module[op].operands.first().filter(|_| role(&module[op].kind) == Role::View);
        let source = viewed.and_then(|&operand| sources.get(&operand).copied().unwrap_or(Some((operand, None))));
        let fewest = |(buffer, count): (ValueId, Option<usize>)| {
            (buffer, [count, module.ty(result).count()].into_iter().flatten().min())
        };
        sources.insert(result, source.map(fewest));
    }
    groups.into_iter().rev().map(|(ops, _)| kernel(module, ops, &sources)).collect()
}

/// For each value that is not in memory, the buffer that it is a view of, if any.
type Sources = FxHashMap<ValueId, Option<(ValueId, Option<usize>)>>;

fn kernel(module: &Module, ops: Vec<OpId>, sources: &Sources) -> Kernel {
    let mut reads = Vec::new();
    for &op in &ops {
        let is_view = role(&module[op].kind) == Role::View;
        if is_view && sources.contains_key(&module[op].results[0]) {
            continue;
        }
        let most = if is_view { module.ty(module[op].results[0]).count() } else { None };
        let read = module.inputs(op).into_iter().filter_map(|it| sources.get(&it).copied().unwrap_or(Some((it, None))));
        reads.extend(read.map(|(buffer, count)| (buffer, [count, most].into_iter().flatten().min())));
    }
    reads.sort_by_key(|&(buffer, count)| (buffer, std::cmp::Reverse(count.unwrap_or(usize::MAX))));
    reads.dedup_by_key(|(buffer, _)| *buffer);
    Kernel { root: ops[0], ops, reads }
}
