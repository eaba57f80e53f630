//! Where cells and constants lie.

use std::ops::Range;

use super::{Check, ensure};
use crate::graph::Ty;
use crate::program::{Cell, Place, Program};

/// Native code loads and stores a small cell in whole vectors of this size.
const VECTOR_BYTES: usize = 16;

/// A constant is written when the frame is made, and stays.
fn occupation(cell: &Cell) -> Range<usize> {
    if cell.is_constant { 0..usize::MAX } else { cell.life.clone() }
}

pub fn check(program: &Program) -> Check {
    let mut tenants = Vec::with_capacity(program.cells.len());
    for (id, cell) in &program.cells {
        match cell.place {
            Place::Slot(slot) => {
                ensure!(program.slots.get(slot) == Some(&id), "{id} is in {slot}, which serves another cell");
            }
            Place::Arena(at) => {
                ensure!(cell.ty != Ty::BOXED, "{id} is boxed, but in the arena");
                ensure!(at.is_multiple_of(VECTOR_BYTES), "{id} is not aligned, at byte {at}");
                let end = at.saturating_add(cell.ty.bytes().next_multiple_of(VECTOR_BYTES));
                ensure!(end <= program.arena_bytes, "{id} ends at byte {end} of an arena of {}", program.arena_bytes);
                if at < end {
                    tenants.push((at..end, occupation(cell), id));
                }
            }
        }
    }

    // Cells that start at the same byte must take turns, and all end before the next place starts.
    tenants.sort_unstable_by_key(|(bytes, life, _)| (bytes.start, life.start, life.end));
    let mut end = 0;
    for [(bytes, life, id), (next_bytes, next_life, next)] in tenants.array_windows() {
        end = end.max(bytes.end);
        let are_apart =
            if bytes.start == next_bytes.start { life.end <= next_life.start } else { end <= next_bytes.start };
        ensure!(are_apart, "{id} and {next} overlap at byte {}", next_bytes.start);
    }
    constants(program)
}

fn constants(program: &Program) -> Check {
    let mut small = program.arena_constants.iter();
    let mut large = program.slot_constants.iter();
    for (id, cell) in program.cells.iter().filter(|(_, cell)| cell.is_constant) {
        let data = match cell.place {
            Place::Arena(_) => small.next().map(|(at, bytes)| (Place::Arena(*at), bytes.len())),
            Place::Slot(_) => large.next().map(|(slot, tensor)| (Place::Slot(*slot), tensor.bytes().len())),
        };
        ensure!(data == Some((cell.place, cell.ty.bytes())), "the constant {id} has no data of its size in its place");
    }
    ensure!(small.next().is_none() && large.next().is_none(), "some constant data belongs to no cell");
    Ok(())
}
