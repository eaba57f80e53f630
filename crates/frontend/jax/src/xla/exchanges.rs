//! The device's sends and receives, as what jaxlib calls back for.
//!
//! Sends that follow each other, with the receives straight after them, are one *exchange* and one callback. On a TPU
//! it stays sends and receives. Elsewhere XLA has no host transfers, and it is a custom call.
//!
//! jaxlib binds callbacks when it compiles, and tells them neither the run nor the device. So each run has a *ticket*,
//! a number that is threaded through the half as a token would be. Every exchange sends it last, plus the number of
//! the device inside a manual computation. A custom call returns the ticket too, which keeps the calls in order.
//!
//! A run is ended by failing its next callback. But on several CPUs or GPUs, the other devices would then wait in a
//! collective until XLA aborts the process. There a callback returns zeros and a ticket of 0 instead, and *guards* end
//! every loop once the ticket is 0. Devices agree on the ticket before they enter what holds a collective.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::op::{Binary, ChannelHandle, Collective, CollectiveKind, CustomCall, Direction};
use tandem_ir::{
    Attribute, Builder, Diagnostic, ElementType, EntitySet, Location, Module, OpId, OpKind, RegionId, Result, Side,
    Symbol, Tensor, Type, ValueId, limits,
};

use super::Platform;
use crate::attributes::partitions;
use crate::split::export::Transfers;
use crate::split::form::{self, MAIN};
use crate::tokens::{self, Gaps};

/// Tickets are multiples of this, which leaves room for the number of a device.
pub const TICKET_STEP: usize = limits::REPLICAS;
/// jaxlib's own handler, which finds a callback by the number of the channel.
const HANDLER: &str = "pjrt_rendezvous";

/// One callback. Tensors without elements do not cross, since a TPU cannot receive one.
#[derive(Clone, Debug, Default)]
pub struct Exchange {
    pub sent_keys: Vec<Symbol>,
    pub received_keys: Vec<Symbol>,
    /// Of what crosses, but for the ticket.
    pub sent: Vec<Type>,
    pub received: Vec<Type>,
    /// Whether each device makes it for its own shard.
    pub is_sharded: bool,
    /// On a TPU, the channel of each of `sent`, of the ticket, and of each of `received`.
    pub handles: Vec<i64>,
}

type Groups = Vec<Vec<i64>>;

/// What an op stands for until the ticket has been threaded through it.
enum Placeholder {
    Exchange(usize),
    /// The devices of each of these groupings agree on the ticket. An operand, if there is one, is zeroed if it is 0.
    Guard(Vec<Groups>),
}

struct Rewriter {
    platform: Platform,
    devices: usize,
    transfers: Transfers,
    /// The ops that hold a transfer.
    talkers: EntitySet<OpId>,
    has_guards: bool,
    visited: FxHashSet<RegionId>,
    placeholders: FxHashMap<OpId, Placeholder>,
    exchanges: Vec<Exchange>,
}

fn ticket_type() -> Type {
    Type::tensor(ElementType::I32, &[])
}

pub(super) fn rewrite(module: &mut Module, platform: Platform) -> Result<Vec<Exchange>> {
    let devices = partitions(module);
    let talkers = tokens::holders(module, |op| matches!(op.kind, OpKind::Send { .. } | OpKind::Recv { .. }));
    let mut main = module.entry()?.clone();
    let talks = module[main.body].ops.iter().any(|&op| talkers.contains(op));
    let mut rewriter = Rewriter {
        platform,
        devices,
        transfers: Transfers::new(module),
        talkers,
        has_guards: talks && devices > 1 && platform != Platform::Tpu,
        visited: FxHashSet::default(),
        placeholders: FxHashMap::default(),
        exchanges: Vec::new(),
    };
    rewriter.mark(module, main.body, false)?;

    let inputs = vec![(module[main.body].arguments.len(), Default::default())];
    Gaps { inputs, outputs: Vec::new() }.record(&mut main.attributes);
    module.add_function(main);
    tokens::thread(module, MAIN);
    for mut function in module.functions().to_vec() {
        rewriter.expand(module, function.body);
        function.result_types.iter_mut().filter(|ty| ty.is_token()).for_each(|ty| *ty = ticket_type());
        module.add_function(function);
    }
    // A TPU's transfers need real tokens too.
    tokens::thread(module, MAIN);
    Ok(rewriter.exchanges)
}

impl Rewriter {
    /// Puts placeholders in a region, and in all that it holds or calls.
    fn mark(&mut self, module: &mut Module, region: RegionId, is_sharded: bool) -> Result<()> {
        if !self.visited.insert(region) {
            return Ok(());
        }
        let (old, mut ops) = (std::mem::take(&mut module[region].ops), Vec::new());
        let mut rest = &old[..];
        while let Some(&op) = rest.first() {
            let sends = rest.iter().take_while(|&&op| matches!(module[op].kind, OpKind::Send { .. })).count();
            let receives =
                rest[sends..].iter().take_while(|&&op| matches!(module[op].kind, OpKind::Recv { .. })).count();
            if sends + receives > 0 {
                self.mark_exchange(module, &rest[..sends + receives], is_sharded, &mut ops);
            } else {
                self.mark_op(module, op, is_sharded, &mut ops)?;
            }
            rest = &rest[(sends + receives).max(1)..];
        }
        module[region].ops = ops;
        Ok(())
    }

    fn mark_exchange(&mut self, module: &mut Module, transfers: &[OpId], is_sharded: bool, ops: &mut Vec<OpId>) {
        let (mut exchange, location) = (Exchange { is_sharded, ..Exchange::default() }, module[transfers[0]].location);
        let (mut sent, mut received) = (Vec::new(), Vec::new());
        for op in transfers.iter().map(|&op| &module[op]) {
            match &op.kind {
                OpKind::Send { key } => exchange.sent_keys.push(key.clone()),
                OpKind::Recv { key } => exchange.received_keys.push(key.clone()),
                _ => unreachable!("an exchange has only sends and receives"),
            }
            sent.extend(op.operands.iter().copied());
            received.extend(op.results.iter().copied());
        }
        let crosses = |value: &ValueId| module.ty(*value).count() != Some(0);
        sent.retain(crosses);
        let (received, empty): (Vec<_>, Vec<_>) = received.into_iter().partition(crosses);
        for value in empty {
            let mut builder = Builder::new(module, location);
            let zeros = builder.splat_like(value, 0.0);
            define_as(&mut builder, value, zeros);
            ops.extend(builder.ops);
        }
        (exchange.sent, exchange.received) = (module.types(&sent), module.types(&received));
        ops.push(self.placeholder(module, Placeholder::Exchange(self.exchanges.len()), &sent, &received, location));
        self.exchanges.push(exchange);
    }

    fn mark_op(&mut self, module: &mut Module, op: OpId, is_sharded: bool, ops: &mut Vec<OpId>) -> Result<()> {
        let (regions, location) = (module[op].regions.clone(), module[op].location);
        let starts_shards = self.talkers.contains(op) && is_manual(module, op)?;
        for region in regions.iter().copied().chain(callee(module, op)).collect::<Vec<_>>() {
            self.mark(module, region, is_sharded || starts_shards)?;
        }
        // Outside a manual computation that talks, all devices have the same ticket.
        let groupings = |this: &Self, module: &Module| if is_sharded { this.groupings(module, op) } else { Vec::new() };
        match module[op].kind {
            _ if !self.has_guards => {}
            OpKind::While => {
                let (groupings, again) = (groupings(self, module), module[regions[0]].results[0]);
                let guard = self.guard(module, groupings, again, location);
                module[regions[0]].results[0] = module[guard].results[0];
                module[regions[0]].ops.push(guard);
            }
            OpKind::If | OpKind::Case => {
                let groupings = groupings(self, module);
                if !groupings.is_empty() {
                    let guard = self.guard(module, groupings, module[op].operands[0], location);
                    module[op].operands[0] = module[guard].results[0];
                    ops.push(guard);
                }
            }
            _ if starts_shards => {
                let agreement = self.placeholder(module, Placeholder::Guard(vec![self.everyone()]), &[], &[], location);
                module[regions[0]].ops.push(agreement);
            }
            _ => {}
        }
        ops.push(op);
        Ok(())
    }

    fn everyone(&self) -> Groups {
        vec![(0..self.devices as i64).collect()]
    }

    /// The ways in which the collectives in an op group the devices. Those of a group take the same path through it.
    fn groupings(&self, module: &Module, op: OpId) -> Vec<Groups> {
        let (mut found, mut regions, mut called) = (Vec::new(), module[op].regions.to_vec(), FxHashSet::default());
        while let Some(region) = regions.pop() {
            module.walk(region, &mut |inner| {
                regions.extend(callee(module, inner).filter(|&body| called.insert(body)));
                if let OpKind::Collective(collective) = &module[inner].kind {
                    let names_all = collective.groups.iter().map(Vec::len).sum::<usize>() == self.devices;
                    let are_groups = names_all && collective.kind != CollectiveKind::Permute;
                    found.push(if are_groups { collective.groups.clone() } else { self.everyone() });
                }
            });
        }
        found.sort();
        found.dedup();
        found
    }

    fn guard(&mut self, module: &mut Module, groupings: Vec<Groups>, value: ValueId, location: Location) -> OpId {
        let guard = self.placeholder(module, Placeholder::Guard(groupings), &[value], &[], location);
        module.add_result(guard, module.ty(value).clone());
        Gaps::last(&module[guard]).record(&mut module[guard].attributes);
        guard
    }

    fn placeholder(
        &mut self,
        module: &mut Module,
        what: Placeholder,
        operands: &[ValueId],
        results: &[ValueId],
        location: Location,
    ) -> OpId {
        let op = module.new_op(form::driver("placeholder", None), operands, [], &[], location);
        module.set_results(op, results);
        Gaps::last(&module[op]).record(&mut module[op].attributes);
        self.placeholders.insert(op, what);
        op
    }

    /// Makes the tokens of a region tickets, and its placeholders ops.
    fn expand(&mut self, module: &mut Module, region: RegionId) {
        retype(module, &module[region].arguments.clone());
        let mut ops = Vec::new();
        for op in std::mem::take(&mut module[region].ops) {
            let (operands, results) = (module[op].operands.clone(), module[op].results.clone());
            retype(module, &results);
            module[op].regions.clone().into_iter().for_each(|inner| self.expand(module, inner));
            let (location, starts_chain) = (module[op].location, module[op].kind == OpKind::CreateToken);
            let mut builder = Builder::new(module, location);
            match self.placeholders.remove(&op) {
                Some(Placeholder::Exchange(index)) => self.expand_exchange(&mut builder, index, &operands, &results),
                Some(Placeholder::Guard(groupings)) => self.expand_guard(&mut builder, groupings, &operands, &results),
                // In a region such as a comparator's, which has no exchange. Any ticket but 0 lets its loops run.
                None if starts_chain => {
                    let ticket = builder.constant(Tensor::scalar(1i32));
                    define_as(&mut builder, results[0], ticket);
                }
                None => builder.ops.push(op),
            }
            ops.extend(builder.ops);
        }
        module[region].ops = ops;
    }

    fn expand_exchange(&mut self, builder: &mut Builder, index: usize, operands: &[ValueId], results: &[ValueId]) {
        let (is_sharded, last) = (self.exchanges[index].is_sharded, operands.len() - 1);
        let (mut sent, (&next_ticket, received)) = (operands.to_vec(), results.split_last().expect("it has a ticket"));
        if is_sharded {
            let device = builder.value(OpKind::PartitionId, &[], Type::tensor(ElementType::U32, &[]));
            let device = builder.convert(device, ElementType::I32);
            sent[last] = builder.binary(Binary::Add, sent[last], device);
        }
        if self.platform != Platform::Tpu {
            let call = self.callback(builder, index, &sent, received, is_sharded);
            builder.module.set_results(call, results);
            return builder.ops.push(call);
        }
        let sends = sent.iter().map(|&value| (Side::Host, value));
        for (to, value) in sends.chain(received.iter().map(|&value| (Side::Device, value))) {
            let op = self.transfers.transfer(builder.module, to, value, builder.location);
            if let OpKind::ChannelSend(transfer) | OpKind::ChannelRecv(transfer) = &builder.module[op].kind {
                let handle = transfer.channel.handle;
                form::name_transfer(&mut builder.module[op].attributes, HANDLER, &handle.to_string());
                self.exchanges[index].handles.push(handle);
            }
            if !is_sharded {
                self.transfers.pin(builder.module, op);
            }
            builder.ops.push(op);
        }
        define_as(builder, next_ticket, operands[last]);
    }

    /// A call of jaxlib's callback with this index, which is still to get the ticket as its last result.
    fn callback(
        &mut self,
        builder: &mut Builder,
        index: usize,
        sent: &[ValueId],
        received: &[ValueId],
        is_sharded: bool,
    ) -> OpId {
        let module = &mut *builder.module;
        let device = if self.platform == Platform::Gpu { "gpu" } else { "cpu" };
        let target = format!("xla_ffi_python_{device}_callback").into();
        let call = CustomCall { target, has_side_effect: true, ..CustomCall::default() };
        let op = module.new_op(OpKind::CustomCall(Arc::new(call)), sent, [], &[], builder.location);
        module.set_results(op, received);
        let operands = row_major(&module.types(sent));
        let results = row_major(&[module.types(received), vec![ticket_type()]].concat());
        let attributes = &mut module[op].attributes;
        attributes.set("mhlo.backend_config", Attribute::Opaque(format!("{{index = {index} : ui64}}").into()));
        attributes.set("operand_layouts", operands);
        attributes.set("result_layouts", results);
        if !is_sharded {
            self.transfers.pin(module, op);
        }
        op
    }

    fn expand_guard(
        &mut self,
        builder: &mut Builder,
        groupings: Vec<Groups>,
        operands: &[ValueId],
        results: &[ValueId],
    ) {
        let mut ticket = operands[operands.len() - 1];
        for groups in groupings {
            let channel = Some(ChannelHandle { handle: self.transfers.new_handle(), kind: 1 });
            let least = Collective { kind: CollectiveKind::AllReduce, groups, channel, use_global_device_ids: true };
            let combiner = builder.combiner(Binary::Minimum, ElementType::I32);
            ticket = builder.op(OpKind::Collective(Arc::new(least)), &[ticket], vec![ticket_type()], &[combiner])[0];
        }
        if let (&[value, _], &[result, _]) = (operands, results) {
            let (stopped, zero) = (builder.splat_like(ticket, 0.0), builder.splat_like(value, 0.0));
            let goes_on = builder.compare(Direction::Ne, ticket, stopped);
            let guarded = builder.select(goes_on, value, zero);
            define_as(builder, result, guarded);
        }
        define_as(builder, results[results.len() - 1], ticket);
    }
}

/// Whether it is a manual computation. One that leaves some axes to XLA cannot tell its devices apart.
fn is_manual(module: &Module, op: OpId) -> Result<bool> {
    let OpKind::ManualComputation(manual) = &module[op].kind else { return Ok(false) };
    let is_automatic = |(name, size): &(Symbol, usize)| *size > 1 && !manual.manual_axes.contains(name);
    if module.mesh_of(manual).is_some_and(|mesh| mesh.axes.iter().any(is_automatic)) {
        return Err(Diagnostic::unsupported(
            "with backend=\"xla\", a `shard_map` with host work must have only manual axes",
        )
        .at(module.place(op))
        .help("leave out its `axis_names`, or move the host work out of it"));
    }
    Ok(true)
}

fn callee(module: &Module, op: OpId) -> Option<RegionId> {
    Some(module.function(module[op].kind.callee()?)?.body)
}

/// Defines an existing value as a copy of another, so that its users need no change.
fn define_as(builder: &mut Builder, value: ValueId, source: ValueId) {
    let op = builder.module.new_op(OpKind::Convert, &[source], [], &[], builder.location);
    builder.module.set_results(op, &[value]);
    builder.ops.push(op);
}

fn retype(module: &mut Module, values: &[ValueId]) {
    for &value in values {
        if module.ty(value).is_token() {
            module[value].ty = ticket_type();
        }
    }
}

/// The layouts of a custom call that takes its arrays as NumPy does.
fn row_major(types: &[Type]) -> Attribute {
    let layout = |ty: &Type| {
        let rank = ty.dims().unwrap_or_default().len();
        let order = if rank == 0 { String::new() } else { format!("{:?}", (0..rank).rev().collect::<Vec<_>>()) };
        Attribute::Opaque(format!("dense<{order}> : tensor<{rank}xindex>").into())
    };
    Attribute::Array(types.iter().map(layout).collect())
}
