//! How a call comes in: its struct of arguments, the kinds of field in it, and the catching of errors and panics.
//!
//! The safety of the whole API rests on one contract, the header's: the client passes a struct of at least the size that
//! it states, whose pointers are to what the header says, and uses no object after destroying it. Only the client
//! makes the input fields below, so their accessors may rely on that contract.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tandem::{Error, Result};

use super::error::CError;

pub(super) type Function = unsafe extern "C" fn(*mut c_void) -> *mut CError;

/// One function of the API.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub function: Function,
    #[cfg(test)]
    pub name: &'static str,
    /// The name and the offset of each field that it uses.
    #[cfg(test)]
    pub fields: &'static [(&'static str, usize)],
}

/// Defines functions of the API. The parameters are the first fields of the header's struct, in order.
///
/// `clearing the rest` is for a struct whose later fields are all figures that the client reads, however many its version has.
macro_rules! entries {
    ($($(#[$doc:meta])* fn $name:ident($($field:ident: $ty:ty),* $(,)?) $(clearing the $rest:ident)? $body:block)*) => {$(
        $(#[$doc])*
        #[allow(non_upper_case_globals)]
        pub(super) const $name: $crate::c::entry::Entry = {
            #[repr(C)]
            struct Arguments {
                header: $crate::c::entry::Header,
                $($field: $ty,)*
            }

            fn serve(Arguments { header: _, $($field),* }: &mut Arguments) -> tandem::Result<()> $body

            unsafe extern "C" fn function(arguments: *mut std::ffi::c_void) -> *mut $crate::c::error::CError {
                $(
                    let $rest = size_of::<Arguments>();
                    // SAFETY: the struct begins with a header, and zero is valid for the figures in the rest.
                    unsafe { $crate::c::entry::clear_from(arguments.cast(), $rest) };
                )?
                // SAFETY: `Arguments` begins with a header, and a test holds its fields to the header file's.
                unsafe { $crate::c::entry::enter(stringify!($name), arguments.cast(), serve) }
            }

            $crate::c::entry::Entry {
                function,
                #[cfg(test)]
                name: stringify!($name),
                #[cfg(test)]
                fields: &[$((stringify!($field), std::mem::offset_of!(Arguments, $field)),)*],
            }
        };
    )*};
}

/// Defines functions of the API that only say that tandem lacks them.
macro_rules! unimplemented_entries {
    ($($name:ident),* $(,)?) => {
        entries! {$(
            fn $name() {
                Err(tandem::Error::unsupported(concat!("tandem does not implement PJRT_", stringify!($name))))
            }
        )*}
    };
}

/// How each struct begins.
#[repr(C)]
pub(super) struct Header {
    size: usize,
    extensions: Unused<*const c_void>,
}

impl Header {
    pub(super) const fn of<T>() -> Self {
        Self { size: size_of::<T>(), extensions: MaybeUninit::new(std::ptr::null()) }
    }
}

/// Serves one call. Nothing unwinds into the client.
///
/// # Safety
/// `arguments` points at a struct that begins with a [`Header`] and, as far as its stated size reaches, is an `A`.
pub(super) unsafe fn enter<A>(name: &str, arguments: *mut A, serve: fn(&mut A) -> Result<()>) -> *mut CError {
    // SAFETY: the struct begins with its size.
    let size = unsafe { arguments.cast::<usize>().read() };
    // The stated size leaves out the padding after the last field.
    if size.next_multiple_of(align_of::<A>()) < size_of::<A>() {
        let error = Error::unsupported(format!("this client is too old: its PJRT_{name}_Args has only {size} bytes"));
        return CError::give(&error.help("use JAX 0.9 or later"));
    }
    // SAFETY: the struct is large enough, and the client leaves it alone until the call returns.
    let arguments = unsafe { &mut *arguments };
    match catch_unwind(AssertUnwindSafe(|| serve(arguments))) {
        Ok(Ok(())) => std::ptr::null_mut(),
        Ok(Err(error)) => CError::give(&error),
        Err(panic) => {
            CError::give(&Error::internal(format!("PJRT_{name} panicked: {}", tandem_machine::panic_text(&*panic))))
        }
    }
}

/// A field that the plugin skips, and that the client need not have set.
pub(super) type Unused<T> = MaybeUninit<T>;

/// A field that the plugin fills.
#[repr(transparent)]
pub(super) struct Out<T>(MaybeUninit<T>);

impl<T> Out<T> {
    pub(super) fn set(&mut self, value: T) -> Result<()> {
        self.0.write(value);
        Ok(())
    }
}

/// A pointer from the client, which may be null.
#[repr(transparent)]
pub(super) struct In<T>(*const T);

impl<T> In<T> {
    pub(super) fn get(&self) -> Option<&T> {
        // SAFETY: by the contract, it is null or points at a `T` for the whole call.
        unsafe { self.0.as_ref() }
    }

    /// The array that begins here.
    ///
    /// # Safety
    /// The header must give it this length.
    pub(super) unsafe fn array(&self, len: usize) -> &[T] {
        if len == 0 {
            return &[];
        }
        assert!(!self.0.is_null(), "the client passed null for a list of {len}");
        // SAFETY: the caller vouches for the length, and the contract for the rest.
        unsafe { std::slice::from_raw_parts(self.0, len) }
    }
}

impl<T> Deref for In<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.get().expect("the client passed null")
    }
}

/// An object of the plugin's that the client gives back for good.
#[repr(transparent)]
pub(super) struct Returned<T>(Option<Box<T>>);

impl<T> Returned<T> {
    pub(super) fn destroy(&mut self) -> Result<()> {
        self.0 = None;
        Ok(())
    }
}

/// Two fields: a pointer, and the number of items there.
#[repr(C)]
pub(super) struct List<T> {
    start: In<T>,
    len: usize,
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the header pairs this length with this pointer.
        unsafe { self.start.array(self.len) }
    }
}

/// Like [`List`], for what the client reads. The items must belong to an object that the client holds.
#[repr(C)]
pub(super) struct Lent<T> {
    pub start: *const T,
    pub len: usize,
}

pub(super) const fn lend<T>(items: &[T]) -> Lent<T> {
    Lent { start: items.as_ptr(), len: items.len() }
}

/// Two fields: an object, and the function by which the client frees it once it has read what the object lends.
#[repr(C)]
pub(super) struct Keeper<T> {
    object: Box<T>,
    free: extern "C" fn(Box<T>),
}

impl<T> Keeper<T> {
    pub(super) fn new(object: T) -> Self {
        extern "C" fn free<T>(_: Box<T>) {}
        Self { object: Box::new(object), free }
    }
}

/// Four fields: bytes that are made for the client, their number, and their [`Keeper`].
#[repr(C)]
pub(super) struct Serialized(Lent<u8>, Keeper<Vec<u8>>);

impl From<Vec<u8>> for Serialized {
    fn from(bytes: Vec<u8>) -> Self {
        Self(lend(&bytes), Keeper::new(bytes))
    }
}

/// Zeroes the fields of a struct from `first` on, as far as this client's version of it has them.
///
/// # Safety
/// `header` begins a struct of the size that it states, in which zero is valid for every field from `first` on.
pub(super) unsafe fn clear_from(header: *mut Header, first: usize) {
    // SAFETY: the caller vouches for the struct and its size.
    unsafe { header.cast::<u8>().add(first).write_bytes(0, (*header).size.saturating_sub(first)) }
}
