//! Loops and branches, as TensorFlow's ops with regions that call the subgraphs.

use tandem_bytecode::damaged;
use tandem_ir::{
    Attribute, Attributes, DYNAMIC, RegionId, Result, TensorType, Terminator, Type, TypeKind, ValueId, Values,
};

use super::Writer;
use super::subgraph::Step;

/// A type with only the sizes on which both agree. The interpreter lets a loop's state change its shape.
fn covering(ty: Type, other: &Type) -> Type {
    let Some(tensor) = ty.as_tensor() else { return ty };
    let shapes = ty.dims().zip(other.dims()).filter(|(a, b)| a.len() == b.len());
    let shape = shapes.map(|(a, b)| a.iter().zip(b).map(|(&a, &b)| if a == b { a } else { DYNAMIC }).collect());
    Type::new(TypeKind::Tensor(TensorType { shape, ..tensor.clone() }))
}

impl Writer<'_> {
    pub(super) fn repeat(&mut self, step: Step) -> Result<Values> {
        let &[condition, body] = &step.operator.subgraphs[..] else { unreachable!("its options name two") };
        let ports = &self.model.subgraphs[body];
        let others =
            [self.module.types(&step.operands), self.types(body, &ports.inputs)?, self.types(body, &ports.outputs)?];
        let loosened = |(at, ty): (usize, Type)| others.iter().filter_map(|types| types.get(at)).fold(ty, covering);
        let types: Vec<_> = step.types.into_iter().enumerate().map(loosened).collect();
        let condition = self.region_ending("tf.Yield", types.clone(), |this, state| {
            let tests = this.call_subgraph(condition, state, Attributes::default())?;
            Ok(tests.into_iter().map(|test| this.single(test)).collect())
        })?;
        let body = self.region_ending("tf.Yield", types.clone(), |this, state| {
            this.call_subgraph(body, state, Attributes::default())
        })?;
        Ok(self.op_with_regions("tf.WhileRegion", &step.operands, types, Attributes::default(), &[condition, body]))
    }

    pub(super) fn branch(&mut self, step: Step, name: &str) -> Result<Values> {
        let Some((&selector, arguments)) = step.operands.split_first() else {
            return Err(damaged(step.operator.offset, "a branch has no input to choose by"));
        };
        let (selector, mut arms) = (self.single(selector), Vec::new());
        let inputs: Vec<_> = step.operator.inputs.iter().flatten().copied().collect();
        for &arm in &step.operator.subgraphs {
            self.charge_types(step.subgraph, &inputs)?;
            let call = |this: &mut Self, _: &[ValueId]| this.call_subgraph(arm, arguments, Attributes::default());
            arms.push(self.region_ending("tf.Yield", Vec::new(), call)?);
        }
        Ok(self.op_with_regions(name, &[selector], step.types, Attributes::default(), &arms))
    }

    pub(super) fn region_ending(
        &mut self,
        terminator: &str,
        types: Vec<Type>,
        fill: impl FnOnce(&mut Self, &[ValueId]) -> Result<Values>,
    ) -> Result<RegionId> {
        let region = self.region(types, fill)?;
        self.module[region].terminator = Terminator::Named(terminator.into(), Attributes::default());
        Ok(region)
    }

    /// The one element of a condition, as a scalar. For TensorFlow, any vector that is not empty would be true.
    fn single(&mut self, value: ValueId) -> ValueId {
        let ty = self.module.ty(value);
        let Some(element) = ty.element().filter(|_| ty.dims() != Some(&[])) else { return value };
        let shape = Attributes::default().with("new_shape", Attribute::Array([].into()));
        self.op("tfl.reshape", &[value], vec![Type::tensor(element, &[])], shape)[0]
    }
}
