//! Fits a listing into few registers by setting values aside, so that more vectors can go through it side by side.

use super::lower::{Instruction, Value};

/// How many values may be set aside at once.
pub const SLOTS: usize = 24;

struct Spiller {
    limit: usize,
    out: Vec<Instruction>,
    /// For each old result: its readers, the next one last; where it now is in a register; and its slot.
    readers: Vec<Vec<usize>>,
    places: Vec<Option<usize>>,
    slots: Vec<Option<usize>>,
    free_slots: Vec<usize>,
    resident: Vec<usize>,
}

impl Spiller {
    /// Frees a register if none is free: that of the value whose next reader is furthest off.
    fn make_room(&mut self, keep: &[usize]) -> Option<()> {
        if self.resident.len() == self.limit {
            let candidates = self.resident.iter().copied().filter(|value| !keep.contains(value));
            let victim = candidates.max_by_key(|&value| self.readers[value].last())?;
            self.resident.retain(|&value| value != victim);
            if self.slots[victim].is_none() {
                let slot = *self.slots[victim].insert(self.free_slots.pop()?);
                self.out.push(Instruction::Spill(self.places[victim]?, slot));
            }
        }
        Some(())
    }

    fn place(&mut self, value: usize, instruction: Instruction) {
        self.places[value] = Some(self.out.len());
        self.resident.push(value);
        self.out.push(instruction);
    }

    fn take(&mut self, at: usize, mut instruction: Instruction) -> Option<()> {
        let (registers, other) = instruction.operands();
        let mut needed: Vec<usize> = registers.iter().flatten().map(|value| **value).collect();
        for &value in &needed.clone() {
            if !self.resident.contains(&value) {
                self.make_room(&needed)?;
                self.place(value, Instruction::Load(Value::Slot(self.slots[value]?)));
            }
        }
        registers.into_iter().flatten().for_each(|value| *value = self.places[*value].unwrap_or_default());
        if let Some(other) = other
            && let Value::Made(value) = *other
        {
            *other = if self.resident.contains(&value) {
                Value::Made(self.places[value]?)
            } else {
                Value::Slot(self.slots[value]?)
            };
            needed.push(value);
        }
        for &value in &needed {
            self.readers[value].pop();
            self.resident.retain(|&other| other != value || !self.readers[value].is_empty());
        }
        if instruction.has_result() {
            self.make_room(&[])?;
            self.place(at, instruction);
            self.resident.retain(|&value| !self.readers[value].is_empty());
        } else {
            self.out.push(instruction);
        }
        // Only now, since making room must not overwrite what this instruction reads.
        needed.retain(|&value| self.readers[value].is_empty());
        self.free_slots.extend(needed.into_iter().filter_map(|value| self.slots[value].take()));
        Some(())
    }
}

/// The same computation with no more than `limit` values in registers at once, which is at least three.
pub fn within(instructions: &[Instruction], limit: usize) -> Option<Vec<Instruction>> {
    let mut readers = vec![Vec::new(); instructions.len()];
    for (at, instruction) in instructions.iter().enumerate().rev() {
        instruction.reads().for_each(|value| readers[value].push(at));
    }
    let mut spiller = Spiller {
        limit,
        out: Vec::new(),
        readers,
        places: vec![None; instructions.len()],
        slots: vec![None; instructions.len()],
        free_slots: (0..SLOTS).rev().collect(),
        resident: Vec::new(),
    };
    instructions.iter().enumerate().try_for_each(|(at, &instruction)| spiller.take(at, instruction))?;
    Some(spiller.out)
}
