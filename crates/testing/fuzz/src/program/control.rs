//! Loops and branches.

use tandem_ir::op::{Binary, Direction};
use tandem_ir::{OpKind, RegionId, ValueId};

use super::{BOOLEAN, Generator, INTEGER, Kind};

impl Generator<'_> {
    fn integer(&mut self, value: usize) -> ValueId {
        self.builder.splat(INTEGER.0, &[], value as f64)
    }

    pub(super) fn while_loop(&mut self) {
        self.tally.saw("loop");
        self.tally.saw_if(self.around.contains(&true), "loop in a loop");
        self.tally.saw_if(self.around.contains(&false), "loop in a branch");
        let limit = self.trip_limit();
        let state = [vec![INTEGER], self.kinds(0, 4)].concat();
        let operands = [vec![self.integer(0)], self.values(&state[1..])].concat();
        let stored = self.tape.chance(self.memory_percent).then(|| self.stored());
        self.around.push(true);
        let condition = self.region(&state, |this, arguments| vec![this.condition(arguments[0], limit)]);
        let body = self.region(&state, |this, arguments| this.body(arguments, &state, stored));
        self.around.pop();
        self.define(OpKind::While, &operands, &state, &[condition, body]);
        self.mark(self.host_percent / 4);
    }

    fn trip_limit(&mut self) -> ValueId {
        if self.tape.chance(35) {
            self.tally.saw("data-dependent trip count");
            let (any, mask) = (self.value(INTEGER), self.integer(3));
            return self.builder.binary(Binary::And, any, mask);
        }
        let trips = self.tape.pick(&[2, 3, 2, 1, 0]);
        self.tally.saw_if(trips == 0, "zero trips");
        self.integer(trips)
    }

    fn condition(&mut self, counter: ValueId, limit: ValueId) -> ValueId {
        let in_range = self.builder.compare(Direction::Lt, counter, limit);
        self.mark(self.host_percent / 4);
        if !self.tape.chance(35) {
            return in_range;
        }
        self.tally.saw("work in a condition");
        if self.tape.chance(40) {
            self.statements();
        }
        let goes_on = self.compute(BOOLEAN);
        self.builder.binary(Binary::And, in_range, goes_on)
    }

    fn body(&mut self, arguments: &[ValueId], state: &[Kind], stored: Option<ValueId>) -> Vec<ValueId> {
        let first = self.visible.len();
        if let Some(stored) = stored {
            self.fetch_slice(stored, arguments[0]);
        }
        self.statements();
        let one = self.integer(1);
        let mut next = vec![self.builder.binary(Binary::Add, arguments[0], one)];
        self.mark(self.host_percent / 4);
        for (slot, &kind) in state.iter().enumerate().skip(1) {
            let other = (1..state.len()).find(|&other| other != slot && state[other] == kind);
            next.push(match (self.tape.below(8), other) {
                (0..=2, _) => self.value(kind),
                (3, _) => arguments[slot],
                (4 | 5, Some(other)) => arguments[other],
                _ => self.compute(kind),
            });
        }
        self.absorb(first, &mut next[1..], &state[1..]);
        for (slot, value) in next.iter().enumerate() {
            self.tally.saw_if(*value == arguments[slot], "unchanging loop state");
            self.tally.saw_if(*value != arguments[slot] && arguments.contains(value), "swapped loop state");
        }
        let read = self.read_here(&next);
        self.tally
            .saw_if(arguments.iter().any(|argument| !read.contains(argument)), "loop state that the body never reads");
        next
    }

    pub(super) fn branch(&mut self) {
        self.tally.saw_if(self.around.contains(&true), "branch in a loop");
        self.tally.saw_if(self.around.contains(&false), "branch in a branch");
        let (kind, selector, branches) = match self.tape.below(3) {
            0 | 1 => (OpKind::If, BOOLEAN, 2),
            _ => (OpKind::Case, INTEGER, self.tape.pick(&[2, 3, 1])),
        };
        self.tally.saw(if kind == OpKind::If { "if" } else { "case" });
        let selector = if self.tape.chance(60) { self.compute(selector) } else { self.value(selector) };
        let results = self.kinds(0, 2);
        self.around.push(false);
        let regions: Vec<RegionId> = (0..branches).map(|_| self.region(&[], |this, _| this.block(&results))).collect();
        self.around.pop();
        self.define(kind, &[selector], &results, &regions);
        self.mark(self.host_percent / 4);
    }

    /// Launches a cluster twice, each time on what the last launch returned.
    pub(super) fn host_loop(&mut self, results: &[Kind]) -> Vec<ValueId> {
        let state = [&[INTEGER], results].concat();
        let (limit, one) = (self.integer(2), self.integer(1));
        let operands = [vec![self.integer(0)], self.values(results)].concat();
        let condition =
            self.region(&state, |this, arguments| vec![this.builder.compare(Direction::Lt, arguments[0], limit)]);
        let body = self.region(&state, |this, arguments| {
            [vec![this.builder.binary(Binary::Add, arguments[0], one)], this.cluster(results)].concat()
        });
        self.define(OpKind::While, &operands, &state, &[condition, body]).split_off(1)
    }
}
