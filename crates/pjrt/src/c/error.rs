//! Errors, as the client sees them.

use std::ffi::{c_int, c_void};

use tandem::{Error, ErrorKind};
use tandem_pipeline::{Caller, reword};

use super::entry::{In, Lent, Out, Returned, lend};

/// The codes of `absl::Status`.
mod code {
    pub const CANCELLED: i32 = 1;
    pub const INVALID_ARGUMENT: i32 = 3;
    pub const RESOURCE_EXHAUSTED: i32 = 8;
    pub const UNIMPLEMENTED: i32 = 12;
    pub const INTERNAL: i32 = 13;
    pub const UNAVAILABLE: i32 = 14;
}

#[repr(C)]
#[derive(Clone)]
pub(super) struct CError {
    methods: &'static Methods,
    code: c_int,
    pub message: String,
}

impl CError {
    pub(super) fn new(code: c_int, message: String) -> Self {
        Self { methods: &METHODS, code, message }
    }

    pub(super) fn of(error: &Error) -> Self {
        let code = match error.kind {
            ErrorKind::Invalid => code::INVALID_ARGUMENT,
            ErrorKind::Unsupported => code::UNIMPLEMENTED,
            ErrorKind::Limit | ErrorKind::OutOfMemory => code::RESOURCE_EXHAUSTED,
            ErrorKind::Cancelled => code::CANCELLED,
            ErrorKind::Unavailable => code::UNAVAILABLE,
            _ => code::INTERNAL,
        };
        Self::new(code, reword(error, Caller::Environment).to_string())
    }

    /// The client frees it with `Error_Destroy`.
    pub(super) fn give(error: &Error) -> *mut Self {
        Box::into_raw(Box::new(Self::of(error)))
    }
}

entries! {
    fn Error_Destroy(error: Returned<CError>) {
        error.destroy()
    }

    fn Error_Message(error: In<CError>, message: Out<Lent<u8>>) {
        message.set(lend(error.message.as_bytes()))
    }

    fn Error_GetCode(error: In<CError>, code: Out<c_int>) {
        code.set(error.code)
    }

    /// No error has a payload.
    fn Error_ForEachPayload() {
        Ok(())
    }
}

/// Newer clients reach the four functions above through the error itself.
#[repr(C)]
struct Methods {
    size: usize,
    instance_size: usize,
    extensions: usize,
    destroy: extern "C" fn(Returned<CError>),
    message: extern "C" fn(&CError, &mut Out<*const u8>, &mut Out<usize>),
    code: extern "C" fn(&CError) -> c_int,
    for_each_payload: extern "C" fn(&CError, *const c_void, *const c_void),
}

static METHODS: Methods = {
    extern "C" fn destroy(_: Returned<CError>) {}
    extern "C" fn message(error: &CError, start: &mut Out<*const u8>, len: &mut Out<usize>) {
        let _ = start.set(error.message.as_ptr());
        let _ = len.set(error.message.len());
    }
    extern "C" fn code(error: &CError) -> c_int {
        error.code
    }
    extern "C" fn for_each_payload(_: &CError, _: *const c_void, _: *const c_void) {}
    let (size, instance_size) = (size_of::<Methods>(), size_of::<CError>());
    Methods { size, instance_size, extensions: 0, destroy, message, code, for_each_payload }
};
