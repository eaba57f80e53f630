//! From an op's kind to the properties of its generic form.

use std::sync::Arc;

use tandem_ir::op::*;
use tandem_ir::{Attribute, ElementType, Literal, Tensor};

use super::{integer, integers, member};

pub type Properties = Vec<(&'static str, Attribute)>;

/// In the order of a pretty form's clauses.
#[deny(clippy::wildcard_enum_match_arm)]
pub fn encode(kind: &OpKind) -> Properties {
    use Attribute::{Bool, Symbol};
    use OpKind as K;
    match kind {
        K::Constant(literal) => vec![("value", Attribute::Dense(literal.clone()))],
        K::ReducePrecision { exponent_bits, mantissa_bits } => {
            vec![("exponent_bits", small(*exponent_bits as usize)), ("mantissa_bits", small(*mantissa_bits as usize))]
        }
        K::Map { dimensions } | K::Reverse { dimensions } | K::Reduce { dimensions } => {
            vec![("dimensions", sizes(dimensions))]
        }
        K::Iota { dimension } | K::DynamicIota { dimension } => vec![("iota_dimension", size(*dimension))],
        K::BroadcastInDim { dimensions } | K::DynamicBroadcastInDim { dimensions } => {
            vec![("broadcast_dimensions", sizes(dimensions))]
        }
        K::Transpose { permutation } => vec![("permutation", sizes(permutation))],
        K::Concatenate { dimension } | K::GetDimensionSize { dimension } => vec![("dimension", size(*dimension))],
        K::Pad(pad) => vec![
            ("edge_padding_low", integers(&pad.edge_padding_low)),
            ("edge_padding_high", integers(&pad.edge_padding_high)),
            ("interior_padding", sizes(&pad.interior_padding)),
        ],
        K::DynamicSlice { sizes: slice_sizes } => vec![("slice_sizes", sizes(slice_sizes))],
        K::Gather(op) => [gather(op), vec![("slice_sizes", sizes(&op.slice_sizes))]].concat(),
        K::DynamicGather(op) => gather(op),
        K::Scatter(op) => scatter(op),
        K::Convolution(op) => [convolution(op), vec![("padding", pairs(&op.padding))]].concat(),
        K::DynamicConv(op) => convolution(op),
        K::ReduceWindow(op) => {
            let dilations =
                [("base_dilations", sizes(&op.base_dilations)), ("window_dilations", sizes(&op.window_dilations))];
            [&window(op)[..], &dilations].concat()
        }
        K::SelectAndScatter(op) => window(op),
        K::Sort { dimension, is_stable } => vec![("dimension", size(*dimension)), ("is_stable", Bool(*is_stable))],
        K::TopK { k } => vec![("k", size(*k))],
        K::RaggedDot(op) => ragged_dot(op),
        K::Fft { kind, length } => vec![("fft_type", member("fft_type", kind.name())), ("fft_length", sizes(length))],
        K::Cholesky { lower } => vec![("lower", Bool(*lower))],
        K::TriangularSolve(op) => vec![
            ("left_side", Bool(op.left_side)),
            ("lower", Bool(op.lower)),
            ("transpose_a", member("transpose", op.transpose_a.name())),
            ("unit_diagonal", Bool(op.unit_diagonal)),
        ],
        K::BatchNormInference(op) | K::BatchNormTraining(op) | K::BatchNormGrad(op) => vec![
            ("epsilon", Attribute::Float(f64::from(f32::from_bits(op.epsilon)).to_bits(), ElementType::F32)),
            ("feature_index", size(op.feature_index)),
        ],
        K::Rng(distribution) => vec![("rng_distribution", member("rng_distribution", distribution.name()))],
        K::RngBitGenerator(algorithm) => vec![("rng_algorithm", member("rng_algorithm", algorithm.name()))],
        K::Composite(op) => {
            vec![("decomposition", Symbol(op.decomposition.clone())), ("name", Attribute::string(&op.name))]
        }
        K::GetTupleElement { index } => vec![("index", small(*index))],
        K::CustomCall(op) => custom_call(op),
        K::Infeed { config } => vec![("infeed_config", Attribute::string(config))],
        K::Outfeed { config } => vec![("outfeed_config", Attribute::string(config))],
        K::ChannelSend(op) | K::ChannelRecv(op) => {
            let mut properties = vec![channel(op.channel), ("is_host_transfer", Bool(op.is_host_transfer))];
            if !op.source_target_pairs.is_empty() {
                properties.push(("source_target_pairs", matrix(&op.source_target_pairs, 2)));
            }
            properties
        }
        K::Collective(op) => collective(op),
        K::Cluster { soft_placement } => vec![("soft_placement", Bool(*soft_placement))],
        K::Replicate { replicas } => vec![("replicas", size(*replicas))],
        K::Launch { function } => vec![("function", Symbol(function.clone()))],
        K::Send { key } | K::Recv { key } => vec![("key", Attribute::string(key))],
        K::HostCall(op) => vec![("has_effect", Bool(op.has_effect)), ("name", Attribute::string(&op.name))],
        K::Tick { picoseconds } => vec![("picoseconds", integer(*picoseconds as i64))],
        K::Sharding(ShardingOp::Constraint(sharding) | ShardingOp::Reshard(sharding)) => {
            vec![("sharding", Attribute::Sharding(sharding.clone()))]
        }
        K::Sharding(ShardingOp::Barrier { forward, backward }) => {
            vec![("allowed_direction", small(usize::from(*forward) + 2 * usize::from(*backward)))]
        }
        K::Sharding(ShardingOp::Group(id)) => vec![("group_id", integer(*id))],
        // The printer has a form of its own for each of these, which it writes from the kind.
        K::Compare(..) | K::Slice(_) | K::DotGeneral(_) | K::Call { .. } => Vec::new(),
        K::Mesh(_) | K::ManualComputation(_) | K::Opaque(_) => Vec::new(),
        // These have no properties.
        K::Unary(_) | K::Binary(_) | K::Select | K::Clamp | K::Convert | K::BitcastConvert => Vec::new(),
        K::UniformQuantize | K::UniformDequantize | K::Reshape | K::DynamicUpdateSlice => Vec::new(),
        K::DynamicReshape | K::DynamicPad | K::RealDynamicSlice | K::While | K::If | K::Case => Vec::new(),
        K::OptimizationBarrier | K::AsyncStart | K::AsyncDone | K::Tuple | K::CreateToken | K::AfterAll => Vec::new(),
        K::ReplicaId | K::PartitionId | K::Join | K::Native(_) => Vec::new(),
    }
}

fn size(value: usize) -> Attribute {
    integer(value as i64)
}

fn small(value: usize) -> Attribute {
    Attribute::integer(value as i64, ElementType::I32)
}

fn sizes(values: &[usize]) -> Attribute {
    integers(&values.iter().map(|&value| value as i64).collect::<Vec<_>>())
}

/// Short rows are padded with -1.
fn matrix(rows: &[Vec<i64>], least_width: usize) -> Attribute {
    let width = rows.iter().map(Vec::len).fold(least_width, usize::max);
    let padded = rows.iter().flat_map(|row| row.iter().copied().chain(std::iter::repeat(-1)).take(width));
    Attribute::Dense(Arc::new(Literal::new(Tensor::new(&[rows.len(), width], &padded.collect::<Vec<_>>()))))
}

fn pairs(padding: &[(i64, i64)]) -> Attribute {
    matrix(&padding.iter().map(|&(low, high)| vec![low, high]).collect::<Vec<_>>(), 2)
}

/// Empty lists are left out, as MLIR does.
fn record(name: &str, lists: &[(&str, &[usize])], index_vector_dim: Option<usize>) -> Attribute {
    let lists = lists.iter().filter(|(_, list)| !list.is_empty()).map(|(field, list)| format!("{field} = {list:?}"));
    let fields: Vec<_> =
        lists.chain(index_vector_dim.map(|dimension| format!("index_vector_dim = {dimension}"))).collect();
    Attribute::Opaque(format!("{name}<{}>", fields.join(", ")).into())
}

fn gather(op: &Gather) -> Properties {
    let lists: [(_, &[_]); _] = [
        ("offset_dims", &op.offset_dims),
        ("collapsed_slice_dims", &op.collapsed_slice_dims),
        ("operand_batching_dims", &op.operand_batching_dims),
        ("start_indices_batching_dims", &op.start_indices_batching_dims),
        ("start_index_map", &op.start_index_map),
    ];
    vec![
        ("dimension_numbers", record("#stablehlo.gather", &lists, Some(op.index_vector_dim))),
        ("indices_are_sorted", Attribute::Bool(op.indices_are_sorted)),
    ]
}

fn scatter(op: &Scatter) -> Properties {
    let lists: [(_, &[_]); _] = [
        ("update_window_dims", &op.update_window_dims),
        ("inserted_window_dims", &op.inserted_window_dims),
        ("input_batching_dims", &op.input_batching_dims),
        ("scatter_indices_batching_dims", &op.scatter_indices_batching_dims),
        ("scatter_dims_to_operand_dims", &op.scatter_dims_to_operand_dims),
    ];
    vec![
        ("indices_are_sorted", Attribute::Bool(op.indices_are_sorted)),
        ("scatter_dimension_numbers", record("#stablehlo.scatter", &lists, Some(op.index_vector_dim))),
        ("unique_indices", Attribute::Bool(op.unique_indices)),
    ]
}

fn window(op: &Window) -> Properties {
    vec![
        ("padding", pairs(&op.padding)),
        ("window_dimensions", sizes(&op.window_dimensions)),
        ("window_strides", sizes(&op.window_strides)),
    ]
}

fn precision(dialect: &str, config: &[Precision]) -> Option<(&'static str, Attribute)> {
    let members =
        config.iter().map(|precision| Attribute::Opaque(format!("#{dialect}<precision {}>", precision.name()).into()));
    (!config.is_empty()).then(|| ("precision_config", Attribute::Array(members.collect())))
}

fn ragged_dot(op: &RaggedDot) -> Properties {
    let lists: [(_, &[_]); _] = [
        ("lhs_batching_dimensions", &op.dot.lhs_batching_dimensions),
        ("rhs_batching_dimensions", &op.dot.rhs_batching_dimensions),
        ("lhs_contracting_dimensions", &op.dot.lhs_contracting_dimensions),
        ("rhs_contracting_dimensions", &op.dot.rhs_contracting_dimensions),
        ("lhs_ragged_dimensions", &op.lhs_ragged_dimensions),
        ("rhs_group_dimensions", &op.rhs_group_dimensions),
    ];
    let numbers = ("ragged_dot_dimension_numbers", record("#chlo.ragged_dot", &lists, None));
    precision("chlo", &op.dot.precision_config).into_iter().chain([numbers]).collect()
}

fn convolution(op: &Convolution) -> Properties {
    let layout = |spatial: &[usize], letters: [(usize, &str); 2]| {
        let mut labels: Vec<_> = spatial.iter().zip(0..).map(|(&at, axis)| (at, axis.to_string())).collect();
        labels.extend(letters.map(|(at, letter)| (at, letter.to_string())));
        labels.sort();
        labels.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(", ")
    };
    let numbers = format!(
        "#stablehlo.conv<[{}]x[{}]->[{}]>",
        layout(&op.input_spatial_dimensions, [(op.input_batch_dimension, "b"), (op.input_feature_dimension, "f")]),
        layout(
            &op.kernel_spatial_dimensions,
            [(op.kernel_input_feature_dimension, "i"), (op.kernel_output_feature_dimension, "o")]
        ),
        layout(&op.output_spatial_dimensions, [(op.output_batch_dimension, "b"), (op.output_feature_dimension, "f")]),
    );
    let reversal = Tensor::from_bools(&[op.window_reversal.len()], &op.window_reversal);
    let mut properties = vec![
        ("batch_group_count", size(op.batch_group_count)),
        ("dimension_numbers", Attribute::Opaque(numbers.into())),
        ("feature_group_count", size(op.feature_group_count)),
        ("lhs_dilation", sizes(&op.lhs_dilation)),
        ("rhs_dilation", sizes(&op.rhs_dilation)),
        ("window_reversal", Attribute::DenseArray(Arc::new(reversal))),
        ("window_strides", sizes(&op.window_strides)),
    ];
    properties.extend(precision("stablehlo", &op.precision_config));
    properties
}

fn custom_call(op: &CustomCall) -> Properties {
    let mut properties = Properties::from_iter(op.backend_config.clone().map(|config| ("backend_config", config)));
    if !op.called_computations.is_empty() {
        let symbols = op.called_computations.iter().cloned().map(Attribute::Symbol);
        properties.push(("called_computations", Attribute::Array(symbols.collect())));
    }
    properties.extend(op.has_side_effect.then_some(("has_side_effect", Attribute::Bool(true))));
    properties
}

fn channel(ChannelHandle { handle, kind }: ChannelHandle) -> (&'static str, Attribute) {
    ("channel_handle", Attribute::Opaque(format!("#stablehlo.channel_handle<handle = {handle}, type = {kind}>").into()))
}

fn collective(op: &Collective) -> Properties {
    let mut properties = match op.kind {
        CollectiveKind::AllGather { dimension } => vec![("all_gather_dim", size(dimension))],
        CollectiveKind::ReduceScatter { dimension } => vec![("scatter_dimension", size(dimension))],
        CollectiveKind::AllToAll { split_dimension, concat_dimension, split_count } => vec![
            ("concat_dimension", size(concat_dimension)),
            ("split_count", size(split_count)),
            ("split_dimension", size(split_dimension)),
        ],
        CollectiveKind::AllReduce | CollectiveKind::Broadcast | CollectiveKind::Permute | CollectiveKind::Reduce => {
            Vec::new()
        }
    };
    properties.extend(op.channel.map(channel));
    properties.push(match op.kind {
        CollectiveKind::Permute => ("source_target_pairs", matrix(&op.groups, 2)),
        _ => ("replica_groups", matrix(&op.groups, 0)),
    });
    properties.extend(op.use_global_device_ids.then_some(("use_global_device_ids", Attribute::Unit)));
    properties
}
