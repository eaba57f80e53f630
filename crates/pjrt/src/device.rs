//! One simulated chip, and where it sits among the others.

use std::sync::Arc;

use tandem::Chip;

use crate::memory::{Memory, MemoryKind};

pub(crate) struct Device {
    pub id: usize,
    /// As a real one gives it, since JAX and its libraries choose meshes and kernels by it.
    pub kind: &'static str,
    pub coordinates: [i64; 3],
    pub text: String,
    pub short_text: String,
    /// By [`MemoryKind`].
    pub memories: [&'static Memory; 3],
}

impl Device {
    /// The client's buffers point at devices for as long as they like, so devices are never freed.
    pub(crate) fn all(count: usize, chip: &Chip, capacity: Option<u64>) -> Vec<&'static Self> {
        let (kind, dimensions) = family(chip);
        let [width, height, _] = grid(count, dimensions);
        let chip = Arc::new(chip.clone());
        let device = |id: usize| {
            let [x, y, z] = [id % width, id / width % height, id / width / height].map(|position| position as i64);
            let text = format!("TpuDevice(id={id}, process_index=0, coords=({x},{y},{z}), core_on_chip=0)");
            let short_text = format!("TPU_{id}(process=0,({x},{y},{z},0))");
            let memories = MemoryKind::ALL.map(|kind| {
                let capacity = capacity.filter(|_| kind == MemoryKind::Device);
                &*Box::leak(Box::new(Memory::new(id, kind, chip.clone(), capacity)))
            });
            let device = &*Box::leak(Box::new(Self { id, kind, coordinates: [x, y, z], text, short_text, memories }));
            for memory in memories {
                memory.device.get_or_init(|| device);
            }
            device
        };
        (0..count).map(device).collect()
    }

    pub(crate) fn memory(&self, kind: MemoryKind) -> &'static Memory {
        self.memories[kind as usize]
    }
}

/// What JAX calls such a chip, and the dimensions of the grid that they are wired in.
fn family(chip: &Chip) -> (&'static str, usize) {
    let generation = chip.figures().iter().find(|figure| figure.name == "generation").map(|figure| figure.value as u32);
    match generation {
        _ if chip.name() == "v5p" => ("TPU v5p", 3),
        Some(..=4) => ("TPU v4", 3),
        Some(5) | None => ("TPU v5 lite", 2),
        Some(6) => ("TPU v6 lite", 2),
        Some(7..) => ("TPU7x", 3),
    }
}

/// The sides of the most compact grid of so many chips: eight are 2 by 4, or 2 by 2 by 2.
fn grid(count: usize, dimensions: usize) -> [usize; 3] {
    let mut sides = [1; 3];
    let mut left = count;
    let mut filled = 0;
    for remaining in (1..=dimensions as u32).rev() {
        let is_side = |side: &usize| left.is_multiple_of(*side) && side.pow(remaining) <= left;
        let side = (1..=left).rfind(is_side).unwrap_or(1);
        if side > 1 {
            sides[filled] = side;
            filled += 1;
            left /= side;
        }
    }
    sides
}

#[cfg(test)]
mod tests {
    use super::grid;

    #[test]
    fn grids_are_those_of_real_slices() {
        assert_eq!(
            [1, 2, 4, 8, 16, 256].map(|n| grid(n, 2)),
            [[1, 1, 1], [2, 1, 1], [2, 2, 1], [2, 4, 1], [4, 4, 1], [16, 16, 1]]
        );
        assert_eq!([4, 8, 16, 64, 7].map(|n| grid(n, 3)), [[2, 2, 1], [2, 2, 2], [2, 2, 4], [4, 4, 4], [7, 1, 1]]);
    }
}
