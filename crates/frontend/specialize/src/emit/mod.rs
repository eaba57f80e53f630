//! Writing core ops. Each is checked as it is written, and folded if its operands are constants.
//!
//! Nothing here panics or returns an error. The first fault is remembered for [`Emitter::take_error`], and zeros stand
//! in for the faulty result, so that formulas can be written as formulas.

mod arithmetic;
mod kernel;
mod movement;
mod scan;
mod windows;

use std::cell::{Cell, Ref, RefCell, RefMut};
use std::sync::Arc;

use tandem_ir::{
    DYNAMIC, Diagnostic, ElementType, Literal, Location, Module, OpId, OpKind, RegionId, Result, Shape, Side, Tensor,
    Type, ValueId, Values, limits,
};

pub(crate) use kernel::compatible;
pub use kernel::require_room;
pub(crate) use movement::Merge;
pub(crate) use tandem_tensorflow::unranked;

/// Larger constants are left to be computed when the program runs.
const FOLDED_ELEMENTS: usize = 1024;
/// No machine holds a larger tensor, and products of sizes below this cannot overflow.
pub(crate) const MAX_ELEMENTS: usize = 1 << 36;

pub(crate) struct Emitter {
    module: RefCell<Module>,
    region: Cell<RegionId>,
    error: RefCell<Option<Diagnostic>>,
    /// Folds whatever the size, which is to say that it evaluates.
    eager: Cell<bool>,
    pub location: Cell<Location>,
    pub mark: Cell<Option<Side>>,
}

/// A tensor in the module being written.
#[derive(Clone, Copy)]
pub(crate) struct Val<'e> {
    pub out: &'e Emitter,
    pub id: ValueId,
}

impl Emitter {
    pub fn new(mut module: Module) -> Self {
        let region = Cell::new(module.new_region([]));
        let (error, location, mark) = Default::default();
        Self { module: RefCell::new(module), region, error, eager: false.into(), location, mark }
    }

    pub fn eager(module: Module) -> Self {
        Self { eager: true.into(), ..Self::new(module) }
    }

    /// Folds constants of any size while `write` runs, so that work on weights is not repeated by every run.
    pub fn ahead<R>(&self, write: impl FnOnce() -> R) -> R {
        let before = self.eager.replace(true);
        let result = write();
        self.eager.set(before);
        result
    }

    pub fn module(&self) -> Ref<'_, Module> {
        self.module.borrow()
    }

    pub fn module_mut(&self) -> RefMut<'_, Module> {
        self.module.borrow_mut()
    }

    pub fn val(&self, id: ValueId) -> Val<'_> {
        Val { out: self, id }
    }

    pub fn vals(&self, ids: &[ValueId]) -> Vec<Val<'_>> {
        ids.iter().map(|&id| self.val(id)).collect()
    }

    pub fn fail(&self, error: Diagnostic) {
        self.error.borrow_mut().get_or_insert(error);
    }

    pub fn take_error(&self) -> Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }

    pub fn new_region(&self) -> RegionId {
        let mut module = self.module_mut();
        let region = module.new_region([]);
        module[region].location = self.location.get();
        region
    }

    pub fn argument(&self, region: RegionId, ty: Type) -> Val<'_> {
        self.val(self.module_mut().add_argument(region, ty))
    }

    /// Appends to `region` while `write` runs.
    pub fn within<R>(&self, region: RegionId, write: impl FnOnce() -> R) -> R {
        let outer = self.region.replace(region);
        let result = write();
        self.region.set(outer);
        result
    }

    /// A whole region, written from its arguments.
    pub fn region<'e>(&'e self, types: &[Type], write: impl FnOnce(&[Val<'e>]) -> Vec<Val<'e>>) -> RegionId {
        let region = self.new_region();
        let arguments: Vec<_> = types.iter().map(|ty| self.argument(region, ty.clone())).collect();
        let results = self.within(region, || write(&arguments));
        self.module_mut()[region].results = ids(&results).into_vec();
        region
    }

    /// How many ops the current region has, for [`Emitter::rewind`].
    pub fn position(&self) -> usize {
        self.module()[self.region.get()].ops.len()
    }

    pub fn rewind(&self, position: usize) {
        self.module_mut()[self.region.get()].ops.truncate(position);
    }

    /// Makes an op that is in no region yet.
    pub fn draft(&self, kind: OpKind, operands: &[ValueId], types: Vec<Type>, regions: &[RegionId]) -> OpId {
        let mut module = self.module_mut();
        let op = module.new_op(kind, operands, types, regions, self.location.get());
        module[op].mark = self.mark.get();
        op
    }

    /// Appends a drafted op as it is.
    pub fn append(&self, op: OpId) -> Values {
        let mut module = self.module_mut();
        module[self.region.get()].ops.push(op);
        module[op].results.clone()
    }

    /// Appends an op without checking or folding it.
    pub fn push(&self, kind: OpKind, operands: &[ValueId], types: Vec<Type>, regions: &[RegionId]) -> Values {
        self.append(self.draft(kind, operands, types, regions))
    }

    /// Appends a drafted op, or the constants that it computes.
    pub fn fold(&self, op: OpId) -> Values {
        let Some(inputs) = self.foldable_inputs(op) else { return self.append(op) };
        let results = tandem_eval::apply(&self.module(), op, &inputs);
        match results {
            Ok(results) => results.into_iter().map(|tensor| self.constant(tensor).id).collect(),
            Err(error) => {
                self.fail(Diagnostic::new(error.kind, error.message.clone()));
                self.append(op)
            }
        }
    }

    fn foldable_inputs(&self, op: OpId) -> Option<Vec<Tensor>> {
        let module = self.module();
        // Products are left to the backend, which decides their precision.
        let product = matches!(module[op].kind, OpKind::DotGeneral(_) | OpKind::Convolution(_));
        let small = |&value: &ValueId| module.ty(value).count().is_none_or(|count| count <= FOLDED_ELEMENTS);
        let constant = |value: &ValueId| module.constant(*value).is_some() && (self.eager.get() || small(value));
        if !module[op].operands.iter().all(constant) {
            return None;
        }
        if !self.eager.get() && (product || module.traits(op).has_effect || !module[op].results.iter().all(small)) {
            return None;
        }
        module.inputs(op).iter().map(|&value| Some(module.constant(value)?.expanded())).collect()
    }

    /// A checked and folded op on tensors of static shape.
    pub fn op(&self, kind: OpKind, operands: &[Val], types: Vec<Type>, regions: &[RegionId]) -> Vec<Val<'_>> {
        let types: Vec<_> = types.into_iter().map(|ty| self.bounded(ty)).collect();
        if self.error.borrow().is_none() {
            let op = self.draft(kind, &ids(operands), types.clone(), regions);
            let verdict = tandem_ir::verify_op(&self.module(), op);
            match verdict {
                Ok(()) => return self.vals(&self.fold(op)),
                Err(error) => self.fail(Diagnostic::invalid(error.message.clone())),
            }
        }
        types.iter().map(|ty| self.zeros_of(ty)).collect()
    }

    pub fn value(&self, kind: OpKind, operands: &[Val], element: ElementType, dims: &[usize]) -> Val<'_> {
        self.op(kind, operands, vec![Type::tensor(element, dims)], &[])[0]
    }

    /// The type, unless it is too large to exist.
    fn bounded(&self, ty: Type) -> Type {
        let dims = ty.dims().unwrap_or_default();
        let count = dims.iter().fold(1usize, |count, &size| count.saturating_mul(size.max(1)));
        if count <= MAX_ELEMENTS && dims.len() <= limits::RANK {
            return ty;
        }
        let limit = format!("the limits of {MAX_ELEMENTS} elements and {} dimensions", limits::RANK);
        self.fail(Diagnostic::limit(format!("a tensor of shape {dims:?} is past {limit}")));
        Type::tensor(ty.element().unwrap_or(ElementType::F32), &vec![1; dims.len()])
    }

    pub fn literal(&self, literal: Arc<Literal>) -> Val<'_> {
        let types = vec![literal.ty.clone()];
        self.val(self.push(OpKind::Constant(literal), &[], types, &[])[0])
    }

    pub fn constant(&self, tensor: Tensor) -> Val<'_> {
        self.literal(Arc::new(Literal::new(tensor)))
    }

    /// Every element is the one element of `scalar`.
    pub fn repeated(&self, scalar: Tensor, dims: &[usize]) -> Val<'_> {
        let ty = self.bounded(Type::tensor(scalar.element(), dims));
        if self.eager.get()
            && let Err(error) = require_room(scalar.element(), dims)
        {
            self.fail(error);
            return self.constant(scalar);
        }
        if ty.count() == Some(0) {
            return self.constant(Tensor::zeros(scalar.element(), dims));
        }
        self.literal(Arc::new(Literal { ty, data: scalar.reshaped(&[]) }))
    }

    pub fn splat(&self, element: ElementType, dims: &[usize], value: f64) -> Val<'_> {
        if element == ElementType::String {
            return self.zeros(element, dims);
        }
        self.repeated(Tensor::filled(element, &[], value), dims)
    }

    pub fn zeros(&self, element: ElementType, dims: &[usize]) -> Val<'_> {
        self.repeated(Tensor::zeros(element, &[]), dims)
    }

    /// Zeros that the type admits; a dynamic dimension is empty.
    pub fn zeros_of(&self, ty: &Type) -> Val<'_> {
        let dims = ty.dims().unwrap_or_default().iter().map(|&size| if size == DYNAMIC { 0 } else { size });
        self.zeros(ty.element().unwrap_or(ElementType::F32), &dims.collect::<Shape>())
    }

    pub fn integers(&self, element: ElementType, dims: &[usize], values: &[i64]) -> Val<'_> {
        self.constant(integers(element, dims, values))
    }

    /// A vector of sizes.
    pub fn sizes(&self, element: ElementType, sizes: &[usize]) -> Val<'_> {
        self.integers(element, &[sizes.len()], &sizes.iter().map(|&size| size as i64).collect::<Vec<_>>())
    }

    pub fn index(&self, index: usize) -> Val<'_> {
        self.splat(ElementType::I32, &[], index as f64)
    }

    pub fn iota(&self, element: ElementType, dims: &[usize], dimension: usize) -> Val<'_> {
        self.value(OpKind::Iota { dimension }, &[], element, dims)
    }
}

impl<'e> Val<'e> {
    pub fn ty(self) -> Type {
        self.out.module().ty(self.id).clone()
    }

    pub fn is_static(self) -> bool {
        self.out.module().ty(self.id).static_dims().is_some()
    }

    pub fn element(self) -> ElementType {
        self.out.module().ty(self.id).element().unwrap_or(ElementType::F32)
    }

    pub fn dims(self) -> Shape {
        Shape::from_slice(self.out.module().ty(self.id).dims().unwrap_or_default())
    }

    pub fn rank(self) -> usize {
        self.dims().len()
    }

    /// The size of a dimension; 1 if there is no such dimension.
    pub fn size(self, axis: usize) -> usize {
        self.dims().get(axis).copied().unwrap_or(1)
    }

    pub fn count(self) -> usize {
        product(&self.dims())
    }

    pub fn literal(self) -> Option<Arc<Literal>> {
        let module = self.out.module();
        match &module[module.producer(self.id)?].kind {
            OpKind::Constant(literal) => Some(literal.clone()),
            _ => None,
        }
    }

    /// The value of a constant with one boolean or integer element.
    pub fn known(self) -> Option<i64> {
        let whole = self.element().is_integer() || self.element() == ElementType::Bool;
        self.literal().filter(|_| whole && self.count() == 1).map(|literal| literal.data.integer(0) as i64)
    }

    /// A scalar of the same element type.
    pub fn scalar(self, value: f64) -> Self {
        self.out.splat(self.element(), &[], value)
    }

    pub fn full(self, value: f64) -> Self {
        self.out.splat(self.element(), &self.dims(), value)
    }

    /// Records a fault, and stands in for the result.
    fn invalid(self, message: String) -> Self {
        self.out.fail(Diagnostic::invalid(message));
        self
    }
}

pub(crate) fn ids(values: &[Val]) -> Values {
    values.iter().map(|value| value.id).collect()
}

/// Saturates.
pub(crate) fn product(dims: &[usize]) -> usize {
    dims.iter().fold(1, |count, &size| count.saturating_mul(size))
}

/// A tensor of integers, which wrap if `element` is narrow. Any element type but an integer one gives `i64`.
pub(crate) fn integers(element: ElementType, dims: &[usize], values: &[i64]) -> Tensor {
    let element = if element.is_integer() { element } else { ElementType::I64 };
    let bytes = values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(element.size()));
    Tensor::from_raw(element, dims, &bytes.collect::<Vec<_>>())
}
