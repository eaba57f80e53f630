//! Stretches of simple arithmetic as generated AVX2 or AVX-512 loops, which keep their values in registers.
//!
//! One function for each primitive stores every intermediate tile, and is bound by those stores. Cranelift's vectors
//! stop at 128 bits, so these loops are assembled with `iced_x86`. They give the bits that the functions do.

mod assembler;
mod lower;
mod math;
mod spill;
mod wide;
mod x86;

use std::ops::Range;

pub(super) use lower::{Stream, Walk};
use memmap2::{Mmap, MmapMut};
use tandem_tensor::ElementType;

use super::{Formula, Source};
use crate::Isa;

/// A formula in an order that puts its simple terms in few stretches.
pub(super) struct Staged {
    pub formula: Formula,
    /// The bytes of the elements that the stretches work on.
    pub lane: usize,
    pub is_simple: Vec<bool>,
    pub stretches: Vec<Range<usize>>,
}

fn supported(formula: &Formula, term: usize, lane: usize) -> bool {
    let Source::Apply(op, arguments) = &formula.terms[term].source else { return false };
    let known = matches!(formula.terms[arguments[arguments.len() - 1]].source, Source::Constant(_));
    lower::supports(*op, formula.input_element(*op, arguments), formula.terms[term].element, lane, known)
}

/// None unless the formula has simple arithmetic.
pub(super) fn stage(formula: &Formula) -> Option<Staged> {
    let count = formula.terms.len();
    let original = formula.originals();
    let simple_terms = |lane| (0..count).filter(|&term| supported(formula, term, lane)).count();
    let lane = if simple_terms(8) > simple_terms(4) { 8 } else { 4 };

    // Each term goes as late as it can. Counting from the end, even stages are simple and odd ones are calls.
    let mut stages = vec![0; count];
    let mut is_simple = vec![false; count];
    // Whether anything but generated code reads the term.
    let mut as_bytes = vec![false; count];
    formula.results().for_each(|term| as_bytes[original[term]] = true);
    for (index, term) in formula.terms.iter().enumerate().rev().filter(|&(index, _)| original[index] == index) {
        let Source::Apply(_, arguments) = &term.source else {
            stages[index] = usize::MAX;
            continue;
        };
        // A boolean is a mask inside generated code, and a byte everywhere else.
        is_simple[index] = supported(formula, index, lane) && !(term.element == ElementType::Bool && as_bytes[index]);
        stages[index] = if is_simple[index] { stages[index].next_multiple_of(2) } else { stages[index] | 1 };
        for argument in arguments.iter().map(|&argument| original[argument]) {
            as_bytes[argument] |= !is_simple[index];
            stages[argument] = stages[argument].max(stages[index]);
        }
    }
    if !is_simple.contains(&true) {
        return None;
    }

    let mut order: Vec<usize> = (0..count).collect();
    order.sort_by_key(|&term| std::cmp::Reverse(stages[original[term]]));
    let mut places = vec![0; count];
    order.iter().enumerate().for_each(|(place, &term)| places[term] = place);
    let mut staged = formula.clone();
    staged.terms = order.iter().map(|&term| formula.terms[term].clone()).collect();
    for term in &mut staged.terms {
        if let Source::Apply(_, arguments) = &mut term.source {
            arguments.iter_mut().for_each(|argument| *argument = places[*argument]);
        }
    }
    staged.stores.iter_mut().for_each(|store| store.term = places[store.term]);
    staged.reduction.iter_mut().for_each(|reduction| reduction.term = places[reduction.term]);

    let groups = order.chunk_by(|&a, &b| stages[original[a]] == stages[original[b]]);
    let stretches =
        groups.filter(|group| is_simple[group[0]]).map(|group| places[group[0]]..places[group[0]] + group.len());
    let stretches = stretches.collect();
    Some(Staged { formula: staged, lane, is_simple: order.iter().map(|&term| is_simple[term]).collect(), stretches })
}

/// Generated functions, one after another.
#[derive(Default)]
pub(super) struct Assembly(assembler::Assembler);

impl Assembly {
    /// Adds a stretch, and gives its offset. Every term that it reads from outside has a stream, and so has each of its
    /// own that it must write. None if it needs too many registers.
    pub fn add(
        &mut self,
        staged: &Staged,
        stretch: Range<usize>,
        row: usize,
        isa: Isa,
        original: &[usize],
        streams: &[Option<Stream>],
    ) -> Option<usize> {
        let is_wide = isa.vector_bytes() == 64 && row * staged.lane > 32;
        x86::emit(lower::lower(staged, stretch, original, streams, is_wide), row, &mut self.0)
    }

    /// None where memory may not be executable.
    pub fn finish(self) -> Option<Code> {
        let bytes = self.0.finish();
        let mut memory = MmapMut::map_anon(bytes.len()).ok()?;
        memory.copy_from_slice(&bytes);
        memory.make_exec().ok().map(Code)
    }
}

pub(super) struct Code(Mmap);

impl Code {
    /// # Safety
    /// The machine has the instruction set, a stretch starts at `offset`, and its streams in the table are valid for the rows.
    #[inline(always)]
    pub unsafe fn call(&self, offset: usize, table: *mut *mut u8, rows: usize, length: usize) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the code was generated with this signature.
        unsafe {
            type Stretch = unsafe extern "sysv64" fn(*mut *mut u8, usize, usize);
            std::mem::transmute::<*const u8, Stretch>(self.0.as_ptr().add(offset))(table, rows, length);
        }
        #[cfg(not(target_arch = "x86_64"))]
        unreachable!("no code is generated here: {:?}", (&self.0, offset, table, rows, length));
    }
}
