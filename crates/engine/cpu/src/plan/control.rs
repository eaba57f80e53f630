//! Loops and branches as jumps, and the moves that carry values across them.

use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::ElementType;

use super::{Planner, Scope};
use crate::graph::{BlockId, NodeId};
use crate::native;
use crate::program::{CellId, Instruction, Loop, Place, Port};

/// Lets the tensor that brought a small value into a loop take another of its type out.
fn pair_ports(code: &mut [Instruction], depth: usize) {
    #[derive(Clone, Copy, PartialEq)]
    enum Direction {
        In,
        Out,
    }

    let mut unpaired = FxHashMap::<_, Vec<(Direction, &mut Port)>>::default();
    for instruction in code {
        let Instruction::Request(exchange) = instruction else { continue };
        if exchange.depth != depth {
            continue;
        }
        let leaving = exchange.inputs.iter_mut().map(|port| (Direction::Out, port));
        let entering = exchange.outputs.iter_mut().map(|port| (Direction::In, port));
        for (direction, port) in leaving.chain(entering).filter(|(_, port)| matches!(port.place, Place::Arena(_))) {
            let waiting = unpaired.entry((port.ty, port.shape.clone())).or_default();
            if let Some((_, partner)) = waiting.pop_if(|(other, _)| *other != direction) {
                port.ring = partner.ring;
                port.is_paired = true;
                partner.is_paired = true;
            } else {
                waiting.push((direction, port));
            }
        }
    }
}

impl Planner {
    fn here(&self) -> usize {
        self.program.code.len()
    }

    /// Leaves room for a jump whose target is not yet known.
    fn gap(&mut self) -> usize {
        self.emit(Instruction::Jump(0));
        self.here() - 1
    }

    /// Assigns all the nodes to their targets at once. The cells of those that `may_take` allows are released.
    fn transfer(&mut self, nodes: &[NodeId], targets: &[CellId], mut may_take: impl FnMut(NodeId) -> bool) {
        let mut moves: Vec<_> = nodes.iter().zip(targets).map(|(&node, &target)| (self.cell(node), target)).collect();
        let mut readers = FxHashMap::<CellId, usize>::default();
        for (&node, &(source, _)) in nodes.iter().zip(&moves) {
            // A cell that must stay gets one reader more, so that its count never falls to 0 and it is not released.
            *readers.entry(source).or_insert_with(|| usize::from(!may_take(node))) += 1;
        }
        moves.retain(|(source, target)| source != target);
        let mut assign = |planner: &mut Self, source: CellId, target: CellId| {
            let left = readers.entry(source).or_insert(1);
            *left -= 1;
            planner.assign(source, target, *left == 0);
        };
        // A source that is also a target, as when state is swapped, is first put aside.
        let overwritten: FxHashSet<_> = moves.iter().map(|&(_, target)| target).collect();
        for (source, _) in moves.iter_mut().filter(|(source, _)| overwritten.contains(source)) {
            let aside = self.new_cell(self.program.cells[*source].ty);
            assign(self, std::mem::replace(source, aside), aside);
        }
        moves.into_iter().for_each(|(source, target)| assign(self, source, target));
    }

    /// Plans a block, and moves its results to these cells.
    fn block_into(&mut self, block: BlockId, given: &[NodeId], targets: &[CellId]) {
        let mut scope = self.block(block, given);
        self.transfer(&self.graph.blocks[block].results.clone(), targets, |node| scope.take_if_ending(node));
    }

    pub(super) fn while_loop(&mut self, id: NodeId, condition: BlockId, body: BlockId, scope: &mut Scope) {
        let pairs = self.graph.blocks[condition].parameters.iter().copied().zip(self.graph.results(id));
        let (parameters, results): (Vec<_>, Vec<_>) = pairs.filter(|&(parameter, _)| self.live[parameter]).unzip();
        let state: Vec<_> = parameters.iter().map(|&parameter| self.new_cell(self.graph[parameter].ty)).collect();
        parameters.iter().zip(&state).for_each(|(&parameter, &cell)| self.cells[parameter] = Some(cell));
        let captured: FxHashSet<_> = self.captured(id).into_iter().collect();
        self.transfer(&self.graph[id].arguments.clone(), &state, |node| {
            !captured.contains(&node) && scope.take_if_ending(node)
        });

        let depth = self.depth;
        self.emit(Instruction::Enter { depth });
        self.state_cells.extend(&state);
        self.depth += 1;
        let head = self.here();
        let predicate = self.graph.blocks[condition].results[0];
        let owns_predicate = self.block(condition, &[]).take_if_ending(predicate);
        let cell = self.cell(predicate);
        let exit = self.gap();
        if owns_predicate {
            self.release(cell);
        }
        self.block_into(body, &parameters, &state);
        self.emit(Instruction::Repeat(self.program.loops.next_key()));
        self.program.code[exit] = Instruction::JumpUnless { cell, at: self.arena_offset(cell), target: self.here() };
        self.depth -= 1;

        pair_ports(&mut self.program.code[head..], depth + 1);
        let code = &self.program.code[head..];
        let is_counted = code.iter().any(|instruction| {
            matches!(instruction, Instruction::Request(_) | Instruction::Evaluate(_) | Instruction::Retype(_))
        });
        let trips_until_native = native::trips_until_native(code, self.program.options.native);
        self.program.loops.push(Loop {
            code: head..self.here(),
            depth,
            is_counted,
            trips_until_native,
            native: OnceLock::new(),
        });
        for (result, cell) in results.into_iter().zip(state) {
            self.state_cells.remove(&cell);
            self.define(result, cell, scope);
        }
    }

    pub(super) fn branch(&mut self, id: NodeId, blocks: &[BlockId], scope: &mut Scope) {
        let results: Vec<_> = self.graph.results(id).filter(|&result| self.live[result]).collect();
        let targets: Vec<_> = results.iter().map(|&result| self.new_cell(self.graph[result].ty)).collect();
        // Buffers that end here go to whichever block runs, which may then change them in place.
        let mut given = self.captured(id);
        given.retain(|&node| {
            self.cells[node].is_some_and(|cell| self.slot(cell).is_some()) && scope.take_if_ending(node)
        });

        let cell = self.cell(self.graph[id].arguments[0]);
        let switch = self.gap();
        let mut starts = smallvec::SmallVec::new();
        let mut ends = Vec::new();
        for &block in blocks {
            starts.push(self.here());
            self.block_into(block, &given, &targets);
            ends.push(self.gap());
        }
        let at = self.arena_offset(cell);
        let end = self.here();
        ends.into_iter().for_each(|jump| self.program.code[jump] = Instruction::Jump(end));
        self.program.code[switch] = match self.program.cells[cell].ty.element {
            ElementType::Bool => Instruction::JumpUnless { cell, at, target: starts[1] },
            _ => Instruction::Switch { cell, at, targets: starts },
        };
        results.into_iter().zip(targets).for_each(|(result, cell)| self.define(result, cell, scope));
    }
}
