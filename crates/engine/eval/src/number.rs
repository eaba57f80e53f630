//! One wide form for every numeric element, so that each op is written once for each class of type.

use bytemuck::Pod;
use num_complex::{Complex32, Complex64};
use tandem_ir::{ElementClass, ElementType, Tensor};
use tandem_tensor::Counted;

/// An integer extended to 64 bits, an `f64`, or a pair of them. Which one, the element type says.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Number(u64, u64);

impl Number {
    pub(crate) fn unsigned(self) -> u64 {
        self.0
    }

    pub(crate) fn signed(self) -> i64 {
        self.0 as i64
    }

    pub(crate) fn is_true(self) -> bool {
        self.0 != 0
    }

    /// A float, or the real part of a complex number.
    pub(crate) fn float(self) -> f64 {
        f64::from_bits(self.0)
    }

    /// A complex number, or a float with no imaginary part.
    pub(crate) fn complex(self) -> Complex64 {
        Complex64::new(self.float(), f64::from_bits(self.1))
    }

    pub(crate) fn single_complex(self) -> Complex32 {
        Complex32::new(self.float() as f32, f64::from_bits(self.1) as f32)
    }

    /// The low bits of an integer, extended as its type demands.
    pub(crate) fn wrapped(self, element: ElementType) -> Self {
        let unused = 64 - element.bits();
        match element.class() {
            ElementClass::Signed => (self.signed() << unused >> unused).into(),
            _ => (self.0 << unused >> unused).into(),
        }
    }

    /// The nearest value of a type.
    pub(crate) fn rounded(self, element: ElementType) -> Self {
        match element {
            ElementType::F32 => (self.float() as f32).into(),
            ElementType::C64 => self.single_complex().into(),
            ElementType::F64 | ElementType::C128 | ElementType::String => self,
            _ => match element.float_format() {
                Some(format) => format.decode(format.encode(self.float())).into(),
                None => self.wrapped(element),
            },
        }
    }
}

macro_rules! from_integers {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Number {
            fn from(value: $integer) -> Self {
                Self(value as u64, 0)
            }
        }
    )*};
}

from_integers!(bool, i8, i16, i32, i64, u8, u16, u32, u64, usize);

impl From<f64> for Number {
    fn from(value: f64) -> Self {
        Self(value.to_bits(), 0)
    }
}

impl From<f32> for Number {
    fn from(value: f32) -> Self {
        f64::from(value).into()
    }
}

impl From<Complex64> for Number {
    fn from(value: Complex64) -> Self {
        Self(value.re.to_bits(), value.im.to_bits())
    }
}

impl From<Complex32> for Number {
    fn from(value: Complex32) -> Self {
        Complex64::new(value.re.into(), value.im.into()).into()
    }
}

/// Fills `numbers` with the elements from `start` on.
pub(crate) fn load(tensor: &Tensor, start: usize, numbers: &mut [Number]) {
    fn each<T: Pod>(tensor: &Tensor, start: usize, numbers: &mut [Number], widen: impl Fn(T) -> Number) {
        for (number, &value) in numbers.iter_mut().zip(&tensor.values::<T>()[start..]) {
            *number = widen(value);
        }
    }
    use ElementType as E;
    let element = tensor.element();
    match (element, element.float_format()) {
        (E::F32, _) => each::<f32>(tensor, start, numbers, Number::from),
        (E::I64 | E::U64 | E::F64, _) => each::<u64>(tensor, start, numbers, Number::from),
        (E::C64, _) => each::<Complex32>(tensor, start, numbers, Number::from),
        (E::C128, _) => each::<Complex64>(tensor, start, numbers, Number::from),
        (E::F16 | E::BF16, Some(format)) => each(tensor, start, numbers, |bits: u16| format.decode(bits.into()).into()),
        (_, Some(format)) => each(tensor, start, numbers, |bits: u8| format.decode(bits.into()).into()),
        (E::I2 | E::I4 | E::I8, _) => each::<i8>(tensor, start, numbers, Number::from),
        (E::I16, _) => each::<i16>(tensor, start, numbers, Number::from),
        (E::I32, _) => each::<i32>(tensor, start, numbers, Number::from),
        (E::U16, _) => each::<u16>(tensor, start, numbers, Number::from),
        (E::U32, _) => each::<u32>(tensor, start, numbers, Number::from),
        _ => each::<u8>(tensor, start, numbers, Number::from),
    }
}

/// Rounds or wraps `numbers` into the elements from `start` on.
pub(crate) fn store(tensor: &mut Tensor, start: usize, numbers: &[Number]) {
    fn each<T: Pod>(tensor: &mut Tensor, start: usize, numbers: &[Number], narrow: impl Fn(Number) -> T) {
        for (value, &number) in tensor.values_mut::<T>()[start..].iter_mut().zip(numbers) {
            *value = narrow(number);
        }
    }
    use ElementType as E;
    let element = tensor.element();
    match (element, element.float_format()) {
        (E::F32, _) => each(tensor, start, numbers, |x| x.float() as f32),
        (E::I64 | E::U64 | E::F64, _) => each(tensor, start, numbers, Number::unsigned),
        (E::C64, _) => each(tensor, start, numbers, Number::single_complex),
        (E::C128, _) => each(tensor, start, numbers, Number::complex),
        (E::F16 | E::BF16, Some(format)) => each(tensor, start, numbers, |x| format.encode(x.float()) as u16),
        (_, Some(format)) => each(tensor, start, numbers, |x| format.encode(x.float()) as u8),
        (E::I16 | E::U16, _) => each(tensor, start, numbers, |x| x.0 as u16),
        (E::I32 | E::U32, _) => each(tensor, start, numbers, |x| x.0 as u32),
        _ => each(tensor, start, numbers, |x| x.wrapped(element).0 as u8),
    }
}

pub(crate) fn load_all(tensor: &Tensor) -> Counted<Number> {
    let mut numbers = Counted::filled(tensor.len(), Number::default());
    load(tensor, 0, &mut numbers);
    numbers
}

pub(crate) fn tensor_of(element: ElementType, shape: &[usize], numbers: &[Number]) -> Tensor {
    let mut tensor = Tensor::zeros(element, shape);
    store(&mut tensor, 0, numbers);
    tensor
}

/// The elements of an integer tensor. Those too large to be an index stay too large.
pub(crate) fn integers(tensor: &Tensor) -> Counted<i64> {
    let limit = if tensor.element() == ElementType::U64 { i64::MAX as u64 } else { u64::MAX };
    Counted::collect(load_all(tensor).iter().map(|number| number.0.min(limit) as i64))
}

/// Tensors of one shape, side by side: row `i` holds element `i` of each.
pub(crate) struct Rows {
    width: usize,
    numbers: Counted<Number>,
}

impl Rows {
    pub(crate) fn of(tensors: &[Tensor]) -> Self {
        if let [only] = tensors {
            return Self { width: 1, numbers: load_all(only) };
        }
        let (width, columns) = (tensors.len(), tensors.iter().map(load_all));
        let mut numbers = Counted::filled(width * tensors[0].len(), Number::default());
        for (at, column) in columns.enumerate() {
            numbers.iter_mut().skip(at).step_by(width).zip(column.iter()).for_each(|(slot, &number)| *slot = number);
        }
        Self { width, numbers }
    }

    pub(crate) fn repeated(row: &[Number], count: usize) -> Self {
        Self { width: row.len(), numbers: Counted::new(row.len() * count, || row.repeat(count)) }
    }

    pub(crate) fn row(&self, index: usize) -> &[Number] {
        &self.numbers[index * self.width..][..self.width]
    }

    pub(crate) fn row_mut(&mut self, index: usize) -> &mut [Number] {
        &mut self.numbers[index * self.width..][..self.width]
    }

    pub(crate) fn into_tensors(self, elements: &[ElementType], shape: &[usize]) -> Vec<Tensor> {
        let column = |at| Counted::collect(self.numbers.iter().skip(at).step_by(self.width).copied());
        elements.iter().enumerate().map(|(at, &element)| tensor_of(element, shape, &column(at))).collect()
    }
}
