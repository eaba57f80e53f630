//! Runs a program or its halves on the plain evaluator, with queues of one message, and records what can be observed.
//!
//! This is not the runtime's machine, so that a fault there cannot hide one in a split.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::{collections::BTreeMap, sync::Arc};

use tandem_eval::{Frame, Step, routine};
use tandem_ir::{Diagnostic, ErrorKind, Module, OpId, OpKind, RegionId, Result, Side, Split, Symbol, Tensor, Type};

/// A frame pauses after about as much work as this many requests take.
const STEPS_PER_PAUSE: usize = 300;

/// A host call or a custom call.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub name: Symbol,
    pub has_effect: bool,
    pub operands: Vec<Tensor>,
}

#[derive(Default)]
pub struct Outcome {
    pub results: Vec<Tensor>,
    /// In order, for the host and for the device. A whole program's are all the host's.
    pub events: [Vec<Event>; 2],
    pub messages: usize,
    pub bytes: usize,
    pub round_trips: usize,
}

struct Strand {
    frame: Box<dyn Frame>,
    values: Vec<Tensor>,
    step: Step,
}

struct Run {
    modules: [Arc<Module>; 2],
    strands: [Option<Strand>; 2],
    queues: BTreeMap<Symbol, Vec<Tensor>>,
    outcome: Outcome,
    steps: usize,
}

/// An error is of the kind `Limit` if the run took more than `most_steps`.
pub fn run(Split { host, device }: Split, arguments: &[Tensor], most_steps: usize) -> Result<Outcome> {
    let entry = host.entry()?.body;
    let (modules, strands) = ([host, device].map(Arc::new), [None, None]);
    let mut run = Run { modules, strands, queues: BTreeMap::new(), outcome: Outcome::default(), steps: 0 };
    run.start(Side::Host, entry, arguments.to_vec())?;
    loop {
        let moved = run.advance(Side::Host)? | run.advance(Side::Device)?;
        match &mut run.strands {
            [Some(Strand { step: Step::Done, values, .. }), None] if run.queues.is_empty() => {
                return Ok(Outcome { results: std::mem::take(values), ..run.outcome });
            }
            _ if !moved => return Err(run.stuck("neither half can go on")),
            _ if run.steps > most_steps => {
                return Err(Diagnostic::limit("the run does not end"));
            }
            _ => {}
        }
    }
}

impl Run {
    fn start(&mut self, side: Side, region: RegionId, values: Vec<Tensor>) -> Result<()> {
        let module = &self.modules[side as usize];
        require_types(&module.types(&module[region].arguments), &values)?;
        let frame = routine(module.clone(), region)?.frame();
        self.strands[side as usize] = Some(Strand { frame, values, step: Step::Paused });
        Ok(())
    }

    fn stuck(&self, why: &str) -> Diagnostic {
        Diagnostic::new(ErrorKind::Deadlock, format!("{why}, with {:?} unread", self.queues.keys()))
    }

    /// Returns whether the side could take a step.
    fn advance(&mut self, side: Side) -> Result<bool> {
        let Some(mut strand) = self.strands[side as usize].take() else { return Ok(false) };
        let can_go_on = match strand.step {
            Step::Done => false,
            Step::Paused => true,
            Step::Request(op) => self.answer(side, op, &mut strand.values)?,
        };
        if can_go_on {
            strand.step = strand.frame.resume(&mut strand.values)?;
            self.steps += if strand.step == Step::Paused { STEPS_PER_PAUSE } else { 1 };
        }
        self.strands[side as usize] = Some(strand);
        Ok(can_go_on)
    }

    /// Replaces an op's operands with its results, unless it has to wait.
    fn answer(&mut self, side: Side, op: OpId, values: &mut Vec<Tensor>) -> Result<bool> {
        let module = self.modules[side as usize].clone();
        let types = module.types(&module[op].results);
        let mut observe = |name: &Symbol, has_effect| {
            let event = Event { name: name.clone(), has_effect, operands: std::mem::take(values) };
            *values = made_up_results(&event, &types);
            self.outcome.events[side as usize].push(event);
        };
        match &module[op].kind {
            OpKind::HostCall(call) => observe(&call.name, call.has_effect),
            OpKind::CustomCall(call) => observe(&call.target, call.has_side_effect),
            OpKind::Send { key } if self.queues.contains_key(key) => return Ok(false),
            OpKind::Send { key } => drop(self.queues.insert(key.clone(), std::mem::take(values))),
            OpKind::Recv { key } => {
                let Some(message) = self.queues.remove(key) else { return Ok(false) };
                *values = message;
                self.outcome.messages += 1;
                self.outcome.bytes += values.iter().map(|value| value.bytes().len()).sum::<usize>();
                self.outcome.round_trips += usize::from(side == Side::Device);
            }
            OpKind::Launch { function } if self.strands[Side::Device as usize].is_none() => {
                let function = self.modules[Side::Device as usize].function(function);
                let body = function.ok_or_else(|| self.stuck("the device lacks a function"))?.body;
                self.start(Side::Device, body, std::mem::take(values))?;
            }
            OpKind::Join => match self.strands[Side::Device as usize].take_if(|device| device.step == Step::Done) {
                Some(_) if !self.queues.is_empty() => return Err(self.stuck("the device has been joined")),
                Some(device) => *values = device.values,
                None => return Ok(false),
            },
            other => return Err(self.stuck(&format!("the {side} cannot run {}", other.name()))),
        }
        require_types(&types, values).map(|()| true)
    }
}

fn require_types(types: &[Type], values: &[Tensor]) -> Result<()> {
    if types.len() == values.len() && types.iter().zip(values).all(|(ty, value)| ty.admits(value)) {
        return Ok(());
    }
    Err(Diagnostic::failed(format!("expected {types:?}, found {values:?}")))
}

/// Small numbers that depend on the call's name and on every operand.
fn made_up_results(event: &Event, types: &[Type]) -> Vec<Tensor> {
    let mut hasher = DefaultHasher::new();
    (&event.name, &event.operands).hash(&mut hasher);
    let result = |ty: &Type| {
        hasher.write_u8(0);
        Some(Tensor::filled(ty.element()?, ty.dims()?, (hasher.finish() % 3) as f64))
    };
    types.iter().filter_map(result).collect()
}
