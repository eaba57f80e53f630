//! Loops whose state changes its shape, which XLA refuses to compile.

use tandem_ir::{Attribute, DYNAMIC, Module, OpId, OpKind, Type, ValueId};

const GROWS: &str = "_tandem_growing_state";

/// Why no TPU can run an op, whatever its types.
pub fn refusal(module: &Module, op: OpId) -> Option<String> {
    module[op].attributes.get(GROWS).map(|_| "XLA has no loop whose state changes its shape".into())
}

/// Whether a loop leaves open a size that its state starts with.
pub(crate) fn may_grow(initial: &Type, state: &Type) -> bool {
    let is_relaxed = |(&first, &later): (&usize, &usize)| first != DYNAMIC && later == DYNAMIC;
    state.element().is_some() && initial.dims().zip(state.dims()).is_some_and(|(a, b)| a.iter().zip(b).any(is_relaxed))
}

/// Has the device refuse each op of a loop that meets an open size.
pub(crate) fn refuse_open_sizes(module: &mut Module, repeat: OpId) {
    let is_open = |&value: &ValueId| module.ty(value).element().is_some() && module.ty(value).static_dims().is_none();
    let mut refused = Vec::new();
    for &region in &module[repeat].regions {
        module.walk(region, &mut |id| {
            let op = &module[id];
            if matches!(op.kind, OpKind::Opaque(_)) && op.operands.iter().chain(&op.results).any(is_open) {
                refused.push(id);
            }
        });
    }
    refused.into_iter().for_each(|op| module[op].attributes.set(GROWS, Attribute::Unit));
}
