//! Packets: delivering them here, passing them on, and knowing when none can come any more.

use tandem_ir::{Diagnostic, Result};

use super::{Machine, State};
use crate::{Address, Node, Packet, Wait};

/// What is known about the link to one node.
#[derive(Default)]
pub(super) struct Link {
    sent: u64,
    received: u64,
    /// At the host's node, the other's last `Idle`; at a device node, its own.
    idle: Option<(u64, Vec<Wait>)>,
}

impl Machine {
    pub(super) fn is_local(&self, strand: Address) -> bool {
        Node::of(strand, self.settings.device_nodes) == self.node
    }

    /// The strand at whose node a packet is dealt with.
    fn addressee(&self, packet: &Packet) -> Address {
        match *packet {
            Packet::Start { strand, .. } | Packet::Answer { strand, .. } => strand,
            Packet::Finish { parent, .. } => parent,
            Packet::Contribute { leader, .. } => leader,
            Packet::Message { channel, replica, .. } => Address { side: self.plan.channels()[channel.0].to, replica },
            Packet::Credit { channel, replica, .. } => {
                Address { side: self.plan.channels()[channel.0].to, replica }.peer()
            }
            Packet::Call(_) | Packet::Idle { .. } | Packet::Abort(_) => Address::HOST,
        }
    }

    #[inline]
    pub(super) fn route(&mut self, packet: Packet) -> Result<()> {
        let to = self.addressee(&packet);
        if !self.is_local(to) {
            let hop = if self.node == Node::HOST { Node::of(to, self.settings.device_nodes) } else { Node::HOST };
            self.links[hop.0].sent += 1;
            self.outbox.push_back((hop, packet));
            return Ok(());
        }
        match packet {
            Packet::Message { channel, tensors, time, .. } => self.take_message(to, channel, tensors, time),
            Packet::Credit { channel, count, times, .. } => self.take_credit(to, channel, count, &times),
            Packet::Start { parent, unit, grid, arguments, time, .. } => {
                self.start_strand(to, parent, unit, grid, arguments, time)
            }
            Packet::Finish { strand, results, time, .. } => self.take_results(strand, to, results, time),
            Packet::Contribute { grid, from, operands, time, .. } => self.meet(to, grid, from, operands, time),
            Packet::Answer { results, time, .. } => self.take_answer(to, results, time),
            Packet::Call(call) => {
                self.open_calls += 1;
                self.calls.push_back(call);
                Ok(())
            }
            Packet::Idle { .. } | Packet::Abort(_) => unreachable!("these are for a node, not a strand"),
        }
    }

    /// A packet to carry to a node.
    #[inline]
    pub fn take_packet(&mut self) -> Option<(Node, Packet)> {
        self.outbox.pop_front()
    }

    /// Takes a packet from another node. Nothing in it is trusted.
    pub fn receive(&mut self, from: Node, packet: Packet) -> Result<()> {
        if !self.is_well_formed(&packet) {
            return Err(Diagnostic::failed("a packet names a key, a replica or an op that the program does not have"));
        }
        let link = &mut self.links[from.0];
        link.received += 1;
        match packet {
            Packet::Abort(error) => Err(error),
            Packet::Idle { received, waits } if self.node == Node::HOST => {
                link.idle = Some((received, waits));
                Ok(())
            }
            _ if self.node == Node::HOST || self.is_local(self.addressee(&packet)) => self.route(packet),
            _ => Err(Diagnostic::failed("a packet came to a node that it is not meant for")),
        }
    }

    fn is_well_formed(&self, packet: &Packet) -> bool {
        let exists = |strand: Address| strand.slot() < self.plan.slots();
        let is_channel = |channel: crate::ChannelId| channel.0 < self.plan.channels().len();
        let is_real = |wait: &Wait| {
            exists(wait.strand)
                && self.plan.request(wait.strand.side, wait.op).is_some()
                && wait.last_channel.is_none_or(is_channel)
        };
        match packet {
            Packet::Start { strand, parent, .. } | Packet::Finish { strand, parent, .. } => {
                exists(*strand) && exists(*parent)
            }
            Packet::Message { channel, replica, .. } | Packet::Credit { channel, replica, .. } => {
                is_channel(*channel) && exists(Address { replica: *replica, ..Address::HOST })
            }
            Packet::Contribute { leader, from, .. } => exists(*leader) && is_real(from),
            Packet::Call(call) => {
                is_real(&call.from) && self.plan.function_name(call.from.strand.side, call.from.op).is_some()
            }
            Packet::Answer { strand, .. } => exists(*strand),
            Packet::Idle { waits, .. } => waits.iter().all(is_real),
            Packet::Abort(_) => true,
        }
    }

    /// Tells the machine that its driver is about to sleep until a packet comes. There may then be packets to carry.
    ///
    /// On the host's node this fails if every node has said so and nothing is under way, which is a deadlock. A driver
    /// that expects a packet soon may wait a little first, and so save the other nodes this news.
    pub fn idle(&mut self) -> Result<()> {
        if !self.schedule.is_empty() || self.open_calls > 0 {
            return Ok(());
        }
        self.pay_all()?;
        if self.node != Node::HOST {
            let received = self.links[0].received;
            if self.links[0].idle.as_ref().is_none_or(|(told, _)| *told != received) {
                self.links[0].idle = Some((received, Vec::new()));
                self.outbox.push_back((Node::HOST, Packet::Idle { received, waits: self.waits() }));
            }
            return Ok(());
        }
        let is_quiet = |link: &Link| link.idle.as_ref().is_some_and(|(received, _)| *received == link.sent);
        if !self.links[1..].iter().all(is_quiet) {
            return Ok(());
        }
        let mut waits = self.waits();
        waits.extend(self.links.iter().filter_map(|link| link.idle.as_ref()).flat_map(|(_, waits)| waits.clone()));
        Err(self.deadlock(waits))
    }

    /// What each strand of this node is stopped at.
    pub fn waits(&self) -> Vec<Wait> {
        let wait = |(index, strand): (usize, &super::Strand)| match strand.state {
            State::Blocked(op) | State::Asked(op) => Some(strand.wait(Address::from_index(index), op)),
            State::Vacant | State::Ready => None,
        };
        self.strands.iter().enumerate().filter_map(wait).collect()
    }

    /// Ends the run here, and leaves the packets that end it everywhere else.
    pub fn abort(&mut self, error: &Diagnostic) {
        self.schedule.clear();
        self.calls.clear();
        let others = if self.node == Node::HOST { 1..self.links.len() } else { 0..1 };
        self.outbox.extend(others.map(|node| (Node(node), Packet::Abort(error.clone()))));
    }
}
