//! Turns a formula into steps over registers, each of which holds one tile of a term.

use smallvec::SmallVec;

use super::{Formula, Reducer, Source};
use crate::elementwise::{self, Fold, Function, Primitive, REPEAT};
use crate::pool::TASK_NANOSECONDS;
use crate::{Isa, Layout};

/// Rows at least this long are worked on where they lie. Shorter ones are gathered, many to a tile.
const LONG_ROW: usize = 48;
/// What the registers may take of the first-level cache.
const REGISTER_BYTES: usize = 20 << 10;
const LONGEST_TILE: usize = 1024;
pub(super) const LINE: usize = 64;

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
    /// No tile crosses a multiple of this.
    pub(super) row: usize,
    pub(super) tile: usize,
    pub(super) task_length: usize,
    pub(super) tasks: usize,
    pub(super) nanoseconds: usize,
    pub(super) registers: usize,
    pub(super) scratch_bytes: usize,
    pub(super) constants: Vec<u128>,
    pub(super) homes: Vec<(usize, Home)>,
    /// Operands with one value, filled in once for each task.
    pub(super) uniforms: Vec<Access>,
    /// Registers that point into an operand.
    pub(super) windows: Vec<Access>,
    pub(super) steps: Vec<Step>,
    pub(super) total: Option<Total>,
    /// For each dense operand, the last term that reads it or the one that writes it.
    touches: Vec<(usize, usize)>,
}

/// An `Apply` as it will be called, perhaps with another folded into it.
struct Call {
    function: Function,
    arguments: SmallVec<[usize; 3]>,
}

struct Planner<'f> {
    formula: &'f Formula,
    isa: Isa,
    map: Map,
    /// The term with the same bits that is worked out.
    original: Vec<usize>,
    register: Vec<usize>,
    repeats: Vec<bool>,
    /// Registers of a tile's length with their element sizes; then those of them that are free.
    temporaries: Vec<(usize, usize)>,
    free: Vec<(usize, usize)>,
    short: Vec<usize>,
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Map {
    /// The count is not 0, and every primitive has a function for its types.
    pub fn new(formula: &Formula, isa: Isa) -> Self {
        let terms = formula.terms.len();
        let mut planner = Planner {
            formula,
            isa,
            map: Map { count: formula.count, row: row_length(formula), ..Map::default() },
            original: Vec::with_capacity(terms),
            register: vec![0; terms],
            repeats: vec![false; terms],
            temporaries: Vec::new(),
            free: Vec::new(),
            short: Vec::new(),
        };
        let calls = planner.calls();
        planner.steps(&calls);
        planner.finish()
    }

    /// Whether a stored operand may be the very memory of a loaded one with elements of the same size.
    pub fn may_overwrite(&self, loaded: usize, stored: usize) -> bool {
        let touch = |operand| self.touches.iter().find(|touch| touch.0 == operand).map(|touch| touch.1);
        matches!((touch(loaded), touch(stored)), (Some(read), Some(written)) if read <= written)
    }
}

fn row_length(formula: &Formula) -> usize {
    let loads = formula.terms.iter().filter_map(|term| match &term.source {
        Source::Load { layout, .. } => Some(layout),
        _ => None,
    });
    let inner = loads.chain(formula.stores.iter().map(|store| &store.layout)).map(Layout::inner);
    let long = inner.filter(|axis| axis.size >= LONG_ROW && matches!(axis.stride, 0 | 1));
    let row = long.fold(formula.count, |row, axis| gcd(row, axis.size));
    if row >= LONG_ROW { row } else { formula.count }
}

impl Planner<'_> {
    /// Picks each term's function, and joins two where one function does both.
    fn calls(&mut self) -> Vec<Option<Call>> {
        let formula = self.formula;
        let mut uses = vec![0; formula.terms.len()];
        for (index, term) in formula.terms.iter().enumerate() {
            self.original.push(index);
            match &term.source {
                Source::Apply(Primitive::Copy, arguments) => self.original[index] = self.original[arguments[0]],
                Source::Apply(_, arguments) => arguments.iter().for_each(|&term| uses[self.original[term]] += 1),
                _ => {}
            }
        }
        let results = formula.stores.iter().map(|store| store.term).chain(formula.reduction.iter().map(|sum| sum.term));
        results.for_each(|term| uses[self.original[term]] += 2);

        let mut calls: Vec<Option<Call>> = Vec::with_capacity(formula.terms.len());
        for term in &formula.terms {
            let call = match &term.source {
                Source::Apply(op, given) if *op != Primitive::Copy => {
                    let input = formula.input_element(*op, given);
                    self.map.nanoseconds += op.picoseconds(input);
                    let arguments: SmallVec<[usize; 3]> = given.iter().map(|&term| self.original[term]).collect();
                    let joined = (0..2).filter(|_| arguments.len() == 2).find_map(|side| {
                        let inner = arguments[side];
                        let Source::Apply(first, _) = formula.terms[inner].source else { return None };
                        let (1, &[a, b]) = (uses[inner], &calls[inner].as_ref()?.arguments[..]) else { return None };
                        let function = elementwise::pair(first, *op, side == 1, input, self.isa)?;
                        (formula.terms[inner].element == input).then(|| {
                            calls[inner] = None;
                            Call { function, arguments: [a, b, arguments[1 - side]].into() }
                        })
                    });
                    let function = || op.function(input, term.element, self.isa).expect("the caller checked");
                    Some(joined.unwrap_or_else(|| Call { function: function(), arguments }))
                }
                _ => None,
            };
            calls.push(call);
        }
        calls
    }

    fn steps(&mut self, calls: &[Option<Call>]) {
        let formula = self.formula;
        let mut last_use: Vec<_> = (0..calls.len()).collect();
        for (index, call) in calls.iter().enumerate() {
            call.iter().flat_map(|call| &call.arguments).for_each(|&term| last_use[term] = index);
        }
        let mut stores: Vec<_> = formula.stores.iter().map(|store| (self.original[store.term], store)).collect();
        stores.sort_by_key(|&(term, _)| std::cmp::Reverse(term));

        for (index, term) in formula.terms.iter().enumerate() {
            let size = term.element.size();
            let own = stores.split_off(stores.partition_point(|&(term, _)| term > index));
            let mut own: SmallVec<[_; 2]> = own.into_iter().map(|(_, store)| store).collect();
            // A term that is stored is made in its final place.
            let mut destination = |planner: &mut Self| match own.iter().position(|s| planner.in_rows(&s.layout, 1)) {
                Some(at) => {
                    let store = own.remove(at);
                    planner.window(store.operand, size, &store.layout, index)
                }
                None => planner.temporary(size),
            };
            self.register[index] = match (&term.source, &calls[index]) {
                (Source::Constant(bits), _) => self.constant(index, *bits),
                (Source::Load { operand, layout }, _) if self.in_rows(layout, 1) => {
                    self.window(*operand, size, layout, last_use[index])
                }
                (Source::Load { operand, layout }, _) if self.in_rows(layout, 0) => {
                    self.repeat(index, *operand, layout)
                }
                (Source::Load { operand, layout }, _) => {
                    let register = destination(self);
                    self.map.nanoseconds += if layout.inner().stride == 1 { 200 } else { 600 };
                    let access = Access { register, operand: *operand, size, layout: layout.clone() };
                    self.map.steps.push(Step::Gather(Box::new(access)));
                    register
                }
                (Source::Index, _) => {
                    let register = destination(self);
                    self.map.steps.push(Step::Index { register, size });
                    register
                }
                (_, Some(call)) => {
                    // An operand's register may become the result's: they have the same element size.
                    call.arguments.iter().filter(|&&term| last_use[term] == index).for_each(|&term| self.release(term));
                    let register = destination(self);
                    self.call(call.function, register, &call.arguments);
                    register
                }
                (_, None) => continue,
            };
            for store in own {
                if self.in_rows(&store.layout, 1) {
                    let window = self.window(store.operand, size, &store.layout, index);
                    self.copy(index, window);
                } else {
                    let register = self.expanded(index);
                    self.map.nanoseconds += 400;
                    let access = Access { register, operand: store.operand, size, layout: store.layout.clone() };
                    self.map.steps.push(Step::Scatter(Box::new(access)));
                }
            }
            if let Some(reduction) = formula.reduction.as_ref().filter(|sum| self.original[sum.term] == index) {
                let (reducer, element) = (reduction.reducer, formula.terms[reduction.term].element);
                let register = self.expanded(index);
                self.map.steps.push(Step::Reduce { register });
                self.map.nanoseconds += 60 + 4000 / if reducer.inner == 1 { reducer.length } else { reducer.inner };
                self.map.total = Some(Total {
                    reducer,
                    operand: reduction.operand,
                    size,
                    fold: elementwise::fold(reducer.op, element, self.isa).expect("the caller checked"),
                    combine: reducer.op.function(element, element, self.isa).expect("what folds also combines"),
                });
            }
            if last_use[index] == index {
                self.release(index);
            }
        }
    }

    /// Whether the offsets of every tile advance by `stride`.
    fn in_rows(&self, layout: &Layout, stride: isize) -> bool {
        layout.inner().stride == stride && layout.inner().size.is_multiple_of(self.map.row)
    }

    fn new_register(&mut self) -> usize {
        self.map.registers += 1;
        self.map.registers - 1
    }

    fn temporary(&mut self, size: usize) -> usize {
        if let Some(at) = self.free.iter().rposition(|free| free.1 == size) {
            return self.free.remove(at).0;
        }
        let register = self.new_register();
        self.temporaries.push((register, size));
        register
    }

    fn release(&mut self, term: usize) {
        let entry = (self.register[term], self.formula.terms[term].element.size());
        if self.temporaries.binary_search(&entry).is_ok() && !self.free.contains(&entry) {
            self.free.push(entry);
        }
    }

    fn window(&mut self, operand: usize, size: usize, layout: &Layout, touched_at: usize) -> usize {
        let register = self.new_register();
        self.map.nanoseconds += 12 * size;
        self.map.windows.push(Access { register, operand, size, layout: layout.clone() });
        if layout.is_dense() {
            self.map.touches.push((operand, touched_at));
        }
        register
    }

    fn constant(&mut self, term: usize, mut bits: u128) -> usize {
        let (register, size) = (self.new_register(), self.formula.terms[term].element.size());
        (size.ilog2()..4).for_each(|doubling| bits |= bits << (8 << doubling));
        let constants = &mut self.map.constants;
        self.map.homes.push((register, Home::Constants(constants.len())));
        constants.extend(std::iter::repeat_n(bits, (self.formula.count.min(REPEAT) * size).div_ceil(16)));
        self.repeats[term] = true;
        register
    }

    fn repeat(&mut self, term: usize, operand: usize, layout: &Layout) -> usize {
        let (register, size) = (self.new_register(), self.formula.terms[term].element.size());
        let access = Access { register, operand, size, layout: layout.clone() };
        match layout.is_uniform() {
            true => self.map.uniforms.push(access),
            false => self.map.steps.push(Step::Repeat(Box::new(access))),
        }
        self.short.push(register);
        self.repeats[term] = true;
        register
    }

    fn call(&mut self, function: Function, out: usize, terms: &[usize]) {
        let arguments = std::array::from_fn(|at| self.register[terms[at.min(terms.len() - 1)]] as u32);
        let repeats = terms.iter().enumerate().map(|(at, &term)| u32::from(self.repeats[term]) << at).sum();
        self.map.steps.push(Step::Call { function, out: out as u32, arguments, repeats });
    }

    fn copy(&mut self, term: usize, register: usize) {
        let element = self.formula.terms[term].element;
        self.call(Primitive::Copy.function(element, element, self.isa).expect("anything copies"), register, &[term]);
    }

    /// A register with the whole tile of a term.
    fn expanded(&mut self, term: usize) -> usize {
        if !self.repeats[term] {
            return self.register[term];
        }
        let register = self.temporary(self.formula.terms[term].element.size());
        self.copy(term, register);
        register
    }

    fn finish(self) -> Map {
        let mut map = self.map;
        let bytes = self.temporaries.iter().map(|temporary| temporary.1).sum::<usize>();
        map.tile = (1 << (REGISTER_BYTES / bytes.max(1)).clamp(128, LONGEST_TILE).ilog2()).min(map.row);

        let mut end = (map.registers * size_of::<usize>()).next_multiple_of(LINE);
        let short = self.short.iter().map(|&register| (register, REPEAT * 16));
        for (register, bytes) in self.temporaries.iter().map(|&(id, size)| (id, size * map.tile)).chain(short) {
            map.homes.push((register, Home::Scratch(end)));
            end += bytes.next_multiple_of(LINE);
        }
        map.scratch_bytes = end;

        // Until here, `nanoseconds` has summed the picoseconds for one element.
        let picoseconds = map.nanoseconds.max(1);
        map.nanoseconds = map.count.saturating_mul(picoseconds) / 1000 + 3 * map.steps.len() + 10;
        let wanted = (TASK_NANOSECONDS * 1000 / picoseconds).max(map.count / 256).max(1);
        let segment = map.total.as_ref().map(|total| total.reducer.length * total.reducer.inner);
        let unit = segment.unwrap_or(if map.row <= wanted { map.row } else { map.tile });
        map.task_length = wanted.next_multiple_of(unit);
        map.tasks = match &map.total {
            Some(total) if total.reducer.parts() > 1 => map.count / unit * total.reducer.parts(),
            _ => map.count.div_ceil(map.task_length),
        };
        map
    }
}
