//! The control flow that a split can reach into, and how its blocks nest.

use tandem_ir::{Definition, EntityRef, EntitySet, Module, OpId, OpKind, RegionId, SecondaryMap, ValueId};

/// An op whose regions may hold work of both sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Loop { condition: RegionId, body: RegionId },
    Branch,
    Shards { body: RegionId },
}

impl Flow {
    #[inline]
    pub fn of(module: &Module, op: OpId) -> Option<Self> {
        let op = &module[op];
        match op.kind {
            OpKind::While => Some(Self::Loop { condition: op.regions[0], body: op.regions[1] }),
            OpKind::If | OpKind::Case => Some(Self::Branch),
            OpKind::ManualComputation(_) => Some(Self::Shards { body: op.regions[0] }),
            _ => None,
        }
    }
}

/// The value that steers a loop or a branch.
pub fn predicate(module: &Module, op: OpId) -> Option<ValueId> {
    match Flow::of(module, op)? {
        Flow::Loop { condition, .. } => Some(module[condition].results[0]),
        Flow::Branch => Some(module[op].operands[0]),
        Flow::Shards { .. } => None,
    }
}

/// What each branch gives for one result.
pub fn yields(module: &Module, op: OpId, index: usize) -> impl Iterator<Item = ValueId> {
    module[op].regions.iter().map(move |&branch| module[branch].results[index])
}

/// The values that stand for one piece of a loop's state.
#[derive(Clone, Copy)]
pub struct Slot {
    pub initial: ValueId,
    pub in_condition: ValueId,
    pub in_body: ValueId,
    pub next: ValueId,
    pub result: ValueId,
}

impl Slot {
    #[inline]
    pub fn of(module: &Module, op: OpId, index: usize) -> Self {
        let op = &module[op];
        let (condition, body) = (&module[op.regions[0]], &module[op.regions[1]]);
        Self {
            initial: op.operands[index],
            in_condition: condition.arguments[index],
            in_body: body.arguments[index],
            next: body.results[index],
            result: op.results[index],
        }
    }

    pub fn all(module: &Module, op: OpId) -> impl Iterator<Item = Self> {
        (0..module[op].operands.len()).map(move |index| Self::of(module, op, index))
    }
}

#[derive(Clone, Copy)]
pub struct Block {
    /// A cluster, or an op with a [`Flow`].
    pub owner: OpId,
    /// How many blocks of the cluster are around it.
    pub depth: u32,
    /// How many of their owners, its own included, are loops.
    pub loops: u32,
}

/// Where each op and block of the clusters is.
pub struct Nest {
    pub block_of: SecondaryMap<OpId, RegionId>,
    pub blocks: SecondaryMap<RegionId, Block>,
    /// The ops with regions. Asking this is quicker than reading an op, which is seldom in the cache.
    pub holders: EntitySet<OpId>,
}

impl Nest {
    pub fn new(module: &Module, clusters: &[OpId]) -> Self {
        let blocks = SecondaryMap::with_default(Block { owner: OpId::new(0), depth: 0, loops: 0 });
        let mut nest =
            Self { block_of: SecondaryMap::with_default(RegionId::new(0)), blocks, holders: EntitySet::new() };
        nest.block_of.resize(module.op_count());
        for &owner in clusters {
            nest.enter(module, module[owner].regions[0], Block { owner, depth: 0, loops: 0 });
        }
        nest
    }

    fn enter(&mut self, module: &Module, region: RegionId, block: Block) {
        self.blocks[region] = block;
        for &op in &module[region].ops {
            self.block_of[op] = region;
            if !module[op].regions.is_empty() {
                self.holders.insert(op);
            }
            if let Some(flow) = Flow::of(module, op) {
                let loops = block.loops + u32::from(matches!(flow, Flow::Loop { .. }));
                let inner = Block { owner: op, depth: block.depth + 1, loops };
                module[op].regions.iter().for_each(|&region| self.enter(module, region, inner));
            }
        }
    }

    #[inline]
    pub fn flow(&self, module: &Module, op: OpId) -> Option<Flow> {
        if self.holders.contains(op) { Flow::of(module, op) } else { None }
    }

    /// The block that defines a value.
    pub fn region_of(&self, module: &Module, value: ValueId) -> RegionId {
        match module[value].definition {
            Definition::Result(op, _) => self.block_of[op],
            Definition::Argument(region, _) => region,
        }
    }

    pub fn around(&self, module: &Module, value: ValueId) -> Block {
        self.blocks[self.region_of(module, value)]
    }

    /// The block around one that is not a cluster's own.
    pub fn parent(&self, region: RegionId) -> RegionId {
        self.block_of[self.blocks[region].owner]
    }
}
