//! The spare bits of elements that are narrower than the byte that holds them.

use tandem_ir::{ElementClass, ElementType, Tensor};

/// Gives a caller's tensor the form that the engines rely on, and copies it only if it lacks that form.
///
/// A boolean is 0 or 1, while NumPy and C take any other byte for true. A narrow signed integer is sign-extended, and
/// the spare bits of any other type are clear.
#[inline]
pub fn make_canonical(tensor: &mut Tensor) {
    let element = tensor.element();
    if element == ElementType::String || element.bits() >= 8 {
        return;
    }
    let spare = 8 - element.bits();
    match element.class() {
        ElementClass::Bool => mend(tensor, |byte| byte.min(1)),
        ElementClass::Signed => mend(tensor, |byte| ((byte << spare) as i8 >> spare) as u8),
        _ => mend(tensor, |byte| byte << spare >> spare),
    }
}

fn mend(tensor: &mut Tensor, canonical: impl Fn(u8) -> u8) {
    // Without an early exit, the search is vectorised.
    if tensor.bytes().iter().fold(0, |wrong, &byte| wrong | (byte ^ canonical(byte))) != 0 {
        tensor.bytes_mut().iter_mut().for_each(|byte| *byte = canonical(*byte));
    }
}
