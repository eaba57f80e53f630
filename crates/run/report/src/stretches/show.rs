//! The stretches as a table, as a line of the summary, and as JSON.

use serde_json::{Value, json};
use tandem_ir::Side;
use tandem_tpu::Size;

use super::numbers::Numbers;
use super::{Crossing, Step, Stretch, Weight, What};
use crate::Report;
use crate::model::Column::{Number, Text};
use crate::model::{Fact, Table};
use crate::units::{first_of, time};

const OPS_SHOWN: usize = 3;

fn place(side: Side) -> &'static str {
    if side == Side::Host { "host" } else { "chip" }
}

fn stretches(steps: &[Step]) -> impl Iterator<Item = &Stretch> {
    steps.iter().filter_map(|step| if let What::Stretch(stretch) = &step.what { Some(stretch) } else { None })
}

pub(crate) fn table(steps: &[Step]) -> Option<Table> {
    let has_loops = steps.iter().any(|step| step.depth > 0);
    let row = |Step { what, depth, within, runs, seconds }: &Step| {
        let [place, numbers, content, bytes, why, name] = match what {
            What::Stretch(Stretch { side, numbers, ops, name, reasons }) => {
                [place(*side).into(), numbers.name().into(), tally(ops), String::new(), causes(reasons), name.clone()]
            }
            What::Crossing(Crossing { by, to, types, bytes }) => {
                let bytes = bytes.map_or("?".into(), |bytes| Size(bytes).to_string());
                let types = first_of(types.iter().cloned(), OPS_SHOWN);
                [format!("-> {}", place(*to)), (*by).into(), types, bytes, String::new(), String::new()]
            }
        };
        let runs = match runs {
            Some(_) if !has_loops => String::new(),
            Some(runs) => format!("{runs:.0}"),
            None => "?".into(),
        };
        let within = "> ".repeat(depth.saturating_sub(1)) + within.unwrap_or_default();
        vec![place, numbers, within, runs, time(*seconds), bytes, content, why, name]
    };
    let columns = &[
        Text("where"),
        Text("type"),
        Text("in"),
        Number("runs"),
        Number("time"),
        Number("bytes"),
        Text("ops or values"),
        Text("why"),
        Text("ends with"),
    ];
    let rows = steps.iter().map(row).collect();
    (!steps.is_empty()).then_some(Table { title: "Stretches and crossings, in order", columns, rows })
}

/// As in `35 conv_2d, 17 depthwise_conv_2d, mean and 2 more`.
fn tally(ops: &[String]) -> String {
    let mut counts = Vec::<(&str, usize)>::new();
    for op in ops {
        match counts.iter_mut().find(|(name, _)| name == op) {
            Some((_, count)) => *count += 1,
            None => counts.push((op, 1)),
        }
    }
    let counted = |(name, count): (&str, usize)| if count == 1 { name.into() } else { format!("{count} {name}") };
    first_of(counts.into_iter().map(counted), OPS_SHOWN)
}

/// The reason that explains most, and how many others explain as much.
fn causes(reasons: &[(Weight, String)]) -> String {
    let chief = reasons.iter().take_while(|(weight, _)| *weight == reasons[0].0);
    first_of(chief.map(|(_, reason)| reason.clone()).collect::<Vec<_>>().into_iter(), 1)
}

pub(crate) fn summary(steps: &[Step]) -> Vec<Fact> {
    let on = |side: Side| {
        let own = || stretches(steps).filter(move |stretch| stretch.side == side);
        let ops: usize = own().map(|stretch| stretch.ops.len()).sum();
        format!("{} on the {}, with {ops} op{}", own().count(), place(side), if ops == 1 { "" } else { "s" })
    };
    let (mut count, mut bytes) = (0.0, 0u64);
    for step in steps {
        let What::Crossing(crossing) = &step.what else { continue };
        count += step.runs.unwrap_or(1.0);
        bytes = bytes.saturating_add(crossing.bytes.unwrap_or(0));
    }
    let mut facts = vec![Fact { label: "stretches", text: format!("{}; {}", on(Side::Device), on(Side::Host)) }];
    if steps.iter().all(|step| step.runs.is_some()) {
        let text = format!("{count:.0} with the launch and the join, of {} in all", Size(bytes));
        facts.push(Fact { label: "crossings", text });
    }
    if steps.is_empty() { Vec::new() } else { facts }
}

/// A warning for a model that was converted to floats, if the chip takes none of it.
pub(crate) fn unused_chip(steps: &[Step]) -> Option<String> {
    let is_float = |it: &Stretch| matches!(it.numbers, Numbers::Float | Numbers::F16 | Numbers::Hybrid);
    let is_quantized = |it: &Stretch| !is_float(it) && it.numbers != Numbers::Other;
    let is_used = stretches(steps).any(|it| it.side == Side::Device && it.numbers != Numbers::Other);
    (!is_used && stretches(steps).any(is_float) && !stretches(steps).any(is_quantized)).then(|| {
        "The model computes in floats, and all on the host. Convert it to int8, with a `representative_dataset`.".into()
    })
}

/// The stretches and the crossings of a TFLite model, in order. `None` for any other program.
pub fn stretches_json(report: &Report) -> Option<Value> {
    let of_step = |Step { what, depth, within, runs, seconds }: &Step| {
        let mut entry = match what {
            What::Stretch(Stretch { side, numbers, ops, name, reasons }) => json!({
                "kind": "stretch",
                "side": side.to_string(),
                "type": numbers.name(),
                "ops": ops,
                "name": name,
                "reasons": reasons.iter().map(|(_, reason)| reason.as_str()).collect::<Value>(),
            }),
            What::Crossing(Crossing { by, to, types, bytes }) => {
                json!({"kind": by, "to": to.to_string(), "types": types, "bytes": bytes})
            }
        };
        (entry["depth"], entry["within"]) = (json!(depth), json!(within));
        (entry["runs"], entry["seconds"]) = (json!(runs), json!(seconds));
        entry
    };
    (!report.stretches.is_empty()).then(|| report.stretches.iter().map(of_step).collect())
}
