//! Elementwise ops on whole tensors, a chunk of widened elements at a time.

use smallvec::SmallVec;
use tandem_ir::op::Binary;
use tandem_ir::{ElementClass, ElementType, OpKind, Result, Shape, Tensor};

use super::strided::{allocate, count};
use crate::number::{Number, load, store};
use crate::require;
use crate::scalar::{self, Function};

const CHUNK: usize = 512;

pub(crate) fn require_one_shape(tensors: &[Tensor]) -> Result<()> {
    for other in tensors {
        let (first, other) = (tensors[0].shape(), other.shape());
        require!(first == other, "expected operands of one shape, found {first:?} and {other:?}");
    }
    Ok(())
}

/// An operand of rank 0 stands for every element of the other.
fn zip(function: &Function, lhs: &Tensor, rhs: Option<&Tensor>, element: ElementType) -> Result<Tensor> {
    let mut result = allocate(element, lhs.shape())?;
    let mut left = SmallVec::<[Number; 4]>::from_elem(Number::default(), lhs.len().min(CHUNK));
    let mut right = left.clone();
    for start in (0..lhs.len()).step_by(CHUNK) {
        let left = &mut left[..CHUNK.min(lhs.len() - start)];
        load(lhs, start, left);
        match rhs {
            Some(scalar) if scalar.shape().is_empty() => {
                load(scalar, 0, &mut right);
                let first = right[0];
                right.fill(first);
            }
            Some(rhs) => load(rhs, start, &mut right),
            None => {}
        }
        left.iter_mut().zip(&right).for_each(|(a, &b)| *a = function(*a, b));
        store(&mut result, start, left);
    }
    Ok(result)
}

/// An op of one or two operands whose result has elements of type `element`.
pub(crate) fn elementwise(kind: &OpKind, operands: &[Tensor], element: ElementType) -> Result<Tensor> {
    require_one_shape(operands)?;
    zip(&scalar::function(kind, operands[0].element(), element)?, &operands[0], operands.get(1), element)
}

pub(crate) fn convert(operand: &Tensor, element: ElementType) -> Result<Tensor> {
    if operand.element() == element {
        return Ok(operand.clone());
    }
    elementwise(&OpKind::Convert, std::slice::from_ref(operand), element)
}

pub(crate) fn clamp(min: &Tensor, operand: &Tensor, max: &Tensor) -> Result<Tensor> {
    let element = operand.element();
    let bound = |op: Binary, operand: &Tensor, bound: &Tensor| {
        let fits = bound.shape().is_empty() || bound.shape() == operand.shape();
        require!(fits, "expected a scalar bound or one of shape {:?}, found {:?}", operand.shape(), bound.shape());
        zip(&scalar::function(&OpKind::Binary(op), element, element)?, operand, Some(bound), element)
    };
    bound(Binary::Minimum, &bound(Binary::Maximum, operand, min)?, max)
}

pub(crate) fn select(operands: &[Tensor]) -> Result<Tensor> {
    let (pred, on_true, on_false) = (&operands[0], &operands[1], &operands[2]);
    if pred.shape().is_empty() {
        return Ok(if pred.bytes()[0] != 0 { on_true } else { on_false }.clone());
    }
    require_one_shape(operands)?;
    let (mut result, size) = (on_false.clone(), on_false.element().size());
    let pairs = result.bytes_mut().chunks_exact_mut(size).zip(on_true.bytes().chunks_exact(size));
    pairs.zip(pred.bytes()).filter(|(_, pred)| **pred != 0).for_each(|((slot, value), _)| slot.copy_from_slice(value));
    Ok(result)
}

pub(crate) fn bitcast_convert(operand: &Tensor, element: ElementType) -> Result<Tensor> {
    let (from, to) = (operand.element().bits() as usize, element.bits() as usize);
    let mut shape = Shape::from_slice(operand.shape());
    if from > to {
        shape.push(from / to);
    } else if from < to {
        shape.pop();
    }
    require!(count(&shape) * to == operand.len() * from, "shape {:?} does not divide into {element}", operand.shape());
    if from % 8 == 0 && to % 8 == 0 {
        return Ok(if from == to {
            operand.clone().retyped(element)
        } else {
            Tensor::from_raw(element, &shape, operand.bytes())
        });
    }
    // Narrow elements take a byte each, so their bits are packed and unpacked one by one.
    let stored_at = |bit: usize, width: usize| bit / width * width.next_multiple_of(8) + bit % width;
    let mut result = Tensor::zeros(element, &shape);
    let bytes = result.bytes_mut();
    for bit in 0..operand.len() * from {
        let (source, target) = (stored_at(bit, from), stored_at(bit, to));
        bytes[target / 8] |= (operand.bytes()[source / 8] >> (source % 8) & 1) << (target % 8);
    }
    if element.class() == ElementClass::Signed && to < 8 {
        bytes.iter_mut().for_each(|byte| *byte = Number::from(*byte).wrapped(element).unsigned() as u8);
    }
    Ok(result)
}
