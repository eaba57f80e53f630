//! Moving the device's strands to a node of their own in the middle of a run, and back.

use std::mem::swap;

use tandem_ir::{Result, Side};

use super::Machine;
use crate::{Address, Node};

const DEVICE: Node = Node(1);

impl Machine {
    /// Moves the device strands to a machine of their own, which becomes the run's one device node.
    ///
    /// Returns `None` at a moment when that cannot be done.
    pub fn detach_devices(&mut self) -> Option<Machine> {
        if self.settings.device_nodes > 0 || self.open_calls > 0 {
            return None;
        }
        self.settings.device_nodes = 1;
        self.links.push(Default::default());
        let mut device = Machine::new(self.plan.clone(), DEVICE, self.settings);
        self.swap_device_state(&mut device);
        (device.schedule, self.schedule) = self.schedule.iter().partition(|strand| strand.side == Side::Device);
        device.meetings = self.meetings.take_side(Side::Device);
        Some(device)
    }

    /// Takes back what [`detach_devices`](Self::detach_devices) gave. Every packet that was taken from either machine
    /// must have been received by the other.
    pub fn attach_devices(&mut self, mut device: Machine) -> Result<()> {
        // Within one node, no credit is ever owed.
        self.pay_all()?;
        device.pay_all()?;
        while !self.outbox.is_empty() || !device.outbox.is_empty() {
            while let Some((_, packet)) = self.take_packet() {
                device.receive(Node::HOST, packet)?;
            }
            while let Some((_, packet)) = device.take_packet() {
                self.receive(DEVICE, packet)?;
            }
        }
        self.settings.device_nodes = 0;
        self.links.truncate(1);
        self.swap_device_state(&mut device);
        self.schedule.append(&mut device.schedule);
        self.meetings.absorb(device.meetings);
        self.stats.merge(device.stats);
        Ok(())
    }

    /// The device's strands, and their ends of the queues.
    fn swap_device_state(&mut self, other: &mut Machine) {
        for index in (0..self.strands.len()).filter(|&index| Address::from_index(index).side == Side::Device) {
            swap(&mut self.strands[index], &mut other.strands[index]);
        }
        let names = self.queue_names();
        for ((ours, theirs), (_, receiver)) in self.queues.iter_mut().zip(&mut other.queues).zip(names) {
            match receiver.side {
                Side::Device => swap(&mut ours.messages, &mut theirs.messages),
                Side::Host => {
                    swap(&mut ours.in_flight, &mut theirs.in_flight);
                    swap(&mut ours.read, &mut theirs.read);
                }
            }
        }
    }
}
