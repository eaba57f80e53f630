//! Puts the ops and messages of each block in one order, which both sides keep to.

mod keys;
mod large;
mod rounds;
mod stream;

use tandem_ir::{OpId, RegionId, SecondaryMap, Side, Symbol, ValueId, Values};

use self::rounds::{Graph, Time, Work};
use crate::contents::Order;
use crate::flow::{Flow, predicate};
use crate::rules::Plan;
use crate::{Purpose, Sides};

#[derive(Clone)]
pub enum Step {
    Run(OpId, Sides),
    Message(Box<Message>),
    /// Of the message at this earlier step.
    Receive(usize),
    /// With these values of the host's, beside the cluster's own inputs.
    Launch(Box<Values>),
    /// With these values of the device's, beside the cluster's own results.
    Join(Box<Values>),
}

#[derive(Clone)]
pub struct Message {
    pub key: Symbol,
    pub to: Side,
    pub values: Values,
    pub purpose: Purpose,
    /// The op that it is sent for.
    pub cause: OpId,
    /// It holds the predicate of the host's copy of `cause`, and is no source of that value for anything else.
    pub steers: bool,
    /// It is only sent here, and has a [`Step::Receive`].
    pub is_read_later: bool,
}

/// The steps of each block of a cluster or of a shared op.
pub type Schedule = SecondaryMap<RegionId, Vec<Step>>;

pub fn schedule(plan: &Plan) -> Schedule {
    let (sources, needs, schedule) = (SecondaryMap::new(), Vec::new(), Schedule::new());
    let mut scheduler = Scheduler { plan, sources, needs, spare: Vec::new(), schedule, channels: 0 };
    scheduler.sources.resize(plan.module.value_count());
    for body in plan.bodies() {
        scheduler.channels = 0;
        scheduler.block(body);
    }
    scheduler.schedule
}

/// What a node of a block's graph stands for.
#[derive(Clone, Copy)]
enum Item {
    Run(OpId, Sides),
    Transfer(ValueId, Side),
    Predicate(OpId),
}

/// The node that gives a side a value.
#[derive(Clone, Copy)]
struct Source {
    depth: u32,
    node: u32,
}

/// What the ops around a block need to know of it.
#[derive(Clone, Copy, Default)]
struct Summary {
    has_messages: bool,
    /// For each side.
    order: [Order; 2],
}

/// The nodes of one side that later ones may have to stay behind.
#[derive(Default)]
struct Sequence {
    last: Option<u32>,
    can_fail: Vec<u32>,
}

#[derive(Default)]
struct Draft {
    graph: Graph,
    items: Vec<Item>,
    sequences: [Sequence; 2],
    has_transfers: bool,
    summary: Summary,
}

struct Scheduler<'a> {
    plan: &'a Plan,
    sources: SecondaryMap<ValueId, [Option<Source>; 2]>,
    /// For each block being drafted, and each side: the nodes that its current op waits for, with all that it holds.
    needs: Vec<[Vec<u32>; 2]>,
    /// Empty drafts, kept for their memory.
    spare: Vec<Draft>,
    schedule: Schedule,
    channels: usize,
}

impl Scheduler<'_> {
    fn block(&mut self, region: RegionId) -> Summary {
        let Plan { module, nest, demand, sunk, .. } = self.plan;
        let block = nest.blocks[region];
        let depth = block.depth as usize;
        if self.needs.len() <= depth {
            self.needs.push(Default::default());
        }
        let mut draft = self.spare.pop().unwrap_or_default();
        for &value in sunk.get(&region).into_iter().flatten() {
            self.need(value, Side::Device);
            self.transfer(&mut draft, depth, value, Side::Host, None);
        }
        self.transfers(&mut draft, depth, &module[region].arguments);
        for &op in module[region].ops.iter().filter(|&&op| demand.runs[op] != Sides::NEITHER) {
            self.op(&mut draft, depth, op);
        }
        if depth > 0 {
            for side in demand.runs[block.owner].iter() {
                self.plan.yielded(block.owner, region, side).into_iter().for_each(|value| self.need(value, side));
            }
            self.needs[depth].iter_mut().for_each(Vec::clear);
            let is_condition =
                matches!(Flow::of(module, block.owner), Some(Flow::Loop { condition, .. }) if condition == region);
            if is_condition && self.plan.sends_predicate(block.owner) {
                draft.items.push(Item::Predicate(block.owner));
            }
        }
        let mut steps = match self.plan.optimize && (draft.has_transfers || depth == 0) {
            true => self.in_rounds(&draft, depth == 0),
            false => self.as_written(&draft.items, depth == 0),
        };
        keys::name(&mut steps, &mut self.channels);
        self.schedule[region] = steps;
        let summary = Summary { has_messages: draft.summary.has_messages || draft.has_transfers, ..draft.summary };
        self.spare.push(draft.cleared());
        summary
    }

    fn need(&mut self, value: ValueId, side: Side) {
        if let Some(Source { depth, node }) = self.sources[value][side as usize] {
            self.needs[depth as usize][side as usize].push(node);
        }
    }

    fn op(&mut self, draft: &mut Draft, depth: usize, op: OpId) {
        let Plan { module, placement, demand, .. } = self.plan;
        let sides = demand.runs[op];
        let mut held = Summary::default();
        match self.plan.shared(op) {
            Some(flow) => {
                for side in sides.iter() {
                    self.plan.operands(op, flow, side).into_iter().for_each(|value| self.need(value, side));
                }
                for &inner in &module[op].regions {
                    held.add(self.block(inner));
                }
                // The plain split keeps the written order, so its items need no nodes.
                if flow == Flow::Branch && self.plan.sends_predicate(op) {
                    draft.items.push(Item::Predicate(op));
                }
            }
            None => {
                for side in sides.iter() {
                    placement.inputs(module, op).iter().for_each(|&value| self.need(value, side));
                    held.order[side as usize] = placement.order[op];
                }
            }
        }
        draft.summary.add(held);
        if held.has_messages {
            self.node(draft, depth, op, sides, held);
        } else {
            sides.iter().for_each(|side| self.node(draft, depth, op, Sides::of(side), held));
        }
        self.transfers(draft, depth, &module[op].results);
    }

    /// Sends those of a block's own values that cross where they are made.
    fn transfers(&mut self, draft: &mut Draft, depth: usize, values: &[ValueId]) {
        for &value in values {
            if let Some(transfer) = self.plan.demand.transfers[value].filter(|transfer| !transfer.is_sunk) {
                let made = self.sources[value][transfer.to.other() as usize].map(|source| source.node);
                self.transfer(draft, depth, value, transfer.to, made);
            }
        }
    }

    fn node(&mut self, draft: &mut Draft, depth: usize, op: OpId, sides: Sides, held: Summary) {
        for side in sides.iter() {
            let (sequence, needs) = (&mut draft.sequences[side as usize], &mut self.needs[depth][side as usize]);
            let order = held.order[side as usize];
            needs.extend(sequence.last.filter(|_| order != Order::Free));
            if order == Order::Sequenced {
                needs.append(&mut sequence.can_fail);
            }
        }
        let needs = &mut self.needs[depth];
        let node = draft.graph.add(Work::Op(sides), sides.iter().flat_map(|side| &needs[side as usize]).copied());
        draft.items.push(Item::Run(op, sides));
        // The host's copy of a loop keeps the device's company, or a log of the loop would appear only at the end.
        if self.plan.shared(op).is_some() && self.plan.demand.runs[op] == Sides::BOTH {
            draft.graph.keep_before_join(node);
        }
        for side in sides.iter() {
            needs[side as usize].clear();
            let sequence = &mut draft.sequences[side as usize];
            match held.order[side as usize] {
                Order::Free => {}
                Order::CanFail => sequence.can_fail.push(node),
                Order::Sequenced => sequence.last = Some(node),
            }
            for &result in &self.plan.module[op].results {
                self.sources[result][side as usize] = Some(Source { depth: depth as u32, node });
            }
        }
    }

    fn transfer(&mut self, draft: &mut Draft, depth: usize, value: ValueId, to: Side, made: Option<u32>) {
        let node = draft.graph.add(Work::Transfer(to), made);
        draft.items.push(Item::Transfer(value, to));
        draft.has_transfers = true;
        self.sources[value][to as usize] = Some(Source { depth: depth as u32, node });
    }

    fn in_rounds(&self, draft: &Draft, outermost: bool) -> Vec<Step> {
        let (mut times, join) = draft.graph.times(outermost);
        if let Some(steps) = self.streamed(draft, &times, join, outermost) {
            return steps;
        }
        draft.graph.send_first(&mut times, |node| self.is_long(draft.items[node]));
        let mut timed: Vec<(Time, Option<Item>)> =
            times.into_iter().zip(draft.items.iter().copied().map(Some)).collect();
        if outermost {
            timed.extend([(Time::LAUNCH, None), (join, None)]);
        }
        timed.sort_by_key(|&(time, _)| time);
        let mut steps = Vec::with_capacity(timed.len());
        for group in timed.chunk_by(|a, b| a.0 == b.0) {
            let items = group.iter().filter_map(|&(_, item)| item);
            match group[0] {
                (Time::LAUNCH, _) => steps.push(Step::Launch(Box::new(transferred(items)))),
                (time, _) if time == join => steps.push(Step::Join(Box::new(transferred(items)))),
                (_, Some(Item::Transfer(_, to))) => steps.push(self.message(to, transferred(items))),
                _ => steps.extend(items.map(|item| self.step(item))),
            }
        }
        steps
    }

    /// The ops in their own order, each followed by one message with those of its results that cross.
    fn as_written(&self, items: &[Item], outermost: bool) -> Vec<Step> {
        let mut steps = Vec::with_capacity(items.len());
        steps.extend(outermost.then(|| Step::Launch(Box::default())));
        for group in items.chunk_by(|a, b| matches!((a, b), (Item::Transfer(_, a), Item::Transfer(_, b)) if a == b)) {
            steps.push(match group[0] {
                Item::Transfer(_, to) => self.message(to, transferred(group.iter().copied())),
                item => self.step(item),
            });
        }
        steps.extend(outermost.then(|| Step::Join(Box::default())));
        steps
    }

    fn step(&self, item: Item) -> Step {
        match item {
            Item::Run(op, sides) => Step::Run(op, sides),
            Item::Transfer(value, to) => self.message(to, Values::from_slice(&[value])),
            Item::Predicate(cause) => {
                let is_branch = self.plan.shared(cause) == Some(Flow::Branch);
                let purpose = if is_branch { Purpose::BranchPredicate } else { Purpose::LoopPredicate };
                let values = predicate(&self.plan.module, cause).into_iter().collect();
                Step::Message(Box::new(Message {
                    key: Symbol::default(),
                    to: Side::Host,
                    values,
                    purpose,
                    cause,
                    steers: true,
                    is_read_later: false,
                }))
            }
        }
    }

    fn message(&self, to: Side, values: Values) -> Step {
        let Plan { module, demand, optimize, .. } = self.plan;
        let (purpose, cause) = match to {
            Side::Device => (Purpose::HostResults, module.producer(values[0])),
            Side::Host => {
                let alone = demand.predicates.get(&values[0]).filter(|_| values.len() == 1 && *optimize);
                (alone.copied().unwrap_or(Purpose::HostOperands), demand.transfers[values[0]].map(|it| it.reader))
            }
        };
        let cause = cause.expect("a value crosses for a reader, and to the device only from an op");
        Step::Message(Box::new(Message {
            key: Symbol::default(),
            to,
            values,
            purpose,
            cause,
            steers: false,
            is_read_later: false,
        }))
    }
}

impl Draft {
    fn cleared(mut self) -> Self {
        self.graph.clear();
        self.items.clear();
        Self { graph: self.graph, items: self.items, ..Self::default() }
    }
}

impl Summary {
    fn add(&mut self, other: Self) {
        self.has_messages |= other.has_messages;
        self.order = [0, 1].map(|side| self.order[side].max(other.order[side]));
    }
}

fn transferred(items: impl Iterator<Item = Item>) -> Values {
    items.filter_map(|item| if let Item::Transfer(value, _) = item { Some(value) } else { None }).collect()
}
