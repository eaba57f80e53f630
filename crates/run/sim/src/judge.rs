//! Whether a run ended as it must: like the fault-free run, or with a fatal fault's error on every node.

use tandem_ir::{Diagnostic, Tensor};

use crate::world::{Ending, node_name};

pub(crate) enum Verdict {
    Same,
    Aborted,
    Wrong(Diagnostic),
}

pub(crate) fn judge(ending: &Ending, reference: &Ending) -> Verdict {
    let wrong = |message: String| Verdict::Wrong(Diagnostic::failed(message));
    if let Some(stuck) = &ending.stuck {
        return Verdict::Wrong(stuck.clone());
    }
    let fatal: Vec<_> = ending.fired.iter().filter(|kind| kind.error().is_some()).collect();
    for (node, error) in ending.errors.iter().enumerate() {
        match (error, fatal.first()) {
            (Some(error), _) if fatal.iter().any(|kind| kind.error() == Some(error.kind)) => {}
            (Some(error), None) => return Verdict::Wrong(error.clone()),
            (Some(error), Some(kind)) => {
                return Verdict::Wrong(
                    error.clone().note(format!("{} should have ended with the error of {kind}", node_name(node))),
                );
            }
            (None, Some(kind)) => return wrong(format!("{} never learned of the fault {kind}", node_name(node))),
            (None, None) => {}
        }
    }
    if !fatal.is_empty() {
        return Verdict::Aborted;
    }
    let results = |ending: &'_ Ending| ending.results.clone().unwrap_or_default();
    if let Some(error) = results(ending).iter().zip(&results(reference)).enumerate().find_map(difference) {
        Verdict::Wrong(error)
    } else if ending.calls != reference.calls {
        wrong("host functions were called with other operands than in the fault-free run".into())
    } else {
        Verdict::Same
    }
}

fn difference((at, (found, expected)): (usize, (&Tensor, &Tensor))) -> Option<Diagnostic> {
    (found != expected).then(|| {
        Diagnostic::failed(format!("result{at} differs from the fault-free run's"))
            .note(format!("it is {found}"))
            .note(format!("it was {expected}"))
            .help("a host function must not depend on the order in which replicas call it, or on an earlier run")
    })
}
