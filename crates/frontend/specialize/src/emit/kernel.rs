//! Work that no core op can do, written in Rust and wrapped in a `Native` op.

use std::sync::Arc;

use tandem_ir::op::{Binary, Native};
use tandem_ir::{DYNAMIC, Diagnostic, ElementType, OpId, OpKind, Result, Tensor, Traits, Type};

use super::{Emitter, Val, ids};

/// An error, and not an abort, if a tensor would not fit in memory.
pub fn require_room(element: ElementType, dims: &[usize]) -> Result<()> {
    tandem_eval::require_memory(
        dims,
        if element == ElementType::String { size_of::<Vec<u8>>() } else { element.size() },
    )
}

/// Whether some tensor has both types.
pub(crate) fn compatible(a: &Type, b: &Type) -> bool {
    let agree = |(&a, &b): (&usize, &usize)| a == b || a == DYNAMIC || b == DYNAMIC;
    let shapes = a.dims().zip(b.dims());
    a.element() == b.element() && shapes.is_none_or(|(a, b)| a.len() == b.len() && a.iter().zip(b).all(agree))
}

impl Emitter {
    fn native(
        &self,
        name: &str,
        traits: Traits,
        operands: &[Val],
        types: Vec<Type>,
        function: impl Fn(Vec<Tensor>) -> Result<Vec<Tensor>> + Send + Sync + 'static,
    ) -> OpId {
        let promised = types.clone();
        let checked = move |inputs: Vec<Tensor>| {
            for (dims, element) in promised.iter().filter_map(|ty| ty.static_dims().zip(ty.element())) {
                require_room(element, dims)?;
            }
            let results = function(inputs)?;
            if results.len() == promised.len() && promised.iter().zip(&results).all(|(ty, result)| ty.admits(result)) {
                return Ok(results);
            }
            let found: Vec<_> = results.iter().map(Type::of).collect();
            Err(Diagnostic::failed(format!("expected results of types {promised:?}, found {found:?}")))
        };
        let native = Native { name: name.into(), traits, function: Arc::new(checked) };
        self.draft(OpKind::Native(Arc::new(native)), &ids(operands), types, &[])
    }

    /// Calls a pure function when the program runs, and not before.
    pub fn deferred(
        &self,
        name: &str,
        operands: &[Val],
        types: Vec<Type>,
        function: impl Fn(Vec<Tensor>) -> Result<Vec<Tensor>> + Send + Sync + 'static,
    ) -> Vec<Val<'_>> {
        let traits = Traits { can_fail: true, ..Traits::PURE };
        self.vals(&self.append(self.native(name, traits, operands, types, function)))
    }

    /// Calls a pure function: now, if the operands are small constants.
    pub fn kernel(
        &self,
        name: &str,
        operands: &[Val],
        types: Vec<Type>,
        function: impl Fn(&[Tensor]) -> Result<Vec<Tensor>> + Send + Sync + 'static,
    ) -> Vec<Val<'_>> {
        let types: Vec<_> =
            types.into_iter().map(|ty| if ty.count().is_some() { self.bounded(ty) } else { ty }).collect();
        if self.error.borrow().is_some() {
            return types.iter().map(|ty| self.zeros_of(ty)).collect();
        }
        let traits = Traits { can_fail: true, ..Traits::PURE };
        self.vals(&self.fold(self.native(name, traits, operands, types, move |inputs| function(&inputs))))
    }

    /// Fails the run unless every element of `condition` is true, with a message made from the `shown` tensors.
    pub fn require(
        &self,
        condition: Val,
        shown: &[Val],
        message: impl Fn(&[Tensor]) -> String + Send + Sync + 'static,
    ) {
        let condition = condition.reduce_all(Binary::And);
        if let Some(known) = condition.known() {
            if known != 0 {
                return;
            }
            if let Some(shown) = shown.iter().map(|value| Some(value.literal()?.expanded())).collect::<Option<Vec<_>>>()
            {
                return self.fail(Diagnostic::failed(message(&shown)));
            }
        }
        let (passed, failed) = (self.new_region(), self.new_region());
        self.within(failed, || self.abort(shown, message));
        self.push(OpKind::If, &[condition.id], Vec::new(), &[passed, failed]);
    }

    /// Fails the run if it gets here.
    pub fn abort(&self, shown: &[Val], message: impl Fn(&[Tensor]) -> String + Send + Sync + 'static) {
        let fail = move |shown: Vec<Tensor>| Err(Diagnostic::failed(message(&shown)));
        self.append(self.native("tandem.fail", Traits::UNKNOWN, shown, Vec::new(), fail));
    }
}

impl<'e> Val<'e> {
    /// The same tensor under another compatible type, which is checked when the program runs.
    pub fn retyped(self, ty: &Type) -> Self {
        if self.ty() == *ty {
            return self;
        }
        self.out.deferred("tandem.cast", &[self], vec![ty.clone()], Ok)[0]
    }

    /// Fails the run unless every element is an index below `limit`.
    pub fn require_below(self, limit: Self) {
        let (index, limit) = (self.cast(ElementType::I64), limit.cast(ElementType::I64));
        self.out.require(index.ge(0.0) & index.lt(limit), &[self, limit], |shown| {
            let pairs = (0..shown[0].len()).map(|at| (shown[0].integer(at), shown[1].integer(at % shown[1].len())));
            let (index, limit) =
                pairs.into_iter().find(|&(index, limit)| !(0..limit).contains(&index)).unwrap_or_default();
            format!("the index {index} is not in [0, {limit})")
        });
    }

    pub fn require_index(self, size: usize) {
        self.require_below(self.out.integers(ElementType::I64, &[], &[size as i64]));
    }
}
