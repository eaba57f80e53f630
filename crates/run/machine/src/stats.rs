//! What a run sent, and how long it waited.

use tandem_ir::Side;

use crate::{Plan, Span};

/// What crossed between the halves in one run, summed over replicas.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Uses of a key, in either direction.
    pub messages: u64,
    /// The unpadded sizes of their tensors.
    pub bytes: u64,
    /// Messages that the device received, each of which it had to wait for.
    pub round_trips: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ChannelStats {
    /// Counted at the host's node alone, like `bytes`.
    pub messages: u64,
    pub bytes: u64,
    /// Modelled picoseconds that receivers spent waiting, summed over replicas.
    pub waited: u64,
    /// The same for devices that waited for room to send.
    pub stalled: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// In the order of [`Plan::channels`].
    pub channels: Vec<ChannelStats>,
    /// Modelled picoseconds from launch to return, summed over launches; with replicas, of the first.
    pub device_time: u64,
    /// Modelled picoseconds until the host returned.
    pub total_time: u64,
    /// The start of the run, up to [`Settings::timeline`](crate::Settings::timeline) spans for each node.
    pub timeline: Vec<Span>,
}

impl Stats {
    pub fn traffic(&self, plan: &Plan) -> Traffic {
        let mut traffic = Traffic::default();
        for (stats, channel) in self.channels.iter().zip(plan.channels()) {
            traffic.messages += stats.messages;
            traffic.bytes += stats.bytes;
            traffic.round_trips += if channel.to == Side::Device { stats.messages } else { 0 };
        }
        traffic
    }

    /// The modelled picoseconds that one device waited for the host: for its messages, and for room to send.
    pub fn waiting(&self, plan: &Plan) -> u64 {
        let channels = self.channels.iter().zip(plan.channels());
        let waits =
            channels.map(|(stats, channel)| if channel.to == Side::Device { stats.waited } else { stats.stalled });
        waits.fold(0, u64::saturating_add) / plan.devices() as u64
    }

    /// Adds what a device node saw to what the host's node saw.
    pub fn merge(&mut self, device: Self) {
        for (ours, theirs) in self.channels.iter_mut().zip(device.channels) {
            ours.waited = ours.waited.saturating_add(theirs.waited);
            ours.stalled = ours.stalled.saturating_add(theirs.stalled);
        }
        self.timeline.extend(device.timeline);
    }
}
