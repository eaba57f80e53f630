//! The passes that several stages need, each written once.

mod aliases;
mod inline;
mod prune;
mod size;

pub use aliases::Aliases;
pub use inline::Inlining;
pub use size::InlinedSizes;
