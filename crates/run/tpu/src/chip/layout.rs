//! How much of a chip's memory a tensor takes once it is padded to whole tiles.

use tandem_ir::{ElementType, Type};

use super::Chip;

const LANES: u128 = 128;
const SUBLANES: u128 = 8;
const WORD_BITS: u32 = 32;
const WORD_BYTES: u128 = 4;

impl Chip {
    /// `None` unless the type is a tensor of a known size.
    pub fn padded_bytes(&self, ty: &Type) -> Option<u64> {
        let (element, dims, count) = (ty.element()?, ty.static_dims()?, ty.count()? as u128);
        if count == 0 || element == ElementType::String {
            return Some(0);
        }
        // A boolean takes a byte, and what is wider than a word is held as several arrays of words.
        let bits = if element == ElementType::Bool { 8 } else { element.bits().next_power_of_two() };
        let (arrays, packing) = (u128::from(bits.div_ceil(WORD_BITS)), u128::from((WORD_BITS / bits).max(1)));
        let words = match dims.len() {
            0 | 1 => {
                let tile = count.next_power_of_two().min(LANES * SUBLANES).max(LANES * packing);
                count.next_multiple_of(tile) / packing
            }
            rank => {
                let pairs = (0..rank).flat_map(|a| (0..rank).filter(move |&b| b != a).map(move |b| (dims[a], dims[b])));
                let tiled = pairs.map(|(rows, columns)| {
                    let (rows, columns) = (rows as u128, columns as u128);
                    let plane =
                        rows.next_multiple_of(self.tile_height(rows, packing)) * columns.next_multiple_of(LANES);
                    count / rows / columns * plane
                });
                tiled.min()? / packing
            }
        };
        Some(u64::try_from(words * WORD_BYTES * arrays).unwrap_or(u64::MAX))
    }

    fn tile_height(&self, rows: u128, packing: u128) -> u128 {
        let full = if self.generation >= 7.0 { SUBLANES * packing } else { SUBLANES.max(packing) };
        if rows < full { rows.next_power_of_two().min(SUBLANES).max(packing) } else { full }
    }
}
