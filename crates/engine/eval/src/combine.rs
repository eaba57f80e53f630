//! Combines whole tensors with the ops that collectives nearly always use, in their own types and a vector at a time.
//!
//! The bits are those of applying the op to one [`Number`](crate::number::Number) after another, a NaN's payload aside.

use bytemuck::Pod;
use half::{bf16, f16};
use num_complex::Complex;
use num_traits::{Float, PrimInt, WrappingAdd, WrappingMul};
use tandem_ir::op::Binary;
use tandem_ir::{ElementType, Tensor};

/// Elements of the total that stay in the nearest cache while all the parts are combined with them.
const BLOCK: usize = 2048;

/// Combines tensors of one type from left to right, into the first. `None` if the op has no quick form for that type.
pub(crate) fn combine(op: Binary, parts: &mut [Tensor]) -> Option<Tensor> {
    use ElementType as E;
    match (parts[0].element(), op) {
        (E::F32, _) => floats::<f32, f32>(op, parts, |x| x, |x| x),
        (E::F64, _) => floats::<f64, f64>(op, parts, |x| x, |x| x),
        // A product that is subnormal in `f32` would be rounded twice.
        (E::BF16, Binary::Multiply) => None,
        (E::BF16, _) => floats(op, parts, bf16::to_f32, bf16::from_f32),
        (E::F16, _) => floats(op, parts, f16::to_f32, f16::from_f32),
        (E::C64, Binary::Add) => Some(fold(parts, |a: Complex<f32>, b| a + b)),
        (E::C128, Binary::Add) => Some(fold(parts, |a: Complex<f64>, b| a + b)),
        (E::Bool, Binary::Add) => integers::<u8>(Binary::Or, parts),
        (E::Bool | E::U8, _) => integers::<u8>(op, parts),
        (E::U16, _) => integers::<u16>(op, parts),
        (E::U32, _) => integers::<u32>(op, parts),
        (E::U64, _) => integers::<u64>(op, parts),
        (E::I8, _) => integers::<i8>(op, parts),
        (E::I16, _) => integers::<i16>(op, parts),
        (E::I32, _) => integers::<i32>(op, parts),
        (E::I64, _) => integers::<i64>(op, parts),
        _ => None,
    }
}

/// `Wide` is `T`, or has more than twice its digits, so that rounding twice gives what rounding once would.
fn floats<T: Pod, Wide: Float>(
    op: Binary,
    parts: &mut [Tensor],
    widen: impl Fn(T) -> Wide,
    narrow: impl Fn(Wide) -> T,
) -> Option<Tensor> {
    let is_greatest = |a: Wide, b: Wide| a.is_nan() | (a > b) | ((a == b) & a.is_sign_positive());
    Some(match op {
        Binary::Add => fold(parts, |a, b| narrow(widen(a) + widen(b))),
        Binary::Multiply => fold(parts, |a, b| narrow(widen(a) * widen(b))),
        Binary::Maximum => fold(parts, |a, b| if is_greatest(widen(a), widen(b)) { a } else { b }),
        Binary::Minimum => fold(parts, |a, b| if is_greatest(-widen(a), -widen(b)) { a } else { b }),
        _ => return None,
    })
}

fn integers<T: Pod + PrimInt + WrappingAdd + WrappingMul>(op: Binary, parts: &mut [Tensor]) -> Option<Tensor> {
    Some(match op {
        Binary::Add => fold(parts, |a: T, b| a.wrapping_add(&b)),
        Binary::Multiply => fold(parts, |a: T, b| a.wrapping_mul(&b)),
        Binary::Maximum => fold(parts, T::max),
        Binary::Minimum => fold(parts, T::min),
        Binary::And => fold(parts, T::bitand),
        Binary::Or => fold(parts, T::bitor),
        _ => return None,
    })
}

fn fold<T: Pod>(parts: &mut [Tensor], function: impl Fn(T, T) -> T) -> Tensor {
    let (total, others) = parts.split_first_mut().expect("a group has a member");
    for (index, block) in total.values_mut::<T>().chunks_mut(BLOCK).enumerate() {
        for part in &*others {
            let values = &part.values::<T>()[index * BLOCK..];
            block.iter_mut().zip(values).for_each(|(total, &value)| *total = function(*total, value));
        }
    }
    total.clone()
}
