//! Recorded calls of host functions, and answering a run from them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use tandem_files::{read_tensors, reinterpret, write_npz};
use tandem_ir::{Diagnostic, ErrorKind, Result, Tensor, Type};

use crate::HostCall;

const VERSION_ENTRY: &str = "tandem_recording_version";
const VERSION: i64 = 1;

/// A function's name and the replica that called it.
type Caller = (String, usize);

#[derive(Clone, Debug, Default)]
struct Recorded {
    operands: BTreeMap<usize, Tensor>,
    results: BTreeMap<usize, Tensor>,
}

/// Every call of every host function in one run; cheap to clone.
///
/// As a file it is an npz in which `cb0_call3_arg1` and `cb0_call3_ret0` are an operand and a result of the fourth call
/// of `cb0`. Replicas other than the first have names such as `cb0_replica2_call3_arg1`.
#[derive(Clone, Debug, Default)]
pub struct Recording {
    calls: Arc<BTreeMap<Caller, BTreeMap<usize, Recorded>>>,
}

/// How far a float operand may be from the recorded one: `|found - recorded| <= atol + rtol * |recorded|`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance {
    pub rtol: f64,
    pub atol: f64,
}

impl Default for Tolerance {
    fn default() -> Self {
        Self { rtol: 1e-3, atol: 1e-4 }
    }
}

/// Takes `_{word}{number}` off the end of a name.
fn numbered<'n>(name: &'n str, word: &str) -> Option<(&'n str, usize)> {
    let (rest, last) = name.rsplit_once('_')?;
    Some((rest, last.strip_prefix(word)?.parse().ok()?))
}

fn prefix((name, replica): &Caller, call: usize) -> String {
    if *replica == 0 { format!("{name}_call{call}") } else { format!("{name}_replica{replica}_call{call}") }
}

impl Recording {
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let mut calls = BTreeMap::<Caller, BTreeMap<usize, Recorded>>::new();
        for tandem_files::Entry { name: entry, tensor, .. } in read_tensors(path.as_ref())? {
            if entry == VERSION_ENTRY {
                if tensor != Tensor::scalar(VERSION) {
                    let message =
                        format!("the recording has version {tensor}, but this tandem reads version {VERSION}");
                    return Err(Diagnostic::unsupported(message).help("upgrade tandem"));
                }
                continue;
            }
            let misnamed = || {
                Diagnostic::invalid(format!("the recording has an entry {entry:?}"))
                    .help("its entries have names such as cb0_call0_arg0 and cb0_call0_ret0")
            };
            let operand = numbered(&entry, "arg");
            let (rest, index) = operand.or(numbered(&entry, "ret")).ok_or_else(misnamed)?;
            let (rest, call) = numbered(rest, "call").ok_or_else(misnamed)?;
            let (name, replica) = numbered(rest, "replica").unwrap_or((rest, 0));
            let recorded = calls.entry((name.into(), replica)).or_default().entry(call).or_default();
            if operand.is_some() { &mut recorded.operands } else { &mut recorded.results }.insert(index, tensor);
        }
        Ok(Self { calls: Arc::new(calls) })
    }

    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut entries = vec![(VERSION_ENTRY.to_owned(), Tensor::scalar(VERSION))];
        for (caller, calls) in self.calls.iter() {
            for (&call, recorded) in calls {
                for (word, tensors) in [("arg", &recorded.operands), ("ret", &recorded.results)] {
                    let prefix = prefix(caller, call);
                    entries.extend(
                        tensors.iter().map(|(index, tensor)| (format!("{prefix}_{word}{index}"), tensor.clone())),
                    );
                }
            }
        }
        write_npz(path.as_ref(), &entries)
    }

    pub(crate) fn push(&mut self, call: &HostCall, results: &[Tensor]) {
        if call.operands.is_empty() && results.is_empty() {
            return;
        }
        let numbered = |tensors: &[Tensor]| tensors.iter().cloned().enumerate().collect();
        let calls = Arc::make_mut(&mut self.calls).entry((call.name.into(), call.replica)).or_default();
        calls.insert(calls.len(), Recorded { operands: numbered(call.operands), results: numbered(results) });
    }
}

pub(crate) struct Replay {
    recording: Recording,
    tolerance: Tolerance,
    made: BTreeMap<Caller, usize>,
}

fn mismatch(message: String) -> Diagnostic {
    Diagnostic::new(ErrorKind::HostFunction, message).help("replay a recording of this program on these inputs")
}

impl Replay {
    pub(crate) fn new(recording: Recording, tolerance: Tolerance) -> Self {
        Self { recording, tolerance, made: BTreeMap::new() }
    }

    pub(crate) fn rewind(&mut self) {
        self.made.clear();
    }

    pub(crate) fn answer(&mut self, call: &HostCall) -> Result<Vec<Tensor>> {
        if call.operands.is_empty() && call.result_types.is_empty() {
            return Ok(Vec::new());
        }
        let caller = (call.name.to_owned(), call.replica);
        let made = self.made.entry(caller.clone()).or_default();
        let prefix = prefix(&caller, *made);
        let recorded = self.recording.calls.get(&caller).and_then(|calls| calls.get(made));
        let recorded = recorded.ok_or_else(|| mismatch(format!("a call too many: the recording has no {prefix}")))?;
        *made += 1;
        if recorded.operands.len() != call.operands.len() {
            let (found, recorded) = (call.operands.len(), recorded.operands.len());
            return Err(mismatch(format!("{prefix} has {found} operands, but {recorded} were recorded")));
        }
        for ((index, recorded), found) in recorded.operands.iter().zip(call.operands) {
            if let Some(difference) = self.tolerance.difference(found, &reinterpret(recorded.clone(), found.element()))
            {
                let error = mismatch(format!("{prefix}_arg{index} differs from the recording: {difference}"));
                return Err(error.note("`Tolerance::rtol` and `Tolerance::atol` set how far floats may differ"));
            }
        }
        let mut results: Vec<_> = recorded.results.values().cloned().collect();
        for (result, element) in results.iter_mut().zip(call.result_types.iter().filter_map(Type::element)) {
            *result = reinterpret(result.clone(), element);
        }
        Ok(results)
    }

    pub(crate) fn require_used_up(&self) -> Result<()> {
        for (caller, calls) in self.recording.calls.iter() {
            if let Some((&call, _)) = calls.range(self.made.get(caller).copied().unwrap_or(0)..).next() {
                return Err(mismatch(format!("a call too few: the run ended before {}", prefix(caller, call))));
            }
        }
        Ok(())
    }
}

impl Tolerance {
    fn difference(self, found: &Tensor, recorded: &Tensor) -> Option<String> {
        if Type::of(found) != Type::of(recorded) {
            return Some(format!("it is {}, not {}", Type::of(found), Type::of(recorded)));
        } else if !found.element().real().is_float() {
            return (found != recorded).then(|| format!("it is {found}, not {recorded}"));
        }
        let parts = |tensor: &Tensor| {
            let real = tensor.element().real();
            Tensor::from_shared(real, &[tensor.bytes().len() / real.size()], tensor.clone().into_shared())
        };
        let (found, recorded) = (parts(found), parts(recorded));
        (0..found.len()).find_map(|at| {
            let (a, b) = (found.number(at), recorded.number(at));
            let close = a == b
                || (a.is_nan() && b.is_nan())
                || (b.is_finite() && (a - b).abs() <= self.atol + self.rtol * b.abs());
            (!close).then(|| format!("number {at} is {a}, not {b}"))
        })
    }
}
