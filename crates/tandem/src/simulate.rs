//! The test simulator, for users' own tests.

use tandem_pipeline::Executable;

use crate::buffer::canonical;
use crate::{Host, Options, Program, Result, SimOptions, Simulation, Tensor};

/// Runs the real halves on this thread, in virtual time, under seeded schedules and faults.
///
/// `hosts` makes the host functions afresh for each run; what the program prints is dropped. Each seed must give the
/// fault-free run's results, or end with a fatal fault's error on every half. The first that does not is the
/// [`Simulation::failure`], which [`Simulation::into_result`] turns into an error.
pub fn simulate<'h>(
    program: Program,
    options: &Options,
    arguments: &[Tensor],
    sim: &SimOptions,
    mut hosts: impl FnMut() -> Host<'h>,
) -> Result<Simulation> {
    let mut options = options.clone();
    (options.whole, options.threads) = (false, 1);
    let prepared = Executable::new(program, &options)?.prepare(arguments)?;
    let arguments: Vec<_> = arguments.iter().cloned().map(canonical).collect();
    tandem_sim::simulate(&prepared, &arguments, sim, &mut hosts)
}
