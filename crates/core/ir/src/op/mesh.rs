//! Devices as a grid, and arithmetic on its axes.

use super::AxisRef;
use crate::Symbol;

/// Devices as a grid. A *place* numbers its points row-major.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mesh {
    pub name: Symbol,
    pub axes: Vec<(Symbol, usize)>,
    /// The device at each place. If empty, each device is at the place with its number.
    pub device_ids: Vec<i64>,
}

/// An axis of a mesh, or a part of one: `size` places that lie `stride` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    /// An index into [`Mesh::axes`].
    pub axis: usize,
    pub size: usize,
    pub stride: usize,
}

impl Mesh {
    /// Saturates.
    pub fn devices(&self) -> usize {
        self.axes.iter().fold(1, |count, (_, size)| count.saturating_mul(*size))
    }

    /// Whether it stands for one named device. Shardy calls that maximal.
    pub fn is_one_device(&self) -> bool {
        self.axes.is_empty() && !self.device_ids.is_empty()
    }

    pub fn place_of(&self, device: usize) -> usize {
        self.device_ids.iter().position(|&id| id == device as i64).unwrap_or(device)
    }

    pub fn device_at(&self, place: usize) -> i64 {
        self.device_ids.get(place).copied().unwrap_or(place as i64)
    }

    pub fn whole_axis(&self, axis: usize) -> Span {
        let stride = self.axes[axis + 1..].iter().fold(1, |stride: usize, (_, size)| stride.saturating_mul(*size));
        Span { axis, size: self.axes[axis].1, stride }
    }

    pub fn axis(&self, name: &str) -> Option<Span> {
        Some(self.whole_axis(self.axes.iter().position(|(other, _)| **other == *name)?))
    }

    /// `None` if the mesh has no such axis, or the axis no such part.
    pub fn span(&self, axis: &AxisRef) -> Option<Span> {
        let whole = self.axis(&axis.name)?;
        let Some(part) = axis.part else { return Some(whole) };
        let through = part.pre_size.checked_mul(part.size).filter(|&through| through > 0)?;
        let stride = whole.stride.saturating_mul(whole.size / through);
        whole.size.is_multiple_of(through).then_some(Span { size: part.size, stride, ..whole })
    }

    /// The spans of some axes, or what is wrong with those. They must not overlap.
    pub fn spans<'a>(&self, axes: impl IntoIterator<Item = &'a AxisRef>) -> Result<Vec<Span>, String> {
        let mut spans: Vec<Span> = Vec::new();
        for axis in axes {
            let span = self.span(axis).ok_or_else(|| format!("the mesh has no axis {axis}"))?;
            if spans.iter().any(|&other| other == span || other.clashes_with(span)) {
                return Err(format!("the axis {axis} is used twice"));
            }
            spans.push(span);
        }
        Ok(spans)
    }

    /// The groups of devices that differ only along these spans. The first span is the major one within a group.
    pub fn groups(&self, spans: &[Span]) -> Vec<Vec<i64>> {
        let mut offsets = vec![0];
        for span in spans {
            offsets = offsets.iter().flat_map(|major| (0..span.size).map(move |at| major + at * span.stride)).collect();
        }
        let firsts = (0..self.devices()).filter(|&place| spans.iter().all(|span| span.position(place) == 0));
        firsts.map(|first| offsets.iter().map(|offset| self.device_at(first + offset)).collect()).collect()
    }
}

impl Span {
    /// How far along it a place lies.
    pub fn position(self, place: usize) -> usize {
        place / self.stride % self.size
    }

    /// Which shard a place has of a dimension that these spans cut, major first.
    pub fn shard(spans: &[Self], place: usize) -> usize {
        spans.iter().fold(0, |major, span| major * span.size + span.position(place))
    }

    /// Into how many shards they cut a dimension.
    pub fn shards(spans: &[Self]) -> usize {
        spans.iter().map(|span| span.size).product()
    }

    /// The stride of whatever is next more major.
    pub fn extent(self) -> usize {
        self.stride.saturating_mul(self.size)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.axis == other.axis && self.stride < other.extent() && other.stride < self.extent()
    }

    /// Whether one way of dividing the axis into parts gives both: 6 is 2 × 3 or 3 × 2, but not both at once.
    pub fn aligns_with(self, other: Self) -> bool {
        let mut bounds = [self.stride, self.extent(), other.stride, other.extent()];
        bounds.sort_unstable();
        bounds.windows(2).all(|pair| pair[1].is_multiple_of(pair[0]))
    }

    /// Whether one tensor cannot be cut by both.
    pub fn clashes_with(self, other: Self) -> bool {
        self.overlaps(other) || !self.aligns_with(other)
    }
}
