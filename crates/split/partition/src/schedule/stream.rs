//! The rule that *a large value is sent as soon as it exists, and received just before it is read*.
//!
//! Here a message has two places in the one order, its send and its receive, with other work between them.
//!
//! - The host does whatever it can, as soon as it can. So it takes values in the order in which the device makes them.
//! - The device keeps the written order, but what needs a reply comes after all that does not.
//! - A send brings forward the light ops that it needs, to just after the last heavy one.
//! - Light ops on a received value wait until something needs them, since the value takes memory from then on.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::rounds::Graph;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Host,
    /// An op of the device, or of both sides, that keeps its place.
    Heavy,
    /// Elementwise work or data movement on the device.
    Light,
    ToDevice,
    ToHost,
    /// A value that goes with the launch, and so is no message.
    Launched,
    Joined,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// An op runs, or a value is sent.
    Start(usize),
    Receive(usize),
    Launch,
    Join,
}

/// How early a node can be.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// The replies that it waits for, one after another.
    replies: usize,
    /// The number of nodes up to the last heavy one that it needs.
    after: usize,
}

struct Stream<'a> {
    graph: &'a Graph,
    classes: &'a [Class],
    followers: Vec<Vec<usize>>,
    ranks: Vec<Rank>,
    /// A light op that reads a received value, or another such op.
    is_lazy: Vec<bool>,
    /// How many of the nodes that hold it back have not started.
    missing: Vec<usize>,
    started: Vec<bool>,
    unread: Vec<bool>,
    /// Nodes that start without being asked for, and now can.
    eager: BinaryHeap<Reverse<usize>>,
    events: Vec<Event>,
}

/// Each node starts after all that it waits for, and each message is received after it is sent.
pub fn order(graph: &Graph, classes: &[Class], outermost: bool) -> Vec<Event> {
    let mut stream = Stream::new(graph, classes);
    let of_class = |class: Class| (0..classes.len()).filter(move |&node| classes[node] == class);
    of_class(Class::Launched).for_each(|node| stream.pull(node));
    stream.events.extend(outermost.then_some(Event::Launch));
    let is_ready = |&node: &usize| stream.missing[node] == 0;
    let ready: Vec<_> = of_class(Class::Host).chain(of_class(Class::ToDevice)).filter(is_ready).collect();
    stream.eager.extend(ready.into_iter().map(Reverse));
    stream.drain();

    for node in stream.agenda() {
        stream.pull(node);
        stream.drain();
        // Only what nothing has read is left by now.
        if classes[node] == Class::ToDevice {
            stream.receive(node);
        }
    }
    of_class(Class::ToHost).for_each(|node| stream.receive(node));
    stream.events.extend(outermost.then_some(Event::Join));
    of_class(Class::Joined).for_each(|node| stream.pull(node));
    stream.drain();
    stream.events
}

impl<'a> Stream<'a> {
    fn new(graph: &'a Graph, classes: &'a [Class]) -> Self {
        let count = classes.len();
        let mut stream = Self {
            graph,
            classes,
            followers: vec![Vec::new(); count],
            ranks: Vec::with_capacity(count),
            is_lazy: Vec::with_capacity(count),
            missing: Vec::with_capacity(count),
            started: vec![false; count],
            unread: vec![false; count],
            eager: BinaryHeap::new(),
            events: Vec::new(),
        };
        // Whether the host has a node's value only once the device has sent something.
        let mut is_answer: Vec<bool> = Vec::with_capacity(count);
        for (node, &class) in classes.iter().enumerate() {
            let mut rank = graph.before(node).map(|other| stream.ranks[other]).max().unwrap_or_default();
            let answers = graph.before(node).any(|other| is_answer[other]);
            match class {
                Class::Heavy => rank.after = node + 1,
                Class::ToDevice => rank.replies += usize::from(answers),
                Class::Host | Class::Light | Class::ToHost | Class::Launched | Class::Joined => {}
            }
            is_answer.push(class == Class::ToHost || (class == Class::Host && answers));
            stream.ranks.push(rank);
            let is_received = |other: usize| classes[other] == Class::ToDevice || stream.is_lazy[other];
            stream.is_lazy.push(class == Class::Light && graph.before(node).any(is_received));
            let holders: Vec<_> =
                graph.before(node).filter(|&other| !(stream.is_lazy[node] && stream.is_at_hand(other))).collect();
            stream.missing.push(holders.len());
            holders.into_iter().for_each(|other| stream.followers[other].push(node));
        }
        stream
    }

    /// A light op on what the block has from the start, such as a constant. It runs when it is needed.
    fn is_at_hand(&self, node: usize) -> bool {
        self.classes[node] == Class::Light && !self.is_lazy[node] && self.ranks[node] == Rank::default()
    }

    /// The device's nodes, in the order in which they are asked for.
    fn agenda(&self) -> Vec<usize> {
        // A value that the block has from the start is not sent before the host can use it.
        let mut wanted = self.ranks.clone();
        for node in (0..wanted.len()).rev().filter(|&node| self.ranks[node] == Rank::default()) {
            let of = |&it: &usize| if self.classes[it] == Class::Host { wanted[it] } else { Rank::default() };
            wanted[node] = self.followers[node].iter().map(of).min().unwrap_or_default();
        }
        let key = |node: usize| {
            let rank = self.ranks[node];
            match self.classes[node] {
                Class::Host | Class::Launched | Class::Joined => None,
                Class::ToHost => Some((false, wanted[node], node)),
                Class::ToDevice => Some((true, rank, node)),
                Class::Light if self.is_lazy[node] || self.is_at_hand(node) => Some((true, rank, node)),
                Class::Light | Class::Heavy => Some((false, Rank { after: node + 1, ..rank }, node)),
            }
        };
        let mut keys: Vec<_> = (0..self.classes.len()).filter_map(key).collect();
        keys.sort_unstable();
        keys.into_iter().map(|(_, _, node)| node).collect()
    }

    /// Starts a node, after all that it needs.
    fn pull(&mut self, node: usize) {
        let mut pending = vec![(node, false)];
        while let Some((node, is_ready)) = pending.pop() {
            match (self.started[node], is_ready) {
                (true, _) => {}
                (false, true) => self.start(node),
                (false, false) => {
                    pending.push((node, true));
                    pending.extend(self.graph.before(node).map(|other| (other, false)));
                }
            }
        }
    }

    fn drain(&mut self) {
        while let Some(Reverse(node)) = self.eager.pop() {
            self.pull(node);
        }
    }

    fn start(&mut self, node: usize) {
        let (graph, class) = (self.graph, self.classes[node]);
        graph.before(node).for_each(|other| self.receive(other));
        self.started[node] = true;
        self.unread[node] = matches!(class, Class::ToDevice | Class::ToHost);
        self.events.extend((!matches!(class, Class::Launched | Class::Joined)).then_some(Event::Start(node)));
        for follower in std::mem::take(&mut self.followers[node]) {
            self.missing[follower] -= 1;
            let is_eager = || match self.classes[follower] {
                Class::Host | Class::ToDevice | Class::ToHost => true,
                Class::Light => self.is_lazy[follower] && !graph.before(follower).any(|other| self.unread[other]),
                Class::Heavy | Class::Launched | Class::Joined => false,
            };
            if self.missing[follower] == 0 && is_eager() {
                self.eager.push(Reverse(follower));
            }
        }
    }

    fn receive(&mut self, node: usize) {
        if std::mem::take(&mut self.unread[node]) {
            self.events.push(Event::Receive(node));
        }
    }
}
