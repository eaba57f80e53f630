//! The stretches of the host half that each go in a `tf_device.launch`, and the values that have to come out of them.

use rustc_hash::FxHashMap;
use tandem_ir::{Module, OpId, OpKind, RegionId, SecondaryMap, ValueId};

use crate::dialect::types;

pub struct Span {
    /// How many ops it has.
    pub length: usize,
    /// What it defines and later ops read.
    pub escaping: Vec<ValueId>,
}

/// By first op: the host's work between a launch and its join, and a replica's work before and after those.
#[derive(Default)]
pub struct Spans {
    by_start: FxHashMap<OpId, Span>,
    /// The first op of the finished span that defines each value, until the value is found to escape.
    owners: SecondaryMap<ValueId, Option<OpId>>,
}

impl Spans {
    pub fn of(host: &Module, body: RegionId) -> Self {
        let mut spans = Self::default();
        spans.region(host, body, false);
        spans
    }

    pub fn take(&mut self, start: OpId) -> Option<Span> {
        self.by_start.remove(&start)
    }

    fn region(&mut self, host: &Module, region: RegionId, is_replica: bool) {
        let (ops, mut at) = (&host[region].ops, 0);
        while at < ops.len() {
            let rest = ops[at..].iter().map(|&op| &host[op]);
            let is_launched = at > 0 && matches!(host[ops[at - 1]].kind, OpKind::Launch { .. });
            // A replica's variables may live on its chip, so their ops are left for TensorFlow to place.
            let length = rest
                .take_while(|op| match op.kind {
                    OpKind::Launch { .. } | OpKind::Join => false,
                    _ => is_launched || (is_replica && !op.operands.iter().any(|&v| types::is_resource(host.ty(v)))),
                })
                .count();
            let stretch = &ops[at..at + length.max(1)];
            for op in stretch.iter().map(|&op| &host[op]) {
                op.operands.iter().for_each(|&value| self.read(value));
                let is_replicate = matches!(op.kind, OpKind::Replicate { .. });
                op.regions.iter().for_each(|&inner| self.region(host, inner, is_replicate));
            }
            if length > 0 {
                self.by_start.insert(ops[at], Span { length, escaping: Vec::new() });
                stretch.iter().flat_map(|&op| &host[op].results).for_each(|&value| self.owners[value] = Some(ops[at]));
            }
            at += stretch.len();
        }
        host[region].results.iter().for_each(|&value| self.read(value));
    }

    fn read(&mut self, value: ValueId) {
        if let Some(span) = self.owners.get(value).copied().flatten().and_then(|start| self.by_start.get_mut(&start)) {
            span.escaping.push(value);
            self.owners[value] = None;
        }
    }
}
