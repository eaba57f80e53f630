//! Writes an optimizer's step as TensorFlow's elementwise ops.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Sub};

use tandem_ir::{Attributes, ElementType, Op, Tensor, ValueId, Values};

use super::writer::Writer;
use crate::dialect;
use crate::optimizers::{Flags, Optimizer, Term};

/// The new value of each variable, given the present ones.
pub fn step(optimizer: Optimizer, writer: &mut Writer, op: &Op, variables: &[ValueId]) -> Values {
    let flags = Flags {
        use_nesterov: dialect::flag(op, "use_nesterov").unwrap_or(false),
        update_slots: dialect::flag(op, "update_slots").unwrap_or(true),
    };
    let writer = RefCell::new(writer);
    let operands = variables.iter().chain(&op.operands[variables.len()..]);
    let operands: Vec<_> = operands.map(|&value| Written { writer: &writer, value }).collect();
    optimizer.step(&operands, flags).into_iter().map(|term| term.value).collect()
}

#[derive(Clone, Copy)]
struct Written<'a, 'w, 'm> {
    writer: &'a RefCell<&'w mut Writer<'m>>,
    value: ValueId,
}

impl Written<'_, '_, '_> {
    /// An elementwise op whose operands are scalars or have one shape.
    fn each(self, name: &str, operands: &[ValueId]) -> Self {
        let mut writer = self.writer.borrow_mut();
        let shaped = operands.iter().find(|&&value| writer.module.ty(value).dims() != Some(&[]));
        let ty = writer.module.ty(*shaped.unwrap_or(&operands[0])).clone();
        Self { value: writer.op(name, Attributes::default(), operands, vec![ty])[0], ..self }
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $name:literal),*) => {$(
        impl $operator for Written<'_, '_, '_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.each($name, &[self.value, other.value])
            }
        }
    )*};
}

operators!(Add add "tf.AddV2", Sub sub "tf.Sub", Mul mul "tf.Mul", Div div "tf.RealDiv");

impl Term for Written<'_, '_, '_> {
    fn one(self) -> Self {
        let element = self.writer.borrow().module.ty(self.value).element().unwrap_or(ElementType::F32);
        let value = self.writer.borrow_mut().constant(Tensor::filled(element, &[], 1.0));
        Self { value, ..self }
    }

    fn sqrt(self) -> Self {
        self.each("tf.Sqrt", &[self.value])
    }

    fn abs(self) -> Self {
        self.each("tf.Abs", &[self.value])
    }

    fn max(self, other: Self) -> Self {
        self.each("tf.Maximum", &[self.value, other.value])
    }
}
