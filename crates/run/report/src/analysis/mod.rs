//! Gathers what the partitioner decided, what the chip's model says, and what a run shows.

mod callers;
mod counts;
mod host_work;
mod keys;
mod listing;
pub(crate) mod memory;
mod run;
mod sharded;
mod spending;
mod tables;
mod uses;
mod warnings;

pub(crate) use host_work::{has_own_reason, own_reason};
pub(crate) use run::complete_part;
use tandem_driver::Host;
use tandem_ir::{Attribute, Attributes, Module, Result, Side, Split, Tensor, Type};
use tandem_machine::Forecast;
use tandem_pipeline::internals::{
    Times, explained_split, explanation_of, files_of, forecast, halves_of, measurements_of, module_of, taken_type,
    tpu_figures, usual_type,
};
use tandem_pipeline::{Options, Outcome, Parameter, Program, core_halves};
use tandem_tpu::{Costs, accepts};

use self::keys::Keys;
use self::run::Measured;
use self::uses::Evidence;
pub(crate) use self::uses::Uses;
use crate::Report;
use crate::advice::{Advised, Findings, Original, Seen, advise, in_place_of_advice};
use crate::model::Run;
use crate::source::{Names, Quotes};
use crate::stretches;
use crate::units::{line, listed, seconds, short};

const UNKNOWN: Times = Times { device: f64::NAN, waiting: f64::NAN, step: f64::NAN };

/// Says whether a program fits the chip, where the time of a step goes, and why each host op is there.
///
/// With arguments, uses and times come from a run in full precision with this host. Without, they come from a run on
/// zeros if that is small and quick, and otherwise from the program's text, which allocates nothing.
pub fn explain(program: Program, options: &Options, arguments: Option<Vec<Tensor>>, host: &mut Host) -> Result<Report> {
    let parameters = program.parameters()?;
    let types: Vec<Type> = match &arguments {
        Some(arguments) => arguments.iter().map(Type::of).collect(),
        None => parameters.iter().map(|it| taken_type(usual_type(it).unwrap_or(&it.ty))).collect(),
    };
    let name = files_of(&program).0[0].name.clone();
    report(name, program, options, &types, |core, basis| match (core, arguments) {
        (Err(error), Some(_)) => Err(error),
        (Ok(core), Some(arguments)) => run::on_inputs(core, options, arguments, host, basis).map(Some),
        (Ok(core), None) => Ok(run::on_zeros(core, options, &types, basis)),
        (Err(error), None) => {
            basis.push(format!("Nothing was run: {}.", error.message));
            Ok(None)
        }
    })
}

/// Like [`explain`], from a run that has already been made with these options and [`Options::trace`].
pub fn explain_run(name: &str, program: Program, options: &Options, types: &[Type], run: Outcome) -> Result<Report> {
    report(name.into(), program, options, types, |_, basis| {
        basis.push("Times are from a call that the program made.".into());
        Ok(Some(Measured { outcome: run, counters: None, is_on_zeros: false }))
    })
}

/// `measure` is given the halves as core ops, and adds to the sentences on where the figures come from.
fn report(
    name: String,
    program: Program,
    options: &Options,
    types: &[Type],
    measure: impl FnOnce(Result<Split>, &mut Vec<String>) -> Result<Option<Measured>>,
) -> Result<Report> {
    let (marks, parameters) = (host_work::marks(module_of(&program)), program.parameters()?);
    let is_model = tandem_tflite::is_model(module_of(&program));
    // Each piece of advice is a change to JAX or TensorFlow code for a TPU.
    let original = (!is_model && accepts(&options.chip).is_none()).then(|| Original::of(&program));
    let split = explained_split(program, options)?;
    let explanation = explanation_of(&split);
    let mut halves = halves_of(&split).clone();
    keys::tell_apart(&mut halves);

    let mut basis = Vec::from_iter(usual_shapes(&parameters, types));
    if halves.device.functions().is_empty() {
        basis.push("There is no device program, so the chip is unused: no op is in a TPU cluster.".into());
    } else if halves.device.functions().iter().all(|function| halves.device[function.body].ops.is_empty()) {
        basis.push("The device program is empty, so the chip is unused.".into());
    }
    let core = core_halves(halves.clone(), types);
    let mut modelled = core.clone().unwrap_or_else(|_| halves.clone());
    name_arguments(&mut modelled.host, &parameters);
    let (Costs { footprint, exchanges, unknown, spending, .. }, memory) = memory::model(&mut modelled, &options.chip)?;

    let mut keys = Keys::of(&halves, explanation);
    let counts = counts::of_device(&modelled);
    keys.estimate(&modelled, &counts, &options.chip);
    let forecast = core.is_ok().then(|| forecast(&modelled, options)).flatten();
    let measured = measure(core, &mut basis)?;
    let run = measured.as_ref().map(|it| measurements_of(&it.outcome)).map(|(plan, stats)| keys.measure(plan, stats));
    if run.is_none() {
        basis.push(basis_of(forecast.as_ref()).into());
        forecast.iter().for_each(|forecast| keys.foresee(forecast));
    }
    if !unknown.is_empty() {
        let ops = listed(unknown.iter().map(|(name, place)| format!("{name} at {}", line(place))));
        basis.push(format!("The cost of {ops} is unknown, so only moving the operands and results is timed."));
    }
    if footprint.is_partial {
        basis.push("Memory leaves out the tensors whose sizes are known only at run time.".into());
    }
    if explanation.is_none() {
        basis.push("These halves were read already split, so they do not say why an op is on the host.".into());
    }

    let (collectives, of_collectives) = sharded::collectives(&modelled.device, &exchanges, &counts);
    let replicas = counts.iter().filter_map(|(_, count)| Some((*count)?.replicas as usize)).max().unwrap_or(1);
    let times = times(run.as_ref(), forecast.as_ref());
    let has_forecast = forecast.is_some();
    // With a guessed branch, it may be another path's work than the run's.
    let forecast = forecast.filter(|forecast| run.is_none() || !forecast.guesses_branches);

    let is_on_zeros = measured.as_ref().is_some_and(|it| it.is_on_zeros);
    let evidence = match (measured.as_ref().map(|it| &it.counters), &forecast) {
        (Some(Some(counters)), _) => Evidence::Counters(counters),
        (_, Some(forecast)) => Evidence::Forecast(forecast),
        (Some(None), None) => Evidence::Messages(keys.uses_by_op(&modelled)),
        (None, None) => Evidence::Text,
    };
    let uses = Uses::of(&modelled, &evidence);
    let skipped = &uses.skipped_loops;
    let is_lower_bound = (is_on_zeros && !skipped.is_empty()) || warnings::hold_messages(&modelled, skipped);
    let (emulated, of_emulated) = warnings::emulated(&halves.device);
    let mut warnings = vec![
        warnings::skipped_loops(&modelled, skipped, if is_on_zeros { "made-up inputs" } else { "these inputs" }),
        emulated,
        explanation.and_then(|explanation| warnings::unheeded_marks(&halves.host, explanation)),
    ];
    let figures = tpu_figures(&options.chip, &footprint, replicas, times);
    let seen = Seen {
        halves: &modelled,
        runs: &|side, region| Some(uses.count(side, region)).filter(|it| it.is_known).map(|it| it.times),
    };
    let seen = (!has_forecast).then_some(seen);
    let findings = Findings { options, types, explanation, figures: &figures, footprint: &footprint, seen };
    let (advice, in_place_of_advice) = match original.map(|original| advise(original, &findings)) {
        Some(Advised { advice, shortfall }) => {
            basis.extend(shortfall.map(String::from));
            (advice, in_place_of_advice(shortfall))
        }
        None => (Vec::new(), "tandem tries no changes for a chip that runs only the ops that its file lists."),
    };
    let (uses, shared_out) = if is_lower_bound { (uses.with_skipped_loops(), &UNKNOWN) } else { (uses, &times) };
    let kernels = spending::on_device(&spending, &uses, shared_out);
    let host_seconds = host_work::seconds(&modelled, &spending, &uses, shared_out.step.is_finite(), &options.chip);
    let host_lines = explanation.map(|explanation| host_work::by_line(&halves.host, explanation, &marks, host_seconds));
    let others = [of_collectives, sharded::replicated(&footprint), of_emulated];

    let costs = stretches::Figures { modelled: &modelled, spending: &spending, uses: &uses, chip: &options.chip };
    let stretches = if is_model { stretches::gather(&halves, explanation, &costs) } else { Vec::new() };
    warnings.push(stretches::unused_chip(&stretches));
    let names = Names::of(&halves);
    let mut tables =
        tables::all(&halves.host, explanation, &keys.rows, times.device.is_finite(), others, &options.chip);
    tables.iter_mut().for_each(|table| names.put_into(table));

    Ok(Report {
        warnings: warnings.into_iter().flatten().collect(),
        is_lower_bound,
        time_spent: spending::by_kind(&kernels, shared_out.step),
        timed_lines: spending::by_line(&modelled, &kernels, &keys.rows, shared_out.waiting),
        host_lines: host_lines.unwrap_or_default(),
        quotes: Quotes::of([&halves.host.source, &halves.device.source]),
        stretches,
        names,
        tables,
        figures,
        collectives,
        program: name,
        chip: options.chip.clone(),
        advice,
        in_place_of_advice,
        listings: [Side::Host, Side::Device].map(|side| listing::of(&halves, side, &keys, explanation)),
        keys: keys.rows,
        measured: None,
        basis,
        run,
        forecast,
        footprint,
        memory,
    })
}

/// A sentence on the arguments with open shapes that have the ones which the program suggests.
fn usual_shapes(parameters: &[Parameter], types: &[Type]) -> Option<String> {
    let usual = parameters.iter().zip(types).filter(|&(parameter, ty)| usual_type(parameter) == Some(ty));
    let shapes: Vec<_> = usual.map(|(_, ty)| short(ty)).collect();
    (!shapes.is_empty()).then(|| {
        format!("The model leaves shapes open. The figures are for those stored in it: {}.", listed(shapes.into_iter()))
    })
}

/// Each framework states its arguments' names in its own way, and lowering to core ops may drop them.
fn name_arguments(host: &mut Module, parameters: &[Parameter]) {
    let Ok(entry) = host.entry() else { return };
    let (name, lines_up) = (entry.name.clone(), host[entry.body].arguments.len() == parameters.len());
    let Some(entry) = host.function_mut(&name).filter(|_| lines_up) else { return };
    entry.argument_attributes.resize(parameters.len(), Attributes::default());
    for (attributes, parameter) in entry.argument_attributes.iter_mut().zip(parameters) {
        parameter.name.iter().for_each(|name| attributes.set(Attributes::NAME, Attribute::string(name)));
    }
}

fn times(run: Option<&Run>, forecast: Option<&Forecast>) -> Times {
    match (run, forecast) {
        (Some(run), _) => Times { device: run.device, waiting: run.waiting, step: run.total },
        (None, Some(it)) => {
            Times { device: seconds(it.device_time), waiting: seconds(it.waiting()), step: seconds(it.total_time) }
        }
        (None, None) => UNKNOWN,
    }
}

/// What the times rest on if nothing was run.
fn basis_of(forecast: Option<&Forecast>) -> &'static str {
    match forecast {
        Some(forecast) if forecast.guesses_branches => {
            "Times are from the text, and a branch that depends on data counts as its costliest arm."
        }
        Some(_) => "Times are from the text.",
        None => "The text does not say how often each loop runs, so waiting is only the time on the link.",
    }
}
