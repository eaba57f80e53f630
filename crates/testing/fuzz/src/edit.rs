//! Small changes to a module, for damaging and for shrinking.

use tandem_ir::{Literal, Module, OpId, OpKind, RegionId, Tensor, ValueId};

/// Each op with its region and its position there.
pub fn sites(module: &Module) -> Vec<(OpId, RegionId, usize)> {
    let inner = module.all_ops().into_iter().flat_map(|op| module[op].regions.clone());
    let regions = module.functions().iter().map(|function| function.body).chain(inner);
    regions.flat_map(|region| module[region].ops.iter().enumerate().map(move |(at, &op)| (op, region, at))).collect()
}

pub fn constant_like(module: &Module, value: ValueId, number: f64) -> Option<OpKind> {
    let ty = module.ty(value);
    Some(OpKind::Constant(Literal::new(Tensor::filled(ty.element()?, ty.dims()?, number)).into()))
}

/// Takes out an op, and puts constants in place of those of its results that are read.
pub fn remove(module: &mut Module, op: OpId, region: RegionId, at: usize) {
    module[region].ops.remove(at);
    let read: Vec<_> =
        module[region].ops.iter().flat_map(|&op| module.inputs(op)).chain(module[region].results.clone()).collect();
    for result in module[op].results.clone().into_iter().filter(|result| read.contains(result)) {
        if let Some(kind) = constant_like(module, result, 1.0) {
            let constant = module.new_op(kind, &[], [], &[], module[op].location);
            module.set_results(constant, &[result]);
            module[region].ops.insert(at, constant);
        }
    }
}
