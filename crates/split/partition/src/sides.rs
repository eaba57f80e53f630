//! A set of sides.

use std::{
    fmt,
    ops::{BitOr, BitOrAssign},
};

use tandem_ir::Side;

/// The host, the device, both or neither.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sides(u8);

impl Sides {
    pub const NEITHER: Self = Self(0);
    pub const HOST: Self = Self::of(Side::Host);
    pub const DEVICE: Self = Self::of(Side::Device);
    pub const BOTH: Self = Self(Self::HOST.0 | Self::DEVICE.0);

    pub const fn of(side: Side) -> Self {
        Self(1 << side as u8)
    }

    pub fn has(self, side: Side) -> bool {
        self.0 & Self::of(side).0 != 0
    }

    /// The side, if there is exactly one.
    pub fn only(self) -> Option<Side> {
        self.iter().find(|&side| self == Self::of(side))
    }

    pub fn iter(self) -> impl Iterator<Item = Side> {
        [Side::Host, Side::Device].into_iter().filter(move |&side| self.has(side))
    }

    /// Returns whether the side is new to the set.
    pub fn insert(&mut self, side: Side) -> bool {
        let new = !self.has(side);
        *self |= Self::of(side);
        new
    }
}

impl BitOr for Sides {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Sides {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl fmt::Display for Sides {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.only() {
            Some(side) => side.fmt(f),
            None => f.write_str(if *self == Self::BOTH { "both" } else { "neither" }),
        }
    }
}
