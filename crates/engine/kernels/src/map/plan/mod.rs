//! Turns a formula into steps over registers, each of which holds one tile of a term.

mod registers;
mod tasks;
mod tiling;
mod usage;

use std::ops::Range;

use tandem_tensor::ElementType;

use self::registers::Registers;
use self::tiling::Tiling;
use self::usage::Usage;
use super::fused::{self, Assembly, Staged, Stream, Walk};
use super::steps::{Access, Map, Step, Total};
use super::{Formula, Source, Store};
use crate::Isa;
use crate::elementwise::{self, Function, Primitive};

struct Planner<'f> {
    formula: &'f Formula,
    staged: Option<&'f Staged>,
    isa: Isa,
    tiling: Tiling,
    map: Map,
    registers: Registers,
    /// For each term, the first that has the same bits.
    original: Vec<usize>,
    usages: Vec<Usage<'f>>,
    /// For each term that is in a register now, how generated code reaches it.
    streams: Vec<Option<Stream>>,
    assembly: Assembly,
    /// For one element.
    picoseconds: usize,
}

impl Map {
    /// The count is not 0, and every primitive has a function for its types.
    pub fn new(formula: &Formula, isa: Isa) -> Self {
        Planner::plan(formula, None, isa).expect("only generated code can be refused")
    }

    /// Like [`Map::new`], with generated code where the machine allows. That takes some tens of microseconds more.
    pub fn generated(formula: &Formula, isa: Isa) -> Self {
        let staged = fused::stage(formula).filter(|_| isa.vector_bytes() >= 32);
        staged
            .and_then(|staged| Planner::plan(&staged.formula, Some(&staged), isa))
            .unwrap_or_else(|| Self::new(formula, isa))
    }
}

impl Store {
    /// Its register is yet to be chosen.
    fn access(&self, size: usize) -> Access {
        Access { register: 0, operand: self.operand, size, layout: self.layout.clone() }
    }
}

impl<'f> Planner<'f> {
    fn plan(formula: &'f Formula, staged: Option<&'f Staged>, isa: Isa) -> Option<Map> {
        let terms = formula.terms.len();
        let tiling = Tiling::of(formula, staged.is_some());
        let Tiling { row, plane } = tiling;
        let mut planner = Planner {
            formula,
            staged,
            isa,
            tiling,
            map: Map { count: formula.count, row, plane, reach: formula.reach(), ..Map::default() },
            registers: Registers::default(),
            original: formula.originals(),
            usages: (0..terms).map(Usage::unread).collect(),
            streams: vec![None; terms],
            assembly: Assembly::default(),
            picoseconds: 1,
        };
        planner.choose_calls();
        planner.find_uses();
        let mut next = 0;
        for stretch in staged.iter().flat_map(|staged| &staged.stretches) {
            (next..stretch.start).for_each(|index| planner.term(index));
            planner.stretch(stretch.clone())?;
            next = stretch.end;
        }
        (next..terms).for_each(|index| planner.term(index));
        planner.finish()
    }

    /// Plans a term that is not part of a stretch.
    fn term(&mut self, index: usize) {
        let term = &self.formula.terms[index];
        let size = term.element.size();
        let usage = &mut self.usages[index];
        let last_use = usage.last_use;
        // Generated code has its constants with it, and can walk rows where they lie.
        let only_generated = !usage.is_called_for && usage.stores.is_empty();
        let mut walk = Walk::Flat;
        let register = match (&term.source, usage.call.take()) {
            (Source::Constant(_), _) if only_generated => return,
            (Source::Constant(bits), _) => {
                usage.repeats = true;
                self.registers.constant(&mut self.map, size, *bits)
            }
            (&Source::Load { operand, ref layout }, _) => {
                let access = Access { register: 0, operand, size, layout: layout.clone() };
                match self.tiling.walk(layout, size) {
                    Some(own) if own == Walk::Flat || only_generated => {
                        walk = own;
                        self.window(access, last_use)
                    }
                    Some(Walk::Repeated(0)) => {
                        walk = Walk::Repeated(0);
                        self.repeat(index, access)
                    }
                    _ => {
                        let register = self.destination(index, size, false).register;
                        self.picoseconds += if matches!(layout.inner().stride, 0 | 1) { 200 } else { 600 };
                        self.map.steps.push(Step::Gather(Box::new(Access { register, ..access })));
                        register
                    }
                }
            }
            (Source::Index, _) => {
                let register = self.destination(index, size, false).register;
                self.map.steps.push(Step::Index { register, size });
                register
            }
            (_, Some(call)) => {
                // An operand's register may become the result's: they have the same element size.
                self.release(&call.arguments, index + 1);
                let register = self.destination(index, size, false).register;
                self.call(call.function, register, &call.arguments);
                register
            }
            (_, None) => return,
        };
        self.usages[index].register = register;
        self.streams[index] = Some(Stream { register, walk, is_bytes: term.element == ElementType::Bool });
        self.deliver(index);
        self.release(&[index], index + 1);
    }

    fn stretch(&mut self, stretch: Range<usize>) -> Option<()> {
        let staged = self.staged?;
        let mut written = Vec::new();
        for index in stretch.clone().filter(|&index| staged.is_simple[index]) {
            let usage = &self.usages[index];
            let is_read_later = usage.is_called_for || usage.last_use >= stretch.end;
            if is_read_later || !usage.stores.is_empty() {
                let stream = self.destination(index, staged.lane, !is_read_later && usage.stores.len() == 1);
                self.usages[index].register = stream.register;
                self.streams[index] = Some(stream);
                written.push(index);
            }
        }
        let offset =
            self.assembly.add(staged, stretch.clone(), self.map.row, self.isa, &self.original, &self.streams)?;
        self.map.steps.push(Step::Stretch(offset));
        written.iter().for_each(|&index| self.deliver(index));
        written.extend(stretch.clone().flat_map(|index| self.arguments(index)));
        self.release(&written, stretch.end);
        Some(())
    }

    /// Makes the stores and the reduction of a term that has been worked out.
    fn deliver(&mut self, index: usize) {
        let formula = self.formula;
        let size = formula.terms[index].element.size();
        for store in std::mem::take(&mut self.usages[index].stores) {
            let access = store.access(size);
            if self.tiling.walk(&store.layout, size) == Some(Walk::Flat) {
                let window = self.window(access, index);
                self.copy(index, window);
            } else {
                let register = self.expanded(index);
                self.picoseconds += 400;
                self.map.steps.push(Step::Scatter(Box::new(Access { register, ..access })));
            }
        }
        if let Some(reduction) = formula.reduction.as_ref().filter(|sum| self.original[sum.term] == index) {
            let reducer = reduction.reducer;
            let element = formula.terms[reduction.term].element;
            let register = self.expanded(index);
            self.map.steps.push(Step::Reduce { register });
            let elements_per_call = if reducer.inner == 1 { reducer.length } else { reducer.inner };
            self.picoseconds += 60 + 3000 / elements_per_call;
            self.map.total = Some(Total {
                reducer,
                operand: reduction.operand,
                size,
                fold: elementwise::fold(reducer.op, element, self.isa).expect("the caller checked"),
                combine: reducer.op.function(element, element, self.isa).expect("what folds also combines"),
            });
        }
    }

    /// Where to make a term: in the place of one of its stores, if that suits.
    fn destination(&mut self, index: usize, size: usize, in_rows: bool) -> Stream {
        let suits = |store: &Store| self.tiling.walk(&store.layout, size).filter(|&walk| walk == Walk::Flat || in_rows);
        let found = self.usages[index].stores.iter().enumerate().find_map(|(at, store)| Some((at, suits(store)?)));
        let Some((at, walk)) = found else {
            return Stream { register: self.registers.temporary(size), walk: Walk::Flat, is_bytes: false };
        };
        let store = self.usages[index].stores.remove(at);
        let register = self.window(store.access(size), index);
        Stream { register, walk, is_bytes: false }
    }

    /// Frees the registers of those terms that nothing from `end` on reads.
    fn release(&mut self, terms: &[usize], end: usize) {
        for &term in terms.iter().filter(|&&term| self.usages[term].last_use < end) {
            self.streams[term].take().into_iter().for_each(|stream| self.registers.release(stream.register));
        }
    }

    fn window(&mut self, access: Access, touched_at: usize) -> usize {
        self.picoseconds += 12 * access.size;
        if access.layout.is_dense() {
            self.map.touches.push((access.operand, touched_at));
        }
        self.registers.window(&mut self.map, access)
    }

    fn repeat(&mut self, term: usize, access: Access) -> usize {
        let register = self.registers.short();
        match access.layout.is_uniform() {
            true => self.map.uniforms.push(Access { register, ..access }),
            false => self.map.steps.push(Step::Repeat(Box::new(Access { register, ..access }))),
        }
        self.usages[term].repeats = true;
        register
    }

    fn call(&mut self, function: Function, out: usize, terms: &[usize]) {
        let arguments = std::array::from_fn(|at| self.usages[terms[at.min(terms.len() - 1)]].register as u32);
        let repeats = terms.iter().enumerate().map(|(at, &term)| u32::from(self.usages[term].repeats) << at).sum();
        self.map.steps.push(Step::Call { function, out: out as u32, arguments, repeats });
    }

    fn copy(&mut self, term: usize, register: usize) {
        let element = self.formula.terms[term].element;
        self.call(Primitive::Copy.function(element, element, self.isa).expect("anything copies"), register, &[term]);
    }

    /// A register with the whole tile of a term.
    fn expanded(&mut self, term: usize) -> usize {
        if !self.usages[term].repeats {
            return self.usages[term].register;
        }
        let register = self.registers.temporary(self.formula.terms[term].element.size());
        self.copy(term, register);
        register
    }

    fn finish(self) -> Option<Map> {
        let mut map = self.map;
        if self.staged.is_some() {
            map.code = Some(self.assembly.finish()?);
        }
        self.registers.finish(&mut map);
        tasks::divide(&mut map, self.picoseconds);
        Some(map)
    }
}
