//! Gathers what the partitioner decided, what the chip's model says, and what a run shows.

mod advice;
mod counts;
mod keys;
mod listing;
mod run;
mod tables;

pub(crate) use run::complete_part;
use tandem_driver::Host;
use tandem_ir::{Result, Side, Tensor, Type};
use tandem_pipeline::internals::{explanation_of, files_of, halves_of, measurements_of};
use tandem_pipeline::{Options, Program, core_halves};

use self::keys::Keys;
use crate::Report;

/// Says why each host op is there, what each crossing costs, and what the device needs of the chip's memory.
///
/// With arguments, uses and times come from a run in full precision with this host. Without, they come from a run on
/// zeros if that is small and quick, and otherwise from the program's text, which allocates nothing.
pub fn explain(program: Program, options: &Options, arguments: Option<Vec<Tensor>>, host: &mut Host) -> Result<Report> {
    let types: Vec<Type> = match &arguments {
        Some(arguments) => arguments.iter().map(Type::of).collect(),
        None => program.parameters()?.into_iter().map(|parameter| parameter.ty).collect(),
    };
    let name = files_of(&program).0[0].name.clone();
    let split = program.split(options)?;
    let explanation = explanation_of(&split);
    let mut halves = halves_of(&split).clone();
    keys::tell_apart(&mut halves);

    let mut basis = Vec::new();
    let core = match core_halves(halves.clone(), &types) {
        Err(error) if arguments.is_some() => return Err(error),
        core => core.inspect_err(|error| basis.push(format!("Nothing was run: {}.", error.message))).ok(),
    };
    let mut modelled = core.clone().unwrap_or_else(|| halves.clone());
    let footprint = tandem_tpu::model_time(&mut modelled, &options.chip)?;

    let mut keys = Keys::of(&halves, explanation);
    let counts = counts::of_device(&modelled);
    keys.estimate(&modelled, &counts, &options.chip);
    let compute = counts::compute_seconds(&modelled.device, &counts).filter(|_| core.is_some());
    let measured = match (core, arguments) {
        (Some(core), Some(arguments)) => Some(run::on_inputs(core, options, arguments, host, &mut basis)?),
        (Some(core), None) => run::on_zeros(core, options, &types, &mut basis),
        (None, _) => None,
    };
    let run = measured.as_ref().map(measurements_of).map(|(plan, stats)| keys.measure(plan, stats));
    if run.is_none() {
        basis.push("Uses are known only for counted loops, and waiting is only the time on the link.".into());
    }
    if footprint.is_partial {
        basis.push("Memory leaves out the tensors whose sizes are known only at run time.".into());
    }
    if explanation.is_none() {
        basis.push("These halves were read already split, so they do not say why an op is on the host.".into());
    }

    Ok(Report {
        program: name,
        chip: options.chip.clone(),
        advice: advice::costliest(&halves, explanation, &keys, run.as_ref(), &options.chip),
        tables: tables::all(&halves.host, explanation, &keys.rows, run.is_some(), &footprint, &options.chip),
        listings: [Side::Host, Side::Device].map(|side| listing::of(&halves, side, &keys)),
        keys: keys.rows,
        basis,
        run,
        compute,
        footprint,
    })
}
