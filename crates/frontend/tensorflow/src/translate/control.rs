//! Loops, branches and calls, in their functional and their region forms.

use smallvec::SmallVec;
use tandem_ir::{Attribute, ElementType, OpId, OpKind, RegionId, Result, ValueId, Values};

use super::Translator;
use crate::dialect::{self, INITIALIZER};
use crate::growth;

impl Translator<'_> {
    /// State that the body hands back unchanged, as it does every captured value, is read from outside instead.
    pub(super) fn while_loop(&mut self, id: OpId) -> Result<()> {
        let source = self.source;
        dialect::require_known_attributes(source, id)?;
        let (cond, body) = match source[id].regions[..] {
            [] => (self.callee(id, "cond")?.body, self.callee(id, "body")?.body),
            [cond, body] => (cond, body),
            _ => return Err(self.invalid(id, "needs a condition and a body")),
        };
        let initial = self.all(&source[id].operands)?;
        for declared in [&source[cond].arguments[..], &source[body].arguments, &source[id].results] {
            self.require_fit(id, "state", &initial, declared, false)?;
        }
        let (op, types) = (self.push(id, OpKind::While, &[], [], &[]), source.types(&source[body].arguments));
        let cond = self.region(types.clone(), |this, state| match this.inline(cond, state)?.split_first() {
            Some((&test, passed)) if passed.is_empty() || passed == state => {
                Ok(Values::from_slice(&[this.predicate(id, test)]))
            }
            Some(_) => Err(this
                .unsupported(id, "has a condition that changes the loop's state")
                .help("compute the new state in the body")),
            None => Err(this.invalid(id, "has a condition without a result")),
        })?;
        let body = self.region(types, |this, state| this.inline(body, state))?;
        self.require_fit(id, "results in its body", &self.module[body].results, &source[id].results, false)?;

        let (next, state) = (&self.module[body].results, &self.module[body].arguments);
        let changes: SmallVec<[bool; 16]> = next.iter().zip(state).map(|(next, state)| next != state).collect();
        let changing =
            |values: &[_]| -> Values { values.iter().zip(&changes).filter(|x| *x.1).map(|x| *x.0).collect() };
        if changes.contains(&false) {
            for region in [cond, body] {
                let state = std::mem::take(&mut self.module[region].arguments);
                self.unchanging.extend((0..state.len()).filter(|&at| !changes[at]).map(|at| (state[at], initial[at])));
                self.module.set_arguments(region, changing(&state).into_vec());
            }
            self.module[body].results = changing(&self.module[body].results).into_vec();
            self.bind(&source[id].results, &initial);
        }
        self.module[op].operands = changing(&initial);
        self.complete(op, &[cond, body], &changing(&source[id].results));
        let mut declared = changing(&source[id].operands).into_iter().zip(&self.module[body].arguments);
        let grows = declared.any(|(first, &state)| growth::may_grow(source.ty(first), self.module.ty(state)));
        if grows && self.context.in_cluster && self.half.is_none() {
            growth::refuse_open_sizes(&mut self.module, op);
        }
        Ok(())
    }

    /// An op is made before its regions, so that the arena is in the order in which every later pass reads it.
    fn complete(&mut self, op: OpId, regions: &[RegionId], results: &[ValueId]) {
        self.module[op].regions = regions.into();
        for &result in results {
            let value = self.module.add_result(op, self.source.ty(result).clone());
            self.bind(&[result], &[value]);
        }
    }

    pub(super) fn branches(&mut self, id: OpId, kind: OpKind) -> Result<()> {
        let source = self.source;
        dialect::require_known_attributes(source, id)?;
        let (op, branches) = (&source[id], self.branch_bodies(id, &kind)?);
        if let (Some(_), &[_, assignment]) = (op.attributes.get(INITIALIZER), &branches[..]) {
            // Each run starts from the saved values.
            return self.inline_call(id, assignment, &[]);
        }
        let operands = self.all(&op.operands)?;
        let Some((&selector, arguments)) = operands.split_first() else {
            return Err(self.invalid(id, "needs an operand that selects the branch"));
        };
        let selector = match (&kind, self.module.ty(selector)) {
            (OpKind::If, _) => self.predicate(id, selector),
            (_, ty) if ty.element() == Some(ElementType::I32) && ty.dims().is_none_or(<[_]>::is_empty) => selector,
            (_, ty) => return Err(self.invalid(id, &format!("has the wrong index: expected tensor<i32>, found {ty}"))),
        };
        let (new, mut regions) = (self.push(id, kind, &[selector], [], &[]), SmallVec::<[RegionId; 2]>::new());
        for branch in branches {
            self.require_fit(id, "operands", arguments, &source[branch].arguments, true)?;
            let region = self.region(Vec::new(), |this, _| this.inline(branch, arguments))?;
            self.require_fit(id, "results in a branch", &self.module[region].results, &op.results, true)?;
            regions.push(region);
        }
        // What two branches both give comes from outside. Resources pass through in this way.
        let mut results = Values::new();
        for at in (0..op.results.len()).rev() {
            let first = self.module[regions[0]].results[at];
            if regions.len() > 1 && regions.iter().all(|&region| self.module[region].results[at] == first) {
                self.bind(&[op.results[at]], &[first]);
                regions.iter().for_each(|&region| _ = self.module[region].results.remove(at));
            } else {
                results.push(op.results[at]);
            }
        }
        results.reverse();
        self.complete(new, &regions, &results);
        Ok(())
    }

    fn branch_bodies(&self, id: OpId, kind: &OpKind) -> Result<Vec<RegionId>> {
        let op = &self.source[id];
        let bodies = match kind {
            _ if !op.regions.is_empty() => op.regions.to_vec(),
            OpKind::If => vec![self.callee(id, "then_branch")?.body, self.callee(id, "else_branch")?.body],
            _ => {
                let names = dialect::attribute(op, "branches").and_then(Attribute::as_array).unwrap_or_default();
                let body = |name| Some(self.source.function(dialect::function_name(name)?)?.body);
                names.iter().map(body).collect::<Option<_>>().unwrap_or_default()
            }
        };
        match (kind, bodies.len()) {
            (OpKind::If, 2) | (OpKind::Case, 1..) => Ok(bodies),
            (_, count) => Err(self.invalid(id, &format!("cannot have {count} branches"))),
        }
    }

    pub(super) fn call(&mut self, id: OpId) -> Result<()> {
        let op = &self.source[id];
        let name = op.kind.name();
        let callee = match op.kind.callee().and_then(|name| self.source.function(name)) {
            Some(callee) => callee,
            None if name.starts_with("tf.XlaLaunch") => self.callee(id, "function")?,
            None => self.callee(id, "f")?,
        };
        // The last operand of that op is the ordinal of the core to use.
        let count = op.operands.len().saturating_sub(usize::from(name == "tf.TPUPartitionedCall"));
        let arguments = self.all(&op.operands[..count])?;
        let asks = name.starts_with("tf.XlaLaunch") || dialect::flag(op, "_XlaMustCompile") == Some(true);
        if !(self.must_compile(callee) || (asks && self.can_start_cluster())) {
            return self.inline_call(id, callee.body, &arguments);
        }
        let results = self.compiled(op.location, |this| {
            this.inline_call(id, callee.body, &arguments)?;
            this.all(&op.results)
        })?;
        self.bind(&op.results, &results);
        Ok(())
    }

    /// The device that a launch names is the host, or else is decided by a cluster around it.
    pub(super) fn launch(&mut self, id: OpId) -> Result<()> {
        self.inline_call(id, self.only_region(id)?, &[])
    }

    /// Puts a region in the place of the op that runs it.
    pub(super) fn inline_call(&mut self, id: OpId, body: RegionId, arguments: &[ValueId]) -> Result<()> {
        let source = self.source;
        self.require_fit(id, "operands", arguments, &source[body].arguments, true)?;
        let results = self.inline(body, arguments)?;
        self.require_fit(id, "results", &results, &source[id].results, true)?;
        self.bind(&source[id].results, &results);
        Ok(())
    }
}
