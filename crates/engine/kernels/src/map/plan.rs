//! Turns a formula into steps over registers, each of which holds one tile of a term.

use std::ops::Range;

use smallvec::SmallVec;
use tandem_tensor::ElementType;

use super::fused::{self, Assembly, Code, Staged, Stream, Walk};
use super::registers::Registers;
use super::{Formula, Reducer, Source, Store};
use crate::elementwise::{self, Fold, Function, Primitive};
use crate::pool::TASK_NANOSECONDS;
use crate::{Isa, Layout, Reach};

/// Rows at least this long are worked on where they lie, a tile to a row. Shorter ones are gathered, many to a tile.
const LONG_ROW: usize = 48;
/// Generated code goes through several rows of these lengths in one tile, where they lie.
const WALKED_ROWS: Range<usize> = 8..257;

/// A strided operand, and the register that stands for its tile.
pub(super) struct Access {
    pub register: usize,
    pub operand: usize,
    pub size: usize,
    pub layout: Layout,
}

pub(super) enum Step {
    Call {
        function: Function,
        out: u32,
        arguments: [u32; 3],
        repeats: u32,
    },
    /// The generated code at this offset.
    Stretch(usize),
    /// Fills the register with the one element that the tile has.
    Repeat(Box<Access>),
    Gather(Box<Access>),
    Scatter(Box<Access>),
    Index {
        register: usize,
        size: usize,
    },
    Reduce {
        register: usize,
    },
}

/// Where a register points throughout a task.
#[derive(Clone, Copy)]
pub(super) enum Home {
    Scratch(usize),
    Constants(usize),
}

pub(super) struct Total {
    pub reducer: Reducer,
    pub operand: usize,
    pub size: usize,
    pub fold: Fold,
    pub combine: Function,
}

/// The kernel of a [`Formula`], with the formula's operands.
#[derive(Default)]
pub struct Map {
    pub(super) count: usize,
    /// A tile is part of a row or whole rows, and lies within one plane.
    pub(super) row: usize,
    pub(super) plane: usize,
    pub(super) tile: usize,
    pub(super) task_length: usize,
    pub(super) tasks: usize,
    pub(super) nanoseconds: usize,
    pub(super) scratch_bytes: usize,
    pub(super) constants: Vec<u128>,
    pub(super) homes: Vec<(usize, Home)>,
    /// Operands with one value, filled in once for each task.
    pub(super) uniforms: Vec<Access>,
    /// Registers that point into an operand.
    pub(super) windows: Vec<Access>,
    pub(super) steps: Vec<Step>,
    pub(super) total: Option<Total>,
    pub(super) code: Option<Code>,
    pub(super) reach: Vec<Reach>,
    /// For each dense operand, the last term that reads it or the one that writes it.
    touches: Vec<(usize, usize)>,
}

/// An `Apply` as it will be called, perhaps with another folded into it.
struct Call {
    function: Function,
    arguments: SmallVec<[usize; 3]>,
}

/// What is known of a term that is the first with its bits.
#[derive(Default)]
struct Fate<'f> {
    call: Option<Call>,
    stores: SmallVec<[&'f Store; 1]>,
    last_use: usize,
    /// Whether anything but generated code reads it.
    is_called_for: bool,
    register: usize,
    repeats: bool,
}

struct Planner<'f> {
    formula: &'f Formula,
    staged: Option<&'f Staged>,
    isa: Isa,
    map: Map,
    registers: Registers,
    original: Vec<usize>,
    fates: Vec<Fate<'f>>,
    streams: Vec<Option<Stream>>,
    assembly: Assembly,
    /// For one element.
    picoseconds: usize,
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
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

    /// Whether a stored operand may be the very memory of a loaded one with elements of the same size.
    pub fn may_overwrite(&self, loaded: usize, stored: usize) -> bool {
        let touch = |operand| self.touches.iter().find(|touch| touch.0 == operand).map(|touch| touch.1);
        matches!((touch(loaded), touch(stored)), (Some(read), Some(written)) if read <= written)
    }
}

/// The lengths of a row and of a plane.
fn geometry(formula: &Formula, is_generated: bool) -> (usize, usize) {
    let loads = formula.terms.iter().filter_map(|term| match &term.source {
        Source::Load { layout, .. } => Some(layout),
        _ => None,
    });
    let layouts = loads.chain(formula.stores.iter().map(|store| &store.layout));
    let at_least = |length| {
        layouts.clone().filter(move |layout| layout.inner().size >= length && matches!(layout.inner().stride, 0 | 1))
    };
    let row = |length| at_least(length).fold(formula.count, |row, layout| gcd(row, layout.inner().size));
    let (short, long) = (row(WALKED_ROWS.start), row(LONG_ROW));
    if is_generated && WALKED_ROWS.contains(&short) {
        let span = |layout: &Layout| {
            if layout.inner().size == short { short * layout.middle().size } else { layout.inner().size }
        };
        let plane = at_least(short).fold(formula.count, |plane, layout| gcd(plane, span(layout)));
        if plane >= LONG_ROW {
            return (short, plane);
        }
    }
    if long >= LONG_ROW { (long, long) } else { (formula.count, formula.count) }
}

impl<'f> Planner<'f> {
    fn plan(formula: &'f Formula, staged: Option<&'f Staged>, isa: Isa) -> Option<Map> {
        let (terms, (row, plane)) = (formula.terms.len(), geometry(formula, staged.is_some()));
        let mut planner = Planner {
            formula,
            staged,
            isa,
            map: Map { count: formula.count, row, plane, reach: formula.reach(), ..Map::default() },
            registers: Registers::default(),
            original: formula.originals(),
            fates: (0..terms).map(|last_use| Fate { last_use, ..Fate::default() }).collect(),
            streams: vec![None; terms],
            assembly: Assembly::default(),
            picoseconds: 1,
        };
        planner.choose_calls();
        planner.find_uses();
        let (mut index, mut stretches) = (0, staged.iter().flat_map(|staged| &staged.stretches).peekable());
        while index < terms {
            let stretch = stretches.next_if(|stretch| stretch.start == index);
            match stretch {
                Some(stretch) => planner.stretch(stretch.clone())?,
                None => planner.term(index),
            }
            index = stretch.map_or(index + 1, |stretch| stretch.end);
        }
        planner.finish()
    }

    fn is_simple(&self, term: usize) -> bool {
        self.staged.is_some_and(|staged| staged.is_simple[term])
    }

    fn arguments(&self, term: usize) -> SmallVec<[usize; 3]> {
        match &self.formula.terms[term].source {
            Source::Apply(op, arguments) if *op != Primitive::Copy => {
                arguments.iter().map(|&at| self.original[at]).collect()
            }
            _ => SmallVec::new(),
        }
    }

    /// Picks each term's function, and joins two where one function does both.
    fn choose_calls(&mut self) {
        let (formula, mut uses) = (self.formula, vec![0; self.fates.len()]);
        (0..uses.len()).flat_map(|term| self.arguments(term)).for_each(|term| uses[term] += 1);
        formula.results().for_each(|term| uses[self.original[term]] += 2);
        for (index, term) in formula.terms.iter().enumerate() {
            let (Source::Apply(op, given), arguments) = (&term.source, self.arguments(index)) else { continue };
            let input = formula.input_element(*op, given);
            self.picoseconds += op.picoseconds(input) / if self.is_simple(index) { 2 } else { 1 };
            if arguments.is_empty() || self.is_simple(index) {
                continue;
            }
            let joined = (0..2).filter(|_| arguments.len() == 2).find_map(|side| {
                let inner = arguments[side];
                let Source::Apply(first, _) = formula.terms[inner].source else { return None };
                let (1, &[a, b]) = (uses[inner], &self.fates[inner].call.as_ref()?.arguments[..]) else { return None };
                let function = elementwise::pair(first, *op, side == 1, input, self.isa)?;
                (formula.terms[inner].element == input).then(|| {
                    self.fates[inner].call = None;
                    Call { function, arguments: [a, b, arguments[1 - side]].into() }
                })
            });
            let function = || op.function(input, term.element, self.isa).expect("the caller checked");
            self.fates[index].call = Some(joined.unwrap_or_else(|| Call { function: function(), arguments }));
        }
    }

    fn find_uses(&mut self) {
        for index in 0..self.fates.len() {
            let called = self.fates[index].call.as_ref().map(|call| call.arguments.clone());
            let is_call = called.is_some();
            for term in called.or_else(|| self.is_simple(index).then(|| self.arguments(index))).unwrap_or_default() {
                self.fates[term].last_use = index;
                self.fates[term].is_called_for |= is_call;
            }
        }
        self.formula.stores.iter().for_each(|store| self.fates[self.original[store.term]].stores.push(store));
        self.formula.reduction.iter().for_each(|sum| self.fates[self.original[sum.term]].is_called_for = true);
    }

    /// Plans a term that is not part of a stretch.
    fn term(&mut self, index: usize) {
        let (term, fate) = (&self.formula.terms[index], &mut self.fates[index]);
        let (size, last_use, only_generated) =
            (term.element.size(), fate.last_use, !fate.is_called_for && fate.stores.is_empty());
        let mut walk = Walk::Flat;
        let register = match (&term.source, fate.call.take()) {
            (Source::Constant(_), _) if only_generated => return,
            (Source::Constant(bits), _) => {
                fate.repeats = true;
                self.registers.constant(&mut self.map, size, *bits)
            }
            (&Source::Load { operand, ref layout }, _) => {
                let access = Access { register: 0, operand, size, layout: layout.clone() };
                match self.walk(layout, size) {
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
        self.fates[index].register = register;
        self.streams[index] = Some(Stream { register, walk, is_bytes: term.element == ElementType::Bool });
        self.deliver(index);
        self.release(&[index], index + 1);
    }

    fn stretch(&mut self, stretch: Range<usize>) -> Option<()> {
        let (staged, mut written) = (self.staged?, Vec::new());
        for index in stretch.clone().filter(|&index| staged.is_simple[index]) {
            let fate = &self.fates[index];
            let is_read_later = fate.is_called_for || fate.last_use >= stretch.end;
            if is_read_later || !fate.stores.is_empty() {
                let stream = self.destination(index, staged.lane, !is_read_later && fate.stores.len() == 1);
                (self.fates[index].register, self.streams[index]) = (stream.register, Some(stream));
                written.push(index);
            }
        }
        let offset = self.assembly.add(staged, stretch.clone(), self.map.row, &self.original, &self.streams)?;
        self.map.steps.push(Step::Stretch(offset));
        written.iter().for_each(|&index| self.deliver(index));
        written.extend(stretch.clone().flat_map(|index| self.arguments(index)));
        self.release(&written, stretch.end);
        Some(())
    }

    /// Makes the stores and the reduction of a term that has been worked out.
    fn deliver(&mut self, index: usize) {
        let (formula, size) = (self.formula, self.formula.terms[index].element.size());
        for store in std::mem::take(&mut self.fates[index].stores) {
            let access = Access { register: 0, operand: store.operand, size, layout: store.layout.clone() };
            if self.walk(&store.layout, size) == Some(Walk::Flat) {
                let window = self.window(access, index);
                self.copy(index, window);
            } else {
                let register = self.expanded(index);
                self.picoseconds += 400;
                self.map.steps.push(Step::Scatter(Box::new(Access { register, ..access })));
            }
        }
        if let Some(reduction) = formula.reduction.as_ref().filter(|sum| self.original[sum.term] == index) {
            let (reducer, element) = (reduction.reducer, formula.terms[reduction.term].element);
            let register = self.expanded(index);
            self.map.steps.push(Step::Reduce { register });
            self.picoseconds += 60 + 3000 / if reducer.inner == 1 { reducer.length } else { reducer.inner };
            self.map.total = Some(Total {
                reducer,
                operand: reduction.operand,
                size,
                fold: elementwise::fold(reducer.op, element, self.isa).expect("the caller checked"),
                combine: reducer.op.function(element, element, self.isa).expect("what folds also combines"),
            });
        }
    }

    /// How every tile lies in a layout, if they all do alike.
    fn walk(&self, layout: &Layout, size: usize) -> Option<Walk> {
        let (inner, middle) = (layout.inner(), layout.middle());
        let in_rows = inner.size == self.map.row && (inner.size * middle.size).is_multiple_of(self.map.plane);
        let stride = i32::try_from(middle.stride * size as isize).ok().filter(|_| in_rows);
        match (inner.stride, inner.size.is_multiple_of(self.map.plane)) {
            (1, true) => Some(Walk::Flat),
            (0, true) => Some(Walk::Repeated(0)),
            (1, false) => stride.map(Walk::Rows),
            // With a stride of 0 the two axes would have been one.
            (0, false) => stride.map(Walk::Repeated),
            _ => None,
        }
    }

    /// Where to make a term: in the place of one of its stores, if that suits.
    fn destination(&mut self, index: usize, size: usize, in_rows: bool) -> Stream {
        let suits = |store: &Store| self.walk(&store.layout, size).filter(|&walk| walk == Walk::Flat || in_rows);
        let found = self.fates[index].stores.iter().enumerate().find_map(|(at, store)| Some((at, suits(store)?)));
        let Some((at, walk)) = found else {
            return Stream { register: self.registers.temporary(size), walk: Walk::Flat, is_bytes: false };
        };
        let store = self.fates[index].stores.remove(at);
        let register =
            self.window(Access { register: 0, operand: store.operand, size, layout: store.layout.clone() }, index);
        Stream { register, walk, is_bytes: false }
    }

    /// Frees the registers of those terms that nothing from `end` on reads.
    fn release(&mut self, terms: &[usize], end: usize) {
        for &term in terms.iter().filter(|&&term| self.fates[term].last_use < end) {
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
        self.fates[term].repeats = true;
        register
    }

    fn call(&mut self, function: Function, out: usize, terms: &[usize]) {
        let arguments = std::array::from_fn(|at| self.fates[terms[at.min(terms.len() - 1)]].register as u32);
        let repeats = terms.iter().enumerate().map(|(at, &term)| u32::from(self.fates[term].repeats) << at).sum();
        self.map.steps.push(Step::Call { function, out: out as u32, arguments, repeats });
    }

    fn copy(&mut self, term: usize, register: usize) {
        let element = self.formula.terms[term].element;
        self.call(Primitive::Copy.function(element, element, self.isa).expect("anything copies"), register, &[term]);
    }

    /// A register with the whole tile of a term.
    fn expanded(&mut self, term: usize) -> usize {
        if !self.fates[term].repeats {
            return self.fates[term].register;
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
        map.nanoseconds = map.count.saturating_mul(self.picoseconds) / 1000 + 3 * map.steps.len() + 10;
        let wanted = (TASK_NANOSECONDS * 1000 / self.picoseconds).max(map.count / 64).max(1);
        let segment = map.total.as_ref().map(|total| total.reducer.length * total.reducer.inner);
        let unit = segment.unwrap_or(if map.row <= wanted { map.row } else { map.tile.min(1024) });
        map.task_length = wanted.next_multiple_of(unit);
        map.tasks = match &map.total {
            Some(total) if total.reducer.parts() > 1 => map.count / unit * total.reducer.parts(),
            _ => map.count.div_ceil(map.task_length),
        };
        Some(map)
    }
}
