//! The memories of a device, and how full each is.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use rustc_hash::FxHashMap;
use slab::Slab;
use tandem::{Chip, Error, ErrorKind, Result, Size, Type};

use crate::buffer::Description;
use crate::device::Device;

/// How many kinds of buffer an error lists.
const BUFFERS_LISTED: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum MemoryKind {
    Device,
    PinnedHost,
    UnpinnedHost,
}

impl MemoryKind {
    pub(crate) const ALL: [Self; 3] = [Self::Device, Self::PinnedHost, Self::UnpinnedHost];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Device => "device",
            Self::PinnedHost => "pinned_host",
            Self::UnpinnedHost => "unpinned_host",
        }
    }

    pub(crate) fn named(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name).ok_or_else(|| {
            Error::unsupported(format!("there is no memory of the kind {name:?}"))
                .help(format!("the kinds are {}", Self::ALL.map(Self::name).join(", ")))
        })
    }
}

#[repr(C)]
pub(crate) struct Memory {
    /// The C API looks for a table of functions here. Zero says that there is none.
    functions: usize,
    pub id: usize,
    pub kind: MemoryKind,
    pub text: String,
    pub chip: Arc<Chip>,
    /// Set once the device, which refers to its memories, exists.
    pub device: OnceLock<&'static Device>,
    pub capacity: Option<u64>,
    ledger: Mutex<Ledger>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    pub bytes: u64,
    pub peak_bytes: u64,
    pub allocations: u64,
    pub largest_allocation: u64,
}

#[derive(Default)]
struct Ledger {
    usage: Usage,
    buffers: Slab<Arc<Description>>,
}

impl Ledger {
    fn take(&mut self, bytes: u64) {
        self.usage.bytes += bytes;
        self.usage.peak_bytes = self.usage.peak_bytes.max(self.usage.bytes);
    }
}

/// The room of one buffer, which is free again once this is dropped.
pub(crate) struct Allocation {
    memory: &'static Memory,
    key: usize,
}

/// The room that a running program needs besides its arguments.
pub(crate) struct Reservation {
    memory: &'static Memory,
    bytes: u64,
}

impl Memory {
    pub(crate) fn new(device: usize, kind: MemoryKind, chip: Arc<Chip>, capacity: Option<u64>) -> Self {
        let id = device * MemoryKind::ALL.len() + kind as usize;
        let text = format!("TandemMemory(id={id}, device={device}, kind={})", kind.name());
        Self { functions: 0, id, kind, text, chip, device: OnceLock::new(), capacity, ledger: Mutex::default() }
    }

    pub(crate) fn device(&self) -> &&'static Device {
        self.device.get().expect("a device claims its memories when it is made")
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn usage(&self) -> Usage {
        self.ledger().usage
    }

    pub(crate) fn forget_peak(&self) {
        let usage = &mut self.ledger().usage;
        usage.peak_bytes = usage.bytes;
    }

    /// Fails, with the largest buffers, unless so much is free. `purpose` says who wants it.
    pub(crate) fn reserve(&'static self, bytes: u64, purpose: impl FnOnce() -> String) -> Result<Reservation> {
        let mut ledger = self.ledger();
        if let Some(capacity) = self.capacity.filter(|&capacity| ledger.usage.bytes.saturating_add(bytes) > capacity) {
            return Err(self.exhausted(&ledger, capacity, bytes, &purpose()));
        }
        ledger.take(bytes);
        Ok(Reservation { memory: self, bytes })
    }

    /// Counts a buffer for which room had been reserved.
    pub(crate) fn allocate(&'static self, description: &Arc<Description>) -> Allocation {
        let bytes = description.bytes_in(self.kind);
        let mut ledger = self.ledger();
        ledger.take(bytes);
        ledger.usage.allocations += 1;
        ledger.usage.largest_allocation = ledger.usage.largest_allocation.max(bytes);
        Allocation { memory: self, key: ledger.buffers.insert(description.clone()) }
    }

    fn exhausted(&self, ledger: &Ledger, capacity: u64, wanted: u64, purpose: &str) -> Error {
        let message = format!(
            "out of memory on device {}, a simulated {}: {purpose} needs {}, but {} of {} is free",
            self.device().id,
            self.chip.name(),
            Size(wanted),
            Size(capacity.saturating_sub(ledger.usage.bytes)),
            Size(capacity),
        );
        let mut counts = FxHashMap::<_, u64>::default();
        for (_, buffer) in &ledger.buffers {
            let ty = Type::tensor(buffer.element, &buffer.shape).to_string();
            *counts.entry((buffer.bytes_in(self.kind), ty, &*buffer.origin)).or_default() += 1;
        }
        let mut groups: Vec<_> = counts.into_iter().map(|(key, count)| (key.0 * count, count, key.1, key.2)).collect();
        groups.sort_unstable_by(|a, b| b.cmp(a));
        let error = Error::new(ErrorKind::OutOfMemory, message)
            .help("delete or donate arrays, shard them, move them to pinned_host, or choose a larger chip with `Options::chip`");
        groups.into_iter().take(BUFFERS_LISTED).fold(error, |error, (bytes, count, ty, origin)| {
            error.note(format!("{} is held by {count} of {ty}, {origin}", Size(bytes)))
        })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let mut ledger = self.memory.ledger();
        ledger.usage.bytes -= ledger.buffers.remove(self.key).bytes_in(self.memory.kind);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.memory.ledger().usage.bytes -= self.bytes;
    }
}
