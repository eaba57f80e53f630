//! Ops that join, split, pad, repeat or reorder tensors.

use tandem_ir::{ElementType, Shape};

use super::call::{axis, size, sizes};
use super::math::floor_mod;
use super::shapes::permutation;
use super::{Call, Outcome, Rule, invalid, many, one};
use crate::emit::{Val, product};

pub(super) const RULES: &[Rule] = &[
    one("BatchToSpace", |op| op.args().and_then(|[x, crops]| batch_to_space([x, square_block(op)?, crops]))),
    one("BatchToSpaceND", |op| batch_to_space(op.args()?)),
    one("Concat", |op| concat(&op.list()?[1..], op.operands[0])),
    one("ConcatV2", |op| concat(&op.list()?[..op.operands.len() - 1], op.operands[op.operands.len() - 1])),
    one("ConjugateTranspose", |op| Ok(transpose(op)?.conj())),
    one("DepthToSpace", |op| rearrange_blocks(op, depth_to_space)),
    one("MirrorPad", mirror_pad),
    one("MirrorPadGrad", mirror_pad_grad),
    one("Pack", pack),
    one("Pad", |op| op.args().and_then(|[x, amounts]| pad(x, amounts, x.scalar(0.0)))),
    one("PadV2", |op| op.args().and_then(|[x, amounts, fill]| pad(x, amounts, fill.single()?))),
    one("ReverseSequence", reverse_sequence),
    one("ReverseV2", |op| op.args().and_then(|[x, axes]| Ok(x.reverse(&axes.as_axes(x)?)))),
    one("Roll", roll),
    one("SpaceToBatch", |op| op.args().and_then(|[x, amounts]| space_to_batch([x, square_block(op)?, amounts]))),
    one("SpaceToBatchND", |op| space_to_batch(op.args()?)),
    one("SpaceToDepth", |op| rearrange_blocks(op, space_to_depth)),
    many("Split", split),
    many("SplitV", split_v),
    one("Tile", tile),
    one("Transpose", transpose),
    many("Unpack", unpack),
];

fn transpose(op: Call) -> Outcome<Val> {
    let [x, order] = op.args()?;
    Ok(x.transpose(&permutation(order, x.rank())?))
}

fn concat<'e>(parts: &[Val<'e>], along: Val<'e>) -> Outcome<Val<'e>> {
    let Some(&first) = parts.first() else { return invalid("expected tensors to concatenate") };
    Ok(first.out.concatenate(parts, along.as_axis(first)?))
}

fn pack(op: Call) -> Outcome<Val> {
    let along = axis(op.integer("axis", 0)?, op.list()?[0].rank() + 1)?;
    Ok(op.out.concatenate(&op.operands.iter().map(|part| part.expand(along)).collect::<Vec<_>>(), along))
}

fn unpack(op: Call) -> Outcome<Vec<Val>> {
    let x = op.arg()?;
    let along = axis(op.integer("axis", 0)?, x.rank())?;
    if x.size(along) != op.results.len() {
        return invalid(format!("expected dimension {along} to be {}, found {}", op.results.len(), x.ty()));
    }
    Ok((0..x.size(along)).map(|index| x.at(along, index)).collect())
}

fn split(op: Call) -> Outcome<Vec<Val>> {
    let [along, x] = op.args()?;
    let (along, parts) = (along.as_axis(x)?, op.results.len());
    pieces(x, along, &vec![x.size(along) / parts.max(1); parts])
}

fn split_v(op: Call) -> Outcome<Vec<Val>> {
    let [x, lengths, along] = op.args()?;
    let (along, lengths) = (along.as_axis(x)?, lengths.ints()?);
    let rest = lengths.iter().fold(x.size(along) as i64, |rest, &length| rest.saturating_sub(length.max(0)));
    let lengths = lengths.iter().map(|&length| size(if length == -1 { rest } else { length }));
    pieces(x, along, &lengths.collect::<Outcome<Vec<_>>>()?)
}

fn pieces<'e>(x: Val<'e>, along: usize, lengths: &[usize]) -> Outcome<Vec<Val<'e>>> {
    if lengths.iter().sum::<usize>() != x.size(along) {
        return invalid(format!("dimension {along} of {} does not split into {} such parts", x.ty(), lengths.len()));
    }
    let starts = lengths.iter().scan(0, |next, length| Some(std::mem::replace(next, *next + length)));
    Ok(starts.zip(lengths).map(|(start, &length)| x.narrow(along, start, length)).collect())
}

fn tile(op: Call) -> Outcome<Val> {
    let [x, multiples] = op.args()?;
    let (dims, multiples) = (x.dims(), multiples.shaped(&[x.rank()])?.as_shape()?);
    let tiled: Shape = dims.iter().zip(&multiples).map(|(size, &times)| size.saturating_mul(times)).collect();
    if dims.iter().zip(&multiples).all(|(&size, &times)| size == 1 || times == 1) {
        return Ok(x.broadcast_to(&tiled));
    }
    let spread: Shape = multiples.iter().zip(&dims).flat_map(|(&times, &size)| [times, size]).collect();
    Ok(x.broadcast(&spread, &(0..dims.len()).map(|axis| 2 * axis + 1).collect::<Shape>()).reshape(&tiled))
}

/// A matrix with a row of two sizes for each of `rank` dimensions.
fn margins(amounts: Val, rank: usize) -> Outcome<Vec<(usize, usize)>> {
    amounts.shaped(&[rank, 2])?.ints()?.chunks(2).map(|pair| Ok((size(pair[0])?, size(pair[1])?))).collect()
}

fn pad<'e>(x: Val<'e>, amounts: Val<'e>, fill: Val<'e>) -> Outcome<Val<'e>> {
    let amounts: Vec<_> = margins(amounts, x.rank())?.iter().map(|&(low, high)| (low as i64, high as i64, 0)).collect();
    Ok(x.pad(fill, &amounts))
}

/// How many elements at the edge are not repeated.
fn mirror_skip(op: Call) -> Outcome<usize> {
    Ok(usize::from(op.choice("mode", &["REFLECT", "SYMMETRIC"])? == "REFLECT"))
}

fn check_mirror(length: usize, (low, high): (usize, usize), skip: usize) -> Outcome<()> {
    if low.max(high) + skip > length {
        return invalid(format!("a dimension of {length} is too short to mirror {low} and {high} elements"));
    }
    Ok(())
}

fn mirror_pad(op: Call) -> Outcome<Val> {
    let ([mut x, amounts], skip) = (op.args()?, mirror_skip(op)?);
    for (axis, (low, high)) in margins(amounts, x.rank())?.into_iter().enumerate().filter(|each| each.1 != (0, 0)) {
        check_mirror(x.size(axis), (low, high), skip)?;
        let (before, after) = (x.narrow(axis, skip, low), x.narrow(axis, x.size(axis) - skip - high, high));
        x = op.out.concatenate(&[before.reverse(&[axis]), x, after.reverse(&[axis])], axis);
    }
    Ok(x)
}

fn mirror_pad_grad(op: Call) -> Outcome<Val> {
    let ([mut x, amounts], skip) = (op.args()?, mirror_skip(op)?);
    for (axis, (low, high)) in margins(amounts, x.rank())?.into_iter().enumerate().filter(|each| each.1 != (0, 0)) {
        let length = x.size(axis).saturating_sub(low + high);
        check_mirror(length, (low, high), skip)?;
        let folded = |start, count, to: usize| {
            let margin = x.narrow(axis, start, count).reverse(&[axis]);
            margin.pad_axis(x.scalar(0.0), axis, to as i64, (length - to - count) as i64)
        };
        x = x.narrow(axis, low, length) + folded(0, low, skip) + folded(low + length, high, length - skip - high);
    }
    Ok(x)
}

fn roll(op: Call) -> Outcome<Val> {
    let [mut x, shifts, axes] = op.args()?;
    let shifts = shifts.whole()?.shaped(&axes.dims())?.flatten();
    for (at, along) in axes.ints()?.into_iter().enumerate() {
        let along = axis(along, x.rank())?;
        let length = x.size(along);
        let start = floor_mod(-shifts.component(at), shifts.scalar(length.max(1) as f64));
        x = match start.known() {
            Some(start) => {
                let start = start as usize;
                op.out.concatenate(&[x.narrow(along, start, length - start), x.narrow(along, 0, start)], along)
            }
            None => {
                let starts: Vec<_> =
                    (0..x.rank()).map(|axis| if axis == along { start } else { start.full(0.0) }).collect();
                op.out.concatenate(&[x, x], along).dynamic_slice(&starts, &x.dims())
            }
        };
    }
    Ok(x)
}

fn reverse_sequence(op: Call) -> Outcome<Val> {
    let [x, lengths] = op.args()?;
    let (batch, time) = (axis(op.integer("batch_dim", 0)?, x.rank())?, axis(op.integer("seq_dim", None)?, x.rank())?);
    if batch == time {
        return invalid("batch_dim and seq_dim are the same");
    }
    lengths.whole()?.shaped(&[x.size(batch)])?.require_index(x.size(time) + 1);
    let (lengths, steps) =
        (lengths.cast(ElementType::I32).expand(1), op.out.iota(ElementType::I32, &[x.size(time)], 0));
    let sources = steps.lt(lengths).select(lengths - 1.0 - steps, steps);
    let time = time + usize::from(time < batch);
    Ok(x.move_axis(batch, 0).take(sources, time, 1).move_axis(0, batch))
}

fn block_shape(block: Val, x: Val) -> Outcome<Shape> {
    let block = block.as_shape()?;
    if block.contains(&0) || block.len() >= x.rank() {
        return invalid(format!("the block shape {block:?} does not suit {}", x.ty()));
    }
    Ok(block)
}

/// Grows the spatial dimensions by the margins, or shrinks them if `sign` is negative.
fn pad_space<'e>(x: Val<'e>, amounts: Val<'e>, spatial: usize, sign: i64) -> Outcome<Val<'e>> {
    let mut all = vec![(0, 0, 0); x.rank()];
    for (slot, (low, high)) in all.iter_mut().skip(1).zip(margins(amounts, spatial)?) {
        *slot = (sign * low as i64, sign * high as i64, 0);
    }
    Ok(x.pad(x.scalar(0.0), &all))
}

fn square_block(op: Call) -> Outcome<Val> {
    Ok(op.out.integers(ElementType::I64, &[2], &[op.integer("block_size", None)?; 2]))
}

fn space_to_batch([x, block, amounts]: [Val; 3]) -> Outcome<Val> {
    let block = block_shape(block, x)?;
    let (x, spatial) = (pad_space(x, amounts, block.len(), 1)?, block.len());
    let (dims, mut result) = (x.dims(), x.dims());
    result[0] = dims[0].saturating_mul(product(&block));
    block.iter().enumerate().for_each(|(axis, side)| result[axis + 1] /= side);
    let pairs = block.iter().zip(&result[1..]).flat_map(|(&side, &count)| [count, side]);
    let spread: Shape = [dims[0]].into_iter().chain(pairs).chain([product(&dims[spatial + 1..])]).collect();
    let order = (1..=spatial).map(|axis| 2 * axis).chain([0]).chain((0..=spatial).map(|axis| 2 * axis + 1));
    Ok(x.reshape(&spread).transpose(&order.collect::<Shape>()).reshape(&result))
}

fn batch_to_space([x, block, crops]: [Val; 3]) -> Outcome<Val> {
    let block = block_shape(block, x)?;
    let (dims, mut result, spatial) = (x.dims(), x.dims(), block.len());
    result[0] /= product(&block);
    block.iter().enumerate().for_each(|(axis, &side)| result[axis + 1] = dims[axis + 1].saturating_mul(side));
    let spread = [&block[..], &[result[0]], &dims[1..=spatial], &[product(&dims[spatial + 1..])]].concat();
    let pairs = (0..spatial).flat_map(|axis| [spatial + 1 + axis, axis]);
    let order: Shape = [spatial].into_iter().chain(pairs).chain([2 * spatial + 1]).collect();
    pad_space(x.reshape(&spread).transpose(&order).reshape(&result), crops, spatial, -1)
}

/// For an NHWC shape and a block size: the shape in which to swap rows and columns of blocks, and the final one.
type Blocks = fn([usize; 4], usize) -> ([usize; 6], [usize; 4]);

fn space_to_depth([n, h, w, c]: [usize; 4], side: usize) -> ([usize; 6], [usize; 4]) {
    ([n, h / side, side, w / side, side, c], [n, h / side, w / side, c.saturating_mul(side * side)])
}

fn depth_to_space([n, h, w, c]: [usize; 4], side: usize) -> ([usize; 6], [usize; 4]) {
    ([n, h, w, side, side, c / (side * side)], [n, h * side, w * side, c / (side * side)])
}

fn rearrange_blocks(op: Call, blocks: Blocks) -> Outcome<Val> {
    let side = op.integer("block_size", None)?;
    let side = sizes(&[side, side])?[0].max(1);
    let channels = if op.choice("data_format", &["NHWC", "NCHW"])? == "NHWC" { 3 } else { 1 };
    op.arg()?.ranked::<4>()?;
    let x = op.arg()?.move_axis(channels, 3);
    let (spread, result) = blocks(x.ranked()?, side);
    Ok(x.reshape(&spread).move_axis(2, 3).reshape(&result).move_axis(3, channels))
}
