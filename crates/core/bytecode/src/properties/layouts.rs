//! The names of each op's properties. A file lists only their values, in alphabetical order of name.

/// Names with spaces between them. One that may be absent starts with `?`.
pub type Layout = &'static str;

macro_rules! convolution {
    ($padding:literal) => {
        concat!(
            "batch_group_count feature_group_count input_batch_dimension input_feature_dimension \
             input_spatial_dimensions kernel_input_feature_dimension kernel_output_feature_dimension \
             kernel_spatial_dimensions lhs_dilation output_batch_dimension output_feature_dimension \
             output_spatial_dimensions ",
            $padding,
            " precision_config rhs_dilation window_reversal window_strides"
        )
    };
}

fn has_accuracy(op: &str) -> bool {
    matches!(op, "cbrt" | "cosine" | "exponential" | "exponential_minus_one" | "log" | "log_plus_one")
        || matches!(op, "logistic" | "rsqrt" | "sine" | "sqrt" | "tan" | "tanh")
}

/// Of one version of a VHLO op. A layout never changes: the op gets a new version.
pub fn versioned(op: &str, version: &str) -> Option<Layout> {
    Some(match (op, version) {
        ("all_gather", "1" | "2") => "all_gather_dim channel_id replica_groups use_global_device_ids",
        ("all_reduce", "1" | "2") => "channel_id replica_groups use_global_device_ids",
        ("all_to_all", "1" | "2") => "channel_id concat_dimension replica_groups split_count split_dimension",
        ("batch_norm_grad" | "batch_norm_inference" | "batch_norm_training", "1") => "epsilon feature_index",
        ("broadcast", "1") => "broadcast_sizes",
        ("broadcast_in_dim", "1") => "broadcast_dimensions",
        ("call", "1") => "callee",
        ("cholesky", "1") => "lower",
        ("collective_broadcast", "1") => "channel_id replica_groups",
        ("collective_broadcast", "2") => "channel_id has_dynamic_root replica_groups",
        ("collective_permute", "1") => "channel_id source_target_pairs",
        ("collective_reduce", "1") => "channel_id has_dynamic_root replica_groups use_global_device_ids",
        ("compare", "1") => "compare_type comparison_direction",
        ("composite", "1" | "2") => "composite_attributes decomposition name version",
        ("concatenate" | "get_dimension_size" | "set_dimension_size", "1") => "dimension",
        ("constant", "1") => "value",
        ("convolution" | "dynamic_conv", "1") => convolution!("padding"),
        ("cross-replica-sum", "1") => "replica_groups",
        ("custom_call", "1") => {
            "api_version backend_config call_target_name called_computations has_side_effect operand_layouts \
             output_operand_aliases result_layouts"
        }
        ("custom_call", "2") => {
            "api_version backend_config call_target_name called_computations has_side_effect operand_layouts \
             output_operand_aliases result_layouts result_tilings"
        }
        ("dot", "1") => "precision_config",
        ("dot_general", "1") => {
            "lhs_batching_dimensions lhs_contracting_dimensions precision_config rhs_batching_dimensions \
             rhs_contracting_dimensions"
        }
        ("dot_general", "2") => {
            "accumulation_type allow_imprecise_accumulation lhs_batching_dimensions lhs_component_count \
             lhs_contracting_dimensions lhs_precision_type num_primitive_operations precision_config \
             rhs_batching_dimensions rhs_component_count rhs_contracting_dimensions rhs_precision_type"
        }
        ("dynamic_broadcast_in_dim", "1") => {
            "broadcast_dimensions known_expanding_dimensions known_nonexpanding_dimensions"
        }
        ("dynamic_conv", "2") => convolution!(""),
        ("dynamic_gather", "1") => {
            "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims start_index_map"
        }
        ("dynamic_gather", "2") => {
            "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims operand_batching_dims \
             start_index_map start_indices_batching_dims"
        }
        ("dynamic_iota" | "iota", "1") => "iota_dimension",
        ("dynamic_slice", "1") => "slice_sizes",
        ("einsum" | "unary_einsum", "1") => "einsum_config",
        ("fft", "1") => "fft_length fft_type",
        ("func", "1") => "arg_attrs function_type res_attrs sym_name sym_visibility",
        ("gather", "1") => {
            "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims slice_sizes start_index_map"
        }
        ("gather", "2") => {
            "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims operand_batching_dims slice_sizes \
             start_index_map start_indices_batching_dims"
        }
        ("get_tuple_element", "1") => "index",
        ("infeed", "1") => "infeed_config layout",
        ("map" | "reduce" | "reverse", "1") => "dimensions",
        ("outfeed", "1") => "outfeed_config",
        ("pad", "1") => "edge_padding_high edge_padding_low interior_padding",
        ("recv" | "send", "1") => "channel_id channel_type is_host_transfer",
        ("recv" | "send", "2") => "channel_id channel_type is_host_transfer source_target_pairs",
        ("reduce_precision", "1") => "exponent_bits mantissa_bits",
        ("reduce_scatter", "1") => "channel_id replica_groups scatter_dimension use_global_device_ids",
        ("reduce_window", "1") => "base_dilations padding window_dilations window_dimensions window_strides",
        ("rng", "1") => "rng_distribution",
        ("rng_bit_generator", "1") => "rng_algorithm",
        ("scatter", "1") => {
            "index_vector_dim indices_are_sorted inserted_window_dims scatter_dims_to_operand_dims unique_indices \
             update_window_dims"
        }
        ("scatter", "2") => {
            "index_vector_dim indices_are_sorted input_batching_dims inserted_window_dims \
             scatter_dims_to_operand_dims scatter_indices_batching_dims unique_indices update_window_dims"
        }
        ("select_and_scatter", "1") => "padding window_dimensions window_strides",
        ("slice", "1") => "limit_indices start_indices strides",
        ("sort", "1") => "dimension is_stable",
        ("torch_index_select", "1") => "batch_dims dim",
        ("transpose", "1") => "permutation",
        ("triangular_solve", "1") => "left_side lower transpose_a unit_diagonal",
        (_, "2") if has_accuracy(op) => "result_accuracy",
        (_, "1") => "",
        _ => return None,
    })
}

/// Of an op of any other dialect, whose properties change with its producer. Their `count` tells such layouts apart.
pub fn unversioned(dialect: &str, op: &str, count: usize) -> Option<Layout> {
    Some(match (dialect, op, count) {
        ("builtin", "module", _) => "?sym_name ?sym_visibility",
        ("func", "func", 5) => "?arg_attrs function_type ?res_attrs sym_name ?sym_visibility",
        ("func", "func", _) => "?arg_attrs function_type ?no_inline ?res_attrs sym_name ?sym_visibility",
        ("func", "call", 1) => "callee",
        ("func", "call", _) => "?arg_attrs callee ?no_inline ?res_attrs",
        ("chlo", "constant" | "constant_like", _) => "value",
        ("chlo", "ragged_dot", _) => "?precision_config ragged_dot_dimension_numbers",
        ("chlo", "scan", _) => "dimension ?is_associative ?is_reverse",
        ("chlo", "top_k", 1) => "k",
        ("chlo", "top_k", _) => "?is_stable k",
        ("chlo", "broadcast_compare", _) => "?broadcast_dimensions ?compare_type comparison_direction",
        ("chlo", ..) if op.starts_with("broadcast_") => "?broadcast_dimensions",
        ("sdy", ..) => return shardy(op, count),
        ("stablehlo", ..) => return stablehlo(op, count),
        _ => return None,
    })
}

fn shardy(op: &str, count: usize) -> Option<Layout> {
    Some(match (op, count) {
        ("all_gather", _) => "gathering_axes out_sharding",
        ("all_reduce", 2) => "out_sharding reduction_axes",
        ("all_reduce", _) => "out_sharding reduction_axes ?reduction_op",
        ("all_slice", _) => "out_sharding slicing_axes",
        ("all_to_all", _) => "out_sharding params",
        ("collective_permute", _) => "out_sharding",
        ("constant", _) => "value",
        ("data_flow_edge", _) => "?sharding",
        ("manual_computation", _) => "in_shardings manual_axes out_shardings",
        ("mesh", _) => "mesh sym_name",
        ("named_computation", _) => "?in_shardings name ?out_shardings",
        ("propagation_barrier", _) => "allowed_direction",
        ("reduce_scatter", 2) => "out_sharding reduce_scatter_axes",
        ("reduce_scatter", _) => "out_sharding reduce_scatter_axes ?reduction_op",
        ("replicated_to_unreduced" | "sharded_to_unreduced", _) => "axes out_sharding",
        ("reshard" | "sharding_constraint", _) => "sharding",
        ("sharding_group", _) => "group_id",
        _ => return None,
    })
}

fn stablehlo(op: &str, count: usize) -> Option<Layout> {
    Some(match (op, count) {
        ("all_gather", _) => "all_gather_dim ?channel_handle replica_groups ?use_global_device_ids",
        ("all_reduce", _) => "?channel_handle replica_groups ?use_global_device_ids",
        ("all_to_all", _) => "?channel_handle concat_dimension replica_groups split_count split_dimension",
        ("cholesky", _) => "?lower",
        ("collective_broadcast", 2) => "?channel_handle replica_groups",
        ("collective_broadcast", _) => "?channel_handle ?has_dynamic_root replica_groups",
        ("collective_permute", _) => "?channel_handle source_target_pairs",
        ("collective_reduce", _) => "?channel_handle ?has_dynamic_root replica_groups ?use_global_device_ids",
        ("compare", _) => "?compare_type comparison_direction",
        ("composite", _) => "?composite_attributes decomposition name ?version",
        ("convolution", _) => {
            "batch_group_count dimension_numbers feature_group_count ?lhs_dilation ?padding ?precision_config \
             ?rhs_dilation ?window_reversal ?window_strides"
        }
        ("custom_call", 8) => {
            "?api_version ?backend_config call_target_name ?called_computations ?has_side_effect ?operand_layouts \
             ?output_operand_aliases ?result_layouts"
        }
        ("custom_call", _) => {
            "?api_version ?backend_config call_target_name ?called_computations ?has_side_effect ?operand_layouts \
             ?output_operand_aliases ?result_layouts ?result_tilings"
        }
        ("dot", _) => "?precision_config",
        ("dot_general", _) => "?algorithm dot_dimension_numbers ?precision_config",
        ("dynamic_broadcast_in_dim", _) => {
            "broadcast_dimensions ?known_expanding_dimensions ?known_nonexpanding_dimensions"
        }
        ("dynamic_conv", _) => {
            "batch_group_count dimension_numbers feature_group_count ?lhs_dilation ?precision_config ?rhs_dilation \
             ?window_reversal ?window_strides"
        }
        ("dynamic_gather", _) => "dimension_numbers ?indices_are_sorted",
        ("gather", _) => "dimension_numbers ?indices_are_sorted slice_sizes",
        ("infeed", _) => "?infeed_config ?layout",
        ("outfeed", _) => "?outfeed_config",
        ("recv" | "send", 2) => "channel_handle ?is_host_transfer",
        ("recv" | "send", _) => "channel_handle ?is_host_transfer ?source_target_pairs",
        ("reduce_scatter", _) => "?channel_handle replica_groups scatter_dimension ?use_global_device_ids",
        ("reduce_window", _) => "?base_dilations ?padding ?window_dilations window_dimensions ?window_strides",
        ("scatter", _) => "?indices_are_sorted scatter_dimension_numbers ?unique_indices",
        ("select_and_scatter", _) => "?padding ?window_dimensions ?window_strides",
        ("sort", _) => "?dimension ?is_stable",
        _ if has_accuracy(op) => "?result_accuracy",
        // The rest have what their first version in VHLO has.
        _ => return versioned(op, "1"),
    })
}
