//! Steps a server's machine, and carries its packets and callbacks.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tandem_ir::{Diagnostic, ErrorKind, Result, Side, Tensor, Type};
use tandem_machine::{Call, Event, Machine, Node, Packet, Plan, Stats};

use super::Execution;
use crate::outbox::Pacer;
use crate::proto::{self, packet::Kind};
use crate::wire::errors::{self, coded};
use crate::wire::packets::{self, Assembler, Whole, encode_wait, out_of_turn, type_names};

/// Steps between two looks at the client and the limits, when no strand pauses.
const POLL_STEPS: u32 = 32;
const PROGRESS_EVERY: Duration = Duration::from_millis(100);
/// With more than this unsent, the run waits for its client to read.
const BACKLOG_BYTES: usize = 4 << 20;

pub(super) struct Run<'j> {
    job: &'j mut Execution,
    machine: Machine,
    plan: Arc<Plan>,
    node: Node,
    assembler: Assembler,
    pacer: Pacer,
    /// Callbacks that the client has yet to answer, and whether the strand is waiting for that.
    calls: VecDeque<(Call, bool)>,
    queue: usize,
    /// Set once the host half has returned, here or at the client.
    results: Option<Vec<Tensor>>,
    last_progress: Instant,
}

pub(super) fn closed_early() -> Diagnostic {
    Diagnostic::invalid("the client closed its side of the stream, but the run needs more from it")
        .help("keep the stream open until `done` has come, and answer every callback")
}

/// Blames the client for what the machine found wrong with its packet.
fn malformed(error: Diagnostic) -> Diagnostic {
    if error.kind == ErrorKind::Failed { coded(tonic::Code::InvalidArgument, error) } else { error }
}

impl<'j> Run<'j> {
    pub(super) fn new(job: &'j mut Execution, machine: Machine, assembler: Assembler, node: Node, queue: u32) -> Self {
        Self {
            job,
            plan: machine.plan().clone(),
            machine,
            node,
            assembler,
            pacer: Pacer::new(),
            calls: VecDeque::new(),
            queue: queue as usize,
            results: None,
            last_progress: Instant::now(),
        }
    }

    pub(super) fn drive(mut self) -> Result<(Vec<Tensor>, Stats)> {
        self.take_arrivals()?;
        let mut until_poll = POLL_STEPS;
        loop {
            if let Some(results) = self.results.take_if(|_| self.calls.is_empty()) {
                return Ok((results, self.machine.into_stats()));
            }
            match self.machine.next_strand().filter(|_| self.results.is_none()) {
                None => self.wait()?,
                Some(strand) => match self.machine.step(strand)? {
                    Event::Finished(results) => self.results = Some(results),
                    Event::Paused => until_poll = 1,
                    Event::Moved => {}
                },
            }
            until_poll -= 1;
            if until_poll == 0 {
                until_poll = POLL_STEPS;
                self.poll()?;
            }
            self.carry()?;
            if self.pacer.is_due() && self.machine.next_strand().is_some() {
                self.job.flush();
                self.pacer.written();
            }
        }
    }

    fn send(&mut self, whole: Whole) {
        self.pacer.pushed(whole.is_urgent());
        whole.send(&self.job.outbox);
    }

    /// Puts what the machine has for the client in the outbox.
    fn carry(&mut self) -> Result<()> {
        while let Some((_, packet)) = self.machine.take_packet() {
            self.send(packets::encode(packet, &self.plan));
        }
        while let Some(mut call) = self.machine.take_call() {
            let (strand, op) = (call.from.strand, call.from.op);
            let half = self.plan.half(strand.side);
            let callback = proto::Callback {
                name: self.plan.function_name(strand.side, op).map(ToString::to_string).unwrap_or_default(),
                replica: strand.replica.unwrap_or(0),
                iterations: call.from.iterations.to_vec(),
                result_types: type_names(&half.types(&half[op].results)),
                wait: Some(encode_wait(&call.from)),
            };
            let must_wait = !callback.result_types.is_empty() || self.calls.len() + 1 >= self.queue;
            self.send(Whole::new(Kind::Callback(Box::new(callback)), call.operands.drain(..)));
            if !must_wait {
                self.machine.answer(&call, Ok(Vec::new()))?;
            }
            self.calls.push_back((call, must_wait));
        }
        Ok(())
    }

    fn poll(&mut self) -> Result<()> {
        self.job.check()?;
        self.job.drain(BACKLOG_BYTES)?;
        if self.last_progress.elapsed() > PROGRESS_EVERY {
            self.last_progress = Instant::now();
            let messages = self.machine.stats().channels.iter().map(|channel| channel.messages).sum();
            self.send(Whole::new(Kind::Progress(proto::Progress { iterations: self.machine.trips(), messages }), []));
        }
        // A bounded number, so that a client that never stops sending cannot keep the run from its limits.
        for _ in 0..POLL_STEPS {
            let Some(request) = self.job.try_receive()? else { break };
            self.assembler.feed(request.packets);
            self.take_arrivals()?;
        }
        Ok(())
    }

    /// Waits for a message from the client.
    fn wait(&mut self) -> Result<()> {
        if self.node == Node::HOST && self.calls.is_empty() {
            return self.machine.idle();
        }
        let (mut since, mut ticks) = (None, 0);
        loop {
            self.pacer.written();
            if let Some(request) = self.job.wait(Execution::poll_receive)? {
                let request = request?.ok_or_else(|| self.job.check().err().unwrap_or_else(closed_early))?;
                self.assembler.feed(request.packets);
                return self.take_arrivals();
            }
            self.job.check_client(*since.get_or_insert_with(Instant::now))?;
            ticks += 1;
            // Only after a whole tick: most answers come sooner, and then the client need not hear of the wait.
            if ticks == 2 && self.node != Node::HOST {
                self.machine.idle()?;
                self.carry()?;
            }
        }
    }

    fn take_arrivals(&mut self) -> Result<()> {
        while let Some(whole) = self.assembler.next()? {
            match whole.kind {
                Kind::Abort(error) => return Err(errors::decode(*error, ErrorKind::Cancelled)),
                Kind::CallbackResult(result) => self.take_answer(result.error, whole.tensors.into_vec())?,
                _ if self.node == Node::HOST => return Err(out_of_turn()),
                Kind::Close(_) => self.results = Some(Vec::new()),
                _ => {
                    let packet = packets::decode(whole, &self.plan, Side::Device)?;
                    self.require_message_types(&packet)?;
                    self.machine.receive(Node::HOST, packet).map_err(malformed)?;
                }
            }
        }
        Ok(())
    }

    fn take_answer(&mut self, error: Option<proto::Diagnostic>, results: Vec<Tensor>) -> Result<()> {
        let (call, is_waiting) = self.calls.pop_front().ok_or_else(out_of_turn)?;
        match error.map(|error| errors::decode(error, ErrorKind::HostFunction)) {
            Some(error) => Err(self.machine.at_wait(error, &call.from)),
            None if is_waiting => self.machine.answer(&call, Ok(results)).map_err(malformed),
            None if results.is_empty() => Ok(()),
            None => Err(self
                .machine
                .at_wait(Diagnostic::invalid("a host function that has no results returned some"), &call.from)),
        }
    }

    /// The machine would look only when the device receives the message, which may be much later.
    fn require_message_types(&self, packet: &Packet) -> Result<()> {
        let Packet::Message { channel, tensors, .. } = packet else { return Ok(()) };
        let channel = &self.plan.channels()[channel.0];
        if channel.types.len() == tensors.len()
            && channel.types.iter().zip(tensors).all(|(ty, tensor)| ty.admits(tensor))
        {
            return Ok(());
        }
        let found = type_names(&tensors.iter().map(Type::of).collect::<Vec<_>>()).join(", ");
        let (key, expected) = (&channel.key, type_names(&channel.types).join(", "));
        let error =
            Diagnostic::invalid(format!("the message for `{key}` holds ({found}), but ({expected}) is expected"));
        Err(channel.recv.iter().fold(error, |error, &op| error.at(self.plan.half(Side::Device).place(op))))
    }
}
