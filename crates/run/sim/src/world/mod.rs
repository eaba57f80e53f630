//! One run: a machine for each node, wires between them, and a virtual clock that says who acts next.

mod pace;
mod strike;

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHasher};
use tandem_driver::{Host, driving};
use tandem_ir::{Diagnostic, ErrorKind, Result, Tensor};
use tandem_machine::{Address, Call, Event, Machine, Node, Packet, Plan, Settings};
use tandem_pipeline::Prepared;
use tandem_report::{Trace, add_event, new_trace};

use self::pace::Pace;
use crate::FaultKind;
use crate::scenario::Scenario;
use crate::site::{Act, Site, Visit};

const HOST: usize = Node::HOST.0;
/// Events between two looks at whether the user has had enough.
const POLL_EVENTS: u64 = 4096;

/// What a run keeps besides its outcome.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Log {
    Nothing,
    Sites,
    Trace,
}

#[derive(Default)]
pub(crate) struct Ending {
    pub results: Option<Vec<Tensor>>,
    /// By node.
    pub errors: Vec<Option<Diagnostic>>,
    /// Set if the run never ended, and no machine noticed.
    pub stuck: Option<Diagnostic>,
    /// For each strand, a digest of its calls of host functions.
    pub calls: FxHashMap<Address, u64>,
    pub fired: Vec<FaultKind>,
    pub events: u64,
    pub sites: Vec<Visit>,
    pub trace: Trace,
}

/// Times are virtual picoseconds.
struct Computer {
    machine: Machine,
    free_at: u64,
    /// When it will tell its machine that it is idle, unless it has, or something comes first.
    idle_at: Option<u64>,
}

/// One direction of the link between the host's node and a device node. It keeps the order of its packets.
#[derive(Default)]
struct Wire {
    packets: VecDeque<(u64, Packet)>,
    is_cut: bool,
}

pub(crate) struct World<'w, 'h> {
    plan: &'w Plan,
    scenario: &'w Scenario,
    host: &'w mut Host<'h>,
    log: Log,
    pace: Pace,
    now: u64,
    computers: Vec<Computer>,
    /// See [`wire_between`].
    wires: Vec<Wire>,
    counts: FxHashMap<(Address, Act), u64>,
    ending: Ending,
}

fn wire_between(from: usize, to: usize) -> usize {
    2 * (from.max(to) - 1) + usize::from(to == HOST)
}

pub(crate) fn node_name(node: usize) -> String {
    if node == HOST { "host".into() } else { format!("device node {node}") }
}

impl<'w, 'h> World<'w, 'h> {
    pub(crate) fn new(prepared: &'w Prepared, scenario: &'w Scenario, host: &'w mut Host<'h>, log: Log) -> Self {
        let Scenario { queue, device_nodes, seed, .. } = *scenario;
        let settings = Settings { queue, device_nodes, timeline: 0, ..prepared.settings };
        let computer = |node| Computer {
            machine: Machine::new(prepared.plan.clone(), Node(node), settings),
            free_at: 0,
            idle_at: Some(0),
        };
        let mut ending = Ending { errors: vec![None; device_nodes + 1], ..Ending::default() };
        if log == Log::Trace {
            ending.trace = new_trace(format!("tandem sim: seed {seed}, queues of {queue}, virtual time"));
        }
        Self {
            plan: &prepared.plan,
            scenario,
            host,
            log,
            pace: Pace::new(scenario),
            now: 0,
            computers: (0..=device_nodes).map(computer).collect(),
            wires: std::iter::repeat_with(Wire::default).take(2 * device_nodes).collect(),
            counts: FxHashMap::default(),
            ending,
        }
    }

    pub(crate) fn run(mut self, arguments: Vec<Tensor>) -> Result<Ending> {
        driving::begin(self.host);
        if let Err(error) = self.computers[HOST].machine.start(arguments) {
            self.fail(HOST, error);
        }
        while let Some((time, node)) = self.next().filter(|_| self.ending.events < self.scenario.most_events) {
            if self.ending.events.is_multiple_of(POLL_EVENTS) {
                self.poll()?;
            }
            self.now = time;
            self.ending.events += 1;
            self.pace.begin_event();
            match self.act(node)? {
                Ok(()) => self.flush(node),
                Err(error) => self.fail(node, error),
            }
        }
        self.ending.stuck = self.stuck();
        Ok(self.ending)
    }

    fn poll(&mut self) -> Result<()> {
        driving::poll(self.host, self.computers.iter().map(|computer| computer.machine.trips()).max().unwrap_or(0), 0)
    }

    fn has_ended(&self, node: usize) -> bool {
        self.ending.errors[node].is_some() || (node == HOST && self.ending.results.is_some())
    }

    /// When the next packet reaches a node, and from which.
    fn next_arrival(&self, node: usize) -> Option<(u64, usize)> {
        let senders = if node == HOST { 1..self.computers.len() } else { HOST..HOST + 1 };
        senders.filter_map(|from| Some((self.wires[wire_between(from, node)].packets.front()?.0, from))).min()
    }

    fn next(&self) -> Option<(u64, usize)> {
        let acts_at = |node: usize| {
            let Computer { machine, free_at, idle_at } = &self.computers[node];
            let ready_at = match machine.next_strand() {
                Some(_) => self.now,
                None => self.next_arrival(node).map(|(time, _)| time).into_iter().chain(*idle_at).min()?,
            };
            Some((ready_at.max(*free_at).max(self.now), node))
        };
        (0..self.computers.len()).filter(|&node| !self.has_ended(node)).filter_map(acts_at).min()
    }

    /// Does what a driver does next. The inner error is the node's, and the outer one stops the simulation.
    fn act(&mut self, node: usize) -> Result<Result<()>> {
        let acted = if let Some((_, from)) = self.next_arrival(node).filter(|&(time, _)| time <= self.now) {
            let (_, packet) = self.wires[wire_between(from, node)].packets.pop_front().expect("it has arrived");
            self.computers[node].machine.receive(Node(from), packet)
        } else if self.computers[node].machine.next_strand().is_some() {
            self.step(node)?
        } else {
            self.computers[node].idle_at = None;
            return Ok(self.computers[node].machine.idle());
        };
        let acted = acted.and_then(|()| self.serve_calls(node));
        self.computers[node].idle_at = Some(self.computers[node].free_at.max(self.now) + self.pace.patience());
        Ok(acted)
    }

    fn step(&mut self, node: usize) -> Result<Result<()>> {
        let machine = &self.computers[node].machine;
        let strand = machine.runnable().nth(self.pace.choose(machine.runnable().len())).expect("it is one of them");
        let took = self.pace.step(node);
        self.computers[node].free_at = self.now + took;
        self.record(|_| (node_name(node), format!("{strand} computes")), self.now, Some(took));
        // Where a strand pauses may depend on the real clock, so a pause must leave no mark on the schedule.
        loop {
            match self.computers[node].machine.step(strand) {
                Ok(Event::Paused) => self.poll()?,
                Ok(Event::Moved) => return Ok(Ok(())),
                Ok(Event::Finished(results)) => {
                    self.record(|_| (node_name(node), "the program returns".into()), self.now + took, None);
                    self.ending.results = Some(results);
                    return Ok(driving::end(self.host));
                }
                Err(error) => return Ok(Err(error)),
            }
        }
    }

    fn serve_calls(&mut self, node: usize) -> Result<()> {
        while let Some(call) = self.computers[node].machine.take_call() {
            let visit = self.visit(call.from.strand, Act::Call(call.from.op), call.from.iterations.clone());
            let injected = self.strike_call(&visit)?;
            let (start, took) = (self.computers[node].free_at.max(self.now), self.pace.step(node));
            self.computers[node].free_at = start + took;
            self.record(|plan| (node_name(node), visit.describe(plan)), start, Some(took));
            self.digest(&call);
            let results = injected.map_or_else(|| driving::serve(self.host, self.plan, &call), Err);
            self.computers[node].machine.answer(&call, results)?;
        }
        Ok(())
    }

    fn digest(&mut self, call: &Call) {
        let digest = self.ending.calls.entry(call.from.strand).or_default();
        let mut hasher = FxHasher::default();
        (*digest, call.from.op).hash(&mut hasher);
        call.operands.iter().for_each(|operand| (operand.bytes(), operand.strings()).hash(&mut hasher));
        *digest = hasher.finish();
    }

    fn visit(&mut self, strand: Address, act: Act, iterations: smallvec::SmallVec<[u64; 4]>) -> Visit {
        let count = self.counts.entry((strand, act)).or_default();
        let visit = Visit { site: Site { strand, act, nth: std::mem::replace(count, *count + 1) }, iterations };
        if self.log == Log::Sites {
            self.ending.sites.push(visit.clone());
        }
        visit
    }

    /// Puts a node's packets on their wires, as long as it lives.
    fn flush(&mut self, node: usize) {
        while let Some((Node(to), packet)) = self.computers[node].machine.take_packet() {
            let site = match packet {
                Packet::Message { channel, replica, .. } => {
                    Some((Address { side: self.plan.channels()[channel.0].to.other(), replica }, Act::Send(channel)))
                }
                Packet::Start { strand, parent, .. } if strand == parent.peer() => Some((parent, Act::Launch)),
                Packet::Finish { strand, parent, .. } if strand == parent.peer() => Some((strand, Act::Return)),
                _ => None,
            };
            let visit = site.map(|(strand, act)| {
                let iterations = if act == Act::Return {
                    Default::default()
                } else {
                    self.computers[node].machine.iterations(strand)
                };
                self.visit(strand, act, iterations)
            });
            let held = visit.as_ref().map_or(0, |visit| self.strike_packet(visit, node.max(to)));
            if self.ending.errors[node].is_some() {
                return;
            }
            let (sent, arrives) = self.send(node, to, packet, held);
            if let Some(visit) = visit {
                let lane = || format!("{} to {}", node_name(node), node_name(to));
                self.record(|plan| (lane(), visit.describe(plan)), sent, Some(arrives - sent));
            }
        }
    }

    /// Gives the times at which the packet leaves and arrives.
    fn send(&mut self, from: usize, to: usize, packet: Packet, held: u64) -> (u64, u64) {
        let (wire, sent) = (&mut self.wires[wire_between(from, to)], self.computers[from].free_at.max(self.now));
        let arrives = (sent + self.pace.latency() + held).max(wire.packets.back().map_or(0, |(time, _)| *time));
        if !wire.is_cut {
            wire.packets.push_back((arrives, packet));
        }
        (sent, arrives)
    }

    /// Ends a node as a driver does, by telling the others.
    fn fail(&mut self, node: usize, error: Diagnostic) {
        if self.ending.errors[node].is_some() {
            return;
        }
        self.computers[node].machine.abort(&error);
        while let Some((Node(to), packet)) = self.computers[node].machine.take_packet() {
            if let Packet::Abort(_) = packet {
                self.send(node, to, packet, 0);
            }
        }
        let time = self.computers[node].free_at.max(self.now);
        self.record(|_| (node_name(node), format!("ends with: {}", error.message)), time, None);
        self.ending.errors[node] = Some(error);
    }

    fn stuck(&self) -> Option<Diagnostic> {
        let is_busy = |machine: &Machine| machine.next_strand().is_some() || !machine.waits().is_empty();
        let is_stuck =
            |&node: &usize| !self.has_ended(node) && (node == HOST || is_busy(&self.computers[node].machine));
        let machine = |node: usize| &self.computers[node].machine;
        let stuck: Vec<_> = (0..self.computers.len()).filter(is_stuck).collect();
        let message = format!("the {} never ends, after {} events", node_name(*stuck.first()?), self.ending.events);
        let waits = stuck.iter().flat_map(|&node| machine(node).waits());
        Some(waits.fold(Diagnostic::new(ErrorKind::Deadlock, message), |error, wait| {
            error.label(self.plan.half(wait.strand.side).place(wait.op), machine(HOST).describe(&wait))
        }))
    }

    /// `text` gives the lane and the name.
    fn record(&mut self, text: impl FnOnce(&Plan) -> (String, String), start: u64, duration: Option<u64>) {
        if self.log == Log::Trace {
            let (lane, name) = text(self.plan);
            add_event(&mut self.ending.trace, &lane, name, start, duration);
        }
    }
}
