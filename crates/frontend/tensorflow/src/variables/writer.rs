//! Writes TensorFlow ops in the place of an op on a variable.

use tandem_ir::{Attributes, Literal, Location, Module, OpId, OpKind, Side, Tensor, Traits, Type, ValueId, Values};

use crate::dialect::{self, classes::Class};

pub struct Writer<'m> {
    pub module: &'m mut Module,
    pub ops: &'m mut Vec<OpId>,
    pub location: Location,
    pub mark: Option<Side>,
}

/// A read or a write outside the cluster.
pub fn on_resource(
    module: &mut Module,
    name: &str,
    operands: &[ValueId],
    ty: Option<Type>,
    location: Location,
) -> OpId {
    let kind = dialect::kind(name, Attributes::default(), Traits::UNKNOWN.on(Side::Host));
    module.new_op(kind, operands, ty, &[], location)
}

impl Writer<'_> {
    pub fn op(&mut self, name: &str, properties: Attributes, operands: &[ValueId], types: Vec<Type>) -> Values {
        // The traits depend on the results, so the kind comes last.
        let op = self.module.new_op(OpKind::Join, operands, types, &[], self.location);
        let results = self.module[op].results.clone();
        let traits = Class::of(name).traits(self.module, operands, &results, false);
        (self.module[op].kind, self.module[op].mark) = (dialect::kind(name, properties, traits), self.mark);
        self.ops.push(op);
        results
    }

    pub fn constant(&mut self, tensor: Tensor) -> ValueId {
        let ty = Type::of(&tensor);
        let op = self.module.new_op(OpKind::Constant(Literal::new(tensor).into()), &[], [ty], &[], self.location);
        self.ops.push(op);
        self.module[op].results[0]
    }
}
