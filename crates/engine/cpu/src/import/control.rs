//! Loops and branches.

use tandem_ir::op::{Binary, Direction};
use tandem_ir::{Definition, ElementType, OpId, OpKind, RegionId, Result, ValueId, limits};
use tandem_kernels::elementwise::Primitive;

use super::Importer;
use crate::graph::{NodeId, Op, Ty, bits_of};

/// A short counted loop of elementwise ops is unrolled, so that its trips fuse. JAX writes threefry as one.
const UNROLLED_TRIPS: usize = 8;
const UNROLLED_OPS: usize = 640;

impl Importer<'_> {
    pub(super) fn while_loop(&mut self, id: OpId) -> Result<()> {
        let module = self.module;
        let op = &self.module[id];
        let condition = &module[op.regions[0]];
        let body = &module[op.regions[1]];
        let mut state = self.all_coerced(id, &op.operands, &body.arguments);
        if let Some(trips) = self.trips_to_unroll(id, &state).filter(|_| self.ops <= limits::INLINED_OPS) {
            for _ in 0..trips {
                self.bind(&body.arguments, &state);
                self.ops(op.regions[1])?;
                state = self.all_coerced(id, &body.results, &body.arguments);
            }
        } else {
            let changing: Vec<_> = (0..state.len()).filter(|&at| body.results[at] != body.arguments[at]).collect();
            let changing: Vec<_> =
                changing.into_iter().map(|at| (at, self.is_kept_in_parts(op.regions[1], at))).collect();
            let first = self.flattened(&changing, &state);
            let first = self.with_negative_zeros(first);
            let types: Vec<_> = first.iter().map(|&node| self.graph[node].ty).collect();

            self.graph.open(false);
            let parameters: Vec<_> = types.iter().map(|&ty| self.graph.parameter(ty)).collect();
            self.note_negative_zeros(&parameters);
            self.restore(&changing, &parameters, &mut state);
            self.bind(&body.arguments, &state);
            self.pass(id, &body.arguments, &condition.arguments);
            self.ops(op.regions[0])?;
            let predicate = self.selector(id, condition.results[0]);
            let condition = self.graph.close(&[predicate]);

            // The body may read nothing that the condition made.
            self.graph.open(false);
            self.restore(&changing, &parameters, &mut state);
            self.bind(&body.arguments, &state);
            self.ops(op.regions[1])?;
            changing.iter().for_each(|&(at, _)| state[at] = self.coerced(id, body.results[at], body.arguments[at]));
            let next = self.flattened(&changing, &state);
            let next = self.with_negative_zeros(next);
            let body = self.graph.close(&next);

            let last = self.graph.ordered(Op::Loop { condition, body }, &first, &types);
            self.note_negative_zeros(&last);
            self.restore(&changing, &last, &mut state);
        }
        self.bind(&body.arguments, &state);
        self.pass(id, &body.arguments, &op.results);
        Ok(())
    }

    /// Complex state that arithmetic makes anew on each trip is carried as two real arrays.
    fn is_kept_in_parts(&self, body: RegionId, at: usize) -> bool {
        let ty = self.ty(self.module[body].arguments[at]);
        ty.element.is_complex() && ty.count > 0 && self.returns_arithmetic(body, at)
    }

    fn returns_arithmetic(&self, region: RegionId, at: usize) -> bool {
        let result = self.module[region].results[at];
        let Some(op) = self.producer_in(region, result) else { return false };
        match (self.callee(op), self.module[result].definition) {
            (Some(callee), Definition::Result(_, at)) => self.returns_arithmetic(callee, at as usize),
            _ => matches!(self.module[op].kind, OpKind::Unary(_) | OpKind::Binary(_) | OpKind::Select),
        }
    }

    /// What a loop carries: the state at each of these places, whole or in parts.
    fn flattened(&mut self, places: &[(usize, bool)], state: &[NodeId]) -> Vec<NodeId> {
        let nodes = |&(at, in_parts): &(usize, bool)| {
            if in_parts { <[_; 2]>::from(self.parts(state[at])).to_vec() } else { vec![state[at]] }
        };
        places.iter().flat_map(nodes).collect()
    }

    fn restore(&mut self, places: &[(usize, bool)], mut rest: &[NodeId], state: &mut [NodeId]) {
        for &(at, in_parts) in places {
            let own;
            (own, rest) = rest.split_at(if in_parts { 2 } else { 1 });
            state[at] = if in_parts { self.graph.apply(Primitive::Complex, own) } else { own[0] };
        }
    }

    /// A predicate or a branch index as a plain scalar.
    fn selector(&mut self, id: OpId, value: ValueId) -> NodeId {
        let node = self.values[value];
        if self.graph[node].ty != Ty::BOXED {
            return node;
        }
        let element = if self.module[id].kind == OpKind::Case { ElementType::I32 } else { ElementType::Bool };
        self.graph.ordered(Op::Retype(id, Box::default()), &[node], &[Ty { element, count: 1 }])[0]
    }

    pub(super) fn branch(&mut self, id: OpId) -> Result<()> {
        let op = &self.module[id];
        let selector = self.selector(id, op.operands[0]);
        if let Some(bits) = self.graph.known_bits(selector) {
            let taken = if op.kind == OpKind::If { usize::from(bits == 0) } else { bits as usize };
            return self.inline(id, op.regions[taken.min(op.regions.len() - 1)], &[]);
        }
        let mut blocks = Vec::new();
        for &region in &op.regions {
            self.graph.open(true);
            self.inline(id, region, &[])?;
            blocks.push(self.graph.close(&self.nodes(&op.results)));
        }
        let types: Vec<_> = op.results.iter().map(|&result| self.ty(result)).collect();
        let results = self.graph.ordered(Op::Branch(blocks), &[selector], &types);
        self.bind(&op.results, &results);
        Ok(())
    }

    /// The value of an integer scalar that a region reads, if that is a constant from 0 to 127.
    fn small_constant(&self, region: RegionId, value: ValueId) -> Option<i8> {
        let bits = match self.producer_in(region, value) {
            Some(_) => self
                .module
                .constant(value)
                .filter(|literal| literal.data.len() == 1)
                .map(|literal| bits_of(literal.data.bytes()))?,
            None if self.module[region].arguments.contains(&value) => return None,
            None => self.graph.known_bits(self.values.get(value)?)?,
        };
        i8::try_from(bits).ok().filter(|_| self.ty(value).element.is_integer())
    }

    /// The trips of `for (i = constant; i < constant; i += 1)`, if they are few and light.
    fn trips_to_unroll(&self, id: OpId, state: &[NodeId]) -> Option<usize> {
        let module = self.module;
        let &[condition, body] = &module[id].regions[..] else { return None };
        let test = &module[self.producer_in(condition, module[condition].results[0])?];
        let OpKind::Compare(Direction::Lt, _) = test.kind else { return None };
        let at = module[condition].arguments.iter().position(|&argument| argument == test.operands[0])?;
        let step = &module[self.producer_in(body, module[body].results[at])?];
        let counts_up = step.kind == OpKind::Binary(Binary::Add) && step.operands[0] == module[body].arguments[at];
        if !counts_up || self.small_constant(body, step.operands[1])? != 1 {
            return None;
        }
        let first = i8::try_from(self.graph.known_bits(state[at])?).ok()?;
        let end = self.small_constant(condition, test.operands[1])?;
        let trips = usize::try_from(end - first).ok().filter(|&trips| trips <= UNROLLED_TRIPS)?;
        let mut budget = UNROLLED_OPS / trips.max(1);
        [condition, body].into_iter().all(|region| self.is_light(region, &mut budget)).then_some(trips)
    }

    fn is_light(&self, region: RegionId, budget: &mut usize) -> bool {
        use OpKind as K;
        self.module[region].ops.iter().all(|&id| {
            let op = &self.module[id];
            let Some(left) = budget.checked_sub(1) else { return false };
            *budget = left;
            let plain = op.results.iter().all(|&result| self.ty(result) != Ty::BOXED);
            match op.kind {
                K::Constant(_) | K::Unary(_) | K::Binary(_) | K::Compare(..) | K::Select | K::Convert => plain,
                K::BroadcastInDim { .. } | K::Reshape | K::Slice(_) | K::Tick { .. } => plain,
                _ => self.callee(id).is_some_and(|body| self.is_light(body, budget)),
            }
        })
    }
}
