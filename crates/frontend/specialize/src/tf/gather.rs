//! Gathers and scatters. As in TensorFlow's CPU kernels, an index out of range fails the run.

use tandem_ir::ElementType;
use tandem_ir::op::Binary;

use super::call::axis;
use super::{Call, Outcome, Rule, invalid, one};
use crate::emit::{Merge, Val, product};

pub(super) const RULES: &[Rule] = &[
    one("DynamicStitch", stitch),
    one("Gather", |op| op.args().and_then(|[x, indices]| gather(op, x, indices, Some(0)))),
    one("GatherNd", gather_nd),
    one("GatherV2", |op| op.args().and_then(|[x, indices, along]| gather(op, x, indices, Some(along.int()?)))),
    one("InplaceAdd", |op| in_place(op, |old, new| old + new)).updating(),
    one("InplaceSub", |op| in_place(op, |old, new| old - new)).updating(),
    one("InplaceUpdate", |op| in_place(op, |_, new| new)).updating(),
    one("ParallelDynamicStitch", stitch),
    one("ResourceGather", |op| op.args().and_then(|[x, indices]| gather(op, x, indices, None))),
    one("ResourceGatherNd", gather_nd),
    one("ResourceScatterAdd", |op| scatter(op, |old, new| old + new)).writing(1),
    one("ResourceScatterDiv", |op| scatter(op, |old, new| old / new)).writing(1),
    one("ResourceScatterMax", |op| scatter(op, |old, new| old.max(new))).writing(1),
    one("ResourceScatterMin", |op| scatter(op, |old, new| old.min(new))).writing(1),
    one("ResourceScatterMul", |op| scatter(op, |old, new| old * new)).writing(1),
    one("ResourceScatterNdAdd", |op| scatter_nd(op, op.args()?, |old, new| old + new)).writing(1),
    one("ResourceScatterNdMax", |op| scatter_nd(op, op.args()?, |old, new| old.max(new))).writing(1),
    one("ResourceScatterNdMin", |op| scatter_nd(op, op.args()?, |old, new| old.min(new))).writing(1),
    one("ResourceScatterNdSub", |op| scatter_nd(op, op.args()?, |old, new| old - new)).writing(1),
    one("ResourceScatterNdUpdate", |op| scatter_nd(op, op.args()?, |_, new| new)).writing(1),
    one("ResourceScatterSub", |op| scatter(op, |old, new| old - new)).writing(1),
    one("ResourceScatterUpdate", |op| scatter(op, |_, new| new)).writing(1),
    one("ScatterNd", |op| {
        let [indices, updates, shape] = op.args()?;
        scatter_nd(op, [op.out.zeros(updates.element(), &shape.as_shape()?), indices, updates], |old, new| old + new)
    }),
    one("SparseToDense", sparse_to_dense),
    one("TensorScatterAdd", |op| scatter_nd(op, op.args()?, |old, new| old + new)).updating(),
    one("TensorScatterMax", |op| scatter_nd(op, op.args()?, |old, new| old.max(new))).updating(),
    one("TensorScatterMin", |op| scatter_nd(op, op.args()?, |old, new| old.min(new))).updating(),
    one("TensorScatterSub", |op| scatter_nd(op, op.args()?, |old, new| old - new)).updating(),
    one("TensorScatterUpdate", |op| scatter_nd(op, op.args()?, |_, new| new)).updating(),
];

/// Without an axis, it gathers along the first one after the batch dimensions.
fn gather<'e>(op: Call<'e>, x: Val<'e>, indices: Val<'e>, along: Option<i64>) -> Outcome<Val<'e>> {
    let batch = op.integer("batch_dims", 0)?;
    let batch = axis(batch, indices.rank() + usize::from(batch >= 0))?;
    let along = axis(along.unwrap_or(batch as i64), x.rank())?;
    indices.whole()?.require_index(x.size(along));
    Ok(x.take(indices, along, batch))
}

/// A tensor whose indexed dimensions are merged into one, and the row of it that each index names.
struct Rows<'e> {
    table: Val<'e>,
    /// -1 where an index is out of range and the op ignores such indices.
    rows: Val<'e>,
    ignores: bool,
}

impl<'e> Rows<'e> {
    fn new(op: Call<'e>, x: Val<'e>, indices: Val<'e>) -> Outcome<Self> {
        let (leading, [depth]) = indices.whole()?.trailing()?;
        let dims = x.dims();
        let Some((indexed, rest)) = dims.split_at_checked(depth) else {
            return invalid(format!("indices of length {depth} are too long for {}", x.ty()));
        };
        let (indices, limits) = (indices.cast(ElementType::I64), op.out.sizes(ElementType::I64, indexed));
        let strides: Vec<_> = (1..=depth).map(|axis| product(&indexed[axis..])).collect();
        let mut rows = (indices * op.out.sizes(ElementType::I64, &strides)).sum(&[leading.len()]);
        let ignores = op.choice("bad_indices_policy", &["", "DEFAULT", "ERROR", "IGNORE"])? == "IGNORE";
        if ignores {
            rows = (indices.ge(0.0) & indices.lt(limits)).reduce(Binary::And, &[leading.len()]).select(rows, -1.0);
        } else {
            indices.require_below(limits);
        }
        Ok(Self { table: x.reshape(&[&[product(indexed)], rest].concat()), rows, ignores })
    }
}

fn gather_nd(op: Call) -> Outcome<Val> {
    let [x, indices] = op.args()?;
    let Rows { table, rows, ignores } = Rows::new(op, x, indices)?;
    let found = table.take(rows, 0, 0);
    let bad = || rows.lt(0.0).broadcast(&found.dims(), &(0..rows.rank()).collect::<Vec<_>>());
    Ok(if ignores { found.zero_where(bad()) } else { found })
}

fn scatter_nd<'e>(op: Call<'e>, [x, indices, updates]: [Val<'e>; 3], merge: Merge) -> Outcome<Val<'e>> {
    // A vector holds one index for each update, unless the updates say that it is a single index.
    let one_each = indices.rank() == 1 && updates.rank() == x.rank() && updates.size(0) == indices.size(0);
    let Rows { table, rows, .. } = Rows::new(op, x, if one_each { indices.expand(1) } else { indices })?;
    Ok(table.scatter_rows(rows, updates, merge).reshape(&x.dims()))
}

fn scatter(op: Call, merge: Merge) -> Outcome<Val> {
    let [x, indices, updates] = op.args()?;
    indices.whole()?.require_index(x.size(0));
    let all = || updates.broadcast_to(&[&indices.dims()[..], &x.dims_without(&[0])[..]].concat());
    Ok(x.scatter_rows(indices, if updates.rank() == 0 { all() } else { updates }, merge))
}

fn sparse_to_dense(op: Call) -> Outcome<Val> {
    let [indices, shape, values, fill] = op.args()?;
    let indices = if indices.rank() < 2 { indices.flatten().expand(1) } else { indices };
    let blank = fill.single()?.broadcast_to(&shape.as_shape()?);
    scatter_nd(op, [blank, indices, values.broadcast_to(&[indices.size(0)])], |_, new| new)
}

fn in_place(op: Call, merge: Merge) -> Outcome<Val> {
    let [x, rows, updates] = op.args()?;
    let rows = super::math::floor_mod(rows.whole()?, rows.scalar(x.size(0).max(1) as f64));
    Ok(x.scatter_rows(rows, updates, merge))
}

fn stitch(op: Call) -> Outcome<Val> {
    let (indices, data) = op.list()?.split_at(op.operands.len() / 2);
    if indices.len() != data.len() || data[0].rank() < indices[0].rank() {
        return invalid("expected a tensor of data for each tensor of indices");
    }
    let mut rows = 0;
    for index in indices.iter().map(|each| each.ints()).collect::<Outcome<Vec<_>>>()?.concat() {
        rows = rows.max(super::call::size(index)? + 1);
    }
    let blank = op.out.zeros(data[0].element(), &[&[rows], &data[0].dims()[indices[0].rank()..]].concat());
    Ok(indices
        .iter()
        .zip(data)
        .fold(blank, |merged, (&indices, &data)| merged.scatter_rows(indices, data, |_, new| new)))
}
