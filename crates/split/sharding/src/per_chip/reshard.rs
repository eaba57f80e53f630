//! The collectives that take a tensor from one sharding to another.
//!
//! | An axis goes from | to | by |
//! |---|---|---|
//! | nothing | a dimension | each chip keeping its part |
//! | partial sums | a dimension | reduce-scatter |
//! | partial sums | nothing | all-reduce |
//! | a dimension | another | all-to-all |
//! | a dimension | nothing | all-gather |
//!
//! They run in that order, which keeps the tensor small for as long as it can be.

use tandem_ir::op::{Mesh, Span};
use tandem_ir::{DYNAMIC, TensorType, Type, TypeKind};

use super::{At, Axis, Collective, Kind};
use crate::tiling::Tiling;

/// A sharding by axes that can be compared across meshes.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Spread {
    pub dimensions: Vec<Vec<Axis>>,
    pub unreduced: Vec<Axis>,
}

impl Axis {
    pub(super) fn of(mesh: &Mesh, spans: &[Span]) -> Vec<Self> {
        let axis = |span: &Span| Self { name: mesh.axes[span.axis].0.clone(), size: span.size, stride: span.stride };
        spans.iter().map(axis).collect()
    }

    /// Whether they join the same chips, whatever their meshes call them.
    fn is(&self, other: &Self) -> bool {
        (self.size, self.stride) == (other.size, other.stride)
    }

    /// Its parts between these strides, major first. The strides are sorted.
    fn divided(&self, strides: &[usize]) -> Vec<Self> {
        let (mut parts, mut extent) = (Vec::new(), self.stride * self.size);
        for &stride in strides.iter().rev() {
            if stride < extent && extent.is_multiple_of(stride) && stride.is_multiple_of(self.stride) {
                parts.push(Self { name: self.name.clone(), size: extent / stride, stride });
                extent = stride;
            }
        }
        parts
    }
}

pub(super) fn chips(axes: &[Axis]) -> usize {
    axes.iter().map(|axis| axis.size).product()
}

impl Spread {
    pub fn whole(rank: usize) -> Self {
        Self { dimensions: vec![Vec::new(); rank], unreduced: Vec::new() }
    }

    pub fn new(mesh: &Mesh, tiling: &Tiling) -> Self {
        let dimensions = tiling.dimensions.iter().map(|cut| Axis::of(mesh, &cut.spans)).collect();
        Self { dimensions, unreduced: Axis::of(mesh, &tiling.unreduced) }
    }

    pub fn is_cut(&self) -> bool {
        self.dimensions.iter().any(|axes| !axes.is_empty())
    }

    /// How many different shards or terms the chips hold.
    pub fn parts(&self) -> usize {
        self.axes().map(|axis| axis.size).product()
    }

    pub fn shard(&self, whole: &Type) -> Type {
        let (Some(tensor), Some(dims), true) = (whole.as_tensor(), whole.dims(), self.is_cut()) else {
            return whole.clone();
        };
        let cut = |(&size, axes): (&usize, &Vec<Axis>)| if size == DYNAMIC { size } else { size.div_ceil(chips(axes)) };
        let shape = Some(dims.iter().zip(&self.dimensions).map(cut).collect());
        Type::new(TypeKind::Tensor(TensorType { shape, ..tensor.clone() }))
    }

    fn axes(&self) -> impl Iterator<Item = &Axis> {
        self.dimensions.iter().flatten().chain(&self.unreduced)
    }

    fn those(&self, test: impl Fn(&Axis) -> bool) -> Vec<Axis> {
        self.axes().filter(|axis| test(axis)).cloned().collect()
    }

    fn divided(&self, strides: &[usize]) -> Self {
        let divide = |axes: &Vec<Axis>| axes.iter().flat_map(|axis| axis.divided(strides)).collect();
        Self { dimensions: self.dimensions.iter().map(divide).collect(), unreduced: divide(&self.unreduced) }
    }

    fn dimension_of(&self, axis: &Axis) -> Option<usize> {
        self.dimensions.iter().position(|axes| axes.iter().any(|other| other.is(axis)))
    }

    fn is_unreduced(&self, axis: &Axis) -> bool {
        self.unreduced.iter().any(|other| other.is(axis))
    }
}

/// `whole` is the type of the tensor before it is cut.
pub(super) fn reshard(whole: &Type, from: &Spread, to: &Spread, at: At) -> Vec<Collective> {
    if from == to {
        return Vec::new();
    }
    // With both divided at the same places, any two axes are the same or apart.
    let mut strides: Vec<_> = from.axes().chain(to.axes()).flat_map(|it| [it.stride, it.stride * it.size]).collect();
    strides.sort_unstable();
    let (from, to) = (from.divided(&strides), to.divided(&strides));
    let mut route = Route { whole, at, now: from.clone(), to: &to, collectives: Vec::new() };

    let is_cut = |spread: &Spread, axis: &Axis| spread.dimension_of(axis).is_some();
    let has_same_shards = from.dimensions.iter().zip(&to.dimensions).all(|(a, b)| chips(a) == chips(b));
    if has_same_shards && from.unreduced.iter().all(|axis| !is_cut(&to, axis)) {
        route.go(Kind::AllReduce, from.those(|it| from.is_unreduced(it) && !to.is_unreduced(it)));
        route.trade_places(&from);
        return route.collectives;
    }
    route.place(&to.those(|it| is_cut(&to, it) && !is_cut(&from, it) && !from.is_unreduced(it)));
    route.go(Kind::ReduceScatter, from.those(|it| from.is_unreduced(it) && is_cut(&to, it)));
    route.go(Kind::AllReduce, from.those(|it| from.is_unreduced(it) && !is_cut(&to, it) && !to.is_unreduced(it)));
    let changes_dimension =
        |it: &Axis| is_cut(&from, it) && is_cut(&to, it) && from.dimension_of(it) != to.dimension_of(it);
    route.go(Kind::AllToAll, from.those(changes_dimension));
    route.go(Kind::AllGather, from.those(|it| is_cut(&from, it) && !is_cut(&to, it)));
    route.collectives
}

struct Route<'a> {
    whole: &'a Type,
    at: At,
    now: Spread,
    to: &'a Spread,
    collectives: Vec<Collective>,
}

impl Route<'_> {
    /// Puts some axes in the dimensions where they belong, if any.
    fn place(&mut self, axes: &[Axis]) {
        for axis in axes {
            self.now.dimensions.iter_mut().for_each(|cut| cut.retain(|other| !other.is(axis)));
            if let Some(dimension) = self.to.dimension_of(axis) {
                self.now.dimensions[dimension].push(axis.clone());
            }
        }
    }

    fn go(&mut self, kind: Kind, axes: Vec<Axis>) {
        if axes.is_empty() {
            return;
        }
        let input = self.now.shard(self.whole);
        if kind != Kind::Permute {
            self.place(&axes);
        }
        self.collectives.push(Collective { kind, axes, at: self.at, input, output: self.now.shard(self.whole) });
    }

    /// The shards are right as they are, but perhaps on the wrong chips.
    fn trade_places(&mut self, from: &Spread) {
        let mut axes: Vec<Axis> = Vec::new();
        for (before, after) in from.dimensions.iter().zip(&self.to.dimensions) {
            let same = before.iter().zip(after).take_while(|(a, b)| a.is(b)).count();
            for axis in before[same..].iter().chain(&after[same..]) {
                if !axes.iter().any(|other| other.is(axis)) {
                    axes.push(axis.clone());
                }
            }
        }
        self.go(Kind::Permute, axes);
    }
}
