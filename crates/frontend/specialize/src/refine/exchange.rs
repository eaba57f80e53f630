//! Carrying shapes from one half to the other.
//!
//! The shape that a receive gets depends on the other half, which may depend on an earlier message in turn. So the
//! halves are walked as they run: each goes on until it needs a key that the other has not reached, and then hands
//! over. The device's walk has a thread for the sake of its stack. Only one walk moves at a time, so the outcome is
//! always the same.

use std::collections::hash_map::Entry;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use tandem_ir::{Diagnostic, ErrorKind, Module, OpId, OpKind, Result, Side, Symbol, Type};

use super::Walker;
use super::value::{Fact, Passage, Tree, Value};
use crate::emit::{Emitter, ids};
use crate::tf::invalid;

/// Enough for the deepest nesting in a debug build.
const STACK_BYTES: usize = 16 << 20;

/// What is known about the messages of one launch.
#[derive(Default)]
struct Board {
    /// What holds for every send of a key so far, and whether a receive has relied on it.
    keys: FxHashMap<Symbol, (Vec<Fact>, bool)>,
    /// A receive relied on something that a later send has overturned.
    stale: bool,
}

/// One half's end of the link between the two walks.
pub(super) struct Exchange {
    board: Arc<Mutex<Board>>,
    wake: Sender<()>,
    woken: Receiver<()>,
}

fn lock(board: &Mutex<Board>) -> MutexGuard<'_, Board> {
    board.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Exchange {
    fn pair(board: &Arc<Mutex<Board>>) -> (Self, Self) {
        let ((to_device, device), (to_host, host)) = (channel(), channel());
        (
            Self { board: board.clone(), wake: to_device, woken: host },
            Self { board: board.clone(), wake: to_host, woken: device },
        )
    }

    /// Nothing, if the other half ends or waits without sending this key.
    fn facts(&self, key: &Symbol) -> Option<Vec<Fact>> {
        let known = lock(&self.board).keys.contains_key(key);
        if !known && self.wake.send(()).is_ok() {
            // An error means that the other half has ended.
            let _ = self.woken.recv();
        }
        let mut board = lock(&self.board);
        let (facts, relied_on) = board.keys.get_mut(key)?;
        *relied_on = true;
        Some(facts.clone())
    }

    fn record(&self, key: &Symbol, sent: Vec<Fact>) -> Result<()> {
        let board = &mut *lock(&self.board);
        match board.keys.entry(key.clone()) {
            Entry::Vacant(slot) => drop(slot.insert((sent, false))),
            Entry::Occupied(mut slot) => {
                let (facts, relied_on) = slot.get_mut();
                let joined = facts.iter().zip(&sent).map(|(a, b)| a.join(b)).collect::<Result<Vec<_>>>()?;
                board.stale |= *relied_on && joined != *facts;
                *facts = joined;
            }
        }
        Ok(())
    }
}

/// A function of the device half, and what it is started with.
struct Launch<'l> {
    function: &'l str,
    /// The operands, then the values of `variables`.
    entry: Passage,
    variables: Vec<usize>,
    variable_count: usize,
}

/// A function that has been written for one launch.
struct Launched {
    name: Symbol,
    /// The results, then the values of `written`.
    exit: Passage,
    written: Vec<usize>,
}

impl<'a> Walker<'a> {
    pub(super) fn send(&mut self, op: OpId, key: &Symbol, operands: &[Value]) -> Result<Vec<Value>> {
        let sent = self.tensors(operands)?;
        if let Some(exchange) = &self.exchange {
            exchange.record(key, sent.iter().map(|&value| Fact::of(value)).collect())?;
        }
        self.out.push(self.old[op].kind.clone(), &ids(&sent), Vec::new(), &[]);
        Ok(Vec::new())
    }

    /// A constant is still received, so that the traffic stays as it was.
    pub(super) fn receive(&mut self, op: OpId, key: &Symbol) -> Vec<Value> {
        let declared = self.result_types(op);
        // Halves that disagree are the machine's to report, with the declared types.
        let agrees = |facts: &Vec<Fact>| {
            let same = |(fact, ty): (&Fact, &Type)| fact.ty == *ty || crate::emit::compatible(&fact.ty, ty);
            facts.len() == declared.len() && facts.iter().zip(&declared).all(same)
        };
        let facts = self.exchange.as_ref().and_then(|exchange| exchange.facts(key)).filter(agrees);
        let facts = facts.unwrap_or_else(|| declared.into_iter().map(Fact::varying).collect());
        let types = facts.iter().map(|fact| fact.ty.clone()).collect();
        let received = self.out.push(self.old[op].kind.clone(), &[], types, &[]);
        let value = |(fact, id): (Fact, _)| Tree::Tensor(fact.constant.map_or(id, |known| self.out.literal(known).id));
        facts.into_iter().zip(received).map(value).collect()
    }

    /// Walks from a launch to its join, and gives the ops after that.
    pub(super) fn launch<'o>(&mut self, op: OpId, function: &str, rest: &'o [OpId]) -> Result<&'o [OpId]> {
        let Some(at) = rest.iter().position(|&later| self.old[later].kind == OpKind::Join) else {
            return invalid("this launch has no join after it");
        };
        let operands = self.values(&self.old[op].operands);
        let results = if operands.contains(&Tree::Unreached) {
            rest[..at]
                .iter()
                .for_each(|&skipped| self.old[skipped].results.iter().for_each(|id| drop(self.values.remove(id))));
            vec![Tree::Unreached; self.old[rest[at]].results.len()]
        } else {
            let Some((device, mut out)) = self.device.take() else { return invalid("a launch is already under way") };
            let results = self.run_launch(op, function, operands, &rest[..=at], (device, &mut out));
            self.device = Some((device, out));
            results?
        };
        self.bind(&self.old[rest[at]].results, results)?;
        Ok(&rest[at + 1..])
    }

    /// `ops` ends with the join.
    fn run_launch(
        &mut self,
        op: OpId,
        function: &str,
        operands: Vec<Value>,
        ops: &[OpId],
        (device, device_out): (&Module, &mut Emitter),
    ) -> Result<Vec<Value>> {
        let (out, (between, join)) = (self.out, (&ops[..ops.len() - 1], ops[ops.len() - 1]));
        let passed =
            operands.iter().filter_map(|value| if let Tree::Variable(index) = value { Some(*index) } else { None });
        let mut variables: Vec<_> = passed.chain(self.survey.counters(Side::Device)).collect();
        variables.sort_unstable();
        variables.dedup();
        let inputs = [operands, self.read_all(&variables)].concat();
        let launch =
            Launch { function, entry: Passage::of(out, &inputs), variables, variable_count: self.variables.len() };
        let started = out.draft(self.old[op].kind.clone(), &launch.entry.pack(out, &inputs)?, Vec::new(), &[]);
        out.module_mut()[started].attributes = self.old[op].attributes.clone();
        out.append(started);

        let (board, position, before) = (Arc::default(), out.position(), self.variables.clone());
        let launched = loop {
            let launched = self.walk_both(&launch, between, &board, (device, device_out));
            if !std::mem::take(&mut lock(&board).stale) {
                break launched?;
            }
            lock(&board).keys.values_mut().for_each(|(_, relied_on)| *relied_on = false);
            out.rewind(position);
            self.variables = before.clone();
        };
        out.module_mut()[started].kind = OpKind::Launch { function: launched.name };
        out.location.set(self.old[join].location);
        let mut results = launched.exit.unpack(out, out.push(OpKind::Join, &[], launched.exit.types(), &[]));
        self.write_all(&launched.written, &mut results);
        Ok(results)
    }

    fn walk_both(
        &mut self,
        launch: &Launch,
        between: &[OpId],
        board: &Arc<Mutex<Board>>,
        (device, device_out): (&Module, &mut Emitter),
    ) -> Result<Launched> {
        let (host_end, device_end) = Exchange::pair(board);
        let (survey, replicas, conditional) = (self.survey, self.replicas, self.conditional);
        let walk_device = move || {
            let _ = device_end.woken.recv();
            let fresh = Walker::new(device, device_out, survey, Side::Device);
            Walker { exchange: Some(device_end), replicas, conditional, ..fresh }.device_function(launch)
        };
        std::thread::scope(|scope| {
            let walk_device = tandem_ir::threads::metered(walk_device);
            let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, walk_device);
            let thread =
                thread.map_err(|error| Diagnostic::new(ErrorKind::OutOfMemory, format!("no thread: {error}")))?;
            self.exchange = Some(host_end);
            let walked = self.ops(between);
            // With the host's end gone, the device walks on to its own end.
            self.exchange = None;
            let launched = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            walked.map(|()| launched)
        })
    }

    fn device_function(mut self, launch: &Launch) -> Result<Launched> {
        let (out, old) = (self.out, self.function(launch.function)?);
        out.location.set(self.old[old].location);
        let body = out.new_region();
        let mut arguments = out.within(body, || launch.entry.enter(out, body));
        self.variables.resize(launch.variable_count, Tree::Unreached);
        self.write_all(&launch.variables, &mut arguments);
        let before = self.variables.clone();
        let results = out.within(body, || self.region(old, arguments))?;
        let written = self.changed_since(&before);
        let results = [results, self.read_all(&written)].concat();
        let exit = Passage::of(out, &results);
        exit.leave(out, body, &results)?;

        let mut module = out.module_mut();
        let name: Symbol = match module.function(launch.function) {
            None => launch.function.into(),
            Some(_) => format!("{}.{}", launch.function, module.functions().len()).into(),
        };
        module.define(&name, true, body);
        Ok(Launched { name, exit, written })
    }
}
