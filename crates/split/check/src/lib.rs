//! Proves that the two halves of a split keep to one protocol, whoever wrote them.
//!
//! For every input: each receive meets a send of the same key and types, twin loops and branches take the same path,
//! nothing is left unread, and neither half waits for ever, even if each key's queue holds one message.
//!
//! | Step | Does |
//! |---|---|
//! | `survey` | Finds the ops that hold transfers. All others are skipped |
//! | `launches` | Finds each launch and its join |
//! | `pairing` | Walks both halves in step, matching sends with receives, and loops and branches with their twins |
//! | `equality` | Proves that twins have equal predicates |
//! | `keys`, `witness` | If that fails, look for a fault that is certain |
//!
//! It knows nothing of the partitioner. What it trusts is [`Module::traits`](tandem_ir::Module::traits).

mod equality;
mod findings;
mod keys;
mod launches;
mod pairing;
mod survey;
mod terms;
mod witness;

use std::fmt;

use tandem_ir::{Diagnostic, Result, Split};

use findings::Finding;
use survey::Survey;

/// The diagnostics are of the kind [`Unproved`](tandem_ir::ErrorKind::Unproved).
#[derive(Clone, Debug)]
#[must_use]
pub enum Verdict {
    Proved,
    /// The halves break the protocol on the path that the diagnostic gives.
    Wrong(Diagnostic),
    /// They may be right, but the diagnostic says why that could not be shown.
    NotProved(Diagnostic),
}

/// Both halves must have passed the verifier.
pub fn check(split: &Split) -> Verdict {
    let survey = Survey::new(split);
    let Err(finding) = launches::check(&survey) else { return Verdict::Proved };
    if finding.is_certain {
        return finding.verdict();
    }
    witness::search(&survey).unwrap_or(*finding).verdict()
}

impl Verdict {
    pub fn is_proved(&self) -> bool {
        matches!(self, Self::Proved)
    }

    pub fn into_result(self) -> Result<()> {
        match self {
            Self::Proved => Ok(()),
            Self::Wrong(diagnostic) | Self::NotProved(diagnostic) => Err(diagnostic),
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Proved => f.write_str("proved"),
            Self::Wrong(diagnostic) | Self::NotProved(diagnostic) => diagnostic.fmt(f),
        }
    }
}

type Checked<T = ()> = Result<T, Box<Finding>>;
