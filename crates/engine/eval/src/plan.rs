//! Regions as blocks of instructions on numbered slots, each value released at its last use.

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{Diagnostic, Module, OpId, OpKind, RegionId, Result, ValueId};

use crate::{is_library_call, is_request};

/// A read of a slot.
#[derive(Clone, Copy)]
pub(crate) struct Use {
    pub(crate) slot: usize,
    pub(crate) is_last: bool,
}

/// Blocks are named by their index in the plan. Each gets all the op's inputs, less the operand that chooses a branch.
pub(crate) enum Action {
    Compute,
    Request,
    Tick(u64),
    Enter(usize),
    /// The first block if the first input is true, else the second.
    If([usize; 2]),
    Case(Vec<usize>),
    While {
        condition: usize,
        body: usize,
    },
}

pub(crate) struct Instruction {
    pub(crate) op: OpId,
    pub(crate) action: Action,
    pub(crate) inputs: Vec<Use>,
    /// None for a result that nobody reads.
    pub(crate) outputs: Vec<Option<usize>>,
}

/// A region that captures nothing: what it reads from outside comes in as parameters.
#[derive(Default)]
pub(crate) struct Block {
    pub(crate) slots: usize,
    pub(crate) parameters: Vec<Option<usize>>,
    pub(crate) instructions: Vec<Instruction>,
    pub(crate) results: Vec<Use>,
}

/// The first block is the entry.
pub(crate) struct Plan {
    pub(crate) blocks: Vec<Block>,
}

/// Whether the op runs other ops in its place.
pub(crate) fn is_structural(kind: &OpKind) -> bool {
    kind.callee().is_some() || (kind.is_control_flow() && !is_request(kind))
}

impl Plan {
    /// Takes the region's arguments, then `captured`.
    pub(crate) fn of_region(module: &Module, region: RegionId, captured: &[ValueId]) -> Result<Self> {
        let region = &module[region];
        Planner::new(module).finish(&[&region.arguments, captured].concat(), &region.ops, &region.results)
    }

    /// Takes the op's inputs.
    pub(crate) fn of_op(module: &Module, op: OpId) -> Result<Self> {
        Planner::new(module).finish(&module.inputs(op), &[op], &module[op].results)
    }

    pub(crate) fn evaluated_ops_in_loops(&self, module: &Module) -> usize {
        let (mut pending, mut seen, mut count) = (vec![(0, false)], FxHashSet::default(), 0);
        while let Some((block, in_loop)) = pending.pop() {
            if !seen.insert((block, in_loop)) {
                continue;
            }
            for Instruction { op, action, .. } in &self.blocks[block].instructions {
                match action {
                    Action::Compute => count += usize::from(in_loop && !is_library_call(&module[*op].kind)),
                    Action::Request | Action::Tick(_) => {}
                    Action::Enter(inner) => pending.push((*inner, in_loop)),
                    Action::If(branches) => pending.extend(branches.map(|inner| (inner, in_loop))),
                    Action::Case(branches) => pending.extend(branches.iter().map(|&inner| (inner, in_loop))),
                    Action::While { condition, body } => pending.extend([(*condition, true), (*body, true)]),
                }
            }
        }
        count
    }
}

struct Planner<'m> {
    module: &'m Module,
    /// The regions of the blocks after the first, each with what it is given beyond its arguments.
    regions: Vec<(RegionId, Vec<ValueId>)>,
    numbers: FxHashMap<RegionId, usize>,
}

impl<'m> Planner<'m> {
    fn new(module: &'m Module) -> Self {
        Self { module, regions: Vec::new(), numbers: FxHashMap::default() }
    }

    fn finish(mut self, parameters: &[ValueId], ops: &[OpId], results: &[ValueId]) -> Result<Plan> {
        let mut blocks = vec![self.block(parameters, ops, results)?];
        while let Some((region, captured)) = self.regions.get(blocks.len() - 1) {
            let region = &self.module[*region];
            let parameters = [&region.arguments[..], captured].concat();
            blocks.push(self.block(&parameters, &region.ops, &region.results)?);
        }
        Ok(Plan { blocks })
    }

    fn number(&mut self, region: RegionId, captured: &[ValueId]) -> usize {
        *self.numbers.entry(region).or_insert_with(|| {
            self.regions.push((region, captured.to_vec()));
            self.regions.len()
        })
    }

    /// Works backwards, so that the first sight of a value is its last use.
    fn block(&mut self, parameters: &[ValueId], ops: &[OpId], results: &[ValueId]) -> Result<Block> {
        fn read(slots: &mut FxHashMap<ValueId, usize>, values: &[ValueId]) -> Vec<Use> {
            let uses = values.iter().rev().map(|&value| {
                let fresh = slots.len();
                let slot = *slots.entry(value).or_insert(fresh);
                Use { slot, is_last: slot == fresh }
            });
            let mut uses: Vec<Use> = uses.collect();
            uses.reverse();
            uses
        }
        let written = |slots: &FxHashMap<_, _>, values: &[ValueId]| {
            values.iter().map(|value| slots.get(value).copied()).collect()
        };
        let (mut slots, mut instructions) = (FxHashMap::default(), Vec::with_capacity(ops.len()));
        let results = read(&mut slots, results);
        for &op in ops.iter().rev() {
            let (inputs, outputs) = (self.module.inputs(op), written(&slots, &self.module[op].results));
            let action = self.action(op, &inputs[self.module[op].operands.len()..])?;
            instructions.push(Instruction { op, action, inputs: read(&mut slots, &inputs), outputs });
        }
        instructions.reverse();
        Ok(Block { slots: slots.len(), parameters: written(&slots, parameters), instructions, results })
    }

    fn action(&mut self, id: OpId, captured: &[ValueId]) -> Result<Action> {
        let (module, op) = (self.module, &self.module[id]);
        if let Some(callee) = op.kind.callee() {
            let missing = || Diagnostic::invalid(format!("there is no function @{callee}")).at(module.place(id));
            return Ok(Action::Enter(self.number(module.function(callee).ok_or_else(missing)?.body, &[])));
        }
        let mut block = |index: usize| self.number(op.regions[index], captured);
        Ok(match op.kind {
            OpKind::While => Action::While { condition: block(0), body: block(1) },
            OpKind::If => Action::If([block(0), block(1)]),
            OpKind::Case => Action::Case((0..op.regions.len()).map(block).collect()),
            OpKind::Cluster { .. } => Action::Enter(block(0)),
            OpKind::Tick { picoseconds } => Action::Tick(picoseconds),
            _ if is_request(&op.kind) => Action::Request,
            _ => Action::Compute,
        })
    }
}

/// Reports, all at once, the ops of a module that nothing can run. Functions that its public ones never call are skipped.
pub fn require_runnable(module: &Module) -> Result<()> {
    let public = module.functions().iter().filter(|function| function.public).chain(module.entry().ok());
    require_runnable_from(module, public.map(|function| function.body).collect())
}

pub(crate) fn require_runnable_from(module: &Module, mut pending: Vec<RegionId>) -> Result<()> {
    const SHOWN: usize = 10;
    let (mut seen, mut unknown) = (FxHashSet::default(), Vec::new());
    while let Some(region) = pending.pop() {
        if seen.insert(region) {
            module.walk(region, &mut |op| match &module[op].kind {
                OpKind::Opaque(_) => unknown.push(op),
                kind => pending.extend(kind.callee().and_then(|name| module.function(name)).map(|callee| callee.body)),
            });
        }
    }
    unknown.sort_by_key(|&op| module[op].location.offset);
    let mut named = FxHashSet::default();
    unknown.retain(|&op| named.insert(module[op].kind.name()));
    if unknown.is_empty() {
        return Ok(());
    }
    let names: Vec<&str> = unknown.iter().map(|&op| module[op].kind.name()).collect();
    let error = Diagnostic::unsupported(format!("tandem cannot run {}", names.join(", "))).help(
        "`tandem split` accepts such ops; to run the program, write them with StableHLO ops, \
         or as custom calls and register a function under each name",
    );
    Err(unknown.iter().take(SHOWN).fold(error, |error, &op| error.label(module.place(op), "unknown op")))
}
