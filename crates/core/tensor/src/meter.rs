//! Counting the memory that one job takes, so that it can be bounded whatever the program does.
//!
//! Tensors count themselves. Any other memory that grows with them is a [`Counted`], or is held beside a [`Charge`].

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

/// Smaller blocks are not counted, so loops over scalars pay nothing.
const SMALLEST: usize = 1024;

/// Grants or refuses memory.
pub trait Meter: Send + Sync {
    fn take(&self, bytes: usize) -> bool;
    fn give_back(&self, bytes: usize);
}

thread_local! {
    static CURRENT: RefCell<Option<Arc<dyn Meter>>> = const { RefCell::new(None) };
}

/// From now on, the meter is asked before this thread takes memory, and told when that is freed.
///
/// Making a tensor cannot fail, so a refusal unwinds, without a panic message. The caller has to catch that.
pub fn meter_this_thread(meter: Arc<dyn Meter>) {
    CURRENT.set(Some(meter));
}

/// This thread's meter, to pass on to a thread that works for it.
pub fn current_meter() -> Option<Arc<dyn Meter>> {
    CURRENT.with_borrow(Clone::clone)
}

pub(crate) fn replace_meter(meter: Option<Arc<dyn Meter>>) -> Option<Arc<dyn Meter>> {
    CURRENT.replace(meter)
}

/// Whether this thread's meter, if it has one, would grant so much more.
pub fn has_room(bytes: usize) -> bool {
    Charge::try_new(bytes).is_some()
}

/// What a refusal unwinds with.
pub(crate) const REFUSAL: &str = "the memory limit was reached";

/// Memory that this thread's meter has granted, until this is dropped.
#[derive(Default)]
pub struct Charge(Option<Box<(Arc<dyn Meter>, usize)>>);

impl Charge {
    /// Unwinds if the meter refuses.
    #[inline]
    pub fn new(bytes: usize) -> Self {
        Self::try_new(bytes).unwrap_or_else(|| std::panic::resume_unwind(Box::new(REFUSAL)))
    }

    /// For `count` values of `T`.
    #[inline]
    pub fn of<T>(count: usize) -> Self {
        Self::new(count.saturating_mul(size_of::<T>()))
    }

    #[inline]
    fn try_new(bytes: usize) -> Option<Self> {
        match (bytes >= SMALLEST).then(current_meter).flatten() {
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

/// A slice on the heap, which is charged before it is allocated.
pub struct Counted<T> {
    values: Vec<T>,
    _charge: Charge,
}

impl<T> Counted<T> {
    /// `make` allocates `count` values.
    #[inline]
    pub fn new(count: usize, make: impl FnOnce() -> Vec<T>) -> Self {
        let _charge = Charge::of::<T>(count);
        let values = make();
        debug_assert_eq!(values.len(), count);
        Self { values, _charge }
    }

    pub fn collect(values: impl ExactSizeIterator<Item = T>) -> Self {
        Self::new(values.len(), || values.collect())
    }
}

impl<T: Clone> Counted<T> {
    pub fn filled(count: usize, value: T) -> Self {
        Self::new(count, || vec![value; count])
    }

    pub fn copy_of(values: &[T]) -> Self {
        Self::new(values.len(), || values.to_vec())
    }
}

impl<T> Default for Counted<T> {
    fn default() -> Self {
        Self::new(0, Vec::new)
    }
}

impl<T: Clone> Clone for Counted<T> {
    fn clone(&self) -> Self {
        Self::copy_of(self)
    }
}

impl<T> Deref for Counted<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.values
    }
}

impl<T> DerefMut for Counted<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.values
    }
}
