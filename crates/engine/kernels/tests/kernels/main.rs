//! Kernels against plain loops, on every instruction set that this machine has.
#![allow(unsafe_code)]

mod accuracy;
mod indexed;
mod maps;
mod products;

use tandem_kernels::{Context, Kernel};
use tandem_tensor::Tensor;

/// Runs a kernel that was planned for these tensors, from the first element of each.
fn run(kernel: &dyn Kernel, operands: &mut [Tensor], threads: usize) {
    let addresses: Vec<_> = operands.iter_mut().map(|tensor| tensor.bytes_mut().as_mut_ptr()).collect();
    // SAFETY: the tests size each tensor for its layout, and `bytes_mut` leaves none of them shared.
    unsafe { kernel.run(&addresses, &mut Context::new(threads)) }
}
