//! The names of strands and of the machines that own them.

use std::fmt;

use tandem_ir::Side;

/// One thread of control: a whole half, or one replica of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Address {
    pub side: Side,
    pub replica: Option<u32>,
}

impl Address {
    /// Where a run starts and ends.
    pub const HOST: Self = Self { side: Side::Host, replica: None };

    /// The strand that this one exchanges messages with.
    pub fn peer(self) -> Self {
        Self { side: self.side.other(), ..self }
    }

    pub(crate) fn slot(self) -> usize {
        self.replica.map_or(0, |replica| replica as usize + 1)
    }

    pub(crate) fn index(self) -> usize {
        2 * self.slot() + self.side as usize
    }

    pub(crate) fn from_index(index: usize) -> Self {
        let side = if index.is_multiple_of(2) { Side::Host } else { Side::Device };
        Self { side, replica: (index as u32 / 2).checked_sub(1) }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.replica {
            None => write!(f, "the {}", self.side),
            Some(replica) => write!(f, "replica {replica} of the {}", self.side),
        }
    }
}

/// One machine of a run. The host's is 0, and those that hold device strands count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Node(pub usize);

impl Node {
    pub const HOST: Self = Self(0);

    /// The owner of a strand, when replicas are dealt out over this many device nodes.
    pub fn of(strand: Address, device_nodes: usize) -> Self {
        match strand.side {
            Side::Device if device_nodes > 0 => Self(1 + strand.replica.unwrap_or(0) as usize % device_nodes),
            _ => Self::HOST,
        }
    }
}
