//! One file for each command.

pub(crate) mod check;
pub(crate) mod chip;
#[cfg(feature = "service")]
pub(crate) mod devices;
pub(crate) mod explain;
pub(crate) mod run;
#[cfg(feature = "service")]
pub(crate) mod serve;
pub(crate) mod sim;
pub(crate) mod split;
pub(crate) mod test;
