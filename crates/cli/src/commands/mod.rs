//! One file for each command.

pub(crate) mod check;
pub(crate) mod run;
pub(crate) mod split;
