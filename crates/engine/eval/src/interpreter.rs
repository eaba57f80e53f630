//! Runs a plan with an explicit stack, so that it can stop at any op and go on later.

use std::sync::Arc;

use tandem_ir::{Diagnostic, Module, OpId, RegionId, Result, Tensor, limits};

use crate::ops::apply_leaf;
use crate::plan::{Action, Plan, Use, require_runnable_from};
use crate::{Frame, Routine, Step};

/// Work between pauses, counted and not timed so that runs repeat exactly. An op costs 1, and 1 more for each
/// `BYTES_PER_FUEL` that it reads.
const FUEL: usize = 3000;
const BYTES_PER_FUEL: usize = 256;

/// A region of a module that has been through `to_core`, ready for the plain evaluator.
pub fn routine(module: Arc<Module>, region: RegionId) -> Result<Arc<dyn Routine>> {
    require_runnable_from(&module, vec![region])?;
    let plan = Plan::of_region(&module, region, &module.captures(&[region]))?;
    Ok(Arc::new(Planned { module, plan }))
}

/// Runs a region that captures nothing and holds no request. It may overwrite an argument that nobody else holds.
pub fn run_region(module: &Module, region: RegionId, arguments: Vec<Tensor>) -> Result<Vec<Tensor>> {
    run_to_end(module, &Plan::of_region(module, region, &[])?, arguments)
}

/// Runs a plan that must hold no request.
pub(crate) fn run_to_end(module: &Module, plan: &Plan, mut values: Vec<Tensor>) -> Result<Vec<Tensor>> {
    let mut stack = Stack::default();
    loop {
        match stack.resume(module, plan, &mut values)? {
            Step::Done => return Ok(values),
            Step::Paused => {}
            Step::Request(op) => {
                let message = format!("{} cannot run inside an op's computation", module[op].kind.name());
                return Err(Diagnostic::unsupported(message).at(module.place(op)));
            }
        }
    }
}

struct Planned {
    module: Arc<Module>,
    plan: Plan,
}

impl Routine for Planned {
    fn frame(self: Arc<Self>) -> Box<dyn Frame> {
        Box::new(Execution { routine: self, stack: Stack::default() })
    }

    fn evaluated_ops_in_loops(&self) -> usize {
        self.plan.evaluated_ops_in_loops(&self.module)
    }
}

struct Execution {
    routine: Arc<Planned>,
    stack: Stack,
}

impl Frame for Execution {
    fn resume(&mut self, values: &mut Vec<Tensor>) -> Result<Step> {
        self.stack.resume(&self.routine.module, &self.routine.plan, values)
    }

    fn iterations(&self) -> &[u64] {
        &self.stack.iterations
    }

    fn trips(&self) -> u64 {
        self.stack.trips
    }

    fn take_picoseconds(&mut self) -> u64 {
        std::mem::take(&mut self.stack.picoseconds)
    }
}

/// A block that is running.
struct Activation {
    block: usize,
    /// The instruction that is running, or else the next.
    at: usize,
    /// Where its slots start.
    base: usize,
    /// While it runs a loop: the state and then the captures during the condition, the captures alone during the body.
    held: Vec<Tensor>,
}

#[derive(Default)]
struct Stack {
    activations: Vec<Activation>,
    slots: Vec<Option<Tensor>>,
    awaits_results: bool,
    iterations: Vec<u64>,
    trips: u64,
    picoseconds: u64,
}

impl Stack {
    /// `values` carries tensors from each step to the next.
    fn resume(&mut self, module: &Module, plan: &Plan, values: &mut Vec<Tensor>) -> Result<Step> {
        if self.activations.is_empty() {
            self.enter(plan, 0, values);
        } else if std::mem::take(&mut self.awaits_results) {
            self.complete(plan, values);
        }
        let mut fuel = FUEL;
        while fuel > 0 {
            fuel -= 1;
            let &mut Activation { block, at, .. } = self.top();
            let Some(instruction) = plan.blocks[block].instructions.get(at) else {
                self.read(&plan.blocks[block].results, values);
                if self.leave(module, plan, values)? {
                    return Ok(Step::Done);
                }
                continue;
            };
            self.read(&instruction.inputs, values);
            match &instruction.action {
                Action::Compute => {
                    fuel = fuel.saturating_sub(values.iter().map(|value| value.bytes().len() / BYTES_PER_FUEL).sum());
                    *values = apply_leaf(module, instruction.op, std::mem::take(values))?;
                    self.complete(plan, values);
                }
                Action::Request => {
                    self.awaits_results = true;
                    return Ok(Step::Request(instruction.op));
                }
                Action::Tick(picoseconds) => {
                    self.picoseconds = self.picoseconds.saturating_add(*picoseconds);
                    self.complete(plan, values);
                }
                Action::Enter(_) if self.activations.len() > 2 * limits::NESTING => {
                    let message = format!("calls nest more than {} deep", limits::NESTING);
                    return Err(Diagnostic::limit(message).at(module.place(instruction.op)));
                }
                Action::Enter(inner) => self.enter(plan, *inner, values),
                Action::If(branches) => {
                    let pred = selector(module, instruction.op, &values.remove(0))?;
                    self.enter(plan, branches[usize::from(pred == 0)], values);
                }
                Action::Case(branches) => {
                    let index = usize::try_from(selector(module, instruction.op, &values.remove(0))?);
                    self.enter(plan, branches[index.unwrap_or(usize::MAX).min(branches.len() - 1)], values);
                }
                Action::While { condition, .. } => {
                    self.iterations.push(0);
                    self.top().held.clone_from(values);
                    self.enter(plan, *condition, values);
                }
            }
        }
        Ok(Step::Paused)
    }

    fn top(&mut self) -> &mut Activation {
        self.activations.last_mut().expect("a block is running")
    }

    fn read(&mut self, uses: &[Use], values: &mut Vec<Tensor>) {
        let base = self.top().base;
        values.extend(uses.iter().map(|&Use { slot, is_last }| {
            let slot = &mut self.slots[base + slot];
            if is_last { slot.take() } else { slot.clone() }.expect("a value is defined before it is used")
        }));
    }

    fn write(&mut self, slots: &[Option<usize>], values: &mut Vec<Tensor>) {
        let base = self.top().base;
        for (slot, value) in slots.iter().zip(values.drain(..)) {
            if let Some(slot) = slot {
                self.slots[base + slot] = Some(value);
            }
        }
    }

    fn enter(&mut self, plan: &Plan, block: usize, values: &mut Vec<Tensor>) {
        let base = self.slots.len();
        self.slots.resize(base + plan.blocks[block].slots, None);
        self.activations.push(Activation { block, at: 0, base, held: Vec::new() });
        self.write(&plan.blocks[block].parameters, values);
    }

    /// Ends the running instruction with these results.
    fn complete(&mut self, plan: &Plan, values: &mut Vec<Tensor>) {
        let top = self.top();
        let outputs = &plan.blocks[top.block].instructions[top.at].outputs;
        top.at += 1;
        self.write(outputs, values);
    }

    /// Hands a block's results to the op that entered it. True if there is none.
    fn leave(&mut self, module: &Module, plan: &Plan, values: &mut Vec<Tensor>) -> Result<bool> {
        let &mut Activation { block: finished, base, .. } = self.top();
        self.activations.pop();
        self.slots.truncate(base);
        let Some(caller) = self.activations.last_mut() else { return Ok(true) };
        let instruction = &plan.blocks[caller.block].instructions[caller.at];
        let state = instruction.outputs.len();
        match instruction.action {
            Action::While { condition, body } if finished == condition => {
                let goes_on = selector(module, instruction.op, &values[0])? != 0;
                values.clear();
                values.extend(caller.held.drain(..state));
                if goes_on {
                    values.extend_from_slice(&caller.held);
                    self.enter(plan, body, values);
                } else {
                    caller.held.clear();
                    self.iterations.pop();
                    self.complete(plan, values);
                }
            }
            Action::While { condition, .. } => {
                values.append(&mut caller.held);
                caller.held.clone_from(values);
                self.trips += 1;
                *self.iterations.last_mut().expect("the loop counts its trips") += 1;
                self.enter(plan, condition, values);
            }
            _ => self.complete(plan, values),
        }
        Ok(false)
    }
}

/// The value of a predicate or a branch index.
fn selector(module: &Module, op: OpId, tensor: &Tensor) -> Result<i128> {
    if tensor.len() != 1 {
        let message = format!("expected a scalar to choose the path, found shape {:?}", tensor.shape());
        return Err(Diagnostic::failed(message).at(module.place(op)));
    }
    Ok(tensor.integer(0))
}
