//! How an array of any size is dealt out to the devices of a program, and XLA's way to say so.

use std::collections::BTreeMap;

use tandem::{Error, Result};
use tandem_ir::Shape;
use tandem_jax::Tiling;

use crate::protos::OpSharding;

/// What one device holds.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Share {
    /// The position of its tile along each dimension.
    pub tile: Shape,
    /// Which term of the sum, if the array is unreduced.
    pub term: usize,
}

pub(crate) struct Tiles {
    /// How many tiles lie along each dimension.
    pub counts: Shape,
    /// How many terms add up to the array. It is 1 unless the array is unreduced.
    pub terms: usize,
    /// By device.
    pub shares: Vec<Share>,
    /// For each share in order, the devices that have it.
    holders: Vec<Vec<usize>>,
}

impl Tiles {
    fn new(counts: Shape, terms: usize, shares: Vec<Share>) -> Self {
        let mut holders = BTreeMap::<&Share, Vec<usize>>::new();
        for (device, share) in shares.iter().enumerate() {
            holders.entry(share).or_default().push(device);
        }
        let holders = holders.into_values().collect();
        Self { counts, terms, shares, holders }
    }

    pub(crate) fn replicated(rank: usize, devices: usize) -> Self {
        let whole = Share { tile: Shape::from_elem(0, rank), term: 0 };
        Self::new(Shape::from_elem(1, rank), 1, vec![whole; devices])
    }

    /// Each replica has an array of this rank, and the program sees them stacked.
    pub(crate) fn stacked(rank: usize, replicas: usize) -> Self {
        let first_then = |first, rest| std::iter::once(first).chain(std::iter::repeat_n(rest, rank)).collect();
        let shares = (0..replicas).map(|replica| Share { tile: first_then(replica, 0), term: 0 });
        Self::new(first_then(replicas, 1), 1, shares.collect())
    }

    pub(crate) fn sharded(tiling: &Tiling, devices: usize) -> Result<Self> {
        let mismatch = || {
            Error::invalid(format!(
                "an array is sharded over {} devices, but the program has {devices}",
                tiling.devices()
            ))
        };
        if tiling.devices() != devices {
            return Err(mismatch());
        }
        let share = |device| Share { tile: tiling.tile_of(device), term: tiling.term_of(device) };
        let tiles = Self::new(tiling.tiles(), tiling.terms(), (0..devices).map(share).collect());
        let is_complete = tiles.holders.len() == tiles.counts.iter().product::<usize>() * tiles.terms;
        if is_complete { Ok(tiles) } else { Err(mismatch()) }
    }

    pub(crate) fn is_replicated(&self) -> bool {
        self.holders.len() == 1
    }

    /// One device for each share. The others' copies are taken to be equal, and are never read.
    pub(crate) fn first_holders(&self) -> impl Iterator<Item = usize> {
        self.holders.iter().map(|devices| devices[0])
    }

    pub(crate) fn op_sharding(&self) -> OpSharding {
        if self.is_replicated() {
            return OpSharding::default();
        }
        let groups = [(OpSharding::UNREDUCED, self.terms), (OpSharding::REPLICATED, self.holders[0].len())];
        let (last_tile_dims, sizes): (Vec<_>, Vec<_>) = groups.into_iter().filter(|&(_, size)| size > 1).unzip();
        OpSharding {
            kind: OpSharding::TILED,
            tiles: self.counts.iter().chain(&sizes).map(|&count| count as i64).collect(),
            devices: self.holders.iter().flatten().map(|&device| device as i64).collect(),
            last_tile_dims,
        }
    }
}
