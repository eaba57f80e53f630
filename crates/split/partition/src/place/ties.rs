//! Keeps all the ops that touch a value which cannot cross on one side: the host, if any of them is there.

use rustc_hash::FxHashMap;
use tandem_ir::{Diagnostic, Module, OpId, Result, Side, ValueId};

use super::{Placement, Role, can_cross};
use crate::explain::site;
use crate::flow::{Flow, Slot, yields};
use crate::{Note, Reason};

struct Member {
    op: OpId,
    /// One of the values that tie it.
    value: ValueId,
    device_only: bool,
}

/// A union-find over the values that cannot cross.
#[derive(Default)]
pub struct Ties {
    parents: FxHashMap<ValueId, ValueId>,
    members: Vec<Member>,
}

impl Ties {
    pub fn add_op(&mut self, module: &Module, op: OpId, device_only: bool) {
        let captures = if module[op].regions.is_empty() { Vec::new() } else { module.captures(&module[op].regions) };
        let values = module[op].operands.iter().chain(&module[op].results).chain(&captures).copied();
        if let Some(value) = self.join(module, values) {
            self.members.push(Member { op, value, device_only });
        }
    }

    pub fn add_flow(&mut self, module: &Module, op: OpId, flow: Flow) {
        if let Flow::Loop { .. } = flow {
            for slot in Slot::all(module, op) {
                self.join(module, [slot.initial, slot.in_condition, slot.in_body, slot.next, slot.result]);
            }
            return;
        }
        for (index, &result) in module[op].results.iter().enumerate() {
            self.join(module, yields(module, op, index).chain([result]));
        }
        if let Flow::Shards { body } = flow {
            for (&operand, &argument) in module[op].operands.iter().zip(&module[body].arguments) {
                self.join(module, [operand, argument]);
            }
        }
    }

    /// Ties those of the values that cannot cross, and returns the first.
    fn join(&mut self, module: &Module, values: impl IntoIterator<Item = ValueId>) -> Option<ValueId> {
        let mut stuck = values.into_iter().filter(|&value| !can_cross(module.ty(value)));
        let first = stuck.next()?;
        let root = self.root(first);
        for value in stuck {
            let other = self.root(value);
            self.parents.insert(other, root);
        }
        Some(first)
    }

    fn root(&mut self, mut value: ValueId) -> ValueId {
        loop {
            let parent = *self.parents.entry(value).or_insert(value);
            if parent == value {
                return value;
            }
            let grandparent = self.parents[&parent];
            self.parents.insert(value, grandparent);
            value = grandparent;
        }
    }

    pub fn settle(mut self, module: &Module, placement: &mut Placement) -> Result<()> {
        let members = std::mem::take(&mut self.members);
        // For each group with any op: the first that is on the host.
        let mut groups: FxHashMap<ValueId, Option<OpId>> = FxHashMap::default();
        for &Member { op, value, .. } in &members {
            let on_host = match placement.roles[op] {
                Role::Bound(side) => side == Side::Host,
                _ => module[op].mark == Some(Side::Host),
            };
            let first = groups.entry(self.root(value)).or_default();
            *first = first.or(on_host.then_some(op));
        }
        for Member { op, value, device_only } in members {
            let Some(cause) = groups[&self.root(value)] else {
                placement.roles[op] = Role::Bound(Side::Device);
                continue;
            };
            let ty = module.ty(value);
            if device_only {
                return Err(Diagnostic::unsupported(format!("a {ty} cannot cross, but both sides need it"))
                    .label(module.place(op), "only the device can run this")
                    .label(module.place(cause), "this runs on the host")
                    .help("pass plain tensors between the two"));
            }
            if placement.roles[op] != Role::Bound(Side::Host) && module[op].mark != Some(Side::Host) {
                let reason = Reason::Tied(ty.clone());
                if module[op].mark == Some(Side::Device) {
                    let text = format!("it is marked for the device, but runs on the host: {reason}");
                    placement.notes.push(Note { site: site(module, op), text });
                }
                placement.reasons.insert(op, reason);
            }
            placement.roles[op] = Role::Bound(Side::Host);
        }
        for value in self.parents.keys().copied().collect::<Vec<_>>() {
            let on_device = groups.get(&self.root(value)) == Some(&None);
            placement.confined.insert(value, if on_device { Side::Device } else { Side::Host });
        }
        Ok(())
    }
}
