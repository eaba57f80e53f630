//! The C API. Each of its functions takes a pointer to a struct of arguments, and returns an error or null.
//!
//! `entry` turns that convention into safe functions, and `table` lists them in the header's order. The other files have
//! the functions of one kind of object each, under the header's names without `PJRT_`.

#[macro_use]
mod entry;

mod buffer;
mod callbacks;
mod client;
mod device;
mod error;
mod event;
mod executable;
mod execute;
mod lacking;
mod layouts;
mod table;
mod values;

pub use table::GetPjrtApi;
