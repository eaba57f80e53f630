//! From batched tensors in four precisions to single matrices of doubles, and back.

use num_complex::{Complex32, Complex64};
use tandem_tensor::{Counted, ElementType, Shape, Tensor};

use crate::Result;
use crate::matrix::{Field, Matrix};

/// `count` elements from `start` on.
pub(crate) fn read(tensor: &Tensor, start: usize, count: usize) -> Result<Counted<Complex64>> {
    fn each<T: Copy>(values: &[T], widen: impl Fn(T) -> Complex64) -> Counted<Complex64> {
        Counted::collect(values.iter().map(|&value| widen(value)))
    }
    let range = start..start + count;
    Ok(match tensor.element() {
        ElementType::I32 => each(&tensor.values::<i32>()[range], |x| f64::from(x).into()),
        ElementType::F32 => each(&tensor.values::<f32>()[range], |x| f64::from(x).into()),
        ElementType::F64 => each(&tensor.values::<f64>()[range], Complex64::from),
        ElementType::C64 => each(&tensor.values::<Complex32>()[range], |z| Complex64::new(z.re.into(), z.im.into())),
        ElementType::C128 => Counted::copy_of(&tensor.values()[range]),
        other => return Err(wrong_type(other)),
    })
}

/// Real types take the real part.
pub(crate) fn write(tensor: &mut Tensor, start: usize, values: &[Complex64]) -> Result<()> {
    fn each<T>(slots: &mut [T], values: &[Complex64], narrow: impl Fn(Complex64) -> T) {
        slots.iter_mut().zip(values).for_each(|(slot, &value)| *slot = narrow(value));
    }
    match tensor.element() {
        ElementType::I32 => each(&mut tensor.values_mut()[start..], values, |z| z.re as i32),
        ElementType::F32 => each(&mut tensor.values_mut()[start..], values, |z| z.re as f32),
        ElementType::F64 => each(&mut tensor.values_mut()[start..], values, |z| z.re),
        ElementType::C64 => {
            each(&mut tensor.values_mut()[start..], values, |z| Complex32::new(z.re as f32, z.im as f32))
        }
        ElementType::C128 => each(&mut tensor.values_mut()[start..], values, |z| z),
        other => return Err(wrong_type(other)),
    }
    Ok(())
}

fn wrong_type(element: ElementType) -> String {
    format!("expected real or complex floats of 32 or 64 bits, found {element}")
}

/// One result for one member of the batch.
pub(crate) enum Output {
    /// A shape and its elements, row-major.
    Values(Shape, Counted<Complex64>),
    /// Every element is this.
    All(f64),
}

impl Output {
    /// For a result that the caller did not ask for.
    pub(crate) const UNUSED: Self = Self::All(0.0);
    pub(crate) const NAN: Self = Self::All(f64::NAN);

    pub(crate) fn matrix<T: Field>(a: &Matrix<T>) -> Self {
        let values = Counted::new(a.data.len(), || {
            let mut values = Vec::with_capacity(a.data.len());
            (0..a.rows).for_each(|row| values.extend((0..a.columns).map(|column| a[(row, column)].widened())));
            values
        });
        Self::Values(Shape::from_slice(&[a.rows, a.columns]), values)
    }

    pub(crate) fn vector<T: Field>(values: &[T]) -> Self {
        Self::Values(Shape::from_slice(&[values.len()]), Counted::collect(values.iter().map(|value| value.widened())))
    }

    /// Counted from `first`.
    pub(crate) fn indices(indices: &[usize], first: usize) -> Self {
        Self::vector(&Counted::collect(indices.iter().map(|index| (index + first) as f64)))
    }
}

/// What is computed for each member of a batch. A vector comes as a matrix of one column.
pub(crate) type Kernel<'a, T> = dyn Fn(Vec<Matrix<T>>) -> Result<Vec<Output>> + 'a;

/// The batch is all but the last two dimensions of the operand of highest rank.
pub(crate) fn map<T: Field>(
    operands: &[Tensor],
    types: &[(ElementType, Shape)],
    kernel: &Kernel<T>,
) -> Result<Vec<Tensor>> {
    let widest = operands.iter().map(Tensor::shape).max_by_key(|shape| shape.len()).unwrap_or_default();
    let batch = &widest[..widest.len().checked_sub(2).ok_or(format!("expected a matrix, found shape {widest:?}"))?];
    let mut shapes = operands.iter().map(Tensor::shape).chain(types.iter().map(|(_, shape)| &shape[..]));
    if let Some(shape) = shapes.find(|shape| !shape.starts_with(batch)) {
        return Err(format!("expected a batch of shape {batch:?}, found shape {shape:?}"));
    }
    let mut results: Vec<Tensor> = types.iter().map(|(element, shape)| Tensor::zeros(*element, shape)).collect();
    if results.iter().all(Tensor::is_empty) {
        return Ok(results);
    }
    for member in 0..batch.iter().product() {
        let matrices = operands.iter().map(|operand| {
            let [rows, columns] = [0, 1].map(|axis| operand.shape().get(batch.len() + axis).copied().unwrap_or(1));
            let values = read(operand, member * rows * columns, rows * columns)?;
            Ok(Matrix::from_fn(rows, columns, |row, column| T::of(values[row * columns + column])))
        });
        let outputs = kernel(matrices.collect::<Result<_>>()?)?;
        if outputs.len() != results.len() {
            return Err(format!("expected {} results, found {}", outputs.len(), results.len()));
        }
        for (result, output) in results.iter_mut().zip(outputs) {
            let declared = &result.shape()[batch.len()..];
            let values = match output {
                Output::Values(shape, values) if *shape == *declared => values,
                Output::Values(shape, _) => {
                    return Err(format!("expected a result of shape {shape:?}, found {declared:?}"));
                }
                Output::All(value) => Counted::filled(declared.iter().product(), Complex64::new(value, value)),
            };
            write(result, member * values.len(), &values)?;
        }
    }
    Ok(results)
}
