//! From an op's name and properties to its kind.

use std::sync::Arc;

use tandem_ir::op::*;
use tandem_ir::{Attribute, Attributes, Diagnostic, Result, Shape};

use super::reader::Reader;

/// The ranks of an op's first two operands, on which some defaults depend.
pub type Ranks = [Option<usize>; 2];

/// Gives `None` for an op that has no kind of its own. Otherwise leaves in `attributes` all that was not decoded.
pub fn decode(
    name: &str,
    properties: &Attributes,
    attributes: &mut Attributes,
    ranks: Ranks,
) -> Result<Option<OpKind>> {
    if !["stablehlo.", "chlo.", "func.", "sdy.", "tandem."].iter().any(|dialect| name.starts_with(dialect)) {
        return Ok(None);
    }
    let mut reader = Reader { op: name, properties: properties.clone(), attributes: attributes.clone() };
    let kind = match (Unary::from_name(name), Binary::from_name(name), name.strip_prefix("stablehlo.")) {
        (Some(op), ..) => Some(OpKind::Unary(op)),
        (_, Some(op), _) => Some(OpKind::Binary(op)),
        (.., Some(short)) => reader.stablehlo(short, ranks)?,
        _ => reader.other()?,
    };
    if let Some(kind) = &kind {
        super::leftovers::require_known(kind, &reader)?;
        *attributes = super::merged(&reader.properties, &reader.attributes);
    }
    Ok(kind)
}

impl Reader<'_> {
    fn stablehlo(&mut self, name: &str, ranks: Ranks) -> Result<Option<OpKind>> {
        use OpKind as K;
        Ok(Some(match name {
            "constant" => K::Constant(self.required("value")?),
            "compare" => {
                let compare_type = self.optional("compare_type")?.unwrap_or(CompareType::Unstated);
                K::Compare(self.required("comparison_direction")?, compare_type)
            }
            "select" => K::Select,
            "clamp" => K::Clamp,
            "convert" => K::Convert,
            "bitcast_convert" => K::BitcastConvert,
            "reduce_precision" => K::ReducePrecision {
                exponent_bits: self.required("exponent_bits")?,
                mantissa_bits: self.required("mantissa_bits")?,
            },
            "uniform_quantize" => K::UniformQuantize,
            "uniform_dequantize" => K::UniformDequantize,
            "map" => K::Map { dimensions: self.dims("dimensions")? },
            "iota" => K::Iota { dimension: self.required("iota_dimension")? },
            "broadcast" => {
                let added = self.dims("broadcast_sizes")?.len();
                K::BroadcastInDim { dimensions: (added..added + self.rank(ranks[0])?).collect() }
            }
            "broadcast_in_dim" => K::BroadcastInDim { dimensions: self.dims("broadcast_dimensions")? },
            "reshape" => K::Reshape,
            "transpose" => K::Transpose { permutation: self.dims("permutation")? },
            "reverse" => K::Reverse { dimensions: self.dims("dimensions")? },
            "slice" => K::Slice(Arc::new(Slice {
                start_indices: self.required("start_indices")?,
                limit_indices: self.required("limit_indices")?,
                strides: self.required("strides")?,
            })),
            "concatenate" => K::Concatenate { dimension: self.required("dimension")? },
            "pad" => K::Pad(Arc::new(Pad {
                edge_padding_low: self.required("edge_padding_low")?,
                edge_padding_high: self.required("edge_padding_high")?,
                interior_padding: self.interior_padding()?,
            })),
            "dynamic_slice" => K::DynamicSlice { sizes: self.dims("slice_sizes")? },
            "dynamic_update_slice" => K::DynamicUpdateSlice,
            "gather" => {
                let slice_sizes = self.required("slice_sizes")?;
                K::Gather(self.gather(slice_sizes)?)
            }
            "scatter" => K::Scatter(self.scatter()?),
            "get_dimension_size" => K::GetDimensionSize { dimension: self.required("dimension")? },
            "dynamic_iota" => K::DynamicIota { dimension: self.required("iota_dimension")? },
            "dynamic_broadcast_in_dim" => K::DynamicBroadcastInDim { dimensions: self.dims("broadcast_dimensions")? },
            "dynamic_reshape" => K::DynamicReshape,
            "dynamic_pad" => K::DynamicPad,
            "real_dynamic_slice" => K::RealDynamicSlice,
            "dynamic_gather" => K::DynamicGather(self.gather(Shape::new())?),
            "dynamic_conv" => {
                // MLIR ignores surplus strides here, and some exporters wrote them.
                let mut convolution = Arc::unwrap_or_clone(self.convolution()?);
                convolution.window_strides.truncate(convolution.input_spatial_dimensions.len());
                K::DynamicConv(Arc::new(convolution))
            }
            "reduce" => K::Reduce { dimensions: self.dims("dimensions")? },
            "reduce_window" => K::ReduceWindow(self.window(ranks[0])?),
            "select_and_scatter" => K::SelectAndScatter(self.window(ranks[0])?),
            "sort" => K::Sort { dimension: self.sort_dimension(ranks[0])?, is_stable: self.or_default("is_stable")? },
            "dot" => K::DotGeneral(Arc::new(Dot {
                lhs_contracting_dimensions: Shape::from_slice(&[self.rank(ranks[0])?.saturating_sub(1)]),
                rhs_contracting_dimensions: Shape::from_slice(&[0]),
                precision_config: self.or_default("precision_config")?,
                ..Dot::default()
            })),
            "dot_general" => {
                let precision_config = self.or_default("precision_config")?;
                let algorithm = if self.has("algorithm") { Some(self.dot_algorithm()?) } else { None };
                let dot = self.record("dot_dimension_numbers", |fields| fields.dot(precision_config))?;
                K::DotGeneral(Arc::new(Dot { algorithm, ..dot }))
            }
            "convolution" => K::Convolution(self.convolution()?),
            "fft" => K::Fft { kind: self.required("fft_type")?, length: self.dims("fft_length")? },
            "cholesky" => K::Cholesky { lower: self.or_default("lower")? },
            "triangular_solve" => K::TriangularSolve(TriangularSolve {
                left_side: self.required("left_side")?,
                lower: self.required("lower")?,
                unit_diagonal: self.required("unit_diagonal")?,
                transpose_a: self.required("transpose_a")?,
            }),
            "batch_norm_inference" => K::BatchNormInference(self.batch_norm()?),
            "batch_norm_training" => K::BatchNormTraining(self.batch_norm()?),
            "batch_norm_grad" => K::BatchNormGrad(self.batch_norm()?),
            "rng" => K::Rng(self.required("rng_distribution")?),
            "rng_bit_generator" => K::RngBitGenerator(self.required("rng_algorithm")?),
            "while" => K::While,
            "if" => K::If,
            "case" => K::Case,
            "composite" => K::Composite(Arc::new(Composite {
                name: self.required("name")?,
                decomposition: self.required("decomposition")?,
            })),
            "optimization_barrier" => K::OptimizationBarrier,
            "async_start" => K::AsyncStart,
            "async_done" => K::AsyncDone,
            "tuple" => K::Tuple,
            "get_tuple_element" => K::GetTupleElement { index: self.required("index")? },
            "custom_call" => K::CustomCall(Arc::new(CustomCall {
                target: self.required("call_target_name")?,
                has_side_effect: self.or_default("has_side_effect")?,
                backend_config: self.take("backend_config"),
                called_computations: self.or_default("called_computations")?,
            })),
            "create_token" => K::CreateToken,
            "after_all" => K::AfterAll,
            "infeed" => K::Infeed { config: self.or_default("infeed_config")? },
            "outfeed" => K::Outfeed { config: self.or_default("outfeed_config")? },
            "send" => K::ChannelSend(self.transfer()?),
            "recv" => K::ChannelRecv(self.transfer()?),
            "replica_id" => K::ReplicaId,
            "partition_id" => K::PartitionId,
            _ => return self.collective(name),
        }))
    }

    fn other(&mut self) -> Result<Option<OpKind>> {
        use OpKind as K;
        Ok(Some(match self.op {
            "func.call" => K::Call { callee: self.required("callee")? },
            "chlo.constant" => K::Constant(self.required("value")?),
            "chlo.tan" => K::Unary(Unary::Tan),
            "chlo.top_k" => K::TopK { k: self.required("k")? },
            "chlo.ragged_dot" => {
                let precision_config = self.or_default("precision_config")?;
                K::RaggedDot(Arc::new(self.record("ragged_dot_dimension_numbers", |fields| {
                    Ok(RaggedDot {
                        dot: fields.dot(precision_config)?,
                        lhs_ragged_dimensions: fields.or_default("lhs_ragged_dimensions")?,
                        rhs_group_dimensions: fields.or_default("rhs_group_dimensions")?,
                    })
                })?))
            }
            "sdy.mesh" => {
                let name = self.required("sym_name")?;
                K::Mesh(Arc::new(self.parsed("mesh", |parser| parser.mesh(name))?))
            }
            "sdy.manual_computation" => K::ManualComputation(Arc::new(ManualComputation {
                in_shardings: self.required("in_shardings")?,
                out_shardings: self.required("out_shardings")?,
                manual_axes: self.parsed("manual_axes", |parser| parser.manual_axes())?,
            })),
            "sdy.sharding_constraint" => K::Sharding(ShardingOp::Constraint(self.required("sharding")?)),
            "sdy.reshard" => K::Sharding(ShardingOp::Reshard(self.required("sharding")?)),
            "sdy.sharding_group" => K::Sharding(ShardingOp::Group(self.required("group_id")?)),
            "sdy.propagation_barrier" => {
                let bits: usize = self.required("allowed_direction")?;
                K::Sharding(ShardingOp::Barrier { forward: bits & 1 != 0, backward: bits & 2 != 0 })
            }
            "tandem.cluster" => K::Cluster { soft_placement: self.or_default("soft_placement")? },
            "tandem.replicate" => K::Replicate { replicas: self.required("replicas")? },
            "tandem.launch" => K::Launch { function: self.required("function")? },
            "tandem.join" => K::Join,
            "tandem.send" => K::Send { key: self.required("key")? },
            "tandem.recv" => K::Recv { key: self.required("key")? },
            "tandem.host_call" => K::HostCall(Arc::new(HostCall {
                name: self.required("name")?,
                has_effect: self.or_default("has_effect")?,
                original: None,
            })),
            "tandem.tick" => K::Tick { picoseconds: self.required::<i64>("picoseconds")? as u64 },
            _ => return Ok(None),
        }))
    }

    fn dims(&mut self, name: &str) -> Result<Dims> {
        Ok(self.required::<Shape>(name)?[..].into())
    }

    fn rank(&self, rank: Option<usize>) -> Result<usize> {
        rank.ok_or_else(|| Diagnostic::invalid(format!("{}: expected a ranked tensor as the first operand", self.op)))
    }

    fn interior_padding(&mut self) -> Result<Shape> {
        let padding: Vec<i64> = self.required("interior_padding")?;
        let negative =
            |_| Diagnostic::invalid(format!("pad C3: expected interior padding of at least 0, found {padding:?}"));
        padding.iter().map(|&size| size.try_into().map_err(negative)).collect()
    }

    fn sort_dimension(&mut self, rank: Option<usize>) -> Result<usize> {
        let (dimension, rank) = (self.optional::<i64>("dimension")?.unwrap_or(-1), self.rank(rank)?);
        usize::try_from(if dimension < 0 { dimension + rank as i64 } else { dimension }).map_err(|_| {
            Diagnostic::invalid(format!("sort C4: expected a dimension of a tensor of rank {rank}, found {dimension}"))
        })
    }

    fn gather(&mut self, slice_sizes: Shape) -> Result<Arc<Gather>> {
        let indices_are_sorted = self.or_default("indices_are_sorted")?;
        self.record("dimension_numbers", |fields| {
            Ok(Arc::new(Gather {
                offset_dims: fields.or_default("offset_dims")?,
                collapsed_slice_dims: fields.or_default("collapsed_slice_dims")?,
                operand_batching_dims: fields.or_default("operand_batching_dims")?,
                start_indices_batching_dims: fields.or_default("start_indices_batching_dims")?,
                start_index_map: fields.or_default("start_index_map")?,
                index_vector_dim: fields.or_default("index_vector_dim")?,
                slice_sizes,
                indices_are_sorted,
            }))
        })
    }

    fn scatter(&mut self) -> Result<Arc<Scatter>> {
        let indices_are_sorted = self.or_default("indices_are_sorted")?;
        let unique_indices = self.or_default("unique_indices")?;
        self.record("scatter_dimension_numbers", |fields| {
            Ok(Arc::new(Scatter {
                update_window_dims: fields.or_default("update_window_dims")?,
                inserted_window_dims: fields.or_default("inserted_window_dims")?,
                input_batching_dims: fields.or_default("input_batching_dims")?,
                scatter_indices_batching_dims: fields.or_default("scatter_indices_batching_dims")?,
                scatter_dims_to_operand_dims: fields.or_default("scatter_dims_to_operand_dims")?,
                index_vector_dim: fields.or_default("index_vector_dim")?,
                indices_are_sorted,
                unique_indices,
            }))
        })
    }

    fn window(&mut self, rank: Option<usize>) -> Result<Arc<Window>> {
        let rank = self.rank(rank)?;
        Ok(Arc::new(Window {
            window_dimensions: self.or_ones("window_dimensions", rank)?,
            window_strides: self.or_ones("window_strides", rank)?,
            base_dilations: self.or_ones("base_dilations", rank)?,
            window_dilations: self.or_ones("window_dilations", rank)?,
            padding: self.padding(rank)?,
        }))
    }

    fn dot(&mut self, precision_config: Vec<Precision>) -> Result<Dot> {
        Ok(Dot {
            lhs_batching_dimensions: self.or_default("lhs_batching_dimensions")?,
            rhs_batching_dimensions: self.or_default("rhs_batching_dimensions")?,
            lhs_contracting_dimensions: self.or_default("lhs_contracting_dimensions")?,
            rhs_contracting_dimensions: self.or_default("rhs_contracting_dimensions")?,
            precision_config,
            algorithm: None,
        })
    }

    fn dot_algorithm(&mut self) -> Result<DotAlgorithm> {
        self.record("algorithm", |fields| {
            Ok(DotAlgorithm {
                lhs_precision_type: fields.required("lhs_precision_type")?,
                rhs_precision_type: fields.required("rhs_precision_type")?,
                accumulation_type: fields.required("accumulation_type")?,
                lhs_component_count: fields.required("lhs_component_count")?,
                rhs_component_count: fields.required("rhs_component_count")?,
                num_primitive_operations: fields.required("num_primitive_operations")?,
                allow_imprecise_accumulation: fields.required("allow_imprecise_accumulation")?,
            })
        })
    }

    fn convolution(&mut self) -> Result<Arc<Convolution>> {
        let numbers = self.record("dimension_numbers", |fields| {
            Ok(Convolution {
                input_batch_dimension: fields.or_default("input_batch_dimension")?,
                input_feature_dimension: fields.or_default("input_feature_dimension")?,
                input_spatial_dimensions: fields.or_default("input_spatial_dimensions")?,
                kernel_input_feature_dimension: fields.or_default("kernel_input_feature_dimension")?,
                kernel_output_feature_dimension: fields.or_default("kernel_output_feature_dimension")?,
                kernel_spatial_dimensions: fields.or_default("kernel_spatial_dimensions")?,
                output_batch_dimension: fields.or_default("output_batch_dimension")?,
                output_feature_dimension: fields.or_default("output_feature_dimension")?,
                output_spatial_dimensions: fields.or_default("output_spatial_dimensions")?,
                ..Convolution::default()
            })
        })?;
        let spatial = numbers.input_spatial_dimensions.len();
        let reversal = self.optional("window_reversal")?.filter(|flags: &Vec<bool>| !flags.is_empty());
        Ok(Arc::new(Convolution {
            window_strides: self.or_ones("window_strides", spatial)?,
            padding: self.padding(spatial)?,
            lhs_dilation: self.or_ones("lhs_dilation", spatial)?,
            rhs_dilation: self.or_ones("rhs_dilation", spatial)?,
            window_reversal: reversal.unwrap_or_else(|| vec![false; spatial]),
            feature_group_count: self.required("feature_group_count")?,
            batch_group_count: self.required("batch_group_count")?,
            precision_config: self.or_default("precision_config")?,
            ..numbers
        }))
    }

    fn batch_norm(&mut self) -> Result<BatchNorm> {
        Ok(BatchNorm {
            epsilon: self.required::<f32>("epsilon")?.to_bits(),
            feature_index: self.required("feature_index")?,
        })
    }

    fn channel(&mut self) -> Result<ChannelHandle> {
        self.record("channel_handle", |fields| {
            Ok(ChannelHandle { handle: fields.required("handle")?, kind: fields.required("type")? })
        })
    }

    fn transfer(&mut self) -> Result<Arc<Transfer>> {
        Ok(Arc::new(Transfer {
            channel: self.channel()?,
            is_host_transfer: self.or_default("is_host_transfer")?,
            source_target_pairs: self.or_default("source_target_pairs")?,
        }))
    }

    fn groups_by_axes(&mut self) -> Option<Attribute> {
        match self.properties.get("replica_groups").or(self.attributes.get("replica_groups"))? {
            Attribute::Opaque(text) if text.starts_with(super::GROUPS_BY_AXES) => self.take("replica_groups"),
            _ => None,
        }
    }

    fn collective(&mut self, name: &str) -> Result<Option<OpKind>> {
        let kind = match name {
            "all_gather" => CollectiveKind::AllGather { dimension: self.required("all_gather_dim")? },
            "all_reduce" => CollectiveKind::AllReduce,
            "all_to_all" => CollectiveKind::AllToAll {
                split_dimension: self.required("split_dimension")?,
                concat_dimension: self.required("concat_dimension")?,
                split_count: self.required("split_count")?,
            },
            "collective_broadcast" => CollectiveKind::Broadcast,
            "collective_permute" => CollectiveKind::Permute,
            "collective_reduce" => CollectiveKind::Reduce,
            "reduce_scatter" => CollectiveKind::ReduceScatter { dimension: self.required("scatter_dimension")? },
            _ => return Ok(None),
        };
        let mut groups: Vec<Vec<i64>>;
        if kind == CollectiveKind::Permute {
            groups = self.required("source_target_pairs")?;
        } else if let Some(by_axes) = self.groups_by_axes() {
            self.attributes.set(super::UNRESOLVED_GROUPS, by_axes);
            groups = Vec::new();
        } else {
            groups = self.required("replica_groups")?;
            // Groups of unequal sizes are padded with -1.
            groups.iter_mut().for_each(|group| group.retain(|&id| id != -1));
        }
        let channel = if self.has("channel_handle") { Some(self.channel()?) } else { None };
        let use_global_device_ids = self.or_default("use_global_device_ids")?;
        Ok(Some(OpKind::Collective(Arc::new(Collective { kind, groups, channel, use_global_device_ids }))))
    }
}
