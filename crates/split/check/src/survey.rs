//! One pass over both halves, for what the later steps look up.

use rustc_hash::FxHashMap;
use tandem_ir::{Attributes, EntitySet, Module, OpId, OpKind, RegionId, SecondaryMap, Side, Split, Symbol};

pub struct Survey<'s> {
    halves: [Half<'s>; 2],
}

struct Half<'s> {
    module: &'s Module,
    /// The ops that transfer, launch or join, or that hold or call one that does.
    talking: EntitySet<OpId>,
    talkers: usize,
    /// Whether each function's body holds a talking op.
    functions: FxHashMap<RegionId, bool>,
    owners: SecondaryMap<RegionId, Option<OpId>>,
    blocks: SecondaryMap<OpId, Option<RegionId>>,
    fault: Option<(OpId, &'s str)>,
}

/// The regions that an op runs: its own, and the bodies of the functions that it names.
pub fn inner_regions(module: &Module, op: OpId) -> impl Iterator<Item = RegionId> {
    module[op].regions.iter().copied().chain(callees(module, op))
}

fn callees(module: &Module, op: OpId) -> impl Iterator<Item = RegionId> {
    let op = &module[op];
    let called = if let OpKind::CustomCall(call) = &op.kind { &call.called_computations[..] } else { &[] };
    called.iter().chain(op.kind.callee()).filter_map(|name| Some(module.function(name)?.body))
}

impl<'s> Half<'s> {
    fn new(module: &'s Module) -> Self {
        let (talking, functions, owners, blocks) = Default::default();
        let mut half = Self { module, talking, functions, owners, blocks, fault: None, talkers: 0 };
        half.blocks.resize(module.op_count());
        for function in module.functions() {
            half.function(function.body);
        }
        half
    }

    fn function(&mut self, body: RegionId) -> bool {
        if let Some(&talks) = self.functions.get(&body) {
            return talks;
        }
        let talks = self.region(body);
        self.functions.insert(body, talks);
        talks
    }

    fn region(&mut self, region: RegionId) -> bool {
        let (module, mut any) = (self.module, false);
        for &op in &module[region].ops {
            self.blocks[op] = Some(region);
            self.fault = self.fault.or_else(|| Some((op, module[op].attributes.get(Attributes::FAULT)?.as_str()?)));
            let mut talks = match &module[op].kind {
                OpKind::Send { .. } | OpKind::Recv { .. } | OpKind::Launch { .. } | OpKind::Join => true,
                OpKind::Call { .. } | OpKind::Composite(_) | OpKind::CustomCall(_) => {
                    callees(module, op).fold(false, |talks, body| self.function(body) | talks)
                }
                OpKind::ChannelSend(transfer) | OpKind::ChannelRecv(transfer) => transfer.is_host_transfer,
                _ => false,
            };
            for &inner in &module[op].regions {
                self.owners[inner] = Some(op);
                talks |= self.region(inner);
            }
            if talks {
                self.talking.insert(op);
                self.talkers += 1;
                any = true;
            }
        }
        any
    }
}

impl<'s> Survey<'s> {
    pub fn new(split: &'s Split) -> Self {
        Self { halves: [Half::new(&split.host), Half::new(&split.device)] }
    }

    pub fn module(&self, side: Side) -> &'s Module {
        self.halves[side as usize].module
    }

    /// The first fault that a dialect found while it read this half, in what the neutral form leaves out.
    pub fn fault(&self, side: Side) -> Option<(OpId, &'s str)> {
        self.halves[side as usize].fault
    }

    #[inline]
    pub fn talks(&self, side: Side, op: OpId) -> bool {
        self.halves[side as usize].talking.contains(op)
    }

    /// No fewer than the sends and receives that one half has.
    pub fn talkers(&self, side: Side) -> usize {
        self.halves[side as usize].talkers
    }

    /// Nothing for a function's body.
    pub fn owner(&self, side: Side, region: RegionId) -> Option<OpId> {
        self.halves[side as usize].owners[region]
    }

    /// The op whose region holds this one.
    pub fn parent(&self, side: Side, op: OpId) -> Option<OpId> {
        self.owner(side, self.halves[side as usize].blocks[op]?)
    }

    /// Every send and receive among these ops or inside them, each once.
    pub fn transfers(&self, side: Side, ops: &[OpId]) -> Vec<(OpId, &'s Symbol)> {
        let module = self.module(side);
        let (mut found, mut seen) = (Vec::new(), EntitySet::new());
        let mut pending: Vec<_> = ops.iter().rev().copied().collect();
        while let Some(op) = pending.pop() {
            if let OpKind::Send { key } | OpKind::Recv { key } = &module[op].kind {
                found.push((op, key));
            } else if self.talks(side, op) {
                let regions: Vec<_> = inner_regions(module, op).filter(|&region| seen.insert(region)).collect();
                pending.extend(regions.iter().flat_map(|&region| &module[region].ops).rev());
            }
        }
        found
    }

    pub fn first_key(&self, side: Side, op: OpId) -> Option<Symbol> {
        self.transfers(side, &[op]).first().map(|(_, key)| Symbol::clone(key))
    }
}
