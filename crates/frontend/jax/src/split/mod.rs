//! A split as two StableHLO modules.

mod export;
pub(crate) mod form;
mod import;
mod signature;

pub use export::export;
pub use import::import_split;
