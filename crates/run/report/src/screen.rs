//! The first screen of a report, which the text and the page both show: whether the program fits, how long a step takes
//! and where that time goes, and the lines behind both.

use rustc_hash::FxHashMap;
use tandem_ir::Side;
use tandem_tpu::{Buffer, Chip, Figure, Size, is_edge};

use crate::model::Column::{Number, Text};
use crate::model::{Collectives, Fact, HostLine, Report, Run, Screen, Share, Table, TimeSpent, TimedLine};
use crate::source::SourceLine;
use crate::stretches;
use crate::units::{first_of, line, listed, op_name, percent, seconds, short, time};

const OPS_SHOWN: usize = 2;
/// A buffer's padding is mentioned if it adds this share or more.
const NOTABLE_PADDING: f64 = 0.25;

/// The figures that matter most on an edge chip, for which little has been published.
const MAIN_FIGURES: [&str; 6] =
    ["int8_tops", "hbm_gib", "pcie_gb_per_second", "transfer_us", "launch_us", "host_gflops"];

const WITHOUT_LINES: &str = "The program has no Python lines. To get them, export it with \
    `as_text(debug_info=True)` in JAX, or `show_debug_info=True` in TensorFlow.";

pub(crate) fn of(report: &Report) -> Screen {
    let name = report.chip.name();
    let title = match report.figures.chips {
        0 | 1 => format!("{} on a simulated {name}", report.program),
        chips => format!("{} on {chips} simulated {name} chips; memory and times are for one", report.program),
    };
    let mut basis = report.basis.clone();
    if !report.quotes.has_lines() && report.stretches.is_empty() {
        basis.push(WITHOUT_LINES.into());
    }
    if report.quotes.changed().len() > 0 {
        let files = listed(report.quotes.changed());
        basis.push(format!("No code is quoted from {files}, which changed after the program was traced."));
    }
    let tables = [timed_lines(report), host_lines(report), buffers(report)];
    let mut tables = Vec::from(if report.stretches.is_empty() { tables } else { for_a_model(tables) });
    tables.extend(report.measured.clone());
    tables.retain(|table| !table.rows.is_empty());
    tables.iter_mut().for_each(|table| report.names.put_into(table));
    Screen {
        title,
        memory: memory(report),
        step: step(report),
        shares: report.time_spent.iter().flat_map(|spent| shares(report, spent)).collect(),
        facts: facts(report),
        warnings: report.warnings.clone(),
        basis,
        stretches: stretches::table(&report.stretches),
        tables,
    }
}

/// A TFLite model has tensors in place of lines, and no code.
fn for_a_model([mut timed, mut host, mut buffers]: [Table; 3]) -> [Table; 3] {
    (timed.title, timed.columns) =
        ("Device time by op", &[Number("time"), Number("share"), Text("mostly"), Text("tensor")]);
    (host.title, host.columns) = ("Host work by reason", &[Number("time"), Text("why"), Text("ops"), Text("tensor")]);
    buffers.columns = &[Number("size"), Text("type"), Text("what"), Text("tensor")];
    [timed, host, buffers]
}

fn memory(report: &Report) -> Vec<Fact> {
    let figures = &report.figures;
    let [peak, arguments, outputs] = [figures.peak_bytes, figures.argument_bytes, figures.output_bytes].map(Size);
    if is_edge(&report.chip) {
        return edge_memory(report);
    }
    let text = format!("{peak} {}; arguments {arguments}, outputs {outputs}", report.verdict());
    let mut facts = vec![Fact { label: "peak memory", text }];
    if figures.host_bytes > 0 {
        facts.push(Fact { label: "host memory", text: report.footprint.host_verdict(&report.chip) });
    }
    facts
}

fn edge_memory(report: &Report) -> Vec<Fact> {
    let text = format!("{} {}; weights are counted apart", Size(report.figures.peak_bytes), report.verdict());
    let mut facts = vec![Fact { label: "peak memory", text }];
    let [weights, streamed] = [report.footprint.weight_bytes, report.footprint.streamed_bytes].map(Size);
    if streamed.0 > 0 {
        let text = format!("{weights}, of which the host streams {streamed} to the chip for each use");
        facts.push(Fact { label: "weights", text });
    } else if weights.0 > 0 {
        facts.push(Fact { label: "weights", text: format!("{weights}, all kept on the chip") });
    }
    if report.figures.verdict != report.footprint.verdict_on_chip(&report.chip) {
        facts.push(Fact { label: "host memory", text: report.footprint.host_verdict(&report.chip) });
    }
    facts
}

/// Which of the main figures are given, and which assumed.
fn chip_figures(chip: &Chip) -> Vec<Fact> {
    let (assumed, given): (Vec<_>, Vec<_>) = chip.figures().into_iter().partition(|figure| figure.assumed);
    let fact = |(label, figures): (&'static str, Vec<Figure>)| {
        let (mut shown, rest): (Vec<&Figure>, Vec<_>) = figures.iter().partition(|it| MAIN_FIGURES.contains(&it.name));
        let count = shown.len().max(1);
        shown.extend(rest);
        let text = first_of(shown.iter().map(|it| format!("{}={}", it.name, it.value)), count);
        (!figures.is_empty()).then_some(Fact { label, text })
    };
    [("given", given), ("assumed", assumed)].into_iter().filter_map(fact).collect()
}

fn step(report: &Report) -> Fact {
    let text = match report.figures.step_seconds {
        seconds if report.is_lower_bound => format!("more than {} (an estimate): see the warning", time(seconds)),
        seconds if seconds.is_finite() => format!("{} (an estimate), from arguments to results", time(seconds)),
        _ => "unknown, since it depends on how often a loop runs".into(),
    };
    Fact { label: "step time", text }
}

/// Those that take any time.
fn shares(report: &Report, spent: &TimeSpent) -> impl Iterator<Item = Share> {
    let collectives = report.collectives.as_ref().map(|Collectives { seconds, are_counted, costliest }| {
        let all = if *are_counted { format!(", of {} in all", time(*seconds)) } else { String::new() };
        format!("not hidden by products{all}; most of all the {costliest}")
    });
    let streaming = if report.footprint.streamed_bytes > 0 { ", or for weights from the host" } else { "" };
    let shares = [
        ("products", spent.products, "matrix products and convolutions".into()),
        ("memory", spent.memory, format!("ops that wait for the chip's memory{streaming}")),
        ("other work", spent.other, "other arithmetic, and starting each kernel".into()),
        ("collectives", spent.collectives, collectives.unwrap_or_default()),
        ("the host", spent.host, "waiting for it, and its work before the launch and after".into()),
    ];
    let is_shown =
        |share: &Share| share.seconds > 0.0 || (share.label == "collectives" && report.collectives.is_some());
    shares.into_iter().map(|(label, seconds, meaning)| Share { label, seconds, meaning }).filter(is_shown)
}

fn facts(report: &Report) -> Vec<Fact> {
    let (figures, mut facts) = (&report.figures, Vec::new());
    if report.time_spent.is_some() {
        let (device, waiting) = (time(figures.seconds), time(figures.waiting_seconds));
        let share = percent(figures.waiting_seconds, figures.seconds);
        let text = format!("{device} (an estimate), of which {waiting} ({share}) is waiting for the host");
        facts.push(Fact { label: "device time", text });
    } else if let Some(Collectives { costliest, .. }) = &report.collectives {
        facts.push(Fact { label: "collectives", text: format!("the costliest is the {costliest}") });
    }
    if let Some(forecast) = report.forecast.as_ref().filter(|it| it.work[Side::Host as usize] > 0 || it.link != [0; 2])
    {
        let [[host, chip], [from, to]] = [forecast.work, forecast.link].map(|pair| pair.map(|it| time(seconds(it))));
        let text = format!("chip {chip}, host {host}, link to the chip {to}, link to the host {from}");
        facts.push(Fact { label: "own work", text });
    }
    if let Some(Run { messages, bytes, round_trips, .. }) = report.run.as_ref().filter(|run| run.messages > 0) {
        let text = format!("{messages} messages, {}, {round_trips} round trips", Size(*bytes));
        facts.push(Fact { label: "traffic", text });
    }
    facts.extend(stretches::summary(&report.stretches));
    if is_edge(&report.chip) {
        facts.extend(chip_figures(&report.chip));
    }
    facts
}

fn timed_lines(report: &Report) -> Table {
    let total = report.timed_lines.iter().map(|row| row.seconds).sum();
    let row = |TimedLine { line, seconds, cause, op }: &TimedLine| {
        let code = line.as_ref().and_then(|line| report.quotes.code(line)).unwrap_or_else(|| op.clone());
        let line = line.as_ref().map(ToString::to_string).unwrap_or_default();
        vec![time(*seconds), percent(*seconds, total), cause.clone(), line, code]
    };
    Table {
        title: match report.time_spent.is_some() {
            true => "Device time by line",
            false => "Device time by line, for one trip of each loop of unknown length",
        },
        columns: &[Number("time"), Number("share"), Text("mostly"), Text("line"), Text("code")],
        rows: report.timed_lines.iter().map(row).collect(),
    }
}

fn host_lines(report: &Report) -> Table {
    // Several calls of one marked function turn out to have the same mark once the source has been read.
    let (mut merged, mut index) = (Vec::<(&HostLine, String, f64)>::new(), FxHashMap::default());
    for row in &report.host_lines {
        let why = match row.mark.as_ref().map(|mark| mark.where_written(&report.quotes)) {
            Some(mark) if mark != row.line => format!("{} at {mark}", row.reason),
            _ => row.reason.clone(),
        };
        let at = *index.entry((&row.line, why.clone())).or_insert(merged.len());
        match merged.get_mut(at) {
            Some((.., seconds)) => *seconds += row.seconds,
            None => merged.push((row, why, row.seconds)),
        }
    }
    let row = |(HostLine { line, ops, .. }, why, seconds): (&HostLine, String, f64)| {
        let time = if seconds.is_nan() { "?".into() } else { time(seconds) };
        let code = report.quotes.code(line).unwrap_or_default();
        vec![time, why, first_of(ops.iter().cloned(), OPS_SHOWN), line.to_string(), code]
    };
    Table {
        title: match report.time_spent.is_some() {
            true => "Host work by line",
            false => "Host work by line, for one trip of each loop of unknown length",
        },
        columns: &[Number("time"), Text("why"), Text("ops"), Text("line"), Text("code")],
        rows: merged.into_iter().map(row).collect(),
    }
}

fn buffers(report: &Report) -> Table {
    let row = |Buffer { ty, plain_bytes, padded_bytes, made_by, place, .. }: &Buffer| {
        let is_padded = *padded_bytes as f64 >= (1.0 + NOTABLE_PADDING) * *plain_bytes as f64;
        let padding = if is_padded { format!(", padded from {}", Size(*plain_bytes)) } else { String::new() };
        let code = report.quotes.code(&SourceLine::of(place)).unwrap_or_default();
        // The core op that ends one of a model's ops means nothing to its user.
        let is_hidden = !report.stretches.is_empty() && made_by.starts_with("stablehlo.");
        let what = if is_hidden { "a result" } else { op_name(made_by) };
        vec![Size(*padded_bytes).to_string(), short(ty) + &padding, what.into(), line(place), code]
    };
    Table {
        title: "Largest buffers at the peak",
        columns: &[Number("size"), Text("type"), Text("what"), Text("line"), Text("code")],
        rows: report.footprint.largest.iter().map(row).collect(),
    }
}
