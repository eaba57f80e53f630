//! Strands that start others and wait for them: launches and joins, shards and replicas.

use tandem_eval::Grid;
use tandem_ir::{Diagnostic, OpId, Result, Side, Tensor};

use super::errors::require_types;
use super::strand::Child;
use super::{Event, Machine, State};
use crate::plan::Request;
use crate::{Address, Packet, Tensors, UnitId};

impl Machine {
    pub(super) fn start_strand(
        &mut self,
        address: Address,
        parent: Address,
        id: UnitId,
        grid: Grid,
        arguments: Tensors,
        time: u64,
    ) -> Result<()> {
        let unit = self.plan.units.get(id.0).filter(|unit| unit.side == address.side);
        let (Some(unit), Some(routine)) = (unit, unit.and_then(|unit| unit.routine.as_ref())) else {
            return Err(Diagnostic::failed(format!("{address} was asked to run code that it does not have")));
        };
        let processes = grid.replicas.saturating_mul(grid.partitions);
        if self.strands[address.index()].state != State::Vacant {
            return Err(Diagnostic::failed(format!("{address} was started while it was still running")));
        } else if address.replica.unwrap_or(0) as usize >= processes || processes > self.plan.devices() {
            return Err(Diagnostic::failed(format!("{address} was started as one of {processes} replicas")));
        }
        require_types(unit.argument_types.iter(), &arguments, || format!("{address} was started with"))?;

        let in_parent = self.strands[parent.index()].iterations();
        let strand = &mut self.strands[address.index()];
        if let Some(frame) = strand.frame.take_if(|_| strand.unit != id) {
            strand.spare_frames.insert(strand.unit, frame);
        }
        strand.frame.get_or_insert_with(|| strand.spare_frames.remove(&id).unwrap_or_else(|| routine.clone().frame()));
        strand.outer_iterations = if parent.side == address.side { in_parent } else { Default::default() };
        (strand.state, strand.unit, strand.parent, strand.grid, strand.time) = (State::Ready, id, parent, grid, time);
        if parent == address.peer() {
            strand.link.start(&self.settings.latencies, self.plan.staging, time);
        }
        strand.values.extend(arguments);
        self.wake(address);
        Ok(())
    }

    pub(super) fn finish_strand(&mut self, address: Address) -> Result<Event> {
        let strand = &mut self.strands[address.index()];
        if let Some((launch, _)) = strand.launch {
            return Err(Diagnostic::failed(format!("{address} returned without `tandem.join`"))
                .label(self.plan.half(Side::Host).place(launch), "the device was launched here")
                .help("join each launch before the host half returns"));
        }
        strand.state = State::Vacant;
        let (parent, time, results) = (strand.parent, strand.time, std::mem::take(&mut strand.values));
        if address == Address::HOST {
            self.require_drained()?;
            self.stats.total_time = time;
            return Ok(Event::Finished(results));
        }
        // The host counts unread messages by the credits it has had when the last strand returns.
        self.pay_all()?;
        self.route(Packet::Finish { strand: address, parent, results: Tensors::from_vec(results), time })?;
        Ok(Event::Moved)
    }

    pub(super) fn take_results(&mut self, from: Address, to: Address, results: Tensors, time: u64) -> Result<()> {
        let parent = &mut self.strands[to.index()];
        let child = match from.replica {
            _ if from == to.peer() => Some(&mut parent.launched),
            Some(replica) if from.side == to.side => parent.replicas.get_mut(replica as usize),
            _ => None,
        };
        let Some(child @ Child::Running) = child else {
            return Err(Diagnostic::failed(format!("{from} returned, but {to} had not started it")));
        };
        *child = Child::Returned(results, time);
        self.wake(to);
        Ok(())
    }

    /// How long the tensors of a launch or a join are on the link.
    fn copy_time(&self, op: OpId) -> u64 {
        self.settings.latencies.crossing(self.plan.half(Side::Host)[op].attributes.link_bytes().unwrap_or(0))
    }

    pub(super) fn launch(&mut self, address: Address, op: OpId, unit: UnitId) -> Result<()> {
        let copies = self.copy_time(op);
        let strand = &mut self.strands[address.index()];
        if strand.launch.is_some() {
            return Err(Diagnostic::failed("the device was launched again before `tandem.join`"));
        }
        let time = strand.time.saturating_add(self.settings.latencies.launch).saturating_add(copies);
        (strand.state, strand.launched, strand.launch) = (State::Ready, Child::Running, Some((op, time)));
        let (grid, arguments) = (strand.grid, strand.values.drain(..).collect());
        self.route(Packet::Start { strand: address.peer(), parent: address, unit, grid, arguments, time })
    }

    pub(super) fn join(&mut self, address: Address, op: OpId) -> Result<()> {
        let (arguments, copies) = (self.settings.latencies.crossing(self.plan.staging.arguments), self.copy_time(op));
        let strand = &mut self.strands[address.index()];
        let Some((_, launched)) = strand.launch else {
            return Err(Diagnostic::failed("the host joins a device that no `tandem.launch` has started"));
        };
        let Child::Returned(results, time) = std::mem::replace(&mut strand.launched, Child::Running) else {
            return Ok(());
        };
        (strand.state, strand.launched, strand.launch) = (State::Ready, Child::Absent, None);
        strand.time = strand.time.max(time).max(launched.saturating_add(arguments)).saturating_add(copies);
        strand.values.extend(results);
        if address.replica.unwrap_or(0) == 0 {
            self.stats.device_time = self.stats.device_time.saturating_add(time.saturating_sub(launched));
        }
        let results = &self.strands[address.index()].values;
        self.require_results(Side::Host, op, results, || "the device returned".into())
    }

    /// Starts a strand for each replica of an op's region, and once all have returned, gives the op its results.
    pub(super) fn fork(&mut self, address: Address, op: OpId) -> Result<()> {
        let replicas = &self.strands[address.index()].replicas;
        if replicas.is_empty() {
            self.start_replicas(address, op)
        } else if replicas.iter().all(|child| matches!(child, Child::Returned(..))) {
            self.collect_replicas(address, op)
        } else {
            Ok(())
        }
    }

    fn start_replicas(&mut self, parent: Address, op: OpId) -> Result<()> {
        if parent.replica.is_some() {
            return Err(Diagnostic::unsupported("replicas cannot have replicas of their own")
                .help("use one mesh, or one replicated cluster, for all the devices"));
        }
        let plan = self.plan.clone();
        let mut operands = std::mem::take(&mut self.strands[parent.index()].values);
        let captures = operands.split_off(plan.half(parent.side)[op].operands.len());
        let (unit, grid, own): (_, _, Box<dyn Fn(usize) -> Tensors>) = match plan.request(parent.side, op) {
            Some(Request::Shards(unit, spread)) => {
                let cut = |device| {
                    let place = spread.mesh.place_of(device);
                    spread.operands.iter().zip(&operands).map(|(tiling, whole)| tiling.cut(whole, place)).collect()
                };
                (*unit, Grid { replicas: 1, partitions: spread.mesh.devices() }, Box::new(cut))
            }
            Some(&Request::Replicas(unit, replicas)) => {
                let operands = &operands;
                let pick = move |at| operands.iter().skip(at).step_by(replicas).cloned().collect();
                (unit, Grid { replicas, partitions: 1 }, Box::new(pick))
            }
            _ => unreachable!("only shards and replicas fork"),
        };
        let time = self.strands[parent.index()].time;
        for replica in 0..grid.replicas * grid.partitions {
            self.strands[parent.index()].replicas.push(Child::Running);
            let strand = Address { replica: Some(replica as u32), ..parent };
            let arguments = own(replica).into_iter().chain(captures.iter().cloned()).collect();
            self.route(Packet::Start { strand, parent, unit, grid, arguments, time })?;
        }
        Ok(())
    }

    fn collect_replicas(&mut self, parent: Address, op: OpId) -> Result<()> {
        let (module, strand) = (self.plan.half(parent.side), &mut self.strands[parent.index()]);
        let types = module.types(&module[module[op].regions[0]].results);
        let mut returned = Vec::new();
        for child in strand.replicas.drain(..) {
            if let Child::Returned(results, time) = child {
                require_types(types.iter(), &results, || format!("replica {} returned", returned.len()))?;
                strand.time = strand.time.max(time);
                returned.push(results);
            }
        }
        if let Some(Request::Shards(_, spread)) = self.plan.request(parent.side, op) {
            let devices = (0..returned.len()).map(|place| spread.mesh.device_at(place) as usize);
            // A mesh of one device may give it any number.
            returned = devices.map(|device| returned[device % returned.len()].clone()).collect();
        }
        for result in 0..types.len() {
            let parts: Vec<&Tensor> = returned.iter().map(|results| &results[result]).collect();
            match self.plan.request(parent.side, op) {
                Some(Request::Shards(_, spread)) => strand.values.push(spread.results[result].assemble(&parts)),
                _ => strand.values.extend(parts.into_iter().cloned()),
            }
        }
        strand.state = State::Ready;
        Ok(())
    }
}
