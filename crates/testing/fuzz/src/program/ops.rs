//! Statements without control flow.

use std::sync::Arc;

use tandem_ir::op::{Binary, CustomCall, Direction, HostCall, Unary};
use tandem_ir::{ElementType, OpKind, ValueId};

use super::{BOOLEAN, EMPTY, FLOAT, FLOATS, Generator, INTEGER, INTEGERS, Kind};

impl Generator<'_> {
    pub(super) fn computation(&mut self) {
        let kind = self.kind();
        let value = self.compute(kind);
        self.visible.push((value, kind));
    }

    /// A new value of this kind, from one op that may be marked.
    pub(super) fn compute(&mut self, kind: Kind) -> ValueId {
        let value = match (self.tape.below(10), kind) {
            (0..=6, BOOLEAN) => {
                let compared = self.tape.pick(&[INTEGER, INTEGER, FLOAT]);
                let (lhs, rhs) = (self.value(compared), self.value(compared));
                self.builder.compare(self.tape.pick(Direction::ALL), lhs, rhs)
            }
            (0..=4, _) | (8.., BOOLEAN | EMPTY) => self.arithmetic(kind),
            (5, _) => self.conversion(kind),
            (6, INTEGER | FLOAT) => {
                let (vector, zero) = (self.value(vector_of(kind)), self.builder.splat(kind.0, &[], 0.0));
                self.builder.reduce(Binary::Add, vector, zero, &[0])
            }
            (7, _) | (_, EMPTY) => {
                let (pred, on_true, on_false) = (self.value(BOOLEAN), self.value(kind), self.value(kind));
                self.builder.select(pred, on_true, on_false)
            }
            _ => self.movement(kind),
        };
        self.mark(self.host_percent);
        value
    }

    pub(super) fn arithmetic(&mut self, kind: Kind) -> ValueId {
        use Binary::*;
        let op = self.tape.pick(match kind.0 {
            ElementType::Bool => &[And, Or, Xor][..],
            ElementType::I32 => &[Add, Add, Multiply, Subtract, Xor, Remainder, Divide],
            _ => &[Add, Multiply, Subtract, Maximum],
        });
        let (lhs, mut rhs) = (self.value(kind), self.value(kind));
        if matches!(op, Remainder | Divide) {
            self.tally.saw("integer division");
            if self.tape.chance(60) {
                rhs = self.builder.splat(kind.0, kind.1, self.tape.pick(&[2.0, 3.0, -1.0, 0.0]));
            }
        }
        self.builder.binary(op, lhs, rhs)
    }

    fn conversion(&mut self, kind: Kind) -> ValueId {
        let from = if kind.1.is_empty() { self.tape.pick(&[INTEGER, FLOAT, BOOLEAN]) } else { kind };
        let x = self.value(from);
        if from == kind && kind.0 == ElementType::F32 && self.tape.chance(60) {
            return self.builder.unary(Unary::Tanh, x);
        }
        self.builder.value(OpKind::Convert, &[x], kind.ty())
    }

    fn movement(&mut self, kind: Kind) -> ValueId {
        self.tally.saw("data movement");
        if kind.1.is_empty() {
            let operands = [self.value(vector_of(kind)), self.value(INTEGER)];
            let slice = OpKind::DynamicSlice { sizes: [1].into() };
            let one = self.builder.value(slice, &operands, Kind(kind.0, &[1]).ty());
            return self.builder.reshape(one, &[]);
        }
        let scalar = self.value(Kind(kind.0, &[]));
        match self.tape.below(5) {
            0 | 1 => self.builder.broadcast(scalar, kind.1, &[]),
            2 if kind == FLOATS => {
                let parts = [self.value(FLOATS), self.value(EMPTY)];
                self.builder.concatenate(&parts, 0)
            }
            2 => self.builder.iota(kind.0, kind.1, 0),
            _ => {
                let operands = [self.value(kind), self.builder.reshape(scalar, &[1]), self.value(INTEGER)];
                self.builder.value(OpKind::DynamicUpdateSlice, &operands, kind.ty())
            }
        }
    }

    /// What the ops of this region read so far, and `results`.
    pub(super) fn read_here(&self, results: &[ValueId]) -> Vec<ValueId> {
        self.builder.ops.iter().flat_map(|&op| self.builder.module.inputs(op)).chain(results.iter().copied()).collect()
    }

    /// Mixes most of the unread values from `first` on into a region's results, since dead code tests no traffic rule.
    pub(super) fn absorb(&mut self, first: usize, results: &mut [ValueId], kinds: &[Kind]) {
        let read = self.read_here(results);
        for index in first..self.visible.len() {
            let (mut value, from) = self.visible[index];
            let slot = self.tape.below(results.len());
            if results.is_empty() || read.contains(&value) || !self.tape.chance(75) {
                continue;
            }
            let to = kinds[slot];
            if from != to && !from.1.is_empty() {
                let zero = self.builder.splat(from.0, &[], 0.0);
                value = self.builder.reduce(Binary::Add, value, zero, &[0]);
            }
            value = self.builder.convert(value, to.0);
            if from != to && !to.1.is_empty() {
                value = self.builder.broadcast(value, to.1, &[]);
            }
            results[slot] =
                self.builder.binary(if to == BOOLEAN { Binary::Xor } else { Binary::Add }, results[slot], value);
        }
    }

    /// A host call, or an effect that either side can have.
    pub(super) fn observable(&mut self) {
        let (arguments, results) = (self.kinds(0, 2), self.kinds(0, 2));
        let (operands, name) = (self.values(&arguments), format!("call{}", self.calls).into());
        self.calls += 1;
        let (choice, has_effect) = (self.tape.below(10), !self.tape.chance(30));
        if choice < 7 {
            self.tally.saw(if has_effect { "host call with an effect" } else { "pure host call" });
            self.define(
                OpKind::HostCall(Arc::new(HostCall { name, has_effect, original: None })),
                &operands,
                &results,
                &[],
            );
        } else {
            self.tally.saw(if has_effect { "effect on either side" } else { "op that can fail" });
            let call = CustomCall { target: name, has_side_effect: has_effect, ..CustomCall::default() };
            self.define(OpKind::CustomCall(Arc::new(call)), &operands, &results, &[]);
            self.mark(self.host_percent);
        }
    }

    pub(super) fn call(&mut self) {
        let index = self.tape.below(self.functions.len());
        let function = &mut self.functions[index];
        function.calls += 1;
        self.tally.saw(if function.calls > 1 { "shared function" } else { "call" });
        let (callee, arguments, results) =
            (function.name[..].into(), function.arguments.clone(), function.results.clone());
        let operands = self.values(&arguments);
        self.define(OpKind::Call { callee }, &operands, &results, &[]);
        self.mark(self.host_percent / 2);
    }
}

fn vector_of(scalar: Kind) -> Kind {
    if scalar == INTEGER { INTEGERS } else { FLOATS }
}
