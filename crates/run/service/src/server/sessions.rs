//! Sessions, and the buffers that each owns.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tandem_ir::{Diagnostic, ErrorKind, Result, Tensor};
use tonic::Code;

use super::quota::Share;
use super::{Shared, new_id};
use crate::wire::errors::coded;
use crate::wire::tensors::dimensions;
use crate::{lock, proto};

/// What a buffer is counted as beside its data, so that many empty ones cannot fill the server.
const BUFFER_OVERHEAD: u64 = 512;

/// By session, then by buffer. A buffer can be reached only through its session.
#[derive(Default)]
pub(super) struct Sessions(Mutex<HashMap<String, HashMap<String, Arc<Stored>>>>);

/// Its memory is counted until the last run or download that uses it has ended.
pub(super) struct Stored {
    pub tensor: Tensor,
    pub device: usize,
    _memory: [Share; 2],
}

/// Dropping it ends the session.
pub(super) struct Session {
    pub id: String,
    shared: Arc<Shared>,
    _place: Share,
}

impl Session {
    pub(super) fn open(shared: &Arc<Shared>) -> Result<Self> {
        let place = shared.session_places.take(1).ok_or_else(|| {
            Diagnostic::limit(format!("the server already has {} sessions", shared.session_places.limit()))
                .help("try again later, or raise the server's `Limits::sessions`")
        })?;
        let id = new_id()?;
        lock(&shared.sessions.0).insert(id.clone(), HashMap::new());
        Ok(Self { id, shared: shared.clone(), _place: place })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // Bound, so that the memory is freed after the lock.
        let _buffers = lock(&self.shared.sessions.0).remove(&self.id);
    }
}

fn no_session() -> Diagnostic {
    let error = Diagnostic::invalid("there is no such session")
        .help("a session ends with its stream or connection; connect again");
    coded(Code::NotFound, error)
}

/// Another session's buffer gets the same answer as one that never was.
fn no_buffer(id: &str) -> Diagnostic {
    coded(Code::NotFound, Diagnostic::invalid(format!("this session has no buffer {id:?}")))
}

impl Stored {
    pub(super) fn new(shared: &Shared, tensor: Tensor, device: usize) -> Result<Self> {
        let strings = tensor.strings().iter().map(|string| string.len() + size_of::<Vec<u8>>());
        let (bytes, chip) =
            ((tensor.bytes().len() + strings.sum::<usize>()) as u64, &shared.devices.all[device].memory);
        let on_chip = chip.take(bytes).ok_or_else(|| {
            let message = format!(
                "a buffer needs {bytes} bytes, but device {device} has too little left of its {}",
                chip.limit()
            );
            Diagnostic::new(ErrorKind::OutOfMemory, message).help("free buffers, or choose another device")
        })?;
        let in_total = shared.memory.take(bytes + BUFFER_OVERHEAD)?;
        Ok(Self { tensor, device, _memory: [on_chip, in_total] })
    }
}

impl Sessions {
    pub(super) fn require(&self, session: &str) -> Result<()> {
        lock(&self.0).get(session).map(drop).ok_or_else(no_session)
    }

    /// Adds all of the buffers, or none.
    pub(super) fn add(&self, session: &str, stored: Vec<Stored>) -> Result<Vec<proto::Buffer>> {
        let describe = |stored: &Stored| {
            Ok(proto::Buffer {
                id: new_id()?,
                device_id: stored.device.to_string(),
                element_type: stored.tensor.element().name().into(),
                dimensions: dimensions(stored.tensor.shape()),
            })
        };
        let described = stored.iter().map(describe).collect::<Result<Vec<_>>>()?;
        let entries = described.iter().map(|buffer| buffer.id.clone()).zip(stored.into_iter().map(Arc::new));
        lock(&self.0).get_mut(session).ok_or_else(no_session)?.extend(entries);
        Ok(described)
    }

    pub(super) fn get(&self, session: &str, id: &str) -> Result<Arc<Stored>> {
        lock(&self.0).get(session).ok_or_else(no_session)?.get(id).cloned().ok_or_else(|| no_buffer(id))
    }

    /// Gives the buffers back, so that the caller frees their memory outside the lock.
    pub(super) fn remove(&self, session: &str, ids: &[String]) -> Result<Vec<Arc<Stored>>> {
        let mut sessions = lock(&self.0);
        let buffers = sessions.get_mut(session).ok_or_else(no_session)?;
        match ids.iter().find(|id| !buffers.contains_key(*id)) {
            Some(id) => Err(no_buffer(id)),
            None => Ok(ids.iter().filter_map(|id| buffers.remove(id)).collect()),
        }
    }

    pub(super) fn buffer_count(&self) -> usize {
        lock(&self.0).values().map(HashMap::len).sum()
    }
}
