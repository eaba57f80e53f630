//! Splits the clusters of a neutral module into a host half and a device half.

mod explanation;
mod sides;

pub use explanation::{Crossing, Explanation, HostOp, Key, Loop, Note, Purpose, Reason, Site, Stage, State};
pub use sides::Sides;
use tandem_ir::{Diagnostic, Module, OpId, Result, Split};

/// Says why the chip cannot run an op, or a type that it reads or makes.
pub type Refusal = fn(&Module, OpId) -> Option<String>;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// If unset, every predicate is sent and each op's results travel alone.
    pub optimize: bool,
    /// An op that the chip refuses is an error unless it is marked for the host.
    pub strict: bool,
    pub refusal: Refusal,
}

impl Default for Options {
    fn default() -> Self {
        Self { optimize: true, strict: false, refusal: |_, _| None }
    }
}

#[derive(Clone, Debug)]
pub struct Partitioned {
    pub split: Split,
    pub explanation: Explanation,
}

pub fn partition(_module: Module, _options: &Options) -> Result<Partitioned> {
    Err(Diagnostic::unsupported("splitting is not implemented yet"))
}
