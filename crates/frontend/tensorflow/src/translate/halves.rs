//! The ops of a module that is already split: launches and transfers.

use tandem_ir::{Diagnostic, OpId, OpKind, RegionId, Result, Side, Values};

use super::Translator;
use crate::dialect;

const CLUSTER_FUNC: &str = "tf_device.cluster_func";

impl Translator<'_> {
    /// The host's region runs between the launch and the join of the device's.
    pub(super) fn parallel_execute(&mut self, id: OpId) -> Result<()> {
        let source = self.source;
        let launch_in =
            |region: RegionId| source[region].ops.iter().position(|&op| source[op].kind.name() == CLUSTER_FUNC);
        let regions = &source[id].regions;
        let device = regions.iter().find_map(|&region| Some((region, launch_in(region)?)));
        let host: Vec<_> =
            regions.iter().copied().filter(|&region| device.is_none_or(|(own, _)| own != region)).collect();
        match device {
            Some(_) if host.len() > 1 || host.iter().any(|&region| launch_in(region).is_some()) => {
                return Err(self
                    .unsupported(id, "runs more than one device program and one host region at once")
                    .help("give tandem the program as it was before it was split"));
            }
            Some((device, at)) => {
                let ops = &source[device].ops;
                ops[..at].iter().try_for_each(|&op| self.op(op))?;
                self.cluster_func(ops[at], &host)?;
                ops[at + 1..].iter().try_for_each(|&op| self.op(op))?;
            }
            None => self.in_turn(id, &host)?,
        }
        let results: Values = regions.iter().flat_map(|&region| source[region].results.iter().copied()).collect();
        let results = self.all(&results)?;
        self.require_fit(id, "results", &results, &source[id].results, true)?;
        self.bind(&source[id].results, &results);
        Ok(())
    }

    fn in_turn(&mut self, id: OpId, regions: &[RegionId]) -> Result<()> {
        regions.iter().try_for_each(|&region| {
            self.require_fit(id, "arguments", &[], &self.source[region].arguments, true)?;
            self.inline(region, &[]).map(drop)
        })
    }

    pub(super) fn cluster_func(&mut self, id: OpId, meanwhile: &[RegionId]) -> Result<()> {
        if self.half != Some(Side::Host) {
            return Err(self
                .unsupported(id, "launches a device function, which only the host half of a split module can")
                .help("give tandem the program as it was before it was split"));
        }
        let source = self.source;
        let (function, operands) = (self.callee(id, "func")?, self.all(&source[id].operands)?);
        self.require_fit(id, "operands", &operands, &source[function.body].arguments, true)?;
        self.launched.push(function);
        let launch = self.push(id, OpKind::Launch { function: function.name.clone() }, &operands, [], &[]);
        self.module[launch].attributes = source[id].attributes.clone();
        self.in_turn(id, meanwhile)?;
        let join = self.replace(id, OpKind::Join, &[], &[]);
        self.require_fit(id, "results", &self.module[join].results, &source[function.body].results, true)
    }

    /// A direction without tensors is no message.
    pub(super) fn device_transfer(&mut self, id: OpId, send_key: &str, recv_key: &str) -> Result<()> {
        let op = &self.source[id];
        self.require_half(id, Side::Device, if op.operands.is_empty() { recv_key } else { send_key })?;
        if !op.operands.is_empty() {
            self.push(id, OpKind::Send { key: self.key(id, send_key)? }, &self.all(&op.operands)?, [], &[]);
        }
        if !op.results.is_empty() {
            self.replace(id, OpKind::Recv { key: self.key(id, recv_key)? }, &[], &[]);
        }
        Ok(())
    }

    /// The last `addressing` operands say which program and replica the message is for.
    pub(super) fn host_transfer(&mut self, id: OpId, addressing: usize) -> Result<()> {
        let op = &self.source[id];
        self.require_half(id, Side::Host, "key")?;
        if dialect::integer(op, "device_ordinal").is_some_and(|ordinal| ordinal != 0) {
            return Err(self
                .unsupported(id, "talks to a core other than the first of its replica")
                .help("give tandem the program as it was before it was split"));
        }
        let (key, is_send) = (self.key(id, "key")?, op.kind.name().contains("Send"));
        match (op.operands.len().checked_sub(addressing), op.results.len()) {
            (Some(count @ 1..), 0) if is_send => {
                self.push(id, OpKind::Send { key }, &self.all(&op.operands[..count])?, [], &[])
            }
            (Some(0), 1..) if !is_send => self.replace(id, OpKind::Recv { key }, &[], &[]),
            _ => return Err(self.invalid(id, &format!("of `{key}` needs a program key and at least one tensor"))),
        };
        Ok(())
    }

    fn require_half(&self, id: OpId, side: Side, key: &str) -> Result<()> {
        let (name, key) = (self.source[id].kind.name(), self.key(id, key)?);
        match self.half {
            Some(half) if half == side => Ok(()),
            Some(half) => Err(Diagnostic::invalid(format!("`{name}` of `{key}` is on the wrong side"))
                .label(self.source.place(id), format!("this is the {half} half, and only the {side} can run it"))
                .help("split the program again")),
            None => Err(self
                .unsupported(id, &format!("transfers `{key}` by hand, in a program that is not split"))
                .help("mark the host's work with outside_compilation, and tandem will write the transfers")),
        }
    }
}
