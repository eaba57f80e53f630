//! Makes the suite's own ops into custom calls, at which any engine stops and asks the runner.

use std::sync::Arc;

use tandem_ir::op::CustomCall;
use tandem_ir::{Attribute, Module, OpKind, RegionId};

use crate::Tolerances;

pub(crate) const RUN_PARALLEL: &str = "interpreter.run_parallel";
/// Returns its attribute `value`.
pub(crate) const HIDDEN_CONSTANT: &str = "test.constant";

fn request(target: &str) -> OpKind {
    OpKind::CustomCall(Arc::new(CustomCall { target: target.into(), has_side_effect: true, ..CustomCall::default() }))
}

pub(crate) fn make_requests(module: &mut Module, tolerances: Tolerances) {
    for id in module.all_ops() {
        let op = &mut module[id];
        match op.kind.clone() {
            OpKind::Opaque(opaque) if opaque.name.starts_with("check.") || &*opaque.name == RUN_PARALLEL => {
                opaque.properties.entries().iter().for_each(|(name, value)| op.attributes.set(name, value.clone()));
                op.kind = request(&opaque.name);
            }
            // A check whose verdict nobody reads must still be made.
            OpKind::CustomCall(call) if call.target.starts_with("check.") => {
                op.kind = request(&call.target);
                if let Some((name, value)) = tolerances.attribute(&call.target)
                    && op.attributes.get(name).is_none()
                {
                    op.attributes.set(name, value);
                }
            }
            _ => {}
        }
    }
}

/// A test's data are constants, so a compiler can fold it all away and never use its kernels. In this copy, the
/// constants of the entry, and of the functions without arguments that it calls, arrive at run time.
pub(crate) fn hide_constants(module: &Module, entry: RegionId) -> Module {
    let callees = module[entry].ops.iter().filter_map(|&op| module.function(module[op].kind.callee()?));
    let sources = callees.map(|function| function.body).filter(|&body| module[body].arguments.is_empty());
    let mut hidden = module.clone();
    for &op in sources.chain([entry]).flat_map(|region| &module[region].ops) {
        if let OpKind::Constant(literal) = &module[op].kind {
            hidden[op].kind = request(HIDDEN_CONSTANT);
            hidden[op].attributes.set("value", Attribute::Dense(literal.clone()));
        }
    }
    hidden
}
