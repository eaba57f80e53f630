//! The conversions that JAX would make for its caller, and scalars from text.

use tandem_ir::{ElementClass, ElementType, Tensor, Type};

/// NumPy's default types are 64 bits wide, and JAX's 32.
pub(super) fn is_narrowing(given: ElementType, wanted: ElementType) -> bool {
    use ElementType::{C64, C128, F32, F64, I32, I64, U32, U64};
    matches!((given, wanted), (F64, F32) | (C128, C64) | (I64, I32 | U32) | (U64, U32))
}

fn holds(element: ElementType, value: i128) -> bool {
    let least = if element.class() == ElementClass::Signed { -(1 << (element.bits() - 1)) } else { 0 };
    (least..least + (1 << element.bits())).contains(&value)
}

/// The error is an integer that does not fit.
pub(super) fn narrow(tensor: &Tensor, wanted: ElementType) -> Result<Tensor, i128> {
    let mut narrow = Tensor::zeros(wanted, tensor.shape());
    if wanted.is_integer() {
        for (at, slot) in narrow.values_mut::<u32>().iter_mut().enumerate() {
            let value = tensor.integer(at);
            *slot = if holds(wanted, value) { value as u32 } else { return Err(value) };
        }
    } else {
        narrow
            .values_mut::<f32>()
            .iter_mut()
            .zip(tensor.values::<f64>())
            .for_each(|(slot, &value)| *slot = value as f32);
    }
    Ok(narrow)
}

pub(super) fn scalar(text: &str, ty: &Type) -> Option<Tensor> {
    let element = ty.element().filter(|_| ty.dims().is_none_or(<[usize]>::is_empty))?;
    Some(match element.class() {
        ElementClass::String => Tensor::from_strings(&[], vec![text.into()]),
        ElementClass::Float | ElementClass::Complex => Tensor::filled(element, &[], text.parse().ok()?),
        ElementClass::Bool | ElementClass::Signed | ElementClass::Unsigned => {
            let truth = text.to_lowercase().parse::<bool>().ok().filter(|_| element == ElementType::Bool);
            let value =
                truth.map(i128::from).or(text.replace('_', "").parse().ok()).filter(|&value| holds(element, value))?;
            Tensor::from_raw(element, &[], &value.to_le_bytes()[..element.size()])
        }
    })
}
