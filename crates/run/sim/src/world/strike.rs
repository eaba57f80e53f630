//! What each fault does to the world.

use tandem_ir::{Diagnostic, Result};
use tandem_machine::Packet;

use super::{HOST, World, node_name, wire_between};
use crate::FaultKind;
use crate::site::Visit;

impl World<'_, '_> {
    /// Counts and traces the faults that are due.
    fn due(&mut self, visit: &Visit) -> Vec<FaultKind> {
        let strikes = self.scenario.strikes.iter().filter(|(_, site)| *site == visit.site);
        let mut kinds: Vec<_> = strikes.map(|&(kind, _)| kind).collect();
        // Nothing is left to strike after a fatal one.
        kinds.truncate(kinds.iter().position(|kind| kind.error().is_some()).map_or(kinds.len(), |at| at + 1));
        for &kind in &kinds {
            self.ending.fired.push(kind);
            self.record(|plan| ("faults".into(), format!("fault {kind}, as {}", visit.describe(plan))), self.now, None);
        }
        kinds
    }

    fn error(&self, kind: FaultKind, visit: &Visit) -> Diagnostic {
        let error_kind = kind.error().expect("the fault is fatal");
        let error = Diagnostic::new(error_kind, format!("simulated {kind}, as {}", visit.describe(self.plan)));
        visit.site.place(self.plan).into_iter().fold(error, Diagnostic::at)
    }

    fn stall_host(&mut self) {
        let (start, stall) = (self.computers[HOST].free_at.max(self.now), self.pace.stall());
        self.computers[HOST].free_at = start + stall;
        self.record(|_| (node_name(HOST), "stalled".into()), start, Some(stall));
    }

    /// Gives the error that the host function is to return. An error of its own ends the host at once.
    pub(super) fn strike_call(&mut self, visit: &Visit) -> Result<Option<Diagnostic>> {
        for kind in self.due(visit) {
            match kind {
                FaultKind::SlowHost => self.stall_host(),
                FaultKind::HostError => return Ok(Some(self.error(kind, visit))),
                _ => return Err(self.error(kind, visit)),
            }
        }
        Ok(None)
    }

    /// For a packet that is about to cross the link to or from a device node. Gives the time for which it is held up.
    pub(super) fn strike_packet(&mut self, visit: &Visit, device: usize) -> u64 {
        let mut held = 0;
        for kind in self.due(visit) {
            match kind {
                FaultKind::Delay => held += self.pace.stall(),
                FaultKind::SlowHost => self.stall_host(),
                FaultKind::HostError | FaultKind::Cancel => self.fail(HOST, self.error(kind, visit)),
                FaultKind::OutOfMemory => self.fail(device, self.error(kind, visit)),
                FaultKind::DeviceLost => {
                    self.cut(device, HOST, self.error(kind, visit));
                    self.fail(device, self.error(kind, visit));
                }
                FaultKind::Disconnect => {
                    self.cut(device, HOST, self.error(kind, visit));
                    self.cut(HOST, device, self.error(kind, visit));
                }
            }
        }
        held
    }

    /// Loses what is on a wire. In time, its receiver's transport reports the error.
    fn cut(&mut self, from: usize, to: usize, error: Diagnostic) {
        let (wire, noticed) = (&mut self.wires[wire_between(from, to)], self.now + self.pace.stall());
        wire.packets = [(noticed, Packet::Abort(error))].into();
        wire.is_cut = true;
    }
}
