//! The rule that *a value crosses in its smallest form*.
//!
//! A side that needs the result of a free op can be sent it, or be sent its operands and run the op itself.

use tandem_ir::{Definition, EntitySet, Module, OpId, SecondaryMap, ValueId};

use crate::Sides;
use crate::flow::{Nest, Slot};
use crate::place::{Exact, Placement, Role};

/// The bytes assumed for a tensor whose shape is not known.
const UNKNOWN_SIZE: u64 = 1 << 20;
/// The bytes that it is worth sending to spare a value the way to the other side and back.
const ROUND_TRIP: u64 = 64 << 10;
/// The trips assumed for a loop when weighing one large message against a round trip in each.
const TRIPS: u64 = 1024;

pub fn size(module: &Module, value: ValueId) -> u64 {
    module.ty(value).bytes().map_or(UNKNOWN_SIZE, |bytes| bytes as u64)
}

/// The values that are better rebuilt than sent. `derived` is what [`homes::find`](super::homes::find) returns.
pub fn find(
    module: &Module,
    nest: &Nest,
    placement: &Placement,
    homes: &SecondaryMap<ValueId, Sides>,
    derived: &[ValueId],
    resident: &EntitySet<ValueId>,
) -> EntitySet<ValueId> {
    let mut costs = Costs { module, nest, placement, homes, resident, known: SecondaryMap::new() };
    let one_sided: Vec<ValueId> = derived.iter().copied().filter(|&value| homes[value] != Sides::BOTH).collect();
    // A side can carry the loop state that it reads, so state costs what its next value does. The first pass finds that
    // cost for a side that has the state already, and the second uses it.
    one_sided.iter().for_each(|&value| costs.known[value] = Some(0));
    let mut rebuilt = EntitySet::new();
    for is_last in [false, true] {
        for &value in &one_sided {
            let cheaper = match module[value].definition {
                Definition::Argument(region, index) => {
                    let next = Slot::of(module, nest.blocks[region].owner, index as usize).next;
                    Some(costs.of(next)).filter(|&cost| cost < size(module, value))
                }
                Definition::Result(op, _) => costs.of_rebuilding(op, value),
            };
            if is_last && cheaper.is_some() {
                rebuilt.insert(value);
            }
            costs.known[value] = Some(cheaper.unwrap_or(size(module, value)));
        }
    }
    rebuilt
}

struct Costs<'a> {
    module: &'a Module,
    nest: &'a Nest,
    placement: &'a Placement,
    homes: &'a SecondaryMap<ValueId, Sides>,
    resident: &'a EntitySet<ValueId>,
    known: SecondaryMap<ValueId, Option<u64>>,
}

impl Costs<'_> {
    /// The bytes that cross for a value to be on the side that is not its home.
    fn of(&self, value: ValueId) -> u64 {
        self.known[value].unwrap_or_else(|| size(self.module, value))
    }

    /// The same if the other side runs the op, unless sending the result is better.
    fn of_rebuilding(&self, id: OpId, result: ValueId) -> Option<u64> {
        let (module, op) = (self.module, &self.module[id]);
        let (home, bytes, block) = (self.homes[result], size(module, result), self.nest.around(module, result));
        let is_arithmetic = self.placement.roles[id] == Role::Free(Exact::Arithmetic);
        // A marked op stays where it is, unless all that it does is to spread its operands out.
        let read = op.operands.iter().map(|&operand| size(module, operand)).fold(0, u64::saturating_add);
        if op.mark.is_some() && (is_arithmetic || read >= bytes) {
            return None;
        }
        // The chip gets no more of an array in the host's memory than it reads.
        if op.operands.iter().any(|&operand| self.resident.contains(operand) && size(module, operand) > bytes) {
            return None;
        }
        let worth_sending_once = if home == Sides::HOST { bytes.saturating_mul(TRIPS) } else { bytes };
        let (mut cost, mut allowed) = (0u64, bytes);
        for &operand in op.operands.iter().filter(|&&operand| self.homes[operand] != Sides::BOTH) {
            let from = self.nest.around(module, operand);
            if self.homes[operand] != home {
                allowed = bytes.saturating_add(ROUND_TRIP);
            } else if from.loops == block.loops {
                // On a tie, what a branch needs is sent only if the branch is taken.
                cost = cost.saturating_add(self.of(operand)).saturating_add(u64::from(from.depth < block.depth));
            } else if !is_arithmetic && self.of(operand) > worth_sending_once {
                cost = cost.saturating_add(self.of(operand));
            }
        }
        (cost <= allowed).then_some(cost)
    }
}
