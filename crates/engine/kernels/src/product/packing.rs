//! Copies a block of a matrix into the panels that a tile reads in order, and turns its elements into words.
//!
//! A panel holds some lines side by side: a row of their words for each step along the depth.

use std::hint::black_box;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::num::Wrapping;
use std::ops::Range;

use half::bf16;
use tandem_tensor::ElementType::{self, *};

use super::stored::{Stored, with_stored};
use super::transpose::{SIDE, Turner};
use super::{Arithmetic, Matrices};
use crate::elementwise::nearest_bf16;
use crate::isa::for_each_isa;
use crate::prefetch::prefetch;
use crate::{Isa, Layout};

/// The most lines of a panel.
pub(super) const WIDEST_PANEL: usize = 64;
/// So many rows of the panels are filled from start to end at a time.
const ROWS_AT_ONCE: usize = 8;
/// Fewer lines than this are not worth a transposition.
const FEW_LINES: usize = 4;

/// How lines are dealt out to panels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Widths {
    /// Of every panel but the last. It is a multiple of `unit`.
    pub full: usize,
    /// The last panel is padded to a multiple of this.
    pub unit: usize,
}

impl Widths {
    pub fn padded(self, lines: usize) -> usize {
        lines.next_multiple_of(self.unit)
    }

    /// Of the panel that takes the first of so many lines.
    #[inline(always)]
    pub fn of_next(self, lines: usize) -> usize {
        if lines >= self.full { self.full } else { self.padded(lines) }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Left,
    Right,
}

/// Packs blocks of one operand.
pub(super) struct Packer {
    pub widths: Widths,
    function: unsafe extern "C" fn(*const Job),
    turner: Turner,
}

struct Job<'a> {
    packer: &'a Packer,
    matrices: &'a Matrices,
    matrix: *const u8,
    lines: Range<usize>,
    depth: Range<usize>,
    panels: *mut u8,
}

impl Packer {
    pub fn new(stored: ElementType, arithmetic: Arithmetic, side: Side, widths: Widths, isa: Isa) -> Self {
        assert!(widths.full <= WIDEST_PANEL && widths.full.is_multiple_of(widths.unit), "{widths:?}");
        let function = match (arithmetic, stored) {
            (Arithmetic::Plain(sum), _) => with_stored!(stored, sum, S, E => packer::<Single<S, E>>(isa)),
            (Arithmetic::Bf16Pairs, BF16) => packer::<Bf16Pair<bf16>>(isa),
            (Arithmetic::Bf16Pairs, F32) => packer::<RoundedPair>(isa),
            (Arithmetic::Bf16Pairs, I8) => packer::<Bf16Pair<i8>>(isa),
            (Arithmetic::Bf16Pairs, U8) => packer::<Bf16Pair<u8>>(isa),
            (Arithmetic::I16Pairs, I16) => packer::<I16Pair<i16>>(isa),
            (Arithmetic::I16Pairs, I8) => packer::<I16Pair<i8>>(isa),
            (Arithmetic::I16Pairs, U8) => packer::<I16Pair<u8>>(isa),
            (Arithmetic::I8Quads, I8) if side == Side::Left => packer::<Quad<0>>(isa),
            (Arithmetic::I8Quads, I8) => packer::<Quad<0x8080_8080>>(isa),
            _ => unreachable!("{arithmetic:?} reads no {stored}"),
        };
        Self { widths, function, turner: Turner::new(arithmetic.word_bytes(), isa) }
    }

    /// Writes the panels one after another. A last word that the depth does not fill is padded with zeros.
    ///
    /// # Safety
    /// `matrix` is one of the `matrices`, of the packer's type. It has those lines and that depth, which starts on a
    /// word. `panels` has room for the padded lines' words, and is aligned for them.
    #[inline]
    pub unsafe fn pack(
        &self,
        matrices: &Matrices,
        matrix: *const u8,
        lines: Range<usize>,
        depth: Range<usize>,
        panels: *mut u8,
    ) {
        // SAFETY: as the caller vouches.
        unsafe { (self.function)(&Job { packer: self, matrices, matrix, lines, depth, panels }) }
    }
}

/// How elements that follow each other along the depth make a word.
trait Wording {
    type Element: Copy + Default;
    type Word: Copy + Default;
    const GROUP: usize;

    fn word(element: impl Fn(usize) -> Self::Element) -> Self::Word;
}

struct Single<S, E>(PhantomData<(S, E)>);
struct Bf16Pair<S>(PhantomData<S>);
struct RoundedPair;
struct I16Pair<S>(PhantomData<S>);
/// Flipping the top bit of a byte adds 128 to it, and makes it unsigned.
struct Quad<const FLIPPED: u32>;

impl<S: Stored<E>, E: Copy + Default> Wording for Single<S, E> {
    type Element = S;
    type Word = E;
    const GROUP: usize = 1;

    #[inline(always)]
    fn word(element: impl Fn(usize) -> S) -> E {
        element(0).widened()
    }
}

impl<S: Stored<f32>> Wording for Bf16Pair<S> {
    type Element = S;
    type Word = u32;
    const GROUP: usize = 2;

    #[inline(always)]
    fn word(element: impl Fn(usize) -> S) -> u32 {
        element(0).widened().to_bits() >> 16 | element(1).widened().to_bits() & 0xffff_0000
    }
}

impl Wording for RoundedPair {
    type Element = f32;
    type Word = u32;
    const GROUP: usize = 2;

    #[inline(always)]
    fn word(element: impl Fn(usize) -> f32) -> u32 {
        nearest_bf16(element(0)) >> 16 | nearest_bf16(element(1))
    }
}

impl<S: Stored<Wrapping<i32>>> Wording for I16Pair<S> {
    type Element = S;
    type Word = u32;
    const GROUP: usize = 2;

    #[inline(always)]
    fn word(element: impl Fn(usize) -> S) -> u32 {
        element(0).widened().0 as u32 & 0xffff | (element(1).widened().0 as u32) << 16
    }
}

impl<const FLIPPED: u32> Wording for Quad<FLIPPED> {
    type Element = u8;
    type Word = u32;
    const GROUP: usize = 4;

    #[inline(always)]
    fn word(element: impl Fn(usize) -> u8) -> u32 {
        let byte = |at: usize| u32::from(element(at)) << (8 * at);
        (byte(0) | byte(1) | byte(2) | byte(3)) ^ FLIPPED
    }
}

for_each_isa!(fn packer<T: Wording>(job: *const Job) = pack);

/// # Safety
/// As for [`Packer::pack`].
#[inline(always)]
unsafe fn pack<W: Wording, const FMA: bool>(job: *const Job) {
    // SAFETY: each way of filling reads only the job's lines and depth, and writes only their places in the panels.
    unsafe {
        let job = &*job;
        let Matrices { lines, depth, .. } = job.matrices;
        let filler = Filler::<W> { job, rows: job.depth.len().div_ceil(W::GROUP), wording: PhantomData };
        filler.clear_padding();
        let whole_rows = job.depth.len() / W::GROUP;
        if has_runs_of(lines, FEW_LINES) {
            filler.along_lines(whole_rows);
            filler.one_by_one(whole_rows..filler.rows);
        } else if has_words_in_runs(depth, W::GROUP) && whole_rows >= SIDE && job.lines.len() >= FEW_LINES {
            filler.along_depth(whole_rows);
            filler.one_by_one(whole_rows..filler.rows);
        } else {
            filler.one_by_one(0..filler.rows);
        }
    }
}

fn has_runs_of(layout: &Layout, length: usize) -> bool {
    layout.inner().stride == 1 && layout.inner().size >= length
}

/// Whether the elements of each word follow each other in memory, perhaps but for those of the last.
pub(super) fn has_words_in_runs(depth: &Layout, group: usize) -> bool {
    depth.inner().stride == 1 && (depth.is_dense() || depth.inner().size.is_multiple_of(group))
}

/// Lines and rows count from the start of the job's block. Every method needs what [`Packer::pack`] does.
struct Filler<'a, W> {
    job: &'a Job<'a>,
    /// Of each panel.
    rows: usize,
    wording: PhantomData<W>,
}

impl<W: Wording> Filler<'_, W> {
    /// The first word and the width of the panel that starts with this line.
    #[inline(always)]
    fn panel(&self, first_line: usize) -> (*mut W::Word, usize) {
        let width = self.job.packer.widths.of_next(self.job.lines.len() - first_line);
        (self.job.panels.cast::<W::Word>().wrapping_add(first_line * self.rows), width)
    }

    #[inline(always)]
    fn element(&self, offset: isize) -> *const W::Element {
        self.job.matrix.cast::<W::Element>().wrapping_offset(offset)
    }

    /// Sums of unused columns are dropped, but stale bits there could be subnormals, which are slow.
    #[inline(always)]
    unsafe fn clear_padding(&self) {
        let (lines, widths) = (self.job.lines.len(), self.job.packer.widths);
        if !lines.is_multiple_of(widths.unit) {
            let (panel, width) = self.panel(lines - lines % widths.full);
            // SAFETY: this is the last panel.
            unsafe { panel.write_bytes(0, width * self.rows) };
        }
    }

    /// For lines that follow each other in memory.
    #[inline(always)]
    unsafe fn along_lines(&self, rows: usize) {
        let Job { matrices, lines, depth, packer, .. } = self.job;
        let full = packer.widths.full;
        for first_row in (0..rows).step_by(ROWS_AT_ONCE) {
            let count = ROWS_AT_ONCE.min(rows - first_row);
            let mut steps = [0; ROWS_AT_ONCE * 4];
            matrices.depth.list_offsets(depth.start + first_row * W::GROUP, &mut steps[..count * W::GROUP]);
            let ahead = matrices.depth.inner().stride * (ROWS_AT_ONCE * W::GROUP) as isize;
            let (mut line, mut panel_start) = (0, 0);
            let run = matrices.lines.inner().size;
            let mut left_in_run = run - lines.start % run;
            let mut offset = matrices.lines.offset(lines.start);
            while line < lines.len() {
                if left_in_run == 0 {
                    (left_in_run, offset) = (run, matrices.lines.offset(lines.start + line));
                }
                if line == panel_start + full {
                    panel_start = line;
                }
                let length = left_in_run.min(lines.len() - line).min(panel_start + full - line);
                let (panel, width) = self.panel(panel_start);
                for row in 0..count {
                    let to = panel.wrapping_add((first_row + row) * width + line - panel_start);
                    let from = |part: usize| self.element(offset + steps[row * W::GROUP + part.min(W::GROUP - 1)]);
                    // SAFETY: these lines are in one run and in one panel.
                    unsafe { Self::copy_run([from(0), from(1), from(2), from(3)], to, length, ahead) };
                }
                line += length;
                left_in_run -= length;
                offset += length as isize;
            }
        }
    }

    /// Makes `length` words, from a run of elements for each part of a word. `ahead` leads to what is read next.
    #[inline(always)]
    unsafe fn copy_run(from: [*const W::Element; 4], to: *mut W::Word, length: usize, ahead: isize) {
        let mut done = 0;
        macro_rules! chunks {
            ($($chunk:literal)*) => {$(
                while length - done >= $chunk {
                    // SAFETY: the chunk ends within the length.
                    unsafe {
                        let mut words = [W::Word::default(); $chunk];
                        let mut at = 0;
                        while at < $chunk {
                            words[at] = W::word(|part| *from[part].add(done + at));
                            at += 1;
                        }
                        to.add(done).cast::<[W::Word; $chunk]>().write(words);
                    }
                    if $chunk == 16 {
                        (0..W::GROUP).for_each(|part| prefetch(from[part].wrapping_offset(ahead + done as isize)));
                    }
                    done += $chunk;
                    // The barrier keeps the loop from becoming a call.
                    black_box(());
                }
            )*};
        }
        chunks!(16 4 1);
    }

    /// For a depth that lies in runs: squares of it are read line by line, and turned.
    #[inline(always)]
    unsafe fn along_depth(&self, rows: usize) {
        let Job { matrices, depth, .. } = self.job;
        let run = matrices.depth.inner().size.div_ceil(W::GROUP);
        let first = depth.start / W::GROUP;
        let mut row = 0;
        while row < rows {
            let length = (run - (first + row) % run).min(rows - row);
            // SAFETY: these rows are in one run.
            unsafe {
                if length >= SIDE {
                    self.turn_squares(row..row + length, matrices.depth.offset((first + row) * W::GROUP));
                } else {
                    self.one_by_one(row..row + length);
                }
            }
            row += length;
        }
    }

    /// For at least a square's worth of rows, whose elements follow each other from `offset`.
    #[inline(always)]
    unsafe fn turn_squares(&self, rows: Range<usize>, offset: isize) {
        let Job { matrices, lines, packer, .. } = self.job;
        let mut square = MaybeUninit::<[[W::Word; SIDE]; SIDE]>::uninit();
        let mut turned = MaybeUninit::<[[W::Word; SIDE]; SIDE]>::uninit();
        let (square, turned) = (square.as_mut_ptr().cast::<[W::Word; SIDE]>(), turned.as_mut_ptr().cast::<W::Word>());
        let ahead = matrices.lines.inner().stride * SIDE as isize;
        for panel_start in (0..lines.len()).step_by(packer.widths.full) {
            let (panel, width) = self.panel(panel_start);
            for column in (0..width.min(lines.len() - panel_start)).step_by(SIDE) {
                let count = SIDE.min(lines.len() - panel_start - column);
                let mut starts = [0; SIDE];
                matrices.lines.list_offsets(lines.start + panel_start + column, &mut starts[..count]);
                // Lines past the end repeat the last.
                let last = starts[count - 1];
                starts[count..].fill(last);
                // The last square overlaps the one before it.
                for done in (0..rows.len()).step_by(SIDE).map(|done| done.min(rows.len() - SIDE)) {
                    // SAFETY: the square's lines exist, its rows are among the given ones, and no more columns are
                    // written than the panel has.
                    unsafe {
                        for (line, start) in starts.iter().enumerate() {
                            let from = self.element(start + offset + (done * W::GROUP) as isize);
                            prefetch(from.wrapping_offset(ahead));
                            let mut words = [W::Word::default(); SIDE];
                            let mut at = 0;
                            while at < SIDE {
                                words[at] = W::word(|part| *from.add(at * W::GROUP + part));
                                at += 1;
                            }
                            square.add(line).write(words);
                        }
                        let to = panel.add((rows.start + done) * width + column);
                        if column + SIDE <= width {
                            packer.turner.turn(square.cast(), to.cast(), width);
                        } else {
                            packer.turner.turn(square.cast(), turned.cast(), SIDE);
                            for row in 0..SIDE {
                                to.add(row * width).copy_from_nonoverlapping(turned.add(row * SIDE), width - column);
                            }
                        }
                    }
                }
            }
        }
    }

    /// For any layout.
    #[inline(never)]
    unsafe fn one_by_one(&self, rows: Range<usize>) {
        let Job { matrices, lines, depth, packer, .. } = self.job;
        for panel_start in (0..lines.len()).step_by(packer.widths.full).filter(|_| !rows.is_empty()) {
            let (panel, width) = self.panel(panel_start);
            let mut starts = [0; WIDEST_PANEL];
            let starts = &mut starts[..width.min(lines.len() - panel_start)];
            matrices.lines.list_offsets(lines.start + panel_start, starts);
            for first_row in rows.clone().step_by(SIDE) {
                let count = SIDE.min(rows.end - first_row);
                let mut steps = [0; SIDE * 4];
                let steps = &mut steps[..(count * W::GROUP).min(depth.len() - first_row * W::GROUP)];
                matrices.depth.list_offsets(depth.start + first_row * W::GROUP, steps);
                for (row, steps) in steps.chunks(W::GROUP).enumerate() {
                    for (column, start) in starts.iter().enumerate() {
                        // SAFETY: the line and the step exist, and the panel has a place for their word.
                        unsafe {
                            let element = |part| steps.get(part).map(|step: &isize| *self.element(start + step));
                            let word = W::word(|part| element(part).unwrap_or_default());
                            panel.add((first_row + row) * width + column).write(word);
                        }
                    }
                }
            }
        }
    }
}
