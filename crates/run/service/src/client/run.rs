//! The client's part in a run: the whole host half, or only its callbacks.

use std::cell::RefCell;

use tandem_driver::{Host, driving};
use tandem_ir::{Diagnostic, Result, Side, Tensor};
use tandem_machine::{Call, Event, Machine, Node, Plan, Settings};
use tandem_pipeline::{Outcome, Prepared};

use super::link::Links;
use crate::proto::{self, packet::Kind};
use crate::wire::packets::{self, Whole, decode_wait};
use crate::wire::stats;

/// Steps between two looks at the servers and the watcher, when no strand pauses.
const POLL_STEPS: u32 = 32;

thread_local! {
    /// The runs that this thread is in the middle of. A run that it starts now comes from a host function of theirs.
    static RUNS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn waiting_runs() -> Vec<String> {
    RUNS.with_borrow(Clone::clone)
}

/// Lists a run in [`RUNS`] until it is dropped.
struct Listed(usize);

impl Listed {
    fn new(links: &Links) -> Self {
        let before = RUNS.with_borrow(Vec::len);
        RUNS.with_borrow_mut(|runs| runs.extend(links.run_ids()));
        Self(before)
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        RUNS.with_borrow_mut(|runs| runs.truncate(self.0));
    }
}

/// Runs the host half, as the host's node of the machine.
pub(super) fn host_half(links: Links, prepared: &Prepared, arguments: Vec<Tensor>, host: &mut Host) -> Result<Outcome> {
    let _listed = Listed::new(&links);
    let machine =
        Machine::new(prepared.plan.clone(), Node::HOST, Settings { device_nodes: links.count(), ..prepared.settings });
    let mut run = HostHalf { links, machine, plan: &prepared.plan, host, remote_trips: 0 };
    driving::begin(run.host);
    let ended = run.drive(arguments).and_then(|results| Ok((results, run.close()?)));
    let (results, reports) = match ended {
        Ok(ended) => ended,
        Err(error) => {
            run.links.abort(&error);
            return Err(error);
        }
    };
    let mut seen = run.machine.into_stats();
    reports.iter().for_each(|done| seen.merge(stats::decode(done, &prepared.plan)));
    driving::end(host)?;
    let mut outcome = prepared.outcome(results, seen);
    outcome.evaluated_ops_in_loops += reports.first().map_or(0, |done| done.evaluated_ops_in_loops as usize);
    Ok(outcome)
}

struct HostHalf<'r, 'h> {
    links: Links,
    machine: Machine,
    plan: &'r Plan,
    host: &'r mut Host<'h>,
    remote_trips: u64,
}

impl HostHalf<'_, '_> {
    fn drive(&mut self, arguments: Vec<Tensor>) -> Result<Vec<Tensor>> {
        self.machine.start(arguments)?;
        let (mut until_poll, mut quiet_ticks) = (POLL_STEPS, 0);
        loop {
            match self.machine.next_strand() {
                Some(strand) => match self.machine.step(strand)? {
                    Event::Finished(results) => return Ok(results),
                    Event::Paused => until_poll = 1,
                    Event::Moved => {}
                },
                None => match self.links.receive()? {
                    Some((link, whole)) => {
                        quiet_ticks = 0;
                        self.take(link, whole)?;
                    }
                    None => {
                        (until_poll, quiet_ticks) = (1, quiet_ticks + 1);
                        if quiet_ticks >= 2 {
                            self.machine.idle()?;
                        }
                    }
                },
            }
            until_poll -= 1;
            if until_poll == 0 {
                until_poll = POLL_STEPS;
                while let Some((link, whole)) = self.links.try_receive()? {
                    self.take(link, whole)?;
                }
                self.watch()?;
            }
            self.carry();
            while let Some(call) = self.machine.take_call() {
                if self.links.pacer.holds_urgent() {
                    self.links.flush();
                }
                let results = driving::serve(self.host, self.plan, &call);
                self.links.require_own_process()?;
                self.machine.answer(&call, results)?;
                self.carry();
                self.watch()?;
            }
            if self.links.pacer.is_due() && self.machine.next_strand().is_some() {
                self.links.flush();
            }
        }
    }

    fn carry(&mut self) {
        while let Some((node, packet)) = self.machine.take_packet() {
            self.links.send(node.0 - 1, packets::encode(packet, self.plan));
        }
    }

    fn take(&mut self, link: usize, whole: Whole) -> Result<()> {
        if let Kind::Progress(progress) = whole.kind {
            self.remote_trips = self.remote_trips.max(progress.iterations);
            return Ok(());
        }
        self.machine.receive(Node(link + 1), packets::decode(whole, self.plan, Side::Host)?)
    }

    fn watch(&mut self) -> Result<()> {
        let messages = self.machine.stats().channels.iter().map(|channel| channel.messages).sum();
        self.links.upkeep()?;
        driving::poll(self.host, self.machine.trips().max(self.remote_trips), messages)
    }

    /// Gives what each server saw of the run, in order.
    fn close(&mut self) -> Result<Vec<proto::Done>> {
        let mut reports = vec![proto::Done::default(); self.links.count()];
        (0..reports.len()).for_each(|link| self.links.send(link, Whole::new(Kind::Close(proto::Close {}), [])));
        while !self.links.have_ended() {
            match self.links.receive()? {
                Some((link, Whole { kind: Kind::Done(done), .. })) => reports[link] = *done,
                Some(_) => {}
                None => self.watch()?,
            }
        }
        Ok(reports)
    }
}

/// Answers the callbacks of a server that runs both halves. Gives the buffers that the results were left in, too.
pub(super) fn callbacks(
    mut links: Links,
    prepared: &Prepared,
    host: &mut Host,
) -> Result<(Outcome, Vec<proto::Buffer>)> {
    let _listed = Listed::new(&links);
    driving::begin(host);
    let (done, results) = match answer_until_done(&mut links, prepared, host) {
        Ok(ended) => ended,
        Err(error) => {
            links.abort(&error);
            return Err(error);
        }
    };
    let mut outcome = prepared.outcome(results, stats::decode(&done, &prepared.plan));
    outcome.evaluated_ops_in_loops = done.evaluated_ops_in_loops as usize;
    Ok((outcome, done.buffers))
}

fn answer_until_done(links: &mut Links, prepared: &Prepared, host: &mut Host) -> Result<(proto::Done, Vec<Tensor>)> {
    let (plan, mut progress, mut ended) = (&prepared.plan, proto::Progress::default(), None);
    while !links.have_ended() {
        if let Some((link, Whole { kind, tensors, .. })) = links.receive()? {
            match kind {
                Kind::Progress(latest) => progress = latest,
                Kind::Done(done) => ended = Some((*done, tensors.into_vec())),
                Kind::Callback(callback) => {
                    let mut call = Call { from: decode_wait(callback.wait), operands: tensors };
                    call.from.last_channel.take_if(|channel| channel.0 >= plan.channels().len());
                    plan.function_name(call.from.strand.side, call.from.op)
                        .ok_or_else(|| links.broke_protocol(link))?;
                    let results = driving::serve(host, plan, &call).map_err(|error| placed(error, &call, prepared))?;
                    links.require_own_process()?;
                    links.send(link, Whole::new(Kind::CallbackResult(Box::default()), results));
                }
                _ => return Err(links.broke_protocol(link)),
            }
        }
        // Once the results have come they are wanted, since nobody else could free their buffers.
        if ended.is_none() {
            links.upkeep()?;
            driving::poll(host, progress.iterations, progress.messages)?;
        }
    }
    ended.ok_or_else(|| links.broke_protocol(0))
}

/// Says where the call was, as the machine that made it would have.
fn placed(error: Diagnostic, call: &Call, prepared: &Prepared) -> Diagnostic {
    Machine::new(prepared.plan.clone(), Node::HOST, prepared.settings).at_wait(error, &call.from)
}
