//! Slices, their gradients and their updates. An index that is only known at run time keeps the shape static.

use tandem_ir::op::Slice;
use tandem_ir::{ElementType, Shape};

use super::call::size;
use super::{Call, Outcome, Rule, invalid, one};
use crate::emit::Val;

pub(super) const RULES: &[Rule] = &[
    one("ResourceStridedSliceAssign", update).writing(1),
    one("Slice", slice),
    one("StridedSlice", strided_slice),
    one("StridedSliceGrad", strided_slice_grad),
    one("TensorStridedSliceUpdate", update).updating(),
    one("XlaDynamicSlice", |op| {
        let [x, starts, sizes] = op.args()?;
        Ok(x.dynamic_slice(&components(starts, x.rank())?, &sizes.as_shape()?))
    }),
    one("XlaDynamicUpdateSlice", |op| {
        let [x, update, starts] = op.args()?;
        Ok(x.update_slice(update, &components(starts, x.rank())?))
    }),
];

fn components(vector: Val, length: usize) -> Outcome<Vec<Val>> {
    vector.whole()?.shaped(&[length])?;
    Ok((0..length).map(|at| vector.component(at)).collect())
}

fn slice(op: Call) -> Outcome<Val> {
    let [x, starts, lengths] = op.args()?;
    let (starts, mut sizes) = (components(starts, x.rank())?, Shape::new());
    for ((start, length), whole) in starts.iter().zip(components(lengths, x.rank())?).zip(x.dims()) {
        let length = match length.int()? {
            -1 => size((whole as i64).saturating_sub(start.int()?))?,
            length => size(length)?,
        };
        start.require_index((whole + 1).saturating_sub(length));
        sizes.push(length);
    }
    Ok(window(x, &starts, &sizes))
}

/// A plain slice if the starts are known.
fn window<'e>(x: Val<'e>, starts: &[Val<'e>], sizes: &[usize]) -> Val<'e> {
    let fitting = |((start, size), whole): ((&Val, &usize), usize)| {
        usize::try_from(start.known()?).ok().filter(|start| start + size <= whole)
    };
    let known: Option<Shape> = starts.iter().zip(sizes).zip(x.dims()).map(fitting).collect();
    let Some(start_indices) = known else { return x.dynamic_slice(starts, sizes) };
    let limit_indices = start_indices.iter().zip(sizes).map(|(start, size)| start + size).collect();
    x.slice(Slice { start_indices, limit_indices, strides: Shape::from_elem(1, sizes.len()) })
}

/// The elements that a strided slice picks.
#[derive(Default)]
struct Picks<'e> {
    /// For each dimension of the whole: the lowest position, how many there are, and the distance between them.
    starts: Vec<Val<'e>>,
    counts: Shape,
    strides: Shape,
    reversed: Shape,
    /// The slice's shape, with new axes and without shrunk ones.
    result: Shape,
}

impl<'e> Picks<'e> {
    fn new(op: Call<'e>, dims: &[usize], [begin, end, strides]: [Val<'e>; 3]) -> Outcome<Self> {
        let [length] = strides.ranked()?;
        let (begin, end, strides) = (components(begin, length)?, components(end, length)?, strides.ints()?);
        let mask = |name| op.integer(name, 0).map(|mask| move |at: usize| at < 64 && mask >> at & 1 == 1);
        let (open_begin, open_end) = (mask("begin_mask")?, mask("end_mask")?);
        let (ellipsis, new_axis, shrink) = (mask("ellipsis_mask")?, mask("new_axis_mask")?, mask("shrink_axis_mask")?);
        let named = (0..length).filter(|&at| !ellipsis(at) && !new_axis(at)).count();
        if named > dims.len() || (0..length).filter(|&at| ellipsis(at)).count() > 1 {
            return invalid(format!("expected at most {} indices and one ellipsis", dims.len()));
        }
        let mut picks = Self::default();
        for at in 0..length {
            let rest = &dims[picks.counts.len()..];
            if ellipsis(at) {
                rest[..dims.len() - named].iter().for_each(|&whole| picks.range(op, whole, [None, None], 1));
            } else if new_axis(at) {
                picks.result.push(1);
            } else if strides[at] == 0 || (shrink(at) && strides[at] < 0) {
                return invalid(format!("entry {at} cannot have a stride of {}", strides[at]));
            } else if shrink(at) {
                picks.index(rest[0], begin[at]);
            } else {
                let bound = |open: bool, bound: Val| if open { Ok(None) } else { bound.int().map(Some) };
                picks.range(
                    op,
                    rest[0],
                    [bound(open_begin(at), begin[at])?, bound(open_end(at), end[at])?],
                    strides[at],
                );
            }
        }
        dims[picks.counts.len()..].iter().for_each(|&whole| picks.range(op, whole, [None, None], 1));
        Ok(picks)
    }

    fn index(&mut self, whole: usize, index: Val<'e>) {
        let index = index.cast(ElementType::I64);
        let index = index.lt(0.0).select(index + whole as f64, index);
        index.require_index(whole);
        self.starts.push(index);
        self.counts.push(1);
        self.strides.push(1);
    }

    /// As in Python.
    fn range(&mut self, op: Call<'e>, whole: usize, [begin, end]: [Option<i64>; 2], stride: i64) {
        let whole = whole as i64;
        let (first, last) = if stride > 0 { (0, whole) } else { (whole - 1, -1) };
        let clamped =
            |bound: i64| (if bound < 0 { bound + whole } else { bound }).clamp(first.min(last), first.max(last));
        let (begin, end) = (begin.map_or(first, clamped), end.map_or(last, clamped));
        let count = (((end - begin) * stride.signum()).max(0) as u64).div_ceil(stride.unsigned_abs()) as i64;
        let lowest = if count == 0 { 0 } else { begin.min(begin + (count - 1) * stride) };
        if stride < 0 {
            self.reversed.push(self.counts.len());
        }
        self.starts.push(op.out.integers(ElementType::I64, &[], &[lowest]));
        self.counts.push(count as usize);
        self.strides.push(if count > 1 { stride.unsigned_abs() as usize } else { 1 });
        self.result.push(count as usize);
    }

    /// The sizes of the smallest box around the picks.
    fn spans(&self) -> Shape {
        self.counts
            .iter()
            .zip(&self.strides)
            .map(|(count, stride)| (count * stride + 1).saturating_sub(*stride))
            .collect()
    }

    /// Lays a slice out in its box, with zeros between the picks.
    fn spread(&self, slice: Val<'e>) -> Val<'e> {
        let gaps: Vec<_> = self.strides.iter().map(|stride| (0, 0, stride - 1)).collect();
        slice.reshape(&self.counts).reverse(&self.reversed).pad(slice.scalar(0.0), &gaps)
    }
}

fn strided_slice(op: Call) -> Outcome<Val> {
    let [x, begin, end, strides] = op.args()?;
    let picks = Picks::new(op, &x.dims(), [begin, end, strides])?;
    let (limit_indices, strides) = (picks.spans(), picks.strides.clone());
    let around = window(x, &picks.starts, &limit_indices);
    let picked = around.slice(Slice { start_indices: Shape::from_elem(0, x.rank()), limit_indices, strides });
    Ok(picked.reverse(&picks.reversed).reshape(&picks.result))
}

fn strided_slice_grad(op: Call) -> Outcome<Val> {
    let [shape, begin, end, strides, dy] = op.args()?;
    let dims = shape.as_shape()?;
    let picks = Picks::new(op, &dims, [begin, end, strides])?;
    Ok(op.out.zeros(dy.element(), &dims).update_slice(picks.spread(dy.shaped(&picks.result)?), &picks.starts))
}

fn update(op: Call) -> Outcome<Val> {
    let [x, begin, end, strides, value] = op.args()?;
    let picks = Picks::new(op, &x.dims(), [begin, end, strides])?;
    let mut patch = picks.spread(value.broadcast_to(&picks.result));
    if picks.strides.iter().any(|&stride| stride > 1) {
        let picked = picks.spread(op.out.splat(ElementType::Bool, &picks.result, 1.0));
        patch = picked.select(patch, window(x, &picks.starts, &picks.spans()));
    }
    Ok(x.update_slice(patch, &picks.starts))
}
