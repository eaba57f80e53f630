//! The collectives that a program has of its own, as axes of the mesh.

use tandem_ir::op::{Collective, CollectiveKind, Mesh, Span};

use super::Kind;

impl Kind {
    /// What a written collective is costed as.
    pub fn of(collective: &Collective) -> Self {
        match collective.kind {
            CollectiveKind::AllGather { .. } => Kind::AllGather,
            CollectiveKind::AllReduce | CollectiveKind::Reduce => Kind::AllReduce,
            CollectiveKind::ReduceScatter { .. } => Kind::ReduceScatter,
            CollectiveKind::AllToAll { .. } => Kind::AllToAll,
            CollectiveKind::Broadcast | CollectiveKind::Permute => Kind::Permute,
        }
    }
}

/// The axes along which the members of a group differ. A group that takes only some of an axis gets that part.
pub(super) fn spans(collective: &Collective, mesh: &Mesh) -> Vec<Span> {
    let along = |axis: Span| {
        let position = |&device: &i64| axis.position(mesh.place_of(device as usize));
        if collective.kind == CollectiveKind::Permute {
            let crosses = |pair: &Vec<i64>| position(&pair[0]) != position(&pair[1]);
            return collective.groups.iter().any(crosses).then_some(axis);
        }
        let mut positions: Vec<_> = collective.groups.first()?.iter().map(position).collect();
        positions.sort_unstable();
        positions.dedup();
        let step = positions.get(1)? - positions[0];
        Some(Span { size: positions.len(), stride: axis.stride * step, ..axis })
    };
    (0..mesh.axes.len()).map(|axis| mesh.whole_axis(axis)).filter_map(along).collect()
}
