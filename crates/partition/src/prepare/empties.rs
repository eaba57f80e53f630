//! Replaces each tensor without elements by a constant. Its type says all there is to know, and a TPU cannot receive one.

use std::sync::Arc;

use tandem_ir::{Literal, Location, Module, OpId, OpKind, RegionId, Tensor, ValueId};

use super::aliases::Aliases;
use crate::flow::Flow;
use crate::place::can_cross;

pub fn replace(module: &mut Module, region: RegionId, aliases: &mut Aliases) {
    let mut constants = Vec::new();
    for at in 0..module[region].arguments.len() {
        constants.extend(constant_for(module, module[region].arguments[at], module[region].location, aliases));
    }
    for at in 0..module[region].ops.len() {
        let op = module[region].ops[at];
        if Flow::of(module, op).is_some() {
            module[op].regions.clone().into_iter().for_each(|inner| replace(module, inner, aliases));
        }
        for index in 0..module[op].results.len() {
            constants.extend(constant_for(module, module[op].results[index], module[op].location, aliases));
        }
    }
    module[region].ops.splice(..0, constants);
}

fn constant_for(module: &mut Module, value: ValueId, location: Location, aliases: &mut Aliases) -> Option<OpId> {
    let ty = module.ty(value);
    let dims = ty.static_dims().filter(|dims| dims.contains(&0) && can_cross(ty))?;
    let literal = Literal { ty: ty.clone(), data: Tensor::zeros(ty.element()?, dims) };
    let types = [ty.clone()];
    let op = module.new_op(OpKind::Constant(Arc::new(literal)), &[], types, &[], location);
    aliases.set(value, module[op].results[0]);
    Some(op)
}
