//! One chip's link to its host, in modelled time. Each direction carries one message at a time.
//!
//! The device's strand owns it, so the figures follow from the order of the device's own ops.

use std::collections::VecDeque;

use tandem_ir::{Attributes, Module, limits};

use crate::Latencies;

/// What the model of the chip has worked out for its link, in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Staging {
    /// The chip's memory for large messages that it has not asked for yet.
    inbound: u64,
    /// Its memory for those that it has sent, and that have not crossed yet.
    outbound: u64,
    /// The arguments in its memory that the host reads. They are the first to cross after the launch.
    pub arguments: u64,
}

impl Staging {
    pub(crate) fn of(device: &Module) -> Self {
        let [inbound, outbound, arguments] = Attributes::STAGING.map(|name| device.attributes.bytes(name).unwrap_or(0));
        Self { inbound, outbound, arguments }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ChipLink {
    /// When each direction is free again.
    pub inbound: u64,
    pub outbound: u64,
    /// The bytes of the last large messages that could cross early, and when the device asked for each.
    pub early: VecDeque<(u64, u64)>,
    early_bytes: u64,
}

impl ChipLink {
    /// For a device that starts now.
    pub(crate) fn start(&mut self, latencies: &Latencies, staging: Staging, now: u64) {
        self.outbound = self.outbound.max(now).saturating_add(latencies.crossing(staging.arguments));
    }

    /// When a message that the device sends now starts to cross, and when the device can go on.
    #[inline]
    pub(crate) fn send(&mut self, latencies: &Latencies, staging: Staging, now: u64, bytes: u64) -> (u64, u64) {
        let start = now.max(self.outbound);
        self.outbound = start.saturating_add(latencies.crossing(bytes));
        if bytes < limits::LARGE_MESSAGE {
            return (start, now);
        }
        (start, now.max(self.outbound.saturating_sub(latencies.crossing(staging.outbound))))
    }

    /// When a message for the device starts to cross, and when it has arrived.
    #[inline]
    pub(crate) fn receive(
        &mut self,
        latencies: &Latencies,
        staging: Staging,
        sent: u64,
        asked: u64,
        bytes: u64,
    ) -> (u64, u64) {
        let mut start = sent.max(self.inbound);
        if bytes < limits::LARGE_MESSAGE {
            self.inbound = start.saturating_add(latencies.crossing(bytes));
        } else {
            let early = bytes.min(staging.inbound);
            start = start.max(self.make_room(staging.inbound, early, asked));
            let paused = start.saturating_add(latencies.crossing(early));
            let resumed = if early < bytes { paused.max(asked) } else { paused };
            self.inbound = resumed.saturating_add(latencies.crossing(bytes - early));
        }
        (start, self.inbound.saturating_add(latencies.message))
    }

    /// When the chip has room for this many more bytes. A message gives up its room once the device asks for it.
    fn make_room(&mut self, room: u64, bytes: u64, asked: u64) -> u64 {
        if bytes == 0 {
            return asked;
        }
        let mut time = 0;
        while self.early_bytes + bytes > room
            && let Some((older, asked)) = self.early.pop_front()
        {
            (self.early_bytes, time) = (self.early_bytes - older, asked);
        }
        self.early.push_back((bytes, asked));
        self.early_bytes += bytes;
        time
    }
}
