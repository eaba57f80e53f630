//! Makes a failing scenario as plain and as short as it can be while it still fails in the same way.

use tandem_ir::{Diagnostic, Result};
use tandem_report::Trace;

use crate::Subject;
use crate::judge::{Verdict, judge};
use crate::scenario::{Scenario, Targets};
use crate::world::{Ending, Log};

const MOST_RUNS: usize = 200;

pub(crate) fn shrink(
    subject: &mut Subject,
    reference: &Ending,
    targets: &Targets,
    mut scenario: Scenario,
    error: Diagnostic,
) -> Result<(Scenario, Diagnostic, Trace)> {
    let mut failure_of = |scenario: &Scenario| {
        let ending = subject.run(scenario, Log::Trace)?;
        let again = match judge(&ending, reference) {
            Verdict::Wrong(again) if again.kind == error.kind => Some(again),
            _ => None,
        };
        Ok::<_, Diagnostic>((again, ending))
    };
    let (again, mut shortest) = failure_of(&scenario)?;
    let Some(mut found) = again else {
        let error =
            error.note("the seed did not fail when it was run again, so a host function keeps state between runs");
        return Ok((scenario, error, shortest.trace));
    };
    let mut candidates = simpler(&scenario, shortest.events, targets);
    for _ in 0..MOST_RUNS {
        let Some(candidate) = candidates.pop() else { break };
        if let (Some(again), ending) = failure_of(&candidate)?
            && (ending.events <= shortest.events || candidate.strikes.len() < scenario.strikes.len())
        {
            (scenario, found, shortest) = (candidate, again, ending);
            candidates = simpler(&scenario, shortest.events, targets);
        }
    }
    Ok((scenario, found, shortest.trace))
}

/// In the reverse of the order in which they are tried.
fn simpler(scenario: &Scenario, events: u64, targets: &Targets) -> Vec<Scenario> {
    let mut candidates = Vec::new();
    let mut change = |edit: &dyn Fn(&mut Scenario)| {
        let mut candidate = scenario.clone();
        edit(&mut candidate);
        candidates.push(candidate);
    };
    for at in 0..scenario.strikes.len() {
        change(&|it| _ = it.strikes.remove(at));
    }
    if scenario.device_nodes > 1 {
        change(&|it| it.device_nodes = 1);
    }
    let random = scenario.random_events.min(events);
    for cut in std::iter::successors(Some(random), |cut| Some(cut / 2)).take_while(|&cut| cut > 0) {
        change(&|it| it.random_events = random - cut);
    }
    for (at, &(kind, site)) in scenario.strikes.iter().enumerate() {
        targets.earlier(kind, site).into_iter().for_each(|earlier| change(&|it| it.strikes[at].1 = earlier));
    }
    candidates.reverse();
    candidates
}
