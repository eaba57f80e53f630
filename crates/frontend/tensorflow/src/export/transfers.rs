//! Sends and receives, as each side's own ops.

use std::sync::Arc;

use tandem_ir::op::Opaque;
use tandem_ir::{Attribute, OpId, OpKind, Symbol, Traits, ValueId};

use super::{Exporter, kind, shapes};
use crate::dialect::{self, int64};

/// Names and values that every transfer repeats.
pub struct Words {
    host_compute: Symbol,
    /// By whether it sends, then by whether there are replicas.
    host_ops: [[Symbol; 2]; 2],
    keys: [Symbol; 3],
    no_module: (Symbol, Attribute),
    /// The ordinal is an operand where there are replicas.
    device: [(Symbol, Attribute); 2],
}

impl Words {
    pub fn new() -> Self {
        let host_ops = [["tf._XlaRecvAtHost", "tf._XlaRecvAtHostV2"], ["tf._XlaSendFromHost", "tf._XlaSendFromHostV2"]];
        Self {
            host_compute: "tf._XlaHostComputeMlir".into(),
            host_ops: host_ops.map(|pair| pair.map(Symbol::from)),
            keys: ["key", "recv_key", "send_key"].map(Symbol::from),
            no_module: ("host_mlir_module".into(), Attribute::string("")),
            device: [("device_ordinal".into(), int64(0)), ("device_type".into(), Attribute::string("TPU"))],
        }
    }
}

fn transfer(name: &Symbol, properties: impl IntoIterator<Item = (Symbol, Attribute)>) -> OpKind {
    let properties = properties.into_iter().collect();
    OpKind::Opaque(Arc::new(Opaque { name: name.clone(), properties, traits: Traits::UNKNOWN }))
}

/// Without a copy.
fn text(key: &Symbol) -> Attribute {
    Attribute::String(key.clone().into())
}

/// The key that an exchange names for the direction that it does not use.
fn unused_key(used: &str, suffix: &str) -> Attribute {
    let number = used.rsplit('_').find(|part| part.parse::<u64>().is_ok()).unwrap_or(used);
    Attribute::string(&["host_compute_channel_", number, "_", suffix].concat())
}

impl Exporter<'_> {
    pub(super) fn host_transfer(&mut self, id: OpId, key: &Symbol) {
        let (op, words) = (&self.half[id], &self.kinds.transfers);
        let (sends, replicated) =
            (usize::from(matches!(op.kind, OpKind::Send { .. })), usize::from(self.replicas.is_some()));
        let properties = words.device[replicated..].iter().cloned().chain([(words.keys[0].clone(), text(key))]);
        let kind = transfer(&words.host_ops[sends][replicated], properties);
        let mut operands = self.all(&op.operands);
        if operands.iter().any(|&value| self.module.ty(value).static_dims().is_none()) {
            self.describe_reply(key, &operands);
        }
        self.work_start = self.ops.len() + sends;
        operands.extend_from_slice(&self.address);
        let new = self.replace(id, kind, &operands, &[]);
        self.module[new].attributes = self.kinds.host_transfer.clone();
    }

    fn describe_reply(&mut self, key: &Symbol, reply: &[ValueId]) {
        let (module, work) = (&*self.module, &self.ops[self.work_start..]);
        let is_receive = |op: OpId| module[op].kind.name().starts_with("tf._XlaRecvAtHost");
        let (request, work) = match work.split_first() {
            Some((&first, rest)) if is_receive(first) => {
                let is_request = dialect::text(&module[first], "key") == Some(&key.replace("_retvals", "_args"));
                (if is_request { &module[first].results[..] } else { &[] }, rest)
            }
            _ => (&[][..], work),
        };
        let printed = Attribute::string(&shapes::host_module(module, request, work, reply));
        self.host_modules.insert((self.function.clone(), key.clone()), (request.len(), printed));
    }

    /// Writes the transfer that `ops` start with, and a receive that directly follows a send. Says how many that was.
    pub(super) fn device_transfer(&mut self, ops: &[OpId]) -> usize {
        let half = self.half;
        let operands = self.all(&half[ops[0]].operands);
        let (send_key, recv_key, taken) = match (&half[ops[0]].kind, ops.get(1).map(|&next| &half[next].kind)) {
            (OpKind::Send { key }, _) if key.starts_with("while_condition") && operands.len() == 1 => {
                self.replace(ops[0], kind("tf.XlaSendToHost", [("key", text(key))]), &operands, &[]);
                return 1;
            }
            (OpKind::Send { key }, Some(OpKind::Recv { key: reply })) => (text(key), text(reply), 2),
            (OpKind::Send { key }, _) => (text(key), unused_key(key, "retvals"), 1),
            (OpKind::Recv { key }, _) => (unused_key(key, "args"), text(key), 1),
            _ => unreachable!("the caller found a transfer"),
        };
        let words = &self.kinds.transfers;
        let mut host_module = words.no_module.clone();
        if let OpKind::Recv { key } = &half[ops[taken - 1]].kind
            && let Some((length, printed)) = self.host_modules.get(&(self.function.clone(), key.clone()))
            && *length == operands.len()
        {
            host_module.1 = printed.clone();
        }
        let properties = [host_module, (words.keys[1].clone(), recv_key), (words.keys[2].clone(), send_key)];
        self.replace(ops[taken - 1], transfer(&words.host_compute, properties), &operands, &[]);
        taken
    }
}
