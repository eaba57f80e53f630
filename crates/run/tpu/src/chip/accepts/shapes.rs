//! Shapes that a model computes from other shapes, as one with an open batch does to reshape.
//!
//! A program is compiled for the shapes of its arguments, so these are constants by the time that a chip sees them.

use tandem_ir::{ElementType, Module, OpId, OpKind, Type, ValueId};

const SHAPE: &str = "tfl.shape";
/// No shape has more elements.
const LONGEST_SHAPE: usize = 8;
/// A shape is followed back through so many values.
const REACH: usize = 64;

/// What the module that holds an op is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Whole,
    /// It may be given a shape that the host worked out.
    DeviceHalf,
}

pub(super) struct Shapes<'a> {
    pub module: &'a Module,
    /// That a shape may have.
    pub types: &'a [ElementType],
    pub form: Form,
}

impl Shapes<'_> {
    /// Whether an op only makes shapes. One that measures a tensor must be where that can be.
    pub(super) fn is_arithmetic(&self, op: OpId, holds: &dyn Fn(&Type) -> bool) -> bool {
        let op = &self.module[op];
        if op.kind.name() == SHAPE {
            return op.operands.iter().all(|&operand| holds(self.module.ty(operand)));
        }
        !op.results.is_empty() && op.results.iter().all(|&result| self.is_known(result))
    }

    /// Whether a value follows from shapes and constants alone.
    pub(super) fn is_known(&self, value: ValueId) -> bool {
        let (module, mut pending) = (self.module, vec![value]);
        for _ in 0..REACH {
            let Some(value) = pending.pop() else { return true };
            let ty = module.ty(value);
            let has_type = ty.element().is_some_and(|element| self.types.contains(&element));
            if !has_type || ty.count().is_none_or(|count| count > LONGEST_SHAPE) {
                return false;
            }
            match module.producer(value).filter(|&op| !matches!(module[op].kind, OpKind::Recv { .. })) {
                None if self.form == Form::DeviceHalf => {}
                Some(op) if module[op].kind.name() == SHAPE => {}
                Some(op) if self.is_plain(op) => pending.extend(&module[op].operands),
                _ => return false,
            }
        }
        false
    }

    /// Whether an op's results follow from its operands alone.
    fn is_plain(&self, id: OpId) -> bool {
        let (op, traits) = (&self.module[id], self.module.traits(id));
        op.regions.is_empty() && op.kind.callee().is_none() && !traits.has_effect && traits.only_on.is_none()
    }
}
