//! Two rules: *repeat what is exact and cheap*, and *data movement follows its operands*.
//!
//! A value's home is the side that can compute it without being sent it. Constants and a cluster's inputs are at home
//! on both sides, and so is what free ops make of them. Loop state starts on both sides and settles where its next
//! value is made. A home only moves from both to the host to the device, so each value changes at most twice.

use std::cmp::Reverse;

use tandem_ir::{Definition, ElementType, EntitySet, Module, OpId, RegionId, SecondaryMap, Side, ValueId};

use super::smallest_form::size;
use crate::Sides;
use crate::flow::{Flow, Nest, Slot, yields};
use crate::place::{Exact, Placement, Role, is_small};

/// Also returns the loop state and the results of free ops, each after what it is computed from.
pub fn find(
    module: &Module,
    clusters: &[OpId],
    nest: &Nest,
    placement: &Placement,
    resident: &EntitySet<ValueId>,
) -> (SecondaryMap<ValueId, Sides>, Vec<ValueId>) {
    let mut homes = SecondaryMap::with_default(Sides::BOTH);
    homes.resize(module.value_count());
    let (last_reader, readers, derived, results) = Default::default();
    let mut solver =
        Solver { module, nest, placement, resident, homes, last_reader, readers, derived, results, is_final: false };
    for &cluster in clusters {
        let body = module[cluster].regions[0];
        for &input in &module[body].arguments {
            // No chip holds complex128, so the device is not offered it.
            let wide = module.ty(input).element() == Some(ElementType::C128);
            let side = placement.confined.get(&input).copied().or(wide.then_some(Side::Host));
            solver.homes[input] = side.map_or(Sides::BOTH, Sides::of);
        }
        solver.region(body);
    }
    // Only straight-line code is repeated: nobody runs a loop just to learn its result. That is settled last, since a
    // result may yet turn out to follow the host's state.
    solver.is_final = true;
    std::mem::take(&mut solver.results).into_iter().for_each(|result| solver.derive(result, []));
    (solver.homes, solver.derived)
}

struct Solver<'a> {
    module: &'a Module,
    nest: &'a Nest,
    placement: &'a Placement,
    resident: &'a EntitySet<ValueId>,
    homes: SecondaryMap<ValueId, Sides>,
    /// For each value, a linked list in `readers` of the values whose homes follow from its own.
    last_reader: SecondaryMap<ValueId, Option<u32>>,
    readers: Vec<(ValueId, Option<u32>)>,
    derived: Vec<ValueId>,
    /// Of the shared ops.
    results: Vec<ValueId>,
    is_final: bool,
}

impl Solver<'_> {
    fn region(&mut self, region: RegionId) {
        let module = self.module;
        for &op in &module[region].ops {
            match (self.placement.roles[op], self.nest.flow(module, op)) {
                (Role::Bound(side), _) => {
                    module[op].results.iter().for_each(|&value| self.homes[value] = Sides::of(side))
                }
                (Role::Free(Exact::Constant), _) => {}
                (Role::Shared, Some(flow)) => self.shared(op, flow),
                _ => {
                    for &result in &module[op].results {
                        self.derive(result, module[op].operands.iter().copied());
                        self.derived.push(result);
                    }
                }
            }
        }
    }

    fn shared(&mut self, op: OpId, flow: Flow) {
        let module = self.module;
        self.results.extend(&module[op].results);
        if let Flow::Shards { body } = flow {
            for (&argument, &operand) in module[body].arguments.iter().zip(&module[op].operands) {
                self.derive(argument, [operand]);
            }
        }
        module[op].regions.iter().for_each(|&inner| self.region(inner));
        if let Flow::Loop { .. } = flow {
            for slot in Slot::all(module, op) {
                for value in [slot.in_condition, slot.in_body, slot.result] {
                    self.derive(value, [slot.next]);
                }
                self.derived.extend([slot.in_condition, slot.in_body]);
            }
        } else {
            let predicate = (flow == Flow::Branch).then(|| module[op].operands[0]);
            for (index, &result) in module[op].results.iter().enumerate() {
                self.derive(result, yields(module, op, index).chain(predicate));
            }
        }
    }

    /// Works out a value's home, and again whenever that of one of its sources moves.
    fn derive(&mut self, value: ValueId, sources: impl IntoIterator<Item = ValueId>) {
        for source in sources {
            if self.homes[source] != Sides::DEVICE {
                self.readers.push((value, self.last_reader[source]));
                self.last_reader[source] = Some(self.readers.len() as u32 - 1);
            }
        }
        let (mut next, mut pending) = (Some(value), Vec::new());
        while let Some(value) = next {
            let (old, new) = (self.homes[value], self.evaluate(value));
            if new != old && old != Sides::DEVICE && new != Sides::BOTH {
                self.homes[value] = new;
                let mut link = self.last_reader[value];
                while let Some(at) = link {
                    pending.push(self.readers[at as usize].0);
                    link = self.readers[at as usize].1;
                }
            }
            next = pending.pop();
        }
    }

    fn evaluate(&self, value: ValueId) -> Sides {
        let module = self.module;
        let (op, index, is_result) = match module[value].definition {
            Definition::Result(op, index) => (op, index as usize, true),
            Definition::Argument(region, index) => (self.nest.blocks[region].owner, index as usize, false),
        };
        let Some(flow) = Flow::of(module, op) else { return self.of_free_op(op) };
        if let Some(&side) = self.placement.confined.get(&value) {
            return Sides::of(side);
        }
        let home = match flow {
            Flow::Loop { body, .. } => self.homes[module[body].results[index]],
            Flow::Shards { body } if is_result => self.homes[module[body].results[index]],
            Flow::Shards { .. } => self.homes[module[op].operands[index]],
            Flow::Branch => {
                let any = |home| yields(module, op, index).any(|value| self.homes[value] == home);
                [Sides::DEVICE, Sides::HOST]
                    .into_iter()
                    .find(|&home| any(home))
                    .unwrap_or(self.homes[module[op].operands[0]])
            }
        };
        if is_result && self.is_final && home == Sides::BOTH {
            Sides::of(module[op].mark.unwrap_or(Side::Device))
        } else {
            home
        }
    }

    fn of_free_op(&self, id: OpId) -> Sides {
        let (module, op) = (self.module, &self.module[id]);
        // Loop state that starts in the host's memory is there, unless its next value turns out to be the device's.
        let side = |value: ValueId| self.homes[value].only().or(self.resident.contains(value).then_some(Side::Host));
        let one_sided = op.operands.iter().filter_map(|&operand| Some((operand, side(operand)?)));
        let leader = match self.placement.roles[id] {
            Role::Free(Exact::Movement) => one_sided.min_by_key(|&(value, side)| Reverse((size(module, value), side))),
            _ => one_sided.max_by_key(|&(_, side)| side),
        };
        match (op.mark, leader) {
            (None, None) => Sides::BOTH,
            (None, Some((_, side))) => Sides::of(side),
            // A large value may be marked for the very purpose of keeping it off the other side.
            (Some(_), None) if is_small(module, id) => Sides::BOTH,
            (Some(side), _) => Sides::of(side),
        }
    }
}
