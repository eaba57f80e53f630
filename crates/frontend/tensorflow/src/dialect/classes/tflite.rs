//! TFLite's builtin ops by class, without the `tfl.` of their names.

use super::Class;

pub const TABLE: &[(Class, &str)] = &[
    (
        Class::IntegerElementwise,
        "abs add add_n bitwise_xor cast equal greater greater_equal less less_equal logical_and logical_not logical_or \
         maximum minimum mul neg not_equal relu relu6 sign square squared_difference sub",
    ),
    (Class::Division, "div floor_div floor_mod"),
    (
        Class::Elementwise,
        "atan2 ceil cos elu exp floor gelu hard_swish leaky_relu log logistic pow prelu relu_0_to_1 relu_n1_to_1 \
         right_shift round rsqrt sin sqrt tanh",
    ),
    (
        Class::Integer,
        "broadcast_args cumsum range rank reduce_all reduce_any reduce_max reduce_min reduce_prod shape sum",
    ),
    (
        Class::Movement,
        "broadcast_to concatenation dynamic_update_slice expand_dims fill one_hot pack pad padv2 reshape reverse_v2 \
         select select_v2 split split_v squeeze tile transpose unpack zeros_like",
    ),
    // Any machine gives the same bits for these. Free to run on either side, they let a value cross as its integers.
    (Class::Movement, "dequantize quantize"),
    (Class::Indexing, "gather gather_nd slice strided_slice"),
    (
        Class::Fallible,
        "embedding_lookup reverse_sequence scatter_nd sparse_to_dense unsorted_segment_max unsorted_segment_min \
         unsorted_segment_prod unsorted_segment_sum",
    ),
    (Class::DataDependent, "segment_sum unique where"),
    (Class::HostPure, "hashtable_find hashtable_import hashtable_size"),
    (Class::HostEffect, "custom"),
    // The state of a random or a recurrent op is among its operands and results.
    (
        Class::Pure,
        "arg_max arg_min average_pool_2d batch_matmul batch_to_space_nd bitcast bucketize complex_abs conv_2d conv_3d \
         conv_3d_transpose depth_to_space depthwise_conv_2d dilate fake_quant fully_connected imag l2_normalization \
         l2_pool_2d local_response_normalization log_softmax matrix_diag matrix_set_diag max_pool_2d mean mirror_pad \
         random_standard_normal random_uniform real reduce_window resize_bilinear resize_nearest_neighbor rfft2d \
         softmax space_to_batch_nd space_to_depth topk_v2 transpose_conv unidirectional_sequence_lstm",
    ),
];
