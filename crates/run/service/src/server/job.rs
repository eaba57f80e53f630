//! A streaming call as blocking code on a thread of its own, with its limits and its clean-up.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use tandem_ir::{Diagnostic, ErrorKind, Result};
use tokio::time::Sleep;
use tokio_stream::Stream;
use tonic::metadata::MetadataMap;
use tonic::{Code, Status, Streaming};

use super::memory::Account;
use super::{Phase, Shared, shutting_down};
use crate::outbox::{Outbox, Outflow, Parcel, outbox};
use crate::reactor::{Reactor, Ticker};
use crate::wire::errors::{coded, to_status, too_large};

/// The passes recurse as deep as a program nests.
const STACK_BYTES: usize = 16 << 20;
/// Longer times would overflow the clock.
const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

pub(super) struct Job<In, Out> {
    pub shared: Arc<Shared>,
    pub account: Arc<Account>,
    pub outbox: Outbox<Out>,
    reactor: Arc<Reactor>,
    /// `None` once the client has sent its last message.
    incoming: Option<Streaming<In>>,
    ticker: Ticker,
    deadline: Deadline,
}

#[derive(Clone, Copy)]
struct Deadline {
    at: Instant,
    length: Duration,
    is_clients: bool,
}

impl Deadline {
    fn new(metadata: &MetadataMap, limit: Duration) -> Self {
        let asked = metadata.get("grpc-timeout").and_then(|value| parse_timeout(value.to_str().ok()?));
        let length = asked.unwrap_or(limit).min(limit).min(LONGEST);
        Self { at: Instant::now() + length, length, is_clients: asked == Some(length) }
    }

    fn error(self) -> Diagnostic {
        let error = if self.is_clients {
            Diagnostic::limit(format!("the call's deadline of {:.2?} has passed", self.length))
        } else {
            Diagnostic::limit(format!("the run took longer than the server's limit of {:.2?}", self.length))
                .help("raise the server's `Limits::run_time`")
        };
        coded(Code::DeadlineExceeded, error)
    }
}

/// As gRPC writes it: a count and a unit.
fn parse_timeout(text: &str) -> Option<Duration> {
    let (count, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(count.parse().ok()?)
}

/// A job's responses. They end at the deadline even if the job is in the middle of a long op.
pub(super) struct Responses<T> {
    outflow: Outflow<T>,
    deadline: Deadline,
    timer: Pin<Box<Sleep>>,
}

impl<T> Stream for Responses<T> {
    type Item = Result<T, Status>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Self::Item>> {
        match Pin::new(&mut self.outflow).poll_next(context) {
            Poll::Pending => self.timer.as_mut().poll(context).map(|()| Some(Err(to_status(&self.deadline.error())))),
            ready => ready,
        }
    }
}

impl<In: Send + 'static, Out: Parcel> Job<In, Out> {
    pub(super) fn spawn(
        shared: &Arc<Shared>,
        reactor: &Arc<Reactor>,
        method: &'static str,
        metadata: &MetadataMap,
        incoming: Option<Streaming<In>>,
        work: impl FnOnce(&mut Self) -> Result<()> + Send + 'static,
    ) -> Result<Responses<Out>> {
        let place = shared.streams.take(1).ok_or_else(|| {
            Diagnostic::limit(format!("the server already has {} streams", shared.streams.limit()))
                .help("try again later, or raise the server's `Limits::streams`")
        })?;
        // Only now, so that a shutdown either sees this stream or is seen by it.
        shared.require_serving()?;
        let (start, deadline) = (Instant::now(), Deadline::new(metadata, shared.limits.run_time));
        let account = shared.memory.open_account();
        let ((outbox, outflow), ticker) = (outbox(), reactor.ticker());
        let mut job =
            Self { shared: shared.clone(), account, outbox, reactor: reactor.clone(), incoming, ticker, deadline };
        let span = tracing::Span::current();
        let body = move || {
            let _span = span.entered();
            let end = job.perform(Box::new(work));
            // Before the client hears of the end, so that it finds everything free.
            job.account.close();
            job.shared.metrics.record(method, start, end.as_ref().err());
            drop(place);
            job.outbox.end(end.map_err(|error| to_status(&error)));
            job.flush();
            job.reactor.step_aside();
        };
        (std::thread::Builder::new().name("tandem-call".into()).stack_size(STACK_BYTES).spawn(body))
            .map_err(|error| Diagnostic::limit(format!("the server cannot start another thread: {error}")))?;
        Ok(Responses { outflow, deadline, timer: Box::pin(tokio::time::sleep_until(deadline.at.into())) })
    }

    fn perform(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let result = self.account.clone().meter(|| work(self));
        // What a failed run printed last is worth having, but not worth waiting for a client that has stalled.
        let is_late = result.as_ref().is_err_and(|error| crate::status_code(error) == Code::DeadlineExceeded);
        let drained = if is_late { Ok(()) } else { self.drain(0) };
        self.outbox.clear();
        result.and(drained)
    }

    /// Fails if the call is to stop.
    pub(super) fn check(&self) -> Result<()> {
        if Instant::now() >= self.deadline.at {
            Err(self.deadline.error())
        } else if self.outbox.is_abandoned() {
            Err(Diagnostic::new(ErrorKind::Cancelled, "the client cancelled the call, or is gone"))
        } else if self.shared.phase() == Phase::Stopped {
            Err(shutting_down())
        } else {
            Ok(())
        }
    }

    /// Fails if the client has given no sign of life for too long.
    pub(super) fn check_client(&self, last_sign: Instant) -> Result<()> {
        let limit = self.shared.limits.client_wait;
        if last_sign.elapsed() < limit {
            return Ok(());
        }
        let error = Diagnostic::limit(format!("the client neither sent nor read anything for {limit:.2?}"))
            .help("if a host function takes that long, raise the server's `Limits::client_wait`");
        Err(coded(Code::DeadlineExceeded, error))
    }

    /// Writes out what has been pushed.
    pub(super) fn flush(&self) {
        self.outbox.take_waker().into_iter().for_each(|task| self.reactor.run_woken(task));
    }

    /// Lets the connection be served while this thread computes for long.
    pub(super) fn step_aside(&self) {
        self.reactor.step_aside();
    }

    /// Writes out what has been pushed, and waits until `poll` is ready. Gives `None` after a tick.
    pub(super) fn wait<T>(&mut self, mut poll: impl FnMut(&mut Self, &mut Context) -> Poll<T>) -> Result<Option<T>> {
        let ready =
            self.reactor.clone().wait_after(self.outbox.take_waker().into_iter().collect(), |context| {
                match poll(self, context) {
                    Poll::Pending => self.ticker.poll(context).map(|()| None),
                    ready => ready.map(Some),
                }
            });
        if ready.is_none() {
            self.check()?;
        }
        Ok(ready)
    }

    /// Ready with `None` after the client's last message.
    pub(super) fn poll_receive(&mut self, context: &mut Context) -> Poll<Result<Option<In>>> {
        let Some(incoming) = &mut self.incoming else { return Poll::Ready(Ok(None)) };
        let message = std::task::ready!(Pin::new(incoming).poll_next(context)).transpose();
        self.incoming.take_if(|_| !matches!(message, Ok(Some(_))));
        Poll::Ready(message.map_err(unreadable))
    }

    /// A message that has already come.
    pub(super) fn try_receive(&mut self) -> Result<Option<In>> {
        match self.poll_receive(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(message) => message,
            Poll::Pending => Ok(None),
        }
    }

    /// The next message, or `None` after the last.
    pub(super) fn receive(&mut self) -> Result<Option<In>> {
        let since = Instant::now();
        loop {
            if let Some(message) = self.wait(Self::poll_receive)? {
                return self.check().and(message);
            }
            self.check_client(since)?;
        }
    }

    /// Waits until the client has taken all but so many bytes.
    pub(super) fn drain(&mut self, bytes: usize) -> Result<()> {
        let (mut backlog, mut since) = (self.outbox.backlog(), Instant::now());
        while backlog > bytes {
            self.wait(|job, context| job.outbox.poll_backlog(bytes, context))?;
            if std::mem::replace(&mut backlog, self.outbox.backlog()) != backlog {
                since = Instant::now();
            }
            self.check_client(since)?;
        }
        Ok(())
    }
}

fn unreadable(status: Status) -> Diagnostic {
    let text = status.message();
    match status.code() {
        Code::OutOfRange => too_large(&status),
        Code::Internal if std::error::Error::source(&status).is_none() => Diagnostic::invalid(text),
        _ => Diagnostic::new(ErrorKind::Cancelled, format!("the client is gone: {text}")),
    }
}
