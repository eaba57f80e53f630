//! Core ops. Their result types are inferred again, and an op whose shape operands are now known becomes its static kin.

use std::sync::Arc;

use tandem_ir::op::{CustomCall, Gather, ManualComputation, Pad, RngAlgorithm, Sharding, Slice, Window};
use tandem_ir::{
    Attribute, DYNAMIC, Diagnostic, OpId, OpKind, RegionId, Result, Shape, Tensor, TensorType, Type, TypeKind,
};

use super::Walker;
use super::value::{self, Tree, Value};
use crate::emit::{Val, ids};
use crate::tf::invalid;
use crate::to_core::states_precision;

/// With symbolic shapes, JAX appends the shape of each result to a custom call's operands and says so here.
const SHAPE_OPERANDS: &str = "indices_of_shape_operands";

/// An op as it is about to be written.
struct Draft<'a> {
    kind: OpKind,
    operands: Vec<Val<'a>>,
    types: Vec<Type>,
    /// Of the old module.
    regions: Vec<RegionId>,
}

fn known(value: &Val) -> Option<Vec<i64>> {
    value.ints().ok()
}

/// A negative size is left for the op to refuse when it runs.
fn known_sizes(value: &Val) -> Option<Shape> {
    known(value)?.into_iter().map(|size| usize::try_from(size).ok()).collect()
}

fn known_pairs(value: &Val) -> Option<Vec<(i64, i64)>> {
    Some(known(value)?.as_chunks().0.iter().map(|&[low, high]| (low, high)).collect())
}

fn with_dims(ty: &Type, dims: Shape) -> Type {
    let resized = |tensor: &TensorType| TensorType { shape: Some(dims), scalar: tensor.scalar.clone(), encoding: None };
    ty.as_tensor().map(resized).map_or(ty.clone(), |tensor| Type::new(TypeKind::Tensor(tensor)))
}

fn is_open(ty: &Type) -> bool {
    match ty.kind() {
        TypeKind::Tuple(members) => members.iter().any(is_open),
        _ => ty.as_tensor().is_some() && ty.static_dims().is_none(),
    }
}

impl Draft<'_> {
    /// Changes nothing unless every shape operand is known.
    fn make_static(&mut self) -> Option<()> {
        let (kind, kept, dims) = match (&self.kind, &self.operands[..]) {
            (&OpKind::DynamicIota { dimension }, [shape]) => (OpKind::Iota { dimension }, 0, Some(known_sizes(shape)?)),
            (OpKind::DynamicReshape, [_, shape]) => (OpKind::Reshape, 1, Some(known_sizes(shape)?)),
            (OpKind::DynamicBroadcastInDim { dimensions }, [_, shape]) => {
                (OpKind::BroadcastInDim { dimensions: dimensions.clone() }, 1, Some(known_sizes(shape)?))
            }
            (OpKind::DynamicPad, [_, _, low, high, interior]) => {
                let (edge_padding_low, edge_padding_high) = (known(low)?, known(high)?);
                let pad = Pad { edge_padding_low, edge_padding_high, interior_padding: known_sizes(interior)? };
                (OpKind::Pad(Arc::new(pad)), 2, None)
            }
            (OpKind::RealDynamicSlice, [_, _, _, _]) => return self.make_slice_static(),
            (OpKind::DynamicGather(gather), [_, _, sizes]) => {
                (OpKind::Gather(Arc::new(Gather { slice_sizes: known_sizes(sizes)?, ..(**gather).clone() })), 2, None)
            }
            (OpKind::DynamicConv(conv), [_, _, padding]) => {
                let mut conv = conv.clone();
                Arc::make_mut(&mut conv).padding = known_pairs(padding)?;
                (OpKind::Convolution(conv), 2, None)
            }
            _ => return None,
        };
        self.kind = kind;
        self.operands.truncate(kept);
        self.types.iter_mut().zip(dims).for_each(|(ty, dims)| *ty = with_dims(ty, dims));
        Some(())
    }

    /// JAX writes a slice at a computed position as one that ends at `start + sizes`.
    fn make_slice_static(&mut self) -> Option<()> {
        let [x, start, limit, strides] = self.operands[..] else { return None };
        let strides = known_sizes(&strides)?;
        if let Some((start_indices, limit_indices)) = known_sizes(&start).zip(known_sizes(&limit)) {
            (self.kind, self.operands) =
                (OpKind::Slice(Arc::new(Slice { start_indices, limit_indices, strides })), vec![x]);
            return Some(());
        }
        let sum = x.out.module().producer(limit.id).map(|op| x.out.module()[op].clone())?;
        let (OpKind::Binary(tandem_ir::op::Binary::Add), &[first, sizes]) = (&sum.kind, &sum.operands[..]) else {
            return None;
        };
        let sizes =
            known_sizes(&x.out.val(sizes)).filter(|_| first == start.id && strides.iter().all(|&by| by == 1))?;
        self.operands = [x].into_iter().chain((0..sizes.len()).map(|axis| start.component(axis))).collect();
        self.kind = OpKind::DynamicSlice { sizes: sizes[..].into() };
        Some(())
    }
}

impl<'a> Walker<'a> {
    pub(super) fn core(&mut self, op: OpId, operands: &[Value]) -> Result<Vec<Value>> {
        let (out, old) = (self.out, &self.old[op]);
        // A host function finds its iterator or writer by its name.
        let is_passed = |value: &&Value| !matches!((value, &old.kind), (Tree::Handle(_), OpKind::HostCall(_)));
        let operands = operands.iter().filter(is_passed).map(|value| self.tensor(value)).collect::<Result<_>>()?;
        let mut draft =
            Draft { kind: old.kind.clone(), operands, types: self.result_types(op), regions: old.regions.to_vec() };
        let mut attributes = old.attributes.clone();
        match (&old.kind, &draft.operands[..]) {
            (&OpKind::GetDimensionSize { dimension }, [x])
                if x.dims().get(dimension).is_some_and(|&size| size != DYNAMIC) =>
            {
                return Ok(vec![out.index(x.size(dimension)).into()]);
            }
            (OpKind::CustomCall(call), _) => {
                self.size_results(&mut draft, attributes.get(SHAPE_OPERANDS).is_some());
                if self.make_call_static(&mut draft, call, op).is_none() {
                    call.called_computations.iter().try_for_each(|name| self.keep_function(name))?;
                }
            }
            (OpKind::HostCall(_) | OpKind::Opaque(_), _) => {
                let has_shapes = attributes.remove(SHAPE_OPERANDS).is_some();
                self.size_results(&mut draft, has_shapes);
                if has_shapes {
                    draft.operands.truncate(draft.operands.len().saturating_sub(draft.types.len()));
                }
            }
            _ => _ = draft.make_static(),
        }
        let mut regions = Vec::new();
        for region in draft.regions.clone() {
            regions.push(self.inner_region(region, &draft)?);
        }
        if let (OpKind::ManualComputation(manual), &[region]) = (&draft.kind, &regions[..]) {
            let shards = out.module().types(&out.module()[region].results);
            for ((ty, shard), sharding) in draft.types.iter_mut().zip(shards).zip(&manual.out_shardings) {
                *ty = self.rescaled(&shard, manual, sharding, usize::saturating_mul);
            }
        }
        let new = out.draft(draft.kind, &ids(&draft.operands), draft.types, &regions);
        out.module_mut()[new].attributes = attributes;
        self.finish(new)
    }

    /// Settles the types of a drafted op, and writes or folds it.
    fn finish(&self, op: OpId) -> Result<Vec<Value>> {
        let mut module = self.out.module_mut();
        let results = module[op].results.clone();
        if results.iter().any(|&result| is_open(module.ty(result))) {
            results.iter().zip(tandem_ir::infer(&module, op)?).for_each(|(&result, ty)| module[result].ty = ty);
        }
        tandem_ir::verify_op(&module, op)?;
        if matches!(&module[op].kind, OpKind::CustomCall(call) if &*call.target == "shape_assertion")
            && let Some(known) = module[op]
                .operands
                .iter()
                .map(|&id| Some(module.constant(id)?.expanded()))
                .collect::<Option<Vec<Tensor>>>()
        {
            return tandem_eval::apply(&module, op, &known).map(|_| Vec::new());
        }
        let is_plain = |&value: &_| module.ty(value).element().is_some() && !is_open(module.ty(value));
        let folds = !matches!(
            module[op].kind,
            OpKind::Constant(_) | OpKind::CustomCall(_) | OpKind::Opaque(_) | OpKind::Sharding(_)
        ) && !tandem_eval::is_request(&module[op].kind)
            && !states_precision(&module[op])
            && results.iter().chain(&module[op].operands).all(is_plain);
        drop(module);
        Ok(value::tensors(if folds { self.out.fold(op) } else { self.out.append(op) }))
    }

    /// For an op that has no shape rule: from its last operands if those are shapes, or else from the operand that an
    /// annotation hands back.
    fn size_results(&self, draft: &mut Draft, has_shapes: bool) {
        let is_annotation = draft.kind.annotation().is_some();
        let last = &draft.operands[draft.operands.len().saturating_sub(draft.types.len())..];
        for (ty, operand) in draft.types.iter_mut().zip(last) {
            if has_shapes && let Some(dims) = known_sizes(operand) {
                *ty = with_dims(ty, dims);
            } else if !has_shapes && is_annotation {
                *ty = operand.ty();
            }
        }
    }

    /// The custom calls that JAX writes for ops whose attributes depend on symbolic shapes.
    fn make_call_static(&self, draft: &mut Draft, call: &CustomCall, op: OpId) -> Option<()> {
        let (results, operands) = (draft.types.len(), &draft.operands);
        let (kind, kept) = match &*call.target {
            "stablehlo.dynamic_top_k" => (OpKind::TopK { k: *known_sizes(operands.get(1)?)?.first()? }, 1),
            "stablehlo.dynamic_rng_bit_generator" if results == 2 => {
                draft.types[1] = with_dims(&draft.types[1], known_sizes(operands.get(1)?)?);
                let named = self.old[op].attributes.get("rng_algorithm");
                let is_three_fry = matches!(named, Some(Attribute::Opaque(text)) if text.contains("THREE_FRY"));
                (OpKind::RngBitGenerator(if is_three_fry { RngAlgorithm::ThreeFry } else { RngAlgorithm::Philox }), 1)
            }
            "stablehlo.dynamic_reduce_window" => {
                let [sizes, strides, base, dilations, padding, ..] = operands.get(2 * results..)? else { return None };
                let window = Window {
                    window_dimensions: known_sizes(sizes)?,
                    window_strides: known_sizes(strides)?,
                    base_dilations: known_sizes(base)?,
                    window_dilations: known_sizes(dilations)?,
                    padding: known_pairs(padding)?,
                };
                draft.regions = vec![self.function(call.called_computations.first()?).ok()?];
                (OpKind::ReduceWindow(Arc::new(window)), 2 * results)
            }
            _ => return None,
        };
        draft.kind = kind;
        draft.operands.truncate(kept);
        Some(())
    }

    /// Gives the new module a function that a custom call names.
    fn keep_function(&mut self, name: &str) -> Result<()> {
        if self.out.module().function(name).is_none() {
            let old = self.function(name)?;
            let body = self.copy_region(old, self.old.types(&self.old[old].arguments))?;
            self.out.module_mut().define(name, false, body);
        }
        Ok(())
    }

    fn inner_region(&mut self, region: RegionId, draft: &Draft) -> Result<RegionId> {
        let mut types = self.old.types(&self.old[region].arguments);
        if let OpKind::ManualComputation(manual) = &draft.kind {
            for ((ty, whole), sharding) in types.iter_mut().zip(&draft.operands).zip(&manual.in_shardings) {
                *ty = self.rescaled(&whole.ty(), manual, sharding, |size, shards| size / shards.max(1));
            }
        }
        self.copy_region(region, types)
    }

    fn copy_region(&mut self, old: RegionId, types: Vec<Type>) -> Result<RegionId> {
        let (out, region, before) = (self.out, self.out.new_region(), self.variables.clone());
        let arguments = types.into_iter().map(|ty| out.argument(region, ty).into()).collect();
        let results = out.within(region, || self.region(old, arguments))?;
        if self.variables != before {
            return Err(Diagnostic::unsupported("a variable cannot be written inside this op"));
        }
        if results.contains(&Tree::Unreached) {
            return invalid("its region fails for these shapes");
        }
        let results = ids(&self.tensors(&results)?).into_vec();
        let mut module = out.module_mut();
        (module[region].results, module[region].terminator) = (results, self.old[old].terminator.clone());
        Ok(region)
    }

    /// Goes between a whole tensor and its shard.
    fn rescaled(
        &self,
        ty: &Type,
        manual: &ManualComputation,
        sharding: &Sharding,
        scale: fn(usize, usize) -> usize,
    ) -> Type {
        let mesh = self.old.mesh_of(manual);
        let mut dims = Shape::from_slice(ty.dims().unwrap_or_default());
        for (size, dimension) in dims.iter_mut().zip(&sharding.dimensions).filter(|(size, _)| **size != DYNAMIC) {
            *size = scale(*size, mesh.map_or(1, |mesh| manual.shards(mesh, dimension)));
        }
        with_dims(ty, dims)
    }
}
