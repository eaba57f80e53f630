//! Shapes, strides, and the one strided copy that all data movement is made of.

use smallvec::SmallVec;
use tandem_ir::{Diagnostic, ElementType, ErrorKind, Result, Shape, Tensor};

/// In elements.
pub(crate) type Strides = SmallVec<[isize; 4]>;

/// Of a row-major tensor.
pub(crate) fn strides(shape: &[usize]) -> Strides {
    let mut strides = Strides::from_elem(1, shape.len());
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis].wrapping_mul(shape[axis] as isize);
    }
    strides
}

pub(crate) fn count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, &size| count.saturating_mul(size))
}

/// The entries of `values` at `dimensions`.
pub(crate) fn pick<T: Copy>(values: &[T], dimensions: &[usize]) -> SmallVec<[T; 4]> {
    dimensions.iter().map(|&dimension| values[dimension]).collect()
}

/// The dimensions below `rank` that none of the lists holds.
pub(crate) fn others(rank: usize, lists: &[&[usize]]) -> Shape {
    (0..rank).filter(|dimension| !lists.iter().any(|list| list.contains(dimension))).collect()
}

pub(crate) fn offset(index: &[usize], strides: &[isize]) -> usize {
    index.iter().zip(strides).fold(0, |sum: usize, (&at, &stride)| sum.wrapping_add(at.wrapping_mul(stride as usize)))
}

/// Visits every index of a shape in row-major order.
pub(crate) fn for_each_index(shape: &[usize], visit: &mut dyn FnMut(&[usize]) -> Result<()>) -> Result<()> {
    let mut index = Shape::from_elem(0, shape.len());
    for _ in 0..count(shape) {
        visit(&index)?;
        for (at, &size) in index.iter_mut().zip(shape).rev() {
            *at += 1;
            if *at < size {
                break;
            }
            *at = 0;
        }
    }
    Ok(())
}

/// Fails, where allocating would abort, if that many elements of `size` bytes cannot be had.
pub fn require_memory(shape: &[usize], size: usize) -> Result<()> {
    const SURELY_AVAILABLE: usize = 1 << 28;
    let bytes = count(shape).saturating_mul(size);
    let can_reserve = || std::hint::black_box(Vec::<u8>::new()).try_reserve_exact(bytes).is_ok();
    if !tandem_tensor::has_room(bytes) || (bytes > SURELY_AVAILABLE && !can_reserve()) {
        return Err(Diagnostic::new(
            ErrorKind::OutOfMemory,
            format!("a tensor of shape {shape:?} does not fit in memory"),
        ));
    }
    Ok(())
}

pub(crate) fn allocate(element: ElementType, shape: &[usize]) -> Result<Tensor> {
    require_memory(shape, element.size())?;
    Ok(Tensor::zeros(element, shape))
}

#[derive(Clone, Copy)]
struct Axis {
    size: usize,
    to: isize,
    from: isize,
}

/// A box of elements, as it lies in two tensors.
pub(crate) struct Block {
    /// Never empty. Axes that continue each other in both tensors are merged.
    axes: SmallVec<[Axis; 4]>,
}

impl Block {
    pub(crate) fn new(shape: &[usize], to: &[isize], from: &[isize]) -> Self {
        let mut axes = SmallVec::<[Axis; 4]>::new();
        if !shape.contains(&0) {
            for ((&size, &to), &from) in shape.iter().zip(to).zip(from).filter(|((size, _), _)| **size > 1) {
                match axes.last_mut() {
                    Some(outer) if (outer.to, outer.from) == (to * size as isize, from * size as isize) => {
                        *outer = Axis { size: outer.size * size, to, from };
                    }
                    _ => axes.push(Axis { size, to, from }),
                }
            }
        }
        if axes.is_empty() {
            axes.push(Axis { size: count(shape), to: 0, from: 0 });
        }
        Self { axes }
    }

    /// Copies the box whose first element is at `from_start` to `to_start`.
    pub(crate) fn copy(&self, to: &mut [u8], to_start: usize, from: &Tensor, from_start: usize) {
        let copy = match from.element().size() {
            1 => copy_axes::<1>,
            2 => copy_axes::<2>,
            4 => copy_axes::<4>,
            8 => copy_axes::<8>,
            _ => copy_axes::<16>,
        };
        copy(&self.axes, to, to_start, from.bytes(), from_start);
    }
}

fn copy_axes<const SIZE: usize>(axes: &[Axis], to: &mut [u8], mut at: usize, from: &[u8], mut from_at: usize) {
    let (axis, inner) = (axes[0], &axes[1..]);
    if inner.is_empty() && (axis.to, axis.from) == (1, 1) {
        return to[at * SIZE..][..axis.size * SIZE].copy_from_slice(&from[from_at * SIZE..][..axis.size * SIZE]);
    }
    for _ in 0..axis.size {
        if inner.is_empty() {
            to.as_chunks_mut::<SIZE>().0[at] = from.as_chunks::<SIZE>().0[from_at];
        } else {
            copy_axes::<SIZE>(inner, to, at, from, from_at);
        }
        (at, from_at) = (at.wrapping_add_signed(axis.to), from_at.wrapping_add_signed(axis.from));
    }
}

/// The tensor whose element at `index` is that of `operand` at `start + index · steps`.
pub(crate) fn view(operand: &Tensor, shape: &[usize], start: usize, steps: &[isize]) -> Result<Tensor> {
    let dense = strides(shape);
    let same_order = || shape.iter().zip(steps).zip(&dense).all(|((&size, a), b)| size == 1 || a == b);
    if count(shape) == operand.len() && start == 0 && same_order() {
        return Ok(operand.clone().reshaped(shape));
    }
    let mut result = allocate(operand.element(), shape)?;
    Block::new(shape, &dense, steps).copy(result.bytes_mut(), 0, operand, start);
    Ok(result)
}

/// The tensor of the elements at these flat positions.
pub(crate) fn take(operand: &Tensor, shape: &[usize], positions: &[usize]) -> Tensor {
    let (mut result, size) = (Tensor::zeros(operand.element(), shape), operand.element().size());
    for (slot, position) in result.bytes_mut().chunks_exact_mut(size).zip(positions) {
        slot.copy_from_slice(&operand.bytes()[position * size..][..size]);
    }
    result
}
