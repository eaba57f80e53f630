//! Loops, branches and replicas. The variables that one of them writes become its state or its results.

use tandem_ir::{ElementType, OpId, OpKind, RegionId, Result, Type, ValueId, Values};

use super::Walker;
use super::value::{Passage, Tree, Value};
use crate::emit::Val;
use crate::tf::{self, Site, invalid};

/// What a loop is taken to change, until a walk over it proves that right.
#[derive(Clone)]
pub(super) struct State {
    /// The positions among the loop's own state; the rest is handed back as it came.
    positions: Vec<usize>,
    variables: Vec<usize>,
    passage: Passage,
    /// The condition writes variables, so it runs before the loop and at the end of the body, and its answer is state.
    rotated: bool,
}

impl<'a> Walker<'a> {
    /// Writes a copy of a control-flow op.
    fn like(&self, op: OpId, operands: &[ValueId], types: Vec<Type>, regions: &[RegionId]) -> Values {
        self.out.push(self.old[op].kind.clone(), operands, types, regions)
    }

    fn conditionally<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.conditional, true);
        let result = walk(self);
        self.conditional = outer;
        result
    }

    pub(super) fn changed_since(&self, before: &[Value]) -> Vec<usize> {
        (0..before.len()).filter(|&index| self.variables[index] != before[index]).collect()
    }

    pub(super) fn read_all(&self, variables: &[usize]) -> Vec<Value> {
        variables.iter().map(|&index| self.variables[index].clone()).collect()
    }

    /// Takes the new values of `variables` from the end of `values`.
    pub(super) fn write_all(&mut self, variables: &[usize], values: &mut Vec<Value>) {
        for (&index, value) in variables.iter().zip(values.drain(values.len() - variables.len()..)) {
            self.variables[index] = value;
        }
    }

    fn truth(&self, value: &Value) -> Result<Val<'a>> {
        let boolean = Type::tensor(ElementType::Bool, &[]);
        if *value == Tree::Unreached {
            return Ok(self.out.zeros_of(&boolean));
        }
        Ok(tf::builtin("ToBool").apply(self.out, &Site::giving(vec![boolean]), &[self.tensor(value)?])?[0])
    }

    /// `If`, `Case`, and `Cluster` as a choice among one.
    pub(super) fn choose(&mut self, op: OpId, operands: &[Value]) -> Result<Vec<Value>> {
        let (out, old) = (self.out, &self.old[op]);
        let selector = match (&old.kind, operands, old.regions.len()) {
            (OpKind::If, [predicate], 2) => Some(self.truth(predicate)?),
            (OpKind::Case, [index], 1..) => Some(self.tensor(index)?.retyped(&Type::tensor(ElementType::I32, &[]))),
            (OpKind::Cluster { .. }, [], 1) => None,
            _ => return invalid("expected a selector and a region for each branch"),
        };
        if let Some(known) = selector.and_then(Val::known) {
            let index = if old.kind == OpKind::If { usize::from(known == 0) } else { known as usize };
            return self.region(old.regions[index.min(old.regions.len() - 1)], Vec::new());
        }
        let (before, mut written) = (self.variables.clone(), Vec::new());
        let (mut regions, mut ends) = (Vec::new(), Vec::new());
        for &branch in &old.regions {
            let region = out.new_region();
            let walk = |walker: &mut Self| out.within(region, || walker.region(branch, Vec::new()));
            let results = if selector.is_some() { self.conditionally(walk) } else { walk(self) }?;
            written.extend(self.changed_since(&before));
            regions.push(region);
            ends.push((results, std::mem::replace(&mut self.variables, before.clone())));
        }
        written.sort_unstable();
        written.dedup();
        let with_variables = |(results, variables): (Vec<Value>, Vec<Value>)| {
            results.into_iter().chain(written.iter().map(|&index| variables[index].clone())).collect()
        };
        let ends: Vec<Vec<Value>> = ends.into_iter().map(with_variables).collect();
        let passage = Passage::common(out, ends.iter())?;
        regions.iter().zip(&ends).try_for_each(|(&region, end)| passage.leave(out, region, end))?;
        let selector = selector.map(|selector| selector.id);
        let mut results = passage.unpack(out, self.like(op, selector.as_slice(), passage.types(), &regions));
        self.write_all(&written, &mut results);
        Ok(results)
    }

    /// Walks a loop again and again, assuming less each time, until its body gives back what it was assumed to take.
    pub(super) fn repeat(&mut self, op: OpId, initial: Vec<Value>) -> Result<Vec<Value>> {
        let (out, old) = (self.out, self.old);
        let &[test, body] = &old[op].regions[..] else { return invalid("expected a condition and a body") };
        if old[body].arguments.len() != initial.len() || old[body].results.len() != initial.len() {
            return invalid(format!("expected a body that takes and gives {} values", initial.len()));
        }
        let positions = (0..initial.len()).filter(|&at| old[body].results[at] != old[body].arguments[at]).collect();
        let mut state = State { positions, variables: Vec::new(), passage: Passage(Vec::new()), rotated: false };
        self.assume(op, &initial, &mut state);
        let mut first_answer = None;
        let regions = loop {
            let before = self.variables.clone();
            let regions = self.conditionally(|walker| walker.attempt([test, body], &initial, &mut state))?;
            self.variables = before;
            if state.rotated && first_answer.is_none() {
                first_answer = Some(self.test(test, initial.clone())?.id);
                self.assume(op, &initial, &mut state);
            } else if let Some(regions) = regions {
                break regions;
            } else {
                self.corrected_loops.insert(op, state.clone());
            }
        };
        let mut operands = state.passage.pack(out, &self.carried(&state, &initial))?;
        operands.extend(first_answer);
        let types = out.module().types(&operands);
        let results = state.passage.unpack(out, self.like(op, &operands, types, &regions));
        Ok(self.restore(&state, &initial, results))
    }

    /// Starts from what an earlier walk found. Otherwise the work would double with each loop around this one.
    fn assume(&self, op: OpId, initial: &[Value], state: &mut State) {
        let in_scope = |earlier: &&State| earlier.variables.iter().all(|&index| index < self.variables.len());
        let earlier = self.corrected_loops.get(&op).filter(in_scope);
        state.variables = earlier.map_or(Vec::new(), |earlier| earlier.variables.clone());
        let fresh = Passage(self.carried(state, initial).iter().map(|value| self.loop_layout(value)).collect());
        state.passage = earlier.and_then(|earlier| fresh.join(&earlier.passage).ok()).unwrap_or(fresh);
    }

    /// A tensor in a loop's state is sure to change, whereas the length of a list often does not.
    fn loop_layout(&self, value: &Value) -> super::value::Layout {
        let layout = value.layout(self.out);
        if matches!(layout, Tree::Tensor(_)) { layout.without_constants() } else { layout }
    }

    fn carried(&self, state: &State, values: &[Value]) -> Vec<Value> {
        state.positions.iter().map(|&at| values[at].clone()).chain(self.read_all(&state.variables)).collect()
    }

    /// The opposite of [`Walker::carried`].
    fn restore(&mut self, state: &State, initial: &[Value], mut carried: Vec<Value>) -> Vec<Value> {
        self.write_all(&state.variables, &mut carried);
        let mut values = initial.to_vec();
        state.positions.iter().zip(carried).for_each(|(&at, value)| values[at] = value);
        values
    }

    fn test(&mut self, test: RegionId, arguments: Vec<Value>) -> Result<Val<'a>> {
        match &self.region(test, arguments)?[..] {
            [answer] => self.truth(answer),
            _ => invalid("expected a condition with one result"),
        }
    }

    /// The loop's two regions, or nothing if `state` assumed too much and has been corrected.
    fn attempt(&mut self, old: [RegionId; 2], initial: &[Value], state: &mut State) -> Result<Option<[RegionId; 2]>> {
        let (out, outside) = (self.out, self.variables.clone());
        let ([test, body], boolean) = ([out.new_region(), out.new_region()], Type::tensor(ElementType::Bool, &[]));

        let arguments = self.restore(state, initial, out.within(test, || state.passage.enter(out, test)));
        let before = self.variables.clone();
        let answer = if state.rotated {
            out.argument(test, boolean.clone())
        } else {
            out.within(test, || self.test(old[0], arguments))?
        };
        out.module_mut()[test].results = vec![answer.id];
        if self.variables != before {
            state.rotated = true;
            return Ok(None);
        }

        let arguments = self.restore(state, initial, out.within(body, || state.passage.enter(out, body)));
        let results = out.within(body, || self.region(old[1], arguments))?;
        let answer = state.rotated.then(|| out.within(body, || self.test(old[0], results.clone()))).transpose()?;
        let assumed = state.passage.clone();
        for index in self.changed_since(&outside) {
            if !state.variables.contains(&index) {
                state.variables.push(index);
                state.passage.0.push(self.loop_layout(&outside[index]));
            }
        }
        let carried = self.carried(state, &results);
        state.passage = state.passage.join(&Passage::of(out, &carried))?;
        if state.passage != assumed {
            return Ok(None);
        }
        state.passage.leave(out, body, &carried)?;
        if let Some(answer) = answer {
            out.argument(body, boolean);
            out.module_mut()[body].results.push(answer.id);
        }
        Ok(Some([test, body]))
    }

    /// The region is written once, for what all replicas have in common.
    pub(super) fn replicate(&mut self, op: OpId, replicas: usize, operands: &[Value]) -> Result<Vec<Value>> {
        let (out, shared) = (self.out, self.variables.len());
        let (&[old], 1..) = (&self.old[op].regions[..], replicas) else {
            return invalid("expected replicas and a region");
        };
        if !operands.len().is_multiple_of(replicas) {
            return invalid(format!("expected operands for each of {replicas} replicas"));
        }
        // An argument that is another variable in each replica gets a variable of its own inside.
        let groups: Vec<_> = operands.chunks(replicas).collect();
        let is_mirrored =
            |group: &[Value]| matches!(group[0], Tree::Variable(_)) && group.iter().any(|v| *v != group[0]);
        let input = |group: &[Value], replica: usize| match group[replica] {
            Tree::Variable(index) if is_mirrored(group) => self.variables[index].clone(),
            Tree::Handle(_) => group[0].clone(),
            ref other => other.clone(),
        };
        let inputs: Vec<Vec<_>> =
            (0..replicas).map(|at| groups.iter().map(|group| input(group, at)).collect()).collect();
        let (entry, region) = (Passage::common(out, inputs.iter())?, out.new_region());
        let packed = inputs.iter().map(|values| entry.pack(out, values)).collect::<Result<Vec<_>>>()?;
        let operands: Vec<_> = (0..packed[0].len()).flat_map(|at| packed.iter().map(move |each| each[at])).collect();

        let (mut arguments, mut mirrored) = (out.within(region, || entry.enter(out, region)), Vec::new());
        for (argument, group) in arguments.iter_mut().zip(&groups).filter(|(_, group)| is_mirrored(group)) {
            self.variables.push(std::mem::replace(argument, Tree::Variable(self.variables.len())));
            mirrored.push(group);
        }
        let (before, outer) = (self.variables.clone(), std::mem::replace(&mut self.replicas, replicas));
        let results = out.within(region, || self.region(old, arguments));
        self.replicas = outer;
        let written = self.changed_since(&before);
        let results = [results?, self.read_all(&written)].concat();
        let exit = Passage::of(out, &results);
        exit.leave(out, region, &results)?;
        self.variables.truncate(shared);

        let types = exit.types().into_iter().flat_map(|ty| vec![ty; replicas]).collect();
        let packed = self.like(op, &operands, types, &[region]);
        let target = |replica: usize, index: usize| match index.checked_sub(shared).map(|own| &mirrored[own][replica]) {
            Some(&Tree::Variable(outer)) => Ok(outer),
            Some(_) => invalid("expected a variable for each replica"),
            // Every replica writes a common variable, and the last one's value stays.
            None => Ok(index),
        };
        let targets = (0..replicas).map(|replica| written.iter().map(|&index| target(replica, index)).collect());
        let (targets, mut outputs) = (targets.collect::<Result<Vec<Vec<_>>>>()?, Vec::new());
        for (replica, targets) in targets.iter().enumerate() {
            let mut values = exit.unpack(out, packed.iter().copied().skip(replica).step_by(replicas));
            self.write_all(targets, &mut values);
            outputs.push(values);
        }
        Ok((0..outputs[0].len()).flat_map(|at| outputs.iter().map(move |values| values[at].clone())).collect())
    }
}
