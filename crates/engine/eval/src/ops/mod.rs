//! One op at a time, from tensors to tensors.

mod batch_norm;
pub(crate) mod body;
pub(crate) mod custom;
mod dynamic;
mod elementwise;
mod indexing;
pub(crate) mod library;
pub(crate) mod movement;
mod product;
pub(crate) mod random;
pub(crate) mod reduce;
mod sort;
pub(crate) mod strided;
mod strings;
mod window;

use tandem_ir::op::Convolution;
use tandem_ir::{Attribute, Diagnostic, ElementType, Module, Op, OpId, OpKind, Result, Tensor};
use tandem_linalg::{Alone, Threads};

use crate::interpreter::run_to_end;
use crate::plan::{Plan, is_structural};
use crate::require;
use body::Body;
use custom::Target;
use strings::{StringTable, stored_element};

/// Whether a [`Frame`](crate::Frame) stops at this op and leaves it to the machine.
#[deny(clippy::wildcard_enum_match_arm)]
pub fn is_request(kind: &OpKind) -> bool {
    use OpKind as K;
    match kind {
        K::Send { .. } | K::Recv { .. } | K::Launch { .. } | K::Join | K::HostCall(_) => true,
        K::Collective(_) | K::ReplicaId | K::PartitionId | K::ManualComputation(_) | K::Replicate { .. } => true,
        K::ChannelSend(_) | K::ChannelRecv(_) | K::Infeed { .. } | K::Outfeed { .. } => true,
        K::CustomCall(call) => Target::of(call).is_none(),
        K::Constant(_) | K::Unary(_) | K::Binary(_) | K::Compare(..) | K::Select | K::Clamp | K::Convert => false,
        K::BitcastConvert | K::ReducePrecision { .. } | K::UniformQuantize | K::UniformDequantize => false,
        K::Map { .. } | K::Iota { .. } | K::BroadcastInDim { .. } | K::Reshape | K::Transpose { .. } => false,
        K::Reverse { .. } | K::Slice(_) | K::Concatenate { .. } | K::Pad(_) | K::DynamicSlice { .. } => false,
        K::DynamicUpdateSlice | K::Gather(_) | K::Scatter(_) | K::GetDimensionSize { .. } => false,
        K::DynamicIota { .. } | K::DynamicBroadcastInDim { .. } | K::DynamicReshape | K::DynamicPad => false,
        K::RealDynamicSlice | K::DynamicGather(_) | K::DynamicConv(_) | K::Reduce { .. } | K::ReduceWindow(_) => false,
        K::SelectAndScatter(_) | K::Sort { .. } | K::TopK { .. } | K::DotGeneral(_) | K::RaggedDot(_) => false,
        K::Convolution(_) | K::Fft { .. } | K::Cholesky { .. } | K::TriangularSolve(_) | K::Rng(_) => false,
        K::BatchNormInference(_) | K::BatchNormTraining(_) | K::BatchNormGrad(_) | K::RngBitGenerator(_) => false,
        K::While | K::If | K::Case | K::Call { .. } | K::Composite(_) | K::Cluster { .. } => false,
        K::OptimizationBarrier | K::AsyncStart | K::AsyncDone | K::Tuple | K::GetTupleElement { .. } => false,
        K::CreateToken | K::AfterAll | K::Mesh(_) | K::Tick { .. } | K::Native(_) | K::Opaque(_) => false,
        K::Sharding(_) => false,
    }
}

/// Whether [`apply`] hands this op to a library or a native function, so that a compiler has nothing to gain on it.
pub fn is_library_call(kind: &OpKind) -> bool {
    match kind {
        OpKind::Fft { .. } | OpKind::Cholesky { .. } | OpKind::TriangularSolve(_) | OpKind::Native(_) => true,
        OpKind::CustomCall(call) => matches!(Target::of(call), Some(Target::LinearAlgebra | Target::ApproxTopK)),
        _ => false,
    }
}

/// Computes one op from its [`Module::inputs`]. Control flow and calls run to their end, and must hold no request.
pub fn apply(module: &Module, op: OpId, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
    if is_structural(&module[op].kind) {
        return run_to_end(module, &Plan::of_op(module, op)?, inputs.to_vec());
    }
    apply_leaf(module, op, inputs.to_vec())
}

/// Like [`apply`], for an op without control flow. It may overwrite an input that nobody else holds.
pub fn apply_leaf(module: &Module, id: OpId, inputs: Vec<Tensor>) -> Result<Vec<Tensor>> {
    apply_leaf_with(module, id, inputs, &mut Alone)
}

/// Like [`apply_leaf`], with threads for linear algebra.
pub fn apply_leaf_with(
    module: &Module,
    id: OpId,
    inputs: Vec<Tensor>,
    threads: &mut dyn Threads,
) -> Result<Vec<Tensor>> {
    let site = Site { module, id };
    site.compute_any(inputs, threads).and_then(|results| site.checked(results)).map_err(|error| site.blame(error))
}

/// An op in its module.
#[derive(Clone, Copy)]
pub(crate) struct Site<'m> {
    pub(crate) module: &'m Module,
    pub(crate) id: OpId,
}

impl<'m> Site<'m> {
    pub(crate) fn op(self) -> &'m Op {
        &self.module[self.id]
    }

    /// Gives an error this op's place, unless it has one.
    pub(crate) fn blame(self, error: Diagnostic) -> Diagnostic {
        if !error.labels.is_empty() {
            return error;
        }
        error.label(self.module.place(self.id), format!("in {}", self.op().kind.name()))
    }

    pub(crate) fn result_element(self, index: usize) -> Result<ElementType> {
        stored_element(self.module.ty(self.op().results[index]))
    }

    fn result_shape(self, index: usize) -> Result<&'m [usize]> {
        let ty = self.module.ty(self.op().results[index]);
        ty.static_dims()
            .ok_or_else(|| Diagnostic::unsupported(format!("expected a result of static shape, found {ty}")))
    }

    /// An integer or a boolean in a custom call's configuration.
    fn setting(self, name: &str) -> Option<i64> {
        let own = match &self.op().kind {
            OpKind::CustomCall(call) => call.backend_config.as_ref(),
            _ => None,
        };
        let dictionaries = own.into_iter().chain(self.op().attributes.get("mhlo.backend_config"));
        let value = dictionaries.filter_map(Attribute::as_dictionary).find_map(|dictionary| dictionary.get(name))?;
        value.as_integer().or(value.as_bool().map(i64::from))
    }

    /// Region `index`, given the inputs that follow the operands.
    pub(crate) fn body(self, index: usize, captures: &[Tensor]) -> Result<Body<'m>> {
        let captured = if captures.is_empty() { Vec::new() } else { self.module.captures(&self.op().regions) };
        Body::new(self.module, self.op().regions[index], &captured, captures)
    }

    pub(crate) fn checked(self, results: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let declared = &self.op().results;
        require!(results.len() == declared.len(), "expected {} results, found {}", declared.len(), results.len());
        for (result, ty) in results.iter().zip(declared.iter().map(|&value| self.module.ty(value))) {
            let fits = ty.admits(result) || ty.element().is_none();
            require!(fits, "expected a result of type {ty}, found {}", tandem_ir::Type::of(result));
        }
        Ok(results)
    }

    fn compute_any(self, mut inputs: Vec<Tensor>, threads: &mut dyn Threads) -> Result<Vec<Tensor>> {
        match &self.op().kind {
            OpKind::Native(native) => return (native.function)(inputs),
            OpKind::OptimizationBarrier => return Ok(inputs),
            _ if inputs.iter().all(|input| input.element() != ElementType::String) => {
                return self.compute(inputs, threads);
            }
            OpKind::Unary(_) | OpKind::Binary(_) | OpKind::BitcastConvert => {
                return Err(Diagnostic::unsupported("strings have no arithmetic"));
            }
            _ => {}
        }
        let table = StringTable::intern(&mut inputs);
        let results = self.compute(inputs, threads)?.into_iter().zip(&self.op().results);
        let is_string = |value| self.module.ty(value).element() == Some(ElementType::String);
        results.map(|(result, &value)| if is_string(value) { table.resolve(&result) } else { Ok(result) }).collect()
    }

    fn compute(self, mut operands: Vec<Tensor>, threads: &mut dyn Threads) -> Result<Vec<Tensor>> {
        use OpKind as K;
        let captures = operands.split_off(self.op().operands.len());
        let body = |index| self.body(index, &captures);
        match &self.op().kind {
            K::Map { .. } => reduce::map(&mut body(0)?, &operands, self.result_element(0)?),
            K::Reduce { dimensions } => reduce::reduce(&mut body(0)?, &operands, dimensions),
            K::ReduceWindow(window) => window::reduce_window(&mut body(0)?, &operands, window),
            K::SelectAndScatter(window) => window::select_and_scatter(&mut body(0)?, &mut body(1)?, &operands, window),
            K::Scatter(scatter) => indexing::scatter(&mut body(0)?, operands, scatter),
            K::Sort { dimension, .. } => sort::sort(&mut body(0)?, &operands, *dimension, None),
            K::TopK { k } => sort::top_k(&operands[0], *k),
            K::BatchNormTraining(norm) => batch_norm::training(&operands, *norm),
            K::BatchNormGrad(norm) => batch_norm::grad(&operands, *norm),
            K::RngBitGenerator(algorithm) => {
                random::rng_bit_generator(&operands[0], *algorithm, self.result_element(1)?, self.result_shape(1)?)
            }
            K::CustomCall(call) => custom::custom_call(self, call, operands, threads),
            K::Cholesky { .. } | K::TriangularSolve(_) => {
                let shapes = operands.last().map(|last| last.shape().into()).into_iter().collect();
                library::call(self, operands, shapes, threads)
            }
            K::DynamicUpdateSlice => {
                let operand = operands.remove(0);
                Ok(vec![movement::dynamic_update_slice(operand, &operands[0], &operands[1..])?])
            }
            K::Tick { .. } => Ok(Vec::new()),
            _ => Ok(vec![self.compute_single(&operands)?]),
        }
    }

    /// The ops that have one result and no region.
    fn compute_single(self, x: &[Tensor]) -> Result<Tensor> {
        use OpKind as K;
        let (kind, element, shape) = (&self.op().kind, || self.result_element(0), || self.result_shape(0));
        match kind {
            K::Constant(literal) => {
                strided::require_memory(shape()?, literal.data.element().size())?;
                Ok(literal.expanded())
            }
            K::Unary(_) | K::Binary(_) | K::Compare(..) | K::ReducePrecision { .. } => {
                elementwise::elementwise(kind, x, element()?)
            }
            K::Select => elementwise::select(x),
            K::Clamp => elementwise::clamp(&x[0], &x[1], &x[2]),
            K::Convert => elementwise::convert(&x[0], element()?),
            K::BitcastConvert => elementwise::bitcast_convert(&x[0], element()?),

            K::Iota { dimension } => movement::iota(element()?, shape()?, *dimension),
            K::BroadcastInDim { dimensions } => movement::broadcast_in_dim(&x[0], shape()?, dimensions),
            K::Reshape => movement::reshape(&x[0], shape()?),
            K::Transpose { permutation } => movement::transpose(&x[0], permutation),
            K::Reverse { dimensions } => movement::reverse(&x[0], dimensions),
            K::Slice(slice) => movement::slice(&x[0], slice),
            K::Concatenate { dimension } => movement::concatenate(x, *dimension),
            K::Pad(pad) => movement::pad(&x[0], &x[1], pad),
            K::DynamicSlice { sizes } => movement::dynamic_slice(&x[0], &x[1..], sizes),
            K::Gather(gather) => indexing::gather(&x[0], &x[1], gather, &gather.slice_sizes),

            K::GetDimensionSize { dimension } => Ok(Tensor::scalar(x[0].shape()[*dimension] as i32)),
            K::DynamicIota { dimension } => movement::iota(element()?, &dynamic::sizes(&x[0])?, *dimension),
            K::DynamicBroadcastInDim { dimensions } => {
                movement::broadcast_in_dim(&x[0], &dynamic::sizes(&x[1])?, dimensions)
            }
            K::DynamicReshape => movement::reshape(&x[0], &dynamic::sizes(&x[1])?),
            K::DynamicPad => movement::pad(&x[0], &x[1], &dynamic::pad(&x[2], &x[3], &x[4])?),
            K::RealDynamicSlice => movement::slice(&x[0], &dynamic::slice(&x[1], &x[2], &x[3])?),
            K::DynamicGather(gather) => indexing::gather(&x[0], &x[1], gather, &dynamic::sizes(&x[2])?),
            K::DynamicConv(conv) => {
                let padding = dynamic::padding(&x[2], conv.input_spatial_dimensions.len())?;
                product::convolution(&x[0], &x[1], &Convolution { padding, ..(**conv).clone() }, element()?)
            }

            K::DotGeneral(dot) => product::dot_general(&x[0], &x[1], dot, element()?),
            K::RaggedDot(ragged) => product::ragged_dot(x, ragged, element()?),
            K::Convolution(conv) => product::convolution(&x[0], &x[1], conv, element()?),
            K::Fft { kind, length } => library::fft(&x[0], *kind, length),
            K::BatchNormInference(norm) => batch_norm::inference(x, *norm),
            K::Rng(distribution) => random::rng(&x[0], &x[1], &dynamic::sizes(&x[2])?, *distribution),
            _ => Err(Diagnostic::unsupported(format!("{} cannot be computed on its own", kind.name()))),
        }
    }
}
