//! The stretches as a table, as a line of the summary, and as JSON.

use serde_json::{Value, json};
use tandem_ir::Side;
use tandem_tpu::Size;

use super::numbers::Numbers;
use super::{Crossing, Step, Stretch, What};
use crate::Report;
use crate::model::Column::{Number, Text};
use crate::model::{Fact, Table};
use crate::units::{first_of, time};

const OPS_SHOWN: usize = 3;
const REASONS_SHOWN: usize = 2;

fn place(side: Side) -> &'static str {
    if side == Side::Host { "host" } else { "chip" }
}

fn stretches(steps: &[Step]) -> impl Iterator<Item = &Stretch> {
    steps.iter().filter_map(|step| if let What::Stretch(stretch) = &step.what { Some(stretch) } else { None })
}

pub(crate) fn table(steps: &[Step]) -> Option<Table> {
    let has_loops = steps.iter().any(|step| step.depth > 0);
    let row = |Step { what, depth, runs, seconds }: &Step| {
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
        vec!["| ".repeat(*depth) + &place, numbers, runs, time(*seconds), bytes, content, why, name]
    };
    let columns = &[
        Text("where"),
        Text("type"),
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

/// The conversions at the ends of a stretch are there because of what is between them, so that comes first.
fn causes(reasons: &[String]) -> String {
    const OF_CONVERSIONS: [&str; 2] = ["the chip has no f32", "the chip has no dequantize"];
    let (conversions, mut others): (Vec<_>, Vec<_>) =
        reasons.iter().cloned().partition(|reason| OF_CONVERSIONS.contains(&reason.as_str()));
    if others.is_empty() {
        others.extend(conversions.iter().max_by_key(|reason| *reason == OF_CONVERSIONS[0]).cloned());
    }
    first_of(others.into_iter(), REASONS_SHOWN)
}

pub(crate) fn summary(steps: &[Step]) -> Vec<Fact> {
    let on = |side: Side| {
        let own = || stretches(steps).filter(move |stretch| stretch.side == side);
        let ops: usize = own().map(|stretch| stretch.ops.len()).sum();
        format!("{} on the {}, with {ops} op{}", own().count(), place(side), if ops == 1 { "" } else { "s" })
    };
    let (mut count, mut bytes, mut seconds) = (0.0, 0u64, 0.0);
    for step in steps {
        let What::Crossing(crossing) = &step.what else { continue };
        count += step.runs.unwrap_or(1.0);
        bytes = bytes.saturating_add(crossing.bytes.unwrap_or(0));
        seconds += step.seconds;
    }
    let mut facts = vec![Fact { label: "stretches", text: format!("{}; {}", on(Side::Device), on(Side::Host)) }];
    if steps.iter().all(|step| step.runs.is_some()) {
        let text = format!("{count:.0} with the launch and the join, {}, {} (an estimate)", Size(bytes), time(seconds));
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
    let of_step = |Step { what, depth, runs, seconds }: &Step| {
        let mut entry = match what {
            What::Stretch(Stretch { side, numbers, ops, name, reasons }) => json!({
                "kind": "stretch",
                "side": side.to_string(),
                "type": numbers.name(),
                "ops": ops,
                "name": name,
                "reasons": reasons,
            }),
            What::Crossing(Crossing { by, to, types, bytes }) => {
                json!({"kind": by, "to": to.to_string(), "types": types, "bytes": bytes})
            }
        };
        (entry["depth"], entry["runs"], entry["seconds"]) = (json!(depth), json!(runs), json!(seconds));
        entry
    };
    (!report.stretches.is_empty()).then(|| report.stretches.iter().map(of_step).collect())
}
