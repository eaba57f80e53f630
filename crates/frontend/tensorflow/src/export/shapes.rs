//! The `host_mlir_module` of an exchange whose reply has no static shape.
//!
//! TensorFlow infers the reply's shapes from it, once it compiles the device function for the actual arguments.

use rustc_hash::FxHashSet;
use tandem_ir::{Location, Module, OpId, ValueId, ValueMap};

use super::kind;

/// The text of a module whose `@host_func` computes `reply` from `request`, by those of `ops` that it needs.
///
/// Only shapes matter, so a placeholder stands for anything else that the host reads.
pub fn host_module(from: &Module, request: &[ValueId], ops: &[OpId], reply: &[ValueId]) -> String {
    let mut needed = FxHashSet::from_iter(reply.iter().copied());
    let mut slice = Vec::new();
    for &op in ops.iter().rev().filter(|&&op| is_self_contained(from, op)) {
        if from[op].results.iter().any(|result| needed.contains(result)) {
            needed.extend(&from[op].operands);
            slice.push(op);
        }
    }

    let (mut module, mut copies) = (Module::default(), ValueMap::default());
    let body = module.new_region(from.types(request));
    copies.bind(request, &module[body].arguments);
    let mut defined =
        FxHashSet::from_iter(request.iter().chain(slice.iter().flat_map(|&op| &from[op].results)).copied());
    for &value in slice.iter().flat_map(|&op| &from[op].operands).chain(reply).filter(|&&value| defined.insert(value)) {
        let constant = from.producer(value).map(|op| &from[op].kind).filter(|kind| kind.name() == "tf.Const");
        let stand_in = constant.cloned().unwrap_or_else(|| kind("tf.Placeholder", []));
        let op = module.new_op(stand_in, &[], [from.ty(value).clone()], &[], Location::default());
        copies.insert(value, module[op].results[0]);
        module[body].ops.push(op);
    }
    for &op in slice.iter().rev() {
        let copy = module.copy_op(Some(from), op, &mut copies);
        module[body].ops.push(copy);
    }
    module[body].results = copies.all(reply).into_vec();
    module.define("host_func", true, body);
    tandem_syntax::print(&module)
}

fn is_self_contained(module: &Module, op: OpId) -> bool {
    module[op].regions.is_empty() && crate::dialect::callees(&module[op]).is_empty()
}
