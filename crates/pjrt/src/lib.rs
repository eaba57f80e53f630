//! A plugin for the PJRT C API, through which JAX sees simulated TPUs. The Python extension exports its `GetPjrtApi`.
//!
//! | Module | Job |
//! |---|---|
//! | `c` | The C API: its table of functions, and all of the unsafe code |
//! | `settings`, `client`, `device` | What the environment asks for, and the devices that follow from it |
//! | `memory`, `buffer`, `host_data` | Each chip's memory, the arrays in it, and their form in the client's memory |
//! | `executable`, `execute` | Compiling, and running |
//! | `boundary` | A program's arguments and results, and the memory that they take |
//! | `slot`, `tiles`, `placement` | An argument or a result, which device holds which part of it, and joining those parts |
//! | `shardings`, `interrupt` | What Python needs and the C API lacks: shardings inside a program, and Ctrl-C |
//! | `profile` | Reports on the programs that ran |
//!
//! Every call does its work before it returns, so every event is ready from the start.

mod boundary;
mod buffer;
#[allow(unsafe_code)]
mod c;
mod client;
mod device;
mod executable;
mod execute;
mod host_data;
mod interrupt;
mod memory;
mod placement;
mod profile;
mod protos;
mod settings;
mod shardings;
mod slot;
mod strided;
mod tiles;

pub use boundary::{Analysis, MemoryNeeds};
pub use c::GetPjrtApi;
pub use interrupt::watch_for_interrupts;
pub use profile::{Profile, Profiled, ProgramProfile};
pub use shardings::{Shardings, watch_for_inspections};
