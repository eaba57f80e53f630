//! TensorFlow's ops across replicas, as core collectives.

use std::sync::Arc;

use tandem_ir::op::{Binary, Collective, CollectiveKind};
use tandem_ir::{Diagnostic, ElementType, OpKind, Result, Shape, Type};

use super::Walker;
use super::tensorflow::{Special, Use};
use super::value::Value;
use crate::emit::Val;
use crate::tf::{Stop, invalid};

pub(super) const OPS: &[Special] = &[
    ("AllToAll", all_to_all),
    ("CollectivePermute", |walker, op| {
        let meeting = Meeting::new(walker, op)?;
        Ok(vec![meeting.hold(CollectiveKind::Permute, &meeting.x.dims(), None).into()])
    }),
    ("CrossReplicaSum", |walker, op| Meeting::new(walker, op)?.reduce("Add", None)),
    ("XlaAllReduce", |walker, op| Meeting::new(walker, op)?.reduce(op.site.choice("reduce_op", REDUCTIONS)?, None)),
    ("XlaReduceScatter", |walker, op| {
        let along = known(walker.tensor(op.operand(2)?)?)?.first().map_or(usize::MAX, |&axis| axis as usize);
        Meeting::new(walker, op)?.reduce(op.site.choice("reduce_op", REDUCTIONS)?, Some(along))
    }),
    ("XlaReplicaId", |walker, _| Ok(vec![walker.replica_id().cast(ElementType::I32).into()])),
];

const REDUCTIONS: &[&str] = &["Add", "Mean", "Max", "Min", "Mul"];

fn known(value: Val) -> Result<Vec<i64>> {
    value.ints().map_err(|stop| match stop {
        Stop::Error(error) => error,
        Stop::NeedsValue => Diagnostic::unsupported("the replicas and dimensions of a collective must be constants"),
    })
}

struct Meeting<'a> {
    x: Val<'a>,
    groups: Vec<Vec<i64>>,
}

impl<'a> Meeting<'a> {
    fn new(walker: &Walker<'a>, op: &Use) -> Result<Self> {
        let (x, groups) = (walker.tensor(op.operand(0)?)?, walker.tensor(op.operand(1)?)?);
        if !x.is_static() {
            return Err(Diagnostic::unsupported(format!("a collective needs a static shape, but has {}", x.ty()))
                .help("state the shape with tf.ensure_shape"));
        }
        if groups.rank() != 2 || groups.count() == 0 {
            return invalid(format!("expected a matrix of replicas, found {}", groups.ty()));
        }
        Ok(Self { x, groups: known(groups)?.chunks(groups.size(1)).map(Vec::from).collect() })
    }

    fn hold(&self, kind: CollectiveKind, dims: &[usize], combine: Option<Binary>) -> Val<'a> {
        let (out, element) = (self.x.out, self.x.element());
        let collective = Collective { kind, groups: self.groups.clone(), channel: None, use_global_device_ids: false };
        let body = combine.map(|op| out.combiner(element, |a, b| a.binary(op, b)));
        out.op(OpKind::Collective(Arc::new(collective)), &[self.x], vec![Type::tensor(element, dims)], body.as_slice())
            [0]
    }

    /// The shape of one replica's share along an axis.
    fn share(&self, axis: usize) -> Result<Shape> {
        let (mut dims, members) = (self.x.dims(), self.groups[0].len());
        match dims.get_mut(axis).filter(|size| size.is_multiple_of(members)) {
            Some(size) => *size /= members,
            None => return invalid(format!("{members} replicas cannot share dimension {axis} of {}", self.x.ty())),
        }
        Ok(dims)
    }

    fn reduce(&self, reduction: &str, scattered: Option<usize>) -> Result<Vec<Value>> {
        let combine = Some(match reduction {
            "Max" => Binary::Maximum,
            "Min" => Binary::Minimum,
            "Mul" => Binary::Multiply,
            _ => Binary::Add,
        });
        let total = match scattered {
            Some(dimension) => self.hold(CollectiveKind::ReduceScatter { dimension }, &self.share(dimension)?, combine),
            None => self.hold(CollectiveKind::AllReduce, &self.x.dims(), combine),
        };
        Ok(vec![if reduction == "Mean" { total / self.groups[0].len() as f64 } else { total }.into()])
    }
}

fn all_to_all(walker: &mut Walker, op: &Use) -> Result<Vec<Value>> {
    let meeting = Meeting::new(walker, op)?;
    let dimension = |name| op.site.integer(name, None).map(|axis| axis as usize);
    let (split_dimension, concat_dimension) = (dimension("split_dimension")?, dimension("concat_dimension")?);
    let (mut dims, split_count) = (meeting.share(split_dimension)?, meeting.groups[0].len());
    dims.iter_mut().skip(concat_dimension).take(1).for_each(|size| *size *= split_count);
    Ok(vec![
        meeting.hold(CollectiveKind::AllToAll { split_dimension, concat_dimension, split_count }, &dims, None).into(),
    ])
}
