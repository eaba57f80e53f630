//! Standard output and error, Ctrl-C, progress, and figures for people to read.

use std::io::{ErrorKind, Write};
use std::path::Path;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressFinish};
use tandem::{CancelToken, HostError, Progress, Result};

/// A run shorter than this shows no progress.
const QUIET: Duration = Duration::from_millis(500);

static INTERRUPT: OnceLock<CancelToken> = OnceLock::new();

/// Writes to standard output. A reader that has had enough, such as `head`, is no error.
pub(crate) fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut output = std::io::stdout();
    match output.write_all(text.as_ref()).and_then(|()| output.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(tandem_files::io_error("write to", Path::new("standard output"), error))
        }
        _ => Ok(()),
    }
}

/// Writes a line to standard error. If that fails, there is nowhere left to say so.
pub(crate) fn remark(text: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{}", text.to_string().trim_end());
}

/// From now on the first Ctrl-C cancels this token, and a second ends the process.
pub(crate) fn interrupt() -> &'static CancelToken {
    INTERRUPT.get_or_init(|| {
        let token = CancelToken::default();
        let ours = token.clone();
        // Without the handler Ctrl-C still ends the process, only less politely.
        let _ = ctrlc::set_handler(move || {
            if ours.is_cancelled() {
                std::process::exit(crate::INTERRUPTED.into());
            }
            ours.cancel();
        });
        token
    })
}

pub(crate) fn was_interrupted() -> bool {
    INTERRUPT.get().is_some_and(CancelToken::is_cancelled)
}

/// Stops a run at Ctrl-C, and shows how a long one is doing if standard error is a terminal.
///
/// The handler is set only once a run has lasted long enough to be watched, so a short run never pays for its thread.
pub(crate) fn watcher() -> impl FnMut(Progress) -> Result<(), HostError> {
    let (start, mut bar) = (Instant::now(), None);
    move |progress| {
        if start.elapsed() > QUIET {
            let bar = bar.get_or_insert_with(|| ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear));
            let (iterations, messages) = (HumanCount(progress.iterations), HumanCount(progress.messages));
            bar.set_message(format!("{} s: {iterations} iterations, {messages} messages", start.elapsed().as_secs()));
        }
        if interrupt().is_cancelled() { Err("interrupted".into()) } else { Ok(()) }
    }
}

pub(crate) fn seconds(time: f64) -> String {
    format!("{:.2?}", Duration::from_secs_f64(time))
}
