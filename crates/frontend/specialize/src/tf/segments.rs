//! Reductions over the rows that share an id.

use tandem_ir::op::Binary;
use tandem_ir::{ElementType, Shape};

use super::call::size;
use super::{Call, Outcome, Rule, invalid, one};
use crate::emit::{Merge, Val};

pub(super) const RULES: &[Rule] = &[
    one("Bincount", |op| bincount(op, op.args().map(|[x, size, weights]| [x.flatten(), size, weights.flatten()])?)),
    one("DenseBincount", |op| bincount(op, op.args()?)),
    one("SegmentMax", |op| sorted(op, Binary::Maximum)),
    one("SegmentMean", |op| {
        let [x, ids] = op.args()?;
        let totals = sorted_totals(x.widened(), ids, Binary::Add)?;
        Ok(averaged(totals, ids, totals.element(), |count| count).cast(x.element()))
    }),
    one("SegmentMin", |op| sorted(op, Binary::Minimum)),
    one("SegmentProd", |op| sorted(op, Binary::Multiply)),
    one("SegmentSum", |op| sorted(op, Binary::Add)),
    one("SparseSegmentMean", |op| sparse(op, |count| count)),
    one("SparseSegmentSqrtN", |op| sparse(op, |count| count.sqrt())),
    one("SparseSegmentSum", |op| sparse(op, |count| count.full(1.0))),
    one("UnsortedSegmentMax", |op| unsorted(op, Binary::Maximum)),
    one("UnsortedSegmentMin", |op| unsorted(op, Binary::Minimum)),
    one("UnsortedSegmentProd", |op| unsorted(op, Binary::Multiply)),
    one("UnsortedSegmentSum", |op| unsorted(op, Binary::Add)),
];

/// Rows with a negative id are dropped.
fn combine<'e>(x: Val<'e>, ids: Val<'e>, count: usize, reduction: Binary, initial: Val<'e>) -> Val<'e> {
    let merge: Merge = match reduction {
        Binary::Maximum => |a, b| a.max(b),
        Binary::Minimum => |a, b| a.min(b),
        Binary::Multiply => |a, b| a * b,
        _ => |a, b| a + b,
    };
    let dims: Shape = [count].into_iter().chain(x.dims().into_iter().skip(ids.rank())).collect();
    initial.broadcast_to(&dims).scatter_rows(ids, x, merge)
}

fn unsorted(op: Call, reduction: Binary) -> Outcome<Val> {
    let [x, ids, count] = op.args()?;
    let count = count.as_size()?;
    op.out.require(ids.whole()?.cast(ElementType::I64).lt(count as f64), &[ids], move |shown| {
        format!("expected segment ids below {count}, found {}", shown[0])
    });
    // An empty segment gives the extreme finite number, not infinity.
    let largest = match x.element() {
        ElementType::F64 => Some(f64::MAX),
        ElementType::F32 => Some(f32::MAX.into()),
        ElementType::BF16 => Some(f32::from_bits(0x7f7f_0000).into()),
        ElementType::F16 => Some(65504.0),
        _ => None,
    };
    let initial = match (reduction, largest) {
        (Binary::Maximum, Some(largest)) => x.scalar(-largest),
        (Binary::Minimum, Some(largest)) => x.scalar(largest),
        _ => op.out.identity(reduction, x.element()),
    };
    Ok(combine(x, ids, count, reduction, initial))
}

fn segment_count(ids: Val) -> Outcome<usize> {
    ids.ranked::<1>()?;
    let ids = ids.ints()?;
    if !ids.is_sorted() || ids.first().is_some_and(|&first| first < 0) {
        return invalid("expected segment ids that rise from 0 or more");
    }
    ids.last().map_or(Ok(0), |&last| Ok(size(last)? + 1))
}

/// How many rows each segment has, in a shape that broadcasts against `totals`.
fn members<'e>(totals: Val<'e>, ids: Val<'e>) -> Val<'e> {
    let counts = combine(ids.full(1.0), ids, totals.size(0), Binary::Add, ids.scalar(0.0));
    counts.broadcast(&totals.dims(), &[0])
}

fn sorted(op: Call, reduction: Binary) -> Outcome<Val> {
    let [x, ids] = op.args()?;
    Ok(sorted_totals(x.widened(), ids, reduction)?.cast(x.element()))
}

fn sorted_totals<'e>(x: Val<'e>, ids: Val<'e>, reduction: Binary) -> Outcome<Val<'e>> {
    let totals = combine(x, ids, segment_count(ids)?, reduction, x.out.identity(reduction, x.element()));
    let is_extreme = matches!(reduction, Binary::Maximum | Binary::Minimum);
    Ok(if is_extreme { totals.zero_where(members(totals, ids).eq(0.0)) } else { totals })
}

fn averaged<'e>(totals: Val<'e>, ids: Val<'e>, element: ElementType, divisor: fn(Val) -> Val) -> Val<'e> {
    totals / divisor(members(totals, ids).max(1.0).cast(element))
}

fn sparse(op: Call, divisor: fn(Val) -> Val) -> Outcome<Val> {
    let [x, indices, ids] = op.args()?;
    indices.whole()?.require_index(x.size(0));
    let rows = x.take(indices, 0, 0).widened();
    let totals = combine(rows, ids, segment_count(ids)?, Binary::Add, rows.scalar(0.0));
    Ok(averaged(totals, ids, rows.element(), divisor).cast(x.element()))
}

/// A matrix is counted row by row.
fn bincount<'e>(op: Call<'e>, [x, bins, weights]: [Val<'e>; 3]) -> Outcome<Val<'e>> {
    let (bins, x) = (bins.as_size()?, x.whole()?.cast(ElementType::I64));
    op.out.require(x.ge(0.0), &[], |_| "negative numbers cannot be counted".into());
    let binary = op.flag("binary_output", false)?;
    let weights = if weights.count() == 0 || binary { op.out.splat(op.element(0)?, &x.dims(), 1.0) } else { weights };
    let (dims, slots) = match x.dims()[..] {
        [rows, _] => (vec![rows, bins], x + op.out.iota(ElementType::I64, &[rows, 1], 0) * bins as f64),
        [] | [_] => (vec![bins], x),
        _ => return invalid(format!("expected at most two dimensions, found {}", x.ty())),
    };
    let (slots, reduction) =
        (x.lt(bins as f64).select(slots, -1.0), if binary { Binary::Maximum } else { Binary::Add });
    Ok(combine(weights, slots, crate::emit::product(&dims), reduction, weights.scalar(0.0)).reshape(&dims))
}
