//! Holds a run to `Options::memory_limit`. The types were checked beforehand, but they do not tell what kernels and
//! libraries take, nor the shapes that come from data.

use tandem_ir::{Diagnostic, ErrorKind, Result, Tensor};
use tandem_tensor::Budget;
use tandem_tpu::Size;

/// Calls `run` with the arguments, which count for as long as it takes.
pub(crate) fn run_within<T>(
    limit: Option<u64>,
    arguments: Vec<Tensor>,
    run: impl FnOnce(Vec<Tensor>) -> Result<T>,
) -> Result<T> {
    let Some(limit) = limit else { return run(arguments) };
    let given = arguments.iter().map(|argument| argument.bytes().len()).sum();
    let budget = Budget::new(usize::try_from(limit).unwrap_or(usize::MAX), given);
    let outcome = budget.spend(|| run(arguments));
    let (labels, needed) = match (outcome, budget.refused()) {
        (Some(Ok(value)), _) => return Ok(value),
        (Some(Err(error)), None) => return Err(error),
        // Whoever caught the refusal knew where it happened, but not why.
        (Some(Err(error)), Some(needed)) => (error.labels.clone(), needed),
        (None, needed) => (Vec::new(), needed.unwrap_or_default()),
    };
    let (needed, limit) = (Size(needed as u64), Size(limit));
    let message = format!("out of memory: the run needs at least {needed}, but the limit on this machine is {limit}");
    let error = Diagnostic::new(ErrorKind::OutOfMemory, message)
        .note("the working memory of ops counts, as well as their operands and results")
        .help("use smaller shapes, or raise `Options::memory_limit`");
    Err(labels.into_iter().fold(error, |error, label| error.label(label.place, label.text)))
}
