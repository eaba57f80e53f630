//! Ops whose results have as many elements as the data says.

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{DYNAMIC, ElementType, Tensor, Type};

use super::{Call, Outcome, Rule, invalid, many, one};
use crate::emit::{Val, integers};

pub(super) const RULES: &[Rule] = &[
    many("DynamicPartition", partition),
    many("ListDiff", list_diff),
    many("Unique", |op| unique(op, op.arg()?, None, false)),
    many("UniqueV2", |op| op.args().and_then(|[x, axis]| unique(op, x, Some(axis), false))),
    many("UniqueWithCounts", |op| unique(op, op.arg()?, None, true)),
    many("UniqueWithCountsV2", |op| op.args().and_then(|[x, axis]| unique(op, x, Some(axis), true))),
    one("Where", positions),
];

fn positions(op: Call) -> Outcome<Val> {
    let x = op.arg()?;
    let truth = if x.element() == ElementType::Bool { x } else { x.ne(0.0) };
    let ty = Type::tensor(ElementType::I64, &[DYNAMIC, x.rank()]);
    Ok(op.out.kernel("tf.Where", &[truth], vec![ty], |inputs| {
        let (truth, dims) = (inputs[0].bytes(), inputs[0].shape());
        let (mut found, mut count) = (Vec::new(), 0);
        for mut flat in (0..truth.len()).filter(|&at| truth[at] != 0) {
            let start = found.len();
            for &size in dims.iter().rev() {
                found.push((flat % size) as i64);
                flat /= size;
            }
            found[start..].reverse();
            count += 1;
        }
        Ok(vec![Tensor::new(&[count, dims.len()], &found)])
    })[0])
}

/// For each row, bytes that are equal exactly when the rows are.
fn row_keys(x: &Tensor) -> Vec<Vec<u8>> {
    let (rows, size) = (x.shape().first().copied().unwrap_or(1), x.element().size());
    let width = x.len() / rows.max(1);
    let element = |at: usize| match x.element() {
        ElementType::String => [&x.strings()[at].len().to_le_bytes(), &x.strings()[at][..]].concat(),
        // A NaN equals nothing, and the two zeros equal each other.
        float if float.is_float() && x.number(at).is_nan() => [&f64::NAN.to_le_bytes()[..], &at.to_le_bytes()].concat(),
        float if float.is_float() => (x.number(at) + 0.0).to_le_bytes().to_vec(),
        _ => x.bytes()[at * size..][..size].to_vec(),
    };
    (0..rows).map(|row| (row * width..(row + 1) * width).flat_map(element).collect()).collect()
}

fn unique<'e>(op: Call<'e>, x: Val<'e>, axis: Option<Val<'e>>, with_counts: bool) -> Outcome<Vec<Val<'e>>> {
    let axis = match axis.filter(|axis| axis.count() > 0) {
        Some(axis) => axis.as_axis(x)?,
        None => x.ranked::<1>().map(|_| 0)?,
    };
    let (mut seen, mut firsts, mut ids, mut counts) = (FxHashMap::default(), Vec::new(), Vec::new(), Vec::new());
    for (row, key) in row_keys(&x.move_axis(axis, 0).tensor()?).into_iter().enumerate() {
        let id = *seen.entry(key).or_insert_with(|| {
            firsts.push(row);
            counts.push(0);
            counts.len() - 1
        });
        ids.push(id);
        counts[id] += 1;
    }
    let mut results = vec![x.take_at(axis, firsts.into_iter()), op.out.sizes(op.element(1)?, &ids)];
    if with_counts {
        results.push(op.out.sizes(op.element(1)?, &counts));
    }
    Ok(results)
}

fn list_diff(op: Call) -> Outcome<Vec<Val>> {
    let [x, removed] = op.args()?;
    let _ = (x.ranked::<1>()?, removed.ranked::<1>()?);
    let removed: FxHashSet<_> = row_keys(&removed.tensor()?).into_iter().collect();
    let keys = row_keys(&x.tensor()?);
    let kept: Vec<_> = (0..keys.len()).filter(|&at| !removed.contains(&keys[at])).collect();
    Ok(vec![x.take_at(0, kept.iter().copied()), op.out.sizes(op.element(1)?, &kept)])
}

fn partition(op: Call) -> Outcome<Vec<Val>> {
    let [x, parts] = op.args()?;
    let dims = x.dims();
    let Some(rest) = dims.strip_prefix(&parts.dims()[..]) else {
        return invalid(format!("the shape of {} does not start with that of {}", x.ty(), parts.ty()));
    };
    let mut members = vec![Vec::new(); op.results.len()];
    for (row, part) in parts.ints()?.into_iter().enumerate() {
        match usize::try_from(part).ok().and_then(|part| members.get_mut(part)) {
            Some(members) => members.push(row as i64),
            None => return invalid(format!("the partition {part} is not in [0, {})", op.results.len())),
        }
    }
    let table = x.reshape(&[&[parts.count()], rest].concat());
    let rows = |rows: &Vec<i64>| op.out.constant(integers(ElementType::I64, &[rows.len()], rows));
    Ok(members.iter().map(|members| table.take(rows(members), 0, 0)).collect())
}
