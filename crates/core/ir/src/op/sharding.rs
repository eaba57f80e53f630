//! Shardy's ops and attributes, which say how tensors are spread over a mesh.

use std::{fmt, sync::Arc};

use smallvec::SmallVec;

use super::{Mesh, Span};
use crate::{Module, Symbol, Type};

/// An axis of a mesh, or a part of one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AxisRef {
    pub name: Symbol,
    pub part: Option<SubAxis>,
}

/// The axis is read as three, of the sizes `pre_size`, `size` and whatever is left. This is the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SubAxis {
    pub pre_size: usize,
    pub size: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DimensionSharding {
    /// The axes that divide it, major first.
    pub axes: Vec<AxisRef>,
    /// Whether propagation may add more.
    pub is_open: bool,
    /// Lower numbers are propagated first, and none counts as 0.
    pub priority: Option<usize>,
}

/// How one tensor is spread over a mesh.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sharding {
    pub mesh: Symbol,
    pub dimensions: Vec<DimensionSharding>,
    /// The axes that propagation must not use.
    pub replicated: Vec<AxisRef>,
    /// The axes along which each device holds one term of a sum that has yet to be taken.
    pub unreduced: Vec<AxisRef>,
}

/// None of these changes a value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ShardingOp {
    /// The result has this sharding, and propagation passes through.
    Constraint(Arc<Sharding>),
    /// The result has this sharding, and propagation stops.
    Reshard(Arc<Sharding>),
    /// Propagation passes only in the directions that are set.
    Barrier { forward: bool, backward: bool },
    /// The operand is sharded like all others with this number. There is no result.
    Group(i64),
}

/// The region runs once for each position along the manual axes, on that position's shard of each operand.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ManualComputation {
    pub in_shardings: Vec<Sharding>,
    pub out_shardings: Vec<Sharding>,
    pub manual_axes: Vec<Symbol>,
}

/// An op's dimensions as products of factors, like the letters of an einsum: `(ij, jk) -> ik`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ShardingRule {
    pub factors: Vec<Factor>,
    /// The operands, then the results.
    pub tensors: Vec<TensorFactors>,
    pub operand_count: usize,
    /// Whether a user wrote it.
    pub is_custom: bool,
}

/// For each dimension, the indices of its factors, major first.
pub type TensorFactors = Vec<SmallVec<[usize; 2]>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Factor {
    pub size: usize,
    pub role: FactorRole,
    /// Whether propagation along it is forbidden.
    pub is_blocked: bool,
}

/// What it takes to compute an op with this factor sharded, from the cheapest to the dearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum FactorRole {
    /// Nothing.
    PassThrough,
    /// The shards' results are combined.
    Reduction,
    /// Neighbouring shards trade elements.
    Permutation,
    /// It cannot be done, so the operands are gathered.
    NeedReplication,
}

impl From<Symbol> for AxisRef {
    fn from(name: Symbol) -> Self {
        Self { name, part: None }
    }
}

impl fmt::Display for AxisRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.name)?;
        self.part.iter().try_for_each(|part| write!(f, ":({}){}", part.pre_size, part.size))
    }
}

impl Sharding {
    /// On an op, or a function's argument or result: what the program states.
    pub const STATED: &str = "sdy.sharding";
    /// In the same places: what propagation found in the whole program. It is never saved.
    pub const FOUND: &str = "tandem.sharding";

    /// Of a scalar or a token, which every device has whole.
    pub fn of_scalar(mesh: &Symbol) -> Self {
        Self { mesh: mesh.clone(), ..Self::default() }
    }

    /// Its mesh, or why a value of this type cannot have it.
    pub fn check<'m>(&self, module: &'m Module, ty: &Type) -> Result<&'m Mesh, String> {
        let undefined = || format!("the mesh @{} is not defined", self.mesh.escape_debug());
        let mesh = module.mesh(&self.mesh).ok_or_else(undefined)?;
        let (rank, count) = (ty.dims().map_or(0, <[_]>::len), self.dimensions.len());
        // On one device there is nothing to say about the dimensions.
        if count != rank && !(mesh.is_one_device() && count == 0) {
            return Err(format!("expected a sharding of {rank} dimensions for {ty}, found one of {count}"));
        }
        let cutting = self.dimensions.iter().flat_map(|dimension| &dimension.axes);
        mesh.spans(cutting.chain(&self.replicated).chain(&self.unreduced))?;
        Ok(mesh)
    }
}

impl ShardingOp {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Constraint(_) => "sdy.sharding_constraint",
            Self::Reshard(_) => "sdy.reshard",
            Self::Barrier { .. } => "sdy.propagation_barrier",
            Self::Group(_) => "sdy.sharding_group",
        }
    }

    /// Of the result.
    pub fn sharding(&self) -> Option<&Arc<Sharding>> {
        match self {
            Self::Constraint(sharding) | Self::Reshard(sharding) => Some(sharding),
            Self::Barrier { .. } | Self::Group(_) => None,
        }
    }
}

impl ShardingRule {
    pub const ATTRIBUTE: &str = "sdy.sharding_rule";
}

impl ManualComputation {
    /// Known only if there is an operand or a result.
    pub fn mesh(&self) -> Option<&Symbol> {
        self.in_shardings.iter().chain(&self.out_shardings).next().map(|sharding| &sharding.mesh)
    }

    /// The manual ones among these axes. Along any other, the region sees a value whole and summed.
    pub fn manual<'a>(&'a self, axes: &'a [AxisRef]) -> impl Iterator<Item = &'a AxisRef> {
        axes.iter().filter(|axis| self.manual_axes.contains(&axis.name))
    }

    /// Like [`Self::manual`], but without those of size 1.
    pub fn spans(&self, mesh: &Mesh, axes: &[AxisRef]) -> Vec<Span> {
        self.manual(axes).filter_map(|axis| mesh.span(axis)).filter(|span| span.size > 1).collect()
    }

    /// Into how many shards the manual axes cut a dimension.
    pub fn shards(&self, mesh: &Mesh, dimension: &DimensionSharding) -> usize {
        self.spans(mesh, &dimension.axes).iter().fold(1, |count, span| count.saturating_mul(span.size))
    }
}

impl Module {
    pub fn meshes(&self) -> impl Iterator<Item = &Mesh> {
        self.globals.iter().filter_map(|&op| match &self[op].kind {
            super::OpKind::Mesh(mesh) => Some(&**mesh),
            _ => None,
        })
    }

    pub fn mesh(&self, name: &str) -> Option<&Mesh> {
        self.meshes().find(|mesh| *mesh.name == *name)
    }

    /// The mesh that its shardings name. Without any, the first mesh that has all its manual axes.
    pub fn mesh_of(&self, manual: &ManualComputation) -> Option<&Mesh> {
        match manual.mesh() {
            Some(name) => self.mesh(name),
            None => self.meshes().find(|mesh| manual.manual_axes.iter().all(|axis| mesh.axis(axis).is_some())),
        }
    }
}
