//! The first pass of planning: the function that works out each term, and what reads it.

use smallvec::SmallVec;

use super::Planner;
use crate::elementwise::{self, Function, Primitive};
use crate::map::{Source, Store};

type Arguments = SmallVec<[usize; 3]>;

/// An `Apply` as it will be called, perhaps with another folded into it.
pub(super) struct Call {
    pub function: Function,
    pub arguments: Arguments,
}

/// What is known of a term that is the first with its bits.
#[derive(Default)]
pub(super) struct Usage<'f> {
    pub call: Option<Call>,
    pub stores: SmallVec<[&'f Store; 1]>,
    /// The last term that reads it, or else the term itself.
    pub last_use: usize,
    /// Whether anything but generated code reads it.
    pub is_called_for: bool,
    pub register: usize,
    /// Whether the register repeats one element, in place of holding a tile.
    pub repeats: bool,
}

impl Usage<'_> {
    pub fn unread(term: usize) -> Self {
        Self { last_use: term, ..Self::default() }
    }
}

impl Planner<'_> {
    /// Whether generated code works the term out.
    fn is_simple(&self, term: usize) -> bool {
        self.staged.is_some_and(|staged| staged.is_simple[term])
    }

    /// A copy has none, since its original stands for it.
    pub(super) fn arguments(&self, term: usize) -> Arguments {
        match &self.formula.terms[term].source {
            Source::Apply(op, arguments) if *op != Primitive::Copy => {
                arguments.iter().map(|&at| self.original[at]).collect()
            }
            _ => SmallVec::new(),
        }
    }

    /// Picks each term's function, and joins two where one function does both.
    pub(super) fn choose_calls(&mut self) {
        let formula = self.formula;
        let mut readers = vec![0; formula.terms.len()];
        (0..readers.len()).flat_map(|term| self.arguments(term)).for_each(|term| readers[term] += 1);
        // A result must exist on its own, like a term that two others read.
        formula.results().for_each(|term| readers[self.original[term]] += 2);
        for (index, term) in formula.terms.iter().enumerate() {
            let Source::Apply(op, given) = &term.source else { continue };
            let input = formula.input_element(*op, given);
            self.picoseconds += op.picoseconds(input) / if self.is_simple(index) { 2 } else { 1 };
            let arguments = self.arguments(index);
            if arguments.is_empty() || self.is_simple(index) {
                continue;
            }
            let joined = (0..2).find_map(|side| self.join(index, side, &readers));
            let function = || op.function(input, term.element, self.isa).expect("the caller checked");
            self.usages[index].call = Some(joined.unwrap_or_else(|| Call { function: function(), arguments }));
        }
    }

    /// One call for a binary term and for its argument on this side, which then loses its own call.
    fn join(&mut self, term: usize, side: usize, readers: &[usize]) -> Option<Call> {
        let terms = &self.formula.terms;
        let Source::Apply(outer_op, given) = &terms[term].source else { return None };
        let input = self.formula.input_element(*outer_op, given);
        let arguments: [usize; 2] = self.arguments(term)[..].try_into().ok()?;
        let inner = arguments[side];
        if readers[inner] != 1 || terms[inner].element != input {
            return None;
        }
        let Source::Apply(inner_op, _) = terms[inner].source else { return None };
        let &[a, b] = &self.usages[inner].call.as_ref()?.arguments[..] else { return None };
        let function = elementwise::pair(inner_op, *outer_op, side == 1, input, self.isa)?;
        self.usages[inner].call = None;
        Some(Call { function, arguments: [a, b, arguments[1 - side]].into() })
    }

    pub(super) fn find_uses(&mut self) {
        for index in 0..self.usages.len() {
            let is_call = self.usages[index].call.is_some();
            let read = match &self.usages[index].call {
                Some(call) => call.arguments.clone(),
                None if self.is_simple(index) => self.arguments(index),
                None => continue,
            };
            for term in read {
                self.usages[term].last_use = index;
                self.usages[term].is_called_for |= is_call;
            }
        }
        for store in &self.formula.stores {
            self.usages[self.original[store.term]].stores.push(store);
        }
        if let Some(reduction) = &self.formula.reduction {
            self.usages[self.original[reduction.term]].is_called_for = true;
        }
    }
}
