//! One session for each process and [`Address`], which all clients share. It is opened again when it has ended, and
//! closed when its last user is dropped.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, Weak};

use tandem_ir::{Diagnostic, ErrorKind, Result};

use super::address::Address;
use super::per_process::PerProcess;
use super::session::Session;
use crate::lock;
use crate::reactor::Reactor;

static POOL: LazyLock<PerProcess<Mutex<Pool>>> = LazyLock::new(PerProcess::default);

#[derive(Default)]
struct Pool {
    /// All sessions are on one, so that a run over several servers can wait for them together.
    reactor: Weak<Reactor>,
    slots: HashMap<Address, Weak<Slot>>,
}

#[derive(Default)]
struct Slot {
    session: Mutex<Option<Arc<Session>>>,
    /// Held while a session is opened, so that threads that want one at the same time share it.
    opening: Mutex<()>,
}

impl Pool {
    fn reactor() -> Result<Arc<Reactor>> {
        let mut pool = lock(POOL.get());
        if let Some(reactor) = pool.reactor.upgrade() {
            return Ok(reactor);
        }
        let reactor =
            Reactor::new().map_err(|error| Diagnostic::new(ErrorKind::Io, format!("cannot connect: {error}")))?;
        let reactor = Arc::new(reactor);
        pool.reactor = Arc::downgrade(&reactor);
        Ok(reactor)
    }

    fn slot(address: &Address) -> Arc<Slot> {
        let mut pool = lock(POOL.get());
        if let Some(slot) = pool.slots.get(address).and_then(Weak::upgrade) {
            return slot;
        }
        let slot = Arc::default();
        pool.slots.retain(|_, slot| slot.strong_count() > 0);
        pool.slots.insert(address.clone(), Arc::downgrade(&slot));
        slot
    }
}

/// A client's hold on the session with one server.
pub(super) struct Connection {
    pub address: Address,
    slot: PerProcess<OnceLock<Arc<Slot>>>,
}

impl Connection {
    pub(super) fn new(address: Address) -> Self {
        Self { address, slot: PerProcess::default() }
    }

    fn slot(&self) -> &Slot {
        self.slot.get().get_or_init(|| Pool::slot(&self.address))
    }

    /// The session, if there is one that is not known to have ended. This never waits for the server.
    pub(super) fn current_session(&self) -> Option<Arc<Session>> {
        lock(&self.slot().session).clone().filter(|session| !session.has_ended())
    }

    /// Connects, if that has not been done or the session has ended.
    pub(super) fn session(&self) -> Result<Arc<Session>> {
        if let Some(session) = self.current_session() {
            return Ok(session);
        }
        let slot = self.slot();
        let _opening = lock(&slot.opening);
        if let Some(session) = self.current_session() {
            return Ok(session);
        }
        // The old connection gives up its place on the server before the new one asks for one.
        let ended = lock(&slot.session).take();
        drop(ended);
        let session = Arc::new(Session::open(&self.address, Pool::reactor()?)?);
        *lock(&slot.session) = Some(session.clone());
        Ok(session)
    }

    /// [`with_sessions`] for one server.
    pub(super) fn with_session<T>(&self, mut call: impl FnMut(&Arc<Session>) -> Result<T>) -> Result<T> {
        with_sessions(std::slice::from_ref(self), |sessions| call(&sessions[0]))
    }
}

/// Makes a call that is safe to repeat. The end of a session may show only when it is used, so a call that fails for
/// that reason is made once more, in a new session.
pub(super) fn with_sessions<T>(
    connections: &[Connection],
    mut call: impl FnMut(&[Arc<Session>]) -> Result<T>,
) -> Result<T> {
    let open = || connections.iter().map(Connection::session).collect::<Result<Vec<_>>>();
    let sessions = open()?;
    match call(&sessions) {
        Err(error) if may_mean_a_lost_session(&error) && sessions.iter().any(|session| session.has_ended()) => {
            drop(sessions);
            call(&open()?)
        }
        result => result,
    }
}

fn may_mean_a_lost_session(error: &Diagnostic) -> bool {
    matches!(crate::status_code(error), tonic::Code::Unavailable | tonic::Code::NotFound)
}
