//! Writes a random program in the neutral form. Every loop counts its trips, so every program ends.

mod control;
mod memory;
mod ops;

use std::sync::Arc;

use tandem_ir::{
    Attribute, Builder, ElementType, Literal, Location, Module, OpKind, RegionId, Side, Tensor, Type, ValueId,
};

use crate::{Tally, Tape};

/// The module attribute that holds the arguments to run the program on.
pub const ARGUMENTS: &str = "generate.arguments";
/// The module attribute that seeds the damage done to its split.
pub const DAMAGE: &str = "generate.damage";

const STATEMENTS: usize = 16;
const DEPTH: usize = 3;

const INTEGER: Kind = Kind(ElementType::I32, &[]);
const FLOAT: Kind = Kind(ElementType::F32, &[]);
const BOOLEAN: Kind = Kind(ElementType::Bool, &[]);
const EMPTY: Kind = Kind(ElementType::F32, &[0]);
const FLOATS: Kind = Kind(ElementType::F32, &[4]);
/// Too many for either side to repeat arithmetic on.
const INTEGERS: Kind = Kind(ElementType::I32, &[12]);
const KINDS: [Kind; 10] = [INTEGER, INTEGER, INTEGER, FLOAT, FLOAT, FLOATS, FLOATS, BOOLEAN, INTEGERS, EMPTY];

/// One of the few types in use, so that values often fit each other.
#[derive(Clone, Copy, PartialEq)]
struct Kind(ElementType, &'static [usize]);

impl Kind {
    fn ty(self) -> Type {
        Type::tensor(self.0, self.1)
    }
}

struct Signature {
    name: String,
    arguments: Vec<Kind>,
    results: Vec<Kind>,
    calls: usize,
}

struct Generator<'a> {
    tape: &'a mut Tape,
    tally: &'a mut Tally,
    builder: Builder<'a>,
    /// The values that can be read here, oldest first.
    visible: Vec<(ValueId, Kind)>,
    functions: Vec<Signature>,
    statements_left: usize,
    /// The loops and branches around this point: `true` for a loop.
    around: Vec<bool>,
    host_percent: usize,
    /// How many statements and loops use the host's memory.
    memory_percent: usize,
    /// Numbers the host calls and effects.
    calls: usize,
}

pub fn generate(tape: &mut Tape, tally: &mut Tally) -> String {
    tally.start_program();
    let mut module = Module::default();
    module.attributes.set(DAMAGE, Attribute::Integer(tape.below(256) as i64, None));
    let host_percent = tape.pick(&[25, 10, 45]);
    let memory_percent = tape.pick(&[0, 15, 35]);
    let (builder, visible, functions, around) =
        (Builder::new(&mut module, Location::default()), vec![], vec![], vec![]);
    Generator {
        tape,
        tally,
        builder,
        visible,
        functions,
        statements_left: 0,
        around,
        host_percent,
        memory_percent,
        calls: 0,
    }
    .program();
    tandem_syntax::print(&module)
}

impl Generator<'_> {
    fn program(&mut self) {
        while self.functions.len() < 2 && self.tape.chance(35) {
            let (name, arguments, results) = (format!("f{}", self.functions.len()), self.kinds(1, 2), self.kinds(1, 2));
            self.statements_left = STATEMENTS / 6;
            let body = self.region(&arguments, |this, _| this.block(&results));
            self.builder.module.define(&name, false, body);
            self.functions.push(Signature { name, arguments, results, calls: 0 });
        }
        self.statements_left = STATEMENTS;
        let (arguments, results) = (self.kinds(1, 4), self.kinds(1, 3));
        let inputs =
            arguments.iter().map(|&kind| Attribute::Dense(Arc::new(Literal::new(self.tensor(kind))))).collect();
        self.builder.module.attributes.set(ARGUMENTS, Attribute::Array(inputs));
        let body = self.region(&arguments, |this, _| this.launches(&results));
        self.builder.module.define("main", true, body);
    }

    fn launches(&mut self, results: &[Kind]) -> Vec<ValueId> {
        match self.tape.below(10) {
            8 => {
                self.tally.saw("two clusters");
                self.statements_left /= 2;
                self.cluster(results);
                self.statements_left = STATEMENTS / 2;
                self.cluster(results)
            }
            9 => {
                self.tally.saw("cluster in a host loop");
                self.host_loop(results)
            }
            _ => self.cluster(results),
        }
    }

    fn cluster(&mut self, results: &[Kind]) -> Vec<ValueId> {
        let body = self.region(&[], |this, _| this.block(results));
        self.define(OpKind::Cluster { soft_placement: false }, &[], results, &[body])
    }

    fn kinds(&mut self, least: usize, most: usize) -> Vec<Kind> {
        (0..least + self.tape.below(most - least + 1)).map(|_| self.kind()).collect()
    }

    fn kind(&mut self) -> Kind {
        let kind = self.tape.pick(&KINDS);
        self.tally.saw_if(kind == EMPTY, "empty tensor");
        kind
    }

    fn tensor(&mut self, Kind(element, dims): Kind) -> Tensor {
        let first = self.tape.pick(&[0, 1, 2, 3, -1, 7]);
        let numbers = (first..).take(dims.iter().product());
        match element {
            ElementType::Bool => Tensor::from_bools(dims, &[first % 2 != 0]),
            ElementType::I32 => Tensor::new(dims, &numbers.collect::<Vec<i32>>()),
            _ => Tensor::new(dims, &numbers.map(|number| number as f32 * 0.3).collect::<Vec<_>>()),
        }
    }

    /// What `fill` defines is visible only inside.
    fn region(&mut self, arguments: &[Kind], fill: impl FnOnce(&mut Self, &[ValueId]) -> Vec<ValueId>) -> RegionId {
        let region = self.builder.module.new_region(arguments.iter().map(|kind| kind.ty()));
        let values = self.builder.module[region].arguments.clone();
        let (outer_ops, outer_values) = (std::mem::take(&mut self.builder.ops), self.visible.len());
        self.visible.extend(values.iter().copied().zip(arguments.iter().copied()));
        self.builder.module[region].results = fill(self, &values);
        self.builder.module[region].ops = std::mem::replace(&mut self.builder.ops, outer_ops);
        self.visible.truncate(outer_values);
        region
    }

    fn statements(&mut self) {
        let go_on = if self.around.is_empty() { 95 } else { 80 };
        while self.statements_left > 0 && self.tape.chance(go_on) {
            self.statements_left -= 1;
            if self.tape.chance(self.memory_percent) {
                self.memory_statement();
                continue;
            }
            // Traffic is decided in loops, so the top level has more of them.
            let least = if self.around.is_empty() && self.tape.chance(40) { 14 } else { 0 };
            match least + self.tape.below(20 - least) {
                0..=10 => self.computation(),
                11..=13 => self.observable(),
                14 if !self.functions.is_empty() => self.call(),
                _ if self.around.len() == DEPTH => self.computation(),
                14..=17 => self.while_loop(),
                _ => self.branch(),
            }
        }
    }

    fn block(&mut self, results: &[Kind]) -> Vec<ValueId> {
        let first = self.visible.len();
        self.statements();
        let mut values = self.values(results);
        self.absorb(first, &mut values, results);
        values
    }

    fn values(&mut self, kinds: &[Kind]) -> Vec<ValueId> {
        kinds.iter().map(|&kind| self.value(kind)).collect()
    }

    /// A value of this kind, most often a recent one, so that few ops are dead.
    fn value(&mut self, kind: Kind) -> ValueId {
        let newest_first = self.visible.iter().rev().filter(|(_, found)| *found == kind);
        let candidates: Vec<_> = newest_first.map(|(value, _)| *value).collect();
        match self.tape.below(12) {
            0..=6 if !candidates.is_empty() => candidates[0],
            7..=10 if !candidates.is_empty() => self.tape.pick(&candidates),
            _ => {
                let tensor = self.tensor(kind);
                self.builder.constant(tensor)
            }
        }
    }

    /// Adds an op whose results later statements may read.
    fn define(&mut self, kind: OpKind, operands: &[ValueId], results: &[Kind], regions: &[RegionId]) -> Vec<ValueId> {
        let values = self.builder.op(kind, operands, results.iter().map(|kind| kind.ty()).collect(), regions);
        self.visible.extend(values.iter().copied().zip(results.iter().copied()));
        values.into_vec()
    }

    /// May mark the last op.
    fn mark(&mut self, host_percent: usize) {
        let mark = match self.tape.below(100) {
            roll if roll + host_percent >= 100 => Some(Side::Host),
            roll if roll + host_percent >= 96 => Some(Side::Device),
            _ => return,
        };
        self.tally.saw(if mark == Some(Side::Host) { "host mark" } else { "device mark" });
        self.builder.ops.last().into_iter().for_each(|&op| self.builder.module[op].mark = mark);
    }
}
