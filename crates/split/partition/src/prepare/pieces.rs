//! The rule that *a large update passes through the host piece by piece*.
//!
//! An update is a group of elementwise ops of one shape that the host computes, or that the device computes between a
//! fetch and a move back. Each piece is then on a link while the next is computed, and the chip holds only a few.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::op::{Sharding, Slice, Span};
use tandem_ir::{
    Attribute, Builder, ElementType, EntitySet, Literal, Module, OpId, OpKind, RegionId, Shape, Side, Type, ValueId,
    ValueMap,
};

use super::memory::{destination, side_of};
use crate::flow::Flow;

/// More pieces would hide little more, and make the program longer.
const MOST_PIECES: usize = 16;

/// Returns whether anything was cut. It leaves dead ops.
pub fn cut(module: &mut Module, cluster: RegionId, resident: &EntitySet<ValueId>, piece_bytes: u64) -> bool {
    // These moves only say where the cluster's inputs are. What they give is what an update starts from.
    let names_an_input =
        |&op: &OpId| destination(module, op) == Some(Side::Host) && module.producer(module[op].operands[0]).is_none();
    let inputs = module[cluster].ops.iter().copied().filter(names_an_input).collect();
    cut_within(module, cluster, &inputs, resident, piece_bytes)
}

fn cut_within(
    module: &mut Module,
    region: RegionId,
    kept_whole: &FxHashSet<OpId>,
    resident: &EntitySet<ValueId>,
    piece_bytes: u64,
) -> bool {
    let (mut changed, mut has_update) = (false, false);
    for at in 0..module[region].ops.len() {
        let op = module[region].ops[at];
        if Flow::of(module, op).is_some() {
            for inner in module[op].regions.clone() {
                changed |= cut_within(module, inner, kept_whole, resident, piece_bytes);
            }
        } else if !has_update && side_of(module, op) == Side::Host {
            has_update = is_large_and_elementwise(module, op, piece_bytes);
        }
    }
    if !has_update {
        return changed;
    }
    let (order, reads) = gather(module, region, kept_whole, piece_bytes);
    let plans: Vec<_> = order.iter().map(|ops| Cut::of(module, ops, piece_bytes)).collect();
    if plans.iter().all(Option::is_none) {
        return changed;
    }
    let mut builder = Builder::new(module, Default::default());
    for (ops, cut) in order.iter().zip(plans) {
        match cut {
            Some(cut) => cut.write(&mut builder, ops, &reads, resident),
            None => builder.ops.extend(ops),
        }
    }
    module[region].ops = builder.ops;
    true
}

/// By its elements, as if they were f32, so that a conversion does not end a group.
fn is_large_and_elementwise(module: &Module, id: OpId, piece_bytes: u64) -> bool {
    use OpKind as K;
    let op = &module[id];
    let is_plain = |&value: &ValueId| {
        let ty = module.ty(value);
        ty.static_dims().is_some() && ty.element().is_some_and(|element| element != ElementType::String)
    };
    matches!(op.kind, K::Unary(_) | K::Binary(_) | K::Compare(..) | K::Select | K::Clamp | K::Convert)
        && module.ty(op.results[0]).count().is_some_and(|count| pieces_in(count, piece_bytes) >= 2)
        && op.operands.iter().chain(&op.results).all(is_plain)
}

fn pieces_in(elements: usize, piece_bytes: u64) -> usize {
    elements / (piece_bytes as usize / size_of::<f32>()).max(1)
}

/// The ops of a region as groups, in an order that can run, and how often each value is read.
///
/// A group grows until another op reads it, so nothing outside it lies between two of its ops.
fn gather(
    module: &Module,
    region: RegionId,
    kept_whole: &FxHashSet<OpId>,
    piece_bytes: u64,
) -> (Vec<Vec<OpId>>, FxHashMap<ValueId, usize>) {
    let (mut order, mut reads) = (Vec::new(), FxHashMap::<ValueId, usize>::default());
    // Each op of a group comes with its place in the region.
    let (mut groups, mut group_of) = (Vec::<Vec<(usize, OpId)>>::new(), FxHashMap::<ValueId, usize>::default());
    let in_order = |mut members: Vec<(usize, OpId)>| {
        members.sort_unstable();
        members.into_iter().map(|(_, op)| op).collect::<Vec<_>>()
    };
    for (place, &op) in module[region].ops.iter().enumerate() {
        let inputs = module.inputs(op);
        inputs.iter().for_each(|&input| *reads.entry(input).or_default() += 1);
        let mut open: Vec<_> = inputs.iter().filter_map(|input| group_of.get(input).copied()).collect();
        open.retain(|&group| !groups[group].is_empty());
        let joins = !open.is_empty() || (side_of(module, op) == Side::Host && !kept_whole.contains(&op));
        if !(joins && is_large_and_elementwise(module, op, piece_bytes)) {
            order.extend(open.into_iter().map(|group| in_order(std::mem::take(&mut groups[group]))));
            order.push(vec![op]);
            continue;
        }
        let largest = open.iter().copied().max_by_key(|&group| groups[group].len()).unwrap_or_else(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        let mut added = vec![(place, op)];
        open.into_iter().filter(|&group| group != largest).for_each(|group| added.append(&mut groups[group]));
        group_of.extend(added.iter().map(|&(_, member)| (module[member].results[0], largest)));
        groups[largest].append(&mut added);
    }
    module[region].results.iter().for_each(|&result| *reads.entry(result).or_default() += 1);
    order.extend(groups.into_iter().map(in_order));
    (order, reads)
}

/// How one group is cut.
struct Cut {
    dims: Shape,
    dimension: usize,
    /// Of each piece but the last, along that dimension.
    length: usize,
}

/// A value of the group that is read outside it.
struct Output {
    value: ValueId,
    /// What the pieces so far have been written into.
    whole: ValueId,
    /// An input that it overwrites, and whose later pieces are therefore read from `whole`.
    stands_for: Option<ValueId>,
}

impl Cut {
    fn of(module: &Module, ops: &[OpId], piece_bytes: u64) -> Option<Self> {
        let computes = |side| ops.iter().any(|&op| destination(module, op).is_none() && side_of(module, op) == side);
        let stores_what_the_device_made = |&op: &OpId| {
            let maker = || module.producer(module[op].operands[0]).filter(|maker| ops.contains(maker));
            destination(module, op) == Some(Side::Host) && maker().is_some_and(|it| side_of(module, it) == Side::Device)
        };
        if !is_large_and_elementwise(module, *ops.first()?, piece_bytes)
            || !(computes(Side::Host) || (computes(Side::Device) && ops.iter().any(stores_what_the_device_made)))
        {
            return None;
        }
        let ty = module.ty(module[ops[0]].results[0]);
        let (dims, pieces) = (ty.static_dims()?, pieces_in(ty.count()?, piece_bytes).min(MOST_PIECES));
        let is_whole = |&dimension: &usize| dims[dimension] > 1 && !ops.iter().any(|&op| is_cut(module, op, dimension));
        let mut whole = (0..dims.len()).filter(is_whole);
        let dimension = whole.clone().find(|&it| dims[it] >= pieces).or_else(|| whole.next())?;
        // Whole tiles, so that the chip pads no piece.
        let tile = [128, 8].get(dims.len() - 1 - dimension).copied().unwrap_or(1);
        let length = dims[dimension].div_ceil(pieces);
        let length = if length > tile { length / tile * tile } else { length };
        Some(Self { dims: Shape::from_slice(dims), dimension, length })
    }

    fn write(
        &self,
        builder: &mut Builder,
        ops: &[OpId],
        reads: &FxHashMap<ValueId, usize>,
        resident: &EntitySet<ValueId>,
    ) {
        builder.location = builder.module[ops[0]].location;
        let made: FxHashSet<_> = ops.iter().map(|&op| builder.module[op].results[0]).collect();
        let (mut inputs, mut own_reads) = (Vec::new(), FxHashMap::<ValueId, usize>::default());
        for &operand in ops.iter().flat_map(|&op| &builder.module[op].operands) {
            let count = own_reads.entry(operand).or_default();
            *count += 1;
            if *count == 1 && !made.contains(&operand) && builder.module.ty(operand).dims() != Some(&[]) {
                inputs.push(operand);
            }
        }
        let mut spare = inputs.clone();
        let mut outputs = Vec::new();
        for &op in ops {
            let value = builder.module[op].results[0];
            if reads.get(&value) > own_reads.get(&value) {
                outputs.push(Output::new(builder, ops, op, &mut spare, resident));
            }
        }

        let sharding = builder.module[ops[0]].attributes.get(Sharding::FOUND).cloned();
        let first = builder.ops.len();
        for start in (0..self.dims[self.dimension]).step_by(self.length) {
            let mut dims = self.dims.clone();
            dims[self.dimension] = self.length.min(dims[self.dimension] - start);
            let mut map = ValueMap::default();
            for &input in &inputs {
                let source = outputs.iter().find(|it| it.stands_for == Some(input)).map_or(input, |it| it.whole);
                map.insert(input, self.piece_of(builder, source, start, &dims));
            }
            ops.iter().for_each(|&op| _ = copy_with_dims(builder, op, &mut map, &dims));
            let offsets = (0..dims.len()).map(|dimension| if dimension == self.dimension { start } else { 0 });
            let index = if i32::try_from(start).is_ok() { ElementType::I32 } else { ElementType::I64 };
            let offsets: Vec<_> = offsets.map(|offset| builder.splat(index, &[], offset as f64)).collect();
            for output in &mut outputs {
                let operands = [&[output.whole, map.get(output.value)], &offsets[..]].concat();
                output.whole = builder.value(OpKind::DynamicUpdateSlice, &operands, builder.ty(output.value));
            }
        }
        // An update is sharded as a whole, and a half cannot tell how from its own ops.
        for &op in &builder.ops[first..] {
            if let (OpKind::DynamicUpdateSlice, Some(sharding)) = (&builder.module[op].kind, &sharding) {
                builder.module[op].attributes.set(Sharding::FOUND, sharding.clone());
            }
        }
        for Output { value, whole, .. } in outputs {
            let last = builder.module.producer(whole).expect("there is at least one piece");
            builder.module.set_results(last, &[value]);
        }
    }

    fn piece_of(&self, builder: &mut Builder, whole: ValueId, start: usize, dims: &[usize]) -> ValueId {
        if let Some(literal) = builder.module.constant(whole).filter(|it| it.data.shape().is_empty()) {
            return builder.literal(Literal::splat(literal.data.clone(), dims));
        }
        let spreads_a_scalar = |&op: &OpId| matches!(&builder.module[op].kind, OpKind::BroadcastInDim { dimensions } if dimensions.is_empty());
        if let Some(op) = builder.module.producer(whole).filter(spreads_a_scalar) {
            return copy_with_dims(builder, op, &mut ValueMap::default(), dims);
        }
        let (mut start_indices, mut limit_indices) = (Shape::from_elem(0, dims.len()), Shape::from_slice(dims));
        start_indices[self.dimension] = start;
        limit_indices[self.dimension] += start;
        let slice = Slice { start_indices, limit_indices, strides: Shape::from_elem(1, dims.len()) };
        builder.value(OpKind::Slice(Arc::new(slice)), &[whole], Type::tensor(builder.element(whole), dims))
    }
}

impl Output {
    /// It is written over one of the `spare` inputs in its own memory if there is one, as the whole update would be.
    fn new(
        builder: &mut Builder,
        ops: &[OpId],
        op: OpId,
        spare: &mut Vec<ValueId>,
        resident: &EntitySet<ValueId>,
    ) -> Self {
        let module = &*builder.module;
        let (value, side) = (module[op].results[0], side_of(module, op));
        let fits = |&input: &ValueId| {
            let is_beside = match side {
                Side::Host => resident.contains(input) && destination(module, op).is_some(),
                Side::Device => !resident.contains(input) && module.producer(input).is_none(),
            };
            is_beside && module.ty(input) == module.ty(value)
        };
        let Some(base) = spare.iter().position(fits).map(|at| spare.remove(at)) else {
            return Self { value, whole: builder.splat_like(value, 0.0), stands_for: None };
        };
        // A piece that crosses must not wait for the one before it to come back.
        let mut readers = ops.iter().filter(|&&op| module[op].operands.contains(&base));
        let stays = side == Side::Device && readers.all(|&op| side_of(module, op) == Side::Device);
        Self { value, whole: base, stands_for: stays.then_some(base) }
    }
}

fn copy_with_dims(builder: &mut Builder, op: OpId, map: &mut ValueMap, dims: &[usize]) -> ValueId {
    let copy = builder.module.copy_op(None, op, map);
    let result = builder.module[copy].results[0];
    builder.module[result].ty = Type::tensor(builder.element(result), dims);
    builder.ops.push(copy);
    result
}

/// Whether chips share out a dimension of an op's result. A piece of it would lie on only some of them.
fn is_cut(module: &Module, op: OpId, dimension: usize) -> bool {
    let shards = |sharding: &Sharding| {
        let spans = module.mesh(&sharding.mesh)?.spans(&sharding.dimensions.get(dimension)?.axes).ok()?;
        Some(Span::shards(&spans))
    };
    let found = module[op].attributes.get(Sharding::FOUND).and_then(Attribute::as_shardings);
    found.unwrap_or_default().iter().any(|sharding| shards(sharding) != Some(1))
}
