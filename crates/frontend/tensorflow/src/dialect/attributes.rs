//! The attributes that TensorFlow's ops have, for the ops that tandem runs or rewrites.
//!
//! A later TensorFlow may add one that changes what an op computes. Such an op can be split, but not run.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use tandem_ir::{Attribute, Diagnostic, Module, Op, OpId, Result};

/// Ops without their `tf.`, and the attributes that their rules read.
const READ: &[(&str, &str)] = &[
    ("All Any EuclideanNorm Max Mean Min Prod Sum", "keep_dims"),
    ("AllToAll", "concat_dimension split_dimension"),
    ("ApproximateEqual", "tolerance"),
    ("AsString", "precision scientific shortest width fill"),
    ("Assert", "summarize"),
    ("AssignVariableOp", "validate_shape"),
    ("AvgPool AvgPool3D AvgPool3DGrad AvgPoolGrad MaxPool3D MaxPool3DGrad", "ksize strides padding data_format"),
    ("MaxPool MaxPoolGrad", "ksize strides padding explicit_paddings data_format"),
    ("MaxPoolGradV2 MaxPoolV2", "padding data_format"),
    ("BatchMatMul BatchMatMulV2 BatchMatMulV3", "adj_x adj_y"),
    ("BatchToSpace SpaceToBatch", "block_size"),
    ("BiasAdd BiasAddGrad", "data_format"),
    ("Bucketize", "boundaries"),
    ("Case StatelessCase", "branches"),
    ("Cast", "Truncate"),
    ("CheckNumerics", "message"),
    (
        "Conv2D Conv2DBackpropFilter Conv2DBackpropInput DepthwiseConv2dNative DepthwiseConv2dNativeBackpropFilter \
         DepthwiseConv2dNativeBackpropInput",
        "strides padding explicit_paddings data_format dilations",
    ),
    ("Conv3D Conv3DBackpropFilterV2 Conv3DBackpropInputV2", "strides padding data_format dilations"),
    ("Cumprod Cumsum CumulativeLogsumexp", "exclusive reverse"),
    ("DenseBincount", "binary_output"),
    ("DepthToSpace SpaceToDepth", "block_size data_format"),
    ("EagerPyFunc PyFunc PyFuncStateless", "token"),
    ("Einsum", "equation"),
    ("EnsureShape FakeParam", "shape"),
    ("Equal NotEqual", "incompatible_shape_error"),
    ("ExtractImagePatches", "ksizes strides rates padding"),
    ("FakeQuantWithMinMaxArgs FakeQuantWithMinMaxArgsGradient", "min max num_bits narrow_range"),
    (
        "FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannel \
         FakeQuantWithMinMaxVarsPerChannelGradient",
        "num_bits narrow_range",
    ),
    ("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", "epsilon exponential_avg_factor data_format is_training"),
    ("FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3", "epsilon data_format is_training"),
    (
        "GatherNd ResourceScatterNdAdd ResourceScatterNdMax ResourceScatterNdMin ResourceScatterNdSub \
         ResourceScatterNdUpdate ScatterNd TensorScatterAdd TensorScatterMax TensorScatterMin TensorScatterSub \
         TensorScatterUpdate",
        "bad_indices_policy",
    ),
    ("GatherV2 ResourceGather", "batch_dims"),
    ("If StatelessIf", "then_branch else_branch"),
    ("ImageProjectiveTransformV3", "interpolation fill_mode"),
    ("LRN LRNGrad", "depth_radius bias alpha beta"),
    ("LeakyRelu LeakyReluGrad", "alpha"),
    ("MatMul", "transpose_a transpose_b"),
    ("MatrixDiagPartV3 MatrixDiagV3 MatrixSetDiagV3", "align"),
    ("MatrixInverse MatrixSolve", "adjoint"),
    ("MatrixTriangularSolve", "lower adjoint"),
    ("MirrorPad MirrorPadGrad", "mode"),
    ("OneHot Pack Unpack", "axis"),
    ("PrintV2", "end"),
    ("Qr", "full_matrices"),
    ("RandomStandardNormal RandomUniform RandomUniformInt TruncatedNormal", "seed seed2"),
    ("ReduceJoin", "keep_dims separator"),
    (
        "ResizeBilinear ResizeBilinearGrad ResizeNearestNeighbor ResizeNearestNeighborGrad",
        "align_corners half_pixel_centers",
    ),
    ("ResourceApplyAdagrad ResourceApplyAdagradV2", "update_slots"),
    ("ResourceSparseApplyAdagrad ResourceSparseApplyAdagradV2", "update_slots"),
    ("ResourceApplyAdam ResourceApplyKerasMomentum ResourceApplyMomentum", "use_nesterov"),
    ("ResourceSparseApplyKerasMomentum ResourceSparseApplyMomentum", "use_nesterov"),
    (
        "ResourceApplyFtrl ResourceApplyFtrlV2 ResourceSparseApplyFtrl ResourceSparseApplyFtrlV2",
        "multiply_linear_by_lr",
    ),
    (
        "ResourceStridedSliceAssign StridedSlice StridedSliceGrad TensorStridedSliceUpdate",
        "begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask",
    ),
    ("ReverseSequence", "seq_dim batch_dim"),
    ("SelfAdjointEigV2", "compute_v"),
    ("Squeeze", "squeeze_dims"),
    ("StringFormat", "template strtemplate placeholder summarize"),
    ("StringJoin", "separator"),
    ("StringLength Substr", "unit"),
    ("StringLower StringUpper", "encoding"),
    ("StringSplitV2", "maxsplit"),
    ("Svd", "compute_uv full_matrices"),
    ("TensorListSetItem", "resize_if_index_out_of_bounds"),
    ("TensorListStack", "num_elements"),
    ("VarHandleOp", "container shared_name"),
    ("While StatelessWhile", "cond body"),
    ("XlaAllReduce XlaReduceScatter", "reduce_op"),
    ("XlaCallModule", "module platforms dim_args_spec function_list"),
];

/// Ops, and the attributes that change no result of theirs here.
const HARMLESS: &[(&str, &str)] = &[
    // The types of the operands and results say the same.
    ("AllToAll", "split_count"),
    ("DynamicPartition", "num_partitions"),
    ("PlaceholderWithDefault VarHandleOp", "shape"),
    ("Split SplitV", "num_split"),
    ("Unpack", "num"),
    // For differentiation, which is over by now.
    ("BatchMatMul BatchMatMulV2 BatchMatMulV3", "grad_x grad_y"),
    ("MatMul", "grad_a grad_b"),
    ("PreventGradient", "message"),
    ("SparseSegmentMean SparseSegmentSqrtN SparseSegmentSum", "sparse_gradient"),
    // Each allows a looser result, and tandem gives the strict one.
    ("Empty", "init"),
    ("TopKV2", "sorted"),
    // Indices are always held to their range, and never to an order.
    ("Gather ResourceGather SparseToDense", "validate_indices"),
    // The module says the same, and its checks are always made.
    ("XlaCallModule", "version Sout has_token_input_output use_shardy_partitioner disabled_checks"),
    // A replica has one core.
    ("XlaAllReduce", "mode"),
    ("XlaSharding", "sharding unspecified_dims"),
    // For TensorFlow's own runtime.
    ("Conv2D Conv2DBackpropFilter Conv2DBackpropInput", "use_cudnn_on_gpu"),
    ("DestroyResourceOp", "ignore_lookup_error"),
    ("EagerPyFunc", "is_async"),
    ("StackV2 StackPushV2", "stack_name swap_memory"),
    ("SummaryWriter", "container shared_name"),
    ("VarHandleOp", "debug_name allowed_devices"),
    ("While StatelessWhile WhileRegion", "parallel_iterations shape_invariant"),
    // The host function gets all of it, and decides where it goes.
    ("PrintV2", "output_stream"),
    ("WriteImageSummary", "max_images"),
];

/// Harmless on any op: they count its operands, repeat its types, or concern TensorFlow's scheduling.
const ON_ANY_OP: [&str; 6] = ["N", "device", "is_stateless", "operandSegmentSizes", "output_shapes", "use_locking"];

/// The first attribute of an op that tandem neither reads nor knows to be harmless.
pub fn unknown_attribute(op: &Op) -> Option<&str> {
    static BY_OP: LazyLock<FxHashMap<&str, Vec<&str>>> = LazyLock::new(|| {
        let mut by_op = FxHashMap::<_, Vec<_>>::default();
        for (ops, attributes) in READ.iter().chain(HARMLESS) {
            ops.split(' ').for_each(|op| by_op.entry(op).or_default().extend(attributes.split(' ')));
        }
        by_op
    });
    let own = BY_OP.get(op.kind.name().strip_prefix("tf.")?).map_or(&[][..], Vec::as_slice);
    let is_known = |name: &str, value: &Attribute| {
        // An op's definition has no name of either form, so these are notes that some pass left.
        let is_note = name.starts_with('_') || name.contains('.');
        is_note || own.contains(&name) || ON_ANY_OP.contains(&name) || only_names_types(value)
    };
    let mut entries = super::properties(op).into_iter().chain([&op.attributes]).flat_map(|all| all.entries());
    entries.find(|(name, value)| !is_known(name, value)).map(|(name, _)| &**name)
}

/// Such as `T` and `Tout`, which the op's own types repeat.
fn only_names_types(value: &Attribute) -> bool {
    matches!(value, Attribute::Type(_)) || value.as_array().is_some_and(|items| items.iter().all(only_names_types))
}

pub fn require_known_attributes(module: &Module, op: OpId) -> Result<()> {
    let Some(attribute) = unknown_attribute(&module[op]) else { return Ok(()) };
    let (name, attribute) = (module[op].kind.name(), attribute.escape_debug());
    Err(Diagnostic::unsupported(format!(
        "{name}: tandem does not know the attribute `{attribute}`, which may change what the op computes"
    ))
    .at(module.place(op))
    .help("export the program with TensorFlow 2.22 or earlier; a note of your own starts with `_`"))
}
