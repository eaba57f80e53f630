//! All the parameters and results of a program, and the memory that they take.

use tandem::{Chip, Options, Program, Result};
use tandem_jax::Signature;
use tandem_pipeline::Estimate;
use tandem_tpu::Work;

use crate::memory::MemoryKind;
use crate::slot::{self, Grid, Slot};

pub(crate) struct Boundary {
    pub parameters: Vec<Slot>,
    pub results: Vec<Slot>,
    /// For each result, the parameter that is donated to it.
    pub donors: Vec<Option<usize>>,
}

/// What a program needs of one kind of memory, in bytes for each device.
#[derive(Clone, Copy, Debug)]
pub struct MemoryNeeds {
    pub arguments: u64,
    pub results: u64,
    /// Of the results, what is in the memory of donated arguments.
    pub aliased: u64,
    pub temporary: u64,
}

impl MemoryNeeds {
    pub(crate) fn beyond_arguments(&self) -> u64 {
        self.results - self.aliased + self.temporary
    }

    pub fn peak(&self) -> u64 {
        self.arguments + self.beyond_arguments()
    }
}

/// What JAX's `memory_analysis` and `cost_analysis` give. All of it is modelled, and for one chip.
pub struct Analysis {
    pub chip: MemoryNeeds,
    pub host: MemoryNeeds,
    pub work: Work,
}

impl Analysis {
    /// As the plugin would give it, had it compiled the program for so many devices.
    pub fn of(program: Program, options: &Options, devices: usize) -> Result<Self> {
        let signature = tandem_pipeline::internals::jax_signature(&program)?;
        let boundary = Boundary::new(&signature, Grid { replicas: 1, partitions: devices }, &options.chip)?;
        Ok(boundary.analysis(&tandem_pipeline::estimate(program, options)?))
    }
}

impl Boundary {
    pub(crate) fn new(signature: &Signature, grid: Grid, chip: &Chip) -> Result<Self> {
        let origin = format!("made by {}", signature.name).into();
        let slots =
            |ports: &[_]| -> Result<Vec<_>> { ports.iter().map(|port| Slot::new(port, grid, &origin, chip)).collect() };
        let (parameters, results) = (slots(&signature.parameters)?, slots(&signature.results)?);
        Ok(Self { donors: slot::donors(&signature.parameters, &parameters, &results)?, parameters, results })
    }

    pub(crate) fn analysis(&self, estimate: &Estimate) -> Analysis {
        Analysis {
            chip: self.on_chip(estimate.footprint.temporary_bytes()),
            host: MemoryNeeds {
                temporary: estimate.footprint.host_temporary_bytes,
                ..self.buffers(|slot| slot.memory != MemoryKind::Device)
            },
            work: estimate.work,
        }
    }

    pub(crate) fn on_chip(&self, temporary: u64) -> MemoryNeeds {
        MemoryNeeds { temporary, ..self.buffers(|slot| slot.memory == MemoryKind::Device) }
    }

    fn buffers(&self, counts: fn(&Slot) -> bool) -> MemoryNeeds {
        let bytes = |slot: &Slot| if counts(slot) { slot.bytes() } else { 0 };
        let aliased = self.results.iter().zip(&self.donors).filter(|(_, donor)| donor.is_some());
        MemoryNeeds {
            arguments: self.parameters.iter().map(bytes).sum(),
            results: self.results.iter().map(bytes).sum(),
            aliased: aliased.map(|(result, _)| bytes(result)).sum(),
            temporary: 0,
        }
    }
}
