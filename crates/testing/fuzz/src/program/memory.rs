//! Values in the host's memory.

use tandem_ir::{Attributes, OpKind, Side, ValueId};

use super::{FLOATS, Generator, INTEGERS, Kind};

impl Generator<'_> {
    fn move_to(&mut self, side: Side, value: ValueId) -> ValueId {
        let moved = self.builder.value(OpKind::Convert, &[value], self.builder.ty(value));
        for &op in self.builder.ops.last().into_iter() {
            self.builder.module[op].attributes.set(Attributes::MEMORY, Attributes::memory_of(side));
        }
        moved
    }

    /// A move to either memory, a barrier, or an update of a value that the host keeps.
    pub(super) fn memory_statement(&mut self) {
        self.tally.saw("host memory");
        let (choice, kind) = (self.tape.below(8), self.kind());
        let value = self.value(kind);
        let made = match choice {
            0..=2 => (self.move_to(Side::Host, value), kind),
            3 | 4 => (self.move_to(Side::Device, value), kind),
            5 => {
                let operands = [self.move_to(Side::Host, value), self.value(FLOATS)];
                self.define(OpKind::OptimizationBarrier, &operands, &[kind, FLOATS], &[]);
                return;
            }
            _ => self.update(),
        };
        self.visible.push(made);
    }

    fn update(&mut self) -> (ValueId, Kind) {
        self.tally.saw("update of a value in the host's memory");
        let kind = self.tape.pick(&[FLOATS, INTEGERS]);
        let old = self.value(kind);
        let kept = self.move_to(Side::Host, old);
        let fetched = self.move_to(Side::Device, kept);
        self.visible.push((fetched, kind));
        for _ in 0..=self.tape.below(3) {
            let new = self.arithmetic(kind);
            self.mark(self.host_percent);
            self.visible.push((new, kind));
        }
        let new = self.value(kind);
        (self.move_to(Side::Host, new), kind)
    }

    /// An array for a loop to stream from.
    pub(super) fn stored(&mut self) -> ValueId {
        let array = self.value(INTEGERS);
        self.move_to(Side::Host, array)
    }

    pub(super) fn fetch_slice(&mut self, stored: ValueId, counter: ValueId) {
        self.tally.saw("slice of a host array in a loop");
        let slice = OpKind::DynamicSlice { sizes: FLOATS.1.into() };
        let slice = self.builder.value(slice, &[stored, counter], Kind(INTEGERS.0, FLOATS.1).ty());
        // A program may also read the slice without saying that it moves.
        let fetched = if self.tape.below(3) == 0 { slice } else { self.move_to(Side::Device, slice) };
        self.define(OpKind::Convert, &[fetched], &[FLOATS], &[]);
    }
}
