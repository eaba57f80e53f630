//! Keyed messages: a bounded queue for each key and replica, kept in step across nodes by credits.

use std::collections::VecDeque;

use tandem_ir::{Diagnostic, OpId, Result, Side, Tensor};

use super::{Machine, State};
use crate::{Activity, Address, ChannelId, Packet, Tensors};

#[derive(Default)]
pub(super) struct Queue {
    /// At the receiver's node, with the time at which each was sent.
    pub messages: VecDeque<(Tensors, u64)>,
    /// At the receiver's node: when it read the messages that the sender does not know of yet.
    pub owed: Vec<u64>,
    /// At the sender's node: messages that are not known to have been read.
    pub in_flight: u32,
    /// At the sender's node: when the last of the others were read.
    pub read: VecDeque<u64>,
}

impl Queue {
    /// The modelled time from which the next message has room: when the one a whole queue before it was read.
    #[inline]
    pub(super) fn take_room(&mut self, capacity: u32) -> u64 {
        let is_full = self.in_flight as usize + self.read.len() >= capacity as usize;
        if is_full { self.read.pop_front().unwrap_or(0) } else { 0 }
    }
}

fn size(tensors: &[Tensor]) -> u64 {
    tensors.iter().map(|tensor| tensor.bytes().len() as u64).sum()
}

impl Machine {
    fn queue(&mut self, channel: ChannelId, strand: Address) -> &mut Queue {
        &mut self.queues[channel.0 * self.plan.slots() + strand.slot()]
    }

    /// The channel and the receiver of each queue, in order.
    pub(super) fn queue_names(&self) -> Vec<(ChannelId, Address)> {
        let receivers = |(index, channel): (usize, &crate::Channel)| {
            let side = channel.to as usize;
            (0..self.plan.slots()).map(move |slot| (ChannelId(index), Address::from_index(2 * slot + side)))
        };
        self.plan.channels().iter().enumerate().flat_map(receivers).collect()
    }

    pub(super) fn send(&mut self, address: Address, channel: ChannelId) -> Result<()> {
        let capacity = self.settings.queue;
        let queue = self.queue(channel, address);
        if queue.in_flight >= capacity {
            return Ok(());
        }
        let room = queue.take_room(capacity);
        queue.in_flight += 1;
        let strand = &mut self.strands[address.index()];
        (strand.state, strand.last_channel) = (State::Ready, Some(channel));
        let (tensors, asked): (Tensors, _) = (strand.values.drain(..).collect(), strand.time);
        let on_link = self.plan.channels()[channel.0].link_bytes.unwrap_or_else(|| size(&tensors));
        let (time, stalled) = strand.depart(address.side, room, on_link, (&self.settings.latencies, self.plan.staging));
        let stats = &mut self.stats.channels[channel.0];
        stats.stalled = stats.stalled.saturating_add(stalled);
        self.record(address, Activity::Wait(channel), asked, self.strands[address.index()].time);
        self.count(address, channel, &tensors);
        self.route(Packet::Message { channel, replica: address.replica, tensors, time })
    }

    pub(super) fn take_message(&mut self, to: Address, channel: ChannelId, tensors: Tensors, time: u64) -> Result<()> {
        let capacity = self.settings.queue as usize;
        let queue = self.queue(channel, to);
        if queue.messages.len() >= capacity {
            let key = &self.plan.channels()[channel.0].key;
            return Err(Diagnostic::failed(format!("a message for `{key}` came without a credit: its queue is full")));
        }
        queue.messages.push_back((tensors, time));
        self.wake(to);
        Ok(())
    }

    pub(super) fn recv(&mut self, address: Address, op: OpId, channel: ChannelId) -> Result<()> {
        let Some((tensors, sent)) = self.queue(channel, address).messages.pop_front() else {
            return Ok(());
        };
        self.strands[address.index()].last_channel = Some(channel);
        let key = &self.plan.channels()[channel.0].key;
        self.require_results(address.side, op, &tensors, || format!("the message for `{key}` holds"))?;
        self.count(address, channel, &tensors);

        let on_link = self.plan.channels()[channel.0].link_bytes.unwrap_or_else(|| size(&tensors));
        let strand = &mut self.strands[address.index()];
        let asked = strand.time;
        let (start, arrived) =
            strand.arrive(address.side, sent, on_link, (&self.settings.latencies, self.plan.staging));
        strand.state = State::Ready;
        strand.values.extend(tensors);
        let waited = &mut self.stats.channels[channel.0].waited;
        *waited = waited.saturating_add(arrived.saturating_sub(asked));
        self.record(address, Activity::Transfer(channel), start, arrived);
        self.record(address, Activity::Wait(channel), asked, arrived);

        if self.is_local(address.peer()) {
            return self.take_credit(address.peer(), channel, 1, &[asked.max(arrived)]);
        }
        // A credit for another node is a packet, so those are saved up.
        let batch = self.settings.queue.div_ceil(2) as usize;
        let queue = self.queue(channel, address);
        queue.owed.push(asked.max(arrived));
        if queue.owed.len() >= batch { self.pay(channel, address) } else { Ok(()) }
    }

    fn pay(&mut self, channel: ChannelId, receiver: Address) -> Result<()> {
        let times = std::mem::take(&mut self.queue(channel, receiver).owed);
        self.route(Packet::Credit { channel, replica: receiver.replica, count: times.len() as u32, times })
    }

    /// Sends the credits that were being saved up.
    pub(super) fn pay_all(&mut self) -> Result<()> {
        if self.queues.iter().any(|queue| !queue.owed.is_empty()) {
            for (index, (channel, receiver)) in self.queue_names().into_iter().enumerate() {
                if !self.queues[index].owed.is_empty() {
                    self.pay(channel, receiver)?;
                }
            }
        }
        Ok(())
    }

    /// A peer that keeps no clock gives no `times`.
    pub(super) fn take_credit(&mut self, sender: Address, channel: ChannelId, count: u32, times: &[u64]) -> Result<()> {
        let capacity = self.settings.queue;
        let queue = self.queue(channel, sender);
        let was_full = queue.in_flight >= capacity;
        let excess = || Diagnostic::failed("more credits came back than messages were sent");
        queue.in_flight = queue.in_flight.checked_sub(count).ok_or_else(excess)?;
        queue.read.extend((0..count as usize).map(|at| times.get(at).copied().unwrap_or(0)));
        if was_full {
            self.wake(sender);
        }
        Ok(())
    }

    fn count(&mut self, strand: Address, channel: ChannelId, tensors: &[Tensor]) {
        if strand.side == Side::Host {
            let stats = &mut self.stats.channels[channel.0];
            stats.messages += 1;
            stats.bytes += size(tensors);
        }
    }

    /// At the end of the run, on the host's node.
    pub(super) fn require_drained(&self) -> Result<()> {
        for (queue, (channel, receiver)) in self.queues.iter().zip(self.queue_names()) {
            let unread = if self.is_local(receiver) { queue.messages.len() } else { queue.in_flight as usize };
            if unread > 0 {
                let channel = &self.plan.channels()[channel.0];
                let message = format!("{receiver} ended with {unread} message(s) for `{}` unread", channel.key);
                let error = Diagnostic::failed(message).help("run `tandem check` on the split to see why");
                let sender = self.plan.half(channel.to.other());
                return Err(channel.send.iter().fold(error, |error, &op| error.label(sender.place(op), "sent here")));
            }
        }
        Ok(())
    }
}
