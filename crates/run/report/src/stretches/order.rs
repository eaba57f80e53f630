//! Merges the ops of both halves into one order in which they could run, with each loop and each arm of a branch once.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;
use tandem_ir::{Location, Module, OpId, OpKind, RegionId, Side, Split, Symbol};

/// A region of a loop or a branch: the op's place, and the region's number. Twins have the same.
pub(super) type Block = (Location, usize);

/// Where an op is.
#[derive(Clone, Copy, Default)]
pub(super) struct Around {
    /// The innermost block, and what to call it.
    pub block: Option<Block>,
    pub within: Option<&'static str>,
    pub depth: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Event {
    pub side: Side,
    pub op: OpId,
    pub around: Around,
}

enum Item {
    Op(Event),
    /// A block starts or ends.
    Edge(Block),
}

pub(super) fn merged(halves: &Split) -> Vec<Event> {
    let mut merger =
        Merger { halves, pending: Default::default(), shared: Default::default(), sent: Default::default() };
    let (mut events, mut side) = (Vec::new(), Side::Host);
    let Ok(entry) = halves.host.entry() else { return events };
    flatten(&halves.host, Side::Host, entry.body, Around::default(), &mut merger.pending[Side::Host as usize]);
    loop {
        // A side goes on for as long as it can. Halves that would hang are listed all the same.
        let mut sides = [side, side.other()].into_iter();
        let next = sides.clone().find(|&side| merger.is_ready(side));
        let Some(next) = next.or_else(|| sides.find(|&side| merger.front(side).is_some())) else { return events };
        side = next;
        events.extend(merger.advance(side));
    }
}

fn flatten(module: &Module, side: Side, region: RegionId, around: Around, items: &mut VecDeque<Item>) {
    for &op in &module[region].ops {
        let kind = &module[op].kind;
        if let Some(callee) = kind.callee().and_then(|name| module.function(name)) {
            flatten(module, side, callee.body, around, items);
        } else if kind.is_control_flow() {
            for (index, &inner) in module[op].regions.iter().enumerate() {
                let block = (module[op].location, index);
                items.push_back(Item::Edge(block));
                let within = match (kind, index) {
                    (OpKind::While, 0) => "condition",
                    (OpKind::While, _) => "loop",
                    (OpKind::If, 0) => "then",
                    (OpKind::If, _) => "else",
                    _ => "case",
                };
                let inside = Around { block: Some(block), within: Some(within), depth: around.depth + 1 };
                flatten(module, side, inner, inside, items);
                items.push_back(Item::Edge(block));
            }
        } else {
            items.push_back(Item::Op(Event { side, op, around }));
        }
    }
}

struct Merger<'a> {
    halves: &'a Split,
    /// By side.
    pending: [VecDeque<Item>; 2],
    /// The blocks that both sides have, and so enter and leave together.
    shared: FxHashSet<Block>,
    sent: FxHashSet<&'a Symbol>,
}

impl Merger<'_> {
    fn front(&self, side: Side) -> Option<&Item> {
        self.pending[side as usize].front()
    }

    fn is_at(&self, side: Side, block: Block) -> bool {
        matches!(self.front(side), Some(&Item::Edge(own)) if own == block)
    }

    fn is_ready(&self, side: Side) -> bool {
        match self.front(side) {
            None => false,
            Some(&Item::Edge(block)) => !self.shared.contains(&block) || self.is_at(side.other(), block),
            Some(Item::Op(event)) => match &self.halves.half(side)[event.op].kind {
                OpKind::Recv { key } => self.sent.contains(key),
                OpKind::Join => self.front(Side::Device).is_none(),
                _ => true,
            },
        }
    }

    fn advance(&mut self, side: Side) -> Option<Event> {
        let event = match self.pending[side as usize].pop_front()? {
            Item::Op(event) => event,
            Item::Edge(block) => {
                if self.is_at(side.other(), block) {
                    self.pending[side.other() as usize].pop_front();
                }
                return None;
            }
        };
        match &self.halves.half(side)[event.op].kind {
            OpKind::Send { key } => _ = self.sent.insert(key),
            OpKind::Launch { function } => self.launch(function, event.around),
            _ => {}
        }
        Some(event)
    }

    fn launch(&mut self, function: &Symbol, around: Around) {
        let (device, [of_host, of_device]) = (&self.halves.device, &mut self.pending);
        let Some(function) = device.function(function) else { return };
        flatten(device, Side::Device, function.body, around, of_device);
        let [of_host, of_device] = [of_host, of_device].map(|items| {
            let blocks = items.iter().filter_map(|item| if let &Item::Edge(block) = item { Some(block) } else { None });
            blocks.collect::<FxHashSet<_>>()
        });
        self.shared = &of_host & &of_device;
    }
}
