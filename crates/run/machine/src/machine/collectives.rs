//! Collectives: the replicas of a group meet at the node of its first member.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tandem_eval::{Grid, collective, process_groups};
use tandem_ir::{Diagnostic, OpId, OpKind, Result, Side};

use super::errors::{iteration_text, require_types};
use super::{Machine, State};
use crate::{Address, Packet, Tensors, Wait};

type Group = Arc<[usize]>;

struct Arrival {
    from: Wait,
    operands: Tensors,
    time: u64,
}

#[derive(Default)]
pub(super) struct Meetings {
    /// For an op on a grid, the group of each process.
    groups: FxHashMap<(Side, OpId, usize, usize), Vec<Group>>,
    /// For an op and a leader, those who have come so far.
    open: FxHashMap<(OpId, Address), Vec<Arrival>>,
}

impl Meetings {
    pub(super) fn take_side(&mut self, side: Side) -> Self {
        Self { open: self.open.extract_if(|(_, leader), _| leader.side == side).collect(), ..Self::default() }
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.open.extend(other.open);
    }
}

impl Machine {
    fn group(&mut self, member: Address, op: OpId, grid: Grid) -> Result<Group> {
        let stranger = || Diagnostic::failed(format!("{member} joined a collective that it has no part in"));
        let (key, processes) =
            ((member.side, op, grid.replicas, grid.partitions), grid.replicas.saturating_mul(grid.partitions));
        if !self.meetings.groups.contains_key(&key) {
            let (OpKind::Collective(attributes), true) =
                (&self.plan.half(member.side)[op].kind, processes <= self.plan.devices())
            else {
                return Err(stranger());
            };
            let mut groups: Vec<Group> = (0..processes).map(|process| [process].into()).collect();
            for group in process_groups(attributes, grid)?.into_iter().map(Group::from) {
                for &process in group.iter() {
                    let absent = || Diagnostic::invalid(format!("a collective names device {process} of {processes}"));
                    *groups.get_mut(process).ok_or_else(absent)? = group.clone();
                }
            }
            self.meetings.groups.insert(key, groups);
        }
        self.meetings.groups[&key].get(member.replica.unwrap_or(0) as usize).cloned().ok_or_else(stranger)
    }

    pub(super) fn contribute(&mut self, address: Address, op: OpId) -> Result<()> {
        let grid = self.strands[address.index()].grid;
        let first = self.group(address, op, grid)?[0];
        let leader = Address { replica: address.replica.map(|_| first as u32), ..address };
        let strand = &mut self.strands[address.index()];
        strand.state = State::Asked(op);
        let mut from = strand.wait(address, op);
        // Only some nodes know the loops outside the replicas, which are the same for all anyway.
        from.iterations.drain(..strand.outer_iterations.len());
        let (operands, time) = (strand.values.drain(..).collect(), strand.time);
        self.route(Packet::Contribute { leader, grid, from, operands, time })
    }

    pub(super) fn meet(&mut self, leader: Address, grid: Grid, from: Wait, operands: Tensors, time: u64) -> Result<()> {
        let (op, side, plan) = (from.op, from.strand.side, self.plan.clone());
        let (group, module) = (self.group(from.strand, op, grid)?, plan.half(side));
        require_types(module.types(&module.inputs(op)).iter(), &operands, || format!("{} contributed", from.strand))?;
        let arrivals = self.meetings.open.entry((op, leader)).or_default();
        if let Some(Arrival { from: other, .. }) =
            arrivals.first().filter(|first| first.from.iterations != from.iterations)
        {
            return Err(Diagnostic::failed("replicas disagree around a collective")
                .note(format!("{} reached it{}", other.strand, iteration_text(&other.iterations)))
                .help("every replica must take the same branches and trip counts around a collective"));
        }
        arrivals.push(Arrival { from, operands, time });
        if arrivals.len() < group.len() {
            return Ok(());
        }

        // The order of the group, not of arrival, so that sums repeat bit for bit.
        let mut arrivals = std::mem::take(arrivals);
        let rank =
            |arrival: &Arrival| group.iter().position(|&at| at == arrival.from.strand.replica.unwrap_or(0) as usize);
        arrivals.sort_by_cached_key(rank);
        let time = arrivals.iter().map(|arrival| arrival.time).max().unwrap_or(0);
        let (members, inputs): (Vec<_>, Vec<_>) =
            arrivals.into_iter().map(|arrival| (arrival.from.strand, arrival.operands.into_vec())).unzip();
        for (strand, results) in members.into_iter().zip(collective(module, op, grid, &group, inputs)?) {
            self.route(Packet::Answer { strand, results: Tensors::from_vec(results), time })?;
        }
        Ok(())
    }
}
