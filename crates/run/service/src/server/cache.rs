//! Loaded programs, by the hash of their content.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tandem_ir::{Diagnostic, Result};
use tandem_pipeline::Executable;
use tonic::Code;

use crate::lock;
use crate::wire::errors::coded;

pub(super) struct Loaded {
    pub executable: Executable,
    pub device_half_only: bool,
}

pub(super) struct Cache {
    limit: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    entries: HashMap<String, Entry>,
    bytes: u64,
    clock: u64,
}

struct Entry {
    loaded: Arc<Loaded>,
    bytes: u64,
    last_used: u64,
}

impl Cache {
    pub(super) fn new(limit: u64) -> Self {
        Self { limit, state: Mutex::default() }
    }

    pub(super) fn get(&self, key: &str) -> Result<Arc<Loaded>> {
        let state = &mut *lock(&self.state);
        let entry = state.entries.get_mut(key).ok_or_else(|| {
            coded(Code::NotFound, Diagnostic::invalid(format!("no program has the key {key:?}")).help("load it again"))
        })?;
        state.clock += 1;
        entry.last_used = state.clock;
        Ok(entry.loaded.clone())
    }

    /// Adds a program, or `bytes` to one that is there. It stays even if it is larger than the cache, until the next.
    pub(super) fn add(&self, key: &str, loaded: &Arc<Loaded>, bytes: u64) {
        // Declared first, so that they are freed after the lock.
        let mut forgotten = Vec::new();
        let state = &mut *lock(&self.state);
        state.clock += 1;
        let entry =
            state.entries.entry(key.into()).or_insert_with(|| Entry { loaded: loaded.clone(), bytes: 0, last_used: 0 });
        (entry.bytes, entry.last_used) = (entry.bytes + bytes, state.clock);
        state.bytes += bytes;
        while state.bytes > self.limit && state.entries.len() > 1 {
            let oldest = state.entries.iter().min_by_key(|(_, entry)| entry.last_used).map(|(key, _)| key.clone());
            let entry = oldest.and_then(|key| state.entries.remove(&key)).expect("there are entries");
            state.bytes -= entry.bytes;
            forgotten.push(entry);
        }
    }

    /// How many programs it holds, and their bytes.
    pub(super) fn size(&self) -> (usize, u64) {
        let state = lock(&self.state);
        (state.entries.len(), state.bytes)
    }
}
