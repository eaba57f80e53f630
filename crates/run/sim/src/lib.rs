//! Runs the real halves and their rendezvous on one thread, in virtual time, under seeded schedules and faults.
//!
//! | Part | Job |
//! |---|---|
//! | `fault`, `scenario` | What may go wrong, and all that one seed decides |
//! | `world` | One machine for each node, on virtual wires |
//! | `judge`, `shrink` | Whether a seed ended as it must, and the shortest way to one that did not |

mod fault;
mod judge;
mod scenario;
mod shrink;
mod site;
mod summary;
mod world;

pub use fault::{Fault, FaultKind};
pub use summary::{Failure, Simulation};
use tandem_driver::Host;
use tandem_ir::{Result, Tensor};
use tandem_pipeline::Prepared;

use crate::judge::{Verdict, judge};
use crate::scenario::{Scenario, Targets};
use crate::world::{Ending, Log, World};

/// Which runs to simulate. Start from `SimOptions::default()` and set fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SimOptions {
    /// A seed means the same run in any sweep, so a sweep can be cut into ranges.
    pub first_seed: u64,
    /// How many seeds to run.
    pub seeds: u64,
    pub faults: Vec<Fault>,
    /// Messages that each key's queue holds; `None` lets each seed choose.
    pub queue: Option<u32>,
    /// Keeps the trace of the first seed. That of a seed that fails is always kept.
    pub trace: bool,
}

impl Default for SimOptions {
    fn default() -> Self {
        Self { first_seed: 0, seeds: 100, faults: Vec::new(), queue: None, trace: false }
    }
}

/// A program with its inputs and host functions.
struct Subject<'s, 'h> {
    prepared: &'s Prepared,
    arguments: &'s [Tensor],
    hosts: &'s mut dyn FnMut() -> Host<'h>,
}

impl Subject<'_, '_> {
    /// Fails only if the user stops the simulation.
    fn run(&mut self, scenario: &Scenario, log: Log) -> Result<Ending> {
        let mut host = (self.hosts)().print_to(std::io::sink());
        World::new(self.prepared, scenario, &mut host, log).run(self.arguments.to_vec())
    }
}

/// Runs the program once without faults, and then once for each seed, until one does not end as it must.
///
/// `hosts` makes the host functions afresh for each run.
pub fn simulate<'h>(
    prepared: &Prepared,
    arguments: &[Tensor],
    options: &SimOptions,
    hosts: &mut dyn FnMut() -> Host<'h>,
) -> Result<Simulation> {
    let mut subject = Subject { prepared, arguments, hosts };
    let mut simulation = Simulation::new(options);
    let calm = Scenario::calm(options.first_seed, options.queue);
    let reference = subject.run(&calm, Log::Sites)?;
    if let Verdict::Wrong(error) = judge(&reference, &reference) {
        let trace = subject.run(&calm, Log::Trace)?.trace;
        simulation.fail(&calm, error.note("this happens without faults, on the plainest schedule"), trace);
        return Ok(simulation);
    }
    let targets = Targets::new(&prepared.plan, &reference.sites, &options.faults)?;
    for seed in (0..options.seeds).map(|offset| options.first_seed.wrapping_add(offset)) {
        let scenario = Scenario::of_seed(seed, options.queue, &targets, prepared.plan.devices(), reference.events);
        let is_traced = options.trace && seed == options.first_seed;
        let ending = subject.run(&scenario, if is_traced { Log::Trace } else { Log::Nothing })?;
        simulation.count(&ending.fired);
        match judge(&ending, &reference) {
            Verdict::Same => simulation.completed += 1,
            Verdict::Aborted => simulation.aborted += 1,
            Verdict::Wrong(error) => {
                let (scenario, error, trace) = shrink::shrink(&mut subject, &reference, &targets, scenario, error)?;
                simulation.fail(&scenario, error, trace);
                break;
            }
        }
        if is_traced {
            simulation.trace = Some(ending.trace);
        }
    }
    simulation.results = reference.results.unwrap_or_default();
    Ok(simulation)
}
