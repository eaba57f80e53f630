//! Collectives as pure functions of what every member of a group brings. Reductions go in the group's order.

use tandem_ir::op::{Collective, CollectiveKind};
use tandem_ir::{Diagnostic, Module, OpId, OpKind, Result, Shape, Tensor, Type};

use crate::combine::combine;
use crate::number::{Rows, integers};
use crate::ops::Site;
use crate::ops::movement::{concatenate, slice_along};
use crate::require;

/// The processes of a program. Process `replica * partitions + partition` runs that partition of that replica.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub replicas: usize,
    pub partitions: usize,
}

/// What the numbers in a collective's groups mean.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ids {
    /// Replicas; each partition has groups of its own.
    Replicas,
    /// Partitions; each replica has groups of its own.
    Partitions,
    /// Replicas, with all their partitions.
    WholeReplicas,
    Processes,
}

impl Ids {
    fn of(op: &Collective) -> Self {
        use CollectiveKind as K;
        match op.kind {
            _ if op.use_global_device_ids => Self::Processes,
            _ if op.channel.is_none_or(|channel| channel.handle <= 0) => Self::Replicas,
            K::AllGather { .. } | K::AllReduce | K::ReduceScatter { .. } => Self::WholeReplicas,
            K::AllToAll { .. } | K::Broadcast | K::Permute | K::Reduce => Self::Partitions,
        }
    }

    fn count(self, grid: Grid) -> (usize, &'static str) {
        match self {
            Self::Replicas | Self::WholeReplicas => (grid.replicas, "replicas"),
            Self::Partitions => (grid.partitions, "partitions"),
            Self::Processes => (grid.replicas * grid.partitions, "devices"),
        }
    }

    fn of_process(self, grid: Grid, process: usize) -> i64 {
        (match self {
            Self::Replicas | Self::WholeReplicas => process / grid.partitions,
            Self::Partitions => process % grid.partitions,
            Self::Processes => process,
        }) as i64
    }
}

/// The processes that meet at a collective. Every process is in exactly one group: all that a permute could connect
/// meet, and one that a broadcast or a reduce leaves out is alone.
pub fn process_groups(op: &Collective, grid: Grid) -> Result<Vec<Vec<usize>>> {
    let ids = Ids::of(op);
    let (count, noun) = ids.count(grid);
    // Groups of unequal sizes are padded with -1.
    let listed = op.groups.iter().map(|group| group.iter().filter(|&&id| id != -1).map(|&id| id as usize).collect());
    let mut groups: Vec<Vec<usize>> = listed.filter(|group: &Vec<_>| !group.is_empty()).collect();
    if let Some(id) = groups.iter().flatten().find(|&&id| id >= count) {
        return Err(Diagnostic::invalid(format!("a collective names id {}, but there are {count} {noun}", *id as i64)));
    }
    if groups.is_empty() || op.kind == CollectiveKind::Permute {
        groups = vec![(0..count).collect()];
    }
    let mut mentions = vec![0; count];
    groups.iter().flatten().for_each(|&id| mentions[id] += 1);
    let may_leave_out = matches!(op.kind, CollectiveKind::Broadcast | CollectiveKind::Reduce);
    for (id, &times) in mentions.iter().enumerate() {
        match times {
            0 if may_leave_out => groups.push(vec![id]),
            1 => {}
            _ => {
                let message =
                    format!("a collective must name each of {count} {noun} once, but names {id} {times} times");
                return Err(Diagnostic::invalid(message));
            }
        }
    }
    let Grid { replicas, partitions } = grid;
    let expand = |group: Vec<usize>| {
        let placed = |scale: usize, shift: usize| group.iter().map(|id| id * scale + shift).collect::<Vec<_>>();
        match ids {
            Ids::Replicas => (0..partitions).map(|partition| placed(partitions, partition)).collect(),
            Ids::Partitions => (0..replicas).map(|replica| placed(1, replica * partitions)).collect(),
            Ids::WholeReplicas => vec![(0..partitions).flat_map(|partition| placed(partitions, partition)).collect()],
            Ids::Processes => vec![placed(1, 0)],
        }
    };
    Ok(groups.into_iter().flat_map(expand).collect())
}

/// The results of each member of one of the [`process_groups`], from the [`Module::inputs`] of each. It may
/// overwrite an input that nobody else holds.
pub fn collective(
    module: &Module,
    op: OpId,
    grid: Grid,
    group: &[usize],
    mut inputs: Vec<Vec<Tensor>>,
) -> Result<Vec<Vec<Tensor>>> {
    let site = Site { module, id: op };
    let OpKind::Collective(op) = &site.op().kind else {
        return Err(site.blame(Diagnostic::internal("this op is not a collective")));
    };
    let ids = group.iter().map(|&process| Ids::of(op).of_process(grid, process)).collect();
    let count = site.op().results.len();
    let meeting = Meeting { site, op, ids, rest: inputs.iter_mut().map(|inputs| inputs.split_off(count)).collect() };
    let mut operands: Vec<_> = inputs.into_iter().map(Vec::into_iter).collect();
    let mut results = vec![Vec::new(); group.len()];
    for index in 0..count {
        let parts = operands.iter_mut().flat_map(Iterator::next).collect();
        let shares = meeting.exchange(index, parts).map_err(|error| site.blame(error))?;
        results.iter_mut().zip(shares).for_each(|(results, share)| results.push(share));
    }
    results.into_iter().map(|results| site.checked(results).map_err(|error| site.blame(error))).collect()
}

struct Meeting<'a> {
    site: Site<'a>,
    op: &'a Collective,
    /// Of each member, as the op's groups number them.
    ids: Vec<i64>,
    /// Of each member, the inputs after those that are exchanged: perhaps the roots, and then the body's captures.
    rest: Vec<Vec<Tensor>>,
}

impl Meeting<'_> {
    /// Result `index` of each member, from that operand of each.
    fn exchange(&self, index: usize, parts: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let (members, first) = (parts.len(), &parts[0]);
        for part in &parts {
            let agree = part.shape() == first.shape();
            require!(agree, "replicas disagree: one brings {}, another {}", Type::of(first), Type::of(part));
        }
        let zeros = || Ok(Tensor::zeros(self.site.result_element(index)?, first.shape()));
        let is_left_out = || {
            let mut listed = self.op.groups.iter().flatten().peekable();
            listed.peek().is_some() && !listed.any(|&id| id == self.ids[0])
        };
        match self.op.kind {
            CollectiveKind::AllGather { dimension } => Ok(vec![concatenate(&parts, dimension)?; members]),
            CollectiveKind::AllReduce => Ok(vec![self.reduce(parts)?; members]),
            CollectiveKind::ReduceScatter { dimension } => split(&self.reduce(parts)?, dimension, members),
            CollectiveKind::AllToAll { split_dimension, concat_dimension, .. } => {
                let pieces =
                    parts.iter().map(|part| split(part, split_dimension, members)).collect::<Result<Vec<_>>>()?;
                let received = |member: usize| pieces.iter().map(|sent| sent[member].clone()).collect::<Vec<_>>();
                (0..members).map(|member| concatenate(&received(member), concat_dimension)).collect()
            }
            CollectiveKind::Permute => {
                // A permute's group is everybody, in order, so ids are positions.
                let mut results = vec![zeros()?; members];
                for pair in self.op.groups.iter().filter(|pair| pair.len() == 2 && !pair.contains(&-1)) {
                    results[pair[1] as usize] = parts[pair[0] as usize].clone();
                }
                Ok(results)
            }
            CollectiveKind::Broadcast | CollectiveKind::Reduce if is_left_out() => Ok(vec![zeros()?]),
            CollectiveKind::Broadcast => Ok(vec![parts[self.root(index)?].clone(); members]),
            CollectiveKind::Reduce => {
                let mut results = vec![zeros()?; members];
                results[self.root(index)?] = self.reduce(parts)?;
                Ok(results)
            }
        }
    }

    /// The first member, unless one more operand names another.
    fn root(&self, index: usize) -> Result<usize> {
        let (op, members) = (self.site.op(), self.ids.len());
        if op.operands.len() == op.results.len() {
            return Ok(0);
        }
        let roots = &self.rest[0][0];
        require!(self.rest.iter().all(|rest| rest[0] == *roots), "replicas disagree on the root");
        let root = integers(roots)[index];
        require!((0..members as i64).contains(&root), "expected a root below {members}, found {root}");
        Ok(root as usize)
    }

    fn reduce(&self, mut parts: Vec<Tensor>) -> Result<Tensor> {
        let roots = self.site.op().operands.len() - self.site.op().results.len();
        let mut body = self.site.body(0, &self.rest[0][roots..])?;
        if let Some(op) = body.binary().filter(|_| body.elements[0] == parts[0].element())
            && let Some(total) = combine(op, &mut parts)
        {
            return Ok(total);
        }
        let mut totals = Rows::of(&body.promote(&parts[..1])?);
        for part in parts[1..].chunks(1) {
            let rows = Rows::of(&body.promote(part)?);
            (0..parts[0].len()).try_for_each(|at| body.fold(totals.row_mut(at), rows.row(at)))?;
        }
        Ok(totals.into_tensors(&body.elements[..1], parts[0].shape()).remove(0))
    }
}

/// Pieces may share the tensor's memory. No result is thereby part of a caller's array: a total is new, and the pieces
/// of an all-to-all are joined into new tensors.
fn split(tensor: &Tensor, dimension: usize, parts: usize) -> Result<Vec<Tensor>> {
    let size = tensor.shape()[dimension];
    require!(size.is_multiple_of(parts), "dimension {dimension} has size {size}, which {parts} devices cannot share");
    if parts > 1 && !tensor.bytes().is_empty() && tensor.shape()[..dimension].iter().all(|&size| size == 1) {
        let (mut shape, bytes) = (Shape::from_slice(tensor.shape()), tensor.clone().into_shared());
        shape[dimension] /= parts;
        let piece = |chunk| Tensor::from_shared(tensor.element(), &shape, bytes.slice_ref(chunk));
        return Ok(bytes.chunks(bytes.len() / parts).map(piece).collect());
    }
    (0..parts).map(|part| slice_along(tensor, dimension, part * size / parts, (part + 1) * size / parts)).collect()
}
