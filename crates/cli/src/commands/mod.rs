//! One file for each command.

pub(crate) mod check;
pub(crate) mod explain;
pub(crate) mod run;
pub(crate) mod sim;
pub(crate) mod split;
