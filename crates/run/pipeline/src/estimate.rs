//! What a program would need of the simulated chip, from its text alone.

use tandem_ir::Result;
use tandem_tpu::{Chip, Costs, Footprint, Work};

use crate::{Options, Program, core_halves};

/// Modelled figures of the device half, for one chip.
#[derive(Clone, Debug)]
pub struct Estimate {
    pub footprint: Footprint,
    pub work: Work,
    chip: Chip,
}

impl Estimate {
    /// Fails, as a run would, if the chip clearly has too little memory.
    pub fn require_fit(&self) -> Result<()> {
        self.footprint.require_fit(&self.chip)
    }
}

/// Splits the program and models its device half. Nothing is compiled, run or allocated, so any size will do.
pub fn estimate(program: Program, options: &Options) -> Result<Estimate> {
    let types: Vec<_> =
        program.parameters()?.into_iter().map(|parameter| parameter.usual.unwrap_or(parameter.ty)).collect();
    let mut halves = core_halves(program.split(options)?.halves, &types)?;
    let Costs { footprint, work, .. } = tandem_tpu::model_time(&mut halves, &options.chip)?;
    Ok(Estimate { footprint, work, chip: options.chip.clone() })
}
