//! The client's host callbacks, which answer a program's sends and receives.
//!
//! JAX writes a callback as a send for each operand and a receive for each result, each on a channel of its own. Python
//! runs inside the last send.

use std::ffi::{c_int, c_void};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use tandem::{Error, HostError, Tensor, Type};

use super::entry::{In, Out, Returned};
use super::error::CError;
use super::event::Event;
use crate::strided::Arrangement;
use crate::{host_data, interrupt};

/// `PJRT_Chunk`. Whoever is given one calls its deleter.
#[repr(C)]
pub(super) struct Chunk {
    data: *mut u8,
    size: usize,
    deleter: Option<unsafe extern "C" fn(*mut u8, *mut c_void)>,
    deleter_arg: *mut c_void,
}

type MakeError = unsafe extern "C" fn(c_int, *const u8, usize) -> Box<CError>;

/// `PJRT_SendCallbackInfo`
#[repr(C)]
pub(super) struct SendCallback {
    pub channel: i64,
    user_arg: *mut c_void,
    function: extern "C" fn(&mut Chunk, &MakeError, usize, bool, *mut c_void) -> Option<Box<CError>>,
}

/// `PJRT_RecvCallbackInfo`
#[repr(C)]
pub(super) struct RecvCallback {
    pub channel: i64,
    user_arg: *mut c_void,
    function: extern "C" fn(Box<Stream>, *mut c_void),
}

impl SendCallback {
    pub(super) fn send(&self, tensor: &Tensor) -> Result<(), HostError> {
        unsafe extern "C" fn free(_: *mut u8, copy: *mut c_void) {
            // SAFETY: it is the box that is made below, and the client frees a chunk once.
            drop(unsafe { Box::from_raw(copy.cast::<Tensor>()) });
        }
        unsafe extern "C" fn make_error(code: c_int, message: *const u8, len: usize) -> Box<CError> {
            // SAFETY: the client passes a string of this length.
            let message = if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(message, len) } };
            Box::new(CError::new(code, String::from_utf8_lossy(message).into_owned()))
        }
        // The client may write to a chunk, so it gets bytes of its own.
        let mut copy = Box::new(tensor.clone());
        let bytes = copy.bytes_mut();
        host_data::narrow(tensor.element(), bytes);
        let (data, size) = (bytes.as_mut_ptr(), bytes.len());
        // JAX reads only the first chunk of a send, so there is just one.
        let mut chunk = Chunk { data, size, deleter: Some(free), deleter_arg: Box::into_raw(copy).cast() };
        match (self.function)(&mut chunk, &(make_error as MakeError), size, true, self.user_arg) {
            Some(error) => Err(error.message.into()),
            None => Ok(()),
        }
    }
}

impl RecvCallback {
    pub(super) fn receive(&self, ty: &Type) -> Result<Tensor, HostError> {
        let (Some(element), Some(shape), Some(expected)) = (ty.element(), ty.static_dims(), ty.bytes()) else {
            return Err(format!("{ty} cannot be received from the host").into());
        };
        let inbox = Arc::new(Inbox { expected, arrivals: Mutex::default(), changed: Condvar::new() });
        (self.function)(Box::new(Stream(inbox.clone())), self.user_arg);
        let bytes = inbox.wait()?;
        if bytes.len() != expected {
            return Err(format!("it gave {} bytes for {ty}, which has {expected}", bytes.len()).into());
        }
        Ok(host_data::read(element, shape, &bytes, &Arrangement::row_major(shape, element.size())))
    }
}

/// Where the bytes of one receive gather. A client may fill it later, from any thread.
struct Inbox {
    expected: usize,
    arrivals: Mutex<Arrivals>,
    changed: Condvar,
}

#[derive(Default)]
struct Arrivals {
    bytes: Vec<u8>,
    count: usize,
    is_closed: bool,
}

impl Inbox {
    fn arrivals(&self) -> MutexGuard<'_, Arrivals> {
        self.arrivals.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait(&self) -> Result<Vec<u8>, HostError> {
        loop {
            let is_pending = |arrivals: &mut Arrivals| arrivals.count < self.expected && !arrivals.is_closed;
            let waited = self.changed.wait_timeout_while(self.arrivals(), interrupt::INTERVAL, is_pending);
            let (mut arrivals, wait) = waited.unwrap_or_else(PoisonError::into_inner);
            if !wait.timed_out() {
                return Ok(std::mem::take(&mut arrivals.bytes));
            }
            drop(arrivals);
            interrupt::check()?;
        }
    }
}

/// `PJRT_CopyToDeviceStream`
pub(super) struct Stream(Arc<Inbox>);

impl Drop for Stream {
    fn drop(&mut self) {
        self.0.arrivals().is_closed = true;
        self.0.changed.notify_all();
    }
}

entries! {
    fn CopyToDeviceStream_Destroy(stream: Returned<Stream>) {
        stream.destroy()
    }

    /// Any error here would abort JAX, so a wrong number of bytes is left for the receive to report.
    fn CopyToDeviceStream_AddChunk(stream: In<Stream>, chunk: In<Chunk>, transfer_complete: Out<Box<Event>>) {
        let chunk = chunk.get().ok_or_else(|| Error::invalid("the chunk is null"))?;
        let mut arrivals = stream.0.arrivals();
        if chunk.size > 0 {
            // SAFETY: a chunk has `size` bytes until its deleter is called.
            arrivals.bytes.extend_from_slice(unsafe { std::slice::from_raw_parts(chunk.data, chunk.size) });
            arrivals.count += chunk.size;
        }
        drop(arrivals);
        stream.0.changed.notify_all();
        if let Some(deleter) = chunk.deleter {
            // SAFETY: the chunk is ours now, and its bytes have been copied.
            unsafe { deleter(chunk.data, chunk.deleter_arg) };
        }
        transfer_complete.set(Event::done())
    }

    fn CopyToDeviceStream_TotalBytes(stream: In<Stream>, total_bytes: Out<i64>) {
        total_bytes.set(stream.0.expected as i64)
    }

    fn CopyToDeviceStream_GranuleSize(_stream: In<Stream>, granule_size_in_bytes: Out<i64>) {
        granule_size_in_bytes.set(1)
    }

    fn CopyToDeviceStream_CurrentBytes(stream: In<Stream>, current_bytes: Out<i64>) {
        current_bytes.set(stream.0.arrivals().count as i64)
    }
}
