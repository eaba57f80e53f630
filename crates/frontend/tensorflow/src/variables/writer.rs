//! Writes TensorFlow ops in the place of an op on a variable.

use tandem_ir::{
    Attributes, ElementType, Literal, Location, Module, OpId, OpKind, Side, Tensor, Traits, Type, ValueId, Values,
};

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

    /// `1 - x`
    pub fn complement(&mut self, x: ValueId) -> ValueId {
        let one = self.constant(Tensor::filled(self.module.ty(x).element().unwrap_or(ElementType::F32), &[], 1.0));
        self.sub(one, x)
    }

    /// An elementwise op whose operands are scalars or have one shape.
    pub fn each(&mut self, name: &str, operands: &[ValueId]) -> ValueId {
        let shaped = operands.iter().find(|&&value| self.module.ty(value).dims() != Some(&[])).unwrap_or(&operands[0]);
        self.op(name, Attributes::default(), operands, vec![self.module.ty(*shaped).clone()])[0]
    }

    pub fn add(&mut self, a: ValueId, b: ValueId) -> ValueId {
        self.each("tf.AddV2", &[a, b])
    }

    pub fn sub(&mut self, a: ValueId, b: ValueId) -> ValueId {
        self.each("tf.Sub", &[a, b])
    }

    pub fn mul(&mut self, a: ValueId, b: ValueId) -> ValueId {
        self.each("tf.Mul", &[a, b])
    }

    pub fn div(&mut self, a: ValueId, b: ValueId) -> ValueId {
        self.each("tf.RealDiv", &[a, b])
    }

    pub fn square(&mut self, x: ValueId) -> ValueId {
        self.each("tf.Square", &[x])
    }

    pub fn sqrt(&mut self, x: ValueId) -> ValueId {
        self.each("tf.Sqrt", &[x])
    }
}
