//! State that a forked child must not share with its parent.
//!
//! A child inherits the parent's sockets and its poller, but not the thread that serves them. Using them would mix up
//! the parent's streams, and even dropping them would take the sockets out of the parent's poller.

use std::sync::OnceLock;

/// A value of which each process has its own. In a forked child it starts again as the default, and the parent's is
/// neither read nor dropped, so it does not matter which of its locks were held at the fork.
pub(super) struct PerProcess<T: Default> {
    process: u32,
    value: T,
    descendant: OnceLock<Box<Self>>,
}

impl<T: Default> PerProcess<T> {
    pub(super) fn new(value: T) -> Self {
        Self { process: std::process::id(), value, descendant: OnceLock::new() }
    }

    pub(super) fn get(&self) -> &T {
        if self.process == std::process::id() { &self.value } else { self.descendant.get_or_init(Box::default).get() }
    }
}

impl<T: Default> Default for PerProcess<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: Default> Drop for PerProcess<T> {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            std::mem::forget(std::mem::take(&mut self.value));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn an_inherited_value_is_neither_seen_nor_dropped() {
        let socket = Arc::new(());
        let mut inherited = PerProcess::new(Some(socket.clone()));
        assert!(inherited.get().is_some());
        inherited.process += 1;
        assert!(inherited.get().is_none());
        drop(inherited);
        assert_eq!(Arc::strong_count(&socket), 2);
    }
}
