//! How chips are wired, and how long a collective takes on those wires.
//!
//! A slice is a grid. A side of it is a *ring* if its ends are joined, and otherwise a *line*. A program does not say
//! which chip is where, so a mesh is taken to lie on the grid as well as it can, which is what `jax.make_mesh` aims at.

use std::fmt;

use num_integer::gcd;
use tandem_sharding::{Axis, Kind};

use super::Chip;

/// A flat slice wraps around only along a whole pod, and a solid one only if it is made of whole cubes.
const POD_SIDE: usize = 16;
const CUBE_SIDE: usize = 4;
/// A mesh may be far larger than any slice. Longer sides than this are not looked for.
const LONGEST_SIDE: usize = 1 << 12;

/// The chips of a group that lie along one side of the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Stretch {
    chips: usize,
    /// The hops between neighbours. So many groups then share each link.
    spacing: usize,
    is_ring: bool,
}

/// The links that join the chips of one group. It displays as in `ring 16` or `line 2 × line 4`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Links(Vec<Stretch>);

/// The sides of the most compact slice of so many chips: eight are 2 by 4, or 2 by 2 by 2.
pub fn grid(chip: &Chip, chips: usize) -> [usize; 3] {
    let (mut sides, mut filled, mut left) = ([1; 3], 0, chips);
    for remaining in (1..=chip.ici_dimensions as u32).rev() {
        let shorter = (1..=LONGEST_SIDE).take_while(|side| side.pow(remaining) <= left);
        let side = if remaining == 1 { Some(left) } else { shorter.filter(|&it| left.is_multiple_of(it)).last() };
        if let Some(side) = side.filter(|&side| side > 1) {
            sides[filled] = side;
            filled += 1;
            left /= side;
        }
    }
    sides
}

impl Chip {
    /// `mesh` has the sizes of all axes, major first.
    pub(crate) fn links(&self, mesh: &[usize], axes: &[Axis]) -> Links {
        let mut stretches = Vec::new();
        let mut stride = 1usize;
        for whole in self.place(mesh) {
            let extent = stride.saturating_mul(whole.chips);
            for axis in axes {
                let (low, high) = (axis.stride.max(stride), axis.stride.saturating_mul(axis.size).min(extent));
                if high > low {
                    let spacing = whole.spacing * (low / stride);
                    stretches.push(Stretch {
                        chips: high.div_ceil(low),
                        spacing,
                        is_ring: whole.is_ring && high == extent,
                    });
                }
            }
            stride = extent;
        }
        stretches.reverse();
        Links(stretches)
    }

    /// Lays a mesh on the grid, minor axis first. An axis takes a side of its own length if there is one.
    fn place(&self, mesh: &[usize]) -> Vec<Stretch> {
        let sides = grid(self, mesh.iter().fold(1, |chips: usize, &size| chips.saturating_mul(size)));
        let wraps = |side: usize| match self.ici_dimensions as usize {
            3 => sides.iter().all(|side| side.is_multiple_of(CUBE_SIDE)),
            _ => side.is_multiple_of(POD_SIDE),
        };
        let (mut left, mut stretches) = (sides, Vec::new());
        for mut size in mesh.iter().rev().copied() {
            while size > 1 {
                let fit = |&at: &usize| (left[at] == size && sides[at] == size, gcd(left[at], size));
                let Some(at) = (0..3).max_by_key(fit).filter(|&at| gcd(left[at], size) > 1) else { break };
                let (chips, spacing) = (gcd(left[at], size), sides[at] / left[at]);
                left[at] /= chips;
                size /= chips;
                // The first and the last are neighbours only if it reaches the end of the side.
                stretches.push(Stretch { chips, spacing, is_ring: left[at] == 1 && wraps(sides[at]) });
            }
        }
        stretches
    }

    /// `bytes` is the larger of what one chip has before the collective and after it.
    pub(crate) fn collective_seconds(&self, kind: Kind, links: &Links, bytes: u64) -> f64 {
        let Links(stretches) = links;
        if stretches.is_empty() {
            return 0.0;
        }
        let chips: f64 = stretches.iter().map(|it| it.chips as f64).product();
        let across: f64 = stretches.iter().map(Stretch::hops_across).sum();
        // Every chip receives what it lacks, and the one with the fewest links takes longest.
        let gathering = (chips - 1.0) / chips / stretches.iter().map(Stretch::links).sum::<f64>();
        let most = |figure: fn(&Stretch) -> f64| stretches.iter().map(figure).fold(0.0, f64::max);
        let (hops, share_on_one_link) = match kind {
            Kind::AllGather | Kind::ReduceScatter => (across, gathering),
            Kind::AllReduce => (2.0 * across, 2.0 * gathering),
            // Half of the chips send half of what they have across the middle.
            Kind::AllToAll => (across, most(|it| it.chips as f64 / 4.0 / it.links())),
            Kind::Permute => (most(Stretch::hops_to_next), most(|it| it.spacing as f64)),
        };
        hops * self.ici_hop_us * 1e-6 + bytes as f64 * share_on_one_link / (self.ici_gb_per_second * 1e9)
    }
}

impl Stretch {
    /// The group's share of the links that lead to its worst placed chip.
    fn links(&self) -> f64 {
        (if self.is_ring { 2.0 } else { 1.0 }) / self.spacing as f64
    }

    fn hops_across(&self) -> f64 {
        ((if self.is_ring { self.chips / 2 } else { self.chips - 1 }) * self.spacing) as f64
    }

    /// On a line, the last chip's next is at the other end.
    fn hops_to_next(&self) -> f64 {
        if self.is_ring { self.spacing as f64 } else { self.hops_across() }
    }
}

impl fmt::Display for Links {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Stretch { chips, spacing, is_ring }) in self.0.iter().enumerate() {
            write!(f, "{}{} {chips}", if index > 0 { " × " } else { "" }, if *is_ring { "ring" } else { "line" })?;
            if *spacing > 1 {
                write!(f, " ({spacing} apart)")?;
            }
        }
        Ok(())
    }
}
