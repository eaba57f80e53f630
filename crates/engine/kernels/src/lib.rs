//! Numerics on slices. Nothing here knows of a graph.
//!
//! A [`Kernel`] is planned once for fixed sizes and strides, and then run any number of times without allocating. The
//! order of its sums depends on those sizes alone, so its results do not depend on the number of threads.
#![allow(unsafe_code)]

mod axis;
pub mod batched;
mod context;
pub mod elementwise;
mod indexed;
mod isa;
mod layout;
pub mod map;
mod pool;
mod prefetch;
pub mod product;
mod reach;
mod scan;
mod scratch;
mod simd;
mod sort;
mod transpose;

pub use axis::{AlongAxis, LineFunction, Lines};
pub use context::Context;
pub use indexed::{CopyBytes, Put, Take};
pub use isa::Isa;
pub use layout::{Axis, Layout};
pub use reach::{Displacement, Reach};
pub use scan::Scan;
pub use sort::ArgSort;
pub use transpose::Transpose;

/// One pass over memory.
pub trait Kernel: Send + Sync {
    /// # Safety
    /// `operands` are those that the kernel's type lists, each aligned for its elements and valid for all of its
    /// [`Kernel::reach`]. What it writes overlaps no other operand, unless the kernel allows that.
    unsafe fn run(&self, operands: &[*mut u8], context: &mut Context);

    /// All that `run` may touch, apart from scratch memory.
    fn reach(&self) -> Vec<Reach>;

    /// A rough time on one core.
    fn nanoseconds(&self) -> usize;
}
