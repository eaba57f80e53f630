//! Advice that has been tried: each change is made to a copy of the program, which is split and modelled again.
//!
//! | Part | Job |
//! |---|---|
//! | `subject`, `arguments`, `host_work`, `host_memory` | The program in a form that is easy to change, and what is in it |
//! | `kinds` | Proposes changes, each as a sentence and a rewrite. It knows no figures |
//! | `trial`, `trips` | The figures of a changed program, with loops as long as they were in the run |
//! | `for_memory`, `for_time` | Which changes to try, which are worth showing, and in what order |

mod arguments;
mod for_memory;
mod for_time;
mod host_memory;
mod host_work;
mod kinds;
mod model;
mod subject;
mod trial;
mod trips;

use tandem_ir::Type;
use tandem_partition::Explanation;
use tandem_pipeline::{Options, TpuFigures};
use tandem_tpu::{Footprint, Verdict};

pub use self::model::Advice;
pub(crate) use self::subject::Original;
use self::subject::Subject;
use self::trial::Trials;
pub(crate) use self::trips::Seen;

/// What the report has found out about the program as it is.
pub(crate) struct Findings<'a> {
    pub options: &'a Options,
    /// Of the arguments.
    pub types: &'a [Type],
    pub explanation: Option<&'a Explanation>,
    pub figures: &'a TpuFigures,
    pub footprint: &'a Footprint,
    /// `None` if the text says how often each loop runs.
    pub seen: Option<Seen<'a>>,
}

#[derive(Default)]
pub(crate) struct Advised {
    /// The most valuable first.
    pub advice: Vec<Advice>,
    /// Why some changes have not been tried, if any have not.
    pub shortfall: Option<&'static str>,
}

/// Time matters little to a program that does not fit, and memory to one that does.
///
/// Without an original, the program is too large.
pub(crate) fn advise(original: Option<Original>, findings: &Findings) -> Advised {
    if original.is_some() && !for_memory::may_help(findings) && !for_time::may_help(findings) {
        return Advised::default();
    }
    let Some(subject) = &original.and_then(Subject::of) else {
        let shortfall = Some("The program is too large to try changes on, so there is no advice.");
        return Advised { advice: Vec::new(), shortfall };
    };
    let mut trials = Trials::new(subject, findings);
    let memory = for_memory::advise(subject, findings, &mut trials);
    let time = for_time::advise(subject, findings, &mut trials);
    let in_order = if findings.figures.verdict == Verdict::Fits { [time, memory] } else { [memory, time] };
    Advised { advice: in_order.concat(), shortfall: trials.shortfall() }
}

/// What a report says in the place of advice, if it has none.
pub(crate) fn in_place_of_advice(shortfall: Option<&str>) -> &'static str {
    match shortfall {
        Some(_) => "tandem has not tried every change, so one may still save time or memory.",
        None => "tandem has found no change that saves time or memory.",
    }
}
