//! Writing new ops, with result types worked out from the operands.
//!
//! The shorthands take ranked tensors of plain element types, and panic on anything else.

use std::sync::Arc;

use crate::op::{Binary, CompareType, Direction, Sharding, Slice, Unary};
use crate::{
    ElementType, Literal, Location, Module, OpId, OpKind, RegionId, Shape, Symbol, Tensor, Type, ValueId, Values,
};

/// Collects ops in order, for the caller to put in a region.
pub struct Builder<'m> {
    pub module: &'m mut Module,
    pub ops: Vec<OpId>,
    /// Given to each new op.
    pub location: Location,
}

impl<'m> Builder<'m> {
    pub fn new(module: &'m mut Module, location: Location) -> Self {
        Self { module, ops: Vec::new(), location }
    }

    pub fn op(&mut self, kind: OpKind, operands: &[ValueId], types: Vec<Type>, regions: &[RegionId]) -> Values {
        let op = self.module.new_op(kind, operands, types, regions, self.location);
        self.ops.push(op);
        self.module[op].results.clone()
    }

    /// An op with one result and no regions.
    pub fn value(&mut self, kind: OpKind, operands: &[ValueId], ty: Type) -> ValueId {
        self.op(kind, operands, vec![ty], &[])[0]
    }

    /// A region whose ops `fill` writes from its arguments, returning its results.
    pub fn region(&mut self, types: Vec<Type>, fill: impl FnOnce(&mut Self, &[ValueId]) -> Vec<ValueId>) -> RegionId {
        let region = self.module.new_region(types);
        let (outer, arguments) = (std::mem::take(&mut self.ops), self.module[region].arguments.clone());
        self.module[region].results = fill(self, &arguments);
        self.module[region].ops = std::mem::replace(&mut self.ops, outer);
        self.module[region].location = self.location;
        region
    }

    pub fn ty(&self, value: ValueId) -> Type {
        self.module.ty(value).clone()
    }

    pub fn element(&self, value: ValueId) -> ElementType {
        self.module.ty(value).element().expect("a tensor of a plain type")
    }

    pub fn dims(&self, value: ValueId) -> Shape {
        Shape::from_slice(self.module.ty(value).dims().expect("a ranked tensor"))
    }

    pub fn literal(&mut self, literal: Literal) -> ValueId {
        let ty = literal.ty.clone();
        self.value(OpKind::Constant(Arc::new(literal)), &[], ty)
    }

    pub fn constant(&mut self, tensor: Tensor) -> ValueId {
        self.literal(Literal::new(tensor))
    }

    pub fn splat(&mut self, element: ElementType, dims: &[usize], value: f64) -> ValueId {
        self.literal(Literal::splat(Tensor::filled(element, &[], value), dims))
    }

    pub fn splat_like(&mut self, like: ValueId, value: f64) -> ValueId {
        self.splat(self.element(like), &self.dims(like), value)
    }

    pub fn unary(&mut self, op: Unary, x: ValueId) -> ValueId {
        let element = match op {
            Unary::IsFinite | Unary::IsInf | Unary::IsNegInf | Unary::IsPosInf => ElementType::Bool,
            Unary::Abs | Unary::Real | Unary::Imag => self.element(x).real(),
            _ => self.element(x),
        };
        self.value(OpKind::Unary(op), &[x], Type::tensor(element, &self.dims(x)))
    }

    pub fn binary(&mut self, op: Binary, lhs: ValueId, rhs: ValueId) -> ValueId {
        let ty = match (op, self.element(lhs)) {
            (Binary::Complex, ElementType::F32) => Type::tensor(ElementType::C64, &self.dims(lhs)),
            (Binary::Complex, _) => Type::tensor(ElementType::C128, &self.dims(lhs)),
            _ => self.ty(lhs),
        };
        self.value(OpKind::Binary(op), &[lhs, rhs], ty)
    }

    pub fn compare(&mut self, direction: Direction, lhs: ValueId, rhs: ValueId) -> ValueId {
        let ty = Type::tensor(ElementType::Bool, &self.dims(lhs));
        self.value(OpKind::Compare(direction, CompareType::Unstated), &[lhs, rhs], ty)
    }

    pub fn select(&mut self, pred: ValueId, on_true: ValueId, on_false: ValueId) -> ValueId {
        self.value(OpKind::Select, &[pred, on_true, on_false], self.ty(on_true))
    }

    pub fn convert(&mut self, x: ValueId, element: ElementType) -> ValueId {
        if self.element(x) == element {
            return x;
        }
        self.value(OpKind::Convert, &[x], Type::tensor(element, &self.dims(x)))
    }

    pub fn iota(&mut self, element: ElementType, dims: &[usize], dimension: usize) -> ValueId {
        self.value(OpKind::Iota { dimension }, &[], Type::tensor(element, dims))
    }

    pub fn reshape(&mut self, x: ValueId, dims: &[usize]) -> ValueId {
        if *self.dims(x) == *dims {
            return x;
        }
        self.value(OpKind::Reshape, &[x], Type::tensor(self.element(x), dims))
    }

    /// Dimension i of `x` becomes dimension `dimensions[i]` of a result of shape `dims`.
    pub fn broadcast(&mut self, x: ValueId, dims: &[usize], dimensions: &[usize]) -> ValueId {
        self.value(OpKind::BroadcastInDim { dimensions: dimensions.into() }, &[x], Type::tensor(self.element(x), dims))
    }

    pub fn transpose(&mut self, x: ValueId, permutation: &[usize]) -> ValueId {
        let old = self.dims(x);
        let dims: Shape = permutation.iter().map(|&dimension| old[dimension]).collect();
        self.value(OpKind::Transpose { permutation: permutation.into() }, &[x], Type::tensor(self.element(x), &dims))
    }

    pub fn slice(&mut self, x: ValueId, slice: Slice) -> ValueId {
        let spans = slice.limit_indices.iter().zip(&slice.start_indices).map(|(limit, start)| limit - start);
        let dims: Shape = spans.zip(&slice.strides).map(|(span, &stride)| span.div_ceil(stride)).collect();
        self.value(OpKind::Slice(Arc::new(slice)), &[x], Type::tensor(self.element(x), &dims))
    }

    pub fn concatenate(&mut self, parts: &[ValueId], dimension: usize) -> ValueId {
        let mut dims = self.dims(parts[0]);
        dims[dimension] = parts.iter().map(|&part| self.dims(part)[dimension]).sum();
        self.value(OpKind::Concatenate { dimension }, parts, Type::tensor(self.element(parts[0]), &dims))
    }

    /// Only a sharding names a mesh, so a manual computation without any gets an operand that it does not read.
    pub fn name_mesh(&mut self, op: OpId, mesh: &Symbol) {
        if let OpKind::ManualComputation(manual) = &mut self.module[op].kind
            && manual.mesh().is_none()
        {
            Arc::make_mut(manual).in_shardings.push(Sharding::of_scalar(mesh));
            let filler = self.splat(ElementType::I32, &[], 0.0);
            self.module[op].operands.push(filler);
            self.module.add_argument(self.module[op].regions[0], self.ty(filler));
        }
    }

    /// A region that combines two scalars with `op`.
    pub fn combiner(&mut self, op: Binary, element: ElementType) -> RegionId {
        self.region(vec![Type::tensor(element, &[]); 2], |builder, pair| vec![builder.binary(op, pair[0], pair[1])])
    }

    pub fn reduce(&mut self, op: Binary, x: ValueId, init: ValueId, dimensions: &[usize]) -> ValueId {
        let kept = self.dims(x).into_iter().enumerate().filter(|(dimension, _)| !dimensions.contains(dimension));
        let ty = Type::tensor(self.element(x), &kept.map(|(_, size)| size).collect::<Shape>());
        let body = self.combiner(op, self.element(x));
        self.op(OpKind::Reduce { dimensions: dimensions.into() }, &[x, init], vec![ty], &[body])[0]
    }
}
