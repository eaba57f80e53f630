//! The program that one chip runs, as its compiler has it just before fusion. It is measured, and never run.
//!
//! Values have the types of their shards, and implied collectives are ops. Attributes still speak of whole tensors, so
//! the module would not verify.

mod loops;
mod lower;
mod narrow;
mod relayout;

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{Aliases, EntityRef, Module, OpId, OpKind, RegionId, Result, SecondaryMap, Side, ValueId};
use tandem_sharding::{Axis, Kind, PerChip};

use self::lower::Lowering;
use crate::chip::Layout;
use crate::device::Program;
use crate::time::Cost;
use crate::{Chip, is_edge};

/// Where in the original program an op comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub region: RegionId,
    /// `None` at the end of the region.
    pub op: Option<OpId>,
}

/// Who takes part in a collective.
pub(crate) struct Group {
    pub kind: Kind,
    /// Empty if it is one chip alone.
    pub axes: Vec<Axis>,
    /// The sizes of all the axes that the chips are arranged in, major first.
    pub mesh: Vec<usize>,
    /// Whether it follows from shardings. The compiler may then cut it up, and interleave it with its product.
    pub is_implied: bool,
}

pub(crate) struct Local {
    pub module: Module,
    /// Its arguments are the original's, and then what that captures.
    pub body: RegionId,
    pub chips: usize,
    pub sites: SecondaryMap<OpId, Option<Site>>,
    pub groups: FxHashMap<OpId, Group>,
    /// Of the values that several chips hold alike.
    pub copies: FxHashMap<ValueId, usize>,
    /// Those that the program fixes.
    pub layouts: FxHashMap<ValueId, Layout>,
    /// Copies of arguments in another layout, which therefore share memory with no argument or result.
    pub relaid: FxHashSet<ValueId>,
    /// Sends and receives of the original, with the bytes of one chip's shards where those are not the whole.
    pub link_bytes: Vec<(OpId, u64)>,
    /// Of the kernels that state theirs.
    pub costs: FxHashMap<OpId, Cost>,
    /// Whether it is the device code of an edge chip.
    pub is_edge: bool,
    /// The weights that such a chip has no room for.
    pub streamed: FxHashSet<ValueId>,
    /// `None` if known only at run time.
    sizes: SecondaryMap<ValueId, Option<u64>>,
}

impl Local {
    pub(crate) fn of_device(source: &Module, program: &Program, chip: &Chip) -> Result<Self> {
        let per_chip = tandem_sharding::per_chip(source, program.region)?;
        let mut local = Lowering::new(source, &per_chip, Side::Device).program(program);
        local.is_edge = is_edge(chip);
        if !local.is_edge {
            narrow::narrow(&mut local, chip);
            relayout::mark_copies(&mut local, chip);
        }
        local.drop_identities();
        local.measure(|local, value| match local.is_weights(value) {
            true => Some(0),
            false => chip.padded_bytes_in(local.module.ty(value), local.layouts.get(&value).copied()),
        });
        Ok(local)
    }

    /// A function of the host, whose tensors are whole and unpadded. Clusters and calls are not entered.
    pub(crate) fn of_host(source: &Module, region: RegionId) -> Self {
        let mut local = Lowering::new(source, &PerChip::default(), Side::Host).program(&Program::of_host(region));
        local.drop_identities();
        local.measure(|local, value| Some(local.module.ty(value).bytes()? as u64));
        local
    }

    /// What a value takes in memory, or 0 if that is not known.
    pub(crate) fn bytes(&self, value: ValueId) -> u64 {
        self.sizes[value].unwrap_or(0)
    }

    /// Whether a value is a constant of an edge chip. Those are counted apart, and get the memory that is left.
    pub(crate) fn is_weights(&self, value: ValueId) -> bool {
        self.is_edge && self.module.constant(value).is_some_and(|literal| !literal.is_splat())
    }

    /// Those that are stretches of the program.
    pub(crate) fn regions(&self) -> Vec<RegionId> {
        let (module, mut regions) = (&self.module, vec![self.body]);
        module.walk(self.body, &mut |op| {
            regions.extend(module[op].regions.iter().filter(|_| module[op].kind.is_control_flow()))
        });
        regions
    }

    pub(crate) fn has_size(&self, value: ValueId) -> bool {
        self.sizes[value].is_some()
    }

    /// Whether a value must be in memory in a layout of its own.
    pub(crate) fn has_own_layout(&self, value: ValueId) -> bool {
        self.layouts.contains_key(&value) || self.relaid.contains(&value)
    }

    fn measure(&mut self, size: impl Fn(&Self, ValueId) -> Option<u64>) {
        for value in (0..self.module.value_count()).map(ValueId::new) {
            self.sizes[value] = size(self, value);
        }
    }

    /// Has the readers of a conversion that changes nothing read its operand.
    fn drop_identities(&mut self) {
        let (module, mut aliases) = (&self.module, Aliases::default());
        module.walk(self.body, &mut |op| {
            if let (OpKind::Convert, &[from], &[to]) =
                (&module[op].kind, &module[op].operands[..], &module[op].results[..])
                && module.ty(from) == module.ty(to)
                && !self.has_own_layout(to)
            {
                aliases.set(to, from);
            }
        });
        aliases.apply(&mut self.module, self.body);
    }
}

/// How often each value is read, within a region and by its end.
pub(crate) fn count_uses(module: &Module, region: RegionId, uses: &mut FxHashMap<ValueId, usize>) {
    for op in module[region].ops.iter().map(|&op| &module[op]) {
        op.operands.iter().for_each(|&value| *uses.entry(value).or_default() += 1);
        op.regions.iter().for_each(|&inner| count_uses(module, inner, uses));
    }
    module[region].results.iter().for_each(|&value| *uses.entry(value).or_default() += 1);
}

/// Whether a value is a constant or a broadcast with the same number everywhere.
pub(crate) fn is_uniform(module: &Module, value: ValueId) -> bool {
    module.producer(value).is_some_and(|op| match &module[op].kind {
        OpKind::Constant(literal) => literal.is_splat(),
        OpKind::BroadcastInDim { .. } => module.ty(module[op].operands[0]).dims() == Some(&[]),
        _ => false,
    })
}
