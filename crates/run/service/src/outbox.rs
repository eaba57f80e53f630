//! Messages on their way from a thread that computes to a gRPC stream, and when to hurry them along.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use tokio_stream::Stream;
use tonic::Status;

use crate::lock;
use crate::wire::CHUNK_BYTES;

/// A message of a stream.
pub(crate) trait Parcel: prost::Message + Sized + Unpin + 'static {
    /// Takes in the message after it, or gives that back if the two cannot travel as one.
    fn absorb(&mut self, next: Self) -> Option<Self> {
        Some(next)
    }
}

struct Queue<T> {
    /// With their encoded sizes.
    messages: VecDeque<(T, usize)>,
    bytes: usize,
    /// How the stream ends once it is empty.
    end: Option<Result<(), Status>>,
    stream: Option<Waker>,
    sender: Option<Waker>,
    abandoned: bool,
}

/// The sending end. Pushing wakes nobody, so that what is pushed together travels together.
pub(crate) struct Outbox<T>(Arc<Mutex<Queue<T>>>);

/// The end that tonic polls.
pub(crate) struct Outflow<T>(Arc<Mutex<Queue<T>>>);

pub(crate) fn outbox<T>() -> (Outbox<T>, Outflow<T>) {
    let queue = Queue { messages: VecDeque::new(), bytes: 0, end: None, stream: None, sender: None, abandoned: false };
    let queue = Arc::new(Mutex::new(queue));
    (Outbox(queue.clone()), Outflow(queue))
}

impl<T: Parcel> Outbox<T> {
    pub(crate) fn push(&self, message: T) {
        let size = message.encoded_len();
        let queue = &mut *lock(&self.0);
        if queue.abandoned {
            return;
        }
        queue.bytes += size;
        let apart = match queue.messages.back_mut() {
            Some((last, total)) if *total + size <= CHUNK_BYTES => last.absorb(message).or_else(|| {
                *total += size;
                None
            }),
            _ => Some(message),
        };
        queue.messages.extend(apart.map(|message| (message, size)));
    }
}

impl<T> Outbox<T> {
    /// The stream's task, if it sleeps although there is something for it.
    pub(crate) fn take_waker(&self) -> Option<Waker> {
        let queue = &mut *lock(&self.0);
        queue.stream.take_if(|_| !queue.messages.is_empty() || queue.end.is_some())
    }

    pub(crate) fn wake(&self) {
        self.take_waker().into_iter().for_each(Waker::wake);
    }

    /// The bytes that the stream has not taken yet.
    pub(crate) fn backlog(&self) -> usize {
        lock(&self.0).bytes
    }

    /// Ready once the backlog is at most `bytes`.
    pub(crate) fn poll_backlog(&self, bytes: usize, context: &Context) -> Poll<()> {
        let mut queue = lock(&self.0);
        if queue.bytes <= bytes {
            return Poll::Ready(());
        }
        queue.sender = Some(context.waker().clone());
        Poll::Pending
    }

    /// Whether the other end has cancelled the stream or gone.
    pub(crate) fn is_abandoned(&self) -> bool {
        lock(&self.0).abandoned
    }

    /// Forgets what has not been sent.
    pub(crate) fn clear(&self) {
        let mut queue = lock(&self.0);
        (queue.messages, queue.bytes) = (VecDeque::new(), 0);
    }

    /// Ends the stream after what has been pushed. The first end counts.
    pub(crate) fn end(&self, end: Result<(), Status>) {
        lock(&self.0).end.get_or_insert(end);
    }
}

impl<T> Drop for Outbox<T> {
    fn drop(&mut self) {
        self.end(Ok(()));
        self.wake();
    }
}

impl<T> Stream for Outflow<T> {
    type Item = Result<T, Status>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Self::Item>> {
        let mut queue = lock(&self.0);
        if let Some((message, size)) = queue.messages.pop_front() {
            queue.bytes -= size;
            queue.sender.take().into_iter().for_each(Waker::wake);
            return Poll::Ready(Some(Ok(message)));
        }
        if let Some(end) = &mut queue.end {
            return Poll::Ready(std::mem::replace(end, Ok(())).err().map(Err));
        }
        queue.stream = Some(context.waker().clone());
        Poll::Pending
    }
}

impl<T> Drop for Outflow<T> {
    fn drop(&mut self) {
        let mut queue = lock(&self.0);
        (queue.messages, queue.bytes, queue.abandoned) = (VecDeque::new(), 0, true);
        queue.sender.take().into_iter().for_each(Waker::wake);
    }
}

/// Decides when a run that could go on computing writes its packets out.
///
/// A write costs as much as many quick steps, so packets that follow each other closely are held and sent together.
/// Holding one through a slow step would idle the other half; after that has happened, none is held for a while.
pub(crate) struct Pacer {
    last_write: Instant,
    held_since: Option<Instant>,
    /// Whether the other half may be waiting for something that is held.
    urgent: bool,
    eager_writes: u32,
}

impl Pacer {
    const HOLD: Duration = Duration::from_micros(100);
    const TOO_LONG: Duration = Duration::from_millis(1);
    const EAGER_WRITES: u32 = 64;

    pub(crate) fn new() -> Self {
        Self { last_write: Instant::now(), held_since: None, urgent: false, eager_writes: 1 }
    }

    pub(crate) fn pushed(&mut self, urgent: bool) {
        self.held_since.get_or_insert_with(Instant::now);
        self.urgent |= urgent;
    }

    pub(crate) fn holds_urgent(&self) -> bool {
        self.urgent
    }

    pub(crate) fn is_due(&self) -> bool {
        self.held_since.is_some_and(|since| {
            let since = if self.urgent { self.last_write } else { since };
            (self.urgent && self.eager_writes > 0) || since.elapsed() > Self::HOLD
        })
    }

    pub(crate) fn written(&mut self) {
        let Some(since) = self.held_since.take() else { return };
        self.last_write = Instant::now();
        let was_late = std::mem::take(&mut self.urgent) && self.last_write - since > Self::TOO_LONG;
        self.eager_writes = if was_late { Self::EAGER_WRITES } else { self.eager_writes.saturating_sub(1) };
    }
}
