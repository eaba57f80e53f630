//! From the graph to a program: steps in order, a cell for each value that is kept, and jumps for control flow.

mod bands;
mod cells;
mod control;
mod fuse;
mod kernels;
mod prune;
mod residents;

use std::sync::Arc;

pub use bands::cut_into_bands;
use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};
pub use prune::prune;
use rustc_hash::{FxHashMap, FxHashSet};
use tandem_eval::is_library_call;
use tandem_ir::{Module, OpId, RegionId, ValueId};

use crate::Options;
use crate::graph::{BlockId, Graph, NodeId, Op};
use crate::program::{CellId, ClassId, Exchange, Instruction, Port, Program};

struct Planner {
    graph: Graph,
    live: SecondaryMap<NodeId, bool>,
    captures: SecondaryMap<BlockId, Vec<NodeId>>,
    program: Program,
    cells: SecondaryMap<NodeId, Option<CellId>>,
    classes: FxHashMap<(usize, usize), ClassId>,
    /// Free places in the arena, by size.
    spare_places: FxHashMap<usize, Vec<usize>>,
    /// The state of the loops being planned.
    state_cells: FxHashSet<CellId>,
    /// How many loops are being planned.
    depth: usize,
}

/// What a block must release, and when.
struct Scope {
    owned: FxHashSet<NodeId>,
    /// The last step that reads each node.
    last_use: FxHashMap<NodeId, usize>,
    step: usize,
    /// What the current step has defined.
    defined: Vec<NodeId>,
}

impl Scope {
    /// Whether this block owns the node's cell, and nothing after the current step reads it.
    fn ends(&self, node: NodeId) -> bool {
        self.owned.contains(&node) && self.last_use.get(&node).is_none_or(|&last| last <= self.step)
    }

    /// If so, releasing the cell becomes the caller's job.
    fn take_if_ending(&mut self, node: NodeId) -> bool {
        self.ends(node) && self.owned.remove(&node)
    }
}

/// Takes a graph that has been through [`prune`], and what that found to be live.
pub fn plan(
    graph: Graph,
    live: SecondaryMap<NodeId, bool>,
    module: Arc<Module>,
    region: RegionId,
    options: &Options,
) -> Program {
    let program = Program {
        module: module.clone(),
        options: options.clone(),
        code: Vec::new(),
        cells: PrimaryMap::new(),
        loops: PrimaryMap::new(),
        parameters: Vec::new(),
        classes: PrimaryMap::new(),
        arena_constants: Vec::new(),
        slot_constants: Vec::new(),
        arena_bytes: 0,
        slots: PrimaryMap::new(),
        residents: EntitySet::new(),
        rings: 0,
        evaluated_ops_in_loops: 0,
    };
    let mut planner = Planner {
        captures: prune::captures(&graph),
        graph,
        live,
        program,
        cells: SecondaryMap::new(),
        classes: FxHashMap::default(),
        spare_places: FxHashMap::default(),
        state_cells: FxHashSet::default(),
        depth: 0,
    };
    planner.entry(&module, region);
    planner.program.residents = residents::residents(&planner.program);
    planner.program
}

fn dims_of<'m>(module: &'m Module, values: &[ValueId]) -> Vec<&'m [usize]> {
    values.iter().map(|&value| module.ty(value).dims().unwrap_or_default()).collect()
}

impl Planner {
    fn emit(&mut self, instruction: Instruction) {
        self.program.code.push(instruction);
    }

    fn define(&mut self, node: NodeId, cell: CellId, scope: &mut Scope) {
        self.cells[node] = Some(cell);
        scope.owned.insert(node);
        scope.defined.push(node);
    }

    fn entry(&mut self, module: &Module, region: RegionId) {
        let parameters = self.graph.blocks[BlockId::ENTRY].parameters.clone();
        let values = [&module[region].arguments[..], &module.captures(&[region])].concat();
        for (&node, dims) in parameters.iter().zip(dims_of(module, &values)) {
            let cell = self.new_cell(self.graph[node].ty);
            self.cells[node] = Some(cell);
            let port = self.port(cell, dims, false);
            self.program.parameters.push(port);
        }
        // The parameters are written before the first instruction that can be in a loop.
        self.emit(Instruction::Jump(1));
        let mut scope = self.block(BlockId::ENTRY, &parameters);
        let results = self.graph.blocks[BlockId::ENTRY].results.clone();
        let ports = self.exports(&results, &dims_of(module, &module[region].results), &mut scope);
        self.emit(Instruction::Return(ports));
    }

    /// The nodes with cells that stand behind these.
    fn sources(&self, nodes: &[NodeId], found: &mut Vec<NodeId>) {
        for &node in nodes {
            match self.graph[node].op {
                Op::View(_) => found.extend(&self.graph[node].arguments),
                _ => found.push(node),
            }
        }
    }

    /// What a node's blocks read from outside.
    fn captured(&self, node: NodeId) -> Vec<NodeId> {
        let mut found = Vec::new();
        self.graph.inner_blocks(node).into_iter().for_each(|block| self.sources(&self.captures[block], &mut found));
        found
    }

    /// Plans a block that takes over the cells of `given`. The scope that it returns owns only results.
    fn block(&mut self, block: BlockId, given: &[NodeId]) -> Scope {
        let steps = fuse::fuse(&mut self.graph, block, &self.captures);
        let mut last_use = FxHashMap::default();
        let mut reads = Vec::with_capacity(steps.len());
        for (index, step) in steps.iter().enumerate() {
            let mut read = self.captured(step[0].node);
            step.iter().for_each(|member| self.sources(&self.graph[member.node].arguments, &mut read));
            last_use.extend(read.iter().map(|&node| (node, index + 1)));
            reads.push(read);
        }
        last_use.extend(self.graph.blocks[block].results.iter().map(|&node| (node, steps.len() + 1)));

        let mut scope = Scope { owned: given.iter().copied().collect(), last_use, step: 0, defined: given.to_vec() };
        self.finish_step(&[], &mut scope);
        for (step, read) in steps.iter().zip(reads) {
            let id = step[0].node;
            match self.graph[id].op.clone() {
                Op::Special(special) => self.special(id, *special, &mut scope),
                Op::Loop { condition, body } => self.while_loop(id, condition, body, &mut scope),
                Op::Branch(blocks) => self.branch(id, &blocks, &mut scope),
                Op::Tick(picoseconds) => self.emit(Instruction::Tick(picoseconds)),
                Op::Request(op) => self.exchange(id, op, None, Instruction::Request, &mut scope),
                Op::Retype(op, dims) => self.exchange(id, op, Some(&dims), Instruction::Retype, &mut scope),
                Op::Evaluate(op) => {
                    let counts = self.depth > 0 && !is_library_call(&self.program.module[op].kind);
                    self.program.evaluated_ops_in_loops += usize::from(counts);
                    self.exchange(id, op, None, Instruction::Evaluate, &mut scope);
                }
                Op::Index | Op::Apply(_) | Op::Reduce(_) | Op::Write(_) => self.map(step, &mut scope),
                op @ (Op::Parameter | Op::Result | Op::Scalar(_) | Op::Table(_) | Op::View(_)) => {
                    unreachable!("{op} takes no step")
                }
            }
            self.finish_step(&read, &mut scope);
        }
        scope
    }

    fn finish_step(&mut self, read: &[NodeId], scope: &mut Scope) {
        for node in std::mem::take(&mut scope.defined).into_iter().chain(read.iter().copied()) {
            if scope.take_if_ending(node) {
                let cell = self.cell(node);
                self.release(cell);
            }
        }
        scope.step += 1;
    }

    /// Ports for values that leave. A slot that is not needed again is emptied by the last port that names it.
    fn exports(&mut self, nodes: &[NodeId], dims: &[&[usize]], scope: &mut Scope) -> Vec<Port> {
        let port = |(&node, dims): (&NodeId, &&[usize])| {
            let cell = self.cell(node);
            let is_last = self.slot(cell).is_some() && scope.take_if_ending(node);
            self.port(cell, dims, is_last)
        };
        let mut ports: Vec<_> = nodes.iter().zip(dims).rev().map(port).collect();
        ports.reverse();
        ports
    }

    /// With `shape`, the exchange has one input and one output of that shape, and not those of its op.
    fn exchange(
        &mut self,
        id: NodeId,
        op: OpId,
        shape: Option<&[usize]>,
        instruction: fn(Box<Exchange>) -> Instruction,
        scope: &mut Scope,
    ) {
        let module = self.program.module.clone();
        let dims = |values: &[ValueId]| shape.map_or_else(|| dims_of(&module, values), |shape| vec![shape]);
        let inputs = self.exports(&self.graph[id].arguments.clone(), &dims(&module.inputs(op)), scope);
        let mut outputs = Vec::new();
        for (result, dims) in self.graph.results(id).zip(dims(&module[op].results)) {
            let cell = self.new_cell(self.graph[result].ty);
            self.define(result, cell, scope);
            outputs.push(self.port(cell, dims, false));
        }
        self.emit(instruction(Box::new(Exchange { op, inputs, outputs, depth: self.depth })));
    }
}
