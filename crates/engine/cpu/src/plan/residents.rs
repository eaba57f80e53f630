//! Finds the large values that never leave their frame as a tensor, and so can live in its heap.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::graph::Ty;
use crate::program::{Instruction, Place, Program, SlotId};

/// A smaller buffer is used again for a value of its own size, which is quicker to find.
const SMALLEST_BYTES: usize = 32 << 10;

pub fn residents(program: &Program) -> EntitySet<SlotId> {
    // For each slot, those that may hand it their buffer.
    let mut sources = SecondaryMap::<SlotId, Vec<SlotId>>::new();
    let mut pending = Vec::new();
    for instruction in &program.code {
        let ports = match instruction {
            &(Instruction::Share { from, to } | Instruction::Move { from, to }) => {
                sources[to].push(from);
                continue;
            }
            Instruction::Evaluate(exchange) | Instruction::Request(exchange) | Instruction::Retype(exchange) => {
                &exchange.inputs
            }
            Instruction::Return(ports) => ports,
            // A donor's buffer is turned down where it would not do.
            _ => continue,
        };
        pending
            .extend(ports.iter().filter_map(|port| if let Place::Slot(slot) = port.place { Some(slot) } else { None }));
    }
    let mut leaving = EntitySet::new();
    while let Some(slot) = pending.pop() {
        if leaving.insert(slot) {
            pending.extend(&sources[slot]);
        }
    }
    let is_large = |ty: Ty| ty != Ty::BOXED && ty.bytes() >= SMALLEST_BYTES;
    let stays = |&slot: &SlotId| is_large(program.cells[program.slots[slot]].ty) && !leaving.contains(slot);
    let mut residents = EntitySet::new();
    residents.extend(program.slots.keys().filter(stays));
    residents
}
