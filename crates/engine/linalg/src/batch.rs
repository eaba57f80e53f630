//! From batched tensors to the operands and results of one member.

use bytemuck::{cast_slice, cast_slice_mut};
use faer::{MatMut, MatRef};
use num_complex::{Complex32, Complex64};
use std::sync::OnceLock;
use tandem_tensor::{Counted, ElementType, Tensor};

use crate::Result;
use crate::matrix::{Matrix, copy};
use crate::scalar::Scalar;
use crate::threads::{Alone, Threads, share};

/// Members are grouped into tasks of at least this length, and into no more than so many tasks.
const TASK_NANOSECONDS: usize = 5_000;
const MOST_TASKS: usize = 256;

pub(crate) fn read(element: ElementType, bytes: &[u8]) -> Result<Counted<Complex64>> {
    fn each<T: Copy>(values: &[T], widen: impl Fn(T) -> Complex64) -> Counted<Complex64> {
        Counted::collect(values.iter().map(|&value| widen(value)))
    }
    Ok(match element {
        _ if bytes.is_empty() => Counted::default(),
        ElementType::I32 => each(cast_slice::<_, i32>(bytes), |x| f64::from(x).into()),
        ElementType::F32 => each(cast_slice(bytes), f32::widened),
        ElementType::F64 => each(cast_slice(bytes), f64::widened),
        ElementType::C64 => each(cast_slice(bytes), Complex32::widened),
        ElementType::C128 => Counted::copy_of(cast_slice(bytes)),
        other => return Err(wrong_type(other)),
    })
}

/// Real types take the real part.
pub(crate) fn write(element: ElementType, bytes: &mut [u8], values: &[Complex64]) -> Result<()> {
    write_each(element, bytes, &|at| values[at])
}

fn write_each(element: ElementType, bytes: &mut [u8], value: &impl Fn(usize) -> Complex64) -> Result<()> {
    fn each<T>(slots: &mut [T], value: impl Fn(usize) -> T) {
        slots.iter_mut().enumerate().for_each(|(at, slot)| *slot = value(at));
    }
    match element {
        _ if bytes.is_empty() => {}
        ElementType::I32 => each(cast_slice_mut(bytes), |at| value(at).re as i32),
        ElementType::F32 => each(cast_slice_mut(bytes), |at| f32::of(value(at))),
        ElementType::F64 => each(cast_slice_mut(bytes), |at| f64::of(value(at))),
        ElementType::C64 => each(cast_slice_mut(bytes), |at| Complex32::of(value(at))),
        ElementType::C128 => each(cast_slice_mut(bytes), value),
        other => return Err(wrong_type(other)),
    }
    Ok(())
}

pub(crate) fn wrong_type(element: ElementType) -> String {
    format!("expected real or complex floats of 32 or 64 bits, found {element}")
}

/// One member's part of a tensor, or that of several members in a row.
pub(crate) struct Part<'a, Bytes> {
    pub(crate) element: ElementType,
    /// Of one member.
    shape: &'a [usize],
    bytes: Bytes,
}

pub(crate) type Input<'a> = Part<'a, &'a [u8]>;
pub(crate) type Output<'a> = Part<'a, &'a mut [u8]>;

impl<Bytes> Part<'_, Bytes> {
    /// A vector is a matrix of one column.
    pub(crate) fn size(&self) -> (usize, usize) {
        let dimension = |axis: usize| self.shape.get(axis).copied().unwrap_or(1);
        (dimension(0), dimension(1))
    }

    pub(crate) fn count(&self) -> usize {
        self.shape.iter().product()
    }

    fn member_bytes(&self) -> usize {
        self.count() * self.element.size()
    }

    fn require_type<T: Scalar>(&self) -> Result<()> {
        if self.element == T::TYPE { Ok(()) } else { Err(format!("expected {}, found {}", T::TYPE, self.element)) }
    }

    fn require_shape(&self, shape: &[usize]) -> Result<()> {
        if self.shape == shape {
            return Ok(());
        }
        Err(format!("expected a result of shape {shape:?}, found {:?}", self.shape))
    }
}

impl<'a> Input<'a> {
    pub(crate) fn view<T: Scalar>(&self) -> Result<MatRef<'a, T>> {
        self.require_type::<T>()?;
        let (rows, columns) = self.size();
        let values = if self.bytes.is_empty() { &[] } else { cast_slice(self.bytes) };
        Ok(MatRef::from_row_major_slice(values, rows, columns))
    }

    /// A copy, converted if need be.
    pub(crate) fn matrix<T: Scalar>(&self, threads: &mut dyn Threads) -> Result<Matrix<T>> {
        if self.element == T::TYPE {
            return Ok(Matrix::copy_of(self.view()?, threads));
        }
        let (rows, columns) = self.size();
        let values = read(self.element, self.bytes)?;
        Ok(Matrix::from_fn(rows, columns, |row, column| T::of(values[row * columns + column])))
    }
}

impl Output<'_> {
    /// For working in place on a result that must have this size.
    pub(crate) fn view_mut<T: Scalar>(&mut self, (rows, columns): (usize, usize)) -> Result<MatMut<'_, T>> {
        self.require_type::<T>()?;
        self.require_shape(&[rows, columns])?;
        let values = if self.bytes.is_empty() { &mut [] } else { cast_slice_mut(self.bytes) };
        Ok(MatMut::from_row_major_slice_mut(values, rows, columns))
    }

    pub(crate) fn set_matrix<T: Scalar>(&mut self, a: MatRef<'_, T>, threads: &mut dyn Threads) -> Result<()> {
        if self.element == T::TYPE {
            copy(self.view_mut(a.shape())?, a, threads);
            return Ok(());
        }
        self.require_shape(&[a.nrows(), a.ncols()])?;
        write_each(self.element, self.bytes, &|at| a[(at / a.ncols(), at % a.ncols())].widened())
    }

    pub(crate) fn set_vector<T: Scalar>(&mut self, values: &[T]) -> Result<()> {
        self.require_shape(&[values.len()])?;
        write_each(self.element, self.bytes, &|at| values[at].widened())
    }

    /// Counted from `first`.
    pub(crate) fn set_indices(&mut self, indices: &[usize], first: usize) -> Result<()> {
        self.require_shape(&[indices.len()])?;
        write_each(self.element, self.bytes, &|at| ((indices[at] + first) as f64).into())
    }

    pub(crate) fn set_info(&mut self, code: usize) -> Result<()> {
        write_each(self.element, self.bytes, &|_| (code as f64).into())
    }

    pub(crate) fn set_nan(&mut self) -> Result<()> {
        write_each(self.element, self.bytes, &|_| Complex64::new(f64::NAN, f64::NAN))
    }

    /// Takes the next members off the front.
    fn take<'a>(part: &mut Output<'a>, members: usize) -> Output<'a> {
        let bytes = part.bytes.split_off_mut(..members * part.member_bytes()).expect("a result has every member");
        Part { element: part.element, shape: part.shape, bytes }
    }
}

/// What is computed for each member of a batch. A result that it does not set stays zero.
pub(crate) type Kernel<'a> = dyn Fn(&[Input], &mut [Output], &mut dyn Threads) -> Result<()> + Sync + 'a;

/// How a batch is computed.
pub(crate) struct Work<'a> {
    pub(crate) kernel: &'a Kernel<'a>,
    pub(crate) member_nanoseconds: usize,
    /// Whether members take turns with all threads. Otherwise each thread takes whole members.
    pub(crate) is_one_by_one: bool,
}

/// The batch is all but the last two dimensions of the operand of highest rank.
pub(crate) fn batch_of<'a>(operands: &'a [Tensor], results: &[&[usize]]) -> Result<&'a [usize]> {
    let widest = operands.iter().map(Tensor::shape).max_by_key(|shape| shape.len()).unwrap_or_default();
    let batch = &widest[..widest.len().checked_sub(2).ok_or(format!("expected a matrix, found shape {widest:?}"))?];
    let mut shapes = operands.iter().map(Tensor::shape).chain(results.iter().copied());
    match shapes.find(|shape| !shape.starts_with(batch)) {
        Some(shape) => Err(format!("expected a batch of shape {batch:?}, found shape {shape:?}")),
        None => Ok(batch),
    }
}

/// All tensors start with the batch's dimensions, and `shapes` are those of the results.
pub(crate) fn map(
    work: &Work,
    batch: &[usize],
    operands: &[Tensor],
    (results, shapes): (&mut [Tensor], &[&[usize]]),
    threads: &mut dyn Threads,
) -> Result<()> {
    let members: usize = batch.iter().product();
    let mut rest: Vec<Output> = (results.iter_mut().zip(shapes))
        .map(|(result, shape)| Part {
            element: result.element(),
            shape: &shape[batch.len()..],
            bytes: result.bytes_mut(),
        })
        .collect();
    let run = |first: usize, count: usize, rest: &mut [Output], threads: &mut dyn Threads| {
        (first..first + count).try_for_each(|member| {
            let inputs: Vec<Input> = operands.iter().map(|operand| input(operand, batch.len(), member)).collect();
            let mut outputs: Vec<Output> = rest.iter_mut().map(|part| Output::take(part, 1)).collect();
            (work.kernel)(&inputs, &mut outputs, threads)
        })
    };
    if members == 1 || work.is_one_by_one {
        return run(0, members, &mut rest, threads);
    }
    let each = TASK_NANOSECONDS.div_ceil(work.member_nanoseconds).max(members.div_ceil(MOST_TASKS));
    let groups = (0..members).step_by(each).map(|first| {
        let count = each.min(members - first);
        (first, count, rest.iter_mut().map(|part| Output::take(part, count)).collect::<Vec<_>>())
    });
    // Only types and shapes are refused, so every member has the same error.
    let error = OnceLock::new();
    share(threads, groups, members.saturating_mul(work.member_nanoseconds), |(first, count, mut outputs)| {
        if let Err(message) = run(first, count, &mut outputs, &mut Alone) {
            error.get_or_init(|| message);
        }
    });
    error.into_inner().map_or(Ok(()), Err)
}

fn input(operand: &Tensor, batch_rank: usize, member: usize) -> Input<'_> {
    let whole = Part { element: operand.element(), shape: &operand.shape()[batch_rank..], bytes: operand.bytes() };
    Part { bytes: &whole.bytes[member * whole.member_bytes()..][..whole.member_bytes()], ..whole }
}
