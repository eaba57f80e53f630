//! Shows where the time and the memory of a split go.
//!
//! `analysis` makes a [`Report`], `screen` picks what to show first, and `text` and `page` present both.
//! A [`Trace`] is a timeline for Perfetto.

mod advice;
mod analysis;
mod measured;
mod model;
mod page;
mod pytree;
mod screen;
mod source;
mod stretches;
mod text;
mod trace;
mod units;

pub use advice::Advice;
pub use analysis::{explain, explain_run};
pub use measured::add_measured_waiting;
pub use model::{Report, TimeSpent, quote_source_with};
pub use stretches::stretches_json;
pub use text::first_screen;
pub use trace::{Trace, add_event, new_trace};
