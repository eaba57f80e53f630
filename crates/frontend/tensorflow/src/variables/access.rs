//! The ops on variables and stacks, and their equals on plain values.

use tandem_ir::{
    Attribute, Attributes, DYNAMIC, ElementType, Module, Op, Scalar, Tensor, Type, TypeKind, ValueId, Values,
};

use super::formula;
use super::writer::Writer;
use crate::dialect::{self, dictionary, int64, types};
use crate::optimizers::Optimizer;

#[derive(Clone, Copy)]
pub enum Access {
    Read,
    Assign,
    /// `variable = op(variable, operand)`
    Combine(&'static str),
    /// The op of that name, on the variable's value.
    Query(&'static str),
    /// The op of that name gives the variable's new value.
    Update(&'static str),
    Gather,
    /// Like `Update`, with each index naming a row.
    Scatter(&'static str),
    /// A hint to TensorFlow's allocator.
    Nothing,
    Optimize(Optimizer),
    NewStack,
    Push,
    Pop,
}

pub fn only_reads(name: &str) -> bool {
    matches!(Access::named(name), Some((Access::Read | Access::Query(_) | Access::Gather | Access::Nothing, ..)))
}

impl Access {
    /// With the op's numbers of operands and results.
    fn named(name: &str) -> Option<(Self, usize, usize)> {
        Some(match name.strip_prefix("tf.")? {
            "ReadVariableOp" => (Self::Read, 1, 1),
            "AssignVariableOp" => (Self::Assign, 2, 0),
            "AssignAddVariableOp" => (Self::Combine("tf.AddV2"), 2, 0),
            "AssignSubVariableOp" => (Self::Combine("tf.Sub"), 2, 0),
            "VariableShape" => (Self::Query("tf.Shape"), 1, 1),
            "ResourceGatherNd" => (Self::Query("tf.GatherNd"), 2, 1),
            "ResourceGather" => (Self::Gather, 2, 1),
            "ResourceScatterUpdate" => (Self::Scatter("tf.TensorScatterUpdate"), 3, 0),
            "ResourceScatterAdd" => (Self::Scatter("tf.TensorScatterAdd"), 3, 0),
            "ResourceScatterSub" => (Self::Scatter("tf.TensorScatterSub"), 3, 0),
            "ResourceScatterMin" => (Self::Scatter("tf.TensorScatterMin"), 3, 0),
            "ResourceScatterMax" => (Self::Scatter("tf.TensorScatterMax"), 3, 0),
            "ResourceScatterNdUpdate" => (Self::Update("tf.TensorScatterUpdate"), 3, 0),
            "ResourceScatterNdAdd" => (Self::Update("tf.TensorScatterAdd"), 3, 0),
            "ResourceScatterNdSub" => (Self::Update("tf.TensorScatterSub"), 3, 0),
            "ResourceScatterNdMin" => (Self::Update("tf.TensorScatterMin"), 3, 0),
            "ResourceScatterNdMax" => (Self::Update("tf.TensorScatterMax"), 3, 0),
            "ResourceStridedSliceAssign" => (Self::Update("tf.TensorStridedSliceUpdate"), 5, 0),
            "DisableCopyOnRead" | "StackCloseV2" => (Self::Nothing, 1, 0),
            "StackV2" => (Self::NewStack, 1, 1),
            "StackPushV2" => (Self::Push, 2, 1),
            "StackPopV2" => (Self::Pop, 1, 1),
            other => {
                let optimizer = Optimizer::named(other.strip_prefix("ResourceApply")?)?;
                (Self::Optimize(optimizer), optimizer.operands(), 0)
            }
        })
    }

    /// `None` also for an op that is malformed or has an unknown attribute. It stays as it is, and running it says why.
    pub fn of(module: &Module, op: &Op) -> Option<Self> {
        let (access, operands, results) = Self::named(op.kind.name()).filter(|_| dialect::kernel_of(op).is_none())?;
        if (op.operands.len(), op.results.len()) != (operands, results) || dialect::unknown_attribute(op).is_some() {
            return None;
        }
        let handles = access.handles(op);
        let is_right = |value: &ValueId| match module.ty(*value) {
            ty if handles.contains(value) => types::is_resource(ty),
            ty => ty.element().is_some_and(|element| element != ElementType::String),
        };
        let is_made_by_stack =
            |&handle: &ValueId| module.producer(handle).is_some_and(|op| module[op].kind.name() == "tf.StackV2");
        let is_stack = op.kind.name().starts_with("tf.Stack");
        let fits = op.operands.iter().chain(&op.results).all(is_right);
        (fits && handles.iter().all(|handle| is_made_by_stack(handle) == is_stack)).then_some(access)
    }

    pub fn handles(self, op: &Op) -> &[ValueId] {
        match self {
            Self::NewStack => &op.results,
            Self::Optimize(optimizer) => &op.operands[..optimizer.variables()],
            _ => &op.operands[..1],
        }
    }

    /// What the op tells about the type of the value that stands for its resources.
    pub fn content(self, module: &Module, op: &Op) -> Option<Type> {
        let like = |value: &ValueId| module.ty(*value).element().map(types::unranked);
        match self {
            Self::Read => Some(module.ty(op.results[0]).clone()),
            Self::Query("tf.Shape") | Self::Nothing | Self::Push | Self::Pop => None,
            Self::Query(_) | Self::Gather => like(&op.results[0]),
            Self::NewStack => match dialect::attribute(op, "elem_type")? {
                Attribute::Type(ty) => match *ty.kind() {
                    TypeKind::Scalar(Scalar::Plain(element)) => Some(types::list_of(&types::unranked(element))),
                    _ => None,
                },
                _ => None,
            },
            _ => like(op.operands.last()?),
        }
    }

    pub fn needs_value(self) -> bool {
        !matches!(self, Self::Assign | Self::Nothing | Self::NewStack)
    }

    /// Given the values of the op's resources, and the type of the first, gives the op's results and their new values.
    pub fn expand(self, writer: &mut Writer, op: &Op, values: &[ValueId], ty: Type) -> (Values, Values) {
        let one = |value| Values::from_slice(&[value]);
        let result_types = writer.module.types(&op.results);
        let (none, plain) = (Values::new(), Attributes::default());
        let with_value = || Values::from_iter(values.iter().chain(&op.operands[1..]).copied());
        match self {
            Self::Read => (one(values[0]), none),
            Self::Assign => (none, one(op.operands[1])),
            Self::Nothing => (Values::new(), none),
            Self::Combine(name) => (none, writer.op(name, plain, &with_value(), vec![ty])),
            Self::Query(name) => (writer.op(name, plain, &with_value(), result_types), none),
            Self::Update(name) => {
                let entries = dialect::properties(op).into_iter().chain([&op.attributes]).flat_map(Attributes::entries);
                let applies = |name: &str| name.ends_with("_mask") || name == "bad_indices_policy";
                let properties = entries.filter(|(name, _)| applies(name)).cloned().collect();
                (none, writer.op(name, properties, &with_value(), vec![ty]))
            }
            Self::Gather => {
                let batch_dims = dialect::integer(op, "batch_dims").unwrap_or(0);
                (gather(writer, values[0], op.operands[1], batch_dims, result_types), none)
            }
            Self::Scatter(name) => {
                let (indices, updates) = rows(writer, values[0], op.operands[1], op.operands[2]);
                (none, writer.op(name, plain, &[values[0], indices, updates], vec![ty]))
            }
            Self::Optimize(optimizer) => (none, formula::step(optimizer, writer, op, values)),
            Self::NewStack => {
                let any_shape = writer.constant(Tensor::scalar(-1i32));
                (none, writer.op("tf.EmptyTensorList", plain, &[any_shape, op.operands[0]], vec![ty]))
            }
            Self::Push => (one(op.operands[1]), writer.op("tf.TensorListPushBack", plain, &with_value(), vec![ty])),
            Self::Pop => {
                let operands = [values[0], writer.constant(Tensor::scalar(-1i32))];
                let popped = writer.op("tf.TensorListPopBack", plain, &operands, [vec![ty], result_types].concat());
                (one(popped[1]), one(popped[0]))
            }
        }
    }
}

fn gather(writer: &mut Writer, value: ValueId, indices: ValueId, batch_dims: i64, types: Vec<Type>) -> Values {
    let axis = writer.constant(Tensor::scalar(batch_dims));
    writer.op("tf.GatherV2", dictionary([("batch_dims", int64(batch_dims))]), &[value, indices, axis], types)
}

/// Row numbers as index vectors of length 1, and one update for each, where a scalar may stand for all.
fn rows(writer: &mut Writer, value: ValueId, indices: ValueId, mut updates: ValueId) -> (ValueId, ValueId) {
    let element = |writer: &Writer, value| writer.module.ty(value).element().expect("`Access::of` requires it");
    if writer.module.ty(updates).dims().is_none_or(<[_]>::is_empty) {
        let any = vec![types::unranked(element(writer, updates))];
        let old = gather(writer, value, indices, 0, any.clone());
        let shape =
            writer.op("tf.Shape", Attributes::default(), &old, vec![Type::tensor(ElementType::I32, &[DYNAMIC])]);
        updates = writer.op("tf.BroadcastTo", Attributes::default(), &[updates, shape[0]], any)[0];
    }
    let ty = match writer.module.ty(indices).dims() {
        Some(dims) => Type::tensor(element(writer, indices), &[dims, &[1]].concat()),
        None => types::unranked(element(writer, indices)),
    };
    let last = writer.constant(Tensor::scalar(-1i32));
    (writer.op("tf.ExpandDims", Attributes::default(), &[indices, last], vec![ty])[0], updates)
}
