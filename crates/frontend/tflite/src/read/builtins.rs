//! The names of the builtin ops, and the fields of their options, as in the schema.

use Form::*;

/// In the order of their codes.
const NAMES: &str = "\
    add average_pool_2d concatenation conv_2d depthwise_conv_2d depth_to_space dequantize embedding_lookup floor \
    fully_connected hashtable_lookup l2_normalization l2_pool_2d local_response_normalization logistic lsh_projection \
    lstm max_pool_2d mul relu relu_n1_to_1 relu6 reshape resize_bilinear rnn softmax space_to_depth svdf tanh \
    concat_embeddings skip_gram call custom embedding_lookup_sparse pad unidirectional_sequence_rnn gather \
    batch_to_space_nd space_to_batch_nd transpose mean sub div squeeze unidirectional_sequence_lstm strided_slice \
    bidirectional_sequence_rnn exp topk_v2 split log_softmax delegate bidirectional_sequence_lstm cast prelu maximum \
    arg_max minimum less neg padv2 greater greater_equal less_equal select slice sin transpose_conv sparse_to_dense \
    tile expand_dims equal not_equal log sum sqrt rsqrt shape pow arg_min fake_quant reduce_prod reduce_max pack \
    logical_or one_hot logical_and logical_not unpack reduce_min floor_div reduce_any square zeros_like fill floor_mod \
    range resize_nearest_neighbor leaky_relu squared_difference mirror_pad abs split_v unique ceil reverse_v2 add_n \
    gather_nd cos where rank elu reverse_sequence matrix_diag quantize matrix_set_diag round hard_swish if while \
    non_max_suppression_v4 non_max_suppression_v5 scatter_nd select_v2 densify segment_sum batch_matmul \
    placeholder_for_greater_op_codes cumsum call_once broadcast_to rfft2d conv_3d imag real complex_abs hashtable \
    hashtable_find hashtable_import hashtable_size reduce_all conv_3d_transpose var_handle read_variable \
    assign_variable broadcast_args random_standard_normal bucketize random_uniform multinomial gelu \
    dynamic_update_slice relu_0_to_1 unsorted_segment_prod unsorted_segment_max unsorted_segment_sum atan2 \
    unsorted_segment_min sign bitcast bitwise_xor right_shift stablehlo.logistic stablehlo.add stablehlo.divide \
    stablehlo.multiply stablehlo.maximum stablehlo.reshape stablehlo.clamp stablehlo.concatenate \
    stablehlo.broadcast_in_dim stablehlo.convolution stablehlo.slice stablehlo.custom_call stablehlo.reduce \
    stablehlo.abs stablehlo.and stablehlo.cosine stablehlo.exponential stablehlo.floor stablehlo.log stablehlo.minimum \
    stablehlo.negate stablehlo.or stablehlo.power stablehlo.remainder stablehlo.rsqrt stablehlo.select \
    stablehlo.subtract stablehlo.tanh stablehlo.scatter stablehlo.compare stablehlo.convert stablehlo.dynamic_slice \
    stablehlo.dynamic_update_slice stablehlo.pad stablehlo.iota stablehlo.dot_general stablehlo.reduce_window \
    stablehlo.sort stablehlo.while stablehlo.gather stablehlo.transpose dilate stablehlo.rng_bit_generator \
    reduce_window stablehlo.composite stablehlo.shift_left stablehlo.cbrt stablehlo.case";

pub fn name(code: i32) -> Option<&'static str> {
    NAMES.split(' ').nth(code.try_into().ok()?)
}

/// How a field of an op's options is stored.
#[derive(Clone, Copy)]
pub enum Form {
    Flag,
    /// A flag that is set unless the file says otherwise.
    FlagOn,
    Int,
    /// An integer that is 1 unless the file says otherwise.
    Factor,
    Long,
    Float,
    Text,
    /// A byte that picks one of these words.
    Word(&'static [&'static str]),
    Ints,
    Longs,
    Floats,
    Flags,
    Subgraph,
    Subgraphs,
    /// It repeats what the tensors say, or changes no result.
    Unread,
}

type Fields = &'static [(&'static str, Form)];

const ACTIVATION: (&str, Form) =
    ("fused_activation_function", Word(&["NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT"]));
const PADDING: (&str, Form) = ("padding", Word(&["SAME", "VALID"]));
const STRIDE_W: (&str, Form) = ("stride_w", Int);
const STRIDE_H: (&str, Form) = ("stride_h", Int);
const DILATION_W: (&str, Form) = ("dilation_w_factor", Factor);
const DILATION_H: (&str, Form) = ("dilation_h_factor", Factor);
const BIAS_TYPE: (&str, Form) = ("quantized_bias_type", Unread);
const ASYMMETRIC: (&str, Form) = ("asymmetric_quantize_inputs", Flag);
const CELL_CLIP: (&str, Form) = ("cell_clip", Float);
const PROJECTION_CLIP: (&str, Form) = ("proj_clip", Float);
const CORNERS: (&str, Form) = ("align_corners", Flag);
const CENTERS: (&str, Form) = ("half_pixel_centers", Flag);

/// The schema has two unions of options. This is added to the number of a member of the second.
pub const SECOND_UNION: u16 = 256;

/// The member of the union that holds an op's options, and its fields in order. `None` if it has no fields.
pub fn options(name: &str) -> Option<(u16, Fields)> {
    if let Some(name) = name.strip_prefix("stablehlo.") {
        return stablehlo_options(name).map(|(member, fields)| (SECOND_UNION + member, fields));
    }
    Some(match name {
        "conv_2d" => (1, &[PADDING, STRIDE_W, STRIDE_H, ACTIVATION, DILATION_W, DILATION_H, BIAS_TYPE]),
        "depthwise_conv_2d" => {
            (2, &[PADDING, STRIDE_W, STRIDE_H, ("depth_multiplier", Unread), ACTIVATION, DILATION_W, DILATION_H])
        }
        "concat_embeddings" => {
            (3, &[("num_channels", Int), ("num_columns_per_channel", Ints), ("embedding_dim_per_channel", Ints)])
        }
        "lsh_projection" => (4, &[("type", Word(&["UNKNOWN", "SPARSE", "DENSE"]))]),
        "average_pool_2d" | "max_pool_2d" | "l2_pool_2d" => {
            (5, &[PADDING, STRIDE_W, STRIDE_H, ("filter_width", Int), ("filter_height", Int), ACTIVATION])
        }
        "svdf" => (6, &[("rank", Int), ACTIVATION, ASYMMETRIC]),
        "rnn" => (7, &[ACTIVATION, ASYMMETRIC]),
        "fully_connected" => (
            8,
            &[
                ACTIVATION,
                ("weights_format", Word(&["DEFAULT", "SHUFFLED4x16INT8"])),
                ("keep_num_dims", Flag),
                ASYMMETRIC,
                BIAS_TYPE,
            ],
        ),
        "softmax" => (9, &[("beta", Float)]),
        "concatenation" => (10, &[("axis", Int), ACTIVATION]),
        "add" => (11, &[ACTIVATION, ("pot_scale_int16", Unread)]),
        "l2_normalization" => (12, &[ACTIVATION]),
        "local_response_normalization" => (13, &[("radius", Int), ("bias", Float), ("alpha", Float), ("beta", Float)]),
        "lstm" => {
            (14, &[ACTIVATION, CELL_CLIP, PROJECTION_CLIP, ("kernel_type", Word(&["FULL", "BASIC"])), ASYMMETRIC])
        }
        "resize_bilinear" => (15, &[("new_height", Unread), ("new_width", Unread), CORNERS, CENTERS]),
        "call" => (16, &[("subgraph", Subgraph)]),
        "reshape" => (17, &[("new_shape", Ints)]),
        "skip_gram" => (18, &[("ngram_size", Int), ("max_skip_size", Int), ("include_all_ngrams", Flag)]),
        "space_to_depth" => (19, &[("block_size", Int)]),
        "embedding_lookup_sparse" => (20, &[("combiner", Word(&["SUM", "MEAN", "SQRTN"]))]),
        "mul" => (21, &[ACTIVATION]),
        "gather" => (23, &[("axis", Int), ("batch_dims", Int)]),
        "mean" | "sum" | "reduce_prod" | "reduce_max" | "reduce_min" | "reduce_any" | "reduce_all" => {
            (27, &[("keep_dims", Flag)])
        }
        "sub" => (28, &[ACTIVATION, ("pot_scale_int16", Unread)]),
        "div" => (29, &[ACTIVATION]),
        "squeeze" => (30, &[("squeeze_dims", Ints)]),
        "unidirectional_sequence_rnn" => (31, &[("time_major", Flag), ACTIVATION, ASYMMETRIC]),
        "strided_slice" => (
            32,
            &[
                ("begin_mask", Int),
                ("end_mask", Int),
                ("ellipsis_mask", Int),
                ("new_axis_mask", Int),
                ("shrink_axis_mask", Int),
                ("offset", Flag),
            ],
        ),
        "split" => (35, &[("num_splits", Unread)]),
        "cast" => (37, &[("in_data_type", Unread), ("out_data_type", Unread)]),
        "arg_max" => (40, &[("output_type", Unread)]),
        "transpose_conv" => (49, &[PADDING, STRIDE_W, STRIDE_H, ACTIVATION, BIAS_TYPE]),
        "sparse_to_dense" => (50, &[("validate_indices", Unread)]),
        "shape" => (55, &[("out_type", Unread)]),
        "arg_min" => (57, &[("output_type", Unread)]),
        "fake_quant" => (58, &[("min", Float), ("max", Float), ("num_bits", Int), ("narrow_range", Flag)]),
        "pack" => (59, &[("values_count", Unread), ("axis", Int)]),
        "one_hot" => (61, &[("axis", Int)]),
        "unpack" => (64, &[("num", Unread), ("axis", Int)]),
        "bidirectional_sequence_lstm" => {
            (69, &[ACTIVATION, CELL_CLIP, PROJECTION_CLIP, ("merge_outputs", Flag), ("time_major", FlagOn), ASYMMETRIC])
        }
        "bidirectional_sequence_rnn" => (70, &[("time_major", Flag), ACTIVATION, ("merge_outputs", Flag), ASYMMETRIC]),
        "unidirectional_sequence_lstm" => (
            71,
            &[
                ACTIVATION,
                CELL_CLIP,
                PROJECTION_CLIP,
                ("time_major", Flag),
                ASYMMETRIC,
                ("diagonal_recurrent_tensors", Flag),
            ],
        ),
        "resize_nearest_neighbor" => (74, &[CORNERS, CENTERS]),
        "leaky_relu" => (75, &[("alpha", Float)]),
        "mirror_pad" => (77, &[("mode", Word(&["REFLECT", "SYMMETRIC"]))]),
        "split_v" => (79, &[("num_splits", Unread)]),
        "unique" => (80, &[("idx_out_type", Unread)]),
        "reverse_sequence" => (87, &[("seq_dim", Int), ("batch_dim", Int)]),
        "if" => (92, &[("then_subgraph_index", Subgraph), ("else_subgraph_index", Subgraph)]),
        "while" => (93, &[("cond_subgraph_index", Subgraph), ("body_subgraph_index", Subgraph)]),
        "depth_to_space" => (94, &[("block_size", Int)]),
        "batch_matmul" => (101, &[("adj_x", Flag), ("adj_y", Flag), ASYMMETRIC]),
        "cumsum" => (102, &[("exclusive", Flag), ("reverse", Flag)]),
        "call_once" => (103, &[("init_subgraph_index", Subgraph)]),
        "conv_3d" | "conv_3d_transpose" => (
            106,
            &[
                PADDING,
                ("stride_d", Int),
                STRIDE_W,
                STRIDE_H,
                ACTIVATION,
                ("dilation_d_factor", Factor),
                DILATION_W,
                DILATION_H,
            ],
        ),
        "hashtable" => (107, &[("table_id", Int), ("key_dtype", Unread), ("value_dtype", Unread)]),
        "var_handle" => (111, &[("container", Text), ("shared_name", Text)]),
        "random_uniform" | "random_standard_normal" | "multinomial" => (114, &[("seed", Long), ("seed2", Long)]),
        "bucketize" => (115, &[("boundaries", Floats)]),
        "gelu" => (116, &[("approximate", Flag)]),
        "reduce_window" => (
            SECOND_UNION + 20,
            &[("reduce_function", Word(&["UNSUPPORTED", "ADD", "MUL", "MINIMUM", "MAXIMUM", "ALL", "ANY"]))],
        ),
        _ => return None,
    })
}

fn stablehlo_options(name: &str) -> Option<(u16, Fields)> {
    Some(match name {
        "concatenate" => (1, &[("dimension", Long)]),
        "broadcast_in_dim" => (2, &[("broadcast_dimensions", Longs)]),
        "slice" => (3, &[("start_indices", Longs), ("limit_indices", Longs), ("strides", Longs)]),
        "convolution" => (
            4,
            &[
                ("window_strides", Longs),
                ("padding", Longs),
                ("lhs_dilation", Longs),
                ("rhs_dilation", Longs),
                ("window_reversal", Flags),
                ("input_batch_dimension", Long),
                ("input_feature_dimension", Long),
                ("input_spatial_dimensions", Longs),
                ("kernel_input_feature_dimension", Long),
                ("kernel_output_feature_dimension", Long),
                ("kernel_spatial_dimensions", Longs),
                ("output_batch_dimension", Long),
                ("output_feature_dimension", Long),
                ("output_spatial_dimensions", Longs),
                ("feature_group_count", Long),
                ("batch_group_count", Long),
                ("precision_config", Ints),
            ],
        ),
        "custom_call" => (
            5,
            &[
                ("call_target_name", Text),
                ("has_side_effect", Flag),
                ("backend_config", Text),
                ("api_version", Unread),
                ("called_computations", Subgraphs),
                ("custom_attributes", Text),
            ],
        ),
        "reduce" => (6, &[("dimensions", Longs), ("body_subgraph_index", Subgraph)]),
        "scatter" => (
            7,
            &[
                ("indices_are_sorted", Flag),
                ("update_window_dims", Longs),
                ("inserted_window_dims", Longs),
                ("scatter_dims_to_operand_dims", Longs),
                ("index_vector_dim", Long),
                ("unique_indices", Flag),
                ("update_computation_subgraph_index", Subgraph),
            ],
        ),
        "compare" => (
            8,
            &[
                ("comparison_direction", Word(&["EQ", "NE", "GE", "GT", "LE", "LT"])),
                ("compare_type", Word(&["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"])),
            ],
        ),
        "dynamic_slice" => (9, &[("slice_sizes", Longs)]),
        "pad" => (10, &[("edge_padding_low", Longs), ("edge_padding_high", Longs), ("interior_padding", Longs)]),
        "iota" => (11, &[("iota_dimension", Long)]),
        "dot_general" => (
            12,
            &[
                ("lhs_batching_dimensions", Longs),
                ("rhs_batching_dimensions", Longs),
                ("lhs_contracting_dimensions", Longs),
                ("rhs_contracting_dimensions", Longs),
                ("precision_config", Ints),
            ],
        ),
        "reduce_window" => (
            13,
            &[
                ("window_dimensions", Longs),
                ("window_strides", Longs),
                ("base_dilations", Longs),
                ("window_dilations", Longs),
                ("padding", Longs),
                ("body_subgraph_index", Subgraph),
            ],
        ),
        "sort" => (14, &[("dimension", Long), ("is_stable", Flag), ("comparator_subgraph_index", Subgraph)]),
        "while" => (15, &[("cond_subgraph_index", Subgraph), ("body_subgraph_index", Subgraph)]),
        "gather" => (
            16,
            &[
                ("offset_dims", Longs),
                ("collapsed_slice_dims", Longs),
                ("start_index_map", Longs),
                ("index_vector_dim", Long),
                ("slice_sizes", Longs),
                ("indices_are_sorted", Flag),
            ],
        ),
        "transpose" => (17, &[("permutation", Longs)]),
        "rng_bit_generator" => (19, &[("rng_algorithm", Word(&["DEFAULT", "PHILOX", "THREE_FRY"]))]),
        // A composite means what its decomposition computes.
        "composite" => (
            21,
            &[
                ("name", Text),
                ("decomposition_subgraph_index", Subgraph),
                ("composite_attributes", Unread),
                ("composite_attributes_format", Unread),
                ("version", Unread),
            ],
        ),
        "case" => (23, &[("branch_subgraph_indices", Subgraphs)]),
        _ => return None,
    })
}
