//! Fused elementwise work: a formula over strided operands, run one cache-sized tile at a time.

mod fused;
mod plan;
mod run;
mod steps;

use smallvec::SmallVec;
use tandem_tensor::ElementType;

use crate::elementwise::Primitive;
use crate::{Layout, Reach};
pub use steps::Map;

/// Terms to work out at each of `count` indices, and what becomes of them. Operands are numbered by their user.
#[derive(Clone, Debug, Default)]
pub struct Formula {
    pub count: usize,
    /// Each reads only earlier ones.
    pub terms: Vec<Term>,
    pub stores: Vec<Store>,
    pub reduction: Option<Reduction>,
}

#[derive(Clone, Debug)]
pub struct Term {
    pub element: ElementType,
    pub source: Source,
}

#[derive(Clone, Debug)]
pub enum Source {
    Load {
        operand: usize,
        layout: Layout,
    },
    /// Little-endian bits.
    Constant(u128),
    /// The index itself, as an integer of 32 or 64 bits.
    Index,
    Apply(Primitive, SmallVec<[usize; 3]>),
}

#[derive(Clone, Debug)]
pub struct Store {
    pub term: usize,
    pub operand: usize,
    pub layout: Layout,
}

#[derive(Clone, Debug)]
pub struct Reduction {
    pub term: usize,
    pub operand: usize,
    pub reducer: Reducer,
}

/// Reduces `[outer, length, inner]` to `[outer, parts, inner]`, each part covering `chunk` of the length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reducer {
    pub op: Primitive,
    /// The bits of the value that each result starts from.
    pub start: u64,
    pub length: usize,
    pub inner: usize,
    pub chunk: usize,
}

impl Reducer {
    pub fn parts(&self) -> usize {
        self.length.div_ceil(self.chunk)
    }
}

impl Formula {
    /// All that working it out touches, if each layout has `count` elements.
    pub fn reach(&self) -> Vec<Reach> {
        let size = |term: usize| self.terms[term].element.size();
        let mut reach = Vec::new();
        for term in &self.terms {
            if let Source::Load { operand, layout } = &term.source {
                reach.push(Reach::strided(*operand, term.element.size(), &[layout]));
            }
        }
        for store in &self.stores {
            reach.push(Reach::strided(store.operand, size(store.term), &[&store.layout]).written());
        }
        if let Some(Reduction { term, operand, reducer }) = &self.reduction {
            let dims = [self.count.div_ceil(reducer.length), reducer.parts()];
            reach.push(Reach::dense(*operand, size(*term), &dims).written());
        }
        reach
    }

    /// For each term, the first that has the same bits.
    fn originals(&self) -> Vec<usize> {
        let mut original = Vec::with_capacity(self.terms.len());
        for (index, term) in self.terms.iter().enumerate() {
            original.push(if let Source::Apply(Primitive::Copy, arguments) = &term.source {
                original[arguments[0]]
            } else {
                index
            });
        }
        original
    }

    /// The terms that are stored or reduced.
    fn results(&self) -> impl Iterator<Item = usize> {
        self.stores.iter().map(|store| store.term).chain(self.reduction.iter().map(|reduction| reduction.term))
    }

    /// The type that selects the code of an `Apply`: see [`Primitive::function`].
    pub fn input_element(&self, op: Primitive, arguments: &[usize]) -> ElementType {
        self.terms[arguments[usize::from(op == Primitive::Select)]].element
    }
}
