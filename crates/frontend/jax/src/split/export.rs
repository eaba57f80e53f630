//! Writes the neutral halves as two StableHLO modules.

use std::sync::Arc;

use tandem_ir::op::{ChannelHandle, Mesh, Sharding, Transfer};
use tandem_ir::{
    Attribute, Attributes, Diagnostic, ElementType, Location, Module, OpId, OpKind, RegionId, Result, Side, Split,
    Symbol, ValueId,
};

use super::form::{self, MAIN, Part};
use super::signature;
use crate::attributes::partitions;
use crate::tokens::{self, Gaps};

/// The halves as `host.mlir` and `device.mlir` hold them, ready to print. The host must launch once.
pub fn export(split: &Split) -> Result<Split> {
    let (Split { mut host, mut device }, _) = with_mains(split.clone())?;
    for op in host.all_ops() {
        host_op(&mut host, op)?;
    }
    Transfers::new(&device).rewrite(&mut device);
    for half in [&mut host, &mut device] {
        remove_own_attributes(half);
        tokens::thread(half, MAIN);
        half.attributes.set(form::VERSION_ATTRIBUTE, Attribute::integer(form::VERSION, ElementType::I32));
    }
    Ok(Split { host, device })
}

/// Gives each half its `@main`, and finds the launch.
pub(crate) fn with_mains(Split { mut host, mut device }: Split) -> Result<(Split, OpId)> {
    let launches = host.all_ops().into_iter().filter_map(|op| match &host[op].kind {
        OpKind::Launch { function } => Some((op, function.clone())),
        _ => None,
    });
    let [(launch, function)] = &launches.collect::<Vec<_>>()[..] else {
        return Err(Diagnostic::unsupported("a StableHLO split launches exactly one device program"));
    };
    let entry = host.entry()?.name.clone();
    signature::make_main(&mut host, &entry)?;
    signature::make_main(&mut device, function)?;
    signature::inherit(&host, *launch, &mut device);
    Ok((Split { host, device }, *launch))
}

pub(crate) fn remove_own_attributes(half: &mut Module) {
    for op in half.all_ops() {
        let op = &mut half[op];
        op.attributes.remove(Attributes::NOTE);
        op.attributes.remove(Attributes::MEMORY);
        op.attributes.remove(Sharding::FOUND);
        // It has an entry for each result, and these are no longer the results that it was written for.
        if matches!(op.kind, OpKind::While | OpKind::If | OpKind::Case) {
            op.attributes.remove(Sharding::STATED);
        }
    }
    for mut function in half.functions().to_vec() {
        for port in function.argument_attributes.iter_mut().chain(&mut function.result_attributes) {
            port.remove(Sharding::FOUND);
        }
        half.add_function(function);
    }
}

fn host_op(host: &mut Module, id: OpId) -> Result<()> {
    let kind = match &host[id].kind {
        OpKind::Launch { .. } => form::driver(form::LAUNCH, None),
        OpKind::Join => form::driver(form::JOIN, None),
        OpKind::Send { key } => form::driver(form::SEND, Some(key)),
        OpKind::Recv { key } => form::driver(form::RECV, Some(key)),
        OpKind::HostCall(call) => {
            let unknown = || Diagnostic::unsupported(format!("{} has no StableHLO form", call.name)).at(host.place(id));
            host[id].kind = call.original.clone().ok_or_else(unknown)?;
            return Ok(());
        }
        _ => return Ok(()),
    };
    let op = &mut host[id];
    (op.kind, op.attributes) = (kind, Attributes::default());
    Gaps::last(op).record(&mut op.attributes);
    Ok(())
}

/// Turns each message of the device half into one transfer for each tensor.
pub(crate) struct Transfers {
    last_handle: i64,
    /// With several devices, a transfer outside a manual computation must say which device makes it.
    several_devices: bool,
    /// The mesh of device 0 alone, once it is needed.
    first_device: Option<Symbol>,
}

impl Transfers {
    pub(crate) fn new(device: &Module) -> Self {
        let handle = |op: OpId| match &device[op].kind {
            OpKind::Collective(collective) => collective.channel.map(|channel| channel.handle),
            OpKind::ChannelSend(transfer) | OpKind::ChannelRecv(transfer) => Some(transfer.channel.handle),
            _ => None,
        };
        let last_handle = device.all_ops().into_iter().filter_map(handle).fold(0, i64::max);
        Self { last_handle, several_devices: partitions(device) > 1, first_device: None }
    }

    fn rewrite(mut self, device: &mut Module) {
        let bodies: Vec<RegionId> = device.functions().iter().map(|function| function.body).collect();
        bodies.into_iter().for_each(|body| self.region(device, body, false));
    }

    fn region(&mut self, device: &mut Module, region: RegionId, manual: bool) {
        let mut ops = Vec::with_capacity(device[region].ops.len());
        for op in std::mem::take(&mut device[region].ops) {
            let (key, to, values) = match &device[op].kind {
                OpKind::Send { key } => (key.clone(), Side::Host, device[op].operands.clone()),
                OpKind::Recv { key } => (key.clone(), Side::Device, device[op].results.clone()),
                kind => {
                    let manual = manual || matches!(kind, OpKind::ManualComputation(_));
                    device[op].regions.clone().into_iter().for_each(|inner| self.region(device, inner, manual));
                    ops.push(op);
                    continue;
                }
            };
            for (index, value) in values.into_iter().enumerate() {
                let transfer = self.transfer(device, to, value, device[op].location);
                Part { key: &key, to, index }.name(&mut device[transfer].attributes);
                if !manual {
                    self.pin(device, transfer);
                }
                ops.push(transfer);
            }
        }
        device[region].ops = ops;
    }

    /// A handle that no other op has.
    pub(crate) fn new_handle(&mut self) -> i64 {
        self.last_handle = self.last_handle.saturating_add(1);
        self.last_handle
    }

    /// The op that sends a value to the host, or that defines it as received from there.
    pub(crate) fn transfer(&mut self, device: &mut Module, to: Side, value: ValueId, location: Location) -> OpId {
        let channel = ChannelHandle { handle: self.new_handle(), kind: form::channel_type(to) };
        let transfer = Arc::new(Transfer { channel, is_host_transfer: true, ..Transfer::default() });
        let op = match to {
            Side::Host => device.new_op(OpKind::ChannelSend(transfer), &[value], [], &[], location),
            Side::Device => {
                let op = device.new_op(OpKind::ChannelRecv(transfer), &[], [], &[], location);
                device.set_results(op, &[value]);
                op
            }
        };
        Gaps::last(&device[op]).record(&mut device[op].attributes);
        op
    }

    /// Has device 0 run an op that is still to get its token.
    pub(crate) fn pin(&mut self, device: &mut Module, op: OpId) {
        if !self.several_devices {
            return;
        }
        // A program without a mesh is partitioned by GSPMD, which has attributes of its own.
        if device.meshes().next().is_none() {
            device[op].attributes.set("mhlo.sharding", Attribute::string("{maximal device=0}"));
            return;
        }
        let sharding = Sharding::of_scalar(self.first_device.get_or_insert_with(|| first_device(device)));
        let each = vec![sharding; device[op].results.len() + 1];
        device[op].attributes.set(Sharding::STATED, Attribute::Shardings(each.into()));
    }
}

/// The name of a mesh that holds device 0 alone, which is added if there is none.
fn first_device(device: &mut Module) -> Symbol {
    if let Some(mesh) = device.meshes().find(|mesh| mesh.axes.is_empty() && mesh.device_ids == [0]) {
        return mesh.name.clone();
    }
    let mut name = String::from("maximal_mesh_0");
    while device.function(&name).is_some() || device.meshes().any(|mesh| *mesh.name == *name) {
        name.push('_');
    }
    let mesh = Mesh { name: name.into(), axes: Vec::new(), device_ids: vec![0] };
    let name = mesh.name.clone();
    let op = device.new_op(OpKind::Mesh(Arc::new(mesh)), &[], [], &[], Location::default());
    device.globals.push(op);
    name
}
