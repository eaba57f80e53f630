//! Events. Each is made after the work that it stands for, so each is ready.

use std::ffi::c_void;

use tandem::Error;

use super::entry::{In, Out, Returned};
use super::error::CError;

pub(super) struct Event(Option<Error>);

impl Event {
    pub(super) fn done() -> Box<Self> {
        Box::new(Self(None))
    }

    pub(super) fn of(outcome: tandem::Result<()>) -> Box<Self> {
        Box::new(Self(outcome.err()))
    }

    fn outcome(&self) -> tandem::Result<()> {
        self.0.clone().map_or(Ok(()), Err)
    }
}

type OnReady = extern "C" fn(Option<Box<CError>>, *mut c_void);

entries! {
    fn Event_Destroy(event: Returned<Event>) {
        event.destroy()
    }

    fn Event_IsReady(event: In<Event>, is_ready: Out<bool>) {
        is_ready.set(event.get().is_some())
    }

    fn Event_Error(event: In<Event>) {
        event.outcome()
    }

    fn Event_Await(event: In<Event>) {
        event.outcome()
    }

    fn Event_OnReady(event: In<Event>, callback: OnReady, user_arg: *mut c_void) {
        // The callback may destroy the event, so nothing of it is borrowed by then.
        let error = event.0.as_ref().map(|error| Box::new(CError::of(error)));
        callback(error, *user_arg);
        Ok(())
    }
}
