//! Arrays as the client keeps them, in which an element narrower than a byte has the low bits of one.

use tandem::{ElementType, Tensor};

use crate::strided::{self, Arrangement};

/// Copies an array out of the client's memory.
pub(crate) fn read(element: ElementType, shape: &[usize], bytes: &[u8], from: &Arrangement) -> Tensor {
    let row_major = Arrangement::row_major(shape, element.size());
    let mut tensor = if *from == row_major {
        Tensor::from_raw(element, shape, bytes)
    } else {
        let mut tensor = Tensor::zeros(element, shape);
        strided::copy(shape, element.size(), (bytes, from), (tensor.bytes_mut(), &row_major));
        tensor
    };
    tandem_driver::make_canonical(&mut tensor);
    tensor
}

/// Turns the bytes of a tensor into the client's form, in place.
pub(crate) fn narrow(element: ElementType, bytes: &mut [u8]) {
    if let ElementType::I2 | ElementType::I4 = element {
        bytes.iter_mut().for_each(|byte| *byte &= u8::MAX >> (8 - element.bits()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrow_elements_keep_their_values_both_ways() {
        let of = |element, bytes: [u8; 3]| read(element, &[3], &bytes, &Arrangement::row_major(&[3], 1));
        assert_eq!(of(ElementType::Bool, [0, 255, 2]).bytes(), [0, 1, 1]);
        assert_eq!(of(ElementType::U4, [0xf3, 15, 0]).bytes(), [3, 15, 0]);
        let mut signed = of(ElementType::I4, [0x0f, 0x07, 0xf8]);
        assert_eq!(signed.values::<i8>(), [-1, 7, -8]);
        narrow(ElementType::I4, signed.bytes_mut());
        assert_eq!(signed.bytes(), [0x0f, 0x07, 0x08]);
    }
}
