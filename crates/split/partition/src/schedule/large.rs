//! Finds the blocks in which large values cross, and writes their steps in the order that `stream` gives.

use rustc_hash::FxHashMap;
use tandem_ir::{OpId, OpKind, Side, ValueId};

use super::rounds::Time;
use super::stream::{self, Class, Event};
use super::{Draft, Item, Scheduler, Step, transferred};
use crate::Sides;
use crate::contents::Order;
use crate::place::Role;

impl Scheduler<'_> {
    /// The bytes of a value, if it is large.
    fn large(&self, value: ValueId) -> Option<u64> {
        let bytes = self.plan.module.ty(value).bytes()? as u64;
        (bytes >= self.plan.sizes.large_bytes).then_some(bytes)
    }

    /// Whether an item is work that takes long enough to hide a message.
    pub(super) fn is_long(&self, item: Item) -> bool {
        let Item::Run(op, _) = item else { return false };
        let (module, placement) = (&self.plan.module, &self.plan.placement);
        let mut values = placement.inputs(module, op).iter().chain(&module[op].results);
        !matches!(placement.roles[op], Role::Free(_)) && values.any(|&value| self.large(value).is_some())
    }

    fn is_light(&self, op: OpId) -> bool {
        use OpKind as K;
        let (kind, placement) = (&self.plan.module[op].kind, &self.plan.placement);
        let is_elementwise = matches!(kind, K::Unary(_) | K::Binary(_) | K::Compare(..) | K::Clamp | K::Convert);
        matches!(placement.roles[op], Role::Free(_)) || (is_elementwise && placement.order[op] == Order::Free)
    }

    /// `None` if no message of the block is large. `times` and `join` are those of its rounds.
    pub(super) fn streamed(&self, draft: &Draft, times: &[Time], join: Time, outermost: bool) -> Option<Vec<Step>> {
        let bytes = |item: Item| if let Item::Transfer(value, _) = item { self.large(value) } else { None };
        let is_port = |time: Time| outermost && (time == Time::LAUNCH || time == join);
        let (mut in_ports, mut in_messages) = (0u64, false);
        for (bytes, &time) in draft.items.iter().zip(times).filter_map(|(&item, time)| Some((bytes(item)?, time))) {
            in_ports = in_ports.saturating_add(if is_port(time) { bytes } else { 0 });
            in_messages |= !is_port(time);
        }
        // The launch and the join hold all their values on the chip at once, and nothing hides their copies.
        let keeps_ports = in_ports < self.plan.sizes.piece_bytes.saturating_mul(2);
        if keeps_ports && !in_messages {
            return None;
        }
        let class = |(&item, &time): (&Item, &Time)| match item {
            Item::Run(_, Sides::HOST) => Class::Host,
            Item::Run(op, Sides::DEVICE) if self.is_light(op) => Class::Light,
            Item::Run(..) | Item::Predicate(_) => Class::Heavy,
            Item::Transfer(_, Side::Device) if is_port(time) && (keeps_ports || bytes(item).is_none()) => {
                Class::Launched
            }
            Item::Transfer(_, Side::Device) => Class::ToDevice,
            Item::Transfer(_, Side::Host) if is_port(time) && keeps_ports => Class::Joined,
            Item::Transfer(_, Side::Host) => Class::ToHost,
        };
        let classes: Vec<_> = draft.items.iter().zip(times).map(class).collect();
        Some(self.steps_of(&draft.items, &classes, stream::order(&draft.graph, &classes, outermost)))
    }

    fn steps_of(&self, items: &[Item], classes: &[Class], events: Vec<Event>) -> Vec<Step> {
        let of_class = |class: Class| {
            Box::new(transferred(items.iter().zip(classes).filter(|(_, it)| **it == class).map(|(&item, _)| item)))
        };
        let mut writer = Writer::default();
        // Small values for the device gather, and leave together before anybody waits.
        let mut small = Vec::new();
        for event in events {
            let waits = match event {
                Event::Start(node) => matches!(items[node], Item::Run(_, Sides::BOTH)),
                Event::Receive(_) | Event::Launch | Event::Join => true,
            };
            if waits && !small.is_empty() {
                let values = transferred(small.iter().map(|&node| items[node]));
                writer.send(self.message(Side::Device, values), small.drain(..));
            }
            match event {
                Event::Start(node) => match items[node] {
                    Item::Transfer(value, Side::Device) if self.large(value).is_none() => small.push(node),
                    item @ Item::Transfer(..) => writer.send(self.step(item), [node]),
                    item => writer.steps.push(self.step(item)),
                },
                Event::Receive(node) => writer.receive(node),
                Event::Launch => writer.steps.push(Step::Launch(of_class(Class::Launched))),
                Event::Join => writer.steps.push(Step::Join(of_class(Class::Joined))),
            }
        }
        writer.steps
    }
}

#[derive(Default)]
struct Writer {
    steps: Vec<Step>,
    /// The step that sends each node's value.
    sent_at: FxHashMap<usize, usize>,
}

impl Writer {
    fn send(&mut self, message: Step, nodes: impl IntoIterator<Item = usize>) {
        self.sent_at.extend(nodes.into_iter().map(|node| (node, self.steps.len())));
        self.steps.push(message);
    }

    /// A message is received where the first of its values is read.
    fn receive(&mut self, node: usize) {
        let at = self.sent_at[&node];
        if let Step::Message(message) = &mut self.steps[at]
            && !std::mem::replace(&mut message.is_read_later, true)
        {
            self.steps.push(Step::Receive(at));
        }
    }
}
