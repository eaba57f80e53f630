//! The loop around every elementwise function, in a shape that the Rust compiler turns into vector code.

use std::{hint::black_box, mem::MaybeUninit};

use crate::isa::for_each_isa;

/// Takes a count, the output, three operands and a mask. An operand whose bit is set in the mask holds one value
/// repeated, as often as the count or [`REPEAT`] times, whichever is less. The output may be exactly an operand.
pub type Function = unsafe extern "C" fn(usize, *mut u8, *const u8, *const u8, *const u8, usize);

pub const REPEAT: usize = 32;
const SHORT: usize = 8;

/// A function of one element of each operand. An operand that is not there has type `()`.
pub(super) trait Lane {
    type A: Copy;
    type B: Copy;
    type C: Copy;
    type Out: Copy;
    /// Whether `B` is the same for all elements.
    const UNIFORM_B: bool = false;

    fn apply<const FMA: bool>(a: Self::A, b: Self::B, c: Self::C) -> Self::Out;
}

/// Defines a [`Lane`] named `Op` from what looks like a closure, and evaluates `$then`. The body may use `FMA`.
macro_rules! lane {
    ($then:expr, $uniform:literal, |$a:ident: $A:ty| -> $Out:ty $body:block) => {
        lane!($then, $uniform, |$a: $A, _b: (), _c: ()| -> $Out $body)
    };
    ($then:expr, $uniform:literal, |$a:ident: $A:ty, $b:ident: $B:ty| -> $Out:ty $body:block) => {
        lane!($then, $uniform, |$a: $A, $b: $B, _c: ()| -> $Out $body)
    };
    ($then:expr, $uniform:literal, |$a:ident: $A:ty, $b:ident: $B:ty, $c:ident: $C:ty| -> $Out:ty $body:block) => {{
        struct Op;
        impl $crate::elementwise::lanes::Lane for Op {
            type A = $A;
            type B = $B;
            type C = $C;
            type Out = $Out;
            const UNIFORM_B: bool = $uniform;

            #[inline(always)]
            fn apply<const FMA: bool>($a: $A, $b: $B, $c: $C) -> $Out $body
        }
        $then
    }};
}

/// A [`Function`] with a vector form for each instruction set.
macro_rules! vector {
    ($isa:expr, uniform $($closure:tt)*) => {
        lane!($crate::elementwise::lanes::vectorised::<Op>($isa), true, $($closure)*)
    };
    ($isa:expr, $($closure:tt)*) => { lane!($crate::elementwise::lanes::vectorised::<Op>($isa), false, $($closure)*) };
}

/// A [`Function`] that takes one element at a time.
macro_rules! scalar {
    ($($closure:tt)*) => {
        lane!($crate::elementwise::lanes::one_by_one::<Op> as $crate::elementwise::Function, false, $($closure)*)
    };
}
pub(super) use {lane, scalar, vector};

for_each_isa!(pub(super) fn vectorised<T: Lane>(
    count: usize, out: *mut u8, a: *const u8, b: *const u8, c: *const u8, repeats: usize
) = in_chunks);

/// # Safety
/// The pointers are valid as [`Function`] describes.
#[inline(always)]
pub(super) unsafe fn in_chunks<L: Lane, const FMA: bool>(
    mut count: usize,
    out: *mut u8,
    a: *const u8,
    b: *const u8,
    c: *const u8,
    repeats: usize,
) {
    let mut out = out.cast::<L::Out>();
    let mut a = a.cast::<L::A>();
    let mut b = b.cast::<L::B>();
    let mut c = c.cast::<L::C>();
    if count == 0 {
        return;
    }
    // SAFETY: each chunk stays within the count, and a repeated operand is read from its start.
    unsafe {
        let first_b = *b;
        macro_rules! chunks {
            ($length:expr, $between:expr) => {
                let step = |bit: usize| if repeats & bit == 0 { $length } else { 0 };
                let steps = (step(1), step(2), step(4));
                while count >= $length {
                    // All is read before anything is written, since the output may be an operand.
                    let mut results = [MaybeUninit::<L::Out>::uninit(); $length];
                    let mut at = 0;
                    while at < $length {
                        let b = if L::UNIFORM_B { first_b } else { *b.add(at) };
                        results[at] = MaybeUninit::new(L::apply::<FMA>(*a.add(at), b, *c.add(at)));
                        at += 1;
                    }
                    out.cast::<[MaybeUninit<L::Out>; $length]>().write(results);
                    out = out.add($length);
                    a = a.add(steps.0);
                    b = b.add(steps.1);
                    c = c.add(steps.2);
                    count -= $length;
                    $between;
                }
            };
        }
        chunks!(REPEAT, {});
        // The barriers keep the short loops from being vectorised again.
        chunks!(SHORT, black_box(()));
        chunks!(1, black_box(()));
    }
}

/// # Safety
/// The pointers are valid as [`Function`] describes.
pub(super) unsafe extern "C" fn one_by_one<L: Lane>(
    count: usize,
    out: *mut u8,
    a: *const u8,
    b: *const u8,
    c: *const u8,
    repeats: usize,
) {
    for at in 0..count {
        let index = |bit: usize| if repeats & bit == 0 { at } else { 0 };
        // SAFETY: the index is below the count.
        unsafe {
            let a = *a.cast::<L::A>().add(index(1));
            let b = *b.cast::<L::B>().add(index(2));
            out.cast::<L::Out>().add(at).write(L::apply::<false>(a, b, *c.cast::<L::C>().add(index(4))));
        }
        black_box(());
    }
}
