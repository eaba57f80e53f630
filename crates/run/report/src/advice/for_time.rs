//! Chooses among the changes that may shorten a step.

use tandem_tpu::Verdict;

use super::host_work::{sites, stretches};
use super::kinds::{Change, batch, mark, prefetch, unmark};
use super::{Advice, Findings, Subject, Trials};

/// The least share of a step that is worth a change.
const WORTHWHILE: f64 = 0.05;
/// Of more lines with host work than this, only those in the most loops are tried.
const MOST_SITES: usize = 4;

/// Every one of these changes is to the host's work.
pub(super) fn may_help(findings: &Findings) -> bool {
    findings.explanation.is_some_and(|explanation| !explanation.host_ops.is_empty())
}

/// Changes that keep what the program computes come first, and then the larger savings. A second change of one
/// kind waits until each kind has had its first.
pub(super) fn advise(subject: &Subject, findings: &Findings, trials: &mut Trials) -> Vec<Advice> {
    let changes = changes(subject, findings);
    if changes.is_empty() {
        return Vec::new();
    }
    // These changes only shorten the time in which the chip is idle.
    let Some(baseline) = trials.baseline().filter(|it| it.busy <= 1.0 - WORTHWHILE) else { return Vec::new() };
    let before = &baseline.figures;
    if !before.step_seconds.is_finite() {
        return Vec::new();
    }
    let mut tried: Vec<_> = changes.iter().filter_map(|change| Some((change, trials.with(&[change])?))).collect();
    tried.retain(|(_, after)| {
        let overflows = after.verdict == Verdict::DoesNotFit && before.verdict != Verdict::DoesNotFit;
        after.step_seconds <= (1.0 - WORTHWHILE) * before.step_seconds && !overflows
    });
    tried.sort_by(|(a, after_a), (b, after_b)| {
        a.alters_results.cmp(&b.alters_results).then(after_a.step_seconds.total_cmp(&after_b.step_seconds))
    });
    let (mut advice, mut repeats) = (Vec::<Advice>::new(), Vec::<Advice>::new());
    for (change, after) in tried {
        let mut alike = advice.iter().chain(&repeats).filter(|better| better.kind == change.kind).peekable();
        let is_repeat = alike.peek().is_some();
        if alike.all(|better| better.line != change.line) {
            let list = if is_repeat { &mut repeats } else { &mut advice };
            list.push(trials.advice(change, before, after));
        }
    }
    [advice, repeats].concat()
}

fn changes(subject: &Subject, findings: &Findings) -> Vec<Change> {
    let Some((module, explanation)) = subject.module().zip(findings.explanation) else { return Vec::new() };
    let stretches = stretches(module, explanation);
    let sites = sites(module, &stretches);
    let mut changes = Vec::from_iter(unmark::all(module, &sites));
    for site in sites.iter().take(MOST_SITES) {
        changes.extend(unmark::propose(module, site));
        changes.extend(batch::propose(module, site, subject.is_tensorflow()));
        changes.extend(prefetch::propose(module, site));
    }
    changes.extend(mark::propose(module, &stretches).take(MOST_SITES));
    changes
}
