//! Looks for a run that goes wrong, when the proof has failed without showing one.
//!
//! The halves are run on made-up arguments, computing only what is exact and small. Everything else is unknown, and the
//! search gives up when a path depends on it. So a fault that is found here happens on every machine.

use std::collections::BTreeMap;

use tandem_ir::{Exactness, Module, OpId, OpKind, RegionId, SecondaryMap, Side, Tensor, Type, ValueId};

use crate::findings::{Finding, quoted, step};
use crate::keys::with_counterpart;
use crate::pairing::{finished, waiting};
use crate::survey::Survey;

const STEPS: usize = 200_000;
const LARGEST_TENSOR: usize = 256;

pub fn search(survey: &Survey) -> Option<Finding> {
    [0.0, 1.0].into_iter().find_map(|fill| {
        let (host, device) = (Strand::new(survey, Side::Host), Strand::new(survey, Side::Device));
        let finding = Run { survey, strands: [host, device], queues: BTreeMap::new(), steps: 0 }.fault(fill)?;
        Some(*finding.note(format!("this happens when every argument is {fill}")))
    })
}

type Known = Vec<Option<Tensor>>;

/// A region that is being run.
struct Activation {
    region: RegionId,
    next: usize,
    /// The op that runs it, and which of that op's regions it is.
    owner: Option<(OpId, usize)>,
    trip: u64,
}

struct Strand<'a> {
    module: &'a Module,
    /// One table serves all calls, since none is recursive.
    values: SecondaryMap<ValueId, Option<Tensor>>,
    stack: Vec<Activation>,
}

struct Run<'a> {
    survey: &'a Survey<'a>,
    strands: [Strand<'a>; 2],
    queues: BTreeMap<&'a str, (Side, OpId, Known)>,
    steps: usize,
}

enum Progress {
    Moved,
    Waits,
    LeftUnread,
}

fn is_small(ty: &Type) -> bool {
    ty.element().is_some_and(|element| element.size() > 0) && ty.count().is_some_and(|count| count <= LARGEST_TENSOR)
}

impl<'a> Run<'a> {
    fn fault(&mut self, fill: f64) -> Option<Box<Finding>> {
        let host = &mut self.strands[Side::Host as usize];
        let body = host.module.entry().ok()?.body;
        let filled = |ty: &Type| Some(Tensor::filled(ty.element().filter(|_| is_small(ty))?, ty.dims()?, fill));
        host.enter(body, None, 0, host.module.types(&host.module[body].arguments).iter().map(filled).collect());
        while !self.strands[Side::Host as usize].stack.is_empty() {
            match (self.advance(Side::Device)?, self.advance(Side::Host)?) {
                (_, Progress::LeftUnread) => {
                    let (key, &(side, send, _)) = self.queues.first_key_value()?;
                    let finding = Finding::wrong(format!("a message of {} is left unread", quoted(key)));
                    let join = self.strands[Side::Host as usize].current()?;
                    return Some(finding.showing(self.survey, side, send).showing(self.survey, Side::Host, join));
                }
                (Progress::Waits, Progress::Waits) => return Some(self.hang()),
                _ => {}
            }
        }
        None
    }

    /// Takes one step of one side. `None` gives up.
    fn advance(&mut self, side: Side) -> Option<Progress> {
        self.steps = Some(self.steps + 1).filter(|&steps| steps < STEPS)?;
        let [host, device] = &mut self.strands;
        let (strand, other) = if side == Side::Host { (host, device) } else { (device, host) };
        let Some(id) = strand.current() else {
            // The device's function stays on its stack until the join takes its results.
            let is_done = side == Side::Device && strand.stack.len() <= 1;
            return if is_done { Some(Progress::Waits) } else { strand.leave().map(|()| Progress::Moved) };
        };
        let (module, talks) = (strand.module, self.survey.talks(side, id));
        let (op, operands) = (&module[id], strand.get(&module[id].operands));
        let results = match &op.kind {
            OpKind::Send { key } if self.queues.contains_key(&**key) => return Some(Progress::Waits),
            OpKind::Send { key } => {
                self.queues.insert(key, (side, id, operands));
                Vec::new()
            }
            OpKind::Recv { key } => match self.queues.remove(&**key) {
                Some((_, _, message)) => message,
                None => return Some(Progress::Waits),
            },
            OpKind::Launch { function } if other.stack.is_empty() => {
                other.enter(other.module.function(function)?.body, None, 0, operands);
                Vec::new()
            }
            OpKind::Join if side == Side::Host => match &other.stack[..] {
                [only] if other.current().is_none() && self.queues.is_empty() => {
                    let results = other.get(&other.module[only.region].results);
                    other.stack.clear();
                    results
                }
                [_] if other.current().is_none() => return Some(Progress::LeftUnread),
                _ => return Some(Progress::Waits),
            },
            kind if talks || kind.callee().is_some() => return strand.start(id, operands).map(|()| Progress::Moved),
            _ => strand.compute(id, operands).unwrap_or_default(),
        };
        strand.finish(id, results);
        Some(Progress::Moved)
    }

    fn hang(&self) -> Box<Finding> {
        let stop = |side: Side| self.strands[side as usize].current();
        let [host, device] = [Side::Host, Side::Device]
            .map(|side| stop(side).map_or(finished(side).into(), |op| waiting(self.survey, side, op)));
        let mut finding = Finding::wrong(format!("the halves hang: the device {device}, while the host {host}"));
        for side in [Side::Device, Side::Host] {
            let strand = &self.strands[side as usize];
            finding = stop(side).into_iter().fold(finding, |finding, op| finding.showing(self.survey, side, op));
            for activation in &strand.stack {
                let Some((op, region)) = activation.owner.filter(|(op, _)| !strand.module[*op].regions.is_empty())
                else {
                    continue;
                };
                let is_loop = strand.module[op].kind == OpKind::While;
                let trips = if is_loop { format!(", on trip {}", activation.trip + 1) } else { String::new() };
                finding = finding.note(format!("the {side} is in {}{trips}", step(strand.module, op, region)));
            }
        }
        match (stop(Side::Host), stop(Side::Device)) {
            (Some(op), None) => with_counterpart(self.survey, finding, Side::Host, op),
            _ => finding,
        }
    }
}

impl<'a> Strand<'a> {
    fn new(survey: &'a Survey, side: Side) -> Self {
        Self { module: survey.module(side), values: SecondaryMap::new(), stack: Vec::new() }
    }

    fn current(&self) -> Option<OpId> {
        let top = self.stack.last()?;
        self.module[top.region].ops.get(top.next).copied()
    }

    fn get(&self, values: &[ValueId]) -> Known {
        values.iter().map(|&value| self.values[value].clone()).collect()
    }

    fn set(&mut self, values: &[ValueId], known: Known) {
        let mut known = known.into_iter();
        for &value in values {
            self.values[value] = known.next().flatten().filter(|tensor| self.module.ty(value).admits(tensor));
        }
    }

    fn enter(&mut self, region: RegionId, owner: Option<(OpId, usize)>, trip: u64, arguments: Known) {
        self.set(&self.module[region].arguments, arguments);
        self.stack.push(Activation { region, next: 0, owner, trip });
    }

    fn finish(&mut self, op: OpId, results: Known) {
        self.set(&self.module[op].results, results);
        self.stack.last_mut().into_iter().for_each(|top| top.next += 1);
    }

    fn start(&mut self, id: OpId, operands: Known) -> Option<()> {
        let op = &self.module[id];
        let selector = || Some(operands.first()?.as_ref()?.integer(0));
        let index = match &op.kind {
            OpKind::If => usize::from(selector()? == 0),
            OpKind::Case => usize::try_from(selector()?).unwrap_or(usize::MAX).min(op.regions.len() - 1),
            _ => 0,
        };
        let region = match &op.kind {
            OpKind::While | OpKind::If | OpKind::Case => op.regions[index],
            kind => self.module.function(kind.callee()?)?.body,
        };
        self.enter(region, Some((id, index)), 0, operands);
        Some(())
    }

    /// Goes on from the end of a region.
    fn leave(&mut self) -> Option<()> {
        let Activation { region, owner, trip, .. } = self.stack.pop()?;
        let Some((id, index)) = owner else { return Some(()) };
        let (op, results) = (&self.module[id], self.get(&self.module[region].results));
        if op.kind != OpKind::While {
            self.finish(id, results);
        } else if index == 1 {
            self.enter(op.regions[0], Some((id, 0)), trip + 1, results);
        } else if results.first()?.as_ref()?.integer(0) != 0 {
            self.enter(op.regions[1], Some((id, 1)), trip, self.get(&self.module[region].arguments));
        } else {
            self.finish(id, self.get(&self.module[region].arguments));
        }
        Some(())
    }

    fn compute(&self, id: OpId, operands: Known) -> Option<Known> {
        let op = &self.module[id];
        match self.module.traits(id).exactness {
            Exactness::Identity => Some(operands),
            Exactness::Arithmetic | Exactness::Movement if op.results.iter().all(|&x| is_small(self.module.ty(x))) => {
                let operands: Vec<_> = operands.into_iter().collect::<Option<_>>()?;
                Some(tandem_eval::apply(self.module, id, &operands).ok()?.into_iter().map(Some).collect())
            }
            _ => None,
        }
    }
}
