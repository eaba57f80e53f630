//! Three rules: *ready values travel together*, *nobody waits without need*, and *the device works while it waits*.
//!
//! A block runs in rounds. Each ends with the one message that the device waits for, the reply, and may hold one-way
//! messages to the host before that. A value for the device leaves in the first round that it can, which gives the
//! fewest replies. A value for the host waits for a message that must be sent anyway, if it can.
//!
//! In a cluster's own block, the reply of round 0 is the launch, and a last message to the host is the join.

use std::ops::Range;

use tandem_ir::Side;

use crate::Sides;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// An op. It is on both sides only if messages pass inside it.
    Op(Sides),
    /// One value on its way to this side.
    Transfer(Side),
}

/// The work of a block, each node after those that it waits for.
#[derive(Default)]
pub struct Graph {
    nodes: Vec<(Work, Range<usize>)>,
    edges: Vec<u32>,
    /// Host work that is no tail, though nothing waits for it.
    before_join: Vec<u32>,
}

/// When something happens. Transfers with equal times make one message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time {
    round: u32,
    /// Ops run at even steps, and messages leave at odd ones.
    step: u32,
}

const LATE_STEP: u32 = u32::MAX - 3;
const JOIN_STEP: u32 = u32::MAX - 2;
const REPLY_STEP: u32 = u32::MAX;

impl Time {
    pub const LAUNCH: Self = Self { round: 0, step: REPLY_STEP };

    const fn start_of(round: u32) -> Self {
        Self { round, step: 0 }
    }

    /// When what was done or sent at this time can be used.
    fn arrival(self) -> Self {
        match self.step {
            JOIN_STEP | REPLY_STEP => Self::start_of(self.round + 1),
            step => Self { step: step.next_multiple_of(2), ..self },
        }
    }
}

const REPLY: Work = Work::Transfer(Side::Device);
const REQUEST: Work = Work::Transfer(Side::Host);

impl Graph {
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.edges.clear();
        self.before_join.clear();
    }

    pub fn add(&mut self, work: Work, waits_for: impl IntoIterator<Item = u32>) -> u32 {
        let start = self.edges.len();
        self.edges.extend(waits_for);
        self.nodes.push((work, start..self.edges.len()));
        self.nodes.len() as u32 - 1
    }

    pub fn keep_before_join(&mut self, node: u32) {
        self.before_join.push(node);
    }

    pub fn before(&self, node: usize) -> impl Iterator<Item = usize> {
        self.edges[self.nodes[node].1.clone()].iter().map(|&other| other as usize)
    }

    /// The time of each node, and that of the join. Only an `outermost` block has work before round 1.
    pub fn times(&self, outermost: bool) -> (Vec<Time>, Time) {
        let earliest = self.earliest_rounds(outermost);
        let replies = self.nodes.iter().zip(&earliest).filter(|((work, _), _)| *work == REPLY);
        let last = replies.map(|(_, round)| round + 1).fold(1, u32::max);
        let latest = self.latest_rounds(&earliest, last, outermost);
        let departures = self.departures(&earliest, &latest, last);
        let join = Time { round: last, step: JOIN_STEP };

        let mut times: Vec<Time> = Vec::with_capacity(self.nodes.len());
        for (node, &(work, _)) in self.nodes.iter().enumerate() {
            // Host work that the launch does not wait for runs beside the device.
            let start = Time::start_of(latest[node].min(1));
            let ready = self.before(node).map(|other| times[other].arrival()).fold(start, Time::max);
            times.push(match work {
                REPLY => Time { round: earliest[node], step: REPLY_STEP },
                REQUEST if latest[node] > last => join,
                REQUEST => match departures[ready.round as usize].min(latest[node]) {
                    round if round > ready.round => Time { round, step: 1 },
                    _ => Time { step: ready.step + 1, ..ready },
                },
                Work::Op(_) => ready,
            });
        }
        (times, join)
    }

    /// Moves the device's work that a round's messages do not need to after them, if any of that work is long.
    pub fn send_first(&self, times: &mut [Time], is_long: impl Fn(usize) -> bool) {
        let rounds = times.iter().map(|time| time.round as usize + 1).max().unwrap_or(0);
        let (mut last_request, mut is_needed) = (vec![0; rounds], vec![false; times.len()]);
        for (node, &(work, _)) in self.nodes.iter().enumerate().rev() {
            let Time { round, step } = times[node];
            let is_request = work == REQUEST && step != JOIN_STEP;
            if is_request {
                last_request[round as usize] = step.max(last_request[round as usize]);
            }
            if is_request || is_needed[node] || work == Work::Op(Sides::BOTH) {
                self.before(node).for_each(|other| is_needed[other] |= times[other].round == round);
            }
        }
        let can_wait = |&node: &usize| self.nodes[node].0 == Work::Op(Sides::DEVICE) && !is_needed[node];
        let delays_request = |&node: &usize| times[node].step < last_request[times[node].round as usize];
        let mut pays = vec![false; rounds];
        for node in (0..times.len()).filter(can_wait).filter(delays_request).filter(|&node| is_long(node)) {
            pays[times[node].round as usize] = true;
        }
        for node in (0..times.len()).filter(can_wait) {
            if pays[times[node].round as usize] {
                times[node].step = LATE_STEP;
            }
        }
    }

    fn earliest_rounds(&self, outermost: bool) -> Vec<u32> {
        let mut rounds: Vec<u32> = Vec::with_capacity(self.nodes.len());
        for (node, &(work, _)) in self.nodes.iter().enumerate() {
            let before_launch = outermost && (work == REPLY || work == Work::Op(Sides::HOST));
            let arrivals = self.before(node).map(|other| rounds[other] + u32::from(self.nodes[other].0 == REPLY));
            rounds.push(arrivals.fold(u32::from(!before_launch), u32::max));
        }
        rounds
    }

    /// The last round that each node can be in without holding up a reply. The one after `last` follows the join.
    fn latest_rounds(&self, earliest: &[u32], last: u32, outermost: bool) -> Vec<u32> {
        let mut rounds = vec![last + u32::from(outermost); self.nodes.len()];
        self.before_join.iter().for_each(|&node| rounds[node as usize] = last);
        for (node, &(work, _)) in self.nodes.iter().enumerate().rev() {
            match work {
                REPLY => rounds[node] = earliest[node],
                Work::Op(sides) if sides.has(Side::Device) => rounds[node] = rounds[node].min(last),
                _ => {}
            }
            self.before(node).for_each(|other| rounds[other] = rounds[other].min(rounds[node]));
        }
        rounds
    }

    /// For each round, the first from it on in which a message to the host cannot be avoided.
    fn departures(&self, earliest: &[u32], latest: &[u32], last: u32) -> Vec<u32> {
        // Of the values that must leave by each round, when the last is ready.
        let mut ready = vec![0; last as usize + 2];
        for (node, _) in self.nodes.iter().enumerate().filter(|(_, (work, _))| *work == REQUEST) {
            ready[latest[node] as usize] = earliest[node].max(ready[latest[node] as usize]);
        }
        let (mut departures, mut previous) = (vec![u32::MAX; ready.len()], 0);
        for round in 1..=last {
            if ready[round as usize] > previous {
                departures[previous as usize + 1..=round as usize].fill(round);
                previous = round;
            }
        }
        departures
    }
}
