//! A sharding with its names looked up, and without axes of size 1.

use tandem_ir::op::{AxisRef, DimensionSharding, Mesh, Sharding, Span, SubAxis};
use tandem_ir::{Module, Type};

use crate::spans::{self, Spans};

/// Meshes that differ only in their names have the same id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct MeshId(usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tiling {
    pub mesh: MeshId,
    pub dimensions: Vec<Cut>,
    pub replicated: Spans,
    pub unreduced: Spans,
}

/// How one dimension is divided.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Cut {
    pub spans: Spans,
    pub is_open: bool,
    pub priority: usize,
}

impl Tiling {
    /// Every device has the whole, until propagation finds better.
    pub fn open(mesh: MeshId, rank: usize) -> Self {
        let dimensions = vec![Cut { is_open: true, ..Cut::default() }; rank];
        Self { mesh, dimensions, replicated: Spans::new(), unreduced: Spans::new() }
    }

    pub fn closed(mut self) -> Self {
        self.dimensions.iter_mut().for_each(|cut| cut.is_open = false);
        self
    }

    pub fn shards(&self) -> usize {
        self.dimensions.iter().map(|cut| Span::shards(&cut.spans)).product()
    }
}

pub(crate) struct Meshes<'m> {
    module: &'m Module,
    all: Vec<&'m Mesh>,
}

impl<'m> Meshes<'m> {
    pub fn of(module: &'m Module) -> Self {
        Self { module, all: module.meshes().collect() }
    }

    pub fn get(&self, id: MeshId) -> &'m Mesh {
        self.all[id.0]
    }

    pub fn id(&self, mesh: &Mesh) -> MeshId {
        let is_equal = |other: &&Mesh| other.axes == mesh.axes && other.device_ids == mesh.device_ids;
        MeshId(self.all.iter().position(is_equal).expect("it is one of the module's meshes"))
    }

    /// The first with the most devices, if that is more than one.
    pub fn largest(&self) -> Option<MeshId> {
        let largest = self.all.iter().rev().max_by_key(|mesh| mesh.devices())?;
        (largest.devices() > 1).then(|| self.id(largest))
    }

    /// The mesh that all these use. A mesh with neither axes nor devices goes with any other.
    pub fn common<'t>(&self, tilings: impl Iterator<Item = &'t Tiling>) -> Option<MeshId> {
        let is_empty = |mesh: &Mesh| mesh.axes.is_empty() && mesh.device_ids.is_empty();
        let mut ids = tilings.map(|tiling| tiling.mesh).filter(|&id| !is_empty(self.get(id)));
        let first = ids.next()?;
        ids.all(|id| id == first).then_some(first)
    }

    /// An error says why a value of this type cannot have the sharding.
    pub fn tiling(&self, sharding: &Sharding, ty: &Type) -> Result<Tiling, String> {
        let mesh = sharding.check(self.module, ty)?;
        let resolve = |axes: &[AxisRef]| {
            let mut resolved = Spans::new();
            let cutting = axes.iter().filter_map(|axis| mesh.span(axis)).filter(|span| span.size > 1);
            cutting.for_each(|span| spans::push(&mut resolved, span));
            resolved
        };
        let cut = |dimension: &DimensionSharding| Cut {
            spans: resolve(&dimension.axes),
            is_open: dimension.is_open,
            priority: dimension.priority.unwrap_or(0),
        };
        let mut dimensions: Vec<Cut> = sharding.dimensions.iter().map(cut).collect();
        dimensions.resize(rank(ty), Cut::default());
        let (replicated, unreduced) = (resolve(&sharding.replicated), resolve(&sharding.unreduced));
        Ok(Tiling { mesh: self.id(mesh), dimensions, replicated, unreduced })
    }

    /// Leaves out what only steers propagation, but for which dimensions are open.
    pub fn sharding(&self, tiling: &Tiling) -> Sharding {
        let mesh = self.get(tiling.mesh);
        let axis = |&span: &Span| {
            let whole = mesh.whole_axis(span.axis);
            let part = SubAxis { pre_size: whole.extent() / span.extent(), size: span.size };
            AxisRef { name: mesh.axes[span.axis].0.clone(), part: (span != whole).then_some(part) }
        };
        let dimension = |cut: &Cut| DimensionSharding {
            axes: cut.spans.iter().map(axis).collect(),
            is_open: cut.is_open,
            priority: None,
        };
        Sharding {
            mesh: mesh.name.clone(),
            dimensions: tiling.dimensions.iter().map(dimension).collect(),
            replicated: Vec::new(),
            unreduced: tiling.unreduced.iter().map(axis).collect(),
        }
    }
}

/// What is not a ranked tensor has none, and is never cut.
pub(crate) fn dims(ty: &Type) -> &[usize] {
    ty.dims().unwrap_or_default()
}

pub(crate) fn rank(ty: &Type) -> usize {
    dims(ty).len()
}
