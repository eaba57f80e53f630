//! Counting the memory that one job's tensors take, so that a server can bound it whatever the program does.

use std::{cell::RefCell, sync::Arc};

/// Smaller tensors are not counted, so loops over scalars pay nothing.
const SMALLEST: usize = 1024;

/// Grants or refuses memory.
pub trait Meter: Send + Sync {
    fn take(&self, bytes: usize) -> bool;
    fn give_back(&self, bytes: usize);
}

thread_local! {
    static CURRENT: RefCell<Option<Arc<dyn Meter>>> = const { RefCell::new(None) };
}

/// From now on, the meter is asked before this thread makes a tensor, and told when that is freed.
///
/// Making a tensor cannot fail, so a refusal unwinds, without a panic message. The caller has to catch that.
pub fn meter_this_thread(meter: Arc<dyn Meter>) {
    CURRENT.set(Some(meter));
}

/// Whether this thread's meter, if it has one, would grant so much more.
pub fn has_room(bytes: usize) -> bool {
    Charge::try_new(bytes).is_some()
}

/// Memory that a meter has granted.
pub(crate) struct Charge(Option<Box<(Arc<dyn Meter>, usize)>>);

impl Charge {
    #[inline]
    pub(crate) fn new(bytes: usize) -> Self {
        Self::try_new(bytes).unwrap_or_else(|| std::panic::resume_unwind(Box::new("the memory limit was reached")))
    }

    #[inline]
    fn try_new(bytes: usize) -> Option<Self> {
        match (bytes >= SMALLEST).then(|| CURRENT.with_borrow(Clone::clone)).flatten() {
            Some(meter) => meter.take(bytes).then(|| Self(Some(Box::new((meter, bytes))))),
            None => Some(Self(None)),
        }
    }
}

impl Drop for Charge {
    #[inline]
    fn drop(&mut self) {
        if let Some((meter, bytes)) = self.0.as_deref() {
            meter.give_back(*bytes);
        }
    }
}
