//! What one chip holds, computes on and exchanges, once every value has its sharding.
//!
//! An op runs with one choice of axes for each of its factors (`choose`). Its operands are brought to that choice, and
//! its results from it, by collectives (`reshard`).

mod choose;
mod halo;
mod plan;
mod reshard;
mod written;

use std::fmt;

use rustc_hash::FxHashMap;
use tandem_ir::op::Mesh;
use tandem_ir::{Diagnostic, Function, Module, OpId, RegionId, Result, Symbol, Type, ValueId};

use crate::propagate::propagate;
use crate::tiling::Meshes;
use reshard::Spread;

/// An axis of the mesh, or a part of one, which has the name of the whole.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    pub name: Symbol,
    pub size: usize,
    /// How far apart neighbours along it are, in the mesh's row-major order.
    pub stride: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    AllGather,
    AllReduce,
    ReduceScatter,
    AllToAll,
    Permute,
}

/// What a collective works on, in the order in which they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum At {
    /// It comes before the op.
    Operand(usize),
    /// The op is the collective.
    Itself,
    /// It comes after the op, or at the end of the region.
    Result(usize),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Collective {
    pub kind: Kind,
    /// There is at least one, and none has the size 1.
    pub axes: Vec<Axis>,
    pub at: At,
    /// What one chip has before it, and after.
    pub input: Type,
    pub output: Type,
}

#[derive(Debug, Default)]
pub struct PerChip {
    mesh: Option<Mesh>,
    /// Of the values that are cut, each with the number of different parts that the chips hold.
    values: FxHashMap<ValueId, (Spread, usize)>,
    /// Where an op computes on another type than its operand or result has.
    computed: FxHashMap<(OpId, At), Type>,
    of_ops: FxHashMap<OpId, Vec<Collective>>,
    on_exit: FxHashMap<RegionId, Vec<Collective>>,
}

/// For a device program: the body of a function, or of a cluster in one.
///
/// A function with several calls gets the answers for its last, so calls are best inlined first.
pub fn per_chip(module: &Module, region: RegionId) -> Result<PerChip> {
    let meshes = Meshes::of(module);
    let Some(mesh) = meshes.largest() else { return Ok(PerChip::default()) };
    let function = owner(module, region).ok_or_else(|| Diagnostic::internal("a device program is in no function"))?;
    let mut per_chip = PerChip { mesh: Some(meshes.get(mesh).clone()), ..PerChip::default() };
    per_chip.fill(module, &propagate(module, function)?);
    if let Some(last) = per_chip.on_exit.remove(&function.body) {
        per_chip.on_exit.insert(region, last);
    }
    Ok(per_chip)
}

fn owner(module: &Module, region: RegionId) -> Option<&Function> {
    let holds_it = |function: &&Function| {
        let mut found = false;
        module.walk(function.body, &mut |op| found |= module[op].regions.contains(&region));
        found
    };
    let functions = || module.functions().iter();
    functions().find(|function| function.body == region).or_else(|| functions().find(holds_it))
}

impl PerChip {
    pub fn chips(&self) -> usize {
        self.mesh.as_ref().map_or(1, Mesh::devices)
    }

    /// The first mesh with the most chips, if that is more than one.
    pub fn mesh(&self) -> Option<&Mesh> {
        self.mesh.as_ref()
    }

    /// The type of one chip's shard. A size that the axes do not divide is rounded up.
    pub fn ty(&self, module: &Module, value: ValueId) -> Type {
        let whole = module.ty(value);
        self.values.get(&value).map_or_else(|| whole.clone(), |(spread, _)| spread.shard(whole))
    }

    /// For each dimension, the axes that cut it, major first. It is empty if none does. Manual axes are not listed.
    pub fn sharding(&self, value: ValueId) -> &[Vec<Axis>] {
        self.values.get(&value).filter(|(spread, _)| spread.is_cut()).map_or(&[], |(spread, _)| &spread.dimensions)
    }

    /// How many chips hold the same shard. The shards of a manual computation count as different.
    pub fn copies(&self, value: ValueId) -> usize {
        (self.chips() / self.values.get(&value).map_or(1, |&(_, parts)| parts)).max(1)
    }

    /// What the op computes on, after any collectives on that operand.
    pub fn operand_ty(&self, module: &Module, op: OpId, index: usize) -> Type {
        let computed = self.computed.get(&(op, At::Operand(index))).cloned();
        computed.unwrap_or_else(|| self.ty(module, module[op].operands[index]))
    }

    /// What the op computes, before any collectives on that result.
    pub fn result_ty(&self, module: &Module, op: OpId, index: usize) -> Type {
        let computed = self.computed.get(&(op, At::Result(index))).cloned();
        computed.unwrap_or_else(|| self.ty(module, module[op].results[index]))
    }

    /// In the order in which they run.
    pub fn collectives(&self, op: OpId) -> &[Collective] {
        self.of_ops.get(&op).map_or(&[], Vec::as_slice)
    }

    /// Those of them that work on one operand or result.
    pub fn collectives_at(&self, op: OpId, at: At) -> &[Collective] {
        let all = self.collectives(op);
        &all[all.partition_point(|it| it.at < at)..all.partition_point(|it| it.at <= at)]
    }

    /// Those that bring a region's results to the shardings that its loop, branch or program returns.
    pub fn collectives_on_exit(&self, region: RegionId) -> &[Collective] {
        self.on_exit.get(&region).map_or(&[], Vec::as_slice)
    }
}

impl Collective {
    /// How many chips take part in each instance of it.
    pub fn chips(&self) -> usize {
        self.axes.iter().map(|axis| axis.size).product()
    }
}

impl Kind {
    /// Whether it adds elements up, and does not only move them.
    pub fn sums(self) -> bool {
        matches!(self, Self::AllReduce | Self::ReduceScatter)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AllGather => "all-gather",
            Self::AllReduce => "all-reduce",
            Self::ReduceScatter => "reduce-scatter",
            Self::AllToAll => "all-to-all",
            Self::Permute => "permute",
        })
    }
}
