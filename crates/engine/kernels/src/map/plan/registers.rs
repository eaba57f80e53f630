//! The registers of a map: tiles in scratch memory, repeated values, and windows into operands.

use crate::elementwise::REPEAT;
use crate::map::steps::{Access, Home, Map};

/// What the registers may take of the first-level cache.
const REGISTER_BYTES: usize = 20 << 10;
const LONGEST_TILE: usize = 1024;
const LINE: usize = 64;

#[derive(Default)]
pub(super) struct Registers {
    count: usize,
    /// Registers of a tile's length with their element sizes; then those of them that are free.
    temporaries: Vec<(usize, usize)>,
    free: Vec<(usize, usize)>,
    /// Registers that repeat one element.
    short: Vec<usize>,
}

impl Registers {
    fn fresh(&mut self) -> usize {
        self.count += 1;
        self.count - 1
    }

    pub fn temporary(&mut self, size: usize) -> usize {
        if let Some(at) = self.free.iter().rposition(|free| free.1 == size) {
            return self.free.remove(at).0;
        }
        let register = self.fresh();
        self.temporaries.push((register, size));
        register
    }

    /// Does nothing unless the register is a temporary.
    pub fn release(&mut self, register: usize) {
        let found = self.temporaries.binary_search_by_key(&register, |temporary| temporary.0);
        if let Some(entry) = found.ok().map(|at| self.temporaries[at]).filter(|entry| !self.free.contains(entry)) {
            self.free.push(entry);
        }
    }

    pub fn short(&mut self) -> usize {
        self.short.push(self.count);
        self.fresh()
    }

    pub fn window(&mut self, map: &mut Map, access: Access) -> usize {
        map.windows.push(Access { register: self.count, ..access });
        self.fresh()
    }

    pub fn constant(&mut self, map: &mut Map, size: usize, mut bits: u128) -> usize {
        (size.ilog2()..4).for_each(|doubling| bits |= bits << (8 << doubling));
        map.homes.push((self.count, Home::Constants(map.constants.len())));
        map.constants.extend(std::iter::repeat_n(bits, (map.count.min(REPEAT) * size).div_ceil(16)));
        self.fresh()
    }

    /// Chooses the tile, and lays out the scratch memory: the table of pointers, then the registers.
    pub fn finish(self, map: &mut Map) {
        let bytes = self.temporaries.iter().map(|temporary| temporary.1).sum::<usize>();
        let tile = match REGISTER_BYTES.checked_div(bytes) {
            Some(fitting) => 1 << fitting.clamp(128, LONGEST_TILE).ilog2(),
            // Without temporaries, nothing has to stay in the cache.
            None => 16 * LONGEST_TILE,
        };
        map.tile = tile.min(map.plane);

        let mut end = (self.count * size_of::<usize>()).next_multiple_of(LINE);
        let short = self.short.iter().map(|&register| (register, REPEAT * 16));
        for (register, bytes) in self.temporaries.iter().map(|&(id, size)| (id, size * map.tile)).chain(short) {
            map.homes.push((register, Home::Scratch(end)));
            end += bytes.next_multiple_of(LINE);
        }
        map.scratch_bytes = end;
    }
}
