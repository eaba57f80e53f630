//! The verifier. Of a module that passes, later stages may trust that:
//!
//! - every value is defined once, before its uses and in a region around them;
//! - every op that is not opaque has the operands, results and regions that its kind calls for, and meets the
//!   constraints of the StableHLO specification, as far as dimensions that are not dynamic can show;
//! - every callee exists and has the signature of its calls, none calls itself, and calls stay within the limits.
//!
//! It is more lenient than the specification where JAX is: the operands and the result of a product or a convolution
//! may have different real types.

mod control;
mod elementwise;
mod indexing;
mod linear;
mod movement;
mod parallel;
mod reduction;
mod site;
mod structure;

use crate::{
    DYNAMIC, Diagnostic, ErrorKind, Exactness, Module, OpId, OpKind, Result, Scalar, TensorType, Type, TypeKind,
};
use site::{Inferred, Site, compatible, is_like};
use structure::Stage;

pub fn verify(module: &Module) -> Result<()> {
    structure::verify(module, Stage::Input)
}

/// In a debug build, verifies what a pass has made of a valid module. A fault is then a bug in that pass.
pub fn verify_after(pass: &str, module: &Module) -> Result<()> {
    if !cfg!(debug_assertions) {
        return Ok(());
    }
    match structure::verify(module, Stage::Rewritten) {
        // A valid program may grow past a limit. The stage that the limit protects refuses it, in every build.
        Err(fault) if fault.kind != ErrorKind::Limit => {
            let bug = Diagnostic::internal(format!("the pass `{pass}` left an invalid program: {}", fault.message));
            Err(fault.labels.iter().fold(bug, |bug, label| bug.label(label.place.clone(), &label.text)))
        }
        _ => Ok(()),
    }
}

/// Checks one op against the types of its operands, results and regions, but not the ops inside those.
pub fn verify_op(module: &Module, op: OpId) -> Result<()> {
    if matches!(module[op].kind, OpKind::Opaque(_) | OpKind::Native(_)) {
        return Ok(());
    }
    let site = Site { module, id: op, op: &module[op] };
    let Inferred { constraint, types } = site.rule()?;
    site.equal(constraint, "the number of results", types.len(), site.op.results.len())?;
    // Ops that compute may give their results other scales than their operands have.
    let requantizes = || module.traits(op).exactness != Exactness::Movement || site.op.kind == OpKind::Select;
    for (index, (expected, &result)) in types.iter().zip(&site.op.results).enumerate() {
        let found = module.ty(result);
        if !(compatible(expected, found) || (is_like(expected, found) && requantizes())) {
            return Err(site.violates(constraint, format!("expected {expected} for result {index}, found {found}")));
        }
    }
    Ok(())
}

/// An op's result types, from its operands, attributes and regions. The declared types give only what those do not.
pub fn infer(module: &Module, op: OpId) -> Result<Vec<Type>> {
    let site = Site { module, id: op, op: &module[op] };
    let mut types = site.rule()?.types;
    for (ty, &result) in types.iter_mut().zip(&site.op.results) {
        if let (Some(inferred), Some(declared)) = (ty.as_tensor(), module.ty(result).as_tensor()) {
            *ty = completed(inferred.clone(), declared);
        }
    }
    Ok(types)
}

fn completed(mut inferred: TensorType, declared: &TensorType) -> Type {
    match (&mut inferred.shape, &declared.shape) {
        (Some(dims), Some(known)) if dims.len() == known.len() => {
            dims.iter_mut().zip(known).filter(|(size, _)| **size == DYNAMIC).for_each(|(size, known)| *size = *known);
        }
        (shape @ None, known) => shape.clone_from(known),
        _ => {}
    }
    if let (Scalar::Quantized(_), Scalar::Quantized(_)) = (&inferred.scalar, &declared.scalar) {
        inferred.scalar = declared.scalar.clone();
    }
    Type::new(TypeKind::Tensor(inferred))
}

impl Site<'_> {
    /// Checks all but the results, and says what those must be.
    fn rule(&self) -> Result<Inferred> {
        use OpKind as K;
        match &self.op.kind {
            K::Constant(literal) => self.constant(literal),
            K::Unary(op) => self.unary(*op),
            K::Binary(op) => self.binary(*op),
            K::Compare(_, compare_type) => self.compare(*compare_type),
            K::Select => self.select(),
            K::Clamp => self.clamp(),
            K::Convert | K::UniformQuantize | K::UniformDequantize => self.convert(),
            K::BitcastConvert => self.bitcast_convert(),
            K::ReducePrecision { exponent_bits, .. } => self.reduce_precision(*exponent_bits),
            K::Rng(distribution) => self.rng(*distribution),
            K::RngBitGenerator(algorithm) => self.rng_bit_generator(*algorithm),

            K::Iota { dimension } => self.iota(*dimension, 0),
            K::DynamicIota { dimension } => self.iota(*dimension, 1),
            K::BroadcastInDim { dimensions } => self.broadcast_in_dim(dimensions, 1),
            K::DynamicBroadcastInDim { dimensions } => self.broadcast_in_dim(dimensions, 2),
            K::Reshape => self.reshape(1),
            K::DynamicReshape => self.reshape(2),
            K::Transpose { permutation } => self.transpose(permutation),
            K::Reverse { dimensions } => self.reverse(dimensions),
            K::Slice(slice) => self.slice(slice),
            K::RealDynamicSlice => self.real_dynamic_slice(),
            K::Concatenate { dimension } => self.concatenate(*dimension),
            K::Pad(pad) => self.pad(Some(pad)),
            K::DynamicPad => self.pad(None),
            K::GetDimensionSize { dimension } => self.get_dimension_size(*dimension),

            K::DynamicSlice { sizes } => self.dynamic_slice(sizes),
            K::DynamicUpdateSlice => self.dynamic_update_slice(),
            K::Gather(gather) => self.gather(gather, 2),
            K::DynamicGather(gather) => self.gather(gather, 3),
            K::Scatter(scatter) => self.scatter(scatter),

            K::Map { dimensions } => self.map(dimensions),
            K::Reduce { dimensions } => self.reduce(dimensions),
            K::ReduceWindow(window) => self.reduce_window(window),
            K::SelectAndScatter(window) => self.select_and_scatter(window),
            K::Sort { dimension, .. } => self.sort(*dimension),
            K::TopK { k } => self.top_k(*k),
            K::BatchNormInference(norm) | K::BatchNormTraining(norm) | K::BatchNormGrad(norm) => self.batch_norm(norm),

            K::DotGeneral(dot) => self.dot_general(dot),
            K::RaggedDot(dot) => self.ragged_dot(dot),
            K::Convolution(convolution) => self.convolution(convolution, 2),
            K::DynamicConv(convolution) => self.convolution(convolution, 3),
            K::Fft { kind, length } => self.fft(*kind, length),
            K::Cholesky { .. } => self.cholesky(),
            K::TriangularSolve(solve) => self.triangular_solve(solve),

            K::While => self.while_loop(),
            K::If | K::Case => self.branch(),
            K::Call { callee } => self.call(callee),
            K::Composite(composite) => self.composite(composite),
            K::CustomCall(call) => self.custom_call(call),
            K::OptimizationBarrier => self.optimization_barrier(),
            K::AsyncStart => self.async_start(),
            K::AsyncDone => self.async_done(),
            K::Tuple => self.tuple(),
            K::GetTupleElement { index } => self.get_tuple_element(*index),
            K::Cluster { .. } => self.cluster(),
            K::Replicate { replicas } => self.replicate(*replicas),
            K::Launch { .. } | K::Send { .. } | K::Tick { .. } => self.no_regions().map(|()| Inferred::nothing()),
            K::Join | K::Recv { .. } => self.takes(0, 0).map(|()| self.as_declared()),
            K::HostCall(_) => self.no_regions().map(|()| self.as_declared()),
            K::Native(_) | K::Opaque(_) => Ok(self.as_declared()),

            K::CreateToken | K::AfterAll => self.after_all(),
            K::Infeed { .. } => self.receive(&[]),
            K::ChannelRecv(transfer) => self.receive(&transfer.source_target_pairs),
            K::Outfeed { .. } => self.send(&[]),
            K::ChannelSend(transfer) => self.channel_send(transfer),
            K::ReplicaId | K::PartitionId => self.process_id(),
            K::Collective(collective) => self.collective(collective),
            K::Mesh(mesh) => self.mesh(mesh),
            K::Sharding(op) => self.sharding_op(op),
            K::ManualComputation(manual) => self.manual_computation(manual),
        }
    }
}
