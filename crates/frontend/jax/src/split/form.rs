//! The names and attributes that a pair of halves is written with.

use std::sync::Arc;

use tandem_ir::op::CustomCall;
use tandem_ir::{Attribute, Attributes, Diagnostic, Module, Op, OpId, OpKind, Result, Side};

pub const VERSION: i64 = 1;
pub const VERSION_ATTRIBUTE: &str = "tandem.split_version";
pub const MAIN: &str = "main";
pub const FRONTEND: &str = "mhlo.frontend_attributes";

pub const LAUNCH: &str = "tandem.launch";
pub const JOIN: &str = "tandem.join";
pub const SEND: &str = "tandem.send";
pub const RECV: &str = "tandem.recv";
pub const CHANNEL: &str = "tandem.channel";

const RENDEZVOUS: &str = "_xla_host_transfer_rendezvous";
const HANDLER: &str = "_xla_host_transfer_handler_name";

/// Whether a custom call is one of those by which the host half drives the device.
pub fn is_driver(target: &str) -> bool {
    [LAUNCH, JOIN, SEND, RECV, CHANNEL].contains(&target)
}

pub fn driver(target: &str, config: Option<&str>) -> OpKind {
    let (target, backend_config) = (target.into(), config.map(Attribute::string));
    OpKind::CustomCall(Arc::new(CustomCall { target, has_side_effect: true, backend_config, ..CustomCall::default() }))
}

/// The key or the handle of a driver call.
pub fn config<'a>(module: &Module, op: OpId, call: &'a CustomCall) -> Result<&'a str> {
    call.backend_config.as_ref().and_then(Attribute::as_str).filter(|config| !config.is_empty()).ok_or_else(|| {
        Diagnostic::invalid(format!("@{} does not say what it transfers", call.target))
            .at(module.place(op))
            .help("give the key or the channel's handle as its backend_config, a string")
    })
}

/// The name of a transfer between the device and its host.
pub fn rendezvous(op: &Op) -> Option<&str> {
    let (OpKind::ChannelSend(transfer) | OpKind::ChannelRecv(transfer)) = &op.kind else { return None };
    let name = || op.attributes.get(FRONTEND)?.as_dictionary()?.get(RENDEZVOUS)?.as_str();
    transfer.is_host_transfer.then(|| name().unwrap_or_default())
}

/// One tensor of a message, as the device half names it.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub key: &'a str,
    pub to: Side,
    pub index: usize,
}

impl<'a> Part<'a> {
    pub fn of(op: &'a Op) -> Option<Self> {
        let (rest, index) = rendezvous(op)?.rsplit_once('_')?;
        let (key, direction) = rest.rsplit_once('_')?;
        let to = [Side::Host, Side::Device].into_iter().find(|&to| Self::direction(to) == direction)?;
        Some(Self { key, to, index: index.parse().ok()? })
    }

    fn direction(to: Side) -> &'static str {
        match to {
            Side::Host => "dtoh",
            Side::Device => "htod",
        }
    }

    pub fn name(self, transfer: &mut Attributes) {
        name_transfer(transfer, "tf_rendezvous", &format!("{}_{}_{}", self.key, Self::direction(self.to), self.index));
    }
}

/// The `type` of a transfer's channel handle.
pub fn channel_type(to: Side) -> i64 {
    match to {
        Side::Host => 2,
        Side::Device => 3,
    }
}

/// Says who handles a transfer on the host, and by what name.
pub fn name_transfer(transfer: &mut Attributes, handler: &str, name: &str) {
    let frontend = Attributes::default().with(HANDLER, Attribute::string(handler));
    transfer.set(FRONTEND, Attribute::Dictionary(frontend.with(RENDEZVOUS, Attribute::string(name))));
}
