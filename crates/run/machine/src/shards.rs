//! Cutting a tensor into the shards of a mesh, and putting it together again.

use tandem_ir::op::{ManualComputation, Mesh, Sharding, Span};
use tandem_ir::{Diagnostic, Module, OpId, Result, Shape, Tensor, limits};

/// For each dimension of a tensor, the manual axes that divide it, major first.
#[derive(Clone, Debug)]
pub(crate) struct Tiling(pub Vec<Vec<Span>>);

/// How a manual computation spreads its operands and results over devices.
#[derive(Clone, Debug)]
pub(crate) struct Spread {
    pub mesh: Mesh,
    pub operands: Vec<Tiling>,
    pub results: Vec<Tiling>,
}

impl Spread {
    pub(crate) fn new(module: &Module, op: OpId, manual: &ManualComputation) -> Result<Self> {
        let invalid = |message: String| Diagnostic::invalid(message).at(module.place(op));
        let mesh = module.mesh_of(manual);
        let mesh = mesh.ok_or_else(|| invalid(format!("no mesh has the manual axes {:?}", manual.manual_axes)))?;
        require_replicas(mesh.devices()).map_err(|error| error.at(module.place(op)))?;
        if let Some(id) = mesh.device_ids.iter().find(|&&id| !mesh.is_one_device() && id as usize >= mesh.devices()) {
            return Err(invalid(format!("the mesh @{} names device {id} of {}", mesh.name, mesh.devices())));
        }

        let tiling = |sharding: &Sharding| {
            Tiling(sharding.dimensions.iter().map(|dimension| manual.spans(mesh, &dimension.axes)).collect())
        };
        let operands: Vec<_> = manual.in_shardings.iter().map(tiling).collect();
        let results: Vec<_> = manual.out_shardings.iter().map(tiling).collect();
        let (outside, inside) = (&module[op], &module[module[op].regions[0]]);
        for (tilings, wholes, parts) in
            [(&operands, &outside.operands, &inside.arguments), (&results, &outside.results, &inside.results)]
        {
            if tilings.len() != wholes.len() || parts.len() != wholes.len() {
                return Err(invalid(format!("{} shardings are given for {} tensors", tilings.len(), wholes.len())));
            }
            for ((tiling, &whole), &part) in tilings.iter().zip(wholes).zip(parts) {
                let (whole, part) = (module.ty(whole), module.ty(part));
                let joined =
                    part.static_dims().filter(|dims| dims.len() == tiling.0.len()).map(|dims| tiling.whole(dims));
                if joined.is_none() || joined.as_deref() != whole.static_dims() || part.element() != whole.element() {
                    return Err(invalid(format!("shards of {part} do not make up {whole} on the mesh @{}", mesh.name)));
                }
            }
        }
        Ok(Self { mesh: mesh.clone(), operands, results })
    }
}

pub(crate) fn require_replicas(count: usize) -> Result<()> {
    if (1..=limits::REPLICAS).contains(&count) {
        return Ok(());
    }
    Err(Diagnostic::limit(format!("{count} replicas were asked for, but a run has 1 to {}", limits::REPLICAS)))
}

impl Tiling {
    /// How many shards lie along a dimension.
    pub(crate) fn count(&self, dimension: usize) -> usize {
        Span::shards(&self.0[dimension])
    }

    /// Which of them a place of the mesh has.
    pub(crate) fn position(&self, dimension: usize, place: usize) -> usize {
        Span::shard(&self.0[dimension], place)
    }

    fn whole(&self, part: &[usize]) -> Shape {
        part.iter().enumerate().map(|(dimension, size)| size.saturating_mul(self.count(dimension))).collect()
    }

    /// Whether no place before this one has the same shard.
    fn is_first_copy(&self, place: usize) -> bool {
        place == self.0.iter().flatten().map(|axis| axis.position(place) * axis.stride).sum::<usize>()
    }

    pub(crate) fn cut(&self, whole: &Tensor, place: usize) -> Tensor {
        let shape: Shape =
            whole.shape().iter().enumerate().map(|(dimension, size)| size / self.count(dimension)).collect();
        if *shape == *whole.shape() {
            return whole.clone();
        }
        let mut part = Tensor::zeros(whole.element(), &shape);
        let (from, to) = (whole.bytes(), part.bytes_mut());
        self.runs(&shape, whole.element().size(), place, |in_whole, in_part, len| {
            to[in_part..][..len].copy_from_slice(&from[in_whole..][..len]);
        });
        part
    }

    /// `parts` has the shard of each place, all of one type.
    pub(crate) fn assemble(&self, parts: &[&Tensor]) -> Tensor {
        let shape = self.whole(parts[0].shape());
        if *shape == *parts[0].shape() {
            return parts[0].clone();
        }
        let mut whole = Tensor::zeros(parts[0].element(), &shape);
        let to = whole.bytes_mut();
        for (place, part) in parts.iter().enumerate().filter(|&(place, _)| self.is_first_copy(place)) {
            self.runs(part.shape(), part.element().size(), place, |in_whole, in_part, len| {
                to[in_whole..][..len].copy_from_slice(&part.bytes()[in_part..][..len]);
            });
        }
        whole
    }

    /// Visits each contiguous run of a shard's bytes with its offsets in the whole and in the shard, and its length.
    fn runs(&self, part: &[usize], element_size: usize, place: usize, mut visit: impl FnMut(usize, usize, usize)) {
        let last = (0..part.len()).rfind(|&dimension| self.count(dimension) > 1).unwrap_or(0);
        let len = part[last..].iter().product::<usize>() * element_size;
        for run in 0..if len == 0 { 0 } else { part[..last].iter().product() } {
            let (mut offset, mut stride, mut rest) = (self.position(last, place) * len, self.count(last) * len, run);
            for dimension in (0..last).rev() {
                offset += (self.position(dimension, place) * part[dimension] + rest % part[dimension]) * stride;
                stride *= self.count(dimension) * part[dimension];
                rest /= part[dimension];
            }
            visit(offset, run * len, len);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_of_a_two_by_two_mesh_make_up_the_whole() {
        let (x, y) = (Span { axis: 0, size: 2, stride: 2 }, Span { axis: 1, size: 2, stride: 1 });
        let whole = Tensor::new(&[4, 4], &(0..16).collect::<Vec<i32>>());
        for (tiling, second) in [
            (Tiling(vec![vec![x], vec![y]]), vec![2, 3, 6, 7]),
            (Tiling(vec![vec![y, x], vec![]]), vec![8, 9, 10, 11]),
            (Tiling(vec![vec![], vec![x]]), vec![0, 1, 4, 5, 8, 9, 12, 13]),
        ] {
            let parts: Vec<_> = (0..4).map(|place| tiling.cut(&whole, place)).collect();
            assert_eq!(parts[1].values::<i32>(), second);
            assert_eq!(tiling.assemble(&parts.iter().collect::<Vec<_>>()), whole);
        }
    }
}
