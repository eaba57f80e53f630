//! Loaded programs, by the hash of their content.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tandem_ir::{Diagnostic, Result};
use tonic::Code;

use super::loaded::Loaded;
use crate::lock;
use crate::wire::errors::coded;

pub(super) struct Cache {
    limit: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    entries: HashMap<String, Entry>,
    clock: u64,
}

struct Entry {
    loaded: Arc<Loaded>,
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

    /// A program stays even if it is larger than the cache, until the next comes.
    pub(super) fn add(&self, key: &str, loaded: &Arc<Loaded>) {
        // Declared first, so that they are freed after the lock.
        let mut forgotten = Vec::new();
        let state = &mut *lock(&self.state);
        state.clock += 1;
        let entry = state.entries.entry(key.into()).or_insert_with(|| Entry { loaded: loaded.clone(), last_used: 0 });
        entry.last_used = state.clock;
        let excess = state.bytes().saturating_sub(self.limit);
        let (keys, _) = state.oldest(excess, |other, _| other != key);
        forgotten.extend(keys.iter().map(|key| state.entries.remove(key)));
    }

    /// Frees at least so many bytes by forgetting programs that no call is using. If that cannot be done, it forgets none.
    pub(super) fn forget(&self, bytes: u64) -> bool {
        let mut forgotten = Vec::new();
        let state = &mut *lock(&self.state);
        let (keys, found) = state.oldest(bytes, |_, entry| Arc::strong_count(&entry.loaded) == 1);
        if found < bytes {
            return false;
        }
        forgotten.extend(keys.iter().map(|key| state.entries.remove(key)));
        true
    }

    /// How many programs it holds, and their bytes.
    pub(super) fn size(&self) -> (usize, u64) {
        let state = lock(&self.state);
        (state.entries.len(), state.bytes())
    }
}

impl State {
    fn bytes(&self) -> u64 {
        self.entries.values().map(|entry| entry.loaded.bytes()).sum()
    }

    /// The keys of the least recently used programs that may go, until they come to `wanted` bytes; and their bytes.
    fn oldest(&self, wanted: u64, may_go: impl Fn(&str, &Entry) -> bool) -> (Vec<String>, u64) {
        let mut candidates: Vec<_> = self.entries.iter().filter(|(key, entry)| may_go(key, entry)).collect();
        candidates.sort_by_key(|(_, entry)| entry.last_used);
        let (mut keys, mut found) = (Vec::new(), 0);
        for (key, entry) in candidates {
            if found >= wanted {
                break;
            }
            keys.push(key.clone());
            found += entry.loaded.bytes();
        }
        (keys, found)
    }
}
