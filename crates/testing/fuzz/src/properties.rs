//! What must hold for the split of any program.

use std::{fmt, panic, sync::Arc};

use tandem_check::{Verdict, check};
use tandem_ir::op::CustomCall;
use tandem_ir::{Attribute, ErrorKind, Module, OpKind, Source, Split, Tensor};
use tandem_partition::{Options, Sizes, partition};
use tandem_syntax::{parse, print};

use crate::run::{Event, Outcome, run};
use crate::waste::waste;
use crate::{Tally, Tape, damage, program};

const STEPS: usize = 100_000;
/// Fewer, since damage often leaves a loop without an end.
const DAMAGED_STEPS: usize = 800;
/// So small that the generator's vectors travel alone, in pieces of several lengths.
const TINY: [Sizes; 3] = [
    Sizes { large_bytes: 16, piece_bytes: 8 },
    Sizes { large_bytes: 16, piece_bytes: 20 },
    Sizes { large_bytes: 4, piece_bytes: 64 },
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Property {
    NothingPanics,
    /// The program and its saved halves read back as they were printed.
    SurvivesPrinting,
    /// The whole program is valid, and runs to its end.
    Runs,
    /// Into valid halves.
    Splits,
    IsProved,
    /// Bit for bit, and without a hang.
    SameResults,
    /// Each side has its effects in the order of the whole. No call is added, and only pure ones are left out.
    SameEffects,
    NoMoreRoundTrips,
    /// No value crosses twice, or in a loop that does not change it.
    NoWaste,
    /// A damaged split that is still proved runs to its end with nothing unread.
    ProofIsSound,
}

#[derive(Debug)]
pub struct Violation {
    pub property: Property,
    pub details: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} does not hold: {}", self.property, self.details)
    }
}

impl Property {
    fn broken(self, details: impl fmt::Display) -> Violation {
        Violation { property: self, details: details.to_string() }
    }

    fn holds_if(self, holds: bool, details: impl FnOnce() -> String) -> Result<(), Violation> {
        if holds { Ok(()) } else { Err(self.broken(details())) }
    }

    fn of<T>(self, which: &str, result: tandem_ir::Result<T>) -> Result<T, Violation> {
        result.map_err(|error| self.broken(format!("{which}: {error}")))
    }
}

/// Tests every property on the text of a generated program.
pub fn examine(text: &str, tally: &mut Tally) -> Result<(), Violation> {
    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| all_properties(text, tally)));
    outcome.unwrap_or_else(|_| Err(Property::NothingPanics.broken("the message is on standard error")))
}

fn all_properties(text: &str, tally: &mut Tally) -> Result<(), Violation> {
    let module = Property::Runs.of("the program", parse(Source::new("program.mlir", text)))?;
    prints_as(&module, text)?;
    let arguments = arguments(&module);
    let whole = Property::Runs
        .of("the whole program", run(Split { host: module.clone(), ..Split::default() }, &arguments, STEPS))?;
    let case = Case { module, arguments, whole };
    let seed = case.module.attributes.get(program::DAMAGE).and_then(Attribute::as_integer).unwrap_or(0);

    let plain = case.split("the plain split", Options { optimize: false, ..Options::default() })?;
    let optimised = case.split("the split", Options::default())?;
    let sizes = TINY[seed as usize % TINY.len()];
    let overlapped = case.split("the overlapped split", Options { sizes, ..Options::default() })?;
    let before = case.behaves("the plain split", plain.clone())?;
    let after = case.behaves("the split", optimised.clone())?;
    Property::NoMoreRoundTrips.holds_if(after.round_trips <= before.round_trips, || {
        format!("the split makes {}, and the plain one {}", after.round_trips, before.round_trips)
    })?;
    let streamed = case.behaves("the overlapped split", overlapped.clone())?;
    for split in [&optimised, &overlapped] {
        if let Some(waste) = waste(&split.host).or_else(|| waste(&split.device)) {
            return Err(Property::NoWaste.broken(format!("{waste}\n{}", halves(split))));
        }
    }
    tally.add_traffic([&after, &streamed].map(|it| [it.messages, it.bytes, it.round_trips]));
    let has_slice = |half: &Module| half.all_ops().into_iter().any(|op| matches!(half[op].kind, OpKind::Slice(_)));
    tally.saw_if(streamed.messages > after.messages, "run: large values travel alone");
    tally.saw_if(has_slice(&overlapped.host), "run: an update is cut into pieces");
    tally.saw_if(after.messages > 0, "run: sends messages");
    tally.saw_if(after.round_trips > 0, "run: makes round trips");
    tally.saw_if(after.round_trips < before.round_trips, "run: fewer round trips than the plain split");

    let launches =
        optimised.host.all_ops().into_iter().filter(|&op| matches!(optimised.host[op].kind, OpKind::Launch { .. }));
    let top_level = &optimised.host[Property::Splits.of("the split", optimised.host.entry())?.body].ops;
    if matches!(launches.collect::<Vec<_>>()[..], [only] if top_level.contains(&only)) {
        tally.saw("run: saved as a StableHLO pair");
        case.behaves("the saved split", saved(optimised.clone())?)?;
        case.behaves("the saved overlapped split", saved(overlapped.clone())?)?;
    }

    let mut tape = Tape::random(seed as u64);
    [optimised, plain, overlapped].iter().try_for_each(|split| case.damage(split, &mut tape, tally))
}

fn read_back(name: &str, text: &str) -> Result<Module, Violation> {
    let module = Property::SurvivesPrinting.of(name, parse(Source::new(name, text)))?;
    prints_as(&module, text).map(|()| module)
}

fn prints_as(module: &Module, text: &str) -> Result<(), Violation> {
    let (name, again) = (&module.source.name, print(module));
    let without_comments = text.lines().filter(|line| !line.starts_with("//"));
    Property::SurvivesPrinting.holds_if(again.lines().eq(without_comments), || format!("{name} becomes\n{again}"))
}

fn halves(split: &Split) -> String {
    print(&split.host) + &print(&split.device)
}

fn arguments(module: &Module) -> Vec<Tensor> {
    let constants = module.attributes.get(program::ARGUMENTS).and_then(Attribute::as_array).unwrap_or_default();
    constants
        .iter()
        .filter_map(|it| if let Attribute::Dense(literal) = it { Some(literal.expanded()) } else { None })
        .collect()
}

/// The split after it has been written as two StableHLO modules and read again.
fn saved(mut split: Split) -> Result<Split, Violation> {
    for op in split.host.all_ops() {
        if let OpKind::HostCall(call) = &mut split.host[op].kind {
            let original =
                CustomCall { target: call.name.clone(), has_side_effect: call.has_effect, ..Default::default() };
            Arc::make_mut(call).original = Some(OpKind::CustomCall(Arc::new(original)));
        }
    }
    let Split { host, device } = Property::SurvivesPrinting.of("exporting", tandem_jax::export(&split))?;
    let pair =
        Split { host: read_back("host.mlir", &print(&host))?, device: read_back("device.mlir", &print(&device))? };
    Property::SurvivesPrinting.of("importing the pair", tandem_jax::import_split(pair))
}

struct Case {
    module: Module,
    arguments: Vec<Tensor>,
    whole: Outcome,
}

impl Case {
    fn split(&self, which: &str, options: Options) -> Result<Split, Violation> {
        let split = Property::Splits.of(which, partition(self.module.clone(), &options))?.split;
        [&split.host, &split.device]
            .into_iter()
            .try_for_each(|half| Property::Splits.of(which, tandem_ir::verify(half)))?;
        Ok(split)
    }

    fn behaves(&self, which: &str, split: Split) -> Result<Outcome, Violation> {
        let verdict = check(&split);
        Property::IsProved.holds_if(verdict.is_proved(), || format!("{which}: {verdict}\n{}", halves(&split)))?;
        let outcome = Property::SameResults.of(which, run(split, &self.arguments, STEPS))?;
        let (expected, found) = (&self.whole.results, &outcome.results);
        Property::SameResults.holds_if(expected == found, || format!("{which} gives {found:?}, not {expected:?}"))?;
        let [expected, _] = &self.whole.events;
        Property::SameEffects.holds_if(same_effects(expected, &outcome.events), || {
            let names = |events: &[Event]| events.iter().map(|event| &*event.name).collect::<Vec<_>>().join(" ");
            let [host, device] = &outcome.events;
            format!("{which} calls [{}] and [{}], and the whole [{}]", names(host), names(device), names(expected))
        })?;
        Ok(outcome)
    }

    fn damage(&self, split: &Split, tape: &mut Tape, tally: &mut Tally) -> Result<(), Violation> {
        let Some(damaged) = damage::damaged(split, tape) else { return Ok(()) };
        match check(&damaged) {
            Verdict::Wrong(_) => tally.saw("damage: found wrong"),
            Verdict::NotProved(_) => tally.saw("damage: not proved"),
            Verdict::Proved => match run(damaged.clone(), &self.arguments, DAMAGED_STEPS) {
                Ok(_) => tally.saw("damage: proved, and ran to its end"),
                // The proof is about waiting, and does not say that a loop ends.
                Err(error) if error.kind == ErrorKind::Limit => {
                    tally.saw("damage: proved, and stopped while still looping")
                }
                Err(error) => return Err(Property::ProofIsSound.broken(format!("{error}\n{}", halves(&damaged)))),
            },
        }
        Ok(())
    }
}

fn same_effects(whole: &[Event], sides: &[Vec<Event>; 2]) -> bool {
    let keeps_order = |side: &Vec<Event>| {
        let mut rest = whole.iter();
        side.iter().filter(|event| event.has_effect).all(|event| rest.any(|expected| expected == event))
    };
    let mut unmatched: Vec<_> = whole.iter().collect();
    let each_is_expected = sides
        .iter()
        .flatten()
        .all(|event| unmatched.iter().position(|&expected| expected == event).map(|at| unmatched.remove(at)).is_some());
    each_is_expected && unmatched.iter().all(|event| !event.has_effect) && sides.iter().all(keeps_order)
}
