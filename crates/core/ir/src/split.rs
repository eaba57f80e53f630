//! A program as two halves.

use std::fmt;

use crate::{Module, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Side {
    Host,
    Device,
}

impl Side {
    pub fn other(self) -> Self {
        match self {
            Self::Host => Self::Device,
            Self::Device => Self::Host,
        }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Host => "host",
            Self::Device => "device",
        })
    }
}

/// Two halves in the neutral form, which has no tokens: the order of ops in a region is the order of their effects.
///
/// The host's entry function is the program. Each `Launch` in it names a function of the device module and is followed,
/// in the same region and before the next `Launch`, by its `Join`. Keys have meaning between the two.
#[derive(Clone, Debug, Default)]
pub struct Split {
    pub host: Module,
    pub device: Module,
}

impl Split {
    pub fn half(&self, side: Side) -> &Module {
        match side {
            Side::Host => &self.host,
            Side::Device => &self.device,
        }
    }

    /// [`verify_after`](crate::verify_after) for both halves.
    pub fn verify_after(&self, pass: &str) -> Result<()> {
        crate::verify_after(pass, &self.host)?;
        crate::verify_after(pass, &self.device)
    }
}
