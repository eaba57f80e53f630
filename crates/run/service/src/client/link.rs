//! The `Execute` streams of one run, one for each server.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use tandem_driver::{Host, driving};
use tandem_ir::{Diagnostic, ErrorKind, Result, Tensor};
use tokio_stream::{Stream, StreamExt};
use tonic::{Code, Streaming};

use super::session::Session;
use crate::outbox::{Outbox, Pacer, outbox};
use crate::proto::{self, packet::Kind};
use crate::reactor::{Reactor, Ticker};
use crate::wire::errors::{self, coded};
use crate::wire::packets::{Assembler, Whole};

/// How long a run that has failed here waits to hear that its devices are free.
const FAREWELL: Duration = Duration::from_millis(250);

struct Link {
    /// Its place among the client's servers.
    index: usize,
    server: Arc<Session>,
    outbox: Outbox<proto::ExecuteRequest>,
    /// `None` once the stream has ended.
    incoming: Option<Streaming<proto::ExecuteResponse>>,
    assembler: Assembler,
    run_id: String,
    is_done: bool,
    last_sign: Instant,
}

/// Dropping it cancels the run on every server.
pub(super) struct Links {
    links: Vec<Link>,
    pub pacer: Pacer,
    ticker: Ticker,
    start: Instant,
    deadline: Option<Duration>,
    /// The one that started the run.
    process: u32,
    reactor: Arc<Reactor>,
}

impl Link {
    /// Ready with `None` when the stream has just ended well.
    fn poll(&mut self, context: &mut Context) -> Poll<Result<Option<Whole>>> {
        loop {
            if let Some(whole) = self.assembler.next()? {
                self.is_done |= matches!(whole.kind, Kind::Done(_));
                return Poll::Ready(Ok(Some(whole)));
            }
            let Some(incoming) = &mut self.incoming else { return Poll::Pending };
            match std::task::ready!(Pin::new(incoming).poll_next(context)) {
                Some(Ok(response)) => self.assembler.feed(response.packets),
                end => {
                    self.incoming = None;
                    return Poll::Ready(match end {
                        _ if self.is_done => Ok(None),
                        Some(Err(status)) => Err(self.server.error(status)),
                        _ => Err(self.server.error(tonic::Status::unavailable("the stream ended before the run"))),
                    });
                }
            }
        }
    }
}

impl Links {
    pub(super) fn new(reactor: &Arc<Reactor>, deadline: Option<Duration>) -> Self {
        Self {
            links: Vec::new(),
            pacer: Pacer::new(),
            ticker: reactor.ticker(),
            start: Instant::now(),
            deadline,
            process: std::process::id(),
            reactor: reactor.clone(),
        }
    }

    pub(super) fn count(&self) -> usize {
        self.links.len()
    }

    pub(super) fn run_ids(&self) -> impl Iterator<Item = String> {
        self.links.iter().map(|link| link.run_id.clone())
    }

    /// Opens the run on one more server, and waits for its devices.
    pub(super) fn open(
        &mut self,
        index: usize,
        server: Arc<Session>,
        open: proto::Open,
        tensors: &[Tensor],
        host: &mut Host,
    ) -> Result<()> {
        let (outbox, outflow) = outbox();
        Whole::new(Kind::Open(Box::new(open)), tensors.iter().cloned()).send(&outbox);
        let mut request = server.request(outflow.map_while(Result::ok));
        if let Some(deadline) = self.deadline {
            // gRPC has no way to write a much longer time.
            request.set_timeout(deadline.saturating_sub(self.start.elapsed()).min(Duration::from_secs(1 << 32)));
        }
        let response = self.reactor.block_on(server.stub().execute(request));
        let incoming =
            response.map_err(|status| self.check_deadline().err().unwrap_or_else(|| server.error(status)))?;
        let (incoming, assembler, last_sign) = (Some(incoming.into_inner()), Assembler::default(), Instant::now());
        self.links.push(Link {
            index,
            server,
            outbox,
            incoming,
            assembler,
            run_id: String::new(),
            is_done: false,
            last_sign,
        });

        let opened = self.wait_for_devices(host);
        let link = self.links.pop().expect("it was just pushed");
        self.links.push(Link { run_id: opened?, ..link });
        self.links.sort_by_key(|link| link.index);
        Ok(())
    }

    /// The other links are left unread, since their packets are for the machine.
    fn wait_for_devices(&mut self, host: &mut Host) -> Result<String> {
        loop {
            let newest = self.links.len() - 1;
            match self.receive_from(newest)? {
                Some((_, Whole { kind: Kind::Opened(opened), .. })) => return Ok(opened.run_id),
                Some((at, _)) => return Err(self.broke_protocol(at)),
                None => self.upkeep().and_then(|()| driving::poll(host, 0, 0))?,
            }
        }
    }

    pub(super) fn broke_protocol(&self, link: usize) -> Diagnostic {
        self.links[link].server.broke_protocol()
    }

    pub(super) fn send(&mut self, link: usize, whole: Whole) {
        self.pacer.pushed(whole.is_urgent());
        whole.send(&self.links[link].outbox);
    }

    pub(super) fn flush(&mut self) {
        self.links.iter().filter_map(|link| link.outbox.take_waker()).for_each(|task| self.reactor.run_woken(task));
        self.pacer.written();
    }

    fn poll(links: &mut [Link], first: usize, context: &mut Context) -> Poll<Result<Option<(usize, Whole)>>> {
        for (at, link) in links.iter_mut().enumerate().skip(first) {
            if let Poll::Ready(whole) = link.poll(context)? {
                return Poll::Ready(Ok(whole.map(|whole| (at, whole))));
            }
        }
        Poll::Pending
    }

    /// Writes out what has been sent, and waits for a packet. Gives `None` after a tick, or when a stream ends well.
    pub(super) fn receive(&mut self) -> Result<Option<(usize, Whole)>> {
        self.receive_from(0)
    }

    fn receive_from(&mut self, first: usize) -> Result<Option<(usize, Whole)>> {
        let Self { links, ticker, reactor, pacer, .. } = self;
        pacer.written();
        reactor.wait_after(links.iter().filter_map(|link| link.outbox.take_waker()).collect(), |context| {
            match Self::poll(links, first, context) {
                Poll::Pending => ticker.poll(context).map(|()| Ok(None)),
                ready => ready,
            }
        })
    }

    /// A packet that has already come.
    pub(super) fn try_receive(&mut self) -> Result<Option<(usize, Whole)>> {
        match Self::poll(&mut self.links, 0, &mut Context::from_waker(Waker::noop())) {
            Poll::Ready(ready) => ready,
            Poll::Pending => Ok(None),
        }
    }

    /// Whether every stream has ended, which a server lets it only once all that the run held is free.
    pub(super) fn have_ended(&self) -> bool {
        self.links.iter().all(|link| link.incoming.is_none())
    }

    fn check_deadline(&self) -> Result<()> {
        let passed = self.deadline.filter(|&deadline| self.start.elapsed() >= deadline);
        passed.map_or(Ok(()), |deadline| {
            Err(coded(
                Code::DeadlineExceeded,
                Diagnostic::limit(format!("the run's deadline of {deadline:.2?} has passed")),
            ))
        })
    }

    /// Looks at the deadline, and shows servers that have no other news of the client that it is alive.
    pub(super) fn upkeep(&mut self) -> Result<()> {
        for link in &mut self.links {
            if link.last_sign.elapsed() > Duration::from_millis(link.server.opened.client_wait_milliseconds / 8) {
                link.last_sign = Instant::now();
                link.outbox.push(proto::ExecuteRequest::default());
                link.outbox.wake();
            }
        }
        self.check_deadline()
    }

    /// Fails in a child that a host function has forked, whose streams are its parent's.
    pub(super) fn require_own_process(&self) -> Result<()> {
        if self.process == std::process::id() {
            return Ok(());
        }
        Err(Diagnostic::invalid("a host function forked, and only the parent can go on with the run")
            .help("end the child before the function returns"))
    }

    /// Tells the servers why the run has failed, and gives them a moment to free its devices.
    pub(super) fn abort(mut self, error: &Diagnostic) {
        if self.require_own_process().is_err() {
            return std::mem::forget(self);
        }
        // What a host function says may be private, and a server has no use for it.
        let kind = if error.kind == ErrorKind::Internal { ErrorKind::Failed } else { error.kind };
        let reason = errors::encode(&Diagnostic::new(kind, "the run has failed at the client"));
        for link in 0..self.links.len() {
            self.send(link, Whole::new(Kind::Abort(Box::new(reason.clone())), []));
        }
        let start = Instant::now();
        while !self.have_ended() && start.elapsed() < FAREWELL {
            // The run may have ended well there just before.
            if let Ok(Some((link, Whole { kind: Kind::Done(done), .. }))) = self.receive()
                && !done.buffers.is_empty()
            {
                self.links[link].server.free(done.buffers.into_iter().map(|buffer| buffer.id).collect());
            }
        }
    }
}
