//! The JSON that `--report` writes.

use serde_json::{Value, json};
use tandem::{Outcome, Report, TpuFigures, Verdict, Verification};

const VERSION: u32 = 1;

/// Wall times, in seconds.
pub(crate) struct Times {
    pub compile: f64,
    pub runs: Vec<f64>,
}

pub(crate) fn of_run(outcome: &Outcome, times: &Times, verification: Option<&Verification>) -> Value {
    let traffic = outcome.traffic;
    let mut report = json!({
        "version": VERSION,
        "compile_seconds": times.compile,
        "run_seconds": times.runs,
        "evaluated_ops_in_loops": outcome.evaluated_ops_in_loops,
        "traffic": {"messages": traffic.messages, "bytes": traffic.bytes, "round_trips": traffic.round_trips},
    });
    if let Some(figures) = &outcome.tpu {
        report["tpu"] = of_chip(figures);
    }
    if let Some(verification) = verification {
        report["verify"] = of_verification(verification);
    }
    report
}

pub(crate) fn of_explanation(report: &Report) -> Value {
    let time_spent = report.time_spent().map(|spent| {
        json!({
            "products": spent.products,
            "memory": spent.memory,
            "other": spent.other,
            "collectives": spent.collectives,
            "host": spent.host,
        })
    });
    let (tpu, warnings) = (of_chip(report.tpu()), report.warnings());
    let mut fields = json!({"version": VERSION, "tpu": tpu, "time_spent": time_spent, "warnings": warnings});
    if let Some(stretches) = tandem_report::stretches_json(report) {
        fields["stretches"] = stretches;
    }
    fields
}

/// A time that is not known becomes `null`.
fn of_chip(figures: &TpuFigures) -> Value {
    json!({
        "chip": figures.chip,
        "chips": figures.chips,
        "fits": figures.verdict != Verdict::DoesNotFit,
        "verdict": figures.verdict.to_string(),
        "argument_bytes": figures.argument_bytes,
        "output_bytes": figures.output_bytes,
        "peak_bytes": figures.peak_bytes,
        "peak_range": [figures.peak_range.start(), figures.peak_range.end()],
        "host_bytes": figures.host_bytes,
        "seconds": figures.seconds,
        "waiting_seconds": figures.waiting_seconds,
        "step_seconds": figures.step_seconds,
    })
}

fn of_verification(Verification { results, losses, .. }: &Verification) -> Value {
    let results = results.iter().map(|it| json!({"absolute": it.absolute, "relative": it.relative}));
    let losses = losses.iter().map(|loss| {
        json!({
            "op": loss.op,
            "place": loss.place.to_string(),
            "passes": loss.passes,
            "relative": loss.difference.relative,
        })
    });
    json!({"results": results.collect::<Value>(), "losses": losses.collect::<Value>()})
}
