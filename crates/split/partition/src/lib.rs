//! Splits the clusters of a neutral module into a host half and a device half.
//!
//! It knows no dialect and runs no op: all that it learns about one comes from [`Module::traits`].
//!
//! | Step | Decides |
//! |---|---|
//! | `prepare` | What is left of each cluster once calls are inlined and dead code is gone, and what is in the host's memory |
//! | `place` | Which ops are bound to a side, and which are free to run on either |
//! | `rules` | Where the free ops run, who carries loop state, and so which values cross |
//! | `schedule` | One order for the ops and messages of each block |
//! | `project` | Each side's share of that order |
//!
//! Both halves are read off one order, so they cannot disagree, and neither waits for ever on a queue of one message.

mod contents;
mod explain;
mod explanation;
mod flow;
mod place;
mod prepare;
mod project;
mod rules;
mod schedule;
mod sides;

pub use explanation::{Crossing, Explanation, HostOp, Key, Loop, Note, Purpose, Reason, Site, Stage, State};
pub use sides::Sides;
use tandem_ir::{Module, OpId, Result, Side, Split, Type, limits, threads};

/// Says why the chip cannot run an op, or a type that it reads or makes.
pub type Refusal<'a> = &'a (dyn Fn(&Module, OpId) -> Option<String> + Sync);

/// Says whether the chip computes on values of a type.
pub type Holds<'a> = &'a (dyn Fn(&Type) -> bool + Sync);

#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// If unset, every predicate is sent and each op's results travel alone.
    pub optimize: bool,
    /// An op that the chip refuses is an error unless it is marked for the host.
    pub strict: bool,
    pub refusal: Refusal<'a>,
    /// For a chip that runs only a few ops, so that every cluster allows soft placement. Inputs, results and loop state
    /// of other types are at home on the host.
    pub holds: Option<Holds<'a>>,
    pub sizes: Sizes,
}

/// From which sizes on hiding a transfer matters more than saving a message.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// A value of this size travels alone.
    pub large_bytes: u64,
    /// An update of twice this size is cut into pieces.
    pub piece_bytes: u64,
}

impl Sizes {
    /// For a chip with this much memory. A piece takes little of it, and is still large.
    pub fn for_memory(bytes: u64) -> Self {
        Self { large_bytes: limits::LARGE_MESSAGE, piece_bytes: (bytes / 512).max(limits::LARGE_MESSAGE) }
    }
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self { optimize: true, strict: false, refusal: &|_, _| None, holds: None, sizes: Sizes::for_memory(16 << 30) }
    }
}

#[derive(Clone, Debug)]
pub struct Partitioned {
    pub split: Split,
    pub explanation: Explanation,
}

/// Turns each cluster that the entry function reaches into a launch of a device function, with host work around it.
///
/// The module must come from a verified one, which is what bounds its size.
pub fn halves(module: Module, options: &Options) -> Result<Split> {
    partition_and(module, options, |_, _, _| ()).map(|(split, ())| split)
}

/// The [`halves`], with the reasons for them.
pub fn partition(module: Module, options: &Options) -> Result<Partitioned> {
    let (split, explanation) = partition_and(module, options, explain::explain)?;
    Ok(Partitioned { split, explanation })
}

/// `read` sees what was decided, before that is freed.
fn partition_and<T: Send>(
    mut module: Module,
    options: &Options,
    read: fn(&rules::Plan, &schedule::Schedule, Vec<Note>) -> T,
) -> Result<(Split, T)> {
    let mut survey = contents::Survey::new(options.refusal);
    let prepared = prepare::prepare(&mut module, &mut survey, options)?;
    let placement = place::place(&module, &prepared, &mut survey, options)?;
    let mut plan = rules::apply(module, prepared, placement, options)?;
    let schedule = schedule::schedule(&plan);
    let (ops, notes) = (plan.module.op_count(), std::mem::take(&mut plan.placement.notes));
    let half = |side| project::project(&plan, &schedule, side);
    let (device, (host, reading)) =
        threads::both(ops, || half(Side::Device), || (half(Side::Host), read(&plan, &schedule, notes)));
    // Freed now, this memory serves the next stage, which is quicker than having the system clear more.
    threads::both(ops, || drop(plan), || drop(schedule));
    let split = Split { host: host?, device: device? };
    split.verify_after("partition: project")?;
    Ok((split, reading))
}
