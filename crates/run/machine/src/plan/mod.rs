//! A split made ready to run: its regions as routines, its keys numbered, and each request decoded.

mod device_ops;
mod nested;
mod unreduced;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tandem_eval::{Routine, is_request};
use tandem_ir::{Attributes, Diagnostic, Module, OpId, OpKind, RegionId, Result, Side, Split, Symbol, Type};

use crate::link::Staging;
use crate::shards::{Spread, require_replicas};

/// Makes a region runnable: the evaluator or the compiler.
pub type Engine<'a> = &'a dyn Fn(Arc<Module>, RegionId) -> Result<Arc<dyn Routine>>;

/// An index into [`Plan::channels`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ChannelId(pub usize);

/// Names a region that a strand can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct UnitId(pub usize);

/// A key, with the direction in which it is used.
#[derive(Clone, Debug)]
pub struct Channel {
    pub key: Symbol,
    pub to: Side,
    /// What the receiver expects; if there is none, what is sent.
    pub types: Vec<Type>,
    pub send: Option<OpId>,
    pub recv: Option<OpId>,
    /// If the tensors are sharded, what crosses one chip's link. All chips' shards cross at once.
    pub link_bytes: Option<u64>,
}

impl Channel {
    fn note_link_bytes(&mut self, transfer: &Attributes) {
        self.link_bytes = transfer.link_bytes().or(self.link_bytes);
    }
}

pub(crate) struct Unit {
    pub side: Side,
    pub region: RegionId,
    /// Of the region's arguments, then its captures.
    pub argument_types: Vec<Type>,
    /// `None` if the side runs elsewhere.
    pub routine: Option<Arc<dyn Routine>>,
}

pub(crate) enum Request {
    Send(ChannelId),
    Recv(ChannelId),
    Launch(UnitId),
    Join,
    Call(Symbol),
    Collective,
    ReplicaId,
    PartitionId,
    Shards(UnitId, Spread),
    Replicas(UnitId, usize),
}

/// Immutable, and shared by every run. The same split always gives the same numbering.
pub struct Plan {
    halves: [Arc<Module>; 2],
    pub(crate) units: Vec<Unit>,
    requests: [FxHashMap<OpId, Request>; 2],
    channels: Vec<Channel>,
    channel_ids: FxHashMap<(Symbol, Side), ChannelId>,
    replicas: usize,
    pub(crate) staging: Staging,
}

impl std::fmt::Debug for Plan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Plan").field("channels", &self.channels).finish_non_exhaustive()
    }
}

impl Plan {
    pub(crate) const ENTRY: UnitId = UnitId(0);

    /// Takes halves of core ops, and makes routines for the sides in `local`.
    pub fn new(mut split: Split, engine: Engine, local: &[Side]) -> Result<Self> {
        for half in [&mut split.host, &mut split.device] {
            unreduced::spell_out(half)?;
            nested::flatten(half)?;
        }
        let entry = split.host.entry()?.body;
        let mut plan = Self {
            staging: Staging::of(&split.device),
            halves: [Arc::new(split.host), Arc::new(split.device)],
            units: Vec::new(),
            requests: Default::default(),
            channels: Vec::new(),
            channel_ids: FxHashMap::default(),
            replicas: 0,
        };
        plan.add_unit(Side::Host, entry);
        for side in [Side::Host, Side::Device] {
            let module = plan.halves[side as usize].clone();
            for op in module.all_ops().into_iter().filter(|&op| is_request(&module[op].kind)) {
                let request = plan.decode(&module, side, op)?;
                plan.requests[side as usize].insert(op, request);
            }
        }
        for unit in plan.units.iter_mut().filter(|unit| local.contains(&unit.side)) {
            unit.routine = Some(engine(plan.halves[unit.side as usize].clone(), unit.region)?);
        }
        Ok(plan)
    }

    fn decode(&mut self, module: &Module, side: Side, id: OpId) -> Result<Request> {
        let op = &module[id];
        Ok(match &op.kind {
            OpKind::Send { key } => {
                let channel = self.add_channel(key, side.other(), module.types(&op.operands));
                self.channels[channel.0].send.get_or_insert(id);
                self.channels[channel.0].note_link_bytes(&op.attributes);
                Request::Send(channel)
            }
            OpKind::Recv { key } => {
                let channel = self.add_channel(key, side, Vec::new());
                self.channels[channel.0].types = module.types(&op.results);
                self.channels[channel.0].recv.get_or_insert(id);
                self.channels[channel.0].note_link_bytes(&op.attributes);
                Request::Recv(channel)
            }
            OpKind::Launch { function } if side == Side::Host => {
                let missing =
                    || Diagnostic::invalid(format!("the device half has no @{function}")).at(module.place(id));
                let body = self.half(Side::Device).function(function).ok_or_else(missing)?.body;
                Request::Launch(self.add_unit(Side::Device, body))
            }
            OpKind::Join if side == Side::Host => Request::Join,
            OpKind::HostCall(call) => Request::Call(call.name.clone()),
            OpKind::CustomCall(call) => Request::Call(call.target.clone()),
            OpKind::Infeed { .. } => Request::Call("infeed".into()),
            OpKind::Outfeed { .. } => Request::Call("outfeed".into()),
            OpKind::ChannelSend(transfer) | OpKind::ChannelRecv(transfer) if transfer.is_host_transfer => {
                Request::Call(format!("ch{}", transfer.channel.handle).into())
            }
            OpKind::Collective(_) => Request::Collective,
            OpKind::ReplicaId => Request::ReplicaId,
            OpKind::PartitionId => Request::PartitionId,
            OpKind::ManualComputation(manual) => {
                let spread = Spread::new(module, id, manual)?;
                self.replicas = self.replicas.max(spread.mesh.devices());
                Request::Shards(self.add_unit(side, op.regions[0]), spread)
            }
            &OpKind::Replicate { replicas } => {
                require_replicas(replicas).map_err(|error| error.at(module.place(id)))?;
                self.replicas = self.replicas.max(replicas);
                Request::Replicas(self.add_unit(side, op.regions[0]), replicas)
            }
            other => {
                return Err(Diagnostic::unsupported(format!("`{}` cannot run on the {side}", other.name()))
                    .at(module.place(id))
                    .help("halves talk through host transfers, and devices through collectives"));
            }
        })
    }

    fn add_unit(&mut self, side: Side, region: RegionId) -> UnitId {
        let known = self.units.iter().position(|unit| (unit.side, unit.region) == (side, region));
        UnitId(known.unwrap_or_else(|| {
            let module = self.half(side);
            let inputs = [module[region].arguments.clone(), module.captures(&[region])].concat();
            self.units.push(Unit { side, region, argument_types: module.types(&inputs), routine: None });
            self.units.len() - 1
        }))
    }

    fn add_channel(&mut self, key: &Symbol, to: Side, types: Vec<Type>) -> ChannelId {
        *self.channel_ids.entry((key.clone(), to)).or_insert_with(|| {
            self.channels.push(Channel { key: key.clone(), to, types, send: None, recv: None, link_bytes: None });
            ChannelId(self.channels.len() - 1)
        })
    }

    pub fn half(&self, side: Side) -> &Module {
        &self.halves[side as usize]
    }

    pub fn channels(&self) -> &[Channel] {
        &self.channels
    }

    pub fn channel_id(&self, key: &str, to: Side) -> Option<ChannelId> {
        self.channel_ids.get(&(key.into(), to)).copied()
    }

    /// The functions of the device half that the host launches.
    pub fn launches(&self) -> impl Iterator<Item = (&Symbol, UnitId)> {
        self.half(Side::Device).functions().iter().filter_map(|function| {
            let unit = self.units.iter().position(|unit| (unit.side, unit.region) == (Side::Device, function.body))?;
            Some((&function.name, UnitId(unit)))
        })
    }

    /// How many devices a run takes.
    pub fn devices(&self) -> usize {
        self.replicas.max(1)
    }

    /// How many addresses each side has: the whole half, and each replica.
    pub(crate) fn slots(&self) -> usize {
        self.replicas + 1
    }

    pub fn argument_types(&self) -> &[Type] {
        &self.units[Self::ENTRY.0].argument_types
    }

    pub fn evaluated_ops_in_loops(&self) -> usize {
        self.units.iter().filter_map(|unit| unit.routine.as_ref()).map(|routine| routine.evaluated_ops_in_loops()).sum()
    }

    /// The name of the host function that an op calls.
    pub fn function_name(&self, side: Side, op: OpId) -> Option<&Symbol> {
        match self.request(side, op)? {
            Request::Call(name) => Some(name),
            _ => None,
        }
    }

    /// The names of the host functions that a run may call, sorted.
    pub fn function_names(&self) -> Vec<Symbol> {
        let names =
            |side: Side| self.requests[side as usize].keys().filter_map(move |&op| self.function_name(side, op));
        let mut names: Vec<_> = names(Side::Host).chain(names(Side::Device)).cloned().collect();
        names.sort();
        names.dedup();
        names
    }

    #[inline]
    pub(crate) fn request(&self, side: Side, op: OpId) -> Option<&Request> {
        self.requests[side as usize].get(&op)
    }
}
