//! Tensors as lists of complex doubles, whatever their type.

use num_complex::Complex64;
use tandem_tensor::{ElementType, Tensor};

pub fn numbers(tensor: &Tensor) -> Vec<Complex64> {
    if !tensor.element().is_complex() {
        return (0..tensor.len()).map(|at| tensor.number(at).into()).collect();
    }
    let parts = Tensor::from_raw(tensor.element().real(), &[2 * tensor.len()], tensor.bytes());
    (0..tensor.len()).map(|at| Complex64::new(parts.number(2 * at), parts.number(2 * at + 1))).collect()
}

/// A complex element takes two parts.
pub fn tensor(element: ElementType, shape: &[usize], parts: impl Iterator<Item = f64>) -> Tensor {
    let bytes: Vec<u8> = parts.flat_map(|part| Tensor::filled(element.real(), &[], part).bytes().to_vec()).collect();
    Tensor::from_raw(element, shape, &bytes)
}
