//! Applies the aliases found so far, and makes constants of the values that had better be.
//!
//! One kind is a guarded divisor. The other is a tensor without elements: its type says all there is to know, and a TPU
//! cannot receive one.

use std::sync::Arc;

use tandem_ir::{Aliases, EntitySet, Exactness, Literal, Location, Module, OpId, OpKind, RegionId, Tensor, ValueId};

use super::divisors;
use crate::flow::Flow;
use crate::place::can_cross;

/// Adds to `safe` the divisions that are exact.
pub fn fold(module: &mut Module, region: RegionId, aliases: &mut Aliases, safe: &mut EntitySet<OpId>) {
    let mut constants = Constants::default();
    for at in 0..module[region].arguments.len() {
        constants.replace_if_empty(module, module[region].arguments[at], module[region].location, aliases);
    }
    for at in 0..module[region].ops.len() {
        let op = module[region].ops[at];
        if Flow::of(module, op).is_some() {
            aliases.rename(&mut module[op].operands);
            module[op].regions.clone().into_iter().for_each(|inner| fold(module, inner, aliases, safe));
        } else {
            aliases.apply_to_op(module, op);
        }
        if module.traits(op).exactness == Exactness::Division {
            if let Some(literal) = divisors::folded(module, module[op].operands[1]) {
                module[op].operands[1] = constants.add(module, literal, module[op].location);
            }
            if module.constant(module[op].operands[1]).is_some_and(|literal| divisors::is_safe(&literal.data)) {
                safe.insert(op);
            }
        }
        for index in 0..module[op].results.len() {
            constants.replace_if_empty(module, module[op].results[index], module[op].location, aliases);
        }
    }
    aliases.rename(&mut module[region].results);
    module[region].ops.splice(..0, constants.0);
}

/// The new ops of a region.
#[derive(Default)]
struct Constants(Vec<OpId>);

impl Constants {
    fn add(&mut self, module: &mut Module, literal: Literal, location: Location) -> ValueId {
        let types = [literal.ty.clone()];
        let op = module.new_op(OpKind::Constant(Arc::new(literal)), &[], types, &[], location);
        self.0.push(op);
        module[op].results[0]
    }

    fn replace_if_empty(&mut self, module: &mut Module, value: ValueId, location: Location, aliases: &mut Aliases) {
        let ty = module.ty(value);
        if let Some(dims) = ty.static_dims().filter(|dims| dims.contains(&0) && can_cross(ty))
            && let Some(element) = ty.element()
        {
            let literal = Literal { ty: ty.clone(), data: Tensor::zeros(element, dims) };
            aliases.set(value, self.add(module, literal, location));
        }
    }
}
