//! The things that can be made to go wrong.

use std::{fmt, str::FromStr};

use tandem_ir::{Diagnostic, ErrorKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum FaultKind {
    /// A message is held up on its link, with all that is behind it.
    Delay,
    /// The host stalls.
    SlowHost,
    /// A host function returns an error; at a key, the host half fails.
    HostError,
    /// A device stops without a word, and the host finds out later.
    DeviceLost,
    /// A link is cut, with what is on it, and each end finds out in its own time.
    Disconnect,
    /// A device fails to allocate.
    OutOfMemory,
    /// The caller cancels the run.
    Cancel,
}

impl FaultKind {
    pub const ALL: [Self; 7] = [
        Self::Delay,
        Self::SlowHost,
        Self::HostError,
        Self::DeviceLost,
        Self::Disconnect,
        Self::OutOfMemory,
        Self::Cancel,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Delay => "delay",
            Self::SlowHost => "slow-host",
            Self::HostError => "host-error",
            Self::DeviceLost => "device-lost",
            Self::Disconnect => "disconnect",
            Self::OutOfMemory => "out-of-memory",
            Self::Cancel => "cancel",
        }
    }

    /// The error with which every half must end, if the fault is fatal.
    pub fn error(self) -> Option<ErrorKind> {
        match self {
            Self::Delay | Self::SlowHost => None,
            Self::HostError => Some(ErrorKind::HostFunction),
            Self::DeviceLost | Self::Disconnect => Some(ErrorKind::Unavailable),
            Self::OutOfMemory => Some(ErrorKind::OutOfMemory),
            Self::Cancel => Some(ErrorKind::Cancelled),
        }
    }

    /// Whether it strikes the host, and so can do so in a host function as well as at a message.
    pub(crate) fn strikes_host(self) -> bool {
        matches!(self, Self::SlowHost | Self::HostError | Self::Cancel)
    }
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A fault, and where it strikes. As text it is `KIND`, `KIND@NAME` or `KIND@NAME:ITERATION`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub(crate) kind: FaultKind,
    pub(crate) name: Option<String>,
    /// The trips of the innermost loops, outermost first. Empty for any.
    pub(crate) iterations: Vec<u64>,
}

impl Fault {
    /// Strikes wherever the seed says.
    pub fn anywhere(kind: FaultKind) -> Self {
        Self { kind, name: None, iterations: Vec::new() }
    }

    /// Strikes at a key or a host function, in this trip of the innermost loop around it.
    pub fn at(kind: FaultKind, name: &str, iteration: u64) -> Self {
        Self { kind, name: Some(name.into()), iterations: vec![iteration] }
    }
}

impl FromStr for Fault {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let (kind, place) = text.split_once('@').map_or((text, None), |(kind, place)| (kind, Some(place)));
        let kind = FaultKind::ALL.into_iter().find(|known| known.name() == kind).ok_or_else(|| {
            Diagnostic::invalid(format!("there is no fault {kind:?}"))
                .help(format!("the faults are {}", FaultKind::ALL.map(FaultKind::name).join(", ")))
        })?;
        let Some((name, trips)) = place.and_then(|place| place.rsplit_once(':')) else {
            return Ok(Self { kind, name: place.map(Into::into), iterations: Vec::new() });
        };
        let iterations = trips.split('.').map(str::parse).collect::<Result<_, _>>().map_err(|_| {
            Diagnostic::invalid(format!("{trips:?} is no iteration"))
                .help("write 3 for a trip of the innermost loop, or 1.3 for that in trip 1 of the loop around it")
        })?;
        Ok(Self { kind, name: Some(name.into()), iterations })
    }
}
