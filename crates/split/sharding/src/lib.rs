//! Automatic sharding: from the few shardings that a program states to one for every value, as Shardy finds them, and
//! from those to what each chip holds and exchanges. It runs no op and changes no value.
//!
//! | Part | Job |
//! |---|---|
//! | `rules` | Names the factors of each op's dimensions |
//! | `graph` | A node for each tensor and a link for each op, through calls, loops and branches |
//! | `propagate` | Lets axes flow along the factors, in both directions, until nothing changes |
//! | `boundary` | The shardings of a program's arguments and results |
//! | `annotate` | Keeps what the whole program implies, so that it outlives the split |
//! | `per_chip` | Each value's shape on one chip, and the collectives that each op implies |
//!
//! The work is linear in the program with its calls inlined, and does not depend on the number of chips.

mod annotate;
mod boundary;
mod factors;
mod graph;
mod per_chip;
mod propagate;
mod rules;
mod spans;
mod tiling;

pub use annotate::{annotate, inform_device};
pub use boundary::{Boundary, Port, boundary};
pub use per_chip::{At, Axis, Collective, Kind, PerChip, per_chip};
