//! Makes each quantized tensor its stored integers. An op that computes on one dequantizes, works on floats, and
//! quantizes again, as the specification defines it.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tandem_ir::op::{Binary, Unary};
use tandem_ir::{
    Builder, Diagnostic, ElementClass, ElementType, Literal, Module, OpId, OpKind, Quantization, RegionId, Result,
    Scalar, Tensor, TensorType, Type, TypeKind, ValueId, Values,
};

fn quantization(ty: &Type) -> Option<Arc<Quantization>> {
    match &ty.as_tensor()?.scalar {
        Scalar::Quantized(quantization) => Some(quantization.clone()),
        _ => None,
    }
}

fn with_element(ty: &Type, element: ElementType) -> Type {
    let shape = ty.as_tensor().and_then(|tensor| tensor.shape.clone());
    Type::new(TypeKind::Tensor(TensorType { shape, scalar: Scalar::Plain(element), encoding: None }))
}

fn stored(ty: &Type) -> Type {
    quantization(ty).map_or_else(|| ty.clone(), |quantization| with_element(ty, quantization.storage))
}

pub(super) fn lower(module: &mut Module) -> Result<()> {
    let mut lowering = Lowering::default();
    for mut function in module.functions().to_vec() {
        lowering.region(module, function.body)?;
        function.result_types = function.result_types.iter().map(stored).collect();
        module.add_function(function);
    }
    Ok(())
}

#[derive(Default)]
struct Lowering {
    /// Of the values that have been given their storage type.
    parameters: FxHashMap<ValueId, Arc<Quantization>>,
}

impl Lowering {
    fn retype(&mut self, module: &mut Module, values: &[ValueId]) {
        for &value in values {
            if let Some(quantization) = quantization(module.ty(value)) {
                module[value].ty = stored(module.ty(value));
                self.parameters.insert(value, quantization);
            }
        }
    }

    fn region(&mut self, module: &mut Module, region: RegionId) -> Result<()> {
        let arguments = module[region].arguments.clone();
        self.retype(module, &arguments);
        let mut ops = Vec::new();
        for op in std::mem::take(&mut module[region].ops) {
            module[op].regions.clone().into_iter().try_for_each(|inner| self.region(module, inner))?;
            let (results, location) = (module[op].results.clone(), module[op].location);
            self.retype(module, &results);
            let mut builder = Builder::new(module, location);
            self.op(&mut builder, op).map_err(|error| error.at(builder.module.place(op)))?;
            ops.append(&mut builder.ops);
        }
        module[region].ops = ops;
        Ok(())
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn op(&self, builder: &mut Builder, id: OpId) -> Result<()> {
        use OpKind as K;
        let op = builder.module[id].clone();
        let all: Vec<_> =
            op.operands.iter().chain(&op.results).filter_map(|value| self.parameters.get(value)).collect();
        let differ = all
            .windows(2)
            .any(|pair| (&pair[0].scales, &pair[0].zero_points) != (&pair[1].scales, &pair[1].zero_points));
        match &op.kind {
            _ if all.is_empty() => {}
            K::Constant(literal) => {
                let literal = Literal { ty: stored(&literal.ty), data: literal.data.clone() };
                builder.module[id].kind = K::Constant(Arc::new(literal));
            }
            K::Reduce { .. } | K::ReduceWindow(_) | K::Scatter(_) | K::SelectAndScatter(_) => {
                self.promote(builder, id)?
            }
            K::Select | K::Concatenate { .. } | K::Pad(_) | K::DynamicUpdateSlice if differ => {
                return self.through_floats(builder, id);
            }
            K::Unary(_) | K::Binary(_) | K::Compare(..) | K::Clamp | K::Convert | K::ReducePrecision { .. } => {
                return self.through_floats(builder, id);
            }
            K::UniformQuantize | K::UniformDequantize | K::Iota { .. } | K::DynamicIota { .. } | K::Fft { .. } => {
                return self.through_floats(builder, id);
            }
            K::DotGeneral(_) | K::Convolution(_) | K::DynamicConv(_) | K::Cholesky { .. } | K::TriangularSolve(_) => {
                return self.through_floats(builder, id);
            }
            K::BatchNormInference(_) | K::BatchNormTraining(_) | K::BatchNormGrad(_) | K::RaggedDot(_) => {
                return self.through_floats(builder, id);
            }
            K::TopK { .. } | K::Rng(_) => return self.through_floats(builder, id),
            // These move stored integers, or hand them to a region, which is lowered by itself.
            K::Select | K::Concatenate { .. } | K::Pad(_) | K::DynamicUpdateSlice | K::BitcastConvert => {}
            K::BroadcastInDim { .. } | K::Reshape | K::Transpose { .. } | K::Reverse { .. } | K::Slice(_) => {}
            K::DynamicSlice { .. } | K::Gather(_) | K::GetDimensionSize { .. } | K::DynamicBroadcastInDim { .. } => {}
            K::DynamicReshape | K::DynamicPad | K::RealDynamicSlice | K::DynamicGather(_) | K::RngBitGenerator(_) => {}
            K::Sharding(_) => {}
            K::Map { .. } | K::Sort { .. } | K::While | K::If | K::Case | K::Call { .. } | K::Composite(_) => {}
            K::OptimizationBarrier | K::AsyncStart | K::AsyncDone | K::Tuple | K::GetTupleElement { .. } => {}
            K::Collective(_) | K::ManualComputation(_) | K::Cluster { .. } | K::Replicate { .. } => {}
            // Whatever is at the other end gets stored integers.
            K::CustomCall(_) | K::HostCall(_) | K::Native(_) | K::Opaque(_) | K::Infeed { .. } | K::Outfeed { .. } => {}
            K::ChannelSend(_) | K::ChannelRecv(_) | K::Launch { .. } | K::Join | K::Send { .. } | K::Recv { .. } => {}
            // These have no quantized operand or result.
            K::CreateToken | K::AfterAll | K::ReplicaId | K::PartitionId | K::Mesh(_) | K::Tick { .. } => {}
        }
        builder.ops.push(id);
        Ok(())
    }

    /// Requantizes the operands of a reduction whose region computes in another quantized type.
    fn promote(&self, builder: &mut Builder, id: OpId) -> Result<()> {
        let op = builder.module[id].clone();
        let is_index = |at: usize| matches!(op.kind, OpKind::Scatter(_)) && at == op.results.len();
        let is_only_compared = |at: usize| matches!(op.kind, OpKind::SelectAndScatter(_)) && at == 0;
        let folded = (0..op.operands.len()).filter(|&at| !is_index(at) && !is_only_compared(at));
        for (at, result) in folded.zip(op.results.iter().cycle()) {
            if let (Some(from), Some(to)) = (self.parameters.get(&op.operands[at]), self.parameters.get(result))
                && from != to
            {
                let real = dequantize(builder, op.operands[at], from)?;
                builder.module[id].operands[at] = quantize(builder, real, to)?;
            }
        }
        Ok(())
    }

    fn through_floats(&self, builder: &mut Builder, id: OpId) -> Result<()> {
        let op = builder.module[id].clone();
        let mut operands = Values::new();
        for &operand in &op.operands {
            operands
                .push(self.parameters.get(&operand).map_or(Ok(operand), |from| dequantize(builder, operand, from))?);
        }
        let real_type = |&result: &ValueId| match self.parameters.get(&result) {
            Some(to) => with_element(builder.module.ty(result), to.expressed),
            None => builder.ty(result),
        };
        let types = op.results.iter().map(real_type).collect();
        let kind = if matches!(op.kind, OpKind::UniformQuantize | OpKind::UniformDequantize) {
            OpKind::Convert
        } else {
            op.kind
        };
        let reals = builder.op(kind, &operands, types, &[]);
        let on_floats = *builder.ops.last().expect("the op that was just written");
        builder.module[on_floats].attributes = op.attributes;
        for (real, result) in reals.into_iter().zip(op.results) {
            let value = self.parameters.get(&result).map_or(Ok(real), |to| quantize(builder, real, to))?;
            // The old result moves to the op that now makes it, so that its users need no change.
            let producer = builder.module.producer(value).expect("a new value is the result of a new op");
            let results =
                builder.module[producer].results.iter().map(|&other| if other == value { result } else { other });
            builder.module.set_results(producer, &results.collect::<Values>());
        }
        Ok(())
    }
}

/// The scales and the zero points, spread over the shape of `like`.
fn spread(
    builder: &mut Builder,
    like: ValueId,
    quantization: &Quantization,
    zero_type: ElementType,
) -> Result<[ValueId; 2]> {
    let ty = builder.ty(like);
    let dims = ty
        .static_dims()
        .ok_or_else(|| Diagnostic::unsupported(format!("expected a quantized tensor of static shape, found {ty}")))?;
    let axis = quantization.dimension.as_slice();
    let shape = if axis.is_empty() { &[][..] } else { &[quantization.scales.len()] };
    let scales = Tensor::new(shape, &quantization.scales).retyped(ElementType::F64);
    Ok([(scales, quantization.expressed), (Tensor::new(shape, &quantization.zero_points), zero_type)].map(
        |(values, element)| {
            let values = builder.constant(values);
            let values = builder.convert(values, element);
            builder.broadcast(values, dims, axis)
        },
    ))
}

fn dequantize(builder: &mut Builder, x: ValueId, quantization: &Quantization) -> Result<ValueId> {
    // The difference may not fit the storage type.
    let wide = if quantization.storage.bits() < 32 { ElementType::I32 } else { ElementType::I64 };
    let [scales, zero_points] = spread(builder, x, quantization, wide)?;
    let x = builder.convert(x, wide);
    let centred = builder.binary(Binary::Subtract, x, zero_points);
    let centred = builder.convert(centred, quantization.expressed);
    Ok(builder.binary(Binary::Multiply, centred, scales))
}

fn quantize(builder: &mut Builder, x: ValueId, quantization: &Quantization) -> Result<ValueId> {
    let Quantization { storage, expressed, range, .. } = *quantization;
    let [scales, zero_points] = spread(builder, x, quantization, expressed)?;
    let values = 2f64.powi(storage.bits() as i32);
    let lowest = if storage.class() == ElementClass::Signed { -values / 2.0 } else { 0.0 };
    let (min, max) = range.map_or((lowest, lowest + values - 1.0), |(min, max)| (min as f64, max as f64));
    let scaled = builder.binary(Binary::Divide, x, scales);
    let shifted = builder.binary(Binary::Add, scaled, zero_points);
    let (min, max) = (builder.splat(expressed, &[], min), builder.splat(expressed, &[], max));
    let clamped = builder.value(OpKind::Clamp, &[min, shifted, max], builder.ty(shifted));
    let rounded = builder.unary(Unary::RoundNearestEven, clamped);
    Ok(builder.convert(rounded, storage))
}
