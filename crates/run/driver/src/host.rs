//! What the embedding program gives a run: host functions, a place to print, and a way to stop it.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustc_hash::FxHashMap;
use tandem_ir::{Diagnostic, ErrorKind, OpId, Result, Tensor, Type};
use tandem_machine::{Call, Plan, panic_text};

use crate::make_canonical;
use crate::recording::{Recording, Replay, Tolerance};

/// Any error of a host function. It comes back untouched, as the `source` of the run's error.
pub type HostError = Box<dyn std::error::Error + Send + Sync>;

type Function<'a> = Box<dyn FnMut(&HostCall) -> Result<Vec<Tensor>, HostError> + 'a>;
type Watcher<'a> = Box<dyn FnMut(Progress) -> Result<(), HostError> + 'a>;

/// One call of a host function.
#[derive(Debug)]
#[non_exhaustive]
pub struct HostCall<'a> {
    /// `cb0` for a callback, `ch2` for a channel that JAX wrote, or the target of a custom call.
    pub name: &'a str,
    pub operands: &'a [Tensor],
    /// 0 in a program without replicas.
    pub replica: usize,
    /// The trip, from 0, of each loop around the call, outermost first.
    pub iterations: &'a [u64],
    pub(crate) result_types: &'a [Type],
}

impl HostCall<'_> {
    /// The trip of the innermost loop around the call; 0 outside any loop.
    pub fn iteration(&self) -> u64 {
        self.iterations.last().copied().unwrap_or(0)
    }

    /// What the function has to return.
    pub fn result_types(&self) -> &[Type] {
        self.result_types
    }

    /// Results of those types that are all zero, for a mock. A size that the program leaves open is 1.
    pub fn zeros(&self) -> Vec<Tensor> {
        let zeros = |ty: &Type| {
            let size = |&size: &usize| if size == tandem_ir::DYNAMIC { 1 } else { size };
            Some(Tensor::zeros(ty.element()?, &ty.dims().unwrap_or_default().iter().map(size).collect::<Vec<_>>()))
        };
        self.result_types.iter().filter_map(zeros).collect()
    }
}

/// How far a run has come.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    /// The trips that the program's loops have made.
    pub iterations: u64,
    pub messages: u64,
}

/// Stops a run from another thread or a signal handler.
#[derive(Clone, Debug, Default)]
pub struct CancelToken(Arc<AtomicBool>);

impl CancelToken {
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// The functions and settings of the host side. They are used on the thread that runs the program, and on no other.
#[derive(Default)]
pub struct Host<'a> {
    functions: FxHashMap<String, Function<'a>>,
    fallback: Option<Function<'a>>,
    replay: Option<Replay>,
    recording: Option<Recording>,
    output: Option<Box<dyn Write + 'a>>,
    watcher: Option<Watcher<'a>>,
    cancel: Option<CancelToken>,
    result_types: FxHashMap<(tandem_ir::Side, OpId), Vec<Type>>,
}

impl<'a> Host<'a> {
    pub fn new() -> Self {
        Self::default()
    }

    /// Answers the calls of `name`: `cb0` is the callback with index 0.
    pub fn bind(mut self, name: &str, function: impl FnMut(&HostCall) -> Result<Vec<Tensor>, HostError> + 'a) -> Self {
        self.functions.insert(name.into(), Box::new(function));
        self
    }

    /// Answers every call that nothing else does.
    pub fn bind_others(mut self, function: impl FnMut(&HostCall) -> Result<Vec<Tensor>, HostError> + 'a) -> Self {
        self.fallback = Some(Box::new(function));
        self
    }

    /// Answers unbound callbacks from a recording. A call too many or too few, or a different operand, fails the run.
    pub fn replay(mut self, recording: Recording, tolerance: Tolerance) -> Self {
        self.replay = Some(Replay::new(recording, tolerance));
        self
    }

    /// Keeps every call of the next run for [`Host::take_recording`].
    pub fn record(mut self) -> Self {
        self.recording = Some(Recording::default());
        self
    }

    pub fn take_recording(&mut self) -> Option<Recording> {
        self.recording.take()
    }

    /// Where the program prints, in place of standard output.
    pub fn print_to(mut self, output: impl Write + 'a) -> Self {
        self.output = Some(Box::new(output));
        self
    }

    /// Calls `watcher` every few milliseconds while the program runs. An error from it cancels the run.
    pub fn watch(mut self, watcher: impl FnMut(Progress) -> Result<(), HostError> + 'a) -> Self {
        self.watcher = Some(Box::new(watcher));
        self
    }

    pub fn cancel_on(mut self, token: CancelToken) -> Self {
        self.cancel = Some(token);
        self
    }
}

/// What drivers do with a host. These are not methods, since users would see those too.
pub mod driving {
    use super::*;

    pub fn begin(host: &mut Host) {
        host.result_types.clear();
        host.replay.iter_mut().for_each(Replay::rewind);
        host.recording.iter_mut().for_each(|recording| *recording = Recording::default());
    }

    /// After a run that has ended well.
    pub fn end(host: &mut Host) -> Result<()> {
        host.replay.iter().try_for_each(Replay::require_used_up)
    }

    /// Fails if the run is to stop.
    pub fn poll(host: &mut Host, iterations: u64, messages: u64) -> Result<()> {
        let cancelled =
            || Diagnostic::new(ErrorKind::Cancelled, format!("cancelled after {iterations} loop iterations"));
        if host.cancel.as_ref().is_some_and(CancelToken::is_cancelled) {
            return Err(cancelled());
        }
        let watched = host.watcher.iter_mut().try_for_each(|watcher| watcher(Progress { iterations, messages }));
        watched.map_err(|cause| cancelled().caused_by(cause.into()))
    }

    /// Runs the function that a strand has asked for.
    pub fn serve(host: &mut Host, plan: &Plan, call: &Call) -> Result<Vec<Tensor>> {
        let (side, op) = (call.from.strand.side, call.from.op);
        let mut cache = std::mem::take(&mut host.result_types);
        let results = host.call(&HostCall {
            name: plan.function_name(side, op).expect("the machine hands out only calls of functions"),
            operands: &call.operands,
            replica: call.from.strand.replica.unwrap_or(0) as usize,
            iterations: &call.from.iterations,
            result_types: cache
                .entry((side, op))
                .or_insert_with(|| plan.half(side).types(&plan.half(side)[op].results)),
        });
        host.result_types = cache;
        results
    }
}

impl Host<'_> {
    fn call(&mut self, call: &HostCall) -> Result<Vec<Tensor>> {
        let is_text = matches!(call.name, "print" | "summary");
        let mut results = match (self.functions.get_mut(call.name), &mut self.replay, &mut self.fallback) {
            (Some(function), ..) => guarded(function, call)?,
            (_, Some(replay), _) if !is_text => replay.answer(call)?,
            (.., Some(fallback)) => guarded(fallback, call)?,
            _ if call.result_types.is_empty() => self.print(call, is_text).map(|()| Vec::new())?,
            _ => return Err(unbound(call)),
        };
        results.iter_mut().for_each(make_canonical);
        if let Some(recording) = self.recording.as_mut().filter(|_| !is_text) {
            recording.push(call, &results);
        }
        Ok(results)
    }

    fn print(&mut self, call: &HostCall, is_text: bool) -> Result<()> {
        let mut text = Vec::new();
        if is_text {
            text.extend(call.operands.iter().flat_map(Tensor::strings).flatten());
        } else {
            let operands: Vec<_> = call.operands.iter().map(Tensor::to_string).collect();
            text.extend(format!("{}: {}", call.name.escape_debug(), operands.join(", ")).bytes());
        }
        if call.name != "print" && !text.ends_with(b"\n") {
            text.push(b'\n');
        }
        let written = match &mut self.output {
            Some(output) => output.write_all(&text),
            None => std::io::stdout().write_all(&text),
        };
        written.map_err(|error| Diagnostic::new(ErrorKind::Io, format!("cannot print: {error}")))
    }
}

fn guarded(function: &mut Function, call: &HostCall) -> Result<Vec<Tensor>> {
    let failed =
        |how: String| Diagnostic::new(ErrorKind::HostFunction, format!("the host function `{}` {how}", call.name));
    match catch_unwind(AssertUnwindSafe(|| function(call))) {
        Ok(results) => results.map_err(|cause| failed(format!("failed: {cause}")).caused_by(cause.into())),
        Err(panic) => Err(failed(format!("panicked: {}", panic_text(&*panic)))),
    }
}

fn unbound(call: &HostCall) -> Diagnostic {
    let (name, types) = (call.name, call.result_types.iter().map(Type::to_string).collect::<Vec<_>>().join(", "));
    Diagnostic::new(ErrorKind::HostFunction, format!("nothing is bound to `{name}`, which has to return ({types})"))
        .help("answer it with `Host::bind` or `Host::replay`")
}
