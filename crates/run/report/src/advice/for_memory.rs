//! Chooses among the changes that may save memory, and looks for what makes a program fit.

use tandem_pipeline::TpuFigures;
use tandem_tpu::Verdict;

use super::arguments::Signature;
use super::kinds::{Change, chip, donate, offload, shard};
use super::{Advice, Findings, Subject, Trials};

/// The least share of the peak that is worth a change, unless the verdict improves.
const WORTHWHILE: f64 = 0.05;
/// A program that fits is advised only if it would save this share of the chip's memory too.
const NOTICEABLE: f64 = 0.01;
/// And only if its step grows by no more than this factor.
const TOLERABLE: f64 = 1.05;

/// Whether the program takes enough memory for a saving to be noticed.
pub(super) fn may_help(findings: &Findings) -> bool {
    findings.figures.verdict != Verdict::Fits || findings.figures.peak_bytes >= noticeable_bytes(findings)
}

fn noticeable_bytes(findings: &Findings) -> u64 {
    (NOTICEABLE * findings.options.chip.memory_bytes() as f64) as u64
}

pub(super) fn advise(subject: &Subject, findings: &Findings, trials: &mut Trials) -> Vec<Advice> {
    if !may_help(findings) {
        return Vec::new();
    }
    let fits = findings.figures.verdict == Verdict::Fits;
    let mut changes = Vec::new();
    if let Some(signature) = Signature::of(subject) {
        changes.extend(donate::propose(&signature));
        changes.extend(shard::propose(&signature, findings.footprint));
        if !fits {
            changes.extend(offload::propose(&signature));
        }
    }
    if fits && changes.is_empty() {
        return Vec::new();
    }
    let Some(before) = trials.baseline().map(|baseline| baseline.figures) else { return Vec::new() };
    if fits {
        return for_headroom(&changes, &before, noticeable_bytes(findings), trials);
    }

    let on_larger_chip = larger_chip(findings, &before, trials);
    let mut advice = to_fit(&changes, &before, findings, trials);
    let makes_it_fit = advice.iter().any(|it| it.after.verdict == Verdict::Fits);
    let at = if makes_it_fit { advice.len() } else { 0 };
    advice.splice(at..at, on_larger_chip);
    advice
}

/// The largest saving first.
fn for_headroom(changes: &[Change], before: &TpuFigures, least_bytes: u64, trials: &mut Trials) -> Vec<Advice> {
    let mut advice = Vec::new();
    for change in changes {
        let Some(after) = trials.with(&[change]) else { continue };
        let is_slower = after.step_seconds > TOLERABLE * before.step_seconds;
        if saves(before, &after) && saving(before, &after) >= least_bytes && !is_slower {
            advice.push(trials.advice(change, before, after));
        }
    }
    advice.sort_by_key(|it| it.after.peak_bytes);
    advice
}

/// The changes that suffice alone, the quickest first. If none does, a series of which each builds on those before.
fn to_fit(changes: &[Change], before: &TpuFigures, findings: &Findings, trials: &mut Trials) -> Vec<Advice> {
    let host_bytes = findings.options.chip.host_memory_bytes();
    let helps = |before: &TpuFigures, after: &TpuFigures| {
        saves(before, after) && after.host_bytes <= host_bytes.max(before.host_bytes)
    };

    let mut alone: Vec<_> = changes.iter().filter_map(|change| Some((change, trials.with(&[change])?))).collect();
    if alone.iter().any(|(_, after)| after.verdict == Verdict::Fits) {
        alone.retain(|(_, after)| after.verdict == Verdict::Fits);
        alone.sort_by(|(_, a), (_, b)| a.step_seconds.total_cmp(&b.step_seconds));
        return alone.into_iter().map(|(change, after)| trials.advice(change, before, after)).collect();
    }

    // A change that is useless alone may help once another has moved the peak, so it is only put last.
    alone.sort_by_key(|(_, after)| {
        let is_slower = after.step_seconds > TOLERABLE * before.step_seconds;
        (!helps(before, after), is_slower, after.peak_bytes)
    });
    let (mut made, mut so_far, mut advice) = (Vec::new(), before.clone(), Vec::new());
    for (change, after) in alone {
        let after = if made.is_empty() { Some(after) } else { trials.with(&[&made[..], &[change]].concat()) };
        let Some(after) = after.filter(|after| helps(&so_far, after)) else { continue };
        let mut next = trials.advice(change, &so_far, after.clone());
        if !made.is_empty() {
            let (first, rest) = next.change.split_at(1);
            next.change = format!("After that, {}{rest}", first.to_lowercase());
        }
        advice.push(next);
        made.push(change);
        so_far = after;
        if so_far.verdict == Verdict::Fits {
            break;
        }
    }
    advice
}

/// The smallest on which the program fits, or else the smallest that comes close.
fn larger_chip(findings: &Findings, before: &TpuFigures, trials: &mut Trials) -> Option<Advice> {
    let mut best: Option<Advice> = None;
    for change in chip::propose(&findings.options.chip, *before.peak_range.start()) {
        let to_beat = best.as_ref().map_or(before.verdict, |it| it.after.verdict);
        if to_beat == Verdict::Fits {
            break;
        }
        if let Some(after) = trials.with(&[&change]).filter(|after| rank(after.verdict) < rank(to_beat)) {
            best = Some(trials.advice(&change, before, after));
        }
    }
    best
}

fn saving(before: &TpuFigures, after: &TpuFigures) -> u64 {
    before.peak_bytes.saturating_sub(after.peak_bytes)
}

fn saves(before: &TpuFigures, after: &TpuFigures) -> bool {
    match rank(after.verdict).cmp(&rank(before.verdict)) {
        std::cmp::Ordering::Equal => saving(before, after) as f64 >= WORTHWHILE * before.peak_bytes as f64,
        order => order.is_lt(),
    }
}

/// Lower is better.
fn rank(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Fits => 0,
        Verdict::TooCloseToCall => 1,
        _ => 2,
    }
}
