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
        let (kind, [width, height, _]) = (kind_of(chip), tandem_tpu::grid(chip, count));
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

/// What JAX calls such a chip.
fn kind_of(chip: &Chip) -> &'static str {
    let generation = chip.figures().iter().find(|figure| figure.name == "generation").map(|figure| figure.value as u32);
    match generation {
        _ if chip.name() == "v5p" => "TPU v5p",
        Some(..=4) => "TPU v4",
        Some(5) | None => "TPU v5 lite",
        Some(6) => "TPU v6 lite",
        Some(7..) => "TPU7x",
    }
}
