//! The data of the first screen. The wording is the text's, so that the two agree.

use serde_json::{Value, json};
use tandem_tpu::Verdict;

use crate::Advice;
use crate::model::{Fact, Report, Screen, Share};
use crate::units::{percent, time};

pub(super) fn of(report: &Report, screen: &Screen) -> Value {
    let (figures, capacity) = (&report.figures, report.chip.memory_bytes() as f64);
    let facts = |facts: &[Fact]| facts.iter().map(|Fact { label, text }| json!([label, text])).collect::<Value>();
    let share = |Share { label, seconds, meaning }: &Share| {
        json!({
            "label": label,
            "meaning": meaning,
            "seconds": seconds,
            "time": time(*seconds),
            "percent": percent(*seconds, figures.step_seconds),
        })
    };
    let advice = |advice: &Advice| json!({"change": advice.change, "effect": advice.effect(), "caveat": advice.caveat});
    let tone = match figures.verdict {
        Verdict::Fits => "host",
        Verdict::DoesNotFit => "bad",
        _ => "wait",
    };
    let [peak, least, most] =
        [figures.peak_bytes, *figures.peak_range.start(), *figures.peak_range.end()].map(|it| it as f64 / capacity);
    json!({
        "title": screen.title,
        "basis": screen.basis,
        "warnings": screen.warnings,
        "fit": {
            "verdict": figures.verdict.to_string(),
            "tone": tone,
            "peak": peak,
            "likely": [least, most],
            "facts": facts(&screen.memory),
        },
        "step": {
            "text": screen.step.text,
            "headline": if figures.step_seconds.is_finite() { time(figures.step_seconds) } else { "unknown".into() },
            "shares": screen.shares.iter().map(share).collect::<Value>(),
            "facts": facts(&screen.facts),
        },
        "advice": report.advice.iter().map(advice).collect::<Value>(),
        "inPlaceOfAdvice": report.in_place_of_advice,
    })
}
